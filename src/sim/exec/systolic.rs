//! `dpas` and `dpasw`: D = C + A × B, with A in the third source and B, packed in dwords, in the second (vISA, `DPAS.md`).
//!
//! `bdpas` multiplies the sum over each 32 of k by an e8m0 scale of its column and one of its row (IGC, `G4_InstDpas`).

use super::footprint::{Footprint, Usage};
use super::formats::{self, Rounding};
use super::registers::{Origin, Registers, Shape};
use super::{Outcome, lane_mask, little_endian, set_bits, trap};
use crate::sim::Generation;
use crate::sim::isa::{Instruction, Opcode, Place, Type};

const DEPTH: usize = 8;
const MAX_ROWS: usize = 8;
const MAX_COLUMNS: usize = 16;
const MAX_K: usize = 64;
const MAX_A_BYTES: usize = MAX_ROWS * 32;

/// The k that one scale covers, and the bytes from its scales to those of the next.
const SCALED_K: usize = 32;

type Row = [f32; MAX_COLUMNS];

/// The operands as `f32`, in which even the integer products and their sums are exact.
#[repr(align(64))]
pub struct Scratch {
    a: [[f32; MAX_K]; MAX_ROWS],
    b: [Row; MAX_K],
    sums: [Row; MAX_ROWS],
}

impl Default for Scratch {
    fn default() -> Self {
        Self { a: [[0.0; _]; _], b: [[0.0; _]; _], sums: [[0.0; _]; _] }
    }
}

/// The part of A that one thread of a fused pair gives to `dpasw`.
#[derive(Clone)]
pub struct Share {
    bytes: [u8; MAX_A_BYTES / 2],
    shadow: [u8; MAX_A_BYTES / 2],
    origin: Option<Origin>,
}

#[derive(Debug, Clone, Copy)]
struct Matrix {
    start: usize,
    ty: Type,
    row_bytes: usize,
}

#[derive(Debug, Clone)]
pub struct Systolic {
    rows: usize,
    columns: usize,
    k: usize,
    d: Matrix,
    c: Option<Matrix>,
    b: Matrix,
    a: Matrix,
    /// The bytes of A in this thread's registers.
    a_bytes: usize,
    saturate: bool,
    /// Of `bdpas`: where the scales of the columns and of the rows start.
    scales: Option<[Option<usize>; 2]>,
}

