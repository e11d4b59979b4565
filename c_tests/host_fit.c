// Wait lists, events, any queue, SVM, USM and the caller's workspace, on Intel's driver.
//
// Usage: host_fit enqueue|compute. With "enqueue", the driver takes kernels but runs none.

#include "callers_gpu.h"

#include <CL/cl_ext.h>

static cl_platform_id platform;
static cl_device_id gpu;
static cl_context context;
static int computes;

#define INTEL(name) (__extension__(name##_fn) clGetExtensionFunctionAddressForPlatform(platform, #name))
#define OPTIONS(...) (&(ngenrs_launch_options) {.struct_size = sizeof(ngenrs_launch_options), __VA_ARGS__})

// A device with a kernel that needs a workspace, and its operands.
typedef struct {
    ngenrs_device *device;
    ngenrs_kernel *kernel;
    ngenrs_buffer *abc[3];
    size_t workspace_bytes;
} rig;

static rig open_rig(cl_command_queue queue) {
    rig made;
    OK(ngenrs_device_from_opencl(context, gpu, queue, &made.device));
    const ngenrs_target target = target_of(made.device);
    ngenrs_gemm_desc *desc = small_desc(&target, SPLIT_STRATEGY);
    OK(ngenrs_make_kernel(made.device, desc, NULL, &made.kernel));
    made.workspace_bytes = driver_info_of(desc).workspace_bytes;
    CHECK(made.workspace_bytes && driver_info_of(desc).workspace_zero_bytes);
    ngenrs_gemm_desc_destroy(desc);
    small_buffers(made.device, made.abc);
    return made;
}

static void close_rig(rig *r) {
    destroy_buffers(r->abc);
    ngenrs_kernel_destroy(r->kernel);
    ngenrs_device_destroy(r->device);
}

static ngenrs_status launch(const rig *r, float alpha, const ngenrs_buffer *c, const ngenrs_launch_options *options) {
    ngenrs_gemm_call call = SMALL_CALL;
    call.alpha = alpha;
    return ngenrs_kernel_launch_with(r->kernel, &call, r->abc[0], r->abc[1], c, options);
}

static void expect(const ngenrs_buffer *c, float alpha) { CHECK(small_buffer_is(c, alpha, 0) || !computes); }

static void fill_with_rubbish(const ngenrs_buffer *buffer, size_t bytes) {
    char *rubbish = memset(malloc(bytes), 0x7f, bytes);
    OK(ngenrs_buffer_write(buffer, 0, bytes, rubbish));
    free(rubbish);
}

static ngenrs_buffer *dirty_buffer(const rig *r, size_t bytes) {
    ngenrs_buffer *buffer;
    OK(ngenrs_buffer_create(r->device, bytes, &buffer));
    fill_with_rubbish(buffer, bytes);
    return buffer;
}

static int has_ended(cl_event event) {
    cl_int state;
    CL(clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state, &state, NULL));
    return state == CL_COMPLETE;
}

static void wait_and_release(cl_event event, cl_command_queue queue) {
    cl_command_queue used;
    CL(clGetEventInfo(event, CL_EVENT_COMMAND_QUEUE, sizeof used, &used, NULL));
    CHECK(used == queue);
    CL(clWaitForEvents(1, &event));
    CL(clReleaseEvent(event));
}

// A launch that waited on the host would hang here, because only this thread opens the gate.
static void waits_for_its_list(void) {
    cl_command_queue queue = new_queue(context, gpu, 1);
    rig r = open_rig(queue);
    cl_event gate = clCreateUserEvent(context, NULL), done, nothing_done;
    OK(launch(&r, 2, r.abc[2], OPTIONS(.wait_list = &gate, .wait_count = 1, .event = &done)));

    ngenrs_gemm_call empty = SMALL_CALL;
    empty.m = 0;
    OK(ngenrs_kernel_launch_with(r.kernel, &empty, r.abc[0], r.abc[1], r.abc[2], OPTIONS(.event = &nothing_done)));
    // Making a kernel, with a workspace of another kind, does not wait for the queue either.
    const ngenrs_target target = target_of(r.device);
    ngenrs_gemm_desc *desc = small_desc(&target, "direct tile=8x16x8 persistent=200 split=2");
    ngenrs_kernel *other;
    OK(ngenrs_make_kernel(r.device, desc, NULL, &other));
    CHECK(!has_ended(done) && !has_ended(nothing_done));

    CL(clSetUserEventStatus(gate, CL_COMPLETE));
    wait_and_release(nothing_done, queue);
    CHECK(has_ended(done));
    wait_and_release(done, queue);
    expect(r.abc[2], 2);

    // The library's own workspaces are left fit for the next launch.
    for (int round = 0; round < 2; round++) {
        OK(ngenrs_kernel_launch(other, &SMALL_CALL, r.abc[0], r.abc[1], r.abc[2]));
        expect(r.abc[2], 1);
        OK(launch(&r, 3, r.abc[2], NULL));
        expect(r.abc[2], 3);
    }
    ngenrs_kernel_destroy(other);
    ngenrs_gemm_desc_destroy(desc);
    close_rig(&r);
    CL(clReleaseEvent(gate));
    CL(clReleaseCommandQueue(queue));
}

