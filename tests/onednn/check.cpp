// Runs oneDNN's matmul on the first GPU and compares each result with a reference in double precision.
// Usage: check FILTER      Prints a line for each case whose name contains FILTER, starting with "right" or "FAILED".
#include "cases.hpp"

#include <oneapi/dnnl/dnnl_ocl.hpp>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <random>
#include <stdexcept>

namespace {

using Algorithm = dnnl::algorithm;
using MemoryKind = dnnl::ocl_interop::memory_kind;

// The operands of a case. Floating-point ones are small multiples of 1/16, so sums are exact in single precision in
// any order, and a result may differ from the reference by little more than its own rounding.
struct Operands {
    std::mt19937 generator {1};
    Tensor source, weights, before, scales, zero_points, bias, factors, addends;

    explicit Operands(const Case &c)
        : source(random({c.source, c.batch, c.m, c.k, c.transposes[0] == 't', c.has(padded) ? 2 : 0}))
        , weights(random({c.weights, c.has(shared_weights) ? 1 : c.batch, c.k, c.n, c.transposes[1] == 't',
                  c.has(padded) ? 3 : 0}))
        , before(random({c.destination, c.batch, c.m, c.n, false, c.has(padded) ? 5 : 0}))
        , scales(random({c.group ? c.source : Type::f32, 1, c.group ? c.k / c.group : 1, c.n}, 1, 2,
                  is_float(c.source) ? 1. / 64 : 1. / 2048))
        , zero_points(random({Type::s8, 1, scales.rows, c.n}, 0, 15, 1))
        , bias(random({is_float(c.destination) ? c.destination : Type::f32, 1, 1, c.n}))
        , factors(random({bias.type, c.batch, c.m, c.n}))
        , addends(random({bias.type, 1, 1, c.n})) {}

    Tensor random(Tensor tensor, int least, int most, double unit) {
        for (double &value : tensor.values) value = (least + static_cast<int>(generator() % (most - least + 1))) * unit;
        return tensor;
    }

