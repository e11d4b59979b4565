//! Writes a launch's arguments into the cross-thread data, and gives its buffers their surfaces, as the driver does.

use super::container::Container;
use super::exec::{AddressSpace, PRIVATE_BASE, Surface};
use super::isa::Space;
use super::ze_info::PayloadArgument;
use super::{Arg, Buffer, KernelInfo, Launch};
use crate::error::{Result, invalid, unsupported};
use std::collections::BTreeMap;

/// The data that every thread gets, and the memory that it names.
pub struct Bound {
    pub cross_thread: Vec<u8>,
    pub memory: AddressSpace,
    pub slm_bytes: usize,
}

pub fn bind(container: &Container, info: &KernelInfo, launch: &Launch) -> Result<Bound> {
    let mut memory = AddressSpace::default();
    let mut surfaces = Vec::new();
    for (index, arg) in launch.args.iter().enumerate() {
        surfaces.push(match arg {
            Arg::Buffer { buffer, offset } => memory.add(buffer, *offset, format!("argument {index}")),
            _ => Surface::default(),
        });
    }
    for buffer in &launch.reachable {
        memory.add(buffer, 0, "a buffer that is reached indirectly".into());
    }
    let mut variables = |buffer: &Option<Buffer>, name: &str| match buffer {
        Some(buffer) => (buffer.as_ptr() as u64, memory.add(buffer, 0, name.into())),
        None => (0, Surface::default()),
    };
    let constants = variables(&container.constants, "the program's constants");
    let globals = variables(&container.globals, "the program's global variables");
    memory.bound.extend(info.bindings.iter().filter_map(|&(slot, index)| Some((slot, *surfaces.get(index)?))));
    let (slm_offsets, slm_bytes) = local_offsets(info, launch)?;
    let mut cross_thread = vec![0; info.cross_thread_bytes()];
    for entry in &info.arguments {
        let mut pointer = |(address, surface): (u64, Surface)| {
            memory.bound.extend(entry.binding.map(|slot| (slot, surface)));
            if entry.address_mode != "bindless" {
                return address;
            }
            memory.bindless.push(surface);
            (memory.bindless.len() as u64 - 1) << 6
        };
        let number = |value: u64| value.to_le_bytes().to_vec();
        let bytes = match entry.kind.as_str() {
            "arg_byvalue" => value(entry, launch)?,
            "arg_bypointer" if entry.address_mode == "slm" => number(slm_offsets[&argument(entry, launch)?.0] as u64),
            "arg_bypointer" if matches!(entry.address_space.as_str(), "image" | "sampler") => {
                unsupported!("images and samplers are not simulated")
            }
            "arg_bypointer" | "buffer_address" => {
                let (index, address, _) = buffer(entry, launch)?;
                number(pointer((address, surfaces[index])))
            }
            "buffer_size" => number(buffer(entry, launch)?.2),
            "const_base" => number(pointer(constants)),
            "global_base" => number(pointer(globals)),
            "private_base_stateless" => number(PRIVATE_BASE),
            "local_size" | "enqueued_local_size" => triple(launch.local),
            "global_size" => triple(launch.global),
            "global_id_offset" => triple(launch.offset),
            "group_count" => triple(launch.group_counts()),
            "work_dimensions" => number(launch.work_dim.into()),
            "scratch_pointer" => number(Space::SCRATCH_STATE_ADDRESS),
            // A surface starts where its pointer does, and the payload's own address is not yet known.
            "buffer_offset" | "indirect_data_pointer" => Vec::new(),
            "implicit_arg_buffer" if !info.needs_implicit_arguments => Vec::new(),
            kind => unsupported!("it needs the implicit argument '{kind}', which is not simulated"),
        };
        patch(&mut cross_thread, entry, &bytes);
    }
    Ok(Bound { cross_thread, memory, slm_bytes })
}

pub fn patch(cross_thread: &mut [u8], entry: &PayloadArgument, bytes: &[u8]) {
    let length = bytes.len().min(entry.size);
    cross_thread[entry.offset..][..length].copy_from_slice(&bytes[..length]);
}

