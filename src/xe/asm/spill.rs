//! The last resort of generated code whose virtual registers do not fit: those that are used least live in scratch
//! memory.
//!
//! The code is cut into short runs with no jump or label. Each piece of such a register that a run touches is loaded
//! into a temporary before its first use there, and stored after its last write.

use super::interface::{Payload, R0};
use super::{Assembler, RegisterFile, Sources, allocate};
use crate::error::Result;
use crate::xe::isa::message::{Operation, Scratch};
use crate::xe::isa::{File, Inst, Opcode, Operand, Type};
use std::{mem, ops::Range};

/// Each try: the instructions in a run, and the 128ths of the file that it leaves for temporaries and gaps.
const TRIES: [(usize, u32); 8] = [(32, 4), (32, 8), (16, 12), (16, 16), (8, 24), (4, 32), (2, 48), (1, 64)];
/// A use in a loop counts this many times one outside it.
const LOOP_WEIGHT: f32 = 16.0;
/// Above these bits, r0.5 has the surface of scratch memory. A descriptor has it [`SURFACE_SHIFT`] bits lower.
const SURFACE_FLAGS: u32 = 0x3ff;
const SURFACE_SHIFT: u32 = 4;

/// Some registers of a spilled one, within a run.
struct Piece {
    number: usize,
    registers: Range<u32>,
    first_use: usize,
    last_write: Option<usize>,
    /// Its first use writes all of it, so it need not be loaded.
    is_overwritten: bool,
}

/// The virtual register and the registers of it that each operand touches, the destination first.
fn touched(inst: &Inst, grf_bytes: u32) -> impl DoubleEndedIterator<Item = (usize, usize, Range<u32>)> {
    let operands = inst.operands().into_iter().zip(inst.extents(grf_bytes));
    operands.enumerate().filter(|(_, (operand, _))| operand.file == File::Virtual).map(move |(index, (it, bytes))| {
        (index, it.virtual_number(), it.offset() / grf_bytes..(it.offset() + bytes.max(1)).div_ceil(grf_bytes))
    })
}

fn writes_whole_registers(inst: &Inst, grf_bytes: u32) -> bool {
    let is_plain =
        !matches!(inst.opcode, Opcode::Send(_) | Opcode::Mullh | Opcode::Math(_)) && inst.predicate.is_none();
    is_plain && inst.dst.stride == 1 && (inst.dst.offset() | inst.extents(grf_bytes)[0]).is_multiple_of(grf_bytes)
}

fn pieces(run: &[Inst], homes: &[Option<u32>], grf_bytes: u32) -> Vec<Piece> {
    let mut pieces = Vec::<Piece>::new();
    for (position, inst) in run.iter().enumerate() {
        for (operand, number, registers) in touched(inst, grf_bytes).rev().filter(|it| homes[it.1].is_some()) {
            let (last_write, own) = ((operand == 0).then_some(position), registers.clone());
            let is_overwritten = operand == 0 && writes_whole_registers(inst, grf_bytes);
            let new = Piece { number, registers, first_use: position, last_write, is_overwritten };
            let overlaps =
                |it: &mut Piece| it.number == number && it.registers.start < own.end && own.start < it.registers.end;
            let joined = pieces.extract_if(.., overlaps).fold(new, |later, earlier| {
                let [start, end] = [later.registers.start, later.registers.end];
                let registers = start.min(earlier.registers.start)..end.max(earlier.registers.end);
                Piece {
                    number,
                    is_overwritten: earlier.is_overwritten && registers == earlier.registers,
                    registers,
                    first_use: earlier.first_use.min(later.first_use),
                    last_write: earlier.last_write.max(later.last_write),
                }
            });
            pieces.push(joined);
        }
    }
    pieces
}

impl Assembler {
    /// Tells later messages where the thread's scratch memory is. Nothing else in generated code uses a0 or s0.
    pub(in crate::xe) fn open_scratch(&mut self, payload: &Payload) {
        if let Some(pointer) = payload.scratch_pointer() {
            let qword = Operand::arf(File::Scalar, 0, Type::UQ).at(Scratch::POINTER_QWORD.into());
            self.op(Opcode::Mov, 1, qword, [pointer]);
        } else if Scratch::of(self.generation) == Scratch::Surface {
            let dword = Operand::arf(File::Address, 0, Type::UD).at(Scratch::SURFACE_DWORD.into());
            let surface = self.scalar(Type::UD);
            self.op(Opcode::And, 1, surface, [R0.scalar(5), Operand::number(!SURFACE_FLAGS)]);
            self.op(Opcode::Shr, 1, dword, [surface, Operand::number(SURFACE_SHIFT)]);
        }
    }

