//! The runtime through its Rust API, and the C header. `c_tests/` covers the rest, through C and C++.

mod cache;
mod header;
mod overlap;

use ngenrs::DataType::F32;
use ngenrs::gemm::{Operand, Order, Problem};
use ngenrs::runtime::{Buffer, Device};

const OPERAND: Operand = Operand::new(F32, Order::RowMajor);
const PROBLEM: Problem = Problem::new(OPERAND, OPERAND, OPERAND);

fn buffer_of(device: &Device, values: &[f32]) -> Buffer {
    let bytes: Vec<_> = values.iter().flat_map(|value| value.to_ne_bytes()).collect();
    Buffer::with_bytes(device, &bytes).unwrap()
}

fn values_of(buffer: &Buffer) -> Vec<f32> {
    let mut bytes = vec![0; buffer.len()];
    buffer.read(0, &mut bytes).unwrap();
    bytes.as_chunks().0.iter().map(|&value| f32::from_ne_bytes(value)).collect()
}
