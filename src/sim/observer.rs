//! The hook through which a timing model sees what chosen work-groups execute.

use super::exec::{Overlay, Touch, Unit, Usage};
use super::isa::{Instruction, Message};

/// One executed instruction.
pub struct Event<'a> {
    pub group: [u32; 3],
    /// The hardware thread's index in its work-group.
    pub thread: usize,
    /// The instruction's offset in the kernel.
    pub address: u32,
    pub instruction: &'a Instruction,
    pub unit: Unit,
    /// The lanes that the execution mask enables, and for a message or `dpas` the predicate too.
    pub enabled: u32,
    pub usage: &'a Usage,
    pub message: Option<Message>,
    /// The memory that a message touched or prefetched: each element of each lane, or each row of a 2D block.
    pub touches: &'a [Touch],
    /// The barrier that it signalled or waited for, and which round of that barrier.
    pub barrier: Option<[u32; 2]>,
}

/// Sees each thread's instructions in their order. Threads take turns, and a wait comes after the signals that end it.
pub trait Observer {
    fn executed(&mut self, event: &Event);

    /// Where writes to buffers go instead.
    fn overlay(&mut self) -> Option<&mut Overlay> {
        None
    }
}

impl<F: FnMut(&Event)> Observer for F {
    fn executed(&mut self, event: &Event) {
        self(event)
    }
}
