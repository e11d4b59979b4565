// The C API of ngenrs. docs/api.md describes ownership, thread safety and semantics.
//
// - A function that can fail returns a status, and writes its outputs only on success.
// - Set the `struct_size` of every struct, outputs included, to its `sizeof`.
// - No pointer may be null unless its function says so. Destroying null does nothing.

#ifndef NGENRS_NGENRS_H
#define NGENRS_NGENRS_H

// Made by cbindgen from src/capi. To update it: NGENRS_BLESS=1 cargo test --test runtime header

#include <stddef.h>
#include <stdint.h>

// Bits of a message's `options`.
#define NGENRS_TRANSPOSE 1

#define NGENRS_VNNI 2

// For `ngenrs_access` alone.
#define NGENRS_OVERFETCH 4

#define NGENRS_NONCOHERENT 8

#define NGENRS_HAS_BASE 16

// For `ngenrs_send` alone. With neither of the last two, it goes to the load/store cache from XeHPC on.
#define NGENRS_2D 32

#define NGENRS_LSC 64

#define NGENRS_LEGACY 128

// Where each field starts.
#define NGENRS_CHANNEL_OFFSET_SHIFT 8

// One bit for each of f0.0 to f3.1.
#define NGENRS_FLAG_SHIFT 13

#define NGENRS_GROUP_SHIFT 23

#define NGENRS_CONDITION_SHIFT 27

#define NGENRS_DISTANCE_SHIFT 32

#define NGENRS_PIPE_SHIFT 35

#define NGENRS_TOKEN_SHIFT 38

#define NGENRS_TOKEN_USE_SHIFT 43

// The pipes of a distance. With the first, the hardware goes by the instruction's types.
#define NGENRS_PIPE_INFERRED 0

#define NGENRS_PIPE_ALL 1

#define NGENRS_PIPE_FLOAT 2

#define NGENRS_PIPE_INT 3

#define NGENRS_PIPE_LONG 4

#define NGENRS_PIPE_MATH 5

#define NGENRS_PIPE_SCALAR 6

// What an instruction does with a token: waits for its holder's result, waits until that has read its sources, or
// takes it.
#define NGENRS_TOKEN_DST 1

#define NGENRS_TOKEN_SRC 2

#define NGENRS_TOKEN_SET 3

// Bits of an operand's `modifiers`.
#define NGENRS_NEGATED 1

#define NGENRS_ABSOLUTE 2

// As the `row_stride` of an indirect source: each row has the next word of a0.
#define NGENRS_ADDRESS_PER_ROW -1

// For a bank or a bundle that does not matter.
#define NGENRS_ANY_BUNDLE -1

// For `ngenrs_gemm_select`: a size or a stride that only the launch will know. It is `DNNL_RUNTIME_DIM_VAL`.
#define NGENRS_UNKNOWN (-9223372036854775807 - 1)

#define NGENRS_DEBUG_MEMORY_BYTES 1048576

// In bytes, of a workspace's start. Every buffer that a driver or the library allocates has it.
#define NGENRS_WORKSPACE_ALIGNMENT 128

#define NGENRS_MAX_ARGUMENTS 240

// What a `cl_command_queue` points to.
typedef struct _cl_command_queue _cl_command_queue;

// What a `cl_context` points to. This header needs no OpenCL header.
typedef struct _cl_context _cl_context;

// What a `cl_device_id` points to.
typedef struct _cl_device_id _cl_device_id;

// What a `cl_event` points to.
typedef struct _cl_event _cl_event;

// What a `cl_kernel` points to.
typedef struct _cl_kernel _cl_kernel;

// What a `cl_mem` points to.
typedef struct _cl_mem _cl_mem;

// Writes one Xe kernel, on one thread at a time. It keeps its first error and gives that from every later call, so
// it is enough to look at the status of `ngenrs_asm_get_binary`.
typedef struct ngenrs_asm ngenrs_asm;

// A generated kernel that is on no device.
typedef struct ngenrs_binary ngenrs_binary;

// A list of descriptors and kernels. Every later release opens its bytes.
typedef struct ngenrs_blob ngenrs_blob;

// Memory on a device.
typedef struct ngenrs_buffer ngenrs_buffer;

// One device's kernels, kept up to a bound.
typedef struct ngenrs_cache ngenrs_cache;

// Memory that is at one address on the host and on a device, and starts as bytes of 0xcd.
typedef struct ngenrs_debug_memory ngenrs_debug_memory;

// Where kernels run.
typedef struct ngenrs_device ngenrs_device;

// All that decides a kernel's bytes. Give it an entry or a strategy, then finalize it.
typedef struct ngenrs_gemm_desc ngenrs_gemm_desc;

// Strategies for one problem, the most promising first. The last fits any register file.
typedef struct ngenrs_gemm_entries ngenrs_gemm_entries;

// One strategy of a selection.
typedef struct ngenrs_gemm_entry ngenrs_gemm_entry;

// A problem and a call that give the same result as others, on the same buffers.
typedef struct ngenrs_gemm_form ngenrs_gemm_form;

// Builds one kernel, on one thread at a time. It keeps its first error and gives that from every later call, so it is
// enough to look at the status of `ngenrs_ir_generate`.
typedef struct ngenrs_ir ngenrs_ir;

// A kernel that is loaded on a device.
typedef struct ngenrs_kernel ngenrs_kernel;

// At most 32 post-ops, with at most 16 operands. Whatever takes a chain copies it.
typedef struct ngenrs_post_ops ngenrs_post_ops;

// A tuning file, open for one device. One thread at a time may tune with it.
typedef struct ngenrs_tuning ngenrs_tuning;

// How a call ended. After a failure, `ngenrs_last_error` names the cause.
typedef uint32_t ngenrs_status;

// A GPU generation.
typedef uint32_t ngenrs_arch;

// A GPU that kernels are generated for.
typedef struct ngenrs_target {
    size_t struct_size;
    ngenrs_arch arch;
    int32_t stepping;
    // Execution units on Xe, multiprocessors on Hopper.
    int32_t eu_count;
    uint32_t has_systolic;
    uint32_t is_integrated;
    // The middle number of an Intel GPU's IP version. 0 stands for that of the usual product with these traits.
    uint32_t release;
    // Only for an Xe3P whose driver has "efficient 64-bit addressing" off.
    uint32_t has_legacy_addressing;
} ngenrs_target;

// An execution size from 1 to 32, joined by `|` with any of the modifiers below and of those in `ngenrs/asm.h`.
typedef uint64_t ngenrs_modifier;

typedef struct ngenrs_asm_info {
    size_t struct_size;
    // Valid until the name changes.
    const char *kernel_name;
    // So far, without what the scoreboard will add.
    size_t code_bytes;
    ngenrs_modifier defaults;
    uint32_t grf_bytes;
    uint32_t simd;
    uint32_t registers;
    uint32_t slm_bytes;
    uint32_t barriers;
} ngenrs_asm_info;

// What an argument is.
typedef uint32_t ngenrs_parameter;

// The type of an Xe operand. Its low three bits are the logarithm of its size in bits. 0 leaves it open.
typedef uint8_t ngenrs_xe_type;

// What a kernel can require. Those up to `NGENRS_REQUIRE_THREAD_NUMBER` must come before its interface is final.
typedef uint32_t ngenrs_requirement;

// What an operand is.
typedef uint8_t ngenrs_file;

// A register, an immediate or a label. `ngenrs/asm.h` has functions that make them.
typedef struct ngenrs_xe_operand {
    ngenrs_file file;
    ngenrs_xe_type element_type;
    uint8_t modifiers;
    // 1 to 8 for mme0 to mme7, on an operand of `madm`, `math.invm` or `math.rsqtm`.
    uint8_t macro_accumulator;
    // Of the register or the label.
    int32_t number;
    // The region `<row_stride;width,stride>`, in elements. With a `width` of 0 it has one dimension.
    int16_t row_stride;
    int16_t width;
    int16_t stride;
    // How many registers a range has, or 0.
    int16_t registers;
    // A register's first element.
    int64_t value;
} ngenrs_xe_operand;

// An element-wise function. One that ends in `_DST` is the same forward, and takes its result backward.
typedef uint32_t ngenrs_eltwise;

// An operand of a post-op, or a sum's old values, in registers. Element i of the results meets element
// `i / repeat % count` of it.
typedef struct ngenrs_post_input {
    size_t struct_size;
    // The first of `count` elements in a row. If its type is open, they are floats.
    struct ngenrs_xe_operand first;
    uint32_t count;
    uint32_t repeat;
} ngenrs_post_input;

// How many scratch registers an injector needs, and how many make it fastest.
typedef struct ngenrs_scratch_needs {
    size_t struct_size;
    uint32_t least;
    uint32_t preferred;
} ngenrs_scratch_needs;

// `MAX` and `MIN` pass over NaN.
typedef uint32_t ngenrs_reduction;

// What a message does. An atomic returns the old values if it has a destination.
typedef uint32_t ngenrs_operation;

// What a message's addresses mean.
typedef uint32_t ngenrs_space;

// A kind of message. The first three go to the load/store cache (LSC), and the others are legacy ones.
typedef uint32_t ngenrs_message_kind;

// The size of an LSC message's element.
typedef uint32_t ngenrs_data_size;

// A message, as the hardware has it. A field that a kind does not use is 0.
typedef struct ngenrs_access {
    size_t struct_size;
    ngenrs_operation operation;
    ngenrs_space space;
    uint32_t surface;
    ngenrs_message_kind kind;
    ngenrs_data_size size;
    // Elements, or 2D blocks side by side.
    uint32_t count;
    // Of a 2D block, in elements.
    uint32_t width;
    uint32_t height;
    // The descriptor's four bits, as nGEN's `CacheSettingsLSC` has them.
    uint32_t cache;
    uint32_t options;
    // From Xe2: bytes to add to each address, or elements and lines to add to a 2D block's x and y.
    int32_t offset[2];
    // On Xe3P: the bytes that each address counts, or 0; and the qword of s0 to add to it.
    uint32_t scale;
    uint32_t base;
} ngenrs_access;

// What is known of how a message's data is used.
typedef uint32_t ngenrs_cache_hint;

// A message, as oneDNN's `send_t` describes it. Its cache setting follows from its hint and the generation.
typedef struct ngenrs_send {
    size_t struct_size;
    ngenrs_operation operation;
    // `NGENRS_A64` or `NGENRS_SLM`.
    ngenrs_space space;
    // 1, 2, 4 or 8 for a scattered or 2D message, and 16 or 32 for a block.
    uint32_t element_bytes;
    // Elements, or 2D blocks side by side.
    uint32_t count;
    uint32_t width;
    uint32_t height;
    ngenrs_cache_hint cache_hint;
    uint32_t options;
} ngenrs_send;

// What to allocate.
typedef struct ngenrs_allocation {
    // `NGENRS_FILE_GRF` or `NGENRS_FILE_FLAG`.
    ngenrs_file file;
    // That of a scalar; `NGENRS_UW` or `NGENRS_UD` for a flag; 0 for whole registers.
    ngenrs_xe_type element_type;
    // If it is not 0, running out of registers gives no operand, and is no error.
    uint8_t may_fail;
    int32_t registers;
    // Of the first register.
    int32_t bank;
    int32_t bundle;
} ngenrs_allocation;

// Who is to see the writes that come before a fence.
typedef uint32_t ngenrs_fence_scope;

// What a fence does to the caches inside its scope.
typedef uint32_t ngenrs_flush;

// The parts of a barrier, which are joined by `|` and emitted in this order.
typedef uint32_t ngenrs_barrier_steps;

// A thread's part in a named barrier.
typedef uint32_t ngenrs_barrier_role;

// A barrier other than the whole group's own.
typedef struct ngenrs_barrier {
    size_t struct_size;
    // From XeHPC.
    uint32_t is_named;
    uint32_t id;
    ngenrs_barrier_role role;
    // The threads that signal it, and those that wait for a named one. 0 and 0 stand for the whole group.
    uint32_t producers;
    uint32_t consumers;
} ngenrs_barrier;

// An element type. Those of 4 bits lie two to a byte, the first in the low half.
typedef uint32_t ngenrs_type;

// How a matrix lies in memory. The first two have CBLAS's values. The others are the panels that `ngenrs_gemm_pack`
// makes, for a GEMM whose C is row-major and for one whose C is column-major; only A, B and C can have them.
typedef uint32_t ngenrs_order;

// A (m x k), B (k x n) or C (m x n).
typedef struct ngenrs_operand {
    // In memory.
    ngenrs_type element_type;
    ngenrs_order order;
    // A power of two that divides the address of each batch's first element, in bytes. 0 stands for 64, which the
    // start of a device buffer has.
    uint32_t alignment;
    // The least that A or B may be multiplied in, or C summed in. `NGENRS_TYPE_NONE` leaves it to the library.
    ngenrs_type compute_type;
} ngenrs_operand;

// What a kernel knows of alpha or beta.
typedef uint32_t ngenrs_scalar;

// Flags for what a GEMM's arithmetic may do. docs/quantization.md defines them.
typedef uint32_t ngenrs_mode;

// Values that go with A, B or C, one for each group of its elements: scales, zero points, group sums or a bias.
typedef struct ngenrs_grouped {
    // `NGENRS_TYPE_NONE` if the problem has no such values.
    ngenrs_type element_type;
    // The rows and the columns of a group. Each divides its extent, and 0 is the whole of it.
    uint32_t group[2];
    // Of values that vary along both axes. 0 is row-major.
    ngenrs_order order;
    // If not 0, there is one value, and the launch gives it in place of a buffer.
    uint32_t is_host;
    // If not 0, a promise that allows faster loads: each batch's first value is at a multiple of 64 bytes, and a
    // leading dimension is a multiple of 16 bytes, up to 2^24. If a matrix of A's or B's has its lines across k,
    // each is also a multiple of 16 bytes long, from 64.
    uint32_t is_aligned;
} ngenrs_grouped;

