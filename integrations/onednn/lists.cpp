// oneDNN's lists of GPU implementations, with ngenrs first for matmul. What it refuses falls to the next.

#include "matmul.hpp"

#include "gpu/gpu_impl_list.hpp"
#include "gpu/intel/matmul/ref.hpp"
#include "gpu/intel/matmul/sparse_ref.hpp"
#ifdef KEEPS_GEMMSTONE
#include "gpu/intel/matmul/gemm.hpp"
#endif

namespace dnnl::impl::gpu {

const impl_list_item_t *get_matmul_impl_list(const matmul_desc_t *) {
    static const impl_list_item_t list[] = {
        GPU_INSTANCE(intel::matmul::ngenrs_t)
#ifdef KEEPS_GEMMSTONE
        GPU_INSTANCE(intel::matmul::gemm_t)
#endif
        GPU_INSTANCE(intel::matmul::ref_sparse_t)
        GPU_INSTANCE_INTEL_REF(intel::matmul::ref_t)
        nullptr,
    };
    return list;
}

#ifndef KEEPS_GEMMSTONE
// Only other primitives and the graph API reach these two, and this build has none of them.
static const impl_list_item_t none[] = {nullptr};

const impl_list_item_t *get_gemm_impl_list(const gemm_desc_t *) {
    return none;
}

const impl_list_item_t *get_sdpa_impl_list(const sdpa_desc_t *) {
    return none;
}
#endif

} // namespace dnnl::impl::gpu
