//! Loads, stores and atomics.

use super::modifier::{NGENRS_END_OF_THREAD, ngenrs_modifier, read_modifier};
use super::operand::{NGENRS_UD, ngenrs_xe_operand};
use super::{ngenrs_asm, step};
use crate::capi::boundary::{ngenrs_status, output, sized};
use crate::capi::enums::Coded;
use crate::capi::target::{ngenrs_target, read_target};
use crate::error::{Result, invalid};
use crate::xe::asm::{Generator, SendDesc, Shape};
use crate::xe::isa::message::*;
use crate::xe::isa::{File, Inst, Operand};
use std::mem::MaybeUninit;

/// What a message does. An atomic returns the old values if it has a destination.
pub type ngenrs_operation = u32;
/// With a null destination, a prefetch.
pub const NGENRS_LOAD: ngenrs_operation = 1;
pub const NGENRS_PREFETCH: ngenrs_operation = 2;
pub const NGENRS_STORE: ngenrs_operation = 3;
pub const NGENRS_ATOMIC_INC: ngenrs_operation = 4;
pub const NGENRS_ATOMIC_DEC: ngenrs_operation = 5;
pub const NGENRS_ATOMIC_LOAD: ngenrs_operation = 6;
pub const NGENRS_ATOMIC_STORE: ngenrs_operation = 7;
pub const NGENRS_ATOMIC_ADD: ngenrs_operation = 8;
pub const NGENRS_ATOMIC_SUB: ngenrs_operation = 9;
pub const NGENRS_ATOMIC_IMIN: ngenrs_operation = 10;
pub const NGENRS_ATOMIC_IMAX: ngenrs_operation = 11;
pub const NGENRS_ATOMIC_UMIN: ngenrs_operation = 12;
pub const NGENRS_ATOMIC_UMAX: ngenrs_operation = 13;
pub const NGENRS_ATOMIC_CMPWR: ngenrs_operation = 14;
pub const NGENRS_ATOMIC_FADD: ngenrs_operation = 15;
pub const NGENRS_ATOMIC_FSUB: ngenrs_operation = 16;
pub const NGENRS_ATOMIC_FMIN: ngenrs_operation = 17;
pub const NGENRS_ATOMIC_FMAX: ngenrs_operation = 18;
pub const NGENRS_ATOMIC_FCMPWR: ngenrs_operation = 19;
pub const NGENRS_ATOMIC_AND: ngenrs_operation = 20;
pub const NGENRS_ATOMIC_OR: ngenrs_operation = 21;
pub const NGENRS_ATOMIC_XOR: ngenrs_operation = 22;
pub const NGENRS_ATOMIC_BFADD: ngenrs_operation = 23;
pub const NGENRS_ATOMIC_BFSUB: ngenrs_operation = 24;
pub const NGENRS_ATOMIC_BFMIN: ngenrs_operation = 25;
pub const NGENRS_ATOMIC_BFMAX: ngenrs_operation = 26;
pub const NGENRS_ATOMIC_BFCMPWR: ngenrs_operation = 27;
pub const NGENRS_ATOMIC_REVSUB: ngenrs_operation = 28;
pub const NGENRS_ATOMIC_PREDEC: ngenrs_operation = 29;

