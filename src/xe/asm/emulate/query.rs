//! Whether operands can be used as they are, with no emulation.

use super::integer::integer_type;
use crate::xe::asm::Assembler;
use crate::xe::isa::{Inst, Opcode, Operand, Type};

/// An operand's place in an instruction.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Position {
    Dst,
    Src0,
    Src1,
    Src2,
}

/// The type in which sources of these types are computed: the signed type of the widest integer, or the one float type.
/// There is none where a float meets another type.
pub fn execution_type(sources: &[Type]) -> Option<Type> {
    let widest = *sources.iter().max_by_key(|ty| ty.bytes())?;
    match sources.iter().any(|ty| ty.is_float()) {
        true => sources.iter().all(|&ty| ty == widest).then_some(widest),
        false => Some(integer_type(widest.bytes(), true)),
    }
}

/// Whether each lane of the destination has room for the execution type.
pub fn supports_execution_type(dst: &Operand, ty: Type) -> bool {
    ty.bytes() <= dst.ty.bytes() || dst.stride_bytes().is_multiple_of(ty.bytes())
}

impl Assembler {
    /// Whether a move, a sum or a three-source sum with these operands is one legal instruction.
    pub fn supports_signature(&self, lanes: u32, dst: Operand, sources: &[Operand]) -> bool {
        let candidates: &[Opcode] = match sources.len() {
            1 => &[Opcode::Mov],
            2 => &[Opcode::Add],
            3 => &[Opcode::Mad, Opcode::Add3],
            _ => &[],
        };
        let src = [0, 1, 2].map(|index| sources.get(index).copied().unwrap_or(Operand::NULL));
        candidates.iter().any(|&opcode| self.is_legal(&Inst::new(opcode, lanes, dst, src)))
    }

    /// Whether some instruction can have this operand there, given the other operands that suit it best.
    pub fn supports_operand(&self, lanes: u32, operand: Operand, position: Position) -> bool {
        let index = position as usize;
        let ty = match operand.ty {
            Type::BF => Type::F,
            Type::B | Type::UB if position != Position::Dst => Type::W,
            ty => ty,
        };
        let scalar = Operand::grf(ty, 0).strided(0);
        if position == Position::Dst {
            return self.supports_signature(lanes, operand, &[scalar]);
        }
        let mut sources = [scalar; 3];
        sources[index - 1] = operand;
        let start = if operand.is_immediate() { 0 } else { operand.offset() % self.generation.grf_bytes };
        [0, start].into_iter().any(|offset| {
            [1, 2, 4].into_iter().any(|stride| {
                self.supports_signature(lanes, Operand::grf(ty, offset).strided(stride), &sources[..index])
            })
        })
    }
}
