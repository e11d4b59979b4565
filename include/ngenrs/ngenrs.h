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

#define NGENRS_MAX_ARGUMENTS 64

// What a `cl_command_queue` points to.
typedef struct _cl_command_queue _cl_command_queue;

// What a `cl_context` points to. This header needs no OpenCL header.
typedef struct _cl_context _cl_context;

// What a `cl_device_id` points to.
typedef struct _cl_device_id _cl_device_id;

// What a `cl_kernel` points to.
typedef struct _cl_kernel _cl_kernel;

// What a `cl_mem` points to.
typedef struct _cl_mem _cl_mem;

// A generated kernel that is on no device.
typedef struct ngenrs_binary ngenrs_binary;

// Memory on a device.
typedef struct ngenrs_buffer ngenrs_buffer;

// One device's kernels, kept up to a bound.
typedef struct ngenrs_cache ngenrs_cache;

// Where kernels run.
typedef struct ngenrs_device ngenrs_device;

// All that decides a kernel's bytes. Give it an entry or a strategy, then finalize it.
typedef struct ngenrs_gemm_desc ngenrs_gemm_desc;

// Strategies for one problem, the most promising first. The last fits any register file.
typedef struct ngenrs_gemm_entries ngenrs_gemm_entries;

// One strategy of a selection.
typedef struct ngenrs_gemm_entry ngenrs_gemm_entry;

// A kernel that is loaded on a device.
typedef struct ngenrs_kernel ngenrs_kernel;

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
    // The middle number of an Intel GPU's IP version. 0 stands for that of `arch`'s usual product.
    uint32_t release;
} ngenrs_target;

// An element type. Those from `NGENRS_TYPE_F64` on are refused by name.
typedef uint32_t ngenrs_type;

// How a matrix lies in memory. The first two have CBLAS's values; the packed ones are refused by name.
typedef uint32_t ngenrs_order;

// A (m x k), B (k x n) or C (m x n).
typedef struct ngenrs_operand {
    // In memory.
    ngenrs_type element_type;
    ngenrs_order order;
    // A power of two that divides the first element's address, in bytes. 0 stands for the start of a device buffer.
    uint32_t alignment;
    // What A or B is multiplied in, or C is summed in. `NGENRS_TYPE_NONE` leaves it to the library.
    ngenrs_type compute_type;
} ngenrs_operand;

// What a kernel knows of alpha or beta. A pointer is refused by name.
typedef uint32_t ngenrs_scalar;

// Flags. Every kernel is strict and deterministic; the other modes would change results, and are refused by name.
typedef uint32_t ngenrs_mode;

// The part of `C = alpha * A x B + beta * C` that is compiled into a kernel.
typedef struct ngenrs_gemm_problem {
    size_t struct_size;
    struct ngenrs_operand a;
    struct ngenrs_operand b;
    struct ngenrs_operand c;
    ngenrs_scalar alpha;
    ngenrs_scalar beta;
    ngenrs_mode mode;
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

// Whether a buffer holds an operand or its transpose, with CBLAS's values.
typedef uint32_t ngenrs_transpose;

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

// The part that may change from launch to launch. Leading dimensions and offsets count elements.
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
} ngenrs_gemm_call;

// What the plan must know of one of the caller's buffers.
typedef struct ngenrs_buffer_extent {
    uint64_t bytes;
    // A power of two that divides the buffer's address: 64 for one that OpenCL allocated.
    uint32_t alignment;
} ngenrs_buffer_extent;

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

#define NGENRS_SCALAR_POINTER 3

#define NGENRS_MODE_DEFAULT 0

#define NGENRS_MODE_TF32 1

#define NGENRS_MODE_BF16X1 2

#define NGENRS_MODE_F16X1 4

#define NGENRS_MODE_W_DECOMP 8

#define NGENRS_MODE_RELAXED_ACC 16

#define NGENRS_MODE_STRICT 32

