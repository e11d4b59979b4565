//! Fences, barriers and the end of a thread.

use super::modifier::{ngenrs_modifier, read_modifier};
use super::operand::ngenrs_xe_operand;
use super::{ngenrs_asm, step};
use crate::capi::boundary::{ngenrs_status, sized};
use crate::capi::enums::Coded;
use crate::error::{Result, invalid};
use crate::xe::asm::{Barrier, BarrierRole, Generator, R0};
use crate::xe::isa::Operand;
use crate::xe::isa::message::{Fence, FenceScope, Flush};

/// Who is to see the writes that come before a fence.
pub type ngenrs_fence_scope = u32;
pub const NGENRS_SCOPE_GROUP: ngenrs_fence_scope = 0;
pub const NGENRS_SCOPE_CORE: ngenrs_fence_scope = 1;
pub const NGENRS_SCOPE_TILE: ngenrs_fence_scope = 2;
pub const NGENRS_SCOPE_GPU: ngenrs_fence_scope = 3;
pub const NGENRS_SCOPE_ALL_GPUS: ngenrs_fence_scope = 4;
pub const NGENRS_SCOPE_SYSTEM_RELEASE: ngenrs_fence_scope = 5;
pub const NGENRS_SCOPE_SYSTEM_ACQUIRE: ngenrs_fence_scope = 6;

impl Coded for FenceScope {
    const C_NAME: &'static str = "ngenrs_fence_scope";
    const VALUES: &'static [(u32, Self)] = &[
        (NGENRS_SCOPE_GROUP, Self::Group),
        (NGENRS_SCOPE_CORE, Self::Core),
        (NGENRS_SCOPE_TILE, Self::Tile),
        (NGENRS_SCOPE_GPU, Self::Gpu),
        (NGENRS_SCOPE_ALL_GPUS, Self::AllGpus),
        (NGENRS_SCOPE_SYSTEM_RELEASE, Self::SystemRelease),
        (NGENRS_SCOPE_SYSTEM_ACQUIRE, Self::SystemAcquire),
    ];
}

/// What a fence does to the caches inside its scope.
pub type ngenrs_flush = u32;
pub const NGENRS_FLUSH_NONE: ngenrs_flush = 0;
pub const NGENRS_FLUSH_EVICT: ngenrs_flush = 1;
pub const NGENRS_FLUSH_INVALIDATE: ngenrs_flush = 2;
pub const NGENRS_FLUSH_DISCARD: ngenrs_flush = 3;
pub const NGENRS_FLUSH_CLEAN: ngenrs_flush = 4;
pub const NGENRS_FLUSH_L3: ngenrs_flush = 5;

impl Coded for Flush {
    const C_NAME: &'static str = "ngenrs_flush";
    const VALUES: &'static [(u32, Self)] = &[
        (NGENRS_FLUSH_NONE, Self::None),
        (NGENRS_FLUSH_EVICT, Self::Evict),
        (NGENRS_FLUSH_INVALIDATE, Self::Invalidate),
        (NGENRS_FLUSH_DISCARD, Self::Discard),
        (NGENRS_FLUSH_CLEAN, Self::Clean),
        (NGENRS_FLUSH_L3, Self::L3),
    ];
}

/// A thread's part in a named barrier.
pub type ngenrs_barrier_role = u32;
pub const NGENRS_PRODUCER_CONSUMER: ngenrs_barrier_role = 0;
pub const NGENRS_PRODUCER: ngenrs_barrier_role = 1;
pub const NGENRS_CONSUMER: ngenrs_barrier_role = 2;

impl Coded for BarrierRole {
    const C_NAME: &'static str = "ngenrs_barrier_role";
    const VALUES: &'static [(u32, Self)] = &[
        (NGENRS_PRODUCER_CONSUMER, Self::ProducerConsumer),
        (NGENRS_PRODUCER, Self::Producer),
        (NGENRS_CONSUMER, Self::Consumer),
    ];
}

/// The parts of a barrier, which are joined by `|` and emitted in this order.
pub type ngenrs_barrier_steps = u32;
/// Makes this thread's writes to SLM visible.
pub const NGENRS_BARRIER_SLM_FENCE: ngenrs_barrier_steps = 1;
pub const NGENRS_BARRIER_HEADER: ngenrs_barrier_steps = 2;
pub const NGENRS_BARRIER_SIGNAL: ngenrs_barrier_steps = 4;
pub const NGENRS_BARRIER_WAIT: ngenrs_barrier_steps = 8;
/// OpenCL's `barrier(CLK_LOCAL_MEM_FENCE)`.
pub const NGENRS_BARRIER_WHOLE: ngenrs_barrier_steps = 15;

/// A barrier other than the whole group's own.
#[repr(C)]
pub struct ngenrs_barrier {
    pub struct_size: usize,
    /// From XeHPC.
    pub is_named: u32,
    pub id: u32,
    pub role: ngenrs_barrier_role,
    /// The threads that signal it, and those that wait for a named one. 0 and 0 stand for the whole group.
    pub producers: u32,
    pub consumers: u32,
}

impl ngenrs_barrier {
    fn read(&self) -> Result<Barrier> {
        let &Self { id, producers, consumers, .. } = self;
        let role = BarrierRole::decode(self.role, "the barrier's role")?;
        Ok(match (self.is_named != 0, producers | consumers) {
            (false, _) if id != 0 || role != BarrierRole::ProducerConsumer => {
                invalid!("only a named barrier has an id and roles")
            }
            (false, 0) => Barrier::Group,
            (false, _) => Barrier::Threads(producers),
            (true, 0) if role == BarrierRole::ProducerConsumer => Barrier::Named(id),
            (true, _) => Barrier::Split { id, role, producers, consumers },
        })
    }
}

