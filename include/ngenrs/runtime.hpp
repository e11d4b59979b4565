// Statuses, engines, buffers, kernels and caches. Copies of an object share one handle.

#ifndef NGENRS_RUNTIME_HPP
#define NGENRS_RUNTIME_HPP

#include "ngenrs/ngenrs.h"

#include <memory>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

namespace ngenrs {

using dim_t = int64_t;
/// In a selection, a size or a stride that only the launch will know.
constexpr dim_t runtime_dim_val = NGENRS_UNKNOWN;

namespace status {
enum status_t : ngenrs_status {
    success = NGENRS_SUCCESS,
    invalid_arguments = NGENRS_INVALID_ARGUMENT,
    unimplemented = NGENRS_UNSUPPORTED,
    out_of_registers = NGENRS_OUT_OF_REGISTERS,
    out_of_memory = NGENRS_OUT_OF_MEMORY,
    runtime_error = NGENRS_RUNTIME_ERROR,
    kernel_fault = NGENRS_KERNEL_FAULT,
    internal_error = NGENRS_INTERNAL_ERROR,
};
} // namespace status
using status::status_t;

namespace data_type {
enum data_type_t : ngenrs_type {
    undef = NGENRS_TYPE_NONE,
    f64 = NGENRS_TYPE_F64,
    f32 = NGENRS_TYPE_F32,
    f16 = NGENRS_TYPE_F16,
    bf16 = NGENRS_TYPE_BF16,
    f8_e5m2 = NGENRS_TYPE_F8_E5M2,
    f8_e4m3 = NGENRS_TYPE_F8_E4M3,
    e8m0 = NGENRS_TYPE_E8M0,
    f4_e2m1 = NGENRS_TYPE_F4_E2M1,
    f4_e3m0 = NGENRS_TYPE_F4_E3M0,
    s32 = NGENRS_TYPE_S32,
    s8 = NGENRS_TYPE_S8,
    u8 = NGENRS_TYPE_U8,
    s4 = NGENRS_TYPE_S4,
    u4 = NGENRS_TYPE_U4,
};
} // namespace data_type
using data_type::data_type_t;

/// The cause of this thread's latest failure.
inline std::string last_error() { return ngenrs_last_error(); }

class error : public std::runtime_error {
public:
    error(status_t status, const char *message) : std::runtime_error(message), status_(status) {}
    status_t status() const { return status_; }

private:
    status_t status_;
};

/// Apart from `check`, which a kernel's every instruction calls.
[[noreturn, gnu::noinline, gnu::cold]] inline void throw_last_error(ngenrs_status result) {
    throw error(status_t(result), ngenrs_last_error());
}

/// Throws a failure with its message.
inline void check(ngenrs_status result) {
    if (result != NGENRS_SUCCESS) throw_last_error(result);
}

/// A C struct with its `struct_size` set and all else zero.
template <typename Struct>
Struct sized() {
    Struct value {};
    value.struct_size = sizeof(Struct);
    return value;
}

namespace detail {

/// For a failure that a header finds itself.
[[noreturn]] inline void refuse(status_t status, const char *message) {
    ngenrs_set_last_error(message);
    throw error(status, message);
}

/// For methods that mirror oneDNN's, which return a status where others throw.
template <typename Body>
status_t caught(Body body) {
    try {
        return body();
    } catch (const error &failure) { return failure.status(); }
}

/// The struct that `getter` fills.
template <typename Struct, typename Getter, typename... Args>
Struct filled(Getter getter, Args... args) {
    auto value = sized<Struct>();
    check(getter(args..., &value));
    return value;
}

template <typename Object, void (*destroy)(Object *)>
class handle_t {
public:
    /// The C handle, which this object keeps.
    Object *get() const { return object_.get(); }
    explicit operator bool() const { return bool(object_); }

