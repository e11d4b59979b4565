// oneDNN's `generator_t`, for kernels of one's own. docs/assembler.md describes it.

#ifndef NGENRS_GENERATOR_HPP
#define NGENRS_GENERATOR_HPP

#include "ngenrs/blob.hpp"
#include "ngenrs/ngen/code_generator.hpp"

#include <utility>

#define GENERATOR_NAME __FILE__
#define GENERATOR_LINE __LINE__

namespace ngenrs {
inline namespace jit {

using gpu_gen_t = ngen::HW;
constexpr gpu_gen_t gpu_gen9 = ngen::HW::Gen9;
constexpr gpu_gen_t gpu_gen11 = ngen::HW::Gen11;
constexpr gpu_gen_t gpu_xe_lp = ngen::HW::XeLP;
constexpr gpu_gen_t gpu_xe_hp = ngen::HW::XeHP;
constexpr gpu_gen_t gpu_xe_hpg = ngen::HW::XeHPG;
constexpr gpu_gen_t gpu_xe_hpc = ngen::HW::XeHPC;
constexpr gpu_gen_t gpu_xe2 = ngen::HW::Xe2;
constexpr gpu_gen_t gpu_xe3 = ngen::HW::Xe3;

template <gpu_gen_t hw>
class generator_t : public ngen::OpenCLCodeGenerator<hw>, public generator_base_t {
public:
    generator_t(const debug_config_t &debug_config) { configure(debug_config); }
    generator_t(const compute::device_info_t &device_info, const debug_config_t &debug_config)
        : ngen::OpenCLCodeGenerator<hw>(device_info.target()) {
        configure(debug_config);
    }

    const char *kernel_name() const override { return this->asm_info().kernel_name; }

    /// A binary needs no engine.
    binary_t get_binary(const engine_t * = nullptr) const { return this->getBinary(); }

    status_t get_kernel(compute::kernel_t &kernel, const engine_t *engine) override {
        binary_t binary;
        const status_t result = binary.create(ngenrs_asm_get_binary, this->handle(this->nowhere));
        if (result != status::success) return result;
        return kernel.create(ngenrs_kernel_from_binary, engine ? engine->get() : nullptr, binary.get());
    }

    /// 1 MiB of 0xcd that lives as long as this generator, for `arg_list.set(i, dbg_memory(), kind_t::svm)`.
    void dbg_alloc(const engine_t &engine) { check(dbg_memory_.create(ngenrs_debug_memory_create, engine.get())); }
    void *dbg_memory() const { return ngenrs_debug_memory_data(dbg_memory_.get()); }

private:
    void configure(const debug_config_t &config) {
        if (config.name && config.line)
            check(ngenrs_asm_enable_debug_lines(this->handle(this->nowhere), config.name, config.line));
    }

    detail::handle_t<ngenrs_debug_memory, ngenrs_debug_memory_destroy> dbg_memory_;
};

/// Whether the kernel fits. If not, a warning goes to the function given to `ngenrs_set_log_callback`.
inline bool check_kernel_size(const std::string &kernel_name, size_t kernel_size, size_t icache_size) {
    return ngenrs_check_kernel_size(kernel_name.c_str(), kernel_size, icache_size) != 0;
}

/// `KernelT<arch>(args...)`, for the product and the stepping of `device_info`.
template <template <ngen::HW> class KernelT, ngen::HW arch, typename... ArgsT>
std::unique_ptr<KernelT<arch>> make_generator(const compute::device_info_t &device_info, ArgsT &&...args) {
    struct scope_t {
        ~scope_t() { ngen::current_target = outer; }
        const ngenrs_target *outer;
    } scope {std::exchange(ngen::current_target, &device_info.target())};
    auto generator = std::make_unique<KernelT<arch>>(std::forward<ArgsT>(args)...);
    check_kernel_size(generator->kernel_name(), generator->getRootStreamLength(), device_info.icache_size());
    return generator;
}

/// Calls `visit` with the generation of `device_info` as a `std::integral_constant`. It is false if that is no Xe.
template <typename Visitor>
bool dispatch_generation(const compute::device_info_t &device_info, Visitor &&visit) {
    using ngen::HW;
    switch (HW(device_info.gpu_arch())) {
#define NGENRS_CASE(hw) case HW::hw: return visit(std::integral_constant<HW, HW::hw>()), true;
        NGENRS_CASE(Gen9) NGENRS_CASE(Gen11) NGENRS_CASE(XeLP) NGENRS_CASE(XeHP) NGENRS_CASE(XeHPG) NGENRS_CASE(XeHPC)
        NGENRS_CASE(Xe2) NGENRS_CASE(Xe3) NGENRS_CASE(XE3P_35_10) NGENRS_CASE(XE3P_35_11) NGENRS_CASE(XE3P_UNKNOWN)
#undef NGENRS_CASE
        default: return false;
    }
}

/// A kernel of `KernelT<hw>(args...)` for the engine's generation, or a false one and `last_error()`. If the primitive
/// has a blob, the kernel comes from that. A cache keeps only GEMM kernels.
template <template <ngen::HW> class KernelT, typename... ArgsT>
compute::kernel_t make_kernel(kernel_owner_t primitive, bool register_kernel, const engine_t *engine, ArgsT &&...args) {
    return primitive.make(register_kernel, engine, nullptr, [&](compute::kernel_t &kernel, const cache_t *) {
        try {
            if (!engine) throw error(status::invalid_arguments, "the engine is null");
            const bool is_xe = dispatch_generation(*engine->device_info(), [&](auto hw) {
                auto generator = make_generator<KernelT, hw()>(*engine->device_info(), std::forward<ArgsT>(args)...);
                static_cast<generator_base_t &>(*generator).get_kernel(kernel, engine);
            });
            if (!is_xe) throw error(status::unimplemented, "a generator writes Xe code, which this engine cannot run");
        } catch (const error &failure) { ngenrs_set_last_error(failure.what()); }
    });
}

template <template <ngen::HW> class KernelT, typename... ArgsT>
compute::kernel_t make_kernel(kernel_owner_t primitive, const engine_t *engine, ArgsT &&...args) {
    return make_kernel<KernelT>(primitive, true, engine, std::forward<ArgsT>(args)...);
}

} // namespace jit
} // namespace ngenrs

#endif
