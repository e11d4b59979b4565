//! Intel's assembler and Intel's driver judge the kernels that the other tests run.

use crate::case::{Case, case_count, sample, target};
use crate::common::tools;
use crate::results::large_strategies;
use ngenrs::gemm::Desc;
use ngenrs::runtime::{Device, Kernel};
use object::{Object, ObjectSection};
use std::{env, fs, ops::Range, path::Path, process::Command};

fn kernels(product: &str) -> Vec<(Desc, Case)> {
    let target = target(product);
    sample(case_count(product))
        .into_iter()
        .map(|case| (case.desc(&target), case))
        .chain(large_strategies(product))
        .chain(crate::spill::kernels(product))
        .collect()
}

/// Where a zebin holds its machine code.
pub fn code_range(zebin: &[u8]) -> Range<usize> {
    let file = object::File::parse(zebin).unwrap();
    let (start, bytes) = file.section_by_name(".text.gemm_kernel").unwrap().file_range().unwrap();
    start as usize..(start + bytes) as usize
}

/// Runs IGA, which reports a warning without failing.
fn iga(program: &Path, platform: &str, mode: &[&str], input: &[u8]) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    let [from, to] = ["in", "out"].map(|name| folder.path().join(name));
    fs::write(&from, input).unwrap();
    let (out, err) =
        tools::run(Command::new(program).arg(format!("-p={platform}")).args(mode).arg(from).arg("-o").arg(&to));
    assert!(out.is_empty() && err.is_empty(), "iga64 {mode:?} said:\n{out}{:.2000}", err);
    fs::read(to).unwrap()
}

pub fn round_trip(product: &str, platform: &str) {
    let Some(program) = tools::find("iga64") else { return };
    // Jumps are relative, so many kernels can go through as one.
    let (huge, usual): (Vec<_>, Vec<_>) =
        kernels(product).into_iter().partition(|(desc, _)| desc.strategy().registers > 256);
    for batch in usual.chunks(50).chain(huge.chunks(50)) {
        let (mut code, mut listing) = (Vec::new(), String::new());
        for (index, (desc, _)) in batch.iter().enumerate() {
            let zebin = desc.generate().unwrap().bytes;
            code.extend_from_slice(&zebin[code_range(&zebin)]);
            listing += &desc
                .listing()
                .unwrap()
                .replace("jmpi L", &format!("jmpi K{index}L"))
                .replace("\nL", &format!("\nK{index}L"));
        }
        let disassembly = iga(&program, platform, &["-d"], &code);
        // IGA's parser refuses a destination above r255, although its disassembler prints one.
        if batch[0].0.strategy().registers > 256 {
            continue;
        }
        // The first shows that IGA knows every bit. The second shows that the bits say what we meant.
        for text in [&disassembly[..], listing.as_bytes()] {
            let assembled = iga(&program, platform, &["-a", "-Wall"], text);
            let lines = || listing.lines().filter(|line| !line.ends_with(':'));
            for ((ours, theirs), line) in code.chunks(16).zip(assembled.chunks(16)).zip(lines()) {
                assert!(ours == theirs, "`{line}` is\n{ours:02x?}, but IGA makes it\n{theirs:02x?}");
            }
            assert_eq!(code.len(), assembled.len());
        }
    }
}

/// The driver is chosen when a process starts, so the test runs itself again under it. Nothing executes there.
pub fn enqueue(test: &str, product: &str, shape: &str) {
    const UNDER_DRIVER: &str = "NGENRS_TEST_UNDER_DRIVER";
    if env::var_os(UNDER_DRIVER).is_none() {
        let Some(wrapper) = tools::find("with-intel-driver") else { return };
        let mut command = Command::new("timeout");
        command
            .arg("300")
            .arg(wrapper)
            .args([&product.replace("nvl_", "nvl-"), shape])
            .arg(env::current_exe().unwrap());
        let (out, _) = tools::run(command.args(["--exact", test]).env(UNDER_DRIVER, "1"));
        return assert!(out.contains("1 passed"), "{out}");
    }
    let device = Device::opencl(0).unwrap();
    assert_eq!(device.target().arch, target(product).arch);
    for (desc, case) in kernels(product) {
        let desc = Desc::new(*device.target(), *desc.problem(), *desc.strategy()).unwrap();
        let (kernel, buffers) = (Kernel::new(&device, &desc).unwrap(), case.buffers(&device));
        kernel.launch(&case.arguments(&buffers)).unwrap();
        device.finish().unwrap();
    }
}
