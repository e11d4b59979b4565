//! Commands on buffers: read, write, copy, their rectangular forms, fill, map and migrate.

use super::list;
use super::queues::{Events, Request, enqueue};
use crate::buffer::{Buffer, Mapping};
use crate::driver::Opaque;
use crate::memory::{LARGEST_TYPE_BYTES, Span};
use crate::rect::{Rect, RectCopy};
use crate::status::{Result, fail, object};
use opencl_sys::{cl_icd::cl_icd_dispatch, *};
use std::{ffi::c_void, slice, sync::Arc};

pub fn install(table: &mut cl_icd_dispatch) {
    table.clEnqueueReadBuffer = Some(read);
    table.clEnqueueWriteBuffer = Some(write);
    table.clEnqueueCopyBuffer = Some(copy);
    table.clEnqueueReadBufferRect = Some(host_rect::<true, _>);
    table.clEnqueueWriteBufferRect = Some(host_rect::<false, _>);
    table.clEnqueueCopyBufferRect = Some(copy_rect);
    table.clEnqueueFillBuffer = Some(fill);
    table.clEnqueueMapBuffer = Some(map);
    table.clEnqueueUnmapMemObject = Some(unmap);
    table.clEnqueueMigrateMemObjects = Some(migrate);
}

impl Request {
    fn buffer(&self, handle: cl_mem) -> Result<Arc<Buffer>> {
        Buffer::of(&self.queue.context, handle)
    }

    fn host_buffer(&self, handle: cl_mem, reads: bool, writes: bool) -> Result<Arc<Buffer>> {
        let buffer = self.buffer(handle)?;
        buffer.check_host_access(reads, writes)?;
        Ok(buffer)
    }

    pub unsafe fn copy(self, command_type: cl_command_type, to: Span, from: Span) -> Result<()> {
        if to.overlaps(&from) {
            fail!(CL_MEM_COPY_OVERLAP, "the source and the destination overlap");
        }
        self.submit(command_type, move || to.copy_from(&from))
    }

    pub unsafe fn fill(
        self,
        command_type: cl_command_type,
        to: Span,
        pattern: *const c_void,
        len: usize,
    ) -> Result<()> {
        if pattern.is_null() || !len.is_power_of_two() || len > LARGEST_TYPE_BYTES {
            fail!(
                CL_INVALID_VALUE,
                "the pattern is null, or its size {len} is not a power of two up to {LARGEST_TYPE_BYTES}"
            );
        }
        if !(to.start().addr() | to.len()).is_multiple_of(len) {
            fail!(
                CL_INVALID_VALUE,
                "the start or the size of the region is not a multiple of the pattern's size, {len}"
            );
        }
        let pattern = slice::from_raw_parts(pattern.cast::<u8>(), len).to_vec();
        self.submit(command_type, move || to.fill(&pattern))
    }

    /// There is one memory, so a migration only takes its place in the queue.
    pub unsafe fn migrate(self, command_type: cl_command_type, flags: cl_mem_migration_flags) -> Result<()> {
        if flags & !(CL_MIGRATE_MEM_OBJECT_HOST | CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED) != 0 {
            fail!(CL_INVALID_VALUE, "{flags:#x} are not migration flags");
        }
        self.submit(command_type, || ())
    }
}

/// Whether a mapping with these flags reads, and whether it writes.
pub fn map_access(flags: cl_map_flags) -> Result<(bool, bool)> {
    if flags & !(CL_MAP_READ | CL_MAP_WRITE) != 0 && flags != CL_MAP_WRITE_INVALIDATE_REGION {
        fail!(CL_INVALID_VALUE, "the map flags {flags:#x} are unknown or exclude each other");
    }
    Ok((flags & CL_MAP_READ != 0, flags != CL_MAP_READ))
}

