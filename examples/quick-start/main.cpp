// Runs one layer of a language model, f16 512x4096:4096x4096, on the best device at hand, and checks it.

#include <ngenrs/ngenrs.hpp>

#include <chrono>
#include <cstdio>
#include <random>

using namespace ngenrs;
using clock_type = std::chrono::steady_clock;

constexpr dim_t m = 512, n = 4096, k = 4096;

// The inputs are the integers from -3 to 4, so every sum is exact in f32.
constexpr int lowest = -3;
constexpr uint16_t as_f16[8] = {0xc200, 0xc000, 0xbc00, 0x0000, 0x3c00, 0x4000, 0x4200, 0x4400};

static buffer_t fill_randomly(const engine_t &engine, std::vector<float> &values, std::minstd_rand &random) {
    std::vector<uint16_t> bits(values.size());
    for (size_t i = 0; i < values.size(); i++) {
        const int pick = int(random() % 8);
        values[i] = float(lowest + pick);
        bits[i] = as_f16[pick];
    }
    return buffer_t(engine, bits);
}

static std::vector<double> times(const std::vector<float> &matrix, const std::vector<double> &x) {
    std::vector<double> y(matrix.size() / x.size());
    for (size_t i = 0; i < matrix.size(); i++)
        y[i / x.size()] += matrix[i] * x[i % x.size()];
    return y;
}

static double milliseconds_since(clock_type::time_point start) {
    return std::chrono::duration<double, std::milli>(clock_type::now() - start).count();
}

int main() try {
    const engine_t engine = engine_t::best();
    const compute::device_info_t *info = engine.device_info();
    std::printf("device:   %s\nproblem:  f16 %dx%d:%dx%d\n", engine.name().c_str(), int(m), int(k), int(k), int(n));

    gemmstone::GEMMProblem problem;
    problem.Ta = problem.Tb = gemmstone::Type::f16;
    problem.Tc = gemmstone::Type::f32;
    problem.A.layout = problem.B.layout = problem.C.layout = gemmstone::MatrixLayout::T;
    problem.alpha = 1;
    problem.beta = 0;

    // Take the best entry that fits the registers.
    auto start = clock_type::now();
    gen_nocopy_desc_t desc;
    compute::kernel_t kernel;
    for (const auto *entry : desc.select_kernel(info->gpu_arch(), info->stepping_id(), info->eu_count(),
                 info->mayiuse_systolic(), info->is_integrated(), gen_nocopy_desc_t::mode_default, problem, 1.0f, 0.0f,
                 m, n, k, k, n, n, 1)) {
        desc.set_entry(entry);
        check(desc.finalize());
        if (gen_kernel_t(desc).get_kernel(kernel, &engine) != status::out_of_registers) break;
    }
    if (!kernel) throw std::runtime_error(last_error());
    std::printf("created:  in %.2f ms\n", milliseconds_since(start));
    std::printf("strategy: %s\n", desc.strategy()->str().c_str());

    std::minstd_rand random;
    std::vector<float> a(m * k), b(k * n);
    const buffer_t a_buffer = fill_randomly(engine, a, random), b_buffer = fill_randomly(engine, b, random);
    const buffer_t c_buffer(engine, m * n * sizeof(float));

    start = clock_type::now();
    kernel.launch(gemm_call_t(m, n, k, k, n, n), a_buffer, b_buffer, c_buffer);
    engine.finish();
    std::printf("ran:      in %.2f ms\n", milliseconds_since(start));

    // Freivalds' check: C x = A (B x) for a random x. All the terms are integers that a double holds exactly.
    std::vector<double> x(n);
    for (double &value : x)
        value = double(1 + random() % 100000);
    const bool is_right = times(c_buffer.read<float>(m * n), x) == times(a, times(b, x));
    std::printf("check:    %s\n", is_right ? "passed" : "FAILED");
    return is_right ? 0 : 1;
} catch (const std::exception &failure) {
    std::fprintf(stderr, "quick-start: %s\n", failure.what());
    return 1;
}