impl Coded for AtomicOp {
    const C_NAME: &'static str = "ngenrs_operation";
    const VALUES: &'static [(u32, Self)] = &[
        (NGENRS_ATOMIC_INC, Self::Increment),
        (NGENRS_ATOMIC_DEC, Self::Decrement),
        (NGENRS_ATOMIC_LOAD, Self::Load),
        (NGENRS_ATOMIC_STORE, Self::Store),
        (NGENRS_ATOMIC_ADD, Self::Add),
        (NGENRS_ATOMIC_SUB, Self::Sub),
        (NGENRS_ATOMIC_IMIN, Self::SignedMin),
        (NGENRS_ATOMIC_IMAX, Self::SignedMax),
        (NGENRS_ATOMIC_UMIN, Self::UnsignedMin),
        (NGENRS_ATOMIC_UMAX, Self::UnsignedMax),
        (NGENRS_ATOMIC_CMPWR, Self::CompareExchange),
        (NGENRS_ATOMIC_FADD, Self::FloatAdd),
        (NGENRS_ATOMIC_FSUB, Self::FloatSub),
        (NGENRS_ATOMIC_FMIN, Self::FloatMin),
        (NGENRS_ATOMIC_FMAX, Self::FloatMax),
        (NGENRS_ATOMIC_FCMPWR, Self::FloatCompareExchange),
        (NGENRS_ATOMIC_AND, Self::And),
        (NGENRS_ATOMIC_OR, Self::Or),
        (NGENRS_ATOMIC_XOR, Self::Xor),
        (NGENRS_ATOMIC_BFADD, Self::BfloatAdd),
        (NGENRS_ATOMIC_BFSUB, Self::BfloatSub),
        (NGENRS_ATOMIC_BFMIN, Self::BfloatMin),
        (NGENRS_ATOMIC_BFMAX, Self::BfloatMax),
        (NGENRS_ATOMIC_BFCMPWR, Self::BfloatCompareExchange),
        (NGENRS_ATOMIC_REVSUB, Self::ReverseSub),
        (NGENRS_ATOMIC_PREDEC, Self::PreDecrement),
    ];
}

/// What a message's addresses mean.
pub type ngenrs_space = u32;
pub const NGENRS_A64: ngenrs_space = 0;
pub const NGENRS_A32: ngenrs_space = 1;
pub const NGENRS_SLM: ngenrs_space = 2;
/// Offsets into the buffer at an index of the binding table.
pub const NGENRS_SURFACE: ngenrs_space = 3;
/// On Xe3P: 32-bit offsets from a base in s0.
pub const NGENRS_A64_UNSIGNED_OFFSETS: ngenrs_space = 4;
pub const NGENRS_A64_SIGNED_OFFSETS: ngenrs_space = 5;

/// A kind of message. The first three go to the load/store cache (LSC), and the others are legacy ones.
pub type ngenrs_message_kind = u32;
/// `count` elements at each lane's address, or with `NGENRS_TRANSPOSE` at one address.
pub const NGENRS_SCATTERED: ngenrs_message_kind = 0;
/// Of the four dwords at each lane's address, those whose bits are set in `count`.
pub const NGENRS_CHANNELS: ngenrs_message_kind = 1;
pub const NGENRS_BLOCK_2D: ngenrs_message_kind = 2;
pub const NGENRS_SCATTERED_BYTES: ngenrs_message_kind = 3;
pub const NGENRS_SCATTERED_WORD: ngenrs_message_kind = 4;
pub const NGENRS_SCATTERED_DWORDS: ngenrs_message_kind = 5;
pub const NGENRS_SCATTERED_QWORDS: ngenrs_message_kind = 6;
/// As `NGENRS_CHANNELS`.
pub const NGENRS_SURFACE_DWORDS: ngenrs_message_kind = 7;
pub const NGENRS_OWORDS: ngenrs_message_kind = 8;
pub const NGENRS_ALIGNED_OWORDS: ngenrs_message_kind = 9;
pub const NGENRS_HWORDS: ngenrs_message_kind = 10;

/// The size of an LSC message's element.
pub type ngenrs_data_size = u32;
pub const NGENRS_D8: ngenrs_data_size = 1;
pub const NGENRS_D16: ngenrs_data_size = 2;
pub const NGENRS_D32: ngenrs_data_size = 3;
pub const NGENRS_D64: ngenrs_data_size = 4;
/// A byte in memory, and a dword in registers.
pub const NGENRS_D8U32: ngenrs_data_size = 5;
pub const NGENRS_D16U32: ngenrs_data_size = 6;

