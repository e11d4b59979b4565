// One f32 row-major GEMM of small integers, and its descriptor, for the C tests that need any GEMM.

#ifndef NGENRS_TESTS_SMALL_GEMM_H
#define NGENRS_TESTS_SMALL_GEMM_H

#include "check.h"

enum { M = 24, N = 32, K = 16, OLD_C = -7 };

typedef struct {
    float a[M * K], b[K * N], c[M * N];
} small_gemm;

static const ngenrs_gemm_call SMALL_CALL = {
        .struct_size = sizeof(ngenrs_gemm_call), .m = M, .n = N, .k = K, .lda = K, .ldb = N, .ldc = N, .alpha = 1};

static const ngenrs_gemm_problem SMALL_PROBLEM = {
        .struct_size = sizeof(ngenrs_gemm_problem),
        .a = {.element_type = NGENRS_TYPE_F32, .order = NGENRS_ROW_MAJOR},
        .b = {.element_type = NGENRS_TYPE_F32, .order = NGENRS_ROW_MAJOR},
        .c = {.element_type = NGENRS_TYPE_F32, .order = NGENRS_ROW_MAJOR},
        .alpha = NGENRS_SCALAR_VARIABLE,
        .beta = NGENRS_SCALAR_ZERO,
};

static inline small_gemm small_inputs(void) {
    small_gemm g;
    for (int i = 0; i < M * K; i++)
        g.a[i] = (float)(i % 7 - 3);
    for (int i = 0; i < K * N; i++)
        g.b[i] = (float)(i % 11 - 4);
    for (int i = 0; i < M * N; i++)
        g.c[i] = OLD_C;
    return g;
}

// Whether `c` is alpha * A x B + beta * OLD_C.
static inline int small_result_is(const float *c, float alpha, float beta) {
    const small_gemm g = small_inputs();
    for (int i = 0; i < M * N; i++) {
        float sum = 0;
        for (int j = 0; j < K; j++)
            sum += g.a[i / N * K + j] * g.b[j * N + i % N];
        if (c[i] != alpha * sum + beta * OLD_C) return 0;
    }
    return 1;
}

static inline int small_buffer_is(const ngenrs_buffer *c, float alpha, float beta) {
    float values[M * N];
    OK(ngenrs_buffer_read(c, 0, sizeof values, values));
    return small_result_is(values, alpha, beta);
}

static inline ngenrs_buffer *buffer_with(const ngenrs_device *device, const void *data, size_t bytes) {
    ngenrs_buffer *buffer;
    OK(ngenrs_buffer_create(device, bytes, &buffer));
    OK(ngenrs_buffer_write(buffer, 0, bytes, data));
    return buffer;
}

static inline void small_buffers(const ngenrs_device *device, ngenrs_buffer *buffers[3]) {
    const small_gemm g = small_inputs();
    buffers[0] = buffer_with(device, g.a, sizeof g.a);
    buffers[1] = buffer_with(device, g.b, sizeof g.b);
    buffers[2] = buffer_with(device, g.c, sizeof g.c);
}

static inline void destroy_buffers(ngenrs_buffer *buffers[3]) {
    for (int i = 0; i < 3; i++)
        ngenrs_buffer_destroy(buffers[i]);
}

// `ngenrs_gemm` on row-major f32 matrices.
static inline ngenrs_status sgemm(const ngenrs_cache *cache, ngenrs_gemm_call call, const ngenrs_buffer *a,
        const ngenrs_buffer *b, const ngenrs_buffer *c) {
    return ngenrs_gemm(cache, NGENRS_ROW_MAJOR, NGENRS_NO_TRANS, NGENRS_NO_TRANS, call.m, call.n, call.k, call.alpha, a,
            NGENRS_TYPE_F32, call.offset_a, call.lda, b, NGENRS_TYPE_F32, call.offset_b, call.ldb, call.beta, c,
            NGENRS_TYPE_F32, call.offset_c, call.ldc);
}

// A finalized desc of the best entry.
static inline ngenrs_gemm_desc *best_desc(
        const ngenrs_target *target, const ngenrs_gemm_problem *problem, const ngenrs_gemm_call *call) {
    ngenrs_gemm_entries *entries;
    const ngenrs_gemm_entry *entry;
    ngenrs_gemm_desc *desc;
    OK(ngenrs_gemm_select(target, problem, call, 1, &entries));
    OK(ngenrs_gemm_entries_get(entries, 0, &entry));
    OK(ngenrs_gemm_desc_create(target, problem, &desc));
    OK(ngenrs_gemm_desc_set_entry(desc, entry));
    ngenrs_gemm_entries_destroy(entries);
    OK(ngenrs_gemm_desc_finalize(desc));
    return desc;
}

// Work-groups share each tile's k, and meet in the workspace.
#define SPLIT_STRATEGY "direct tile=8x16x8 persistent=12 split=2"

static inline ngenrs_gemm_desc *small_desc(const ngenrs_target *target, const char *strategy) {
    ngenrs_gemm_desc *desc;
    OK(ngenrs_gemm_desc_create(target, &SMALL_PROBLEM, &desc));
    OK(ngenrs_gemm_desc_set_strategy(desc, strategy));
    OK(ngenrs_gemm_desc_finalize(desc));
    return desc;
}

static inline ngenrs_gemm_driver_info driver_info_of(const ngenrs_gemm_desc *desc) {
    ngenrs_gemm_driver_info info = {.struct_size = sizeof info};
    OK(ngenrs_gemm_desc_driver_info(desc, &info));
    return info;
}

static inline ngenrs_target target_of(const ngenrs_device *device) {
    ngenrs_target target = {.struct_size = sizeof target};
    OK(ngenrs_device_target(device, &target));
    return target;
}

#endif
