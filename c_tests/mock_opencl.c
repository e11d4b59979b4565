// A libOpenCL.so.1 that lists devices which are not at hand, counts calls and runs nothing.
//
// It has two platforms of devices that must be refused. With MOCK_H100 set, an H100 follows them.

#include "mock_opencl.h"

#include <CL/cl.h>
#include <CL/cl_ext.h>

#include <stdlib.h>
#include <string.h>

struct _cl_device_id {
    const char *name, *extensions;
    cl_device_type type;
    cl_uint vendor;
    // NVIDIA's major compute capability, or Intel's IP version.
    cl_uint version;
};

struct _cl_mem {
    cl_context context;
    size_t bytes;
};

static struct _cl_device_id devices[] = {
        {"Mock CPU", "", CL_DEVICE_TYPE_CPU, 0x8086, 0},
        {"Mock Radeon", "", CL_DEVICE_TYPE_GPU, 0x1002, 0},
        {"Mock Broadwell", "cl_intel_device_attribute_query", CL_DEVICE_TYPE_GPU, 0x8086, 8 << 22},
        {"Mock A100", "cl_nv_device_attribute_query", CL_DEVICE_TYPE_GPU, 0x10de, 8},
        {"Mock H100", "cl_khr_fp64 cl_nv_device_attribute_query", CL_DEVICE_TYPE_GPU, 0x10de, 9},
};
static char platforms[2];
static mock_record record;

mock_record *mock_opencl(void) { return &record; }

static cl_int answer(const void *value, size_t bytes, size_t room, void *to, size_t *needed) {
    if (needed) *needed = bytes;
    if (to && room < bytes) return CL_INVALID_VALUE;
    if (to) memcpy(to, value, bytes);
    return CL_SUCCESS;
}
#define ANSWER(type, value) return answer(&(type) {value}, sizeof(type), room, to, needed)
#define ANSWER_TEXT(text) return answer(text, strlen(text) + 1, room, to, needed)

static void *new_object(cl_int *status) {
    if (status) *status = CL_SUCCESS;
    record.references++;
    return calloc(1, sizeof(struct _cl_mem));
}

// The library retains nothing that it made itself.
static cl_int release(void *object) {
    record.references--;
    free(object);
    return CL_SUCCESS;
}

cl_int clGetPlatformIDs(cl_uint room, cl_platform_id *to, cl_uint *count) {
    for (cl_uint i = 0; i < room && i < 2; i++)
        to[i] = (cl_platform_id)&platforms[i];
    if (count) *count = 2;
    return CL_SUCCESS;
}

cl_int clGetDeviceIDs(cl_platform_id platform, cl_device_type type, cl_uint room, cl_device_id *to, cl_uint *count) {
    const cl_uint first = (char *)platform != platforms, listed = !first ? 1 : getenv("MOCK_H100") ? 4 : 3;
    for (cl_uint i = 0; i < room && i < listed; i++)
        to[i] = &devices[first + i];
    if (count) *count = listed;
    return CL_SUCCESS;
}

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info name, size_t room, void *to, size_t *needed) {
    switch (name) {
        case CL_DEVICE_NAME: ANSWER_TEXT(device->name);
        case CL_DEVICE_EXTENSIONS: ANSWER_TEXT(device->extensions);
        case CL_DEVICE_TYPE: ANSWER(cl_device_type, device->type);
        case CL_DEVICE_VENDOR_ID: ANSWER(cl_uint, device->vendor);
        case CL_DEVICE_MAX_COMPUTE_UNITS: ANSWER(cl_uint, 114);
        case CL_DEVICE_MEM_BASE_ADDR_ALIGN: ANSWER(cl_uint, 4096);
        case CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV: ANSWER(cl_uint, device->version);
        case CL_DEVICE_IP_VERSION_INTEL: ANSWER(cl_uint, device->version);
        case CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV: ANSWER(cl_uint, 0);
        default: return CL_INVALID_VALUE;
    }
}

