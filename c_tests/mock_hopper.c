// What the library asks of the driver for an H100 that is listed behind other devices.

#include "mock_opencl.h"
#include "small_gemm.h"

#include <CL/cl.h>

enum { SIZE = 1024 };

int main(void) {
    mock_record *driver = mock_opencl();
    ngenrs_device *device;
    OK(ngenrs_device_create_best(&device));
    const ngenrs_target target = target_of(device);
    CHECK(target.arch == NGENRS_ARCH_HOPPER && target.eu_count == 114);

    ngenrs_gemm_problem problem = SMALL_PROBLEM;
    problem.a.element_type = problem.b.element_type = NGENRS_TYPE_BF16;
    ngenrs_gemm_call call = {.struct_size = sizeof call, .alpha = 1};
    call.m = call.n = call.k = call.lda = call.ldb = call.ldc = SIZE;
    ngenrs_gemm_desc *desc = best_desc(&target, &problem, &call);
    ngenrs_gemm_driver_info info = {.struct_size = sizeof info};
    OK(ngenrs_gemm_desc_driver_info(desc, &info));
    ngenrs_buffer *abc[3];
    for (int i = 0; i < 3; i++)
        OK(ngenrs_buffer_create(device, 4 * SIZE * SIZE, &abc[i]));

    // A failed build gives the driver's log, leaks nothing and is not cached.
    ngenrs_cache *cache;
    ngenrs_kernel *kernel = NULL;
    OK(ngenrs_cache_create(device, 4, &cache));
    const long references = driver->references;
    driver->failure = CL_BUILD_PROGRAM_FAILURE;
    REFUSED(ngenrs_make_kernel(device, desc, cache, &kernel), NGENRS_RUNTIME_ERROR, "the mock's build log");
    CHECK(!kernel && driver->references == references);
    driver->failure = CL_SUCCESS;
    OK(ngenrs_make_kernel(device, desc, cache, &kernel));
    const long buffers = 3 + (info.workspace_bytes > 0);
    CHECK(driver->buffers_made == buffers);

    // Later launches make nothing, and set only the buffers and the scalar that changed.
    OK(ngenrs_kernel_launch(kernel, &call, abc[0], abc[1], abc[2]));
    const mock_record before = *driver;
    for (call.alpha = 2; call.alpha < 12; call.alpha++)
        OK(ngenrs_kernel_launch(kernel, &call, abc[0], abc[1], abc[2]));
    CHECK(driver->launches == 11 && driver->arguments_set == before.arguments_set + 10 * (buffers + 1));
    CHECK(driver->buffers_made == buffers && driver->references == before.references);

    double seconds = 0;
    OK(ngenrs_kernel_time(kernel, &call, abc[0], abc[1], abc[2], &seconds));
    CHECK(seconds > 249e-6 && seconds < 251e-6);

    // Where the driver gives little shared memory, the first entry that fits runs. No refused kernel is built again.
    ngenrs_cache *fresh;
    OK(ngenrs_cache_create(device, 32, &fresh));
    driver->shared_bytes = 48 << 10;
    const long launches = driver->launches;
    OK(ngenrs_gemm_run(fresh, &problem, &call, abc[0], abc[1], abc[2]));
    const long refused = driver->refused_builds;
    OK(ngenrs_gemm_run(fresh, &problem, &call, abc[0], abc[1], abc[2]));
    CHECK(refused > 0 && driver->refused_builds == refused && driver->launches == launches + 2);
    ngenrs_cache_destroy(fresh);

    driver->failure = CL_OUT_OF_RESOURCES;
    REFUSED(ngenrs_kernel_launch(kernel, &call, abc[0], abc[1], abc[2]), NGENRS_RUNTIME_ERROR, "CL_OUT_OF_RESOURCES");

    ngenrs_device_destroy(device);
    ngenrs_cache_destroy(cache);
    ngenrs_kernel_destroy(kernel);
    ngenrs_gemm_desc_destroy(desc);
    destroy_buffers(abc);
    CHECK(driver->references == 0);
    return 0;
}