// Whether C's scales are read, or derived from the largest magnitude in each group and written.
typedef uint32_t ngenrs_scales;

// What is compiled into a kernel, of
// `C = post_ops(alpha * sum((A - za) * sa * (B - zb) * sb) + bias + beta * C) / sc + zc`.
typedef struct ngenrs_gemm_problem {
    size_t struct_size;
    struct ngenrs_operand a;
    struct ngenrs_operand b;
    struct ngenrs_operand c;
    ngenrs_scalar alpha;
    ngenrs_scalar beta;
    ngenrs_mode mode;
    // Null for none.
    const struct ngenrs_post_ops *post_ops;
    // Of A, B and C.
    struct ngenrs_grouped scales[3];
    struct ngenrs_grouped zero_points[3];
    // The elements of A, and of B, summed over each group along k. They spare the kernel that work.
    struct ngenrs_grouped group_sums[2];
    struct ngenrs_grouped bias;
    // Where C's scales come from.
    ngenrs_scales computed_scales;
    // Unless it is `NGENRS_TYPE_NONE`, the kernel also writes the sum of each row of A, in this type.
    ngenrs_type row_sums;
    // Likewise, of each column of B.
    ngenrs_type column_sums;
    // If not 0, C is rounded up or down at random, from `NGENRS_SIDE_SEED`.
    uint32_t rounds_stochastically;
    // From 0 to 4. It is 64 bits wide so that the struct ends with no padding.
    uint64_t batch_dims;
} ngenrs_gemm_problem;

// The choices that turn a problem into a kernel.
typedef struct ngenrs_gemm_strategy {
    size_t struct_size;
    // All of them, as `ngenrs_gemm_desc_set_strategy` takes them. Valid while the entry or desc is unchanged.
    const char *text;
    // The m x n part of C that a subgroup computes, and its step along k.
    uint32_t tile[3];
    // Computing subgroups in a work-group, along m and n.
    uint32_t group[2];
    // Steps along k whose operands are loaded ahead.
    uint32_t stages;
    uint32_t registers;
    // The cost model's estimate, which serves only to rank entries; 0 for the caller's own strategy.
    float modelled_cycles;
} ngenrs_gemm_strategy;

// The shape of a kernel's launch. Arrays run over m, n and k, or over A, B and C.
typedef struct ngenrs_gemm_driver_info {
    size_t struct_size;
    // Of the workspace argument; 0 if there is none.
    uint64_t workspace_bytes;
    uint32_t subgroup_size;
    uint32_t registers;
    // What one subgroup computes per step.
    uint32_t unroll[3];
    // Computing subgroups in a work-group.
    uint32_t work_group[3];
    // All subgroups in a work-group, those that only move data included.
    uint32_t subgroups;
    uint32_t is_persistent;
    // In bytes, of each operand's first element.
    uint32_t alignment[3];
    // The workspace starts with this many bytes that must be zero before the first launch. Launches leave them zero.
    uint64_t workspace_zero_bytes;
} ngenrs_gemm_driver_info;

// How k is shared out.
typedef struct ngenrs_gemm_aux_params {
    size_t struct_size;
    // The part of k that one subgroup sums; 0 for all of it.
    int64_t k0;
    // Subgroups along k in a work-group.
    uint32_t wg_k;
    // Whether several work-groups share a tile's k.
    uint32_t k_parallel;
} ngenrs_gemm_aux_params;

typedef struct ngenrs_device_info {
    size_t struct_size;
    // Valid as long as the handle.
    const char *name;
    uint32_t is_simulator;
} ngenrs_device_info;

// A post-op's operand in a launch, which all batches share. The offset and the leading dimension count elements.
typedef struct ngenrs_post_argument {
    size_t struct_size;
    // `ngenrs_gemm_desc_plan` does not look at it.
    const struct ngenrs_buffer *buffer;
    int64_t offset;
    // Only a matrix has one.
    int64_t ld;
} ngenrs_post_argument;

// A tensor beside A, B and C.
typedef uint32_t ngenrs_side;

// A side in a launch. The offset and the strides count elements.
typedef struct ngenrs_side_argument {
    size_t struct_size;
    ngenrs_side side;
    // Null for a host scalar. `ngenrs_gemm_desc_plan` does not look at it.
    const struct ngenrs_buffer *buffer;
    int64_t offset;
    // Only values that vary along both axes have one. 0 stands for no padding.
    int64_t ld;
    // With 0, the batches share their values.
    int64_t batch_strides[4];
    // Of a host scalar.
    double value;
} ngenrs_side_argument;

// The part that may change from launch to launch. Leading dimensions, strides and offsets count elements.
typedef struct ngenrs_gemm_call {
    size_t struct_size;
    int64_t m;
    int64_t n;
    int64_t k;
    int64_t lda;
    int64_t ldb;
    int64_t ldc;
    int64_t offset_a;
    int64_t offset_b;
    int64_t offset_c;
    float alpha;
    float beta;
    // The operands of the post-ops, in their order, unless `sides` has them. It may be null if there are none.
    const struct ngenrs_post_argument *post_arguments;
    size_t post_argument_count;
    // The extent of each of the problem's `batch_dims`, the outermost first. The rest are 0 or 1.
    int64_t batch[4];
    // Of A, B and C. With 0, an input is broadcast.
    int64_t batch_strides[3][4];
    // Each side that the problem has, in any order. It may be null if there are none.
    const struct ngenrs_side_argument *sides;
    size_t side_count;
} ngenrs_gemm_call;

// What a plan must know of one of the caller's buffers.
typedef struct ngenrs_buffer_extent {
    uint64_t bytes;
    // A power of two that divides the buffer's address: 64 for one that OpenCL allocated.
    uint32_t alignment;
} ngenrs_buffer_extent;

// Whether a buffer holds an operand or its transpose, with CBLAS's values.
typedef uint32_t ngenrs_transpose;

// Every field but `struct_size` may be zero, and so may a pointer to this. The simulator takes only the workspace.
typedef struct ngenrs_launch_options {
    size_t struct_size;
    // In place of the device's queue: any of its context and device, in-order or not.
    struct _cl_command_queue *queue;
    // The kernel starts once these are complete.
    struct _cl_event *const *wait_list;
    size_t wait_count;
    // Gets an event that is complete when the launch has ended. The caller releases it.
    struct _cl_event **event;
    // Memory that no other running launch uses. The library's own serves only the device's queue, if it is in-order.
    const struct ngenrs_buffer *workspace;
    // A promise that the kernel's `workspace_zero_bytes` are zero, as each of its launches leaves them. Without it, a
    // fill is enqueued first.
    uint32_t workspace_is_zeroed;
} ngenrs_launch_options;

typedef struct ngenrs_ir_options {
    size_t struct_size;
    // Work-items that a launch counts for each subgroup: 8, 16 or 32 on Xe, and 32 on Hopper.
    uint32_t simd;
    // Per Xe thread, or per Hopper lane.
    uint32_t registers;
    // The work-group's size in work-items. The first is a multiple of `simd`.
    uint32_t local_range[3];
    // If not 0, Xe code has no 64-bit integer instruction even where there are some.
    uint32_t force_emulate64;
} ngenrs_ir_options;

typedef struct ngenrs_ir_info {
    size_t struct_size;
    const char *kernel_name;
    // The work-groups that the walk order covers, along x, y and z.
    uint64_t groups[3];
    uint32_t local_range[3];
    uint32_t simd;
    uint32_t registers;
    uint32_t arguments;
    uint32_t shared_bytes;
    uint32_t operations;
    // The most Xe registers that the latest binary holds at once. 0 for PTX.
    uint32_t peak_regs;
} ngenrs_ir_info;

typedef struct ngenrs_ir_argument_info {
    size_t struct_size;
    // Valid until the builder next gives a text.
    const char *name;
    ngenrs_type element_type;
    uint32_t is_pointer;
    uint32_t alignment;
} ngenrs_ir_argument_info;

// One digit of a group id along `axis`, which is also one digit of the index along a problem's `dimension`.
typedef struct ngenrs_ir_walk_block {
    uint32_t dimension;
    uint32_t size;
    uint32_t axis;
} ngenrs_ir_walk_block;

// A scalar, or a vector of a power of two of elements up to 64. Like all of a builder's handles it needs no
// destruction, and only that builder takes it. Zero stands for none.
typedef struct ngenrs_ir_value {
    uint64_t bits;
} ngenrs_ir_value;

// Where the elements of a vector lie. Each is at a multiple of its size. All fields but the first may be zero.
typedef struct ngenrs_ir_address {
    // A scalar: `u64` in global memory, `s32` in shared memory.
    struct ngenrs_ir_value base;
    // Bytes from the base: `s32`, or in global memory `s64`. A vector places each element. With a scalar or with none,
    // the elements are a block, one after another.
    struct ngenrs_ir_value offsets;
    // Where these bools are false, memory is not touched and zero is read.
    struct ngenrs_ir_value mask;
    // A power of two that the caller promises to divide a block's address, beyond what the generator can prove.
    uint32_t alignment;
} ngenrs_ir_address;

// On integers of 32 bits, of 64 in global memory, and but for the bitwise ones on `f32`.
typedef uint32_t ngenrs_ir_atomic_op;

// A matrix in memory.
typedef struct ngenrs_ir_view {
    uint64_t bits;
} ngenrs_ir_view;

// What the caller promises of a matrix in memory, which decides how it is moved.
typedef uint32_t ngenrs_ir_access;

typedef struct ngenrs_ir_matrix {
    ngenrs_type element_type;
    // A scalar: `u64` in global memory, `s32` in shared memory.
    struct ngenrs_ir_value address;
    // This and the next are `s32`, and positive.
    struct ngenrs_ir_value rows;
    struct ngenrs_ir_value cols;
    ngenrs_order order;
    // The leading dimension in elements; `u64`.
    struct ngenrs_ir_value stride;
    ngenrs_ir_access access;
} ngenrs_ir_matrix;

// A matrix in registers, which operations change in place.
typedef struct ngenrs_ir_tile {
    uint64_t bits;
} ngenrs_ir_tile;

// One digit of a coordinate: it counts to `size`, and each step moves `stride` slots. An unused one is all zero.
typedef struct ngenrs_ir_mode {
    uint32_t size;
    uint32_t stride;
} ngenrs_ir_mode;

// Gives each element of a tile a slot: on Xe its place in the registers, on Hopper `register * 32 + lane`. The fastest
// digit comes first. Any layout is right on any target.
typedef struct ngenrs_ir_layout {
    struct ngenrs_ir_mode rows[4];
    struct ngenrs_ir_mode cols[4];
} ngenrs_ir_layout;

// How the target multiplies matrices of some type.
typedef struct ngenrs_ir_multiplier {
    // What it converts them to.
    ngenrs_type input_type;
    // The least k of a product.
    uint32_t depth;
} ngenrs_ir_multiplier;

// The layouts of `acc += a x b`.
typedef struct ngenrs_ir_product {
    struct ngenrs_ir_layout a;
    struct ngenrs_ir_layout b;
    struct ngenrs_ir_layout acc;
} ngenrs_ir_product;

// A position in a view: `s32` scalars that are not negative. Unless the access is by elements, the contiguous one is a
// whole number of dwords.
typedef struct ngenrs_ir_place {
    struct ngenrs_ir_view view;
    struct ngenrs_ir_value row;
    struct ngenrs_ir_value col;
} ngenrs_ir_place;

// Integers wrap, and divide as in C. `MIN` and `MAX` pass over NaN. A shift's count is taken modulo the type's bits.
typedef uint32_t ngenrs_ir_binary_op;

// Slots that one vector can hold.
typedef struct ngenrs_ir_run {
    uint32_t slot;
    uint32_t length;
} ngenrs_ir_run;

// All but the first three are for floats. Those from `EXP2` to `RSQRT` are the hardware's approximations.
typedef uint32_t ngenrs_ir_unary_op;

// Only `NE` is true if either side is NaN.
typedef uint32_t ngenrs_ir_comparison;

// A scalar or a vector that may be assigned again.
typedef struct ngenrs_ir_variable {
    struct ngenrs_ir_value value;
} ngenrs_ir_variable;

typedef uint32_t ngenrs_format;

// Its pointers are valid as long as the binary or kernel that it describes.
typedef struct ngenrs_binary_info {
    size_t struct_size;
    const char *kernel_name;
    // What `clCreateProgramWithBinary` takes.
    const uint8_t *data;
    size_t size;
    size_t instructions;
    // The machine code alone; all the text, for PTX.
    size_t code_bytes;
    ngenrs_format format;
} ngenrs_binary_info;

typedef uint32_t ngenrs_arg_kind;

// One argument of `ngenrs_kernel_enqueue`.
typedef struct ngenrs_arg {
    ngenrs_arg_kind kind;
    const void *pointer;
    size_t bytes;
} ngenrs_arg;

// It may be called on several threads at once, and `message` is valid during the call.
typedef void (*ngenrs_log_callback)(const char *message, void *context);

// How much the callback is told. Each level includes those before it.
typedef uint32_t ngenrs_log_level;

typedef uint32_t ngenrs_matrix;

