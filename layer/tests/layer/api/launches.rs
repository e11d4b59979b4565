//! Index spaces, arguments, and the ways to come by a kernel.

use super::{ADD, buffers::part};
use crate::gpu::*;
use crate::start::{on, on_each_generation};
use cl3::program;
use opencl_sys::*;
use std::ptr::{null, null_mut};

const SOURCE: &str = include_str!("launches.cl");

fn check_geometry(gpu: &Gpu, geometry: cl_kernel, offset: &[usize], global: &[usize], local: Option<&[usize]>) {
    let (items, dimensions) = (global.iter().product::<usize>(), global.len());
    let out = gpu.buffer(&vec![[0u32; 24]; items]);
    set_arg(geometry, 0, out);
    let sizes = local.map_or(null(), <[usize]>::as_ptr);
    enqueue!(clEnqueueNDRangeKernel(gpu.queue, geometry, dimensions as u32, offset.as_ptr(), global.as_ptr(), sizes))
        .unwrap();
    let reports = gpu.read::<[u32; 8]>(out);
    for d in 0..3 {
        let (size, first) = (*global.get(d).unwrap_or(&1), *offset.get(d).unwrap_or(&0));
        let group = local.map_or(reports[d][4] as usize, |local| *local.get(d).unwrap_or(&1));
        assert!(local.is_some() || size % group == 0);
        for item in 0..items {
            let id = item / global.iter().take(d).product::<usize>() % size;
            let own_size = group.min(size - id / group * group);
            let expected =
                [first + id, id % group, id / group, own_size, group, size.div_ceil(group), size, dimensions];
            assert_eq!(
                reports[3 * item + d],
                expected.map(|value| value as u32),
                "{global:?}: item {item}, dimension {d}"
            );
        }
    }
}

fn check_arguments(gpu: &Gpu, arguments: cl_kernel) {
    #[repr(C)]
    struct Record(i8, i64, [i16; 5]);
    let out = gpu.buffer(&[0i64; 8]);
    set_arg(arguments, 0, out);
    set_arg(arguments, 1, -3i8);
    set_arg(arguments, 2, Record(4, -5 << 40, [0, 0, 0, 6, 0]));
    set_arg(arguments, 3, [7f32, 0.0, 0.0, 8.0]);
    set_arg(arguments, 4, out);
    set_arg(arguments, 5, gpu.buffer(&[0, 0, 0, 9]));
    ok!(clSetKernelArg(arguments, 6, size_of::<cl_mem>(), null()));
    set_arg(arguments, 7, 3u16);
    enqueue!(clEnqueueTask(gpu.queue, arguments)).unwrap();
    assert_eq!(gpu.read::<i64>(out), [-3, 4, -5 << 40, 6, 7, 8, 9, 1]);
}

fn kernels_see_their_launch(generation: &str) {
    on(generation, &[], |gpu| {
        let program = gpu.build(SOURCE, "-cl-std=CL3.0");
        let geometry = kernel(program, "geometry");
        let largest = query!(clGetKernelWorkGroupInfo(geometry, gpu.device, CL_KERNEL_WORK_GROUP_SIZE) as usize);
        check_geometry(gpu, geometry, &[0], &[2 * largest], Some(&[largest]));
        check_geometry(gpu, geometry, &[5, 60, 700], &[6, 10, 14], Some(&[3, 5, 7]));
        check_geometry(gpu, geometry, &[0, 0], &[32, 16], Some(&[16, 8]));
        check_geometry(gpu, geometry, &[1, 2], &[100, 21], None);
        check_geometry(gpu, geometry, &[9, 0, 1], &[37, 5, 3], Some(&[16, 2, 4]));
        check_arguments(gpu, kernel(program, "arguments"));

        let (locals, out) = (kernel(program, "locals"), gpu.buffer(&[0u32; 74]));
        set_arg(locals, 0, out);
        ok!(clSetKernelArg(locals, 1, 37, null()));
        ok!(clSetKernelArg(locals, 2, 37 * 16, null()));
        gpu.launch(locals, &[74], &[37]).unwrap();
        assert_eq!(gpu.read::<u32>(out), (0..74).map(|item| (36 - item % 37) * 0x01_0101).collect::<Vec<_>>());
    });
}

