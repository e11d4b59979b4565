//! A work-group's barriers. Like the hardware's, they count signals and notifications, and do not ask whose they are.

use super::memory::Races;
use super::{Outcome, trap};

const MAX_BARRIERS: usize = 32;

/// What a thread says when it comes to a barrier.
#[derive(Debug, Clone, Copy)]
pub struct Signal {
    id: u8,
    produces: bool,
    consumes: bool,
    producers: usize,
    consumers: usize,
}

impl Signal {
    /// From the third dword of the message (IGC, `TranslateSendSync.cpp`).
    pub fn named(word: u32) -> Self {
        let [id, kind, producers, consumers] = word.to_le_bytes();
        let (produces, consumes) = (kind >> 6 != 2, kind >> 6 != 1);
        Self { id, produces, consumes, producers: producers.into(), consumers: consumers.into() }
    }

    /// The barrier of all a work-group's threads.
    pub fn whole_group(threads: usize) -> Self {
        Self { id: 0, produces: true, consumes: true, producers: threads, consumers: threads }
    }
}

#[derive(Default, Clone)]
struct Barrier {
    producers: usize,
    /// The threads that have signalled as consumers in this round.
    consumers: Vec<usize>,
    /// For each thread, the complete rounds that it has not yet waited for.
    notifications: Vec<u32>,
    complete_rounds: u32,
    /// What the producers have done, so far and when the last round was complete.
    clock: Vec<u32>,
    released: Vec<u32>,
}

#[derive(Default)]
pub struct Barriers(Vec<Barrier>);

impl Barriers {
    pub fn reset(&mut self, count: usize, threads: usize) {
        self.0.clear();
        self.0
            .resize_with(count.min(MAX_BARRIERS), || Barrier { notifications: vec![0; threads], ..Barrier::default() });
    }

    fn get(&mut self, id: u8) -> Outcome<&mut Barrier> {
        let count = self.0.len();
        match self.0.get_mut(usize::from(id)) {
            Some(barrier) => Ok(barrier),
            None => trap!("it uses barrier {id}, but the kernel's barrier_count is {count}"),
        }
    }

    /// Returns the barrier, and the round that the signal counts towards.
    pub fn signal(&mut self, thread: usize, signal: Signal, races: Option<&mut Races>) -> Outcome<[u32; 2]> {
        let barrier = self.get(signal.id)?;
        let round = barrier.complete_rounds;
        if signal.consumes {
            if barrier.consumers.len() > usize::from(u8::MAX) {
                trap!("barrier {} has more signals than it can count", signal.id);
            }
            barrier.consumers.push(thread);
        }
        if signal.produces {
            barrier.producers += 1;
            races.into_iter().for_each(|races| races.release(thread, &mut barrier.clock));
        }
        if barrier.producers >= signal.producers && barrier.consumers.len() >= signal.consumers {
            let is_everyone = signal.consumers == barrier.notifications.len();
            for (index, consumer) in barrier.consumers.drain(..).enumerate() {
                let thread = if is_everyone && index < signal.consumers { index } else { consumer };
                barrier.notifications[thread] = barrier.notifications[thread].saturating_add(1);
            }
            barrier.producers = 0;
            barrier.complete_rounds = round.wrapping_add(1);
            barrier.released.clone_from(&barrier.clock);
        }
        Ok([signal.id.into(), round])
    }

    /// If the thread may go on, the barrier and the round that let it.
    pub fn wait(&mut self, thread: usize, id: u8, races: Option<&mut Races>) -> Outcome<Option<[u32; 2]>> {
        let barrier = self.get(id)?;
        let Some(rest) = barrier.notifications[thread].checked_sub(1) else { return Ok(None) };
        barrier.notifications[thread] = rest;
        races.into_iter().for_each(|races| races.acquire(thread, &barrier.released));
        Ok(Some([id.into(), barrier.complete_rounds.wrapping_sub(rest + 1)]))
    }
}
