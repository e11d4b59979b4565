// A batched, quantized GEMM through each of the C API's ways to run it, its bad input, and structs of earlier headers.

#include "small_gemm.h"

#include <stddef.h>

enum { BATCH = 3, ROWS = 4, COLUMNS = 48, DEPTH = 128, GROUP = 32, GROUPS = DEPTH / GROUP, A_ZERO = 2 };
enum { A, B, C, B_SCALES, B_ZEROS, A_ZEROS, BIAS, ALPHA, ADDEND, TENSORS, SIDES = TENSORS - 3 };

// s8 activations times u4 weights that all batches share. Every value is exact in f32.
static struct {
    int8_t a[BATCH][ROWS][DEPTH];
    uint8_t b[COLUMNS][DEPTH / 2], b_zeros[GROUPS][COLUMNS];
    float c[BATCH][ROWS][COLUMNS], b_scales[GROUPS][COLUMNS], bias[COLUMNS], alpha, addend[BATCH][ROWS][COLUMNS];
} host;

static ngenrs_device *device;
static ngenrs_target target;
static ngenrs_cache *cache;
static ngenrs_post_ops *chain;
static ngenrs_buffer *buffers[TENSORS];
static ngenrs_buffer_extent extents[TENSORS];

typedef struct {
    ngenrs_gemm_problem problem;
    ngenrs_gemm_call call;
    ngenrs_side_argument sides[SIDES + 1];
} gemm;

static void make_tensors(void) {
    for (int i = 0; i < BATCH * ROWS * DEPTH; i++)
        ((int8_t *)host.a)[i] = (int8_t)(i * 7 % 23 - 11);
    for (int i = 0; i < COLUMNS * DEPTH / 2; i++)
        ((uint8_t *)host.b)[i] = (uint8_t)(i * 91 % 251);
    for (int i = 0; i < GROUPS * COLUMNS; i++) {
        ((uint8_t *)host.b_zeros)[i] = (uint8_t)(i % 13);
        ((float *)host.b_scales)[i] = 1.0f / (float)(1 << i % 5);
    }
    for (int i = 0; i < BATCH * ROWS * COLUMNS; i++)
        ((float *)host.addend)[i] = (float)(i % 17), host.bias[i % COLUMNS] = (float)(i % COLUMNS - 9);
    host.alpha = 0.5f;
#define PLACE(index, field) \
    buffers[index] = buffer_with(device, &host.field, sizeof host.field), extents[index].bytes = sizeof host.field
    PLACE(A, a), PLACE(B, b), PLACE(C, c), PLACE(B_SCALES, b_scales), PLACE(B_ZEROS, b_zeros), PLACE(BIAS, bias);
    PLACE(ALPHA, alpha), PLACE(ADDEND, addend);
    for (int i = 0; i < TENSORS; i++)
        extents[i].alignment = 64;

    const ngenrs_post_operand addend = {sizeof addend, NGENRS_TYPE_F32, NGENRS_BROADCAST_ROW_MAJOR, 0};
    OK(ngenrs_post_ops_create(NULL, &chain));
    OK(ngenrs_post_ops_append_binary(chain, NGENRS_BINARY_ADD, &addend));
}