impl Coded for DataSize {
    const C_NAME: &'static str = "ngenrs_data_size";
    const VALUES: &'static [(u32, Self)] = &[
        (NGENRS_D8, Self::D8),
        (NGENRS_D16, Self::D16),
        (NGENRS_D32, Self::D32),
        (NGENRS_D64, Self::D64),
        (NGENRS_D8U32, Self::D8U32),
        (NGENRS_D16U32, Self::D16U32),
    ];
}

/// What is known of how a message's data is used.
pub type ngenrs_cache_hint = u32;
pub const NGENRS_HINT_NONE: ngenrs_cache_hint = 0;
pub const NGENRS_HINT_LOAD_ONCE: ngenrs_cache_hint = 1;
pub const NGENRS_HINT_HARDWARE_DEFAULT: ngenrs_cache_hint = 2;

impl Coded for CacheHint {
    const C_NAME: &'static str = "ngenrs_cache_hint";
    const VALUES: &'static [(u32, Self)] = &[
        (NGENRS_HINT_NONE, Self::None),
        (NGENRS_HINT_LOAD_ONCE, Self::LoadOnce),
        (NGENRS_HINT_HARDWARE_DEFAULT, Self::HardwareDefault),
    ];
}

/// Bits of a message's `options`.
pub const NGENRS_TRANSPOSE: u32 = 1;
pub const NGENRS_VNNI: u32 = 2;
/// For `ngenrs_access` alone.
pub const NGENRS_OVERFETCH: u32 = 4;
pub const NGENRS_NONCOHERENT: u32 = 8;
pub const NGENRS_HAS_BASE: u32 = 16;
/// For `ngenrs_send` alone. With neither of the last two, it goes to the load/store cache from XeHPC on.
pub const NGENRS_2D: u32 = 32;
pub const NGENRS_LSC: u32 = 64;
pub const NGENRS_LEGACY: u32 = 128;

/// A message, as the hardware has it. A field that a kind does not use is 0.
#[repr(C)]
pub struct ngenrs_access {
    pub struct_size: usize,
    pub operation: ngenrs_operation,
    pub space: ngenrs_space,
    pub surface: u32,
    pub kind: ngenrs_message_kind,
    pub size: ngenrs_data_size,
    /// Elements, or 2D blocks side by side.
    pub count: u32,
    /// Of a 2D block, in elements.
    pub width: u32,
    pub height: u32,
    /// The descriptor's four bits, as nGEN's `CacheSettingsLSC` has them.
    pub cache: u32,
    pub options: u32,
    /// From Xe2: bytes to add to each address, or elements and lines to add to a 2D block's x and y.
    pub offset: [i32; 2],
    /// On Xe3P: the bytes that each address counts, or 0; and the qword of s0 to add to it.
    pub scale: u32,
    pub base: u32,
}

/// A message, as oneDNN's `send_t` describes it. Its cache setting follows from its hint and the generation.
#[repr(C)]
pub struct ngenrs_send {
    pub struct_size: usize,
    pub operation: ngenrs_operation,
    /// `NGENRS_A64` or `NGENRS_SLM`.
    pub space: ngenrs_space,
    /// 1, 2, 4 or 8 for a scattered or 2D message, and 16 or 32 for a block.
    pub element_bytes: u32,
    /// Elements, or 2D blocks side by side.
    pub count: u32,
    pub width: u32,
    pub height: u32,
    pub cache_hint: ngenrs_cache_hint,
    pub options: u32,
}

fn read_operation(code: ngenrs_operation, has_dst: bool) -> Result<Operation> {
    Ok(match code {
        NGENRS_LOAD if has_dst => Operation::Load,
        NGENRS_LOAD | NGENRS_PREFETCH => Operation::Prefetch,
        NGENRS_STORE => Operation::Store,
        _ => Operation::Atomic { op: AtomicOp::decode(code, "the message's operation")?, returns: has_dst },
    })
}

