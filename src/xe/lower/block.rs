//! Loads, stores and prefetches by 2D block messages, which check their bounds in hardware.

use super::Lowering;
use super::scope::Key;
use crate::error::Result;
use crate::ir::{Access, Matrix, Place, Tile, Value, View};
use crate::layout::{Axis, Layout, corners};
use crate::target::Target;
use crate::xe::isa::message::{Operation, Transfer};
use crate::xe::isa::{Block, BlockKind, Opcode, Operand, Type};
use smallvec::SmallVec;

const GRF_BYTES: u32 = 64;
/// Dwords of the header. It starts with the matrix's address.
const WIDTH: u32 = 2;
const HEIGHT: u32 = 3;
const PITCH: u32 = 4;
const X: u32 = 5;
const Y: u32 = 6;
const SHAPE: u32 = 7;

fn is_2d(target: &Target, matrix: &Matrix) -> bool {
    matrix.access == Access::Block && target.xe().is_some_and(|generation| generation.has_block_2d)
}

/// Elements of the matrix in one of the block's. Only dwords can be transposed, so smaller elements go in bundles.
fn bundle(matrix: &Matrix, block: &Block) -> u32 {
    block.element_bytes / matrix.dtype.bytes()
}

/// How one message leaves its elements in registers.
fn register_layout(matrix: &Matrix, block: &Block) -> Layout {
    let (along, across) = (matrix.contiguous, matrix.contiguous.other());
    let (Block { width, height, count, .. }, packed) = (*block, (4 / matrix.dtype.bytes()).max(1));
    match block.kind {
        BlockKind::Plain => Layout::dense(&[(along, width), (across, height), (along, count)]),
        BlockKind::Vnni => {
            Layout::dense(&[(across, packed), (along, width), (across, height / packed), (along, count)])
        }
        BlockKind::Transposed => Layout::dense(&[(along, packed), (across, height), (along, width)]),
    }
}

/// The largest block from which `layout` can be pieced together.
fn largest_block(matrix: &Matrix, layout: &Layout, is_store: bool) -> Option<Block> {
    let (along, across) = (layout.run(matrix.contiguous), layout.run(matrix.contiguous.other()));
    let (bytes, shape) = (matrix.dtype.bytes(), layout.shape());
    let (length, lines, packed) = (shape[matrix.contiguous], shape[matrix.contiguous.other()], (4 / bytes).max(1));
    let block = |kind, element_bytes, width: u32| Block { kind, element_bytes, width, height: 1, count: 1 };
    let mut first = match (along.stride, across.stride) {
        (1, stride) if packed > 1 && along.size == packed && stride == packed && length > packed => {
            block(BlockKind::Transposed, 4, (length / packed).min(8))
        }
        (1, _) => block(BlockKind::Plain, bytes, along.size.min(Block::MAX_WIDTH_BYTES / bytes)),
        (_, 1) if packed == 1 => block(BlockKind::Transposed, bytes, length.min(32 / bytes)),
        (_, 1) => block(BlockKind::Vnni, bytes, along.size.min(16)),
        _ => return None,
    };
    first.height = lines.min(Block::MAX_LOAD_HEIGHT);
    let heights = (0..=first.height.ilog2()).map(|halvings| first.height >> halvings);
    heights.flat_map(|height| [4, 2, 1].map(|count| Block { height, count, ..first })).find(|block| {
        if !block.is_legal(is_store) || !(block.width * block.height).is_power_of_two() {
            return false;
        }
        let piece = register_layout(matrix, block);
        // A block is padded to whole registers, so a short one must be alone.
        (block.bytes() >= GRF_BYTES || block.count == 1 && piece.shape() == shape)
            && layout.part(piece.shape()) == Some(piece)
    })
}

/// A block of qwords is at most 8 wide, and a transposed one 4 wide and 8 high.
fn qword_layout(along: Axis, wanted: Layout) -> Layout {
    let (across, shape) = (along.other(), wanted.shape());
    let is_plain = wanted.run(along).stride == 1;
    let (inner, most) = if is_plain { (along, [8, Block::MAX_LOAD_HEIGHT]) } else { (across, [8, 4]) };
    let (outer, run) = (inner.other(), wanted.run(inner));
    if run.stride != 1 || run.size <= most[0] || !shape.iter().all(|size| size.is_power_of_two()) {
        return wanted;
    }
    let lines = shape[outer].min(most[1]);
    Layout::dense(&[(inner, most[0]), (outer, lines), (inner, shape[inner] / most[0]), (outer, shape[outer] / lines)])
}

