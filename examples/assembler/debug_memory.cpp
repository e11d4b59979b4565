// A kernel that writes a register to debug memory, where the host reads it. Usage: debug_memory [DEVICE]

#include <ngenrs/generator.hpp>

#include <cstdio>

using namespace ngenrs;
using namespace ngenrs::ngen;

template <gpu_gen_t hw>
struct ngen_kernel_t : generator_t<hw> {
    NGEN_FORWARD_ELF(hw)

    ngen_kernel_t() : generator_t<hw>({GENERATOR_NAME, GENERATOR_LINE}) {
        externalName("ngen_kernel");
        newArgument("src", GlobalPtr);
        newArgument("dst", GlobalPtr);
        newArgument("dbg_mem", GlobalPtr);
        finalizeInterface();

        // An address is two dwords, because some generations have no 64-bit move.
        auto header = r32;
        auto data = r64;
        mov(2, header.ud(), getArgument("src").ud()(1));
        load(1, data, scattered_dword(), A64, header);
        if (hw >= gpu_xe_hpc)
            mov<uint64_t>(1, header, getArgument("dbg_mem"));
        else
            mov(2, header.ud(), getArgument("dbg_mem").ud()(1));
        store(1, scattered_dword(), A64, header, data);
        epilogue();
    }
};

int main(int argc, char **argv) try {
    const engine_t engine(argc > 1 ? argv[1] : "sim:xe2");
    const buffer_t src(engine, std::vector<uint32_t> {0x12345678}), dst(engine, 4);
    bool is_right = false;

    dispatch_generation(*engine.device_info(), [&](auto hw) {
        auto generator = make_generator<ngen_kernel_t, hw()>(*engine.device_info());
        compute::kernel_t kernel;
        check(generator->get_kernel(kernel, &engine));
        generator->dbg_alloc(engine);
        void *dbg_mem = generator->dbg_memory();

        compute::kernel_arg_list_t arg_list;
        arg_list.set(0, src);
        arg_list.set(1, dst);
        arg_list.set(2, dbg_mem, compute::kernel_arg_t::kind_t::svm);
        const size_t simd = generator->getSIMD();
        kernel.parallel_for({simd, simd}, arg_list);
        engine.finish();

        const auto *words = static_cast<const uint32_t *>(dbg_mem);
        std::printf("debug memory starts with %#x %#x\n", words[0], words[1]);
        is_right = words[0] == 0x12345678 && words[1] == 0xcdcdcdcd && words[(1 << 18) - 1] == 0xcdcdcdcd;
    });
    return !is_right;
} catch (const error &failure) {
    std::fprintf(stderr, "%s\n", failure.what());
    return 1;
}
