// What C++ can write in the IR means what the same words mean on the host. Usage: ir_syntax [DEVICE...]

#include "../examples/ir/example.hpp"
#include "check.h"

using namespace example;

constexpr int lanes = 16;
using formula_t = std::function<expr_t(builder_t &, const expr_t &x, const expr_t &y)>;
struct case_t {
    const char *name;
    formula_t device;
    std::function<double(int x, int y)> host;
};

static int x_of(int lane) { return lane * 7 - 50; }
static int y_of(int lane) { return lane % 5 + 1; }
static int lane_of(int x) { return (x + 50) / 7; }
static expr_t real(const expr_t &x) { return cast(type_t::f32(), x); }
static float real(int x) { return float(x); }

#define BOTH(on_device, on_host) \
    {#on_device, \
            []([[maybe_unused]] builder_t &b, [[maybe_unused]] const expr_t &x, [[maybe_unused]] const expr_t &y) { \
                return expr_t(on_device); \
            }, \
            []([[maybe_unused]] int x, [[maybe_unused]] int y) { \
                using std::abs, std::ceil, std::exp2, std::floor, std::fma, std::log2, std::max, std::min; \
                return double(on_host); \
            }}
#define SAME(formula) BOTH(formula, formula)

static expr_t divergent_loops(builder_t &b, const expr_t &x, const expr_t &y) {
    var_t sum = b.var(type_t::s32(lanes), 0), rest(abs(x));
    b.for_(0, y, 2, [&](expr_t i) { sum += i + 100; });
    b.while_([&] { return rest > 0; }, [&] { rest /= 2, sum -= 1; });
    const var_t before = sum;
    b.if_(x < 0, [&] { sum *= 3; }, [&] { sum = 7; });
    return sum + before;
}

static double host_loops(int x, int y) {
    int sum = 0;
    for (int i = 0; i < y; i += 2) sum += i + 100;
    for (int rest = std::abs(x); rest > 0; rest /= 2) sum -= 1;
    return (x < 0 ? sum * 3 : 7) + sum;
}

static expr_t atomics(builder_t &b, const expr_t &x, const expr_t &y) {
    const address_t cells = b.alloc_slm(4 * lanes)[b.iota(lanes) * 4];
    store(cells, x);
    const expr_t first = atomic(NGENRS_IR_ATOMIC_ADD, cells, y), second = compare_exchange(cells, x + 2, 1000);
    b.fence();
    return first + second * 3 + load(x.type(), cells);
}

/// A 4 x 4 tile of `10 row + col (row + 1)`, less its rows' maxima, of which the right half is doubled.
static expr_t tiles(builder_t &b, const expr_t &, const expr_t &) {
    const auto tile = [&](layout_t layout) { return b.tile(type_t::s32(), layout); };
    const tile_t all = tile(col_major(4, 4)), maxima = tile(col_major(4, 1)), spread = tile(col_major(4, 4));
    all.fill(10);
    all.update([](expr_t ten, expr_t row, expr_t col) { return ten * row + col * (row + 1); }, 8);
    maxima.reduce(NGENRS_IR_MAX, all);
    spread.reorder(maxima);
    all.map(NGENRS_IR_SUB, all, spread);
    all.part(0, 2, 4, 2).update([](expr_t x) { return x * 2; });
    const expr_t memory = b.alloc_slm(4 * lanes);
    store(view_t(type_t::s32(), memory, 4, 4, NGENRS_ROW_MAJOR, 4)(0, 0), all);
    return load(type_t::s32(lanes), memory[0]);
}

static expr_t chain(const expr_t &x, const expr_t &y) {
    const post_operand_t operand(data_type::s32, NGENRS_BROADCAST_ROW_MAJOR);
    post_ops_t post_ops;
    OK(post_ops.append_binary(alg_kind::binary_sub, &operand));
    OK(post_ops.append_eltwise(2, alg_kind::eltwise_abs, 0, 0));
    OK(post_ops.append_sum(0.5f, 1));
    return apply(post_ops, real(x), {y, x});
}

