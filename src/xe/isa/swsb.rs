//! Software scoreboard (SWSB) annotations: where an instruction runs, and what its annotation can say.
//!
//! The pipes are those of IGA's `RegDeps`, and the combinations those of its `SWSB::verify`.

use super::{File, Inst, Opcode, Options, Type};
use crate::target::{Arch, Target};

/// The in-order pipes, by their codes from XeHPC on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Pipe {
    /// A bare `@n`: the hardware takes the pipe from the types of the instruction's sources.
    Inferred,
    /// XeLP's only pipe.
    All,
    Float,
    Int,
    /// XeHP and XeHPG: any 64-bit operand. Later, a `DF` destination.
    Long,
    /// From XeHPC.
    Math,
    /// From Xe3: moves of immediates to s0.
    Scalar,
}

impl Pipe {
    /// The pipes that a generation counts distances in.
    pub fn of(target: &Target) -> &'static [Self] {
        let split = &[Self::Float, Self::Int, Self::Long, Self::Math, Self::Scalar];
        match target.arch {
            Arch::Gen9 | Arch::Gen11 | Arch::Hopper => &[],
            Arch::XeLp => &[Self::All],
            Arch::XeHp | Arch::XeHpg => &split[..3],
            Arch::XeHpc | Arch::Xe2 => &split[..4],
            Arch::Xe3 | Arch::Xe3p => split,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TokenUse {
    /// Waits until the token's holder has finished.
    Written,
    /// Waits until it has read its sources.
    Read,
    /// Takes the token, once its holder has finished.
    Set,
}

/// A software scoreboard annotation.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub struct Swsb {
    /// Waits for the instruction this many (1 to 7) back in a pipe.
    pub distance: Option<(Pipe, u8)>,
    pub token: Option<(u8, TokenUse)>,
}

impl Swsb {
    /// How many tokens a thread has (IGC: `GRFMode`). On XeHPC and Xe2 they are shared out as the registers are.
    pub fn token_count(target: &Target, registers: u32) -> u32 {
        match target.arch {
            Arch::Gen9 | Arch::Gen11 | Arch::Hopper => 0,
            Arch::XeLp | Arch::XeHp | Arch::XeHpg => 16,
            Arch::XeHpc | Arch::Xe2 if registers <= 128 => 16,
            _ => 32,
        }
    }
}

/// Where an instruction runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Unit {
    /// Labels, `sync`, `nop` and branches. IGC counts a branch in the integer pipe and nGEN in none; leaving it out
    /// only shortens distances, which is safe.
    None,
    InOrder(Pipe),
    // The rest finish out of order, and take a token.
    Send,
    Systolic,
    /// `math` before XeHPC, and `DF` on XeHPG.
    SharedMath,
}

impl Unit {
    pub fn takes_token(self) -> bool {
        matches!(self, Self::Send | Self::Systolic | Self::SharedMath)
    }
}

impl Inst {
    #[inline(always)]
    pub fn unit(&self, target: &Target) -> Unit {
        let (arch, dst) = (target.arch, self.dst.ty);
        let any = |test: fn(Type) -> bool| test(dst) || self.sources().iter().any(|source| test(source.ty));
        Unit::InOrder(match self.opcode {
            Opcode::Label(_) | Opcode::Sync(_) | Opcode::Wait | Opcode::Nop | Opcode::Illegal => return Unit::None,
            Opcode::Jmpi(_) | Opcode::Branch { .. } | Opcode::Jump(_) => return Unit::None,
            Opcode::Send(_) => return Unit::Send,
            Opcode::Dpas { .. } | Opcode::Dpasw { .. } | Opcode::Bdpas { .. } => return Unit::Systolic,
            Opcode::Math(_) if arch < Arch::XeHpc => return Unit::SharedMath,
            Opcode::Math(_) => Pipe::Math,
            _ if arch <= Arch::XeLp => Pipe::All,
            _ if arch == Arch::XeHpg && any(|ty| ty == Type::DF) => return Unit::SharedMath,
            _ if dst == Type::DF || arch < Arch::XeHpc && any(|ty| ty.bytes() == 8) => Pipe::Long,
            Opcode::Mov if self.dst.file == File::Scalar && self.src[0].is_immediate() => Pipe::Scalar,
            Opcode::Mov | Opcode::Srnd if arch >= Arch::Xe3p && dst != self.src[0].ty => Pipe::Int,
            _ if dst.is_float() => Pipe::Float,
            _ => Pipe::Int,
        })
    }

    /// [`Unit::takes_token`], with no need to work out a pipe.
    #[inline]
    pub fn takes_token(&self, target: &Target) -> bool {
        use Opcode::*;
        let is_candidate = matches!(self.opcode, Send(_) | Dpas { .. } | Dpasw { .. } | Bdpas { .. } | Math(_));
        (is_candidate || target.arch == Arch::XeHpg && target.has_f64()) && self.unit(target).takes_token()
    }

