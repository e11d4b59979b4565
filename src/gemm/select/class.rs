//! Sizes so alike that they get the same strategies. Selecting for one member of the class keeps a choice from
//! depending on which shape a cache met first.

use crate::gemm::{MAX_ALIGNMENT, MAX_EXTENT, Problem, Role, Sizes};
use crate::ptx::CACHE_LINE_BYTES;

/// Extents are rounded up to this many leading bits.
const BITS: u32 = 5;
/// But a multiple of this stays as it is, as layers' sizes are, until it needs more than [`MOST_BITS`].
const ROUND: i64 = 256;
const MOST_BITS: u32 = 8;
/// The alignments in bits that tell kinds of access apart, for a line's length and pitch.
const ACCESS_BITS: [u32; 3] = [8, 32, 128];
/// Of a Hopper cache line.
const LINE_BITS: i64 = 8 * CACHE_LINE_BYTES as i64;
/// The elements in 128 bits that only a 4-bit type has.
const HALF_BYTES: i64 = 32;

impl Sizes {
    /// The member that [`super::select`] takes in their place: at most a sixteenth larger along each axis, and with
    /// the same kinds of access. It need not be valid for a launch.
    pub fn class(&self, problem: &Problem) -> Self {
        let mut class = *self;
        let mut units = [1; 3];
        for (role, ld) in Role::ALL.into_iter().zip([&mut class.lda, &mut class.ldb, &mut class.ldc]) {
            let operand = problem.operand(role);
            let own = ACCESS_BITS.iter().fold(1, |units, bits| units | i64::from(bits / operand.dtype.bits()));
            units[role.shape([0, 1, 2])[operand.contiguous()]] |= own;
            let (round, line) = (rounded(*ld, own), LINE_BITS / i64::from(operand.dtype.bits()));
            // Whether lines start on cache lines is kept too.
            *ld = if round % line == 0 && *ld % line != 0 { round - (1 << own.ilog2()) } else { round };
        }
        [class.m, class.n, class.k] = [0, 1, 2].map(|axis| rounded([self.m, self.n, self.k][axis], units[axis]));
        class.batch = self.batch.map(|extent| rounded(extent, 1));
        // Only the alignment of a batch stride counts, and whether it is zero.
        for stride in class.batch_strides.as_flattened_mut().iter_mut().filter(|stride| **stride > 0) {
            *stride = 1 << (*stride | i64::from(2 * MAX_ALIGNMENT)).trailing_zeros();
        }
        class
    }
}

/// `units` has a bit for each power of two that must divide the result just if it divides `size`.
fn rounded(size: i64, units: i64) -> i64 {
    if !(1 << BITS..=MAX_EXTENT).contains(&size) {
        return size;
    }
    // Half a byte at the end of a line counts as a whole one.
    if size % 2 == 1 && units & HALF_BYTES != 0 {
        return rounded(size + 1, units) - 1;
    }
    let step = (2 << size.ilog2() >> BITS).min(ROUND.max(2 << size.ilog2() >> MOST_BITS));
    let round = (size + step - 1) & -step;
    let largest_unit = |size: i64| 1 << (units & (size ^ (size - 1))).ilog2();
    if largest_unit(round) == largest_unit(size) { round } else { round - largest_unit(size) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gemm::{Access, Operand, Order, access};
    use crate::types::DataType::*;
    use std::collections::HashSet;

    #[test]
    fn a_class_is_a_little_larger_and_has_the_same_access() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let target = rng.choice(["pvc", "dg2", "hopper"]).unwrap().parse().unwrap();
            let [a, b, c] = [(); 3].map(|()| {
                let order = rng.choice([Order::RowMajor, Order::ColMajor]).unwrap();
                Operand::new(rng.choice([U4, S8, F16, F32, F64]).unwrap(), order)
            });
            let problem = Problem { batch_dims: 1, ..Problem::new(a, b, c) };
            let [m, n, k] = [(); 3].map(|()| rng.i64(1..300) << rng.u32(0..8));
            let (dense, unit) = (Sizes::dense(&problem, m, n, k), 1 << rng.u32(0..8));
            let lds = [dense.lda, dense.ldb, dense.ldc].map(|ld| (ld + unit - 1) & -unit);
            let sizes = Sizes::new([m, n, k], lds).batched(&problem, rng.i64(1..100));
            let class = sizes.class(&problem);
            for (size, round) in [(m, class.m), (n, class.n), (k, class.k)] {
                assert!((size..=size + size / 16).contains(&round), "{size} became {round}");
            }
            let kinds = |sizes: &Sizes| {
                let choices = [Access::Block, Access::Dword];
                sizes.footprints(&problem).map(|footprint| access::best(&target, &choices, &footprint, MAX_ALIGNMENT))
            };
            assert_eq!(kinds(&class), kinds(&sizes), "{sizes:?} of {problem:?}");
            let is_on_lines = |sizes: &Sizes| sizes.lda * i64::from(a.dtype.bits()) % LINE_BITS == 0;
            assert_eq!(is_on_lines(&class), is_on_lines(&sizes), "{sizes:?} of {problem:?}");
        }
    }

    #[test]
    fn every_length_of_a_prompt_falls_in_few_classes() {
        let problem = Problem::new(
            Operand::new(F16, Order::RowMajor),
            Operand::new(F16, Order::ColMajor),
            Operand::new(F16, Order::RowMajor),
        );
        let classes: HashSet<_> = (1..=4096).map(|m| Sizes::dense(&problem, m, 11008, 4096).class(&problem)).collect();
        assert_eq!(classes.len(), 32 + 7 * 16);
        assert!(classes.iter().all(|class| (class.n, class.k) == (11008, 4096)));
    }
}
