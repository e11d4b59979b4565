//! Seeded GEMM cases, and a reference that shares nothing with the generator.
//!
//! Float inputs are small multiples of 1/8, so every partial sum is exact and results can be compared bit for bit.

use half::{bf16, f16};
use ngenrs::DataType::{self, *};
use ngenrs::gemm::{self, Call, Desc, Operand, Order, Placement, Problem, Sizes};
use ngenrs::runtime::{Arguments, Buffer, Device, Kernel};
use ngenrs::{Result, Target};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::ValueTree;
use proptest::test_runner::{Config, RngSeed, TestRunner};

/// After C. Its offset and padding guard the other sides.
const GUARD_BYTES: usize = 256;

#[derive(Debug, Clone, Copy)]
pub struct Case {
    pub problem: Problem,
    pub sizes: Sizes,
    pub offsets: [i64; 3],
    pub alpha: f32,
    pub beta: f32,
    /// Which of the selector's entries to use, modulo their number.
    pub entry: usize,
}

/// `NGENRS_TEST_CASES` and `NGENRS_TEST_SEED` ask for a longer or another run.
pub fn config(cases: u32) -> Config {
    let setting = |name, default| std::env::var(name).map_or(default, |text: String| text.parse().unwrap());
    let rng_seed = RngSeed::Fixed(setting("NGENRS_TEST_SEED", 1).into());
    Config {
        cases: setting("NGENRS_TEST_CASES", cases),
        rng_seed,
        failure_persistence: None,
        max_shrink_iters: 200,
        ..Config::default()
    }
}

/// The cases that `config(count)` draws first.
pub fn sample(count: u32) -> Vec<Case> {
    let config = config(count);
    let (count, mut runner) = (config.cases, TestRunner::new(config));
    (0..count).map(|_| cases().new_tree(&mut runner).unwrap().current()).collect()
}

/// Cases for each of the tests that run them or show them to an oracle.
pub fn case_count(product: &str) -> u32 {
    if matches!(product, "pvc" | "bmg") { 400 } else { 120 }
}

pub fn cases() -> impl Strategy<Value = Case> {
    let inputs = select(vec![
        (F32, F32),
        (F16, F16),
        (F16, F16),
        (Bf16, Bf16),
        (Bf16, Bf16),
        (S8, S8),
        (U8, S8),
        (S8, U8),
        (U8, U8),
    ]);
    let output = select(vec![None, None, None, Some(F32), Some(F16), Some(Bf16), Some(S32), Some(S8), Some(U8)]);
    let extent = || prop_oneof![1 => 0..3i64, 3 => 1..150i64, 3 => (1..40i64).prop_map(|n| 4 * n), 2 => (1..6i64).prop_map(|n| 64 * n)];
    // Order, what the leading dimension is rounded up to, what is then added to it, and the offset.
    let placement = || {
        let order = select(vec![Order::RowMajor, Order::ColMajor]);
        prop_oneof![
            3 => (order.clone(), Just(16), select(vec![0, 16, 48]), select(vec![0, 64])),
            1 => (order.clone(), Just(4), select(vec![0, 4]), select(vec![0, 4, 12])),
            1 => (order, Just(1), 0..4i64, 0..8i64),
        ]
    };
    let scalars = (select(vec![1.0, 1.0, 1.0, 1.0, -0.5, 3.0, 0.0]), select(vec![0.0, 0.0, 1.0, 0.25, -2.0]));
    let entry = prop_oneof![Just(0), 0..16usize];
    (inputs, output, [extent(), extent(), extent()], [placement(), placement(), placement()], scalars, entry).prop_map(
        |((a, b), c, [m, n, k], placements, (alpha, beta), entry)| {
            let c = c.unwrap_or(if a.is_float() { a } else { S32 });
            let [a, b, c] = [0, 1, 2].map(|index| Operand::new([a, b, c][index], placements[index].0));
            let problem = Problem::new(a, b, c);
            let dense = Sizes::dense(&problem, m, n, k);
            let [lda, ldb, ldc] = [0, 1, 2].map(|index| {
                let (_, multiple, extra, _) = placements[index];
                ([dense.lda, dense.ldb, dense.ldc][index] + multiple - 1) / multiple * multiple + extra
            });
            let offsets = placements.map(|placement| placement.3);
            Case { problem, sizes: Sizes { lda, ldb, ldc, ..dense }, offsets, alpha, beta, entry }
        },
    )
}

fn encode(dtype: DataType, value: f64) -> Vec<u8> {
    match dtype {
        F32 => (value as f32).to_le_bytes().into(),
        F16 => f16::from_f32(value as f32).to_le_bytes().into(),
        Bf16 => bf16::from_f32(value as f32).to_le_bytes().into(),
        S32 => (value.round_ties_even() as i32).to_le_bytes().into(),
        S8 => (value.round_ties_even() as i8).to_le_bytes().into(),
        U8 => (value.round_ties_even() as u8).to_le_bytes().into(),
        _ => unreachable!("no case has {dtype}"),
    }
}

impl Case {
    /// Dense and row-major, with `C = A × B`.
    pub fn plain([a, b, c]: [DataType; 3], m: i64, n: i64, k: i64) -> Self {
        let [a, b, c] = [a, b, c].map(|dtype| Operand::new(dtype, Order::RowMajor));
        let problem = Problem::new(a, b, c);
        Self { problem, sizes: Sizes::dense(&problem, m, n, k), offsets: [0; 3], alpha: 1.0, beta: 0.0, entry: 0 }
    }

