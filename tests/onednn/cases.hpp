// The matmuls that oneDNN is asked for.
#pragma once

#include "tensor.hpp"

#include <array>
#include <string>
#include <vector>

// What a case adds to the plain product. They apply in this order.
enum Extra : unsigned {
    weight_zero_points = 1 << 0,
    weight_scales = 1 << 1, // One for each column, or for each group of rows in it.
    bias = 1 << 2,
    sum = 1 << 3,
    relu = 1 << 4,
    gelu = 1 << 5,
    swish = 1 << 6,
    multiply = 1 << 7, // By a whole tensor.
    add = 1 << 8, // A row.
    shared_weights = 1 << 9, // One matrix for the whole batch.
    padded = 1 << 10, // Leading dimensions that are odd and longer than the rows.
};

struct Case {
    Type source, weights, destination;
    const char *transposes; // For the source and the weights: 'n' is row-major and 't' is column-major.
    long m, n, k;
    unsigned extras = 0;
    long batch = 1;
    long group = 0; // Rows of the weights that share a scale and a zero point; 0 is all.

    bool has(Extra extra) const { return extras & extra; }

    std::string name() const {
        std::string text = type_name(source) + ":" + type_name(weights) + ":" + type_name(destination);
        text += std::string(",") + transposes + "," + (batch > 1 ? std::to_string(batch) + "x" : "");
        text += std::to_string(m) + "x" + std::to_string(n) + "x" + std::to_string(k);
        if (group) text += ",group" + std::to_string(group);
        unsigned bit = 1;
        for (auto word : {"zero", "scale", "bias", "sum", "relu", "gelu", "swish", "mul", "add", "shared", "padded"}) {
            if (extras & bit) text += std::string(",") + word;
            bit <<= 1;
        }
        return text;
    }
};

inline std::vector<Case> all_cases() {
    constexpr Type f32 = Type::f32, f16 = Type::f16, bf16 = Type::bf16, s32 = Type::s32, s8 = Type::s8, u8 = Type::u8;
    std::vector<Case> cases;
    for (auto [a, b, c] : {std::array {f32, f32, f32}, {f16, f16, f16}, {bf16, bf16, f32}, {s8, s8, s32}}) {
        for (auto transposes : {"nn", "nt", "tn", "tt"}) {
            cases.push_back({a, b, c, transposes, 128, 192, 128});
            // Remainders in every dimension.
            cases.push_back({a, b, c, transposes, 67, 45, 83});
        }
        // A row times a matrix, and shapes whose k oneDNN splits.
        cases.push_back({a, b, c, "nt", 1, 256, 1024});
        cases.push_back({a, b, c, "nn", 3, 136, 2048});
        cases.push_back({a, b, c, "nt", 32, 32, 8192});
        cases.push_back({a, b, c, "tn", 40, 24, 4100});
        cases.push_back({a, b, c, "nn", 50, 70, 33, padded});
        cases.push_back({a, b, c, "nt", 33, 64, 64, 0, 3});
        cases.push_back({a, b, c, "tn", 24, 40, 56, shared_weights | bias, 5});
    }
    // Large enough for the tiles of real layers.
    cases.push_back({f16, f16, f16, "nt", 1024, 1024, 128});
    cases.push_back({bf16, bf16, bf16, "nn", 1000, 2040, 72});
    cases.push_back({u8, s8, s32, "nt", 1024, 1024, 256});
    cases.push_back({f32, f32, f32, "nn", 512, 512, 64});

    for (Type type : {f32, f16, bf16}) {
        cases.push_back({type, type, type, "nn", 48, 80, 64, bias | relu});
        cases.push_back({type, type, type, "nt", 37, 96, 128, bias | gelu});
        cases.push_back({type, type, type, "nt", 64, 72, 96, swish | multiply});
        cases.push_back({type, type, type, "nn", 29, 53, 40, sum | add});
    }
    cases.push_back({u8, s8, f32, "nt", 64, 96, 128, weight_scales | bias});
    cases.push_back({u8, s8, u8, "nn", 35, 64, 96, weight_scales | relu});
    cases.push_back({s8, s8, s8, "nt", 48, 50, 64, weight_scales | sum});
    cases.push_back({s8, s8, f16, "nt", 16, 64, 256, weight_zero_points | weight_scales | add});

    // Weights that are dequantized inside the kernel.
    for (Type weights : {Type::u4, Type::s4, s8}) {
        const unsigned quantized = weight_scales | (weights == Type::u4 ? weight_zero_points : 0u);
        cases.push_back({f16, weights, f16, "nt", 1, 256, 1024, quantized, 1, 128});
        cases.push_back({f16, weights, f16, "nn", 32, 128, 512, quantized, 1, 128});
        cases.push_back({f16, weights, f16, "nt", 70, 96, 256, quantized | bias, 1, 64});
        cases.push_back({bf16, weights, bf16, "nt", 8, 64, 256, weight_scales | swish, 1, 32});
        cases.push_back({f16, weights, f32, "nt", 20, 80, 128, weight_scales});
    }
    return cases;
}
