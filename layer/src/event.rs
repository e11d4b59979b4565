//! Events, and the commands that wait for them.
//!
//! There is no worker thread. A command runs in the thread that meets its last dependency: the one that enqueues it,
//! ends the command before it, or sets a user event. No lock is held while a command or a callback runs.

use crate::driver::{Context, Opaque};
use crate::handles::{Handles, fresh_handle};
use crate::queue::Queue;
use crate::status::{Result, fail, guard};
use opencl_sys::*;
use parking_lot::{Condvar, Mutex};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};
use std::{collections::VecDeque, mem};

pub static EVENTS: Handles<Event> = Handles::new("live event", CL_INVALID_EVENT);

/// When the last command ended. A device time that is longer than its simulation puts this ahead of the host's clock.
static DEVICE_BUSY_UNTIL_NS: AtomicU64 = AtomicU64::new(0);

pub fn host_clock_ns() -> u64 {
    static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);
    // Programs take a time of 0 for a missing one.
    EPOCH.elapsed().as_nanos() as u64 + 1
}

pub fn device_clock_ns() -> u64 {
    host_clock_ns().max(DEVICE_BUSY_UNTIL_NS.load(Ordering::Relaxed))
}

/// What a command does. It returns how long the device took.
pub type Work = Box<dyn FnOnce() -> Result<Duration> + Send>;

/// Gets the status that it waited for, or the error in its place.
pub type Callback = Box<dyn FnOnce(cl_int) + Send>;

/// On the device's clock, in nanoseconds.
#[derive(Clone, Copy, Default)]
pub struct Times {
    pub queued: u64,
    pub submitted: u64,
    pub started: u64,
    pub ended: u64,
}

pub struct Event {
    pub handle: Opaque,
    pub context: Context,
    /// `None` for a user event.
    pub queue: Option<Arc<Queue>>,
    pub command_type: cl_command_type,
    state: Mutex<State>,
    ended: Condvar,
}

#[derive(Default)]
struct State {
    /// Falls from `CL_QUEUED` to `CL_COMPLETE`, which is 0, or to an error below that.
    status: cl_int,
    times: Times,
    callbacks: Vec<(cl_int, Callback)>,
    dependents: Vec<Arc<Command>>,
}

/// Each event that it waits for holds a reference, and whoever takes the last one runs it.
struct Command {
    call: &'static str,
    event: Arc<Event>,
    work: Mutex<Work>,
    dependency_failed: AtomicBool,
}

/// What is left to do, outside all locks, once an event has its new status.
#[must_use]
pub struct Consequences {
    status: cl_int,
    callbacks: Vec<(cl_int, Callback)>,
    dependents: Vec<Arc<Command>>,
}

impl Event {
    pub fn new(context: Context, queue: Option<Arc<Queue>>, command_type: cl_command_type) -> Arc<Self> {
        let status = if queue.is_some() { CL_QUEUED } else { CL_SUBMITTED };
        let state =
            State { status, times: Times { queued: device_clock_ns(), ..Times::default() }, ..State::default() };
        let (handle, ended) = (fresh_handle(), Condvar::new());
        Arc::new(Self { handle, context, queue, command_type, state: Mutex::new(state), ended })
    }

    pub fn status(&self) -> cl_int {
        self.state.lock().status
    }

    pub fn times(&self) -> Times {
        self.state.lock().times
    }

    /// Returns the final status.
    pub fn wait(&self) -> cl_int {
        let mut state = self.state.lock();
        self.ended.wait_while(&mut state, |state| state.status > CL_COMPLETE);
        state.status
    }

    pub fn on_status(&self, awaited: cl_int, callback: Callback) {
        let mut state = self.state.lock();
        let status = state.status;
        if status > awaited {
            return state.callbacks.push((awaited, callback));
        }
        drop(state);
        callback(if status < 0 { status } else { awaited });
    }

    /// Ends a user event, and runs what waited for it.
    pub fn set_by_user(&self, status: cl_int) -> Result<()> {
        if self.queue.is_some() {
            fail!(CL_INVALID_EVENT, "the event is not a user event");
        }
        if status > CL_COMPLETE {
            fail!(CL_INVALID_VALUE, "the status is {status}, but must be CL_COMPLETE or negative");
        }
        let Some(consequences) = self.advance(status) else {
            fail!(CL_INVALID_OPERATION, "the event's status has been set already");
        };
        run_all(consequences.follow());
        Ok(())
    }

    /// Makes `work` this event's command. If nothing holds it back it runs now, and the result is its status.
    pub fn start_after(self: Arc<Self>, dependencies: &[Arc<Self>], call: &'static str, work: Work) -> Option<cl_int> {
        let command = Command { call, event: self, work: Mutex::new(work), dependency_failed: AtomicBool::new(false) };
        let command = Arc::new(command);
        for dependency in dependencies {
            let mut state = dependency.state.lock();
            match state.status {
                CL_COMPLETE => {}
                ..0 => command.dependency_failed.store(true, Ordering::Relaxed),
                _ => state.dependents.push(command.clone()),
            }
        }
        let consequences = Arc::into_inner(command)?.run();
        let status = consequences.status;
        run_all(consequences.follow());
        Some(status)
    }

    /// `None` if the event had ended already.
    pub fn advance(&self, status: cl_int) -> Option<Consequences> {
        let mut state = self.state.lock();
        if state.status <= CL_COMPLETE {
            return None;
        }
        state.status = status;
        let callbacks = state.callbacks.extract_if(.., |(awaited, _)| status <= *awaited).collect();
        let dependents = if status <= CL_COMPLETE { mem::take(&mut state.dependents) } else { Vec::new() };
        self.ended.notify_all();
        Some(Consequences { status, callbacks, dependents })
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        EVENTS.forget(self.handle);
    }
}

impl Consequences {
    /// Calls the callbacks, and returns the commands that now wait for nothing.
    fn follow(self) -> Vec<Command> {
        for (awaited, callback) in self.callbacks {
            callback(if self.status < 0 { self.status } else { awaited });
        }
        let release = |command: Arc<Command>| {
            command.dependency_failed.fetch_or(self.status < 0, Ordering::Relaxed);
            Arc::into_inner(command)
        };
        self.dependents.into_iter().filter_map(release).collect()
    }
}

impl Command {
    fn run(self) -> Consequences {
        let Self { call, event, work, dependency_failed } = self;
        let status = if dependency_failed.into_inner() {
            drop(work);
            CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST
        } else {
            let submitted = device_clock_ns();
            event.advance(CL_RUNNING).map(Consequences::follow);
            let started = device_clock_ns();
            let result = guard(call, work.into_inner());
            let ended = started + result.map_or(0, |time| time.as_nanos() as u64).max(1);
            DEVICE_BUSY_UNTIL_NS.fetch_max(ended, Ordering::Relaxed);
            let times = &mut event.state.lock().times;
            *times = Times { queued: times.queued, submitted, started, ended };
            result.err().unwrap_or(CL_COMPLETE)
        };
        event.queue.as_ref().expect("a command has a queue").retire(&event, status)
    }
}

/// A loop and not recursion, because a chain of commands may be of any length.
fn run_all(ready: Vec<Command>) {
    let mut ready = VecDeque::from(ready);
    while let Some(command) = ready.pop_front() {
        ready.extend(command.run().follow());
    }
}
