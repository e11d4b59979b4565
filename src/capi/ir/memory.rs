//! Vectors in global and shared memory, atomics and barriers.

use super::codes::{ngenrs_ir_atomic_op, read_type};
use super::{ngenrs_ir, ngenrs_ir_value, statement, value};
use crate::capi::boundary::ngenrs_status;
use crate::capi::enums::{Coded, ngenrs_type};
use crate::ir::{Address, Builder, Space};
use crate::types::DataType;

/// Where the elements of a vector lie. Each is at a multiple of its size. All fields but the first may be zero.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ngenrs_ir_address {
    /// A scalar: `u64` in global memory, `s32` in shared memory.
    pub base: ngenrs_ir_value,
    /// Bytes from the base: `s32`, or in global memory `s64`. A vector places each element. With a scalar or with none,
    /// the elements are a block, one after another.
    pub offsets: ngenrs_ir_value,
    /// Where these bools are false, memory is not touched and zero is read.
    pub mask: ngenrs_ir_value,
    /// A power of two that the caller promises to divide a block's address, beyond what the generator can prove.
    pub alignment: u32,
}

impl ngenrs_ir_address {
    fn get(self, b: &Builder) -> Address {
        let space = if b[self.base.get()].dtype == DataType::S32 { Space::Shared } else { Space::Global };
        let at = Address::new(space, self.base.get()).aligned(self.alignment.max(1));
        Address { offsets: self.offsets.optional(), mask: self.mask.optional(), ..at }
    }
}

/// The address of more shared memory, which follows what has been reserved so far.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_ir_reserve_shared(ir: Option<&mut ngenrs_ir>, bytes: u32) -> ngenrs_ir_value {
    value(ir, |b| {
        let offset = b.reserve_shared(bytes);
        Ok(b.s32(offset))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_ir_load(
    ir: Option<&mut ngenrs_ir>,
    element_type: ngenrs_type,
    length: u32,
    at: ngenrs_ir_address,
) -> ngenrs_ir_value {
    value(ir, |b| {
        let at = at.get(b);
        Ok(b.load_vector(read_type(element_type)?, length, at))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_ir_store(
    ir: Option<&mut ngenrs_ir>,
    at: ngenrs_ir_address,
    x: ngenrs_ir_value,
) -> ngenrs_status {
    statement(ir, |b| {
        let at = at.get(b);
        b.store_vector(x.get(), at)
    })
}

/// A hint for a power of two of bytes, up to 512, at a block or at each element.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_ir_prefetch(ir: Option<&mut ngenrs_ir>, at: ngenrs_ir_address, bytes: u32) -> ngenrs_status {
    statement(ir, |b| {
        let at = at.get(b);
        b.prefetch_vector(at, bytes)
    })
}

/// Gives what was there before.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_ir_atomic(
    ir: Option<&mut ngenrs_ir>,
    op: ngenrs_ir_atomic_op,
    at: ngenrs_ir_address,
    x: ngenrs_ir_value,
) -> ngenrs_ir_value {
    value(ir, |b| {
        let at = at.get(b);
        Ok(b.atomic(Coded::decode(op, "op")?, at, x.get()))
    })
}

/// Stores only where the memory has the expected bits, and gives what was there before.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_ir_compare_exchange(
    ir: Option<&mut ngenrs_ir>,
    at: ngenrs_ir_address,
    expected: ngenrs_ir_value,
    x: ngenrs_ir_value,
) -> ngenrs_ir_value {
    value(ir, |b| {
        let at = at.get(b);
        Ok(b.compare_exchange(at, expected.get(), x.get()))
    })
}

/// Makes the whole device see this subgroup's earlier accesses to global memory before its later ones.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_ir_fence(ir: Option<&mut ngenrs_ir>) -> ngenrs_status {
    statement(ir, |b| b.fence())
}

/// Waits for all subgroups of the work-group, and for their stores to shared memory.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_ir_barrier(ir: Option<&mut ngenrs_ir>) -> ngenrs_status {
    statement(ir, |b| b.barrier())
}
