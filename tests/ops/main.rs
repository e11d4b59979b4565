//! Element-wise functions, injectors, and GEMM's post-ops through the Rust API.

mod convert;
#[path = "../../src/cli/check/definitions.rs"]
mod definitions;
mod derivatives;
mod gemm;
mod injectors;
#[path = "../common/minifloats.rs"]
mod minifloats;
mod pessimist;
mod sweep;

use ngenrs::runtime::{Buffer, Device};

const GENERATIONS: [&str; 9] = ["gen9", "gen11", "xelp", "xehp", "xehpg", "xehpc", "xe2", "xe3", "xe3p"];

fn simulators() -> impl Iterator<Item = Device> {
    GENERATIONS.into_iter().map(|name| format!("sim:{name}").parse().unwrap())
}

fn upload(device: &Device, values: &[f32]) -> Buffer {
    Buffer::with_bytes(device, &values.iter().flat_map(|value| value.to_le_bytes()).collect::<Vec<_>>()).unwrap()
}

fn download(buffer: &Buffer) -> Vec<f32> {
    let mut bytes = vec![0; buffer.len()];
    buffer.read(0, &mut bytes).unwrap();
    bytes.as_chunks().0.iter().map(|&word| f32::from_le_bytes(word)).collect()
}
