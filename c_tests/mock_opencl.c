// A libOpenCL.so.1 that lists devices which are not at hand, counts calls, fails on request and runs nothing.
//
// It has two platforms of devices that must be refused. With MOCK_H100 or MOCK_BMG set, that GPU follows them. Objects
// are freed with their last reference, so that a sanitizer sees any later use.

#include "mock_opencl.h"

#include <CL/cl.h>
#include <CL/cl_ext.h>

#include <poll.h>
#include <stdlib.h>
#include <string.h>

struct _cl_device_id {
    const char *name, *extensions;
    cl_device_type type;
    cl_uint vendor;
    // NVIDIA's major compute capability, or Intel's IP version.
    cl_uint version;
};

// Every kind of object.
typedef struct {
    long references;
    cl_context context;
    cl_device_id device;
    cl_bitfield properties;
    size_t bytes;
    const void *last_buffer;
} object;

#define INTEL_QUERY "cl_intel_device_attribute_query"
static struct _cl_device_id devices[] = {
        {"Mock CPU", "", CL_DEVICE_TYPE_CPU, 0x8086, 0},
        {"Mock Radeon", "", CL_DEVICE_TYPE_GPU, 0x1002, 0},
        {"Mock Broadwell", INTEL_QUERY, CL_DEVICE_TYPE_GPU, 0x8086, 8 << 22},
        {"Mock A100", "cl_nv_device_attribute_query", CL_DEVICE_TYPE_GPU, 0x10de, 8},
        {"Mock H100", "cl_khr_fp64 cl_nv_device_attribute_query", CL_DEVICE_TYPE_GPU, 0x10de, 9},
        {"Mock B580", INTEL_QUERY " cl_intel_unified_shared_memory", CL_DEVICE_TYPE_GPU, 0x8086, 20 << 22 | 1 << 14},
};
static char platforms[2];
static mock_record record;

mock_record *mock_opencl(void) { return &record; }

// Only `references` is exact under threads. The other counts cost a benchmark no locked instruction.
#define COUNT(field) \
    __atomic_store_n(&record.field, __atomic_load_n(&record.field, __ATOMIC_RELAXED) + 1, __ATOMIC_RELAXED)

static int fails(const char *function) {
    COUNT(calls);
    if (record.calls != record.failing_call) return 0;
    record.failed_function = function;
    return 1;
}
#define MAY_FAIL \
    if (fails(__func__)) return record.injected
#define MAY_FAIL_TO_CREATE \
    if (fails(__func__)) return status ? *status = record.injected : 0, NULL

static cl_int answer(const void *value, size_t bytes, size_t room, void *to, size_t *needed) {
    if (needed) *needed = bytes;
    if (to && room < bytes) return CL_INVALID_VALUE;
    if (to) memcpy(to, value, bytes);
    return CL_SUCCESS;
}
#define ANSWER(type, value) return answer(&(type) {value}, sizeof(type), room, to, needed)
#define ANSWER_TEXT(text) return answer(text, strlen(text) + 1, room, to, needed)

static cl_int retain(void *handle) {
    __atomic_add_fetch(&record.references, 1, __ATOMIC_RELAXED);
    __atomic_add_fetch(&((object *)handle)->references, 1, __ATOMIC_RELAXED);
    return CL_SUCCESS;
}

static cl_int release(void *handle) {
    __atomic_sub_fetch(&record.references, 1, __ATOMIC_RELAXED);
    if (!__atomic_sub_fetch(&((object *)handle)->references, 1, __ATOMIC_ACQ_REL)) free(handle);
    return CL_SUCCESS;
}

static void *new_object(object fields, cl_int *status) {
    object *made = malloc(sizeof *made);
    *made = fields;
    retain(made);
    if (status) *status = CL_SUCCESS;
    return made;
}

// The end of every enqueue call.
static cl_int enqueued(cl_bool blocks, cl_uint waits, const cl_event *wait_list, cl_event *event) {
    if (!waits != !wait_list) return CL_INVALID_EVENT_WAIT_LIST;
    if (blocks) COUNT(waits);
    if (event) *event = new_object((object) {0}, NULL);
    return CL_SUCCESS;
}
#define EVENTS cl_uint waits, const cl_event *wait_list, cl_event *event
#define ENQUEUED(blocks) return enqueued(blocks, waits, wait_list, event)

