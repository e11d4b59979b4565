//! Operands may share a buffer, as long as C shares no byte with A or B.

use super::{PROBLEM, buffer_of, values_of};
use ngenrs::gemm::Sizes;
use ngenrs::runtime::{Arguments, Cache, Device};

/// The trailing update of an LU factorization, `A22 -= A21 × A12`, whose blocks interleave in memory.
#[test]
fn blocks_of_one_matrix_multiply_unless_they_touch() {
    const SIZE: usize = 24;
    const PANEL: usize = 7;
    let device = Device::default();
    let cache = Cache::new(&device, 4).unwrap();
    let before: Vec<_> = (0..SIZE * SIZE).map(|index| (index % 13) as f32).collect();
    let matrix = buffer_of(&device, &before);
    let (ld, k, rest) = (SIZE as i64, PANEL as i64, (SIZE - PANEL) as i64);
    let update = Arguments {
        sizes: Sizes::new([rest, rest, k], [ld; 3]),
        alpha: -1.0,
        beta: 1.0,
        buffers: [&matrix; 3],
        offsets: [k * ld, k, k * ld + k],
        sides: &[],
    };

    for (offsets, name) in [([k * ld + 1, k, k * ld + k], "A"), ([k * ld, ld + k, k * ld + k], "B")] {
        let refusal = cache.gemm(&PROBLEM, &Arguments { offsets, ..update }).unwrap_err();
        assert!(refusal.to_string().contains(&format!("C overlaps {name}")), "{refusal}");
    }
    cache.gemm(&PROBLEM, &update).unwrap();

    let mut expected = before.clone();
    for (row, col) in (PANEL..SIZE).flat_map(|row| (PANEL..SIZE).map(move |col| (row, col))) {
        expected[row * SIZE + col] -= (0..PANEL).map(|i| before[row * SIZE + i] * before[i * SIZE + col]).sum::<f32>();
    }
    assert_eq!(values_of(&matrix), expected);
}
