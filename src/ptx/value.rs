//! Scalars and vectors. Element `i` is in register `i / 32` of lane `i % 32`, and a vector shorter than a warp repeats
//! along its lanes, so a scalar is just the shortest vector. Bits above a narrow element are unspecified.

use super::lanes::{LANES, Piece};
use super::writer::{Arg, LANE, Writer, define, emit};
use crate::error::{Result, unsupported};
use crate::ir::{BinaryOp, Builtin, Compare, Condition, Kernel, Pattern, Tile, UnaryOp, Value};
use crate::types::DataType::{self, *};

pub(super) fn constant_zero_bits(kernel: &Kernel) -> Vec<u32> {
    kernel.values.iter().map(|value| value.constant.map_or(0, u64::trailing_zeros)).collect()
}

/// The type that moves a value's register whole.
fn register_type(dtype: DataType) -> &'static str {
    match dtype {
        Bool => "pred",
        F32 | F64 => dtype.name(),
        S64 | U64 => "b64",
        _ => "b32",
    }
}

/// The type with which memory and parameters are read and written.
pub(super) fn memory_type(dtype: DataType) -> &'static str {
    match dtype {
        Tf32 => "b32",
        F16 | Bf16 => "b16",
        F8E5M2 | F8E4M3 | E8M0 => "u8",
        _ => dtype.name(),
    }
}

