//! The stream loop: a few rows of floats times integer weights.

use super::{Case, Way, device, run_cases};
use fastrand::Rng;
use ngenrs::DataType::*;
use ngenrs::gemm::{Desc, Grouped, MainLoop, Mode, Operand, Order, Problem, Strategy};
use ngenrs::{Error, Result, Target};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

const NOT_TAKEN: &str = "the stream loop does not take this case";

/// Any strategy of the stream loop that is taken.
pub fn any_stream(target: &Target, problem: &Problem, selected: &[Strategy], seed: u64) -> Result<Strategy> {
    let like = selected.iter().find(|it| it.main_loop == MainLoop::Stream);
    let (like, mut rng) = (*like.ok_or(Error::Unsupported(NOT_TAKEN.into()))?, Rng::with_seed(seed));
    let mut pick = |choices: &[u32]| choices[rng.usize(..choices.len())];
    let draw = || Strategy {
        tile: [pick(&[8, 16, 32]), pick(&[16, 32, 64]), pick(&[16, 32, 64, 128])],
        group: [pick(&[1, 1, 2]), pick(&[1, 2])],
        slices: pick(&[1, 2, 3, 4, 7]),
        stages: pick(&[1, 2, 3]),
        persistent: pick(&[1, 3, 7]),
        split: pick(&[1, 1, 3]),
        ..like
    };
    Ok(std::iter::repeat_with(draw)
        .take(200)
        .find(|&strategy| Desc::new(*target, *problem, strategy).is_ok())
        .unwrap_or(like))
}

fn with_integer_weights(rng: &mut Rng, problem: &mut Problem, units: &mut [i64; 3]) {
    let (group, stored) = (rng.choice([32, 64, 96, 128, 256]).unwrap(), rng.choice([U4, U4, S4, S8, U8]).unwrap());
    *units = [1, rng.choice([1, 32, 32, 32]).unwrap(), group.into()];
    let mut values = |types: [_; 3]| {
        let groups = [rng.choice([0, group, group]).unwrap(), rng.choice([0, 1, 1, 1, units[1] as u32]).unwrap()];
        (rng.u32(..4) > 0).then(|| Grouped::new(rng.choice(types).unwrap(), groups))
    };
    let scales = values([F16, Bf16, F32]);
    let zero_points = values(if stored.is_signed_int() { [S8, S8, S4] } else { [U8, S8, U4] });
    problem.b = Operand { scales, zero_points, ..Operand::new(stored, Order::ColMajor) };
    [problem.a, problem.c] =
        [[F16, Bf16], [F16, F32]].map(|types| Operand::new(rng.choice(types).unwrap(), Order::RowMajor));
    problem.mode = Mode::W_DECOMP;
    (problem.row_sums, problem.column_sums) = (None, None);
}

#[test]
fn any_stream_that_is_taken_is_right() {
    static STREAMS: AtomicU32 = AtomicU32::new(0);
    let draw = |number| Case { way: Way::Stream(number), ..Case::draw_changed(number, with_integer_weights) };
    run_cases(&device(), 120, draw, |case, device, strategy| {
        let outcome = case.check(device, strategy);
        STREAMS.fetch_add(outcome.is_ok().into(), Relaxed);
        outcome.or_else(|fault| if fault == NOT_TAKEN { Ok(()) } else { Err(fault) })
    });
    assert!(STREAMS.load(Relaxed) >= 15, "only {STREAMS:?} cases ran on the stream loop");
}