#define NGENRS_MODE_DETERMINISTIC 32768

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

// Intel's ELF container of Xe machine code.
#define NGENRS_FORMAT_ZEBIN 1

// Text with no terminating zero, which NVIDIA's driver compiles.
#define NGENRS_FORMAT_PTX 2

// The first `size` bytes of the argument's `value`.
#define NGENRS_ARGUMENT_VALUE 0

#define NGENRS_ARGUMENT_A 1

#define NGENRS_ARGUMENT_B 2

#define NGENRS_ARGUMENT_C 3

// A buffer of the driver info's `workspace_bytes`, which no other running launch uses. It may hold anything.
#define NGENRS_ARGUMENT_WORKSPACE 4

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// The cause of this thread's latest failure, valid until its next one. Never null.
const char *ngenrs_last_error(void);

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

// Waits for earlier launches, then copies from byte `offset` into `data`, which may be null if `bytes` is 0.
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

// The problem, with its alignments and compute types filled in.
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

// The caller's OpenCL objects, which are retained. The queue must be in-order.
ngenrs_status ngenrs_device_from_opencl(struct _cl_context *context,
                                        struct _cl_device_id *device_id,
                                        struct _cl_command_queue *queue,
                                        struct ngenrs_device **device);

// How many devices "opencl:N" can name, refused ones included. With no OpenCL library there are none.
ngenrs_status ngenrs_opencl_device_count(size_t *count);

ngenrs_status ngenrs_device_get_info(const struct ngenrs_device *device, struct ngenrs_device_info *info);

ngenrs_status ngenrs_device_target(const struct ngenrs_device *device, struct ngenrs_target *target);

// Waits for every launch so far.
ngenrs_status ngenrs_device_finish(const struct ngenrs_device *device);

// Buffers, kernels and caches of the device stay usable.
void ngenrs_device_destroy(struct ngenrs_device *device);

// The bytes of one element, or 0 if the type is unknown or not supported.
size_t ngenrs_type_size(ngenrs_type element_type);

// A cache that keeps at most `capacity` kernels, from 2 to 65536.
ngenrs_status ngenrs_cache_create(const struct ngenrs_device *device, size_t capacity, struct ngenrs_cache **cache);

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

// Generates a finalized desc's kernel. This needs no device.
ngenrs_status ngenrs_gemm_generate(const struct ngenrs_gemm_desc *desc, struct ngenrs_binary **binary);

ngenrs_status ngenrs_binary_get_info(const struct ngenrs_binary *binary, struct ngenrs_binary_info *info);

void ngenrs_binary_destroy(struct ngenrs_binary *binary);

// Generates a finalized desc's kernel and loads it, unless `cache` has it. `cache` may be null.
ngenrs_status ngenrs_make_kernel(const struct ngenrs_device *device,
                                 const struct ngenrs_gemm_desc *desc,
                                 const struct ngenrs_cache *cache,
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

// Runs the kernel alone on a GPU, and gives the time from its start to its end by the GPU's clock.
ngenrs_status ngenrs_kernel_time(const struct ngenrs_kernel *kernel,
                                 const struct ngenrs_gemm_call *call,
                                 const struct ngenrs_buffer *a,
                                 const struct ngenrs_buffer *b,
                                 const struct ngenrs_buffer *c,
                                 double *seconds);

// The kernel's launches need not have ended.
void ngenrs_kernel_destroy(struct ngenrs_kernel *kernel);

// Checks `call` against the kernel and the three `buffers` of A, B and C, and gives its arguments and ranges.
ngenrs_status ngenrs_gemm_desc_plan(const struct ngenrs_gemm_desc *desc,
                                    const struct ngenrs_gemm_call *call,
                                    const struct ngenrs_buffer_extent *buffers,
                                    struct ngenrs_launch_plan *plan);

// Ranks strategies for the sizes and leading dimensions of `call`. A `batch` above 1 is refused.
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

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* NGENRS_NGENRS_H */
