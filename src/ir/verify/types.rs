//! The types, lengths and shapes that each operation takes.

use super::{MAX_TILE_SLOTS, Verdict, rule};
use crate::ir::*;
use crate::layout::Axis;
use crate::types::DataType::*;

const ONE_TYPE: &str = "its operands must have one type";
const NO_ARITHMETIC: &str = "e8m0 is only moved, compared and converted";
/// Keeps a coordinate plus a tile's extent within `s32`.
const MAX_OFFSET: u32 = 1 << 30;

pub(super) fn check(k: &Kernel, op: &Op) -> Verdict {
    match *op {
        Op::Argument { dst, index } => {
            let fits = k.parameters.get(index as usize).is_some_and(|parameter| k.is_scalar(dst, parameter.dtype));
            rule(fits, "it must be a scalar of its parameter's type")
        }
        Op::Builtin { dst, which } => {
            rule(!matches!(which, Builtin::GroupId(3..) | Builtin::GroupCount(3..)), "a launch has three dimensions")?;
            rule(k.is_scalar(dst, S32), "it gives an s32 scalar")
        }
        Op::Import { dst: value, .. } | Op::Export { src: value, .. } => k.check_stored(value),
        Op::Iota { dst } => k.check_elementwise(dst, &[]).and(rule(k[dst].dtype == S32, "it gives s32")),
        Op::Move { dst, src } => {
            let (to, from) = (k[dst].dtype, k[src].dtype);
            k.check_elementwise(dst, &[src])?;
            rule(to == from || to.is_int() && from.is_int(), "it converts only integers")
        }
        Op::Cast { dst, src } => k.check_elementwise(dst, &[src]),
        Op::Bitcast { dst, src } => {
            let (to, from) = (k[dst].dtype, k[src].dtype);
            k.check_elementwise(dst, &[src])?;
            rule(to.bytes() == from.bytes() && to != Bool && from != Bool, "it needs two numeric types of one size")
        }
        Op::Unary { dst, op, a } => {
            k.check_alike(dst, &[a])?;
            rule(k[a].dtype != E8M0, NO_ARITHMETIC)?;
            match op {
                UnaryOp::Exp2 | UnaryOp::Log2 | UnaryOp::Recip | UnaryOp::Sqrt | UnaryOp::Rsqrt
                    if k[a].dtype == F64 =>
                {
                    Err("it takes floats of at most 32 bits")
                }
                UnaryOp::Neg | UnaryOp::Abs => rule(k[a].dtype != Bool, "it takes numbers"),
                UnaryOp::Not => rule(!k[a].dtype.is_float(), "it takes integers or bools"),
                _ => rule(k[a].dtype.is_float(), "it takes floats"),
            }
        }
        Op::Binary { dst, op, a, b } => k.check_alike(dst, &[a, b]).and(check_binary(op, k[dst].dtype)),
        Op::Fma { dst, a, b, c } => {
            k.check_alike(dst, &[a, b, c]).and(rule(k[a].dtype.is_float(), "it takes floats"))?;
            rule(k[a].dtype != E8M0, NO_ARITHMETIC)
        }
        Op::Test { dst, condition } => {
            k.check_condition(condition)?;
            k.check_elementwise(dst, &[condition.0, condition.2]).and(rule(k[dst].dtype == Bool, "it gives bools"))
        }
        Op::Select { dst, mask, a, b } => {
            k.check_alike(dst, &[a, b]).and(k.check_elementwise(dst, &[mask]))?;
            rule(k[mask].dtype == Bool, "its mask must be of bools")
        }
        Op::Permute { dst, a, b, pattern } => {
            k.check_elementwise(dst, &[])?;
            rule(k[a].dtype == k[dst].dtype && k[b].dtype == k[dst].dtype, ONE_TYPE)?;
            let indices = k.patterns.get(pattern.0 as usize..).and_then(|rest| rest.get(..k[dst].length as usize));
            let fits = |index: &u8| u32::from(*index) < k[a].length + k[b].length;
            rule(indices.is_some_and(|indices| indices.iter().all(fits)), "an index lies past its sources")
        }
        Op::Shuffle { dst, src, index } => {
            k.check_elementwise(dst, &[index]).and(rule(k[src].dtype == k[dst].dtype, ONE_TYPE))?;
            rule(k[index].dtype == S32, "its index must be s32")
        }
        Op::Reduce { dst, op, src } => {
            rule(k.is_scalar(dst, k[src].dtype), "it gives a scalar of its operand's type")?;
            check_reduction(op, k[src].dtype)
        }
        Op::LoadVector { dst: value, from: at } | Op::StoreVector { src: value, to: at } => k.check_access(value, at),
        Op::PrefetchVector { at, bytes } => {
            k.check_address(at, at.offsets.iter().chain(&at.mask).map(|&value| k[value].length).max().unwrap_or(1))?;
            rule(bytes.is_power_of_two() && bytes <= MAX_PREFETCH_BYTES, "it takes a power of two of bytes, up to 512")
        }
        Op::Atomic { dst, op, at, src, expected } => {
            k.check_access(src, at)?;
            let is_like = |value: &Value| (k[*value].dtype, k[*value].length) == (k[src].dtype, k[src].length);
            rule(dst.iter().chain(&expected).all(is_like), "its operands must have one type and one length")?;
            rule(expected.is_some() == (op == AtomicOp::CompareExchange), "compare_exchange alone expects a value")?;
            match k[src].dtype {
                S32 | U32 => Ok(()),
                S64 | U64 => rule(at.space == Space::Global, "64-bit atomics need global memory"),
                F32 => rule(!matches!(op, AtomicOp::And | AtomicOp::Or | AtomicOp::Xor), "it takes integers"),
                _ => Err("it takes f32, or integers of 32 or 64 bits"),
            }
        }
        Op::Loop { counter, start, end, step } => {
            rule([counter, start, end, step].iter().all(|&bound| k[bound].dtype == S32), "loops count in s32")?;
            rule(!k[counter].is_variable, "its counter cannot be a variable")?;
            rule(k[step].constant.is_none_or(|step| step as i32 > 0), "its step must be positive")?;
            k.check_elementwise(counter, &[start, end, step])
        }
        Op::If(condition) | Op::Do(condition) => k.check_condition(condition),
        Op::Fence | Op::EndLoop | Op::While | Op::EndWhile | Op::Else | Op::EndIf | Op::Barrier => Ok(()),

        Op::ReadTile { dst: value, src: tile, slot } | Op::WriteTile { dst: tile, slot, src: value } => {
            k.check_elementwise(value, &[]).and(rule(k[value].dtype == k[tile].dtype, ONE_TYPE))?;
            let (TileInfo { layout, first_slot, .. }, length) = (k[tile], k[value].length);
            let is_used = |slot| layout.slot(layout.position(slot)) == slot;
            let is_inside = slot.saturating_add(length) <= layout.span()
                && (layout.span() == layout.elements() || (slot..slot + length).all(is_used));
            rule(is_inside, "each slot of the run must hold an element of the tile")?;
            rule((first_slot + slot).is_multiple_of(length), "the run must start at a multiple of its length")
        }
        Op::ReduceTile { dst, op, src } => {
            let is_widened = matches!((k[dst].dtype, k[src].dtype), (S32, S8 | U8));
            rule(k[dst].dtype == k[src].dtype || is_widened, ONE_TYPE).and(k.check_extents(dst, src))?;
            check_reduction(op, k[dst].dtype)
        }
        Op::Fill { dst, value } => k.check_sources(dst, &[Source::Scalar(value)]),
        Op::Convert { dst, src } => k.check_extents(src, dst),
        Op::Map { dst, op, a, b } => k.check_sources(dst, &[a, b]).and(check_binary(op, k[dst].dtype)),
        Op::Accumulate { dst, a, b } => k.check_sources(dst, &[a, b]).and(check_binary(BinaryOp::Add, k[dst].dtype)),
        Op::Affine { dst, a, b, c } => {
            let (dtype, shape) = (k[dst].dtype, k[dst].layout.shape());
            rule(dtype == S32 || dtype.is_float(), "it gives floats or s32")?;
            [Some(a), b, c].into_iter().flatten().try_for_each(|source| {
                let (from, divides) = match source {
                    Source::Scalar(value) => (k[value].dtype, k[value].length == 1),
                    Source::Tile(tile) => {
                        let small = k[tile].layout.shape();
                        (k[tile].dtype, Axis::BOTH.iter().all(|&axis| shape[axis].is_multiple_of(small[axis])))
                    }
                };
                rule(divides, "its operands are scalars, or tiles whose extents divide the result's")?;
                rule(from != Bool && (dtype != S32 || from.is_int()), "it takes numbers, and integers for s32")
            })
        }
        Op::Mma { acc, a, b } => {
            let [[m, n], [a_m, a_k], [b_k, b_n]] = [acc, a, b].map(|tile| k[tile].layout.shape());
            rule((m, a_k, n) == (a_m, b_k, b_n), "a product needs shapes m×n, m×k and k×n")?;
            rule(k[acc].storage != k[a].storage && k[acc].storage != k[b].storage, "its sum needs its own registers")?;
            let fits = match [acc, a, b].map(|tile| k[tile].dtype) {
                [F32, a @ (F32 | Tf32 | F16 | Bf16 | F4E2M1), b] => a == b,
                [F32, a, b] => a.is_f8() && b.is_f8(),
                types => matches!(types, [S32, S8 | U8, S8 | U8 | S4 | U4] | [S32, S16, S16] | [F64, F64, F64]),
            };
            rule(
                fits,
                "it multiplies f64 into f64, 8-bit floats or others of one type into f32, or bytes or s16 into s32",
            )
        }
        Op::ScaledMma { acc, a, b, scales } => {
            check(k, &Op::Mma { acc, a, b }).and(rule(k[acc].dtype == F32, "it sums in f32"))?;
            [(a, Axis::Col), (b, Axis::Row)].into_iter().zip(scales).try_for_each(|((factor, along_k), scales)| {
                let Some(scales) = scales else { return Ok(()) };
                let ([whole, groups], across) = ([factor, scales].map(|tile| k[tile].layout.shape()), along_k.other());
                let fits =
                    whole[along_k].is_multiple_of(groups[along_k]) && [1, whole[across]].contains(&groups[across]);
                rule(k[scales].dtype == E8M0 && k[scales].storage != k[acc].storage, "its scales are tiles of e8m0")?;
                rule(fits, "scales go with each line of a factor or with all, and with equal parts of k")
            })
        }
        Op::Load { dst: tile, from: place } | Op::Store { src: tile, to: place } => k
            .check_place(place)
            .and(rule(k[place.view].dtype == k[tile].dtype, "a tile and its view must have one type")),
        Op::Prefetch { at, shape } => {
            let elements = u64::from(shape[0]) * u64::from(shape[1]);
            k.check_place(at).and(rule((1..=MAX_TILE_SLOTS.into()).contains(&elements), "its shape must be a tile's"))
        }
        Op::LoadShared { address, offset, .. } | Op::StoreShared { address, offset, .. } => {
            let is_address = k.is_scalar(address, S32) || k.is_scalar(address, U64);
            rule(is_address && offset < MAX_OFFSET, "a shared address is an s32 scalar, and a global one a u64")
        }
        Op::Hopper(op) => {
            if let Some(place) = op.place() {
                k.check_place(place)?;
            }
            op.check(k)
        }
    }
}