fn read_space(code: ngenrs_space, surface: u32) -> Result<Space> {
    Ok(match code {
        NGENRS_A64 => Space::A64,
        NGENRS_A32 => Space::A32,
        NGENRS_SLM => Space::Slm,
        NGENRS_SURFACE => Space::Surface(byte(surface, "surface")?),
        NGENRS_A64_UNSIGNED_OFFSETS => Space::UnsignedOffsets,
        NGENRS_A64_SIGNED_OFFSETS => Space::SignedOffsets,
        _ => invalid!("the message's space is {code}, which is not a known ngenrs_space"),
    })
}

fn byte(number: u32, name: &str) -> Result<u8> {
    u8::try_from(number).or_else(|_| invalid!("the message's {name} is {number}, which is out of range"))
}

fn check_options(options: u32, allowed: u32) -> Result<()> {
    match options & !allowed {
        0 => Ok(()),
        extra => invalid!("the message has the options {extra:#x}, which its kind does not take"),
    }
}

fn read_block(element_bytes: u32, [width, height, count]: [u32; 3], options: u32) -> Result<Block> {
    let kind = match options & (NGENRS_TRANSPOSE | NGENRS_VNNI) {
        0 => BlockKind::Plain,
        NGENRS_TRANSPOSE => BlockKind::Transposed,
        NGENRS_VNNI => BlockKind::Vnni,
        _ => invalid!("a 2D block message cannot be both transposed and VNNI"),
    };
    Ok(Block { kind, element_bytes, width, height, count })
}

impl ngenrs_access {
    fn data(&self) -> Result<Data> {
        let (count, size) = (self.count, || DataSize::decode(self.size, "the message's size"));
        let layouts = match self.kind {
            NGENRS_SCATTERED => NGENRS_TRANSPOSE,
            NGENRS_BLOCK_2D => NGENRS_TRANSPOSE | NGENRS_VNNI,
            _ => 0,
        };
        check_options(self.options, layouts | NGENRS_OVERFETCH | NGENRS_NONCOHERENT | NGENRS_HAS_BASE)?;
        Ok(match self.kind {
            NGENRS_SCATTERED if self.options & NGENRS_TRANSPOSE != 0 => Data::Contiguous(size()?, count),
            NGENRS_SCATTERED => Data::Scattered(size()?, count),
            NGENRS_CHANNELS if self.size == 0 || self.size == NGENRS_D32 => Data::Channels(byte(count, "mask")?),
            NGENRS_CHANNELS => invalid!("a message with a channel mask moves dwords"),
            NGENRS_BLOCK_2D if self.size >= NGENRS_D8U32 => invalid!("a 2D block message cannot widen its elements"),
            NGENRS_BLOCK_2D => {
                Data::Block2d(read_block(size()?.memory_bytes(), [self.width, self.height, count], self.options)?)
            }
            NGENRS_SCATTERED_BYTES => Data::ScatteredBytes(count),
            NGENRS_SCATTERED_WORD => Data::ScatteredWord,
            NGENRS_SCATTERED_DWORDS => Data::ScatteredDwords(count),
            NGENRS_SCATTERED_QWORDS => Data::ScatteredQwords(count),
            NGENRS_SURFACE_DWORDS => Data::SurfaceDwords(byte(count, "mask")?),
            NGENRS_OWORDS => Data::Owords(count),
            NGENRS_ALIGNED_OWORDS => Data::DwordAlignedOwords(count),
            NGENRS_HWORDS => Data::Hwords(count),
            kind => invalid!("the message's kind is {kind}, which is not a known ngenrs_message_kind"),
        })
    }

    fn read(&self, has_dst: bool) -> Result<Access> {
        let has = |option| self.options & option != 0;
        Ok(Access {
            cache: Cache(byte(self.cache, "cache setting")?),
            is_coherent: !has(NGENRS_NONCOHERENT),
            overfetch: has(NGENRS_OVERFETCH),
            offset: self.offset,
            base: has(NGENRS_HAS_BASE).then(|| byte(self.base, "base")).transpose()?,
            scale: self.scale.max(1),
            ..Access::new(read_operation(self.operation, has_dst)?, self.data()?, read_space(self.space, self.surface)?)
        })
    }
}

