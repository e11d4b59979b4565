//! Hopper's product of a few rows of floats with integer weights, and the layouts that it takes.

use super::verify::{Verdict, rule};
use super::{Kernel, Tile};
use crate::layout::Layout;
use crate::types::DataType::{self, *};

/// `acc += a × (b - zero_points) · scales`
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct WeightedProduct {
    pub acc: Tile,
    /// Of `f16` or `bf16`.
    pub a: Tile,
    /// The bytes of the weights, which run along k.
    pub b: Tile,
    /// What those bytes hold: integers of 4 or 8 bits.
    pub stored: DataType,
    /// This and the next are `f32`, with each column's value in four rows. A zero point is an integer of 8 bits.
    pub scales: Tile,
    pub zero_points: Tile,
}

/// Whether the product adds 128 to each weight, and takes that and the zero point off the sum. It halves the work, but
/// loses five of the sum's bits.
pub fn subtracts_from_sums(float: DataType, stored: DataType) -> bool {
    float == Bf16 && stored.bits() == 4
}

pub struct WeightedLayouts {
    pub acc: Layout,
    pub a: Layout,
    pub b: Layout,
    pub columns: Layout,
}

impl WeightedLayouts {
    /// m is a multiple of 8 and n of 16, and k makes 16, 32 or 64 bytes of weights. Lane `4g + t` has an eighth of the
    /// columns, and a quarter of k, so that each of its loads is one vector.
    pub fn new(stored: DataType, [m, n, k]: [u32; 3]) -> Option<Self> {
        let (bytes, own) = (k.checked_mul(stored.bits())? / 8, n / 8);
        let fits =
            matches!(stored, S4 | U4 | S8 | U8) && matches!((m, n, bytes), (8 | 16 | 32, 16 | 32 | 64, 16 | 32 | 64));
        fits.then(|| Self {
            acc: Layout::new(&[(2, 32 * own), (4, 1), (m / 8, 64 * own)], &[(own, 32), (8, 4)]),
            a: Layout::new(&[(8, 4), (m / 8, 8 * k)], &[(k / 4, 32), (4, 1)]),
            b: Layout::new(&[(bytes / 4, 32), (4, 1)], &[(own, 8 * bytes), (8, 4)]),
            columns: Layout::new(&[(4, 1)], &[(own, 32), (8, 4)]),
        })
    }
}

impl WeightedProduct {
    pub(super) fn check(&self, kernel: &Kernel) -> Verdict {
        let tiles = [self.acc, self.a, self.b, self.scales, self.zero_points].map(|tile| kernel[tile]);
        let ([m, n], [_, k]) = (tiles[0].layout.shape(), tiles[1].layout.shape());
        let layouts =
            WeightedLayouts::new(self.stored, [m, n, k]).map(|it| [it.acc, it.a, it.b, it.columns, it.columns]);
        let are_typed = matches!(tiles.map(|tile| tile.dtype), [F32, F16 | Bf16, S8 | U8, F32, F32]);
        rule(
            are_typed && layouts == Some(tiles.map(|tile| tile.layout)),
            "its tiles must have the types and layouts of a weighted product",
        )
    }
}
