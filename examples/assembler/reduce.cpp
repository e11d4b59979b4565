// Sums dwords: each work-group adds its own in shared local memory, and then adds that to the total.
// Usage: reduce [DEVICE]

#include <ngenrs/emulated_generator.hpp>
#include <ngenrs/send.hpp>

#include <cstdio>
#include <numeric>

using namespace ngenrs;
using namespace ngenrs::ngen;

// Not a power of two, so that the threads load their local ids themselves.
constexpr int group_size = 96;

template <gpu_gen_t hw>
struct reduce_kernel_t : emulated_generator_t<hw> {
    NGEN_FORWARD_ELF(hw)
    FORWARD_EMULATION(hw)

    reduce_kernel_t(const compute::device_info_t &info)
        : emulated_generator_t<hw>(info, {GENERATOR_NAME, GENERATOR_LINE}) {
        externalName("reduce");
        newArgument("values", GlobalPtr);
        newArgument("total", GlobalPtr);
        requireLocalID(1);
        requireWorkgroup(group_size);
        requireSLM(4);
        requireGlobalAtomics();
        finalizeInterface();

        const int simd = getSIMD();
        const auto zero = ra().alloc().ud(), index = ra().alloc().ud(), value = ra().alloc().ud();
        const auto address = ra().allocRange(2)[0].uq();
        const auto is_first = ra().allocFlag();

        mov(simd, zero, 0);
        mov(simd, value, 0);
        cmp(simd | eq | is_first, getLocalID(0), 0);
        message(send_op_t::store, send_address_t::slm, type_t::byte(4)).emit(this, simd | is_first, zero, value);
        emad(simd, index, getLocalID(0), getGroupID(0), group_size);
        emad(simd, address, getArgument("values"), index, 4);
        message(send_op_t::load, send_address_t::a64, type_t::dword()).emit(this, simd, address, value);
        slmfence();
        barrier();

        message(send_op_t::atomic_add, send_address_t::slm, type_t::dword()).emit(this, simd, zero, value);
        slmfence();
        barrier();

        Label done;
        if_(simd | is_first, done);
        message(send_op_t::load, send_address_t::slm, type_t::byte(4)).emit(this, simd, zero, value);
        emov(simd, address, getArgument("total"));
        message(send_op_t::atomic_add, send_address_t::a64, type_t::dword()).emit(this, simd, address, value);
        mark(done);
        endif(simd);
        epilogue();
    }

    static send_impl_t message(send_op_t op, send_address_t address, type_t type) {
        return send_t::make(op, address, type);
    }
};

int main(int argc, char **argv) try {
    const engine_t engine(argc > 1 ? argv[1] : "sim:xe2");
    const auto kernel = make_kernel<reduce_kernel_t>(nullptr, &engine, *engine.device_info());
    if (!kernel) throw std::runtime_error(last_error());

    std::vector<int32_t> values(20 * group_size);
    std::iota(values.begin(), values.end(), -500);
    const buffer_t total(engine, std::vector<int32_t> {0});
    compute::kernel_arg_list_t args;
    args.append(buffer_t(engine, values));
    args.append(total);
    kernel.parallel_for({values.size(), group_size}, args);

    const int32_t sum = total.read<int32_t>(1)[0], expected = std::accumulate(values.begin(), values.end(), 0);
    std::printf("the sum is %d, and should be %d\n", sum, expected);
    return sum != expected;
} catch (const std::exception &failure) {
    std::fprintf(stderr, "%s\n", failure.what());
    return 1;
}
