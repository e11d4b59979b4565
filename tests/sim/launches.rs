//! Results, payloads, work-groups that wait for each other, and launches that must be refused.

use crate::compiled::{buffer, kernel, launch, sample_input, small_launch, words, zebin};
use ngenrs::sim::{Arg, Buffer, Event, Launch, Program};
use ngenrs::{Arch, Error};

pub const PRODUCTS: [(&str, Arch); 10] = [
    ("skl", Arch::Gen9),
    ("icllp", Arch::Gen11),
    ("tgllp", Arch::XeLp),
    ("xe_hp_sdv", Arch::XeHp),
    ("dg2", Arch::XeHpg),
    ("pvc", Arch::XeHpc),
    ("bmg", Arch::Xe2),
    ("ptl", Arch::Xe3),
    ("cri", Arch::Xe3p),
    ("cri_legacy", Arch::Xe3p),
];

/// Powers of two make the walker generate the local ids, and other sizes make threads load them.
#[test]
fn every_work_item_gets_its_ids() {
    for (product, arch) in PRODUCTS {
        let Some(zebin) = zebin(product) else { return };
        assert_eq!(Program::load(zebin).unwrap().arch(), arch);
        for (global, local) in [([16, 8, 4], [8, 4, 2]), ([14, 6, 10], [7, 3, 5]), ([19, 5, 3], [8, 2, 2])] {
            let out = buffer(&vec![0; global.iter().product()]);
            let launch =
                Launch { offset: [3, 2, 1], allows_ragged_groups: true, ..launch(global, local, &out, &out, 0) };
            kernel(zebin, "ids").run(&launch).unwrap();
            for (index, word) in words(&out).into_iter().enumerate() {
                let [x, y, z] = [index % global[0], index / global[0] % global[1], index / global[0] / global[1]];
                let width = local[0].min(global[0] - x / local[0] * local[0]);
                assert_eq!(word.to_le_bytes(), [x + 3, y + 2, z + 1, width].map(|id| id as u8), "{product} {local:?}");
            }
        }
    }
}

#[test]
fn a_product_of_2d_blocks_is_exact() {
    let input: Vec<f32> =
        sample_input().iter().flat_map(|word| [word << 16, word & 0xffff_0000]).map(f32::from_bits).collect();
    let sum = |index: usize| (0..32).map(|k| input[index / 32 * 32 + k] * input[k * 32 + index % 32]).sum::<f32>();
    for product in ["pvc", "bmg", "ptl", "cri", "cri_legacy"] {
        let (Some(zebin), out) = (zebin(product), buffer(&[0; 1024])) else { return };
        let stats = kernel(zebin, "product").run(&small_launch("product", &out)).unwrap();
        assert_eq!(words(&out), (0..1024).map(|index| sum(index).to_bits()).collect::<Vec<_>>(), "{product}");
        assert_eq!((stats.work_groups, stats.threads, stats.dpas), (1, 2, 16));
    }
}

/// IGC puts the scales where the hardware has them, those of the second 32 of k included.
#[test]
fn a_block_scaled_product_is_exact() {
    const E2M1: [f32; 8] = [0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0];
    let (Some(zebin), out, input) = (zebin("cri"), buffer(&[0; 128]), sample_bits()) else { return };
    kernel(zebin, "scaled").run(&launch([16, 1, 1], [16, 1, 1], &out, &buffer(&input), 0)).unwrap();
    let element = |line: usize, k: usize| {
        let code = (input[8 * line + k / 8] >> (k % 8 * 4)) as usize;
        E2M1[code & 7] * if code & 8 == 0 { 1.0 } else { -1.0 }
    };
    let scale = |line: usize, k: usize| (1 << (input[256 + line] >> (k / 32 * 8) & 3)) as f32;
    for (index, word) in words(&out).into_iter().enumerate() {
        let [row, column] = [index % 8, 16 + index / 8];
        let products = (0..64).map(|k| element(row, k) * scale(row, k) * element(column, k) * scale(column, k));
        assert_eq!(f32::from_bits(word), 1.0 + products.sum::<f32>(), "row {row}, column {}", index / 8);
    }
}

fn sample_bits() -> Vec<u32> {
    let mut rng = fastrand::Rng::with_seed(2);
    (0..512).map(|_| rng.u32(..)).collect()
}

fn fault(result: ngenrs::Result<impl std::fmt::Debug>, words: &[&str]) {
    let Err(Error::Fault(report)) = result else { panic!("{result:?} is no fault") };
    assert!(words.iter().all(|word| report.contains(word)), "{words:?} are not all in: {report}");
}

#[test]
fn illegal_2d_blocks_stop_the_kernel() {
    let Some(zebin) = zebin("bmg") else { return };
    let (kernel, out, input) = (kernel(zebin, "product"), buffer(&[0; 2048]), buffer(&[0; 2048]));
    let sized = |n| launch([16, 1, 1], [16, 1, 1], &out, &input, n);
    fault(kernel.run(&sized(16)), &["product", "2D block", "width of 32 bytes", "send.ugm"]);
    fault(kernel.run(&sized(36)), &["pitch of 72 bytes"]);
    let mut moved = sized(32);
    moved.args[1] = Arg::Buffer { buffer: input.clone(), offset: 32 };
    fault(kernel.run(&moved), &["base address"]);
    let mut lenient = sized(16);
    lenient.checks.strict = false;
    kernel.run(&lenient).unwrap();
}

