//! Command queues: what each command must wait for, and how its failure reaches the program.

use crate::driver::{Context, Opaque, driver, query};
use crate::event::{Consequences, Event, Work};
use crate::handles::Handles;
use crate::status::{Result, check};
use opencl_sys::*;
use parking_lot::Mutex;
use std::{collections::BTreeMap, sync::Arc};

pub static QUEUES: Handles<Queue> = Handles::new("command queue", CL_INVALID_COMMAND_QUEUE);

/// The driver's queue answers queries, and is given no command.
pub struct Queue {
    pub handle: Opaque,
    pub context: Context,
    pub device: Opaque,
    pub properties: cl_command_queue_properties,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    unfinished: BTreeMap<Opaque, Arc<Event>>,
    /// The unfinished command that every later one waits for. In an in-order queue that is the last.
    barrier: Option<Arc<Event>>,
    /// The first failure that no call has returned yet.
    unreported: Option<cl_int>,
}

impl Queue {
    /// Takes over the reference to a queue that the driver has just made.
    pub fn adopt(handle: cl_command_queue) -> Result<cl_command_queue> {
        let queue = Self {
            handle: Opaque::new(handle),
            context: Context::retain(query!(clGetCommandQueueInfo(handle, CL_QUEUE_CONTEXT))?)?,
            device: Opaque::new(query!(clGetCommandQueueInfo(handle, CL_QUEUE_DEVICE))?),
            properties: query!(clGetCommandQueueInfo(handle, CL_QUEUE_PROPERTIES))?,
            state: Mutex::default(),
        };
        Ok(QUEUES.insert(queue.handle, Arc::new(queue)))
    }

    /// A command that runs at once and fails is this call's failure. One that fails later is its event's, and that of
    /// the queue's next blocking call.
    pub fn submit(
        self: &Arc<Self>,
        call: &'static str,
        command_type: cl_command_type,
        mut dependencies: Vec<Arc<Event>>,
        work: Work,
    ) -> Result<Arc<Event>> {
        let event = Event::new(self.context.clone(), Some(self.clone()), command_type);
        let in_order = self.properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE == 0;
        let mut state = self.state.lock();
        if !in_order && dependencies.is_empty() && matches!(command_type, CL_COMMAND_MARKER | CL_COMMAND_BARRIER) {
            dependencies.extend(state.unfinished.values().cloned());
        }
        dependencies.extend(state.barrier.clone());
        if in_order || command_type == CL_COMMAND_BARRIER {
            state.barrier = Some(event.clone());
        }
        state.unfinished.insert(event.handle, event.clone());
        drop(state);

        match event.clone().start_after(&dependencies, call, work) {
            None | Some(CL_COMPLETE | CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST) => Ok(event),
            Some(failure) => {
                self.take_failure();
                Err(failure.into())
            }
        }
    }

    /// Ends a command. Under the queue's lock, so that no later command can overtake its status.
    pub fn retire(&self, event: &Event, status: cl_int) -> Consequences {
        let mut state = self.state.lock();
        state.unfinished.remove(&event.handle);
        state.barrier.take_if(|barrier| barrier.handle == event.handle);
        if status < 0 {
            state.unreported.get_or_insert(status);
        }
        event.advance(status).expect("a command ends once")
    }

    /// Waits for one command, and fails if it or an earlier one did: its data would not be what the program expects.
    pub fn block_on(&self, event: &Event) -> Result<()> {
        let status = event.wait();
        check(self.take_failure().unwrap_or(status))
    }

    pub fn finish(&self) -> Result<()> {
        let unfinished: Vec<_> = self.state.lock().unfinished.values().cloned().collect();
        for event in unfinished {
            event.wait();
        }
        check(self.take_failure().unwrap_or(CL_SUCCESS))
    }

    pub fn take_failure(&self) -> Option<cl_int> {
        self.state.lock().unreported.take()
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        QUEUES.forget(self.handle);
        // SAFETY: this is the reference that `adopt` took over.
        unsafe { driver!(clReleaseCommandQueue(self.handle.get())) };
    }
}