cl_int clGetPlatformIDs(cl_uint room, cl_platform_id *to, cl_uint *count) {
    MAY_FAIL;
    for (cl_uint i = 0; i < room && i < 2; i++)
        to[i] = (cl_platform_id)&platforms[i];
    if (count) *count = 2;
    return CL_SUCCESS;
}

// False while another thread is starting it.
static int start_first_platform(void) {
    static int has_begun, has_ended;
    if (!__atomic_exchange_n(&has_begun, 1, __ATOMIC_SEQ_CST)) {
        poll(NULL, 0, 200);
        __atomic_store_n(&has_ended, 1, __ATOMIC_SEQ_CST);
    }
    return __atomic_load_n(&has_ended, __ATOMIC_SEQ_CST);
}

cl_int clGetDeviceIDs(cl_platform_id platform, cl_device_type type, cl_uint room, cl_device_id *to, cl_uint *count) {
    MAY_FAIL;
    if (mock_opencl()->starts_slowly && (char *)platform == platforms && !start_first_platform())
        return CL_DEVICE_NOT_FOUND;
    const int is_bmg = getenv("MOCK_BMG") != NULL, has_gpu = is_bmg || getenv("MOCK_H100");
    const cl_uint first = (char *)platform != platforms, listed = first ? 3 + has_gpu : 1;
    for (cl_uint i = 0; i < room && i < listed; i++)
        to[i] = &devices[first + i + (i == 3 && is_bmg)];
    if (count) *count = listed;
    return CL_SUCCESS;
}

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info name, size_t room, void *to, size_t *needed) {
    MAY_FAIL;
    switch (name) {
        case CL_DEVICE_NAME: ANSWER_TEXT(device->name);
        case CL_DEVICE_EXTENSIONS: ANSWER_TEXT(device->extensions);
        case CL_DEVICE_PLATFORM: ANSWER(void *, &platforms[device != devices]);
        case CL_DEVICE_TYPE: ANSWER(cl_device_type, device->type);
        case CL_DEVICE_VENDOR_ID: ANSWER(cl_uint, device->vendor);
        case CL_DEVICE_MAX_COMPUTE_UNITS: ANSWER(cl_uint, device->vendor == 0x8086 ? 160 : 114);
        case CL_DEVICE_MEM_BASE_ADDR_ALIGN: ANSWER(cl_uint, 4096);
        case CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV:
        case CL_DEVICE_IP_VERSION_INTEL: ANSWER(cl_uint, device->version);
        case CL_DEVICE_HOST_UNIFIED_MEMORY:
        case CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV: ANSWER(cl_uint, 0);
        case CL_DEVICE_FEATURE_CAPABILITIES_INTEL: ANSWER(cl_bitfield, CL_DEVICE_FEATURE_FLAG_DPAS_INTEL);
        case CL_DEVICE_SVM_CAPABILITIES: ANSWER(cl_bitfield, CL_DEVICE_SVM_COARSE_GRAIN_BUFFER);
        default: return CL_INVALID_VALUE;
    }
}

cl_int clGetMemObjectInfo(cl_mem memory, cl_mem_info name, size_t room, void *to, size_t *needed) {
    MAY_FAIL;
    switch (name) {
        case CL_MEM_CONTEXT: ANSWER(cl_context, ((object *)memory)->context);
        case CL_MEM_TYPE: ANSWER(cl_mem_object_type, CL_MEM_OBJECT_BUFFER);
        case CL_MEM_FLAGS: ANSWER(cl_mem_flags, CL_MEM_READ_WRITE);
        case CL_MEM_SIZE: ANSWER(size_t, ((object *)memory)->bytes);
        case CL_MEM_OFFSET: ANSWER(size_t, 0);
        case CL_MEM_HOST_PTR:
        case CL_MEM_ASSOCIATED_MEMOBJECT: ANSWER(void *, NULL);
        default: return CL_INVALID_VALUE;
    }
}

