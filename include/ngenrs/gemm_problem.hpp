// A GEMM problem under gemmstone's names. It has only the fields that ngenrs honours, so code that asks for more does
// not compile. docs/migrating.md says what each becomes.

#ifndef NGENRS_GEMM_PROBLEM_HPP
#define NGENRS_GEMM_PROBLEM_HPP

#include "ngenrs/post_ops.hpp"
#include "ngenrs/runtime.hpp"

#include <algorithm>
#include <array>
#include <optional>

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
    /// 0 for `invalid`.
    int bits() const { return int(ngenrs_type_bits(code_)); }
    /// In bytes, rounded up.
    int size() const { return (bits() + 7) / 8; }
    int paddedSize() const { return size(); }
    constexpr bool isInt4() const { return code_ == s4 || code_ == u4; }
    constexpr bool isInt8() const { return code_ == s8 || code_ == u8; }
    constexpr bool isInteger() const { return isInt4() || isInt8() || code_ == s32; }
    constexpr bool isF4() const { return code_ == f4_e2m1 || code_ == f4_e3m0; }
    constexpr bool isF8() const { return code_ == bf8 || code_ == hf8; }
    constexpr bool isFP() const { return code_ != invalid && !isInteger(); }

    /// Elements times a type are bytes. Without these, the code itself would be multiplied.
    template <typename Count>
    friend Count operator*(Count count, Type type) {
        return type.bits() == 4 ? (count + 1) / 2 : count * Count(type.size());
    }
    template <typename Count>
    friend Count operator*(Type type, Count count) {
        return count * type;
    }

private:
    Code code_;
};

/// N is column-major and T is row-major. Packed operands are Pc if C is column-major, and Pr if it is row-major.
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
    /// In bytes, of each batch's first element. For A, B and C, 0 stands for the start of a device buffer. For any
    /// other tensor, 64 or more is the promise of `ngenrs_grouped::is_aligned`.
    uint8_t alignment = 0;
    /// These are not read: the packed layouts are fixed, as docs/packing.md gives them.
    uint32_t packSize = 0;
    uint8_t crosspack = 1;
    /// Every kernel has 64-bit addresses.
    bool needA64 = false;
    /// Not in gemmstone. If set, this tensor's own group, as in `ngenrs_grouped`, whatever the problem's fields say.
    std::optional<std::array<uint32_t, 2>> group;
    /// Not in gemmstone. There is one value, which the launch gives.
    bool hostScalar = false;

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

    static Scalar from_c(ngenrs_scalar kind) {
        if (kind == NGENRS_SCALAR_ZERO || kind == NGENRS_SCALAR_ONE) return Scalar(int(kind == NGENRS_SCALAR_ONE));
        return Scalar(kind == NGENRS_SCALAR_POINTER ? Pointer : Variable);
    }
    /// A constant other than 0 or 1 is given at launch, like a variable.
    ngenrs_scalar to_c() const {
        if (pointer()) return NGENRS_SCALAR_POINTER;
        return *this == 0 ? NGENRS_SCALAR_ZERO : *this == 1 ? NGENRS_SCALAR_ONE : NGENRS_SCALAR_VARIABLE;
    }

private:
    ScalarType type_;
    int constant_ = 0;
};

/// Whether A or B has zero points. With `Calc` and with `Load` the result is the same.
enum class ABOffset { None, Calc, Load };
/// `Pre` is a bias, and `Post` is C's zero points.
enum class COffset { None, Post, Pre };
/// The last two, which are arrays of pointers, are refused by name.
enum class BatchMode { None, Strided, Nonstrided, Variable };

struct PostOpsProblem : post_ops_t {
    PostOpsProblem() = default;
    PostOpsProblem(post_ops_t chain) : post_ops_t(std::move(chain)) {}
    bool empty() const { return has_default_values(); }

    bool cStochasticRound = false;
};

struct GEMMProblem {
    /// The least that A and B may be multiplied in, and C summed in.
    Type Ta, Tb, Tc;
    /// The types in memory. One that is left out is the same as above.
    Type Ta_ext, Tb_ext, Tc_ext;
    /// Only a wish: `scalar_type()` tells what alpha and beta are passed as.
    Type Ts;
    /// Of offsets, scales and group sums. An offset is a zero point, or for C, a bias.
    Type Tao, Tbo, Tco, Ta_scale, Tb_scale, Tc_scale, Tag, Tbg;
    Scalar alpha, beta;
    MatrixAddressing A, B, C, AO, BO, CO, A_scale, B_scale, C_scale, Ag, Bg;