fn check_binary(op: BinaryOp, dtype: DataType) -> Verdict {
    use BinaryOp::*;
    rule(dtype != E8M0, NO_ARITHMETIC)?;
    match op {
        Add | Sub | Mul | Div | Min | Max => rule(dtype != Bool, "it takes numbers"),
        And | Or | Xor => rule(!dtype.is_float(), "it takes integers or bools"),
        Rem | Shl | Shr | DivIndex | RemIndex => rule(dtype.is_int(), "it takes integers"),
        MulHigh => rule(dtype == U32, "it takes u32"),
    }
}

fn check_reduction(op: BinaryOp, dtype: DataType) -> Verdict {
    rule(op.commutes() && op != BinaryOp::MulHigh, "it combines by add, mul, min, max, and, or or xor")?;
    check_binary(op, dtype)
}

impl Kernel {
    pub(in crate::ir) fn is_scalar(&self, value: Value, dtype: DataType) -> bool {
        (self[value].dtype, self[value].length) == (dtype, 1)
    }

    fn check_lengths(&self, length: u32, operands: &[Value]) -> Verdict {
        const _: () = assert!(MAX_LENGTH == 64);
        rule(length.is_power_of_two() && length <= MAX_LENGTH, "a vector's length is a power of two up to 64")?;
        rule(
            operands.iter().all(|&value| [1, length].contains(&self[value].length)),
            "its vectors must have one length",
        )
    }