cl_int clGetCommandQueueInfo(cl_command_queue queue, cl_uint name, size_t room, void *to, size_t *needed) {
    MAY_FAIL;
    switch (name) {
        case CL_QUEUE_CONTEXT: ANSWER(cl_context, ((object *)queue)->context);
        case CL_QUEUE_DEVICE: ANSWER(cl_device_id, ((object *)queue)->device);
        case CL_QUEUE_PROPERTIES: ANSWER(cl_bitfield, ((object *)queue)->properties);
        default: return CL_INVALID_VALUE;
    }
}

static int has_too_much_shared(cl_program program) {
    return record.shared_bytes && ((object *)program)->bytes > (size_t)record.shared_bytes;
}

cl_int clGetProgramBuildInfo(
        cl_program program, cl_device_id device, cl_program_build_info name, size_t room, void *to, size_t *needed) {
    if (has_too_much_shared(program)) {
        ANSWER_TEXT("ptxas error   : Entry function 'gemm' uses too much shared data");
    }
    ANSWER_TEXT("the mock's build log");
}

cl_int clGetEventProfilingInfo(cl_event event, cl_profiling_info name, size_t room, void *to, size_t *needed) {
    MAY_FAIL;
    ANSWER(cl_ulong, name == CL_PROFILING_COMMAND_START ? 1000 : name == CL_PROFILING_COMMAND_END ? 251000 : 0);
}

cl_context clCreateContext(const cl_context_properties *properties, cl_uint count, const cl_device_id *members,
        void (*notify)(const char *, const void *, size_t, void *), void *data, cl_int *status) {
    MAY_FAIL_TO_CREATE;
    return new_object((object) {0}, status);
}

cl_command_queue clCreateCommandQueue(
        cl_context context, cl_device_id device, cl_command_queue_properties properties, cl_int *status) {
    MAY_FAIL_TO_CREATE;
    return new_object((object) {.context = context, .device = device, .properties = properties}, status);
}

cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t bytes, void *host, cl_int *status) {
    MAY_FAIL_TO_CREATE;
    COUNT(buffers_made);
    return new_object((object) {.context = context, .bytes = bytes}, status);
}

cl_program clCreateProgramWithBinary(cl_context context, cl_uint count, const cl_device_id *members,
        const size_t *lengths, const unsigned char **binaries, cl_int *statuses, cl_int *status) {
    MAY_FAIL_TO_CREATE;
    const char *bytes = (const char *)binaries[0];
    if (members[0]->vendor == 0x8086 ? !memcmp(bytes, "\177ELF", 4) : !bytes[lengths[0] - 1] && strstr(bytes, "sm_90a")) {
        const char *shared = members[0]->vendor == 0x8086 ? NULL : strstr(bytes, ".shared .align");
        return new_object((object) {.bytes = shared ? strtoul(strchr(shared, '[') + 1, NULL, 10) : 0}, status);
    }
    *status = CL_INVALID_BINARY;
    return NULL;
}

cl_int clBuildProgram(cl_program program, cl_uint count, const cl_device_id *members, const char *options,
        void (*notify)(cl_program, void *), void *data) {
    MAY_FAIL;
    if (!has_too_much_shared(program)) return record.failure;
    COUNT(refused_builds);
    return CL_BUILD_PROGRAM_FAILURE;
}

cl_kernel clCreateKernel(cl_program program, const char *name, cl_int *status) {
    MAY_FAIL_TO_CREATE;
    return new_object((object) {0}, status);
}

// A kernel's workspace is its last argument, so the last 8 bytes that are set are that buffer.
cl_int clSetKernelArg(cl_kernel kernel, cl_uint index, size_t bytes, const void *value) {
    MAY_FAIL;
    COUNT(arguments_set);
    if (value && bytes == sizeof(cl_mem)) memcpy(&((object *)kernel)->last_buffer, value, bytes);
    return CL_SUCCESS;
}

cl_int clSetKernelArgSVMPointer(cl_kernel kernel, cl_uint index, const void *pointer) {
    MAY_FAIL;
    COUNT(arguments_set);
    ((object *)kernel)->last_buffer = pointer;
    return CL_SUCCESS;
}

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions, const size_t *offset,
        const size_t *global, const size_t *local, EVENTS) {
    MAY_FAIL;
    if (record.failure) return record.failure;
    COUNT(launches);
    record.last_buffer = ((object *)kernel)->last_buffer;
    ENQUEUED(0);
}

