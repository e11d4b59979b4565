// Arguments with which the C functions succeed, for every_function.py. It takes the first of valid_NAME_of_FUNCTION,
// valid_TYPE_NAME and valid_TYPE that is here, and otherwise zeros. A new kind of handle or text needs a line.

#ifndef NGENRS_TESTS_VALID_ARGUMENTS_H
#define NGENRS_TESTS_VALID_ARGUMENTS_H

#include "callers_gpu.h"

#include <ngenrs/asm.h>

static ngenrs_device *device;
static cl_device_id gpu;
static cl_context context;
static cl_command_queue queue;
static cl_mem memory;
static char scratch[1 << 16] __attribute__((aligned(256)));

// What a trial has made, to be destroyed after it.
static struct {
    void *handle;
    void (*destroy)(void *);
} made[64];
static size_t made_count;
// A trial has at most one of each.
static ngenrs_asm *assembler;
static ngenrs_ir *ir;

#define VALID(type, name, ...) \
    static inline type name(void) { return __VA_ARGS__; }

// `creation` sets `it`.
#define HANDLE(kind, name, creation) \
    static inline void destroy_##name(void *it) { ngenrs_##kind##_destroy(it); } \
    static inline ngenrs_##kind *name(void) { \
        ngenrs_##kind *it; \
        creation; \
        CHECK(made_count < COUNT(made)); \
        made[made_count].handle = it, made[made_count++].destroy = destroy_##name; \
        return it; \
    }

VALID(ngenrs_device *, valid_device, device)
VALID(cl_context, valid_cl_context, context)
VALID(cl_device_id, valid_cl_device_id, gpu)
VALID(cl_command_queue, valid_cl_command_queue, queue)
VALID(cl_mem, valid_cl_mem, memory)
VALID(ngenrs_target, valid_target, target_of(device))
VALID(ngenrs_arch, valid_arch, NGENRS_ARCH_XE2)
VALID(uint32_t, valid_uint32_t_ip_version, 20 << 22)

VALID(size_t, valid_size_t, 1)
VALID(size_t, valid_size_t_index, 0)
VALID(size_t, valid_size_t_capacity, 8)
VALID(uint32_t, valid_uint32_t, 1)
VALID(int64_t, valid_int64_t, 1)
VALID(uint64_t, valid_uint64_t, 1 << 20)
VALID(float, valid_float, 1)
VALID(const char *, valid_char, "fresh")
VALID(const char *, valid_name_of_device_create, "sim:xe2")
VALID(const char *, valid_name_of_target_from_name, "pvc")
VALID(const char *, valid_char_strategy, SPLIT_STRATEGY)

VALID(ngenrs_type, valid_type, NGENRS_TYPE_F32)
VALID(ngenrs_order, valid_order, NGENRS_ROW_MAJOR)
VALID(ngenrs_transpose, valid_transpose, NGENRS_NO_TRANS)
VALID(ngenrs_eltwise, valid_eltwise, NGENRS_ELTWISE_SWISH)
VALID(ngenrs_binary_op, valid_binary_op, NGENRS_BINARY_ADD)
VALID(ngenrs_reduction, valid_reduction, NGENRS_REDUCTION_MEAN)
VALID(ngenrs_gemm_problem, valid_gemm_problem, SMALL_PROBLEM)
VALID(ngenrs_gemm_call, valid_gemm_call, SMALL_CALL)
VALID(ngenrs_buffer_extent, valid_buffer_extent, (ngenrs_buffer_extent) {1 << 20, 64})
VALID(ngenrs_post_operand, valid_post_operand,
        (ngenrs_post_operand) {sizeof(ngenrs_post_operand), NGENRS_TYPE_F32, NGENRS_BROADCAST_PER_ROW, 0})

