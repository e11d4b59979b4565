// The caller's own context, queue and buffers, on Intel's driver.
//
// Usage: callers_opencl PRODUCT enqueue|compute. With "enqueue", the driver takes kernels but runs none.

#include "callers_gpu.h"

static cl_device_id gpu;
static cl_context context;
static cl_command_queue queue;
static int computes;

static cl_mem new_memory(cl_context owner, cl_mem_flags flags, size_t bytes, void *data) {
    cl_mem memory = clCreateBuffer(owner, flags | CL_MEM_COPY_HOST_PTR, bytes, data, NULL);
    CHECK(memory);
    return memory;
}

static cl_uint references(cl_mem memory) {
    cl_uint count;
    CL(clGetMemObjectInfo(memory, CL_MEM_REFERENCE_COUNT, sizeof count, &count, NULL));
    return count;
}

static cl_uint queue_references(void) {
    cl_uint count;
    CL(clGetCommandQueueInfo(queue, CL_QUEUE_REFERENCE_COUNT, sizeof count, &count, NULL));
    return count;
}

// Reads through the caller's queue alone, which the launch must therefore have used.
static void check_result(cl_mem c, float alpha) {
    float values[M * N];
    CL(clEnqueueReadBuffer(queue, c, CL_TRUE, 0, sizeof values, values, 0, NULL, NULL));
    CHECK(!computes || small_result_is(values, alpha, 0));
}

static void enqueue_by_plan(const ngenrs_gemm_desc *desc, const ngenrs_kernel *kernel, cl_mem memory[3], float alpha) {
    const ngenrs_buffer_extent extents[3] = {{4 * M * K, 64}, {4 * K * N, 64}, {4 * M * N, 64}};
    ngenrs_gemm_call call = SMALL_CALL;
    call.alpha = alpha;
    ngenrs_launch_plan plan = {.struct_size = sizeof plan};
    cl_kernel own;
    OK(ngenrs_gemm_desc_plan(desc, &call, extents, &plan));
    OK(ngenrs_kernel_create_cl_kernel(kernel, &own));
    for (cl_uint i = 0; i < plan.argument_count; i++) {
        const ngenrs_argument *argument = &plan.arguments[i];
        CHECK(argument->kind != NGENRS_ARGUMENT_WORKSPACE);
        if (argument->kind == NGENRS_ARGUMENT_VALUE) CL(clSetKernelArg(own, i, argument->size, argument->value));
        else CL(clSetKernelArg(own, i, sizeof(cl_mem), &memory[argument->kind - NGENRS_ARGUMENT_A]));
    }
    CL(clEnqueueNDRangeKernel(queue, own, 3, NULL, plan.global_size, plan.local_size, 0, NULL, NULL));
    CL(clReleaseKernel(own));
}

static void launches(const ngenrs_device *device, const ngenrs_cache *cache, cl_mem memory[3], ngenrs_buffer *abc[3]) {
    OK(sgemm(cache, SMALL_CALL, abc[0], abc[1], abc[2]));
    check_result(memory[2], 1);

    const ngenrs_target target = target_of(device);
    ngenrs_gemm_desc *desc = small_desc(&target, "direct tile=8x16x8");
    ngenrs_kernel *kernel;
    OK(ngenrs_make_kernel(device, desc, cache, &kernel));
    ngenrs_gemm_call call = SMALL_CALL;
    for (call.alpha = 2; call.alpha < 4; call.alpha++) {
        OK(ngenrs_kernel_launch(kernel, &call, abc[0], abc[1], abc[2]));
        check_result(memory[2], call.alpha);
        enqueue_by_plan(desc, kernel, memory, -call.alpha);
        check_result(memory[2], -call.alpha);
    }
    double seconds = -1;
    if (computes) {
        OK(ngenrs_kernel_time(kernel, &call, abc[0], abc[1], abc[2], &seconds));
        check_result(memory[2], call.alpha);
        CHECK(seconds > 0);
    }
    ngenrs_kernel_destroy(kernel);
    ngenrs_gemm_desc_destroy(desc);

    ngenrs_buffer *empty;
    OK(ngenrs_buffer_create(device, 0, &empty));
    call.k = 0;
    OK(sgemm(cache, call, empty, empty, abc[2]));
    check_result(memory[2], 0);
    ngenrs_buffer_destroy(empty);
}

