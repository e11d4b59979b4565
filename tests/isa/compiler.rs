//! What Intel's compiler emits is legal.

use crate::common::tools;
use crate::sample::{PRODUCTS, most_registers};
use crate::{iga, parse};
use ngenrs::xe::isa::{self, Inst, TokenUse, Unit};
use ngenrs::{Arch, Target};
use object::{Object, ObjectSection};
use std::{collections::BTreeMap, fs, path::Path, process::Command};

const SOURCE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/isa/variety.cl");

fn compile(ocloc: &Path, product: &str, simd: u32) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    let mut command = Command::new(ocloc);
    command.args(["compile", "-q", "--format", "zebin", "-device", product, "-file", SOURCE, "-output_no_suffix"]);
    tools::run(command.args(["-options", &format!("-DSIMD={simd}"), "-output", "out"]).current_dir(folder.path()));
    fs::read(folder.path().join("out.bin")).or_else(|_| fs::read(folder.path().join("out"))).unwrap()
}

/// Zeros follow a kernel, which would put the next one out of step after a compacted instruction.
fn without_padding(code: &[u8]) -> &[u8] {
    let mut end = 0;
    while code.get(end).is_some_and(|&opcode| opcode != 0) {
        let is_compacted = code[end + 3] & 0x20 != 0;
        end += if is_compacted { 8 } else { 16 };
    }
    &code[..end]
}

/// IGA has no platform for Meteor Lake, where `df` takes a token, so it reads that beside a distance as a wait.
fn read(target: &Target, line: &str) -> Option<Inst> {
    let mut inst = parse::line(target, line)?;
    if let (Unit::SharedMath, Some(_), Some((_, usage))) = (inst.unit(target), inst.swsb.distance, &mut inst.swsb.token)
    {
        *usage = TokenUse::Set;
    }
    Some(inst)
}

/// The first line that breaks each rule, and how many instructions there are.
fn breaches(target: &Target, listing: &str) -> (BTreeMap<String, String>, usize) {
    let (lines, code): (Vec<_>, Vec<_>) = listing.lines().filter_map(|line| Some((line, read(target, line)?))).unzip();
    let mut found = BTreeMap::new();
    for (index, line) in lines.iter().enumerate() {
        // With the next one, for a chain of DPAS.
        let verdict = isa::check(target, most_registers(target), &code[index..code.len().min(index + 2)]);
        if let Some(illegal) = verdict.err().filter(|illegal| illegal.message.starts_with("instruction 0,")) {
            let rule = illegal.message.rsplit_once(&format!("{}: ", target.arch)).unwrap().1;
            found.entry(rule.to_owned()).or_insert_with(|| line.split_whitespace().collect::<Vec<_>>().join(" "));
        }
    }
    (found, code.len())
}

#[test]
fn what_intels_compiler_emits_is_legal() {
    let [Some(iga), Some(current), Some(legacy)] = ["iga64", "ocloc", "ocloc-legacy"].map(tools::find) else { return };
    for (product, platform) in PRODUCTS {
        let target: Target = product.parse().unwrap();
        let is_old = matches!(target.arch, Arch::Gen9 | Arch::Gen11 | Arch::XeHp);
        let zebin = compile(if is_old { &legacy } else { &current }, product, target.xe().unwrap().grf_bytes / 2);
        let file = object::File::parse(&*zebin).unwrap();
        let kernels = file.sections().filter(|section| section.name().unwrap().starts_with(".text"));
        let code: Vec<u8> = kernels.flat_map(|section| without_padding(section.data().unwrap()).to_vec()).collect();
        let (found, count) =
            breaches(&target, &String::from_utf8(iga::run(&iga, platform, &iga::DISASSEMBLE, &code)).unwrap());
        assert!(found.is_empty() && count > 2000, "{product}, in {count} instructions: {found:#?}");
    }
}
