// A oneDNN matmul in ngenrs's terms: src is A, the weights are B, and dst is C.
#pragma once

#include "common/matmul_pd.hpp"

#include <ngenrs/gen_kernel.hpp>

#include <functional>

namespace dnnl::impl::gpu::intel::matmul {

struct translated_t {
    ngenrs::gemmstone::GEMMProblem problem;
    ngenrs::gen_nocopy_desc_t::compute_mode mode = ngenrs::gen_nocopy_desc_t::mode_default;
    ngenrs::gemm_call_t call {0, 0, 0, 0, 0, 0};
    std::vector<ngenrs_side_argument> sides;
    // oneDNN's argument for A, B, C and then each side.
    std::vector<int> arguments {DNNL_ARG_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_DST};
};

// The descriptor of an argument: the primitive's own, or at execution, one with the sizes that were left to run time.
using md_of_t = std::function<const memory_desc_t &(int argument)>;

// Throws an `ngenrs::error` for what ngenrs's problems cannot say.
translated_t translate(const matmul_pd_t &pd, const md_of_t &md_of);

} // namespace dnnl::impl::gpu::intel::matmul