pub fn load_layout(target: &Target, matrix: &Matrix, wanted: Layout) -> Layout {
    let (along, across) = (matrix.contiguous, matrix.contiguous.other());
    let (shape, packed) = (wanted.shape(), 4 / matrix.dtype.bytes());
    if packed == 0 {
        return if is_2d(target, matrix) { qword_layout(along, wanted) } else { wanted };
    }
    let has_block = |layout: &Layout| is_2d(target, matrix) && largest_block(matrix, layout, false).is_some();
    let divides = shape[along] >= packed && shape.iter().all(|size| size.is_power_of_two());
    if matrix.access == Access::Element || !divides || has_block(&wanted) {
        return wanted;
    }
    let (first, run) = (wanted.first_axis(), wanted.run(wanted.first_axis()));
    let is_interleaved = run.size <= 4 && wanted.run(first.other()).stride == run.size;
    let cut = |inner: &[(Axis, u32)], outer: Axis| {
        let covered = |axis| inner.iter().filter(|block| block.0 == axis).map(|block| block.1).product::<u32>();
        let rest = [outer, outer.other()].map(|axis| (axis, shape[axis] / covered(axis)));
        Layout::dense(&inner.iter().copied().chain(rest).collect::<SmallVec<[_; 6]>>())
    };
    let lines = shape[across].min(Block::MAX_LOAD_HEIGHT);
    let other = if (first == along) == is_interleaved {
        // Transposing whole dwords does all of the job but for taking them apart.
        cut(&[(along, packed), (across, shape[across].min(2 * target.subgroup_size()))], along)
    } else {
        // Lines interleaved as a 2D block can do it, or else as they are.
        let vnni = (is_interleaved && packed > 1 && lines >= packed)
            .then(|| cut(&[(across, packed), (along, shape[along].min(16)), (across, lines / packed)], along));
        let width = shape[along].min(Block::MAX_WIDTH_BYTES / matrix.dtype.bytes());
        vnni.filter(has_block).unwrap_or_else(|| cut(&[(along, width), (across, lines)], along))
    };
    let has_dwords = packed == 1 || first == along && run.size >= packed;
    if has_dwords && !has_block(&other) { wanted } else { other }
}

