// Post-ops and injectors through the C API.

#include "small_gemm.h"

#include <ngenrs/asm.h>

static const ngenrs_post_operand PER_COLUMN = {sizeof PER_COLUMN, NGENRS_TYPE_F32, NGENRS_BROADCAST_PER_COLUMN, 0};

static ngenrs_post_ops *bias_and_relu(void) {
    ngenrs_post_ops *chain;
    size_t length;
    OK(ngenrs_post_ops_create(NULL, &chain));
    OK(ngenrs_post_ops_append_binary(chain, NGENRS_BINARY_ADD, &PER_COLUMN));
    INVALID(ngenrs_post_ops_append_eltwise(chain, NGENRS_BINARY_ADD, 0, 0, 1), "not a known ngenrs_eltwise");
    INVALID(ngenrs_post_ops_append_select(chain, &PER_COLUMN, NULL), "condition is null");
    INVALID(ngenrs_post_ops_append_sum(chain, 1, 0, 99), "old_type is 99");
    OK(ngenrs_post_ops_append_eltwise(chain, NGENRS_ELTWISE_RELU, 0, 0, 1));
    OK(ngenrs_post_ops_length(chain, &length));
    CHECK(length == 2);
    return chain;
}

static void gemm_adds_a_bias(const ngenrs_device *device, const ngenrs_post_ops *chain) {
    const small_gemm g = small_inputs();
    ngenrs_buffer *buffers[3];
    ngenrs_cache *cache;
    small_buffers(device, buffers);
    OK(ngenrs_cache_create(device, 4, &cache));
    ngenrs_gemm_problem problem = SMALL_PROBLEM;
    ngenrs_gemm_call call = SMALL_CALL;
    problem.post_ops = chain;
#define RUN ngenrs_gemm_run(cache, &problem, &call, buffers[0], buffers[1], buffers[2])
    INVALID(RUN, "the operand of post-op 0 (add) is missing");
    call.post_argument_count = 1;
    INVALID(RUN, "post_arguments[0] is null");
    // The bias is B's second row.
    ngenrs_post_argument bias = {sizeof bias, NULL, N, 0};
    call.post_arguments = &bias;
    INVALID(RUN, "the buffer of post_arguments[0] is null");
    CHECK(small_buffer_is(buffers[2], 0, 1));
    bias.buffer = buffers[1];
    OK(RUN);

    float c[M * N];
    OK(ngenrs_buffer_read(buffers[2], 0, sizeof c, c));
    for (int i = 0; i < M * N; i++) {
        float sum = g.b[N + i % N];
        for (int j = 0; j < K; j++)
            sum += g.a[i / N * K + j] * g.b[j * N + i % N];
        CHECK(c[i] == (sum > 0 ? sum : 0));
    }

    const ngenrs_target target = target_of(device);
    ngenrs_gemm_desc *desc = best_desc(&target, &problem, &call);
    ngenrs_buffer_extent extents[] = {{sizeof g.a, 64}, {sizeof g.b, 64}, {sizeof g.c, 64}, {8 * N, 64}};
    ngenrs_launch_plan plan = {.struct_size = sizeof plan};
    OK(ngenrs_gemm_desc_plan(desc, &call, extents, &plan));
    CHECK(plan.arguments[plan.argument_count - 2].kind == NGENRS_ARGUMENT_POST_OPERAND);
    extents[3].bytes--;
    INVALID(ngenrs_gemm_desc_plan(desc, &call, extents, &plan), "(add) has a buffer of 255 bytes");
    size_t length;
    OK(ngenrs_gemm_desc_problem(desc, &problem));
    OK(ngenrs_post_ops_length(problem.post_ops, &length));
    CHECK(length == 2 && problem.post_ops != chain);
    ngenrs_gemm_desc_destroy(desc);
    ngenrs_cache_destroy(cache);
    destroy_buffers(buffers);
}

// The first 16 floats become the square of relu(the sum of four rows + the first row).
static void a_kernel_uses_all_three_injectors(const ngenrs_device *device, const ngenrs_post_ops *chain) {
    const ngenrs_target target = target_of(device);
    ngenrs_scratch_needs needs = {.struct_size = sizeof needs};
    ngenrs_asm *a;
    OK(ngenrs_inject_scratch_needs(&target, chain, 1, &needs));
    OK(ngenrs_asm_create(&target, &a));
    ngenrs_asm_new_argument(a, "values", NGENRS_GLOBAL, 0);
    const ngenrs_xe_operand values = ngenrs_asm_argument(a, "values"), address = ngenrs_asm_alloc_range(a, 1, NGENRS_UQ);
    const ngenrs_xe_operand sums = ngenrs_asm_alloc_range(a, 1, NGENRS_F), row = ngenrs_asm_alloc_range(a, 1, NGENRS_F);
    const ngenrs_xe_operand scratch = ngenrs_asm_alloc_range(a, (int)needs.least, NGENRS_F);
    const ngenrs_post_input input = {sizeof input, row, 16, 1};
    OK(ngenrs_inject_reduction(a, NGENRS_REDUCTION_SUM, values, sums, N, 4));
    OK(ngenrs_inject_reduction(a, NGENRS_REDUCTION_MAX, values, row, 0, 1));
    OK(ngenrs_inject_post_ops(a, chain, 1, sums, scratch, &input, 1));
    OK(ngenrs_inject_eltwise(a, NGENRS_ELTWISE_SQUARE, 0, 0, 1, 1, sums, ngenrs_no_operand()));
    for (int i = 0; i < 16; i++) {
        NGENRS_OP(a, "eadd", 1, address, values, ngenrs_int(4 * i));
        NGENRS_OP(a, "mov", 1, row, ngenrs_element(sums, i));
        NGENRS_SEND(a, 1, ngenrs_null(), address, row, NGENRS_STORE, .space = NGENRS_A64, .element_bytes = 4, .count = 1);
    }
    NGENRS_EPILOGUE(a);

    const small_gemm g = small_inputs();
    ngenrs_buffer *buffer = buffer_with(device, g.b, sizeof g.b);
    const ngenrs_arg argument = {NGENRS_ARG_BUFFER, buffer, 0};
    const size_t range[3] = {16, 1, 1};
    ngenrs_binary *binary;
    ngenrs_kernel *kernel;
    float found[16];
    OK(ngenrs_asm_get_binary(a, &binary));
    OK(ngenrs_kernel_from_binary(device, binary, &kernel));
    OK(ngenrs_kernel_enqueue(kernel, range, range, &argument, 1));
    OK(ngenrs_buffer_read(buffer, 0, sizeof found, found));
    for (int i = 0; i < 16; i++) {
        const float sum = 2 * g.b[i] + g.b[N + i] + g.b[2 * N + i] + g.b[3 * N + i];
        CHECK(found[i] == (sum > 0 ? sum * sum : 0));
    }
    ngenrs_kernel_destroy(kernel);
    ngenrs_binary_destroy(binary);
    ngenrs_buffer_destroy(buffer);
    ngenrs_asm_destroy(a);
}

int main(void) {
    ngenrs_device *device;
    OK(ngenrs_device_create("sim:xe2", &device));
    ngenrs_post_ops *chain = bias_and_relu();
    gemm_adds_a_bias(device, chain);
    a_kernel_uses_all_three_injectors(device, chain);
    ngenrs_post_ops_destroy(chain);
    ngenrs_device_destroy(device);
    return 0;
}