    /// Takes the handle that `creator` makes. A failure leaves this object as it was.
    template <typename Creator, typename... Args>
    status_t create(Creator creator, Args... args) {
        Object *object = nullptr;
        const auto result = status_t(creator(args..., &object));
        if (result == status::success) object_.reset(object, destroy);
        return result;
    }

private:
    std::shared_ptr<Object> object_;
};

} // namespace detail

namespace compute {

enum class gpu_arch_t : ngenrs_arch {
    unknown = NGENRS_ARCH_UNKNOWN,
    gen9 = NGENRS_ARCH_GEN9,
    gen11 = NGENRS_ARCH_GEN11,
    xe_lp = NGENRS_ARCH_XE_LP,
    xe_hp = NGENRS_ARCH_XE_HP,
    xe_hpg = NGENRS_ARCH_XE_HPG,
    xe_hpc = NGENRS_ARCH_XE_HPC,
    xe2 = NGENRS_ARCH_XE2,
    xe3 = NGENRS_ARCH_XE3,
    xe3p_35_10 = NGENRS_ARCH_XE3P_35_10,
    xe3p_35_11 = NGENRS_ARCH_XE3P_35_11,
    xe3p_35_unknown = NGENRS_ARCH_XE3P_35_UNKNOWN,
    hopper = NGENRS_ARCH_HOPPER,
};

enum class scalar_type_t : ngenrs_type {
    undef = NGENRS_TYPE_NONE,
    _double = NGENRS_TYPE_F64,
    _float = NGENRS_TYPE_F32,
    _half = NGENRS_TYPE_F16,
    _bfloat16 = NGENRS_TYPE_BF16,
    _int = NGENRS_TYPE_S32,
    _char = NGENRS_TYPE_S8,
    _uchar = NGENRS_TYPE_U8,
};

/// What kernels are generated for.
class device_info_t {
public:
    explicit device_info_t(const ngenrs_target &target = sized<ngenrs_target>()) : target_(target) {}
    /// A product or generation, such as "pvc" or "xe2". This needs no device.
    explicit device_info_t(const std::string &name)
        : target_(detail::filled<ngenrs_target>(ngenrs_target_from_name, name.c_str())) {}

    gpu_arch_t gpu_arch() const { return gpu_arch_t(target_.arch); }
    int stepping_id() const { return target_.stepping; }
    int eu_count() const { return target_.eu_count; }
    bool mayiuse_systolic() const { return target_.has_systolic != 0; }
    bool is_integrated() const { return target_.is_integrated != 0; }
    bool is_efficient_64bit() const { return is_xe3p() && !target_.has_legacy_addressing; }
    /// The same GPU, with Xe3P's 64-bit addressing on or off. No other generation has it.
    device_info_t with_efficient_64bit(bool is_on) const {
        device_info_t changed = *this;
        changed.target_.has_legacy_addressing = is_xe3p() && !is_on;
        return changed;
    }
    size_t icache_size() const {
        size_t bytes = 0;
        check(ngenrs_target_icache_bytes(&target_, &bytes));
        return bytes;
    }
    const ngenrs_target &target() const { return target_; }

private:
    bool is_xe3p() const { return gpu_arch() >= gpu_arch_t::xe3p_35_10 && gpu_arch() <= gpu_arch_t::xe3p_35_unknown; }

    ngenrs_target target_;
};

} // namespace compute

/// A device: the simulator, or a GPU with its context and queue.
class engine_t : public detail::handle_t<ngenrs_device, ngenrs_device_destroy> {
public:
    /// "sim:ARCH" or "opencl:N".
    explicit engine_t(const std::string &name = "sim:xe2") : engine_t(opening {}, ngenrs_device_create, name.c_str()) {}
    /// The caller's OpenCL objects, which are retained. With no queue, the engine gets an in-order one of its own.
    engine_t(_cl_context *context, _cl_device_id *device, _cl_command_queue *queue = nullptr)
        : engine_t(opening {}, ngenrs_device_from_opencl, context, device, queue) {}

    /// The first supported GPU, or else the simulator.
    static engine_t best() { return engine_t(opening {}, ngenrs_device_create_best); }
    static engine_t simulator(const compute::device_info_t &info) {
        return engine_t(opening {}, ngenrs_device_create_simulator, &info.target());
    }

    const compute::device_info_t *device_info() const { return &info_; }
    std::string name() const { return detail::filled<ngenrs_device_info>(ngenrs_device_get_info, get()).name; }
    bool is_simulator() const {
        return detail::filled<ngenrs_device_info>(ngenrs_device_get_info, get()).is_simulator != 0;
    }
    void finish() const { check(ngenrs_device_finish(get())); }

private:
    struct opening {};

    template <typename... Args>
    explicit engine_t(opening, Args... args) {
        check(create(args...));
        info_ = compute::device_info_t(detail::filled<ngenrs_target>(ngenrs_device_target, get()));
    }