// All that is compiled into a packing kernel.
typedef struct ngenrs_pack {
    size_t struct_size;
    ngenrs_matrix matrix;
    // f16, bf16, s8 or u8.
    ngenrs_type element_type;
    // The source's: `NGENRS_ROW_MAJOR` or `NGENRS_COL_MAJOR`.
    ngenrs_order from;
    // `NGENRS_PACKED_ROWS` for a GEMM whose C is row-major, or else `NGENRS_PACKED_COLS`.
    ngenrs_order to;
    // If not 0, the kernel also writes the s32 sum over k of each row of A or column of B. A GEMM takes those as
    // `group_sums`, for the other operand's zero points.
    uint32_t has_sums;
    // If not 0, a promise that allows faster loads: each batch of the source starts at a multiple of 64 bytes, its
    // lines are at least 64 bytes long, and they and `ld` are multiples of 16 bytes, up to 2^24.
    // `ngenrs_gemm_pack` finds it out itself.
    uint32_t is_aligned;
} ngenrs_pack;

// A packing kernel's launch. All is in elements, and arrays run over the source, the packed matrix and the sums.
typedef struct ngenrs_pack_call {
    size_t struct_size;
    // m x k, or k x n.
    int64_t rows;
    int64_t cols;
    // Of the source.
    int64_t ld;
    // From panel to panel: the GEMM's lda or ldb.
    int64_t packed_ld;
    int64_t batch;
    int64_t batch_strides[3];
    int64_t offsets[3];
} ngenrs_pack_call;

typedef uint32_t ngenrs_argument_kind;

typedef struct ngenrs_argument {
    ngenrs_argument_kind kind;
    uint32_t size;
    uint8_t value[8];
} ngenrs_argument;

// One `clEnqueueNDRangeKernel`, in three dimensions.
typedef struct ngenrs_launch_plan {
    size_t struct_size;
    size_t global_size[3];
    size_t local_size[3];
    // 0 if C has no elements, and there is nothing to enqueue.
    size_t argument_count;
    struct ngenrs_argument arguments[NGENRS_MAX_ARGUMENTS];
} ngenrs_launch_plan;

// The m x n part of C that a subgroup computes.
typedef struct ngenrs_gemm_unrolls {
    size_t struct_size;
    uint32_t m;
    uint32_t n;
    // If not 0, a work-group's subgroups also share out k, as suits a small C.
    uint32_t alt;
} ngenrs_gemm_unrolls;

// Of the running result x and an operand y. Comparisons give 1 or 0, and prelu is `x > 0 ? x : x * y`.
typedef uint32_t ngenrs_binary_op;

// Which values an operand has for an m x n result: 1, m, n, or a matrix with a leading dimension.
typedef uint32_t ngenrs_broadcast;

// What a kernel knows of a post-op's operand.
typedef struct ngenrs_post_operand {
    size_t struct_size;
    ngenrs_type element_type;
    ngenrs_broadcast broadcast;
    // If not 0, a promise that allows faster loads of a matrix: its first element is at a multiple of 64 bytes, and
    // its leading dimension is a multiple of 16 bytes, up to 2^24.
    uint32_t is_aligned;
} ngenrs_post_operand;

// What `ngenrs_tuning_tune` found.
typedef struct ngenrs_tuning_result {
    size_t struct_size;
    // Of the winner, and of the selector's own choice.
    uint64_t time_ns;
    uint64_t default_time_ns;
    // The candidates that were timed: none if the file had the problem already.
    uint32_t timed;
    // The candidates that were left out because they went wrong, or gave another result than the default.
    uint32_t wrong;
    // 1 if the times come from the simulator's timing model.
    uint32_t is_modelled;
    // 1 if the results were compared. They are not if they are all zero, or if the simulator would take long.
    uint32_t is_checked;
} ngenrs_tuning_result;

#define NGENRS_SCALAR 0

// A buffer with an address and, before XeHPC, a surface.
#define NGENRS_GLOBAL 1

#define NGENRS_GLOBAL_STATELESS 2

#define NGENRS_GLOBAL_SURFACE 3

#define NGENRS_GLOBAL_BOTH 4

// An address in shared local memory.
#define NGENRS_LOCAL 5

// Work-items in a thread. At first, the dwords in a register.
#define NGENRS_REQUIRE_SIMD 1

// At first 128.
#define NGENRS_REQUIRE_REGISTERS 2

#define NGENRS_REQUIRE_SCRATCH_BYTES 3

// How many dimensions of them.
#define NGENRS_REQUIRE_LOCAL_IDS 4

#define NGENRS_REQUIRE_LOCAL_SIZE 5

#define NGENRS_REQUIRE_NONUNIFORM_GROUPS 6

#define NGENRS_REQUIRE_THREAD_NUMBER 7

#define NGENRS_REQUIRE_SLM_BYTES 8

// This and the next are also found in the code.
#define NGENRS_REQUIRE_BARRIERS 9

#define NGENRS_REQUIRE_DPAS 10

#define NGENRS_REQUIRE_GLOBAL_ATOMICS 11

// At first 1.
#define NGENRS_REQUIRE_STATELESS_WRITES 12

#define NGENRS_REQUIRE_NO_PREEMPTION 13

// 0 for the driver's choice, 1 for oldest first, 2 for round robin and 3 for round robin on a stall.
#define NGENRS_REQUIRE_ARBITRATION 14

// With a null destination, a prefetch.
#define NGENRS_LOAD 1

#define NGENRS_PREFETCH 2

#define NGENRS_STORE 3

#define NGENRS_ATOMIC_INC 4

#define NGENRS_ATOMIC_DEC 5

#define NGENRS_ATOMIC_LOAD 6

#define NGENRS_ATOMIC_STORE 7

#define NGENRS_ATOMIC_ADD 8

#define NGENRS_ATOMIC_SUB 9

#define NGENRS_ATOMIC_IMIN 10

#define NGENRS_ATOMIC_IMAX 11

#define NGENRS_ATOMIC_UMIN 12

#define NGENRS_ATOMIC_UMAX 13

#define NGENRS_ATOMIC_CMPWR 14

#define NGENRS_ATOMIC_FADD 15

#define NGENRS_ATOMIC_FSUB 16

#define NGENRS_ATOMIC_FMIN 17

#define NGENRS_ATOMIC_FMAX 18

#define NGENRS_ATOMIC_FCMPWR 19

#define NGENRS_ATOMIC_AND 20

#define NGENRS_ATOMIC_OR 21

#define NGENRS_ATOMIC_XOR 22

#define NGENRS_ATOMIC_BFADD 23

#define NGENRS_ATOMIC_BFSUB 24

#define NGENRS_ATOMIC_BFMIN 25

#define NGENRS_ATOMIC_BFMAX 26

#define NGENRS_ATOMIC_BFCMPWR 27

#define NGENRS_ATOMIC_REVSUB 28

#define NGENRS_ATOMIC_PREDEC 29

#define NGENRS_A64 0

#define NGENRS_A32 1

#define NGENRS_SLM 2

// Offsets into the buffer at an index of the binding table.
#define NGENRS_SURFACE 3

// On Xe3P: 32-bit offsets from a base in s0.
#define NGENRS_A64_UNSIGNED_OFFSETS 4

#define NGENRS_A64_SIGNED_OFFSETS 5

// `count` elements at each lane's address, or with `NGENRS_TRANSPOSE` at one address.
#define NGENRS_SCATTERED 0

// Of the four dwords at each lane's address, those whose bits are set in `count`.
#define NGENRS_CHANNELS 1

#define NGENRS_BLOCK_2D 2

#define NGENRS_SCATTERED_BYTES 3

#define NGENRS_SCATTERED_WORD 4

#define NGENRS_SCATTERED_DWORDS 5

#define NGENRS_SCATTERED_QWORDS 6

// As `NGENRS_CHANNELS`.
#define NGENRS_SURFACE_DWORDS 7

#define NGENRS_OWORDS 8

#define NGENRS_ALIGNED_OWORDS 9

#define NGENRS_HWORDS 10

#define NGENRS_D8 1

#define NGENRS_D16 2

#define NGENRS_D32 3

#define NGENRS_D64 4

// A byte in memory, and a dword in registers.
#define NGENRS_D8U32 5

#define NGENRS_D16U32 6

#define NGENRS_HINT_NONE 0

#define NGENRS_HINT_LOAD_ONCE 1

#define NGENRS_HINT_HARDWARE_DEFAULT 2

// The flag is a predicate.
#define NGENRS_PREDICATE (1 << 21)

#define NGENRS_INVERTED (1 << 22)

// A number did not fit in its field.
#define NGENRS_OUT_OF_RANGE ((ngenrs_modifier)1 << 31)

// Conditions, which set the flag.
#define NGENRS_EQ (1 << NGENRS_CONDITION_SHIFT)

#define NGENRS_NE (2 << NGENRS_CONDITION_SHIFT)

#define NGENRS_GT (3 << NGENRS_CONDITION_SHIFT)

#define NGENRS_GE (4 << NGENRS_CONDITION_SHIFT)

#define NGENRS_LT (5 << NGENRS_CONDITION_SHIFT)

#define NGENRS_LE (6 << NGENRS_CONDITION_SHIFT)

#define NGENRS_OVERFLOW (8 << NGENRS_CONDITION_SHIFT)

#define NGENRS_UNORDERED (9 << NGENRS_CONDITION_SHIFT)

// On `math.invm` and `math.rsqtm`.
#define NGENRS_EARLY_OUT (15 << NGENRS_CONDITION_SHIFT)

#define NGENRS_SATURATE ((ngenrs_modifier)1 << 45)

#define NGENRS_NO_MASK ((ngenrs_modifier)1 << 46)

#define NGENRS_ATOMIC ((ngenrs_modifier)1 << 47)

// The scoreboard finds what the instruction waits for. It is a default modifier at first.
#define NGENRS_AUTO_SWSB ((ngenrs_modifier)1 << 48)

#define NGENRS_END_OF_THREAD ((ngenrs_modifier)1 << 49)

#define NGENRS_BINDLESS_OFFSET ((ngenrs_modifier)1 << 50)

#define NGENRS_ACCUMULATOR_WRITE ((ngenrs_modifier)1 << 51)

#define NGENRS_BREAKPOINT ((ngenrs_modifier)1 << 52)

#define NGENRS_BRANCH_CONTROL ((ngenrs_modifier)1 << 53)

#define NGENRS_SWITCH ((ngenrs_modifier)1 << 54)

#define NGENRS_NO_PREEMPT ((ngenrs_modifier)1 << 55)

#define NGENRS_NO_DEPENDENCY_CLEAR ((ngenrs_modifier)1 << 56)

#define NGENRS_NO_DEPENDENCY_CHECK ((ngenrs_modifier)1 << 57)

#define NGENRS_NO_SOURCE_DEPENDENCY ((ngenrs_modifier)1 << 58)

#define NGENRS_SERIALIZE ((ngenrs_modifier)1 << 59)

#define NGENRS_FORWARD ((ngenrs_modifier)1 << 60)

#define NGENRS_NO_ACCUMULATOR_DEPENDENCY ((ngenrs_modifier)1 << 61)

#define NGENRS_UB 3

#define NGENRS_UW 12

#define NGENRS_UD 21

#define NGENRS_UQ 30

#define NGENRS_B 35

#define NGENRS_W 44

#define NGENRS_D 53

#define NGENRS_Q 62

#define NGENRS_BF8 67

#define NGENRS_HF 76

#define NGENRS_F 85

#define NGENRS_DF 94

#define NGENRS_HF8 99

#define NGENRS_BF 108

#define NGENRS_TF32 117

#define NGENRS_UV 124

#define NGENRS_V 132

#define NGENRS_VF 141

#define NGENRS_U4 146

#define NGENRS_S4 154

#define NGENRS_E3M0 162

#define NGENRS_U2 169

#define NGENRS_S2 177

#define NGENRS_E2M1 186

// No operand. A function that fails gives this.
#define NGENRS_FILE_NONE 0

#define NGENRS_FILE_GRF 1

// `value` has the bits.
#define NGENRS_FILE_IMMEDIATE 2

// An immediate of the narrowest type that holds `value`, which is a `NGENRS_Q` or a `NGENRS_UQ`.
#define NGENRS_FILE_INTEGER 3

// General registers, `value` bytes after the address in word `number` of a0.
#define NGENRS_FILE_INDIRECT 4

#define NGENRS_FILE_LABEL 5

#define NGENRS_FILE_NULL 6

#define NGENRS_FILE_ADDRESS 7

#define NGENRS_FILE_ACCUMULATOR 8

#define NGENRS_FILE_FLAG 9

#define NGENRS_FILE_CHANNEL_ENABLE 10

#define NGENRS_FILE_MESSAGE_CONTROL 11

#define NGENRS_FILE_STACK_POINTER 12

#define NGENRS_FILE_SCALAR 13

#define NGENRS_FILE_STATE 14

#define NGENRS_FILE_CONTROL 15

#define NGENRS_FILE_NOTIFICATION 16

#define NGENRS_FILE_INSTRUCTION_POINTER 17

#define NGENRS_FILE_THREAD_DEPENDENCY 18

#define NGENRS_FILE_TIMESTAMP 19

#define NGENRS_FILE_FLOW_CONTROL 20

#define NGENRS_FILE_DEBUG 21

#define NGENRS_SCOPE_GROUP 0

#define NGENRS_SCOPE_CORE 1

#define NGENRS_SCOPE_TILE 2

#define NGENRS_SCOPE_GPU 3

#define NGENRS_SCOPE_ALL_GPUS 4

#define NGENRS_SCOPE_SYSTEM_RELEASE 5