HANDLE(buffer, valid_buffer, it = buffer_with(device, scratch, 4096))
HANDLE(cache, valid_cache, OK(ngenrs_cache_create(device, 4, &it)))
HANDLE(debug_memory, valid_debug_memory, OK(ngenrs_debug_memory_create(device, &it)))
HANDLE(post_ops, valid_post_ops,
        OK(ngenrs_post_ops_create(NULL, &it)); OK(ngenrs_post_ops_append_sum(it, 2, 0, NGENRS_TYPE_NONE)))
HANDLE(gemm_desc, valid_gemm_desc,
        const ngenrs_target target = valid_target(); it = small_desc(&target, SPLIT_STRATEGY))
HANDLE(gemm_entries, valid_gemm_entries,
        const ngenrs_target target = valid_target();
        OK(ngenrs_gemm_select(&target, &SMALL_PROBLEM, &SMALL_CALL, 1, &it)))
HANDLE(gemm_form, valid_gemm_form, OK(ngenrs_gemm_form_create(&SMALL_PROBLEM, &SMALL_CALL, NULL, &it)))
HANDLE(binary, valid_binary, OK(ngenrs_gemm_generate(valid_gemm_desc(), &it)))
HANDLE(kernel, valid_kernel, OK(ngenrs_make_kernel(device, valid_gemm_desc(), NULL, &it)))
HANDLE(blob, valid_blob, OK(ngenrs_gemm_desc_serialize(valid_gemm_desc(), &it)))

// An empty one. The trials on the simulator and on a driver may run at once.
static inline const char *valid_char_tuning_file(void) {
    ngenrs_device_info info = {.struct_size = sizeof info};
    OK(ngenrs_device_get_info(device, &info));
    const char *name = info.is_simulator ? "simulator-trial.tuning" : "driver-trial.tuning";
    FILE *file = fopen(name, "w");
    CHECK(file && fclose(file) == 0);
    return name;
}
HANDLE(tuning, valid_tuning, OK(ngenrs_tuning_open(device, valid_char_tuning_file(), &it)))

VALID(ngenrs_pack, valid_pack,
        (ngenrs_pack) {sizeof(ngenrs_pack), NGENRS_MATRIX_B, NGENRS_TYPE_S8,
                NGENRS_ROW_MAJOR, NGENRS_PACKED_ROWS, 1, 0})
VALID(ngenrs_pack_call, valid_pack_call, (ngenrs_pack_call) {sizeof(ngenrs_pack_call), 8, 8, 8, 8192, 1, {0}, {0}})
VALID(ngenrs_gemm_unrolls, valid_gemm_unrolls, (ngenrs_gemm_unrolls) {sizeof(ngenrs_gemm_unrolls), 16, 16, 0})
HANDLE(buffer, valid_packed_of_gemm_pack, it = buffer_with(device, scratch, 8192))
static inline ngenrs_gemm_problem valid_problem_of_gemm_systolic_select(void) {
    ngenrs_gemm_problem problem = SMALL_PROBLEM;
    problem.a.element_type = problem.b.element_type = NGENRS_TYPE_F16;
    problem.b.order = NGENRS_PACKED_ROWS;
    return problem;
}
static inline ngenrs_gemm_call valid_call_of_gemm_systolic_select(void) {
    ngenrs_gemm_call call = SMALL_CALL;
    call.ldb = NGENRS_UNKNOWN;
    return call;
}

static inline const ngenrs_gemm_entry *valid_gemm_entry(void) {
    const ngenrs_gemm_entry *entry;
    OK(ngenrs_gemm_entries_get(valid_gemm_entries(), 0, &entry));
    return entry;
}

static size_t blob_size;
static inline void *blob_bytes(void) {
    const uint8_t *data;
    OK(ngenrs_blob_bytes(valid_blob(), &data, &blob_size));
    return memcpy(scratch, data, blob_size);
}
VALID(void *, valid_data_of_blob_open, blob_bytes())
VALID(void *, valid_data_of_gemm_desc_deserialize, blob_bytes())
VALID(size_t, valid_size_t_size, blob_size)

