//! Gen9 and Gen11 track registers in hardware. This adds what they leave to software.

use super::edits::insert;
use crate::target::{Arch, Target};
use crate::xe::isa::{File, Inst, MathFunction, Opcode, Operand, Options, Type};

pub(super) fn add_workarounds(code: &mut Vec<Inst>, target: &Target, grf_bytes: u32) {
    let (mut new, mut fence_answers, mut follows_slow_math) = (Vec::new(), Vec::new(), false);
    for (index, inst) in code.iter_mut().enumerate() {
        let fence = matches!(inst.opcode, Opcode::Send(message) if message.is_fence());
        // A fence has finished once its answer can be read. It is waited for before control flow, too.
        if !fence && matches!(inst.opcode, Opcode::Send(_) | Opcode::Jmpi(_) | Opcode::Branch { .. } | Opcode::Jump(_))
        {
            let read = |answer: Operand| Inst::new(Opcode::Mov, 8, Operand::NULL, [answer.typed(Type::UD).strided(1)]);
            new.extend(fence_answers.drain(..).map(|answer| (index, read(answer))));
        }
        if matches!(inst.opcode, Opcode::Label(_)) || inst.has_manual_scoreboard() {
            continue;
        }
        fence_answers.extend((fence && inst.dst.file == File::Grf).then_some(inst.dst));

        // IGC: `hasFdivPowWA`.
        if follows_slow_math && inst.dst.offset() % grf_bytes + inst.dst.span_bytes(inst.lanes.into()) > grf_bytes {
            new.push((index, Inst::new(Opcode::Nop, 1, Operand::NULL, [])));
        }
        follows_slow_math =
            target.arch == Arch::Gen9 && matches!(inst.opcode, Opcode::Math(MathFunction::Fdiv | MathFunction::Pow));

        // These have no scoreboard, so the thread must yield after writing one (IGC: `noScoreBoard`).
        use File::*;
        if matches!(inst.dst.file, Control | State | StackPointer | Timestamp | InstructionPointer | Debug) {
            inst.atomic = false;
            inst.options = (inst.options - Options::NO_PREEMPT) | Options::SWITCH;
        }
    }
    insert(code, new.into_iter());
}
