// Copies dwords, one for each work-item. Usage: copy [DEVICE]

#include "host.h"

#define DWORDS .space = NGENRS_A64, .element_bytes = 4, .count = 1

static void write_kernel(ngenrs_asm *a, int simd) {
    ngenrs_asm_new_argument(a, "src", NGENRS_GLOBAL, 0);
    ngenrs_asm_new_argument(a, "dst", NGENRS_GLOBAL, 0);
    ngenrs_asm_new_argument(a, "count", NGENRS_SCALAR, NGENRS_UD);
    ngenrs_asm_require(a, NGENRS_REQUIRE_LOCAL_IDS, 1);
    ngenrs_asm_require(a, NGENRS_REQUIRE_LOCAL_SIZE, 1);
    ngenrs_asm_finalize_interface(a);

    const ngenrs_xe_operand first = ngenrs_asm_alloc_scalar(a, NGENRS_UD), inside = ngenrs_asm_alloc_flag(a);
    const ngenrs_xe_operand index = ngenrs_asm_alloc_range(a, 1, NGENRS_UD),
                            data = ngenrs_asm_alloc_range(a, 1, NGENRS_UD);
    const ngenrs_xe_operand address = ngenrs_asm_alloc_range(a, 2, NGENRS_UQ), null = ngenrs_null();

    NGENRS_OP(a, "emul", 1, first, ngenrs_asm_group_id(a, 0), ngenrs_asm_local_size(a, 0));
    NGENRS_OP(a, "eadd", simd, index, ngenrs_asm_local_id(a, 0), first);
    NGENRS_OP(a, "cmp", simd | NGENRS_LT | ngenrs_into(inside), null, index, ngenrs_asm_argument(a, "count"));
    NGENRS_OP(a, "emad", simd, address, ngenrs_asm_argument(a, "src"), index, ngenrs_int(4));
    NGENRS_SEND(a, simd | ngenrs_if(inside), data, address, null, NGENRS_LOAD, DWORDS);
    NGENRS_OP(a, "emad", simd, address, ngenrs_asm_argument(a, "dst"), index, ngenrs_int(4));
    NGENRS_SEND(a, simd | ngenrs_if(inside), null, address, data, NGENRS_STORE, DWORDS);
    NGENRS_EPILOGUE(a);
}

int main(int argc, char **argv) {
    ngenrs_device *device = open_device(argc, argv);
    int simd;
    ngenrs_asm *a = begin_kernel(device, "copy", &simd);
    write_kernel(a, simd);

    uint32_t values[1000], copied[1000] = {0};
    const uint32_t count = 1000;
    for (uint32_t i = 0; i < count; i++)
        values[i] = i + 7;
    ngenrs_buffer *src = upload(device, values, sizeof values), *dst = upload(device, copied, sizeof copied);
    const ngenrs_arg args[]
            = {{NGENRS_ARG_BUFFER, src, 0}, {NGENRS_ARG_BUFFER, dst, 0}, {NGENRS_ARG_VALUE, &count, sizeof count}};
    run(device, a, 1024, 64, args, 3);
    check(ngenrs_buffer_read(dst, 0, sizeof copied, copied));

    ngenrs_buffer_destroy(src);
    ngenrs_buffer_destroy(dst);
    ngenrs_device_destroy(device);
    const int is_right = memcmp(values, copied, sizeof values) == 0;
    printf("the copy is %s\n", is_right ? "right" : "wrong");
    return !is_right;
}