static void describe(gemm *g) {
    memset(g, 0, sizeof *g);
    g->problem = SMALL_PROBLEM;
    g->problem.a.element_type = NGENRS_TYPE_S8;
    g->problem.b = (ngenrs_operand) {.element_type = NGENRS_TYPE_U4, .order = NGENRS_COL_MAJOR};
    g->problem.alpha = NGENRS_SCALAR_POINTER;
    g->problem.post_ops = chain;
    g->problem.scales[B] = (ngenrs_grouped) {.element_type = NGENRS_TYPE_F32, .group = {GROUP, 1}};
    g->problem.zero_points[B] = (ngenrs_grouped) {.element_type = NGENRS_TYPE_U8, .group = {GROUP, 1}};
    g->problem.zero_points[A] = (ngenrs_grouped) {.element_type = NGENRS_TYPE_S32, .is_host = 1};
    g->problem.bias = (ngenrs_grouped) {.element_type = NGENRS_TYPE_F32, .group = {0, 1}};
    g->problem.batch_dims = 1;

    g->call = SMALL_CALL;
    g->call.m = ROWS, g->call.n = g->call.ldc = COLUMNS, g->call.k = g->call.lda = g->call.ldb = DEPTH;
    g->call.batch[0] = BATCH;
    g->call.batch_strides[A][0] = ROWS * DEPTH, g->call.batch_strides[C][0] = ROWS * COLUMNS;
    g->call.sides = g->sides, g->call.side_count = SIDES;
    const ngenrs_side names[SIDES] = {NGENRS_SIDE_B_SCALES, NGENRS_SIDE_B_ZERO_POINTS, NGENRS_SIDE_A_ZERO_POINTS,
            NGENRS_SIDE_BIAS, NGENRS_SIDE_ALPHA, NGENRS_SIDE_POST_OPERAND};
    for (int i = 0; i < SIDES; i++)
        g->sides[i]
                = (ngenrs_side_argument) {.struct_size = sizeof *g->sides, .side = names[i], .buffer = buffers[3 + i]};
    g->sides[A_ZEROS - 3].value = A_ZERO;
    g->sides[ADDEND - 3].batch_strides[0] = ROWS * COLUMNS;
}

// C is zero again afterwards.
static int c_is(int is_computed) {
    static float c[BATCH][ROWS][COLUMNS];
    OK(ngenrs_buffer_read(buffers[C], 0, sizeof c, c));
    OK(ngenrs_buffer_write(buffers[C], 0, sizeof host.c, host.c));
    for (int i = 0; i < BATCH * ROWS * COLUMNS; i++) {
        const int batch = i / (ROWS * COLUMNS), row = i / COLUMNS % ROWS, column = i % COLUMNS;
        float sum = 0;
        for (int k = 0; k < DEPTH; k++) {
            const int weight = (host.b[column][k / 2] >> k % 2 * 4 & 15) - host.b_zeros[k / GROUP][column];
            sum += (float)((host.a[batch][row][k] - A_ZERO) * weight) * host.b_scales[k / GROUP][column];
        }
        const float expected = host.alpha * sum + host.bias[column] + host.addend[batch][row][column];
        if (c[batch][row][column] != (is_computed ? expected : 0)) return 0;
    }
    return 1;
}

static ngenrs_status run(const gemm *g) {
    return ngenrs_gemm_run(cache, &g->problem, &g->call, buffers[A], buffers[B], buffers[C]);
}

// The first entry that fits the registers.
static ngenrs_gemm_desc *make(const ngenrs_gemm_problem *problem, const ngenrs_gemm_call *selected_for, int64_t batch,
        ngenrs_kernel **kernel) {
    ngenrs_gemm_entries *entries;
    ngenrs_gemm_desc *desc;
    OK(ngenrs_gemm_select(&target, problem, selected_for, batch, &entries));
    OK(ngenrs_gemm_desc_create(&target, problem, &desc));
    ngenrs_status status = NGENRS_OUT_OF_REGISTERS;
    for (size_t index = 0; status == NGENRS_OUT_OF_REGISTERS; index++) {
        const ngenrs_gemm_entry *entry;
        OK(ngenrs_gemm_entries_get(entries, index, &entry));
        OK(ngenrs_gemm_desc_set_entry(desc, entry));
        OK(ngenrs_gemm_desc_finalize(desc));
        status = ngenrs_make_kernel(device, desc, NULL, kernel);
    }
    OK(status);
    ngenrs_gemm_entries_destroy(entries);
    return desc;
}

