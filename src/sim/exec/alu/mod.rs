//! Instructions that work lane by lane: their operands are located once, and executed many times.

mod float;
mod integer;
mod lanes;
mod single;
mod undefined;

use super::footprint::{Footprint, Usage};
use super::formats::Control;
use super::registers::{ACCUMULATORS, CONTROL, Registers};
use super::{Outcome, lane_mask, set_bits, trap};
use crate::sim::Generation;
use crate::sim::isa::{Arf, Condition, Detail, Instruction, MAX_LANES, MathFunction, Opcode, Operand, Place, Type};
pub use lanes::Context;
use lanes::{Layout, Location, Values};

/// How an instruction is computed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Path {
    Integer,
    Float,
    /// The common cases of `Float`, in the host's `f32` where `cr0` allows it.
    Single,
}

#[derive(Debug, Clone)]
pub struct Alu {
    /// The instruction's, but for those that are another with different operands.
    opcode: Opcode,
    path: Path,
    lanes: usize,
    dst: Location,
    src: [Location; 3],
    source_count: usize,
    /// A second destination: the accumulator, or the registers after the first.
    second: Option<Box<Location>>,
    /// The condition goes to a flag, rather than choosing between sources.
    sets_flag: bool,
}

/// Room for one instruction's lanes, shared by the threads of a worker.
#[derive(Default)]
pub struct Scratch {
    sources: [Values; 3],
    result: Values,
    /// What goes to the second destination.
    carry: Values,
    shadow: Values,
    singles: [[f32; MAX_LANES]; 3],
}

impl Alu {
    pub fn new(inst: &Instruction, generation: &Generation, context: Context) -> Outcome<(Self, Usage)> {
        let mut usage = Usage::default();
        let mut opcode = inst.opcode;
        let (mut src, mut source_count) = (inst.src, inst.sources().len());
        // The implicit accumulator has the destination's subregister and stride.
        let byte = if let Place::Grf { byte, .. } | Place::Arf { byte, .. } = inst.dst.place { byte } else { 0 };
        let accumulator = Operand { place: Place::Arf { kind: Arf::Accumulator, register: 0, byte }, ..inst.dst };
        match opcode {
            Opcode::Mac => (opcode, src, source_count) = (Opcode::Mad, [accumulator, src[0], src[1]], 3),
            Opcode::Mach | Opcode::Macl => (src[2], source_count) = (accumulator, 3),
            Opcode::Madm => opcode = Opcode::Mad,
            Opcode::Movi | Opcode::Smov => (opcode, source_count) = (Opcode::Mov, 1),
            _ => {}
        }
        if opcode == Opcode::Mach && generation.mach_as_macl && !inst.write_accumulator {
            opcode = Opcode::Macl;
        }
        if matches!(inst.dst.place, Place::Arf { kind: Arf::InstructionPointer, .. }) {
            trap!("a write to ip is not simulated");
        }
        if inst.dst.region.vertical == Some(0) && inst.lanes > 1 && inst.dst.place != Place::Null {
            trap!("a destination's stride cannot be 0");
        }
        let second = match (opcode, inst.detail, inst.dst.place) {
            (Opcode::Mullh, _, Place::Grf { register, byte })
            | (_, Detail::Math(MathFunction::Idiv), Place::Grf { register, byte }) => {
                let bytes = context.lanes * inst.dst.ty.bytes() * usize::from(inst.dst.region.vertical.unwrap_or(1));
                let register = register + bytes.div_ceil(generation.grf_bytes) as u16;
                Some(Operand { place: Place::Grf { register, byte }, ..inst.dst })
            }
            (Opcode::Mach | Opcode::Addc | Opcode::Subb, ..) => Some(accumulator),
            _ => inst.write_accumulator.then_some(accumulator),
        };
        let mut alu = Self {
            opcode,
            path: Path::Integer,
            lanes: context.lanes,
            dst: Location::new(&inst.dst, context, &mut usage.writes)?,
            src: Default::default(),
            source_count,
            second: second
                .map(|second| Location::new(&second, context, &mut usage.writes).map(Box::new))
                .transpose()?,
            sets_flag: inst.condition.is_some() && !matches!(opcode, Opcode::Sel | Opcode::Csel),
        };
        for (location, operand) in alu.src.iter_mut().zip(&src[..source_count]) {
            *location = match inst.opcode {
                Opcode::Movi => Location::indexed(operand, context, &mut usage.reads),
                _ => Location::new(operand, context, &mut usage.reads),
            }?;
        }
        alu.choose_path(inst)?;
        // A result that goes nowhere cannot be wrong. Workarounds read registers so, on purpose with no wait.
        if usage.writes.spans.is_empty() && !alu.sets_flag {
            usage.reads = Footprint::default();
        }
        Ok((alu, usage))
    }

