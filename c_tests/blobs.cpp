// Serialized descs, a primitive's blob and a cache's folder through C++, seen by the log callback.

#include "check.h"

#include <ngenrs/emulated_generator.hpp>
#include <ngenrs/ngenrs.hpp>

#include <algorithm>
#include <filesystem>

using namespace ngenrs;
using namespace ngenrs::ngen;

static std::vector<std::string> messages;
static int generator_runs;

// How many messages have had these words since the last time.
static long logged(const char *words) {
    const auto has_words = [&](const std::string &message) { return message.find(words) != std::string::npos; };
    const long count = std::count_if(messages.begin(), messages.end(), has_words);
    messages.clear();
    return count;
}

template <gpu_gen_t hw>
struct store_kernel_t : emulated_generator_t<hw> {
    NGEN_FORWARD_ELF(hw)
    FORWARD_EMULATION(hw)

    store_kernel_t(const compute::device_info_t &info, int value) : emulated_generator_t<hw>(info, {"", 0}) {
        generator_runs++;
        externalName("store_value");
        newArgument("dst", GlobalPtr);
        finalizeInterface();
        const auto data = ra().alloc().d(), address = ra().alloc().uq();
        emov(1, data, value);
        emov(1, address, getArgument("dst"));
        store(1, scattered_dword(), A64, address, data);
        epilogue();
    }
};

static int stored_by(const compute::kernel_t &kernel, const engine_t &engine) {
    const buffer_t dst(engine, sizeof(int));
    compute::kernel_arg_list_t args;
    args.append(dst);
    kernel.parallel_for({1, 1}, args);
    return dst.read<int>(1)[0];
}

static gen_nocopy_desc_t desc_of(const engine_t &engine, const char *strategy) {
    gemmstone::GEMMProblem problem;
    problem.Ta = problem.Tb = problem.Tc = gemmstone::Type::f32;
    problem.A.layout = problem.B.layout = problem.C.layout = gemmstone::MatrixLayout::T;
    OK(problem.postOps.append_eltwise(1, alg_kind::eltwise_linear, 2, 1));
    gen_nocopy_desc_t desc;
    desc.set_target(*engine.device_info());
    desc.set_problem(problem);
    desc.set_strategy(strategy);
    OK(desc.finalize());
    return desc;
}

static bool multiplies(const compute::kernel_t &kernel, const engine_t &engine) {
    const buffer_t a(engine, std::vector {3.0f}), b(engine, std::vector {5.0f}), c(engine, std::vector {0.0f});
    kernel.launch(gemm_call_t(1, 1, 1, 1, 1, 1), a, b, c);
    return c.read<float>(1)[0] == 31;
}

static void serializes(const engine_t &engine) {
    const auto bytes = desc_of(engine, "direct tile=8x16x8").serialize();
    CHECK(bytes == desc_of(engine, "direct tile=8x16x8 band=1").serialize());
    CHECK(bytes != desc_of(engine, "direct tile=8x16x8 band=2").serialize());

    gen_nocopy_desc_t restored;
    INVALID(restored.deserialize(bytes.data(), bytes.size() - 1), "truncated");
    CHECK(!restored.get());
    OK(restored.deserialize(bytes.data(), bytes.size()));
    CHECK(restored.arch() == compute::gpu_arch_t::xe2 && restored.problem()->postOps.len() == 1);
    CHECK(multiplies(make_kernel<gen_kernel_t>(nullptr, &engine, restored), engine));
    OK(restored.finalize());
    CHECK(restored.serialize() == bytes);
}

static void primitives_replay_their_kernels(const engine_t &engine) {
    const auto &info = *engine.device_info();
    const auto desc = desc_of(engine, "direct tile=8x16x8");
    const auto init = [&](gpu_primitive_t &primitive, const gen_desc_t &gemm, int value) {
        CHECK(stored_by(make_kernel<store_kernel_t>(&primitive, false, &engine, info, -value), engine) == -value);
        CHECK(stored_by(make_kernel<store_kernel_t>(&primitive, &engine, info, value), engine) == 7);
        CHECK(multiplies(make_kernel<gen_kernel_t>(&primitive, &engine, gemm), engine));
        CHECK(primitive.kernels().size() == 2);
    };
    gpu_primitive_t first;
    init(first, desc, 7);
    const auto bytes = first.get_cache_blob().bytes();

    // Only the kernel that is not registered is generated.
    logged(""), generator_runs = 0;
    const cache_t cache(engine);
    gpu_primitive_t second(cache_blob_t(bytes), &cache);
    init(second, desc, 8);
    CHECK(generator_runs == 1 && !logged("generated") && cache.kernel_count() == 1);
    CHECK(second.get_cache_blob().bytes() == bytes);
    CHECK(!make_kernel<gen_kernel_t>(&second, &engine, desc));
    LAST_ERROR_HAS("has 2 entries");

    // A desc that has come to differ from the stored one gets its own kernel.
    gpu_primitive_t third {cache_blob_t(bytes)};
    init(third, desc_of(engine, "direct tile=4x16x8"), 9);
    CHECK(logged("generated f32:f32:f32 + linear on xe2 by 'direct tile=4x16x8") == 1);

    const engine_t other("sim:pvc");
    gpu_primitive_t elsewhere {cache_blob_t(bytes)};
    CHECK(!make_kernel<store_kernel_t>(&elsewhere, &other, *other.device_info(), 7));
    CHECK(logged("failed: the blob is for another device") == 1);
}

static void caches_are_stored(const engine_t &engine) {
    const auto desc = desc_of(engine, "direct tile=8x16x8");
    const std::filesystem::path folder = "cache of blobs";
    std::filesystem::remove_all(folder);
    cache_blob_t saved;
    for (const long generated : {1, 0}) {
        const cache_t cache(engine);
        cache.set_folder(folder);
        CHECK(multiplies(make_kernel<gen_kernel_t>(&cache, &engine, desc), engine));
        CHECK(logged("generated") == generated);
        saved.add(cache);
    }
    std::filesystem::remove_all(folder);

    const cache_t cache(engine);
    OK(cache_blob_t(saved.bytes()).load_into(cache));
    CHECK(multiplies(make_kernel<gen_kernel_t>(&cache, &engine, desc), engine));
    CHECK(saved.count() == 2 && cache.kernel_count() == 1 && !logged("generated"));
}

static void logs_as_far_as_its_level(const engine_t &engine) {
    const auto desc = desc_of(engine, "direct tile=8x16x8");
    for (const ngenrs_log_level level : {NGENRS_LOG_WARNINGS, NGENRS_LOG_KERNELS, NGENRS_LOG_LAUNCHES}) {
        OK(ngenrs_set_log_level(level));
        CHECK(multiplies(make_kernel<gen_kernel_t>(nullptr, &engine, desc), engine));
        CHECK(logged("") == level);
    }
    ngenrs_set_log_callback(nullptr, nullptr);
    CHECK(multiplies(make_kernel<gen_kernel_t>(nullptr, &engine, desc), engine) && !logged(""));
}

int main() {
    const auto keep = [](const char *message, void *all) { static_cast<decltype(&messages)>(all)->push_back(message); };
    ngenrs_set_log_callback(keep, &messages);
    OK(ngenrs_set_log_level(NGENRS_LOG_KERNELS));
    const engine_t engine;
    serializes(engine);
    primitives_replay_their_kernels(engine);
    caches_are_stored(engine);
    logs_as_far_as_its_level(engine);
}
