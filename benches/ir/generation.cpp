// Times each example from its description to its binary, and kernels of up to ten of its bodies.
// Usage: generation TARGET...

#include "problems.hpp"

#include <ctime>

using namespace example;

/// Each copy of the body has another `size`, so that it shares little with the others.
template <typename Example>
static void measure(const std::string &target, const Example &example, int Example::*size) {
    std::printf("%-8s%-12s", target.c_str(), example.declare().kernel_name());
    for (int copies : {1, 2, 5, 10}) {
        std::vector<double> times(101);
        size_t instructions = 0;
        for (double &time : times) {
            const std::clock_t start = std::clock();
            {
                ir_kernel_t kernel = example.declare();
                const walk_order_t order = example.walk_order();
                const auto body = [&](builder_t &b) {
                    Example copy = example;
                    for (int i = 0; i < copies; i++, copy.*size += 8) copy(b);
                };
                kernel.generate_from_ir(body, &order);
                instructions = kernel.get_binary().info().instructions;
            }
            time = 1e6 * double(std::clock() - start) / CLOCKS_PER_SEC;
        }
        std::sort(times.begin(), times.end());
        std::printf("%8.0f (%5zu)", times[times.size() / 2], instructions);
    }
    std::printf("\n");
}

int main(int argc, char **argv) try {
    std::printf("Median microseconds of CPU time (and instructions) for 1, 2, 5 and 10 copies of the body\n");
    for (const std::string &target : std::vector<std::string>(argv + 1, argv + argc)) {
        const problems_t problems {compute::device_info_t(target)};
        measure(target, problems.reorder, &reorder_t::cols);
        measure(target, problems.pooling, &pooling_t::width);
        measure(target, problems.softmax, &softmax_t::rows);
        measure(target, problems.convolution, &convolution_t::width);
    }
} catch (const std::exception &failure) {
    std::fprintf(stderr, "%s\n", failure.what());
    return 1;
}
