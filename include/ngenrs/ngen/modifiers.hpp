// nGEN's instruction modifiers, which are joined by `|`.

#ifndef NGENRS_NGEN_MODIFIERS_HPP
#define NGENRS_NGEN_MODIFIERS_HPP

#include "ngenrs/ngen/operands.hpp"

namespace ngenrs::ngen {

enum class ConditionModifier : ngenrs_modifier {
    none = 0,
    ze = NGENRS_EQ,
    eq = NGENRS_EQ,
    nz = NGENRS_NE,
    ne = NGENRS_NE,
    gt = NGENRS_GT,
    ge = NGENRS_GE,
    lt = NGENRS_LT,
    le = NGENRS_LE,
    ov = NGENRS_OVERFLOW,
    un = NGENRS_UNORDERED,
    eo = NGENRS_EARLY_OUT,
};

enum class PredCtrl {
    None, Normal, anyv, allv, any2h, all2h, any4h, all4h, any8h, all8h, any16h, all16h, any32h, all32h, any, all
};

enum class Pipe {
    Default = NGENRS_PIPE_INFERRED,
    A = NGENRS_PIPE_ALL,
    F = NGENRS_PIPE_FLOAT,
    I = NGENRS_PIPE_INT,
    L = NGENRS_PIPE_LONG,
    M = NGENRS_PIPE_MATH,
    S = NGENRS_PIPE_SCALAR,
    All = A,
    Float = F,
    Integer = I,
    Long = L,
    Math = M,
    Scalar = S,
};
struct AllPipes;

class InstructionModifier {
public:
    constexpr InstructionModifier() = default;
    constexpr InstructionModifier(int exec_size)
        : bits_(exec_size ? ngenrs_field(exec_size, 255, 0) : NGENRS_OUT_OF_RANGE) {}
    constexpr InstructionModifier(const FlagRegister &flag) : bits_(ngenrs_if(flag.raw())) {}
    constexpr InstructionModifier(ConditionModifier condition) : bits_(ngenrs_modifier(condition)) {}
    constexpr InstructionModifier(PredCtrl group) : bits_(ngenrs_field(int(group), 15, NGENRS_GROUP_SHIFT)) {}
    static constexpr InstructionModifier fromBits(ngenrs_modifier bits) {
        InstructionModifier modifier;
        return modifier.bits_ = bits, modifier;
    }
    constexpr ngenrs_modifier raw() const { return bits_; }

    constexpr int getExecSize() const { return field(0, 8) ? field(0, 8) : 1; }
    constexpr int getChannelOffset() const { return field(NGENRS_CHANNEL_OFFSET_SHIFT, 5); }
    constexpr ConditionModifier getCMod() const { return ConditionModifier(bits_ & NGENRS_EARLY_OUT); }
    constexpr bool isSaturate() const { return bits_ & NGENRS_SATURATE; }
    constexpr bool isWrEn() const { return bits_ & NGENRS_NO_MASK; }
    constexpr void setExecSize(int exec_size) { bits_ = bits_ >> 8 << 8 | InstructionModifier(exec_size).bits_; }

    constexpr InstructionModifier operator~() const { return fromBits(bits_ ^ NGENRS_INVERTED); }
    template <typename T>
    constexpr InstructionModifier &operator|=(const T &other) {
        return *this = *this | other;
    }

    /// Two numbers in one field would read as a third.
    constexpr InstructionModifier joined(const InstructionModifier &other) const {
        const auto clash = [&](int shift, int width) {
            const int ours = field(shift, width), theirs = other.field(shift, width);
            return ours && theirs && ours != theirs;
        };
        const bool clashes = clash(NGENRS_CHANNEL_OFFSET_SHIFT, 5) || clash(NGENRS_GROUP_SHIFT, 4)
                || clash(NGENRS_CONDITION_SHIFT, 4) || clash(NGENRS_DISTANCE_SHIFT, 6) || clash(NGENRS_TOKEN_SHIFT, 7);
        return fromBits(bits_ | other.bits_ | (clashes ? NGENRS_OUT_OF_RANGE : 0));
    }

private:
    constexpr int field(int shift, int width) const { return int(bits_ >> shift) & ((1 << width) - 1); }

    ngenrs_modifier bits_ = 0;
};

constexpr InstructionModifier operator|(const InstructionModifier &a, const InstructionModifier &b) {
    return a.joined(b);
}
constexpr InstructionModifier operator|(int exec_size, ConditionModifier condition) {
    return InstructionModifier(exec_size).joined(condition);
}
/// A flag after a condition is the one that it sets. Any other is a predicate.
constexpr InstructionModifier operator|(const InstructionModifier &modifier, const FlagRegister &flag) {
    if (modifier.getCMod() == ConditionModifier::none) return modifier.joined(flag);
    return modifier.joined(InstructionModifier::fromBits(ngenrs_into(flag.raw())));
}

using SWSBItem = InstructionModifier;

/// A token: `sb3` takes it, and `sb3.src` and `sb3.dst` wait for it.
struct SBID : InstructionModifier {
    constexpr explicit SBID(int id)
        : InstructionModifier(use(id, NGENRS_TOKEN_SET))
        , set(*this)
        , src(use(id, NGENRS_TOKEN_SRC))
        , dst(use(id, NGENRS_TOKEN_DST)) {}
    constexpr int getID() const { return int(raw() >> NGENRS_TOKEN_SHIFT) & 31; }
    SWSBItem set, src, dst;

private:
    static constexpr SWSBItem use(int id, int how) { return fromBits(ngenrs_token(id, how)); }
};

constexpr SWSBItem SWSB(const SWSBItem &token) { return token; }
constexpr SWSBItem SWSB(Pipe pipe, int distance) { return SWSBItem::fromBits(ngenrs_distance(int(pipe), distance)); }
/// In the pipe of a type, or in `AllPipes`.
template <typename T = void>
constexpr SWSBItem SWSB(int distance = 1) {
    if constexpr (std::is_void_v<T>) return SWSB(Pipe::Default, distance);
    else if constexpr (std::is_same_v<T, AllPipes>) return SWSB(Pipe::A, distance);
    else return SWSB(getBytes(getDataType<T>()) == 8 ? Pipe::L : std::is_integral_v<T> ? Pipe::I : Pipe::F, distance);
}
template <typename T = void>
constexpr SWSBItem SWSB(const SWSBItem &token, int distance) {
    return token | SWSB<T>(distance);
}

} // namespace ngenrs::ngen

#endif
