// A launch neither waits, allocates nor copies, and launches that may overlap never share the library's workspace.
// It runs on the mock driver.

#include "callers_gpu.h"
#include "mock_opencl.h"

static long allocations;

// AddressSanitizer has its own malloc, and a hook in its place.
#ifdef __SANITIZE_ADDRESS__
void __sanitizer_malloc_hook(const volatile void *start, size_t bytes) { (void)start, (void)bytes, allocations++; }
#else
void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t);
void *malloc(size_t bytes) { return allocations++, __libc_malloc(bytes); }
void *calloc(size_t count, size_t bytes) { return allocations++, __libc_calloc(count, bytes); }
void *realloc(void *start, size_t bytes) { return allocations++, __libc_realloc(start, bytes); }
#endif

// Once for what is made on first use, and then counted.
#define QUIET(launch) \
    do { \
        OK(launch); \
        const mock_record before = *driver; \
        const long allocations_before = allocations; \
        OK(launch); \
        CHECK(driver->launches == before.launches + 1 && allocations == allocations_before); \
        CHECK(driver->waits == before.waits && driver->copies == before.copies && driver->fills == before.fills); \
        CHECK(driver->references == before.references && driver->buffers_made == before.buffers_made); \
    } while (0)

static mock_record *driver;

// The most operands that a chain can have, in four batch dimensions.
static void with_every_operand(const ngenrs_target *target, const ngenrs_cache *cache, ngenrs_buffer *abc[3]) {
    enum { OPERANDS = 16 };
    ngenrs_post_ops *chain;
    OK(ngenrs_post_ops_create(NULL, &chain));
    const ngenrs_post_operand operand
            = {.struct_size = sizeof operand, .element_type = NGENRS_TYPE_F32, .broadcast = NGENRS_BROADCAST_PER_ROW};
    ngenrs_side_argument sides[OPERANDS];
    for (unsigned i = 0; i < OPERANDS; i++) {
        OK(ngenrs_post_ops_append_binary(chain, NGENRS_BINARY_ADD, &operand));
        sides[i] = (ngenrs_side_argument) {sizeof *sides, NGENRS_SIDE_POST_OPERAND + i, abc[0], 0, 0, {1, 0, 3, 0}, 0};
    }
    ngenrs_gemm_problem problem = SMALL_PROBLEM;
    problem.post_ops = chain;
    problem.batch_dims = 4;
    ngenrs_gemm_call call = SMALL_CALL;
    call.m = 2, call.n = 2, call.ldc = 2, call.sides = sides, call.side_count = OPERANDS;
    for (int axis = 0; axis < 4; axis++) {
        call.batch[axis] = 2;
        call.batch_strides[1][axis] = axis % 2;
        call.batch_strides[2][axis] = 32 >> axis;
    }
    QUIET(ngenrs_gemm_run(cache, &problem, &call, abc[0], abc[1], abc[2]));

    problem.b.alignment = problem.c.alignment = 4;
    ngenrs_gemm_desc *desc = best_desc(target, &problem, &call);
    ngenrs_buffer_extent extents[3 + OPERANDS];
    for (size_t i = 0; i < COUNT(extents); i++)
        extents[i] = (ngenrs_buffer_extent) {1 << 20, 64};
    ngenrs_launch_plan plan = {.struct_size = sizeof plan};
    const long allocations_before = allocations;
    OK(ngenrs_gemm_desc_plan(desc, &call, extents, &plan));
    CHECK(allocations == allocations_before && plan.argument_count > 64);
    ngenrs_gemm_desc_destroy(desc);
    ngenrs_post_ops_destroy(chain);
}

