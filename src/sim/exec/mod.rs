//! Executes decoded instructions, one hardware thread at a time, and checks the rules that they must keep.
//!
//! Every instruction takes effect at once. What could still be in flight on a real GPU is followed by the scoreboard.

mod alu;
mod barrier;
mod block2d;
mod code;
mod flow;
mod footprint;
mod formats;
mod fusion;
mod group;
mod memory;
mod registers;
mod scoreboard;
mod send;
mod systolic;
mod thread;

pub use code::Code;
pub use footprint::{Footprint, Usage};
pub use group::{Group, Progress, Setup, Stop, Workspace};
pub use memory::{AddressSpace, Overlay, PRIVATE_BASE, SCRATCH_OFFSET, Surface, Touch};
pub use scoreboard::Unit;

/// Why a thread cannot go on. Boxed, so that results stay small where they are hot.
#[derive(Debug, Clone)]
pub struct Trap(Box<(String, Option<u32>)>);

type Outcome<T = ()> = Result<T, Trap>;

impl Trap {
    #[cold]
    fn new(cause: std::fmt::Arguments) -> Self {
        Self(Box::new((cause.to_string(), None)))
    }

    /// Names the earlier instruction that the cause ends by speaking of.
    fn involving(mut self, address: u32) -> Self {
        self.0.1 = Some(address);
        self
    }

    pub fn cause(&self) -> &str {
        &self.0.0
    }

    pub fn other_instruction(&self) -> Option<u32> {
        self.0.1
    }
}

impl From<crate::Error> for Trap {
    fn from(error: crate::Error) -> Self {
        Self::new(format_args!("{error}"))
    }
}

/// Returns a [`Trap`] with a formatted cause.
macro_rules! trap {
    ($($cause:tt)*) => { return Err($crate::sim::exec::Trap::new(format_args!($($cause)*))) };
}
use trap;

/// A mask of the first `lanes` lanes.
fn lane_mask(lanes: usize) -> u32 {
    ((1u64 << lanes) - 1) as u32
}

/// The numbers of the bits that are set.
fn set_bits(mask: impl Into<u64>) -> impl Iterator<Item = usize> {
    let mut mask = mask.into();
    std::iter::from_fn(move || {
        let bit = (mask != 0).then(|| mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        bit
    })
}

/// A mask of the lanes that pass a test.
#[inline(always)]
fn lanes_where(lanes: usize, test: impl Fn(usize) -> bool) -> u32 {
    (0..lanes).fold(0, |mask, lane| mask | u32::from(test(lane)) << lane)
}

/// Up to eight bytes as a little-endian number.
#[inline]
fn little_endian(bytes: &[u8]) -> u64 {
    match *bytes {
        [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
        [a, b, c, d, e, f, g, h] => u64::from_le_bytes([a, b, c, d, e, f, g, h]),
        _ => bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte)),
    }
}

/// Whether the hot loops may use AVX2 and FMA.
#[cfg(target_arch = "x86_64")]
#[inline]
fn has_avx2() -> bool {
    is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma")
}
