// The host's side of the C examples. The first failure ends the program.

#ifndef EXAMPLE_HOST_H
#define EXAMPLE_HOST_H

#include <ngenrs/asm.h>

#include <stdio.h>
#include <stdlib.h>

static inline void check(ngenrs_status status) {
    if (status == NGENRS_SUCCESS) return;
    fprintf(stderr, "%s\n", ngenrs_last_error());
    exit(1);
}

static inline ngenrs_device *open_device(int argc, char **argv) {
    ngenrs_device *device;
    check(ngenrs_device_create(argc > 1 ? argv[1] : "sim:xe2", &device));
    return device;
}

// An assembler for the device. `simd` becomes the number of dwords in one of its registers.
static inline ngenrs_asm *begin_kernel(const ngenrs_device *device, const char *name, int *simd) {
    ngenrs_target target = {.struct_size = sizeof target};
    ngenrs_asm_info info = {.struct_size = sizeof info};
    ngenrs_asm *a;
    check(ngenrs_device_target(device, &target));
    check(ngenrs_asm_create(&target, &a));
    check(ngenrs_asm_get_info(a, &info));
    ngenrs_asm_set_name(a, name);
    *simd = (int)info.simd;
    return a;
}

static inline ngenrs_buffer *upload(const ngenrs_device *device, const void *data, size_t bytes) {
    ngenrs_buffer *buffer;
    check(ngenrs_buffer_create(device, bytes, &buffer));
    check(ngenrs_buffer_write(buffer, 0, bytes, data));
    return buffer;
}

// Runs the kernel, and destroys the assembler. Any error in writing the kernel comes out here.
static inline void run(const ngenrs_device *device, ngenrs_asm *a, size_t items, size_t group, const ngenrs_arg *args,
        size_t count) {
    const size_t global[3] = {items, 1, 1}, local[3] = {group, 1, 1};
    ngenrs_binary *binary;
    ngenrs_kernel *kernel;
    check(ngenrs_asm_get_binary(a, &binary));
    check(ngenrs_kernel_from_binary(device, binary, &kernel));
    check(ngenrs_kernel_enqueue(kernel, global, local, args, count));
    ngenrs_kernel_destroy(kernel);
    ngenrs_binary_destroy(binary);
    ngenrs_asm_destroy(a);
}

#endif
