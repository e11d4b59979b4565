// Times creation and a cached GEMM through C and C++. main.rs times the same work through the Rust API.
//
// Usage: overhead DEVICE. Use a driver that runs no kernels, or the GEMMs themselves are timed too.

#include <ngenrs/ngenrs.hpp>

#include <chrono>
#include <cstdio>

using namespace ngenrs;

constexpr dim_t size = 1024;

// Prints the median round's time per call.
template <typename Call>
static void report(const char *language, const char *work, int calls, Call call) {
    std::array<double, 31> rounds;
    for (double &round : rounds) {
        const auto start = std::chrono::steady_clock::now();
        for (int i = 0; i < calls; i++)
            call();
        round = std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count() / calls;
    }
    std::sort(rounds.begin(), rounds.end());
    std::printf("%-4s %-12s %9.3f us\n", language, work, rounds[rounds.size() / 2]);
}

int main(int argc, char **argv) try {
    if (argc != 2) throw std::runtime_error("usage: overhead DEVICE");
    const engine_t engine(argv[1]);
    const compute::device_info_t &info = *engine.device_info();
    const gemm_call_t call(size, size, size, size, size, size);
    gemmstone::GEMMProblem problem;
    problem.Ta = problem.Tb = problem.Tc_ext = gemmstone::Type::bf16;
    problem.A.layout = problem.B.layout = problem.C.layout = gemmstone::MatrixLayout::T;
    problem.alpha = 1;
    problem.beta = 0;
    const ngenrs_gemm_problem c_problem = problem.to_c(NGENRS_MODE_DEFAULT);

    const auto select_in_c = [&] {
        ngenrs_gemm_entries *entries;
        const ngenrs_gemm_entry *entry;
        ngenrs_gemm_desc *desc;
        check(ngenrs_gemm_select(&info.target(), &c_problem, &call, 1, &entries));
        check(ngenrs_gemm_entries_get(entries, 0, &entry));
        check(ngenrs_gemm_desc_create(&info.target(), &c_problem, &desc));
        check(ngenrs_gemm_desc_set_entry(desc, entry));
        check(ngenrs_gemm_desc_finalize(desc));
        ngenrs_gemm_entries_destroy(entries);
        return desc;
    };
    const auto select_in_cpp = [&] {
        gen_nocopy_desc_t desc;
        const auto entries = desc.select_kernel(info.gpu_arch(), info.stepping_id(), info.eu_count(),
                info.mayiuse_systolic(), info.is_integrated(), gen_nocopy_desc_t::mode_default, problem, 1, 0, size,
                size, size, size, size, size, 1);
        desc.set_entry(entries.at(0));
        check(desc.finalize());
        return desc;
    };
    report("C", "select", 100, [&] { ngenrs_gemm_desc_destroy(select_in_c()); });
    report("C++", "select", 100, select_in_cpp);
    report("C", "generate", 10, [&] {
        ngenrs_gemm_desc *desc = select_in_c();
        ngenrs_binary *binary;
        check(ngenrs_gemm_generate(desc, &binary));
        ngenrs_binary_destroy(binary);
        ngenrs_gemm_desc_destroy(desc);
    });
    report("C++", "generate", 10, [&] {
        const auto desc = select_in_cpp();
        binary_t binary;
        check(gen_kernel_t(desc).get_binary(binary));
    });

    const buffer_t a(engine, 2 * size * size), b(engine, 2 * size * size), c(engine, 2 * size * size);
    const cache_t cache(engine, 64);
    compute::kernel_t kernel;
    check(select_in_cpp().create_generator(engine, kernel));
    const auto bf16 = data_type::bf16;
    report("C", "launch", 100, [&] { check(ngenrs_kernel_launch(kernel.get(), &call, a.get(), b.get(), c.get())); });
    report("C++", "launch", 100, [&] { kernel.launch(call, a, b, c); });
    report("C", "cached gemm", 100, [&] {
        check(ngenrs_gemm(cache.get(), NGENRS_ROW_MAJOR, NGENRS_NO_TRANS, NGENRS_NO_TRANS, size, size, size, 1, a.get(),
                bf16, 0, size, b.get(), bf16, 0, size, 0, c.get(), bf16, 0, size));
    });
    report("C++", "cached gemm", 100, [&] {
        cache.gemm(NGENRS_ROW_MAJOR, size, size, size, 1, {a, bf16, size}, {b, bf16, size}, 0, c, bf16, size);
    });
    engine.finish();
} catch (const std::exception &failure) {
    std::fprintf(stderr, "overhead: %s\n", failure.what());
    return 1;
}
