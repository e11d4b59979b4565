//! `ngenrs disasm`: Intel's assembler must make the file's own bytes of what it prints.

use crate::common::tools;
use crate::{Folder, Outcome};
use object::{Object, ObjectSection};
use std::{fs, ops::Range, process::Command};

/// Each product, what `iga64 -p` calls it, and the compiler that knows it.
const PRODUCTS: [(&str, &str, &str); 9] = [
    ("skl", "9", "ocloc-legacy"),
    ("icllp", "11", "ocloc-legacy"),
    ("tgllp", "12p1", "ocloc"),
    ("xe_hp_sdv", "12p5", "ocloc-legacy"),
    ("dg2", "12p71", "ocloc"),
    ("pvc", "12p72", "ocloc"),
    ("bmg", "2", "ocloc"),
    ("ptl", "3", "ocloc"),
    ("cri", "3pxpc", "ocloc"),
];

impl Folder {
    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.0.path().join(name)).unwrap()
    }

    fn disasm(&self, line: &str) -> Outcome {
        Outcome::of(&mut self.command(&format!("disasm {line}")))
    }

    /// Leaves `kernel.zebin`.
    fn generate(&self, product: &str, types: &str) -> Vec<u8> {
        let line = format!("matmul --mode=I --target={product} --dump=. --dt={types} 300x500:500x700");
        assert_eq!(Outcome::of(&mut self.command(&line)).code, 0);
        self.read("kernel.zebin")
    }
}

/// Where each section of code is in the file.
fn code_ranges(zebin: &[u8]) -> Vec<Range<usize>> {
    let elf = object::File::parse(zebin).unwrap();
    let code = elf.sections().filter(|section| section.name().unwrap().starts_with(".text"));
    code.map(|section| section.file_range().unwrap()).map(|(at, size)| at as usize..(at + size) as usize).collect()
}

/// Returns the listing.
fn assert_round_trip(folder: &Folder, file: &str, platform: &str) -> Option<String> {
    let mut iga = Command::new(tools::find("iga64")?);
    let Outcome { code, stdout, stderr } = folder.disasm(file);
    assert_eq!(code, 0, "{platform}: {stderr}");
    assert!(stdout.contains(&format!("-p={platform})")), "{stdout}");
    folder.write("listing.asm", &stdout);
    tools::run(iga.current_dir(&folder.0).args(["-a", &format!("-p={platform}"), "listing.asm", "-o", "again.bin"]));
    let (zebin, again) = (folder.read(file), folder.read("again.bin"));
    let mut rest = &again[..];
    let listings: Vec<_> = stdout.split("\n\n").collect();
    assert_eq!(listings.len(), code_ranges(&zebin).len());
    for (range, listing) in code_ranges(&zebin).into_iter().zip(listings) {
        let mut code = &zebin[range];
        for line in listing.lines().filter(|line| line.starts_with("/*")) {
            let bytes = ..if line.contains("Compacted") { 8 } else { 16 };
            let (made, given) = (rest.split_off(bytes), code.split_off(bytes));
            // Before XeLP, IGC and the assembler fill the fields that these do not use in different ways.
            let is_loose =
                ["9", "11"].contains(&platform) && [" call ", " ret ", " while "].iter().any(|op| line.contains(op));
            assert!(made == given || is_loose && made.unwrap()[12..] == given.unwrap()[12..], "{platform}: {line}");
        }
        assert!(code.iter().all(|&byte| byte == 0), "{platform}: code was left out");
    }
    assert!(rest.is_empty());
    Some(stdout)
}

#[test]
fn igc_s_kernels_come_back() {
    for (product, platform, compiler) in PRODUCTS {
        let (Some(ocloc), folder) = (tools::find(compiler), Folder::new()) else { return };
        folder.write("k.cl", include_str!("disasm.cl"));
        let options = "compile -q -file k.cl --format zebin -options -cl-std=CL2.0 -output k -output_no_suffix -device";
        tools::run(Command::new(ocloc).current_dir(&folder.0).args(options.split(' ')).arg(product));
        let file = if compiler == "ocloc" { "k.bin" } else { "k" };
        let Some(listing) = assert_round_trip(&folder, file, platform) else { return };
        for text in ["// branches:", "// numbers:", "// together:", "Compacted", " k0_"] {
            assert!(listing.contains(text), "{product}: no '{text}' in {listing}");
        }
        let alone = folder.disasm(&format!("--kernel=numbers {file}")).stdout;
        assert!(alone.starts_with("// numbers:") && !alone.contains("together") && listing.contains(&alone));
    }
}