impl ngenrs_send {
    fn read(&self, has_dst: bool) -> Result<SendDesc> {
        let is_2d = self.options & NGENRS_2D != 0;
        let family = if self.options & NGENRS_LSC != 0 || is_2d { NGENRS_LSC } else { NGENRS_LEGACY };
        check_options(self.options, family | if is_2d { NGENRS_2D | NGENRS_TRANSPOSE | NGENRS_VNNI } else { 0 })?;
        if ![NGENRS_A64, NGENRS_SLM].contains(&self.space) {
            invalid!("the space of an ngenrs_send is {}, but it must be NGENRS_A64 or NGENRS_SLM", self.space);
        }
        Ok(SendDesc {
            operation: read_operation(self.operation, has_dst)?,
            space: read_space(self.space, 0)?,
            shape: match is_2d {
                true => {
                    Shape::Block2d(read_block(self.element_bytes, [self.width, self.height, self.count], self.options)?)
                }
                false => Shape::Elements { bytes: self.element_bytes, count: self.count },
            },
            is_lsc: (self.options & family != 0).then_some(family == NGENRS_LSC),
            cache_hint: CacheHint::decode(self.cache_hint, "the message's cache_hint")?,
        })
    }
}

/// Sends what `describe` gives, which is told whether there is a destination.
fn send(
    assembler: Option<&mut ngenrs_asm>,
    modifier: ngenrs_modifier,
    [dst, address, data]: [ngenrs_xe_operand; 3],
    describe: impl FnOnce(&Generator, bool) -> Result<Access>,
) -> ngenrs_status {
    let modifier = modifier | assembler.as_ref().map_or(0, |handle| handle.defaults);
    step(assembler, |generator| {
        if modifier & NGENRS_END_OF_THREAD != 0 {
            invalid!("a load, a store or an atomic cannot end the thread");
        }
        let read = |operand: ngenrs_xe_operand, name| operand.read(NGENRS_UD, generator.generation().grf_bytes, name);
        let (dst, sources) = (
            read(dst, "the message's dst")?,
            [read(address, "the message's address")?, read(data, "the message's data")?, Operand::NULL],
        );
        let access = describe(generator, dst.file != File::Null)?;
        generator.access(access, Inst { dst, src: sources, ..read_modifier(modifier)? })
    })
}

/// Emits a load, a store or an atomic. `dst` and `data` are the null register where it has none.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ngenrs_asm_access(
    assembler: Option<&mut ngenrs_asm>,
    modifier: ngenrs_modifier,
    access: *const ngenrs_access,
    dst: ngenrs_xe_operand,
    address: ngenrs_xe_operand,
    data: ngenrs_xe_operand,
) -> ngenrs_status {
    send(assembler, modifier, [dst, address, data], |_, has_dst| unsafe { sized(access, "access") }?.read(has_dst))
}

/// As `ngenrs_asm_access`, with the kind of message that suits the generation.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ngenrs_asm_send(
    assembler: Option<&mut ngenrs_asm>,
    modifier: ngenrs_modifier,
    message: *const ngenrs_send,
    dst: ngenrs_xe_operand,
    address: ngenrs_xe_operand,
    data: ngenrs_xe_operand,
) -> ngenrs_status {
    send(assembler, modifier, [dst, address, data], |generator, has_dst| {
        unsafe { sized(message, "message") }?.read(has_dst)?.access(generator.target())
    })
}

/// The cache setting that `ngenrs_asm_send` gives a message to the load/store cache.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ngenrs_send_cache_settings(
    target: *const ngenrs_target,
    message: *const ngenrs_send,
    cache: Option<&mut MaybeUninit<u32>>,
) -> ngenrs_status {
    output(cache, || {
        let (target, desc) = unsafe { (read_target(target)?, sized(message, "message")?.read(true)?) };
        Ok(Cache::from_hint(&target, desc.cache_hint, desc.operation).0.into())
    })
}