static void refuses_foreign_objects(const ngenrs_device *device) {
    cl_context other = clCreateContext(NULL, 1, &gpu, NULL, NULL, NULL);
    CHECK(other);
    float value = 0;
    cl_mem foreign = new_memory(other, CL_MEM_READ_WRITE, sizeof value, &value);

    ngenrs_device *no_device = NULL;
    ngenrs_buffer *no_buffer = NULL;
    INVALID(ngenrs_device_from_opencl(other, gpu, queue, &no_device), "another context");
    INVALID(ngenrs_device_from_opencl(NULL, gpu, queue, &no_device), "cl_context is null");
    INVALID(ngenrs_buffer_from_cl_mem(device, foreign, &no_buffer), "another context");
    INVALID(ngenrs_buffer_from_cl_mem(device, NULL, &no_buffer), "cl_mem is null");
    UNSUPPORTED(ngenrs_buffer_from_host(device, &value, sizeof value, &no_buffer), "only on the simulator");
    REFUSED(ngenrs_buffer_create(device, (size_t)1 << 60, &no_buffer), NGENRS_OUT_OF_MEMORY, "clCreateBuffer");
    CHECK(!no_device && !no_buffer && references(foreign) == 1);

    CL(clReleaseMemObject(foreign));
    CL(clReleaseContext(other));
}

static void refuses_unfit_buffers(
        const ngenrs_device *device, const ngenrs_cache *cache, cl_mem c, ngenrs_buffer *abc[3]) {
    ngenrs_gemm_call call = SMALL_CALL;
    call.m = 2;
    INVALID(sgemm(cache, call, abc[2], abc[1], abc[0]), "C's buffer is CL_MEM_READ_ONLY");

    // A is the second half of C's buffer, which only the whole of C reaches.
    const cl_buffer_region half = {2048, 1024};
    cl_mem part = clCreateSubBuffer(c, 0, CL_BUFFER_CREATE_TYPE_REGION, &half, NULL);
    ngenrs_buffer *a, *foreign[3];
    OK(ngenrs_buffer_from_cl_mem(device, part, &a));
    CL(clReleaseMemObject(part));
    OK(sgemm(cache, call, a, abc[1], abc[2]));
    call.offset_c = 2048 / 4 - N;
    INVALID(sgemm(cache, call, a, abc[1], abc[2]), "C overlaps A");
    ngenrs_buffer_destroy(a);

    ngenrs_device *listed;
    OK(ngenrs_device_create("opencl:0", &listed));
    small_buffers(listed, foreign);
    INVALID(sgemm(cache, SMALL_CALL, abc[0], abc[1], foreign[2]), "C's buffer belongs to another device or context");
    destroy_buffers(foreign);
    ngenrs_device_destroy(listed);
}

int main(int argc, char **argv) {
    CHECK(argc == 3);
    computes = !strcmp(argv[2], "compute");
    cl_platform_id platform;
    cl_uint compute_units;
    gpu = last_gpu(&platform);
    CL(clGetDeviceInfo(gpu, CL_DEVICE_MAX_COMPUTE_UNITS, sizeof compute_units, &compute_units, NULL));
    CHECK(context = clCreateContext(NULL, 1, &gpu, NULL, NULL, NULL));
    queue = new_queue(context, gpu, 1);

    ngenrs_device *device;
    OK(ngenrs_device_from_opencl(context, gpu, queue, &device));
    CHECK(queue_references() == 2);
    ngenrs_target found = target_of(device), named = {.struct_size = sizeof named};
    OK(ngenrs_target_from_name(argv[1], &named));
    CHECK(found.arch == named.arch && found.has_systolic && found.is_integrated == named.is_integrated);
    CHECK(found.eu_count == (int32_t)compute_units && found.release == named.release);

    small_gemm g = small_inputs();
    cl_mem memory[3] = {new_memory(context, CL_MEM_READ_ONLY, sizeof g.a, g.a),
            new_memory(context, CL_MEM_READ_ONLY, sizeof g.b, g.b),
            new_memory(context, CL_MEM_READ_WRITE, sizeof g.c, g.c)};
    ngenrs_buffer *buffers[3];
    for (int i = 0; i < 3; i++) {
        OK(ngenrs_buffer_from_cl_mem(device, memory[i], &buffers[i]));
        CHECK(references(memory[i]) == 2);
    }
    ngenrs_cache *cache;
    OK(ngenrs_cache_create(device, 8, &cache));

    launches(device, cache, memory, buffers);
    refuses_foreign_objects(device);
    refuses_unfit_buffers(device, cache, memory[2], buffers);
    OK(ngenrs_device_finish(device));

    // The library gives back exactly the references that it took.
    ngenrs_cache_destroy(cache);
    destroy_buffers(buffers);
    ngenrs_device_destroy(device);
    for (int i = 0; i < 3; i++) {
        CHECK(references(memory[i]) == 1);
        CL(clReleaseMemObject(memory[i]));
    }
    CHECK(queue_references() == 1);
    CL(clReleaseCommandQueue(queue));
    CL(clReleaseContext(context));
    return 0;
}
