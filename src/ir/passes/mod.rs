//! From any verified kernel to a good one in the *core*, the few operations that a back end implements.
//!
//! One walk (`rewrite`) turns divergence into masks and hands each operation to the emitter, which expands it, folds it,
//! finds it if it has been computed and hoists it out of loops. `clean` then drops dead code and copies.
//!
//! The core has arithmetic only on 32 and 64 bits, casts only to and from `f32` and between `f64` and
//! integers, no `e8m0` casts, no rounding of `f64`, no division, no `Shuffle`, no
//! reduction but "any", only scalar conditions, only integer atomics, and only the tile operations that
//! `native` finds a back end able to do. Its addresses are unmasked blocks, or have a vector of offsets.

mod affine;
mod arithmetic;
mod clean;
mod division;
mod doubles;
mod emit;
mod facts;
mod memory;
mod native;
mod products;
mod rewrite;
mod simplify;
mod tiles;
mod vectors;

use super::{Kernel, MmaLayouts, Multiplier};
use crate::error::Result;
use crate::target::Target;
use crate::types::DataType;

/// How a back end multiplies tiles.
#[derive(Clone, Copy)]
pub(crate) struct Products {
    pub multiplier: fn(&Target, DataType) -> Multiplier,
    /// For a multiplier's input type and an m × n × k product.
    pub layouts: fn(&Target, DataType, [u32; 3]) -> Result<MmaLayouts>,
}

/// What to save, since a vector that is reused or hoisted holds its registers for longer.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Thrift {
    Instructions,
    Registers,
}

/// `kernel` has been verified.
pub(crate) fn run(target: &Target, products: Products, thrift: Thrift, kernel: &Kernel) -> Result<Kernel> {
    rewrite::run(kernel, emit::Emitter::new(target, products, thrift, kernel)).map(clean::run)
}
