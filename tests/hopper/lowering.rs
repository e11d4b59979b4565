//! The lowering of IR that no GEMM builds: it assembles, or it is refused with its cause.

use crate::{common::tools, h100, ptxas::complaint};
use ngenrs::DataType::{self, *};
use ngenrs::ir::{Access, BinaryOp, Builder, Matrix, Parameter, Place, Requirements};
use ngenrs::layout::{Axis, Layout};
use ngenrs::{Binary, Result, ptx};

const REGISTERS: u32 = 128;

/// Compiles `body`, which gets a way to make the corner of a matrix of any type.
fn compile(body: impl FnOnce(&mut Builder, &dyn Fn(&mut Builder, DataType) -> Place)) -> Result<Binary> {
    let mut b = Builder::new("test", Requirements { subgroups: 2, registers: REGISTERS });
    let [address, stride, size] = [("memory", U64), ("stride", U64), ("size", S32)]
        .map(|(name, dtype)| b.parameter(Parameter { is_pointer: name == "memory", ..Parameter::scalar(name, dtype) }));
    body(&mut b, &|b, dtype| {
        let matrix = Matrix { dtype, address, extent: [size; 2], contiguous: Axis::Col, stride, access: Access::Dword };
        Place::new(b.view(matrix), [b.s32(0); 2])
    });
    ptx::compile(&h100(), &b.finish()?, None)
}

fn assert_assembles(binary: Result<Binary>) {
    let Some(ptxas) = tools::find("ptxas") else { return };
    assert_eq!(complaint(&ptxas, binary.unwrap(), REGISTERS), None);
}

#[test]
fn every_conversion_assembles() {
    let types = [F32, F16, Bf16, S32, U32, S16, U16, S8, U8];
    // An odd count of elements leaves a word half full, and the two layouts order them differently.
    let layouts = [Layout::new(&[(3, 32)], &[(32, 1), (3, 96)]), Layout::new(&[(3, 96)], &[(32, 1), (3, 32)])];
    assert_assembles(compile(|b, corner| {
        for (from, to) in types.into_iter().flat_map(|from| types.map(|to| (from, to))) {
            if to != Bf16 || !matches!(from, S32 | U32) {
                let (tile, source, target) = (b.tile(from, layouts[0]), corner(b, from), corner(b, to));
                b.load(tile, source);
                let converted = b.converted(tile, to, layouts[1]);
                b.store(converted, target);
            }
        }
    }));
}

#[test]
fn every_integer_operation_assembles() {
    use BinaryOp::*;
    assert_assembles(compile(|b, corner| {
        let place = corner(b, S32);
        let size = b[place.view].extent[0];
        for dtype in [S32, U32, S64, U64] {
            let operand = b.cast(dtype, size);
            let result = [Add, Mul, DivIndex, RemIndex, Sub, Min, Max, And, Or, Xor, Shl, Shr].into_iter().fold(
                operand,
                |sum, op| {
                    let sum = b.binary(op, sum, operand);
                    b.binary(op, sum, 3)
                },
            );
            let (tile, result) = (b.tile(S32, Layout::dense(&[(Axis::Col, 64)])), b.cast(S32, result));
            b.fill(tile, result);
            b.store(tile, place);
        }
    }));
}

#[test]
fn what_cannot_be_lowered_is_refused() {
    let [by_row, by_col] = Axis::BOTH.map(|axis| Layout::dense(&[(axis, 32), (axis.other(), 32)]));
    let uneven = Layout::dense(&[(Axis::Col, 24), (Axis::Row, 4)]);
    for (from, to, cause) in [
        ((F32, by_row), (F32, by_col), "between lanes"),
        ((S32, by_row), (Bf16, by_row), "rounded twice"),
        ((F32, uneven), (F16, uneven), "does not divide evenly"),
    ] {
        let outcome = compile(|b, _| {
            let tile = b.tile(from.0, from.1);
            b.converted(tile, to.0, to.1);
        });
        assert!(outcome.unwrap_err().to_string().contains(cause));
    }
}