    Tensor random(const Tensor &tensor) {
        switch (tensor.type) {
        case Type::u4: return random(tensor, 0, 15, 1);
        case Type::s4: return random(tensor, -8, 7, 1);
        case Type::u8: return random(tensor, 0, 255, 1);
        default: return is_float(tensor.type) ? random(tensor, -31, 31, 1. / 16) : random(tensor, -128, 127, 1);
        }
    }
};

constexpr float sum_scale = 0.5f;

// One row of the result, before it is rounded to its type.
std::vector<double> reference(const Case &c, const Operands &in, const Tensor &dequantized, long matrix, long i) {
    std::vector<double> row(c.n);
    for (long p = 0; p < c.k; p++) {
        const double left = in.source.at(matrix, i, p);
        const double *right = &dequantized.values[((dequantized.batch > 1 ? matrix : 0) * c.k + p) * c.n];
        for (long j = 0; j < c.n; j++) row[j] += left * right[j];
    }
    for (long j = 0; j < c.n; j++) {
        double &x = row[j];
        if (c.has(bias)) x += in.bias.at(0, 0, j);
        if (c.has(sum)) x += sum_scale * in.before.at(matrix, i, j);
        if (c.has(relu)) x = std::max(x, 0.0);
        if (c.has(gelu)) x *= 0.5 + 0.5 * std::tanh(std::sqrt(2 / M_PI) * (x + 0.044715 * x * x * x));
        if (c.has(swish)) x /= 1 + std::exp(-x);
        if (c.has(multiply)) x *= in.factors.at(matrix, i, j);
        if (c.has(add)) x += in.addends.at(0, 0, j);
        if (c.destination == Type::s8) x = std::clamp(x, -128.0, 127.0);
        if (c.destination == Type::u8) x = std::clamp(x, 0.0, 255.0);
    }
    return row;
}

// Half a unit in the last place, and what single-precision exponentials may add.
double tolerance(const Case &c, double expected) {
    const double size = std::abs(expected), approximation = c.has(gelu) || c.has(swish) ? 1e-5 * (1 + size) : 0;
    switch (c.destination) {
    case Type::f32: return approximation + std::ldexp(size, -24);
    // On XeLP, oneDNN launches once for each 2048 of k, and keeps the partial sums (below 128) in the destination.
    case Type::f16: return approximation + std::ldexp(size, -11) + (c.k - 1) / 2048 / 32.0;
    case Type::bf16: return approximation + std::ldexp(size, -8);
    default: return 0.5;
    }
}

void compare(const Case &c, const Operands &in, const Tensor &result) {
    Tensor dequantized = in.weights;
    for (size_t index = 0; index < dequantized.values.size(); index++) {
        const long group = c.group ? index / c.n % c.k / c.group : 0, column = index % c.n;
        if (c.has(weight_zero_points)) dequantized.values[index] -= in.zero_points.at(0, group, column);
        if (c.has(weight_scales)) dequantized.values[index] *= in.scales.at(0, group, column);
    }
    long wrong = 0;
    char first[200];
    for (long row = 0; row < c.batch * c.m; row++) {
        const auto expected = reference(c, in, dequantized, row / c.m, row % c.m);
        for (long j = 0; j < c.n; j++) {
            const double actual = result.values[row * c.n + j];
            if (std::abs(actual - expected[j]) <= tolerance(c, expected[j]) || wrong++) continue;
            std::snprintf(first, sizeof first, "row %ld, column %ld is %.9g, not %.9g", row, j, actual, expected[j]);
        }
    }
    if (wrong) throw std::runtime_error(std::to_string(wrong) + " values are wrong; " + first);
}

// Returns the name of the implementation that oneDNN chose.
std::string check(const Case &c, const dnnl::engine &engine, MemoryKind kind) {
    const Operands in(c);
    const bool batched = c.batch > 1;
    std::unordered_map<int, dnnl::memory> arguments;
    auto pass = [&](int argument, const Tensor &tensor) {
        const auto description = tensor.describe(batched);
        tensor.write(arguments[argument] = dnnl::ocl_interop::make_memory(description, engine, kind));
        return description;
    };

    dnnl::post_ops steps;
    auto binary = [&](Algorithm algorithm, const Tensor &tensor) {
        steps.append_binary(algorithm, pass(DNNL_ARG_ATTR_MULTIPLE_POST_OP(steps.len()) | DNNL_ARG_SRC_1, tensor));
    };
    if (c.has(sum)) steps.append_sum(sum_scale);
    if (c.has(relu)) steps.append_eltwise(Algorithm::eltwise_relu, 0, 0);
    if (c.has(gelu)) steps.append_eltwise(Algorithm::eltwise_gelu_tanh, 0, 0);
    if (c.has(swish)) steps.append_eltwise(Algorithm::eltwise_swish, 1, 0);
    if (c.has(multiply)) binary(Algorithm::binary_mul, in.factors);
    if (c.has(add)) binary(Algorithm::binary_add, in.addends);

    dnnl::primitive_attr attributes;
    attributes.set_post_ops(steps);
    const int mask = c.group ? 3 : 2;
    const auto groups = c.group ? dnnl::memory::dims {c.group, 1} : dnnl::memory::dims {};
    if (c.has(weight_scales)) {
        attributes.set_scales(DNNL_ARG_WEIGHTS, mask, groups, in.scales.type);
        pass(DNNL_ARG_ATTR_SCALES | DNNL_ARG_WEIGHTS, in.scales);
    }
    if (c.has(weight_zero_points)) {
        attributes.set_zero_points(DNNL_ARG_WEIGHTS, mask, groups, in.zero_points.type);
        pass(DNNL_ARG_ATTR_ZERO_POINTS | DNNL_ARG_WEIGHTS, in.zero_points);
    }
    if (is_float(c.source) && !is_float(c.weights))
        attributes.set_fpmath_mode(c.source == Type::f16 ? dnnl::fpmath_mode::f16 : dnnl::fpmath_mode::bf16, true);

    const dnnl::matmul::primitive_desc chosen(engine, pass(DNNL_ARG_SRC, in.source), pass(DNNL_ARG_WEIGHTS, in.weights),
            c.has(bias) ? pass(DNNL_ARG_BIAS, in.bias) : dnnl::memory::desc {}, pass(DNNL_ARG_DST, in.before),
            attributes);
    dnnl::stream stream(engine);
    dnnl::matmul(chosen).execute(stream, arguments);
    stream.wait();

    Tensor result = in.before;
    result.read(arguments[DNNL_ARG_DST]);
    compare(c, in, result);
    return chosen.impl_info_str();
}

} // namespace

int main(int argc, char **argv) {
    const std::string filter = argc > 1 ? argv[1] : "";
    const dnnl::engine engine(dnnl::engine::kind::gpu, 0);
    int index = 0, ran = 0;
    for (const Case &c : all_cases()) {
        const auto kind = index++ % 3 ? MemoryKind::usm : MemoryKind::buffer;
        if (c.name().find(filter) == std::string::npos) continue;
        ran++;
        try {
            std::printf("right   %-52s %s\n", c.name().c_str(), check(c, engine, kind).c_str());
        } catch (const std::exception &error) {
            std::printf("FAILED  %-52s %s\n", c.name().c_str(), error.what());
        }
        std::fflush(stdout);
    }
    if (!ran) std::printf("FAILED  no case has '%s' in its name\n", filter.c_str());
}
