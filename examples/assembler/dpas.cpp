// One tile on the systolic array: C (8 x N, s32) = A (8 x 32, s8) x B (32 x N, s8), where N is 8 or 16.
// Usage: dpas [DEVICE]

#include <ngenrs/emulated_generator.hpp>

#include <cstdio>

using namespace ngenrs;
using namespace ngenrs::ngen;

constexpr int rows = 8, depth = 32;

template <gpu_gen_t hw>
struct dpas_kernel_t : emulated_generator_t<hw> {
    NGEN_FORWARD_ELF(hw)
    FORWARD_EMULATION(hw)

    dpas_kernel_t(const compute::device_info_t &info)
        : emulated_generator_t<hw>(info, {GENERATOR_NAME, GENERATOR_LINE}) {
        externalName("dpas_tile");
        for (const char *name : {"a", "b", "c"})
            newArgument(name, GlobalPtr);
        requireLocalID(1);
        requireDPAS();
        finalizeInterface();

        const auto a = ra().allocRange(rows * depth / GRF::bytes(hw)), b = ra().allocRange(8),
                   c = ra().allocRange(rows);
        transfer("a", a, false);
        transfer("b", b, false);
        dpas(getSIMD(), 8, rows, c[0].d(), null.d(), b[0].b(), a[0].b());
        transfer("c", c, true);
        epilogue();
    }

    // Each work-item moves one dword of every register.
    void transfer(const char *matrix, const GRFRange &registers, bool is_store) {
        const int simd = getSIMD();
        const auto addresses = ra().allocRange(2);
        const auto address = addresses[0].uq();
        emad(simd, address, getArgument(matrix), getLocalID(0), 4);
        for (int i = 0; i < registers.getLen(); i++) {
            if (i > 0) eadd(simd, address, address, GRF::bytes(hw));
            if (is_store)
                store(simd, scattered_dword(), A64, address, registers[i]);
            else
                load(simd, registers[i], scattered_dword(), A64, address);
        }
        ra().release(addresses);
    }
};

int main(int argc, char **argv) try {
    const engine_t engine(argc > 1 ? argv[1] : "sim:xe2");
    const auto kernel = make_kernel<dpas_kernel_t>(nullptr, &engine, *engine.device_info());
    if (!kernel) throw std::runtime_error(last_error());

    // B is in VNNI order: each dword has four successive rows of one column.
    const int columns = GRF::bytes(HW(engine.device_info()->gpu_arch())) / 4;
    std::vector<int8_t> a(rows * depth), b(depth * columns);
    for (size_t i = 0; i < a.size(); i++)
        a[i] = int8_t(i * 37 + 5);
    for (size_t i = 0; i < b.size(); i++)
        b[i] = int8_t(i * 91 + i / 7);
    std::vector<int32_t> expected(rows * columns);
    for (int i = 0; i < rows * columns; i++)
        for (int k = 0; k < depth; k++)
            expected[i] += a[i / columns * depth + k] * b[(k / 4 * columns + i % columns) * 4 + k % 4];

    const buffer_t c(engine, expected.size() * sizeof(int32_t));
    compute::kernel_arg_list_t args;
    args.append(buffer_t(engine, a));
    args.append(buffer_t(engine, b));
    args.append(c);
    kernel.parallel_for({size_t(columns), size_t(columns)}, args);

    const bool is_right = c.read<int32_t>(expected.size()) == expected;
    std::printf("the tile is %s\n", is_right ? "right" : "wrong");
    return !is_right;
} catch (const std::exception &failure) {
    std::fprintf(stderr, "%s\n", failure.what());
    return 1;
}