static void enqueue_by_plan(const ngenrs_gemm_desc *desc, const ngenrs_kernel *kernel, const ngenrs_gemm_call *call) {
    ngenrs_gemm_driver_info info = {.struct_size = sizeof info};
    ngenrs_launch_plan plan = {.struct_size = sizeof plan};
    OK(ngenrs_gemm_desc_driver_info(desc, &info));
    OK(ngenrs_gemm_desc_plan(desc, call, extents, &plan));
    ngenrs_buffer *workspace;
    void *zeros = calloc(1, info.workspace_zero_bytes + 1);
    OK(ngenrs_buffer_create(device, info.workspace_bytes, &workspace));
    OK(ngenrs_buffer_write(workspace, 0, info.workspace_zero_bytes, zeros));
    free(zeros);

    ngenrs_arg arguments[NGENRS_MAX_ARGUMENTS];
    for (size_t i = 0; i < plan.argument_count; i++) {
        const ngenrs_argument *given = &plan.arguments[i];
        uint32_t side;
        memcpy(&side, given->value, sizeof side);
        if (given->kind == NGENRS_ARGUMENT_VALUE)
            arguments[i] = (ngenrs_arg) {NGENRS_ARG_VALUE, given->value, given->size};
        else if (given->kind == NGENRS_ARGUMENT_WORKSPACE)
            arguments[i] = (ngenrs_arg) {NGENRS_ARG_BUFFER, workspace, 0};
        else if (given->kind == NGENRS_ARGUMENT_SIDE)
            arguments[i] = (ngenrs_arg) {NGENRS_ARG_BUFFER, buffers[3 + side], 0};
        else arguments[i] = (ngenrs_arg) {NGENRS_ARG_BUFFER, buffers[given->kind - NGENRS_ARGUMENT_A], 0};
    }
    OK(ngenrs_kernel_enqueue(kernel, plan.global_size, plan.local_size, arguments, plan.argument_count));
    ngenrs_buffer_destroy(workspace);
}

static void runs_as_given_and_in_its_fastest_form(void) {
    gemm g;
    describe(&g);
    OK(run(&g));
    CHECK(c_is(1));

    ngenrs_gemm_form *form;
    gemm simple = {.problem.struct_size = sizeof simple.problem, .call.struct_size = sizeof simple.call};
    OK(ngenrs_gemm_form_create(&g.problem, &g.call, extents, &form));
    OK(ngenrs_gemm_form_problem(form, &simple.problem));
    OK(ngenrs_gemm_form_call(form, &simple.call));
    CHECK(simple.problem.batch_dims == 0 && simple.call.m == BATCH * ROWS && simple.call.side_count == SIDES);
    CHECK(simple.problem.scales[B].is_aligned && simple.problem.scales[B].group[0] == GROUP);

    for (int is_simple = 0; is_simple < 2; is_simple++) {
        const gemm *chosen = is_simple ? &simple : &g;
        ngenrs_kernel *kernel;
        ngenrs_gemm_desc *desc = make(&chosen->problem, &chosen->call, 1, &kernel);
        OK(ngenrs_kernel_launch(kernel, &chosen->call, buffers[A], buffers[B], buffers[C]));
        CHECK(c_is(1));
        enqueue_by_plan(desc, kernel, &chosen->call);
        CHECK(c_is(1));
        ngenrs_kernel_destroy(kernel);
        ngenrs_gemm_desc_destroy(desc);
    }
    ngenrs_gemm_form_destroy(form);
}

static void a_kernel_for_unknown_sizes_takes_the_real_ones(void) {
    gemm g;
    describe(&g);
    ngenrs_gemm_call unknown = SMALL_CALL;
    unknown.m = unknown.n = unknown.k = unknown.lda = unknown.ldb = unknown.ldc = NGENRS_UNKNOWN;
    ngenrs_kernel *kernel;
    ngenrs_gemm_desc_destroy(make(&g.problem, &unknown, NGENRS_UNKNOWN, &kernel));
    OK(ngenrs_kernel_launch(kernel, &g.call, buffers[A], buffers[B], buffers[C]));
    CHECK(c_is(1));
    ngenrs_kernel_destroy(kernel);
}

#define BAD_RUN(change, status, words) \
    do { \
        gemm g; \
        describe(&g); \
        change; \
        REFUSED(run(&g), status, words); \
    } while (0)

