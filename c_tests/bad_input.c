// Bad input gets a status and a message that names the cause, and changes neither C nor any output.

#include "small_gemm.h"

static ngenrs_device *device;
static ngenrs_target target;
static ngenrs_cache *cache;
static ngenrs_gemm_desc *desc;
static ngenrs_kernel *kernel;
static ngenrs_buffer *a, *b, *c;

// Both ways to launch refuse the small GEMM with one field changed.
#define BAD_CALL(change, status, words) \
    do { \
        ngenrs_gemm_call call = SMALL_CALL; \
        call.change; \
        REFUSED(sgemm(cache, call, a, b, c), status, words); \
        REFUSED(ngenrs_kernel_launch(kernel, &call, a, b, c), status, words); \
    } while (0)

// Both ways to start a kernel refuse a target or a problem with one field changed.
#define BAD_SETUP(change, status, words) \
    do { \
        ngenrs_target gpu = target; \
        ngenrs_gemm_problem problem = SMALL_PROBLEM; \
        ngenrs_gemm_entries *entries = NULL; \
        ngenrs_gemm_desc *made = NULL; \
        change; \
        REFUSED(ngenrs_gemm_select(&gpu, &problem, &SMALL_CALL, 1, &entries), status, words); \
        REFUSED(ngenrs_gemm_desc_create(&gpu, &problem, &made), status, words); \
        CHECK(!entries && !made); \
    } while (0)

static ngenrs_status gemm_with(ngenrs_order order, ngenrs_transpose trans, ngenrs_type type_a, ngenrs_type type_c) {
    return ngenrs_gemm(cache, order, NGENRS_NO_TRANS, trans, M, N, K, 1, a, type_a, 0, K, b, NGENRS_TYPE_F32, 0, N, 0,
            c, type_c, 0, N);
}

static void null_handles(void) {
    INVALID(sgemm(NULL, SMALL_CALL, a, b, c), "cache is null");
    INVALID(sgemm(cache, SMALL_CALL, NULL, b, c), "A's buffer is null");
    INVALID(sgemm(cache, SMALL_CALL, a, NULL, c), "B's buffer is null");
    INVALID(sgemm(cache, SMALL_CALL, a, b, NULL), "C's buffer is null");
    INVALID(ngenrs_kernel_launch(NULL, &SMALL_CALL, a, b, c), "kernel is null");
    INVALID(ngenrs_kernel_launch(kernel, NULL, a, b, c), "call is null");

    ngenrs_device *no_device = NULL;
    ngenrs_buffer *no_buffer = NULL;
    ngenrs_kernel *no_kernel = NULL;
    ngenrs_gemm_entries *no_entries = NULL;
    ngenrs_binary *no_binary = NULL;
    INVALID(ngenrs_device_create(NULL, &no_device), "name is null");
    INVALID(ngenrs_device_create("sim:xe2", NULL), "output pointer is null");
    INVALID(ngenrs_device_from_opencl(NULL, NULL, NULL, &no_device), "cl_context is null");
    INVALID(ngenrs_device_finish(NULL), "device is null");
    INVALID(ngenrs_device_target(device, NULL), "output struct is null");
    INVALID(ngenrs_buffer_create(NULL, 4, &no_buffer), "device is null");
    INVALID(ngenrs_buffer_from_host(device, NULL, 4, &no_buffer), "host memory is null");
    INVALID(ngenrs_buffer_write(c, 0, 4, NULL), "data is null");
    INVALID(ngenrs_buffer_read(NULL, 0, 0, NULL), "buffer is null");
    INVALID(ngenrs_gemm_select(NULL, &SMALL_PROBLEM, &SMALL_CALL, 1, &no_entries), "target is null");
    INVALID(ngenrs_gemm_select(&target, NULL, &SMALL_CALL, 1, &no_entries), "problem is null");
    INVALID(ngenrs_gemm_desc_set_entry(desc, NULL), "entry is null");
    INVALID(ngenrs_gemm_desc_set_strategy(desc, NULL), "strategy is null");
    INVALID(ngenrs_gemm_desc_finalize(NULL), "desc is null");
    INVALID(ngenrs_gemm_generate(NULL, &no_binary), "desc is null");
    INVALID(ngenrs_make_kernel(NULL, desc, NULL, &no_kernel), "device is null");
    CHECK(!no_device && !no_buffer && !no_kernel && !no_entries && !no_binary);

    ngenrs_device_destroy(NULL);
    ngenrs_buffer_destroy(NULL);
    ngenrs_cache_destroy(NULL);
    ngenrs_kernel_destroy(NULL);
    ngenrs_binary_destroy(NULL);
    ngenrs_gemm_entries_destroy(NULL);
    ngenrs_gemm_desc_destroy(NULL);
}

