//! The bias and the operands of the post-ops, from their values to their buffers.

use super::transfer::Placed;
use super::{Values, npy, random};
use crate::mapping::Gemm;
use crate::matmul::{Matmul, Operand, PostOp, SRC};
use ngenrs::gemm::{MAX_ALIGNMENT, Placement, Side, SidePlacement, Strides};
use ngenrs::runtime::{Buffer, Device, SideArgument};
use ngenrs::{DataType, Result};
use std::path::Path;

pub struct PlacedOperand<'a> {
    pub operand: &'a Operand,
    dtype: DataType,
    is_condition: bool,
    placed: Placed,
    ld: i64,
}

/// In the order of the chain.
pub fn place<'a>(matmul: &'a Matmul, gemm: &Gemm) -> Vec<PlacedOperand<'a>> {
    let operands = matmul.post_ops.iter().map(PostOp::operands).flat_map(|operands| operands.iter().enumerate());
    let mapped = gemm.problem.post_ops.operands().zip(&gemm.operand_lds);
    let place = |((index, operand), (mapped, &ld)): ((usize, &'a Operand), (&ngenrs::ops::PostOperand, _))| {
        let (dtype, is_condition) = (mapped.dtype, index == 1);
        PlacedOperand { operand, dtype, is_condition, placed: Placed::new(SRC, &operand.tensor, dtype), ld }
    };
    operands.zip(mapped).map(place).collect()
}

impl PlacedOperand<'_> {
    pub fn buffer_bytes(&self) -> usize {
        self.placed.buffer_bytes()
    }

    pub fn placement(&self, index: u8) -> SidePlacement {
        let placement =
            Placement { offset: 0, buffer_bytes: self.buffer_bytes() as u64, buffer_alignment: MAX_ALIGNMENT };
        SidePlacement::new(Side::Post(index), placement, Strides { ld: self.ld, ..Strides::default() })
    }
}

pub fn values(operands: &[PlacedOperand], folder: Option<&Path>) -> Result<Vec<Values>> {
    let one = |(index, &PlacedOperand { operand, dtype, is_condition, .. }): (usize, &PlacedOperand)| {
        let file = folder.map(|folder| npy::read(folder, &operand.name, &operand.tensor.shape, dtype)).transpose()?;
        Ok(file.flatten().map_or_else(|| Values::Random(random::operand(index, dtype, is_condition)), Values::Stored))
    };
    operands.iter().enumerate().map(one).collect()
}

pub fn upload(operands: &[PlacedOperand], device: &Device, values: &[Values]) -> Result<Vec<Buffer>> {
    operands.iter().zip(values).map(|(operand, values)| operand.placed.upload(device, values)).collect()
}

pub fn arguments<'a>(operands: &[PlacedOperand], buffers: &'a [Buffer]) -> Vec<SideArgument<'a>> {
    let one = |(index, (operand, buffer)): (u8, (&PlacedOperand, _))| SideArgument {
        strides: operand.placement(index).strides,
        ..SideArgument::new(Side::Post(index), buffer)
    };
    (0..).zip(operands.iter().zip(buffers)).map(one).collect()
}
