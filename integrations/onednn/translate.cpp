#include "translate.hpp"

namespace dnnl::impl::gpu::intel::matmul {
namespace {

using ngenrs::gemmstone::MatrixLayout;
using ngenrs::gemmstone::Type;

static_assert(ngenrs::runtime_dim_val == DNNL_RUNTIME_DIM_VAL);

[[noreturn]] void refuse(const char *what) {
    throw ngenrs::error(ngenrs::status::unimplemented, what);
}

void require(ngenrs::status_t status) {
    ngenrs::check(status);
}

// The two libraries have the same names, with other values.
#define SAME(space, name) \
    case int(space::name): return ngenrs::space::name;

ngenrs::data_type_t type_of(data_type_t type) {
    switch (int(type)) {
        SAME(data_type, undef) SAME(data_type, f64) SAME(data_type, f32) SAME(data_type, f16) SAME(data_type, bf16)
        SAME(data_type, f8_e5m2) SAME(data_type, f8_e4m3) SAME(data_type, e8m0) SAME(data_type, f4_e2m1)
        SAME(data_type, f4_e3m0) SAME(data_type, s32) SAME(data_type, s8) SAME(data_type, u8) SAME(data_type, s4)
        SAME(data_type, u4)
    }
    refuse("a data type that ngenrs lacks");
}

ngenrs::alg_kind_t algorithm_of(alg_kind_t algorithm) {
#define ELTWISE(name) SAME(alg_kind, eltwise_##name)
#define BOTH_FORMS(name) ELTWISE(name) ELTWISE(name##_use_dst_for_bwd)
#define BINARY(name) SAME(alg_kind, binary_##name)
    switch (int(algorithm)) {
        ELTWISE(abs) ELTWISE(clip) ELTWISE(gelu_erf) ELTWISE(gelu_tanh) ELTWISE(hardsigmoid) ELTWISE(hardswish)
        ELTWISE(linear) ELTWISE(log) ELTWISE(mish) ELTWISE(pow) ELTWISE(round) ELTWISE(soft_relu) ELTWISE(square)
        ELTWISE(swish) BOTH_FORMS(clip_v2) BOTH_FORMS(elu) BOTH_FORMS(exp) BOTH_FORMS(logistic) BOTH_FORMS(relu)
        BOTH_FORMS(sqrt) BOTH_FORMS(tanh) BINARY(add) BINARY(sub) BINARY(mul) BINARY(div) BINARY(min) BINARY(max)
        BINARY(eq) BINARY(ne) BINARY(lt) BINARY(le) BINARY(gt) BINARY(ge) BINARY(select)
    }
    refuse("a post-op that ngenrs lacks");
}

// Any tensor, as extents and strides. It is broadcast along an axis whose extent is 1.
struct plain_t {
    int rank;
    dims_t dims, strides;
    dim_t offset = 0;

    explicit plain_t(const memory_desc_t &md) : rank(md.ndims), offset(md.offset0) {
        if (!memory_desc_wrapper(md).is_plain()) refuse("a blocked layout");
        utils::array_copy(dims, md.dims, rank);
        utils::array_copy(strides, md.format_desc.blocking.strides, rank);
    }

    // Keeps the axes in `mask`, and lays them out with no padding. With `channels_last`, axis 1 is the innermost.
    void compact(int mask, bool channels_last = false) {
        dim_t step = 1;
        const auto place = [&](int axis) {
            if (!(mask >> axis & 1)) dims[axis] = 1;
            strides[axis] = step;
            step = is_runtime_value(step) || is_runtime_value(dims[axis]) ? DNNL_RUNTIME_DIM_VAL : step * dims[axis];
        };
        if (channels_last) place(1);
        for (int axis = rank - 1; axis >= 0; axis--)
            if (!channels_last || axis != 1) place(axis);
        offset = 0;
    }

    dim_t rows() const { return dims[rank - 2]; }
    dim_t columns() const { return dims[rank - 1]; }
    dim_t step(int axis) const { return dims[axis] == 1 ? 0 : strides[axis]; }

    MatrixLayout layout() const {
        if (columns() == 1 || strides[rank - 1] == 1) return MatrixLayout::T;
        if (rows() == 1 || strides[rank - 2] == 1) return MatrixLayout::N;
        refuse("a matrix in which neither rows nor columns are contiguous");
    }
    dim_t ld() const {
        if (layout() == MatrixLayout::N) return strides[rank - 1];
        return rows() == 1 ? columns() : strides[rank - 2];
    }
};

class translator_t {
public:
    translated_t out;

