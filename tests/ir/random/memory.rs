//! Random loads, stores and atomics that stay in bounds and do not race.

use super::{INPUT_BYTES, Maker, SLOT_BYTES, Slot};
use ngenrs::DataType::{self, *};
use ngenrs::ir::*;

impl Maker {
    /// Its offset among a subgroup's.
    pub(super) fn new_slot(&mut self, dtype: DataType) -> i32 {
        self.slots.push(Slot { dtype, scale: None });
        (self.slots.len() as i32 - 1) * SLOT_BYTES as i32
    }

    pub(super) fn observe(&mut self, value: Value) {
        let value = if self.b[value].dtype == Bool { self.b.cast(U8, value) } else { value };
        let slot = self.new_slot(self.b[value].dtype);
        self.b.store_vector(value, Address::global(self.own).moved(slot));
    }

    fn perhaps_masked(&mut self, at: Address, length: u32) -> Address {
        if self.one_in(3) { at.masked(self.condition(length)) } else { at }
    }

    /// Addresses within a slot's size of `at`, one for each element and no two alike.
    fn distinct(&mut self, at: Address, dtype: DataType, length: u32) -> Address {
        let (iota, bytes) = (self.b.iota(length), dtype.bytes());
        let first =
            if self.rng.bool() { self.small(31, 1) } else { self.b.s32(self.rng.choice([0, 0, 1, 4, 16]).unwrap()) };
        let index = match self.rng.u32(..6) {
            0 => return at.moved((bytes * self.pick(&[0, 1, 2, 4, 8, 16])) as i32),
            1 => first,
            2 | 3 => self.b.add(iota, first),
            4 => self.b.mul(iota, 2),
            _ => self.b.xor(iota, first),
        };
        let index = if at.space == Space::Global && self.one_in(4) { self.b.cast(S64, index) } else { index };
        let offsets = self.b.mul(index, bytes);
        if self.one_in(4) { at.at(self.b.sub(offsets, 512)).moved(512) } else { at.at(offsets) }
    }

    /// Addresses within 16 elements of `at`, of which some may be alike.
    fn colliding(&mut self, at: Address, dtype: DataType, length: u32) -> Address {
        let index = self.small(15, length);
        let index = self.b.broadcast(index, length);
        at.at(self.b.mul(index, dtype.bytes()))
    }

    pub(super) fn load(&mut self, dtype: DataType, length: u32) -> Value {
        let at = Address::global(self.input).moved(64 * self.rng.u32(..(INPUT_BYTES - SLOT_BYTES) / 64) as i32);
        let at = match self.rng.u32(..8) {
            0 => self.colliding(at, dtype, length),
            1 | 2 => self.distinct(at, dtype, length),
            3 => {
                let (iota, limit) = (self.b.iota(length), self.rng.u32(..=length));
                at.masked(self.b.lt(iota, limit))
            }
            _ => at,
        };
        if self.one_in(12) {
            self.b.prefetch_vector(at, 64);
        }
        self.b.load_vector(dtype, length, at)
    }

    fn store_somewhere(&mut self, base: Address, dtype: DataType, length: u32) {
        let (value, to) = (self.exactly(dtype, length), self.distinct(base, dtype, length));
        let to = self.perhaps_masked(to, length);
        self.b.store_vector(value, to);
    }

    fn load_somewhere(&mut self, base: Address, dtype: DataType, length: u32) {
        let from =
            if self.one_in(3) { self.colliding(base, dtype, length) } else { self.distinct(base, dtype, length) };
        let from = self.perhaps_masked(from, length);
        let value = self.b.load_vector(dtype, length, from);
        self.keep(value);
    }

    pub(super) fn scatter(&mut self, length: u32) {
        let dtype = self.numeric_type();
        let slot = Address::global(self.own).moved(self.new_slot(dtype));
        self.store_somewhere(slot, dtype, length);
        if self.one_in(4) {
            self.b.fence();
        }
        self.load_somewhere(slot, dtype, length);
    }

    /// This subgroup's part of shared memory, with the same contents as a new slot. Divergent code cannot fill it.
    pub(super) fn shared_slot(&mut self) -> Value {
        let (base, four) = (self.b.mul(self.subgroup, SLOT_BYTES), self.b.f32(4.0));
        let fours = self.b.broadcast(four, 32);
        (0..SLOT_BYTES as i32).step_by(128).for_each(|at| self.b.store_vector(fours, Address::shared(base).moved(at)));
        base
    }

    pub(super) fn through_shared_memory(&mut self, length: u32) {
        if self.is_divergent {
            return self.scatter(length);
        }
        let (dtype, own) = (self.numeric_type(), self.shared_slot());
        self.store_somewhere(Address::shared(own), dtype, length);
        if self.may_vary {
            return self.load_somewhere(Address::shared(own), dtype, length);
        }
        let next = self.b.add(own, SLOT_BYTES);
        let next = self.b.rem(next, self.b.shared_bytes);
        self.b.barrier();
        self.load_somewhere(Address::shared(next), dtype, length);
        self.b.barrier();
    }

    pub(super) fn atomic(&mut self, length: u32) {
        use AtomicOp::*;
        let length = if self.is_divergent { self.length } else { length };
        let is_shared = !self.is_divergent && self.one_in(3);
        let dtype =
            if is_shared || length > 32 { self.pick(&[S32, U32, F32]) } else { self.pick(&[S32, U32, F32, S64, U64]) };
        let op = if dtype == F32 {
            self.pick(&[Add, Min, Max, Exchange, CompareExchange])
        } else {
            self.pick(AtomicOp::ALL)
        };
        // Sums of small whole floats do not depend on their order.
        let src = self.exactly(if dtype == F32 { S8 } else { dtype }, length);
        let src = self.b.cast(dtype, src);
        let collides = !matches!(op, Exchange | CompareExchange) && self.rng.bool();
        let slot = match is_shared {
            true => Address::shared(self.shared_slot()),
            false => Address::global(if collides { self.output } else { self.own }).moved(self.new_slot(dtype)),
        };
        let at = if collides { self.colliding(slot, dtype, length) } else { self.distinct(slot, dtype, length) };
        let at = self.perhaps_masked(at, length);
        let old = if op == CompareExchange {
            let (matches, four) = (self.condition(length), self.b.constant(dtype, 0x4080_0000_4080_0000));
            let expected = self.b.select(matches, four, 0);
            self.b.compare_exchange(at, expected, src)
        } else {
            self.b.atomic(op, at, src)
        };
        if !collides {
            self.keep(old);
        }
        if is_shared {
            self.load_somewhere(slot, dtype, length);
        }
    }
}