    compute::device_info_t info_;
};

class buffer_t : public detail::handle_t<ngenrs_buffer, ngenrs_buffer_destroy> {
public:
    buffer_t() = default;
    /// With unspecified contents.
    buffer_t(const engine_t &engine, size_t bytes) { check(create(ngenrs_buffer_create, engine.get(), bytes)); }
    /// With a copy of `values`.
    template <typename T>
    buffer_t(const engine_t &engine, const std::vector<T> &values) : buffer_t(engine, values.size() * sizeof(T)) {
        write(values);
    }

    /// The caller's OpenCL buffer, which is retained.
    static buffer_t from_cl_mem(const engine_t &engine, _cl_mem *memory) {
        return made(ngenrs_buffer_from_cl_mem, engine.get(), memory);
    }
    /// Any part of one of the caller's SVM allocations, which must outlive the buffer's launches.
    static buffer_t from_svm(const engine_t &engine, void *memory, size_t bytes) {
        return made(ngenrs_buffer_from_svm, engine.get(), memory, bytes);
    }
    /// Likewise, of an allocation of Intel's unified shared memory.
    static buffer_t from_usm(const engine_t &engine, void *memory, size_t bytes) {
        return made(ngenrs_buffer_from_usm, engine.get(), memory, bytes);
    }
    /// The caller's memory, in which the simulator works directly.
    static buffer_t from_host(const engine_t &engine, void *memory, size_t bytes) {
        return made(ngenrs_buffer_from_host, engine.get(), memory, bytes);
    }

    void read(size_t offset, size_t bytes, void *data) const { check(ngenrs_buffer_read(get(), offset, bytes, data)); }
    void write(size_t offset, size_t bytes, const void *data) const {
        check(ngenrs_buffer_write(get(), offset, bytes, data));
    }
    /// The first `count` elements.
    template <typename T>
    std::vector<T> read(size_t count) const {
        std::vector<T> values(count);
        read(0, count * sizeof(T), values.data());
        return values;
    }
    template <typename T>
    void write(const std::vector<T> &values) const {
        write(0, values.size() * sizeof(T), values.data());
    }

private:
    template <typename... Args>
    static buffer_t made(Args... args) {
        buffer_t buffer;
        check(buffer.create(args...));
        return buffer;
    }
};

/// Where and when a launch runs. It only points to what it is given.
struct launch_options_t : ngenrs_launch_options {
    launch_options_t() : ngenrs_launch_options(sized<ngenrs_launch_options>()) {}

    launch_options_t &on(_cl_command_queue *command_queue) { return queue = command_queue, *this; }
    launch_options_t &after(_cl_event *const *events, size_t count) {
        return wait_list = events, wait_count = count, *this;
    }
    launch_options_t &after(const std::vector<_cl_event *> &events) { return after(events.data(), events.size()); }
    /// The caller releases the event that `done` gets.
    launch_options_t &signal(_cl_event *&done) { return event = &done, *this; }
    launch_options_t &with_workspace(const buffer_t &buffer, bool is_zeroed = false) {
        return workspace = buffer.get(), workspace_is_zeroed = is_zeroed, *this;
    }
};

/// A side in a launch, which all batches share until its `batch_strides` are set. Its buffer must outlive it.
inline ngenrs_side_argument side_argument(ngenrs_side side, const buffer_t &buffer = {}, dim_t ld = 0,
        dim_t offset = 0) {
    return {sizeof(ngenrs_side_argument), side, buffer.get(), offset, ld, {}, 0};
}

inline ngenrs_side_argument host_scalar(ngenrs_side side, double value) {
    return {sizeof(ngenrs_side_argument), side, nullptr, 0, 0, {}, value};
}

/// What may change from launch to launch. It starts as `C = A x B`, with no offsets.
struct gemm_call_t : ngenrs_gemm_call {
    gemm_call_t(dim_t rows, dim_t cols, dim_t depth, dim_t ld_a, dim_t ld_b, dim_t ld_c)
        : ngenrs_gemm_call(sized<ngenrs_gemm_call>()) {
        m = rows, n = cols, k = depth, lda = ld_a, ldb = ld_b, ldc = ld_c, alpha = 1.0f;
    }
    gemm_call_t(const ngenrs_gemm_call &call) : ngenrs_gemm_call(call) {}

