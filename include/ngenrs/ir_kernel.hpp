// Kernels written in the IR: oneDNN's ir_kernel_t and ir_generator_t. docs/ir-guide.md is the guide.
//
// Building throws nothing that the library finds: the builder keeps its first error, which generate_from_ir throws.

#ifndef NGENRS_IR_KERNEL_HPP
#define NGENRS_IR_KERNEL_HPP

#include "ngenrs/ir/tile.hpp"

#include <algorithm>
#include <functional>

namespace ngenrs {

namespace compute {
using range_t = nd_range_t::sizes_t;
} // namespace compute

namespace dsl {
using ir::type_t;

namespace kernel {

/// A kernel's name and its arguments.
class iface_t {
public:
    struct arg_t {
        std::string name;
        type_t type;
        int alignment;
    };

    iface_t(std::string name) : kernel_name_(std::move(name)) {}

    /// The caller promises that the address or the integer is a multiple of `alignment`.
    void register_arg(const std::string &name, const type_t &type, int alignment = 1) {
        if (type.elems() != 1) throw error(status::invalid_arguments, ("argument " + name + " is a vector").c_str());
        args_.push_back({name, type, alignment});
    }

    const std::string &kernel_name() const { return kernel_name_; }
    size_t nargs() const { return args_.size(); }
    const arg_t &operator[](size_t index) const { return args_.at(index); }
    bool has(const std::string &name) const { return find(name) < nargs(); }
    size_t index(const std::string &name) const {
        if (has(name)) return find(name);
        throw error(status::invalid_arguments, ("kernel " + kernel_name_ + " has no argument " + name).c_str());
    }

private:
    size_t find(const std::string &name) const {
        size_t index = 0;
        while (index < nargs() && args_[index].name != name) index++;
        return index;
    }

    std::string kernel_name_;
    std::vector<arg_t> args_;
};

class options_t {
public:
    /// The target's usual SIMD width, and 128 registers.
    options_t(const compute::device_info_t &hw)
        : hw_(hw), c_(detail::filled<ngenrs_ir_options>(ngenrs_ir_default_options, &hw.target())) {}
    options_t(const compute::device_info_t &hw, int regs, int simd) : options_t(hw) { set_regs(regs), set_simd(simd); }

    const compute::device_info_t &hw() const { return hw_; }
    int regs() const { return int(c_.registers); }
    void set_regs(int regs) { c_.registers = uint32_t(regs); }
    int simd() const { return int(c_.simd); }
    void set_simd(int simd) { c_.simd = uint32_t(simd); }
    const ngenrs_ir_options &get() const { return c_; }

private:
    compute::device_info_t hw_;
    ngenrs_ir_options c_;
};

} // namespace kernel
} // namespace dsl

namespace ir {

/// What a kernel's body is written with: its arguments, its place in the launch, control flow and shared memory.
class builder_t {
public:
    builder_t(owner_t owner, const dsl::kernel::iface_t &iface) : owner_(std::move(owner)), iface_(iface) {
        for (size_t index = 0; index < iface.nargs(); index++) {
            const auto &[name, type, alignment] = iface[index];
            args_.push_back(type.is_ptr() ? ngenrs_ir_pointer_argument(get(), name.c_str(), alignment)
                                          : ngenrs_ir_scalar_argument(get(), name.c_str(), type.scalar(), alignment));
        }
    }

    ngenrs_ir *get() const { return owner_.get(); }

    expr_t arg(const std::string &name) const { return wrap(args_[iface_.index(name)]); }
    expr_t group_id(int axis) const { return wrap(ngenrs_ir_group_id(get(), axis)); }
    expr_t group_count(int axis) const { return wrap(ngenrs_ir_group_count(get(), axis)); }
    /// The work-group's index along a dimension of the walk order.
    expr_t grid_index(int dim) const { return wrap(ngenrs_ir_grid_index(get(), dim)); }
    expr_t subgroup_id() const { return wrap(ngenrs_ir_subgroup_id(get())); }

    /// 0, 1, 2 and so on, in `s32`.
    expr_t iota(int length) const { return wrap(ngenrs_ir_iota(get(), length)); }
    /// A number, or a value as `cast` gives it, in this type and repeated to its length.
    expr_t constant(type_t type, const expr_t &x) const {
        return broadcast(cast(type, wrap(x.get(owner_, type.scalar()))), type.elems());
    }
    var_t var(type_t type, const expr_t &first) const { return var_t(constant(type, first)); }
    expr_t reduction_identity(alg_kind_t alg) const { return wrap(ngenrs_ir_reduction_identity(get(), alg)); }