#define NGENRS_SCOPE_SYSTEM_ACQUIRE 6

#define NGENRS_FLUSH_NONE 0

#define NGENRS_FLUSH_EVICT 1

#define NGENRS_FLUSH_INVALIDATE 2

#define NGENRS_FLUSH_DISCARD 3

#define NGENRS_FLUSH_CLEAN 4

#define NGENRS_FLUSH_L3 5

#define NGENRS_PRODUCER_CONSUMER 0

#define NGENRS_PRODUCER 1

#define NGENRS_CONSUMER 2

// Makes this thread's writes to SLM visible.
#define NGENRS_BARRIER_SLM_FENCE 1

#define NGENRS_BARRIER_HEADER 2

#define NGENRS_BARRIER_SIGNAL 4

#define NGENRS_BARRIER_WAIT 8

// OpenCL's `barrier(CLK_LOCAL_MEM_FENCE)`.
#define NGENRS_BARRIER_WHOLE 15

#define NGENRS_SUCCESS 0

// The input is wrong.
#define NGENRS_INVALID_ARGUMENT 1

// The input is well formed, but this library or this device cannot do it.
#define NGENRS_UNSUPPORTED 2

// The strategy needs more registers than the target has; try the next entry.
#define NGENRS_OUT_OF_REGISTERS 3

#define NGENRS_OUT_OF_MEMORY 4

// The OpenCL driver or the operating system reported a failure.
#define NGENRS_RUNTIME_ERROR 5

// The simulator stopped a kernel that broke a hardware rule.
#define NGENRS_KERNEL_FAULT 6

// A bug in this library.
#define NGENRS_INTERNAL_ERROR 7

#define NGENRS_SIDE_A_SCALES 1

#define NGENRS_SIDE_B_SCALES 2

#define NGENRS_SIDE_C_SCALES 3

#define NGENRS_SIDE_A_ZERO_POINTS 4

#define NGENRS_SIDE_B_ZERO_POINTS 5

#define NGENRS_SIDE_C_ZERO_POINTS 6

#define NGENRS_SIDE_A_GROUP_SUMS 7

#define NGENRS_SIDE_B_GROUP_SUMS 8

#define NGENRS_SIDE_BIAS 9

#define NGENRS_SIDE_ROW_SUMS 10

#define NGENRS_SIDE_COLUMN_SUMS 11

// This and the next are one f32, for `NGENRS_SCALAR_POINTER`.
#define NGENRS_SIDE_ALPHA 12

#define NGENRS_SIDE_BETA 13

// One s32, for stochastic rounding.
#define NGENRS_SIDE_SEED 14

// The post-ops' first operand. Add 1 for each later one.
#define NGENRS_SIDE_POST_OPERAND 32

#define NGENRS_TYPE_NONE 0

#define NGENRS_TYPE_F32 1

#define NGENRS_TYPE_F16 2

#define NGENRS_TYPE_BF16 3

#define NGENRS_TYPE_S32 4

#define NGENRS_TYPE_S8 5

#define NGENRS_TYPE_U8 6

#define NGENRS_TYPE_F64 7

#define NGENRS_TYPE_F8_E5M2 8

#define NGENRS_TYPE_F8_E4M3 9

#define NGENRS_TYPE_E8M0 10

#define NGENRS_TYPE_F4_E2M1 11

#define NGENRS_TYPE_F4_E3M0 12

#define NGENRS_TYPE_S4 13

#define NGENRS_TYPE_U4 14

#define NGENRS_ROW_MAJOR 101

#define NGENRS_COL_MAJOR 102

#define NGENRS_PACKED_ROWS 103

#define NGENRS_PACKED_COLS 104

#define NGENRS_NO_TRANS 111

#define NGENRS_TRANS 112

#define NGENRS_SCALAR_VARIABLE 0

#define NGENRS_SCALAR_ZERO 1

#define NGENRS_SCALAR_ONE 2

// The kernel reads an f32 from the call's `NGENRS_SIDE_ALPHA` or `NGENRS_SIDE_BETA`.
#define NGENRS_SCALAR_POINTER 3

#define NGENRS_MODE_DEFAULT 0

// This and the next two allow f32 operands to be rounded to a narrower type before they are multiplied.
#define NGENRS_MODE_TF32 1

#define NGENRS_MODE_BF16X1 2

#define NGENRS_MODE_F16X1 4

// Integer operands may be dequantized to the type that is multiplied.
#define NGENRS_MODE_W_DECOMP 8

// Partial sums may be less precise.
#define NGENRS_MODE_RELAXED_ACC 16

// No operand is rounded. It contradicts the first three.
#define NGENRS_MODE_STRICT 32

// Every kernel is, with or without it.
#define NGENRS_MODE_DETERMINISTIC 32768

#define NGENRS_SCALES_GIVEN 0

// Powers of two, as in the OCP Microscaling Formats specification.
#define NGENRS_SCALES_MX 1

// That magnitude over the largest value of C's type.
#define NGENRS_SCALES_FLOAT 2

#define NGENRS_ARCH_UNKNOWN 0

#define NGENRS_ARCH_GEN9 1

#define NGENRS_ARCH_GEN11 2

#define NGENRS_ARCH_XE_LP 3

#define NGENRS_ARCH_XE_HP 4

#define NGENRS_ARCH_XE_HPG 5

#define NGENRS_ARCH_XE_HPC 6

#define NGENRS_ARCH_XE2 7

#define NGENRS_ARCH_XE3 8

#define NGENRS_ARCH_XE3P_35_10 9

#define NGENRS_ARCH_XE3P_35_11 10

#define NGENRS_ARCH_XE3P_35_UNKNOWN 11

#define NGENRS_ARCH_HOPPER 256

// This and the next six types are only for the IR.
#define NGENRS_TYPE_S64 32

#define NGENRS_TYPE_U64 33

#define NGENRS_TYPE_U32 34

#define NGENRS_TYPE_S16 35

#define NGENRS_TYPE_U16 36

#define NGENRS_TYPE_BOOL 37

#define NGENRS_TYPE_TF32 38

#define NGENRS_IR_NEG 101

#define NGENRS_IR_ABS 102

#define NGENRS_IR_NOT 103

#define NGENRS_IR_EXP2 104

#define NGENRS_IR_LOG2 105

#define NGENRS_IR_RECIP 106

#define NGENRS_IR_SQRT 107

#define NGENRS_IR_RSQRT 108

#define NGENRS_IR_ROUND 109

#define NGENRS_IR_TRUNC 110

#define NGENRS_IR_FLOOR 111

#define NGENRS_IR_CEIL 112

#define NGENRS_IR_ADD 201

#define NGENRS_IR_SUB 202

#define NGENRS_IR_MUL 203

#define NGENRS_IR_DIV 204

#define NGENRS_IR_REM 205

#define NGENRS_IR_MIN 206

#define NGENRS_IR_MAX 207

#define NGENRS_IR_AND 208

#define NGENRS_IR_OR 209

#define NGENRS_IR_XOR 210

#define NGENRS_IR_SHL 211

#define NGENRS_IR_SHR 212

// This and the next are cheaper, for integers that are not negative.
#define NGENRS_IR_DIV_INDEX 213

#define NGENRS_IR_REM_INDEX 214

// The high half of a product of `u32`.
#define NGENRS_IR_MUL_HIGH 215

#define NGENRS_IR_EQ 301

#define NGENRS_IR_NE 302

#define NGENRS_IR_LT 303

#define NGENRS_IR_LE 304

#define NGENRS_IR_GT 305

#define NGENRS_IR_GE 306

#define NGENRS_IR_ATOMIC_ADD 401

#define NGENRS_IR_ATOMIC_MIN 402

#define NGENRS_IR_ATOMIC_MAX 403

#define NGENRS_IR_ATOMIC_AND 404

#define NGENRS_IR_ATOMIC_OR 405

#define NGENRS_IR_ATOMIC_XOR 406

#define NGENRS_IR_ATOMIC_EXCHANGE 407

// Its address is a multiple of the element size.
#define NGENRS_IR_ACCESS_ELEMENT 0

// Its address, its stride and its contiguous extent are multiples of 4 bytes.
#define NGENRS_IR_ACCESS_DWORD 1

// Its address is a multiple of 64 bytes. Its stride and its contiguous extent are multiples of 16 bytes, from 64 to
// 2^24, and it has at most 2^24 lines.
#define NGENRS_IR_ACCESS_BLOCK 2

// Intel's ELF container of Xe machine code.
#define NGENRS_FORMAT_ZEBIN 1

// Text with no terminating zero, which NVIDIA's driver compiles.
#define NGENRS_FORMAT_PTX 2

// `pointer` is an `ngenrs_buffer`, or null for a null pointer.
#define NGENRS_ARG_BUFFER 1

// `pointer` has a scalar's `bytes`.
#define NGENRS_ARG_VALUE 2

// `bytes` of shared local memory.
#define NGENRS_ARG_LOCAL 3

// `pointer` is what `ngenrs_debug_memory_data` gave. The launch has ended when it returns.
#define NGENRS_ARG_DEBUG_MEMORY 4

#define NGENRS_LOG_WARNINGS 0

// Each kernel that is made, and each call that fails.
#define NGENRS_LOG_KERNELS 1

#define NGENRS_LOG_LAUNCHES 2

#define NGENRS_MATRIX_A 1

#define NGENRS_MATRIX_B 2

// The buffers in a packing kernel's plan.
#define NGENRS_ARGUMENT_SOURCE 7

#define NGENRS_ARGUMENT_PACKED 8

#define NGENRS_ARGUMENT_SUMS 9

// The first `size` bytes of the argument's `value`.
#define NGENRS_ARGUMENT_VALUE 0

#define NGENRS_ARGUMENT_A 1

#define NGENRS_ARGUMENT_B 2

#define NGENRS_ARGUMENT_C 3

// A buffer of the driver info's `workspace_bytes`, which no other running launch uses. Its first
// `workspace_zero_bytes` must be zero, and the rest may hold anything.
#define NGENRS_ARGUMENT_WORKSPACE 4

// The buffer of one of the call's `post_arguments`. The argument's `value` starts with its index, as a `uint32_t`.
#define NGENRS_ARGUMENT_POST_OPERAND 5

// Likewise, of one of the call's `sides`.
#define NGENRS_ARGUMENT_SIDE 6

#define NGENRS_ELTWISE_ABS 1

#define NGENRS_ELTWISE_CLIP 2

#define NGENRS_ELTWISE_CLIP_V2 3

#define NGENRS_ELTWISE_ELU 4

#define NGENRS_ELTWISE_EXP 5

#define NGENRS_ELTWISE_GELU_ERF 6

#define NGENRS_ELTWISE_GELU_TANH 7

#define NGENRS_ELTWISE_HARDSIGMOID 8

#define NGENRS_ELTWISE_HARDSWISH 9

#define NGENRS_ELTWISE_LINEAR 10

#define NGENRS_ELTWISE_LOG 11

#define NGENRS_ELTWISE_LOGISTIC 12

#define NGENRS_ELTWISE_MISH 13

#define NGENRS_ELTWISE_POW 14

#define NGENRS_ELTWISE_RELU 15

#define NGENRS_ELTWISE_ROUND 16

#define NGENRS_ELTWISE_SOFT_RELU 17

#define NGENRS_ELTWISE_SQRT 18

#define NGENRS_ELTWISE_SQUARE 19

#define NGENRS_ELTWISE_SWISH 20

#define NGENRS_ELTWISE_TANH 21

#define NGENRS_ELTWISE_CLIP_V2_DST 22

#define NGENRS_ELTWISE_ELU_DST 23

#define NGENRS_ELTWISE_EXP_DST 24

#define NGENRS_ELTWISE_LOGISTIC_DST 25

#define NGENRS_ELTWISE_RELU_DST 26

#define NGENRS_ELTWISE_SQRT_DST 27

#define NGENRS_ELTWISE_TANH_DST 28

#define NGENRS_BINARY_ADD 101

#define NGENRS_BINARY_SUB 102

#define NGENRS_BINARY_MUL 103

#define NGENRS_BINARY_DIV 104

#define NGENRS_BINARY_MIN 105

#define NGENRS_BINARY_MAX 106

#define NGENRS_BINARY_EQ 107

#define NGENRS_BINARY_NE 108

#define NGENRS_BINARY_LT 109

#define NGENRS_BINARY_LE 110

#define NGENRS_BINARY_GT 111

#define NGENRS_BINARY_GE 112

#define NGENRS_BINARY_PRELU 113

#define NGENRS_BROADCAST_SCALAR 1

#define NGENRS_BROADCAST_PER_ROW 2

#define NGENRS_BROADCAST_PER_COLUMN 3

#define NGENRS_BROADCAST_ROW_MAJOR 4

#define NGENRS_BROADCAST_COL_MAJOR 5

#define NGENRS_REDUCTION_SUM 201

#define NGENRS_REDUCTION_MEAN 202

#define NGENRS_REDUCTION_MAX 203

#define NGENRS_REDUCTION_MIN 204

#define NGENRS_REDUCTION_MUL 205

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

ngenrs_status ngenrs_asm_create(const struct ngenrs_target *target, struct ngenrs_asm **assembler);

void ngenrs_asm_destroy(struct ngenrs_asm *assembler);

// The first error, which also becomes `ngenrs_last_error`.
ngenrs_status ngenrs_asm_status(const struct ngenrs_asm *assembler);

ngenrs_status ngenrs_asm_get_info(const struct ngenrs_asm *assembler, struct ngenrs_asm_info *info);