impl Systolic {
    pub fn new(
        inst: &Instruction,
        depth: u8,
        rows: usize,
        scales: Option<[Place; 2]>,
        generation: &Generation,
        shape: Shape,
    ) -> Outcome<(Self, Usage)> {
        let columns = shape.grf_bytes / 4;
        if usize::from(depth) != DEPTH || usize::from(inst.lanes) != columns {
            trap!("the systolic array of {} is {DEPTH} deep and has {columns} lanes", generation.arch);
        }
        let [c, b, a] = &inst.src;
        let accumulates = |ty: Type| match a.ty {
            Type::HF | Type::BF => b.ty == a.ty && (ty == Type::F || ty == a.ty),
            Type::TF32 => b.ty == a.ty && ty == Type::F,
            Type::BF8 | Type::HF8 | Type::E2M1 => b.ty.bits() == a.ty.bits() && matches!(ty, Type::F | Type::BF),
            _ => a.ty.bits().max(b.ty.bits()) <= 8 && matches!(ty, Type::D | Type::UD),
        };
        if !accumulates(inst.dst.ty) || c.place != Place::Null && !accumulates(c.ty) {
            trap!("the systolic array does not take this combination of types");
        }
        let k = DEPTH * (32 / a.ty.bits().max(b.ty.bits())).min(8);
        let a_row_bytes = k * a.ty.bits() / 8;
        let a_bytes = match inst.opcode {
            Opcode::Dpasw => (rows * a_row_bytes).div_ceil(2).next_multiple_of(shape.grf_bytes),
            _ => rows * a_row_bytes,
        };
        let mut usage = Usage::default();
        let matrix = |place, ty, row_bytes: usize, bytes, footprint: &mut Footprint| {
            let start = shape.locate_grf(place, bytes)?;
            if start % row_bytes != 0 {
                trap!("an operand is misaligned: its rows of {row_bytes} bytes must start at a multiple of that");
            }
            footprint.add(start, bytes);
            Ok(Matrix { start, ty, row_bytes })
        };
        let tile = |place, ty: Type, footprint: &mut Footprint| {
            matrix(place, ty, columns * ty.bytes(), rows * columns * ty.bytes(), footprint)
        };
        if scales.is_some() && !(a.ty.is_float() && a.ty != Type::TF32) {
            trap!("bdpas takes floats of at most 16 bits");
        }
        let mut scale = |place, count: usize| {
            let bytes = (k - 1) / SCALED_K * SCALED_K + count;
            let Some(start) = (place != Place::Null).then(|| shape.locate_grf(place, bytes)).transpose()? else {
                return Ok(None);
            };
            if start % shape.grf_bytes + bytes > shape.grf_bytes {
                trap!("the scales of a bdpas must lie in one register");
            }
            (0..k).step_by(SCALED_K).for_each(|block| usage.reads.add(start + block, count));
            Ok(Some(start))
        };
        let scales = match scales {
            Some([of_b, of_a]) => Some([scale(of_b, columns)?, scale(of_a, rows)?]),
            None => None,
        };
        let systolic = Self {
            scales,
            rows,
            columns,
            k,
            d: tile(inst.dst.place, inst.dst.ty, &mut usage.writes)?,
            c: (c.place != Place::Null).then(|| tile(c.place, c.ty, &mut usage.reads)).transpose()?,
            b: matrix(b.place, b.ty, shape.grf_bytes, columns * k * b.ty.bits() / 8, &mut usage.reads)?,
            a: matrix(a.place, a.ty, a_row_bytes, a_bytes, &mut usage.reads)?,
            a_bytes,
            saturate: inst.saturate,
        };
        Ok((systolic, usage))
    }

    pub fn share(&self, registers: &Registers) -> Share {
        let range = self.a.start..self.a.start + self.a_bytes;
        let mut share = Share { bytes: [0; _], shadow: [0; _], origin: None };
        share.bytes[..self.a_bytes].copy_from_slice(&registers.bytes[range.clone()]);
        share.shadow[..self.a_bytes].copy_from_slice(&registers.shadow[range.clone()]);
        if share.shadow != [0; _] {
            share.origin = registers.origin(range);
        }
        share
    }

    /// Executes `dpas`, or `dpasw` with the shares of the pair's even and odd threads.
    pub fn execute(
        &self,
        usage: &Usage,
        enabled: u32,
        shares: Option<[Share; 2]>,
        registers: &mut Registers,
        scratch: &mut Scratch,
    ) {
        let join = |part: fn(&Share) -> &[u8], file: &[u8]| {
            let mut a = [0; MAX_A_BYTES];
            match &shares {
                Some([even, odd]) => {
                    a[..self.a_bytes].copy_from_slice(&part(even)[..self.a_bytes]);
                    a[self.a_bytes..][..self.a_bytes].copy_from_slice(&part(odd)[..self.a_bytes]);
                }
                None => a[..self.a_bytes].copy_from_slice(&file[self.a.start..][..self.a_bytes]),
            }
            a
        };
        let a = join(|share| &share.bytes, &registers.bytes);
        let shared_origin = shares.iter().flatten().find_map(|share| share.origin);
        let taint = (shared_origin.is_some() || registers.is_tainted(&usage.reads)).then(|| {
            let own = || {
                usage
                    .reads
                    .spans
                    .iter()
                    .flat_map(|span| span.lines())
                    .find_map(|line| registers.origin(line * 64..line * 64 + 64))
            };
            (self.undefined(&a, &join(|share| &share.shadow, &registers.shadow), registers), shared_origin.or_else(own))
        });
        self.compute(&a, enabled, &mut registers.bytes, scratch);
        if taint.is_none() && enabled == lane_mask(self.columns) {
            return registers.define(&usage.writes);
        }
        let (undefined, origin) = taint.unwrap_or_default();
        for (row, column) in (0..self.rows).flat_map(|row| set_bits(enabled).map(move |column| (row, column))) {
            registers.shadow[self.d.element(row, column)].fill(if undefined[row] >> column & 1 != 0 {
                0xff
            } else {
                0
            });
        }
        registers.summarize(&usage.writes, origin);
    }

