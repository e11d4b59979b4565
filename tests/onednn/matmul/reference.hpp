// The result in double precision, as the interval that single-precision arithmetic may give, and the comparison.
#pragma once

#include "inputs.hpp"

struct Interval {
    double low, high;

    void widen(double by) { low -= by, high += by; }
    double size() const { return std::max(std::abs(low), std::abs(high)); }

    // An interval is so short that its ends show where it goes.
    template <typename Function>
    void map(Function function) {
        std::tie(low, high) = std::minmax({function(low), function(high), function((low + high) / 2)});
    }
};

// `y` is a binary step's operand.
inline double apply(const Step &step, double x, double y) {
    const double alpha = step.alpha, beta = step.beta;
    const std::string &name = step.name;
    if (name == "add") return x + y;
    if (name == "sub") return x - y;
    if (name == "mul") return x * y;
    if (name == "div") return x / y;
    if (name == "min") return std::min(x, y);
    if (name == "max") return std::max(x, y);
    if (name == "prelu") return x > 0 ? x : x * y;
    if (name == "sum") return x + alpha * (y - beta);
    if (name == "relu") return x > 0 ? x : x * alpha;
    if (name == "linear") return alpha * x + beta;
    if (name == "clip") return std::clamp(x, alpha, beta);
    if (name == "abs") return std::abs(x);
    if (name == "square") return x * x;
    if (name == "tanh") return std::tanh(x);
    if (name == "elu") return x > 0 ? x : alpha * std::expm1(x);
    if (name == "logistic") return 1 / (1 + std::exp(-x));
    if (name == "swish") return x / (1 + std::exp(-alpha * x));
    if (name == "gelu_erf") return x / 2 * (1 + std::erf(x / std::sqrt(2)));
    if (name == "gelu_tanh") return x / 2 * (1 + std::tanh(std::sqrt(2 / M_PI) * (x + 0.044715 * x * x * x)));
    throw Unsupported("a reference for " + name);
}

inline bool is_approximated(const Step &step) {
    for (auto name : {"tanh", "elu", "logistic", "swish", "gelu_erf", "gelu_tanh"})
        if (step.name == name) return true;
    return false;
}

// Each element of dst after the post-ops. `slack` is what the product may be off by, beyond single precision.
inline std::vector<Interval> reference(const Problem &problem, const Tensors &in, double slack) {
    const Tensor &src = in.at(DNNL_ARG_SRC), &weights = in.at(DNNL_ARG_WEIGHTS), &dst = in.at(DNNL_ARG_DST);
    const auto left = dequantized(in, DNNL_ARG_SRC), right = dequantized(in, DNNL_ARG_WEIGHTS);
    const size_t rank = dst.dims.size(), k = size_t(src.dims.back()), n = size_t(dst.dims.back());
    const Element &stored = Element::of(dst.desc.get_data_type());
    const bool is_exact = stored.type == Type::s32 && in.size() == 3 && problem.steps.empty();
    const double roundoff = is_exact ? 0 : 0x1p-22;

    std::vector<Interval> results;
    std::vector<double> sums(n), sizes(n);
    for_each_position(dst.dims, [&](const Dims &at) {
        if (at.back() == 0) {
            Dims row = at, whole = dst.dims;
            const double *a = left.data() + src.index(row, whole);
            row[rank - 2] = 0;
            const double *b = right.data() + weights.index(row, whole);
            sums.assign(n, 0), sizes.assign(n, 0);
            for (size_t p = 0; p < k; p++)
                for (size_t j = 0; j < n && a[p] != 0; j++)
                    sums[j] += a[p] * b[p * n + j], sizes[j] += std::abs(a[p] * b[p * n + j]);
        }
        const auto operand = [&](int argument) { return in.count(argument) ? in.at(argument).at(at, dst.dims) : 0; };
        const double sum = sums[size_t(at.back())] + operand(DNNL_ARG_BIAS);
        Interval x {sum, sum};
        x.widen(slack + roundoff * (sizes[size_t(at.back())] + std::abs(sum)));
        int place = 0;
        for (const Step &step : problem.steps) {
            const int base = DNNL_ARG_ATTR_MULTIPLE_POST_OP(place++);
            double y = operand(step.name == "sum" ? DNNL_ARG_DST
                                                  : base | (step.name == "prelu" ? DNNL_ARG_WEIGHTS : DNNL_ARG_SRC_1));
            if (step.type != Type::undef) y = Element::of(step.type).decode(stored.encode(y));
            if (step.name != "select") x.map([&](double value) { return apply(step, value, y); });
            else if (operand(base | DNNL_ARG_SRC_2) == 0) x = {y, y};
            x.widen(is_approximated(step) ? 1e-5 * (1 + x.size()) : roundoff * (x.size() + std::abs(y)));
        }
        results.push_back(x);
    });
    return results;
}

