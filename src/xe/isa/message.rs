//! Send descriptors: the load/store cache (LSC) messages, and the end of a thread.

use super::Type;

const GATEWAY: u8 = 0x3;
const UNTYPED_GLOBAL_MEMORY: u8 = 0xf;

const LOAD: u32 = 0;
const LOAD_2D: u32 = 3;
const STORE: u32 = 4;
const STORE_2D: u32 = 7;
const VNNI: u32 = 1 << 7;
const ADDRESS_32: u32 = 2 << 7;
const ADDRESS_64: u32 = 3 << 7;
const TRANSPOSE: u32 = 1 << 15;
const CACHED_IN_L1_AND_L3: u32 = 8 << 16;
const WRITTEN_BACK_FROM_L3: u32 = 4 << 16;
const BINDING_TABLE: u32 = 3 << 29;
/// The binding table index that stands for 32-bit stateless addresses.
const STATELESS_SURFACE: u32 = 255 << 24;

/// LSC messages have 64-byte registers on every generation that has 2D blocks.
const GRF_BYTES: u32 = 64;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Message {
    pub shared_function: u8,
    pub ends_thread: bool,
    pub dst_registers: u8,
    pub address_registers: u8,
    pub data_registers: u8,
    /// The descriptor without its lengths.
    function: u32,
    /// The extended descriptor, from bit 11 up.
    pub extended: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum BlockKind {
    Plain,
    /// Packs each dword with elements of successive lines.
    Vnni,
    Transposed,
}

/// A 2D block in memory: `count` side by side, each of `height` lines of `width` elements.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Block {
    pub kind: BlockKind,
    pub element_bytes: u32,
    pub width: u32,
    pub height: u32,
    pub count: u32,
}

impl Block {
    pub const MAX_WIDTH_BYTES: u32 = 64;
    pub const MAX_LOAD_HEIGHT: u32 = 32;
    /// An immediate offset has ten bits and a sign.
    pub const MAX_OFFSET: u32 = 511;

    /// Sizes are taken to be powers of two. The limits are those of vISA's `lsc_load_block2d` and
    /// `cl_intel_subgroup_2d_block_io`.
    pub fn is_legal(&self, is_store: bool) -> bool {
        let width_bytes = self.width * self.element_bytes;
        let for_kind = match self.kind {
            _ if is_store => self.kind == BlockKind::Plain && self.count == 1 && self.height <= 8,
            BlockKind::Plain => self.count * self.element_bytes <= 4 || self.count <= 2,
            BlockKind::Vnni => self.element_bytes < 4 && self.width <= 16 && self.height * self.element_bytes >= 4,
            BlockKind::Transposed => self.element_bytes == 4 && self.count == 1 && self.width <= 8,
        };
        for_kind
            && width_bytes >= 4
            && width_bytes * self.count <= Self::MAX_WIDTH_BYTES
            && self.height <= Self::MAX_LOAD_HEIGHT
    }

    /// The bytes of one of the `count` blocks. In registers each is padded to a whole one.
    pub fn bytes(&self) -> u32 {
        self.width * self.height * self.element_bytes
    }

    /// The last dword of the message's header.
    pub fn shape_dword(&self) -> u32 {
        (self.width - 1) | (self.height - 1) << 8 | (self.count - 1) << 16
    }

    fn registers(&self) -> u32 {
        self.bytes().div_ceil(GRF_BYTES) * self.count
    }

    fn function(&self) -> u32 {
        self.element_bytes.ilog2() << 9 | [0, VNNI, TRANSPOSE][self.kind as usize]
    }
}

impl Message {
    fn memory(function: u32, [dst, address, data]: [u32; 3]) -> Self {
        Self {
            shared_function: UNTYPED_GLOBAL_MEMORY,
            ends_thread: false,
            dst_registers: dst as u8,
            address_registers: address as u8,
            data_registers: data as u8,
            function,
            extended: 0,
        }
    }

    /// Its payload is the thread's r0.
    pub fn end_of_thread() -> Self {
        Self { shared_function: GATEWAY, ends_thread: true, ..Self::memory(0x10, [0, 1, 0]) }
    }

    /// One, two or four registers from a 32-bit address, at which the driver put the kernel's arguments.
    pub fn load_arguments(registers: u32) -> Self {
        let dwords = (registers.ilog2() + 5) << 12 | 2 << 9;
        let function = LOAD | ADDRESS_32 | dwords | TRANSPOSE | CACHED_IN_L1_AND_L3 | BINDING_TABLE;
        Self { extended: STATELESS_SURFACE, ..Self::memory(function, [registers, 1, 0]) }
    }

    /// One element per lane from 64-bit addresses. In registers each takes a dword.
    pub fn gather(element: Type, lanes: u32) -> Self {
        let registers = lanes.div_ceil(16);
        Self::memory(LOAD | Self::per_lane(element) | CACHED_IN_L1_AND_L3, [registers, 2 * registers, 0])
    }

    pub fn scatter(element: Type, lanes: u32) -> Self {
        let registers = lanes.div_ceil(16);
        Self::memory(STORE | Self::per_lane(element) | WRITTEN_BACK_FROM_L3, [0, 2 * registers, registers])
    }

    fn per_lane(element: Type) -> u32 {
        let (d8u32, d16u32, d32) = (4, 5, 2);
        ADDRESS_64 | [d8u32, d16u32, d32][element.bytes().ilog2() as usize] << 9
    }

    pub fn load_block(block: &Block) -> Self {
        Self::memory(LOAD_2D | block.function() | CACHED_IN_L1_AND_L3, [block.registers(), 1, 0])
    }

    pub fn prefetch_block(block: &Block) -> Self {
        Self { dst_registers: 0, ..Self::load_block(block) }
    }

    pub fn store_block(block: &Block) -> Self {
        Self::memory(STORE_2D | block.function() | WRITTEN_BACK_FROM_L3, [0, 1, block.registers()])
    }

    /// Adds to the x and y of a block's header, on generations that have immediate offsets.
    pub fn with_block_offset(self, x: u32, y: u32) -> Self {
        Self { extended: x << 12 | y << 22, ..self }
    }

    pub fn descriptor(&self) -> u32 {
        // The field has five bits. A block of 32 registers says 31, and the hardware goes by its shape.
        self.function | u32::from(self.dst_registers.min(31)) << 20 | u32::from(self.address_registers) << 25
    }

    pub(super) fn shared_function_name(&self) -> &'static str {
        if self.shared_function == GATEWAY { "gtwy" } else { "ugm" }
    }
}
