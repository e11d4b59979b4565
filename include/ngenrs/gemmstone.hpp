// What oneDNN's GEMM descriptors give, under gemmstone's names.
// They have only the fields that ngenrs honours, so code that asks for more does not compile.

#ifndef NGENRS_GEMMSTONE_HPP
#define NGENRS_GEMMSTONE_HPP

#include "ngenrs/gemm_problem.hpp"
#include "ngenrs/runtime.hpp"

#include <algorithm>
#include <utility>

namespace ngenrs::gemmstone {

enum LoopType : uint8_t { LoopM, LoopN, LoopK };

struct GEMMStrategy {
    using desc_t = detail::handle_t<ngenrs_gemm_desc, ngenrs_gemm_desc_destroy>;

    int unroll[3] = {};
    int wg[3] = {};
    int GRFs = 0;

    GEMMStrategy() = default;
    GEMMStrategy(desc_t desc, const ngenrs_gemm_driver_info &info) : GRFs(int(info.registers)), desc_(std::move(desc)) {
        std::copy_n(info.unroll, 3, unroll);
        std::copy_n(info.work_group, 3, wg);
    }

    /// The whole strategy, as `set_strategy` takes it. It is written only when asked for.
    std::string str() const {
        return desc_ ? detail::filled<ngenrs_gemm_strategy>(ngenrs_gemm_desc_strategy, desc_.get()).text : "";
    }

private:
    desc_t desc_;
};

struct CommonDriverInfo {
    int subgroupSize = 0;
    int grfCount = 0;
    int unroll[3] = {};
    int wg[3] = {};
    int alignment[3] = {};
    /// Of the launch plan's workspace argument.
    size_t workspaceBytes = 0;
    /// Of its start, which must be zero before the first launch. Launches leave it zero.
    size_t workspaceZeroBytes = 0;

    CommonDriverInfo() = default;
    CommonDriverInfo(const ngenrs_gemm_driver_info &info, const ngenrs_gemm_aux_params &aux)
        : subgroupSize(int(info.subgroup_size))
        , grfCount(int(info.registers))
        , workspaceBytes(info.workspace_bytes)
        , workspaceZeroBytes(info.workspace_zero_bytes)
        , subgroups_(int(info.subgroups))
        , persistent_(info.is_persistent != 0)
        , k_parallel_(aux.k_parallel != 0) {
        std::copy_n(info.unroll, 3, unroll);
        std::copy_n(info.work_group, 3, wg);
        std::copy_n(info.alignment, 3, alignment);
    }

    int threadsPerWG() const { return subgroups_; }
    int wgTile(LoopType loop) const { return wg[loop] * unroll[loop]; }
    bool isPersistent() const { return persistent_; }
    bool kParallel() const { return k_parallel_; }
    bool kParallelLocal() const { return wg[LoopK] > 1; }
    /// Every kernel is bitwise repeatable.
    bool nondeterministic() const { return false; }

private:
    int subgroups_ = 0;
    bool persistent_ = false;
    bool k_parallel_ = false;
};

struct EvaluateAuxOutput {
    int64_t k0 = 0;
    int wgK = 1;
    bool kParallel = false;
};

namespace kcatalog {

/// One strategy of a selection. There is no catalog behind it; a copy keeps its selection alive.
class Entry {
public:
    using selection_t = detail::handle_t<ngenrs_gemm_entries, ngenrs_gemm_entries_destroy>;

    Entry() = default;
    Entry(selection_t selection, size_t index) : selection_(std::move(selection)) {
        check(ngenrs_gemm_entries_get(selection_.get(), index, &entry_));
    }

    const ngenrs_gemm_entry *get() const { return entry_; }
    std::string str() const { return describe().text; }
    float modelled_cycles() const { return describe().modelled_cycles; }

private:
    ngenrs_gemm_strategy describe() const {
        return detail::filled<ngenrs_gemm_strategy>(ngenrs_gemm_entry_strategy, entry_);
    }

    selection_t selection_;
    const ngenrs_gemm_entry *entry_ = nullptr;
};

} // namespace kcatalog
} // namespace ngenrs::gemmstone

#endif