int main(void) {
    driver = mock_opencl();
    cl_platform_id platform;
    cl_device_id gpu = last_gpu(&platform);
    cl_context context = clCreateContext(NULL, 1, &gpu, NULL, NULL, NULL);
    cl_command_queue own = new_queue(context, gpu, 1), other = new_queue(context, gpu, 1);
    ngenrs_device *device;
    ngenrs_cache *cache;
    ngenrs_buffer *abc[3], *workspace;
    OK(ngenrs_device_from_opencl(context, gpu, own, &device));
    OK(ngenrs_cache_create(device, 8, &cache));
    small_buffers(device, abc);
    CHECK(allocations > 0);

    // Kernels whose counters end at the same byte share one workspace, and others never do.
    const ngenrs_target target = target_of(device);
    const char *strategies[]
            = {SPLIT_STRATEGY, SPLIT_STRATEGY " band=2", "direct tile=8x16x8 group=4x2 persistent=4000 split=2"};
    ngenrs_kernel *kernels[3];
    const void *used[3];
    uint64_t zero_bytes[3];
    for (int i = 0; i < 3; i++) {
        ngenrs_gemm_desc *desc = small_desc(&target, strategies[i]);
        OK(ngenrs_make_kernel(device, desc, cache, &kernels[i]));
        QUIET(ngenrs_kernel_launch(kernels[i], &SMALL_CALL, abc[0], abc[1], abc[2]));
        used[i] = driver->last_buffer;
        zero_bytes[i] = driver_info_of(desc).workspace_zero_bytes;
        ngenrs_gemm_desc_destroy(desc);
    }
    CHECK(used[0] == used[1] && zero_bytes[0] != zero_bytes[2] && used[0] != used[2]);
    QUIET(sgemm(cache, SMALL_CALL, abc[0], abc[1], abc[2]));
    with_every_operand(&target, cache, abc);

    ngenrs_launch_options options = {.struct_size = sizeof options, .queue = own};
    QUIET(ngenrs_kernel_launch_with(kernels[0], &SMALL_CALL, abc[0], abc[1], abc[2], &options));
    options.queue = other;
    INVALID(ngenrs_kernel_launch_with(kernels[0], &SMALL_CALL, abc[0], abc[1], abc[2], &options), "needs a workspace");

    cl_mem memory = clCreateBuffer(context, CL_MEM_READ_WRITE, 1 << 26, NULL, NULL);
    OK(ngenrs_buffer_from_cl_mem(device, memory, &workspace));
    options.workspace = workspace;
    OK(ngenrs_kernel_launch_with(kernels[0], &SMALL_CALL, abc[0], abc[1], abc[2], &options));
    CHECK(driver->fills == 1 && driver->last_buffer == memory);
    options.workspace_is_zeroed = 1;
    QUIET(ngenrs_kernel_launch_with(kernels[0], &SMALL_CALL, abc[0], abc[1], abc[2], &options));

    // A deep product, whose best kernel has a workspace, is still made on another queue with none.
    ngenrs_gemm_problem deep = SMALL_PROBLEM;
    deep.a.element_type = deep.b.element_type = NGENRS_TYPE_F16;
    ngenrs_gemm_call call = SMALL_CALL;
    call.m = call.n = call.ldb = call.ldc = 128, call.k = call.lda = 1 << 17;
    ngenrs_buffer *large[3];
    for (int i = 0; i < 3; i++)
        OK(ngenrs_buffer_create(device, 1 << 25, &large[i]));
    uint64_t bytes;
    OK(ngenrs_gemm_workspace_bytes(cache, &deep, &call, large[0], large[1], large[2], &bytes));
    CHECK(bytes > 0 || target.arch != NGENRS_ARCH_HOPPER);
    options.workspace = NULL;
    QUIET(ngenrs_gemm_run_with(cache, &deep, &call, large[0], large[1], large[2], &options));

    for (int i = 0; i < 3; i++)
        ngenrs_kernel_destroy(kernels[i]);
    destroy_buffers(abc);
    destroy_buffers(large);
    ngenrs_buffer_destroy(workspace);
    ngenrs_cache_destroy(cache);
    ngenrs_device_destroy(device);
    CL(clReleaseMemObject(memory) | clReleaseCommandQueue(own) | clReleaseCommandQueue(other));
    CL(clReleaseContext(context));
    CHECK(driver->references == 0);
    return 0;
}