// Says where in the source the next calls come from, for errors and debug lines, and returns `assembler`. `file` is
// null for nowhere, or else text that never changes, such as `__FILE__`.
struct ngenrs_asm *ngenrs_asm_at(struct ngenrs_asm *assembler, const char *file, uint32_t line);

// Gives the binary a DWARF line table, in which the kernel is declared at this place. `file` may be null.
ngenrs_status ngenrs_asm_enable_debug_lines(struct ngenrs_asm *assembler, const char *file, uint32_t line);

// The name has letters, digits and '_'. At first it is "default_kernel".
ngenrs_status ngenrs_asm_set_name(struct ngenrs_asm *assembler, const char *name);

// Adds the next OpenCL argument. Only a scalar has a `scalar_type`.
ngenrs_status ngenrs_asm_new_argument(struct ngenrs_asm *assembler,
                                      const char *name,
                                      ngenrs_parameter kind,
                                      ngenrs_xe_type scalar_type);

// A requirement that is on or off takes 1 or 0.
ngenrs_status ngenrs_asm_require(struct ngenrs_asm *assembler, ngenrs_requirement requirement, int64_t value);

// The only local size that a launch may have.
ngenrs_status ngenrs_asm_require_work_group(struct ngenrs_asm *assembler, int64_t x, int64_t y, int64_t z);

// The dimensions, from fastest to slowest, in which work-items fill threads.
ngenrs_status ngenrs_asm_require_walk_order(struct ngenrs_asm *assembler,
                                            uint32_t first,
                                            uint32_t second,
                                            uint32_t third);

// Places the arguments and emits the prologue. The first instruction, or the first use of an argument, does so too.
ngenrs_status ngenrs_asm_finalize_interface(struct ngenrs_asm *assembler);

// Whether every later instruction has `NGENRS_NO_MASK`, or `NGENRS_AUTO_SWSB`.
ngenrs_status ngenrs_asm_set_default(struct ngenrs_asm *assembler, ngenrs_modifier modifier, uint32_t is_on);

// The scalar that holds an argument. This and the functions after it give no operand if they fail.
struct ngenrs_xe_operand ngenrs_asm_argument(struct ngenrs_asm *assembler, const char *name);

// A word for each work-item.
struct ngenrs_xe_operand ngenrs_asm_local_id(struct ngenrs_asm *assembler, uint32_t dimension);

struct ngenrs_xe_operand ngenrs_asm_local_size(struct ngenrs_asm *assembler, uint32_t dimension);

struct ngenrs_xe_operand ngenrs_asm_group_id(struct ngenrs_asm *assembler, uint32_t dimension);

struct ngenrs_xe_operand ngenrs_asm_new_label(struct ngenrs_asm *assembler);

// Binds a label to the next instruction.
ngenrs_status ngenrs_asm_mark(struct ngenrs_asm *assembler, struct ngenrs_xe_operand label);

// A buffer's index in the binding table.
ngenrs_status ngenrs_asm_surface(struct ngenrs_asm *assembler, const char *name, uint32_t *index);

// Bit 0 is set if there is such an argument in a register, and bit 1 if it has a surface.
uint32_t ngenrs_asm_has_argument(struct ngenrs_asm *assembler, const char *name);

// Adds the scoreboard and encodes. After this, nothing more can be emitted.
ngenrs_status ngenrs_asm_get_binary(struct ngenrs_asm *assembler, struct ngenrs_binary **binary);

// The same as text, in the syntax of Intel's assembler. It is valid until the next call of this function.
ngenrs_status ngenrs_asm_listing(struct ngenrs_asm *assembler, const char **listing);

// The bytes of an Xe target's instruction cache.
ngenrs_status ngenrs_target_icache_bytes(const struct ngenrs_target *target, size_t *bytes);

// 1 if a kernel fits in the instruction cache. If not it is slow, and a warning is logged. `kernel_name` may be null.
uint32_t ngenrs_check_kernel_size(const char *kernel_name, size_t kernel_bytes, size_t icache_bytes);

// Replaces each float x in `registers` by `scale * function(x)`, or if not `is_forward`, by its derivative. It
// overwrites f0 and `scratch`. If that is no operand, it takes registers that are free in the allocator.
ngenrs_status ngenrs_inject_eltwise(struct ngenrs_asm *assembler,
                                    ngenrs_eltwise function,
                                    float alpha,
                                    float beta,
                                    float scale,
                                    uint32_t is_forward,
                                    struct ngenrs_xe_operand registers,
                                    struct ngenrs_xe_operand scratch);

// The same for a chain. `inputs` has one for each sum and each operand, in its order, and may be null if none has any.
ngenrs_status ngenrs_inject_post_ops(struct ngenrs_asm *assembler,
                                     const struct ngenrs_post_ops *post_ops,
                                     uint32_t is_forward,
                                     struct ngenrs_xe_operand registers,
                                     struct ngenrs_xe_operand scratch,
                                     const struct ngenrs_post_input *inputs,
                                     size_t input_count);

// For `ngenrs_inject_eltwise`, give a chain of that one step.
ngenrs_status ngenrs_inject_scratch_needs(const struct ngenrs_target *target,
                                          const struct ngenrs_post_ops *post_ops,
                                          uint32_t is_forward,
                                          struct ngenrs_scratch_needs *needs);

// Float i of `registers` becomes the reduction of `address[i + j * stride]` over `j < rows`, where `address` is a
// qword that points to floats. Its temporaries and its flag are free ones of the allocator.
ngenrs_status ngenrs_inject_reduction(struct ngenrs_asm *assembler,
                                      ngenrs_reduction reduction,
                                      struct ngenrs_xe_operand address,
                                      struct ngenrs_xe_operand registers,
                                      int64_t stride,
                                      int64_t rows);

// Emits one instruction. `mnemonic` is as in Intel's assembler, such as "add", "math.inv" or "sync.allwr"; or "min"
// or "max"; or one of "emov", "eadd", "eadd3", "emul", "emad", "eshl", "eshr", "ecmp" and "esel", which take any
// types. The destination is the first operand. `default_type`, which may be 0, is for operands that have none.
// docs/assembler.md lists the operands of branches, sends and instructions with parameters.
ngenrs_status ngenrs_asm_op(struct ngenrs_asm *assembler,
                            const char *mnemonic,
                            ngenrs_modifier modifier,
                            ngenrs_xe_type default_type,
                            const struct ngenrs_xe_operand *operands,
                            size_t count);

// Emits a load, a store or an atomic. `dst` and `data` are the null register where it has none.
ngenrs_status ngenrs_asm_access(struct ngenrs_asm *assembler,
                                ngenrs_modifier modifier,
                                const struct ngenrs_access *access,
                                struct ngenrs_xe_operand dst,
                                struct ngenrs_xe_operand address,
                                struct ngenrs_xe_operand data);

// As `ngenrs_asm_access`, with the kind of message that suits the generation.
ngenrs_status ngenrs_asm_send(struct ngenrs_asm *assembler,
                              ngenrs_modifier modifier,
                              const struct ngenrs_send *message,
                              struct ngenrs_xe_operand dst,
                              struct ngenrs_xe_operand address,
                              struct ngenrs_xe_operand data);

// The cache setting that `ngenrs_asm_send` gives a message to the load/store cache.
ngenrs_status ngenrs_send_cache_settings(const struct ngenrs_target *target,
                                         const struct ngenrs_send *message,
                                         uint32_t *cache);

// An immediate of eight numbers for `NGENRS_UV` and `NGENRS_V`, or of four for `NGENRS_VF`.
ngenrs_status ngenrs_vector_immediate(ngenrs_xe_type vector_type,
                                      const double *elements,
                                      struct ngenrs_xe_operand *immediate);

// A range, a scalar or a flag that nothing else holds, or no operand. The payload is held from the start, so this
// finalizes the interface.
struct ngenrs_xe_operand ngenrs_asm_alloc(struct ngenrs_asm *assembler, struct ngenrs_allocation request);

// Marks a range, a register, a scalar or a flag as held.
ngenrs_status ngenrs_asm_claim(struct ngenrs_asm *assembler, struct ngenrs_xe_operand operand);

// Marks it as free. Releasing no operand does nothing.
ngenrs_status ngenrs_asm_release(struct ngenrs_asm *assembler, struct ngenrs_xe_operand operand);

ngenrs_status ngenrs_asm_is_free(struct ngenrs_asm *assembler, struct ngenrs_xe_operand operand, uint32_t *is_free);

// The registers of which any part is held.
ngenrs_status ngenrs_asm_allocated_registers(struct ngenrs_asm *assembler, uint32_t *count);

// Writes the bank and the bundle of an Xe target's general register.
ngenrs_status ngenrs_target_bundle(const struct ngenrs_target *target, uint32_t number, int32_t (*place)[2]);

// Whether a move, or a sum of two or three sources, is one legal instruction with these operands.
ngenrs_status ngenrs_asm_supports_signature(struct ngenrs_asm *assembler,
                                            ngenrs_modifier modifier,
                                            const struct ngenrs_xe_operand *operands,
                                            size_t count,
                                            uint32_t *is_supported);

// Whether some instruction can have this operand at `position`: 0 for its destination, and 1 to 3 for its sources.
ngenrs_status ngenrs_asm_supports_operand(struct ngenrs_asm *assembler,
                                          ngenrs_modifier modifier,
                                          struct ngenrs_xe_operand operand,
                                          uint32_t position,
                                          uint32_t *is_supported);

// Whether each lane of a destination has room for an execution type.
ngenrs_status ngenrs_asm_supports_execution_type(struct ngenrs_asm *assembler,
                                                 struct ngenrs_xe_operand dst,
                                                 ngenrs_xe_type execution_type,
                                                 uint32_t *is_supported);

// The type in which sources of these types are computed, or 0 if there is none. Sources that are not there have 0.
ngenrs_xe_type ngenrs_execution_type(ngenrs_xe_type src0, ngenrs_xe_type src1, ngenrs_xe_type src2);

// Starts a fence of global memory, which the thread's next message waits for. It overwrites the register `answer`,
// or a free one if that is no operand. `r0` holds what r0 held at the start, or is no operand for r0 itself.
ngenrs_status ngenrs_asm_memory_fence(struct ngenrs_asm *assembler,
                                      ngenrs_modifier modifier,
                                      ngenrs_fence_scope scope,
                                      ngenrs_flush flush,
                                      struct ngenrs_xe_operand answer,
                                      struct ngenrs_xe_operand r0);

// As `ngenrs_asm_memory_fence`, for shared local memory.
ngenrs_status ngenrs_asm_slm_fence(struct ngenrs_asm *assembler,
                                   ngenrs_modifier modifier,
                                   struct ngenrs_xe_operand answer,
                                   struct ngenrs_xe_operand r0);

// Waits for the latest fence.
ngenrs_status ngenrs_asm_fence_wait(struct ngenrs_asm *assembler);

// Emits parts of a barrier: the group's own if `barrier` is null. `header` may be no operand, for a free register,
// where it is filled and sent in one call. `modifier` is for the signal, and `r0` as for a fence.
ngenrs_status ngenrs_asm_barrier(struct ngenrs_asm *assembler,
                                 ngenrs_modifier modifier,
                                 ngenrs_barrier_steps steps,
                                 const struct ngenrs_barrier *barrier,
                                 struct ngenrs_xe_operand header,
                                 struct ngenrs_xe_operand r0);

// Puts the thread's number within its group in the scalar `dst`. It needs `NGENRS_REQUIRE_THREAD_NUMBER`.
ngenrs_status ngenrs_asm_thread_number(struct ngenrs_asm *assembler, struct ngenrs_xe_operand dst);

// Ends the thread, after what its generation needs before that. `r0` is as for a fence.
ngenrs_status ngenrs_asm_epilogue(struct ngenrs_asm *assembler, struct ngenrs_xe_operand r0);

// The epilogue's last message alone. Before Xe3, `header` is a copy of r0 in one of the last registers.
ngenrs_status ngenrs_asm_end_thread(struct ngenrs_asm *assembler,
                                    ngenrs_modifier modifier,
                                    struct ngenrs_xe_operand header);

// A blob with no entries.
ngenrs_status ngenrs_blob_create(struct ngenrs_blob **blob);

// Reads what `ngenrs_blob_bytes` gave, and refuses bytes that were cut short or altered. `data` may then be freed.
ngenrs_status ngenrs_blob_open(const void *data, size_t size, struct ngenrs_blob **blob);

// The bytes to store, which are valid until the blob changes or is destroyed.
ngenrs_status ngenrs_blob_bytes(const struct ngenrs_blob *blob, const uint8_t **data, size_t *size);

ngenrs_status ngenrs_blob_count(const struct ngenrs_blob *blob, size_t *count);

// Appends a kernel's binary, with its descriptor if it is a GEMM.
ngenrs_status ngenrs_blob_add_kernel(struct ngenrs_blob *blob, const struct ngenrs_kernel *kernel);

// As `ngenrs_blob_add_kernel`, with no device.
ngenrs_status ngenrs_blob_add_binary(struct ngenrs_blob *blob, const struct ngenrs_binary *binary);

// Appends every kernel that the cache keeps.
ngenrs_status ngenrs_blob_add_cache(struct ngenrs_blob *blob, const struct ngenrs_cache *cache);

// A GEMM's entry, as a finalized desc.
ngenrs_status ngenrs_blob_desc(const struct ngenrs_blob *blob, size_t index, struct ngenrs_gemm_desc **desc);