// Defines an enqueue call that only counts.
#define COMMAND(name, count, blocks, ...) \
    cl_int name(cl_command_queue queue, __VA_ARGS__) { \
        MAY_FAIL; \
        count; \
        ENQUEUED(blocks); \
    }
COMMAND(clEnqueueReadBuffer, COUNT(copies), blocks, cl_mem from, cl_bool blocks, size_t at, size_t n, void *to, EVENTS)
COMMAND(clEnqueueWriteBuffer, COUNT(copies), blocks, cl_mem to, cl_bool blocks, size_t at, size_t n, const void *from,
        EVENTS)
COMMAND(clEnqueueSVMMemcpy, COUNT(copies), blocks, cl_bool blocks, void *to, const void *from, size_t n, EVENTS)
COMMAND(clEnqueueFillBuffer, COUNT(fills), 0, cl_mem to, const void *with, size_t unit, size_t at, size_t n, EVENTS)
COMMAND(clEnqueueSVMMemFill, COUNT(fills), 0, void *to, const void *with, size_t unit, size_t n, EVENTS)
COMMAND(clEnqueueSVMMap, COUNT(copies), blocks, cl_bool blocks, cl_map_flags access, void *start, size_t n, EVENTS)
COMMAND(clEnqueueSVMUnmap, COUNT(copies), 0, void *start, EVENTS)
COMMAND(clEnqueueMarkerWithWaitList, , 0, EVENTS)

enum { PAGE = 4096 };

void *clSVMAlloc(cl_context context, cl_svm_mem_flags flags, size_t bytes, cl_uint alignment) {
    void *start;
    if (fails(__func__) || posix_memalign(&start, PAGE, bytes)) return NULL;
    __atomic_add_fetch(&record.references, 1, __ATOMIC_RELAXED);
    return start;
}

void clSVMFree(cl_context context, void *start) {
    __atomic_sub_fetch(&record.references, 1, __ATOMIC_RELAXED);
    free(start);
}

// Every pointer starts a USM allocation of a gigabyte.
static cl_int usm_info(cl_context context, const void *pointer, cl_uint name, size_t room, void *to, size_t *needed) {
    if (fails("clGetMemAllocInfoINTEL")) return record.injected;
    ANSWER(size_t, name == CL_MEM_ALLOC_SIZE_INTEL ? (size_t)1 << 30 : (size_t)pointer);
}

void *clGetExtensionFunctionAddressForPlatform(cl_platform_id platform, const char *name) {
    if (!strcmp(name, "clGetMemAllocInfoINTEL")) return __extension__(void *) usm_info;
    if (!strcmp(name, "clSetKernelArgMemPointerINTEL")) return __extension__(void *) clSetKernelArgSVMPointer;
    if (!strcmp(name, "clEnqueueMemcpyINTEL")) return __extension__(void *) clEnqueueSVMMemcpy;
    if (!strcmp(name, "clEnqueueMemFillINTEL")) return __extension__(void *) clEnqueueSVMMemFill;
    return NULL;
}

cl_int clFinish(cl_command_queue queue) {
    MAY_FAIL;
    COUNT(waits);
    return CL_SUCCESS;
}

cl_int clWaitForEvents(cl_uint count, const cl_event *events) {
    MAY_FAIL;
    COUNT(waits);
    return CL_SUCCESS;
}

#define RETAIN(name, type) \
    cl_int name(type handle) { \
        MAY_FAIL; \
        return retain(handle); \
    }
RETAIN(clRetainContext, cl_context)
RETAIN(clRetainCommandQueue, cl_command_queue)
RETAIN(clRetainMemObject, cl_mem)

cl_int clRetainDevice(cl_device_id device) {
    MAY_FAIL;
    return CL_SUCCESS;
}

cl_int clReleaseDevice(cl_device_id device) { return CL_SUCCESS; }
cl_int clReleaseContext(cl_context handle) { return release(handle); }
cl_int clReleaseCommandQueue(cl_command_queue handle) { return release(handle); }
cl_int clReleaseMemObject(cl_mem handle) { return release(handle); }
cl_int clReleaseProgram(cl_program handle) { return release(handle); }
cl_int clReleaseKernel(cl_kernel handle) { return release(handle); }
cl_int clReleaseEvent(cl_event handle) { return release(handle); }
