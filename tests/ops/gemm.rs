//! What a GEMM asks of its post-ops' operands. `tests/cli` checks the results of seeded chains.

use crate::{definitions, download, upload};
use ngenrs::DataType::F32;
use ngenrs::gemm::{Operand, Order, Problem, Side, Sizes, Strides};
use ngenrs::ops::{Binary, Broadcast, PostOp, PostOperand, PostOps};
use ngenrs::runtime::{Arguments, Cache, Device, SideArgument};

const SIZE: i64 = 16;

fn problem(op: Binary, broadcast: Broadcast) -> Problem {
    let operand = Operand::new(F32, Order::RowMajor);
    let post_ops = PostOps::new([PostOp::Binary(op, PostOperand::new(F32, broadcast))]).unwrap();
    Problem { post_ops, ..Problem::new(operand, operand, operand) }
}

#[test]
fn each_binary_operation_is_right_on_special_values_and_in_place() {
    let special = [0.0, -0.0, 1.0, -1.0, 2.0, -3.0, 0.5, 1e-40, 3e38, -3e38, 1e-30, 7.0, 6.0];
    let special = [&special[..], &[f32::INFINITY, f32::NEG_INFINITY, f32::NAN]].concat();
    let device = Device::default();
    let (cache, a, one) = (Cache::new(&device, 4).unwrap(), upload(&device, &special), upload(&device, &[1.0; 16]));
    for &op in Binary::ALL {
        let (problem, c) = (problem(op, Broadcast::RowMajor), upload(&device, &special.repeat(16)));
        let sides = &[SideArgument::new(Side::Post(0), &c)];
        let arguments = Arguments { sides, ..Arguments::new(Sizes::dense(&problem, SIZE, SIZE, 1), [&a, &one, &c]) };
        cache.gemm(&problem, &arguments).unwrap();
        for (index, found) in download(&c).into_iter().enumerate() {
            let (x, y) = (special[index / 16] + 0.0, special[index % 16]);
            let wanted = definitions::binary(op, x.into(), y.into()) as f32;
            let is_near = op == Binary::Div && (found - wanted).abs() <= 3e-7 * wanted.abs().max(f32::MIN_POSITIVE);
            assert!(
                found == wanted || is_near || found.is_nan() && wanted.is_nan(),
                "{op:?} of {x} and {y} is {found}"
            );
        }
    }
}

#[test]
fn bad_operands_are_named_and_leave_c_alone() {
    let (device, problem) = (Device::default(), problem(Binary::Add, Broadcast::RowMajor));
    let cache = Cache::new(&device, 4).unwrap();
    let [a, c, y] = [1.0, 2.0, 3.0].map(|value| upload(&device, &[value; 512]));
    let (good, sizes) = (SideArgument::new(Side::Post(0), &y), Sizes::dense(&problem, SIZE, SIZE, SIZE));
    let with = |sides| Arguments { sides, ..Arguments::new(sizes, [&a, &a, &c]) };
    let cases = [
        (vec![], "the operand of post-op 0 (add) is missing"),
        (vec![good; 2], "gives 2 tensors beside A, B and C, but the problem has 1"),
        (vec![SideArgument { offset: -1, ..good }], "(add) has an offset of -1"),
        (
            vec![SideArgument { offset: 257, ..good }],
            "(add) has a buffer of 2048 bytes, but its sizes and offset need 2052",
        ),
        (
            vec![SideArgument { strides: Strides { ld: 15, ..good.strides }, ..good }],
            "(add) has a leading dimension of 15, but 16 columns",
        ),
        (
            vec![SideArgument { strides: Strides { ld: 1 << 40, ..good.strides }, ..good }],
            "(add) has a buffer of 2048 bytes",
        ),
        (vec![SideArgument { buffer: Some(&c), offset: 16, ..good }], "C overlaps the operand of post-op 0 (add)"),
    ];
    let (aligned, shifted) = ([good], [SideArgument { offset: 1, ..good }]);
    let kernel = cache.select(&problem, &with(&aligned)).unwrap();
    for (sides, cause) in &cases {
        for outcome in [cache.gemm(&problem, &with(sides)), kernel.launch(&with(sides))] {
            let message = outcome.unwrap_err().to_string();
            assert!(message.contains(cause), "no '{cause}' in '{message}'");
        }
    }
    let message = kernel.launch(&with(&shifted)).unwrap_err().to_string();
    assert!(message.contains("(add) was promised to be aligned"), "{message}");
    assert_eq!(download(&c), [2.0; 512]);
    cache.gemm(&problem, &with(&shifted)).unwrap();
    assert_eq!(download(&c), [[19.0; 256], [2.0; 256]].concat());
}
