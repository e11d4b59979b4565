// oneDNN's three injectors. docs/post-ops.md describes them. Every failure throws `ngenrs::error`.

#ifndef NGENRS_INJECTORS_HPP
#define NGENRS_INJECTORS_HPP

#include "ngenrs/generator.hpp"
#include "ngenrs/post_ops.hpp"

#include <vector>

namespace ngenrs {

inline namespace jit {

constexpr bool eltwise_injector_f32_is_supported(alg_kind_t alg) {
    return alg >= NGENRS_ELTWISE_ABS && alg <= NGENRS_ELTWISE_TANH_DST;
}
constexpr bool reduction_injector_f32_is_supported(alg_kind_t alg) {
    return alg >= NGENRS_REDUCTION_SUM && alg <= NGENRS_REDUCTION_MUL;
}

/// An operand of a post-op, or a sum's old values: result i meets element `i / repeat % count` from `first`.
inline ngenrs_post_input post_input(const ngen::RegData &first, uint32_t count, uint32_t repeat = 1) {
    return {sizeof(ngenrs_post_input), first.raw(), count, repeat};
}

/// Applies a chain in place to registers of floats. It overwrites f0 and its scratch, or with none, registers that are
/// free in the generator's allocator.
template <typename Generator>
struct post_op_injector_t {
    post_op_injector_t(Generator *host, ngen::DataType accumulator_type, const post_ops_t &post_ops,
            const ngen::GRFRange &scratch = {}, bool is_fwd = true)
        : host_(host), post_ops_(post_ops), scratch_(scratch), is_fwd_(is_fwd) {
        if (accumulator_type != ngen::DataType::f) throw error(status::unimplemented, "an injector works only on floats");
    }

    ngen::HW hw() const { return ngen::HW(host_->asm_target().arch); }
    int min_scratch_regs() const { return int(needs().least); }
    int preferred_scratch_regs() const { return int(needs().preferred); }
    void set_scratch(const ngen::GRFRange &scratch) { scratch_ = scratch; }

    void compute(const ngen::GRF &reg, NGENRS_CALLER) { compute(ngen::GRFRange(reg, 1), loc); }
    void compute(const ngen::GRFRange &regs, NGENRS_CALLER) { compute(regs, std::vector<ngenrs_post_input>(), loc); }
    /// `inputs` has one for each sum and each operand, in the order of the chain.
    void compute(const ngen::GRFRange &regs, const std::vector<ngenrs_post_input> &inputs, NGENRS_CALLER) {
        if (post_ops_.has_default_values() && inputs.empty()) return;
        check(ngenrs_inject_post_ops(
                host_->handle(loc), post_ops_.get(), is_fwd_, regs.raw(), scratch_.raw(), inputs.data(), inputs.size()));
    }

private:
    ngenrs_scratch_needs needs() const {
        if (post_ops_.has_default_values()) return {};
        return detail::filled<ngenrs_scratch_needs>(
                ngenrs_inject_scratch_needs, &host_->asm_target(), post_ops_.get(), is_fwd_);
    }

    ngen::Emitter *host_;
    post_ops_t post_ops_;
    ngen::GRFRange scratch_;
    bool is_fwd_;
};

/// `scale * alg(x)`, or its derivative: a chain of one step.
template <typename Generator>
struct eltwise_injector_f32_t : post_op_injector_t<Generator> {
    eltwise_injector_f32_t(Generator *host, alg_kind_t alg, float alpha, float beta, float scale,
            const ngen::GRFRange &scratch = {}, bool is_fwd = true)
        : post_op_injector_t<Generator>(host, ngen::DataType::f, chain(alg, alpha, beta, scale), scratch, is_fwd) {}

    /// `compute` keeps nothing in the scratch, so there is nothing to set up.
    void prepare() {}

    using post_op_injector_t<Generator>::compute;
    /// On the registers with these numbers.
    void compute(const int *grfs, int count, NGENRS_CALLER) {
        for (int first = 0, end = 0; first < count; first = end) {
            while (++end < count && grfs[end] == grfs[end - 1] + 1) {}
            compute(ngen::GRFRange(grfs[first], end - first), loc);
        }
    }

private:
    static post_ops_t chain(alg_kind_t alg, float alpha, float beta, float scale) {
        post_ops_t one;
        check(one.append_eltwise(scale, alg, alpha, beta));
        return one;
    }
};

/// Reduces rows of floats from global memory. Its temporaries and its flag are free ones of the generator's allocator.
template <typename Generator>
struct reduction_injector_f32_t {
    /// The generator already knows its allocator and its stepping.
    reduction_injector_f32_t(Generator &host, alg_kind_t alg, ngen::RegisterAllocator &, int /* stepping_id */ = 0)
        : host_(&host), alg_(alg) {}

    ngen::HW hw() const { return ngen::HW(host_->asm_target().arch); }

    /// Float i of `acc` becomes the reduction of `src_ptr[i + j * stride]` over `j < iters`.
    void compute(const ngen::RegData &src_ptr, const ngen::GRFRange &acc, dim_t stride, dim_t iters, NGENRS_CALLER) {
        check(ngenrs_inject_reduction(host_->handle(loc), alg_, src_ptr.raw(), acc.raw(), stride, iters));
    }

private:
    ngen::Emitter *host_;
    alg_kind_t alg_;
};

} // namespace jit
} // namespace ngenrs

#endif
