// Checks the softmax of softmax.hpp. Usage: softmax [DEVICE...]

#include "softmax.hpp"

#include <numeric>

using namespace example;

static void test(const engine_t &engine, int rows, int cols) {
    std::vector<float> src = random_floats(rows * cols, 8);
    // A row whose exponentials would overflow, and one that is mostly masked out.
    for (int col = 0; col < cols; col++) src[col] += 200;
    for (int col = 3; col < cols; col++) src[cols + col] = -INFINITY;
    const buffer_t dst(engine, src.size() * 4);
    launch(engine, generate(softmax_t {*engine.device_info(), rows, cols}), {buffer_t(engine, src), dst});

    std::vector<double> wanted(src.begin(), src.end());
    for (auto row = wanted.begin(); row != wanted.end(); row += cols) {
        std::for_each(row, row + cols, [](double &x) { x = std::exp(x); });
        const double sum = std::accumulate(row, row + cols, 0.0);
        std::for_each(row, row + cols, [&](double &x) { x /= sum; });
    }
    compare<float>(dst, wanted, 1e-5, 0);
}

int main(int argc, char **argv) {
    return on_each_device(argc, argv, [](const engine_t &engine) {
        test(engine, 6, 1024);
        test(engine, 5, 601);
        test(engine, 3, 10);
    });
}