// An entry's binary, unless it is for another product or stepping. A GEMM that another release stored is generated.
ngenrs_status ngenrs_blob_binary(const struct ngenrs_blob *blob,
                                 size_t index,
                                 const struct ngenrs_target *target,
                                 struct ngenrs_binary **binary);

// As `ngenrs_blob_binary`, loaded on a device. `cache` may be null, or else keeps a GEMM.
//
// `desc` may be null. Otherwise the kernel is that desc's, and is generated if the entry is of another: a later
// release may select another strategy than the one that was stored.
ngenrs_status ngenrs_blob_kernel(const struct ngenrs_blob *blob,
                                 size_t index,
                                 const struct ngenrs_device *device,
                                 const struct ngenrs_gemm_desc *desc,
                                 const struct ngenrs_cache *cache,
                                 struct ngenrs_kernel **kernel);

void ngenrs_blob_destroy(struct ngenrs_blob *blob);

// A blob of a finalized desc alone. Equal descs give equal bytes, which can be a cache's key.
ngenrs_status ngenrs_gemm_desc_serialize(const struct ngenrs_gemm_desc *desc, struct ngenrs_blob **blob);

// The finalized desc in the bytes of a serialized desc, or of one GEMM kernel's blob.
ngenrs_status ngenrs_gemm_desc_deserialize(const void *data, size_t size, struct ngenrs_gemm_desc **desc);

// Loads a blob's GEMM kernels into the cache. If one is for another device, none is loaded.
ngenrs_status ngenrs_cache_load(const struct ngenrs_cache *cache, const struct ngenrs_blob *blob);

// The cause of this thread's latest failure, valid until its next one. Never null.
const char *ngenrs_last_error(void);

// Makes `message`, which may be null for none, this thread's latest failure. It is for wrappers that find their own.
void ngenrs_set_last_error(const char *message);

// The library's version, as `MAJOR.MINOR.PATCH`.
const char *ngenrs_version(void);

// A buffer with unspecified contents. It may have no bytes.
ngenrs_status ngenrs_buffer_create(const struct ngenrs_device *device, size_t bytes, struct ngenrs_buffer **buffer);

// The caller's OpenCL buffer, which is retained.
ngenrs_status ngenrs_buffer_from_cl_mem(const struct ngenrs_device *device,
                                        struct _cl_mem *memory,
                                        struct ngenrs_buffer **buffer);

// The caller's memory, in which the simulator works directly. `memory` may be null if `bytes` is 0.
ngenrs_status ngenrs_buffer_from_host(const struct ngenrs_device *device,
                                      void *memory,
                                      size_t bytes,
                                      struct ngenrs_buffer **buffer);

// Any part of one of the caller's SVM allocations, which must outlive the buffer's launches. If it is
// coarse-grained, it must not be mapped while it is used. `memory` may be null if `bytes` is 0.
ngenrs_status ngenrs_buffer_from_svm(const struct ngenrs_device *device,
                                     void *memory,
                                     size_t bytes,
                                     struct ngenrs_buffer **buffer);

// Likewise, of a host, device or shared allocation of `cl_intel_unified_shared_memory`.
ngenrs_status ngenrs_buffer_from_usm(const struct ngenrs_device *device,
                                     void *memory,
                                     size_t bytes,
                                     struct ngenrs_buffer **buffer);

// Waits for the device's queue, then copies from byte `offset` into `data`, which may be null if `bytes` is 0.
ngenrs_status ngenrs_buffer_read(const struct ngenrs_buffer *buffer, size_t offset, size_t bytes, void *data);

// Copies `data`, which may be null if `bytes` is 0, to byte `offset`. The caller may then reuse `data`.
ngenrs_status ngenrs_buffer_write(const struct ngenrs_buffer *buffer, size_t offset, size_t bytes, const void *data);

// Launches that use the buffer need not have ended.
void ngenrs_buffer_destroy(struct ngenrs_buffer *buffer);

ngenrs_status ngenrs_gemm_desc_create(const struct ngenrs_target *target,
                                      const struct ngenrs_gemm_problem *problem,
                                      struct ngenrs_gemm_desc **desc);

// Copies the entry. The desc must then be finalized again.
ngenrs_status ngenrs_gemm_desc_set_entry(struct ngenrs_gemm_desc *desc, const struct ngenrs_gemm_entry *entry);

// In place of an entry, takes a strategy such as "direct tile=32x32x32 group=4x4 stages=1 access=block/block/block".
ngenrs_status ngenrs_gemm_desc_set_strategy(struct ngenrs_gemm_desc *desc, const char *strategy);

// Refuses a strategy that the target or the problem cannot use.
ngenrs_status ngenrs_gemm_desc_finalize(struct ngenrs_gemm_desc *desc);

ngenrs_status ngenrs_gemm_desc_target(const struct ngenrs_gemm_desc *desc, struct ngenrs_target *target);

// The problem, with its alignments and compute types filled in. Its post-ops belong to the desc.
ngenrs_status ngenrs_gemm_desc_problem(const struct ngenrs_gemm_desc *desc, struct ngenrs_gemm_problem *problem);

ngenrs_status ngenrs_gemm_desc_strategy(const struct ngenrs_gemm_desc *desc, struct ngenrs_gemm_strategy *strategy);

ngenrs_status ngenrs_gemm_desc_driver_info(const struct ngenrs_gemm_desc *desc, struct ngenrs_gemm_driver_info *info);

ngenrs_status ngenrs_gemm_desc_aux_params(const struct ngenrs_gemm_desc *desc, struct ngenrs_gemm_aux_params *params);

// The type of the kernel's alpha and beta arguments.
ngenrs_status ngenrs_gemm_desc_scalar_type(const struct ngenrs_gemm_desc *desc, ngenrs_type *scalar_type);

void ngenrs_gemm_desc_destroy(struct ngenrs_gemm_desc *desc);

// The device "sim:ARCH", such as "sim:xe2", or "opencl:N".
ngenrs_status ngenrs_device_create(const char *name, struct ngenrs_device **device);

// The first supported GPU, or else "sim:xe2".
ngenrs_status ngenrs_device_create_best(struct ngenrs_device **device);

// The simulator, as any Xe target that kernels are generated for.
ngenrs_status ngenrs_device_create_simulator(const struct ngenrs_target *target, struct ngenrs_device **device);

// The caller's OpenCL objects, which are retained. The queue may be out-of-order; with null, the device
// gets an in-order one of its own.
ngenrs_status ngenrs_device_from_opencl(struct _cl_context *context,
                                        struct _cl_device_id *device_id,
                                        struct _cl_command_queue *queue,
                                        struct ngenrs_device **device);

// How many devices "opencl:N" can name, refused ones included. With no OpenCL library there are none.
ngenrs_status ngenrs_opencl_device_count(size_t *count);

ngenrs_status ngenrs_device_get_info(const struct ngenrs_device *device, struct ngenrs_device_info *info);

ngenrs_status ngenrs_device_target(const struct ngenrs_device *device, struct ngenrs_target *target);

// Waits for every launch so far on the device's queue.
ngenrs_status ngenrs_device_finish(const struct ngenrs_device *device);

// Buffers, kernels and caches of the device stay usable.
void ngenrs_device_destroy(struct ngenrs_device *device);

// The bits of one element, or 0 if the type is unknown.
size_t ngenrs_type_bits(ngenrs_type element_type);

// The bytes of one element, rounded up, or 0 if the type is unknown.
size_t ngenrs_type_size(ngenrs_type element_type);

// Checks a GEMM and restates it as `ngenrs_gemm_run` does: batches become rows or columns where the strides allow,
// and the problem promises the alignments, the alpha and the beta that this call has.
//
// `buffers` are as `ngenrs_gemm_desc_plan` takes them. If they are null, each is a device buffer that is long enough.
ngenrs_status ngenrs_gemm_form_create(const struct ngenrs_gemm_problem *problem,
                                      const struct ngenrs_gemm_call *call,
                                      const struct ngenrs_buffer_extent *buffers,
                                      struct ngenrs_gemm_form **form);

// Its post-ops belong to the form.
ngenrs_status ngenrs_gemm_form_problem(const struct ngenrs_gemm_form *form, struct ngenrs_gemm_problem *problem);

// Its `sides` belong to the form. They are the given call's `post_arguments`, and then its `sides`.
ngenrs_status ngenrs_gemm_form_call(const struct ngenrs_gemm_form *form, struct ngenrs_gemm_call *call);

void ngenrs_gemm_form_destroy(struct ngenrs_gemm_form *form);

// A cache that keeps at most `capacity` kernels, from 2 to 65536.
ngenrs_status ngenrs_cache_create(const struct ngenrs_device *device, size_t capacity, struct ngenrs_cache **cache);

// From now on, a kernel that the cache lacks is looked for in this folder, and stored there once it is generated.
//
// Processes may share the folder, which is created if it is missing. Past `max_bytes`, at least 1 MiB, the kernels
// that were used least recently are removed. A cache has one folder for its life.
ngenrs_status ngenrs_cache_set_folder(const struct ngenrs_cache *cache, const char *folder, uint64_t max_bytes);

// How many kernels the cache keeps now.
ngenrs_status ngenrs_cache_kernel_count(const struct ngenrs_cache *cache, size_t *count);

void ngenrs_cache_destroy(struct ngenrs_cache *cache);

// `C = alpha * op(A) x op(B) + beta * C` on the cache's device, where op(A) is m x k and op(B) is k x n.
//
// The arguments are those of `cblas_sgemm`, with a buffer, a type and an offset in elements for each pointer.
// On a GPU it returns once the kernel is enqueued.
ngenrs_status ngenrs_gemm(const struct ngenrs_cache *cache,
                          ngenrs_order order,
                          ngenrs_transpose trans_a,
                          ngenrs_transpose trans_b,
                          int64_t m,
                          int64_t n,
                          int64_t k,
                          float alpha,
                          const struct ngenrs_buffer *a,
                          ngenrs_type type_a,
                          int64_t offset_a,
                          int64_t lda,
                          const struct ngenrs_buffer *b,
                          ngenrs_type type_b,
                          int64_t offset_b,
                          int64_t ldb,
                          float beta,
                          const struct ngenrs_buffer *c,
                          ngenrs_type type_c,
                          int64_t offset_c,
                          int64_t ldc);

// As `ngenrs_gemm`, for any problem. It runs in the form that `ngenrs_gemm_form_create` gives, so alignments, and the
// kinds of an alpha and a beta that are not pointers, are the call's.
ngenrs_status ngenrs_gemm_run(const struct ngenrs_cache *cache,
                              const struct ngenrs_gemm_problem *problem,
                              const struct ngenrs_gemm_call *call,
                              const struct ngenrs_buffer *a,
                              const struct ngenrs_buffer *b,
                              const struct ngenrs_buffer *c);

// As `ngenrs_gemm_run`, on any queue, with events, and in the caller's workspace. A launch that cannot have the
// library's workspace, and is given none, gets the best kernel that needs none.
ngenrs_status ngenrs_gemm_run_with(const struct ngenrs_cache *cache,
                                   const struct ngenrs_gemm_problem *problem,
                                   const struct ngenrs_gemm_call *call,
                                   const struct ngenrs_buffer *a,
                                   const struct ngenrs_buffer *b,
                                   const struct ngenrs_buffer *c,
                                   const struct ngenrs_launch_options *options);

// The size of the workspace that `ngenrs_gemm_run_with` needs for this call, which may be 0. It makes the kernel.
ngenrs_status ngenrs_gemm_workspace_bytes(const struct ngenrs_cache *cache,
                                          const struct ngenrs_gemm_problem *problem,
                                          const struct ngenrs_gemm_call *call,
                                          const struct ngenrs_buffer *a,
                                          const struct ngenrs_buffer *b,
                                          const struct ngenrs_buffer *c,
                                          uint64_t *bytes);

// One subgroup of the target's usual size, with 128 registers.
ngenrs_status ngenrs_ir_default_options(const struct ngenrs_target *target, struct ngenrs_ir_options *options);

ngenrs_status ngenrs_ir_create(const struct ngenrs_target *target,
                               const char *name,
                               const struct ngenrs_ir_options *options,
                               struct ngenrs_ir **ir);

// A builder that holds the kernel of a text, such as `ngenrs_ir_print` gives. An error names its line.
ngenrs_status ngenrs_ir_parse(const struct ngenrs_target *target, const char *kernel_text, struct ngenrs_ir **ir);

void ngenrs_ir_destroy(struct ngenrs_ir *ir);

// The first error, which also becomes `ngenrs_last_error`.
ngenrs_status ngenrs_ir_status(const struct ngenrs_ir *ir);

ngenrs_status ngenrs_ir_get_info(const struct ngenrs_ir *ir, struct ngenrs_ir_info *info);

ngenrs_status ngenrs_ir_get_argument_info(struct ngenrs_ir *ir, uint32_t index, struct ngenrs_ir_argument_info *info);

// The order in which work-groups walk over a problem's dimensions: digits, the fastest first.
ngenrs_status ngenrs_ir_set_walk_order(struct ngenrs_ir *ir, const struct ngenrs_ir_walk_block *blocks, size_t count);

// The next argument: a buffer, as a `u64` address that the caller promises to be a multiple of `alignment`.
struct ngenrs_ir_value ngenrs_ir_pointer_argument(struct ngenrs_ir *ir, const char *name, uint32_t alignment);

// The next argument: a scalar. Of an integer, the caller promises that it is a multiple of `alignment`; else pass 1.
struct ngenrs_ir_value ngenrs_ir_scalar_argument(struct ngenrs_ir *ir,
                                                 const char *name,
                                                 ngenrs_type element_type,
                                                 uint32_t alignment);

