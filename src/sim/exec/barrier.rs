//! A work-group's barriers. The payload of a signal is that of IGC's `TranslateSendSync.cpp`.

use super::memory::Races;
use super::{Outcome, trap};

pub const MAX_BARRIERS: usize = 32;

#[derive(Default)]
struct Barrier {
    producers: usize,
    /// A bit for each consumer that has signalled in this round.
    consumers: u128,
    /// The consumers whose round is complete, and who have not yet waited.
    notified: u128,
    /// What the producers have done, in this round and in the last complete one.
    clocks: [Vec<u32>; 2],
}

#[derive(Default)]
pub struct Barriers(Vec<Barrier>);

impl Barriers {
    pub fn reset(&mut self, count: usize) {
        self.0.clear();
        self.0.resize_with(count.min(MAX_BARRIERS), Barrier::default);
    }

    fn get(&mut self, id: u32) -> Outcome<&mut Barrier> {
        let count = self.0.len();
        match self.0.get_mut(id as usize) {
            Some(barrier) => Ok(barrier),
            None => trap!("it uses barrier {id}, but the kernel's barrier_count is {count}"),
        }
    }

    /// `word` is the third dword of the message.
    pub fn signal(&mut self, thread: usize, word: u32, races: Option<&mut Races>) -> Outcome {
        let [id, kind, producers, consumers] = word.to_le_bytes();
        let barrier = self.get(id.into())?;
        let (produces, consumes) = (kind >> 6 != 2, kind >> 6 != 1);
        if consumes && (barrier.consumers | barrier.notified) >> thread & 1 != 0 {
            trap!("it signals barrier {id} a second time with no wait in between");
        }
        barrier.consumers |= u128::from(consumes) << thread;
        barrier.producers += usize::from(produces);
        if produces && let Some(races) = races {
            races.release(thread, &mut barrier.clocks[0]);
        }
        if barrier.producers >= producers.into() && barrier.consumers.count_ones() >= consumers.into() {
            barrier.notified |= std::mem::take(&mut barrier.consumers);
            barrier.producers = 0;
            barrier.clocks.swap(0, 1);
            barrier.clocks[0].clear();
        }
        Ok(())
    }

    /// Whether the thread may go on.
    pub fn wait(&mut self, thread: usize, id: u32, races: Option<&mut Races>) -> Outcome<bool> {
        let barrier = self.get(id)?;
        if barrier.notified >> thread & 1 == 0 {
            if barrier.consumers >> thread & 1 == 0 {
                trap!("it waits on barrier {id}, which it has not signalled");
            }
            return Ok(false);
        }
        barrier.notified &= !(1 << thread);
        if let Some(races) = races {
            races.acquire(thread, &barrier.clocks[1]);
        }
        Ok(true)
    }
}
