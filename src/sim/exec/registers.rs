//! A thread's registers, as one array of bytes, and which of their bits are undefined.
//!
//! Compilers copy and compute with registers that were never written, and throw the results away. So an undefined
//! bit spreads to whatever depends on it, and stops the thread only when it can change what the kernel does.

use super::footprint::{Footprint, GRF_LINES, LINE_BYTES};
use super::{Outcome, Trap, lane_mask, little_endian, set_bits, trap};
use crate::sim::isa::{Arf, Combine, Instruction, Place, Predicate};
use std::ops::Range;

pub const ACCUMULATORS: usize = GRF_LINES * LINE_BYTES;
const FLAGS: usize = ACCUMULATORS + 16 * LINE_BYTES;
pub const ADDRESS: usize = FLAGS + LINE_BYTES;
pub const SCALAR: usize = ADDRESS + LINE_BYTES;
/// From here on, registers start with defined values.
const STATE: usize = SCALAR + LINE_BYTES;
/// `sr0.2`.
pub const DISPATCH_MASK: usize = STATE + 8;
pub const CONTROL: usize = STATE + LINE_BYTES;
pub const CHANNEL_ENABLE: usize = CONTROL + LINE_BYTES;
pub const TIMESTAMP: usize = CHANNEL_ENABLE + LINE_BYTES;
pub const INSTRUCTION_POINTER: usize = TIMESTAMP + LINE_BYTES;
/// Registers that hold what is written to them and do nothing.
const INERT: usize = INSTRUCTION_POINTER + LINE_BYTES;
/// No register, but room for the payload of a gathering send.
const GATHERED: usize = INERT + LINE_BYTES;
const BYTES: usize = GATHERED + 32 * LINE_BYTES;
const LINES: usize = BYTES / LINE_BYTES;

/// The size of a kernel's register file.
#[derive(Debug, Clone, Copy)]
pub struct Shape {
    pub grf_bytes: usize,
    pub grf_count: usize,
}

impl Shape {
    pub fn grf_end(self) -> usize {
        self.grf_bytes * self.grf_count
    }

    /// Where a register operand of `length` bytes starts.
    pub fn locate(self, place: Place, length: usize) -> Outcome<usize> {
        let (start, end) = match place {
            Place::Grf { register, byte } => {
                (usize::from(register) * self.grf_bytes + usize::from(byte), self.grf_end())
            }
            Place::Arf { kind, register, byte } => {
                let (base, stride, count) = match kind {
                    Arf::Accumulator => (ACCUMULATORS, self.grf_bytes, 16),
                    Arf::Flag => (FLAGS, 4, self.grf_bytes / 16),
                    Arf::Address => (ADDRESS, 64, 1),
                    Arf::Scalar => (SCALAR, 64, 1),
                    Arf::State => (STATE, 16, 2),
                    Arf::Control => (CONTROL, 16, 1),
                    Arf::ChannelEnable => (CHANNEL_ENABLE, 4, 1),
                    Arf::Timestamp => (TIMESTAMP, 32, 1),
                    Arf::InstructionPointer => (INSTRUCTION_POINTER, 8, 1),
                    Arf::MessageControl => (INERT, 16, 2),
                    Arf::Notification => (INERT + 48, 16, 1),
                    _ => trap!("register {}{register} is not simulated", kind.name()),
                };
                (base + usize::from(register) * stride + usize::from(byte), base + count * stride)
            }
            _ => trap!("an operand must be a register here"),
        };
        if start + length > end {
            trap!(
                "an operand runs past the last register of its kind (the kernel has {} general ones)",
                self.grf_count
            );
        }
        Ok(start)
    }

    /// Where `length` bytes of general registers start.
    pub fn locate_grf(self, place: Place, length: usize) -> Outcome<usize> {
        match place {
            Place::Grf { .. } => self.locate(place, length),
            _ => trap!("an operand must be a general register here"),
        }
    }

    /// The register that holds a byte, for reports.
    pub fn name(self, byte: usize) -> String {
        match byte {
            ..ACCUMULATORS => format!("r{} (byte {})", byte / self.grf_bytes, byte % self.grf_bytes),
            ACCUMULATORS..FLAGS => format!("acc{}", (byte - ACCUMULATORS) / self.grf_bytes),
            FLAGS..ADDRESS => format!("f{}", (byte - FLAGS) / 4),
            ADDRESS..SCALAR => "a0".into(),
            _ => "s0".into(),
        }
    }
}

