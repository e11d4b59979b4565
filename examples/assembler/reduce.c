// Sums dwords: each work-group adds its own in shared local memory, and then adds that to the total.
// Usage: reduce [DEVICE]

#include "host.h"

enum { GROUP_SIZE = 96, COUNT = 20 * GROUP_SIZE };

#define FOUR_BYTES .element_bytes = 1, .count = 4
#define DWORD .element_bytes = 4, .count = 1

static void write_kernel(ngenrs_asm *a, int simd) {
    ngenrs_asm_new_argument(a, "values", NGENRS_GLOBAL, 0);
    ngenrs_asm_new_argument(a, "total", NGENRS_GLOBAL, 0);
    ngenrs_asm_require(a, NGENRS_REQUIRE_LOCAL_IDS, 1);
    ngenrs_asm_require(a, NGENRS_REQUIRE_SLM_BYTES, 4);
    ngenrs_asm_require(a, NGENRS_REQUIRE_GLOBAL_ATOMICS, 1);
    ngenrs_asm_require_work_group(a, GROUP_SIZE, 1, 1);
    ngenrs_asm_finalize_interface(a);

    const ngenrs_xe_operand id = ngenrs_asm_local_id(a, 0), is_first = ngenrs_asm_alloc_flag(a), null = ngenrs_null();
    const ngenrs_xe_operand zero = ngenrs_asm_alloc_range(a, 1, NGENRS_UD),
                            value = ngenrs_asm_alloc_range(a, 1, NGENRS_UD);
    const ngenrs_xe_operand address = ngenrs_asm_alloc_range(a, 2, NGENRS_UQ), done = ngenrs_asm_new_label(a);

    NGENRS_OP(a, "mov", simd, zero, ngenrs_int(0));
    NGENRS_OP(a, "mov", simd, value, ngenrs_int(0));
    NGENRS_OP(a, "cmp", simd | NGENRS_EQ | ngenrs_into(is_first), null, id, ngenrs_int(0));
    NGENRS_SEND(a, simd | ngenrs_if(is_first), null, zero, value, NGENRS_STORE, NGENRS_SLM, FOUR_BYTES);
    NGENRS_OP(a, "emad", simd, value, id, ngenrs_asm_group_id(a, 0), ngenrs_int(GROUP_SIZE));
    NGENRS_OP(a, "emad", simd, address, ngenrs_asm_argument(a, "values"), value, ngenrs_int(4));
    NGENRS_SEND(a, simd, value, address, null, NGENRS_LOAD, NGENRS_A64, DWORD);
    NGENRS_BARRIER(a);

    NGENRS_SEND(a, simd, null, zero, value, NGENRS_ATOMIC_ADD, NGENRS_SLM, DWORD);
    NGENRS_BARRIER(a);

    NGENRS_OP(a, "if", simd | ngenrs_if(is_first), done);
    NGENRS_SEND(a, simd, value, zero, null, NGENRS_LOAD, NGENRS_SLM, FOUR_BYTES);
    NGENRS_OP(a, "emov", simd, address, ngenrs_asm_argument(a, "total"));
    NGENRS_SEND(a, simd, null, address, value, NGENRS_ATOMIC_ADD, NGENRS_A64, DWORD);
    ngenrs_asm_mark(a, done);
    ngenrs_asm_op(a, "endif", simd, 0, NULL, 0);
    NGENRS_EPILOGUE(a);
}

int main(int argc, char **argv) {
    ngenrs_device *device = open_device(argc, argv);
    int simd;
    ngenrs_asm *a = begin_kernel(device, "reduce", &simd);
    write_kernel(a, simd);

    int32_t values[COUNT], sum = 0, expected = 0;
    for (int i = 0; i < COUNT; i++)
        expected += values[i] = i - 500;
    ngenrs_buffer *input = upload(device, values, sizeof values), *total = upload(device, &sum, sizeof sum);
    const ngenrs_arg args[] = {{NGENRS_ARG_BUFFER, input, 0}, {NGENRS_ARG_BUFFER, total, 0}};
    run(device, a, COUNT, GROUP_SIZE, args, 2);
    check(ngenrs_buffer_read(total, 0, sizeof sum, &sum));

    ngenrs_buffer_destroy(input);
    ngenrs_buffer_destroy(total);
    ngenrs_device_destroy(device);
    printf("the sum is %d, and should be %d\n", sum, expected);
    return sum != expected;
}
