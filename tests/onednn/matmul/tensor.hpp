// A tensor's values as doubles, and their way to and from a oneDNN memory object.
#pragma once

#include "element.hpp"

#include <functional>
#include <numeric>
#include <vector>

using Dims = dnnl::memory::dims;

inline int64_t product(const Dims &dims) {
    return std::accumulate(dims.begin(), dims.end(), int64_t {1}, std::multiplies<>());
}

// Calls `visit` with each position, in row-major order.
template <typename Visit>
void for_each_position(const Dims &dims, Visit visit) {
    Dims at(dims.size());
    for (int64_t left = product(dims); left > 0; left--) {
        visit(at);
        for (size_t axis = dims.size(); axis-- > 0 && ++at[axis] == dims[axis];) at[axis] = 0;
    }
}

struct Tensor {
    dnnl::memory::desc desc;
    Dims dims;
    // Row-major, whatever the layout of `desc`.
    std::vector<double> values;

    // The value for a position in a tensor of `whole`, each of whose axes is a multiple of this one's, or is 1.
    double at(const Dims &position, const Dims &whole) const { return values[index(position, whole)]; }
    size_t index(const Dims &position, const Dims &whole) const {
        int64_t flat = 0;
        for (size_t axis = 0; axis < dims.size(); axis++)
            flat = flat * dims[axis] + position[axis] * dims[axis] / whole[axis];
        return size_t(flat);
    }

    void write(void *data) const {
        const Element &element = Element::of(desc.get_data_type());
        for_each_offset([&](size_t index, int64_t offset) { element.store(data, offset, values[index]); });
    }

    void read(const void *data) {
        const Element &element = Element::of(desc.get_data_type());
        for_each_offset([&](size_t index, int64_t offset) { values[index] = element.load(data, offset); });
    }

private:
    template <typename Visit>
    void for_each_offset(Visit visit) const {
        const Dims strides = desc.get_strides(), blocks = desc.get_inner_blks(), blocked_axes = desc.get_inner_idxs();
        size_t index = 0;
        Dims outer;
        for_each_position(dims, [&](const Dims &position) {
            outer = position;
            int64_t offset = 0, step = 1;
            for (size_t level = blocks.size(); level-- > 0; step *= blocks[level]) {
                offset += outer[size_t(blocked_axes[level])] % blocks[level] * step;
                outer[size_t(blocked_axes[level])] /= blocks[level];
            }
            visit(index++, std::inner_product(outer.begin(), outer.end(), strides.begin(), offset));
        });
    }
};
