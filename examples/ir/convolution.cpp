// Checks the convolution of convolution.hpp, with a leaky ReLU and with a swish. Usage: convolution [DEVICE...]

#include "convolution.hpp"

using namespace example;

static void test(const engine_t &engine, convolution_t c, alg_kind_t alg, float alpha, double (*function)(double)) {
    check(c.post_ops.append_eltwise(1, alg, alpha, 0));
    const auto src = random_halves(c.images * c.height * c.width * c.inputs);
    const auto weights = random_halves(c.window * c.window * c.inputs * c.outputs);
    const auto bias = random_floats(c.outputs, 4);
    const int out_height = c.out(c.height), out_width = c.out(c.width);
    std::vector<double> wanted(c.images * out_height * out_width * c.outputs);
    const buffer_t dst(engine, wanted.size() * 2);
    launch(engine, generate(c), {buffer_t(engine, src), buffer_t(engine, weights), buffer_t(engine, bias), dst});

    for (int i = 0; i < int(wanted.size()); i++) {
        const int output = i % c.outputs, pixel = i / c.outputs, image = pixel / out_width / out_height;
        double sum = bias[output];
        for (int tap = 0; tap < c.window * c.window; tap++) {
            const int y = pixel / out_width % out_height * c.stride - c.padding + tap / c.window;
            const int x = pixel % out_width * c.stride - c.padding + tap % c.window;
            if (y < 0 || y >= c.height || x < 0 || x >= c.width) continue;
            for (int input = 0; input < c.inputs; input++) {
                sum += widen(src[((image * c.height + y) * c.width + x) * c.inputs + input])
                        * widen(weights[(tap * c.inputs + input) * c.outputs + output]);
            }
        }
        wanted[i] = function(sum);
    }
    compare<uint16_t>(dst, wanted, 0x1p-11, 1e-4);
}

int main(int argc, char **argv) {
    return on_each_device(argc, argv, [](const engine_t &engine) {
        const compute::device_info_t &hw = *engine.device_info();
        test(engine, {hw, 35, 5, 4, 32, 64, 3, 2, 1, {}}, alg_kind::eltwise_relu, 0.125f,
                [](double x) { return x > 0 ? x : x / 8; });
        test(engine, {hw, 3, 3, 4, 64, 32, 2, 1, 0, {}}, alg_kind::eltwise_swish, 1,
                [](double x) { return x / (1 + std::exp(-x)); });
    });
}
