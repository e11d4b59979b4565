// One tile on the systolic array: C (8 x N, s32) = A (8 x 32, s8) x B (32 x N, s8), where N is 8 or 16.
// Usage: dpas [DEVICE]

#include "host.h"

enum { ROWS = 8, DEPTH = 32, MOST_COLUMNS = 16 };

// Each work-item moves one dword of every register.
static void transfer(ngenrs_asm *a, int simd, ngenrs_operation operation, const char *matrix, ngenrs_xe_operand range) {
    const ngenrs_xe_operand address = ngenrs_asm_alloc_range(a, 2, NGENRS_UQ), null = ngenrs_null();
    NGENRS_OP(a, "emad", simd, address, ngenrs_asm_argument(a, matrix), ngenrs_asm_local_id(a, 0), ngenrs_int(4));
    for (int i = 0; i < range.registers; i++) {
        const ngenrs_xe_operand data = ngenrs_advance(range, i);
        if (i > 0) NGENRS_OP(a, "eadd", simd, address, address, ngenrs_int(4 * simd));
        NGENRS_SEND(a, simd, operation == NGENRS_LOAD ? data : null, address, operation == NGENRS_LOAD ? null : data,
                operation, NGENRS_A64, .element_bytes = 4, .count = 1);
    }
    ngenrs_asm_release(a, address);
}

static void write_kernel(ngenrs_asm *a, int simd) {
    ngenrs_asm_new_argument(a, "a", NGENRS_GLOBAL, 0);
    ngenrs_asm_new_argument(a, "b", NGENRS_GLOBAL, 0);
    ngenrs_asm_new_argument(a, "c", NGENRS_GLOBAL, 0);
    ngenrs_asm_require(a, NGENRS_REQUIRE_LOCAL_IDS, 1);
    ngenrs_asm_require(a, NGENRS_REQUIRE_DPAS, 1);
    ngenrs_asm_finalize_interface(a);

    const ngenrs_xe_operand left = ngenrs_asm_alloc_range(a, ROWS * DEPTH / (4 * simd), NGENRS_B);
    const ngenrs_xe_operand right = ngenrs_asm_alloc_range(a, 8, NGENRS_B),
                            sums = ngenrs_asm_alloc_range(a, ROWS, NGENRS_D);
    transfer(a, simd, NGENRS_LOAD, "a", left);
    transfer(a, simd, NGENRS_LOAD, "b", right);
    NGENRS_OP(a, "dpas", simd, sums, ngenrs_as(ngenrs_null(), NGENRS_D), right, left, ngenrs_int(8), ngenrs_int(ROWS));
    transfer(a, simd, NGENRS_STORE, "c", sums);
    NGENRS_EPILOGUE(a);
}

int main(int argc, char **argv) {
    ngenrs_device *device = open_device(argc, argv);
    int columns;
    ngenrs_asm *a = begin_kernel(device, "dpas_tile", &columns);
    write_kernel(a, columns);

    // B is in VNNI order: each dword has four successive rows of one column.
    int8_t left[ROWS * DEPTH], right[DEPTH * MOST_COLUMNS];
    int32_t sums[ROWS * MOST_COLUMNS] = {0}, expected[ROWS * MOST_COLUMNS] = {0};
    for (int i = 0; i < ROWS * DEPTH; i++)
        left[i] = (int8_t)(i * 37 + 5);
    for (int i = 0; i < DEPTH * MOST_COLUMNS; i++)
        right[i] = (int8_t)(i * 91 + i / 7);
    for (int i = 0; i < ROWS * columns; i++)
        for (int k = 0; k < DEPTH; k++)
            expected[i] += left[i / columns * DEPTH + k] * right[(k / 4 * columns + i % columns) * 4 + k % 4];

    ngenrs_buffer *buffers[] = {upload(device, left, sizeof left), upload(device, right, sizeof right),
            upload(device, sums, sizeof sums)};
    const ngenrs_arg args[] = {{NGENRS_ARG_BUFFER, buffers[0], 0}, {NGENRS_ARG_BUFFER, buffers[1], 0},
            {NGENRS_ARG_BUFFER, buffers[2], 0}};
    run(device, a, columns, columns, args, 3);
    check(ngenrs_buffer_read(buffers[2], 0, sizeof sums, sums));

    for (int i = 0; i < 3; i++)
        ngenrs_buffer_destroy(buffers[i]);
    ngenrs_device_destroy(device);
    const int is_right = memcmp(sums, expected, sizeof sums) == 0;
    printf("the tile is %s\n", is_right ? "right" : "wrong");
    return !is_right;
}