static void sizes(void) {
    BAD_CALL(m = -1, NGENRS_INVALID_ARGUMENT, "m is -1");
    BAD_CALL(n = -2, NGENRS_INVALID_ARGUMENT, "n is -2");
    BAD_CALL(k = INT64_MIN, NGENRS_INVALID_ARGUMENT, "k is -9223372036854775808");
    BAD_CALL(m = INT64_MAX, NGENRS_UNSUPPORTED, "the limit is");
    BAD_CALL(lda = K - 1, NGENRS_INVALID_ARGUMENT, "lda is 15 elements");
    BAD_CALL(ldb = -N, NGENRS_INVALID_ARGUMENT, "ldb is -32 elements");
    BAD_CALL(ldc = 0, NGENRS_INVALID_ARGUMENT, "ldc is 0 elements");
    BAD_CALL(ldc = INT64_MAX, NGENRS_INVALID_ARGUMENT, "C spans more than");
    BAD_CALL(offset_b = -1, NGENRS_INVALID_ARGUMENT, "B's offset is -1");

    // Sizes that do not match the buffers.
    BAD_CALL(m = M + 1, NGENRS_INVALID_ARGUMENT, "A's buffer has 1536 bytes");
    BAD_CALL(ldb = N + 1, NGENRS_INVALID_ARGUMENT, "B's buffer has 2048 bytes");
    BAD_CALL(offset_c = 1, NGENRS_INVALID_ARGUMENT, "C's buffer has 3072 bytes");
    BAD_CALL(offset_a = INT64_MAX, NGENRS_INVALID_ARGUMENT, "A's buffer has");

    ngenrs_gemm_entries *entries = NULL;
    INVALID(ngenrs_gemm_select(&target, &SMALL_PROBLEM, &SMALL_CALL, 2, &entries), "batch_dims is 0");
    INVALID(ngenrs_gemm_select(&target, &SMALL_PROBLEM, &SMALL_CALL, -1, &entries), "batch is -1");

    float value = 0;
    ngenrs_buffer *buffer = NULL;
    ngenrs_cache *no_cache = NULL;
    INVALID(ngenrs_buffer_write(c, 4 * M * N - 3, 4, &value), "do not fit in a buffer of 3072 bytes");
    INVALID(ngenrs_buffer_read(c, SIZE_MAX, 4, &value), "do not fit");
    INVALID(ngenrs_buffer_read(c, 0, SIZE_MAX, &value), "do not fit");
    REFUSED(ngenrs_buffer_create(device, SIZE_MAX / 4, &buffer), NGENRS_OUT_OF_MEMORY, "could not be allocated");
    INVALID(ngenrs_cache_create(device, 0, &no_cache), "capacity is 0");
    INVALID(ngenrs_cache_create(device, SIZE_MAX, &no_cache), "from 2 to 65536");
    CHECK(!entries && !buffer && !no_cache);
}