impl Lowering<'_> {
    pub(super) fn block_for(&self, tile: Tile, place: Place, is_store: bool) -> Option<Block> {
        let (matrix, info) = (&self.kernel[place.view], &self.kernel[tile]);
        if !is_2d(self.target, matrix) || !self.tile(tile).offset().is_multiple_of(GRF_BYTES) {
            return None;
        }
        let spares_its_neighbours = |block: &Block| is_store || block.bytes() >= GRF_BYTES || info.storage == tile;
        largest_block(matrix, &info.layout, is_store).filter(spares_its_neighbours)
    }

    pub(super) fn transfer_blocks(&mut self, tile: Tile, place: Place, block: Block, is_store: bool) -> Result<()> {
        let layout = &self.kernel[tile].layout;
        for corner in corners(layout.shape(), register_layout(&self.kernel[place.view], &block).shape()) {
            let (data, place) = (self.tile(tile).at(layout.slot(corner)), place.moved(corner));
            match is_store {
                true => self.send_block(Operation::Store, &block, place, Operand::NULL, data)?,
                false => self.send_block(Operation::Load, &block, place, data, Operand::NULL)?,
            }
        }
        Ok(())
    }

    pub(super) fn prefetch(&mut self, place: Place, shape: [u32; 2]) -> Result<()> {
        let matrix = &self.kernel[place.view];
        let (along, element_bytes) = (matrix.contiguous, matrix.dtype.bytes());
        let width = shape[along].min(Block::MAX_WIDTH_BYTES / element_bytes);
        let height = shape[along.other()].min(Block::MAX_LOAD_HEIGHT);
        let block = Block { kind: BlockKind::Plain, element_bytes, width, height, count: 1 };
        // It is only a hint: what blocks cannot do is dropped.
        if is_2d(self.target, matrix) && block.is_legal(false) {
            for corner in corners(shape, along.pair(width, height)) {
                self.send_block(Operation::Prefetch, &block, place.moved(corner), Operand::NULL, Operand::NULL)?;
            }
        }
        Ok(())
    }

    fn send_block(
        &mut self,
        operation: Operation,
        block: &Block,
        place: Place,
        dst: Operand,
        data: Operand,
    ) -> Result<()> {
        let mut transfer = Transfer::block_2d(self.target, operation, *block)?;
        let matrix = &self.kernel[place.view];
        let along = matrix.contiguous;
        let constant = |axis: Axis| self.kernel[place.origin[axis]].constant;
        let origin = Axis::BOTH.map(|axis| constant(axis).is_none().then_some(place.origin[axis]));
        let mut offset = Axis::BOTH.map(|axis| place.offset[axis] + constant(axis).unwrap_or(0) as u32);
        offset[along as usize] /= bundle(matrix, block);
        let fits = offset.iter().all(|&offset| offset <= Block::MAX_OFFSET);
        if self.asm.generation.has_block_offsets
            && fits
            && Block::takes_x_offset(self.asm.generation, offset[along] as i32)
        {
            transfer.access.offset = [offset[along] as i32, offset[along.other()] as i32];
            offset = [0, 0];
        }
        let header = self.header(place.view, block, origin, offset);
        self.send(transfer.message(1)?, 1, dst, header, data);
        Ok(())
    }

    /// Each position has a header of its own, of which a loop updates only the coordinates that it changes.
    fn header(&mut self, view: View, block: &Block, origin: [Option<Value>; 2], offset: [u32; 2]) -> Operand {
        let key = |origin, offset| Key::Header {
            view,
            shape: block.shape_dword(),
            in_dwords: block.kind == BlockKind::Transposed,
            origin,
            offset,
        };
        let hoist = self.is_view_invariant(view);
        let fixed = origin.map(|origin| origin.filter(|&value| !hoist || self.is_invariant(value)));
        let base = self.once(key(fixed, [0, 0]), hoist, |this| {
            let surface = this.surface(view, hoist);
            let header = this.copy_header(surface);
            this.asm.op(Opcode::Mov, 1, header.at(SHAPE), [Operand::number(block.shape_dword())]);
            this.set_coordinates(header, view, block, fixed, [0, 0]);
            header
        });
        self.once(key(origin, offset), hoist && origin == fixed, |this| {
            let varying = Axis::BOTH.map(|axis| origin[axis].filter(|_| fixed[axis].is_none()));
            let header = this.placed(hoist, |this| {
                let header = this.copy_header(base);
                for axis in Axis::BOTH.into_iter().filter(|&axis| varying[axis].is_none() && offset[axis] > 0) {
                    let field = if axis == this.kernel[view].contiguous { X } else { Y };
                    this.asm.op(Opcode::Add, 1, header.at(field), [base.at(field), Operand::number(offset[axis])]);
                }
                header
            });
            this.set_coordinates(header, view, block, varying, offset);
            header
        })
    }

    fn copy_header(&mut self, from: Operand) -> Operand {
        let header = self.asm.vector(Type::D, 8);
        self.asm.op(Opcode::Mov, 8, header, [from]);
        header
    }

    fn set_coordinates(
        &mut self,
        header: Operand,
        view: View,
        block: &Block,
        origin: [Option<Value>; 2],
        offset: [u32; 2],
    ) {
        let matrix = &self.kernel[view];
        for (axis, field, bundle) in [(matrix.contiguous, X, bundle(matrix, block)), (matrix.contiguous.other(), Y, 1)]
        {
            let Some(value) = origin[axis] else { continue };
            let start = self.in_units(value, bundle);
            self.asm.op(Opcode::Add, 1, header.at(field), [start, Operand::number(offset[axis])]);
        }
    }

    /// The header's sizes are one less than the bytes of a line, the lines, and the bytes from line to line.
    fn surface(&mut self, view: View, hoist: bool) -> Operand {
        self.once(Key::Surface(view), hoist, |this| {
            let (matrix, header) = (&this.kernel[view], this.asm.vector(Type::D, 8));
            let (along, bytes) = (matrix.contiguous, matrix.dtype.bytes());
            this.asm.op(Opcode::Mov, 8, header, [Operand::number(0)]);
            this.asm.op(Opcode::Mov, 2, header, [this.value(matrix.address).typed(Type::D).strided(1)]);
            for (field, size, scale) in [
                (WIDTH, matrix.extent[along], bytes),
                (HEIGHT, matrix.extent[along.other()], 1),
                (PITCH, matrix.stride, bytes),
            ] {
                let size = this.asm.in_register(this.value(size)).piece(Type::D, 0);
                this.asm.op(Opcode::Mad, 1, header.at(field), [Operand::number(-1), size, Operand::number(scale)]);
            }
            header
        })
    }
}
