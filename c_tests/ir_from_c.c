// The IR through C: y = relu(2 x + 1) on a ragged array, its text form, and what only C can get wrong.
// Usage: ir_from_c DEVICE...

#include "check.h"

enum { LANES = 16, ELEMENTS = 100, GROUPS = (ELEMENTS + LANES - 1) / LANES };

static ngenrs_ir *start(const ngenrs_target *target) {
    ngenrs_ir_options options = {.struct_size = sizeof options};
    ngenrs_ir *ir;
    OK(ngenrs_ir_default_options(target, &options));
    OK(ngenrs_ir_create(target, "scale", &options, &ir));
    return ir;
}

static ngenrs_ir_value s32(ngenrs_ir *ir, int number) { return ngenrs_ir_integer(ir, NGENRS_TYPE_S32, number); }

static void build(ngenrs_ir *ir) {
    const ngenrs_ir_value data = ngenrs_ir_pointer_argument(ir, "data", 4);
    const ngenrs_ir_value count = ngenrs_ir_scalar_argument(ir, "count", NGENRS_TYPE_S32, 1);
    const ngenrs_ir_value first = ngenrs_ir_binary(ir, NGENRS_IR_MUL, ngenrs_ir_group_id(ir, 0), s32(ir, LANES));
    const ngenrs_ir_value index = ngenrs_ir_binary(ir, NGENRS_IR_ADD, first, ngenrs_ir_iota(ir, LANES));
    const ngenrs_ir_address at = {.base = data, .offsets = ngenrs_ir_binary(ir, NGENRS_IR_MUL, index, s32(ir, 4))};
    ngenrs_ir_if(ir, ngenrs_ir_compare(ir, NGENRS_IR_LT, index, count));
    const ngenrs_ir_value x = ngenrs_ir_load(ir, NGENRS_TYPE_F32, LANES, at);
    const ngenrs_ir_value line = ngenrs_ir_eltwise(ir, NGENRS_ELTWISE_LINEAR, x, 2, 1);
    ngenrs_ir_store(ir, at, ngenrs_ir_eltwise(ir, NGENRS_ELTWISE_RELU, line, 0, 0));
    ngenrs_ir_end_if(ir);
}

static void run(const ngenrs_device *device, ngenrs_ir *ir) {
    float values[GROUPS * LANES];
    for (int i = 0; i < GROUPS * LANES; i++) values[i] = (float)(i - 40);
    ngenrs_binary *binary;
    ngenrs_kernel *kernel;
    ngenrs_buffer *buffer;
    ngenrs_ir_info info = {.struct_size = sizeof info};
    OK(ngenrs_ir_generate(ir, &binary));
    OK(ngenrs_ir_get_info(ir, &info));
    OK(ngenrs_kernel_from_binary(device, binary, &kernel));
    OK(ngenrs_buffer_create(device, sizeof values, &buffer));
    OK(ngenrs_buffer_write(buffer, 0, sizeof values, values));

    const int32_t count = ELEMENTS;
    const ngenrs_arg arguments[] = {{NGENRS_ARG_BUFFER, buffer, 0}, {NGENRS_ARG_VALUE, &count, sizeof count}};
    const size_t local[3] = {info.local_range[0], 1, 1}, global[3] = {GROUPS * local[0], 1, 1};
    OK(ngenrs_kernel_enqueue(kernel, global, local, arguments, COUNT(arguments)));
    OK(ngenrs_buffer_read(buffer, 0, sizeof values, values));
    for (int i = 0; i < GROUPS * LANES; i++) CHECK(values[i] == (i >= ELEMENTS ? i - 40 : i < 40 ? 0 : 2 * i - 79));
    ngenrs_buffer_destroy(buffer);
    ngenrs_kernel_destroy(kernel);
    ngenrs_binary_destroy(binary);
}

// After `call`, a new builder must keep an error with these words.
#define KEEPS(call, words) \
    do { \
        ngenrs_ir *ir = start(target); \
        const ngenrs_ir_value x = ngenrs_ir_iota(ir, 8); \
        ngenrs_binary *binary = NULL; \
        call; \
        ngenrs_ir_unary(ir, NGENRS_IR_SQRT, x); \
        INVALID(ngenrs_ir_generate(ir, &binary), words); \
        CHECK(!binary); \
        ngenrs_ir_destroy(ir); \
    } while (0)

static void bad_input(const ngenrs_target *target) {
    const ngenrs_ir_value none = {0}, made_up = {0x123456789};
    KEEPS(ngenrs_ir_binary(ir, NGENRS_IR_LT, x, x), "not a known ngenrs_ir_binary_op");
    KEEPS(ngenrs_ir_cast(ir, 99, x), "not a known ngenrs_type");
    KEEPS(ngenrs_ir_binary(ir, NGENRS_IR_ADD, x, none), "(add)");
    KEEPS(ngenrs_ir_unary(ir, NGENRS_IR_NEG, made_up), "another builder");
    KEEPS(ngenrs_ir_pointer_argument(ir, NULL, 1), "name is null");
    KEEPS(ngenrs_ir_permute(ir, x, x, NULL, 4), "indices is null");
    KEEPS(ngenrs_ir_new_view(ir, NULL), "matrix is null");
    KEEPS(ngenrs_ir_end_for(ir), "(end_for)");
    KEEPS(ngenrs_ir_group_id(ir, 256), "the axis is 256");
    INVALID(ngenrs_ir_barrier(NULL), "the builder is null");

    ngenrs_ir *open = start(target);
    ngenrs_binary *binary;
    ngenrs_ir_while(open);
    INVALID(ngenrs_ir_generate(open, &binary), "has not been ended");
    ngenrs_ir_destroy(open);
}

int main(int argc, char **argv) {
    CHECK(argc > 1);
    for (int i = 1; i < argc; i++) {
        ngenrs_device *device;
        ngenrs_target target = {.struct_size = sizeof target};
        OK(ngenrs_device_create(argv[i], &device));
        OK(ngenrs_device_target(device, &target));
        ngenrs_ir *ir = start(&target);
        build(ir);
        run(device, ir);

        const char *text;
        ngenrs_ir *parsed;
        OK(ngenrs_ir_print(ir, &text));
        OK(ngenrs_ir_parse(&target, text, &parsed));
        run(device, parsed);
        ngenrs_ir_destroy(parsed);
        bad_input(&target);
        ngenrs_ir_destroy(ir);
        ngenrs_device_destroy(device);
    }
    return 0;
}
