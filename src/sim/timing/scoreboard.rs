//! When each thing that a thread's instructions can wait for will be ready.

use super::op::Op;
use super::report::Cause;
use crate::sim::Unit;
use crate::sim::isa::TokenUse;

/// One more than the longest distance.
const DISTANCES: usize = 8;

/// A time, and what an instruction that waits for it is held up by.
pub type Ready = (u64, Cause);

const ALREADY: Ready = (0, Cause::Dependency);

#[derive(Clone, Copy, Default)]
struct Pipe {
    completions: [u64; DISTANCES],
    count: usize,
}

pub struct Scoreboard {
    pipes: [Pipe; 5],
    /// When each token's owner has read its sources, and when it is complete.
    tokens: [[Ready; 2]; 32],
    /// For the registers that the hardware follows: when each can be read, and when written.
    registers: Vec<[Ready; 2]>,
}

impl Default for Scoreboard {
    fn default() -> Self {
        Self { pipes: Default::default(), tokens: [[ALREADY; 2]; 32], registers: Vec::new() }
    }
}

impl Scoreboard {
    /// The last of the things that an instruction waits for.
    #[inline]
    pub fn ready(&self, op: &Op) -> Ready {
        let (mut latest, swsb) = (ALREADY, op.swsb);
        if !op.waits {
            return latest;
        }
        let mut wait = |ready: Ready| latest = if ready.0 > latest.0 { ready } else { latest };
        if let Some((_, distance)) = swsb.distance {
            for pipe in op.awaited_pipes.iter().map(|&pipe| &self.pipes[pipe as usize]) {
                wait((pipe.completions[pipe.count.wrapping_sub(distance.into()) % DISTANCES], Cause::Dependency));
            }
        }
        if let Some((usage, token)) = swsb.token.filter(|token| token.0 != TokenUse::Increment) {
            wait(self.tokens[usize::from(token)][usize::from(usage != TokenUse::Source)]);
        }
        if let (mask @ 1.., complete) = op.awaited_tokens {
            (0..32)
                .filter(|token| mask >> token & 1 != 0)
                .for_each(|token| wait(self.tokens[token][usize::from(complete)]));
        }
        for (slots, access) in [(&op.reads, 0), (&op.writes, 1)] {
            slots.iter().filter_map(|&slot| self.registers.get(usize::from(slot))).for_each(|slot| wait(slot[access]));
        }
        latest
    }

    /// Notes an instruction that has been issued.
    #[inline]
    pub fn issue(&mut self, op: &Op, read: Ready, complete: Ready) {
        if let Unit::InOrder(pipe) = op.unit {
            let pipe = &mut self.pipes[pipe as usize];
            let before = pipe.completions[pipe.count.wrapping_sub(1) % DISTANCES];
            pipe.completions[pipe.count % DISTANCES] = complete.0.max(before);
            pipe.count += 1;
        }
        if !op.waits {
            return;
        }
        if let Some((TokenUse::Set | TokenUse::Increment, token)) = op.swsb.token {
            let token = &mut self.tokens[usize::from(token)];
            *token = [token[0].max(read), token[1].max(complete)];
        }
        // Only a message can be overtaken by a later write.
        let is_message = matches!(op.unit, Unit::Message(_));
        if is_message {
            op.reads.iter().for_each(|&slot| self.register(slot)[1] = read);
        }
        op.writes
            .iter()
            .for_each(|&slot| *self.register(slot) = [complete, if is_message { complete } else { ALREADY }]);
    }

    fn register(&mut self, slot: u16) -> &mut [Ready; 2] {
        if self.registers.len() <= slot.into() {
            self.registers.resize(usize::from(slot) + 1, [ALREADY; 2]);
        }
        &mut self.registers[usize::from(slot)]
    }
}
