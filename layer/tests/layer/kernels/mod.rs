//! OpenCL C kernels, compiled by IGC through the driver, give what the host computes.
//!
//! `KERNEL=a,b` runs only the kernels of those names.

mod case;
mod control;
mod conversions;
mod floats;
mod integers;
mod matrices;
mod memory;
mod scalar;
mod sub_groups;

use crate::gpu::Gpu;
use crate::start::{on, on_each_generation};
use case::Case;
use opencl_sys::CL_DEVICE_SUB_GROUP_SIZES_INTEL;
use std::env;

/// The sub-group sizes, or none on a device that is not Intel's.
fn simd_widths(gpu: &Gpu) -> Vec<usize> {
    let bytes = cl3::device::get_device_data(gpu.device, CL_DEVICE_SUB_GROUP_SIZES_INTEL).unwrap_or_default();
    bytes.as_chunks().0.iter().map(|&size| usize::from_ne_bytes(size)).collect()
}

/// What a GPU lacks, and the kernels that it gets wrong or cannot build. Any other skipped kernel fails the test.
fn excused(gpu: &str) -> Vec<&'static str> {
    use {conversions::BFLOAT16, floats::DOUBLE, integers::*, matrices::*, memory::FLOAT_ATOMICS, sub_groups::*};
    let (simd8, no_dpas) = ([BLOCK_2D, WIDE_DPAS], [DPAS, BFLOAT16]);
    // Its `round` adds to -0, and so loses the sign.
    let old_driver = [BIT_FIELDS, DOT_PRODUCTS, FLOAT_ATOMICS, "split_barrier", "float_rounding"];
    match gpu {
        "gen9" | "skl" => [&simd8[..], &no_dpas, &old_driver, &[LOCAL_BLOCK_IO]].concat(),
        // IGC stores a constant 0 as the high 32 bits of `convert_ulong_sat` of a half, which is wrong for infinity.
        "gen11" | "icllp" => [&simd8[..], &no_dpas, &old_driver, &[DOUBLE, "half_to_ulong"]].concat(),
        "xelp" | "tgllp" | "dg1" => [&simd8[..], &no_dpas, &[DOUBLE]].concat(),
        "xehp" | "xe_hp_sdv" => [&simd8[..], &old_driver].concat(),
        "xehpg" | "dg2" => [&simd8[..], &[DOUBLE]].concat(),
        "mtl" => [simd8, no_dpas].concat(),
        _ => vec!["SIMD8"],
    }
}

fn match_the_host(generation: &str) {
    on(generation, &[], |gpu| {
        let suites = [
            integers::cases,
            floats::cases,
            conversions::cases,
            control::cases,
            sub_groups::cases,
            memory::cases,
            matrices::cases,
        ];
        let mut cases: Vec<Case> = suites.into_iter().flat_map(|suite| suite()).collect();
        if let Ok(wanted) = env::var("KERNEL") {
            let names: Vec<_> = cases.iter().map(|case| case.name.clone()).collect();
            assert!(wanted.split(',').all(|name| names.contains(&name.into())), "the kernels are {}", names.join(" "));
            cases.retain(|case| wanted.split(',').any(|name| name == case.name));
        }
        let (widths, mut failures) = (simd_widths(gpu), Vec::new());
        cases.retain(|case| !excused(generation).contains(&case.name.as_str()));
        cases.retain(|case| {
            let lacking = case.lacking(gpu, &widths);
            let unexcused = lacking.as_ref().filter(|lacking| !excused(generation).contains(&lacking.as_str()));
            failures.extend(unexcused.map(|lacking| format!("{}: the device lacks {lacking}", case.name)));
            lacking.is_none()
        });

        // Each program costs a start of the compiler, so kernels with the same options share one.
        cases.sort_by_key(|case| case.options);
        for group in cases.chunk_by(|a, b| a.options == b.options) {
            let source: String = group.iter().map(Case::source).collect();
            let program =
                gpu.build(&(case::PRELUDE.to_owned() + &source), &format!("-cl-std=CL3.0 {}", group[0].options));
            for case in group {
                failures.extend(case.run(gpu, program).err().map(|why| format!("{}: {why}", case.name)));
            }
        }
        assert!(failures.is_empty(), "{} of {} kernels failed:\n{}", failures.len(), cases.len(), failures.join("\n"));
        println!("{} kernels match the host on {generation}", cases.len());
    });
}

on_each_generation!(match_the_host);
