//! Intel's assembler judges random instructions. Our listing must assemble to our bytes, which shows that they say what
//! we meant, and so must its own disassembly of them, which shows that it knows every bit.

use crate::common::tools;
use crate::parse;
use crate::sample::{self, PRODUCTS, Sampler};
use ngenrs::xe::isa::{self, File, Inst, Opcode, Unit};
use ngenrs::{Arch, Target};
use std::{fs, path::Path, process::Command};

pub const DISASSEMBLE: [&str; 4] = ["-d", "-Xprint-hex-floats", "-Xno-print-ldst", "-Xno-print-bfnexprs"];

pub fn run(program: &Path, platform: &str, mode: &[&str], input: &[u8]) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    let [from, to] = ["in", "out"].map(|name| folder.path().join(name));
    fs::write(&from, input).unwrap();
    tools::run(Command::new(program).arg(format!("-p={platform}")).args(mode).arg(from).arg("-o").arg(&to));
    fs::read(to).unwrap()
}

fn writes_past_255(inst: &Inst) -> bool {
    inst.dst.file == File::Grf && inst.dst.offset() >= 256 * 64
}

/// All but three things that IGA's own text cannot say. nGEN judges those.
fn can_assemble(target: &Target, inst: &Inst) -> bool {
    // It has no platform for Meteor Lake, where `df` takes a token, so it reads such a pair as a wait.
    let is_shared_df = inst.unit(target) == Unit::SharedMath && !matches!(inst.opcode, Opcode::Math(_));
    let is_misread =
        is_shared_df && target.arch == Arch::XeHpg && inst.swsb.distance.is_some() && inst.swsb.token.is_some();
    // On Xe3P it works out src1's region from the destination's, and prints "INVALID" for half a dword.
    let is_misprinted = target.arch == Arch::Xe3p && inst.opcode == Opcode::Movi && inst.dst.stride_bytes() < 4;
    // Its parser refuses a destination above r255, which its disassembler reads.
    !(is_misread || is_misprinted || writes_past_255(inst))
}

#[test]
fn iga_makes_our_bytes_from_our_listing_and_from_its_own() {
    let Some(iga) = tools::find("iga64") else { return };
    for (product, platform) in PRODUCTS {
        let target: Target = product.parse().unwrap();
        let code = Sampler::new(target, 1, can_assemble).program(sample::count(5000));
        let bytes = isa::encode(&target, &code).unwrap();
        for text in [isa::listing(&target, &code).into_bytes(), run(&iga, platform, &DISASSEMBLE, &bytes)] {
            let assembled = run(&iga, platform, &["-a"], &text);
            for ((inst, ours), (_, theirs)) in
                sample::with_bits(&code, &bytes).zip(sample::with_bits(&code, &assembled))
            {
                assert!(ours == theirs, "{product}: {}", sample::difference(&target, inst, ours, theirs));
            }
        }
    }
}

#[test]
fn iga_reads_destinations_past_r255() {
    let Some(iga) = tools::find("iga64") else { return };
    let target = "cri".parse().unwrap();
    let code = Sampler::new(target, 2, |_, inst| inst.opcode != Opcode::Movi).program(2000);
    let text = String::from_utf8(run(&iga, "3pxpc", &DISASSEMBLE, &isa::encode(&target, &code).unwrap())).unwrap();
    let ours = code.iter().filter(|inst| !matches!(inst.opcode, Opcode::Label(_)));
    let theirs = text.lines().filter(|line| !line.trim_end().ends_with(':'));
    let high: Vec<_> = ours.zip(theirs).filter(|(inst, _)| writes_past_255(inst)).collect();
    assert!(high.len() > 300);
    for (inst, line) in high {
        assert_eq!(parse::line(&target, line).unwrap().dst.offset(), inst.dst.offset(), "{line}");
    }
}
