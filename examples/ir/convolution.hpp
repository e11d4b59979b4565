// A forward convolution of f16 images in NHWC order, with a bias and fused post-ops, as an implicit GEMM.
//
// For one output pixel, m runs over the images, n over the output channels, and k over the window and the input
// channels. A row of the window is contiguous in both tensors, so padding only narrows the bounds of the loops.

#pragma once

#include "example.hpp"

namespace example {

struct convolution_t {
    compute::device_info_t hw;
    /// Both counts of channels are multiples of 32, and an image is at most 16 MiB.
    int images, height, width, inputs, outputs, window, stride, padding;
    /// Of steps that take no operands.
    post_ops_t post_ops;

    enum { output_dim, x_dim, y_dim, image_dim };

    int out(int size) const { return (size + 2 * padding - window) / stride + 1; }
    /// Registers are twice as wide from XeHPC on, and hold a larger tile.
    int tile() const { return hw.gpu_arch() >= compute::gpu_arch_t::xe_hpc ? 32 : 16; }

    ir_kernel_t declare() const { return example::declare(hw, "convolution", {"src", "weights", "bias", "dst"}); }

    walk_order_t walk_order() const {
        walk_order_t order;
        order.add(output_dim, outputs / tile(), 0).add(x_dim, out(width), 0);
        return order.add(y_dim, out(height), 1).add(image_dim, div_up(images, tile()), 2);
    }

    void operator()(builder_t &b) const {
        const auto matrix = [&](const char *name, type_t type, int rows, int cols) {
            return view_t(type, b.arg(name), rows, cols, NGENRS_ROW_MAJOR, cols, NGENRS_IR_ACCESS_BLOCK);
        };
        const type_t f16 = type_t::f16(), f32 = type_t::f32();
        const view_t src = matrix("src", f16, images, height * width * inputs);
        const view_t weights = matrix("weights", f16, window * window * inputs, outputs);
        const view_t bias = matrix("bias", f32, 1, outputs);
        const view_t dst = matrix("dst", f16, images, out(height) * out(width) * outputs);

        // The target says how it multiplies: f16 on DPAS or tensor cores, else f32.
        const auto [input_type, depth] = b.multiplier(f16);
        const int step = std::max<int>(depth, 8);
        const ngenrs_ir_product layouts = b.product_layouts(f16, tile(), tile(), step);

        const expr_t image = b.grid_index(image_dim) * tile(), output = b.grid_index(output_dim) * tile();
        const expr_t y = b.grid_index(y_dim), x = b.grid_index(x_dim);
        const expr_t top = y * stride - padding, left = x * stride - padding;

        const tile_t sums = b.tile(f32, layouts.acc);
        sums.reorder(load(f32, row_major(1, tile()), bias(0, output)));
        b.for_(max(-top, 0), min(height - top, window), 1, [&](expr_t dy) {
            b.for_(max(-left, 0) * inputs, min(width - left, window) * inputs, step, [&, type = input_type](expr_t k) {
                const expr_t line = ((top + dy) * width + left) * inputs;
                const tile_t pixels = load(type_t(type), layouts.a, src(image, line + k));
                const tile_t taps = load(type_t(type), layouts.b, weights(dy * (window * inputs) + k, output));
                sums.add_product(pixels, taps);
            });
        });

        sums.update([&](expr_t sum) { return apply(post_ops, sum); });
        const tile_t result = b.tile(f16, layouts.acc);
        result.reorder(sums);
        store(dst(image, (y * out(width) + x) * outputs + output), result);
    }
};

} // namespace example