// This and the next three are `s32` scalars.
struct ngenrs_ir_value ngenrs_ir_group_id(struct ngenrs_ir *ir, uint32_t axis);

struct ngenrs_ir_value ngenrs_ir_group_count(struct ngenrs_ir *ir, uint32_t axis);

// The work-group's index along a dimension of the walk order.
struct ngenrs_ir_value ngenrs_ir_grid_index(struct ngenrs_ir *ir, uint32_t dimension);

// Within the work-group, counted along x first.
struct ngenrs_ir_value ngenrs_ir_subgroup_id(struct ngenrs_ir *ir);

// Verifies, optimizes and lowers what has been built. This needs no device.
ngenrs_status ngenrs_ir_generate(struct ngenrs_ir *ir, struct ngenrs_binary **binary);

// The kernel's text form, valid until the builder next gives a text.
ngenrs_status ngenrs_ir_print(struct ngenrs_ir *ir, const char **text);

// The Xe assembly or the PTX that the kernel generates, valid until the builder next gives a text.
ngenrs_status ngenrs_ir_listing(struct ngenrs_ir *ir, const char **text);

// On a vector of bools a branch is divergent: its body runs if any element is true, and there variables, memory and
// reductions see only the true elements.
ngenrs_status ngenrs_ir_if(struct ngenrs_ir *ir, struct ngenrs_ir_value condition);

ngenrs_status ngenrs_ir_else(struct ngenrs_ir *ir);

ngenrs_status ngenrs_ir_end_if(struct ngenrs_ir *ir);

// Gives the counter of `for (i = start; i < end; i += step)`, in `s32`. On vectors it is divergent.
struct ngenrs_ir_value ngenrs_ir_for(struct ngenrs_ir *ir,
                                     struct ngenrs_ir_value start,
                                     struct ngenrs_ir_value end,
                                     struct ngenrs_ir_value step);

ngenrs_status ngenrs_ir_end_for(struct ngenrs_ir *ir);

// What follows, up to `ngenrs_ir_do`, computes the condition.
ngenrs_status ngenrs_ir_while(struct ngenrs_ir *ir);

ngenrs_status ngenrs_ir_do(struct ngenrs_ir *ir, struct ngenrs_ir_value condition);

ngenrs_status ngenrs_ir_end_while(struct ngenrs_ir *ir);

struct ngenrs_ir_value ngenrs_ir_eltwise(struct ngenrs_ir *ir,
                                         ngenrs_eltwise function,
                                         struct ngenrs_ir_value x,
                                         float alpha,
                                         float beta);

// The derivative. `x` is the forward input, or for a `_DST` function the forward result.
struct ngenrs_ir_value ngenrs_ir_eltwise_backward(struct ngenrs_ir *ir,
                                                  ngenrs_eltwise function,
                                                  struct ngenrs_ir_value x,
                                                  float alpha,
                                                  float beta);

// The partial result of no terms.
struct ngenrs_ir_value ngenrs_ir_reduction_identity(struct ngenrs_ir *ir, ngenrs_reduction reduction);

// Joins terms to partial results, element by element.
struct ngenrs_ir_value ngenrs_ir_reduction_step(struct ngenrs_ir *ir,
                                                ngenrs_reduction reduction,
                                                struct ngenrs_ir_value partial,
                                                struct ngenrs_ir_value x);

// The scalar result, from partial results of `count` terms in all.
struct ngenrs_ir_value ngenrs_ir_reduction_result(struct ngenrs_ir *ir,
                                                  ngenrs_reduction reduction,
                                                  struct ngenrs_ir_value partial,
                                                  struct ngenrs_ir_value count);

// Applies a chain, which may be null. The inputs are each step's operands in turn, and for a sum the old result.
// They have any type, and are as long as `x` or are scalars.
struct ngenrs_ir_value ngenrs_ir_post_ops(struct ngenrs_ir *ir,
                                          const struct ngenrs_post_ops *post_ops,
                                          struct ngenrs_ir_value x,
                                          const struct ngenrs_ir_value *inputs,
                                          size_t count);

// The address of more shared memory, which follows what has been reserved so far.
struct ngenrs_ir_value ngenrs_ir_reserve_shared(struct ngenrs_ir *ir, uint32_t bytes);

struct ngenrs_ir_value ngenrs_ir_load(struct ngenrs_ir *ir,
                                      ngenrs_type element_type,
                                      uint32_t length,
                                      struct ngenrs_ir_address at);

ngenrs_status ngenrs_ir_store(struct ngenrs_ir *ir, struct ngenrs_ir_address at, struct ngenrs_ir_value x);

// A hint for a power of two of bytes, up to 512, at a block or at each element.
ngenrs_status ngenrs_ir_prefetch(struct ngenrs_ir *ir, struct ngenrs_ir_address at, uint32_t bytes);

// Gives what was there before.
struct ngenrs_ir_value ngenrs_ir_atomic(struct ngenrs_ir *ir,
                                        ngenrs_ir_atomic_op op,
                                        struct ngenrs_ir_address at,
                                        struct ngenrs_ir_value x);

// Stores only where the memory has the expected bits, and gives what was there before.
struct ngenrs_ir_value ngenrs_ir_compare_exchange(struct ngenrs_ir *ir,
                                                  struct ngenrs_ir_address at,
                                                  struct ngenrs_ir_value expected,
                                                  struct ngenrs_ir_value x);

// Makes the whole device see this subgroup's earlier accesses to global memory before its later ones.
ngenrs_status ngenrs_ir_fence(struct ngenrs_ir *ir);

// Waits for all subgroups of the work-group, and for their stores to shared memory.
ngenrs_status ngenrs_ir_barrier(struct ngenrs_ir *ir);

struct ngenrs_ir_view ngenrs_ir_new_view(struct ngenrs_ir *ir, const struct ngenrs_ir_matrix *matrix);

// Its contents are undefined, also at each turn of a loop that contains all its uses.
struct ngenrs_ir_tile ngenrs_ir_new_tile(struct ngenrs_ir *ir,
                                         ngenrs_type element_type,
                                         struct ngenrs_ir_layout layout);

// One of equal pieces of a tile, on the same registers.
struct ngenrs_ir_tile ngenrs_ir_tile_part(struct ngenrs_ir *ir,
                                          struct ngenrs_ir_tile whole,
                                          uint32_t row,
                                          uint32_t col,
                                          uint32_t rows,
                                          uint32_t cols);

ngenrs_type ngenrs_ir_tile_type(struct ngenrs_ir *ir, struct ngenrs_ir_tile tile);

struct ngenrs_ir_multiplier ngenrs_ir_get_multiplier(struct ngenrs_ir *ir, ngenrs_type element_type);

// The layouts in which a product of matrices of this type moves no registers.
struct ngenrs_ir_product ngenrs_ir_product_layouts(struct ngenrs_ir *ir,
                                                   ngenrs_type element_type,
                                                   uint32_t m,
                                                   uint32_t n,
                                                   uint32_t k);

// Elements outside the view read as zero.
ngenrs_status ngenrs_ir_load_tile(struct ngenrs_ir *ir, struct ngenrs_ir_tile dst, struct ngenrs_ir_place at);

// A new tile of this type and layout, loaded in the layout that suits the target's messages and then converted.
struct ngenrs_ir_tile ngenrs_ir_load_as(struct ngenrs_ir *ir,
                                        struct ngenrs_ir_place at,
                                        ngenrs_type element_type,
                                        struct ngenrs_ir_layout layout);

// Elements outside the view are not written.
ngenrs_status ngenrs_ir_store_tile(struct ngenrs_ir *ir, struct ngenrs_ir_place at, struct ngenrs_ir_tile src);

ngenrs_status ngenrs_ir_prefetch_tile(struct ngenrs_ir *ir, struct ngenrs_ir_place at, uint32_t rows, uint32_t cols);

ngenrs_status ngenrs_ir_fill(struct ngenrs_ir *ir, struct ngenrs_ir_tile dst, struct ngenrs_ir_value x);

// Changes layout, and type as `ngenrs_ir_saturate` does. An axis along which `src` has one element is repeated.
ngenrs_status ngenrs_ir_reorder(struct ngenrs_ir *ir, struct ngenrs_ir_tile dst, struct ngenrs_ir_tile src);

// Element-wise, on one type and one layout.
ngenrs_status ngenrs_ir_map(struct ngenrs_ir *ir,
                            struct ngenrs_ir_tile dst,
                            ngenrs_ir_binary_op op,
                            struct ngenrs_ir_tile x,
                            struct ngenrs_ir_tile y);

// Combines along each axis where `dst` has one element, by an operation that commutes.
ngenrs_status ngenrs_ir_reduce_tile(struct ngenrs_ir *ir,
                                    struct ngenrs_ir_tile dst,
                                    ngenrs_ir_binary_op op,
                                    struct ngenrs_ir_tile src);

// `acc += x * y` as matrices, in `f32` or `s32`: on DPAS or tensor cores where the target has them for the type.
ngenrs_status ngenrs_ir_multiply(struct ngenrs_ir *ir,
                                 struct ngenrs_ir_tile acc,
                                 struct ngenrs_ir_tile x,
                                 struct ngenrs_ir_tile y);

// Cuts a tile into runs of at most `longest` slots. Gives their number, and writes the first `capacity`.
size_t ngenrs_ir_tile_runs(struct ngenrs_ir *ir,
                           struct ngenrs_ir_tile tile,
                           uint32_t longest,
                           struct ngenrs_ir_run *runs,
                           size_t capacity);

struct ngenrs_ir_value ngenrs_ir_read_tile(struct ngenrs_ir *ir, struct ngenrs_ir_tile src, struct ngenrs_ir_run run);

ngenrs_status ngenrs_ir_write_tile(struct ngenrs_ir *ir,
                                   struct ngenrs_ir_tile dst,
                                   uint32_t slot,
                                   struct ngenrs_ir_value x);

// The row (on axis 0) or the column (1) of each of a run's elements; a scalar if they share it.
struct ngenrs_ir_value ngenrs_ir_run_positions(struct ngenrs_ir *ir,
                                               struct ngenrs_ir_tile tile,
                                               struct ngenrs_ir_run run,
                                               uint32_t axis);

// `NGENRS_TYPE_NONE` after an error.
ngenrs_type ngenrs_ir_type_of(struct ngenrs_ir *ir, struct ngenrs_ir_value x);

// 1 for a scalar, and 0 after an error.
uint32_t ngenrs_ir_length_of(struct ngenrs_ir *ir, struct ngenrs_ir_value x);

// A constant of any type. It wraps to an integer type, and rounds to a float.
struct ngenrs_ir_value ngenrs_ir_integer(struct ngenrs_ir *ir, ngenrs_type element_type, int64_t number);

// A constant of a float type. For any other type it is an `f32`.
struct ngenrs_ir_value ngenrs_ir_real(struct ngenrs_ir *ir, ngenrs_type element_type, float number);

// A constant of type `f64`.
struct ngenrs_ir_value ngenrs_ir_double(struct ngenrs_ir *ir, double number);

// 0, 1, 2 and so on, in `s32`.
struct ngenrs_ir_value ngenrs_ir_iota(struct ngenrs_ir *ir, uint32_t length);

struct ngenrs_ir_value ngenrs_ir_broadcast(struct ngenrs_ir *ir, struct ngenrs_ir_value x, uint32_t length);

struct ngenrs_ir_value ngenrs_ir_unary(struct ngenrs_ir *ir, ngenrs_ir_unary_op op, struct ngenrs_ir_value x);

// The operands have one type.
struct ngenrs_ir_value ngenrs_ir_binary(struct ngenrs_ir *ir,
                                        ngenrs_ir_binary_op op,
                                        struct ngenrs_ir_value x,
                                        struct ngenrs_ir_value y);

// Gives bools.
struct ngenrs_ir_value ngenrs_ir_compare(struct ngenrs_ir *ir,
                                         ngenrs_ir_comparison op,
                                         struct ngenrs_ir_value x,
                                         struct ngenrs_ir_value y);

// `x * y + z` in floats, rounded once.
struct ngenrs_ir_value ngenrs_ir_fma(struct ngenrs_ir *ir,
                                     struct ngenrs_ir_value x,
                                     struct ngenrs_ir_value y,
                                     struct ngenrs_ir_value z);

// `mask ? x : y`
struct ngenrs_ir_value ngenrs_ir_select(struct ngenrs_ir *ir,
                                        struct ngenrs_ir_value mask,
                                        struct ngenrs_ir_value x,
                                        struct ngenrs_ir_value y);

// As in C: between integers it wraps, and from a float to an integer it goes toward zero (and saturates).
struct ngenrs_ir_value ngenrs_ir_cast(struct ngenrs_ir *ir, ngenrs_type element_type, struct ngenrs_ir_value x);

// The nearest value of another type, with ties to even. NaN gives the integer 0.
struct ngenrs_ir_value ngenrs_ir_saturate(struct ngenrs_ir *ir, ngenrs_type element_type, struct ngenrs_ir_value x);

struct ngenrs_ir_value ngenrs_ir_bitcast(struct ngenrs_ir *ir, ngenrs_type element_type, struct ngenrs_ir_value x);

// Picks elements of `x` followed by `y`.
struct ngenrs_ir_value ngenrs_ir_permute(struct ngenrs_ir *ir,
                                         struct ngenrs_ir_value x,
                                         struct ngenrs_ir_value y,
                                         const uint32_t *indices,
                                         size_t count);