cl_int clGetMemObjectInfo(cl_mem memory, cl_mem_info name, size_t room, void *to, size_t *needed) {
    switch (name) {
        case CL_MEM_CONTEXT: ANSWER(cl_context, memory->context);
        case CL_MEM_TYPE: ANSWER(cl_mem_object_type, CL_MEM_OBJECT_BUFFER);
        case CL_MEM_FLAGS: ANSWER(cl_mem_flags, CL_MEM_READ_WRITE);
        case CL_MEM_SIZE: ANSWER(size_t, memory->bytes);
        case CL_MEM_OFFSET: ANSWER(size_t, 0);
        case CL_MEM_HOST_PTR:
        case CL_MEM_ASSOCIATED_MEMOBJECT: ANSWER(void *, NULL);
        default: return CL_INVALID_VALUE;
    }
}

cl_int clGetProgramBuildInfo(
        cl_program program, cl_device_id device, cl_program_build_info name, size_t room, void *to, size_t *needed) {
    ANSWER_TEXT("the mock's build log");
}

cl_int clGetEventProfilingInfo(cl_event event, cl_profiling_info name, size_t room, void *to, size_t *needed) {
    ANSWER(cl_ulong, name == CL_PROFILING_COMMAND_START ? 1000 : name == CL_PROFILING_COMMAND_END ? 251000 : 0);
}

cl_context clCreateContext(const cl_context_properties *properties, cl_uint count, const cl_device_id *members,
        void (*notify)(const char *, const void *, size_t, void *), void *data, cl_int *status) {
    return new_object(status);
}

cl_command_queue clCreateCommandQueue(
        cl_context context, cl_device_id device, cl_command_queue_properties properties, cl_int *status) {
    return new_object(status);
}

cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t bytes, void *host, cl_int *status) {
    cl_mem memory = new_object(status);
    *memory = (struct _cl_mem) {context, bytes};
    record.buffers_made++;
    return memory;
}

cl_program clCreateProgramWithBinary(cl_context context, cl_uint count, const cl_device_id *members,
        const size_t *lengths, const unsigned char **binaries, cl_int *statuses, cl_int *status) {
    if (!binaries[0][lengths[0] - 1] && strstr((const char *)binaries[0], "sm_90a")) return new_object(status);
    *status = CL_INVALID_BINARY;
    return NULL;
}

cl_int clBuildProgram(cl_program program, cl_uint count, const cl_device_id *members, const char *options,
        void (*notify)(cl_program, void *), void *data) {
    return record.failure;
}

cl_int clSetKernelArg(cl_kernel kernel, cl_uint index, size_t bytes, const void *value) {
    record.arguments_set++;
    return CL_SUCCESS;
}

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions, const size_t *offset,
        const size_t *global, const size_t *local, cl_uint waits, const cl_event *wait_list, cl_event *event) {
    if (record.failure) return record.failure;
    if (event) *event = new_object(NULL);
    record.launches++;
    return CL_SUCCESS;
}

cl_kernel clCreateKernel(cl_program program, const char *name, cl_int *status) { return new_object(status); }
cl_int clFinish(cl_command_queue queue) { return CL_SUCCESS; }
cl_int clWaitForEvents(cl_uint count, const cl_event *events) { return CL_SUCCESS; }
cl_int clRetainDevice(cl_device_id device) { return CL_SUCCESS; }
cl_int clReleaseDevice(cl_device_id device) { return CL_SUCCESS; }
cl_int clReleaseContext(cl_context object) { return release(object); }
cl_int clReleaseCommandQueue(cl_command_queue object) { return release(object); }
cl_int clReleaseMemObject(cl_mem object) { return release(object); }
cl_int clReleaseProgram(cl_program object) { return release(object); }
cl_int clReleaseKernel(cl_kernel object) { return release(object); }
cl_int clReleaseEvent(cl_event object) { return release(object); }