#[test]
fn our_kernels_come_back() {
    for (product, platform, _) in PRODUCTS {
        for types in ["f16", "f32", "u8:s8:s32"] {
            let folder = Folder::new();
            folder.generate(product, types);
            assert_round_trip(&folder, "kernel.zebin", platform);
        }
    }
}

#[test]
fn a_barrier_that_a_flag_names_keeps_its_type() {
    let folder = Folder::new();
    let mut zebin = folder.generate("pvc", "f16");
    let start = code_ranges(&zebin)[0].start;
    // As oneDNN waits for its named barriers.
    zebin[start..][..16].copy_from_slice(&0xe000_3108_0001_0100_8000_0001_u128.to_le_bytes());
    let listing = assert_round_trip(folder.write("k", zebin), "k", "12p72");
    assert!(listing.is_none_or(|listing| listing.contains("(W) sync.bar f1.1:uw\n")));
}

#[test]
fn a_bad_file_is_named_with_its_fault() {
    let folder = Folder::new();
    let zebin = folder.generate("bmg", "f16");
    folder.disasm("missing").assert_stopped("missing: cannot read it");
    folder.disasm(".").assert_stopped(".: cannot read it");
    folder.disasm("--kernel=other kernel.zebin").assert_stopped("no kernel named other; it has: ");
    folder.write("text", "mov r1 r2").disasm("text").assert_stopped("text: the zebin is truncated or corrupt");
    for length in [0, 20, 64, zebin.len() / 2, zebin.len() - 1] {
        folder.write("short", &zebin[..length]).disasm("short").assert_stopped("truncated or corrupt");
    }
    folder.disasm(env!("CARGO_BIN_EXE_ngenrs")).assert_stopped("does not say which GPU it is for");
}

#[test]
fn an_instruction_that_does_not_decode_is_named_with_its_offset() {
    let folder = Folder::new();
    let mut zebin = folder.generate("bmg", "f16");
    let (whole, start) = (folder.disasm("kernel.zebin").stdout, code_ranges(&zebin)[0].start);
    (zebin[start + 0x30], zebin[start + 0x50]) = (0x7f, 0x7f);
    let Outcome { code, stdout, stderr } = folder.write("bad", zebin).disasm("bad");
    assert!(stderr.contains("at 0x0030 does not decode: 0x7f is no opcode; nor do 1 more"), "{stderr}");
    let changed: Vec<_> = stdout.lines().zip(whole.lines()).filter(|(now, before)| now != before).collect();
    assert!(changed.len() == 2 && changed[1].0.starts_with("/* 0050 */  illegal // [7f, "), "{changed:?}");
    assert_eq!(code, 2);
}

#[test]
fn no_damage_makes_the_disassembler_panic() {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};
    for (product, ..) in PRODUCTS {
        let zebin = Folder::new().generate(product, "u8:s8:s32");
        let config = Config { cases: 40, failure_persistence: None, ..Config::default() };
        let mut runner = TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha));
        let code = code_ranges(&zebin).remove(0);
        let damage = |range, count| prop::collection::vec((range, any::<u8>()), count);
        let outcome = runner.run(&(damage(code, 2000..2001), damage(0..zebin.len(), 0..40)), |(in_code, anywhere)| {
            let mut damaged = zebin.clone();
            in_code.into_iter().chain(anywhere).for_each(|(at, byte)| damaged[at] = byte);
            let listings = ngenrs::sim::disassemble(&damaged).unwrap_or_default();
            prop_assert!(
                listings.iter().all(|listing| listing.text.matches("illegal //").count() == listing.errors.len())
            );
            Ok(())
        });
        outcome.unwrap();
    }
}