    translator_t(const matmul_pd_t &pd, const md_of_t &md_of) : attr_(*pd.attr()), md_of_(md_of) {
        add_operands();
        for (int role = 0; role < 3; role++) {
            const int owner = out.arguments[role];
            add_quantization(NGENRS_SIDE_A_SCALES + role, DNNL_ARG_ATTR_SCALES, owner, attr_.scales_);
            add_quantization(NGENRS_SIDE_A_ZERO_POINTS + role, DNNL_ARG_ATTR_ZERO_POINTS, owner, attr_.zero_points_);
            if (owner != DNNL_ARG_DST)
                add_quantization(NGENRS_SIDE_A_GROUP_SUMS + role, DNNL_ARG_ATTR_PRECOMPUTED_REDUCTIONS, owner,
                        attr_.precomputed_reductions_);
        }
        out.problem.cMXScale = attr_.scales_.get(DNNL_ARG_DST).is_mx();
        out.problem.cFloatScale = attr_.scales_.get(DNNL_ARG_DST).is_dynamic_fp();
        if (pd.with_bias()) {
            const memory_desc_t &md = md_of_(DNNL_ARG_BIAS);
            out.problem.setSide(NGENRS_SIDE_BIAS,
                    add_broadcast(NGENRS_SIDE_BIAS, DNNL_ARG_BIAS, plain_t(md), md.data_type));
        }
        add_post_ops();
        add_modes();
    }

private:
    void add_operands() {
        const plain_t a(md_of_(DNNL_ARG_SRC)), b(md_of_(DNNL_ARG_WEIGHTS)), c(md_of_(DNNL_ARG_DST));
        auto &problem = out.problem;
        const auto add = [&](int argument, const plain_t &tensor, Type &type, auto &matrix) {
            type = ngenrs::convert_dnnl_to_kernel_type(type_of(md_of_(argument).data_type));
            matrix.layout = tensor.layout();
            matrix.setAlignment(type.size());
        };
        add(DNNL_ARG_SRC, a, problem.Ta_ext, problem.A);
        add(DNNL_ARG_WEIGHTS, b, problem.Tb_ext, problem.B);
        add(DNNL_ARG_DST, c, problem.Tc_ext, problem.C);
        problem.alpha = 1;
        problem.beta = 0;

        out.call = {c.rows(), c.columns(), a.columns(), a.ld(), b.ld(), c.ld()};
        out.call.offset_a = a.offset, out.call.offset_b = b.offset, out.call.offset_c = c.offset;
        for (int axis = 0; axis < c.rank - 2; axis++) {
            if (c.dims[axis] == 1) continue;
            out.call.set_batch(problem.batchDims, c.dims[axis], a.step(axis), b.step(axis), c.step(axis));
            batch_axes_[problem.batchDims++] = axis;
            problem.batch = ngenrs::gemmstone::BatchMode::Strided;
        }
    }

    void add_side(ngenrs_side side, int argument, const plain_t &tensor, dim_t ld) {
        auto &given = out.sides.emplace_back(ngenrs::side_argument(side, {}, ld, tensor.offset));
        for (int dim = 0; dim < out.problem.batchDims; dim++)
            given.batch_strides[dim] = tensor.step(batch_axes_[dim]);
        out.arguments.push_back(argument);
    }

    // oneDNN keeps scales, zero points and sums row-major, with no padding.
    void add_quantization(ngenrs_side side, int kind, int owner, const quant_entries_t &entries) {
        const quant_entry_t &entry = entries.get(owner);
        if (entry.has_default_values()) return;
        ngenrs_grouped values {type_of(entry.get_data_type()), {}, NGENRS_ROW_MAJOR, entry.is_host_scalar(), false};
        plain_t tensor(md_of_(owner));
        for (int index = 0; index < 2; index++) {
            const int axis = tensor.rank - 2 + index;
            const dim_t group = std::max<dim_t>(entry.get_group(index - 2), 1);
            if (!(entry.get_mask() >> axis & 1)) continue;
            if (group > INT32_MAX) refuse("a group that is longer than any matrix");
            values.group[index] = uint32_t(group);
            if (!is_runtime_value(tensor.dims[axis])) tensor.dims[axis] /= group;
        }
        tensor.compact(entry.get_mask());
        out.problem.setSide(side, values);
        add_side(side, kind | owner, tensor, 0);
    }