// The assembler: first with its interface open, and then finalized.
HANDLE(asm, open_asm, const ngenrs_target target = valid_target(); OK(ngenrs_asm_create(&target, &it)); assembler = it;
        ngenrs_asm_set_name(it, "trial"); ngenrs_asm_new_argument(it, "data", NGENRS_GLOBAL, 0);
        ngenrs_asm_require(it, NGENRS_REQUIRE_LOCAL_IDS, 3); ngenrs_asm_require(it, NGENRS_REQUIRE_LOCAL_SIZE, 1);
        ngenrs_asm_require(it, NGENRS_REQUIRE_THREAD_NUMBER, 1); ngenrs_asm_require(it, NGENRS_REQUIRE_BARRIERS, 1))
VALID(ngenrs_asm *, valid_asm, ngenrs_asm_finalize_interface(open_asm()), assembler)
VALID(ngenrs_asm *, ended_asm, NGENRS_EPILOGUE(valid_asm()), assembler)
VALID(ngenrs_asm *, valid_assembler_of_asm_set_name, open_asm())
VALID(ngenrs_asm *, valid_assembler_of_asm_new_argument, open_asm())
VALID(ngenrs_asm *, valid_assembler_of_asm_require, open_asm())
VALID(ngenrs_asm *, valid_assembler_of_asm_require_work_group, open_asm())
VALID(ngenrs_asm *, valid_assembler_of_asm_require_walk_order, open_asm())
VALID(ngenrs_asm *, valid_assembler_of_asm_finalize_interface, open_asm())
VALID(ngenrs_asm *, valid_assembler_of_asm_get_binary, ended_asm())
VALID(ngenrs_asm *, valid_assembler_of_asm_listing, ended_asm())
VALID(uint32_t, valid_first_of_asm_require_walk_order, 0)
VALID(uint32_t, valid_third_of_asm_require_walk_order, 2)
VALID(const char *, valid_name_of_asm_argument, "data")
VALID(const char *, valid_name_of_asm_surface, "surface")
VALID(ngenrs_asm *, valid_assembler_of_asm_surface,
        ngenrs_asm_new_argument(open_asm(), "surface", NGENRS_GLOBAL_BOTH, 0),
        ngenrs_asm_finalize_interface(assembler), assembler)
VALID(const char *, valid_char_mnemonic, "add")
VALID(size_t, valid_count_of_asm_op, 3)
VALID(size_t, valid_count_of_asm_supports_signature, 3)
VALID(ngenrs_modifier, valid_modifier, 16)
VALID(ngenrs_modifier, valid_modifier_of_asm_set_default, NGENRS_NO_MASK)
VALID(ngenrs_requirement, valid_requirement, NGENRS_REQUIRE_SLM_BYTES)
VALID(ngenrs_barrier_steps, valid_barrier_steps, NGENRS_BARRIER_WHOLE)
VALID(ngenrs_xe_type, valid_xe_type, NGENRS_F)
VALID(ngenrs_xe_type, valid_xe_type_vector_type, NGENRS_VF)
VALID(ngenrs_xe_operand, valid_xe_operand, ngenrs_asm_alloc_range(assembler, 1, NGENRS_F))
VALID(ngenrs_xe_operand, valid_xe_operand_label, ngenrs_asm_new_label(assembler))
VALID(ngenrs_xe_operand, valid_xe_operand_scratch, ngenrs_asm_alloc_range(assembler, 8, NGENRS_F))
VALID(ngenrs_xe_operand, valid_xe_operand_address, ngenrs_asm_alloc_range(assembler, 2, NGENRS_UQ))
VALID(ngenrs_xe_operand, valid_xe_operand_data, ngenrs_null())
VALID(ngenrs_xe_operand, valid_xe_operand_r0, ngenrs_no_operand())
VALID(ngenrs_xe_operand, valid_address_of_inject_reduction, ngenrs_asm_argument(assembler, "data"))
VALID(ngenrs_xe_operand, valid_dst_of_asm_thread_number, ngenrs_asm_alloc_scalar(assembler, NGENRS_UD))
VALID(ngenrs_xe_operand, valid_operand_of_asm_claim,
        (ngenrs_xe_operand) {.file = NGENRS_FILE_GRF, .number = 90, .registers = 2})
