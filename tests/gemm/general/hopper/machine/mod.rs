//! Runs the PTX that the back end writes, by the PTX ISA's rules. It knows nothing of GEMM, and nothing of time.
//!
//! Warps take turns at random. A copy spoils its destination when it starts and ends late, and a wgmma or a TMA store
//! reads its source only when it is waited for, so a missing wait gives a wrong result. Fences are not checked.

mod arithmetic;
mod memory;
mod parse;
mod products;
mod warp;

use fastrand::Rng;
use memory::{Memory, buffer_address};
use ngenrs::gemm::{Argument, LaunchPlan};
use parse::Program;
use warp::{Lanes, State, Warp};

const UNDEFINED: u64 = 0x7ff8_dead_7fc0_beef;

/// The last of `buffers` is the workspace.
pub fn run(ptx: &str, plan: &LaunchPlan, buffers: &mut [Vec<u8>]) -> Result<(), String> {
    let program = Program::parse(ptx);
    let mut registers = vec![[UNDEFINED; 32]; program.names.len()];
    program.constants.iter().for_each(|&(register, value)| registers[register] = [value; 32]);
    let set = |registers: &mut [Lanes], name: String, value: &dyn Fn(u64) -> u64| {
        if let Some(&register) = program.names.get(&name) {
            registers[register] = std::array::from_fn(|lane| value(lane as u64));
        }
    };
    for (index, argument) in plan.arguments.iter().enumerate() {
        let bits = match *argument {
            Argument::Buffer(index) => buffer_address(index),
            Argument::Workspace => buffer_address(buffers.len() - 1),
            Argument::U64(value) => value,
            Argument::S32(value) => value as u64,
            Argument::F32(value) => value.to_bits().into(),
        };
        set(&mut registers, format!("arg_{index}"), &|_| bits);
    }
    set(&mut registers, "%laneid".into(), &|lane| lane);

    let [width, height, depth] = [0, 1, 2].map(|axis| (plan.global[axis] / plan.local[axis]) as u64);
    if height.max(depth) > 65535 {
        return Err("the grid is too long along y or z".into());
    }
    let (mut groups, mut dice) = (Vec::from_iter(0..width * height * depth), Rng::with_seed(1));
    dice.shuffle(&mut groups);
    for group in groups {
        let place = [group % width, group / width % height, group / width / height];
        for ((axis, at), count) in ["x", "y", "z"].into_iter().zip(place).zip([width, height, depth]) {
            set(&mut registers, format!("%ctaid.{axis}"), &|_| at);
            set(&mut registers, format!("%nctaid.{axis}"), &|_| count);
        }
        let warp = |index: usize| {
            set(&mut registers, "%tid.x".into(), &|lane| 32 * index as u64 + lane);
            Warp::new(&program, index, registers.clone())
        };
        let warps = (0..plan.local[0] / 32).map(warp).collect();
        run_group(warps, Memory::new(buffers, program.shared_bytes), &mut dice)?;
    }
    Ok(())
}

fn run_group(mut warps: Vec<Warp>, mut memory: Memory, dice: &mut Rng) -> Result<(), String> {
    while warps.iter().any(|warp| warp.state != State::Done) {
        if warps.iter().all(|warp| matches!(warp.state, State::AtBarrier | State::Done)) {
            warps.iter_mut().filter(|warp| warp.state != State::Done).for_each(|warp| warp.state = State::Running);
        }
        let mut has_moved = false;
        for warp in warps.iter_mut().filter(|warp| matches!(warp.state, State::Running | State::Waiting)) {
            for _ in 0..1 << dice.u32(..13) {
                warp.step(&mut memory).map_err(|error| format!("{error}, in {}", warp.position()))?;
                has_moved |= warp.state != State::Waiting;
                if warp.state != State::Running {
                    break;
                }
            }
        }
        if !has_moved || dice.u32(..4) == 0 {
            has_moved |= memory.end_oldest_transfer()?;
        }
        if !has_moved {
            let stuck: Vec<_> = warps.iter().filter(|warp| warp.state != State::Done).map(Warp::position).collect();
            return Err(format!("the work-group is deadlocked:\n{}", stuck.join("\n")));
        }
    }
    if memory.transfers.is_empty() { Ok(()) } else { Err("a work-group has ended before its copies".into()) }
}
