// The data types that oneDNN's GEMM descriptors take and give, under gemmstone's names.
// They have only the fields that ngenrs honours, so code that asks for more does not compile.

#ifndef NGENRS_GEMMSTONE_HPP
#define NGENRS_GEMMSTONE_HPP

#include "ngenrs/post_ops.hpp"
#include "ngenrs/runtime.hpp"

#include <algorithm>
#include <utility>

namespace ngenrs::gemmstone {

class Type {
public:
    enum Code : ngenrs_type {
        invalid = NGENRS_TYPE_NONE,
        f64 = NGENRS_TYPE_F64,
        f32 = NGENRS_TYPE_F32,
        f16 = NGENRS_TYPE_F16,
        bf16 = NGENRS_TYPE_BF16,
        bf8 = NGENRS_TYPE_F8_E5M2,
        hf8 = NGENRS_TYPE_F8_E4M3,
        f8_e8m0 = NGENRS_TYPE_E8M0,
        f4_e2m1 = NGENRS_TYPE_F4_E2M1,
        f4_e3m0 = NGENRS_TYPE_F4_E3M0,
        s32 = NGENRS_TYPE_S32,
        s8 = NGENRS_TYPE_S8,
        u8 = NGENRS_TYPE_U8,
        s4 = NGENRS_TYPE_S4,
        u4 = NGENRS_TYPE_U4,
    };

    constexpr Type(Code code = invalid) : code_(code) {}
    constexpr operator Code() const { return code_; }
    /// In bytes; 0 for a type that is not supported.
    int size() const { return int(ngenrs_type_size(code_)); }

    /// Elements times a type are bytes. Without these, the code itself would be multiplied.
    template <typename Count>
    friend Count operator*(Count count, Type type) {
        return count * Count(type.size());
    }
    template <typename Count>
    friend Count operator*(Type type, Count count) {
        return count * type;
    }

private:
    Code code_;
};

/// N is column-major and T is row-major.
enum class MatrixLayout : ngenrs_order {
    N = NGENRS_COL_MAJOR,
    T = NGENRS_ROW_MAJOR,
    Pc = NGENRS_PACKED_COLS,
    Pr = NGENRS_PACKED_ROWS,
    Nontranspose = N,
    Transpose = T,
    PackedColumns = Pc,
    PackedRows = Pr,
};

struct MatrixAddressing {
    MatrixLayout layout = MatrixLayout::N;
    /// In bytes, of the first element. 0 stands for the start of a device buffer.
    uint8_t alignment = 0;
    /// These describe packed layouts, which are refused.
    uint32_t packSize = 0;
    uint8_t crosspack = 1;
    /// Every kernel has 64-bit addresses.
    bool needA64 = false;

    /// From any multiple of the alignment.
    void setAlignment(int bytes) {
        const auto bits = unsigned(bytes) | 128u;
        alignment = uint8_t(bits & (0u - bits));
    }
};

/// What a kernel knows of alpha or beta.
class Scalar {
public:
    enum ScalarType { Fixed, Variable, Pointer, RealPointer };

    explicit Scalar(ScalarType type = Variable) : type_(type) {}
    explicit Scalar(int constant) : type_(Fixed), constant_(constant) {}
    Scalar &operator=(ScalarType type) { return *this = Scalar(type); }
    Scalar &operator=(int constant) { return *this = Scalar(constant); }

    ScalarType getType() const { return type_; }
    bool fixed() const { return type_ == Fixed; }
    bool pointer() const { return type_ > Variable; }
    bool operator==(int constant) const { return fixed() && constant_ == constant; }
    bool operator!=(int constant) const { return !(*this == constant); }
    bool operator==(ScalarType type) const { return type_ == type; }
    bool operator!=(ScalarType type) const { return type_ != type; }

    /// A constant other than 0 or 1 is given at launch, like a variable.
    ngenrs_scalar to_c() const {
        if (pointer()) return NGENRS_SCALAR_POINTER;
        return *this == 0 ? NGENRS_SCALAR_ZERO : *this == 1 ? NGENRS_SCALAR_ONE : NGENRS_SCALAR_VARIABLE;
    }

private:
    ScalarType type_;
    int constant_ = 0;
};

struct GEMMProblem {
    /// What A and B are multiplied in, and C is summed in.
    Type Ta, Tb, Tc;
    /// The types in memory. One that is left out is the same as above.
    Type Ta_ext, Tb_ext, Tc_ext;
    /// Only a wish: `scalar_type()` tells what alpha and beta are passed as.
    Type Ts;
    Scalar alpha, beta;
    MatrixAddressing A, B, C;
    post_ops_t postOps;

    ngenrs_gemm_problem to_c(ngenrs_mode mode) const {
        const auto operand = [](Type computed, Type stored, const MatrixAddressing &matrix) {
            const Type in_memory = stored == Type::invalid ? computed : stored;
            return ngenrs_operand {in_memory, ngenrs_order(matrix.layout), matrix.alignment, computed};
        };
        return {sizeof(ngenrs_gemm_problem), operand(Ta, Ta_ext, A), operand(Tb, Tb_ext, B), operand(Tc, Tc_ext, C),
                alpha.to_c(), beta.to_c(), mode, postOps.get()};
    }
};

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

    CommonDriverInfo() = default;
    CommonDriverInfo(const ngenrs_gemm_driver_info &info, const ngenrs_gemm_aux_params &aux)
        : subgroupSize(int(info.subgroup_size))
        , grfCount(int(info.registers))
        , workspaceBytes(info.workspace_bytes)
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