    /// One of the problem's batch dimensions, of which 0 is the outermost. A stride of 0 broadcasts A or B.
    void set_batch(int dim, dim_t extent, dim_t stride_a, dim_t stride_b, dim_t stride_c) {
        if (dim < 0 || dim >= 4) detail::refuse(status::invalid_arguments, "a batch dimension must be from 0 to 3");
        batch[dim] = extent;
        batch_strides[0][dim] = stride_a, batch_strides[1][dim] = stride_b, batch_strides[2][dim] = stride_c;
    }

    /// The vector must outlive the call.
    void set_sides(const std::vector<ngenrs_side_argument> &arguments) {
        sides = arguments.data();
        side_count = arguments.size();
    }
    void set_sides(std::vector<ngenrs_side_argument> &&) = delete;

    /// The operands of the post-ops, in their order. The vector must outlive the call.
    void set_post_arguments(const std::vector<ngenrs_post_argument> &arguments) {
        post_arguments = arguments.data();
        post_argument_count = arguments.size();
    }
    void set_post_arguments(std::vector<ngenrs_post_argument> &&) = delete;
};

/// A generated kernel that is on no device.
class binary_t : public detail::handle_t<ngenrs_binary, ngenrs_binary_destroy> {
public:
    ngenrs_binary_info info() const { return detail::filled<ngenrs_binary_info>(ngenrs_binary_get_info, get()); }
    const uint8_t *data() const { return info().data; }
    size_t size() const { return info().size; }
};

namespace compute {

/// Work-items in all, and in a work-group. Sizes that are left out are 1.
struct nd_range_t {
    struct sizes_t {
        sizes_t(size_t x, size_t y = 1, size_t z = 1) : sizes {x, y, z} {}
        size_t sizes[3];
    };
    nd_range_t(const sizes_t &global_sizes, const sizes_t &local_sizes) : global(global_sizes), local(local_sizes) {}
    sizes_t global, local;
};

struct kernel_arg_t {
    enum class kind_t : ngenrs_arg_kind { svm = NGENRS_ARG_DEBUG_MEMORY };
};

/// The arguments of a kernel's launch, by index. It keeps their buffers and copies their scalars.
class kernel_arg_list_t {
public:
    void set(int index, const buffer_t &buffer) { put(index, {NGENRS_ARG_BUFFER, buffer.get(), 0}, buffer); }
    template <typename T, typename = std::enable_if_t<std::is_arithmetic_v<T>>>
    void set(int index, T value) {
        auto scalar = std::make_shared<T>(value);
        put(index, {NGENRS_ARG_VALUE, scalar.get(), sizeof value}, {}, scalar);
    }
    /// Shared local memory.
    void set(int index, size_t bytes, std::nullptr_t) { put(index, {NGENRS_ARG_LOCAL, nullptr, bytes}); }
    /// Debug memory.
    void set(int index, void *memory, kernel_arg_t::kind_t kind) { put(index, {ngenrs_arg_kind(kind), memory, 0}); }
    template <typename... Args>
    void append(const Args &...args) {
        set(nargs(), args...);
    }
    int nargs() const { return int(args_.size()); }

    /// Valid until this list changes.
    const std::vector<ngenrs_arg> &get() const { return args_; }

private:
    void put(int index, const ngenrs_arg &arg, const buffer_t &buffer = {}, std::shared_ptr<const void> scalar = {}) {
        if (index >= nargs()) {
            kept_.resize(size_t(index) + 1);
            args_.resize(size_t(index) + 1);
        }
        args_.at(size_t(index)) = arg;
        kept_[size_t(index)] = {buffer, std::move(scalar)};
    }

    std::vector<ngenrs_arg> args_;
    /// What each of those points to.
    std::vector<std::pair<buffer_t, std::shared_ptr<const void>>> kept_;
};

/// A kernel that is loaded on an engine. It is false if it has not been made.
class kernel_t : public detail::handle_t<ngenrs_kernel, ngenrs_kernel_destroy> {
public:
    ngenrs_binary_info binary() const { return detail::filled<ngenrs_binary_info>(ngenrs_kernel_binary, get()); }

    /// A new `cl_kernel`, which the caller releases.
    _cl_kernel *create_cl_kernel() const {
        _cl_kernel *kernel = nullptr;
        check(ngenrs_kernel_create_cl_kernel(get(), &kernel));
        return kernel;
    }

