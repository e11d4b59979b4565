//! Follows what the hardware may still be reading and writing, and stops an instruction that has not waited for it.
//!
//! The rules are those that IGC keeps (`SWSB_G4IR.cpp`), for the general registers:
//! - A read waits for an earlier write. A write waits for earlier reads and writes, unless both instructions are in the
//!   same in-order pipe.
//! - An in-order instruction is complete once a distance has waited for it or for a later one in its pipe, or once the
//!   pipe has taken as many more as it is deep, or once the thread has jumped. IGC counts distances in the order of the
//!   text alone, so all its loops rely on that.
//! - A message, `dpas` or unordered math has read its sources after `$n.src`, and is complete after `$n.dst` or when
//!   its token is set again.
//! - One unit reads its sources in order. The systolic array also completes in order, so a chain needs one token.

use super::footprint::{LineSet, Usage};
use super::registers::Shape;
use super::{Outcome, Trap};
use crate::sim::isa::{Arf, Detail, Format, Instruction, Opcode, Pipe, Pipes, Place, Target, Type};
use crate::sim::{Generation, Scoreboarding};
use std::{collections::VecDeque, ops::Deref};

const PIPES: [Pipe; 5] = [Pipe::Float, Pipe::Int, Pipe::Long, Pipe::Math, Pipe::Scalar];
/// How far back an instruction of each pipe can still be in flight (Mesa, `brw_lower_scoreboard.cpp`).
const DEPTHS: [usize; 5] = [10, 10, 14, 18, 1];
/// Far more than any chain of instructions with no token. It bounds the work for code that never sets one.
const MAX_UNORDERED: usize = 256;

/// Where an instruction executes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Unit {
    /// `nop` and `sync` go no further than the front end.
    None,
    InOrder(Pipe),
    UnorderedMath,
    Systolic,
    Message(Target),
}

impl Unit {
    /// IGC, `G4_INST::getInstructionPipeXe`.
    pub(super) fn of(inst: &Instruction, generation: &Generation) -> Self {
        let is_long = |ty: Type| ty == Type::DF || generation.long_integers && ty.bits() == 64;
        let reads_long = generation.long_integers && inst.sources().iter().any(|source| is_long(source.ty));
        let sets_scalar =
            matches!((inst.dst.place, inst.src[0].place), (Place::Arf { kind: Arf::Scalar, .. }, Place::Immediate(_)));
        let keeps_type = inst.dst.ty == inst.src[0].ty && matches!(inst.dst.ty, Type::F | Type::HF | Type::BF);
        let converts = inst.opcode == Opcode::Srnd || inst.opcode == Opcode::Mov && !keeps_type;
        match (inst.opcode.format(), inst.detail) {
            (Format::Bare | Format::Sync, _) => Self::None,
            (Format::Branch, _) => Self::InOrder(Pipe::Int),
            (Format::Systolic, _) => Self::Systolic,
            (_, Detail::Send(send)) => Self::Message(send.target),
            _ if inst.is_unordered_math(generation) => Self::UnorderedMath,
            _ if generation.scoreboarding != Scoreboarding::Pipes => Self::InOrder(Pipe::Int),
            _ if inst.opcode == Opcode::Math => Self::InOrder(Pipe::Math),
            _ if sets_scalar => Self::InOrder(Pipe::Scalar),
            _ if is_long(inst.dst.ty) || reads_long => Self::InOrder(Pipe::Long),
            _ if generation.integer_pipe_converts && converts => Self::InOrder(Pipe::Int),
            _ if inst.dst.ty.is_float() => Self::InOrder(Pipe::Float),
            _ => Self::InOrder(Pipe::Int),
        }
    }
}

impl Instruction {
    /// The pipes that the distance counts in. `@n` goes by the types of the sources (Mesa, `inferred_sync_pipe`).
    pub fn awaited_pipes(&self, generation: &Generation) -> &'static [Pipe] {
        let any = |test: &dyn Fn(Type) -> bool| self.sources().iter().any(|source| test(source.ty));
        let pipe = match self.swsb.distance {
            None => return &[],
            Some((Pipes::All, _)) => return &PIPES,
            Some((Pipes::One(pipe), _)) => pipe,
            _ if generation.scoreboarding == Scoreboarding::OnePipe => Pipe::Int,
            _ if any(&|ty| ty == Type::DF || generation.long_integers && ty.bits() == 64) => Pipe::Long,
            _ if any(&|ty| !ty.is_float()) || self.sources().is_empty() => Pipe::Int,
            _ => Pipe::Float,
        };
        std::slice::from_ref(&PIPES[pipe as usize])
    }
}

/// Registers that are known from the code, or only once `a0` is.
pub enum Held<'k> {
    Static(&'k Usage),
    Dynamic(Box<Usage>),
}

impl Deref for Held<'_> {
    type Target = Usage;

    #[inline]
    fn deref(&self) -> &Usage {
        match self {
            Self::Static(usage) => usage,
            Self::Dynamic(usage) => usage,
        }
    }
}

struct Flight<'k> {
    usage: Held<'k>,
    address: u32,
    unit: Unit,
    token: Option<u8>,
    reading: bool,
}

/// Instructions in flight, oldest first.
#[derive(Default)]
struct Queue<'k> {
    flights: VecDeque<Flight<'k>>,
    /// At least the lines that they read and write. The sets shrink only when something meets them.
    reads: LineSet,
    writes: LineSet,
}

