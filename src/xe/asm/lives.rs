//! When each virtual register is live: from its first use to its last, and through any loop that it enters live.

use crate::xe::isa::{File, Inst, Opcode};

/// A virtual register, and the instructions that it lives through.
#[derive(Clone, Copy)]
pub(super) struct Life {
    pub number: u32,
    pub first: u32,
    pub last: u32,
    pub spans_loop: bool,
    /// For whoever places it: in registers, or for a scalar in dwords.
    pub size: u32,
}

pub(super) struct Lives {
    /// Of the virtual registers that are used, in the order of their first use.
    pub all: Vec<Life>,
    /// The first and last instruction of each.
    pub loops: Vec<(u32, u32)>,
    instructions: usize,
}

impl Lives {
    pub fn of(code: &[Inst], count: usize, labels: u32) -> Self {
        const UNSEEN: u32 = u32::MAX;
        let (mut lives, mut index_of) = (Vec::<Life>::with_capacity(count), vec![UNSEEN; count]);
        // Each bound label's position and that of the last branch back to it, in the order of the code.
        let (mut loops, mut loop_of) = (Vec::<(u32, u32)>::new(), vec![UNSEEN; labels as usize]);
        for (position, inst) in (0..).zip(code) {
            match inst.opcode {
                Opcode::Label(label) if label.0 < labels => {
                    loop_of[label.0 as usize] = loops.len() as u32;
                    loops.push((position, position));
                }
                Opcode::Jmpi(_) | Opcode::Branch { .. } => {
                    for label in inst.opcode.labels().into_iter().flatten() {
                        if let Some(span) =
                            loop_of.get(label.0 as usize).and_then(|&index| loops.get_mut(index as usize))
                        {
                            span.1 = position;
                        }
                    }
                }
                _ => {}
            }
            let mut uses = |number: usize| {
                if index_of[number] == UNSEEN {
                    index_of[number] = lives.len() as u32;
                    lives.push(Life {
                        number: number as u32,
                        first: position,
                        last: position,
                        spans_loop: false,
                        size: 0,
                    });
                }
                lives[index_of[number] as usize].last = position;
            };
            for operand in inst.operands() {
                if operand.file == File::Virtual {
                    uses(operand.virtual_number());
                }
            }
            inst.opcode.virtual_scales().for_each(uses);
        }
        loops.retain(|(top, end)| top < end);
        extend_through_loops(&mut lives, &loops);
        Self { all: lives, loops, instructions: code.len() }
    }

    /// The bytes that are live at each instruction.
    pub fn pressure(&self, virtual_bytes: &[u32]) -> Vec<u32> {
        let mut changes = vec![0u32; self.instructions + 1];
        for life in &self.all {
            let (bytes, [first, end]) = (virtual_bytes[life.number as usize], [life.first, life.last + 1]);
            changes[first as usize] = changes[first as usize].wrapping_add(bytes);
            changes[end as usize] = changes[end as usize].wrapping_sub(bytes);
        }
        let mut live = 0u32;
        for change in &mut changes {
            live = live.wrapping_add(*change);
            *change = live;
        }
        changes
    }

    /// The most registers that are live at once, with scalars packed.
    pub fn peak(&self, virtual_bytes: &[u32], grf_bytes: u32) -> u32 {
        self.pressure(virtual_bytes).into_iter().max().unwrap_or(0).div_ceil(grf_bytes)
    }
}

/// A life that enters a loop lasts to its end, and to the end of any loop that begins by then.
fn extend_through_loops(lives: &mut [Life], loops: &[(u32, u32)]) {
    let mut loops = loops.iter().copied().rev().peekable();
    // The loops that begin after the life at hand, joined where they overlap, with the earliest last.
    let mut later = Vec::<(u32, u32)>::new();
    for life in lives.iter_mut().rev() {
        while let Some((top, mut end)) = loops.next_if(|(top, _)| *top > life.first) {
            while let Some((_, inner_end)) = later.pop_if(|(inner_top, _)| *inner_top <= end) {
                end = end.max(inner_end);
            }
            later.push((top, end));
        }
        if let Some(&(_, end)) = later.get(later.partition_point(|&(top, _)| top > life.last)) {
            (life.last, life.spans_loop) = (life.last.max(end), true);
        }
    }
}
