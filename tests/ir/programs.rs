//! Random programs give the interpreter's results: optimized, in the simulator, and on a GPU.
//!
//! `NGENRS_IR_SEEDS=FIRST..END` picks other programs. With just one, a failure prints it at every stage.
//! `NGENRS_IR_GPU=INDEX` runs them on that OpenCL GPU.

use crate::common::tools;
use crate::interpreter;
use crate::launch::Gpu;
use crate::random::Program;
use ngenrs::{Arch, Binary, DataType, Error, Target, backend};
use object::{Object, ObjectSection};
use std::{env, fs, ops::Range, process::Command};

fn seeds(usual: Range<u64>) -> Range<u64> {
    env::var("NGENRS_IR_SEEDS").map_or(usual, |text| {
        let (first, end) = text.split_once("..").expect("NGENRS_IR_SEEDS is FIRST..END");
        first.parse().unwrap()..end.parse().unwrap()
    })
}

/// Reports every seed whose program `judge` finds fault with.
fn for_each_program(target: &Target, seeds: Range<u64>, mut judge: impl FnMut(u64, &mut Program) -> Option<String>) {
    let mut faults = Vec::new();
    for seed in seeds.clone() {
        let mut program = Program::new(seed, target.has_f64());
        let Some(fault) = judge(seed, &mut program) else { continue };
        faults.push(format!("seed {seed}: {fault}"));
        if seeds.end - seeds.start == 1 {
            let mut listing = String::new();
            println!("{}\n{}", program.kernel, backend::optimize(target, &program.kernel).unwrap());
            println!("{:?}\n{listing}", backend::compile(target, &program.kernel, Some(&mut listing)).err());
        }
    }
    assert!(faults.is_empty(), "{} programs fail on {}:\n{}", faults.len(), target.arch, faults.join("\n"));
}

/// Every other program is compiled with `force_emulate64`.
fn check_binaries(target: &Target, seeds: Range<u64>, mut judge: impl FnMut(&Program, &Binary) -> Option<String>) {
    let mut too_large = 0;
    for_each_program(target, seeds.clone(), |seed, program| {
        program.kernel.options.force_emulate64 = seed % 2 == 1;
        match backend::compile(target, &program.kernel, None) {
            Ok(binary) => judge(program, &binary),
            Err(Error::OutOfRegisters(_)) => {
                too_large += 1;
                None
            }
            Err(error) => Some(error.to_string()),
        }
    });
    assert!(too_large * 5 <= seeds.end - seeds.start, "{too_large} programs ran out of registers");
}

fn judge_results(program: &Program, results: Result<Vec<Vec<u8>>, impl ToString>) -> Option<String> {
    match results {
        Ok(found) => program.difference(&interpreter::run(&program.kernel, &program.launch), &found),
        Err(error) => Some(error.to_string()),
    }
}

macro_rules! products {
    ($($product:ident),*) => {
        const PRODUCTS: &[&str] = &[$(stringify!($product)),*];

        mod in_the_simulator {
            $(#[test]
            fn $product() {
                super::simulate(stringify!($product));
            })*
        }
    };
}

products!(skl, icllp, tgllp, xe_hp_sdv, dg2, mtl, pvc, bmg, ptl, cri);

/// Each product gets programs of its own.
fn simulate(product: &str) {
    const EACH: u64 = 60;
    let (target, first) =
        (product.parse().unwrap(), EACH * PRODUCTS.iter().position(|&name| name == product).unwrap() as u64);
    check_binaries(&target, seeds(first..first + EACH), |program, binary| {
        judge_results(program, program.launch.simulate(binary, program.kernel.local_range(&target)))
    });
}

