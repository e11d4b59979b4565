//! What is in flight across labels and branches.
//!
//! A branch waits for the in-order pipes, so only tokens flow along it. A loop that brings back tokens which its top did
//! not expect is walked a second time. Whatever is still new then is waited for at the branch, so no fixed point is
//! sought and the time stays linear.

use super::edits::{Waits, push_syncs};
use super::in_order::{Distance, both};
use super::tokens::{Snapshot, TokenWaits, Traits};
use super::{ALL_PIPES, EVERYTHING, Walk};
use crate::xe::isa::{Branch, Inst, Label, Opcode};

#[derive(Clone, Default)]
pub(super) struct Landing {
    /// Once the walk has passed it.
    index: Option<usize>,
    /// What branches bring, and once it is passed, all that is pending there.
    pending: Snapshot,
    /// Something arrives that is not tracked, so the next automatic instruction waits for everything.
    is_unknown: bool,
    is_rewalked: bool,
    /// What drains the pipes on the way in from the instruction before.
    drain: Distance,
}

impl Walk<'_> {
    pub(super) fn label(&mut self, index: usize, label: Label) {
        let Some(landing) = self.landings.get_mut(label.0 as usize) else { return };
        self.pending.merge(&landing.pending);
        landing.pending.clear();
        self.pending.save(&mut landing.pending);
        landing.index = Some(index);
        self.is_unknown |= landing.is_unknown;
        landing.is_unknown = self.is_unknown;
        landing.drain = if self.follows_control { ALL_PIPES } else { self.in_order.drain(false) };
    }

    fn top_of(&self, index: usize, label: Label) -> Option<usize> {
        self.landings.get(label.0 as usize)?.index.filter(|&top| top < index)
    }

    /// Adds to a branch's waits, or returns the index from which to walk again.
    pub(super) fn before_branch(&mut self, index: usize, inst: &Inst, waits: &mut Waits) -> Option<usize> {
        let is_manual = inst.has_manual_scoreboard();
        let mut drains_all = matches!(inst.opcode, Opcode::Jump(_));
        for label in inst.opcode.labels().into_iter().flatten() {
            let Some(top) = self.top_of(index, label) else { continue };
            let landing = &mut self.landings[label.0 as usize];
            let mut new = self.pending.beyond(&landing.pending) & !waits.tokens.written;
            if is_manual {
                drains_all |= self.last_automatic > top;
                new &= self.pending.with_traits(Traits::AUTOMATIC);
            } else if new != 0 && !landing.is_rewalked && index - top <= self.rewalk_budget {
                landing.is_rewalked = true;
                self.rewalk_budget -= index - top;
                // The pipes' history from before the loop is gone, so they are drained on the way in.
                self.syncs.truncate(self.syncs.partition_point(|sync| sync.index < top));
                push_syncs(&mut self.syncs, top, Waits { distance: landing.drain, ..Waits::default() });
                self.in_order.waited(ALL_PIPES);
                return Some(top);
            }
            waits.tokens.written |= new;
        }
        let is_call = matches!(inst.opcode.branch(), Some(Branch::Call | Branch::CallAbsolute | Branch::Return));
        let drained = if is_call { ALL_PIPES } else { self.in_order.drain(is_manual && !drains_all) };
        waits.distance = both(waits.distance, drained);
        if drains_all {
            waits.tokens.written |= self.pending.unfinished();
            if self.is_unknown {
                *waits = EVERYTHING;
            }
        }
        None
    }

    pub(super) fn after_branch(&mut self, index: usize, inst: &Inst) {
        let is_manual = inst.has_manual_scoreboard();
        for label in inst.opcode.labels().into_iter().flatten() {
            if self.top_of(index, label).is_some() {
                self.is_unknown |= is_manual;
            } else if let Some(landing) = self.landings.get_mut(label.0 as usize) {
                self.pending.save(&mut landing.pending);
                // Intel's tools disagree on the pipe in which a call writes its return address.
                landing.is_unknown |= is_manual || inst.opcode.branch() == Some(Branch::Call);
            }
        }
        if matches!(inst.opcode, Opcode::Jmpi(label) if label != Label::NEXT) && inst.predicate.is_none() {
            self.pending.waited(TokenWaits { written: u32::MAX, read: 0 });
        }
    }
}
