// Values for a problem's tensors. They have few bits, and scales are powers of two, so that dequantizing is exact in
// any 16-bit type, and a result may differ from the reference by little more than its own rounding.
#pragma once

#include "problem.hpp"

#include <random>

using Tensors = std::map<int, Tensor>;

// What goes with `owner` at a position in it, or `otherwise` if the problem has no such tensor.
inline double beside(const Tensors &tensors, int kind, int owner, const Dims &position, double otherwise) {
    const auto found = tensors.find(kind | owner);
    return found == tensors.end() ? otherwise : found->second.at(position, tensors.at(owner).dims);
}

inline std::vector<double> dequantized(const Tensors &tensors, int owner) {
    std::vector<double> values;
    const Tensor &tensor = tensors.at(owner);
    for_each_position(tensor.dims, [&](const Dims &at) {
        values.push_back((tensor.values[values.size()] - beside(tensors, DNNL_ARG_ATTR_ZERO_POINTS, owner, at, 0))
                * beside(tensors, DNNL_ARG_ATTR_SCALES, owner, at, 1));
    });
    return values;
}

inline void fill(const Problem &problem, Tensors &tensors) {
    std::mt19937 generator(1);
    const auto between
            = [&](double least, double most) { return least + double(generator() % unsigned(most - least + 1)); };
    const Element &result = Element::of(tensors.at(DNNL_ARG_DST).desc.get_data_type());
    const bool is_narrow = result.most < 1e5;

    for (auto &[argument, tensor] : tensors) {
        const Element &element = Element::of(tensor.desc.get_data_type());
        // The bits of a post-op's place are above all others.
        const int kind = argument >= DNNL_ARG_ATTR_MULTIPLE_POST_OP_BASE ? 0 : argument & ~0xff;
        const double reach = result.bits <= 8 ? 3 : is_narrow ? 15 : 255;
        const auto draw = [&]() -> double {
            if (kind == DNNL_ARG_ATTR_SCALES) return std::exp2(between(-2, 0));
            if (kind == DNNL_ARG_ATTR_ZERO_POINTS) return between(0, std::min(reach, 7.0));
            if (argument % DNNL_ARG_ATTR_MULTIPLE_POST_OP_BASE == DNNL_ARG_SRC_2) return between(0, 1);
            if (element.is_float()) return between(-31, 31) / 16;
            return between(std::max(element.least, -reach), std::min(element.most, reach));
        };
        const auto &given = problem.arguments.at(argument).value;
        tensor.values.resize(size_t(product(tensor.dims)));
        for (double &value : tensor.values) value = element.round(given ? *given : draw());
    }
    for (size_t place = 0; place < problem.steps.size(); place++)
        if (problem.steps[place].name == "div")
            for (double &value : tensors.at(DNNL_ARG_ATTR_MULTIPLE_POST_OP(int(place)) | DNNL_ARG_SRC_1).values)
                value = value == 0 ? 1 : value;

    // Saturated results would show little, so for a narrow type most of src is made to count as zero.
    Tensor &src = tensors.at(DNNL_ARG_SRC);
    if (is_narrow && problem.computed_scales.empty()) {
        const auto mean_size = [&](int owner) {
            const auto values = dequantized(tensors, owner);
            const double squares = std::inner_product(values.begin(), values.end(), values.begin(), 0.0);
            return std::sqrt(squares / double(values.size()));
        };
        const double terms = result.most / 4 / (mean_size(DNNL_ARG_SRC) * mean_size(DNNL_ARG_WEIGHTS));
        std::bernoulli_distribution keeps(std::min(std::max(terms, 4.0) / double(src.dims.back()), 1.0));
        const Element &element = Element::of(src.desc.get_data_type());
        for_each_position(src.dims, [&](const Dims &at) {
            const double zero = element.round(beside(tensors, DNNL_ARG_ATTR_ZERO_POINTS, DNNL_ARG_SRC, at, 0));
            if (!keeps(generator)) src.values[src.index(at, src.dims)] = zero;
        });
    }

    if (const auto found = tensors.find(DNNL_ARG_ATTR_PRECOMPUTED_REDUCTIONS | DNNL_ARG_SRC); found != tensors.end()) {
        Tensor &sums = found->second;
        std::fill(sums.values.begin(), sums.values.end(), 0);
        for_each_position(src.dims,
                [&](const Dims &at) { sums.values[sums.index(at, src.dims)] += src.at(at, src.dims); });
    }
}