on_each_generation!(kernels_see_their_launch);

#[test]
fn arguments_are_taken_at_the_enqueue_and_cloned_with_the_kernel() {
    on("xe2", &[], |gpu| {
        let (add, buffer, gate) = (kernel(gpu.build(ADD, ""), "add"), gpu.buffer(&[0u32; 64]), gpu.user_event());
        ok!(clEnqueueWaitForEvents(gpu.queue, 1, [gate].as_mut_ptr()));
        set_arg(add, 0, buffer);
        set_arg(add, 1, 1u32);
        gpu.launch(add, &[64], &[]).unwrap();
        let copy = create!(clCloneKernel(add)).unwrap();
        set_arg(add, 1, 10u32);
        set_arg(copy, 0, part(buffer, 0, 128, 8).unwrap());
        for (kernel, size) in [(add, 33), (copy, 2), (add, 0)] {
            gpu.launch(kernel, &[size], &[]).unwrap();
        }
        ok!(clSetUserEventStatus(gate, CL_COMPLETE));
        assert_eq!(gpu.read::<u32>(buffer)[31..35], [11, 12, 2, 1]);
    });
}

#[test]
fn programs_come_from_binaries_links_and_second_builds() {
    on("xe2", &[], |gpu| unsafe {
        let run = |program, items| {
            let ([store], out) =
                (cl3::kernel::create_kernels_in_program(program).unwrap().try_into().unwrap(), gpu.buffer(&[0u32]));
            set_arg(store, 0, out);
            ok!(clReleaseEvent(gpu.launch(store, &[items], &[2]).unwrap()));
            ok!(clReleaseKernel(store));
            gpu.read::<u32>(out)[0]
        };
        let (source, devices) = ("kernel void store(global uint *out) { *out = VALUE; }", &[gpu.device]);
        let built = gpu.build(source, "-DVALUE=1");
        assert_eq!(run(built, 2), 1);
        program::build_program(built, devices, c"-DVALUE=2", None, null_mut()).unwrap();
        assert_eq!(run(built, 2), 2);

        let binaries: Vec<Vec<u8>> = program::get_program_info(built, CL_PROGRAM_BINARIES).unwrap().into();
        let loaded = program::create_program_with_binary(gpu.context, devices, &[&binaries[0]]).unwrap();
        program::build_program(loaded, devices, c"", None, null_mut()).unwrap();
        assert_eq!(run(loaded, 2), 2);

        let object = program::create_program_with_source(gpu.context, &[source]).unwrap();
        program::compile_program(object, devices, c"-DVALUE=3 -cl-std=CL3.0", &[], &[], None, null_mut()).unwrap();
        assert_eq!(run(program::link_program(gpu.context, devices, c"", &[object], None, null_mut()).unwrap(), 3), 3);

        let counter =
            "global uint count = 40; kernel void next(global uint *out) { if (!get_local_id(0)) *out = ++count; }";
        let counter = gpu.build(counter, "-cl-std=CL3.0");
        assert_eq!([run(counter, 2), run(counter, 2)], [41, 42], "a program's variables outlive its kernels");
    });
}

