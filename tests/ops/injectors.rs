//! The injectors, in assembler kernels on every generation.

use crate::{definitions, derivatives, download, simulators, upload};
use ngenrs::DataType::{F32, S8};
use ngenrs::Result;
use ngenrs::inject::{EltwiseInjector, Input, PostOpInjector, ReductionInjector};
use ngenrs::ops::{Binary, Broadcast, Eltwise, Function, PostOp, PostOperand, PostOps, Reduction, Sum};
use ngenrs::runtime::{Device, KernelArgument, LoadedKernel};
use ngenrs::xe::asm::{Generator, GlobalAccess, Parameter, R0};
use ngenrs::xe::isa::message::{Access, Data, Operation, Space};
use ngenrs::xe::isa::{Inst, Opcode, Operand, Type};
use std::ops::Range;

fn lanes(device: &Device) -> u32 {
    device.target().xe().unwrap().grf_bytes / 4
}

/// Runs `body`, which gets the address of `values`, and returns what `shown` then holds.
fn run(
    device: &Device,
    values: &[f32],
    shown: Range<u32>,
    body: impl FnOnce(&mut Generator, Operand) -> Result<()>,
) -> Result<Vec<f32>> {
    let mut g = Generator::new(device.target())?;
    g.new_argument("in", Parameter::GlobalPointer(GlobalAccess::Stateless))?;
    g.new_argument("out", Parameter::GlobalPointer(GlobalAccess::Stateless))?;
    let (input, output) = (g.argument("in")?, g.argument("out")?);
    body(&mut g, input)?;
    let (address, data, count) = (g.grf(100, Type::UQ), g.grf(104, Type::UD), shown.len() as u32 * lanes(device));
    for index in 0..count {
        g.emulate(Inst::new(Opcode::Add, 1, address, [output, Operand::number(4 * index)]))?;
        g.emit(Inst::new(Opcode::Mov, 1, data, [g.grf(shown.start, Type::UD).scalar(index)]))?;
        let store = Access::new(Operation::Store, Data::ScatteredDwords(1), Space::A64);
        g.access(store, Inst::new(Opcode::Mov, 1, Operand::NULL, [address, data]))?;
    }
    g.epilogue(R0)?;
    let (input, output) = (upload(device, values), upload(device, &vec![0.0; count as usize]));
    let range = [lanes(device) as usize, 1, 1];
    LoadedKernel::new(device, g.binary()?)?.launch(range, range, &[&input, &output].map(KernelArgument::Buffer))?;
    Ok(download(&output))
}

fn load(g: &mut Generator, address: Operand, registers: Range<u32>) -> Result<()> {
    ReductionInjector(Reduction::Max).compute(g, address, registers, 0, 1)
}

fn ramp(count: u32) -> Vec<f32> {
    (0..count).map(|index| (index * 37 % 101) as f32 / 16.0 - 3.0).collect()
}

#[test]
fn each_function_fits_its_least_scratch_and_touches_nothing_else() {
    for device in simulators() {
        for (&function, is_forward) in Function::ALL.iter().flat_map(|function| [(function, true), (function, false)]) {
            if function == Function::Round && !is_forward {
                continue;
            }
            let mut injector = EltwiseInjector::new(Eltwise::new(function, 0.25, 0.75), is_forward).unwrap();
            let (least, preferred) =
                (injector.min_scratch_regs(device.target()), injector.preferred_scratch_regs(device.target()));
            let (least, preferred) = (least.unwrap(), preferred.unwrap());
            assert!(least <= preferred && least <= 12 && preferred <= 24, "{function:?}: {least}, {preferred}");
            // The results are the middle three of five registers, and the scratch lies just after those.
            injector.set_scratch(25..25 + if is_forward { least } else { preferred });
            let values = ramp(5 * lanes(&device));
            let found = run(&device, &values, 20..25, |g, address| {
                load(g, address, 20..25)?;
                injector.compute(g, 21..24)
            });
            let reference = if is_forward { definitions::eltwise } else { derivatives::derivative };
            for (index, (&x, y)) in (0..).zip(values.iter().zip(found.unwrap())) {
                let is_result = (1..4).contains(&(index / lanes(&device)));
                let wanted = if is_result { reference(function, x.into(), 0.25, 0.75) as f32 } else { x };
                let is_right =
                    y == wanted || (y - wanted).abs() <= 4e-6 * wanted.abs() || y.is_nan() && wanted.is_nan();
                assert!(is_right, "{device}: {function:?} at {x} is {y}, not {wanted}");
            }
        }
    }
}

