//! A compacted instruction decodes as the full one that Intel's assembler makes of the same text.

use crate::common::tools;
use ngenrs::Arch;
use ngenrs::sim::{Generation, isa};
use std::{collections::BTreeSet, fs, path::Path, process::Command};

/// What `iga64` makes of some bytes, or else the numbers of the lines that it refuses.
fn iga(path: &Path, options: &[&str], input: &[u8]) -> Result<Vec<u8>, BTreeSet<usize>> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("in"), input).unwrap();
    let output = Command::new(path).args(options).args(["in", "-o", "out"]).current_dir(&folder).output().unwrap();
    fs::read(folder.path().join("out")).map_err(|_| {
        let errors = String::from_utf8_lossy(&output.stderr);
        let number = |line: &str| line.strip_prefix("line ")?.split('.').next()?.parse().ok();
        let lines: BTreeSet<_> = errors.lines().filter(|line| line.contains(": error")).filter_map(number).collect();
        assert!(!lines.is_empty(), "{errors}");
        lines
    })
}

fn compare(arch: Arch, platform: &str) {
    let Some(path) = tools::find("iga64") else { return };
    let (generation, platform) = (Generation::of(arch).unwrap(), format!("-p={platform}"));
    // `mov`, `add`, `mad` and `dpas`, with no scoreboard annotation and with general registers that all have.
    let (opcodes, cleared): (&[u64], u64) = match arch {
        Arch::Gen9 | Arch::Gen11 => (&[0x01, 0x40, 0x5b], 0x8080_8000_0000_00ff),
        Arch::XeLp | Arch::XeHp | Arch::XeHpg => (&[0x61, 0x40, 0x5b, 0x59], 0x8000_8000_0080_ffff),
        _ => (&[0x61, 0x40, 0x5b, 0x59], 0x8000_8080_0003_ffff),
    };
    let mut rng = fastrand::Rng::with_seed(1);
    let random =
        (0..1500).map(|index| (rng.u64(..) & !cleared | 1 << 29 | opcodes[index % opcodes.len()]).to_le_bytes());
    let code: Vec<u8> = random.filter(|bytes| isa::decode(generation, bytes).is_ok()).flatten().collect();
    let text = iga(&path, &["-d", "--output-on-fail", "-Xprint-hex-floats", &platform], &code).unwrap();
    let text = String::from_utf8_lossy(&text);
    let is_sound = |line: &&str| line.contains("Compacted") && !line.contains("::") && !line.contains("null");
    let mut lines: Vec<_> = text.lines().filter(is_sound).collect();
    let assemble =
        |lines: &[&str], option| iga(&path, &["-a", option, &platform], (lines.join("\n") + "\n").as_bytes());
    let compacted = loop {
        match assemble(&lines, "-Xwarn-on-compact-fail") {
            Ok(code) => break code,
            Err(refused) => refused.iter().rev().for_each(|number| _ = lines.remove(number - 1)),
        }
    };
    let full = assemble(&lines, "-Xforce-no-compact").unwrap();
    let (mut rest, mut compared) = (&compacted[..], 0);
    for (line, full) in lines.iter().zip(full.chunks(16)) {
        let [short, long] =
            [rest, full].map(|code| isa::decode(generation, code).unwrap_or_else(|error| panic!("{line}: {error}")));
        compared += usize::from(short.compacted);
        assert_eq!(isa::Instruction { compacted: false, ..short }.to_string(), long.to_string(), "{arch}: {line}");
        rest = &rest[isa::instruction_bytes(rest)..];
    }
    assert!(compared > 100, "{arch}: only {compared} were compared");
}

macro_rules! generations {
    ($($name:ident: $arch:ident $platform:literal,)*) => {$(
        #[test]
        fn $name() {
            compare(Arch::$arch, $platform);
        }
    )*};
}

generations! {
    gen9: Gen9 "9",
    gen11: Gen11 "11",
    xelp: XeLp "12p1",
    xehpg: XeHpg "12p71",
    xehpc: XeHpc "12p72",
    xe2: Xe2 "2",
    xe3p: Xe3p "3pxpc",
}