    fn check_elementwise(&self, dst: Value, operands: &[Value]) -> Verdict {
        let has_bytes = |value: &Value| self[*value].dtype.bits() >= 8;
        rule(has_bytes(&dst) && operands.iter().all(has_bytes), "a value's elements are whole bytes")?;
        self.check_lengths(self[dst].length, operands)
    }

    fn check_alike(&self, dst: Value, operands: &[Value]) -> Verdict {
        rule(operands.iter().all(|&value| self[value].dtype == self[dst].dtype), ONE_TYPE)?;
        self.check_elementwise(dst, operands)
    }

    fn check_condition(&self, Condition(a, compare, b): Condition) -> Verdict {
        rule(self[a].dtype == self[b].dtype, "a condition is a bool, or compares two values of one type")?;
        rule(self[a].dtype != Bool || matches!(compare, Compare::Eq | Compare::Ne), "bools have no order")?;
        self.check_elementwise(if self[a].length < self[b].length { b } else { a }, &[a, b])
    }

    fn check_stored(&self, value: Value) -> Verdict {
        self.check_elementwise(value, &[]).and(rule(self[value].dtype != Bool, "it cannot move bools"))
    }

    fn check_access(&self, value: Value, at: Address) -> Verdict {
        self.check_stored(value).and(self.check_address(at, self[value].length))
    }