    ABOffset aOffset = ABOffset::None, bOffset = ABOffset::None;
    COffset cOffset = COffset::None;
    /// 0 is one value in memory, and 2 is one for each group. 1 is one for each row of A or column of B; for C, for
    /// each row if the layout is N, or each column if it is T. With -1, offsets are host scalars and scales are absent.
    int aoPtrDims = -1, boPtrDims = -1, coPtrDims = -1, asPtrDims = -1, bsPtrDims = -1, csPtrDims = -1;
    /// An operand's offsets and scales share these. 0 is the same as 1.
    int aqGroupM = 0, aqGroupK = 0, bqGroupN = 0, bqGroupK = 0, cqGroupM = 0, cqGroupN = 0;
    /// The launch gives the sums of A's groups along k, or of B's.
    bool forceGroupSumsA = false, forceGroupSumsB = false;
    /// The kernel computes C's scales, as powers of two.
    bool cMXScale = false;
    /// The kernel writes the sums of A's rows, or of B's columns, as `Tco`.
    bool sumA = false, sumB = false;
    BatchMode batch = BatchMode::None;
    int batchDims = 0;
    PostOpsProblem postOps;

    // What gemmstone has no field for.
    /// A bias beside C's zero points. `bias.group` says how it varies.
    Type Tbias;
    MatrixAddressing bias;
    /// If set, the types of `sumA` and `sumB`.
    Type Ta_sum, Tb_sum;
    /// The kernel computes C's scales, as `NGENRS_SCALES_FLOAT`.
    bool cFloatScale = false;

    GEMMProblem() = default;

    static GEMMProblem from_c(const ngenrs_gemm_problem &given) { return GEMMProblem(given); }

    bool alpha1() const { return alpha == 1; }
    bool beta0() const { return beta == 0; }
    bool beta1() const { return beta == 1; }
    bool hasPostOp() const { return !postOps.empty(); }
    bool aScale2D() const { return asPtrDims >= 2; }
    bool bScale2D() const { return bsPtrDims >= 2; }
    bool aOffset2D() const { return aoPtrDims >= 2; }
    bool bOffset2D() const { return boPtrDims >= 2; }

    /// What the fields say of scales, zero points, group sums or the bias. It has no type if there are none.
    ngenrs_grouped side(ngenrs_side which) const {
        const auto size = [](int given) { return uint32_t(given == 0 ? 1 : given); };
        const Group of_a {size(aqGroupM), size(aqGroupK)}, of_b {size(bqGroupK), size(bqGroupN)};
        const Group of_c {size(cqGroupM), size(cqGroupN)}, rows {1, 0}, columns {0, 1};
        const auto along = [&](const MatrixAddressing &it) { return it.layout == MatrixLayout::T ? columns : rows; };
        const auto scales = [](Type type, const MatrixAddressing &it, int dims, Group vector, Group matrix) {
            return dims >= 0 || it.hostScalar ? grouped(type, it, dims, vector, matrix) : ngenrs_grouped {};
        };
        const auto c_offsets = [&](COffset kind) {
            return cOffset == kind ? grouped(Tco, CO, coPtrDims, along(CO), {1, 1}) : ngenrs_grouped {};
        };
        const auto sums = [](Type type, const MatrixAddressing &it, Group group) {
            return grouped(type == Type::invalid ? Type(Type::s32) : type, it, 2, {}, group);
        };
        switch (which) {
        case NGENRS_SIDE_A_SCALES: return scales(Ta_scale, A_scale, asPtrDims, rows, of_a);
        case NGENRS_SIDE_B_SCALES: return scales(Tb_scale, B_scale, bsPtrDims, columns, of_b);
        case NGENRS_SIDE_C_SCALES: return scales(Tc_scale, C_scale, csPtrDims, along(C_scale), of_c);
        case NGENRS_SIDE_A_ZERO_POINTS:
            return aOffset == ABOffset::None ? ngenrs_grouped {} : grouped(Tao, AO, aoPtrDims, rows, of_a);
        case NGENRS_SIDE_B_ZERO_POINTS:
            return bOffset == ABOffset::None ? ngenrs_grouped {} : grouped(Tbo, BO, boPtrDims, columns, of_b);
        case NGENRS_SIDE_C_ZERO_POINTS: return c_offsets(COffset::Post);
        case NGENRS_SIDE_A_GROUP_SUMS:
            return forceGroupSumsA ? sums(Tag, Ag, {1, uint32_t(aqGroupK ? aqGroupK : bqGroupK)}) : ngenrs_grouped {};
        case NGENRS_SIDE_B_GROUP_SUMS:
            return forceGroupSumsB ? sums(Tbg, Bg, {uint32_t(bqGroupK ? bqGroupK : aqGroupK), 1}) : ngenrs_grouped {};
        case NGENRS_SIDE_BIAS:
            return Tbias == Type::invalid ? c_offsets(COffset::Pre) : grouped(Tbias, bias, 0, {}, {});
        default: return {};
        }
    }

