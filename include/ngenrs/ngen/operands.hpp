// nGEN's generations, types, registers and immediates. Each is an `ngenrs_xe_operand`, which the library checks.

#ifndef NGENRS_NGEN_OPERANDS_HPP
#define NGENRS_NGEN_OPERANDS_HPP

#include "ngenrs/asm.h"
#include "ngenrs/runtime.hpp"

#include <cstdint>
#include <type_traits>

namespace ngenrs::ngen {

enum class HW : ngenrs_arch {
    Unknown = NGENRS_ARCH_UNKNOWN,
    Gen9 = NGENRS_ARCH_GEN9,
    Gen11 = NGENRS_ARCH_GEN11,
    XeLP = NGENRS_ARCH_XE_LP,
    Gen12LP = XeLP,
    XeHP = NGENRS_ARCH_XE_HP,
    XeHPG = NGENRS_ARCH_XE_HPG,
    XeHPC = NGENRS_ARCH_XE_HPC,
    Xe2 = NGENRS_ARCH_XE2,
    Xe3 = NGENRS_ARCH_XE3,
    XE3P_35_10 = NGENRS_ARCH_XE3P_35_10,
    XE3P_35_11 = NGENRS_ARCH_XE3P_35_11,
    XE3P_UNKNOWN = NGENRS_ARCH_XE3P_35_UNKNOWN,
};
using Core = HW;

// The types that registers can have.
#define NGENRS_REGISTER_TYPES(X) \
    X(ub, UB) X(uw, UW) X(ud, UD) X(uq, UQ) X(b, B) X(w, W) X(d, D) X(q, Q) X(hf, HF) X(f, F) X(df, DF) X(bf, BF) \
    X(bf8, BF8) X(hf8, HF8) X(tf32, TF32) X(u4, U4) X(s4, S4) X(u2, U2) X(s2, S2) X(e2m1, E2M1) X(e3m0, E3M0)

#define NGENRS_ENUMERATOR(name, code) name = NGENRS_##code,
enum class DataType : ngenrs_xe_type {
    NGENRS_REGISTER_TYPES(NGENRS_ENUMERATOR) uv = NGENRS_UV,
    v = NGENRS_V,
    vf = NGENRS_VF,
    invalid = 0,
};
#undef NGENRS_ENUMERATOR

constexpr int getBits(DataType type) { return 1 << (int(type) & 7); }
constexpr int getBytes(DataType type) { return (getBits(type) + 7) / 8; }
constexpr int getDwords(DataType type) { return (getBits(type) + 31) / 32; }

/// Stand for the 16-bit floats, as in `add<half>(...)`.
struct half;
struct bfloat16;

template <typename T>
constexpr DataType getDataType() {
    using D = DataType;
    if constexpr (std::is_integral_v<T>) {
        constexpr D types[2][4] = {{D::ub, D::uw, D::ud, D::uq}, {D::b, D::w, D::d, D::q}};
        return types[std::is_signed_v<T>][sizeof(T) == 8 ? 3 : sizeof(T) / 2];
    } else if constexpr (std::is_floating_point_v<T>) {
        return sizeof(T) == 4 ? D::f : D::df;
    } else if constexpr (std::is_void_v<T>) {
        return D::invalid;
    } else {
        static_assert(std::is_same_v<T, half> || std::is_same_v<T, bfloat16>, "no register has this type");
        return std::is_same_v<T, half> ? D::hf : D::bf;
    }
}

/// Where in the source a call is.
struct SourceLocation {
    // Explicit, so that no operand is taken for one.
    explicit constexpr SourceLocation(const char *file_name, unsigned line_number)
        : file(file_name), line(line_number) {}
    static constexpr SourceLocation current(const char *file = __builtin_FILE(), unsigned line = __builtin_LINE()) {
        return SourceLocation(file, line);
    }
    const char *file;
    unsigned line;
};
/// The last parameter of whatever emits.
#define NGENRS_CALLER ::ngenrs::ngen::SourceLocation loc = ::ngenrs::ngen::SourceLocation::current()

/// Assigned to an operand, it invalidates that.
struct Invalid {};

class RegData {
public:
    constexpr RegData(Invalid = {}) {}
    constexpr explicit RegData(const ngenrs_xe_operand &operand) : raw_(operand) {}
    constexpr const ngenrs_xe_operand &raw() const { return raw_; }