impl Writer<'_> {
    /// Calls `each` on every register of `dst`, with the matching ones of `sources`.
    pub fn each<const N: usize>(
        &mut self,
        dst: Value,
        sources: [Value; N],
        mut each: impl FnMut(&mut Self, Arg, [Arg; N]),
    ) {
        for index in self.register_indices(dst) {
            each(self, self.register(dst, index), sources.map(|source| self.register(source, index)));
        }
    }

    pub fn argument(&mut self, dst: Value, index: u32) {
        let (dst, parameter) = (self.value(dst), &self.kernel.parameters[index as usize]);
        emit!(self, "ld.param.{} {dst}, [arg_{index}]", memory_type(parameter.dtype));
    }

    pub fn builtin(&mut self, dst: Value, which: Builtin) -> Result<()> {
        let (dst, axes) = (self.value(dst), ["x", "y", "z"]);
        match which {
            Builtin::GroupId(axis) => emit!(self, "mov.u32 {dst}, %ctaid.{}", axes[usize::from(axis)]),
            Builtin::GroupCount(axis) => emit!(self, "mov.u32 {dst}, %nctaid.{}", axes[usize::from(axis)]),
            Builtin::SubgroupId => {
                let (thread, [x, y, z]) = (define!(self, word, "mov.u32", "%tid.x"), self.kernel.subgroup_grid());
                let mut warp = define!(self, word, "shr.u32", "{thread}, 5");
                for (axis, _, step) in [("y", y, x), ("z", z, x * y)].into_iter().filter(|outer| outer.1 > 1) {
                    let index = define!(self, word, "mov.u32", "%tid.{axis}");
                    warp = define!(self, word, "mad.lo.u32", "{index}, {step}, {warp}");
                }
                // The shuffle shows the assembler that all lanes agree, so it can use its uniform registers.
                emit!(self, "shfl.sync.idx.b32 {dst}, {warp}, 0, 31, -1");
            }
            _ => unsupported!("the Hopper back end has no {which:?}"),
        }
        Ok(())
    }

    /// The element that this lane holds in the first register of a vector this long.
    pub fn lane_element(&mut self, length: u32) -> Arg {
        define!(self, word, "and.b32", "{LANE}, {}", length.min(LANES) - 1)
    }

    pub fn iota(&mut self, dst: Value) {
        let element = self.lane_element(self.kernel[dst].length);
        for index in self.register_indices(dst) {
            emit!(self, "add.s32 {}, {element}, {}", self.register(dst, index), index * LANES);
        }
    }

    pub fn copy(&mut self, dst: Value, src: Value) {
        let (to, from) = (self.kernel[dst].dtype, self.kernel[src].dtype);
        self.each(dst, [src], |w, dst, [src]| match to {
            Bool => emit!(w, "mov.pred {dst}, {src}"),
            _ if to.bytes() == from.bytes() => emit!(w, "mov.b{} {dst}, {src}", 8 * to.bytes().max(4)),
            _ => emit!(w, "cvt.{to}.{from} {dst}, {src}"),
        });
    }

    pub fn unary(&mut self, dst: Value, op: UnaryOp, a: Value) {
        let dtype = self.kernel[dst].dtype;
        let (name, dtype) = match op {
            UnaryOp::Neg | UnaryOp::Abs => (op.name(), dtype.name()),
            UnaryOp::Not => ("not", register_type(dtype)),
            UnaryOp::Exp2 => ("ex2.approx", "f32"),
            UnaryOp::Log2 => ("lg2.approx", "f32"),
            UnaryOp::Recip => ("rcp.approx", "f32"),
            UnaryOp::Sqrt => ("sqrt.approx", "f32"),
            UnaryOp::Rsqrt => ("rsqrt.approx", "f32"),
            UnaryOp::Round => ("cvt.rni", "f32.f32"),
            UnaryOp::Trunc => ("cvt.rzi", "f32.f32"),
            UnaryOp::Floor => ("cvt.rmi", "f32.f32"),
            UnaryOp::Ceil => ("cvt.rpi", "f32.f32"),
        };
        self.each(dst, [a], |w, dst, [a]| emit!(w, "{name}.{dtype} {dst}, {a}"));
    }

    pub fn binary(&mut self, dst: Value, op: BinaryOp, a: Value, b: Value) -> Result<()> {
        let [left, right] = [a, b].map(|value| self.zero_bits[value.index()]);
        self.zero_bits[dst.index()] = match op {
            _ if self.kernel[dst].is_variable => 0,
            BinaryOp::Add | BinaryOp::Sub | BinaryOp::Min | BinaryOp::Max => left.min(right),
            BinaryOp::And => left.max(right),
            BinaryOp::Mul => (left + right).min(64),
            BinaryOp::Shl => (left + self.kernel[b].constant.map_or(0, |bits| bits as u32 % 32)).min(64),
            _ => 0,
        };
        self.register_indices(dst).try_for_each(|index| {
            let [to, a, b] = [dst, a, b].map(|value| self.register(value, index));
            self.arithmetic(op, self.kernel[dst].dtype, to, a, b)
        })
    }

    pub fn arithmetic(&mut self, op: BinaryOp, dtype: DataType, dst: Arg, a: Arg, b: Arg) -> Result<()> {
        use BinaryOp::*;
        let bits = 8 * dtype.bytes();
        let name = op.name().trim_end_matches("_index");
        match (op, dtype.is_float()) {
            // With a rounding mode, the assembler may not fuse a product into a sum.
            (Add | Sub | Mul | Div, true) => emit!(self, "{name}.rn.{dtype} {dst}, {a}, {b}"),
            (Add | Sub | Min | Max, _) => emit!(self, "{name}.{dtype} {dst}, {a}, {b}"),
            (And | Or | Xor, _) if dtype == Bool => emit!(self, "{name}.pred {dst}, {a}, {b}"),
            (And | Or | Xor, _) => emit!(self, "{name}.b{bits} {dst}, {a}, {b}"),
            (Shl | Shr | DivIndex | RemIndex | MulHigh, true) | (Div | Rem, _) => {
                unsupported!("the Hopper back end has no '{name}' of {dtype}")
            }
            (MulHigh, false) => emit!(self, "mul.hi.{dtype} {dst}, {a}, {b}"),
            (Mul, false) => emit!(self, "mul.lo.{dtype} {dst}, {a}, {b}"),
            (DivIndex | RemIndex, false) => emit!(self, "{name}.u{bits} {dst}, {a}, {b}"),
            (Shl | Shr, false) => {
                // The IR wraps a shift count, and PTX clamps it.
                let count = match b {
                    Arg::Integer(count) => Arg::Integer(count % u64::from(bits)),
                    _ => {
                        let low = define!(self, word, "cvt.u32.u{bits}", "{b}");
                        define!(self, word, "and.b32", "{low}, {}", bits - 1)
                    }
                };
                let kind = if op == Shl { "b" } else { &dtype.name()[..1] };
                emit!(self, "{name}.{kind}{bits} {dst}, {a}, {count}");
            }
        }
        Ok(())
    }

    /// `dst += a * b`
    pub fn multiply_add(&mut self, dtype: DataType, dst: Arg, [a, b]: [Arg; 2]) -> Result<()> {
        emit!(self, "{}.{dtype} {dst}, {a}, {b}, {dst}", if dtype.is_float() { "fma.rn" } else { "mad.lo" });
        Ok(())
    }

    /// Sets the predicate `dst` from the matching registers of a comparison's sides.
    pub fn compare(&mut self, dst: Arg, Condition(a, compare, b): Condition, index: u32) {
        let (dtype, a, b) = (self.kernel[a].dtype, self.register(a, index), self.register(b, index));
        match (dtype, compare) {
            // A bool is only ever compared with false.
            (Bool, Compare::Ne) => emit!(self, "mov.pred {dst}, {a}"),
            (Bool, _) => emit!(self, "not.pred {dst}, {a}"),
            (F32 | F64, Compare::Ne) => emit!(self, "setp.neu.{dtype} {dst}, {a}, {b}"),
            _ => emit!(self, "setp.{}.{dtype} {dst}, {a}, {b}", compare.name()),
        }
    }

    pub fn test(&mut self, dst: Value, condition: Condition) {
        self.register_indices(dst).for_each(|index| self.compare(self.register(dst, index), condition, index));
    }

    pub fn select(&mut self, dst: Value, mask: Value, a: Value, b: Value) {
        let dtype = register_type(self.kernel[dst].dtype);
        self.each(dst, [mask, a, b], |w, dst, [mask, a, b]| emit!(w, "selp.{dtype} {dst}, {a}, {b}, {mask}"));
    }

    pub fn any(&mut self, dst: Value, src: Value) {
        let either = define!(self, predicate, "or.pred", "{}, {}", self.register(src, 0), self.register(src, 1));
        emit!(self, "vote.sync.any.pred {}, {either}, -1", self.value(dst));
    }

    /// What `register` holds in the lane that `lane` names, modulo 32.
    pub fn shuffled(&mut self, register: Arg, dtype: DataType, lane: Arg) -> Arg {
        if dtype.bytes() < 8 {
            let word = define!(self, word, "mov.b32", "{register}");
            return define!(self, word, "shfl.sync.idx.b32", "{word}, {lane}, 31, -1");
        }
        let (whole, low, high) = (define!(self, wide, "mov.b64", "{register}"), self.word(), self.word());
        emit!(self, "mov.b64 {{{low}, {high}}}, {whole}");
        let [low, high] = [low, high].map(|half| self.shuffled(half, U32, lane));
        define!(self, wide, "mov.b64", "{{{low}, {high}}}")
    }

    /// In each lane, its entry of `table`, which repeats along the lanes.
    fn looked_up(&mut self, table: &[u8]) -> Arg {
        let element = self.lane_element(table.len() as u32);
        let (first, step) =
            (i32::from(table[0]), table.get(1).map_or(0, |&next| i32::from(next) - i32::from(table[0])));
        if (0..).zip(table).all(|(index, &entry)| i32::from(entry) == first + index * step) {
            return define!(self, word, "mad.lo.s32", "{element}, {step}, {first}");
        }
        let mut entries = Arg::Integer(0);
        for (start, four) in (0..).step_by(4).zip(table.chunks(4)) {
            let packed = four.iter().rev().fold(0u32, |packed, &entry| packed << 8 | u32::from(entry));
            let is_here = define!(self, predicate, "setp.ge.u32", "{element}, {start}");
            entries = define!(self, word, "selp.b32", "{packed}, {entries}, {is_here}");
        }
        let shift = define!(self, word, "shl.b32", "{element}, 3");
        let shift = define!(self, word, "and.b32", "{shift}, 24");
        define!(self, word, "bfe.u32", "{entries}, {shift}, 8")
    }

    pub fn permute_values(&mut self, dst: Value, a: Value, b: Value, pattern: Pattern) {
        let (kernel, dtype) = (self.kernel, self.kernel[dst].dtype);
        for (index, table) in (0..).zip(kernel.pattern(dst, pattern).chunks(LANES as usize)) {
            let (wanted, to, mut is_first) = (self.looked_up(table), self.register(dst, index), true);
            // Each source register that has any of these elements overrides those before it, from its first one on.
            for (source, start) in [(a, 0), (b, kernel[a].length)] {
                for part in self.register_indices(source) {
                    let elements = start + part * LANES..start + kernel[source].length.min((part + 1) * LANES);
                    if !table.iter().any(|&entry| elements.contains(&entry.into())) {
                        continue;
                    }
                    let lane = define!(self, word, "sub.s32", "{wanted}, {}", elements.start);
                    let (moved, bits) =
                        (self.shuffled(self.register(source, part), dtype, lane), 8 * dtype.bytes().max(4));
                    if std::mem::take(&mut is_first) {
                        emit!(self, "mov.b{bits} {to}, {moved}");
                    } else {
                        let is_here = define!(self, predicate, "setp.ge.s32", "{lane}, 0");
                        emit!(self, "selp.b{bits} {to}, {moved}, {to}, {is_here}");
                    }
                }
            }
        }
    }

    /// Where each lane keeps the element of `tile`'s row of 32 slots that has `slot`, and that slot's lane.
    fn slot_place(&self, tile: Tile, slot: u32) -> (Piece, u32) {
        let info = self.kernel[tile];
        let (slot, first_word) = (info.first_slot + slot, self.first_words[info.storage.index()]);
        (Piece::nth(first_word, slot / LANES, info.dtype.bytes()), slot % LANES)
    }

    pub fn read_tile(&mut self, dst: Value, tile: Tile, slot: u32) {
        let (length, dtype) = (self.kernel[dst].length, self.kernel[dst].dtype);
        for index in self.register_indices(dst) {
            let (piece, first_lane) = self.slot_place(tile, slot + index * LANES);
            let mut word = self.lowered(piece);
            if length < LANES {
                let element = self.lane_element(length);
                let lane = define!(self, word, "add.s32", "{element}, {first_lane}");
                word = self.shuffled(word, dtype, lane);
            }
            emit!(self, "mov.b{} {}, {word}", 8 * dtype.bytes().max(4), self.register(dst, index));
        }
    }

    pub fn write_tile(&mut self, tile: Tile, slot: u32, src: Value) {
        let (length, bits) = (self.kernel[src].length, 8 * self.kernel[tile].dtype.bytes());
        for index in self.register_indices(src) {
            let (Piece { word, byte }, first_lane) = self.slot_place(tile, slot + index * LANES);
            let (mut new, width) = (self.copied(self.register(src, index), bits / 8), bits.max(32));
            if bits < 32 {
                new = define!(self, word, "bfi.b32", "{new}, {word}, {}, {bits}", 8 * byte);
            }
            if length < LANES {
                let start = define!(self, word, "and.b32", "{LANE}, {}", LANES - length);
                let is_inside = define!(self, predicate, "setp.eq.u32", "{start}, {first_lane}");
                emit!(self, "selp.b{width} {new}, {new}, {word}, {is_inside}");
            }
            emit!(self, "mov.b{width} {word}, {new}");
        }
    }
}