    fn sources(&self) -> &[Location] {
        &self.src[..self.source_count]
    }

    fn choose_path(&mut self, inst: &Instruction) -> Outcome {
        let moved = match (self.opcode, inst.condition) {
            (Opcode::Mov, None) => 1,
            (Opcode::Sel, None) | (Opcode::Csel, _) => 2,
            _ => 0,
        };
        let is_plain = |source: &Location| source.ty == self.dst.ty && !source.negate && !source.abs;
        if moved > 0 && !inst.saturate && self.src[..moved].iter().all(is_plain) {
            // A raw move keeps every bit, of denormals and NaNs too.
            return Ok(());
        }
        let compares = matches!(self.opcode, Opcode::Cmp | Opcode::Cmpn);
        if compares && inst.condition.is_none() {
            trap!("{} needs a condition", self.opcode.name());
        }
        let is_float = self.sources().iter().any(|source| source.ty.is_float()) || self.dst.ty.is_float() && !compares;
        let divides_integers =
            matches!(inst.detail, Detail::Math(MathFunction::Idiv | MathFunction::Iqot | MathFunction::Irem));
        if !(if is_float {
            float::has(self.opcode) && !divides_integers
        } else {
            integer::has(self.opcode) || divides_integers
        }) {
            trap!("{} on operands of these types is not simulated", self.opcode.name());
        }
        if is_float {
            self.path = if single::has(self, inst) { Path::Single } else { Path::Float };
        }
        Ok(())
    }

    /// Executes the lanes that the execution mask enables.
    #[inline]
    pub fn execute(
        &self,
        inst: &Instruction,
        usage: &Usage,
        enabled: u32,
        registers: &mut Registers,
        scratch: &mut Scratch,
    ) {
        #[cfg(target_arch = "x86_64")]
        if super::has_avx2() {
            // SAFETY: the processor has the features.
            return unsafe { self.execute_with_avx2(inst, usage, enabled, registers, scratch) };
        }
        self.execute_inlined(inst, usage, enabled, registers, scratch)
    }

    /// The same code, with the loops over lanes compiled for wider vectors.
    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx2,fma")]
    fn execute_with_avx2(
        &self,
        inst: &Instruction,
        usage: &Usage,
        enabled: u32,
        registers: &mut Registers,
        scratch: &mut Scratch,
    ) {
        self.execute_inlined(inst, usage, enabled, registers, scratch)
    }

    #[inline(always)]
    fn execute_inlined(
        &self,
        inst: &Instruction,
        usage: &Usage,
        enabled: u32,
        registers: &mut Registers,
        scratch: &mut Scratch,
    ) {
        let (predicate, unsure) = registers.predicate(inst);
        // The predicate of `sel` chooses a source, and masks nothing.
        let written = if self.opcode == Opcode::Sel { enabled } else { enabled & predicate };
        let unsure = unsure & enabled;
        let taint = match unsure != 0 || registers.is_tainted(&usage.reads) {
            true => undefined::spread(self, inst, registers, written, predicate, unsure, &mut scratch.shadow),
            false => None,
        };
        let is_whole = written == lane_mask(self.lanes);
        let control = Control(registers.dword(CONTROL));
        let mut flags = 0;
        match (self.path, &self.dst.layout, &self.src[0].layout) {
            (Path::Integer, &Layout::Packed(to), &Layout::Packed(from)) if is_whole && self.is_copy(inst) => {
                registers.bytes.copy_within(from..from + self.lanes * self.dst.ty.bytes(), to);
            }
            (Path::Single, ..) if single::is_allowed(self, control) => {
                single::execute(self, control, written, &mut registers.bytes, &mut scratch.singles);
            }
            _ => flags = self.compute(inst, control, written, predicate, registers, scratch),
        }
        let origin = taint.map(|taint| taint.origin);
        if self.sets_flag {
            registers.set_flag(inst, written | unsure, flags, taint.map_or(0, |taint| taint.flags), origin);
        }
        if taint.is_none() && is_whole {
            registers.define(&usage.writes);
        } else if taint.is_some() || registers.is_tainted(&usage.writes) {
            let shadow = if taint.is_some() { &scratch.shadow } else { &[0; MAX_LANES] };
            self.write_shadow(written | unsure, shadow, registers);
            registers.summarize(&usage.writes, origin);
        }
    }

    fn write_shadow(&self, lanes: u32, shadow: &Values, registers: &mut Registers) {
        for location in [&self.dst].into_iter().chain(self.second.as_deref()) {
            location.write(&mut registers.shadow, lanes, &shadow[..self.lanes]);
        }
    }