    tile_t tile(type_t type, const layout_t &layout) const {
        return {owner_, ngenrs_ir_new_tile(get(), type.scalar(), layout)};
    }
    ngenrs_ir_multiplier multiplier(type_t type) const { return ngenrs_ir_get_multiplier(get(), type.scalar()); }
    ngenrs_ir_product product_layouts(type_t type, int m, int n, int k) const {
        return ngenrs_ir_product_layouts(get(), type.scalar(), m, n, k);
    }

    /// The address of more shared local memory.
    expr_t alloc_slm(int bytes) const { return wrap(ngenrs_ir_reserve_shared(get(), bytes)); }
    void barrier() const { ngenrs_ir_barrier(get()); }
    void fence() const { ngenrs_ir_fence(get()); }

    /// On a vector of bools, this and the loops are divergent.
    template <typename Then>
    void if_(const expr_t &condition, Then then) const {
        ngenrs_ir_if(get(), condition.get(owner_));
        then();
        ngenrs_ir_end_if(get());
    }
    template <typename Then, typename Else>
    void if_(const expr_t &condition, Then then, Else otherwise) const {
        if_(condition, [&] { then(), ngenrs_ir_else(get()), otherwise(); });
    }
    /// `for (i = start; i < end; i += step) body(i)`
    template <typename Body>
    void for_(const expr_t &start, const expr_t &end, const expr_t &step, Body body) const {
        const auto s32 = [&](const expr_t &x) { return x.get(owner_, NGENRS_TYPE_S32); };
        body(wrap(ngenrs_ir_for(get(), s32(start), s32(end), s32(step))));
        ngenrs_ir_end_for(get());
    }
    /// `while (condition()) body()`
    template <typename Condition, typename Body>
    void while_(Condition condition, Body body) const {
        ngenrs_ir_while(get());
        ngenrs_ir_do(get(), expr_t(condition()).get(owner_));
        body();
        ngenrs_ir_end_while(get());
    }

private:
    expr_t wrap(ngenrs_ir_value value) const { return {owner_, value}; }

