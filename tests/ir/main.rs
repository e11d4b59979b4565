//! The kernel IR: its verifier, its text form, the code that it gives, and random programs against an interpreter.

#[path = "../common/mod.rs"]
mod common;
mod interpreter;
mod launch;
#[path = "../common/minifloats.rs"]
mod minifloats;
mod numbers;
mod optimizer;
mod programs;
mod random;
mod text;
mod verifier;

use ngenrs::DataType::*;
use ngenrs::gemm::{Desc, Operand, Order, Problem, Scalar, Sizes, select};
use ngenrs::{Result, Target, ir::Kernel};

/// A kernel of two subgroups in which `%p` is a pointer and `%n` an `s32`. Its body starts on line 8.
fn kernel(body: &str) -> Result<Kernel> {
    let head = "kernel test\nsubgroups 2 1 1\nshared 256\nparameter p pointer align 64\nparameter n s32\n";
    format!("{head}%p u64 = argument p\n%n s32 = argument n\n{}", body.replace(';', "\n")).parse()
}

/// The best GEMMs of a few problems, on products with each kind of main loop.
fn gemms() -> impl Iterator<Item = Desc> {
    let problems =
        [(Bf16, Bf16, 64), (S8, S32, 64), (F32, F32, 64), (F16, F32, 2)].map(|(input, output, alignment)| {
            let operand = |dtype: ngenrs::DataType| Operand {
                alignment: dtype.bytes().max(alignment),
                ..Operand::new(dtype, Order::RowMajor)
            };
            Problem { beta: Scalar::Variable, ..Problem::new(operand(input), operand(input), operand(output)) }
        });
    ["skl", "dg2", "pvc", "h100"].into_iter().flat_map(move |product| {
        let target: Target = product.parse().unwrap();
        problems.map(|problem| {
            let best = select(&target, &problem, &Sizes::dense(&problem, 2048, 2048, 2048)).unwrap()[0];
            Desc::new(target, problem, best.strategy).unwrap()
        })
    })
}