// What needs no buffers to be seen is refused by `ngenrs_gemm_form_create` too.
#define BAD(change, status, words) \
    do { \
        BAD_RUN(change, status, words); \
        gemm g; \
        ngenrs_gemm_form *form = NULL; \
        describe(&g); \
        change; \
        REFUSED(ngenrs_gemm_form_create(&g.problem, &g.call, extents, &form), status, words); \
        CHECK(!form); \
    } while (0)

static void bad_input(void) {
    const ngenrs_status invalid = NGENRS_INVALID_ARGUMENT, unsupported = NGENRS_UNSUPPORTED;
    BAD(g.problem.scales[B].group[0] = 48, invalid, "B's scale tensor has groups of 48x1, but 48 does not divide k");
    BAD(g.call.side_count--, invalid, "is missing from the call");
    BAD(g.sides[0].side = NGENRS_SIDE_BIAS, invalid, "B's scale tensor is missing");
    BAD((g.sides[SIDES] = g.sides[A_ZEROS - 3], g.sides[SIDES].side = NGENRS_SIDE_SEED, g.call.side_count++), invalid,
            "the seed of stochastic rounding, which the problem does not have");
    BAD_RUN(g.sides[0].buffer = NULL, invalid, "B's scale tensor has no buffer");
    BAD_RUN(g.sides[0].buffer = buffers[BIAS], invalid, "B's scale tensor has a buffer of 192 bytes");
    BAD(g.sides[0].offset = 1, invalid, "B's scale tensor has a buffer of 768 bytes");
    BAD(g.sides[0].batch_strides[0] = 1, invalid, "B's scale tensor has a buffer of 768 bytes");
    BAD(g.sides[0].ld = COLUMNS - 1, invalid, "B's scale tensor has a leading dimension of 47");
    BAD(g.sides[A_ZEROS - 3].value = 0.5, invalid, "A's zero point tensor is 0.5");
    BAD(g.call.batch_strides[C][0] = COLUMNS, invalid, "the strides of C overlap");
    BAD(g.call.batch_strides[C][0] = 0, invalid, "the strides of C overlap");
    BAD(g.call.batch_strides[A][0] = -1, invalid, "A has a batch stride of -1");
    BAD(g.call.batch[1] = 2, invalid, "batch_dims is 1");
    BAD(g.call.m = NGENRS_UNKNOWN, invalid, "m is -9223372036854775808");
    BAD(g.call.lda = NGENRS_UNKNOWN, invalid, "lda is -9223372036854775808");
    BAD(g.call.offset_b = 1, invalid, "B");
    BAD(g.problem.mode = NGENRS_MODE_STRICT | NGENRS_MODE_BF16X1, invalid, "mode has both strict");
    BAD(g.problem.batch_dims = 260, unsupported, "batch_dims is 260");
    BAD(g.problem.computed_scales = NGENRS_SCALES_MX, invalid, "C's scales are to be computed, but C has none");
    BAD(g.problem.computed_scales = 3, invalid, "computed_scales is 3");
    BAD(g.problem.rounds_stochastically = 1, invalid, "stochastic rounding needs a C");
    BAD(g.problem.scales[B].element_type = NGENRS_TYPE_S8, unsupported, "B's scale tensor is s8");
    BAD(g.problem.scales[B].element_type = NGENRS_TYPE_NONE, invalid, "B's scale tensor has groups");
    BAD(g.problem.bias.order = 5, invalid, "the order of the bias is 5");
    BAD(g.problem.row_sums = 99, invalid, "row_sums is 99");
    BAD(g.sides[1].side = 15, invalid, "the side of sides[1] is 15");
    BAD(g.sides[1].struct_size = 8, invalid, "the struct_size of sides[1] is 8");
    BAD(g.call.sides = NULL, invalid, "sides[0] is null");
    BAD(g.call.side_count = SIZE_MAX, invalid, "nothing takes more than");
    CHECK(c_is(0));

    ngenrs_gemm_form *form;
    ngenrs_gemm_problem problem = SMALL_PROBLEM;
    ngenrs_gemm_call call = SMALL_CALL;
    INVALID(ngenrs_gemm_form_create(NULL, &call, NULL, &form), "problem is null");
    INVALID(ngenrs_gemm_form_create(&problem, NULL, NULL, &form), "call is null");
    INVALID(ngenrs_gemm_form_create(&problem, &call, NULL, NULL), "output pointer is null");
    INVALID(ngenrs_gemm_form_problem(NULL, &problem), "form is null");
    INVALID(ngenrs_gemm_form_call(NULL, &call), "form is null");
    ngenrs_gemm_form_destroy(NULL);
    CHECK(ngenrs_type_bits(NGENRS_TYPE_U4) == 4 && ngenrs_type_size(NGENRS_TYPE_U4) == 1 && ngenrs_type_bits(99) == 0);
}

