// What the mock OpenCL library has seen, and the failures that it is told to give.

#ifndef NGENRS_TESTS_MOCK_OPENCL_H
#define NGENRS_TESTS_MOCK_OPENCL_H

// The device that MOCK_H100 or MOCK_BMG adds.
#define MOCK_DEVICE "opencl:4"

typedef struct {
    // References to contexts, queues, buffers, programs, kernels and events, and SVM allocations.
    long references;
    // Calls that could fail. Releases are not among them.
    long calls;
    long buffers_made, arguments_set, launches, fills;
    // Calls that block the host, and calls that move the host's bytes.
    long waits, copies;
    // The last buffer that the latest launch took.
    const void *last_buffer;
    // The status that clBuildProgram and clEnqueueNDRangeKernel give.
    int failure;
    // If not 0, clBuildProgram refuses PTX that declares more shared memory, and counts it.
    long shared_bytes, refused_builds;
    // The call with this number, counted as in `calls`, gives `injected`. Its name is then kept.
    long failing_call;
    int injected;
    const char *failed_function;
    // The first platform's first listing takes a while, and meanwhile it tells other threads that it has no devices.
    int starts_slowly;
} mock_record;

mock_record *mock_opencl(void);

#endif
