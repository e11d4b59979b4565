//! NVIDIA's assembler takes every kind of kernel that the selector returns, with no warning and next to no spills.

use crate::{common::tools, h100};
use ngenrs::Binary;
use ngenrs::DataType::{self, *};
use ngenrs::gemm::{Desc, MainLoop, Mode, Operand, Order, Problem, Scalar, Sizes, select};
use rayon::prelude::*;
use std::{collections::HashSet, fs, path::Path, process::Command};

const INPUTS: [[DataType; 2]; 10] = [
    [Bf16, Bf16],
    [F16, F16],
    [F32, F32],
    [F64, F64],
    [S8, S8],
    [S8, U8],
    [U8, S8],
    [F8E4M3, F8E5M2],
    [F16, U4],
    [Bf16, S8],
];
const OUTPUTS: [DataType; 6] = [Bf16, F16, F32, S32, S8, U8];
/// The largest tiles leave the assembler a few scalars short.
const MAX_FRAME_BYTES: u32 = 32;
const SCALARS: [Scalar; 3] = [Scalar::Zero, Scalar::One, Scalar::Variable];
const SHAPES: [[i64; 3]; 4] = [[4096, 4096, 4096], [16, 4096, 4096], [256, 128, 512], [16, 16, 64]];

/// A seeded xorshift generator.
struct Dice(u64);

impl Dice {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        self.0 ^= self.0 << 13;
        self.0 ^= self.0 >> 7;
        self.0 ^= self.0 << 17;
        choices[(self.0 >> 32) as usize % choices.len()]
    }

    fn operand(&mut self, dtype: DataType, order: Order) -> Operand {
        Operand { alignment: self.pick(&[64, 64, 4, 1]).max(dtype.bits().div_ceil(8)), ..Operand::new(dtype, order) }
    }

    /// C is row-major, because a column-major one gives the same kernel with its arguments swapped.
    fn problem(&mut self) -> Problem {
        let [a, b] = self.pick(&INPUTS).map(|dtype| {
            let order = self.pick(&[Order::RowMajor, Order::ColMajor]);
            self.operand(dtype, order)
        });
        let output = if a.dtype == F64 { F64 } else { self.pick(&OUTPUTS) };
        let c = self.operand(output, Order::RowMajor);
        let mode = match a.dtype {
            F32 => self.pick(&[Mode::empty(), Mode::TF32]),
            F16 | Bf16 if b.dtype.is_int() => Mode::W_DECOMP,
            _ => Mode::empty(),
        };
        Problem { alpha: self.pick(&SCALARS), beta: self.pick(&SCALARS), mode, ..Problem::new(a, b, c) }
    }
}

/// The things about a kernel that decide its instructions and its need for registers.
fn traits(desc: &Desc) -> [String; 6] {
    let (Problem { a, b, c, alpha, beta, mode, .. }, strategy) = (desc.problem(), desc.strategy());
    let (kind, [a_access, b_access, c_access]) = (strategy.main_loop, strategy.access);
    let (is_ring, bits) = (kind != MainLoop::Direct, a.dtype.bits());
    [
        format!("shape {:?}", (is_ring, strategy.group_tile(), a.dtype == F32)),
        format!("A {:?}", (is_ring, bits, a.order, a_access)),
        format!("B {:?}", (is_ring, b.dtype.bits(), b.order, b_access)),
        format!("inputs {:?}", (kind, a.dtype, b.dtype, mode, strategy.split > 1)),
        format!("output {:?}", (kind, c.dtype.bits(), c_access, *beta == Scalar::Zero)),
        format!("scalars {:?}", (is_ring, alpha, beta)),
    ]
}

