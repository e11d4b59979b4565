// Each element type's values and rounding, written from the formats' definitions.

#ifndef NGENRS_TESTS_ELEMENTS_H
#define NGENRS_TESTS_ELEMENTS_H

#include <ngenrs/ngenrs.h>

#include <math.h>
#include <string.h>

typedef struct {
    const char *name;
    ngenrs_type code;
    int bytes;
    // Both are 0 for integers.
    int fraction_bits, exponent_bias;
    double lowest, highest;
} element;

static const element F32 = {"f32", NGENRS_TYPE_F32, 4, 23, 127, -0x1.fffffep127, 0x1.fffffep127};
static const element F16 = {"f16", NGENRS_TYPE_F16, 2, 10, 15, -65504, 65504};
static const element BF16 = {"bf16", NGENRS_TYPE_BF16, 2, 7, 127, -0x1.fep127, 0x1.fep127};
static const element S32 = {"s32", NGENRS_TYPE_S32, 4, 0, 0, -2147483648.0, 2147483647.0};
static const element S8 = {"s8", NGENRS_TYPE_S8, 1, 0, 0, -128, 127};
static const element U8 = {"u8", NGENRS_TYPE_U8, 1, 0, 0, 0, 255};

// Subnormals share the least exponent.
static inline int exponent_of(const element *type, double value) {
    const int least = 1 - type->exponent_bias;
    return value == 0 || ilogb(value) < least ? least : ilogb(value);
}

// To nearest, ties to even. Integers saturate and floats overflow to infinity.
static inline double round_to(const element *type, double value) {
    if (!type->fraction_bits) return fmin(fmax(nearbyint(value), type->lowest), type->highest);
    const int scale = type->fraction_bits - exponent_of(type, value);
    const double rounded = ldexp(nearbyint(ldexp(value, scale)), -scale);
    return fabs(rounded) > type->highest ? copysign(INFINITY, value) : rounded;
}

// `value` is finite, and one of the type's.
static inline void store(const element *type, double value, unsigned char *to) {
    uint32_t bits = (uint32_t)(int64_t)value;
    if (type->fraction_bits) {
        // A normal number's leading one carries into the exponent field.
        const int exponent = exponent_of(type, value);
        bits = (uint32_t)ldexp(fabs(value), type->fraction_bits - exponent);
        bits += (uint32_t)(exponent + type->exponent_bias - 1) << type->fraction_bits;
        bits |= (uint32_t)(value < 0) << (8 * type->bytes - 1);
    }
    memcpy(to, &bits, (size_t)type->bytes);
}

static inline double load(const element *type, const unsigned char *from) {
    uint32_t bits = 0;
    memcpy(&bits, from, (size_t)type->bytes);
    const uint32_t sign = 1u << (8 * type->bytes - 1);
    if (!type->fraction_bits) return type->lowest < 0 && (bits & sign) ? bits - 2.0 * sign : bits;

    const uint32_t one = 1u << type->fraction_bits, fraction = bits & (one - 1);
    const int field = (int)((bits & ~sign) >> type->fraction_bits), shift = type->exponent_bias + type->fraction_bits;
    double magnitude = field ? ldexp(one + fraction, field - shift) : ldexp(fraction, 1 - shift);
    if (field == 2 * type->exponent_bias + 1) magnitude = fraction ? NAN : INFINITY;
    return bits & sign ? -magnitude : magnitude;
}

#endif