    pub fn call(&self) -> Call {
        let placements = self.offsets.map(|offset| Placement { offset, buffer_bytes: u64::MAX, buffer_alignment: 64 });
        Call { sizes: self.sizes, alpha: self.alpha, beta: self.beta, placements }
    }

    pub fn desc(&self, target: &Target) -> Desc {
        let problem = self.call().specialize(self.problem);
        let entries = gemm::select(target, &problem, &self.sizes).unwrap();
        Desc::new(*target, problem, entries[self.entry % entries.len()].strategy).unwrap()
    }

    fn shape(&self, operand: usize) -> [usize; 2] {
        let Sizes { m, n, k, .. } = self.sizes;
        [[m, k], [k, n], [m, n]][operand].map(|extent| extent as usize)
    }

    /// Row by row.
    fn values(&self, operand: usize) -> Vec<f64> {
        let value = |index: usize| {
            let hash = (index as u64 + 1 + ((operand as u64) << 32)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
            let byte = ((hash ^ hash >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 56) as u8;
            match self.problem.operands()[operand].dtype {
                U8 => f64::from(byte),
                S8 | S32 => f64::from(byte as i8),
                _ => f64::from(byte as i8 >> 2) / 8.0,
            }
        };
        (0..self.shape(operand).iter().product()).map(value).collect()
    }

    /// An operand's buffer. All that is not an element is 0xff, which is NaN as a float. A and B end at their last
    /// element, so the simulator stops a kernel that reads further.
    fn memory(&self, operand: usize, values: &[f64]) -> Vec<u8> {
        let Operand { dtype, order, .. } = self.problem.operands()[operand];
        let (ld, bytes) = ([self.sizes.lda, self.sizes.ldb, self.sizes.ldc][operand] as usize, dtype.bytes() as usize);
        let (first, span) =
            (self.offsets[operand] as usize, self.sizes.spans(&self.problem).unwrap()[operand] as usize);
        let mut memory = vec![0xff; first * bytes + span + if operand == 2 { GUARD_BYTES } else { 0 }];
        let cols = self.shape(operand)[1];
        for (index, &value) in values.iter().enumerate() {
            let (row, col) = (index / cols, index % cols);
            let at = (first + if order == Order::RowMajor { row * ld + col } else { col * ld + row }) * bytes;
            memory[at..at + bytes].copy_from_slice(&encode(dtype, value));
        }
        memory
    }

    /// Operands that the kernel must not read are all NaN.
    pub fn buffers(&self, device: &Device) -> [Buffer; 3] {
        [0, 1, 2].map(|operand| {
            let is_read = [self.alpha, self.alpha, self.beta][operand] != 0.0;
            let values = if is_read { self.values(operand) } else { Vec::new() };
            Buffer::with_bytes(device, &self.memory(operand, &values)).unwrap()
        })
    }

    pub fn arguments<'a>(&self, buffers: &'a [Buffer; 3]) -> Arguments<'a> {
        Arguments {
            sizes: self.sizes,
            alpha: self.alpha,
            beta: self.beta,
            buffers: buffers.each_ref(),
            offsets: self.offsets,
            sides: &[],
        }
    }

    fn expected(&self) -> Vec<f64> {
        let ([a, b, old], [m, k], n) = ([0, 1, 2].map(|operand| self.values(operand)), self.shape(0), self.shape(1)[1]);
        let mut sums = vec![0.0; m * n];
        for (row, depth) in (0..m).flat_map(|row| (0..k).map(move |depth| (row, depth))) {
            let factor = a[row * k + depth];
            sums[row * n..][..n].iter_mut().zip(&b[depth * n..]).for_each(|(sum, b)| *sum += factor * b);
        }
        let unscaled = [self.alpha, self.beta].iter().all(|&scalar| scalar == 0.0 || scalar == 1.0);
        let finish = |(sum, old): (&f64, &f64)| {
            if unscaled && !self.problem.a.dtype.is_float() && self.problem.c.dtype == S32 {
                return f64::from(self.alpha) * sum + f64::from(self.beta) * old;
            }
            let scaled = if self.alpha == 0.0 { 0.0 } else { self.alpha * *sum as f32 };
            f64::from(if self.beta == 0.0 { scaled } else { self.beta.mul_add(*old as f32, scaled) })
        };
        sums.iter().zip(&old).map(finish).collect()
    }

    /// Runs the kernel, and compares all of C's buffer with the reference.
    pub fn check(&self, kernel: &Kernel) -> Result<()> {
        let buffers = self.buffers(kernel.device());
        kernel.launch(&self.arguments(&buffers))?;
        let mut got = vec![0; buffers[2].len()];
        buffers[2].read(0, &mut got)?;
        let wanted = self.memory(2, &self.expected());
        if let Some(at) = got.iter().zip(&wanted).position(|(got, wanted)| got != wanted) {
            let strategy = kernel.desc().strategy();
            panic!("byte {at} of C is {:#04x}, not {:#04x}, with {strategy} on {self:?}", got[at], wanted[at]);
        }
        Ok(())
    }
}

/// A product by name. Two more are XeHPC with no systolic array, and its stepping with no 64-bit integers.
pub fn target(product: &str) -> Target {
    match product {
        "pvc_vg" => Target { release: 61, has_systolic: false, ..target("pvc") },
        "pvc_a0" => Target { stepping: 3, ..target("pvc") },
        "cri_legacy" => Target { has_legacy_addressing: true, ..target("cri") },
        _ => product.replace("nvl_", "nvl-").parse().unwrap(),
    }
}

pub fn simulator(product: &str) -> Device {
    Device::simulator(target(product)).unwrap()
}
