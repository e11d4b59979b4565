// The C++ wrapper, used as oneDNN uses its own classes.

#include "check.h"

#include <ngenrs/ngenrs.hpp>

using namespace ngenrs;
using gemmstone::MatrixLayout;
using gemmstone::Type;

namespace {

constexpr dim_t m = 70, n = 45, k = 100, lda = 112, ldb = 128, ldc = 72;

// An int8 problem with a transposed A and a column-major C.
gemmstone::GEMMProblem make_problem() {
    gemmstone::GEMMProblem problem;
    problem.Ta = problem.Ta_ext = convert_dnnl_to_kernel_type(data_type::s8);
    problem.Tb = problem.Tb_ext = convert_dnnl_to_kernel_type(data_type::u8);
    problem.Ts = problem.Tc = problem.Tc_ext = Type::s32;
    problem.A.layout = MatrixLayout::T;
    problem.B.layout = problem.C.layout = MatrixLayout::N;
    problem.A.setAlignment(int(lda * problem.Ta_ext));
    problem.B.setAlignment(int(ldb * problem.Tb_ext));
    problem.C.setAlignment(int(ldc * problem.Tc_ext));
    CHECK(problem.A.alignment == 16 && problem.B.alignment == 128 && problem.C.alignment == 32);
    problem.alpha = 1;
    problem.beta = 0;
    return problem;
}

auto select_for(gen_nocopy_desc_t &desc, const compute::device_info_t &info, const gemmstone::GEMMProblem &problem,
        gen_nocopy_desc_t::compute_mode mode = gen_nocopy_desc_t::mode_default, dim_t batch = 1) {
    return desc.select_kernel(info.gpu_arch(), info.stepping_id(), info.eu_count(), info.mayiuse_systolic(),
            info.is_integrated(), mode, problem, 1.0f, 0.0f, m, n, k, lda, ldb, ldc, batch);
}

// Whether `launch(a, b, c)` computes the problem, and leaves C's padding alone.
template <typename Launch>
bool computes(const engine_t &engine, Launch launch) {
    std::vector<int8_t> a(m * lda);
    std::vector<uint8_t> b(n * ldb);
    for (size_t i = 0; i < a.size(); i++)
        a[i] = int8_t(i * 37 % 251);
    for (size_t i = 0; i < b.size(); i++)
        b[i] = uint8_t(i * 91 % 253);
    std::vector<int32_t> expected(n * ldc, -1);
    const buffer_t c(engine, expected);
    launch(buffer_t(engine, a), buffer_t(engine, b), c);

    for (dim_t i = 0; i < m * n; i++) {
        int32_t &sum = expected[i / m * ldc + i % m] = 0;
        for (dim_t j = 0; j < k; j++)
            sum += a[i % m * lda + j] * b[i / m * ldb + j];
    }
    return c.read<int32_t>(expected.size()) == expected;
}

bool computes_with(const engine_t &engine, const compute::kernel_t &kernel) {
    return computes(engine, [&](const auto &a, const auto &b, const auto &c) {
        kernel.launch(gemm_call_t(m, n, k, lda, ldb, ldc), a, b, c);
    });
}

template <typename Body>
bool throws(status_t status, const char *words, Body body) {
    try {
        body();
    } catch (const error &failure) { return failure.status() == status && strstr(failure.what(), words); }
    return false;
}

void selects_finalizes_and_runs(const char *device, compute::gpu_arch_t arch) {
    const engine_t engine(device);
    const auto problem = make_problem();
    auto mode = gen_nocopy_desc_t::mode_strict;
    set_mode(mode, gen_nocopy_desc_t::mode_deterministic);

    gen_nocopy_desc_t desc;
    const auto entries = select_for(desc, *engine.device_info(), problem, mode);
    CHECK(entries.size() > 1 && !desc.has_entry() && desc.arch() == arch);
    for (const auto *entry : {entries.front(), entries.back()}) {
        desc.set_entry(entry);
        desc.set_problem(problem);
        CHECK(desc.finalize() == status::success);
        CHECK(desc.has_entry() && desc.entry().str() == desc.strategy()->str());
        CHECK(desc.problem()->Tb == Type::u8 && desc.problem()->beta == 0);
        CHECK(desc.scalar_type() == compute::scalar_type_t::_float);

        const gemmstone::CommonDriverInfo *info = desc.driver_info();
        const ngenrs_buffer_extent roomy {1 << 20, 64};
        const auto plan = desc.plan(gemm_call_t(m, n, k, lda, ldb, ldc), {roomy, roomy, roomy});
        CHECK(plan.local_size[0] == size_t(info->threadsPerWG() * info->subgroupSize));
        CHECK(info->unroll[gemmstone::LoopN] == desc.strategy()->unroll[gemmstone::LoopN]);
        CHECK(info->wg[gemmstone::LoopK] == desc.aux_params()->wgK && info->grfCount == desc.strategy()->GRFs);

        gen_kernel_t generator(desc);
        compute::kernel_t kernel;
        CHECK(generator.desc() == &desc && generator.get_kernel(kernel, &engine) == status::success);
        CHECK(!strcmp(generator.kernel_name(), kernel.binary().kernel_name));
        CHECK(computes_with(engine, kernel));
    }
}

void a_copy_outlives_its_selection_and_a_cache_keeps_its_kernel() {
    const engine_t engine;
    gen_nocopy_desc_t copy;
    {
        gen_nocopy_desc_t desc;
        desc.set_entry(select_for(desc, *engine.device_info(), make_problem()).front());
        copy = desc;
    }
    CHECK(copy.finalize() == status::success);

    const cache_t cache(engine, 4);
    CHECK(make_kernel<gen_kernel_t>(&cache, false, &engine, copy) && cache.kernel_count() == 0);
    const auto first = make_kernel<gen_kernel_t>(&cache, &engine, copy);
    compute::kernel_t second;
    CHECK(copy.create_generator(engine, second, &cache) == status::success);
    CHECK(first.binary().data == second.binary().data && cache.kernel_count() == 1);
    CHECK(computes_with(engine, second));

    CHECK(computes(engine, [&](const auto &a, const auto &b, const auto &c) {
        cache.gemm(NGENRS_COL_MAJOR, m, n, k, 1, {a, data_type::s8, lda, NGENRS_TRANS}, {b, data_type::u8, ldb}, 0, c,
                data_type::s32, ldc);
    }));
}

void takes_a_strategy_for_a_named_target() {
    gen_nocopy_desc_t desc;
    desc.set_target(compute::device_info_t("pvc"));
    desc.set_problem(make_problem());
    desc.set_strategy("direct tile=16x8x32 group=2x2");
    CHECK(desc.finalize() == status::success && desc.driver_info()->wgTile(gemmstone::LoopM) == 32);

    binary_t binary;
    CHECK(gen_kernel_t(desc).get_binary(binary) == status::success);
    const auto engine = engine_t::simulator(compute::device_info_t("pvc"));
    const auto kernel = make_kernel<gen_kernel_t>(nullptr, &engine, desc);
    CHECK(binary.size() == kernel.binary().size && !memcmp(binary.data(), kernel.binary().data, binary.size()));
    CHECK(computes_with(engine, kernel));
}

void refuses_by_name() {
    const engine_t engine;
    const auto &info = *engine.device_info();
    const auto good = make_problem();
    gen_nocopy_desc_t desc;
    const auto refused = [&](auto change, const char *words) {
        auto problem = good;
        change(problem);
        return select_for(desc, info, problem).empty() && last_error().find(words) != std::string::npos;
    };
    CHECK(refused([](auto &problem) { problem.Tb = problem.Tb_ext = Type::f8_e8m0; }, "B of e8m0"));
    CHECK(refused([](auto &problem) { problem.Ta = Type::s4; }, "A's compute type is s4"));
    CHECK(refused([](auto &problem) { problem.A.layout = MatrixLayout::Pc; }, "packed"));
    CHECK(select_for(desc, info, good, gen_nocopy_desc_t::mode_default, 3).empty());
    LAST_ERROR_HAS("batch is 3");

    const auto entries = select_for(desc, info, good);
    compute::kernel_t kernel;
    REFUSED(desc.finalize(), status::invalid_arguments, "no strategy");
    desc.set_entry(entries.front());
    CHECK(desc.finalize() == status::success);
    REFUSED(gen_kernel_t(desc).get_kernel(kernel, nullptr), status::invalid_arguments, "device is null");

    // A changed desc does not give its old kernel.
    desc.set_entry(entries.back());
    CHECK(!make_kernel<gen_kernel_t>(nullptr, &engine, desc));

    const buffer_t buffer(engine, 4);
    CHECK(throws(status::invalid_arguments, "unknown device 'gpu'", [] { engine_t("gpu").finish(); }));
    CHECK(throws(status::invalid_arguments, "do not fit", [&] { buffer.read<float>(2); }));
    CHECK(throws(status::invalid_arguments, "kernel is null", [&] { computes_with(engine, kernel); }));
}

} // namespace

int main() {
    selects_finalizes_and_runs("sim:xehpc", compute::gpu_arch_t::xe_hpc);
    selects_finalizes_and_runs("sim:xe2", compute::gpu_arch_t::xe2);
    a_copy_outlives_its_selection_and_a_cache_keeps_its_kernel();
    takes_a_strategy_for_a_named_target();
    refuses_by_name();
}
