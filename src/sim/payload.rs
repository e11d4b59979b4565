//! Builds what each thread starts with, in registers and in memory, as Intel's driver and the GPU's walker do.
//!
//! `r0` comes first. Before XeHP the local ids and all the cross-thread data follow it. Later the local ids follow only if
//! the walker can generate them, and then the thread skips the code that would load them. Next comes the inline data, which
//! is the start of the cross-thread data. The rest of that, and then each thread's local ids, are in memory that `r0`
//! points to (the driver's `hardware_commands_helper_xehp_and_later.inl`).

use super::arguments::{self, Bound};
use super::container::Container;
use super::exec::{AddressSpace, Code, SCRATCH_OFFSET};
use super::isa::Space;
use super::{Buffer, Delivery, Generation, KernelInfo, Launch};
use crate::error::{Result, invalid};

/// The code that loads a payload reads whole registers, and so past its end.
const HEAP_PADDING: usize = 256;
/// A barrier counts threads in 8 bits, and no Xe-core holds more than this.
const MAX_THREADS: usize = 128;

pub struct ThreadPayload {
    pub channels: u32,
    /// The first registers, but for the work-group's id.
    pub registers: Vec<u8>,
}

/// The dwords of `r0` that hold the work-group's id.
pub const GROUP_ID_DWORDS: [usize; 3] = [1, 6, 7];

/// The work-groups of one size.
pub struct GroupShape {
    size: [usize; 3],
    /// The index of the first instruction.
    pub entry: usize,
    pub threads: Vec<ThreadPayload>,
}

pub struct Payloads {
    global: [usize; 3],
    local: [usize; 3],
    pub slm_bytes: usize,
    /// The full size first, then those at ragged edges.
    shapes: Vec<GroupShape>,
}

impl Payloads {
    pub fn new(container: &Container, info: &KernelInfo, code: &Code, launch: &Launch) -> Result<(Self, AddressSpace)> {
        let generation = container.generation;
        check_sizes(container, info, launch)?;
        let Bound { mut cross_thread, mut memory, slm_bytes } = arguments::bind(container, info, launch)?;
        if slm_bytes > generation.max_slm_bytes {
            invalid!(
                "it needs {slm_bytes} bytes of shared local memory, and {} has {}",
                generation.arch,
                generation.max_slm_bytes
            );
        }
        let mut payloads = Self { global: launch.global, local: launch.local, slm_bytes, shapes: Vec::new() };
        let per_shape = (cross_thread.len() + MAX_THREADS * 3 * 64).next_multiple_of(64);
        // Nothing is at offset 0, so that a thread that has lost its offset reads zeros rather than arguments.
        let (heap, mut offset) = (Buffer::new(64 + 8 * per_shape + HEAP_PADDING)?, 64);
        for corner in 0..8 {
            let size = std::array::from_fn(|axis| match launch.global[axis] % launch.local[axis] {
                rest if rest != 0 && corner >> axis & 1 != 0 => rest,
                _ => launch.local[axis],
            });
            if payloads.shapes.iter().all(|shape| shape.size != size) {
                for entry in &info.arguments {
                    match entry.kind.as_str() {
                        "local_size" => arguments::patch(&mut cross_thread, entry, &arguments::triple(size)),
                        "indirect_data_pointer" => arguments::patch(
                            &mut cross_thread,
                            entry,
                            &(heap.as_ptr() as u64 + offset as u64).to_le_bytes(),
                        ),
                        _ => {}
                    }
                }
                payloads.shapes.push(GroupShape::new(info, code, size, &cross_thread, &heap, offset)?);
                offset += per_shape;
            }
        }
        memory.heap = memory.add(&heap, 0, "the thread payloads".into());
        Ok((payloads, memory))
    }

    pub fn shape_of(&self, id: [u32; 3]) -> &GroupShape {
        let size =
            std::array::from_fn(|axis| self.local[axis].min(self.global[axis] - id[axis] as usize * self.local[axis]));
        self.shapes.iter().find(|shape| shape.size == size).unwrap_or(&self.shapes[0])
    }

    pub fn threads_per_group(&self) -> usize {
        self.shapes[0].threads.len()
    }
}

fn check_sizes(container: &Container, info: &KernelInfo, launch: &Launch) -> Result<()> {
    let Launch { global, local, work_dim, .. } = *launch;
    let generation = container.generation;
    if !(1..=3).contains(&work_dim) {
        invalid!("work_dim is {work_dim}, and must be 1, 2 or 3");
    }
    let most = (generation.eus_per_core * generation.threads_per_eu(info.grf_count)).min(MAX_THREADS) * info.simd;
    if !(1..=most).contains(&local.iter().fold(1, |items, &size| size.saturating_mul(items))) {
        invalid!(
            "the work-group size is {local:?}, but with SIMD{} and {} registers a work-group has 1 to {most} work-items",
            info.simd,
            info.grf_count
        );
    }
    if let Some(required) = info.required_group_size.filter(|&required| required != local) {
        invalid!("the work-group size is {local:?}, but the kernel requires {required:?}");
    }
    if !launch.allows_ragged_groups && (0..3).any(|axis| global[axis] % local[axis] != 0) {
        invalid!("the global size {global:?} is not a multiple of the work-group size {local:?}");
    }
    let counts = launch.group_counts();
    if counts.iter().any(|&count| count > u32::MAX as usize)
        || counts[0].saturating_mul(counts[1]).saturating_mul(counts[2]) > 1 << 48
    {
        invalid!("{counts:?} work-groups are more than a launch can have");
    }
    Ok(())
}

