//! Loads, stores, prefetches and atomics of vectors. A lane moves its own element, and the warp's accesses coalesce.

use super::lanes::LANES;
use super::value::memory_type;
use super::writer::{Arg, LANE, SHARED, Writer, define, emit};
use crate::ir::{Address, AtomicOp, Space, Value};

pub const CACHE_LINE_BYTES: u32 = 128;

impl Writer<'_> {
    /// This lane's address for a register of a vector whose elements, if they are a block, lie `spacing` bytes apart.
    fn lane_address(&mut self, at: &Address, index: u32, length: u32, spacing: u32) -> Arg {
        let (base, displacement) = (self.value(at.base), at.displacement);
        let (offset, is_wide) = match at.offsets {
            Some(offsets) => (self.register(offsets, index), self.kernel[offsets].dtype.bytes() == 8),
            None => {
                let element = self.lane_element(length);
                (define!(self, word, "mad.lo.s32", "{element}, {spacing}, {}", index * LANES * spacing), false)
            }
        };
        if at.space == Space::Shared {
            let sum = define!(self, word, "add.s32", "{SHARED}, {base}");
            let sum = define!(self, word, "add.s32", "{sum}, {offset}");
            return define!(self, word, "add.s32", "{sum}, {displacement}");
        }
        let offset = if is_wide { offset } else { define!(self, wide, "cvt.s64.s32", "{offset}") };
        let sum = define!(self, wide, "add.s64", "{offset}, {base}");
        define!(self, wide, "add.s64", "{sum}, {displacement}")
    }

    /// The lanes that take part. With `once`, those that only repeat an element do not.
    fn guard(&mut self, at: &Address, index: u32, once: Option<u32>) -> Arg {
        let mask = at.mask.map_or(Arg::Integer(1), |mask| self.register(mask, index));
        let mask = define!(self, predicate, "mov.pred", "{mask}");
        match once {
            Some(length) if length < LANES => define!(self, predicate, "setp.lt.and.u32", "{LANE}, {length}, {mask}"),
            _ => mask,
        }
    }

    /// Lanes may drift apart, and only this orders one's accesses with another's.
    fn converge(&mut self) {
        emit!(self, "bar.warp.sync -1");
    }

    fn clear_unless_all_lanes_write(&mut self, at: &Address, register: Arg, bytes: u32) {
        if at.mask.is_some() {
            emit!(self, "mov.b{} {register}, 0", 8 * bytes.max(4));
        }
    }

    pub fn load_vector(&mut self, dst: Value, from: Address) {
        let (dtype, length) = (self.kernel[dst].dtype, self.kernel[dst].length);
        for index in self.register_indices(dst) {
            let (address, guard) =
                (self.lane_address(&from, index, length, dtype.bytes()), self.guard(&from, index, None));
            let register = self.register(dst, index);
            self.clear_unless_all_lanes_write(&from, register, dtype.bytes());
            emit!(self, "@{guard} ld.{}.{} {register}, [{address}]", from.space.name(), memory_type(dtype));
        }
    }

    pub fn store_vector(&mut self, src: Value, to: Address) {
        let (dtype, length) = (self.kernel[src].dtype, self.kernel[to.offsets.unwrap_or(src)].length);
        self.converge();
        for index in 0..length.div_ceil(LANES) {
            let (address, guard) =
                (self.lane_address(&to, index, length, dtype.bytes()), self.guard(&to, index, Some(length)));
            emit!(
                self,
                "@{guard} st.{}.{} [{address}], {}",
                to.space.name(),
                memory_type(dtype),
                self.register(src, index)
            );
        }
        self.converge();
    }

    pub fn prefetch_vector(&mut self, at: Address, bytes: u32) {
        let lines = 1 << (bytes / CACHE_LINE_BYTES).clamp(1, LANES).ilog2();
        let length = at.offsets.map_or(lines, |offsets| self.kernel[offsets].length);
        for index in (0..length.div_ceil(LANES)).filter(|_| at.space == Space::Global) {
            let (address, guard) =
                (self.lane_address(&at, index, length, CACHE_LINE_BYTES), self.guard(&at, index, None));
            emit!(self, "@{guard} prefetch.global.L2 [{address}]");
        }
    }

    pub fn atomic(&mut self, dst: Option<Value>, op: AtomicOp, at: Address, src: Value, expected: Option<Value>) {
        let (dtype, length) = (self.kernel[src].dtype, self.kernel[at.offsets.unwrap_or(src)].length);
        let (name, kind) = match op {
            AtomicOp::Add => ("add", "u"),
            AtomicOp::Min | AtomicOp::Max => (op.name(), &dtype.name()[..1]),
            AtomicOp::And | AtomicOp::Or | AtomicOp::Xor => (op.name(), "b"),
            AtomicOp::Exchange => ("exch", "b"),
            AtomicOp::CompareExchange => ("cas", "b"),
        };
        let bits = 8 * dtype.bytes();
        self.converge();
        for index in 0..length.div_ceil(LANES) {
            let (address, guard) =
                (self.lane_address(&at, index, length, dtype.bytes()), self.guard(&at, index, Some(length)));
            let mut old = if bits == 64 { self.wide() } else { self.word() };
            self.clear_unless_all_lanes_write(&at, old, dtype.bytes());
            let expected = expected.map_or(String::new(), |expected| format!("{}, ", self.register(expected, index)));
            emit!(
                self,
                "@{guard} atom.{}.{name}.{kind}{bits} {old}, [{address}], {expected}{}",
                at.space.name(),
                self.register(src, index)
            );
            let Some(dst) = dst else { continue };
            if length < LANES {
                let lane = self.lane_element(length);
                old = self.shuffled(old, dtype, lane);
            }
            emit!(self, "mov.b{bits} {}, {old}", self.register(dst, index));
        }
        self.converge();
    }

    pub fn fence(&mut self) {
        self.converge();
        emit!(self, "fence.sc.gpu");
        self.converge();
    }
}
