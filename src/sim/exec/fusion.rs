//! Fused execution units share one instruction pointer, so their two threads must agree at every `jmpi`.
//!
//! The thread that is ahead leaves a trail of its branches, which the other follows. Once they part at a branch that
//! works by masks, the hardware runs both paths for both, and nothing more is compared.

use super::{Outcome, trap};
use std::collections::VecDeque;

/// A thread that runs further ahead than this is no longer compared.
const MAX_TRAIL: usize = 1 << 12;

#[derive(Default)]
pub struct Pair {
    /// Where each branch of the leader was, and where it went.
    trail: VecDeque<(u32, u32)>,
    leader: usize,
    has_parted: bool,
}

impl Pair {
    pub fn branch(&mut self, thread: usize, from: usize, to: usize, is_jump: bool) -> Outcome {
        let step = (from as u32, to as u32);
        if self.has_parted {
            return Ok(());
        }
        match self.trail.front() {
            Some(&other) if self.leader != thread => {
                self.trail.pop_front();
                if is_jump && other.0 == step.0 && other != step {
                    trap!("thread {}, which is fused with this one, went the other way at this jmpi", self.leader);
                }
                self.has_parted = other != step;
            }
            // What is on the trail is still compared, and the gap after it parts them.
            _ if self.trail.len() >= MAX_TRAIL => self.trail[MAX_TRAIL - 1] = (u32::MAX, 0),
            _ => {
                self.leader = thread;
                self.trail.push_back(step);
            }
        }
        Ok(())
    }
}