VALID(ngenrs_post_input, valid_post_input, (ngenrs_post_input) {sizeof(ngenrs_post_input), valid_xe_operand(), 16, 1})
VALID(ngenrs_xe_operand, valid_header_of_asm_end_thread, (ngenrs_xe_operand) {.file = NGENRS_FILE_GRF, .number = 120})
VALID(ngenrs_asm *, valid_assembler_of_asm_fence_wait, valid_asm(),
        ngenrs_asm_slm_fence(assembler, 1, valid_xe_operand(), ngenrs_no_operand()), assembler)
VALID(int64_t, valid_int64_t_stride, 64)
VALID(ngenrs_allocation, valid_allocation, (ngenrs_allocation) {NGENRS_FILE_GRF, NGENRS_F, 0, 2, -1, -1})
VALID(ngenrs_send, valid_send,
        (ngenrs_send) {.struct_size = sizeof(ngenrs_send), .operation = NGENRS_LOAD, .element_bytes = 4, .count = 1})
VALID(ngenrs_access, valid_access,
        (ngenrs_access) {.struct_size = sizeof(ngenrs_access), .operation = NGENRS_LOAD,
                .size = NGENRS_D32, .count = 1})

// The IR. Values are vectors of f32 unless their parameter's name says otherwise.
static inline ngenrs_ir_options valid_ir_options(void) {
    const ngenrs_target target = valid_target();
    ngenrs_ir_options options = {.struct_size = sizeof options};
    OK(ngenrs_ir_default_options(&target, &options));
    return options;
}
static ngenrs_ir_value pointer;
HANDLE(ir, valid_ir, const ngenrs_target target = valid_target(); const ngenrs_ir_options options = valid_ir_options();
        OK(ngenrs_ir_create(&target, "trial", &options, &it));
        pointer = ngenrs_ir_pointer_argument(ir = it, "data", 64))