    constexpr int getBase() const { return raw_.number; }
    constexpr int getOffset() const { return int(raw_.value); }
    constexpr int getByteOffset() const { return getOffset() * getBits() / 8; }
    constexpr DataType getType() const { return DataType(raw_.element_type); }
    constexpr int getBits() const { return ngen::getBits(getType()); }
    constexpr int getBytes() const { return ngen::getBytes(getType()); }
    constexpr int getDwords() const { return ngen::getDwords(getType()); }
    constexpr int getVS() const { return raw_.row_stride; }
    constexpr int getWidth() const { return raw_.width; }
    constexpr int getHS() const { return raw_.stride; }
    constexpr bool getNeg() const { return raw_.modifiers & NGENRS_NEGATED; }
    constexpr bool getAbs() const { return raw_.modifiers & NGENRS_ABSOLUTE; }
    constexpr bool isARF() const { return raw_.file >= NGENRS_FILE_NULL; }
    constexpr bool isNull() const { return raw_.file == NGENRS_FILE_NULL; }
    constexpr bool isIndirect() const { return raw_.file == NGENRS_FILE_INDIRECT; }
    constexpr bool isScalar() const { return raw_.stride == 0 && raw_.row_stride == 0; }
    constexpr bool isValid() const { return raw_.file != NGENRS_FILE_NONE; }
    constexpr bool isInvalid() const { return !isValid(); }

    constexpr void invalidate() { raw_.file = NGENRS_FILE_NONE; }
    constexpr RegData &setBase(int base) { return raw_.number = base, *this; }
    constexpr RegData &setOffset(int offset) { return raw_.value = offset, *this; }
    constexpr RegData &setType(DataType type) { return raw_.element_type = ngenrs_xe_type(type), *this; }
    constexpr RegData &setRegion(int vs, int width, int hs) { return raw_ = ngenrs_region(raw_, vs, width, hs), *this; }

    constexpr RegData operator-() const { return RegData(ngenrs_negated(raw_)); }
    constexpr RegData operator~() const { return -*this; }
    friend constexpr RegData abs(const RegData &reg) { return RegData(ngenrs_absolute(reg.raw_)); }
    friend bool operator==(const RegData &a, const RegData &b) { return !memcmp(&a.raw_, &b.raw_, sizeof a.raw_); }
    friend bool operator!=(const RegData &a, const RegData &b) { return !(a == b); }

protected:
    ngenrs_xe_operand raw_ = ngenrs_no_operand();
};
using RegisterRegion = RegData;

/// One element of a register, or the first of a region.
class Subregister : public RegData {
public:
    using RegData::RegData;

    constexpr RegisterRegion operator()(int hs) const { return RegData(ngenrs_strided(raw_, hs)); }
    constexpr RegisterRegion operator()(int vs, int width, int hs) const {
        return RegData(ngenrs_region(raw_, vs, width, hs));
    }
    /// `<vs;hs>`, or on an indirect register `<width,hs>`.
    constexpr RegisterRegion operator()(int first, int hs) const {
        if (isIndirect()) return (*this)(NGENRS_ADDRESS_PER_ROW, first, hs);
        return (*this)(first, hs ? first / hs : first ? first : 1, hs);
    }

    constexpr Subregister reinterpret(int index, DataType type) const {
        return Subregister(ngenrs_element(ngenrs_as(raw_, ngenrs_xe_type(type)), index));
    }
    template <typename T>
    constexpr Subregister reinterpret(int index = 0) const {
        return reinterpret(index, getDataType<T>());
    }
    constexpr Subregister offset(int elements) const { return reinterpret(elements, getType()); }
#define NGENRS_ACCESSOR(type, code) \
    constexpr Subregister type(int index = 0) const { return reinterpret(index, DataType::type); }
    NGENRS_REGISTER_TYPES(NGENRS_ACCESSOR)
#undef NGENRS_ACCESSOR

