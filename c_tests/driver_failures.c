// Fails each of the driver's calls in turn. The library's call must give a status that names it, leak nothing, and
// succeed when it is tried again. It runs on the mock driver.

#include "callers_gpu.h"
#include "mock_opencl.h"

static mock_record *driver;
static cl_device_id gpu;
static cl_context context;
static cl_command_queue queue;
static cl_mem memory;
static ngenrs_status expected;
static int reported;

static void check_failure(ngenrs_status status, const char *call) {
    const char *function = driver->failed_function;
    CHECK(function && !reported++);
    // clSVMAlloc has no status of its own.
    const int has_status = strcmp(function, "clSVMAlloc");
    const char *cause = driver->injected == CL_OUT_OF_RESOURCES ? "CL_OUT_OF_RESOURCES" : "CL_OUT_OF_HOST_MEMORY";
    if (has_status ? status == expected && strstr(ngenrs_last_error(), cause) : status == NGENRS_OUT_OF_MEMORY) return;
    fprintf(stderr, "%s failed in %s, which gave %u: %s\n", function, call, status, ngenrs_last_error());
    exit(1);
}

#define STEP(call) \
    do { \
        const ngenrs_status status = (call); \
        CHECK((status != NGENRS_SUCCESS) == (driver->failed_function && !reported)); \
        if (status != NGENRS_SUCCESS) { \
            check_failure(status, #call); \
            OK(call); \
        } \
    } while (0)

static void launches(const ngenrs_device *device, ngenrs_buffer *abc[3], const ngenrs_buffer *workspace) {
    const ngenrs_target target = target_of(device);
    ngenrs_gemm_desc *desc = small_desc(&target, SPLIT_STRATEGY);
    ngenrs_cache *cache;
    ngenrs_kernel *kernel;
    cl_kernel own;
    cl_event event, marker;
    double seconds;
    OK(ngenrs_cache_create(device, 2, &cache));
    STEP(ngenrs_make_kernel(device, desc, cache, &kernel));
    ngenrs_launch_options options = {.struct_size = sizeof options, .event = &event, .workspace = workspace};
    STEP(ngenrs_kernel_launch_with(kernel, &SMALL_CALL, abc[0], abc[1], abc[2], &options));
    STEP(ngenrs_kernel_time(kernel, &SMALL_CALL, abc[0], abc[1], abc[2], &seconds));
    STEP(ngenrs_kernel_create_cl_kernel(kernel, &own));

    ngenrs_gemm_call empty = SMALL_CALL;
    empty.n = 0;
    options.wait_list = &event, options.wait_count = 1, options.event = &marker, options.queue = queue;
    STEP(ngenrs_gemm_run_with(cache, &SMALL_PROBLEM, &empty, abc[0], abc[1], abc[2], &options));
    CL(clReleaseEvent(event) | clReleaseEvent(marker) | clReleaseKernel(own));
    ngenrs_kernel_destroy(kernel);
    ngenrs_cache_destroy(cache);
    ngenrs_gemm_desc_destroy(desc);
}

static void everything(void) {
    static char pointed_to[2][1 << 16] __attribute__((aligned(128)));
    ngenrs_device *best, *listed, *device;
    size_t count;
    STEP(ngenrs_opencl_device_count(&count));
    STEP(ngenrs_device_create_best(&best));
    STEP(ngenrs_device_create(MOCK_DEVICE, &listed));
    STEP(ngenrs_device_from_opencl(context, gpu, queue, &device));
    ngenrs_device_info info = {.struct_size = sizeof info};
    OK(ngenrs_device_get_info(best, &info));
    CHECK(count == 5 && !strcmp(info.name, "Mock B580"));

    ngenrs_buffer *buffers[4];
    STEP(ngenrs_buffer_from_cl_mem(device, memory, &buffers[0]));
    STEP(ngenrs_buffer_from_svm(device, pointed_to[0], sizeof *pointed_to, &buffers[1]));
    STEP(ngenrs_buffer_from_usm(device, pointed_to[1], sizeof *pointed_to, &buffers[2]));
    STEP(ngenrs_buffer_create(device, 1 << 20, &buffers[3]));
    for (int i = 0; i < 3; i++) {
        STEP(ngenrs_buffer_write(buffers[i], 0, sizeof count, &count));
        STEP(ngenrs_buffer_read(buffers[i], 0, sizeof count, &count));
    }
    launches(device, buffers, buffers[3]);
    STEP(ngenrs_device_finish(device));

    ngenrs_debug_memory *debug;
    STEP(ngenrs_debug_memory_create(device, &debug));
    // Destroying gives no status, so there only leaks count.
    if (!driver->failed_function) reported = -1;
    ngenrs_debug_memory_destroy(debug);
    destroy_buffers(buffers);
    ngenrs_buffer_destroy(buffers[3]);
    ngenrs_device_destroy(best);
    ngenrs_device_destroy(listed);
    ngenrs_device_destroy(device);
}

int main(void) {
    driver = mock_opencl();
    cl_platform_id platform;
    gpu = last_gpu(&platform);
    context = clCreateContext(NULL, 1, &gpu, NULL, NULL, NULL);
    queue = new_queue(context, gpu, 0);
    memory = clCreateBuffer(context, CL_MEM_READ_WRITE, 1 << 16, NULL, NULL);

    long failures = 0;
    for (int round = 0; round < 2; round++) {
        driver->injected = round ? CL_OUT_OF_RESOURCES : CL_OUT_OF_HOST_MEMORY;
        expected = round ? NGENRS_RUNTIME_ERROR : NGENRS_OUT_OF_MEMORY;
        driver->failing_call = 0;
        do {
            driver->calls = reported = 0, driver->failed_function = NULL, driver->failing_call++;
            everything();
            CHECK(driver->references == 3);
            failures += reported == 1;
        } while (driver->failed_function);
    }
    printf("%ld failures came back as statuses\n", failures);
    CHECK(failures > 400);
    CL(clReleaseMemObject(memory) | clReleaseCommandQueue(queue) | clReleaseContext(context));
    return 0;
}
