// GEMMProblem's offsets, scales, sums and batches under gemmstone's names, and the modes.

#include "check.h"

#include <ngenrs/ngenrs.hpp>

#include <cmath>

using namespace ngenrs;
using namespace ngenrs::gemmstone;

namespace {

using desc_t = gen_nocopy_desc_t;
constexpr dim_t m = 40, n = 6, k = 64, group = 32, batch = 2;

template <typename T, typename Value>
std::vector<T> values(dim_t count, Value value) {
    std::vector<T> all;
    for (dim_t i = 0; i < count; i++)
        all.push_back(T(value(i)));
    return all;
}

GEMMProblem plain(Type a, Type b, Type c) {
    GEMMProblem problem;
    problem.Ta = a, problem.Tb = b, problem.Tc_ext = c;
    problem.A.layout = MatrixLayout::T;
    problem.alpha = 1;
    problem.beta = 0;
    return problem;
}

// As oneDNN sets it up: C is column-major, A is the weights, and B is the activations.
GEMMProblem quantized() {
    GEMMProblem problem = plain(Type::s8, Type::u8, Type::f32);
    problem.Ta_ext = Type::s4;
    problem.Tc = problem.Ts = Type::f32;
    problem.aOffset = problem.bOffset = ABOffset::Calc;
    problem.Tao = Type::s8, problem.aoPtrDims = 2;
    problem.Tbo = Type::s32;
    problem.Ta_scale = Type::f32, problem.asPtrDims = 2;
    problem.Tb_scale = Type::f32, problem.bsPtrDims = 1;
    problem.aqGroupK = group;
    problem.cOffset = COffset::Pre, problem.Tco = Type::f32, problem.coPtrDims = 1;
    problem.batch = BatchMode::Strided, problem.batchDims = 1;
    return problem;
}

compute::kernel_t first_that_fits(const engine_t &engine, desc_t &desc,
        const std::vector<const kcatalog::Entry *> &entries) {
    for (const auto *entry : entries) {
        desc.set_entry(entry);
        CHECK(!key_validator_t<desc_t>::is_valid(desc));
        CHECK(desc.finalize() == status::success && key_validator_t<desc_t>::is_valid(desc));
        if (auto kernel = make_kernel<gen_kernel_t>(nullptr, &engine, desc)) return kernel;
    }
    CHECK(!"no entry gave a kernel");
    return {};
}

auto select_for(desc_t &desc, const compute::device_info_t &info, const GEMMProblem &problem,
        desc_t::compute_mode mode = desc_t::mode_default, dim_t columns = n, dim_t products = 1) {
    return desc.select_kernel(info.gpu_arch(), info.stepping_id(), info.eu_count(), info.mayiuse_systolic(),
            info.is_integrated(), mode, problem, 1, 0, m, columns, k, k, k, m, products);
}

void dequantizes_batches(const engine_t &engine) {
    const auto a = values<uint8_t>(m * k / 2, [](dim_t i) { return i * 91 % 251; });
    const auto b = values<uint8_t>(batch * n * k, [](dim_t i) { return i * 37 % 19; });
    const auto a_zeros = values<int8_t>(m * k / group, [](dim_t i) { return i % 5 - 2; });
    const auto a_scales = values<float>(m * k / group, [](dim_t i) { return std::exp2(-(i % 3)); });
    const auto b_scales = values<float>(batch * n, [](dim_t i) { return i + 1; });
    const auto bias = values<float>(m, [](dim_t i) { return i - 7; });
    const auto expected = values<float>(batch * n * m, [&](dim_t i) {
        float sum = 0;
        for (dim_t p = 0; p < k; p++) {
            const dim_t row = i % m, at = p / group * m + row;
            const int weight = ((a[(row * k + p) / 2] >> p % 2 * 4 & 15) ^ 8) - 8;
            sum += float((weight - a_zeros[at]) * (b[i / m * k + p] - 3)) * a_scales[at];
        }
        return sum * b_scales[i / m] + bias[i % m];
    });

    const buffer_t zero_buffer(engine, a_zeros), scale_buffer(engine, a_scales), column_buffer(engine, b_scales),
            bias_buffer(engine, bias);
    std::vector sides {side_argument(NGENRS_SIDE_A_ZERO_POINTS, zero_buffer), host_scalar(NGENRS_SIDE_B_ZERO_POINTS, 3),
            side_argument(NGENRS_SIDE_A_SCALES, scale_buffer), side_argument(NGENRS_SIDE_BIAS, bias_buffer),
            side_argument(NGENRS_SIDE_B_SCALES, column_buffer)};
    sides.back().batch_strides[0] = n;
    gemm_call_t call(m, n, k, k, k, m);
    call.set_batch(0, batch, 0, n * k, n * m);
    call.set_sides(sides);
    const auto computes = [&](const compute::kernel_t &kernel) {
        const buffer_t c(engine, expected.size() * sizeof(float));
        kernel.launch(call, buffer_t(engine, a), buffer_t(engine, b), c);
        return c.read<float>(expected.size()) == expected;
    };

    desc_t desc;
    GEMMProblem problem = quantized();
    const auto &info = *engine.device_info();
    desc.set_efficient_64b(info.is_efficient_64bit());
    CHECK(computes(first_that_fits(engine, desc, select_for(desc, info, problem, desc_t::mode_default, n, batch))));
    const auto for_any = select_for(desc, info, problem, desc_t::mode_relaxed_acc, runtime_dim_val, runtime_dim_val);
    CHECK(computes(first_that_fits(engine, desc, for_any)));

    // The batches share their weights, and so become columns.
    CHECK(simplify(problem, call, sides) == status::success);
    CHECK(problem.batch == BatchMode::None && call.n == batch * n && problem.aScale2D());
    CHECK(computes(first_that_fits(engine, desc, desc.select_kernel(info, desc_t::mode_default, problem, call))));
}

void sums_rows_and_columns(const engine_t &engine) {
    const auto a = values<int8_t>(m * k, [](dim_t i) { return i % 23 - 9; });
    const auto b = values<int8_t>(n * k, [](dim_t i) { return i % 13 - 4; });
    const auto sums_of = [](const std::vector<int8_t> &lines) {
        std::vector<int32_t> sums(lines.size() / k);
        for (size_t i = 0; i < lines.size(); i++)
            sums[i / k] += lines[i];
        return sums;
    };
    GEMMProblem problem = plain(Type::s8, Type::s8, Type::s32);
    problem.sumA = problem.sumB = true;
    problem.Tco = Type::s32;
    const buffer_t rows(engine, 4 * m), columns(engine, 4 * n);
    const std::vector sides {side_argument(NGENRS_SIDE_ROW_SUMS, rows),
            side_argument(NGENRS_SIDE_COLUMN_SUMS, columns)};
    gemm_call_t call(m, n, k, k, k, m);
    call.set_sides(sides);
    cache_t(engine).gemm(problem.to_c(0), call, buffer_t(engine, a), buffer_t(engine, b), buffer_t(engine, 4 * m * n));
    CHECK(rows.read<int32_t>(m) == sums_of(a) && columns.read<int32_t>(n) == sums_of(b));
}

// Each mode may round A to its own type, and to no narrower one.
void modes_allow_rounding(const engine_t &engine) {
    const float exact = 1 + 0x1p-9f + 0x1p-20f;
    const auto identity = values<float>(n * k, [](dim_t i) { return i % k == i / k; });
    const std::pair<desc_t::compute_mode, float> rows[] = {{desc_t::mode_default, exact}, {desc_t::mode_strict, exact},
            {desc_t::mode_deterministic, exact}, {desc_t::mode_w_decomp, exact}, {desc_t::mode_tf32, 1 + 0x1p-9f},
            {desc_t::mode_f16x1, 1 + 0x1p-9f}, {desc_t::mode_bf16x1, 1}};
    for (const auto &[mode, rounded] : rows) {
        desc_t desc;
        const auto entries = select_for(desc, *engine.device_info(), plain(Type::f32, Type::f32, Type::f32), mode);
        const buffer_t a(engine, std::vector<float>(m * k, exact)), c(engine, 4 * m * n);
        first_that_fits(engine, desc, entries).launch(gemm_call_t(m, n, k, k, k, m), a, buffer_t(engine, identity), c);
        for (const float value : c.read<float>(m * n))
            CHECK(value >= rounded && value <= exact);
    }
}

void fields_survive_the_c_struct() {
    GEMMProblem problem = quantized();
    problem.forceGroupSumsB = true;
    problem.sumA = true;
    problem.postOps.cStochasticRound = true;
    problem.Tc_scale = Type::f8_e8m0, problem.csPtrDims = 2, problem.cqGroupM = 32, problem.cMXScale = true;
    // This moves the bias and the sums' type out of its way.
    problem.setSide(NGENRS_SIDE_C_ZERO_POINTS, {NGENRS_TYPE_S8, {0, 1}, 0, 0, 0});
    const auto c = problem.to_c(0);
    CHECK(c.bias.element_type == NGENRS_TYPE_F32 && c.bias.group[0] == 1 && c.bias.group[1] == 0);
    CHECK(c.row_sums == NGENRS_TYPE_F32 && c.column_sums == NGENRS_TYPE_NONE && c.zero_points[2].group[1] == 1);
    CHECK(c.group_sums[1].group[0] == group && c.group_sums[1].element_type == NGENRS_TYPE_S32);
    CHECK(c.scales[2].group[0] == 32 && c.scales[2].group[1] == 1 && c.computed_scales == NGENRS_SCALES_MX);
    CHECK(c.zero_points[1].is_host && c.zero_points[0].order == NGENRS_COL_MAJOR && c.rounds_stochastically);
    const auto again = GEMMProblem::from_c(c).to_c(0);
    CHECK(!memcmp(&again.scales, &c.scales, sizeof c - offsetof(ngenrs_gemm_problem, scales)));
    CHECK(7 * Type(Type::u4) == 4 && 7 * Type(Type::f64) == 56);
    CHECK(convert_dnnl_to_kernel_type(data_type::f8_e4m3) == Type::hf8 && enable_generator_dsl());
}

void the_device_counts() {
    const auto binary_for = [](compute::gpu_arch_t arch, int stepping, bool has_systolic) {
        desc_t desc;
        const auto problem = plain(Type::f16, Type::f16, Type::f16);
        const dim_t size = 1024;
        desc.set_entry(desc.select_kernel(arch, stepping, 128, has_systolic, true, desc_t::mode_default, problem, 1, 0,
                                   size, size, size, size, size, size, 1).back());
        binary_t binary;
        CHECK(desc.finalize() == status::success && gen_kernel_t(desc).get_binary(binary) == status::success);
        const auto target = detail::filled<ngenrs_target>(ngenrs_gemm_desc_target, desc.get());
        CHECK(target.stepping == stepping && target.is_integrated);
        return std::vector(binary.data(), binary.data() + binary.size());
    };
    using arch = compute::gpu_arch_t;
    CHECK(binary_for(arch::xe_hpg, 4, true) != binary_for(arch::xe_hpg, 4, false));
    // Early steppings have no 64-bit integer arithmetic.
    CHECK(binary_for(arch::xe_hpc, 3, true) != binary_for(arch::xe_hpc, 7, true));
}

// `select_kernel` is given no batch strides, and must take them to be as aligned as the problem says.
void a_batch_keeps_the_fastest_loads() {
    GEMMProblem problem = plain(Type::f16, Type::f16, Type::f16);
    problem.batch = BatchMode::Strided, problem.batchDims = 1;
    desc_t desc;
    const dim_t size = 1024;
    const auto entries = desc.select_kernel(compute::gpu_arch_t::xe2, 0, 160, true, false, desc_t::mode_default,
            problem, 1, 0, size, size, size, size, size, size, 8);
    CHECK(entries.at(0)->str().find("access=block/block/block") != std::string::npos);
}

void refuses_by_name() {
    const compute::device_info_t info("xe2");
    desc_t desc;
    const auto refused = [&](auto change, const char *words) {
        auto problem = quantized();
        change(problem);
        return select_for(desc, info, problem).empty() && last_error().find(words) != std::string::npos;
    };
    CHECK(refused([](auto &problem) { problem.aqGroupK = 48; }, "48 does not divide k"));
    CHECK(refused([](auto &problem) { problem.Ta_scale = Type::invalid; }, "their type is not set"));
    CHECK(refused([](auto &problem) { problem.batch = BatchMode::Nonstrided; }, "array of pointers"));
    CHECK(refused([](auto &problem) { problem.batchDims = 0; }, "batchDims must be above 0"));
    CHECK(refused([](auto &problem) { problem.batchDims = 5; }, "batch_dims is 5"));
    CHECK(refused([](auto &problem) { problem.Tbias = Type::f32; }, "two biases"));
    CHECK(refused([](auto &problem) { problem.cMXScale = true; }, "C has none"));
    auto mode = desc_t::mode_strict;
    set_mode(mode, desc_t::mode_tf32);
    CHECK(select_for(desc, info, quantized(), mode).empty());
    LAST_ERROR_HAS("both strict");
}

// A kernel has the addressing that its desc was told, and loads only where the device has the same.
void addressing_is_the_descs() {
    const compute::device_info_t usual("cri"), legacy = usual.with_efficient_64bit(false);
    CHECK(usual.is_efficient_64bit() && !legacy.is_efficient_64bit());
    dequantizes_batches(engine_t::simulator(legacy));

    desc_t desc, restored;
    desc.set_efficient_64b(false);
    desc.set_entry(select_for(desc, usual, quantized()).at(0));
    CHECK(desc.finalize() == status::success);
    const auto bytes = desc.serialize();
    CHECK(restored.deserialize(bytes.data(), bytes.size()) == status::success);
    compute::kernel_t kernel;
    CHECK(restored.create_generator(engine_t::simulator(legacy), kernel) == status::success);
    CHECK(restored.create_generator(engine_t::simulator(usual), kernel) == status::invalid_arguments);
    LAST_ERROR_HAS("64-bit addressing off");
    // It means nothing to another generation.
    CHECK(!select_for(desc, compute::device_info_t("xe2"), quantized()).empty());
}

} // namespace

int main() {
    for (const char *device : {"sim:xelp", "sim:xe2"}) {
        const engine_t engine(device);
        dequantizes_batches(engine);
        sums_rows_and_columns(engine);
        modes_allow_rounding(engine);
    }
    fields_survive_the_c_struct();
    the_device_counts();
    a_batch_keeps_the_fastest_loads();
    refuses_by_name();
    addressing_is_the_descs();
}
