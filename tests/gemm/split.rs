//! However k is shared among subgroups and work-groups, the result is right, and the same at every launch.

use crate::case::{case_count, cases, config, simulator};
use ngenrs::DataType::F32;
use ngenrs::Error;
use ngenrs::gemm::{Desc, Operand, Order, Problem, Sizes, Strategy};
use ngenrs::runtime::{Arguments, Buffer, Kernel};
use proptest::prelude::*;
use proptest::sample::select;
use std::cell::Cell;

pub fn any_split(product: &str) {
    let device = simulator(product);
    let sharing = (select(vec![1, 1, 2, 3, 4, 7, 16]), select(vec![1, 2, 3, 8, 13]), select(vec![1, 2, 5, 7, 64]));
    let ran = Cell::new(0);
    proptest!(config(case_count(product) / 3), |(case in cases(), (slices, split, groups) in sharing)| {
        let selected = case.desc(device.target());
        let persistent = if split > 1 || slices == 1 { groups } else { 0 };
        let group = selected.strategy().group.map(|size| if slices > 2 { size.min(2) } else { size });
        let strategy = Strategy { group, slices, split, persistent, ..*selected.strategy() };
        let Ok(desc) = Desc::new(*device.target(), *selected.problem(), strategy) else { return Ok(()) };
        let made = Kernel::new(&device, &desc);
        if !matches!(made, Err(Error::OutOfRegisters(_))) {
            // The second launch needs the counters that the first has left.
            let twice = made.and_then(|kernel| case.check(&kernel).and_then(|()| case.check(&kernel)));
            twice.unwrap_or_else(|error| panic!("{error}\nwith {strategy} on {case:?}"));
            ran.set(ran.get() + 1);
        }
    });
    assert!(ran.get() >= 10, "only {} strategies were accepted", ran.get());
}

/// Each batch's A × B for dense, row-major f32 matrices.
fn product(strategy: &str, batches: i64, [m, n, k]: [i64; 3], a: &[f32], b: &[f32]) -> Vec<f32> {
    let (device, operand) = (simulator("bmg"), Operand { alignment: 4, ..Operand::new(F32, Order::RowMajor) });
    let problem = Problem { batch_dims: 1, ..Problem::new(operand, operand, operand) };
    let kernel =
        Kernel::new(&device, &Desc::new(*device.target(), problem, strategy.parse().unwrap()).unwrap()).unwrap();
    let mut c = vec![f32::NAN; (batches * m * n) as usize];
    let bytes = |values: &[f32]| values.iter().flat_map(|value| value.to_le_bytes()).collect::<Vec<_>>();
    let buffers = [a, b, &c].map(|values| Buffer::with_bytes(&device, &bytes(values)).unwrap());
    let sizes = Sizes::dense(&problem, m, n, k).batched(&problem, batches);
    kernel.launch(&Arguments::new(sizes, buffers.each_ref())).unwrap();
    let mut result = vec![[0; 4]; c.len()];
    buffers[2].read(0, result.as_flattened_mut()).unwrap();
    c.iter_mut().zip(result).for_each(|(value, bytes)| *value = f32::from_le_bytes(bytes));
    c
}

/// Each piece of k holds one product, and only the order of k makes these sum to 2.
#[test]
fn parts_are_added_in_the_order_of_k() {
    let (batches, n, k) = (3, 40, 64);
    let parts = [1.0, 1e8, -1e8, 2.0];
    let a: Vec<f32> = (0..batches * k).map(|at| if at % 16 == 0 { parts[at % k / 16] } else { 0.0 }).collect();
    let b: Vec<f32> = (0..batches * k * n).map(|at| (1 << (at / (k * n))) as f32).collect();
    let wanted: Vec<f32> = (0..batches * n).map(|at| (2 << (at / n)) as f32).collect();
    for sharing in ["group=1x1x4", "persistent=64 split=4"] {
        let strategy = format!("direct tile=1x16x16 {sharing}");
        assert_eq!(product(&strategy, batches as i64, [1, n as i64, k as i64], &a, &b), wanted, "{sharing}");
    }
}

#[test]
fn runs_of_pieces_cross_from_batch_to_batch() {
    let (batches, [m, n, k]) = (5, [9, 20, 100]);
    let values = |count: usize, step: usize| (0..count).map(|at| (at * step % 23) as f32 - 11.0).collect::<Vec<_>>();
    let (a, b) = (values(batches * m * k, 5), values(batches * k * n, 7));
    let sum = |at: usize| (0..k).map(|i| a[at / n * k + i] * b[(at / (m * n) * k + i) * n + at % n]).sum();
    let wanted: Vec<f32> = (0..batches * m * n).map(sum).collect();
    for sharing in ["persistent=7 split=8", "group=1x1x2 persistent=12 split=3 band=2", "persistent=3"] {
        let strategy = format!("direct tile=8x16x8 {sharing}");
        assert_eq!(product(&strategy, batches as i64, [m, n, k].map(|size| size as i64), &a, &b), wanted, "{sharing}");
    }
}
