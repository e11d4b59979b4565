// The matmul implementation whose kernels come from ngenrs. oneDNN loads, caches and enqueues them as it does its own.
#pragma once

#include "translate.hpp"

#include "gpu/intel/matmul/config.hpp"
#include "gpu/intel/primitive.hpp"

#include <mutex>

namespace dnnl::impl::gpu::intel::matmul {

struct ngenrs_t : public primitive_t {
    using primitive_t::primitive_t;

    // A kernel, and the call that it was selected for.
    struct prepared_t {
        translated_t gemm;
        ngenrs::gen_nocopy_desc_t desc;
        compute::kernel_t kernel;
    };

    struct pd_t : public matmul::pd_t {
        using matmul::pd_t::pd_t;

        DECLARE_COMMON_PD_T("jit:ngenrs", ngenrs_t);

        status_t init(impl::engine_t *engine);

        // For buffers that are aligned as oneDNN allocates them. Null if sizes are left to run time.
        std::shared_ptr<const prepared_t> prepared;
        size_t workspace_bytes = 0;
        std::vector<int> arguments;
    };

    status_t init(impl::engine_t *engine) override;
    status_t execute(const exec_ctx_t &ctx) const override;

private:
    const pd_t *pd() const { return static_cast<const pd_t *>(primitive_t::pd().get()); }
    std::shared_ptr<const prepared_t> prepared_for(const exec_ctx_t &ctx, const ngenrs_buffer_extent *buffers) const;
    status_t launch(const exec_ctx_t &ctx) const;

    // What the latest execution that brought its own sizes or alignments needed, and those.
    mutable std::mutex mutex_;
    mutable std::shared_ptr<const prepared_t> latest_;
    mutable std::vector<dim_t> latest_key_;
};

} // namespace dnnl::impl::gpu::intel::matmul