unsafe extern "C" fn read(
    queue: cl_command_queue,
    buffer: cl_mem,
    blocking: cl_bool,
    offset: usize,
    size: usize,
    host: *mut c_void,
    count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    enqueue("clEnqueueReadBuffer", queue, Events(count, waits, event), |request| {
        let (from, to) = (request.host_buffer(buffer, true, false)?.span(offset, size)?, Span::at(host, size)?);
        request.blocking(blocking).submit(CL_COMMAND_READ_BUFFER, move || to.copy_from(&from))
    })
}

unsafe extern "C" fn write(
    queue: cl_command_queue,
    buffer: cl_mem,
    blocking: cl_bool,
    offset: usize,
    size: usize,
    host: *const c_void,
    count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    enqueue("clEnqueueWriteBuffer", queue, Events(count, waits, event), |request| {
        let (to, from) = (request.host_buffer(buffer, false, true)?.span(offset, size)?, Span::at(host, size)?);
        request.blocking(blocking).submit(CL_COMMAND_WRITE_BUFFER, move || to.copy_from(&from))
    })
}

unsafe extern "C" fn copy(
    queue: cl_command_queue,
    from: cl_mem,
    to: cl_mem,
    from_offset: usize,
    to_offset: usize,
    size: usize,
    count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    enqueue("clEnqueueCopyBuffer", queue, Events(count, waits, event), |request| {
        let (from, to) = (request.buffer(from)?.span(from_offset, size)?, request.buffer(to)?.span(to_offset, size)?);
        request.copy(CL_COMMAND_COPY_BUFFER, to, from)
    })
}

unsafe fn rect(origin: *const usize, region: *const usize, row_pitch: usize, slice_pitch: usize) -> Result<Rect> {
    match (origin.cast::<[usize; 3]>().as_ref(), region.cast::<[usize; 3]>().as_ref()) {
        (Some(&origin), Some(&region)) => Rect::new(origin, region, row_pitch, slice_pitch),
        _ => fail!(CL_INVALID_VALUE, "an origin or the region is null"),
    }
}

/// Reading and writing differ in their direction, and in whether the host's pointer is constant.
trait HostPointer {
    fn get(self) -> *const c_void;
}

impl HostPointer for *const c_void {
    fn get(self) -> *const c_void {
        self
    }
}

impl HostPointer for *mut c_void {
    fn get(self) -> *const c_void {
        self
    }
}

unsafe extern "C" fn host_rect<const READS: bool, P: HostPointer>(
    queue: cl_command_queue,
    buffer: cl_mem,
    blocking: cl_bool,
    buffer_origin: *const usize,
    host_origin: *const usize,
    region: *const usize,
    buffer_row_pitch: usize,
    buffer_slice_pitch: usize,
    host_row_pitch: usize,
    host_slice_pitch: usize,
    host: P,
    count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    let call = if READS { "clEnqueueReadBufferRect" } else { "clEnqueueWriteBufferRect" };
    enqueue(call, queue, Events(count, waits, event), |request| {
        let in_buffer = rect(buffer_origin, region, buffer_row_pitch, buffer_slice_pitch)?;
        let on_host = rect(host_origin, region, host_row_pitch, host_slice_pitch)?;
        let buffer = (in_buffer, request.host_buffer(buffer, READS, !READS)?.span(in_buffer.offset, in_buffer.len)?);
        let start = Span::at(host.get(), 0)?.start().wrapping_add(on_host.offset);
        let host = (on_host, Span::at(start.cast(), on_host.len)?);
        let (command_type, copy) = match READS {
            true => (CL_COMMAND_READ_BUFFER_RECT, RectCopy { from: buffer, to: host }),
            false => (CL_COMMAND_WRITE_BUFFER_RECT, RectCopy { from: host, to: buffer }),
        };
        request.blocking(blocking).submit(command_type, move || copy.run())
    })
}