/// The first read of something that was never written.
#[derive(Debug, Clone, Copy, Default)]
pub struct Origin {
    pub instruction: u32,
    pub source: Source,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Source {
    /// The byte of a register.
    Register(u16),
    Slm,
    #[default]
    PrivateMemory,
    /// A load ran past the end of its memory, which is tolerated.
    PastTheEnd,
}

#[repr(C, align(64))]
pub struct Registers {
    pub bytes: [u8; BYTES],
    /// A set bit here is an undefined bit of `bytes`. Whoever changes it calls [`Self::summarize`].
    pub shadow: [u8; BYTES],
    /// The bytes that have an undefined bit.
    tainted: [u64; LINES],
    /// Of those, the bytes that an instruction wrote. Their line's origin says why they are undefined.
    derived: [u64; LINES],
    origins: [Origin; LINES],
    /// An integer accumulator's bits above each dword.
    pub accumulator_high: [i32; 16 * LINE_BYTES / 4],
    pub shape: Shape,
    /// The address of the instruction that is executing.
    pub instruction: u32,
}

impl Registers {
    pub fn new(shape: Shape) -> Box<Self> {
        Box::new(Self {
            bytes: [0; _],
            shadow: [0; _],
            tainted: [0; _],
            derived: [0; _],
            origins: [Origin::default(); _],
            accumulator_high: [0; _],
            shape,
            instruction: 0,
        })
    }

    /// The registers of a new thread: zeros, which count as undefined if that is checked.
    pub fn reset(&mut self, checked: bool) {
        for range in [0..self.shape.grf_end().next_multiple_of(LINE_BYTES), ACCUMULATORS..STATE] {
            let lines = range.start / LINE_BYTES..range.end / LINE_BYTES;
            self.bytes[range.clone()].fill(0);
            if checked {
                self.shadow[range].fill(0xff);
                self.tainted[lines.clone()].fill(u64::MAX);
                self.derived[lines].fill(0);
            }
        }
        self.write(STATE, &[0; GATHERED - STATE]);
        self.accumulator_high.fill(0);
    }

    #[inline]
    pub fn dword(&self, start: usize) -> u32 {
        little_endian(&self.bytes[start..start + 4]) as u32
    }

    /// Writes defined bytes.
    pub fn write(&mut self, start: usize, bytes: &[u8]) {
        self.bytes[start..][..bytes.len()].copy_from_slice(bytes);
        self.define_bytes(start, bytes.len());
    }

    #[inline]
    pub fn is_tainted(&self, footprint: &Footprint) -> bool {
        footprint.spans.iter().any(|span| self.tainted[span.lines()].iter().any(|line| line & span.bytes != 0))
    }

    #[inline]
    pub fn define(&mut self, footprint: &Footprint) {
        for span in &footprint.spans {
            for line in span.lines() {
                if self.tainted[line] & span.bytes != 0 {
                    self.define_line(line, span.bytes);
                }
            }
        }
    }

    pub fn define_bytes(&mut self, start: usize, length: usize) {
        let lines = start / LINE_BYTES..(start + length).div_ceil(LINE_BYTES);
        if self.tainted[lines].iter().any(|&line| line != 0) {
            self.define(&Footprint::of(start, length));
        }
    }

    fn define_line(&mut self, line: usize, bytes: u64) {
        let shadow = &mut self.shadow[line * LINE_BYTES..][..LINE_BYTES];
        match bytes {
            u64::MAX => shadow.fill(0),
            _ => set_bits(bytes & self.tainted[line]).for_each(|byte| shadow[byte] = 0),
        }
        self.tainted[line] &= !bytes;
    }

    /// Takes note of what an instruction wrote to the shadow. With no origin, it made nothing undefined.
    pub fn summarize(&mut self, footprint: &Footprint, origin: Option<Origin>) {
        for span in &footprint.spans {
            for line in span.lines() {
                let (words, _) = self.shadow[line * LINE_BYTES..][..LINE_BYTES].as_chunks::<8>();
                let tainted = words.iter().rev().fold(0, |mask, &word| mask << 8 | nonzero_bytes(word));
                self.tainted[line] = tainted;
                if let Some(origin) = origin
                    && tainted & span.bytes != 0
                {
                    self.derived[line] |= span.bytes;
                    self.origins[line] = origin;
                }
            }
        }
    }

    /// Why an undefined byte is so.
    fn origin_of(&self, byte: usize) -> Origin {
        match self.derived[byte / LINE_BYTES] >> (byte % LINE_BYTES) & 1 {
            0 => Origin { instruction: self.instruction, source: Source::Register(byte as u16) },
            _ => self.origins[byte / LINE_BYTES],
        }
    }

    /// Why the first undefined byte of a range is so, if there is one.
    pub fn origin(&self, range: Range<usize>) -> Option<Origin> {
        range.into_iter().find(|&byte| self.shadow[byte] != 0).map(|byte| self.origin_of(byte))
    }

    /// Stops the thread if a byte of the range is undefined. `role` says what the range is for.
    #[inline]
    pub fn require(&self, range: Range<usize>, role: &str) -> Outcome {
        match self.shadow[range.clone()].iter().fold(0, |any, byte| any | byte) {
            0 => Ok(()),
            _ => Err(self.undefined(self.origin(range).unwrap_or_default(), role)),
        }
    }

    #[cold]
    fn undefined(&self, origin: Origin, role: &str) -> Trap {
        let what = match origin.source {
            Source::Register(byte) => format!("register {}", self.shape.name(byte.into())),
            Source::Slm => "shared local memory (a race, if another thread was to write it first)".into(),
            Source::PrivateMemory => "private or scratch memory".into(),
            Source::PastTheEnd => {
                return Trap::new(format_args!("{role} depends on an access out of bounds, by"))
                    .involving(origin.instruction);
            }
        };
        match origin.instruction == self.instruction && matches!(origin.source, Source::Register(_)) {
            true => Trap::new(format_args!("{role} is read from uninitialized {what}")),
            false => Trap::new(format_args!("{role} depends on uninitialized {what}, which was read by"))
                .involving(origin.instruction),
        }
    }