/// Few kernels that have, between them, every trait that the selector returned for a thousand problems.
fn kinds_of_kernel() -> Vec<Desc> {
    let mut dice = Dice(0x9e37_79b9_7f4a_7c15);
    let mut selected = Vec::new();
    for _ in 0..1000 {
        let (problem, [m, n, k]) = (dice.problem(), dice.pick(&SHAPES));
        for entry in select(&h100(), &problem, &Sizes::dense(&problem, m, n, k)).unwrap() {
            let desc = Desc::new(h100(), problem, entry.strategy).unwrap();
            selected.push((desc, traits(&desc)));
        }
    }
    let (mut seen, mut kinds) = (HashSet::new(), Vec::new());
    for least in (1..=6).rev() {
        for (desc, traits) in &selected {
            if traits.iter().filter(|&name| !seen.contains(name)).count() >= least {
                seen.extend(traits);
                kinds.push(*desc);
            }
        }
    }
    kinds
}

/// The assembler's report, if anything is wrong with a kernel that was made for this many registers.
pub fn complaint(ptxas: &Path, binary: Binary, registers: u32) -> Option<String> {
    let folder = tempfile::tempdir().unwrap();
    let source = folder.path().join("kernel.ptx");
    let ptx = String::from_utf8(binary.bytes).unwrap();
    fs::write(&source, &ptx).unwrap();
    let mut command = Command::new(ptxas);
    command.args(["-arch=sm_90a", "-v", "-o"]).arg(source.with_extension("cubin")).arg(&source);
    let (_, report) = tools::run(&mut command);

    let frame = report.split_once(" bytes stack frame").and_then(|(before, _)| before.rsplit(' ').next()?.parse().ok());
    let is_clean = frame.is_some_and(|bytes: u32| bytes <= MAX_FRAME_BYTES)
        // Serialized wgmmas and an ignored setmaxnreg are reported as mere information, but with a code.
        && !["warning", "(C7", "Performance"].iter().any(|word| report.contains(word));
    // With fewer registers at launch than the strategy says, setmaxnreg would wait for ever.
    let has_registers = !ptx.contains("setmaxnreg") || report.contains(&format!("Used {registers} registers"));
    (!is_clean || !has_registers).then_some(report)
}

pub fn assert_clean(kinds: &[Desc]) {
    let Some(ptxas) = tools::find("ptxas") else { return };
    let judge = |desc: &Desc| {
        let report = complaint(&ptxas, desc.generate().unwrap(), desc.strategy().registers)?;
        Some(format!("{}\n{:?}\n{report}", desc.strategy(), desc.problem()))
    };
    let complaints: Vec<String> = kinds.par_iter().filter_map(judge).collect();
    assert!(complaints.is_empty(), "{} of {} kernels:\n{}", complaints.len(), kinds.len(), complaints.join("\n"));
}

#[test]
fn every_kind_of_kernel_assembles_cleanly() {
    let kinds = kinds_of_kernel();
    for main_loop in [MainLoop::Tma, MainLoop::Async, MainLoop::Direct] {
        assert!(kinds.iter().filter(|desc| desc.strategy().main_loop == main_loop).count() >= 10);
    }
    assert_clean(&kinds);
}

#[test]
fn the_problems_that_press_hardest_on_registers_spill_no_tile() {
    use Order::*;
    let problem = |operands: [(DataType, Order, u32); 3], beta| {
        let [a, b, c] = operands.map(|(dtype, order, alignment)| Operand { alignment, ..Operand::new(dtype, order) });
        Problem { beta, ..Problem::new(a, b, c) }
    };
    let problems = [
        problem([(S8, RowMajor, 1), (U8, ColMajor, 1), (S32, ColMajor, 4)], Scalar::Zero),
        problem([(F16, ColMajor, 64), (F16, ColMajor, 64), (U8, ColMajor, 4)], Scalar::Variable),
        problem([(Bf16, RowMajor, 64), (Bf16, RowMajor, 64), (S32, RowMajor, 64)], Scalar::Zero),
    ];
    let kinds = problems.map(|problem| {
        let entries = select(&h100(), &problem, &Sizes::dense(&problem, 4096, 4096, 4096)).unwrap();
        entries.iter().step_by(7).map(|entry| Desc::new(h100(), problem, entry.strategy).unwrap()).collect::<Vec<_>>()
    });
    assert_clean(&kinds.concat());
}