    /// Sets the fields so that `side` gives these values, and leaves every other side as it is.
    void setSide(ngenrs_side which, const ngenrs_grouped &values) {
        const bool is_there = values.element_type != NGENRS_TYPE_NONE;
        const auto set = [&](Type &type, MatrixAddressing &it) {
            type = Type::Code(values.element_type);
            it = {};
            if (!is_there) return -1;
            it.layout = values.order ? MatrixLayout(values.order) : MatrixLayout::T;
            it.alignment = values.is_aligned ? 64 : 0;
            it.group = Group {values.group[0], values.group[1]};
            it.hostScalar = values.is_host != 0;
            return it.hostScalar ? -1 : (values.group[0] != 0) + (values.group[1] != 0);
        };
        // The bias and the sums move out of the fields that they share with C's zero points.
        if (which == NGENRS_SIDE_C_ZERO_POINTS) {
            if (cOffset == COffset::Pre) setSide(NGENRS_SIDE_BIAS, side(NGENRS_SIDE_BIAS));
            if (sumA) Ta_sum = sum_type(Ta_sum);
            if (sumB) Tb_sum = sum_type(Tb_sum);
        }
        const ABOffset offset = is_there ? ABOffset::Calc : ABOffset::None;
        switch (which) {
        case NGENRS_SIDE_A_SCALES: asPtrDims = set(Ta_scale, A_scale); break;
        case NGENRS_SIDE_B_SCALES: bsPtrDims = set(Tb_scale, B_scale); break;
        case NGENRS_SIDE_C_SCALES: csPtrDims = set(Tc_scale, C_scale); break;
        case NGENRS_SIDE_A_ZERO_POINTS: aoPtrDims = set(Tao, AO), aOffset = offset; break;
        case NGENRS_SIDE_B_ZERO_POINTS: boPtrDims = set(Tbo, BO), bOffset = offset; break;
        case NGENRS_SIDE_C_ZERO_POINTS:
            coPtrDims = set(Tco, CO), cOffset = is_there ? COffset::Post : COffset::None;
            break;
        case NGENRS_SIDE_A_GROUP_SUMS: set(Tag, Ag), forceGroupSumsA = is_there; break;
        case NGENRS_SIDE_B_GROUP_SUMS: set(Tbg, Bg), forceGroupSumsB = is_there; break;
        case NGENRS_SIDE_BIAS: set(Tbias, bias), cOffset = cOffset == COffset::Pre ? COffset::None : cOffset; break;
        default:
            detail::refuse(status::invalid_arguments,
                    "setSide takes only scales, zero points, group sums and the bias");
        }
    }

