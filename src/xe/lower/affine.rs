//! `a * b + c` on tiles of unlike types and shapes. A source that is repeated is read in place, by its region.

use super::Lowering;
use super::tile::{Held, Lanes};
use super::unpack::free_bias;
use crate::error::Result;
use crate::ir::{Source, Tile};
use crate::layout::{Layout, corners};
use crate::types::DataType;
use crate::xe::isa::{Inst, Opcode::*, Operand, Type};

impl Lowering<'_> {
    /// Whether the conversion is one of `unpack`'s.
    pub(super) fn is_unpacked(&self, dst: Tile, src: Tile) -> bool {
        let (to, from) = (&self.kernel[dst], &self.kernel[src]);
        let is_regular = || {
            let is_dense = to.layout.span() == from.layout.elements() && to.layout.shape() == from.layout.shape();
            is_dense && to.layout.is_binary() && from.layout.is_binary()
        };
        from.dtype.bits() < 8 || free_bias(from.dtype, to.dtype) > 0 && is_regular()
    }

    pub(super) fn unpack_plus(&mut self, dst: Tile, src: Tile, addend: f32) -> Result<()> {
        let (to, from, held) = (self.kernel[dst].dtype, self.kernel[src].dtype, self.held(dst));
        self.unpack(held, to, self.held(src), from)?;
        let rest = addend - free_bias(from, to) as f32;
        let half = half::f16::from_f32(rest);
        let rest = match to {
            _ if rest == 0.0 => return Ok(()),
            DataType::F16 if half.to_f32() == rest => Operand::immediate(Type::HF, half.to_bits().into()),
            _ => Operand::immediate(Type::F, rest.to_bits().into()),
        };
        self.asm.mixed(held.layout.span(), Inst::new(Add, 1, held.first, [held.first, rest]))
    }

    pub(super) fn affine(&mut self, dst: Tile, a: Source, b: Option<Source>, c: Option<Source>) -> Result<()> {
        if let (Source::Tile(src), None, Some(Source::Scalar(addend))) = (a, b, c)
            && let (DataType::F32, Some(bits)) = (self.kernel[addend].dtype, self.kernel[addend].constant)
            && self.is_unpacked(dst, src)
        {
            return self.unpack_plus(dst, src, f32::from_bits(bits as u32));
        }
        let dst = self.held(dst);
        let sources = [Some(a), b, c].map(|source| {
            source.map(|source| match source {
                Source::Tile(tile) => self.held(tile),
                Source::Scalar(value) => Held { first: self.factor(value), layout: Layout::SINGLE },
            })
        });
        let mut fits = sources.map(|source| source.map(|source| Lanes::fitted(&dst.layout, &source.layout)));
        // Integers on their way to floats are moved first, so only they can have a region of two dimensions.
        let is_moved = |source: &Held| dst.first.ty.is_float() && !source.first.ty.is_float();
        let counts = sources.iter().zip(&fits).filter_map(|(source, fit)| {
            Some(if is_moved(source.as_ref()?) { fit.as_ref()?.count } else { fit.as_ref()?.width })
        });
        let lanes = counts.min().unwrap_or(1);
        fits.iter_mut().flatten().for_each(|fit| fit.count = lanes);

        for at in corners(dst.layout.shape(), dst.layout.leading_shape(lanes)) {
            let mut operands = [None; 3];
            for (index, (source, fit)) in sources.iter().zip(&fits).enumerate() {
                let (Some(source), Some(fit)) = (source, fit) else { continue };
                let mut operand = if source.first.is_immediate() { source.first } else { fit.region(source.at(at)) };
                if is_moved(source) {
                    let floats = self.asm.vector(Type::F, lanes);
                    self.asm.mixed(lanes, Inst::new(Mov, 1, floats, [operand]))?;
                    operand = floats;
                }
                operands[index] = Some(operand);
            }
            let inst = match operands {
                [Some(a), Some(b), Some(c)] => Inst::new(Mad, 1, dst.at(at), [c, a, b]),
                [Some(a), Some(b), None] => Inst::new(Mul, 1, dst.at(at), [a, b]),
                [Some(a), None, Some(c)] => Inst::new(Add, 1, dst.at(at), [a, c]),
                [a, ..] => Inst::new(Mov, 1, dst.at(at), [a.expect("the first source is always there")]),
            };
            self.asm.mixed(lanes, inst)?;
        }
        Ok(())
    }
}
