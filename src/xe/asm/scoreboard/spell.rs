//! Turns waits into an annotation, and into syncs for what that cannot say.

use super::edits::{self, Waits};
use super::tokens::TokenWaits;
use super::{EVERYTHING, Walk};
use crate::target::{Arch, Encoding};
use crate::xe::isa::{Inst, Options, Pipe, Swsb, TokenUse};

impl Walk<'_> {
    /// An instruction with no enabled lane may be dropped, and its waits with it. The mask does that to any
    /// instruction where EUs are fused in pairs (Wa_1407528679).
    #[inline]
    pub(super) fn may_be_dropped(&self, inst: &Inst) -> bool {
        inst.predicate.is_some() || inst.masked && self.settings.generation.encoding == Encoding::XeLp
    }

    /// Returns the instruction's annotation, puts syncs before it for the other waits, and notes what has then finished.
    #[inline(always)]
    pub(super) fn spell(&mut self, index: usize, inst: &Inst, token: Option<u8>, waits: Waits) -> Swsb {
        let is_plain = token.is_none()
            && waits.tokens == TokenWaits::default()
            && !inst.options.intersects(Options::NO_ACCUMULATOR_DEPENDENCY | Options::MANUAL_SCOREBOARD);
        if !is_plain || self.is_unknown || self.settings.stalls_everywhere {
            return self.spell_with_syncs(index, inst, token, waits);
        }
        self.last_automatic = index;
        if !self.may_be_dropped(inst) {
            self.in_order.waited(waits.distance);
        }
        Swsb { distance: waits.distance, token: None }
    }

    fn spell_with_syncs(&mut self, index: usize, inst: &Inst, token: Option<u8>, mut waits: Waits) -> Swsb {
        let is_manual = inst.has_manual_scoreboard();
        if !is_manual {
            self.last_automatic = index;
            if self.is_unknown || self.settings.stalls_everywhere {
                self.sync(index, EVERYTHING);
                (waits, self.is_unknown) = (Waits::default(), false);
            }
        }
        let own = token.map_or(0, |token| 1 << (token % 32));
        // Setting a token waits for its last holder. But on every generation, an instruction with no enabled lane
        // leaves its token as it was.
        let may_leave_token = token.is_some() && (inst.predicate.is_some() || inst.masked);
        waits.tokens.written = match may_leave_token {
            true if is_manual => waits.tokens.written,
            true => waits.tokens.written | own & self.pending.unfinished(),
            false => waits.tokens.written & !own,
        };
        waits.tokens.read &= !(waits.tokens.written | if may_leave_token { 0 } else { own });
        let mut held = Waits::default();
        let swsb = if is_manual { inst.swsb } else { self.annotation(inst, token, &mut waits, &mut held) };
        self.sync(index, waits);
        if !self.may_be_dropped(inst) && !may_leave_token {
            self.in_order.waited(held.distance);
            self.pending.waited(TokenWaits { written: held.tokens.written | own, ..held.tokens });
        }
        swsb
    }

    /// Moves as much of `waits` into `held` as the instruction's own annotation can say.
    fn annotation(&self, inst: &Inst, own_token: Option<u8>, waits: &mut Waits, held: &mut Waits) -> Swsb {
        let (target, TokenWaits { written, read }) = (self.settings.target, waits.tokens);
        let highest = |mask: u32, usage| (mask != 0).then(|| (mask.ilog2() as u8, usage));
        let own = own_token.map(|token| (token, TokenUse::Set));
        let token = own.or(highest(written, TokenUse::Written)).or(highest(read, TokenUse::Read));
        // Beside a wait on a token, a pipe's name is left out. XeHPC may then infer another (IGC: `hasRegDistDepIssue`).
        let in_own_pipe = waits.distance.filter(|_| own.is_some() || target.arch != Arch::XeHpc);
        let in_all_pipes = waits.distance.map(|(_, distance)| (Pipe::All, distance));
        let candidates = [
            Swsb { distance: in_own_pipe.or(in_all_pipes), token },
            Swsb { distance: in_all_pipes, token },
            if own.is_some() { Swsb { distance: None, token } } else { Swsb { distance: waits.distance, token: None } },
        ];
        let swsb = candidates
            .into_iter()
            .find(|&swsb| inst.can_hold(target, swsb))
            .unwrap_or(Swsb { distance: None, token: own });
        if swsb.distance.is_some() {
            (held.distance, waits.distance) = (swsb.distance, None);
        }
        match swsb.token {
            Some((token, TokenUse::Written)) => held.tokens.written = 1 << token,
            Some((token, TokenUse::Read)) => held.tokens.read = 1 << token,
            _ => {}
        }
        waits.tokens = TokenWaits { written: written & !held.tokens.written, read: read & !held.tokens.read };
        swsb
    }

    fn sync(&mut self, index: usize, waits: Waits) {
        edits::push_syncs(&mut self.syncs, index, waits);
        self.in_order.waited(waits.distance);
        self.pending.waited(waits.tokens);
    }
}
