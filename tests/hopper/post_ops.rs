//! Kernels with post-ops assemble cleanly.

use crate::h100;
use crate::ptxas::assert_clean;
use ngenrs::DataType::*;
use ngenrs::gemm::{Desc, Operand, Order, Problem, Sizes, select};
use ngenrs::ops::Broadcast::*;
use ngenrs::ops::{Binary, Eltwise, Function, PostOp, PostOperand, PostOps, Sum};

#[test]
fn the_largest_tiles_take_short_and_long_chains() {
    let eltwise = |function| PostOp::Eltwise(Eltwise::new(function, 1.0, 1.7));
    let binary = |op, dtype, broadcast| PostOp::Binary(op, PostOperand { dtype, broadcast, is_aligned: true });
    let mixed = [
        binary(Binary::Div, F32, PerRow),
        eltwise(Function::Pow),
        PostOp::Select([PostOperand::new(F32, ColMajor), PostOperand::new(S8, RowMajor)]),
        eltwise(Function::Mish),
        PostOp::Sum(Sum { scale: 0.5, zero_point: 3, dtype: None }),
        binary(Binary::Prelu, F16, Scalar),
        eltwise(Function::Log),
        eltwise(Function::Tanh),
    ];
    let chains = [
        vec![binary(Binary::Add, F32, PerColumn), eltwise(Function::GeluErf)],
        vec![eltwise(Function::Swish), binary(Binary::Mul, Bf16, RowMajor)],
        mixed.repeat(4),
    ];
    let mut kinds = Vec::new();
    for (chain, dtype) in chains.iter().flat_map(|chain| [(chain, Bf16), (chain, F32)]) {
        let (operand, post_ops) = (Operand::new(dtype, Order::RowMajor), PostOps::new(chain.clone()).unwrap());
        let problem = Problem { post_ops, ..Problem::new(operand, operand, operand) };
        let entries = select(&h100(), &problem, &Sizes::dense(&problem, 4096, 4096, 4096)).unwrap();
        let ends = [entries[0], entries[entries.len() - 1]];
        kinds.extend(ends.map(|entry| Desc::new(h100(), problem, entry.strategy).unwrap()));
    }
    assert_clean(&kinds);
}