// Throws unless every value of `actual` is a rounding of one in its interval.
inline void require(const char *name, const Tensor &actual, const std::vector<Interval> &expected, bool is_stochastic) {
    const Element &element = Element::of(actual.desc.get_data_type());
    using Way = double (*)(double);
    const Way down = is_stochastic ? Way(std::floor) : Way(std::nearbyint), up = is_stochastic ? Way(std::ceil) : down;
    size_t wrong = 0;
    std::ostringstream first;
    for (size_t index = 0; index < expected.size(); index++) {
        const double value = actual.values[index];
        Interval x = expected[index];
        // oneDNN rounds to f16 on the way to an 8-bit float.
        if (element.bits == 8 && element.is_float()) x.widen(0x1p-11 * x.size());
        // oneDNN's implementations differ in whether a float that overflows saturates.
        if (!std::isfinite(value) && x.size() > element.most) continue;
        if ((value >= element.round(x.low, down) && value <= element.round(x.high, up)) || wrong++) continue;
        first.precision(9);
        first << name << "[" << index << "] is " << value << ", not " << (x.low + x.high) / 2;
    }
    if (wrong) throw std::runtime_error(std::to_string(wrong) + " values are wrong; " + first.str());
}

// `out` is `in` with the outputs that the device wrote.
inline void compare(const Problem &problem, const Tensors &in, const Tensors &out, double slack) {
    std::vector<Interval> expected = reference(problem, in, slack);
    const Tensor &dst = out.at(DNNL_ARG_DST);
    if (!problem.computed_scales.empty()) {
        const Tensor &scales = out.at(DNNL_ARG_ATTR_SCALES | DNNL_ARG_DST);
        const Element &scale = Element::of(scales.desc.get_data_type());
        const double most = Element::of(dst.desc.get_data_type()).most;
        std::vector<Interval> largest(scales.values.size());
        for_each_position(dst.dims, [&](const Dims &at) {
            const Interval &x = expected[dst.index(at, dst.dims)];
            Interval &group = largest[scales.index(at, dst.dims)];
            group = {std::max({group.low, x.low, -x.high}), std::max(group.high, x.size())};
        });
        for (Interval &group : largest)
            group.map([&](double size) {
                if (problem.computed_scales == "mx") return scale.round(size) / scale.round(most);
                return size == 0 ? 1 : size / most;
            });
        require("the scales of dst", scales, largest, false);
    }
    for_each_position(dst.dims, [&](const Dims &at) {
        const double scale = beside(out, DNNL_ARG_ATTR_SCALES, DNNL_ARG_DST, at, 1);
        const double zero = beside(out, DNNL_ARG_ATTR_ZERO_POINTS, DNNL_ARG_DST, at, 0);
        Interval &x = expected[dst.index(at, dst.dims)];
        x.map([&](double value) { return value / scale + zero; });
        if (scale != 1 || zero != 0) x.widen(0x1p-22 * x.size());
    });
    require("dst", dst, expected, problem.rounds_stochastically);
}
