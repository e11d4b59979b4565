// Chains of post-ops, under oneDNN's names. docs/post-ops.md defines each step.

#ifndef NGENRS_POST_OPS_HPP
#define NGENRS_POST_OPS_HPP

#include "ngenrs/runtime.hpp"

#include <utility>

namespace ngenrs {

/// The three families have no value in common.
using alg_kind_t = uint32_t;

namespace alg_kind {
constexpr alg_kind_t eltwise_abs = NGENRS_ELTWISE_ABS;
constexpr alg_kind_t eltwise_clip = NGENRS_ELTWISE_CLIP;
constexpr alg_kind_t eltwise_clip_v2 = NGENRS_ELTWISE_CLIP_V2;
constexpr alg_kind_t eltwise_elu = NGENRS_ELTWISE_ELU;
constexpr alg_kind_t eltwise_exp = NGENRS_ELTWISE_EXP;
constexpr alg_kind_t eltwise_gelu_erf = NGENRS_ELTWISE_GELU_ERF;
constexpr alg_kind_t eltwise_gelu_tanh = NGENRS_ELTWISE_GELU_TANH;
constexpr alg_kind_t eltwise_hardsigmoid = NGENRS_ELTWISE_HARDSIGMOID;
constexpr alg_kind_t eltwise_hardswish = NGENRS_ELTWISE_HARDSWISH;
constexpr alg_kind_t eltwise_linear = NGENRS_ELTWISE_LINEAR;
constexpr alg_kind_t eltwise_log = NGENRS_ELTWISE_LOG;
constexpr alg_kind_t eltwise_logistic = NGENRS_ELTWISE_LOGISTIC;
constexpr alg_kind_t eltwise_mish = NGENRS_ELTWISE_MISH;
constexpr alg_kind_t eltwise_pow = NGENRS_ELTWISE_POW;
constexpr alg_kind_t eltwise_relu = NGENRS_ELTWISE_RELU;
constexpr alg_kind_t eltwise_round = NGENRS_ELTWISE_ROUND;
constexpr alg_kind_t eltwise_soft_relu = NGENRS_ELTWISE_SOFT_RELU;
constexpr alg_kind_t eltwise_sqrt = NGENRS_ELTWISE_SQRT;
constexpr alg_kind_t eltwise_square = NGENRS_ELTWISE_SQUARE;
constexpr alg_kind_t eltwise_swish = NGENRS_ELTWISE_SWISH;
constexpr alg_kind_t eltwise_tanh = NGENRS_ELTWISE_TANH;
constexpr alg_kind_t eltwise_clip_v2_use_dst_for_bwd = NGENRS_ELTWISE_CLIP_V2_DST;
constexpr alg_kind_t eltwise_elu_use_dst_for_bwd = NGENRS_ELTWISE_ELU_DST;
constexpr alg_kind_t eltwise_exp_use_dst_for_bwd = NGENRS_ELTWISE_EXP_DST;
constexpr alg_kind_t eltwise_logistic_use_dst_for_bwd = NGENRS_ELTWISE_LOGISTIC_DST;
constexpr alg_kind_t eltwise_relu_use_dst_for_bwd = NGENRS_ELTWISE_RELU_DST;
constexpr alg_kind_t eltwise_sqrt_use_dst_for_bwd = NGENRS_ELTWISE_SQRT_DST;
constexpr alg_kind_t eltwise_tanh_use_dst_for_bwd = NGENRS_ELTWISE_TANH_DST;

constexpr alg_kind_t binary_add = NGENRS_BINARY_ADD;
constexpr alg_kind_t binary_sub = NGENRS_BINARY_SUB;
constexpr alg_kind_t binary_mul = NGENRS_BINARY_MUL;
constexpr alg_kind_t binary_div = NGENRS_BINARY_DIV;
constexpr alg_kind_t binary_min = NGENRS_BINARY_MIN;
constexpr alg_kind_t binary_max = NGENRS_BINARY_MAX;
constexpr alg_kind_t binary_eq = NGENRS_BINARY_EQ;
constexpr alg_kind_t binary_ne = NGENRS_BINARY_NE;
constexpr alg_kind_t binary_lt = NGENRS_BINARY_LT;
constexpr alg_kind_t binary_le = NGENRS_BINARY_LE;
constexpr alg_kind_t binary_gt = NGENRS_BINARY_GT;
constexpr alg_kind_t binary_ge = NGENRS_BINARY_GE;
/// The C API has a function for it, and no code.
constexpr alg_kind_t binary_select = 100;

constexpr alg_kind_t reduction_sum = NGENRS_REDUCTION_SUM;
constexpr alg_kind_t reduction_mean = NGENRS_REDUCTION_MEAN;
constexpr alg_kind_t reduction_max = NGENRS_REDUCTION_MAX;
constexpr alg_kind_t reduction_min = NGENRS_REDUCTION_MIN;
constexpr alg_kind_t reduction_mul = NGENRS_REDUCTION_MUL;
} // namespace alg_kind

/// What a kernel knows of a post-op's operand.
struct post_operand_t : ngenrs_post_operand {
    post_operand_t(data_type_t type, ngenrs_broadcast values, bool aligned = false)
        : ngenrs_post_operand {sizeof(ngenrs_post_operand), ngenrs_type(type), values, aligned} {}
};

/// An operand in a launch. Its buffer must outlive it.
inline ngenrs_post_argument post_argument(const buffer_t &buffer, dim_t ld = 0, dim_t offset = 0) {
    return {sizeof(ngenrs_post_argument), buffer.get(), offset, ld};
}

/// A value: appending to a copy leaves the original as it was, and so does a failure.
class post_ops_t {
public:
    post_ops_t() = default;
    /// A copy of a C chain, which may be null.
    explicit post_ops_t(const ngenrs_post_ops *chain) {
        if (chain) check(chain_.create(ngenrs_post_ops_create, chain));
    }

    status_t append_eltwise(float scale, alg_kind_t alg, float alpha, float beta) {
        return append(ngenrs_post_ops_append_eltwise, alg, alpha, beta, scale);
    }
    status_t append_sum(float scale = 1.0f, int32_t zero_point = 0, data_type_t type = data_type::undef) {
        return append(ngenrs_post_ops_append_sum, scale, zero_point, ngenrs_type(type));
    }
    status_t append_binary(alg_kind_t alg, const ngenrs_post_operand *operand,
            const ngenrs_post_operand *condition = nullptr) {
        if (alg == alg_kind::binary_select) return append(ngenrs_post_ops_append_select, operand, condition);
        return append(ngenrs_post_ops_append_binary, alg, operand);
    }
    status_t append_prelu(const ngenrs_post_operand *weights) { return append_binary(NGENRS_BINARY_PRELU, weights); }

    int len() const {
        size_t length = 0;
        if (chain_) check(ngenrs_post_ops_length(get(), &length));
        return int(length);
    }
    bool has_default_values() const { return len() == 0; }

    /// The C handle; null while the chain is empty.
    const ngenrs_post_ops *get() const { return chain_.get(); }

private:
    template <typename Appender, typename... Args>
    status_t append(Appender appender, Args... args) {
        decltype(chain_) longer;
        status_t result = longer.create(ngenrs_post_ops_create, get());
        if (result == status::success) result = status_t(appender(longer.get(), args...));
        if (result == status::success) chain_ = std::move(longer);
        return result;
    }

    detail::handle_t<ngenrs_post_ops, ngenrs_post_ops_destroy> chain_;
};

} // namespace ngenrs

#endif