#[test]
fn a_late_fault_reaches_the_event_and_the_next_blocking_call() {
    on("xe2", &["out of bounds"], |gpu| {
        let (add, buffer, gate) = (kernel(gpu.build(ADD, ""), "add"), gpu.buffer(&[0u32; 64]), gpu.user_event());
        set_arg(add, 0, part(buffer, 0, 0, 128).unwrap());
        set_arg(add, 1, 1u32);
        ok!(clEnqueueWaitForEvents(gpu.queue, 1, [gate].as_mut_ptr()));
        let event = gpu.launch(add, &[33], &[]).unwrap();
        ok!(clSetUserEventStatus(gate, CL_COMPLETE));
        assert_eq!(status_of(event), CL_OUT_OF_RESOURCES);
        let read = enqueue!(clEnqueueReadBuffer(gpu.queue, buffer, CL_TRUE, 0, 4, output(&mut [0u32])));
        assert_eq!(read, Err(CL_OUT_OF_RESOURCES));
        assert_eq!(gpu.read::<u32>(buffer)[32], 0, "the byte after the sub-buffer is intact");
    });
}

#[test]
fn bad_launches_are_refused() {
    let messages = ["argument 1 of work has not been set", "requires [8, 1, 1]", "uniform work-groups", "local memory"];
    on("xe2", &messages, |gpu| {
        let source = "kernel void work(global uint *out, uint value, local uint *shared) { *out = *shared = value; }
            __attribute__((reqd_work_group_size(8, 1, 1))) kernel void eight(global uint *out) { *out = 1; }";
        let (program, buffer) = (gpu.build(source, ""), gpu.buffer(&[0u32]));
        let (work, eight, handle) = (kernel(program, "work"), kernel(program, "eight"), [buffer]);
        for (index, size, value, code) in [
            (3, 4, input(&handle), CL_INVALID_ARG_INDEX),
            (0, 4, input(&handle), CL_INVALID_ARG_SIZE),
            (0, 8, input(&[program]), CL_INVALID_MEM_OBJECT),
            (1, 2, input(&handle), CL_INVALID_ARG_SIZE),
            (1, 4, null(), CL_INVALID_ARG_VALUE),
            (2, 0, null(), CL_SUCCESS),
            (2, 8, input(&handle), CL_INVALID_ARG_VALUE),
        ] {
            assert_eq!(cl!(clSetKernelArg(work, index, size, value)), code, "argument {index} of {size} bytes");
        }
        assert_eq!(cl!(clSetKernelArgSVMPointer(work, 1, null())), CL_INVALID_ARG_VALUE);
        set_arg(work, 0, buffer);
        set_arg(eight, 0, buffer);
        assert_eq!(gpu.launch(work, &[8], &[8]), Err(CL_INVALID_KERNEL_ARGS));
        set_arg(work, 1, 1u32);
        for too_much in [1 << 20, 1 << 32] {
            ok!(clSetKernelArg(work, 2, too_much, null()));
            assert_eq!(gpu.launch(work, &[8], &[8]), Err(CL_OUT_OF_RESOURCES));
        }
        ok!(clSetKernelArg(work, 2, 4, null()));
        for (kernel, global, local) in [(work, 8, 0), (work, 4096, 4096), (work, 9, 8), (eight, 16, 16)] {
            assert_eq!(gpu.launch(kernel, &[global], &[local]), Err(CL_INVALID_WORK_GROUP_SIZE));
        }
        assert_eq!(gpu.launch(work, &[1; 4], &[]), Err(CL_INVALID_WORK_DIMENSION));
        assert_eq!(
            enqueue!(clEnqueueNDRangeKernel(gpu.queue, work, 1, &usize::MAX, &8, null())),
            Err(CL_INVALID_GLOBAL_OFFSET)
        );
        assert_eq!(gpu.launch(buffer, &[8], &[8]), Err(CL_INVALID_KERNEL));
        assert_eq!(Gpu::open().launch(work, &[8], &[8]), Err(CL_INVALID_CONTEXT));
        assert_eq!(gpu.read::<u32>(buffer), [0]);
        ok!(clReleaseMemObject(buffer));
        assert_eq!(gpu.launch(eight, &[8], &[8]), Err(CL_INVALID_KERNEL_ARGS));
    });
}
