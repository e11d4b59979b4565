// The assembler benchmark through C: the kernels of kernel.cpp.

#include <ngenrs/asm.h>

#include "measure.h"

#define F(number) ngenrs_grf(number, NGENRS_F)
#define D(number) ngenrs_grf(number, NGENRS_D)
#define BLOCK(dwords) .size = NGENRS_D32, .count = dwords, .options = NGENRS_TRANSPOSE

static void arithmetic(ngenrs_asm *a, int i) {
    const ngenrs_xe_operand sums = F(64 + 8 * (i % 4)), x = F(100 + i % 8), y = F(110 + i % 8);
    const ngenrs_xe_operand null = ngenrs_null(), flag = ngenrs_flag(0, 0);
    NGENRS_OP(a, "mad", 16, x, x, sums, ngenrs_element(F(8), 1));
    NGENRS_OP(a, "mad", 16, y, y, x, ngenrs_element(F(8), 2));
    NGENRS_OP(a, "mul", 16, x, x, y);
    NGENRS_OP(a, "cmp", 16 | NGENRS_LT | ngenrs_into(flag), null, x, ngenrs_float(0));
    NGENRS_OP(a, "sel", 16 | ngenrs_if(flag), y, x, y);
    NGENRS_OP(a, "mov", 16, D(120), y);
    NGENRS_OP(a, "shl", 16, D(121), D(120), ngenrs_int(2));
    NGENRS_OP(a, "and", 16, D(122), D(121), D(120));
    NGENRS_OP(a, "math.exp", 16, F(123), y);
    NGENRS_OP(a, "add", 16 | NGENRS_SATURATE, F(122), F(123), ngenrs_negated(x));
}

static void step(ngenrs_asm *a, int i, ngenrs_xe_operand buffer) {
    const ngenrs_xe_operand address = ngenrs_grf(10 + i % 4, NGENRS_UQ),
                            loaded = ngenrs_grf(16 + 4 * (i % 4), NGENRS_BF);
    const ngenrs_xe_operand sums = F(64 + 8 * (i % 4)), null = ngenrs_null();
    NGENRS_OP(a, "add", 1, address, buffer, ngenrs_int(256 * i));
    NGENRS_ACCESS(a, 1, loaded, address, null, NGENRS_LOAD, BLOCK(64));
    NGENRS_OP(a, "dpas", 16, sums, sums, ngenrs_grf(40, NGENRS_BF), loaded, ngenrs_int(8), ngenrs_int(8));
    arithmetic(a, i);
    NGENRS_ACCESS(a, 1, null, address, F(122), NGENRS_STORE, BLOCK(16));
}

static size_t generate(int is_mixed, int instructions) {
    ngenrs_target target = {.struct_size = sizeof target};
    ngenrs_binary_info info = {.struct_size = sizeof info};
    ngenrs_asm *a = NULL;
    ngenrs_binary *binary = NULL;
    ngenrs_target_from_name("xe2", &target);
    ngenrs_asm_create(&target, &a);
    ngenrs_asm_new_argument(a, "buffer", NGENRS_GLOBAL, 0);
    ngenrs_asm_set_default(a, NGENRS_NO_MASK, 1);
    const ngenrs_xe_operand buffer = ngenrs_asm_argument(a, "buffer"), again = ngenrs_flag(1, 0);
    for (int i = 0; !is_mixed && i < instructions / ARITHMETIC_INSTRUCTIONS; i++)
        arithmetic(a, i);
    for (int loop = 0; is_mixed && loop < instructions / LOOP_INSTRUCTIONS; loop++) {
        const ngenrs_xe_operand top = ngenrs_asm_new_label(a);
        ngenrs_asm_mark(a, top);
        for (int i = 0; i < STEPS; i++)
            step(a, i, buffer);
        NGENRS_OP(a, "add", 1 | NGENRS_GT | ngenrs_into(again), D(9), D(9), ngenrs_int(-1));
        NGENRS_OP(a, "jmpi", 1 | ngenrs_if(again), top);
    }
    NGENRS_EPILOGUE(a);
    if (ngenrs_asm_get_binary(a, &binary) || ngenrs_binary_get_info(binary, &info))
        fprintf(stderr, "%s\n", ngenrs_last_error());
    ngenrs_binary_destroy(binary);
    ngenrs_asm_destroy(a);
    return info.size;
}

int main(int argc, char **argv) { return measure(argc, argv, generate); }
