// Max pooling of f32 images in NHWC order. A subgroup takes a vector of channels of one output pixel.

#pragma once

#include "example.hpp"

namespace example {

struct pooling_t {
    compute::device_info_t hw;
    /// The padding is less than the window, and the tensors are under 2 GiB.
    int images, height, width, channels, window, stride, padding;

    /// A work-group takes a square of pixels, whose windows overlap in its cache.
    static constexpr int lanes = 64, side = 4;
    enum { channel_dim, x_dim, y_dim, image_dim };

    int out(int size) const { return (size + 2 * padding - window) / stride + 1; }

    ir_kernel_t declare() const { return example::declare(hw, "pooling", {"src", "dst"}, side * side); }

    walk_order_t walk_order() const {
        walk_order_t order;
        order.add(channel_dim, div_up(channels, lanes), 0).add(x_dim, div_up(out(width), side), 0);
        return order.add(y_dim, div_up(out(height), side), 1).add(image_dim, images, 2);
    }

    void operator()(builder_t &b) const {
        const expr_t y = b.grid_index(y_dim) * side + b.subgroup_id() / side;
        const expr_t x = b.grid_index(x_dim) * side + b.subgroup_id() % side;
        b.if_(y < out(height) && x < out(width), [&] { pool(b, b.grid_index(image_dim), y, x); });
    }

    void pool(builder_t &b, const expr_t &image, const expr_t &y, const expr_t &x) const {
        const expr_t channel = b.grid_index(channel_dim) * lanes + b.iota(lanes);
        // Each element has its own offset. The generator sees that they are neighbours, and moves a block.
        const auto at = [&](const char *tensor, const expr_t &pixel) {
            const address_t address = b.arg(tensor)[(pixel * channels + channel) * 4];
            return channels % lanes ? address.masked(channel < channels) : address;
        };
        // A pixel that is taken twice changes no maximum, so the padding repeats the edge.
        const auto tap = [&](const expr_t &position, int index, int size) {
            return min(max(position * stride + (index - padding), 0), size - 1);
        };

        // C++ loops unroll. Instructions keep their order, so a row's loads all start before the first is used.
        expr_t largest;
        for (int dy = 0; dy < window; dy++) {
            const expr_t line = (image * height + tap(y, dy, height)) * width;
            std::vector<expr_t> row;
            for (int dx = 0; dx < window; dx++) {
                row.push_back(load(type_t::f32(lanes), at("src", line + tap(x, dx, width))));
            }
            for (int dx = 0; dx < window; dx++) largest = dy + dx == 0 ? row[0] : max(largest, row[dx]);
        }
        store(at("dst", (image * out(height) + y) * out(width) + x), largest);
    }
};

} // namespace example
