//! `kernels.cl`, compiled by IGC once for each product, and launches of its kernels.

use crate::common::tools;
use ngenrs::sim::{Arg, Buffer, Kernel, Launch, Program};
use object::{Object, ObjectSection};
use once_cell::sync::OnceCell;
use std::{collections::BTreeMap, fs, ops::Range, process::Command, sync::Mutex};

/// The zebin for a product, or `None` if the compiler is missing.
pub fn zebin(product: &'static str) -> Option<&'static [u8]> {
    static COMPILED: Mutex<BTreeMap<&str, &OnceCell<Vec<u8>>>> = Mutex::new(BTreeMap::new());
    let is_old = matches!(product, "skl" | "icllp" | "xe_hp_sdv");
    let mut ocloc = Command::new(tools::find(if is_old { "ocloc-legacy" } else { "ocloc" })?);
    let cell = *COMPILED.lock().unwrap().entry(product).or_insert_with(|| Box::leak(Box::default()));
    Some(cell.get_or_init(|| {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("kernels.cl"), include_str!("kernels.cl")).unwrap();
        let (product, is_legacy) = product.strip_suffix("_legacy").map_or((product, false), |product| (product, true));
        let options = format!("-cl-std=CL3.0 -D ON_{product}");
        let arguments = ["compile", "-q", "-file", "kernels.cl", "-options", &options, "--format", "zebin"];
        ocloc.args(arguments).args(["-device", product, "-output", "zebin", "-output_no_suffix"]);
        ocloc.args(if is_legacy { &["-heapless_mode", "disable"][..] } else { &[] });
        tools::run(ocloc.current_dir(&folder));
        fs::read(folder.path().join(if is_old { "zebin" } else { "zebin.bin" })).unwrap()
    }))
}

pub fn kernel(zebin: &[u8], name: &str) -> Kernel {
    Program::load(zebin).unwrap().kernel(name).unwrap()
}

/// Where a section is in the file.
pub fn section(zebin: &[u8], name: &str) -> Range<usize> {
    let (start, size) = object::File::parse(zebin).unwrap().section_by_name(name).unwrap().file_range().unwrap();
    start as usize..(start + size) as usize
}

pub fn buffer(words: &[u32]) -> Buffer {
    let buffer = Buffer::new(4 * words.len()).unwrap();
    buffer.write(0, &words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>()).unwrap();
    buffer
}

pub fn words(buffer: &Buffer) -> Vec<u32> {
    let mut bytes = vec![0; buffer.len()];
    buffer.read(0, &mut bytes).unwrap();
    bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect()
}

pub fn launch(global: [usize; 3], local: [usize; 3], out: &Buffer, input: &Buffer, n: u32) -> Launch {
    Launch::new(global, local, vec![out.into(), input.into(), Arg::Value(n.to_le_bytes().into())])
}

/// The words of a small input. As pairs of bf16 they are numbers from 1 to 2 with few digits.
pub fn sample_input() -> Vec<u32> {
    let mut rng = fastrand::Rng::with_seed(1);
    (0..1024).map(|_| 0x3f80_3f80 | rng.u32(..) & 0x0070_0070).collect()
}

/// One work-group of any kernel that ends by itself, with results in 1,024 words of `out`.
pub fn small_launch(name: &str, out: &Buffer) -> Launch {
    let size = if name == "product" { [16, 2, 1] } else { [64, 1, 1] };
    launch(size, size, out, &buffer(&sample_input()), 32)
}
