//! A problem's data: where its values come from, and how they reach the device and files.

mod format;
pub mod npy;
mod random;
pub mod sizing;
pub mod transfer;
mod values;

pub use format::{Format, binade, power_of_two};
pub use random::Facts;
pub use values::{Stored, Values, width};

use crate::matmul::{DST, Kind, Matmul, SRC, Tensor, WEI};
use ngenrs::Result;
use std::path::Path;

/// One of a problem's tensors.
pub struct Slot<'a> {
    /// Of its file.
    pub name: String,
    pub tensor: &'a Tensor,
    /// Whether the kernel reads what the caller has chosen to put there.
    pub is_input: bool,
    pub is_output: bool,
}

/// src, wei and dst, and then the companions. Every list of a problem's tensors has this order.
pub fn slots(matmul: &Matmul) -> Vec<Slot<'_>> {
    let main = [SRC, WEI, DST].into_iter().zip(["src", "wei", "dst_before"]).map(|(role, name)| Slot {
        name: name.into(),
        tensor: &matmul.tensors[role],
        is_input: role != DST || matmul.reads_dst(),
        is_output: role == DST,
    });
    let companions = matmul.companions.iter().map(|companion| {
        let is_output = companion.kind == Kind::Scales(DST) && matmul.recipe.is_some();
        let is_input = !is_output && !matches!(companion.kind, Kind::Reductions(_));
        Slot { name: companion.kind.to_string(), tensor: &companion.tensor, is_input, is_output }
    });
    main.chain(companions).collect()
}

/// What each tensor holds before the launch: its file in `folder`, or else random values.
pub fn before(matmul: &Matmul, folder: Option<&Path>) -> Result<Vec<Values>> {
    let one = |(Slot { name, tensor, is_input, .. }, random)| {
        let file = folder.filter(|_| is_input).map(|folder| npy::read(folder, &name, &tensor.shape, tensor.dtype));
        Ok(file.transpose()?.flatten().map_or(Values::Random(random), Values::Stored))
    };
    let mut all = slots(matmul).into_iter().zip(sizing::random_tensors(matmul)).map(one).collect::<Result<Vec<_>>>()?;
    for role in [SRC, WEI] {
        if let Some(index) = matmul.find(Kind::Reductions(role)) {
            all[3 + index] = Values::Stored(reductions(matmul, index, &all[role])?);
        }
    }
    Ok(all)
}

/// The sums of `values` over the groups of the companion at `index`.
fn reductions(matmul: &Matmul, index: usize, values: &Values) -> Result<Stored> {
    let companion = &matmul.companions[index];
    let (input, sums) = (&matmul.tensors[companion.kind.role()], &companion.tensor);
    let ([_, columns], [height, width]) = (input.matrix(), companion.group);
    let (mut stored, mut run) = (Stored::new(sums.dtype, sums.elements())?, vec![0.0; width]);
    for index in 0..sums.elements() {
        // The input has one matrix along a batch axis whose stride is 0.
        let (mut first, mut rest, mut step) = (0, index, 1);
        let groups = [width, height].into_iter().chain(std::iter::repeat(1));
        for ((&count, &size), group) in sums.shape.iter().zip(&input.shape).rev().zip(groups) {
            (first, rest, step) = (first + rest % count * group % size * step, rest / count, step * size);
        }
        let row_sum = |row: usize| {
            values.fill(first + row * columns, &mut run);
            run.iter().sum::<f64>()
        };
        let sum = (0..height).map(row_sum).sum();
        stored.set(index, sum);
        if stored.get(index) != sum {
            invalid!("{} is of {}, which cannot hold a sum of {sum}", companion.kind, sums.dtype);
        }
    }
    Ok(stored)
}