// On the device's queue or on one given at launch, a later launch overtakes one that waits.
static void overtakes_out_of_order(int is_given_at_launch) {
    cl_command_queue queue = new_queue(context, gpu, 0), given = is_given_at_launch ? queue : NULL;
    rig r = open_rig(is_given_at_launch ? NULL : queue);
    ngenrs_buffer *first = dirty_buffer(&r, r.workspace_bytes), *second = dirty_buffer(&r, r.workspace_bytes);
    ngenrs_buffer *other_c = dirty_buffer(&r, 4 * M * N);
    cl_event gate = clCreateUserEvent(context, NULL), held = NULL, overtaking;
    INVALID(launch(&r, 2, r.abc[2], OPTIONS(.queue = given, .event = &held)), "needs a workspace of");
    CHECK(!held);

    OK(launch(&r, 2, r.abc[2],
            OPTIONS(.queue = given, .wait_list = &gate, .wait_count = 1, .event = &held, .workspace = first)));
    OK(launch(&r, 3, other_c, OPTIONS(.queue = given, .event = &overtaking, .workspace = second)));
    // Intel's driver itself holds back all that follows a user event.
    if (computes) CL(clWaitForEvents(1, &overtaking));
    CHECK(!has_ended(held));
    CL(clSetUserEventStatus(gate, CL_COMPLETE));
    wait_and_release(held, queue);
    wait_and_release(overtaking, queue);
    expect(r.abc[2], 2);
    expect(other_c, 3);

    OK(launch(&r, 4, r.abc[2], OPTIONS(.queue = given, .workspace = first, .workspace_is_zeroed = 1)));
    if (is_given_at_launch) CL(clFinish(queue));
    expect(r.abc[2], 4);

    // One call works with no workspace, and with one of the size that it asks for.
    ngenrs_cache *cache;
    uint64_t bytes;
    OK(ngenrs_cache_create(r.device, 4, &cache));
    OK(ngenrs_gemm_workspace_bytes(cache, &SMALL_PROBLEM, &SMALL_CALL, r.abc[0], r.abc[1], other_c, &bytes));
    ngenrs_buffer *asked = dirty_buffer(&r, bytes);
    for (int round = 0; round < 2; round++) {
        fill_with_rubbish(other_c, 4 * M * N);
        OK(ngenrs_gemm_run_with(cache, &SMALL_PROBLEM, &SMALL_CALL, r.abc[0], r.abc[1], other_c,
                OPTIONS(.queue = given, .event = &held, .workspace = round ? asked : NULL)));
        wait_and_release(held, queue);
        expect(other_c, 1);
    }
    ngenrs_cache_destroy(cache);
    ngenrs_buffer_destroy(asked);
    destroy_buffers((ngenrs_buffer *[]) {first, second, other_c});
    close_rig(&r);
    CL(clReleaseEvent(gate));
    CL(clReleaseCommandQueue(queue));
}

typedef ngenrs_status (*wrapper)(const ngenrs_device *, void *, size_t, ngenrs_buffer **);
enum { ARENA_BYTES = 1 << 20 };

// The workspace, A, B and C are parts of one allocation.
static void works_in(wrapper wrap, char *arena) {
    CHECK(arena);
    rig r = open_rig(NULL);
    const small_gemm g = small_inputs();
    const void *values[3] = {g.a, g.b, g.c};
    const size_t bytes[3] = {sizeof g.a, sizeof g.b, sizeof g.c};
    ngenrs_buffer *workspace, *abc[3], *unaligned, *whole;
    OK(wrap(r.device, arena, r.workspace_bytes, &workspace));
    fill_with_rubbish(workspace, r.workspace_bytes);
    char *next = arena + r.workspace_bytes;
    for (int i = 0; i < 3; next += bytes[i++]) {
        OK(wrap(r.device, next, bytes[i], &abc[i]));
        OK(ngenrs_buffer_write(abc[i], 0, bytes[i], values[i]));
    }
    OK(ngenrs_kernel_launch_with(r.kernel, &SMALL_CALL, abc[0], abc[1], abc[2], OPTIONS(.workspace = workspace)));
    expect(abc[2], 1);
    // The same kernel then takes a cl_mem in a pointer's place.
    OK(ngenrs_kernel_launch(r.kernel, &SMALL_CALL, r.abc[0], abc[1], r.abc[2]));
    expect(r.abc[2], 1);

    ngenrs_cache *cache;
    OK(ngenrs_cache_create(r.device, 4, &cache));
    OK(wrap(r.device, next + 4, ARENA_BYTES / 2, &unaligned));
    OK(sgemm(cache, SMALL_CALL, abc[0], abc[1], unaligned));
    expect(unaligned, 1);
    INVALID(launch(&r, 1, unaligned, NULL), "C is aligned to 4 bytes");
    INVALID(launch(&r, 1, abc[2], OPTIONS(.workspace = unaligned)), "must start at a multiple of 128 bytes");
    OK(wrap(r.device, arena, ARENA_BYTES, &whole));
    INVALID(launch(&r, 1, whole, OPTIONS(.workspace = workspace)), "overlap C");
    OK(launch(&r, 5, abc[2], OPTIONS(.workspace = whole)));
    expect(abc[2], 5);

    ngenrs_cache_destroy(cache);
    destroy_buffers(abc);
    destroy_buffers((ngenrs_buffer *[]) {workspace, unaligned, whole});
    close_rig(&r);
}

