// Packed operands: oneDNN's systolic descriptor under its own name, and the kernels that pack. See docs/packing.md.

#ifndef NGENRS_SYSTOLIC_HPP
#define NGENRS_SYSTOLIC_HPP

#include "ngenrs/gen_kernel.hpp"

namespace ngenrs {

/// Packs A or B.
struct pack_t : ngenrs_pack {
    /// From a matrix in the order `source`, for a GEMM whose packed operands have the order `packed`.
    pack_t(ngenrs_matrix which, data_type_t type, ngenrs_order source, ngenrs_order packed, bool with_sums = false)
        : ngenrs_pack {sizeof(ngenrs_pack), which, type, source, packed, with_sums, 0} {}
    /// For `problem`, with the sums that it takes.
    pack_t(const gemmstone::GEMMProblem &problem, ngenrs_matrix which, gemmstone::MatrixLayout source)
        : pack_t(problem.to_c(NGENRS_MODE_DEFAULT), which, which == NGENRS_MATRIX_B, ngenrs_order(source)) {}

    /// With no gaps and no offsets. Its `packed_ld` is the GEMM's lda or ldb.
    ngenrs_pack_call dense_call(dim_t rows, dim_t cols, dim_t batch = 1) const {
        return detail::filled<ngenrs_pack_call>(ngenrs_gemm_pack_dense_call, this, rows, cols, batch);
    }
    /// Of a buffer for the packed matrices of `dense_call`.
    size_t packed_bytes(dim_t rows, dim_t cols, dim_t batch = 1) const {
        return size_t(dense_call(rows, cols, batch).batch_strides[1] * batch) * ngenrs_type_size(element_type);
    }

    /// As `ngenrs_gemm_pack`.
    void run(const cache_t &cache, const ngenrs_pack_call &call, const buffer_t &source, const buffer_t &packed,
            const buffer_t &sums = {}, const ngenrs_launch_options &options = launch_options_t()) const {
        check(ngenrs_gemm_pack(cache.get(), this, &call, source.get(), packed.get(), sums.get(), &options));
    }