    fn check_address(&self, Address { space, base, offsets, alignment, mask, .. }: Address, length: u32) -> Verdict {
        let offset_type = offsets.map_or(S32, |offsets| self[offsets].dtype);
        match space {
            Space::Global => rule(
                self.is_scalar(base, U64) && matches!(offset_type, S32 | S64),
                "a global address has a u64 scalar base, and s32 or s64 offsets",
            ),
            Space::Shared => rule(
                self.is_scalar(base, S32) && offset_type == S32,
                "a shared address has an s32 scalar base, and s32 offsets",
            ),
        }?;
        rule(alignment.is_power_of_two(), "an alignment is a power of two")?;
        rule(mask.is_none_or(|mask| self[mask].dtype == Bool), "its mask must be of bools")?;
        self.check_lengths(length, &[offsets.unwrap_or(base), mask.unwrap_or(base)])
    }

    fn check_place(&self, Place { view, origin, offset }: Place) -> Verdict {
        let Matrix { address, stride, extent, .. } = self[view];
        let is_typed = (self.is_scalar(address, U64) || self.is_scalar(address, S32))
            && self.is_scalar(stride, U64)
            && extent.iter().all(|&extent| self.is_scalar(extent, S32));
        rule(is_typed, "a view is made of scalars: a u64 or s32 address, s32 extents and a u64 stride")?;
        let is_fixed = [address, stride, extent[0], extent[1]].iter().all(|&value| !self[value].is_variable);
        rule(is_fixed, "a view cannot be made of variables")?;
        rule(origin.iter().all(|&at| self.is_scalar(at, S32)), "coordinates are s32 scalars")?;
        let is_negative = |&at: &Value| self[at].constant.is_some_and(|at| (at as i32) < 0);
        rule(!origin.iter().any(is_negative), "coordinates cannot be negative")?;
        rule(offset.iter().all(|&offset| offset < MAX_OFFSET), "a constant offset is below 2^30")
    }

    fn check_extents(&self, small: Tile, large: Tile) -> Verdict {
        let [small, large] = [small, large].map(|tile| self[tile].layout.shape());
        let fits = |axis: Axis| small[axis] == large[axis] || small[axis] == 1;
        rule(Axis::BOTH.into_iter().all(fits), "along each axis its tiles have one extent, or the smaller has 1")
    }

    fn check_sources(&self, dst: Tile, sources: &[Source]) -> Verdict {
        let TileInfo { dtype, layout, .. } = self[dst];
        let matches = |source: &Source| match *source {
            Source::Tile(tile) => (self[tile].dtype, self[tile].layout) == (dtype, layout),
            Source::Scalar(value) => self.is_scalar(value, dtype),
        };
        rule(sources.iter().all(matches), "its operands are scalars or tiles of one type and one layout")
    }
}
