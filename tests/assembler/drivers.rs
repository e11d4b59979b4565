//! Intel's drivers show each product as the right target, and load and enqueue its kernels. Nothing executes there.

use crate::common::tools;
use crate::interface::probes;
use ngenrs::runtime::{Buffer, DebugMemory, Device, KernelArgument, LoadedKernel};
use ngenrs::xe::asm::{Arbitration, Interface};
use ngenrs::{Arch, Error, Target};
use std::{env, process::Command};

/// The driver's name and a shape that it accepts; our product of the same kind, and the release that the driver tells.
const PRODUCTS: [(&str, &str, &str, u32); 24] = [
    ("skl", "1x3x8", "skl", 0),
    ("kbl", "1x3x8", "skl", 0),
    ("icllp", "1x8x8", "icllp", 0),
    ("ehl", "1x4x8", "icllp", 0),
    ("xe_hp_sdv", "2x4x16", "xe_hp_sdv", 50),
    ("legacy:tgllp", "1x6x16", "tgllp", 0),
    ("legacy:dg1", "1x6x16", "dg1", 10),
    ("legacy:dg2", "2x4x16", "dg2", 55),
    ("legacy:pvc", "2x4x8", "pvc", 60),
    ("tgllp", "1x6x16", "tgllp", 0),
    ("rkl", "1x2x16", "tgllp", 1),
    ("adls", "1x2x16", "tgllp", 2),
    ("adlp", "1x6x16", "tgllp", 3),
    ("dg1", "1x6x16", "dg1", 10),
    ("dg2", "2x4x16", "dg2", 55),
    ("mtl", "2x4x16", "mtl", 70),
    ("arl", "2x4x16", "arl", 74),
    ("pvc", "2x4x8", "pvc", 60),
    ("bmg", "5x4x8", "bmg", 1),
    ("lnl", "2x4x8", "lnl", 4),
    ("ptl", "2x4x8", "ptl", 0),
    ("nvl-s", "1x2x8", "nvl-s", 4),
    ("nvl-p", "2x4x8", "nvl-p", 10),
    ("cri", "4x8x8", "cri", 11),
];

/// The driver is chosen when a process starts, so the test runs itself again for each product.
#[test]
fn every_product_is_detected_and_takes_its_kernels() {
    const PRODUCT: &str = "NGENRS_TEST_PRODUCT";
    if let Ok(name) = env::var(PRODUCT) {
        return under_driver(PRODUCTS.into_iter().find(|row| row.0 == name).unwrap());
    }
    let Some(wrapper) = tools::find("with-intel-driver") else { return };
    for (name, shape, ..) in PRODUCTS {
        let mut command = Command::new("timeout");
        command.arg("120").arg(&wrapper).args([name, shape]).arg(env::current_exe().unwrap()).env(PRODUCT, name);
        let (out, _) =
            tools::run(command.args(["--exact", "drivers::every_product_is_detected_and_takes_its_kernels"]));
        assert!(out.contains("1 passed"), "{out}");
    }
}

fn under_driver((name, shape, ours, release): (&str, &str, &str, u32)) {
    let device = Device::opencl(0).unwrap();
    let eu_count = shape.split('x').map(|count| count.parse::<u32>().unwrap()).product();
    let target = Target { release, eu_count, ..ours.parse().unwrap() };
    assert_eq!(*device.target(), target);

    let generation = target.xe().unwrap();
    let most_of_everything = |it: &mut Interface| {
        it.name = "most_of_everything".into();
        it.environment.registers = *generation.register_counts.last().unwrap();
        it.environment.barriers = if target.arch >= Arch::XeHpc { 5 } else { 1 };
        (it.environment.scratch_bytes, it.environment.slm_bytes) = (3000, 32 << 10);
        (it.environment.dpas, it.environment.global_atomics) = (target.has_systolic, true);
        (it.environment.preemption, it.environment.arbitration) = (false, Arbitration::RoundRobin);
        (it.environment.walk_order, it.nonuniform_groups) = (Some([1, 0, 2]), true);
    };
    let probes = probes(&target);
    let mut cases: Vec<_> = probes.iter().map(|probe| (probe, probe.binary(&target, |_| {}).unwrap())).collect();
    cases.push((&probes[2], probes[2].binary(&target, most_of_everything).unwrap()));

    let out = Buffer::new(&device, DebugMemory::BYTES).unwrap();
    let debug = DebugMemory::new(&device);
    match &debug {
        Ok(memory) => assert!(memory.to_vec().unwrap().iter().all(|&byte| byte == 0xcd)),
        // Elkhart Lake has no shared virtual memory.
        Err(error) => assert!(name == "ehl" && matches!(error, Error::Unsupported(_)), "{error}"),
    }
    for (probe, binary) in cases {
        let kernel = LoadedKernel::new(&device, binary).unwrap();
        // Its driver cannot enqueue anything without the hardware.
        if target.arch != Arch::XeHp {
            probe.launch(&kernel, KernelArgument::Buffer(&out)).unwrap();
            debug.iter().for_each(|memory| probe.launch(&kernel, KernelArgument::Debug(memory)).unwrap());
            device.finish().unwrap();
        }
    }
}
