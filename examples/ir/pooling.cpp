// Checks the max pooling of pooling.hpp. Usage: pooling [DEVICE...]

#include "pooling.hpp"

using namespace example;

static void test(const engine_t &engine, const pooling_t &p) {
    const std::vector<float> src = random_floats(p.images * p.height * p.width * p.channels, 10);
    const int out_height = p.out(p.height), out_width = p.out(p.width);
    std::vector<double> wanted(p.images * out_height * out_width * p.channels, -INFINITY);
    const buffer_t dst(engine, wanted.size() * 4);
    launch(engine, generate(p), {buffer_t(engine, src), dst});

    for (int i = 0; i < int(wanted.size()); i++) {
        const int channel = i % p.channels, pixel = i / p.channels, image = pixel / out_width / out_height;
        const int top = pixel / out_width % out_height * p.stride - p.padding;
        const int left = pixel % out_width * p.stride - p.padding;
        for (int y = std::max(top, 0); y < std::min(top + p.window, p.height); y++) {
            for (int x = std::max(left, 0); x < std::min(left + p.window, p.width); x++) {
                wanted[i] = std::fmax(wanted[i], src[((image * p.height + y) * p.width + x) * p.channels + channel]);
            }
        }
    }
    compare<float>(dst, wanted, 0, 0);
}

int main(int argc, char **argv) {
    return on_each_device(argc, argv, [](const engine_t &engine) {
        test(engine, {*engine.device_info(), 2, 9, 12, 128, 3, 2, 1});
        test(engine, {*engine.device_info(), 1, 5, 7, 75, 2, 1, 0});
    });
}
