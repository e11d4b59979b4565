//! Buffers and the commands that move their bytes.

use crate::gpu::*;
use crate::start::on;
use opencl_sys::*;
use std::ffi::c_void;
use std::ptr::{null, null_mut};

fn counting(len: usize) -> Vec<u8> {
    (0..len).map(|index| (index % 251) as u8).collect()
}

pub fn part(buffer: cl_mem, flags: cl_mem_flags, origin: usize, size: usize) -> Result<cl_mem, cl_int> {
    create!(clCreateSubBuffer(buffer, flags, CL_BUFFER_CREATE_TYPE_REGION, input(&[origin, size])))
}

fn map(gpu: &Gpu, buffer: cl_mem, flags: cl_map_flags, offset: usize, size: usize) -> Result<*mut c_void, cl_int> {
    create!(clEnqueueMapBuffer(gpu.queue, buffer, CL_TRUE, flags, offset, size, 0, null(), null_mut()))
}

#[test]
fn write_copy_and_fill_change_only_their_range() {
    on("xe2", &[], |gpu| {
        let mut expected = counting(20_000);
        let buffer = gpu.buffer(&expected);
        enqueue!(clEnqueueWriteBuffer(gpu.queue, buffer, CL_FALSE, 3, 5, input(b"hello"))).unwrap();
        expected[3..8].copy_from_slice(b"hello");
        enqueue!(clEnqueueCopyBuffer(gpu.queue, buffer, buffer, 1, 11, 10)).unwrap();
        expected.copy_within(1..11, 11);
        for (pattern, offset, size) in [(1, 31, 2), (128, 128, 9984), (4, 12_000, 4100), (8, 64, 0)] {
            let pattern = &counting(129)[1..=pattern];
            enqueue!(clEnqueueFillBuffer(gpu.queue, buffer, input(pattern), pattern.len(), offset, size)).unwrap();
            expected[offset..offset + size].copy_from_slice(&pattern.repeat(size / pattern.len()));
        }
        enqueue!(clEnqueueMigrateMemObjects(gpu.queue, 1, &buffer, CL_MIGRATE_MEM_OBJECT_HOST)).unwrap();
        assert_eq!(gpu.read::<u8>(buffer), expected);
    });
}

#[test]
fn rectangles_follow_both_pitches() {
    on("xe2", &["overlap", "do not fit", "pitches", "larger than memory"], |gpu| {
        let (source, region, zero) = (counting(600), [3usize, 4, 2], [0usize; 3]);
        let (first, second) = (gpu.buffer(&[0u8; 400]), gpu.buffer(&[0u8; 200]));
        let at = |origin: &[usize; 3]| origin.as_ptr();
        let (queue, from) = (gpu.queue, input(&source));
        enqueue!(clEnqueueWriteBufferRect(
            queue,
            first,
            0,
            at(&[1, 2, 1]),
            at(&[5, 1, 2]),
            at(&region),
            10,
            100,
            20,
            120,
            from
        ))
        .unwrap();
        let copy = |to, origin: [usize; 3], row, slice| {
            enqueue!(clEnqueueCopyBufferRect(
                queue,
                first,
                to,
                at(&[1, 2, 1]),
                at(&origin),
                at(&region),
                10,
                100,
                row,
                slice
            ))
        };
        copy(second, [2, 0, 0], 8, 0).unwrap();
        let mut packed = [0u8; 24];
        let to = output(&mut packed);
        enqueue!(clEnqueueReadBufferRect(queue, second, 1, at(&[2, 0, 0]), at(&zero), at(&region), 8, 32, 0, 0, to))
            .unwrap();
        let expected: Vec<_> = (0..24).map(|n| source[(n / 12 + 2) * 120 + (n / 3 % 4 + 1) * 20 + n % 3 + 5]).collect();
        assert_eq!(packed[..], expected);
        let written = |bytes: &[u8]| bytes.iter().filter(|&&byte| byte != 0).count();
        assert_eq!([written(&gpu.read(first)), written(&gpu.read(second))], [written(&expected); 2]);

        assert!(copy(first, [4, 2, 1], 10, 100).is_ok(), "interleaved rows do not overlap");
        assert_eq!(copy(first, [3, 5, 2], 10, 100), Err(CL_MEM_COPY_OVERLAP));
        for (origin, row, slice) in [([0, 0, 5], 8, 40), (zero, 2, 0), (zero, 8, 33), ([0, 0, usize::MAX], 8, 0)] {
            assert_eq!(copy(second, origin, row, slice), Err(CL_INVALID_VALUE));
        }
    });
}

