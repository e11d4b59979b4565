// The three injectors under oneDNN's names, on every generation, and post-ops in a GEMM descriptor.

#include "check.h"

#include <ngenrs/emulated_generator.hpp>
#include <ngenrs/injectors.hpp>
#include <ngenrs/ngenrs.hpp>
#include <ngenrs/send.hpp>

#include <cmath>

using namespace ngenrs;
using namespace ngenrs::ngen;

constexpr int width = 32, rows = 4;

// Replaces the first row by tanh'(3 * gelu(the mean of all rows) * the first row).
template <gpu_gen_t hw>
struct kernel_t : emulated_generator_t<hw> {
    NGEN_FORWARD_ELF(hw)
    FORWARD_EMULATION(hw)

    kernel_t(const compute::device_info_t &info) : emulated_generator_t<hw>(info, {GENERATOR_NAME, GENERATOR_LINE}) {
        newArgument("values", GlobalPtr);
        requireLocalID(1);
        finalizeInterface();
        const int simd = getSIMD();
        const auto means = ra().allocRange(width / simd), first = ra().allocRange(width / simd);
        const auto address = ra().allocRange(2)[0].uq();
        emov(1, address, getArgument("values"));
        reduction_injector_f32_t<kernel_t>(*this, alg_kind::reduction_mean, ra(), 0).compute(address, means, width, rows);
        reduction_injector_f32_t<kernel_t>(*this, alg_kind::reduction_min, ra(), 0).compute(address, first, width, 1);

        post_ops_t chain;
        const post_operand_t operand(data_type::f32, NGENRS_BROADCAST_PER_COLUMN);
        check(chain.append_eltwise(3, alg_kind::eltwise_gelu_erf, 0, 0));
        check(chain.append_binary(alg_kind::binary_mul, &operand));
        post_op_injector_t<kernel_t> post_ops(this, DataType::f, chain);
        const auto scratch = ra().allocRange(post_ops.preferred_scratch_regs());
        post_ops.set_scratch(scratch);
        post_ops.compute(means, {post_input(first[0].f(), width)});
        ra().release(scratch);

        eltwise_injector_f32_t<kernel_t> slope(this, alg_kind::eltwise_tanh, 0, 0, 1, GRFRange(), false);
        slope.set_scratch(ra().allocRange(slope.min_scratch_regs()));
        slope.prepare();
        const int numbers[] = {means.getBase() + 1, means.getBase() + 2, means.getBase() + 3};
        slope.compute(means[0]);
        slope.compute(numbers, means.getLen() - 1);

        emad(simd, address, getArgument("values"), getLocalID(0), 4);
        for (int index = 0; index < means.getLen(); index++) {
            send_impl_t(send_t::make(send_op_t::store, send_address_t::a64, type_t::dword())).emit(this, simd, address, means[index]);
            eadd(simd, address, address, 4 * simd);
        }
        epilogue();
    }
};

static void injectors_compute(const char *device) {
    const engine_t engine(device);
    const auto kernel = make_kernel<kernel_t>(nullptr, &engine, *engine.device_info());
    CHECK(kernel);
    std::vector<float> values(rows * width);
    for (size_t index = 0; index < values.size(); index++)
        values[index] = float(index * 37 % 101) / 32 - 1.25f;
    const buffer_t buffer(engine, values);
    compute::kernel_arg_list_t args;
    args.append(buffer);
    const size_t simd = size_t(GRF::bytes(HW(engine.device_info()->gpu_arch())) / 4);
    kernel.parallel_for({simd, simd}, args);

    const auto found = buffer.read<float>(width);
    for (int index = 0; index < width; index++) {
        double mean = 0;
        for (int row = 0; row < rows; row++)
            mean += values[row * width + index] / rows;
        const double wanted = std::pow(std::cosh(1.5 * mean * std::erfc(-mean / std::sqrt(2.0)) * values[index]), -2);
        CHECK(std::abs(found[index] - wanted) < 2e-5 * wanted);
    }
}

static void a_problem_carries_its_chain() {
    gemmstone::GEMMProblem problem;
    problem.Ta = problem.Tb = problem.Tc = gemmstone::Type::f32;
    problem.beta = 0;
    const post_operand_t matrix(data_type::f32, NGENRS_BROADCAST_COL_MAJOR), mask(data_type::u8, NGENRS_BROADCAST_PER_ROW);
    check(problem.postOps.append_sum(2));
    const post_ops_t shorter = problem.postOps;
    check(problem.postOps.append_binary(alg_kind::binary_select, &matrix, &mask));
    CHECK(problem.postOps.append_eltwise(1, alg_kind::eltwise_clip, 1, 0) == status::invalid_arguments);
    CHECK(shorter.len() == 1 && problem.postOps.len() == 2);

    const engine_t engine("sim:xehpg");
    const buffer_t a(engine, std::vector<float> {1, 2}), other(engine, std::vector<float> {5, 6, 7, 8});
    const buffer_t c(engine, std::vector<float> {10, 20, 30, 40}), keeps(engine, std::vector<uint8_t> {0, 1});
    const std::vector<ngenrs_post_argument> operands {post_argument(other, 2), post_argument(keeps)};
    gemm_call_t call(2, 2, 1, 2, 1, 2);
    call.set_post_arguments(operands);
    cache_t(engine).gemm(problem.to_c(NGENRS_MODE_DEFAULT), call, a, a, c);
    CHECK(c.read<float>(4) == std::vector<float>({5, 42, 7, 84}));
}

int main() {
    for (const char *device : {"sim:gen9", "sim:gen11", "sim:xelp", "sim:xehp", "sim:xehpg", "sim:xehpc", "sim:xe2", "sim:xe3", "sim:xe3p"})
        injectors_compute(device);
    a_problem_carries_its_chain();
}
