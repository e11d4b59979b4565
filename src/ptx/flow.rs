//! Control flow. Its conditions are scalars, which are the same in all lanes, so every branch is uniform.

use super::writer::{Arg, Writer, define, emit};
use crate::ir::{Compare, Condition, Value};

/// An open loop or condition.
pub(super) struct Block {
    exit: u32,
    repeat: Option<Repeat>,
}

enum Repeat {
    Counted { head: u32, counter: Arg, end: Arg, step: Arg },
    Always { head: u32 },
}

impl Writer<'_> {
    pub fn begin_loop(&mut self, counter: Value, start: Value, end: Value, step: Value) {
        self.zero_bits[counter.0 as usize] = self.zero_bits[start.0 as usize].min(self.zero_bits[step.0 as usize]);
        self.copy(counter, start);
        let exit = self.skip_unless(Condition(counter, Compare::Lt, end));
        let head = self.new_label();
        self.place_label(head);
        // The generator has already unrolled as far as the registers allow.
        self.directive(format_args!(".pragma \"nounroll\""));
        let [counter, end, step] = [counter, end, step].map(|value| self.value(value));
        self.blocks.push(Block { exit, repeat: Some(Repeat::Counted { head, counter, end, step }) });
    }

    pub fn begin_while(&mut self) {
        let (head, exit) = (self.new_label(), self.new_label());
        self.place_label(head);
        self.blocks.push(Block { exit, repeat: Some(Repeat::Always { head }) });
    }

    pub fn leave_unless(&mut self, condition: Condition) {
        self.jump_unless(condition, self.blocks.last().expect("the builder pairs its brackets").exit);
    }

    /// Gives the label that is jumped to.
    fn skip_unless(&mut self, condition: Condition) -> u32 {
        let label = self.new_label();
        self.jump_unless(condition, label);
        label
    }

    fn jump_unless(&mut self, condition: Condition, label: u32) {
        let holds = self.predicate();
        self.compare(holds, condition, 0);
        emit!(self, "@!{holds} bra.uni L{label}");
    }

    pub fn begin_if(&mut self, condition: Condition) {
        let exit = self.skip_unless(condition);
        self.blocks.push(Block { exit, repeat: None });
    }

    pub fn begin_else(&mut self) {
        let exit = self.new_label();
        emit!(self, "bra.uni L{exit}");
        self.end_block();
        self.blocks.push(Block { exit, repeat: None });
    }

    pub fn end_block(&mut self) {
        let Block { exit, repeat } = self.blocks.pop().expect("the builder pairs its brackets");
        match repeat {
            None => {}
            Some(Repeat::Always { head }) => emit!(self, "bra.uni L{head}"),
            Some(Repeat::Counted { head, counter, end, step }) => {
                emit!(self, "add.s32 {counter}, {counter}, {step}");
                let again = define!(self, predicate, "setp.lt.s32", "{counter}, {end}");
                emit!(self, "@{again} bra.uni L{head}");
            }
        }
        self.place_label(exit);
    }
}
