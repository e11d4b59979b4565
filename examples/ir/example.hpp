// What the IR examples share: generating and launching a kernel, test data, and the comparison of results.

#ifndef NGENRS_EXAMPLES_IR_EXAMPLE_HPP
#define NGENRS_EXAMPLES_IR_EXAMPLE_HPP

#include <ngenrs/ir_kernel.hpp>

#include <cmath>
#include <cstdio>
#include <random>

namespace example {

using namespace ngenrs;
using namespace ngenrs::ir;

inline int div_up(int a, int b) { return (a + b - 1) / b; }

/// A kernel whose arguments are buffers, each at a multiple of 64 bytes, with `subgroups` in a work-group.
inline ir_kernel_t declare(const compute::device_info_t &hw, const char *name, std::vector<std::string> buffers,
        int subgroups = 1) {
    dsl::kernel::iface_t iface(name);
    for (const std::string &buffer : buffers) iface.register_arg(buffer, type_t::byte_ptr(), 64);
    const dsl::kernel::options_t options(hw);
    return ir_kernel_t(iface, options, size_t(subgroups * options.simd()));
}

template <typename Example>
ir_kernel_t generate(const Example &example) {
    ir_kernel_t kernel = example.declare();
    const walk_order_t order = example.walk_order();
    kernel.generate_from_ir(example, &order);
    return kernel;
}

inline void launch(const engine_t &engine, ir_kernel_t generated, const std::vector<buffer_t> &buffers) {
    compute::kernel_t kernel;
    check(generated.get_kernel(kernel, &engine));
    compute::kernel_arg_list_t args;
    for (const buffer_t &buffer : buffers) args.append(buffer);
    kernel.parallel_for(generated.nd_range(), args);
    std::printf("%s on %s: %zu instructions, %d registers\n", generated.kernel_name(), engine.name().c_str(),
            kernel.binary().instructions, generated.peak_regs());
}

/// From `-limit` to `limit`.
inline std::vector<float> random_floats(size_t count, float limit) {
    static std::minstd_rand generator;
    std::vector<float> values(count);
    for (float &value : values) value = limit * (float(generator()) / float(generator.max()) * 2 - 1);
    return values;
}

/// The bits of `f16` numbers from 1/4 to 1 in magnitude.
inline std::vector<uint16_t> random_halves(size_t count) {
    static std::minstd_rand generator;
    std::vector<uint16_t> values(count);
    for (uint16_t &value : values) value = uint16_t((0x3400 + generator() % 0x800) | (generator() & 0x8000));
    return values;
}

inline float widen(float value) { return value; }
inline float widen(uint16_t half) {
    const int exponent = half >> 10 & 31, fraction = half & 1023;
    if (exponent == 31) return NAN;
    const float size = std::ldexp(float(fraction + (exponent ? 1024 : 0)), std::max(exponent, 1) - 25);
    return half & 0x8000 ? -size : size;
}

/// Throws unless `buffer` holds `wanted`, as floats or as the bits of halves.
template <typename T>
void compare(const buffer_t &buffer, const std::vector<double> &wanted, double relative, double absolute) {
    const std::vector<T> found = buffer.read<T>(wanted.size());
    for (size_t i = 0; i < wanted.size(); i++) {
        if (std::abs(widen(found[i]) - wanted[i]) <= relative * std::abs(wanted[i]) + absolute) continue;
        throw std::runtime_error("element " + std::to_string(i) + " is " + std::to_string(widen(found[i])) + ", not "
                + std::to_string(wanted[i]));
    }
}

/// Runs `test` on each device that the command line names, such as sim:pvc or opencl:0.
template <typename Test>
int on_each_device(int argc, char **argv, Test test) {
    std::vector<std::string> devices(argv + 1, argv + argc);
    if (devices.empty()) devices.push_back("sim:xe2");
    int status = 0;
    for (const std::string &device : devices) {
        try {
            test(engine_t(device));
        } catch (const std::exception &failure) {
            std::fprintf(stderr, "%s: %s\n", device.c_str(), failure.what());
            status = 1;
        }
    }
    return status;
}

} // namespace example

#endif
