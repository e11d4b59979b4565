// What the library costs a host, through C: a launch beside the driver's own, and cache hits for new shapes.
//
// Usage: hosting. It takes the last OpenCL GPU, which must run no kernels, or the GEMMs themselves are timed too.

#include "../../c_tests/callers_gpu.h"

#include <time.h>

enum { ROUNDS = 31, CALLS = 200, SIZE = 1024, LARGEST = 4096 };

static cl_command_queue queue;
static cl_mem memory[4];
static ngenrs_device *device;
static ngenrs_buffer *abc[3];
static ngenrs_cache *cache;
static ngenrs_kernel *kernel;
static cl_kernel own_kernel;
static ngenrs_launch_plan plan = {.struct_size = sizeof plan};
static ngenrs_gemm_call square = {.struct_size = sizeof square, .alpha = 1};
static ngenrs_blob *warm_kernels;
static int64_t shapes[CALLS][3];

static double microseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void gemm(int64_t m, int64_t n, int64_t k) {
    OK(ngenrs_gemm(cache, NGENRS_ROW_MAJOR, NGENRS_NO_TRANS, NGENRS_NO_TRANS, m, n, k, 1, abc[0], NGENRS_TYPE_BF16, 0,
            k, abc[1], NGENRS_TYPE_BF16, 0, n, 0, abc[2], NGENRS_TYPE_BF16, 0, n));
}

// The least that any caller must do: it sets only the buffers, because the scalars have not changed.
static void set_arguments_and_enqueue(int sets_scalars) {
    for (cl_uint i = 0; i < plan.argument_count; i++) {
        const ngenrs_argument *it = &plan.arguments[i];
        if (it->kind != NGENRS_ARGUMENT_VALUE)
            CL(clSetKernelArg(own_kernel, i, sizeof(cl_mem), &memory[it->kind - NGENRS_ARGUMENT_A]));
        else if (sets_scalars) CL(clSetKernelArg(own_kernel, i, it->size, it->value));
    }
    CL(clEnqueueNDRangeKernel(queue, own_kernel, 3, NULL, plan.global_size, plan.local_size, 0, NULL, NULL));
}

static void drivers_launch(int call) { (void)call, set_arguments_and_enqueue(0); }
static void launch(int call) { (void)call, OK(ngenrs_kernel_launch(kernel, &square, abc[0], abc[1], abc[2])); }
static void same_shape(int call) { (void)call, gemm(SIZE, SIZE, SIZE); }
// Prompts of every length, as a server meets them. A cache starts with none, so 1 in 12 needs a selection.
static void new_length(int call) { gemm(LARGEST / 2 + 1 + call * 10, LARGEST, LARGEST); }
// Each is unlike all the others, and needs a selection.
static void new_shape(int call) { gemm(shapes[call][0], shapes[call][1], shapes[call][2]); }

// The cache gets every kernel that the work needs, and remembers no selection.
static void forget_shapes(void) {
    ngenrs_cache_destroy(cache);
    OK(ngenrs_cache_create(device, 1024, &cache));
    OK(ngenrs_cache_load(cache, warm_kernels));
}

static const struct {
    const char *name;
    void (*run)(int call);
} WORKS[] = {{"the driver's launch", drivers_launch}, {"ngenrs_kernel_launch", launch},
        {"ngenrs_gemm, the same shape", same_shape}, {"ngenrs_gemm, a new m", new_length},
        {"ngenrs_gemm, a new m, n and k", new_shape}};

static void prepare(void) {
    cl_platform_id platform;
    cl_device_id gpu = last_gpu(&platform);
    cl_context context = clCreateContext(NULL, 1, &gpu, NULL, NULL, NULL);
    queue = new_queue(context, gpu, 1);
    OK(ngenrs_device_from_opencl(context, gpu, queue, &device));
    CL(clReleaseContext(context));
    const ngenrs_buffer_extent extent = {2 * LARGEST * LARGEST, 64}, extents[3] = {extent, extent, extent};
    for (int i = 0; i < 4; i++)
        CHECK(memory[i] = clCreateBuffer(context, CL_MEM_READ_WRITE, extent.bytes, NULL, NULL));
    for (int i = 0; i < 3; i++)
        OK(ngenrs_buffer_from_cl_mem(device, memory[i], &abc[i]));

    ngenrs_gemm_problem problem = SMALL_PROBLEM;
    problem.a.element_type = problem.b.element_type = problem.c.element_type = NGENRS_TYPE_BF16;
    square.m = square.n = square.k = square.lda = square.ldb = square.ldc = SIZE;
    const ngenrs_target target = target_of(device);
    ngenrs_gemm_desc *desc = best_desc(&target, &problem, &square);
    OK(ngenrs_make_kernel(device, desc, NULL, &kernel));
    OK(ngenrs_kernel_create_cl_kernel(kernel, &own_kernel));
    OK(ngenrs_gemm_desc_plan(desc, &square, extents, &plan));
    ngenrs_gemm_desc_destroy(desc);
    set_arguments_and_enqueue(1);

    for (int call = 0; call < CALLS; call++)
        for (int axis = 0; axis < 3; axis++)
            shapes[call][axis] = axis ? 64 * (1 + rand() % (LARGEST / 64)) : 1 + rand() % (1 << rand() % 13);
    OK(ngenrs_cache_create(device, 1024, &cache));
    for (size_t work = 0; work < COUNT(WORKS); work++)
        for (int call = 0; call < CALLS; call++)
            WORKS[work].run(call);
    OK(ngenrs_blob_create(&warm_kernels));
    OK(ngenrs_blob_add_cache(warm_kernels, cache));
}

int main(void) {
    prepare();
    size_t kernels_before, kernels_after;
    OK(ngenrs_cache_kernel_count(cache, &kernels_before));
    // The works take turns, so that a change in the machine's load touches them all.
    double times[COUNT(WORKS)][ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        forget_shapes();
        same_shape(0);
        for (size_t work = 0; work < COUNT(WORKS); work++) {
            CL(clFinish(queue));
            const double start = microseconds();
            for (int call = 0; call < CALLS; call++)
                WORKS[work].run(call);
            times[work][round] = (microseconds() - start) / CALLS;
        }
    }
    OK(ngenrs_cache_kernel_count(cache, &kernels_after));
    CHECK(kernels_after == kernels_before);
    for (size_t work = 0; work < COUNT(WORKS); work++) {
        qsort(times[work], ROUNDS, sizeof(double), ascending);
        printf("%-32s %8.2f us\n", WORKS[work].name, times[work][ROUNDS / 2]);
    }
    return 0;
}