    /// The pipe that a bare `@n` means here. Intel's tools agree on it only where all types point to the pipe that
    /// the instruction runs in, so otherwise there is none.
    pub fn inferred_pipe(&self, target: &Target) -> Option<Pipe> {
        if target.arch == Arch::XeLp {
            return Some(Pipe::All);
        }
        // An erratum of XeHPC (IGC: `hasRegDistDepIssue`).
        if target.arch == Arch::XeHpc {
            return None;
        }
        let Unit::InOrder(pipe @ (Pipe::Float | Pipe::Int)) = self.unit(target) else { return None };
        let agrees = |ty: Type| ty.bytes() < 8 && ty.is_float() == (pipe == Pipe::Float);
        (agrees(self.dst.ty) && self.sources().iter().all(|source| agrees(source.ty))).then_some(pipe)
    }

    /// Whether this instruction can carry `swsb`. What it cannot goes on a `sync.nop` before it.
    #[inline]
    pub fn can_hold(&self, target: &Target, swsb: Swsb) -> bool {
        self.annotation(target, swsb).is_some()
    }

    /// The bits of an annotation, and the pipe as they name it.
    #[inline]
    pub(super) fn annotation(&self, target: &Target, swsb: Swsb) -> Option<(u16, Pipe)> {
        let is_empty = swsb.distance.is_none() && swsb.token.is_none();
        match self.options.contains(Options::NO_ACCUMULATOR_DEPENDENCY) {
            true => (is_empty && target.arch >= Arch::XeHpc).then_some((0xf0, Pipe::Inferred)),
            false if is_empty => Some((0, Pipe::Inferred)),
            false => self.dependencies(target, swsb),
        }
    }

    fn dependencies(&self, target: &Target, swsb: Swsb) -> Option<(u16, Pipe)> {
        let (arch, is_wide) = (target.arch, target.arch >= Arch::XeHpc);
        let last_pipe = *Pipe::of(target).last()?;
        if swsb.distance.is_some_and(|(pipe, distance)| !(1..=7).contains(&distance) || pipe as u8 > last_pipe as u8)
            || swsb.token.is_some_and(|(token, _)| token >= if is_wide { 32 } else { 16 })
            // From XeHPC a send's annotation sets a token.
            || is_wide && matches!(self.opcode, Opcode::Send(_)) && !matches!(swsb.token, Some((_, TokenUse::Set)))
        {
            return None;
        }
        match (swsb.distance, swsb.token) {
            (Some((pipe, distance)), None) => {
                let pipe = if arch == Arch::XeLp { Pipe::Inferred } else { pipe };
                let code = if pipe == Pipe::Long && !is_wide { 10 } else { pipe as u16 };
                Some((code << 3 | u16::from(distance), pipe))
            }
            (None, Some((token, usage))) => {
                let mode = if is_wide { (4 + usage as u16) << 5 } else { (2 + usage as u16) << 4 };
                Some((mode | u16::from(token), Pipe::Inferred))
            }
            (Some((pipe, distance)), Some((token, usage))) => {
                let (mode, pipe) = self.combination(target, pipe, usage)?;
                Some(((mode << 3 | u16::from(distance)) << (4 + u16::from(is_wide)) | u16::from(token), pipe))
            }
            (None, None) => None,
        }
    }

    /// The mode in which a distance and a token share an annotation, and the pipe as it names it.
    fn combination(&self, target: &Target, pipe: Pipe, usage: TokenUse) -> Option<(u16, Pipe)> {
        use {Pipe::*, TokenUse::*};
        let unit = self.unit(target);
        let pipe = if pipe != Inferred && self.inferred_pipe(target) == Some(pipe) { Inferred } else { pipe };
        let mode = match (unit, pipe, usage) {
            (Unit::Send, All, Set) => 1,
            (Unit::Send, Inferred, Set) if target.arch == Arch::XeLp => 1,
            (Unit::Send, Float, Set) if target.arch >= Arch::XeHpc => 2,
            (Unit::Send, Int, Set) if target.arch >= Arch::XeHpc => 3,
            (Unit::Send, ..) => return None,
            (Unit::Systolic | Unit::SharedMath, Inferred, Set) => 1,
            (Unit::None | Unit::InOrder(_), Inferred, Written) => 1,
            _ if target.arch < Arch::XeHpc => return None,
            (_, Inferred, Read) => 2,
            (Unit::Systolic, Inferred, Written) | (Unit::None | Unit::InOrder(_), All, Written) => 3,
            _ => return None,
        };
        Some((mode, pipe))
    }
}
