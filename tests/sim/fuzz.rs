//! Seeded damage to zebins and to code. Whatever comes of it, nothing panics and nothing outside a buffer changes.
//!
//! `FUZZ_ROUNDS=100` runs a hundred times as many cases.

use crate::compiled::{section, small_launch, zebin};
use crate::launches::PRODUCTS;
use fastrand::Rng;
use ngenrs::Error;
use ngenrs::sim::{Buffer, Generation, Program, isa};

const KERNELS: [&str; 5] = ["collatz", "scan", "divide", "functions", "product"];

fn cases(count: usize) -> usize {
    count * std::env::var("FUZZ_ROUNDS").map_or(1, |rounds| rounds.parse().unwrap())
}

/// Runs a kernel on the middle of an allocation, whose ends must stay as they are.
fn run_guarded(zebin: &[u8], name: &str, rng: &mut Rng) -> ngenrs::Result<()> {
    let allocation = Buffer::new(3 * 4096).unwrap();
    // SAFETY: the allocation outlives the launch.
    let out = unsafe { Buffer::borrowed(allocation.as_ptr().add(4096), 4096) };
    let mut launch = small_launch(name, &out);
    // With checks off, a damaged kernel gets further.
    let checks = &mut launch.checks;
    (checks.scoreboard, checks.uninitialized, checks.strict) = (rng.u8(..4) == 0, rng.bool(), rng.bool());
    checks.step_limit = 3000;
    let result = Program::load(zebin)?.kernel(name)?.run(&launch);
    let mut bytes = [0; 3 * 4096];
    allocation.read(0, &mut bytes).unwrap();
    assert!(bytes[..4096].iter().chain(&bytes[8192..]).all(|&byte| byte == 0), "{name} wrote outside its buffer");
    result.map(drop)
}

#[test]
fn a_damaged_container_is_refused_or_runs() {
    let Some(zebin) = zebin("bmg") else { return };
    let (mut rng, mut refused) = (Rng::with_seed(1), 0);
    let metadata = section(zebin, ".ze_info");
    for _ in 0..cases(600) {
        let mut damaged = zebin.to_vec();
        for _ in 0..rng.usize(1..4) {
            // The header, the tables at the end, and the text of the metadata.
            match rng.u8(..4) {
                0 => damaged[rng.usize(..64)] = rng.u8(..),
                1 => damaged[rng.usize(metadata.end..zebin.len())] = rng.u8(..),
                2 => damaged[rng.usize(metadata.clone())] = *rng.choice(b"-:[{ \n\"&*9").unwrap(),
                _ => {
                    let digit = (rng.usize(metadata.clone())..metadata.end).find(|&at| zebin[at].is_ascii_digit());
                    let digits = rng.usize(1..6);
                    digit.into_iter().for_each(|at| damaged[at + 1 - digits..=at].fill_with(|| rng.u8(b'0'..=b'9')));
                }
            }
        }
        refused += usize::from(run_guarded(&damaged, KERNELS[rng.usize(..5)], &mut rng).is_err());
    }
    assert!((cases(100)..cases(550)).contains(&refused), "{refused} were refused");
}

#[test]
fn any_bytes_decode_or_are_refused() {
    let mut rng = Rng::with_seed(2);
    for (_, arch) in PRODUCTS {
        let generation = Generation::of(arch).unwrap();
        let texts = (0..cases(30_000)).filter_map(|_| {
            let bytes = (rng.u128(..) & (rng.u128(..) | 0x7f)).to_le_bytes();
            isa::decode(generation, &bytes[..rng.usize(14..40).min(16)]).ok().map(|inst| inst.to_string())
        });
        assert!(texts.count() > cases(1000), "{arch}");
    }
}

#[test]
fn damaged_code_stays_in_its_buffers() {
    let mut rng = Rng::with_seed(3);
    for (product, arch) in PRODUCTS {
        let Some(zebin) = zebin(product) else { return };
        let kernels = &KERNELS[..if Generation::of(arch).unwrap().block_limits.is_some() { 5 } else { 4 }];
        let mut faults = 0;
        for name in kernels.iter().cycle().take(cases(200)) {
            let (mut damaged, code) = (zebin.to_vec(), section(zebin, &format!(".text.{name}")));
            for _ in 0..rng.usize(1..12) {
                damaged[rng.usize(code.clone())] ^= 1 << rng.u8(..8);
            }
            match run_guarded(&damaged, name, &mut rng) {
                Ok(()) => {}
                Err(Error::Fault(_)) => faults += 1,
                Err(other) => assert!(other.to_string().contains("entry point"), "{other}"),
            }
        }
        assert!((cases(20)..cases(200)).contains(&faults), "{product}: {faults} faults");
    }
}
