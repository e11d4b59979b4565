// Checks the reorder of reorder.hpp. Usage: reorder [DEVICE...]

#include "reorder.hpp"

using namespace example;

static void test(const engine_t &engine, int rows, int cols) {
    const std::vector<float> src = random_floats(rows * cols, 1000);
    const buffer_t dst(engine, src.size() * 2);
    launch(engine, generate(reorder_t {*engine.device_info(), rows, cols}), {buffer_t(engine, src), dst});

    std::vector<double> wanted(src.size());
    for (int row = 0; row < rows; row++) {
        for (int col = 0; col < cols; col++) wanted[col * rows + row] = src[row * cols + col];
    }
    // Half a unit in the last place of an f16.
    compare<uint16_t>(dst, wanted, 0x1p-11, 0x1p-25);
}

int main(int argc, char **argv) {
    return on_each_device(argc, argv, [](const engine_t &engine) {
        test(engine, 104, 84);
        test(engine, 38, 50);
        test(engine, 37, 19);
    });
}