pub fn triple(values: [usize; 3]) -> Vec<u8> {
    values.iter().flat_map(|&value| (value as u32).to_le_bytes()).collect()
}

fn argument<'a>(entry: &PayloadArgument, launch: &'a Launch) -> Result<(usize, &'a Arg)> {
    let Some(index) = entry.index else { invalid!("its .ze_info has an {} with no arg_index", entry.kind) };
    match launch.args.get(index) {
        Some(arg) => Ok((index, arg)),
        None => invalid!("argument {index} is missing: the launch has {} arguments", launch.args.len()),
    }
}

/// A pointer argument's index, its address, and the bytes from there to the end of its buffer.
fn buffer(entry: &PayloadArgument, launch: &Launch) -> Result<(usize, u64, u64)> {
    match argument(entry, launch)? {
        (index, Arg::Buffer { buffer, offset }) if *offset > buffer.len() => {
            invalid!("argument {index} points {offset} bytes into a buffer of {} bytes", buffer.len())
        }
        (index, Arg::Buffer { buffer, offset }) => {
            Ok((index, buffer.as_ptr() as u64 + *offset as u64, (buffer.len() - offset) as u64))
        }
        (index, Arg::Null) => Ok((index, 0, 0)),
        (index, _) => invalid!("argument {index} must be a buffer or null"),
    }
}

fn is_widened_dword(bytes: &[u8]) -> bool {
    bytes.try_into().map(i64::from_le_bytes).is_ok_and(|value| i32::try_from(value).is_ok() || value >> 32 == 0)
}

fn value(entry: &PayloadArgument, launch: &Launch) -> Result<Vec<u8>> {
    match (argument(entry, launch)?, entry.source_offset) {
        // One piece of a structure, whose last piece may be padded.
        ((_, Arg::Value(bytes)), Some(offset)) if offset < bytes.len() => Ok(bytes[offset..].to_vec()),
        // Sizes are rounded up to dwords.
        ((_, Arg::Value(bytes)), None) if bytes.len().next_multiple_of(4) == entry.size.next_multiple_of(4) => {
            Ok(bytes.clone())
        }
        // The driver drops what does not fit (`Kernel::setArgImmediate`), and oneDNN passes its strides that way.
        ((_, Arg::Value(bytes)), None) if entry.size == 4 && is_widened_dword(bytes) => Ok(bytes.clone()),
        ((index, Arg::Value(bytes)), offset) => {
            invalid!(
                "argument {index} has {} bytes, but the kernel takes {}",
                bytes.len(),
                offset.unwrap_or(0) + entry.size
            )
        }
        ((_, Arg::Buffer { .. } | Arg::Null), None) if entry.is_pointer => {
            Ok(buffer(entry, launch)?.1.to_le_bytes().to_vec())
        }
        ((index, _), _) => invalid!("argument {index} must be a value of {} bytes", entry.size),
    }
}

/// Local arguments follow the kernel's own shared local memory, in order. Returns where each is, and the total.
fn local_offsets(info: &KernelInfo, launch: &Launch) -> Result<(BTreeMap<usize, usize>, usize)> {
    let mut entries: Vec<_> = info.arguments.iter().filter(|entry| entry.address_mode == "slm").collect();
    entries.sort_by_key(|entry| entry.index);
    let (mut offsets, mut end) = (BTreeMap::new(), info.slm_bytes);
    for entry in entries {
        let (index, Arg::Local(bytes)) = argument(entry, launch)? else {
            invalid!("argument {} must be local memory", entry.index.unwrap_or(0))
        };
        let start = end.next_multiple_of(entry.slm_alignment.max(1));
        // Unless the driver is told to, it is the compiled code that adds the kernel's own size.
        offsets.insert(index, start - if info.driver_offsets_slm { 0 } else { info.slm_bytes });
        end = start + bytes.min(&(1 << 40));
    }
    Ok((offsets, end))
}