static const case_t cases[] = {
        SAME(x + y * 3 - 2), SAME(100 - x), SAME(-x / y), SAME(x % y), SAME((x & y) | (x ^ 9)), SAME(~x),
        SAME(y << y), SAME(x >> y), SAME(min(x, y) * max(x, 3) + abs(x)), SAME(x < y), SAME(y <= 2), SAME(y > 2),
        SAME(y >= 2), SAME(y == 2), SAME(y != 2), SAME((x & 2) && (y & 1)), SAME(x > 0 || !(y - 2)),
        SAME(floor(real(x) / 4) + 100 * ceil(real(x) * 0.25)), SAME(exp2(real(y)) + log2(real(y))),
        SAME(fma(real(x), 0.5f, real(y))),
        BOTH(round(real(x) / 4) + 100 * trunc(real(x) / 4), std::nearbyint(x / 4.0) + 100 * (x / 4)),
        BOTH(sqrt(real(y)) + 2 * rsqrt(real(y)) + 4 * recip(real(y)), std::sqrt(y) + 2 / std::sqrt(y) + 4.0 / y),
        BOTH(div_index(x + 50, y) * 8 + rem_index(x + 50, y), (x + 50) / y * 8 + (x + 50) % y),
        BOTH(mul_high(cast(type_t::u32(), x), 1000), uint64_t(uint32_t(x)) * 1000 >> 32),
        BOTH((cast(type_t::s64(), x) * 10'000'000'000) >> 30, x * 10'000'000'000 >> 30),
        BOTH(select(x < 0, 1, 2.5), x < 0 ? 1 : 2.5), BOTH(select(x < 0, 7, y), x < 0 ? 7 : y),
        BOTH(cast(type_t::u8(), x), uint8_t(x)), BOTH(saturate(type_t::s8(), x * 4), std::clamp(x * 4, -128, 127)),
        BOTH(bitcast(type_t::f32(), (y + 127) << 23), 1 << y),
        BOTH(shuffle(x, y), x_of(y)), BOTH(slice(x, 3, 1), x_of(3)),
        BOTH(permute(x, y, {16, 17, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}), lane_of(x) < 2 ? y : x),
        BOTH(any(x > 50) && !all(x > 50), 1), BOTH(reduce(NGENRS_IR_ADD, x), 40),
        BOTH(reduction_result(alg_kind::reduction_mean, real(x), lanes), 2.5),
        BOTH(reduction_step(alg_kind::reduction_min, b.reduction_identity(alg_kind::reduction_min), real(x)), x),
        BOTH(eltwise(alg_kind::eltwise_clip, real(x), -5, 9), std::clamp(x, -5, 9)),
        BOTH(eltwise_backward(alg_kind::eltwise_square, real(x)), 2 * x),
        BOTH(chain(x, y), 2 * abs(x - y) + 0.5 * (x - 1)), BOTH(b.group_count(0), 1),
        BOTH(atomics(b, x, y), x + (x + y) * 3 + (y == 2 ? 1000 : x + y)),
        BOTH(tiles(b, x, y), (lane_of(x) % 4 - 3) * (lane_of(x) / 4 + 1) * (lane_of(x) % 4 < 2 ? 1 : 2)),
        {"divergent loops", divergent_loops, host_loops},
};

static void formulas(const engine_t &engine, bool emulates) {
    std::vector<int> inputs;
    for (int i = 0; i < 2 * lanes; i++) inputs.push_back(i < lanes ? x_of(i) : y_of(i - lanes));
    ir_kernel_t kernel = declare(*engine.device_info(), "formulas", {"in", "out"});
    if (emulates) kernel.force_emulate64();
    kernel.generate_from_ir([](builder_t &b) {
        prefetch(b.arg("in")[0], 128);
        const expr_t x = load(type_t::s32(lanes), b.arg("in")[0]), y = load(x.type(), b.arg("in")[4 * lanes]);
        for (size_t i = 0; i < COUNT(cases); i++) {
            store(b.arg("out")[i * 4 * lanes], broadcast(real(cases[i].device(b, x, y)), lanes));
        }
    });
    if (engine.device_info()->gpu_arch() == compute::gpu_arch_t::xe2) {
        CHECK((kernel.listing().find(":q") == std::string::npos) == emulates);
    }
    const buffer_t out(engine, COUNT(cases) * lanes * 4);
    launch(engine, kernel, {buffer_t(engine, inputs), out});
    const std::vector<float> found = out.read<float>(COUNT(cases) * lanes);
    for (size_t i = 0; i < found.size(); i++) {
        const double wanted = cases[i / lanes].host(inputs[i % lanes], inputs[lanes + i % lanes]);
        if (std::abs(found[i] - wanted) <= 1e-6 * std::abs(wanted)) continue;
        throw std::runtime_error(cases[i / lanes].name + (" gave " + std::to_string(found[i])) + " in lane "
                + std::to_string(i % lanes) + ", not " + std::to_string(wanted));
    }
}

/// Each subgroup of a 2 x 3 work-group writes its group's number where the walk order puts it.
static void walk(const engine_t &engine) {
    dsl::kernel::iface_t iface("walk");
    iface.register_arg("out", type_t::byte_ptr());
    const dsl::kernel::options_t options(*engine.device_info(), 128, 32);
    ir_kernel_t kernel(iface, options, {64, 3});
    const walk_order_t order = walk_order_t().add(0, 2, 0).add(1, 3, 0).add(0, 5, 1);
    const auto body = [](builder_t &b) {
        const expr_t cell = (b.grid_index(0) * 3 + b.grid_index(1)) * 6 + b.subgroup_id();
        store(b.arg("out")[cell * 4], real(b.group_id(1) * 6 + b.group_id(0)));
    };
    kernel.generate_from_ir(body, &order);
    std::vector<double> wanted;
    for (int i = 0; i < 10 * 3 * 6; i++) wanted.push_back(i / 36 * 6 + i / 6 % 3 * 2 + i / 18 % 2);
    const buffer_t out(engine, wanted.size() * 4);
    // The text form holds the whole kernel, its launch included.
    const ir_kernel_t parsed = ir_kernel_t::parse(*engine.device_info(), kernel.str());
    CHECK(parsed.listing() == kernel.listing());
    CHECK(parsed.kernel_iface()[0].type.is_ptr() && parsed.options().simd() == 32);
    launch(engine, parsed, {out});
    compare<float>(out, wanted, 0, 0);
}

/// A load may ask for a tile of any shape.
static void odd_tiles(const engine_t &engine) {
    const std::vector<uint16_t> halves = random_halves(32 * 32);
    for (const auto &shape : {std::pair(24, 3), std::pair(5, 12), std::pair(1, 2)}) {
        const int rows = shape.first, cols = shape.second;
        ir_kernel_t kernel = declare(*engine.device_info(), "odd_tile", {"in", "out"});
        kernel.generate_from_ir([&](builder_t &b) {
            const view_t in(type_t::f16(), b.arg("in"), 32, 32, NGENRS_ROW_MAJOR, 32, NGENRS_IR_ACCESS_BLOCK);
            const view_t out(type_t::f32(), b.arg("out"), rows, cols, NGENRS_ROW_MAJOR, cols);
            store(out(0, 0), load(type_t::f32(), col_major(rows, cols), in(2, 8)));
        });
        std::vector<double> wanted;
        for (int i = 0; i < rows * cols; i++) wanted.push_back(widen(halves[(2 + i / cols) * 32 + 8 + i % cols]));
        const buffer_t out(engine, wanted.size() * 4);
        launch(engine, kernel, {buffer_t(engine, halves), out});
        compare<float>(out, wanted, 0, 0);
    }
}

int main(int argc, char **argv) {
    return on_each_device(argc, argv, [](const engine_t &engine) {
        walk(engine);
        odd_tiles(engine);
        formulas(engine, false);
        formulas(engine, true);
    });
}
