// Copies dwords, one for each work-item. Usage: copy [DEVICE]

#include <ngenrs/emulated_generator.hpp>

#include <cstdio>
#include <numeric>

using namespace ngenrs;
using namespace ngenrs::ngen;

template <gpu_gen_t hw>
struct copy_kernel_t : emulated_generator_t<hw> {
    NGEN_FORWARD_ELF(hw)
    FORWARD_EMULATION(hw)

    copy_kernel_t(const compute::device_info_t &info)
        : emulated_generator_t<hw>(info, {GENERATOR_NAME, GENERATOR_LINE}) {
        externalName("copy");
        newArgument("src", GlobalPtr);
        newArgument("dst", GlobalPtr);
        newArgument("count", DataType::ud);
        requireLocalID(1);
        requireLocalSize();
        finalizeInterface();

        const int simd = getSIMD();
        const auto first = ra().allocSub(DataType::ud);
        const auto index = ra().alloc().ud(), data = ra().alloc().ud();
        const auto address = ra().allocRange(2)[0].uq();
        const auto inside = ra().allocFlag();

        emul(1, first, getGroupID(0), getLocalSize(0));
        eadd(simd, index, getLocalID(0), first);
        cmp(simd | lt | inside, index, getArgument("count"));
        emad(simd, address, getArgument("src"), index, 4);
        load(simd | inside, data, scattered_dword(), A64, address);
        emad(simd, address, getArgument("dst"), index, 4);
        store(simd | inside, scattered_dword(), A64, address, data);
        epilogue();
    }
};

int main(int argc, char **argv) try {
    const engine_t engine(argc > 1 ? argv[1] : "sim:xe2");
    const auto kernel = make_kernel<copy_kernel_t>(nullptr, &engine, *engine.device_info());
    if (!kernel) throw std::runtime_error(last_error());

    constexpr uint32_t count = 1000;
    std::vector<uint32_t> values(count);
    std::iota(values.begin(), values.end(), 7);
    const buffer_t src(engine, values), dst(engine, count * sizeof(uint32_t));
    compute::kernel_arg_list_t args;
    args.append(src);
    args.append(dst);
    args.append(count);
    kernel.parallel_for({1024, 64}, args);

    const bool is_right = dst.read<uint32_t>(count) == values;
    std::printf("the copy is %s\n", is_right ? "right" : "wrong");
    return !is_right;
} catch (const std::exception &failure) {
    std::fprintf(stderr, "%s\n", failure.what());
    return 1;
}
