//! Hopper's kernels, run by an interpreter of their PTX. With `NGENRS_TEST_GPU=N` they run on that GPU.

mod machine;
pub mod stream;

use super::draw::{Case, Way};
use super::{epilogue, match_the_reference, run_cases};
use fastrand::Rng;
use ngenrs::DataType::*;
use ngenrs::gemm::{Desc, Grouped, MainLoop, Mode, Operand, Order, Problem, Strategy};
use ngenrs::runtime::{Arguments, Device};
use ngenrs::{Error, Result, Target};

/// No kernel is made for this simulator. It only holds the buffers of the interpreter.
fn stand_in() -> Target {
    Target { eu_count: 1, ..Target::new(ngenrs::Arch::XeHpc) }
}

pub fn is_interpreted(device: &Device) -> bool {
    *device.target() == stand_in()
}

pub fn target_of(device: &Device) -> Target {
    if is_interpreted(device) { Target::new(ngenrs::Arch::Hopper) } else { *device.target() }
}

fn device() -> Device {
    let gpu = std::env::var("NGENRS_TEST_GPU").map(|index| Device::opencl(index.parse().unwrap()));
    gpu.unwrap_or_else(|_| Device::simulator(stand_in())).unwrap()
}

/// What `memory`, the bytes of A, B, C and the sides, holds after a launch.
pub fn interpret(desc: &Desc, arguments: &Arguments, mut memory: Vec<Vec<u8>>) -> Result<Vec<Vec<u8>>> {
    let Some(plan) = desc.plan_with(&arguments.call(), &arguments.side_placements())? else { return Ok(memory) };
    let (info, ptx) = (desc.driver_info(), String::from_utf8(desc.generate()?.bytes).unwrap());
    let (mut workspace, counters) = (vec![0xff; info.workspace_bytes as usize], ..info.workspace_zero_bytes as usize);
    workspace[counters].fill(0);
    memory.push(workspace);
    machine::run(&ptx, &plan, &mut memory).map_err(Error::Runtime)?;
    assert!(memory.pop().unwrap()[counters].iter().all(|&byte| byte == 0), "a launch leaves its counters zero");
    Ok(memory)
}

/// Any strategy of the tma or async loop that is taken, if the selector has one. It has few work-groups and stages, so
/// that a small problem goes round the ring, and from tile to tile.
pub fn any_ring(target: &Target, problem: &Problem, selected: &[Strategy], seed: u64) -> Option<Strategy> {
    let mut rng = Rng::with_seed(seed);
    let rings: Vec<_> = selected.iter().filter(|it| matches!(it.main_loop, MainLoop::Tma | MainLoop::Async)).collect();
    let like = *rng.choice(rings)?;
    let mut pick = |choices: &[u32]| choices[rng.usize(..choices.len())];
    let draw = || {
        let depth = like.tile[2] * pick(&[1, 2, 2, 4]) / 2;
        let mut tile = [pick(&[16, 16, 32]), pick(&[16, 32, 32, 48, 64, 64, 96, 128, 256]), depth];
        let mut group = [pick(&[1, 2, 4, 4, 8, 8, 12]), pick(&[1, 1, 1, 2])];
        if problem.c.order == Order::ColMajor {
            tile.swap(0, 1);
            group.reverse();
        }
        Strategy {
            // The tma loop takes whatever the async loop does.
            main_loop: if pick(&[0, 1]) == 0 { MainLoop::Tma } else { like.main_loop },
            tile,
            group,
            stages: pick(&[2, 3, 4]),
            prefetch: pick(&[0, 1]),
            registers: pick(&[128, 168]),
            band: pick(&[1, 2]),
            persistent: pick(&[1, 2, 3, 7]),
            split: pick(&[1, 1, 2, 3, 5]),
            ..like
        }
    };
    std::iter::repeat_with(draw).take(200).find(|&strategy| Desc::new(*target, *problem, strategy).is_ok())
}

#[test]
fn problems_of_every_kind_are_right() {
    match_the_reference(&device(), 20);
}

#[test]
fn epilogues_are_right() {
    epilogue::chains_on_large_tiles(&device(), 3);
    epilogue::computed_scales(&device(), 8);
}

/// Products that the rings take, with lines that are mostly aligned.
#[test]
fn any_ring_that_is_taken_is_right() {
    let change = |rng: &mut Rng, problem: &mut Problem, units: &mut [i64; 3]| {
        let dense = [[F16; 2], [Bf16; 2], [F32; 2], [F32; 2], [U8, S8], [F8E4M3, F8E5M2]];
        let grouped = [[F16, U4], [Bf16, S8], [Bf16, F4E2M1], [S8, U4], [U8, S4], [U8, U8], [F8E4M3; 2], [S4, U4]];
        (problem.row_sums, problem.column_sums) = (None, None);
        let (types, group) = match rng.u32(..4) {
            0 => return,
            1 => (rng.choice(dense).unwrap(), 0),
            _ => (rng.choice(grouped).unwrap(), rng.choice([32, 64, 96, 128, 256]).unwrap()),
        };
        *units = [rng.choice([1, 16, 16]).unwrap(), rng.choice([1, 32, 32]).unwrap(), group.max(16).into()];
        for (index, operand) in [&mut problem.a, &mut problem.b].into_iter().enumerate() {
            let mut values = |dtype| {
                let (k, other) =
                    (rng.choice([0, group, group]).unwrap(), rng.choice([0, 1, 1, units[index] as u32]).unwrap());
                (rng.u32(..3) <= index as u32)
                    .then(|| Grouped::new(dtype, if index == 0 { [other, k] } else { [k, other] }))
            };
            let (dtype, order) = (types[index], operand.order);
            let scales = values(F16).filter(|_| group > 0 && dtype.bits() <= 8);
            let zero_points = values(if dtype.bits() < 8 { dtype } else { S8 }).filter(|_| group > 0 && dtype.is_int());
            *operand = Operand { scales, zero_points, ..Operand::new(dtype, order) };
        }
        problem.c = Operand::new(rng.choice([F32, F16, Bf16]).unwrap(), problem.c.order);
        problem.bias = None;
        problem.mode = rng.choice([Mode::empty(), Mode::W_DECOMP, Mode::TF32]).unwrap();
    };
    run_cases(
        &device(),
        30,
        |number| Case { way: Way::Ring(number), ..Case::draw_changed(number, change) },
        Case::check,
    );
}

#[test]
fn quantized_loops_are_right() {
    super::quantized::all(&device(), 4);
}