    /// Rewrites the code so that it fits `file`, and returns the bytes of scratch memory that it then takes. Code that
    /// needs half as many registers again is refused: it would spend its time on memory.
    pub(super) fn spill(&mut self, file: RegisterFile) -> Result<u32> {
        let live = file.reserved + self.peak_virtual_registers();
        let (code, virtuals) = (self.code.clone(), self.virtual_bytes.len());
        for (run_length, spare) in TRIES.into_iter().filter(|_| 2 * live <= 3 * file.total) {
            let room = (file.total - file.total * spare / 128).saturating_sub(file.reserved);
            let (homes, bytes) = self.homes(room * self.generation.grf_bytes, run_length);
            if bytes > Scratch::MAX_BYTES {
                break;
            }
            self.code.clear();
            for run in
                code.split_inclusive(|inst| inst.opcode.is_control()).flat_map(|straight| straight.chunks(run_length))
            {
                self.spill_run(run, &homes)?;
            }
            let (grf_bytes, mut placed, sources) = (self.generation.grf_bytes, self.code.clone(), Sources::default());
            if allocate::allocate(&mut placed, &self.virtual_bytes, &[], self.labels, grf_bytes, file, &sources).is_ok()
            {
                return Ok(bytes);
            }
            self.code.clone_from(&code);
            self.virtual_bytes.truncate(virtuals);
        }
        Err(allocate::shortage(file, live))
    }

    /// Chooses what to spill so that no more than `room` bytes of the rest are live at once. Gives each one's offset in
    /// scratch memory, and the bytes of all.
    fn homes(&self, room: u32, run_length: usize) -> (Vec<Option<u32>>, u32) {
        let (lives, sizes, grf_bytes) = (self.lives(), &self.virtual_bytes, self.generation.grf_bytes);
        let mut weights = vec![1.0; self.code.len()];
        for &(top, end) in &lives.loops {
            weights[top as usize..end as usize].iter_mut().for_each(|weight| *weight *= LOOP_WEIGHT);
        }
        let mut costs = vec![0.0f32; sizes.len()];
        for (inst, weight) in self.code.iter().zip(weights) {
            for (_, number, _) in touched(inst, grf_bytes) {
                costs[number] += weight / sizes[number] as f32;
            }
            // These are no operands, so nothing would rename them.
            inst.opcode.virtual_scales().for_each(|number| costs[number] = f32::INFINITY);
        }
        let mut pressure = lives.pressure(sizes);
        let mut candidates = lives.all;
        candidates.retain(|life| {
            let is_long = (life.last - life.first) as usize > run_length;
            is_long && sizes[life.number as usize] >= grf_bytes && costs[life.number as usize].is_finite()
        });
        candidates.sort_by(|one, other| costs[one.number as usize].total_cmp(&costs[other.number as usize]));

        let (mut homes, mut bytes) = (vec![None; sizes.len()], 0);
        for life in candidates {
            let (during, size) = (&mut pressure[life.first as usize..=life.last as usize], sizes[life.number as usize]);
            if during.iter().any(|&live| live > room) {
                during.iter_mut().for_each(|live| *live -= size);
                homes[life.number as usize] = Some(bytes);
                bytes += size;
            }
        }
        (homes, bytes)
    }

    fn spill_run(&mut self, run: &[Inst], homes: &[Option<u32>]) -> Result<()> {
        let grf_bytes = self.generation.grf_bytes;
        let held = |piece: Piece| (self.vector(Type::UB, piece.registers.len() as u32 * grf_bytes), piece);
        let pieces: Vec<(Operand, Piece)> = pieces(run, homes, grf_bytes).into_iter().map(held).collect();
        let home = |piece: &Piece| homes[piece.number].expect("it is spilled") + piece.registers.start * grf_bytes;
        for (position, mut inst) in run.iter().copied().enumerate() {
            for (temporary, piece) in pieces.iter().filter(|(_, it)| it.first_use == position && !it.is_overwritten) {
                self.transfer_scratch(Operation::Load, *temporary, home(piece))?;
            }
            let [first, second, third] = &mut inst.src;
            for operand in [&mut inst.dst, first, second, third].into_iter().filter(|it| it.file == File::Virtual) {
                let (number, offset) = (operand.virtual_number(), operand.offset());
                let holds = |(_, it): &&(_, Piece)| it.number == number && it.registers.contains(&(offset / grf_bytes));
                if let Some((temporary, piece)) = pieces.iter().find(holds) {
                    operand.bits = temporary.at(offset - piece.registers.start * grf_bytes).bits;
                }
            }
            self.push(inst);
            for (temporary, piece) in pieces.iter().filter(|(_, it)| it.last_write == Some(position)) {
                self.transfer_scratch(Operation::Store, *temporary, home(piece))?;
            }
        }
        Ok(())
    }

    /// Loads or stores all of `vector`, which is of bytes.
    fn transfer_scratch(&mut self, operation: Operation, vector: Operand, home: u32) -> Result<()> {
        // Nothing may come between the instructions of a chain.
        if let Some(last) = self.code.last_mut() {
            last.atomic = false;
        }
        let (mut done, all) = (0, self.virtual_bytes[vector.virtual_number()]);
        while done < all {
            let (bytes, offset) = (1 << (all - done).min(Scratch::MAX_MESSAGE_BYTES).ilog2(), home + done);
            let (message, lanes) = Scratch::message(self.generation, operation, offset, bytes)?;
            let mut address = R0;
            if Scratch::of(self.generation) != Scratch::Header {
                address = self.vector(Type::UD, 1);
                self.op(Opcode::Mov, 1, address, [Operand::number(offset)]);
            }
            let (mut dst, mut data) = (vector.at(done).typed(Type::UD), Operand::NULL);
            if operation == Operation::Store {
                mem::swap(&mut dst, &mut data);
            }
            self.op(Opcode::Send(message), lanes, dst, [address, data]);
            done += bytes;
        }
        Ok(())
    }
}