#[test]
fn host_memory_is_current_while_mapped_at_any_alignment() {
    on("xe2", &["not a mapping"], |gpu| unsafe {
        for misalignment in [0, 4] {
            let mut memory = [9u32; 128];
            let host = output(&mut memory).map_addr(|address| address.next_multiple_of(128) + misalignment);
            let buffer = create!(clCreateBuffer(gpu.context, CL_MEM_USE_HOST_PTR, 256, host)).unwrap();
            assert_eq!(gpu.read::<u32>(buffer), [9; 64]);
            gpu.fill(buffer, 3, &[]);
            let half = part(buffer, 0, 128, 128).unwrap();
            assert_eq!(query!(clGetMemObjectInfo(half, CL_MEM_HOST_PTR) as usize), host.addr() + 128);
            let mapped = map(gpu, half, CL_MAP_READ | CL_MAP_WRITE, 8, 8).unwrap();
            assert_eq!((mapped, *mapped.cast::<[u32; 2]>()), (host.byte_add(136), [3, 3]));
            assert_eq!(query!(clGetMemObjectInfo(half, CL_MEM_MAP_COUNT) as u32), 1);
            *mapped.cast() = 7u32;
            enqueue!(clEnqueueUnmapMemObject(gpu.queue, half, mapped)).unwrap();
            assert_eq!(gpu.read::<u32>(buffer)[33..36], [3, 7, 3]);
            assert_eq!(enqueue!(clEnqueueUnmapMemObject(gpu.queue, half, mapped)), Err(CL_INVALID_VALUE));
        }
        let buffer = create!(clCreateBuffer(gpu.context, CL_MEM_ALLOC_HOST_PTR, 4, null_mut())).unwrap();
        let mapped = map(gpu, buffer, CL_MAP_WRITE_INVALIDATE_REGION, 0, 4).unwrap();
        *mapped.cast() = 11u32;
        enqueue!(clEnqueueUnmapMemObject(gpu.queue, buffer, mapped)).unwrap();
        assert_eq!(gpu.read::<u32>(buffer), [11]);
    });
}

#[test]
fn a_sub_buffer_shares_bytes_and_inherits_flags() {
    on("xe2", &["origin 4 is not a multiple of 128", "allow more"], |gpu| {
        let (flags, mut bytes) = (CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR, counting(512));
        let whole = create!(clCreateBufferWithProperties(gpu.context, &0, flags, 512, output(&mut bytes))).unwrap();
        let middle = part(whole, 0, 128, 8).unwrap();
        assert_eq!(gpu.read::<u8>(middle), bytes[128..136]);
        gpu.fill(middle, 0, &[]);
        bytes[128..136].fill(0);
        assert_eq!(gpu.read::<u8>(whole), bytes);
        let ask = |name| query!(clGetMemObjectInfo(middle, name) as u64);
        assert_eq!([CL_MEM_FLAGS, CL_MEM_OFFSET, CL_MEM_ASSOCIATED_MEMOBJECT].map(ask), [flags, 128, whole as u64]);
        assert_eq!(query!(clGetMemObjectInfo(whole, CL_MEM_PROPERTIES) as u64), 0);

        assert_eq!(part(whole, 0, 4, 8), Err(CL_MISALIGNED_SUB_BUFFER_OFFSET));
        assert_eq!(part(whole, 0, 384, 129), Err(CL_INVALID_VALUE));
        assert_eq!(part(whole, 0, 0, 0), Err(CL_INVALID_BUFFER_SIZE));
        assert_eq!(part(whole, CL_MEM_READ_WRITE, 0, 8), Err(CL_INVALID_VALUE));
        assert_eq!(part(middle, 0, 0, 4), Err(CL_INVALID_MEM_OBJECT));
        assert_eq!(enqueue!(clEnqueueCopyBuffer(gpu.queue, whole, middle, 124, 0, 8)), Err(CL_MEM_COPY_OVERLAP));
    });
}

