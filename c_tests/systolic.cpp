// oneDNN's systolic descriptor: each argument of select_kernel, on operands that generated kernels have packed.

#include <ngenrs/ngenrs.hpp>

#include "check.h"

#include <algorithm>
#include <cstring>

using namespace ngenrs;
using gemmstone::MatrixLayout;
using desc_t = gen_xe_systolic_kernel_desc_t;

constexpr dim_t m = 70, n = 45, k = 100, batch = 2;
constexpr int32_t a_zero = 3, b_zero = -2, c_zero = 11;

struct options_t {
    bool trans_co, a_offset, b_offset, c_offset, bias, relu;
    float alpha, beta;
    int unroll_m, unroll_n;
    bool alt;
};

template <typename T>
static std::vector<T> pattern(dim_t count, int step, int lowest) {
    std::vector<T> values(static_cast<size_t>(count));
    for (size_t at = 0; at < values.size(); at++)
        values[at] = T(int(at) * step % 23 % 7 + lowest);
    return values;
}

static status_t select(desc_t &desc, const engine_t &engine, const options_t &with, bool packed_c, data_type_t c_type) {
    const compute::device_info_t *info = engine.device_info();
    gpu_post_ops_t post_ops;
    if (with.relu) check(post_ops.append_eltwise(1, alg_kind::eltwise_relu, 0, 0));
    return desc.select_kernel(info->gpu_arch(), info->stepping_id(), info->eu_count(), info->is_integrated(), 1,
            packed_c, with.trans_co, with.a_offset, with.b_offset, with.c_offset, with.bias, with.alpha, with.beta,
            data_type::s8, data_type::s8, c_type, data_type::s32, data_type::s32, data_type::s32, data_type::s32, m, n,
            k, batch, with.unroll_m, with.unroll_n, with.alt, std::move(post_ops));
}

struct packed_t {
    ngenrs_pack_call call;
    buffer_t matrix, sums;
};

// Through the launch plan, as a caller with a queue of its own would.
static packed_t pack(const engine_t &engine, const pack_t &how, dim_t rows, dim_t cols, const std::vector<int8_t> &from) {
    const size_t bytes = how.packed_bytes(rows, cols, batch), sum_bytes = size_t(std::max(m, n) * batch) * 4;
    const packed_t packed {how.dense_call(rows, cols, batch), buffer_t(engine, bytes), buffer_t(engine, sum_bytes)};
    const auto plan = how.plan(*engine.device_info(), packed.call, {{{from.size(), 64}, {bytes, 64}, {sum_bytes, 64}}});
    compute::kernel_t kernel;
    check(kernel.create(ngenrs_kernel_from_binary, engine.get(), how.generate(*engine.device_info()).get()));
    const buffer_t source(engine, from);
    compute::kernel_arg_list_t arguments;
    for (size_t index = 0; index < plan.argument_count; index++) {
        const ngenrs_argument &argument = plan.arguments[index];
        uint64_t value = 0;
        std::memcpy(&value, argument.value, argument.size);
        if (argument.kind == NGENRS_ARGUMENT_SOURCE) arguments.append(source);
        else if (argument.kind == NGENRS_ARGUMENT_PACKED) arguments.append(packed.matrix);
        else if (argument.kind == NGENRS_ARGUMENT_SUMS) arguments.append(packed.sums);
        else if (argument.size == 4) arguments.append(uint32_t(value));
        else arguments.append(value);
    }
    const auto &[x, y, z] = plan.global_size;
    kernel.parallel_for({{x, y, z}, plan.local_size[0]}, arguments);
    return packed;
}

