// Packs a layer's int8 weights once, with their sums, and uses them for batches of any size.

#include <ngenrs/ngenrs.hpp>

#include <cstdio>
#include <random>

using namespace ngenrs;
using gemmstone::MatrixLayout;
using gemmstone::Type;

constexpr dim_t n = 200, k = 300;
constexpr int zero_point = 128;

template <typename T>
static std::vector<T> random_bytes(dim_t count, std::minstd_rand &random) {
    std::vector<T> values(static_cast<size_t>(count));
    for (T &value : values)
        value = T(random() % 256);
    return values;
}

int main(int argc, char **argv) try {
    const engine_t engine(argc > 1 ? argv[1] : "sim:xehpc");
    const cache_t cache(engine);
    std::minstd_rand random;

    // C = (A - zero_point) x B. A and C are row-major, so B is packed by rows.
    gemmstone::GEMMProblem layer;
    layer.Ta = Type::u8, layer.Tb = Type::s8, layer.Tc = Type::s32;
    layer.A.layout = layer.C.layout = MatrixLayout::T;
    layer.B.layout = MatrixLayout::PackedRows;
    layer.setSide(NGENRS_SIDE_A_ZERO_POINTS, {NGENRS_TYPE_S32, {0, 0}, 0, 1, 0});
    layer.setSide(NGENRS_SIDE_B_GROUP_SUMS, {NGENRS_TYPE_S32, {0, 1}, 0, 0, 0});
    const ngenrs_gemm_problem problem = layer.to_c(NGENRS_MODE_DEFAULT);

    // Once. The weights come column-major, as a framework keeps them.
    const auto weights = random_bytes<int8_t>(k * n, random);
    const pack_t pack(layer, NGENRS_MATRIX_B, MatrixLayout::N);
    const ngenrs_pack_call packing = pack.dense_call(k, n);
    const buffer_t packed(engine, pack.packed_bytes(k, n)), sums(engine, n * sizeof(int32_t));
    pack.run(cache, packing, buffer_t(engine, weights), packed, sums);

    // Many times.
    const std::vector<ngenrs_side_argument> sides {
            host_scalar(NGENRS_SIDE_A_ZERO_POINTS, zero_point), side_argument(NGENRS_SIDE_B_GROUP_SUMS, sums)};
    for (const dim_t m : {1, 8, 100}) {
        const auto inputs = random_bytes<uint8_t>(m * k, random);
        const buffer_t outputs(engine, size_t(m * n) * sizeof(int32_t));
        gemm_call_t call(m, n, k, k, packing.packed_ld, n);
        call.set_sides(sides);
        cache.gemm(problem, call, buffer_t(engine, inputs), packed, outputs);

        std::vector<int32_t> wanted(size_t(m * n));
        for (size_t at = 0; at < wanted.size(); at++)
            for (size_t depth = 0; depth < k; depth++)
                wanted[at] += (inputs[at / n * k + depth] - zero_point) * weights[at % n * k + depth];
        if (outputs.read<int32_t>(wanted.size()) != wanted) throw std::runtime_error("the result is wrong");
        std::printf("m = %d: right\n", int(m));
    }
    return 0;
} catch (const std::exception &failure) {
    std::fprintf(stderr, "packing: %s\n", failure.what());
    return 1;
}