#[test]
fn constants_on_either_side() {
    for (dtype, product) in DataType::ALL.into_iter().flat_map(|dtype| ["skl", "dg2", "bmg"].map(|name| (dtype, name)))
    {
        let (program, target) = (Program::drill(dtype), product.parse::<Target>().unwrap());
        if dtype == DataType::F64 && !target.has_f64() {
            let refusal = backend::compile(&target, &program.kernel, None).unwrap_err();
            assert!(matches!(refusal, Error::Unsupported(message) if message.contains("no f64")));
            continue;
        }
        let binary = backend::compile(&target, &program.kernel, None);
        let results = binary.and_then(|binary| program.launch.simulate(&binary, program.kernel.local_range(&target)));
        assert_eq!(judge_results(&program, results), None, "{dtype} on {product}");
    }
}

/// This judges the passes alone, and Hopper's expansions without a GPU.
#[test]
fn optimizing_keeps_the_results() {
    for target in ["skl", "pvc", "h100"].map(|product| product.parse().unwrap()) {
        for_each_program(&target, seeds(1000..1150), |_, program| {
            let optimized = backend::optimize(&target, &program.kernel);
            judge_results(program, optimized.map(|kernel| interpreter::run(&kernel, &program.launch)))
        });
    }
}

#[test]
fn ptxas_assembles_them() {
    let Some(ptxas) = tools::find("ptxas") else { return };
    let folder = tempfile::tempdir().unwrap();
    let [source, cubin] = ["random.ptx", "random.cubin"].map(|name| folder.path().join(name));
    check_binaries(&"h100".parse().unwrap(), seeds(0..16), |_, binary| {
        fs::write(&source, &binary.bytes).unwrap();
        let output = Command::new(&ptxas).args(["-arch=sm_90a", "-O0", "-o"]).args([&cubin, &source]).output().unwrap();
        (!output.status.success()).then(|| String::from_utf8_lossy(&output.stderr).into_owned())
    });
}

/// Most of their instructions are compacted, in many more forms than a GEMM has.
#[test]
fn iga_assembles_their_listings_to_the_same_bytes() {
    let Some(iga) = tools::find("iga64") else { return };
    let folder = tempfile::tempdir().unwrap();
    let [source, code] = ["random.asm", "random.bin"].map(|name| folder.path().join(name));
    let platforms = ["9", "11", "12p1", "12p5", "12p71", "12p72", "2", "3", "3pxpc"];
    for (arch, platform) in Arch::all().zip(platforms) {
        let (target, mut compacted) = (Target::new(arch), 0);
        for_each_program(&target, seeds(0..8), |_, program| {
            let mut listing = String::new();
            let zebin = backend::compile(&target, &program.kernel, Some(&mut listing)).ok()?.bytes;
            fs::write(&source, &listing).unwrap();
            tools::run(Command::new(&iga).args(["-a", &format!("-p={platform}"), "-o"]).args([&code, &source]));
            let (file, theirs) = (object::File::parse(&zebin[..]).unwrap(), fs::read(&code).unwrap());
            let (mut ours, mut theirs) = (file.section_by_name(".text.random").unwrap().data().unwrap(), &theirs[..]);
            let mut lines = listing.lines().filter(|line| !line.ends_with(':'));
            lines.find_map(|line| {
                let length = if line.contains("Compacted") { 8 } else { 16 };
                let [a, b] = [&mut ours, &mut theirs].map(|bytes| bytes.split_off(..length).unwrap());
                compacted += usize::from(length == 8);
                (a != b).then(|| format!("`{line}` is {a:02x?}, but IGA makes it {b:02x?}"))
            })
        });
        assert!(compacted > 100, "{compacted} instructions were compacted on {arch}");
    }
}

#[test]
fn on_a_gpu() {
    let Ok(index) = env::var("NGENRS_IR_GPU") else { return eprintln!("skipped: NGENRS_IR_GPU names no GPU") };
    let gpu = Gpu::open(index.parse().unwrap());
    check_binaries(&gpu.target, seeds(0..100), |program, binary| {
        judge_results(program, gpu.run(&program.launch, binary, program.kernel.local_range(&gpu.target)))
    });
}
