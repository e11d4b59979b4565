// The examples at the sizes that the benchmarks use: layers of ResNet-50, and a softmax over 1024 tokens.

#pragma once

#include "../../examples/ir/convolution.hpp"
#include "../../examples/ir/pooling.hpp"
#include "../../examples/ir/reorder.hpp"
#include "../../examples/ir/softmax.hpp"

namespace example {

struct problems_t {
    /// A `shrink` above 1 makes them small enough to simulate in full.
    explicit problems_t(const compute::device_info_t &hw, int shrink = 1)
        : reorder {hw, 2048 / shrink, 2048 / shrink}
        , pooling {hw, 4, 112 / shrink, 112 / shrink, 64, 3, 2, 1}
        , softmax {hw, 4096 / shrink / shrink, 1024}
        , convolution {hw, 32, 56 / shrink, 56 / shrink, 64, 64, 3, 1, 1, {}} {
        check(convolution.post_ops.append_eltwise(1, alg_kind::eltwise_relu, 0, 0));
    }

    reorder_t reorder;
    pooling_t pooling;
    softmax_t softmax;
    convolution_t convolution;
};

} // namespace example