    constexpr Subregister operator-() const { return Subregister(ngenrs_negated(raw_)); }
    constexpr Subregister operator~() const { return -*this; }
};

/// A whole register of any file.
class Register : public RegData {
public:
    using RegData::RegData;
    constexpr Register(ngenrs_file file, int number, DataType type = DataType::invalid)
        : RegData(ngenrs_register(file, number, ngenrs_xe_type(type))) {}

    constexpr Subregister sub(int index, DataType type) const { return Subregister(raw_).reinterpret(index, type); }
    template <typename T>
    constexpr Subregister sub(int index) const {
        return sub(index, getDataType<T>());
    }
    constexpr Subregister operator[](int index) const { return sub(index, getType()); }

// What gives a register of the same class.
#define NGENRS_ACCESSOR(type, code) \
    constexpr Self type() const { return retype(DataType::type); } \
    constexpr Subregister type(int index) const { return sub(index, DataType::type); }
#define NGENRS_REGISTER_METHODS(Class) \
    using Self = Class; \
    constexpr Self retype(DataType type) const { return Self(ngenrs_as(raw_, ngenrs_xe_type(type))); } \
    template <typename T> \
    constexpr Self retype() const { \
        return retype(getDataType<T>()); \
    } \
    NGENRS_REGISTER_TYPES(NGENRS_ACCESSOR) \
    constexpr Self advance(int count) const { return Self(ngenrs_advance(raw_, count)); } \
    constexpr Self &operator+=(int count) { return *this = advance(count); } \
    constexpr Self &operator++() { return *this += 1; } \
    constexpr Self operator++(int) { return (*this += 1).advance(-1); } \
    constexpr Self operator-() const { return Self(ngenrs_negated(raw_)); } \
    constexpr Self operator~() const { return -*this; }
    NGENRS_REGISTER_METHODS(Register)
};
using ARF = Register;

class GRF : public Register {
public:
    constexpr GRF(Invalid = {}) {}
    constexpr explicit GRF(int number) : Register(NGENRS_FILE_GRF, number) {}
    constexpr explicit GRF(const ngenrs_xe_operand &operand) : Register(operand) {}
    NGENRS_REGISTER_METHODS(GRF)

    static constexpr int log2Bytes(HW hw) { return hw >= HW::XeHPC ? 6 : 5; }
    static constexpr int bytes(HW hw) { return 1 << log2Bytes(hw); }
    static constexpr int bytesToGRFs(HW hw, unsigned count) { return int(count + bytes(hw) - 1) >> log2Bytes(hw); }
};
#undef NGENRS_REGISTER_METHODS
#undef NGENRS_ACCESSOR

struct NullRegister : Register {
    constexpr NullRegister() : Register(NGENRS_FILE_NULL, 0) {}
};

struct AccumulatorRegister : Register {
    constexpr AccumulatorRegister(Invalid = {}) {}
    constexpr explicit AccumulatorRegister(int number) : Register(NGENRS_FILE_ACCUMULATOR, number) {}
};

/// mme0 to mme7, or with -1 none: `r10 | mme0` extends an operand of `madm`.
struct SpecialAccumulatorRegister : AccumulatorRegister {
    constexpr SpecialAccumulatorRegister(int number, int mme_number) : AccumulatorRegister(number), mme(mme_number) {}
    friend constexpr RegData operator|(const RegData &reg, const SpecialAccumulatorRegister &accumulator) {
        ngenrs_xe_operand extended = reg.raw();
        extended.macro_accumulator = uint8_t(accumulator.mme + 1);
        return RegData(extended);
    }
    int mme;
};
using ExtendedReg = RegData;

class FlagRegister : public Register {
public:
    constexpr FlagRegister(Invalid = {}) {}
    constexpr explicit FlagRegister(int number) : Register(NGENRS_FILE_FLAG, number, DataType::ud) {}
    constexpr FlagRegister(int number, int half) : Register(ngenrs_flag(number, half)) {}
    constexpr explicit FlagRegister(const ngenrs_xe_operand &operand) : Register(operand) {}
    static constexpr FlagRegister createFromIndex(int index) { return {index / 2, index % 2}; }