#[test]
fn bad_input_is_refused_and_changes_nothing() {
    on("xe2", &["9 bytes at offset 8 do not fit in 16 bytes", "another context", "forbid the host"], |gpu| {
        let (mut host, queue) = ([1u8; 16], gpu.queue);
        let host = output(&mut host);
        for (flags, size, host, code) in [
            (0, 0, null_mut(), CL_INVALID_BUFFER_SIZE),
            (0, usize::MAX, null_mut(), CL_INVALID_BUFFER_SIZE),
            (0, 16, host, CL_INVALID_HOST_PTR),
            (CL_MEM_COPY_HOST_PTR, 16, null_mut(), CL_INVALID_HOST_PTR),
            (CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR, 16, host, CL_INVALID_VALUE),
            (CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY, 16, null_mut(), CL_INVALID_VALUE),
            (1 << 40, 16, null_mut(), CL_INVALID_VALUE),
        ] {
            assert_eq!(create!(clCreateBuffer(gpu.context, flags, size, host)), Err(code), "{flags:#x}, {size}");
        }
        assert_eq!(create!(clCreateBuffer(null_mut(), 0, 16, null_mut())), Err(CL_INVALID_CONTEXT));
        let unknown = [0x7777, 1, 0].as_ptr();
        assert_eq!(
            create!(clCreateBufferWithProperties(gpu.context, unknown, 0, 16, null_mut())),
            Err(CL_INVALID_PROPERTY)
        );

        let (buffer, foreign) = (gpu.buffer(&[0u8; 16]), Gpu::open().buffer(&[0u8; 16]));
        let sealed = create!(clCreateBuffer(gpu.context, CL_MEM_HOST_READ_ONLY, 16, null_mut())).unwrap();
        for (queue, buffer, offset, size, host, code) in [
            (queue, buffer, 8, 9, host, CL_INVALID_VALUE),
            (queue, buffer, usize::MAX, 2, host, CL_INVALID_VALUE),
            (queue, buffer, 0, 4, null_mut(), CL_INVALID_VALUE),
            (queue, queue, 0, 4, host, CL_INVALID_MEM_OBJECT),
            (buffer, buffer, 0, 4, host, CL_INVALID_COMMAND_QUEUE),
            (queue, foreign, 0, 4, host, CL_INVALID_CONTEXT),
            (queue, sealed, 0, 4, host, CL_INVALID_OPERATION),
        ] {
            assert_eq!(enqueue!(clEnqueueWriteBuffer(queue, buffer, CL_TRUE, offset, size, host)), Err(code));
        }
        for (pattern, offset, size) in [(3, 0, 6), (4, 2, 4), (4, 0, 6), (0, 0, 4), (4, 16, 4)] {
            assert_eq!(
                enqueue!(clEnqueueFillBuffer(queue, buffer, host, pattern, offset, size)),
                Err(CL_INVALID_VALUE)
            );
        }
        assert_eq!(map(gpu, sealed, CL_MAP_WRITE, 0, 4), Err(CL_INVALID_OPERATION));
        assert_eq!(map(gpu, buffer, CL_MAP_READ | CL_MAP_WRITE_INVALIDATE_REGION, 0, 4), Err(CL_INVALID_VALUE));
        assert_eq!(cl!(clGetMemObjectInfo(buffer, CL_MEM_SIZE, 4, host, null_mut())), CL_INVALID_VALUE);
        assert_eq!(gpu.read::<u8>(buffer), [0; 16]);
    });
}