    owner_t owner_;
    dsl::kernel::iface_t iface_;
    std::vector<ngenrs_ir_value> args_;
};

/// A kernel's body, which is the program of one subgroup.
using stmt_t = std::function<void(builder_t &)>;

/// The order in which work-groups walk over a problem's dimensions, which the caller numbers.
class walk_order_t {
public:
    /// The next slower digit of the group id along `grid_id` is also the next of the index along `dim`.
    walk_order_t &add(int dim, int block_size, int grid_id) {
        blocks_.push_back({uint32_t(dim), uint32_t(block_size), uint32_t(grid_id)});
        return *this;
    }
    const std::vector<ngenrs_ir_walk_block> &blocks() const { return blocks_; }

private:
    std::vector<ngenrs_ir_walk_block> blocks_;
};

} // namespace ir

inline namespace jit {

using ir::stmt_t;
using ir::walk_order_t;

class kernel_desc_base_t {
public:
    virtual ~kernel_desc_base_t() = default;
    virtual std::string kernel_name() const = 0;
    virtual dsl::kernel::options_t options(const engine_t *engine) const = 0;
    virtual compute::range_t local_range() const = 0;
    virtual void init_kernel_iface(dsl::kernel::iface_t &kernel_iface) const = 0;
};

class ir_kernel_t : public generator_base_t {
public:
    ir_kernel_t(const kernel_desc_base_t &desc, const engine_t *engine, const debug_config_t &debug_config = {})
        : ir_kernel_t(desc.kernel_name(), desc.options(engine), desc.local_range(), debug_config) {
        desc.init_kernel_iface(iface_);
    }
    /// A place in `debug_config` starts the message of an error.
    ir_kernel_t(const dsl::kernel::iface_t &kernel_iface, const dsl::kernel::options_t &options,
            const compute::range_t &local_range, const debug_config_t &debug_config = {})
        : iface_(kernel_iface), options_(options), local_range_(local_range) {
        if (debug_config.name) place_ = debug_config.name + (":" + std::to_string(debug_config.line)) + ": ";
    }

    /// Generates the kernel of a text, such as `str()` gives.
    static ir_kernel_t parse(const compute::device_info_t &hw, const std::string &text) {
        if (text.find('\0') != text.npos) throw error(status::invalid_arguments, "the text has a zero byte");
        ngenrs_ir *parsed = nullptr;
        check(ngenrs_ir_parse(&hw.target(), text.c_str(), &parsed));
        const ir::owner_t owner(parsed, ngenrs_ir_destroy);
        const auto info = detail::filled<ngenrs_ir_info>(ngenrs_ir_get_info, parsed);
        const auto [x, y, z] = info.local_range;
        ir_kernel_t kernel({info.kernel_name}, {hw, int(info.registers), int(info.simd)}, {x, y, z});
        for (uint32_t index = 0; index < info.arguments; index++) {
            const auto arg = detail::filled<ngenrs_ir_argument_info>(ngenrs_ir_get_argument_info, parsed, index);
            const ir::type_t type = arg.is_pointer ? ir::type_t::byte_ptr() : ir::type_t(arg.element_type);
            kernel.iface_.register_arg(arg.name, type, int(arg.alignment));
        }
        kernel.generate(owner);
        return kernel;
    }

    const dsl::kernel::options_t &options() const { return options_; }
    const dsl::kernel::iface_t &kernel_iface() const { return iface_; }
    const char *kernel_name() const override { return iface_.kernel_name().c_str(); }
    void force_emulate64() { force_emulate64_ = true; }

    /// Builds the body and generates its code. A failure is thrown, and leaves this object as it was.
    void generate_from_ir(const stmt_t &kernel_body, const walk_order_t *kernel_grid_walk_order = nullptr) {
        ngenrs_ir_options options = options_.get();
        options.force_emulate64 = force_emulate64_;
        for (int axis = 0; axis < 3; axis++) {
            options.local_range[axis] = uint32_t(std::min<size_t>(local_range_.sizes[axis], UINT32_MAX));
        }
        ngenrs_ir *created = nullptr;
        check_here(ngenrs_ir_create(&options_.hw().target(), kernel_name(), &options, &created));
        const ir::owner_t owner(created, ngenrs_ir_destroy);
        if (const walk_order_t *order = kernel_grid_walk_order) {
            ngenrs_ir_set_walk_order(created, order->blocks().data(), order->blocks().size());
        }
        ir::builder_t builder(owner, iface_);
        kernel_body(builder);
        generate(owner);
    }

    status_t get_kernel(compute::kernel_t &kernel, const engine_t *engine) override {
        return kernel.create(ngenrs_kernel_from_binary, engine ? engine->get() : nullptr, binary_.get());
    }
    /// These five are of what has been generated. A binary needs no engine.
    const binary_t &get_binary() const { return binary_; }
    int peak_regs() const { return ir_ ? int(info().peak_regs) : 0; }
    std::string str() const { return text(ngenrs_ir_print); }
    std::string listing() const { return text(ngenrs_ir_listing); }
    /// The launch that covers the walk order.
    compute::nd_range_t nd_range() const {
        const auto [x, y, z] = local_range_.sizes;
        const ngenrs_ir_info all = info();
        return {{all.groups[0] * x, all.groups[1] * y, all.groups[2] * z}, local_range_};
    }

private:
    void generate(const ir::owner_t &owner) {
        check_here(binary_.create(ngenrs_ir_generate, owner.get()));
        ir_ = owner;
    }

    ngenrs_ir_info info() const { return detail::filled<ngenrs_ir_info>(ngenrs_ir_get_info, ir_.get()); }

    std::string text(ngenrs_status (*getter)(ngenrs_ir *, const char **)) const {
        const char *result = nullptr;
        check(getter(ir_.get(), &result));
        return result;
    }

    void check_here(ngenrs_status result) const {
        if (result != NGENRS_SUCCESS) throw error(status_t(result), (place_ + last_error()).c_str());
    }

    dsl::kernel::iface_t iface_;
    dsl::kernel::options_t options_;
    compute::range_t local_range_;
    std::string place_;
    bool force_emulate64_ = false;
    ir::owner_t ir_;
    binary_t binary_;
};

/// Makes `KernelT(desc, engine)` when its kernel is asked for. The desc must outlive it.
template <typename KernelT>
struct ir_generator_t : public generator_base_t {
    ir_generator_t(const kernel_desc_base_t &kernel_desc) : name_(kernel_desc.kernel_name()), desc_(kernel_desc) {}
    ir_generator_t(kernel_desc_base_t &&) = delete;

    const char *kernel_name() const override { return name_.c_str(); }

    /// A failure, such as `status::out_of_registers`, comes as a status and `last_error()`.
    status_t get_kernel(compute::kernel_t &kernel, const engine_t *engine) override {
        try {
            if (!engine) throw error(status::invalid_arguments, "engine is null");
            return KernelT(desc_, engine).get_kernel(kernel, engine);
        } catch (const error &failure) {
            ngenrs_set_last_error(failure.what());
            return failure.status();
        }
    }

private:
    std::string name_;
    const kernel_desc_base_t &desc_;
};

} // namespace jit
} // namespace ngenrs

#endif