    constexpr FlagRegister operator[](int half) const { return FlagRegister(uw(half).raw()); }
    constexpr FlagRegister operator~() const { return FlagRegister(ngenrs_negated(raw_)); }
    constexpr FlagRegister operator!() const { return ~*this; }
    constexpr int index() const { return 2 * getBase() + getOffset(); }
};

/// Consecutive general registers.
class GRFRange {
public:
    constexpr GRFRange(Invalid = {}) {}
    constexpr GRFRange(int base, int length) : GRFRange(GRF(base), length) {}
    constexpr GRFRange(const RegData &base, int length) : first_(base.raw()), length_(length) {}
    constexpr ngenrs_xe_operand raw() const {
        return isEmpty() ? ngenrs_no_operand() : ngenrs_range(first_.raw(), length_);
    }

    constexpr int getBase() const { return first_.getBase(); }
    constexpr int getLen() const { return length_; }
    constexpr bool isEmpty() const { return length_ <= 0; }
    constexpr bool isValid() const { return first_.isValid(); }
    constexpr bool isInvalid() const { return !isValid(); }
    constexpr void invalidate() { first_.invalidate(); }

    /// Outside the range it is invalid.
    constexpr GRF operator[](int index) const {
        return isValid() && index >= 0 && index < length_ ? GRF(getBase() + index) : GRF();
    }
    constexpr operator GRF() const { return (*this)[0]; }
    constexpr Subregister sub(HW hw, int index, DataType type) const {
        const int per_register = 8 * GRF::bytes(hw) / getBits(type);
        return (*this)[index / per_register].sub(index % per_register, type);
    }
    friend constexpr bool operator==(const GRFRange &a, const GRFRange &b) {
        return a.getBase() == b.getBase() && a.length_ == b.length_;
    }
    friend constexpr bool operator!=(const GRFRange &a, const GRFRange &b) { return !(a == b); }

private:
    GRF first_;
    int length_ = 0;
};
using RegisterRange = GRFRange;

/// `r10 - r13`
constexpr GRFRange operator-(const GRF &first, const GRF &last) {
    return {first, last.getBase() - first.getBase() + 1};
}

struct Offset2D {
    constexpr Offset2D(int elements, int lines) : x(elements), y(lines) {}
    constexpr Offset2D operator-() const { return {-x, -y}; }
    int x, y;
};

/// An address: `r10 + 64`, `r10 + Offset2D(8, 0)`, `a0[0] + 32`, or on Xe3P `s0.uq(1) + r10 * 4`.
struct GRFDisp {
    constexpr GRFDisp(const RegData &reg) : base(reg) {}
    constexpr GRFDisp(const GRFRange &range) : base(range[0]) {}
    RegData base, scalar;
    Offset2D offset {0, 0};
    int scale = 0;
};
constexpr GRFDisp operator+(GRFDisp address, Offset2D offset) {
    return address.offset = {address.offset.x + offset.x, address.offset.y + offset.y}, address;
}
constexpr GRFDisp operator-(const GRFDisp &address, Offset2D offset) { return address + -offset; }
constexpr GRFDisp operator+(const GRFDisp &address, int bytes) { return address + Offset2D(bytes, 0); }
constexpr GRFDisp operator-(const GRFDisp &address, int bytes) { return address + -bytes; }
constexpr GRFDisp operator*(GRFDisp address, int scale) { return address.scale = scale, address; }
constexpr GRFDisp operator+(GRFDisp address, const Subregister &scalar) { return address.scalar = scalar, address; }
constexpr GRFDisp operator+(const Subregister &scalar, const GRFDisp &address) { return address + scalar; }

/// `indirect[a0[0] + 32]`, or for a gathering send `indirect[s0[0]]`.
struct IndirectRegisterFrame {
    constexpr Register operator[](const GRFDisp &address) const {
        ngenrs_xe_operand operand = address.base.raw();
        if (operand.file != NGENRS_FILE_ADDRESS)
            return operand.file == NGENRS_FILE_SCALAR ? Register(operand) : Register();
        operand = ngenrs_register(NGENRS_FILE_INDIRECT, address.base.getByteOffset() / 2, 0);
        operand.value = address.offset.x;
        return Register(operand);
    }
};

class Immediate {
public:
    constexpr Immediate() = default;
    /// A word keeps its type, and any other integer gets the narrowest that holds it.
    template <typename T, typename = std::enable_if_t<std::is_integral_v<T> || std::is_enum_v<T>>,
            typename = decltype(+T())>
    constexpr Immediate(T number) : raw_(ngenrs_int(int64_t(number))) {
        if constexpr (sizeof(T) == 2 && std::is_integral_v<T>)
            raw_ = ngenrs_immediate(ngenrs_xe_type(getDataType<T>()), uint64_t(number));
        else if (std::is_unsigned_v<T>)
            raw_.element_type = NGENRS_UQ;
    }
    Immediate(float number) : raw_(ngenrs_float(number)) {}
    Immediate(double number) : raw_(ngenrs_double(number)) {}
    constexpr const ngenrs_xe_operand &raw() const { return raw_; }