fn register(generator: &Generator, operand: ngenrs_xe_operand, absent: Operand, name: &str) -> Result<Operand> {
    operand.read_or(absent, generator.generation().grf_bytes, name)
}

/// `modifier` may have a predicate and an annotation. All else is the sequence's own.
fn modify(generator: &mut Generator, modifier: ngenrs_modifier) -> Result<()> {
    generator.modify_message(&read_modifier(modifier)?)
}

fn fence(
    assembler: Option<&mut ngenrs_asm>,
    modifier: ngenrs_modifier,
    [answer, r0]: [ngenrs_xe_operand; 2],
    kind: impl FnOnce() -> Result<Fence>,
) -> ngenrs_status {
    let modifier = modifier | assembler.as_ref().map_or(0, |handle| handle.defaults);
    step(assembler, |g| {
        g.fence(kind()?, register(g, answer, Operand::NULL, "the fence's dst")?, register(g, r0, R0, "r0")?)?;
        modify(g, modifier)
    })
}

/// Starts a fence of global memory, which the thread's next message waits for. It overwrites the register `answer`,
/// or a free one if that is no operand. `r0` holds what r0 held at the start, or is no operand for r0 itself.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_asm_memory_fence(
    assembler: Option<&mut ngenrs_asm>,
    modifier: ngenrs_modifier,
    scope: ngenrs_fence_scope,
    flush: ngenrs_flush,
    answer: ngenrs_xe_operand,
    r0: ngenrs_xe_operand,
) -> ngenrs_status {
    fence(assembler, modifier, [answer, r0], || {
        Ok(Fence::Global(FenceScope::decode(scope, "scope")?, Flush::decode(flush, "flush")?))
    })
}

/// As `ngenrs_asm_memory_fence`, for shared local memory.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_asm_slm_fence(
    assembler: Option<&mut ngenrs_asm>,
    modifier: ngenrs_modifier,
    answer: ngenrs_xe_operand,
    r0: ngenrs_xe_operand,
) -> ngenrs_status {
    fence(assembler, modifier, [answer, r0], || Ok(Fence::Slm))
}

/// Waits for the latest fence.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_asm_fence_wait(assembler: Option<&mut ngenrs_asm>) -> ngenrs_status {
    step(assembler, Generator::wait_for_fence)
}

/// Emits parts of a barrier: the group's own if `barrier` is null. `header` may be no operand, for a free register,
/// where it is filled and sent in one call. `modifier` is for the signal, and `r0` as for a fence.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ngenrs_asm_barrier(
    assembler: Option<&mut ngenrs_asm>,
    modifier: ngenrs_modifier,
    steps: ngenrs_barrier_steps,
    barrier: *const ngenrs_barrier,
    header: ngenrs_xe_operand,
    r0: ngenrs_xe_operand,
) -> ngenrs_status {
    let modifier = modifier | assembler.as_ref().map_or(0, |handle| handle.defaults);
    step(assembler, |g| {
        if !(1..=NGENRS_BARRIER_WHOLE).contains(&steps) {
            invalid!("steps is {steps}, which is no set of ngenrs_barrier_steps");
        }
        let barrier = if barrier.is_null() { Barrier::Group } else { unsafe { sized(barrier, "barrier") }?.read()? };
        let (header, r0) = (register(g, header, Operand::NULL, "the barrier's header")?, register(g, r0, R0, "r0")?);
        let has = |part| steps & part != 0;
        if has(NGENRS_BARRIER_SLM_FENCE) {
            g.fence(Fence::Slm, Operand::NULL, r0)?;
        }
        match (has(NGENRS_BARRIER_HEADER), has(NGENRS_BARRIER_SIGNAL)) {
            (true, true) => g.signal_barrier(barrier, header, r0).and_then(|()| modify(g, modifier))?,
            (true, false) => g.barrier_header(barrier, header, r0)?,
            (false, true) => g.send_barrier(header, barrier.is_named()).and_then(|()| modify(g, modifier))?,
            (false, false) => {}
        }
        if has(NGENRS_BARRIER_WAIT) { g.wait_for_barrier(barrier.id()) } else { Ok(()) }
    })
}

/// Puts the thread's number within its group in the scalar `dst`. It needs `NGENRS_REQUIRE_THREAD_NUMBER`.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_asm_thread_number(
    assembler: Option<&mut ngenrs_asm>,
    dst: ngenrs_xe_operand,
) -> ngenrs_status {
    step(assembler, |g| g.thread_number(register(g, dst, Operand::NULL, "dst")?))
}

/// Ends the thread, after what its generation needs before that. `r0` is as for a fence.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_asm_epilogue(assembler: Option<&mut ngenrs_asm>, r0: ngenrs_xe_operand) -> ngenrs_status {
    step(assembler, |g| g.epilogue(register(g, r0, R0, "r0")?))
}

/// The epilogue's last message alone. Before Xe3, `header` is a copy of r0 in one of the last registers.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_asm_end_thread(
    assembler: Option<&mut ngenrs_asm>,
    modifier: ngenrs_modifier,
    header: ngenrs_xe_operand,
) -> ngenrs_status {
    let modifier = modifier | assembler.as_ref().map_or(0, |handle| handle.defaults);
    step(assembler, |g| g.end_thread(register(g, header, R0, "the header")?).and_then(|()| modify(g, modifier)))
}
