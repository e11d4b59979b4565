// The caller's own OpenCL objects.

#ifndef NGENRS_TESTS_CALLERS_GPU_H
#define NGENRS_TESTS_CALLERS_GPU_H

#include "small_gemm.h"

#include <CL/cl.h>

#define CL(call) CHECK((call) == CL_SUCCESS)

// The last device of the last platform, which is the mock's supported one.
static inline cl_device_id last_gpu(cl_platform_id *platform) {
    cl_platform_id platforms[8];
    cl_device_id devices[8];
    cl_uint count;
    CL(clGetPlatformIDs(COUNT(platforms), platforms, &count));
    *platform = platforms[count - 1];
    CL(clGetDeviceIDs(*platform, CL_DEVICE_TYPE_GPU, COUNT(devices), devices, &count));
    return devices[count - 1];
}

static inline cl_command_queue new_queue(cl_context context, cl_device_id gpu, int is_in_order) {
    cl_command_queue queue
            = clCreateCommandQueue(context, gpu, is_in_order ? 0 : CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, NULL);
    CHECK(queue);
    return queue;
}

#endif