static void takes_pointers(void) {
    void *svm = clSVMAlloc(context, CL_MEM_READ_WRITE, ARENA_BYTES, 128);
    works_in(ngenrs_buffer_from_svm, svm);
    clSVMFree(context, svm);
    char *usm[] = {INTEL(clDeviceMemAllocINTEL)(context, gpu, NULL, ARENA_BYTES, 128, NULL),
            INTEL(clSharedMemAllocINTEL)(context, gpu, NULL, ARENA_BYTES, 128, NULL),
            INTEL(clHostMemAllocINTEL)(context, NULL, ARENA_BYTES, 128, NULL)};
    rig r = open_rig(NULL);
    ngenrs_buffer *refused = NULL;
    for (size_t i = 0; i < COUNT(usm); i++) {
        works_in(ngenrs_buffer_from_usm, usm[i]);
        INVALID(ngenrs_buffer_from_usm(r.device, usm[i] + 64, ARENA_BYTES, &refused), "has 1048512 bytes from");
        CL(INTEL(clMemBlockingFreeINTEL)(context, usm[i]));
    }
    INVALID(ngenrs_buffer_from_usm(r.device, &r, sizeof r, &refused), "not in a USM allocation");
    INVALID(ngenrs_buffer_from_svm(r.device, NULL, 4, &refused), "is null");
    CHECK(!refused);
    close_rig(&r);
}

static void refuses_unfit_options(void) {
    rig r = open_rig(NULL);
    ngenrs_buffer *small = dirty_buffer(&r, r.workspace_bytes - 1);
    char words[80];
    snprintf(words, sizeof words, "has %zu bytes, but the kernel needs %zu", r.workspace_bytes - 1, r.workspace_bytes);
    INVALID(launch(&r, 1, r.abc[2], OPTIONS(.workspace = small)), words);
    INVALID(launch(&r, 1, r.abc[2], OPTIONS(.wait_count = 1)), "wait_list is null");
    INVALID(launch(&r, 1, r.abc[2], OPTIONS(.wait_list = (cl_event[]) {NULL}, .wait_count = 1)),
            "wait_list[0] is null");

    cl_context other = clCreateContext(NULL, 1, &gpu, NULL, NULL, NULL);
    cl_event foreign = clCreateUserEvent(other, NULL);
    CL(clSetUserEventStatus(foreign, CL_COMPLETE));
    // Intel's driver does not check this.
    if (computes)
        INVALID(launch(&r, 1, r.abc[2], OPTIONS(.wait_list = &foreign, .wait_count = 1)), "CL_INVALID_CONTEXT");
    cl_command_queue elsewhere = new_queue(other, gpu, 1);
    ngenrs_buffer *workspace = dirty_buffer(&r, r.workspace_bytes);
    INVALID(launch(&r, 1, r.abc[2], OPTIONS(.queue = elsewhere, .workspace = workspace)), "another context");
    CHECK(small_buffer_is(r.abc[2], 0, 1) || !computes);
    ngenrs_buffer_destroy(workspace);
    ngenrs_buffer_destroy(small);
    close_rig(&r);
    CL(clReleaseCommandQueue(elsewhere));
    CL(clReleaseEvent(foreign));
    CL(clReleaseContext(other));
}

int main(int argc, char **argv) {
    CHECK(argc == 2);
    computes = !strcmp(argv[1], "compute");
    gpu = last_gpu(&platform);
    CHECK(context = clCreateContext(NULL, 1, &gpu, NULL, NULL, NULL));
    waits_for_its_list();
    overtakes_out_of_order(0);
    overtakes_out_of_order(1);
    takes_pointers();
    refuses_unfit_options();
    CL(clReleaseContext(context));
    return 0;
}
