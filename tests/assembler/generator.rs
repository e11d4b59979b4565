//! The generator's errors and debug lines, which point at this file.

use crate::common::tools;
use ngenrs::runtime::{Buffer, Device, KernelArgument, LoadedKernel};
use ngenrs::xe::asm::{GlobalAccess, Parameter, R0};
use ngenrs::xe::isa::message::{Access, Data, Operation, Space};
use ngenrs::xe::isa::{Inst, Opcode, Operand, Type};
use ngenrs::{Arch, Binary, Error, Generator, Target};
use std::{fs, process::Command};

/// A kernel that stores a dword 64 bytes into its buffer, and the line that says so.
fn store_kernel(target: &Target, has_lines: bool) -> (Binary, u32) {
    let mut g = Generator::new(target).unwrap();
    if has_lines {
        g.enable_debug_lines(file!(), line!());
    }
    g.new_argument("out", Parameter::GlobalPointer(GlobalAccess::Stateless)).unwrap();
    let (out, address) = (g.argument("out").unwrap(), g.grf(32, Type::UQ));
    g.emulate(Inst::new(Opcode::Add, 1, address, [out, Operand::number(64)])).unwrap();
    let store = Access::new(Operation::Store, Data::ScatteredDwords(1), Space::A64);
    let send = Inst::new(Opcode::Nop, 1, Operand::NULL, [address, R0]);
    let (line, _) = (line!(), g.access(store, send));
    g.epilogue(R0).unwrap();
    (g.binary().unwrap(), line)
}

#[test]
fn the_simulator_reports_the_source_line_of_a_fault() {
    let device = Device::default();
    let small = Buffer::new(&device, 64).unwrap();
    for has_lines in [true, false] {
        let (binary, line) = store_kernel(device.target(), has_lines);
        let kernel = LoadedKernel::new(&device, binary).unwrap();
        let Err(Error::Fault(report)) = kernel.launch([16, 1, 1], [16, 1, 1], &[KernelArgument::Buffer(&small)]) else {
            panic!("the store is out of bounds")
        };
        assert_eq!(report.contains(&format!("{}:{line}", file!())), has_lines, "{report}");
    }
}

#[test]
fn readelf_reads_the_line_table() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("kernel.zebin");
    for arch in Arch::all().filter(|&arch| arch != Arch::Hopper) {
        let (binary, line) = store_kernel(&Target::new(arch), true);
        fs::write(&path, &binary.bytes).unwrap();
        let (out, _) = tools::run(Command::new("readelf").args(["-W", "--debug-dump=decodedline,info"]).arg(&path));
        let has_row = |row: &str| row.split_whitespace().take(2).eq([file!(), &line.to_string()]);
        assert!(out.lines().any(has_row) && out.contains("default_kernel"), "{out}");
    }
}

#[test]
fn the_first_error_is_kept_with_its_line() {
    let mut g = Generator::new(&Target::new(Arch::XeLp)).unwrap();
    let (dst, src) = (g.grf(10, Type::F), g.grf(12, Type::F));
    let (line, first) = (line!(), g.emit(Inst::new(Opcode::Mov, 3, dst, [src])));
    let message = first.clone().unwrap_err().to_string();
    assert!(message.starts_with(&format!("{}:{line}: `(W) mov (3|M0) r10.0", file!())), "{message}");
    assert_eq!(g.emit(Inst::new(Opcode::Mov, 8, dst, [src])), first);
    assert_eq!(g.argument("missing").map(drop), first);
    assert_eq!(g.binary().map(drop), first);
}

#[test]
fn a_fence_that_discards_is_refused_where_it_is_faulty() {
    use ngenrs::xe::isa::message::{Fence, FenceScope, Flush};
    for (arch, is_allowed) in [(Arch::XeHpc, true), (Arch::Xe2, false), (Arch::Xe3, false)] {
        let mut g = Generator::new(&Target::new(arch)).unwrap();
        let (answer, r0) = (g.grf(10, Type::UD), g.grf(0, Type::UD));
        assert_eq!(g.fence(Fence::Global(FenceScope::Gpu, Flush::Discard), answer, r0).is_ok(), is_allowed, "{arch}");
    }
}

#[test]
fn a_binary_is_refused_by_a_device_that_cannot_run_it() {
    let load = |made_for: &str, device: Target| {
        let binary = store_kernel(&made_for.parse().unwrap(), false).0;
        LoadedKernel::new(&Device::simulator(device).unwrap(), binary).unwrap_err().to_string()
    };
    assert!(load("pvc", Target::new(Arch::Xe2)).contains("is for xehpc"));
    assert!(load("dg2", "mtl".parse().unwrap()).contains("systolic array"));
    assert!(load("pvc", Target { stepping: 0, ..Target::new(Arch::XeHpc) }).contains("64-bit integers"));
}
