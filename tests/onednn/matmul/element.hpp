// oneDNN's data types on the host: rounding to them, and their bits.
#pragma once

#include <oneapi/dnnl/dnnl.hpp>
#include <oneapi/dnnl/dnnl_debug.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <stdexcept>
#include <string>

using Type = dnnl::memory::data_type;

struct Element {
    Type type;
    int bits;
    // 0 for an integer.
    int exponent_bits;
    double least, most;
    bool has_infinity = false;

    static const Element &named(const std::string &name) {
        static const Element all[] = {
                {Type::f64, 64, 11, -0x1.fffffffffffffp1023, 0x1.fffffffffffffp1023, true},
                {Type::f32, 32, 8, -0x1.fffffep127, 0x1.fffffep127, true},
                {Type::bf16, 16, 8, -0x1.fep127, 0x1.fep127, true},
                {Type::f16, 16, 5, -65504, 65504, true},
                {Type::f8_e5m2, 8, 5, -57344, 57344, true},
                {Type::f8_e4m3, 8, 4, -448, 448},
                {Type::f4_e2m1, 4, 2, -6, 6},
                {Type::f4_e3m0, 4, 3, -16, 16},
                {Type::e8m0, 8, 8, 0x1p-127, 0x1p127},
                {Type::s32, 32, 0, -0x1p31, 0x1p31 - 1},
                {Type::s8, 8, 0, -128, 127},
                {Type::u8, 8, 0, 0, 255},
                {Type::s4, 4, 0, -8, 7},
                {Type::u4, 4, 0, 0, 15},
        };
        for (const auto &element : all)
            if (name == dnnl_dt2str(dnnl_data_type_t(element.type))) return element;
        throw std::runtime_error("'" + name + "' is not a data type");
    }
    static const Element &of(Type type) { return named(dnnl_dt2str(dnnl_data_type_t(type))); }

    bool is_float() const { return exponent_bits > 0; }
    int mantissa_bits() const { return type == Type::e8m0 ? 0 : bits - 1 - exponent_bits; }
    int bias() const { return (1 << (exponent_bits - 1)) - 1; }

    // The distance between the values around x.
    double spacing(double x) const {
        return is_float() ? std::ldexp(1.0, std::max(x == 0 ? -2000 : std::ilogb(x), 1 - bias()) - mantissa_bits()) : 1;
    }

    // Saturates. `way` is nearbyint, floor or ceil, but e8m0 always rounds down.
    double round(double x, double (*way)(double) = std::nearbyint) const {
        x = std::clamp(x, least, most);
        if (type == Type::e8m0) return std::ldexp(1.0, std::ilogb(x));
        return type == Type::f64 ? x : way(x / spacing(x)) * spacing(x);
    }

    // Of a value that the type holds.
    uint64_t encode(double x) const {
        if (!is_float()) return uint64_t(int64_t(x)) & ((uint64_t {1} << bits) - 1);
        if (type == Type::e8m0) return uint64_t(std::ilogb(x) + bias());
        const uint64_t exponent = x == 0 ? 0 : uint64_t(std::max(std::ilogb(x) + bias() - 1, 0));
        return uint64_t(x < 0) << (bits - 1) | ((exponent << mantissa_bits()) + uint64_t(std::abs(x) / spacing(x)));
    }

    double decode(uint64_t code) const {
        const bool top = code >> (bits - 1);
        if (!is_float()) return double(code) - (least < 0 && top ? std::ldexp(1.0, bits) : 0);
        if (type == Type::e8m0) return code == 255 ? NAN : std::ldexp(1.0, int(code) - bias());
        const uint64_t one = uint64_t {1} << mantissa_bits(), fraction = code % one;
        const int exponent = int(code / one % (1u << exponent_bits));
        const int scale = std::max(exponent, 1) - bias() - mantissa_bits();
        double size = std::ldexp(double(fraction + (exponent ? one : 0)), scale);
        if (size > most) size = has_infinity && fraction == 0 ? INFINITY : NAN;
        return top ? -size : size;
    }

    void store(void *data, int64_t index, double x) const {
        const uint64_t code = encode(x);
        auto *at = static_cast<uint8_t *>(data) + index * bits / 8;
        if (bits == 4) *at = uint8_t(index % 2 ? (*at & 15) | code << 4 : (*at & 240) | code);
        else std::memcpy(at, &code, size_t(bits / 8));
    }

    double load(const void *data, int64_t index) const {
        uint64_t code = 0;
        std::memcpy(&code, static_cast<const uint8_t *>(data) + index * bits / 8, size_t(bits + 7) / 8);
        return decode(bits == 4 ? code >> (index % 2 * 4) & 15 : code);
    }
};