impl<'k> Queue<'k> {
    #[inline]
    fn push(&mut self, flight: Flight<'k>) {
        if self.flights.is_empty() {
            (self.reads, self.writes) = Default::default();
        }
        self.reads.add(&flight.usage.reads.lines);
        self.writes.add(&flight.usage.writes.lines);
        self.flights.push_back(flight);
    }

    #[inline]
    fn keep_last(&mut self, count: usize) {
        while self.flights.len() > count {
            self.flights.pop_front();
        }
    }

    #[inline]
    fn may_conflict(&self, usage: &Usage, is_own_pipe: bool) -> bool {
        let (reads, writes) = (&usage.reads.lines, &usage.writes.lines);
        !self.flights.is_empty()
            && (reads.meets(&self.writes) || !is_own_pipe && (writes.meets(&self.writes) || writes.meets(&self.reads)))
    }

    fn check(&mut self, usage: &Usage, unit: Unit, shape: Shape) -> Outcome {
        let (mut reads, mut writes) = (LineSet::default(), LineSet::default());
        for flight in self.flights.iter().rev() {
            let earlier = &*flight.usage;
            let in_order = flight.unit == unit && matches!(unit, Unit::InOrder(_));
            if let Some(byte) = usage.reads.shared_byte(&earlier.writes) {
                return Err(flight.conflict("reads", "written", shape.name(byte)));
            }
            if !in_order && let Some(byte) = usage.writes.shared_byte(&earlier.writes) {
                return Err(flight.conflict("writes", "written", shape.name(byte)));
            }
            writes.add(&earlier.writes.lines);
            if flight.reading {
                if flight.unit != unit
                    && let Some(byte) = usage.writes.shared_byte(&earlier.reads)
                {
                    return Err(flight.conflict("writes", "read", shape.name(byte)));
                }
                reads.add(&earlier.reads.lines);
            }
        }
        (self.reads, self.writes) = (reads, writes);
        Ok(())
    }
}

impl Flight<'_> {
    #[cold]
    fn conflict(&self, does: &str, is_being: &str, register: String) -> Trap {
        let wait = match (self.unit, self.token) {
            (Unit::InOrder(pipe), _) => format!("a distance {}@n", pipe.letter()),
            (_, Some(token)) => format!("${token}.{}", if is_being == "read" { "src" } else { "dst" }),
            (_, None) => "a token".into(),
        };
        Trap::new(format_args!(
            "missing scoreboard dependency: it {does} {register} with no wait for {wait}, while that may still be \
             {is_being} by"
        ))
        .involving(self.address)
    }
}

#[derive(Default)]
pub struct Scoreboard<'k> {
    pipes: [Queue<'k>; PIPES.len()],
    unordered: Queue<'k>,
    /// At least the tokens that are set.
    tokens: u32,
}

impl<'k> Scoreboard<'k> {
    pub fn reset(&mut self) {
        self.drain_pipes();
        self.unordered.keep_last(0);
        self.tokens = 0;
    }

    pub fn drain_pipes(&mut self) {
        self.wait_distance(&PIPES, 1);
    }

    #[inline]
    pub fn wait_distance(&mut self, pipes: &[Pipe], distance: u8) {
        for &pipe in pipes {
            self.pipes[pipe as usize].keep_last(usize::from(distance) - 1);
        }
    }

    /// Waits until the owners of some tokens have read their sources, or are `complete`.
    #[inline]
    pub fn wait_tokens(&mut self, tokens: u32, complete: bool) {
        for token in super::set_bits(tokens & self.tokens) {
            self.wait_token(token as u8, complete);
        }
    }

    fn wait_token(&mut self, token: u8, complete: bool) {
        let flights = &mut self.unordered.flights;
        let Some(last) = flights.iter().rposition(|flight| flight.token == Some(token)) else { return };
        let unit = flights[last].unit;
        let mut index = 0;
        flights.retain_mut(|flight| {
            let (is_owner, is_ahead) = (flight.token == Some(token), index <= last && flight.unit == unit);
            index += 1;
            flight.reading &= !is_owner && !is_ahead;
            !(complete && (is_owner || is_ahead && unit == Unit::Systolic))
        });
        if complete {
            self.tokens &= !(1 << token);
        }
    }

    /// Checks an instruction whose waits are over, and puts it in flight.
    #[inline]
    pub fn issue(&mut self, usage: Held<'k>, address: u32, unit: Unit, token: Option<u8>, shape: Shape) -> Outcome {
        let own = if let Unit::InOrder(pipe) = unit { pipe as usize } else { PIPES.len() };
        for (index, queue) in self.pipes.iter_mut().enumerate() {
            if queue.may_conflict(&usage, index == own) {
                queue.check(&usage, unit, shape)?;
            }
        }
        if self.unordered.may_conflict(&usage, false) {
            self.unordered.check(&usage, unit, shape)?;
        }
        let (queue, depth) = match unit {
            Unit::None => return Ok(()),
            Unit::InOrder(_) => (&mut self.pipes[own], DEPTHS[own]),
            _ => (&mut self.unordered, MAX_UNORDERED),
        };
        self.tokens |= token.map_or(0, |token| 1 << token);
        queue.keep_last(depth - 1);
        queue.push(Flight { usage, address, unit, token, reading: true });
        Ok(())
    }
}
