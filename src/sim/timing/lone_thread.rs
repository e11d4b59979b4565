//! Plays one thread on the terms of a compiler's estimate, so that the two can be compared.

use super::hardware::Hardware;
use super::memory::Surroundings;
use super::regions::COMMON;
use super::replay::Replay;
use super::report::LoneThread;
use super::trace::{Group, Request, Thread, Trace};

pub fn replay(hardware: &Hardware, trace: &Trace) -> LoneThread {
    let (first, mut group) = (&trace.groups[0], Group::default());
    let Thread { steps, requests, lines } = &first.threads[0];
    // A kernel starts by loading its arguments, with code that compilers add after they have made their estimate.
    let loads_arguments =
        |request: &&_| matches!(request, Request::Global(route, _) if route.stream.region() == COMMON);
    let loads = requests.iter().take_while(loads_arguments).count();
    let senders = (1..).zip(steps).filter(|(_, step)| trace.ops[**step as usize].has_request);
    let start = senders.take(loads).last().map_or(0, |last| last.0);
    group.threads.push(Thread {
        steps: steps[start..].into(),
        requests: requests[loads..].into(),
        lines: lines.clone(),
    });
    group.signals = vec![0; first.signals.len()];
    for request in requests {
        if let Request::Signal(round) = request {
            group.signals[*round] += 1;
        }
    }
    let surroundings = Surroundings { shares: &[], part: 1.0, slm_bytes: 0 };
    let mut is_executed = vec![false; trace.ops.len()];
    steps.iter().for_each(|&step| is_executed[step as usize] = true);
    LoneThread {
        cycles: Replay::run(hardware, trace, (&[(&group, 0)], 1), &surroundings, None).cycles,
        instructions: steps.len() as u64,
        distinct_instructions: is_executed.iter().filter(|&&is_executed| is_executed).count() as u64,
    }
}
