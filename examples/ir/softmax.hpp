// Softmax over the rows of an f32 matrix. A work-group holds one row in its registers, so memory is read once.

#pragma once

#include "example.hpp"

#include <cfloat>

namespace example {

struct softmax_t {
    compute::device_info_t hw;
    /// A row has at most 8192 elements, and the matrix is under 2 GiB.
    int rows, cols;

    static constexpr int lanes = 64, vectors = 4, share = lanes * vectors;
    static constexpr float log2_e = 1.44269504f;

    /// A power of two, so that one vector holds a number from each.
    int subgroups() const { return 1 << int(std::ceil(std::log2(div_up(cols, share)))); }

    ir_kernel_t declare() const { return example::declare(hw, "softmax", {"src", "dst"}, subgroups()); }
    walk_order_t walk_order() const { return walk_order_t().add(0, rows, 0); }

    void operator()(builder_t &b) const {
        const expr_t id = b.subgroup_id(), first = id * share + b.iota(lanes);
        const bool is_ragged = cols != subgroups() * share;
        const auto is_inside = [&](int i) { return first + i * lanes < cols; };
        const auto at = [&](const char *matrix, int i) {
            const address_t address = b.arg(matrix)[(b.grid_index(0) * cols + first + i * lanes) * 4];
            return is_ragged ? address.masked(is_inside(i)) : address;
        };

        expr_t x[vectors];
        for (int i = 0; i < vectors; i++) x[i] = load(type_t::f32(lanes), at("src", i));
        for (int i = 0; i < vectors && is_ragged; i++) x[i] = select(is_inside(i), x[i], -INFINITY);

        // Each subgroup works against its own maximum, which is kept finite in case all its elements are -infinity.
        expr_t largest = x[0], sum;
        for (int i = 1; i < vectors; i++) largest = max(largest, x[i]);
        largest = max(reduce(NGENRS_IR_MAX, largest), -FLT_MAX);
        for (int i = 0; i < vectors; i++) {
            x[i] = exp2((x[i] - largest) * log2_e);
            sum = i == 0 ? x[0] : sum + x[i];
        }
        sum = reduce(NGENRS_IR_ADD, sum);

        // One exchange through shared memory then brings all of them to the row's maximum.
        const expr_t maxima = b.alloc_slm(4 * subgroups()), sums = b.alloc_slm(4 * subgroups());
        store(maxima[id * 4], largest);
        store(sums[id * 4], sum);
        b.barrier();
        const expr_t all_maxima = load(type_t::f32(subgroups()), maxima[0]);
        const expr_t all_sums = load(type_t::f32(subgroups()), sums[0]);
        const expr_t top = reduce(NGENRS_IR_MAX, all_maxima);
        const expr_t total = reduce(NGENRS_IR_ADD, all_sums * exp2((all_maxima - top) * log2_e));
        const expr_t scale = exp2((largest - top) * log2_e) * recip(total);

        for (int i = 0; i < vectors; i++) store(at("dst", i), x[i] * scale);
    }
};

} // namespace example