    /// For each row, the columns whose result is undefined. An integer zero makes its product defined.
    fn undefined(&self, a: &[u8], a_shadow: &[u8], registers: &Registers) -> [u32; MAX_ROWS] {
        let nonzero = |bytes: &[u8], start: usize, step: usize, ty: Type| {
            (0..self.k).fold(0u64, |mask, index| {
                let bit = index * ty.bits();
                let dword = little_endian(&bytes[start + bit / 32 * step..][..4]);
                mask | u64::from(dword >> (bit % 32) << (64 - ty.bits()) != 0) << index
            })
        };
        let masks = |bytes, shadow, start, step, ty: Type| {
            let undefined = nonzero(shadow, start, step, ty);
            (undefined, if ty.is_float() { u64::MAX } else { undefined | nonzero(bytes, start, step, ty) })
        };
        let mut columns = [(0, 0); MAX_COLUMNS];
        for (column, out) in columns[..self.columns].iter_mut().enumerate() {
            *out = masks(
                &registers.bytes[..],
                &registers.shadow[..],
                self.b.start + 4 * column,
                self.b.row_bytes,
                self.b.ty,
            );
        }
        let mut result = [0; MAX_ROWS];
        for (row, out) in result[..self.rows].iter_mut().enumerate() {
            let (undefined, matters) = masks(a, a_shadow, row * self.a.row_bytes, 4, self.a.ty);
            *out = super::lanes_where(self.columns, |column| {
                let mut scales = (0..self.k).step_by(SCALED_K).flat_map(|block| self.scales_of(block, row, column));
                undefined & columns[column].1 | matters & columns[column].0 != 0
                    || scales.any(|at| registers.shadow[at] != 0)
                    || self.c.is_some_and(|c| little_endian(&registers.shadow[c.element(row, column)]) != 0)
            });
        }
        result
    }

    /// The bytes that scale a result's products from `block` on.
    fn scales_of(&self, block: usize, row: usize, column: usize) -> impl Iterator<Item = usize> {
        let starts = self.scales.into_iter().flatten();
        starts.zip([column, row]).filter_map(move |(start, index)| Some(start? + block + index))
    }

    fn compute_scaled(&self, a: &[u8], enabled: u32, file: &mut [u8], scratch: &mut Scratch) {
        self.unpack(a, file, scratch);
        let factor = |code: u8| if code == u8::MAX { f64::NAN } else { formats::power_of_two(i32::from(code) - 127) };
        for (row, block) in (0..self.rows).flat_map(|row| (0..self.k).step_by(SCALED_K).map(move |block| (row, block)))
        {
            let mut sums = [0.0; MAX_COLUMNS];
            for k in block..self.k.min(block + SCALED_K) {
                sums.iter_mut().zip(&scratch.b[k]).for_each(|(sum, b)| *sum += scratch.a[row][k] * b);
            }
            for (column, (total, sum)) in scratch.sums[row].iter_mut().zip(sums).enumerate() {
                let scaled = self.scales_of(block, row, column).fold(f64::from(sum), |sum, at| sum * factor(file[at]));
                *total = (f64::from(*total) + scaled) as f32;
            }
        }
        self.finish(enabled, file, scratch);
    }