struct ngenrs_ir_value ngenrs_ir_slice(struct ngenrs_ir *ir, struct ngenrs_ir_value x, uint32_t first, uint32_t length);

// Picks elements by `s32` indices, which are taken modulo the length.
struct ngenrs_ir_value ngenrs_ir_shuffle(struct ngenrs_ir *ir,
                                         struct ngenrs_ir_value x,
                                         struct ngenrs_ir_value indices);

// Combines the elements into a scalar, by an operation that commutes.
struct ngenrs_ir_value ngenrs_ir_reduce(struct ngenrs_ir *ir, ngenrs_ir_binary_op op, struct ngenrs_ir_value x);

// It keeps the type and the length of its first value.
struct ngenrs_ir_variable ngenrs_ir_new_variable(struct ngenrs_ir *ir, struct ngenrs_ir_value first);

struct ngenrs_ir_value ngenrs_ir_read(struct ngenrs_ir *ir, struct ngenrs_ir_variable variable);

ngenrs_status ngenrs_ir_assign(struct ngenrs_ir *ir, struct ngenrs_ir_variable variable, struct ngenrs_ir_value x);

// Generates a finalized desc's kernel. This needs no device.
ngenrs_status ngenrs_gemm_generate(const struct ngenrs_gemm_desc *desc, struct ngenrs_binary **binary);

ngenrs_status ngenrs_binary_get_info(const struct ngenrs_binary *binary, struct ngenrs_binary_info *info);

void ngenrs_binary_destroy(struct ngenrs_binary *binary);

// Generates a finalized desc's kernel and loads it, unless `cache` has it. `cache` may be null.
ngenrs_status ngenrs_make_kernel(const struct ngenrs_device *device,
                                 const struct ngenrs_gemm_desc *desc,
                                 const struct ngenrs_cache *cache,
                                 struct ngenrs_kernel **kernel);

// Loads any binary, for `ngenrs_kernel_enqueue`. The binary may then be destroyed.
ngenrs_status ngenrs_kernel_from_binary(const struct ngenrs_device *device,
                                        const struct ngenrs_binary *binary,
                                        struct ngenrs_kernel **kernel);

ngenrs_status ngenrs_kernel_binary(const struct ngenrs_kernel *kernel, struct ngenrs_binary_info *info);

// A new `cl_kernel`, which the caller releases. Setting its arguments disturbs no other launch.
ngenrs_status ngenrs_kernel_create_cl_kernel(const struct ngenrs_kernel *kernel, struct _cl_kernel **opencl_kernel);

// Enqueues the kernel on a GPU; on the simulator, runs it.
ngenrs_status ngenrs_kernel_launch(const struct ngenrs_kernel *kernel,
                                   const struct ngenrs_gemm_call *call,
                                   const struct ngenrs_buffer *a,
                                   const struct ngenrs_buffer *b,
                                   const struct ngenrs_buffer *c);

// As `ngenrs_kernel_launch`, on any queue, with events, and in the caller's workspace.
ngenrs_status ngenrs_kernel_launch_with(const struct ngenrs_kernel *kernel,
                                        const struct ngenrs_gemm_call *call,
                                        const struct ngenrs_buffer *a,
                                        const struct ngenrs_buffer *b,
                                        const struct ngenrs_buffer *c,
                                        const struct ngenrs_launch_options *options);

// Runs the kernel alone on a GPU, and gives the time from its start to its end by the GPU's clock.
ngenrs_status ngenrs_kernel_time(const struct ngenrs_kernel *kernel,
                                 const struct ngenrs_gemm_call *call,
                                 const struct ngenrs_buffer *a,
                                 const struct ngenrs_buffer *b,
                                 const struct ngenrs_buffer *c,
                                 double *seconds);

// The kernel's launches need not have ended.
void ngenrs_kernel_destroy(struct ngenrs_kernel *kernel);

// On a GPU it is shared virtual memory.
ngenrs_status ngenrs_debug_memory_create(const struct ngenrs_device *device, struct ngenrs_debug_memory **memory);

// Its first byte, or null for null.
void *ngenrs_debug_memory_data(const struct ngenrs_debug_memory *memory);

void ngenrs_debug_memory_destroy(struct ngenrs_debug_memory *memory);

// Enqueues `global` work-items in groups of `local`, each three sizes, on a GPU; on the simulator, runs them.
ngenrs_status ngenrs_kernel_enqueue(const struct ngenrs_kernel *kernel,
                                    const size_t *global,
                                    const size_t *local,
                                    const struct ngenrs_arg *arguments,
                                    size_t count);

// As `ngenrs_kernel_enqueue`, on any queue and with events.
ngenrs_status ngenrs_kernel_enqueue_with(const struct ngenrs_kernel *kernel,
                                         const size_t *global,
                                         const size_t *local,
                                         const struct ngenrs_arg *arguments,
                                         size_t count,
                                         const struct ngenrs_launch_options *options);

// From now on messages go to `callback`. With null, as at first, only `NGENRS_VERBOSE` writes them, to standard error.
//
// The earlier callback is not running when this returns, so a callback must not call this or `ngenrs_set_log_level`.
void ngenrs_set_log_callback(ngenrs_log_callback callback, void *context);

// Until this is called, the callback's level is the value of `NGENRS_VERBOSE`.
ngenrs_status ngenrs_set_log_level(ngenrs_log_level level);

// The call that packs `batch` matrices of this shape, with no gaps and no offsets. Each packed matrix then takes
// `batch_strides[1]` elements. A packed C is laid out as an A of its shape, or if it is `NGENRS_PACKED_COLS`, as a B.
ngenrs_status ngenrs_gemm_pack_dense_call(const struct ngenrs_pack *pack,
                                          int64_t rows,
                                          int64_t cols,
                                          int64_t batch,
                                          struct ngenrs_pack_call *call);

// Packs `source` on the cache's device. `sums` is null unless the pack has them, and `options` may be.
// On a GPU it returns once the kernel is enqueued.
ngenrs_status ngenrs_gemm_pack(const struct ngenrs_cache *cache,
                               const struct ngenrs_pack *pack,
                               const struct ngenrs_pack_call *call,
                               const struct ngenrs_buffer *source,
                               const struct ngenrs_buffer *packed,
                               const struct ngenrs_buffer *sums,
                               const struct ngenrs_launch_options *options);

// Generates a packing kernel, for callers who enqueue it themselves. This needs no device.
ngenrs_status ngenrs_gemm_pack_generate(const struct ngenrs_target *target,
                                        const struct ngenrs_pack *pack,
                                        struct ngenrs_binary **binary);

// Checks `call` against that kernel and `buffers`, and gives its arguments and ranges. The buffers are those of the
// source, the packed matrix and, if there are any, the sums.
ngenrs_status ngenrs_gemm_pack_plan(const struct ngenrs_target *target,
                                    const struct ngenrs_pack *pack,
                                    const struct ngenrs_pack_call *call,
                                    const struct ngenrs_buffer_extent *buffers,
                                    struct ngenrs_launch_plan *plan);

// The unrolls of the first entry that `ngenrs_gemm_select` gives for the same arguments.
ngenrs_status ngenrs_gemm_systolic_choose_unrolls(const struct ngenrs_target *target,
                                                  const struct ngenrs_gemm_problem *problem,
                                                  const struct ngenrs_gemm_call *call,
                                                  int64_t batch,
                                                  struct ngenrs_gemm_unrolls *unrolls);

// As `ngenrs_gemm_select` for a problem whose A or B is packed, but the one entry is the best that has these unrolls.
ngenrs_status ngenrs_gemm_systolic_select(const struct ngenrs_target *target,
                                          const struct ngenrs_gemm_problem *problem,
                                          const struct ngenrs_gemm_call *call,
                                          int64_t batch,
                                          const struct ngenrs_gemm_unrolls *unrolls,
                                          struct ngenrs_gemm_entries **entries);

// No kernel needs k to be split between launches. If a caller does split it, parts shorter than this lose speed.
ngenrs_status ngenrs_gemm_systolic_min_block_k(ngenrs_type element_type, int64_t *k);

// Checks `call` against the kernel and `buffers`, and gives its arguments and ranges. The buffers are those of A, B
// and C, then one for each of the call's `post_arguments`, then one for each of its `sides`. That of a host scalar
// is not looked at.
ngenrs_status ngenrs_gemm_desc_plan(const struct ngenrs_gemm_desc *desc,
                                    const struct ngenrs_gemm_call *call,
                                    const struct ngenrs_buffer_extent *buffers,
                                    struct ngenrs_launch_plan *plan);

// A copy of `original`, or an empty chain if that is null.
ngenrs_status ngenrs_post_ops_create(const struct ngenrs_post_ops *original, struct ngenrs_post_ops **post_ops);

// Appends `x = scale * function(x)`.
ngenrs_status ngenrs_post_ops_append_eltwise(struct ngenrs_post_ops *post_ops,
                                             ngenrs_eltwise function,
                                             float alpha,
                                             float beta,
                                             float scale);

// Appends `x += scale * (old C - zero_point)`. The old bits are read as `old_type`, unless it is `NGENRS_TYPE_NONE`.
ngenrs_status ngenrs_post_ops_append_sum(struct ngenrs_post_ops *post_ops,
                                         float scale,
                                         int32_t zero_point,
                                         ngenrs_type old_type);

// Appends `x = op(x, operand)`.
ngenrs_status ngenrs_post_ops_append_binary(struct ngenrs_post_ops *post_ops,
                                            ngenrs_binary_op op,
                                            const struct ngenrs_post_operand *operand);

// Appends `x = condition != 0 ? x : operand`. A launch gives the operand, then the condition.
ngenrs_status ngenrs_post_ops_append_select(struct ngenrs_post_ops *post_ops,
                                            const struct ngenrs_post_operand *operand,
                                            const struct ngenrs_post_operand *condition);

ngenrs_status ngenrs_post_ops_length(const struct ngenrs_post_ops *post_ops, size_t *length);

void ngenrs_post_ops_destroy(struct ngenrs_post_ops *post_ops);

// Ranks strategies for the sizes and strides of `call`, any of which may be `NGENRS_UNKNOWN`.
//
// If the call's own `batch` is all zeros, `batch` is the number of products, and their strides are taken to be as
// aligned as the problem says.
ngenrs_status ngenrs_gemm_select(const struct ngenrs_target *target,
                                 const struct ngenrs_gemm_problem *problem,
                                 const struct ngenrs_gemm_call *call,
                                 int64_t batch,
                                 struct ngenrs_gemm_entries **entries);

// At least 1.
ngenrs_status ngenrs_gemm_entries_count(const struct ngenrs_gemm_entries *entries, size_t *count);

// The entry is valid as long as `entries`.
ngenrs_status ngenrs_gemm_entries_get(const struct ngenrs_gemm_entries *entries,
                                      size_t index,
                                      const struct ngenrs_gemm_entry **entry);

ngenrs_status ngenrs_gemm_entry_strategy(const struct ngenrs_gemm_entry *entry, struct ngenrs_gemm_strategy *strategy);

void ngenrs_gemm_entries_destroy(struct ngenrs_gemm_entries *entries);

// The target of a product such as "pvc" or "h100", or the usual one of a generation such as "xe2" or "hopper".
ngenrs_status ngenrs_target_from_name(const char *name, struct ngenrs_target *target);

// The usual product of a generation.
ngenrs_status ngenrs_target_from_arch(ngenrs_arch arch, struct ngenrs_target *target);

// The Intel GPU of Level Zero's `ze_device_ip_version_ext_t::ipVersion`, for callers who load binaries themselves.
ngenrs_status ngenrs_target_from_ip_version(uint32_t ip_version,
                                            uint32_t eu_count,
                                            uint32_t is_integrated,
                                            struct ngenrs_target *target);

// Reads the file, if there is one. One that is corrupt or for another device is refused.
ngenrs_status ngenrs_tuning_open(const struct ngenrs_device *device,
                                 const char *tuning_file,
                                 struct ngenrs_tuning **tuning);

// Times the selector's first `candidates` kernels (0 stands for 8) on a call as `ngenrs_gemm_run` takes it, and saves
// the winner in the file. A call that the file has already returns at once, so a loop of these can be resumed.
//
// The inputs should hold realistic values. The outputs hold what they did before when it returns. `result` may be null.
ngenrs_status ngenrs_tuning_tune(struct ngenrs_tuning *tuning,
                                 const struct ngenrs_gemm_problem *problem,
                                 const struct ngenrs_gemm_call *call,
                                 const struct ngenrs_buffer *a,
                                 const struct ngenrs_buffer *b,
                                 const struct ngenrs_buffer *c,
                                 size_t candidates,
                                 struct ngenrs_tuning_result *result);

// How many problems the tuning has.
ngenrs_status ngenrs_tuning_count(const struct ngenrs_tuning *tuning, size_t *count);

// For a caller with no cache: the finalized desc of the winner, or null if there is none that this release can use.
//
// `problem` and `call` are as `ngenrs_gemm_form_create` simplified them, with the alignments of the call.
ngenrs_status ngenrs_tuning_find(const struct ngenrs_tuning *tuning,
                                 const struct ngenrs_gemm_problem *problem,
                                 const struct ngenrs_gemm_call *call,
                                 struct ngenrs_gemm_desc **desc);

void ngenrs_tuning_destroy(struct ngenrs_tuning *tuning);

// From now on, the cache uses the file's winners in place of the selector's choices. A file that is missing, corrupt
// or for another device is refused, and the cache stays as it was.
ngenrs_status ngenrs_cache_load_tuning(const struct ngenrs_cache *cache, const char *tuning_file);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* NGENRS_NGENRS_H */