    // A tensor whose every axis is dst's, or is 1.
    ngenrs_grouped add_broadcast(ngenrs_side side, int argument, const plain_t &tensor, data_type_t type) {
        const bool by_row = tensor.rows() != 1, by_column = tensor.columns() != 1;
        if (by_row != by_column && tensor.strides[tensor.rank - 1 - by_row] != 1) refuse("a vector with gaps");
        add_side(side, argument, tensor, by_row && by_column ? tensor.ld() : 0);
        return {type_of(type), {by_row, by_column}, ngenrs_order(tensor.layout()), false, false};
    }

    ngenrs::post_operand_t add_operand(int argument, const plain_t &tensor, data_type_t type) {
        const auto values = add_broadcast(next_operand_++, argument, tensor, type);
        const ngenrs_broadcast matrix
                = values.order == NGENRS_ROW_MAJOR ? NGENRS_BROADCAST_ROW_MAJOR : NGENRS_BROADCAST_COL_MAJOR;
        const ngenrs_broadcast forms[2][2]
                = {{NGENRS_BROADCAST_SCALAR, NGENRS_BROADCAST_PER_COLUMN}, {NGENRS_BROADCAST_PER_ROW, matrix}};
        return {type_of(type), forms[values.group[0]][values.group[1]]};
    }

    void add_post_ops() {
        auto &chain = out.problem.postOps;
        for (int index = 0; index < attr_.post_ops_.len(); index++) {
            const auto &step = attr_.post_ops_.entry_[index];
            const auto operand = [&](int which) {
                const int argument = DNNL_ARG_ATTR_MULTIPLE_POST_OP(index) | which;
                return add_operand(argument, plain_t(md_of_(argument)), md_of_(argument).data_type);
            };
            if (step.is_eltwise()) {
                const auto &it = step.eltwise;
                require(chain.append_eltwise(it.scale, algorithm_of(it.alg), it.alpha, it.beta));
            } else if (step.is_sum(false, false)) {
                require(chain.append_sum(step.sum.scale, step.sum.zero_point, type_of(step.sum.dt)));
            } else if (step.is_binary()) {
                const auto other = operand(DNNL_ARG_SRC_1);
                const auto condition = step.binary.alg == alg_kind::binary_select ? operand(DNNL_ARG_SRC_2) : other;
                require(chain.append_binary(algorithm_of(step.binary.alg), &other, &condition));
            } else if (step.is_prelu()) {
                plain_t tensor(md_of_(DNNL_ARG_DST));
                tensor.compact(step.prelu.mask, true);
                const int argument = DNNL_ARG_ATTR_MULTIPLE_POST_OP(index) | DNNL_ARG_WEIGHTS;
                const auto weights = add_operand(argument, tensor, data_type::f32);
                require(chain.append_prelu(&weights));
            } else {
                refuse("a post-op that ngenrs lacks");
            }
        }
    }

    void add_modes() {
        using desc_t = ngenrs::gen_nocopy_desc_t;
        if (attr_.mayiconvert(data_type::f32, data_type::tf32)) set_mode(out.mode, desc_t::mode_tf32);
        if (attr_.mayiconvert(data_type::f32, data_type::bf16)) set_mode(out.mode, desc_t::mode_bf16x1);
        if (attr_.mayiconvert(data_type::f32, data_type::f16)) set_mode(out.mode, desc_t::mode_f16x1);
        if (attr_.fpmath_.apply_to_int_) set_mode(out.mode, desc_t::mode_w_decomp);
        if (utils::one_of(attr_.acc_mode_, accumulation_mode::relaxed, accumulation_mode::any, accumulation_mode::f16))
            set_mode(out.mode, desc_t::mode_relaxed_acc);
        if (attr_.rounding_mode_.get(DNNL_ARG_DST) == rounding_mode::stochastic) {
            out.problem.postOps.cStochasticRound = true;
            out.sides.push_back(ngenrs::side_argument(NGENRS_SIDE_SEED));
            out.arguments.push_back(DNNL_ARG_ATTR_ROUNDING_SEED);
        }
    }

    const primitive_attr_t &attr_;
    const md_of_t &md_of_;
    int batch_axes_[4] = {};
    ngenrs_side next_operand_ = NGENRS_SIDE_POST_OPERAND;
};

} // namespace

translated_t translate(const matmul_pd_t &pd, const md_of_t &md_of) {
    return std::move(translator_t(pd, md_of).out);
}

} // namespace dnnl::impl::gpu::intel::matmul