    fn compute(&self, a: &[u8], enabled: u32, file: &mut [u8], scratch: &mut Scratch) {
        if self.scales.is_some() {
            return self.compute_scaled(a, enabled, file, scratch);
        }
        #[cfg(target_arch = "x86_64")]
        if super::has_avx2() {
            // SAFETY: the processor has the features.
            return unsafe { avx2::compute(self, a, enabled, file, scratch) };
        }
        self.unpack(a, file, scratch);
        for (sums, a) in scratch.sums.iter_mut().zip(&scratch.a).take(self.rows) {
            for (a, b) in a.iter().zip(&scratch.b).take(self.k) {
                sums.iter_mut().zip(b).for_each(|(sum, b)| *sum = a.mul_add(*b, *sum));
            }
        }
        self.finish(enabled, file, scratch);
    }

    #[inline(always)]
    fn unpack(&self, a: &[u8], file: &[u8], scratch: &mut Scratch) {
        /// Expands a body once for each type, with `$count` elements in a dword and a `$convert` of its low bits.
        macro_rules! for_type {
            ($ty:expr, |$count:ident, $convert:ident| $body:expr) => {
                for_type!($ty, $count, $convert, $body, [BF 2] [HF 2] [TF32 1] [BF8 4] [HF8 4] [B 4] [UB 4] [E2M1 8] [S4 8] [U4 8] [S2 16] [U2 16])
            };
            ($ty:expr, $count:ident, $convert:ident, $body:expr, $([$name:ident $n:literal])*) => {
                match $ty {
                    $(Type::$name => {
                        const $count: usize = $n;
                        let $convert = |dword: [u8; 4], index: usize| element(Type::$name, u32::from_le_bytes(dword), index);
                        $body
                    })*
                    _ => {}
                }
            };
        }
        for_type!(self.a.ty, |COUNT, convert| {
            for (out, row) in scratch.a.iter_mut().zip(a.chunks_exact(self.a.row_bytes)).take(self.rows) {
                for (out, &dword) in out.as_chunks_mut::<COUNT>().0.iter_mut().zip(row.as_chunks().0) {
                    out.iter_mut().enumerate().for_each(|(index, out)| *out = convert(dword, index));
                }
            }
        });
        for_type!(self.b.ty, |COUNT, convert| {
            let rows = file[self.b.start..].chunks_exact(self.b.row_bytes);
            for (out, row) in scratch.b[..self.k].as_chunks_mut::<COUNT>().0.iter_mut().zip(rows) {
                for (half, dwords) in row.as_chunks::<4>().0.as_chunks::<8>().0.iter().enumerate() {
                    for (index, out) in out.iter_mut().enumerate() {
                        out[8 * half..][..8]
                            .iter_mut()
                            .zip(dwords)
                            .for_each(|(out, &dword)| *out = convert(dword, index));
                    }
                }
            }
        });
        for (row, sums) in scratch.sums[..self.rows].iter_mut().enumerate() {
            match self.c {
                Some(c) if c.ty == Type::F => {
                    let (dwords, _) = file[c.start + row * c.row_bytes..][..c.row_bytes].as_chunks();
                    sums.iter_mut().zip(dwords).for_each(|(sum, &dword)| *sum = f32::from_le_bytes(dword));
                }
                Some(c) if c.ty.is_float() => {
                    for (column, sum) in sums[..self.columns].iter_mut().enumerate() {
                        *sum = formats::to_single(c.ty, little_endian(&file[c.element(row, column)]) as u32);
                    }
                }
                _ => *sums = [0.0; _],
            }
        }
    }

