// The IR's types, and its scalars and vectors with their operators.

#ifndef NGENRS_IR_EXPR_HPP
#define NGENRS_IR_EXPR_HPP

#include "ngenrs/post_ops.hpp"

namespace ngenrs::ir {

/// An element type and a length, or a kernel's pointer argument.
class type_t {
public:
    constexpr explicit type_t(ngenrs_type scalar, int elems = 1) : scalar_(scalar), elems_(elems) {}

#define NGENRS_IR_TYPE(name, code) \
    static constexpr type_t name(int elems = 1) { return type_t(NGENRS_TYPE_##code, elems); }
    NGENRS_IR_TYPE(f64, F64)
    NGENRS_IR_TYPE(f32, F32)
    NGENRS_IR_TYPE(tf32, TF32)
    NGENRS_IR_TYPE(f16, F16)
    NGENRS_IR_TYPE(bf16, BF16)
    NGENRS_IR_TYPE(bf8, F8_E5M2)
    NGENRS_IR_TYPE(hf8, F8_E4M3)
    NGENRS_IR_TYPE(e8m0, E8M0)
    NGENRS_IR_TYPE(s64, S64)
    NGENRS_IR_TYPE(u64, U64)
    NGENRS_IR_TYPE(s32, S32)
    NGENRS_IR_TYPE(u32, U32)
    NGENRS_IR_TYPE(s16, S16)
    NGENRS_IR_TYPE(u16, U16)
    NGENRS_IR_TYPE(s8, S8)
    NGENRS_IR_TYPE(u8, U8)
    NGENRS_IR_TYPE(_bool, BOOL)
#undef NGENRS_IR_TYPE

    /// A buffer, which the kernel sees as a `u64` address.
    static constexpr type_t byte_ptr() { return type_t(pointer); }

    constexpr ngenrs_type scalar() const { return scalar_; }
    constexpr int elems() const { return elems_; }
    constexpr bool is_ptr() const { return scalar_ == pointer; }
    constexpr type_t with_elems(int elems) const { return type_t(scalar_, elems); }
    constexpr bool operator==(const type_t &other) const { return scalar_ == other.scalar_ && elems_ == other.elems_; }
    constexpr bool operator!=(const type_t &other) const { return !(*this == other); }

private:
    static constexpr ngenrs_type pointer = UINT32_MAX;
    ngenrs_type scalar_;
    int elems_;
};

/// Everything that a builder makes keeps it alive.
using owner_t = std::shared_ptr<ngenrs_ir>;

struct address_t;

/// A scalar or a vector, which never changes; or a number, which takes the type of the value that it meets.
class expr_t {
public:
    expr_t() = default;
    expr_t(owner_t owner, ngenrs_ir_value value) : owner_(std::move(owner)), value_(value) {}
    template <typename T, typename = std::enable_if_t<std::is_arithmetic_v<T>>>
    expr_t(T number) {
        if constexpr (std::is_floating_point_v<T>) {
            number_type_ = NGENRS_TYPE_F32, real_ = double(number);
        } else {
            constexpr bool is_wide = sizeof(T) > 4, is_signed = std::is_signed_v<decltype(+number)>;
            number_type_ = is_signed ? (is_wide ? NGENRS_TYPE_S64 : NGENRS_TYPE_S32)
                                     : (is_wide ? NGENRS_TYPE_U64 : NGENRS_TYPE_U32);
            if (std::is_same_v<T, bool>) number_type_ = NGENRS_TYPE_BOOL;
            integer_ = int64_t(number);
        }
    }

    const owner_t &owner() const { return owner_; }
    type_t type() const {
        if (!owner_) return type_t(number_type_);
        return type_t(ngenrs_ir_type_of(owner_.get(), value_), int(ngenrs_ir_length_of(owner_.get(), value_)));
    }

    /// The C handle. A number becomes a constant of `wanted`, or with none of the type that it has in C++.
    ngenrs_ir_value get(const owner_t &owner, ngenrs_type wanted = NGENRS_TYPE_NONE) const {
        if (number_type_ == NGENRS_TYPE_NONE) return value_;
        const ngenrs_type type = wanted == NGENRS_TYPE_NONE ? number_type_ : wanted;
        if (number_type_ == NGENRS_TYPE_F32 && type == NGENRS_TYPE_F64) return ngenrs_ir_double(owner.get(), real_);
        return number_type_ == NGENRS_TYPE_F32 ? ngenrs_ir_real(owner.get(), type, float(real_))
                                               : ngenrs_ir_integer(owner.get(), type, integer_);
    }

    /// The memory this many bytes from a `u64` address, or from an `s32` one in shared memory.
    address_t operator[](const expr_t &byte_offsets) const;

private:
    owner_t owner_;
    ngenrs_ir_value value_ {};
    ngenrs_type number_type_ = NGENRS_TYPE_NONE;
    int64_t integer_ = 0;
    double real_ = 0;
};

namespace detail {

/// The first operand that is no plain number.
template <typename... Rest>
const expr_t &first_value(const expr_t &first, const Rest &...rest) {
    if constexpr (sizeof...(rest) > 0) {
        return first.owner() ? first : first_value(rest...);
    } else {
        if (!first.owner()) throw error(status::invalid_arguments, "an IR operation needs a value among its operands");
        return first;
    }
}

/// `function(builder, operands...)`, on operands that have one type.
template <typename Function, typename... Operands>
expr_t alike(Function function, const Operands &...operands) {
    const expr_t &model = first_value(operands...);
    const owner_t &owner = model.owner();
    const ngenrs_type type = ngenrs_ir_type_of(owner.get(), model.get(owner));
    return {owner, function(owner.get(), operands.get(owner, type)...)};
}

template <typename Function, typename... Operands>
expr_t coded(Function function, uint32_t code, const Operands &...operands) {
    return alike([=](ngenrs_ir *ir, auto... values) { return function(ir, code, values...); }, operands...);
}

} // namespace detail

#define NGENRS_IR_UNARY(name, op) \
    inline expr_t name(const expr_t &x) { return detail::coded(ngenrs_ir_unary, NGENRS_IR_##op, x); }
#define NGENRS_IR_BINARY(name, function, op) \
    inline expr_t name(const expr_t &x, const expr_t &y) { return detail::coded(function, NGENRS_IR_##op, x, y); }
#define NGENRS_IR_OPERATOR(sign, op) \
    NGENRS_IR_BINARY(operator sign, ngenrs_ir_binary, op) \
    inline expr_t &operator sign##=(expr_t &x, const expr_t &y) { return x = x sign y; }

NGENRS_IR_UNARY(operator-, NEG)
NGENRS_IR_UNARY(operator~, NOT)
NGENRS_IR_UNARY(abs, ABS)
NGENRS_IR_UNARY(exp2, EXP2)
NGENRS_IR_UNARY(log2, LOG2)
NGENRS_IR_UNARY(recip, RECIP)
NGENRS_IR_UNARY(sqrt, SQRT)
NGENRS_IR_UNARY(rsqrt, RSQRT)
NGENRS_IR_UNARY(round, ROUND)
NGENRS_IR_UNARY(trunc, TRUNC)
NGENRS_IR_UNARY(floor, FLOOR)
NGENRS_IR_UNARY(ceil, CEIL)
NGENRS_IR_OPERATOR(+, ADD)
NGENRS_IR_OPERATOR(-, SUB)
NGENRS_IR_OPERATOR(*, MUL)
NGENRS_IR_OPERATOR(/, DIV)
NGENRS_IR_OPERATOR(%, REM)
NGENRS_IR_OPERATOR(&, AND)
NGENRS_IR_OPERATOR(|, OR)
NGENRS_IR_OPERATOR(^, XOR)
NGENRS_IR_OPERATOR(<<, SHL)
NGENRS_IR_OPERATOR(>>, SHR)
NGENRS_IR_BINARY(min, ngenrs_ir_binary, MIN)
NGENRS_IR_BINARY(max, ngenrs_ir_binary, MAX)
NGENRS_IR_BINARY(mul_high, ngenrs_ir_binary, MUL_HIGH)
NGENRS_IR_BINARY(div_index, ngenrs_ir_binary, DIV_INDEX)
NGENRS_IR_BINARY(rem_index, ngenrs_ir_binary, REM_INDEX)
NGENRS_IR_BINARY(operator==, ngenrs_ir_compare, EQ)
NGENRS_IR_BINARY(operator!=, ngenrs_ir_compare, NE)
NGENRS_IR_BINARY(operator<, ngenrs_ir_compare, LT)
NGENRS_IR_BINARY(operator<=, ngenrs_ir_compare, LE)
NGENRS_IR_BINARY(operator>, ngenrs_ir_compare, GT)
NGENRS_IR_BINARY(operator>=, ngenrs_ir_compare, GE)
#undef NGENRS_IR_OPERATOR
#undef NGENRS_IR_BINARY
#undef NGENRS_IR_UNARY

/// These three keep the length of `x`.
inline expr_t cast(type_t type, const expr_t &x) { return detail::coded(ngenrs_ir_cast, type.scalar(), x); }
inline expr_t saturate(type_t type, const expr_t &x) { return detail::coded(ngenrs_ir_saturate, type.scalar(), x); }
inline expr_t bitcast(type_t type, const expr_t &x) { return detail::coded(ngenrs_ir_bitcast, type.scalar(), x); }

/// Both sides are always computed.
inline expr_t operator&&(const expr_t &x, const expr_t &y) {
    return (x.owner() ? cast(type_t::_bool(), x) : x) & (y.owner() ? cast(type_t::_bool(), y) : y);
}
inline expr_t operator||(const expr_t &x, const expr_t &y) {
    return (x.owner() ? cast(type_t::_bool(), x) : x) | (y.owner() ? cast(type_t::_bool(), y) : y);
}
inline expr_t operator!(const expr_t &x) { return ~cast(type_t::_bool(), x); }

inline expr_t fma(const expr_t &x, const expr_t &y, const expr_t &z) { return detail::alike(ngenrs_ir_fma, x, y, z); }

inline expr_t select(const expr_t &mask, const expr_t &x, const expr_t &y) {
    const owner_t &owner = detail::first_value(mask, x, y).owner();
    const bool is_of_x = x.owner() || (!y.owner() && y.type() != type_t::f32());
    const ngenrs_type type = (is_of_x ? x : y).type().scalar();
    return {owner, ngenrs_ir_select(owner.get(), mask.get(owner), x.get(owner, type), y.get(owner, type))};
}

inline expr_t broadcast(const expr_t &x, int length) {
    return detail::alike([=](auto ir, auto value) { return ngenrs_ir_broadcast(ir, value, uint32_t(length)); }, x);
}
inline expr_t slice(const expr_t &x, int first, int length) {
    return detail::alike([=](auto ir, auto value) { return ngenrs_ir_slice(ir, value, first, length); }, x);
}
/// Picks elements of `x` followed by `y`.
inline expr_t permute(const expr_t &x, const expr_t &y, const std::vector<uint32_t> &indices) {
    return detail::alike(
            [&](auto ir, auto... xy) { return ngenrs_ir_permute(ir, xy..., indices.data(), indices.size()); }, x, y);
}
inline expr_t shuffle(const expr_t &x, const expr_t &indices) {
    const owner_t &owner = detail::first_value(x, indices).owner();
    return {owner, ngenrs_ir_shuffle(owner.get(), x.get(owner), indices.get(owner))};
}
inline expr_t reduce(ngenrs_ir_binary_op op, const expr_t &x) { return detail::coded(ngenrs_ir_reduce, op, x); }
inline expr_t any(const expr_t &mask) { return reduce(NGENRS_IR_OR, mask); }
inline expr_t all(const expr_t &mask) { return reduce(NGENRS_IR_AND, mask); }

/// These five are on `f32`, and docs/post-ops.md defines them.
inline expr_t eltwise(alg_kind_t alg, const expr_t &x, float alpha = 0, float beta = 0) {
    return detail::alike([=](auto ir, auto value) { return ngenrs_ir_eltwise(ir, alg, value, alpha, beta); }, x);
}
inline expr_t eltwise_backward(alg_kind_t alg, const expr_t &x, float alpha = 0, float beta = 0) {
    return detail::alike(
            [=](auto ir, auto value) { return ngenrs_ir_eltwise_backward(ir, alg, value, alpha, beta); }, x);
}
inline expr_t reduction_step(alg_kind_t alg, const expr_t &partial, const expr_t &x) {
    return detail::coded(ngenrs_ir_reduction_step, alg, partial, x);
}
inline expr_t reduction_result(alg_kind_t alg, const expr_t &partial, const expr_t &count) {
    return detail::alike(
            [&](auto ir, auto value) { return ngenrs_ir_reduction_result(ir, alg, value, count.get(partial.owner())); },
            partial);
}
/// The inputs are each step's operands in turn, and for a sum the old result.
inline expr_t apply(const post_ops_t &post_ops, const expr_t &x, const std::vector<expr_t> &inputs = {}) {
    const owner_t &owner = detail::first_value(x).owner();
    std::vector<ngenrs_ir_value> values;
    for (const expr_t &input : inputs) values.push_back(input.get(owner));
    return {owner, ngenrs_ir_post_ops(owner.get(), post_ops.get(), x.get(owner), values.data(), values.size())};
}

/// A scalar or a vector that loops and branches can change. It converts to the value that it has at that point.
class var_t {
public:
    explicit var_t(const expr_t &first)
        : owner_(detail::first_value(first).owner())
        , variable_(ngenrs_ir_new_variable(owner_.get(), first.get(owner_))) {}
    /// A copy is another variable.
    var_t(const var_t &other) : var_t(expr_t(other)) {}

    operator expr_t() const { return {owner_, ngenrs_ir_read(owner_.get(), variable_)}; }
    var_t &operator=(const expr_t &x) {
        ngenrs_ir_assign(owner_.get(), variable_, x.get(owner_, ngenrs_ir_type_of(owner_.get(), variable_.value)));
        return *this;
    }
    var_t &operator=(const var_t &other) { return *this = expr_t(other); }
    var_t &operator+=(const expr_t &x) { return *this = *this + x; }
    var_t &operator-=(const expr_t &x) { return *this = *this - x; }
    var_t &operator*=(const expr_t &x) { return *this = *this * x; }
    var_t &operator/=(const expr_t &x) { return *this = *this / x; }

private:
    owner_t owner_;
    ngenrs_ir_variable variable_;
};

/// As `ngenrs_ir_address`.
struct address_t {
    owner_t owner;
    ngenrs_ir_address c;

    address_t masked(const expr_t &mask) const { return {owner, {c.base, c.offsets, mask.get(owner), c.alignment}}; }
    address_t aligned(int bytes) const { return {owner, {c.base, c.offsets, c.mask, uint32_t(bytes)}}; }
};

inline address_t expr_t::operator[](const expr_t &byte_offsets) const {
    const owner_t &owner = detail::first_value(*this).owner();
    const ngenrs_type number_type = type() == type_t::s32() ? NGENRS_TYPE_S32 : NGENRS_TYPE_S64;
    return {owner, {value_, byte_offsets.get(owner, number_type), {}, 0}};
}

inline expr_t load(type_t type, const address_t &at) {
    return {at.owner, ngenrs_ir_load(at.owner.get(), type.scalar(), uint32_t(type.elems()), at.c)};
}
inline void store(const address_t &at, const expr_t &x) { ngenrs_ir_store(at.owner.get(), at.c, x.get(at.owner)); }
inline void prefetch(const address_t &at, int bytes) { ngenrs_ir_prefetch(at.owner.get(), at.c, uint32_t(bytes)); }
/// This and the next give what was there before.
inline expr_t atomic(ngenrs_ir_atomic_op op, const address_t &at, const expr_t &x) {
    return {at.owner, ngenrs_ir_atomic(at.owner.get(), op, at.c, x.get(at.owner))};
}
inline expr_t compare_exchange(const address_t &at, const expr_t &expected, const expr_t &x) {
    const ngenrs_type type = (expected.owner() ? expected : x).type().scalar();
    return {at.owner,
            ngenrs_ir_compare_exchange(at.owner.get(), at.c, expected.get(at.owner, type), x.get(at.owner, type))};
}

} // namespace ngenrs::ir

#endif
