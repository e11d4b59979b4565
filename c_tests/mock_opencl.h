// What the mock OpenCL library has seen.

#ifndef NGENRS_TESTS_MOCK_OPENCL_H
#define NGENRS_TESTS_MOCK_OPENCL_H

typedef struct {
    // References to contexts, queues, buffers, programs, kernels and events.
    long references;
    long buffers_made, arguments_set, launches;
    // The status that clBuildProgram and clEnqueueNDRangeKernel give.
    int failure;
} mock_record;

mock_record *mock_opencl(void);

#endif
