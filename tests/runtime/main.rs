//! The runtime through its Rust API, and the C header. `c_tests/` covers the rest, through C and C++.

mod blobs;
mod cache;
mod folder;
#[cfg(feature = "header")]
mod header;
mod overlap;
mod workspace;

use ngenrs::DataType::F32;
use ngenrs::gemm::{Desc, Operand, Order, Problem, Sizes};
use ngenrs::runtime::{Arguments, Buffer, Device, Kernel};

const OPERAND: Operand = Operand::new(F32, Order::RowMajor);
const PROBLEM: Problem = Problem::new(OPERAND, OPERAND, OPERAND);

fn desc(device: &Device, strategy: &str) -> Desc {
    Desc::new(*device.target(), PROBLEM, strategy.parse().unwrap()).unwrap()
}

/// Whether a kernel for [`PROBLEM`] gives the right product.
fn multiplies(kernel: &Kernel) -> bool {
    let [a, b, c] = [2.0, 3.0, 0.0].map(|value| buffer_of(kernel.device(), &[value; 400]));
    kernel.launch(&Arguments::new(Sizes::dense(&PROBLEM, 20, 20, 20), [&a, &b, &c])).unwrap();
    values_of(&c) == [120.0; 400]
}

fn buffer_of(device: &Device, values: &[f32]) -> Buffer {
    let bytes: Vec<_> = values.iter().flat_map(|value| value.to_ne_bytes()).collect();
    Buffer::with_bytes(device, &bytes).unwrap()
}

fn values_of(buffer: &Buffer) -> Vec<f32> {
    let mut bytes = vec![0; buffer.len()];
    buffer.read(0, &mut bytes).unwrap();
    bytes.as_chunks().0.iter().map(|&value| f32::from_ne_bytes(value)).collect()
}