    /// This and the next are for callers who enqueue the kernel themselves. They need no engine.
    binary_t generate(const compute::device_info_t &info) const {
        binary_t binary;
        check(binary.create(ngenrs_gemm_pack_generate, &info.target(), this));
        return binary;
    }
    /// `buffers` are those of the source, the packed matrix and the sums.
    ngenrs_launch_plan plan(const compute::device_info_t &info, const ngenrs_pack_call &call,
            const std::array<ngenrs_buffer_extent, 3> &buffers) const {
        return detail::filled<ngenrs_launch_plan>(ngenrs_gemm_pack_plan, &info.target(), this, &call, buffers.data());
    }

private:
    pack_t(const ngenrs_gemm_problem &problem, ngenrs_matrix which, bool is_b, ngenrs_order source)
        : pack_t(which, data_type_t((is_b ? problem.b : problem.a).element_type), source,
                (is_b ? problem.b : problem.a).order, problem.group_sums[is_b].element_type != NGENRS_TYPE_NONE) {}
};

inline namespace jit {

using gpu_post_ops_t = post_ops_t;

/// A GEMM of a packed A and a packed B into a column-major or a packed C. `select_kernel` also finalizes it.
struct gen_xe_systolic_kernel_desc_t : public gen_desc_t {
    /// Each offset is one zero point in memory. With `a_offset` a launch also gives B's sums, and with `b_offset` A's.
    /// A bias has a value for each row of C, or with `trans_co` for each column. Unrolls of 0 are chosen here.
    /// The kernel takes any C. With `ldc`, which oneDNN does not have, it takes a C as aligned as one that has that
    /// leading dimension and starts its buffer, and stores it faster.
    status_t select_kernel(compute::gpu_arch_t arch, int stepping, int eu_count, bool is_integrated, int batch_dims,
            bool packed_c, bool trans_co, bool a_offset, bool b_offset, bool c_offset, bool bias, float alpha,
            float beta, data_type_t a_type, data_type_t b_type, data_type_t c_type, data_type_t ao_type,
            data_type_t bo_type, data_type_t co_type, data_type_t acc_type, dim_t m, dim_t n, dim_t k, dim_t batch,
            int unroll_m, int unroll_n, bool alt, gpu_post_ops_t &&post_ops, dim_t ldc = runtime_dim_val) {
        // A kernel of an earlier selection must not outlive a refusal.
        set_entry(nullptr);
        return detail::caught([&] {
            auto problem = packed_problem(a_type, b_type, c_type, batch_dims);
            problem.Tc = convert_dnnl_to_kernel_type(acc_type);
            if (packed_c) problem.C.layout = gemmstone::MatrixLayout::Pc;
            if (!packed_c && ldc == runtime_dim_val) problem.C.setAlignment(problem.Tc_ext.size());
            if (alpha == 1.0f) problem.alpha = 1;
            if (beta == 0.0f || beta == 1.0f) problem.beta = int(beta);
            problem.postOps = gemmstone::PostOpsProblem(std::move(post_ops));
            const auto add = [&](bool is_there, ngenrs_side side, data_type_t type, uint32_t rows, uint32_t cols) {
                if (is_there && type == data_type::undef)
                    detail::refuse(status::invalid_arguments, "there is an offset or a bias, but its type is undef");
                if (is_there) problem.setSide(side, {type, {rows, cols}, 0, 0, 0});
            };
            add(a_offset, NGENRS_SIDE_A_ZERO_POINTS, ao_type, 0, 0);
            add(a_offset, NGENRS_SIDE_B_GROUP_SUMS, data_type::s32, 0, 1);
            add(b_offset, NGENRS_SIDE_B_ZERO_POINTS, bo_type, 0, 0);
            add(b_offset, NGENRS_SIDE_A_GROUP_SUMS, data_type::s32, 1, 0);
            add(c_offset, NGENRS_SIDE_C_ZERO_POINTS, co_type, 0, 0);
            add(bias, NGENRS_SIDE_BIAS, co_type, !trans_co, trans_co);

            const ngenrs_target target
                    = addressed({sizeof target, ngenrs_arch(arch), stepping, eu_count, 1, is_integrated, 0, 0});
            ngenrs_gemm_problem described;
            if (const status_t refusal = describe(problem, NGENRS_MODE_DEFAULT, described)) return refusal;
            const gemm_call_t call = call_of(m, n, k, ldc);
            ngenrs_gemm_unrolls unrolls {sizeof unrolls, uint32_t(unroll_m), uint32_t(unroll_n), alt};
            if (unroll_m == 0 && unroll_n == 0)
                check(ngenrs_gemm_systolic_choose_unrolls(&target, &described, &call, batch, &unrolls));
            gemmstone::kcatalog::Entry::selection_t selection;
            check(selection.create(ngenrs_gemm_systolic_select, &target, &described, &call, batch, &unrolls));
            const gemmstone::kcatalog::Entry entry(selection, 0);
            set_problem(problem);
            set_entry(&entry);
            target_ = target;
            mode_ = NGENRS_MODE_DEFAULT;
            return finalize();
        });
    }

    /// If there is no such kernel, the unrolls are 0, and `last_error()` says why. Packed layouts do not depend on them.
    static void choose_unrolls(compute::gpu_arch_t arch, int eu_count, data_type_t a_type, data_type_t b_type,
            data_type_t c_type, dim_t m, dim_t n, dim_t k, dim_t batch, int &unroll_m, int &unroll_n, bool &alt) {
        // As far as unrolls go, steppings are alike.
        const ngenrs_target target {sizeof target, ngenrs_arch(arch), 8, eu_count, 1, 0, 0, 0};
        auto problem = packed_problem(a_type, b_type, c_type, batch != 1);
        problem.alpha = 1;
        problem.beta = 0;
        const ngenrs_gemm_problem described = problem.to_c(NGENRS_MODE_DEFAULT);
        const gemm_call_t call = call_of(m, n, k, runtime_dim_val);
        auto unrolls = sized<ngenrs_gemm_unrolls>();
        ngenrs_gemm_systolic_choose_unrolls(&target, &described, &call, batch, &unrolls);
        unroll_m = int(unrolls.m), unroll_n = int(unrolls.n), alt = unrolls.alt != 0;
    }

    /// No kernel needs k to be split between launches. If a caller does split it, shorter parts lose speed.
    static int min_block_k(data_type_t a_type) {
        int64_t k = 0;
        check(ngenrs_gemm_systolic_min_block_k(a_type, &k));
        return int(k);
    }

    /// These pack the selected kernel's operands from the layout N or T.
    pack_t pack_a(gemmstone::MatrixLayout source) const { return {*problem(), NGENRS_MATRIX_A, source}; }
    pack_t pack_b(gemmstone::MatrixLayout source) const { return {*problem(), NGENRS_MATRIX_B, source}; }

private:
    static gemmstone::GEMMProblem packed_problem(data_type_t a, data_type_t b, data_type_t c, int batch_dims) {
        gemmstone::GEMMProblem problem;
        problem.Ta = problem.Ta_ext = convert_dnnl_to_kernel_type(a);
        problem.Tb = problem.Tb_ext = convert_dnnl_to_kernel_type(b);
        problem.Tc_ext = convert_dnnl_to_kernel_type(c);
        problem.A.layout = problem.B.layout = gemmstone::MatrixLayout::Pc;
        problem.batch = batch_dims ? gemmstone::BatchMode::Strided : gemmstone::BatchMode::None;
        problem.batchDims = batch_dims;
        return problem;
    }

    /// Any stride of panels suits any kernel.
    static gemm_call_t call_of(dim_t m, dim_t n, dim_t k, dim_t ldc) {
        return {m, n, k, runtime_dim_val, runtime_dim_val, ldc};
    }
};

} // namespace jit
} // namespace ngenrs

#endif