    fn is_copy(&self, inst: &Instruction) -> bool {
        let source = &self.src[0];
        self.opcode == Opcode::Mov
            && source.ty.bits() == self.dst.ty.bits()
            && !(source.negate || source.abs || inst.saturate || self.sets_flag || inst.write_accumulator)
            && !self.is_wide_accumulator(&self.dst)
    }

    /// Computes and writes the lanes, and returns the flags.
    #[inline(always)]
    fn compute(
        &self,
        inst: &Instruction,
        control: Control,
        written: u32,
        predicate: u32,
        registers: &mut Registers,
        scratch: &mut Scratch,
    ) -> u32 {
        let Scratch { sources, result, carry, .. } = scratch;
        self.read_sources(registers, sources);
        let flags = match self.path {
            Path::Integer => integer::evaluate(self, inst, predicate, sources, result, carry),
            _ => float::evaluate(self, inst, control, predicate, sources, result),
        };
        self.write_result(&self.dst, written, result, registers);
        if let Some(second) = &self.second {
            let has_own_value =
                matches!(self.opcode, Opcode::Mach | Opcode::Addc | Opcode::Subb | Opcode::Mullh | Opcode::Math)
                    && self.path == Path::Integer;
            self.write_result(second, written, if has_own_value { carry } else { result }, registers);
        }
        flags
    }

    /// Reads the sources and applies their modifiers.
    #[inline(always)]
    fn read_sources(&self, registers: &Registers, sources: &mut [Values; 3]) {
        for (source, values) in self.sources().iter().zip(sources.iter_mut()) {
            let values = &mut values[..self.lanes];
            source.read(&registers.bytes, values);
            if source.negate || source.abs {
                modify(source, self.opcode.is_logic(), values);
            }
        }
        if self.opcode == Opcode::Mach && self.is_wide_accumulator(&self.src[2]) {
            for (lane, value) in sources[2][..self.lanes].iter_mut().enumerate() {
                let high =
                    self.src[2].byte(lane).map_or(0, |byte| registers.accumulator_high[(byte - ACCUMULATORS) / 4]);
                *value = i64::from(high) << 32 | *value & 0xffff_ffff;
            }
        }
    }

    /// An accumulator keeps 64 bits of a dword result, for `mach` to go on from.
    fn is_wide_accumulator(&self, location: &Location) -> bool {
        let accumulators = ACCUMULATORS..ACCUMULATORS + 16 * 64;
        matches!(location.ty, Type::D | Type::UD) && location.byte(0).is_some_and(|byte| accumulators.contains(&byte))
    }

    #[inline(always)]
    fn write_result(&self, location: &Location, written: u32, values: &Values, registers: &mut Registers) {
        location.write(&mut registers.bytes, written, &values[..self.lanes]);
        if self.is_wide_accumulator(location) {
            for (lane, byte) in set_bits(written).filter_map(|lane| Some((lane, location.byte(lane)?))) {
                registers.accumulator_high[(byte - ACCUMULATORS) / 4] = (values[lane] >> 32) as i32;
            }
        }
    }
}

#[inline(always)]
fn modify(source: &Location, is_logic: bool, values: &mut [i64]) {
    let sign = 1 << (source.ty.bits() - 1);
    for value in values {
        if source.abs && !is_logic {
            *value = match source.ty {
                ty if ty.is_float() => *value & !sign,
                Type::UQ => *value,
                _ => value.wrapping_abs(),
            };
        }
        if source.negate {
            *value = match source.ty {
                _ if is_logic => !*value,
                ty if ty.is_float() => *value ^ sign,
                _ => value.wrapping_neg(),
            };
        }
    }
}

/// Whether a condition holds between two values.
#[inline]
fn holds<T: PartialOrd>(condition: Condition, a: T, b: T) -> bool {
    match condition {
        Condition::Equal => a == b,
        Condition::NotEqual => a != b,
        Condition::Greater => a > b,
        Condition::GreaterOrEqual => a >= b,
        Condition::Less => a < b,
        Condition::LessOrEqual => a <= b,
        Condition::Unordered => a.partial_cmp(&b).is_none(),
        Condition::Overflow => false,
        Condition::EarlyOut => true,
    }
}

/// The least and greatest values of an integer type.
fn range(ty: Type) -> (i128, i128) {
    let least = if ty.is_signed_integer() { -(1 << (ty.bits() - 1)) } else { 0 };
    (least, least + (1 << ty.bits()) - 1)
}

/// The number that a lane of an integer type stands for.
#[inline]
fn widened(ty: Type, value: i64) -> i128 {
    if ty == Type::UQ { (value as u64).into() } else { value.into() }
}