VALID(ngenrs_ir_value, one, ngenrs_ir_integer(ir, NGENRS_TYPE_S32, 1))
VALID(ngenrs_ir_value, lanes, ngenrs_ir_iota(ir, 16))
VALID(ngenrs_ir_value, truth, ngenrs_ir_compare(ir, NGENRS_IR_LT, ngenrs_ir_group_id(ir, 0), one()))
VALID(ngenrs_ir_value, valid_ir_value, ngenrs_ir_cast(ir, NGENRS_TYPE_F32, lanes()))
VALID(ngenrs_ir_value, valid_ir_value_condition, truth())
VALID(ngenrs_ir_value, valid_ir_value_mask, truth())
VALID(ngenrs_ir_value, valid_ir_value_start, one())
VALID(ngenrs_ir_value, valid_ir_value_end, one())
VALID(ngenrs_ir_value, valid_ir_value_step, one())
VALID(ngenrs_ir_value, valid_ir_value_count, one())
VALID(ngenrs_ir_value, valid_ir_value_indices, lanes())
VALID(ngenrs_ir_value, valid_x_of_ir_fill, ngenrs_ir_real(ir, NGENRS_TYPE_F32, 2))
VALID(ngenrs_ir *, valid_ir_of_ir_else, valid_ir(), ngenrs_ir_if(ir, truth()), ir)
VALID(ngenrs_ir *, valid_ir_of_ir_end_if, valid_ir_of_ir_else())
VALID(ngenrs_ir *, valid_ir_of_ir_end_for, valid_ir(), ngenrs_ir_for(ir, one(), one(), one()), ir)
VALID(ngenrs_ir *, valid_ir_of_ir_do, ngenrs_ir_while(valid_ir()), ir)
VALID(ngenrs_ir *, valid_ir_of_ir_end_while, valid_ir_of_ir_do(), ngenrs_ir_do(ir, truth()), ir)
VALID(uint32_t, valid_index_of_ir_get_argument_info, 0)
VALID(uint32_t, valid_uint32_t_alignment, 4)
VALID(uint32_t, valid_uint32_t_length, 16)
VALID(uint32_t, valid_uint32_t_rows, 8)
VALID(uint32_t, valid_uint32_t_cols, 16)
VALID(uint32_t, valid_uint32_t_m, 8)
VALID(uint32_t, valid_uint32_t_n, 16)
VALID(uint32_t, valid_uint32_t_k, 16)
VALID(uint32_t, valid_uint32_t_row, 0)
VALID(uint32_t, valid_uint32_t_col, 0)
VALID(uint32_t, valid_uint32_t_first, 0)
VALID(uint32_t, valid_uint32_t_slot, 0)
VALID(uint32_t, valid_uint32_t_longest, 16)
VALID(ngenrs_type, valid_element_type_of_ir_integer, NGENRS_TYPE_S32)
VALID(ngenrs_type, valid_element_type_of_ir_scalar_argument, NGENRS_TYPE_S32)
VALID(ngenrs_type, valid_element_type_of_ir_saturate, NGENRS_TYPE_S8)
VALID(ngenrs_ir_unary_op, valid_ir_unary_op, NGENRS_IR_ABS)
VALID(ngenrs_ir_binary_op, valid_ir_binary_op, NGENRS_IR_ADD)
VALID(ngenrs_ir_comparison, valid_ir_comparison, NGENRS_IR_LT)
VALID(ngenrs_ir_atomic_op, valid_ir_atomic_op, NGENRS_IR_ATOMIC_ADD)
VALID(ngenrs_ir_walk_block, valid_ir_walk_block, (ngenrs_ir_walk_block) {0, 4, 0})
VALID(ngenrs_ir_run, valid_ir_run, (ngenrs_ir_run) {0, 16})
VALID(ngenrs_ir_variable, valid_ir_variable, ngenrs_ir_new_variable(ir, valid_ir_value()))
VALID(ngenrs_ir_address, valid_ir_address,
        (ngenrs_ir_address) {.base = pointer, .offsets = ngenrs_ir_binary(ir, NGENRS_IR_SHL, lanes(), lanes())})
VALID(ngenrs_ir_layout, valid_ir_layout, (ngenrs_ir_layout) {.rows = {{16, 16}}, .cols = {{16, 1}}})
VALID(ngenrs_ir_matrix, valid_ir_matrix,
        (ngenrs_ir_matrix) {NGENRS_TYPE_F32, pointer, one(), one(), NGENRS_ROW_MAJOR,
                ngenrs_ir_integer(ir, NGENRS_TYPE_U64, 64), NGENRS_IR_ACCESS_ELEMENT})

static inline ngenrs_ir_tile valid_ir_tile(void) {
    const ngenrs_ir_tile tile = ngenrs_ir_new_tile(ir, NGENRS_TYPE_F32, valid_ir_layout());
    ngenrs_ir_fill(ir, tile, valid_x_of_ir_fill());
    return tile;
}

static inline ngenrs_ir_place valid_ir_place(void) {
    const ngenrs_ir_matrix matrix = valid_ir_matrix();
    return (ngenrs_ir_place) {ngenrs_ir_new_view(ir, &matrix), one(), one()};
}

static inline const char *valid_char_kernel_text(void) {
    const char *text;
    OK(ngenrs_ir_print(valid_ir(), &text));
    return text;
}

// A kernel that takes one buffer, and does nothing.
HANDLE(binary, empty_binary, OK(ngenrs_asm_get_binary(ended_asm(), &it)))
HANDLE(kernel, valid_kernel_of_kernel_enqueue, OK(ngenrs_kernel_from_binary(device, empty_binary(), &it)))
VALID(ngenrs_kernel *, valid_kernel_of_kernel_enqueue_with, valid_kernel_of_kernel_enqueue())
VALID(ngenrs_arg, valid_arg, (ngenrs_arg) {NGENRS_ARG_BUFFER, NULL, 0})

#endif