#[test]
fn bounds_are_exact_to_the_byte() {
    for (product, _) in PRODUCTS {
        let Some(zebin) = zebin(product) else { return };
        let [whole, short] = [256, 255].map(|bytes| Buffer::new(bytes).unwrap());
        let (kernel, size) = (kernel(zebin, "collatz"), [64, 1, 1]);
        kernel.run(&launch(size, size, &whole, &whole, 9)).unwrap();
        fault(kernel.run(&launch(size, size, &short, &whole, 9)), &["out of bounds", "argument 0, which has 255"]);
        let mut launch = launch(size, size, &whole, &short, 9);
        fault(kernel.run(&launch), &["out of bounds", "argument 1, which has 255"]);
        // Where the read itself is tolerated, using what it got is not.
        launch.checks.strict = false;
        fault(kernel.run(&launch), &["depends on an access out of bounds"]);
    }
}

#[test]
fn work_groups_that_wait_for_later_ones_end_on_any_number_of_cores() {
    let Some(zebin) = zebin("pvc") else { return };
    let kernel = kernel(zebin, "relay");
    for cores in [1, 2, 5] {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(cores).build().unwrap();
        let out = buffer(&[&[0; 40][..], &[1]].concat());
        pool.install(|| kernel.run(&launch([40 * 32, 1, 1], [32, 1, 1], &out, &out, 40))).unwrap();
        assert_eq!(words(&out), (1..=41).rev().collect::<Vec<_>>());

        let never = buffer(&[0; 41]);
        let mut launch = launch([40 * 32, 1, 1], [32, 1, 1], &never, &never, 40);
        launch.checks.step_limit = 100_000;
        fault(pool.install(|| kernel.run(&launch)), &["relay", "step limit"]);
    }
}

#[test]
fn an_observer_sees_the_chosen_work_groups() {
    let Some(zebin) = zebin("bmg") else { return };
    let out = buffer(&[0; 256]);
    let launch = launch([256, 1, 1], [64, 1, 1], &out, &buffer(&[1; 256]), 0);
    let (mut seen, mut stored) = (0, 0);
    let range = out.as_ptr() as u64 + 512..out.as_ptr() as u64 + 768;
    let mut observer = |event: &Event| {
        assert_eq!(event.group, [2, 0, 0]);
        seen += 1;
        stored +=
            event.touches.iter().filter(|touch| range.contains(&touch.address)).map(|touch| touch.bytes).sum::<usize>();
    };
    let stats = kernel(zebin, "scan").observe(&launch, &[[2, 0, 0]], &mut observer).unwrap();
    assert_eq!((seen, stored), (stats.instructions, 256));
    assert_eq!(words(&out), (0..256).map(|index| if index / 64 == 2 { index - 127 } else { 0 }).collect::<Vec<_>>());
}

#[test]
fn a_bad_launch_is_refused_by_its_cause() {
    let Some(zebin) = zebin("bmg") else { return };
    let (kernel, out) = (kernel(zebin, "collatz"), buffer(&[7; 1024]));
    type Change = fn(&mut Launch);
    let changes: [(Change, &str); 9] = [
        (|launch| launch.args.truncate(2), "argument 2 is missing"),
        (|launch| launch.args[2] = Arg::Value(vec![1; 8]), "argument 2 has 8 bytes"),
        (|launch| launch.args[2] = Arg::Null, "argument 2 must be a value"),
        (|launch| launch.args[0] = Arg::Local(4), "argument 0 must be a buffer"),
        (|launch| launch.args[0] = Arg::Buffer { buffer: buffer(&[0]), offset: 5 }, "5 bytes into a buffer of 4"),
        (|launch| launch.local = [0, 1, 1], "work-group size is [0, 1, 1]"),
        (|launch| launch.local = [64, usize::MAX, 2], "a work-group has 1 to"),
        (|launch| launch.global = [65, 1, 1], "not a multiple"),
        (|launch| launch.global = [1 << 60, 1, 1], "more than a launch can have"),
    ];
    for (change, cause) in changes {
        let mut launch = small_launch("collatz", &out);
        change(&mut launch);
        let result = kernel.run(&launch);
        assert!(matches!(&result, Err(Error::Invalid(message)) if message.contains(cause)), "{cause}: {result:?}");
    }
    assert_eq!(words(&out), [7; 1024]);
}

#[test]
fn a_bad_zebin_is_refused_by_its_cause() {
    let Some(zebin) = zebin("bmg") else { return };
    let message =
        |bytes: &[u8], name| Program::load(bytes).and_then(|program| program.kernel(name)).err().unwrap().to_string();
    assert!(message(zebin, "absent").contains("no kernel named absent; it has: ids, collatz"));
    assert!(message(&zebin[..zebin.len() / 2], "ids").contains("truncated or corrupt"));
    assert!(message(b"", "ids").contains("truncated or corrupt"));
    let mut other = zebin.to_vec();
    let note = zebin.windows(12).position(|bytes| bytes == b"\x06\0\0\0IntelGT\0").unwrap();
    other[note + 12..][..4].copy_from_slice(&(8u32 << 22).to_le_bytes());
    assert!(message(&other, "ids").contains("is for graphics IP 8.0"));
    assert!(matches!(Buffer::new(1 << 62), Err(Error::OutOfMemory(_))));
}
