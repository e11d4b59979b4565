//! `mma.sync` and wgmma, by the PTX ISA's fragments and canonical layouts.

use super::arithmetic::Type;
use super::memory::{Memory, swizzled};
use super::parse::Instruction;
use super::warp::Lanes;

/// The n and k of an instruction, and the types of its sums, of A and of B.
fn form(instruction: &Instruction) -> ([usize; 2], [Type; 3]) {
    let parts = instruction.parts();
    let shape = parts.iter().find(|part| part.starts_with("m16n") || part.starts_with("m64n")).unwrap();
    let sizes: Vec<usize> = shape.split(['n', 'k']).skip(1).map(|size| size.parse().unwrap()).collect();
    let types: Vec<Type> = parts.into_iter().filter_map(Type::named).collect();
    ([sizes[0], sizes[1]], [types[0], types[1], types[2]])
}

/// The lines that a warp holds in registers, each `k` long: 16 rows of A, or 8 columns of B.
fn fragment(registers: &[Lanes], words: &[usize], dtype: Type, lines: usize, k: usize) -> Vec<f64> {
    let per_word = (32 / dtype.bits() as usize).max(1);
    let element = |index: usize| {
        let (line, word, within) = (index / k, index % k / per_word, index % per_word);
        let register = words[word / 4 * (lines / 8) + line / 8];
        dtype.value(registers[register][line % 8 * 4 + word % 4] >> (within as u32 * dtype.bits()))
    };
    (0..lines * k).map(element).collect()
}

fn accumulate(registers: &mut [Lanes], [sums, old]: [&[usize]; 2], dtype: Type, [a, b]: [&[f64]; 2], adds: bool) {
    let k = a.len() / 16;
    for (index, lane) in (0..sums.len()).flat_map(|index| (0..32).map(move |lane| (index, lane))) {
        let (row, col) = (lane / 4 + index / 2 % 2 * 8, index / 4 * 8 + lane % 4 * 2 + index % 2);
        let mut sum = if adds { dtype.value(registers[old[index]][lane]) } else { 0.0 };
        // Tests are barely optimized, and so an iterator would take most of their time.
        let (a, b, mut depth) = (&a[row * k..][..k], &b[col * k..][..k], 0);
        while depth < k {
            (sum, depth) = (sum + a[depth] * b[depth], depth + 1);
        }
        registers[sums[index]][lane] = if dtype.is_float() { dtype.raw(sum) } else { sum as i64 as u64 };
    }
}

pub fn mma(instruction: &Instruction, registers: &mut [Lanes]) {
    let (([_, k], types), [sums, a, b, old]) =
        (form(instruction), [0, 1, 2, 3].map(|index| &instruction.operands[index].registers[..]));
    let (a, b) = (fragment(registers, a, types[1], 16, k), fragment(registers, b, types[2], 8, k));
    accumulate(registers, [sums, old], types[0], [&a, &b], true);
}

/// A wgmma that has been started. It reads its matrices only when it is waited for, the latest that it may.
pub struct Wgmma<'a> {
    instruction: &'a Instruction,
    descriptors: [u64; 2],
    adds: bool,
}

impl<'a> Wgmma<'a> {
    pub fn new(instruction: &'a Instruction, registers: &[Lanes]) -> Self {
        let [a, b, adds] = [1, 2, 3].map(|index| registers[instruction.register(index)][0]);
        Self { instruction, descriptors: [a, b], adds: adds & 1 == 1 }
    }

    /// The part of the warp with this place in its warpgroup.
    pub fn finish(&self, place: usize, registers: &mut [Lanes], memory: &mut Memory) -> Result<(), String> {
        let (([n, k], types), operands) = (form(self.instruction), &self.instruction.operands);
        let is_a_held = operands[1].registers.len() > 1;
        let mut read = |which: usize, lines: std::ops::Range<usize>| {
            let flag = operands.get(6 + which - usize::from(is_a_held));
            let is_transposed = flag.is_some_and(|flag| registers[flag.registers[0]][0] == 1);
            let (descriptor, dtype) = (self.descriptors[which], types[which + 1]);
            let [start, leading, stride] = [0, 16, 32].map(|bit| (descriptor >> bit & 0x3fff) << 4);
            let (line_bytes, bytes) = (256 >> (descriptor >> 62), u64::from(dtype.bits() / 8));
            let element = |index: usize| {
                let (line, depth) = ((index / k) as u64, (index % k) as u64);
                let (along, across) = if is_transposed { (line * bytes, depth) } else { (depth * bytes, line) };
                let offset = along / line_bytes * leading + across / 8 * stride + across % 8 * line_bytes;
                let address = swizzled(start + offset + along % line_bytes, line_bytes);
                memory.read(true, address, bytes as usize).map(|raw| dtype.value(raw))
            };
            (lines.start * k..lines.end * k).map(element).collect::<Result<Vec<f64>, String>>()
        };
        let b = read(1, 0..n)?;
        let a = match is_a_held {
            true => fragment(registers, &operands[1].registers, types[1], 16, k),
            false => read(0, 16 * place..16 * place + 16)?,
        };
        accumulate(registers, [&operands[0].registers; 2], types[0], [&a, &b], self.adds);
        Ok(())
    }
}