static void multiply(const engine_t &engine, const options_t &with, bool packed_c) {
    desc_t desc;
    CHECK(select(desc, engine, with, packed_c, packed_c ? data_type::s8 : data_type::s32) == status::success);
    CHECK(with.unroll_m == 0 || (desc.driver_info()->unroll[0] == with.unroll_m && desc.driver_info()->unroll[1] == with.unroll_n));
    CHECK(with.unroll_m == 0 || desc.driver_info()->kParallelLocal() == with.alt);
    compute::kernel_t kernel;
    check(gen_kernel_t(desc).get_kernel(kernel, &engine));

    // A is row-major, and B and C are column-major.
    const auto a = pattern<int8_t>(m * k * batch, 5, -3), b = pattern<int8_t>(k * n * batch, 3, -2);
    const auto old = pattern<int32_t>(m * n * batch, 7, -1), bias = pattern<int32_t>(m, 2, -4);
    const packed_t packed_a = pack(engine, desc.pack_a(MatrixLayout::T), m, k, a);
    const packed_t packed_b = pack(engine, desc.pack_b(MatrixLayout::N), k, n, b);
    std::vector<int32_t> wanted(old.size());
    for (size_t at = 0; at < wanted.size(); at++) {
        const size_t row = at % m, col = at / m % n, which = at / (m * n);
        int32_t sum = 0;
        for (size_t depth = 0; depth < k; depth++)
            sum += (a[(which * m + row) * k + depth] - with.a_offset * a_zero)
                    * (b[(which * n + col) * k + depth] - with.b_offset * b_zero);
        sum = int32_t(with.alpha) * sum + int32_t(with.beta) * old[at] + with.bias * bias[with.trans_co ? col : row];
        wanted[at] = (with.relu ? std::max(sum, 0) : sum) + with.c_offset * c_zero;
    }

    const buffer_t zeros(engine, std::vector<int32_t> {a_zero, b_zero, c_zero}), biases(engine, bias);
    std::vector<ngenrs_side_argument> sides;
    const auto add = [&](bool is_there, ngenrs_side side, const buffer_t &buffer, dim_t offset, dim_t stride = 0) {
        if (is_there) sides.emplace_back(side_argument(side, buffer, 0, offset)).batch_strides[0] = stride;
    };
    add(with.a_offset, NGENRS_SIDE_A_ZERO_POINTS, zeros, 0);
    add(with.a_offset, NGENRS_SIDE_B_GROUP_SUMS, packed_b.sums, 0, n);
    add(with.b_offset, NGENRS_SIDE_B_ZERO_POINTS, zeros, 1);
    add(with.b_offset, NGENRS_SIDE_A_GROUP_SUMS, packed_a.sums, 0, m);
    add(with.c_offset, NGENRS_SIDE_C_ZERO_POINTS, zeros, 2);
    add(with.bias, NGENRS_SIDE_BIAS, biases, 0);

    // A packed C is what packing it as a B would give.
    const pack_t as_b(NGENRS_MATRIX_B, data_type::s8, NGENRS_COL_MAJOR, NGENRS_PACKED_COLS);
    const ngenrs_pack_call c_call = as_b.dense_call(m, n, batch);
    gemm_call_t call(m, n, k, packed_a.call.packed_ld, packed_b.call.packed_ld, packed_c ? c_call.packed_ld : m);
    call.alpha = with.alpha, call.beta = with.beta;
    call.set_batch(0, batch, packed_a.call.batch_strides[1], packed_b.call.batch_strides[1],
            packed_c ? c_call.batch_strides[1] : m * n);
    call.set_sides(sides);
    const size_t bytes = as_b.packed_bytes(m, n, batch);
    const buffer_t c = packed_c ? buffer_t(engine, bytes) : buffer_t(engine, old);
    kernel.launch(call, packed_a.matrix, packed_b.matrix, c);
    if (!packed_c) {
        CHECK(c.read<int32_t>(wanted.size()) == wanted);
        return;
    }
    std::vector<int8_t> narrow;
    for (const int32_t value : wanted)
        narrow.push_back(int8_t(std::clamp(value, -128, 127)));
    const auto found = c.read<int8_t>(bytes), packed = pack(engine, as_b, m, n, narrow).matrix.read<int8_t>(bytes);
    for (size_t at = 0; at < bytes; at++)
        CHECK(found[at] == packed[at] || at / 32 % 64 >= n);
}

static bool says(const char *cause) { return last_error().find(cause) != std::string::npos; }

int main() {
    for (const char *device : {"sim:xehpg", "sim:xehpc"}) {
        const engine_t engine(device);
        options_t chosen {false, false, false, false, false, false, 1, 0, 0, 0, false};
        const compute::device_info_t *info = engine.device_info();
        desc_t::choose_unrolls(info->gpu_arch(), info->eu_count(), data_type::s8, data_type::s8, data_type::s32, m, n, k,
                batch, chosen.unroll_m, chosen.unroll_n, chosen.alt);
        CHECK(chosen.unroll_m > 0 && chosen.unroll_n > 0);
        multiply(engine, chosen, false);
        multiply(engine, {false, true, true, true, true, false, 1, 1, 32, 16, false}, false);
        multiply(engine, {true, true, false, false, true, true, -2, 3, 16, 8, true}, false);
        multiply(engine, {false, false, true, true, false, true, 1, 0, 0, 0, false}, true);

        desc_t desc;
        CHECK(select(desc, engine, chosen, false, data_type::s32) == status::success && desc.has_entry());
        CHECK(select(desc, engine, chosen, true, data_type::s32) == status::unimplemented && says("packed C is s32"));
        CHECK(!desc.has_entry() && !key_validator_t<desc_t>::is_valid(desc));
        chosen.unroll_m = -1;
        CHECK(select(desc, engine, chosen, false, data_type::s32) == status::invalid_arguments && says("unrolls are -1"));
    }
    int unroll_m = 1, unroll_n = 1;
    bool alt = true;
    desc_t::choose_unrolls(compute::gpu_arch_t::hopper, 132, data_type::f16, data_type::f16, data_type::f16, m, n, k, 1,
            unroll_m, unroll_n, alt);
    CHECK(unroll_m == 0 && unroll_n == 0 && says("need an Xe GPU with a systolic array"));
    CHECK(desc_t::min_block_k(data_type::f16) == 2048);
    return 0;
}