    static constexpr Immediate uw(uint16_t number) { return {DataType::uw, number}; }
    static constexpr Immediate w(int16_t number) { return {DataType::w, uint64_t(number)}; }
    static constexpr Immediate ud(uint32_t number) { return {DataType::ud, number}; }
    static constexpr Immediate d(int32_t number) { return {DataType::d, uint64_t(number)}; }
    static constexpr Immediate uq(uint64_t number) { return {DataType::uq, number}; }
    static constexpr Immediate q(int64_t number) { return {DataType::q, uint64_t(number)}; }
    static Immediate f(float number) { return number; }
    static Immediate df(double number) { return number; }
    static constexpr Immediate hf(uint16_t bits) { return {DataType::hf, bits}; }
    static constexpr Immediate bf(uint16_t bits) { return {DataType::bf, bits}; }
    static constexpr Immediate zero(DataType type) { return {type, 0}; }

    static constexpr Immediate uv(uint32_t bits) { return {DataType::uv, bits}; }
    static constexpr Immediate v(uint32_t bits) { return {DataType::v, bits}; }
    static Immediate uv(int e0, int e1, int e2, int e3, int e4, int e5, int e6, int e7) {
        return vector(NGENRS_UV, {1. * e0, 1. * e1, 1. * e2, 1. * e3, 1. * e4, 1. * e5, 1. * e6, 1. * e7});
    }
    static Immediate v(int e0, int e1, int e2, int e3, int e4, int e5, int e6, int e7) {
        return vector(NGENRS_V, {1. * e0, 1. * e1, 1. * e2, 1. * e3, 1. * e4, 1. * e5, 1. * e6, 1. * e7});
    }
    static Immediate vf(float e0, float e1, float e2, float e3) { return vector(NGENRS_VF, {e0, e1, e2, e3}); }

    /// That of an integer is the widest, until an instruction narrows it.
    constexpr DataType getType() const { return DataType(raw_.element_type); }
    constexpr explicit operator uint64_t() const { return uint64_t(raw_.value); }

private:
    constexpr Immediate(DataType type, uint64_t bits) : raw_(ngenrs_immediate(ngenrs_xe_type(type), bits)) {}

    static Immediate vector(ngenrs_xe_type type, const double (&elements)[8]) {
        Immediate immediate;
        check(ngenrs_vector_immediate(type, elements, &immediate.raw_));
        return immediate;
    }

    ngenrs_xe_operand raw_ = ngenrs_no_operand();
};

/// What can be a source: a register, a range, an immediate or a number.
struct Source : ngenrs_xe_operand {
    constexpr Source(const RegData &reg) : ngenrs_xe_operand(reg.raw()) {}
    constexpr Source(const GRFRange &range) : ngenrs_xe_operand(range.raw()) {}
    template <typename T, typename = std::enable_if_t<std::is_convertible_v<T, Immediate>>>
    constexpr Source(const T &number) : ngenrs_xe_operand(Immediate(number).raw()) {}
};

/// What can be a destination.
struct Destination : ngenrs_xe_operand {
    constexpr Destination(const RegData &reg) : ngenrs_xe_operand(reg.raw()) {}
    constexpr Destination(const GRFRange &range) : ngenrs_xe_operand(range.raw()) {}
};

/// A place in the code. It belongs to the first generator that uses it.
class Label {
    friend class Emitter;
    ngenrs_xe_operand raw_ = ngenrs_no_operand();
    uint64_t owner_ = 0;
};

} // namespace ngenrs::ngen

#endif