static void enumerations(void) {
    const ngenrs_type f32 = NGENRS_TYPE_F32;
    INVALID(gemm_with(7, NGENRS_NO_TRANS, f32, f32), "order is 7");
    INVALID(gemm_with(NGENRS_ROW_MAJOR, 1, f32, f32), "trans_b is 1");
    INVALID(gemm_with(NGENRS_ROW_MAJOR, NGENRS_NO_TRANS, 99, f32), "A's type is 99");
    UNSUPPORTED(gemm_with(NGENRS_ROW_MAJOR, NGENRS_NO_TRANS, f32, NGENRS_TYPE_F64), "C of f64");
    UNSUPPORTED(gemm_with(NGENRS_ROW_MAJOR, NGENRS_NO_TRANS, NGENRS_TYPE_S32, f32), "A of s32");

    BAD_SETUP(problem.b.element_type = NGENRS_TYPE_NONE, NGENRS_INVALID_ARGUMENT, "B's type is 0");
    BAD_SETUP(problem.a.order = NGENRS_PACKED_COLS, NGENRS_UNSUPPORTED, "packed A is f32");
    BAD_SETUP(problem.c.alignment = 24, NGENRS_INVALID_ARGUMENT, "C's alignment is 24");
    BAD_SETUP(problem.c.compute_type = NGENRS_TYPE_F64, NGENRS_UNSUPPORTED, "accumulator's type is f64");
    BAD_SETUP(problem.beta = 4, NGENRS_INVALID_ARGUMENT, "beta is 4");
    BAD_SETUP(problem.a.compute_type = NGENRS_TYPE_F16, NGENRS_UNSUPPORTED, "A's compute type is f16");
    BAD_SETUP(problem.mode = 0x100, NGENRS_INVALID_ARGUMENT, "mode is 0x100");
    BAD_SETUP(gpu.arch = 77, NGENRS_INVALID_ARGUMENT, "arch is 77");
    BAD_SETUP(gpu.eu_count = 0, NGENRS_INVALID_ARGUMENT, "eu_count is 0");
    BAD_SETUP(gpu.stepping = -1, NGENRS_INVALID_ARGUMENT, "stepping is -1");
}

static void struct_sizes(void) {
    BAD_SETUP(problem.struct_size = 0, NGENRS_INVALID_ARGUMENT, "struct_size of problem is 0");
    BAD_SETUP(gpu.struct_size = SIZE_MAX, NGENRS_INVALID_ARGUMENT, "struct_size of target");

    ngenrs_target unset = {.struct_size = 8};
    INVALID(ngenrs_device_target(device, &unset), "struct_size of the output struct is 8");
    CHECK(unset.eu_count == 0);

    // A struct from a later header is taken only while its new fields are zero.
    struct {
        ngenrs_target known;
        uint64_t later;
    } grown = {target, 1};
    grown.known.struct_size = sizeof grown;
    ngenrs_device *simulator = NULL;
    UNSUPPORTED(ngenrs_device_create_simulator(&grown.known, &simulator), "does not know");
    grown.later = 0;
    OK(ngenrs_device_create_simulator(&grown.known, &simulator));
    ngenrs_device_destroy(simulator);
}

static void devices(void) {
    ngenrs_device *other = NULL;
    INVALID(ngenrs_device_create("cuda:0", &other), "unknown device 'cuda:0'");
    INVALID(ngenrs_device_create("opencl:-1", &other), "unknown device 'opencl:-1'");
    INVALID(ngenrs_device_create("opencl:4096", &other), "there is no device opencl:4096");
    INVALID(ngenrs_device_create("sim:xe9", &other), "'xe9'");
    INVALID(ngenrs_device_create("sim:\xff", &other), "not UTF-8");
    UNSUPPORTED(ngenrs_device_create("sim:hopper", &other), "the simulator cannot run hopper");
    CHECK(!other);

    OK(ngenrs_device_create("sim:xehpc", &other));
    ngenrs_buffer *foreign[3];
    ngenrs_kernel *no_kernel = NULL;
    small_buffers(other, foreign);
    INVALID(sgemm(cache, SMALL_CALL, a, foreign[1], c), "B's buffer belongs to another device");
    INVALID(ngenrs_make_kernel(other, desc, NULL, &no_kernel), "the kernel is for xe2");
    INVALID(ngenrs_make_kernel(other, desc, cache, &no_kernel), "the cache belongs to another device");
    destroy_buffers(foreign);
    ngenrs_device_destroy(other);

    _cl_kernel *opencl_kernel = NULL;
    double seconds = -1;
    UNSUPPORTED(ngenrs_kernel_create_cl_kernel(kernel, &opencl_kernel), "needs an OpenCL device");
    UNSUPPORTED(ngenrs_kernel_time(kernel, &SMALL_CALL, a, b, c, &seconds), "needs an OpenCL device");
    CHECK(!no_kernel && !opencl_kernel && seconds == -1);
}