impl GroupShape {
    /// Writes what threads load into `heap`, from `offset` on.
    fn new(
        info: &KernelInfo,
        code: &Code,
        size: [usize; 3],
        cross_thread: &[u8],
        heap: &Buffer,
        offset: usize,
    ) -> Result<Self> {
        let &Generation { grf_bytes, delivery, counted_barriers, .. } = code.generation;
        let items = size.iter().product::<usize>();
        let count = items.div_ceil(info.simd);
        let channel_bytes = (2 * info.simd).next_multiple_of(grf_bytes);
        let channels = info.local_id_bytes.div_ceil(channel_bytes).min(if info.simd == 1 { 1 } else { 3 });
        // With its 64-bit addressing off, Xe3P has the heap of earlier generations, and its kernels ask for no pointer.
        let takes_pointer = info.arguments.iter().any(|entry| entry.kind == "indirect_data_pointer");
        let delivery = if delivery == Delivery::Pointer && !takes_pointer { Delivery::Heap } else { delivery };
        let is_pushed = delivery == Delivery::Pushed;
        let is_generated = !is_pushed && channels > 0 && walker_generates_ids(info, size, channels);
        let inline_bytes = if is_pushed { cross_thread.len() } else { info.inline_data_bytes };
        let (inline, rest) = cross_thread.split_at(inline_bytes.min(cross_thread.len()));
        heap.write(offset, rest)?;
        let mut threads = Vec::new();
        for thread in 0..count {
            let mut registers = vec![0; grf_bytes];
            let mut set = |dword: usize, bytes: &[u8]| registers[4 * dword..][..bytes.len()].copy_from_slice(bytes);
            // r0.2 has the thread's index and the number of threads, and r0.5 says where scratch memory is.
            set(2, &[thread as u8, 0, 0, if counted_barriers { count as u8 } else { 0 }]);
            set(5, &if is_pushed { SCRATCH_OFFSET as u32 } else { Space::SCRATCH_SURFACE << 10 }.to_le_bytes());
            match delivery {
                Delivery::Pushed => {}
                Delivery::Heap => set(0, &(offset as u32).to_le_bytes()),
                Delivery::Pointer => set(14, &(heap.as_ptr() as u64 + offset as u64).to_le_bytes()),
            }
            let ids = local_ids(info, size, thread, channels, channel_bytes);
            if is_pushed || is_generated {
                registers.extend(&ids);
            } else {
                heap.write(offset + rest.len() + thread * ids.len(), &ids)?;
            }
            // The driver pushes a register of per-thread data even to a kernel that asks for none.
            registers.resize(registers.len().max(if is_pushed { 2 * grf_bytes } else { 0 }), 0);
            registers.extend(inline.iter().chain(&[0; 64]).take(inline_bytes));
            if registers.len() > info.grf_count * grf_bytes {
                invalid!("its arguments do not fit in its {} registers", info.grf_count);
            }
            let lanes = if info.simd == 1 { 32 } else { info.simd.min(items - thread * info.simd) };
            threads.push(ThreadPayload { channels: u32::MAX >> (32 - lanes), registers });
        }
        let entry = if is_generated { info.skip_local_id_load } else { 0 };
        let Some(entry) = code.index_of(entry as u32) else {
            invalid!("its .ze_info gives the entry point {entry:#x}, where no instruction starts")
        };
        Ok(Self { size, entry, threads })
    }
}

/// The walker counts in bit fields (the driver's `isRuntimeLocalIdsGenerationRequired`).
fn walker_generates_ids(info: &KernelInfo, size: [usize; 3], channels: usize) -> bool {
    info.simd != 1
        && size.iter().product::<usize>() <= 1024
        && size[channels..].iter().all(|&size| size == 1)
        && info.walk_order[..2].iter().all(|&axis| size[axis].is_power_of_two())
}

/// A thread's local ids: the words of each dimension in registers of their own, or with SIMD1 all in one.
fn local_ids(info: &KernelInfo, size: [usize; 3], thread: usize, channels: usize, channel_bytes: usize) -> Vec<u8> {
    let mut bytes = vec![0; channels * channel_bytes];
    for lane in 0..info.simd {
        let mut rest = thread * info.simd + lane;
        for (order, axis) in info.walk_order.into_iter().enumerate() {
            let id = if order == 2 { rest } else { rest % size[axis] };
            let start = if info.simd == 1 { 2 * axis } else { axis * channel_bytes + 2 * lane };
            if let Some(word) = bytes.get_mut(start..start + 2) {
                word.copy_from_slice(&(id as u16).to_le_bytes());
            }
            rest /= size[axis];
        }
    }
    bytes
}