    /// Copies together the `count` registers whose numbers are the bytes from `list`, and adds them to a footprint.
    pub fn gather(&mut self, list: usize, count: usize, footprint: &mut Footprint) -> Outcome<Range<usize>> {
        self.require(list..list + count, "the list of the payload's registers")?;
        let size = self.shape.grf_bytes;
        for index in 0..count {
            let place = Place::Grf { register: self.bytes[list + index].into(), byte: 0 };
            let (from, to) = (self.shape.locate(place, size)?, GATHERED + index * size);
            footprint.add(from, size);
            self.bytes.copy_within(from..from + size, to);
            self.shadow.copy_within(from..from + size, to);
            self.summarize(&Footprint::of(to, size), self.origin(from..from + size));
        }
        Ok(GATHERED..GATHERED + count * size)
    }

    /// The flag register that an instruction uses, and the bit of its lane 0.
    fn flag_of(inst: &Instruction) -> (usize, u32) {
        (FLAGS + usize::from(inst.flag / 2) * 4, u32::from(inst.flag % 2 * 16 + inst.first_channel))
    }

    /// The lanes whose predicate is true, and those whose predicate is undefined.
    #[inline(always)]
    pub fn predicate(&self, inst: &Instruction) -> (u32, u32) {
        inst.predicate.map_or((u32::MAX, 0), |predicate| self.evaluate(inst, predicate))
    }

    fn evaluate(&self, inst: &Instruction, predicate: Predicate) -> (u32, u32) {
        let (flag, shift) = Self::flag_of(inst);
        let pair = |flag: usize| (self.dword(flag), little_endian(&self.shadow[flag..flag + 4]) as u32);
        let (bits, undefined) = pair(flag);
        // The lowest and highest values that the flag might have: where they give the same, the result is defined.
        let combine = |extreme: fn(u32, u32) -> u32| {
            let bits = extreme(bits, undefined);
            let spread =
                |all: bool, group: u32| if bits & group == group || !all && bits & group != 0 { group } else { 0 };
            match predicate.combine {
                Combine::Lane => bits,
                Combine::Whole { all } => spread(all, lane_mask(inst.lanes.into()).rotate_left(shift)),
                Combine::Groups { all, bits: size } => {
                    (0..32).step_by(size.into()).map(|low: u32| spread(all, lane_mask(size.into()) << low)).sum()
                }
                Combine::Vertical { all } => {
                    let [a, b] = [FLAGS, FLAGS + 4].map(pair).map(|(bits, undefined)| extreme(bits, undefined));
                    if all { a & b } else { a | b }
                }
            }
        };
        let (low, high) = (combine(|bits, undefined| bits & !undefined), combine(|bits, undefined| bits | undefined));
        ((if predicate.invert { !low } else { low }).rotate_right(shift), (low ^ high).rotate_right(shift))
    }

    /// Why an instruction's predicate is undefined.
    pub fn predicate_origin(&self, inst: &Instruction) -> Origin {
        let (flag, shift) = Self::flag_of(inst);
        self.origin(flag + shift as usize % 32 / 8..flag + 4).unwrap_or_else(|| self.origin_of(flag))
    }

    /// The enabled lanes whose predicate is true, for an instruction that cannot do with an undefined one.
    #[inline]
    pub fn predicated(&self, inst: &Instruction, enabled: u32) -> Outcome<u32> {
        let (bits, undefined) = self.predicate(inst);
        match undefined & enabled {
            0 => Ok(bits & enabled),
            _ => Err(self.undefined(self.predicate_origin(inst), "the predicate")),
        }
    }

    /// Writes the bits of an instruction's flag for some of its lanes.
    pub fn set_flag(&mut self, inst: &Instruction, lanes: u32, bits: u32, undefined: u32, origin: Option<Origin>) {
        let (flag, shift) = Self::flag_of(inst);
        let merge = |target: &mut [u8], bits: u32| {
            let old = little_endian(target) as u32;
            let new = old & !lanes.rotate_left(shift) | (bits & lanes).rotate_left(shift);
            target.copy_from_slice(&new.to_le_bytes());
            old != new
        };
        merge(&mut self.bytes[flag..flag + 4], bits);
        if merge(&mut self.shadow[flag..flag + 4], undefined) || undefined != 0 {
            self.summarize(&Footprint::of(flag, 4), origin);
        }
    }
}

/// A bit for each of eight bytes that is not zero.
fn nonzero_bytes(bytes: [u8; 8]) -> u64 {
    const LOW: u64 = 0x7f7f_7f7f_7f7f_7f7f;
    let word = u64::from_le_bytes(bytes);
    let tops = (((word & LOW) + LOW) | word) & !LOW;
    (tops >> 7).wrapping_mul(0x0102_0408_1020_4080) >> 56
}