    void launch(const ngenrs_gemm_call &call, const buffer_t &a, const buffer_t &b, const buffer_t &c,
            const ngenrs_launch_options &options = launch_options_t()) const {
        check(ngenrs_kernel_launch_with(get(), &call, a.get(), b.get(), c.get(), &options));
    }

    /// Any kernel, with any arguments.
    void parallel_for(const nd_range_t &range, const kernel_arg_list_t &arg_list,
            const ngenrs_launch_options &options = launch_options_t()) const {
        const auto &args = arg_list.get();
        check(ngenrs_kernel_enqueue_with(
                get(), range.global.sizes, range.local.sizes, args.data(), args.size(), &options));
    }

    /// Runs the kernel alone on a GPU, and returns its seconds by the GPU's clock.
    double time(const ngenrs_gemm_call &call, const buffer_t &a, const buffer_t &b, const buffer_t &c) const {
        double seconds = 0;
        check(ngenrs_kernel_time(get(), &call, a.get(), b.get(), c.get(), &seconds));
        return seconds;
    }
};

} // namespace compute

/// One engine's kernels, kept up to a bound.
class cache_t : public detail::handle_t<ngenrs_cache, ngenrs_cache_destroy> {
public:
    explicit cache_t(const engine_t &engine, size_t capacity = 1024) {
        check(create(ngenrs_cache_create, engine.get(), capacity));
    }

    /// As `ngenrs_cache_set_folder`.
    void set_folder(const std::string &path, uint64_t max_bytes = uint64_t(1) << 30) const {
        check(ngenrs_cache_set_folder(get(), path.c_str(), max_bytes));
    }

    /// As `ngenrs_cache_load_tuning`.
    void load_tuning(const std::string &path) const { check(ngenrs_cache_load_tuning(get(), path.c_str())); }

    size_t kernel_count() const {
        size_t count = 0;
        check(ngenrs_cache_kernel_count(get(), &count));
        return count;
    }

    /// A matrix as its buffer holds it.
    struct matrix_t {
        const buffer_t &buffer;
        data_type_t type;
        dim_t ld;
        ngenrs_transpose transpose = NGENRS_NO_TRANS;
        dim_t offset = 0;
    };

    /// `C = alpha * op(A) x op(B) + beta * C`, as `ngenrs_gemm`.
    void gemm(ngenrs_order order, dim_t m, dim_t n, dim_t k, float alpha, const matrix_t &a, const matrix_t &b,
            float beta, const buffer_t &c, data_type_t type_c, dim_t ldc, dim_t offset_c = 0) const {
        check(ngenrs_gemm(get(), order, a.transpose, b.transpose, m, n, k, alpha, a.buffer.get(), a.type, a.offset,
                a.ld, b.buffer.get(), b.type, b.offset, b.ld, beta, c.get(), type_c, offset_c, ldc));
    }

    /// Any GEMM, as `ngenrs_gemm_run`.
    void gemm(const ngenrs_gemm_problem &problem, const ngenrs_gemm_call &call, const buffer_t &a, const buffer_t &b,
            const buffer_t &c, const ngenrs_launch_options &options = launch_options_t()) const {
        check(ngenrs_gemm_run_with(get(), &problem, &call, a.get(), b.get(), c.get(), &options));
    }

    /// The size of the workspace that `gemm` needs for this call, which may be 0. It makes the kernel.
    size_t workspace_bytes(const ngenrs_gemm_problem &problem, const ngenrs_gemm_call &call, const buffer_t &a,
            const buffer_t &b, const buffer_t &c) const {
        uint64_t bytes = 0;
        check(ngenrs_gemm_workspace_bytes(get(), &problem, &call, a.get(), b.get(), c.get(), &bytes));
        return bytes;
    }
};

inline namespace jit {

/// Where a kernel is declared. With a name and a line that is not 0, an assembler kernel has DWARF lines.
struct debug_config_t {
    const char *name;
    uint32_t line;
};

struct generator_base_t {
    virtual ~generator_base_t() = default;
    virtual const char *kernel_name() const = 0;
    virtual status_t get_kernel(compute::kernel_t &kernel, const engine_t *engine) = 0;
};

} // namespace jit
} // namespace ngenrs

#endif
