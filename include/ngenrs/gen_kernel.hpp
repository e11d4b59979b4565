// oneDNN's GEMM descriptors and kernel generator, under their own names.

#ifndef NGENRS_GEN_KERNEL_HPP
#define NGENRS_GEN_KERNEL_HPP

#include "ngenrs/blob.hpp"
#include "ngenrs/gemmstone.hpp"

#include <array>
#include <optional>
#include <utility>

namespace ngenrs {
inline namespace jit {

/// Every GEMM kernel is generated through the IR.
inline bool enable_generator_dsl() { return true; }

inline gemmstone::Type convert_dnnl_to_kernel_type(data_type_t type) { return gemmstone::Type::Code(type); }

/// Restates a GEMM in the form that runs fastest on the same buffers, as `ngenrs_gemm_form_create` does. `sides` become
/// the call's. `buffers` are as `plan` takes them, or null for device buffers that are long enough.
inline status_t simplify(gemmstone::GEMMProblem &problem, ngenrs_gemm_call &call,
        std::vector<ngenrs_side_argument> &sides, const ngenrs_buffer_extent *buffers = nullptr) {
    return detail::caught([&] {
        const auto c_problem = problem.to_c(NGENRS_MODE_DEFAULT);
        gemm_call_t given = call;
        given.set_sides(sides);
        detail::handle_t<ngenrs_gemm_form, ngenrs_gemm_form_destroy> form;
        if (const status_t result = form.create(ngenrs_gemm_form_create, &c_problem, &given, buffers)) return result;
        problem = problem.from_c(detail::filled<ngenrs_gemm_problem>(ngenrs_gemm_form_problem, form.get()));
        call = detail::filled<ngenrs_gemm_call>(ngenrs_gemm_form_call, form.get());
        sides.assign(call.sides, call.sides + call.side_count);
        call.sides = sides.data();
        return status::success;
    });
}

/// All that decides a kernel. What it tells of the kernel is that of the latest `finalize`.
struct gen_desc_t {
    const gemmstone::GEMMProblem *problem() const { return &problem_; }
    const gemmstone::GEMMStrategy *strategy() const { return &strategy_; }
    const gemmstone::CommonDriverInfo *driver_info() const { return &driver_info_; }
    const gemmstone::EvaluateAuxOutput *aux_params() const { return &aux_params_; }
    compute::scalar_type_t scalar_type() const { return scalar_type_; }
    compute::gpu_arch_t arch() const { return compute::gpu_arch_t(target_.arch); }

    bool has_entry() const { return entry_.get() != nullptr; }
    const gemmstone::kcatalog::Entry &entry() const { return entry_; }

    // After each of these setters, the desc must be finalized again.
    void set_entry(const gemmstone::kcatalog::Entry *entry) {
        entry_ = entry ? *entry : gemmstone::kcatalog::Entry();
        override_.reset();
        desc_ = {};
    }
    /// The caller's own strategy, in place of an entry.
    void set_strategy(std::string text) {
        set_entry(nullptr);
        override_ = std::move(text);
    }
    void set_problem(const gemmstone::GEMMProblem &problem) {
        problem_ = problem;
        desc_ = {};
    }
    /// Whether the driver runs Xe3P with 64-bit addressing. Until this is called, it is as the target has it. Set it
    /// before `select_kernel`, as only that addressing has 512 registers.
    void set_efficient_64b(bool efficient_64b) {
        efficient_64b_ = efficient_64b;
        target_ = addressed(target_);
        desc_ = {};
    }
    /// `select_kernel` sets it too.
    void set_target(const compute::device_info_t &info) {
        target_ = addressed(info.target());
        desc_ = {};
    }

    /// Generates the kernel and loads it, unless `cache` has it.
    status_t create_generator(const engine_t &engine, compute::kernel_t &kernel, const cache_t *cache = nullptr) const {
        return kernel.create(ngenrs_make_kernel, engine.get(), get(), cache ? cache->get() : nullptr);
    }

    /// The arguments and ranges of `call` on the buffers of A, B and C, for callers who enqueue it themselves.
    /// `others` are those of the call's post-op operands and then of its sides.
    ngenrs_launch_plan plan(const ngenrs_gemm_call &call, const std::array<ngenrs_buffer_extent, 3> &buffers,
            const std::vector<ngenrs_buffer_extent> &others = {}) const {
        // No call has more tensors than this. One that is left out is reported as having no bytes.
        std::array<ngenrs_buffer_extent, 64> all;
        all.fill({0, 1});
        const auto after = std::copy(buffers.begin(), buffers.end(), all.begin());
        std::copy_n(others.begin(), std::min(others.size(), all.size() - buffers.size()), after);
        return detail::filled<ngenrs_launch_plan>(ngenrs_gemm_desc_plan, get(), &call, all.data());
    }
    /// The same with a status, and one buffer for each of the call's tensors.
    status_t plan(const ngenrs_gemm_call &call, const ngenrs_buffer_extent *buffers, ngenrs_launch_plan &out) const {
        out.struct_size = sizeof out;
        return status_t(ngenrs_gemm_desc_plan(get(), &call, buffers, &out));
    }

    /// Equal descs give equal bytes, which can be a cache's key, and which every later release opens.
    std::vector<uint8_t> serialize() const {
        cache_blob_t blob;
        check(blob.create(ngenrs_gemm_desc_serialize, get()));
        return blob.bytes();
    }

    /// Becomes the finalized desc in what `serialize` gave, or in one kernel's blob. A failure changes nothing.
    status_t deserialize(const void *data, size_t size) {
        const status_t result = desc_.create(ngenrs_gemm_desc_deserialize, data, size);
        if (result != status::success) return result;
        const auto problem = detail::filled<ngenrs_gemm_problem>(ngenrs_gemm_desc_problem, get());
        problem_ = gemmstone::GEMMProblem::from_c(problem);
        mode_ = problem.mode;
        target_ = detail::filled<ngenrs_target>(ngenrs_gemm_desc_target, get());
        update_driver_info();
        entry_ = {};
        override_ = strategy_.str();
        return status::success;
    }

    /// The C handle; null until `finalize` succeeds.
    const ngenrs_gemm_desc *get() const { return desc_.get(); }

protected:
    status_t finalize() {
        ngenrs_gemm_problem problem;
        if (const status_t refusal = describe(problem_, mode_, problem)) return refusal;
        decltype(desc_) desc;
        ngenrs_status result = desc.create(ngenrs_gemm_desc_create, &target_, &problem);
        if (result != NGENRS_SUCCESS) return status_t(result);
        if (override_) result = ngenrs_gemm_desc_set_strategy(desc.get(), override_->c_str());
        if (has_entry()) result = ngenrs_gemm_desc_set_entry(desc.get(), entry_.get());
        if (result == NGENRS_SUCCESS) result = ngenrs_gemm_desc_finalize(desc.get());
        if (result != NGENRS_SUCCESS) return status_t(result);
        desc_ = std::move(desc);
        update_driver_info();
        return status::success;
    }

    ngenrs_target addressed(const ngenrs_target &target) const {
        return efficient_64b_ ? compute::device_info_t(target).with_efficient_64bit(*efficient_64b_).target() : target;
    }

    static status_t describe(const gemmstone::GEMMProblem &problem, ngenrs_mode mode, ngenrs_gemm_problem &described) {
        return detail::caught([&] {
            described = problem.to_c(mode);
            return status::success;
        });
    }

    ngenrs_target target_ = sized<ngenrs_target>();
    ngenrs_mode mode_ = NGENRS_MODE_DEFAULT;

private:
    void update_driver_info() {
        const auto aux = detail::filled<ngenrs_gemm_aux_params>(ngenrs_gemm_desc_aux_params, get());
        aux_params_ = {aux.k0, int(aux.wg_k), aux.k_parallel != 0};
        const auto info = detail::filled<ngenrs_gemm_driver_info>(ngenrs_gemm_desc_driver_info, get());
        driver_info_ = {info, aux};
        strategy_ = {desc_, info};
        ngenrs_type type = NGENRS_TYPE_NONE;
        check(ngenrs_gemm_desc_scalar_type(get(), &type));
        scalar_type_ = compute::scalar_type_t(type);
    }

    gemmstone::GEMMProblem problem_;
    gemmstone::kcatalog::Entry entry_;
    std::optional<std::string> override_;
    std::optional<bool> efficient_64b_;

    /// Never changed once it is finalized, so that copies can share it.
    gemmstone::GEMMStrategy::desc_t desc_;
    gemmstone::GEMMStrategy strategy_;
    gemmstone::CommonDriverInfo driver_info_;
    gemmstone::EvaluateAuxOutput aux_params_;
    compute::scalar_type_t scalar_type_ = compute::scalar_type_t::undef;
};

struct gen_nocopy_desc_t : public gen_desc_t {
    enum compute_mode : ngenrs_mode {
        mode_default = NGENRS_MODE_DEFAULT,
        mode_tf32 = NGENRS_MODE_TF32,
        mode_bf16x1 = NGENRS_MODE_BF16X1,
        mode_f16x1 = NGENRS_MODE_F16X1,
        mode_w_decomp = NGENRS_MODE_W_DECOMP,
        mode_relaxed_acc = NGENRS_MODE_RELAXED_ACC,
        mode_strict = NGENRS_MODE_STRICT,
        mode_deterministic = NGENRS_MODE_DETERMINISTIC,
    };

    friend void set_mode(compute_mode &mode, compute_mode flag) { mode = compute_mode(mode | flag); }

    /// Ranked entries, valid until this desc selects again or is destroyed. If there are none, `last_error()` says why.
    /// Any size may be `runtime_dim_val`.
    std::vector<const gemmstone::kcatalog::Entry *> select_kernel(compute::gpu_arch_t arch, int stepping, int eu_count,
            bool has_systolic, bool is_integrated, compute_mode mode, const gemmstone::GEMMProblem &problem,
            float alpha, float beta, dim_t m, dim_t n, dim_t k, dim_t lda, dim_t ldb, dim_t ldc, dim_t batch) {
        const ngenrs_target target {
                sizeof(ngenrs_target), ngenrs_arch(arch), stepping, eu_count, has_systolic, is_integrated, 0, 0};
        gemm_call_t call(m, n, k, lda, ldb, ldc);
        call.alpha = alpha;
        call.beta = beta;
        return select_kernel(compute::device_info_t(target), mode, problem, call, batch);
    }

    /// The same for a whole call, whose batch strides then count too. `batch` is as `ngenrs_gemm_select` takes it.
    std::vector<const gemmstone::kcatalog::Entry *> select_kernel(const compute::device_info_t &info, compute_mode mode,
            const gemmstone::GEMMProblem &problem, const ngenrs_gemm_call &call, dim_t batch = 1) {
        // An entry of an earlier selection must not outlive a refusal.
        set_entry(nullptr);
        const ngenrs_target target = addressed(info.target());
        ngenrs_gemm_problem c_problem;
        gemmstone::kcatalog::Entry::selection_t selection;
        if (describe(problem, mode, c_problem) != status::success) return {};
        if (selection.create(ngenrs_gemm_select, &target, &c_problem, &call, batch) != status::success) return {};
        set_problem(problem);
        target_ = target;
        mode_ = mode;

        size_t count = 0;
        check(ngenrs_gemm_entries_count(selection.get(), &count));
        entries_ = std::make_shared<std::vector<gemmstone::kcatalog::Entry>>();
        entries_->reserve(count);
        std::vector<const gemmstone::kcatalog::Entry *> ranked(count);
        for (size_t index = 0; index < count; index++)
            ranked[index] = &entries_->emplace_back(selection, index);
        return ranked;
    }

    using gen_desc_t::finalize;

private:
    std::shared_ptr<std::vector<gemmstone::kcatalog::Entry>> entries_;
};

/// Generates the kernel of a finalized desc, which must outlive it.
struct gen_kernel_t : public generator_base_t {
    explicit gen_kernel_t(const gen_desc_t &desc) : desc_(desc) {}
    explicit gen_kernel_t(gen_desc_t &&) = delete;

    const char *kernel_name() const override { return "gemm_kernel"; }
    const gen_desc_t *desc() const { return &desc_; }

    status_t get_kernel(compute::kernel_t &kernel, const engine_t *engine) override {
        return get_kernel(kernel, engine, nullptr);
    }
    status_t get_kernel(compute::kernel_t &kernel, const engine_t *engine, const cache_t *cache) const {
        return kernel.create(ngenrs_make_kernel, engine ? engine->get() : nullptr, desc_.get(),
                cache ? cache->get() : nullptr);
    }

    /// For the desc's target. This needs no engine.
    status_t get_binary(binary_t &binary) const { return binary.create(ngenrs_gemm_generate, desc_.get()); }

protected:
    const gen_desc_t &desc_;
};

/// A kernel of `KernelT(args...)`, or a false one and `last_error()`. It comes from the primitive's blob or the cache,
/// if they have it.
template <typename KernelT, typename... ArgsT>
compute::kernel_t make_kernel(kernel_owner_t primitive, bool register_kernel, const engine_t *engine, ArgsT &&...args) {
    const KernelT generator(std::forward<ArgsT>(args)...);
    const ngenrs_gemm_desc *desc = generator.desc()->get();
    const auto generate = [&](compute::kernel_t &kernel, const cache_t *cache) {
        generator.get_kernel(kernel, engine, cache);
    };
    // A desc that is not finalized must be refused, and not given whatever the blob has.
    return (desc ? primitive : nullptr).make(register_kernel, engine, desc, generate);
}

template <typename KernelT, typename... ArgsT>
compute::kernel_t make_kernel(kernel_owner_t primitive, const engine_t *engine, ArgsT &&...args) {
    return make_kernel<KernelT>(primitive, true, engine, std::forward<ArgsT>(args)...);
}

} // namespace jit

/// Whether a desc can be a key of a kernel cache, which it can once it is finalized.
template <typename Desc>
struct key_validator_t {
    static bool is_valid(const Desc &desc) { return static_cast<const gen_desc_t &>(desc).get() != nullptr; }
};

} // namespace ngenrs

#endif
