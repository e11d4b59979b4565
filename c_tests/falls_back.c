// Where OpenCL has no supported GPU, the best device is the simulator and each listed device is refused by name.
//
// Usage: falls_back [WORDS...], with the words of each listed device's refusal.

#include "small_gemm.h"

int main(int argc, char **argv) {
    size_t count;
    OK(ngenrs_opencl_device_count(&count));
    CHECK(count == (size_t)argc - 1);

    ngenrs_device *device = NULL;
    for (int index = 0; index < argc; index++) {
        char name[32];
        snprintf(name, sizeof name, "opencl:%d", index);
        if (index + 1 < argc) UNSUPPORTED(ngenrs_device_create(name, &device), argv[index + 1]);
        else INVALID(ngenrs_device_create(name, &device), "there is no device");
    }
    CHECK(!device);

    ngenrs_device_info info = {.struct_size = sizeof info};
    OK(ngenrs_device_create_best(&device));
    OK(ngenrs_device_get_info(device, &info));
    CHECK(info.is_simulator && target_of(device).arch == NGENRS_ARCH_XE2);

    ngenrs_cache *cache;
    ngenrs_buffer *buffers[3];
    OK(ngenrs_cache_create(device, 2, &cache));
    small_buffers(device, buffers);
    OK(sgemm(cache, SMALL_CALL, buffers[0], buffers[1], buffers[2]));
    CHECK(small_buffer_is(buffers[2], 1, 0));

    destroy_buffers(buffers);
    ngenrs_cache_destroy(cache);
    ngenrs_device_destroy(device);
    return 0;
}