#[test]
fn reductions_walk_rows_at_any_stride() {
    for device in simulators() {
        let (width, stride, rows) = (11 * lanes(&device) as usize, 181, 4);
        let values = ramp(4 * 181);
        for &reduction in Reduction::ALL {
            let found = run(&device, &values, 20..31, |g, address| {
                ReductionInjector(reduction).compute(g, address, 20..31, stride as i64, rows as i64)
            });
            let wanted = (0..width).map(|index| {
                let terms = values[index..].iter().step_by(stride).take(rows).copied();
                match reduction {
                    Reduction::Sum => terms.sum(),
                    Reduction::Mean => terms.sum::<f32>() / 4.0,
                    Reduction::Max => terms.fold(f32::MIN, f32::max),
                    Reduction::Min => terms.fold(f32::MAX, f32::min),
                    Reduction::Mul => terms.product(),
                }
            });
            assert_eq!(found.unwrap(), wanted.collect::<Vec<f32>>(), "{device}: {reduction:?}");
        }
    }
}

fn chain() -> PostOpInjector {
    let operand = |dtype| PostOperand::new(dtype, Broadcast::Scalar);
    let steps = [
        PostOp::Binary(Binary::Add, operand(F32)),
        PostOp::Eltwise(Eltwise::new(Function::Relu, 0.5, 0.0)),
        PostOp::Sum(Sum { scale: 2.0, zero_point: 1, dtype: None }),
        PostOp::Select([operand(F32), operand(S8)]),
    ];
    PostOpInjector::new(PostOps::new(steps).unwrap(), true)
}

#[test]
fn a_chain_takes_inputs_with_any_broadcast() {
    for device in simulators() {
        let lanes = lanes(&device);
        let values = ramp(8 * lanes);
        let (data, bytes) = (&values[4 * lanes as usize..], values.iter().flat_map(|value| value.to_le_bytes()));
        let conditions: Vec<u8> = bytes.skip(16 * lanes as usize).collect();
        for shapes in
            [[(4 * lanes, 1), (lanes, 1), (1, 1), (4 * lanes, 1)], [(4, lanes), (3, 2), (2, 2 * lanes), (7, 1)]]
        {
            let mut injector = chain();
            injector.set_scratch(40..40 + injector.min_scratch_regs(device.target()).unwrap());
            let found = run(&device, &values, 20..24, |g, address| {
                load(g, address, 20..28)?;
                let types = [Type::F, Type::F, Type::F, Type::B];
                let input = |(ty, (count, repeat))| Input { first: g.grf(24, ty), count, repeat };
                let inputs: Vec<_> = types.into_iter().zip(shapes).map(input).collect();
                injector.compute(g, 20..24, &inputs)
            });
            let wanted = (0..4 * lanes).map(|index| {
                let [y, old, other, condition] = shapes.map(|(count, repeat)| (index / repeat % count) as usize);
                let x = values[index as usize] + data[y];
                if conditions[condition] != 0 { x.max(x / 2.0) + 2.0 * (data[old] - 1.0) } else { data[other] }
            });
            assert_eq!(found.unwrap(), wanted.collect::<Vec<_>>(), "{device}: {shapes:?}");
        }
    }
}

#[test]
fn mistakes_are_named() {
    let refused = |cause: &str, body: &dyn Fn(&mut Generator, Operand) -> Result<()>| {
        let message = run(&Device::default(), &[0.0], 0..0, body).unwrap_err().to_string();
        assert!(message.contains(cause) && message.contains("injectors.rs"), "{message}");
    };
    let eltwise = |function, is_forward, scratch, results: Range<u32>, g: &mut Generator| {
        let mut injector = EltwiseInjector::new(Eltwise::new(function, 0.0, 0.0), is_forward)?;
        injector.set_scratch(scratch);
        injector.compute(g, results)
    };
    refused("has 1 scratch registers, but needs", &|g, _| eltwise(Function::Tanh, true, 30..31, 20..22, g));
    refused("r21 is both in the results and in the scratch", &|g, _| eltwise(Function::Abs, true, 21..30, 20..22, g));
    refused("r128, in the results, is past", &|g, _| eltwise(Function::Abs, true, 0..0, 127..129, g));
    refused("round has no backward form", &|g, _| eltwise(Function::Round, false, 0..0, 20..22, g));
    let floats = |g: &Generator, count| vec![Input { first: g.grf(30, Type::F), count: 1, repeat: 1 }; count];
    refused("input 0 of post-op 2 (sum) is missing", &|g, _| chain().compute(g, 20..22, &floats(g, 1)));
    refused("input 1 of post-op 3 (select) has the type F", &|g, _| chain().compute(g, 20..22, &floats(g, 4)));
    refused("rows, not 0", &|g, address| ReductionInjector(Reduction::Sum).compute(g, address, 20..22, 1, 0));
}