// A struct as the first header had it, followed by bytes that the library must neither read nor write.
#define SHORTEN(value, bytes) \
    (memset((char *)&(value) + (bytes), 0x5a, sizeof(value) - (bytes)), (value).struct_size = (bytes))
#define IS_STILL_SHORT(value, bytes) ((value).struct_size == (bytes) && ((char *)&(value))[bytes] == 0x5a)

static void programs_built_with_the_first_header_still_run(void) {
    enum { PROBLEM_BYTES = 80, CALL_BYTES = 104, INFO_BYTES = 72, PLAN_BYTES = 1088, TARGET_BYTES = 32 };
    ngenrs_gemm_problem problem = SMALL_PROBLEM, described = problem;
    ngenrs_gemm_call call = SMALL_CALL;
    ngenrs_gemm_driver_info info;
    ngenrs_launch_plan plan;
    SHORTEN(problem, PROBLEM_BYTES), SHORTEN(described, PROBLEM_BYTES), SHORTEN(call, CALL_BYTES);
    ngenrs_target first_target;
    SHORTEN(info, INFO_BYTES), SHORTEN(plan, PLAN_BYTES), SHORTEN(first_target, TARGET_BYTES);
    OK(ngenrs_device_target(device, &first_target));
    CHECK(IS_STILL_SHORT(first_target, TARGET_BYTES) && first_target.arch == target.arch);

    ngenrs_buffer *small[3];
    small_buffers(device, small);
    OK(ngenrs_gemm_run(cache, &problem, &call, small[A], small[B], small[C]));
    CHECK(small_buffer_is(small[C], 1, 0));
    destroy_buffers(small);

    const ngenrs_buffer_extent roomy[3] = {{1 << 20, 64}, {1 << 20, 64}, {1 << 20, 64}};
    ngenrs_gemm_desc *desc = best_desc(&first_target, &problem, &call);
    OK(ngenrs_gemm_desc_problem(desc, &described));
    OK(ngenrs_gemm_desc_driver_info(desc, &info));
    OK(ngenrs_gemm_desc_plan(desc, &call, roomy, &plan));
    CHECK(IS_STILL_SHORT(described, PROBLEM_BYTES) && described.a.alignment == 64);
    CHECK(IS_STILL_SHORT(info, INFO_BYTES) && IS_STILL_SHORT(plan, PLAN_BYTES));
    CHECK(plan.local_size[0] == info.subgroups * info.subgroup_size);
    ngenrs_gemm_desc_destroy(desc);

    // Half a problem would be a wrong one.
    gemm g;
    describe(&g);
    OK(ngenrs_gemm_desc_create(&target, &g.problem, &desc));
    UNSUPPORTED(ngenrs_gemm_desc_problem(desc, &described), "a struct_size of 80 leaves out");
    ngenrs_gemm_desc_destroy(desc);
}

int main(int argc, char **argv) {
    OK(ngenrs_device_create(argc > 1 ? argv[1] : "sim:xe2", &device));
    OK(ngenrs_cache_create(device, 8, &cache));
    target = target_of(device);
    make_tensors();

    runs_as_given_and_in_its_fastest_form();
    a_kernel_for_unknown_sizes_takes_the_real_ones();
    bad_input();
    programs_built_with_the_first_header_still_run();

    for (int i = 0; i < TENSORS; i++)
        ngenrs_buffer_destroy(buffers[i]);
    ngenrs_post_ops_destroy(chain);
    ngenrs_cache_destroy(cache);
    ngenrs_device_destroy(device);
    return 0;
}