unsafe extern "C" fn copy_rect(
    queue: cl_command_queue,
    from: cl_mem,
    to: cl_mem,
    from_origin: *const usize,
    to_origin: *const usize,
    region: *const usize,
    from_row_pitch: usize,
    from_slice_pitch: usize,
    to_row_pitch: usize,
    to_slice_pitch: usize,
    count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    enqueue("clEnqueueCopyBufferRect", queue, Events(count, waits, event), |request| {
        let side = |buffer, rect: Rect| request.buffer(buffer)?.span(rect.offset, rect.len).map(|span| (rect, span));
        let copy = RectCopy {
            from: side(from, rect(from_origin, region, from_row_pitch, from_slice_pitch)?)?,
            to: side(to, rect(to_origin, region, to_row_pitch, to_slice_pitch)?)?,
        };
        if copy.overlaps() {
            fail!(CL_MEM_COPY_OVERLAP, "the source and the destination overlap");
        }
        request.submit(CL_COMMAND_COPY_BUFFER_RECT, move || copy.run())
    })
}

unsafe extern "C" fn fill(
    queue: cl_command_queue,
    buffer: cl_mem,
    pattern: *const c_void,
    pattern_size: usize,
    offset: usize,
    size: usize,
    count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    enqueue("clEnqueueFillBuffer", queue, Events(count, waits, event), |request| {
        let to = request.buffer(buffer)?.span(offset, size)?;
        request.fill(CL_COMMAND_FILL_BUFFER, to, pattern, pattern_size)
    })
}

unsafe extern "C" fn map(
    queue: cl_command_queue,
    buffer: cl_mem,
    blocking: cl_bool,
    flags: cl_map_flags,
    offset: usize,
    len: usize,
    count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
    code: *mut cl_int,
) -> *mut c_void {
    let call = "clEnqueueMapBuffer";
    object(call, code, || {
        let request = Request::new(call, queue, Events(count, waits, event))?;
        let (reads, writes) = map_access(flags)?;
        let buffer = request.host_buffer(buffer, reads, writes && flags != 0)?;
        if len == 0 {
            fail!(CL_INVALID_VALUE, "the region is empty");
        }
        let (device, host) = (buffer.span(offset, len)?, buffer.cached_host(offset, len));
        request.blocking(blocking).submit(CL_COMMAND_MAP_BUFFER, move || {
            if let Some(host) = host.filter(|_| flags != CL_MAP_WRITE_INVALIDATE_REGION) {
                host.copy_from(&device);
            }
        })?;
        let pointer = buffer.mapped_address(offset);
        buffer.mappings.lock().push(Mapping { pointer: Opaque::new(pointer), offset, len, writes });
        Ok(pointer)
    })
}

unsafe extern "C" fn unmap(
    queue: cl_command_queue,
    buffer: cl_mem,
    pointer: *mut c_void,
    count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    enqueue("clEnqueueUnmapMemObject", queue, Events(count, waits, event), |request| {
        let buffer = request.buffer(buffer)?;
        let mapping = buffer.mappings.lock().extract_if(.., |mapping| mapping.pointer.get() == pointer).next();
        let Some(Mapping { offset, len, writes, .. }) = mapping else {
            fail!(CL_INVALID_VALUE, "{pointer:p} is not a mapping of this buffer");
        };
        let (device, host) = (buffer.span(offset, len)?, buffer.cached_host(offset, len));
        request.submit(CL_COMMAND_UNMAP_MEM_OBJECT, move || {
            if let Some(host) = host.filter(|_| writes) {
                device.copy_from(&host);
            }
        })
    })
}

unsafe extern "C" fn migrate(
    queue: cl_command_queue,
    buffer_count: cl_uint,
    buffers: *const cl_mem,
    flags: cl_mem_migration_flags,
    count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    enqueue("clEnqueueMigrateMemObjects", queue, Events(count, waits, event), |request| {
        list(buffers, buffer_count, "buffers")?.iter().try_for_each(|&buffer| request.buffer(buffer).map(drop))?;
        request.migrate(CL_COMMAND_MIGRATE_MEM_OBJECTS, flags)
    })
}