static void calls_that_the_kernel_was_not_made_for(void) {
    ngenrs_gemm_call call = SMALL_CALL;
    call.beta = 1;
    INVALID(ngenrs_kernel_launch(kernel, &call, a, b, c), "made for beta = 0");
    call = SMALL_CALL;
    call.m = M - 1;
    call.offset_a = 1;
    INVALID(ngenrs_kernel_launch(kernel, &call, a, b, c), "A is aligned to 4 bytes");
    INVALID(ngenrs_kernel_launch(kernel, &SMALL_CALL, c, b, c), "C overlaps A");
    INVALID(sgemm(cache, SMALL_CALL, a, c, c), "C overlaps B");

    small_gemm host = small_inputs();
    ngenrs_buffer *odd;
    OK(ngenrs_buffer_from_host(device, (char *)host.c + 1, sizeof host.a, &odd));
    INVALID(sgemm(cache, SMALL_CALL, odd, b, c), "A's alignment is 1 bytes");
    ngenrs_buffer_destroy(odd);
}

static void descs_used_out_of_turn(void) {
    ngenrs_gemm_desc *early;
    ngenrs_binary *binary = NULL;
    OK(ngenrs_gemm_desc_create(&target, &SMALL_PROBLEM, &early));
    INVALID(ngenrs_gemm_desc_finalize(early), "no strategy");
    INVALID(ngenrs_gemm_desc_set_strategy(early, "direct tile=8x16x8 speed=11"), "'speed=11'");
    OK(ngenrs_gemm_desc_set_strategy(early, "direct tile=8x24x8"));
    INVALID(ngenrs_gemm_desc_finalize(early), "cannot be used on xe2");
    INVALID(ngenrs_gemm_generate(early, &binary), "not finalized");
    OK(ngenrs_gemm_desc_set_strategy(early, "direct tile=64x64x8 registers=128"));
    OK(ngenrs_gemm_desc_finalize(early));
    REFUSED(ngenrs_gemm_generate(early, &binary), NGENRS_OUT_OF_REGISTERS, "registers");
    CHECK(!binary);
    ngenrs_gemm_desc_destroy(early);
}

int main(void) {
    ngenrs_buffer *buffers[3];
    OK(ngenrs_device_create("sim:xe2", &device));
    OK(ngenrs_cache_create(device, 8, &cache));
    target = target_of(device);
    desc = best_desc(&target, &SMALL_PROBLEM, &SMALL_CALL);
    OK(ngenrs_make_kernel(device, desc, NULL, &kernel));
    small_buffers(device, buffers);
    a = buffers[0], b = buffers[1], c = buffers[2];

    void (*const groups[])(void) = {null_handles, sizes, enumerations, struct_sizes, devices,
            calls_that_the_kernel_was_not_made_for, descs_used_out_of_turn};
    for (size_t i = 0; i < COUNT(groups); i++) {
        groups[i]();
        CHECK(small_buffer_is(c, 0, 1));
    }

    // No refusal harmed a handle.
    OK(ngenrs_kernel_launch(kernel, &SMALL_CALL, a, b, c));
    CHECK(small_buffer_is(c, 1, 0));

    destroy_buffers(buffers);
    ngenrs_kernel_destroy(kernel);
    ngenrs_gemm_desc_destroy(desc);
    ngenrs_cache_destroy(cache);
    ngenrs_device_destroy(device);
    return 0;
}