    #[inline(always)]
    fn finish(&self, enabled: u32, file: &mut [u8], scratch: &Scratch) {
        let is_plain = enabled == lane_mask(self.columns) && self.d.ty.bits() == 32 && !self.saturate;
        for (row, sums) in scratch.sums[..self.rows].iter().enumerate() {
            let mut results = sums.map(f32::to_bits);
            if !self.d.ty.is_float() {
                let mut addends = [[0; 4]; MAX_COLUMNS];
                if let Some(c) = self.c {
                    addends.as_flattened_mut()[..c.row_bytes]
                        .copy_from_slice(&file[c.start + row * c.row_bytes..][..c.row_bytes]);
                }
                for ((result, sum), addend) in results.iter_mut().zip(sums).zip(addends) {
                    // SAFETY: a sum of at most 64 products of bytes is far inside the range of `i32`.
                    let (sum, addend) = (unsafe { sum.to_int_unchecked::<i32>() }, i32::from_le_bytes(addend));
                    *result = if self.saturate { addend.saturating_add(sum) } else { addend.wrapping_add(sum) } as u32;
                }
            }
            if is_plain {
                let (dwords, _) = file[self.d.start + row * self.d.row_bytes..][..self.d.row_bytes].as_chunks_mut();
                dwords.iter_mut().zip(results).for_each(|(dword, result)| *dword = result.to_le_bytes());
                continue;
            }
            for column in set_bits(enabled) {
                let sum = if self.saturate { sums[column].clamp(0.0, 1.0) } else { sums[column] };
                let bits = match self.d.ty.is_float() {
                    true => formats::encode(self.d.ty, f64::from(sum).into(), Rounding::NearestEven),
                    false => results[column].into(),
                };
                file[self.d.element(row, column)].copy_from_slice(&bits.to_le_bytes()[..self.d.ty.bytes()]);
            }
        }
    }
}

impl Matrix {
    fn element(&self, row: usize, column: usize) -> std::ops::Range<usize> {
        let start = self.start + row * self.row_bytes + column * self.ty.bytes();
        start..start + self.ty.bytes()
    }
}

/// Element `index` of a packed dword.
#[inline(always)]
fn element(ty: Type, dword: u32, index: usize) -> f32 {
    let (bits, top) = (ty.bits(), dword << (32 - ty.bits() * (index + 1)));
    match ty {
        _ if ty.is_float() => formats::to_single(ty, top >> (32 - bits)),
        _ if ty.is_signed_integer() => (top as i32 >> (32 - bits)) as f32,
        _ => (top >> (32 - bits)) as i32 as f32,
    }
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use super::{Scratch, Systolic};
    use std::arch::x86_64::*;

    /// Four rows at a time keep eight sums in registers, which is enough to fill both FMA pipes.
    #[target_feature(enable = "avx2,fma")]
    pub fn compute(systolic: &Systolic, a: &[u8], enabled: u32, file: &mut [u8], scratch: &mut Scratch) {
        // SAFETY: the vector and the array are both eight `f32`.
        let vectors = |row: &[f32; 16]| unsafe { std::mem::transmute::<[f32; 16], [__m256; 2]>(*row) };
        systolic.unpack(a, file, scratch);
        let blocks = scratch.sums.as_chunks_mut::<4>().0.iter_mut().zip(scratch.a.as_chunks::<4>().0);
        for (sums, a) in blocks.take(systolic.rows.div_ceil(4)) {
            let mut held = [vectors(&sums[0]), vectors(&sums[1]), vectors(&sums[2]), vectors(&sums[3])];
            for (k, b) in scratch.b[..systolic.k].iter().enumerate() {
                let [low, high] = vectors(b);
                let step = |[left, right]: [__m256; 2], a: f32| {
                    [_mm256_fmadd_ps(_mm256_set1_ps(a), low, left), _mm256_fmadd_ps(_mm256_set1_ps(a), high, right)]
                };
                held = [step(held[0], a[0][k]), step(held[1], a[1][k]), step(held[2], a[2][k]), step(held[3], a[3][k])];
            }
            // SAFETY: as above.
            *sums = unsafe { std::mem::transmute::<[[__m256; 2]; 4], [[f32; 16]; 4]>(held) };
        }
        systolic.finish(enabled, file, scratch);
    }
}