    /// It points to `postOps`. Throws if fields contradict each other, or ask for what the C struct cannot say.
    ngenrs_gemm_problem to_c(ngenrs_mode mode) const {
        if (batch > BatchMode::Strided)
            detail::refuse(status::unimplemented, "a batch that is an array of pointers is not supported");
        if ((batch == BatchMode::Strided) != (batchDims != 0) || batchDims < 0)
            detail::refuse(status::invalid_arguments, "batchDims must be above 0 if batch is Strided, and 0 if not");
        if (cMXScale && cFloatScale) detail::refuse(status::invalid_arguments, "cMXScale and cFloatScale are both set");
        if (cOffset == COffset::Pre && Tbias != Type::invalid)
            detail::refuse(status::invalid_arguments, "cOffset is Pre and Tbias is set, which are two biases");

        const auto operand = [](Type computed, Type stored, const MatrixAddressing &matrix) {
            const Type in_memory = stored == Type::invalid ? computed : stored;
            return ngenrs_operand {in_memory, ngenrs_order(matrix.layout), matrix.alignment, computed};
        };
        auto problem = sized<ngenrs_gemm_problem>();
        problem.a = operand(Ta, Ta_ext, A);
        problem.b = operand(Tb, Tb_ext, B);
        problem.c = operand(Tc, Tc_ext, C);
        problem.alpha = alpha.to_c();
        problem.beta = beta.to_c();
        problem.mode = mode;
        problem.post_ops = postOps.get();
        for (ngenrs_side which = NGENRS_SIDE_A_SCALES; which <= NGENRS_SIDE_BIAS; which++)
            place_in(problem, which) = side(which);
        problem.computed_scales = cMXScale ? NGENRS_SCALES_MX : cFloatScale ? NGENRS_SCALES_FLOAT : NGENRS_SCALES_GIVEN;
        problem.row_sums = sumA ? sum_type(Ta_sum) : Type();
        problem.column_sums = sumB ? sum_type(Tb_sum) : Type();
        problem.rounds_stochastically = postOps.cStochasticRound;
        problem.batch_dims = uint64_t(batchDims);
        return problem;
    }

private:
    using Group = std::array<uint32_t, 2>;

    explicit GEMMProblem(const ngenrs_gemm_problem &given)
        : Ta(Type::Code(given.a.compute_type))
        , Tb(Type::Code(given.b.compute_type))
        , Tc(Type::Code(given.c.compute_type))
        , Ta_ext(Type::Code(given.a.element_type))
        , Tb_ext(Type::Code(given.b.element_type))
        , Tc_ext(Type::Code(given.c.element_type))
        , Ts(Type::f32)
        , alpha(Scalar::from_c(given.alpha))
        , beta(Scalar::from_c(given.beta))
        , cMXScale(given.computed_scales == NGENRS_SCALES_MX)
        , sumA(given.row_sums != NGENRS_TYPE_NONE)
        , sumB(given.column_sums != NGENRS_TYPE_NONE)
        , batch(given.batch_dims ? BatchMode::Strided : BatchMode::None)
        , batchDims(int(given.batch_dims))
        , postOps(post_ops_t(given.post_ops))
        , Ta_sum(Type::Code(given.row_sums))
        , Tb_sum(Type::Code(given.column_sums))
        , cFloatScale(given.computed_scales == NGENRS_SCALES_FLOAT) {
        for (const auto &[matrix, operand] : {std::pair(&A, given.a), {&B, given.b}, {&C, given.c}}) {
            matrix->layout = MatrixLayout(operand.order);
            matrix->setAlignment(operand.alignment ? int(operand.alignment) : 64);
        }
        for (ngenrs_side side = NGENRS_SIDE_A_SCALES; side <= NGENRS_SIDE_BIAS; side++)
            setSide(side, place_in(given, side));
        postOps.cStochasticRound = given.rounds_stochastically != 0;
    }

    static ngenrs_grouped grouped(Type type, const MatrixAddressing &it, int dims, Group vector, Group matrix) {
        if (type == Type::invalid)
            detail::refuse(status::invalid_arguments, "the problem has offsets or scales, but their type is not set");
        const Group group = it.group.value_or(dims >= 2 ? matrix : dims == 1 ? vector : Group {});
        return {type, {group[0], group[1]}, ngenrs_order(it.layout), dims < 0 || it.hostScalar, it.alignment >= 64};
    }

    Type sum_type(Type own) const {
        if (own == Type::invalid && Tco == Type::invalid)
            detail::refuse(status::invalid_arguments, "sumA or sumB is set, but Tco is not");
        return own == Type::invalid ? Tco : own;
    }

    /// The sides' codes are in the order of the struct's fields.
    template <typename Problem>
    static auto place_in(Problem &problem, ngenrs_side side) -> decltype((problem.bias)) {
        if (side == NGENRS_SIDE_BIAS) return problem.bias;
        if (side >= NGENRS_SIDE_A_GROUP_SUMS) return problem.group_sums[side - NGENRS_SIDE_A_GROUP_SUMS];
        if (side >= NGENRS_SIDE_A_ZERO_POINTS) return problem.zero_points[side - NGENRS_SIDE_A_ZERO_POINTS];
        return problem.scales[side - NGENRS_SIDE_A_SCALES];
    }
};

} // namespace ngenrs::gemmstone

#endif
