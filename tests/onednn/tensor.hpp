// A batch of matrices: its values as doubles, and the same as a oneDNN memory object.
#pragma once

#include <oneapi/dnnl/dnnl.hpp>
#include <oneapi/dnnl/dnnl_debug.h>

#include <cstdint>
#include <cstring>
#include <string>
#include <vector>

using Type = dnnl::memory::data_type;

inline std::string type_name(Type type) { return dnnl_dt2str(static_cast<dnnl_data_type_t>(type)); }

inline bool is_float(Type type) { return type == Type::f32 || type == Type::f16 || type == Type::bf16; }

// The value is one that the type holds exactly.
inline void store(Type type, void *data, long index, double value) {
    const float single = value;
    uint32_t bits;
    std::memcpy(&bits, &single, sizeof bits);
    auto *bytes = static_cast<uint8_t *>(data);
    switch (type) {
    case Type::f32: static_cast<float *>(data)[index] = single; break;
    case Type::f16: static_cast<_Float16 *>(data)[index] = single; break;
    case Type::bf16: static_cast<uint16_t *>(data)[index] = bits >> 16; break;
    case Type::s32: static_cast<int32_t *>(data)[index] = value; break;
    case Type::s8:
    case Type::u8: bytes[index] = static_cast<int>(value); break;
    default: bytes[index / 2] |= (static_cast<int>(value) & 15) << (index % 2 * 4);
    }
}

inline double load(Type type, const void *data, long index) {
    switch (type) {
    case Type::f32: return static_cast<const float *>(data)[index];
    case Type::f16: return static_cast<const _Float16 *>(data)[index];
    case Type::s32: return static_cast<const int32_t *>(data)[index];
    case Type::s8: return static_cast<const int8_t *>(data)[index];
    case Type::u8: return static_cast<const uint8_t *>(data)[index];
    default:
        const uint32_t bits = uint32_t {static_cast<const uint16_t *>(data)[index]} << 16;
        float single;
        std::memcpy(&single, &bits, sizeof single);
        return single;
    }
}

struct Tensor {
    Type type;
    long batch, rows, columns;
    bool transposed = false;
    long padding = 0;
    std::vector<double> values = std::vector<double>(batch * rows * columns);

    // A dimension of size 1 is broadcast.
    double at(long matrix, long row, long column) const {
        return values[((batch > 1 ? matrix : 0) * rows + (rows > 1 ? row : 0)) * columns + column];
    }

    dnnl::memory::dims strides() const {
        const long leading = (transposed ? rows : columns) + padding;
        return {leading * (transposed ? columns : rows), transposed ? 1 : leading, transposed ? leading : 1};
    }

    // Where the value with this index lies in memory, in elements.
    long offset(long index) const {
        const auto step = strides();
        return index / (rows * columns) * step[0] + index / columns % rows * step[1] + index % columns * step[2];
    }

    dnnl::memory::desc describe(bool batched) const {
        const auto step = strides();
        if (batched) return {{batch, rows, columns}, type, step};
        return {{rows, columns}, type, {step[1], step[2]}};
    }

    void write(const dnnl::memory &memory) const {
        void *data = memory.map_data();
        std::memset(data, 0, memory.get_desc().get_size());
        for (size_t index = 0; index < values.size(); index++) store(type, data, offset(index), values[index]);
        memory.unmap_data(data);
    }

    void read(const dnnl::memory &memory) {
        void *data = memory.map_data();
        for (size_t index = 0; index < values.size(); index++) values[index] = load(type, data, offset(index));
        memory.unmap_data(data);
    }
};
