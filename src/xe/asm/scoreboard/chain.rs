//! DPAS instructions, alone or chained by `{Atomic}`.

use super::in_order::both;
use super::tokens::{TokenWaits, Traits};
use super::uses::Uses;
use super::{ALL_PIPES, Walk};
use crate::xe::isa::{Inst, Opcode, Options, TokenUse};

/// A longer chain is cut, which bounds the search for a link that needs another's result.
const MOST_LINKS: usize = 512;

impl Walk<'_> {
    /// A chain of DPAS waits once, at its head, and its last link holds the token for all of it.
    pub(super) fn chain(&mut self, code: &mut [Inst], head: usize) -> usize {
        let is_manual = code[head].has_manual_scoreboard();
        let (mut waits, mut found) = (self.stated_waits(head, &code[head]), TokenWaits::default());
        let mut links = std::mem::take(&mut self.links);
        links.clear();
        let (mut last, mut written) = (head, 0..0);
        loop {
            let uses = self.uses(&code[last]);
            // A link cannot wait for an earlier one, so the chain ends before one that reads a result of its own.
            if uses.reads(&written)
                && !is_manual
                && !code[last - 1].options.contains(Options::FORWARD)
                && links.iter().any(|link| uses.reads(&link.written))
            {
                last -= 1;
                code[last].atomic = false;
                break;
            }
            if last == self.stated.len() {
                self.stated.push(code[last].swsb);
            }
            written = if last == head {
                uses.written.clone()
            } else {
                written.start.min(uses.written.start)..written.end.max(uses.written.end)
            };
            let first = links.len();
            links.push(Uses { is_manual, ..uses });
            if matches!(code[last].opcode, Opcode::Bdpas { .. }) {
                links.push(Uses { is_manual, ..Uses::of_scales(&code[last], self.grf_shift) });
            }
            for uses in &links[first..] {
                waits.distance = both(waits.distance, self.in_order.find(uses, None));
                self.pending.find(uses, &mut found);
            }
            let continues = code.get(last + 1).is_some_and(|next| next.opcode.systolic_shape().is_some());
            if !code[last].atomic || !continues {
                break;
            }
            if links.len() >= MOST_LINKS && !is_manual && !code[last].options.contains(Options::FORWARD) {
                code[last].atomic = false;
                break;
            }
            last += 1;
        }
        self.add_token_waits(is_manual, found, &mut waits);
        if self.follows_control {
            (waits.distance, self.follows_control) = (ALL_PIPES, false);
        }
        let token = self.token(&code[last]);
        if last == head {
            code[head].swsb = self.spell(head, &code[head], token, waits);
        } else {
            // Setting a token waits for its last holder, but a chain must not stall midway.
            let own = token.map_or(0, |token| 1 << (token % 32));
            waits.tokens.written |= if is_manual { 0 } else { own & self.pending.unfinished() };
            code[head].swsb = self.spell(head, &code[head], None, waits);
            self.pending.waited(TokenWaits { written: own, read: 0 });
            code[last].swsb.token = token.map(|token| (token, TokenUse::Set));
        }
        let traits = if is_manual { Traits::empty() } else { Traits::AUTOMATIC };
        token.into_iter().for_each(|token| links.iter().for_each(|uses| self.pending.issue(token, uses, traits)));
        self.links = links;
        last + 1
    }
}
