// Bad IR through C++: each mistake gives a status, and a message that names the operation or the line.

#include "check.h"

#include <ngenrs/ir_kernel.hpp>

using namespace ngenrs;
using namespace ngenrs::ir;

static ir_kernel_t declare(const char *target, int subgroups = 2) {
    dsl::kernel::iface_t iface("kernel");
    iface.register_arg("data", type_t::byte_ptr(), 64);
    const dsl::kernel::options_t options {compute::device_info_t(target)};
    return ir_kernel_t(iface, options, size_t(subgroups * options.simd()));
}

template <typename Action>
static void throws(status_t wanted, const char *words, Action action) {
    try {
        action();
    } catch (const error &failure) {
        if (failure.status() == wanted && strstr(failure.what(), words)) return;
        fprintf(stderr, "status %u: %s\n", unsigned(failure.status()), failure.what());
    }
    fprintf(stderr, "expected status %u and '%s'\n", unsigned(wanted), words);
    exit(1);
}

static void refused(const char *words, const stmt_t &body) {
    for (const char *target : {"skl", "bmg", "h100"}) {
        throws(status::invalid_arguments, words, [&] { declare(target).generate_from_ir(body); });
    }
}

static expr_t floats(builder_t &b, int length) { return load(type_t::f32(length), b.arg("data")[0]); }

static void ill_typed() {
    refused("(add): its operands must have one type", [](builder_t &b) { floats(b, 8) + b.iota(8); });
    refused("(mul): its operands must have one type", [](builder_t &b) { b.iota(8) * 0.5; });
    refused("(sub): its vectors must have one length", [](builder_t &b) { b.iota(8) - b.iota(16); });
    refused("(shl): it takes integers", [](builder_t &b) { floats(b, 8) << 1; });
    refused("(select)", [](builder_t &b) { select(b.iota(8), 1, 2); });
    refused("(if)", [](builder_t &b) { b.if_(b.subgroup_id(), [] {}); });
    refused("(iota)", [](builder_t &b) { b.iota(-1); });
    refused("(load_vector)", [](builder_t &b) { load(type_t::f32(8), b.arg("data")[floats(b, 8)]); });
    refused("(load_vector)", [](builder_t &b) { load(type_t::f32(8), b.arg("data")[1.5]); });
    refused("(mma)", [](builder_t &b) {
        const auto tile = [&](int rows, int cols) { return b.tile(type_t::f32(), row_major(rows, cols)); };
        tile(8, 16).add_product(tile(8, 4), tile(8, 16));
    });
    refused("layout", [](builder_t &b) { b.tile(type_t::f32(), {{{4, 3}}, {{4, 1}}}); });
    refused("layout", [](builder_t &b) { b.tile(type_t::f32(), row_major(1 << 20, 1 << 20)); });
    refused("layout", [](builder_t &b) { b.tile(type_t::f32(), row_major(0, 8)); });
    refused("soft_relu", [](builder_t &b) { eltwise(alg_kind::eltwise_soft_relu, floats(b, 8), 0); });
    refused("f32", [](builder_t &b) { eltwise(alg_kind::eltwise_relu, b.iota(8)); });
    refused("inputs", [](builder_t &b) { apply(post_ops_t(), floats(b, 8), {1.0f}); });
    refused("has no argument dta", [](builder_t &b) { b.arg("dta"); });
    refused("needs a value", [](builder_t &) { expr_t() + 1; });
}

static void out_of_place() {
    refused("(add): a value is used outside the scope", [](builder_t &b) {
        expr_t x = b.group_id(0);
        b.if_(x > 1, [&] { x *= 2; });
        x + 0;
    });
    expr_t foreign;
    declare("bmg").generate_from_ir([&](builder_t &b) { foreign = b.constant(type_t::s32(), 1); });
    refused("(mul): an operand comes from another builder", [&](builder_t &b) { b.group_id(0) * foreign; });
    refused("another builder", [&](builder_t &b) { store(b.arg("data")[0], foreign + b.group_id(0)); });
    refused("another builder", [&](builder_t &b) { store(b.arg("data")[0].masked(foreign > 0.5), 1); });
    refused("(grid_index)", [](builder_t &b) { b.grid_index(3); });
}

static void barriers_and_limits() {
    refused("(barrier)", [](builder_t &b) { b.if_(floats(b, 16) > 0, [&] { b.barrier(); }); });
    refused("(barrier)", [](builder_t &b) { b.for_(0, b.subgroup_id(), 1, [&](expr_t) { b.barrier(); }); });
    refused("SLM", [](builder_t &b) { b.alloc_slm(1 << 20); });
    refused("SLM", [](builder_t &b) { b.alloc_slm(-4), b.alloc_slm(8); });

    const std::function<void(builder_t &, int)> nest = [&](builder_t &b, int depth) {
        if (depth == 0) return store(b.arg("data")[0], 1);
        b.if_(b.group_id(0) != depth, [&] { nest(b, depth - 1); });
    };
    declare("bmg").generate_from_ir([&](builder_t &b) { nest(b, 32); });
    refused("(if): ifs and loops nest at most 32 deep", [&](builder_t &b) { nest(b, 33); });
}

static void launches() {
    const auto nothing = [](builder_t &) {};
    const compute::device_info_t bmg("bmg"), h100("h100");
    const auto with = [&](const dsl::kernel::options_t &options, size_t items, const char *name = "kernel") {
        return [=] { ir_kernel_t({name}, options, items, {"here.cpp", 7}).generate_from_ir(nothing); };
    };
    throws(status::invalid_arguments, "here.cpp:7: the SIMD width is 12", with({bmg, 128, 12}, 48));
    throws(status::invalid_arguments, "the SIMD width is 16", with({h100, 128, 16}, 32));
    throws(status::invalid_arguments, "a multiple of the SIMD width", with(bmg, 40));
    throws(status::invalid_arguments, "the local range", with(bmg, 0));
    throws(status::invalid_arguments, "the local range", with(bmg, (size_t(1) << 32) + 16));
    throws(status::invalid_arguments, "registers", with({bmg, 100, 16}, 16));
    throws(status::invalid_arguments, "name", with(bmg, 16, "two words"));
    const walk_order_t order = walk_order_t().add(0, 4, 3);
    throws(status::invalid_arguments, "walk order", [&] { declare("bmg").generate_from_ir(nothing, &order); });
}

static void malformed_text() {
    const compute::device_info_t hw("bmg");
    ir_kernel_t kernel = declare("bmg");
    kernel.generate_from_ir([](builder_t &b) { store(b.arg("data")[0], sqrt(floats(b, 8))); });
    const std::string text = kernel.str();
    const size_t at = text.find("sqrt");
    const std::string line = "line " + std::to_string(std::count(text.begin(), text.begin() + at, '\n') + 1) + ": ";
    for (const char *wrong : {"root", "not ", "add "}) {
        const std::string changed = std::string(text).replace(at, 4, wrong);
        throws(status::invalid_arguments, line.c_str(), [&] { ir_kernel_t::parse(hw, changed); });
    }
    throws(status::invalid_arguments, line.c_str(), [&] { ir_kernel_t::parse(hw, text.substr(0, at + 4)); });
    throws(status::invalid_arguments, "line 1: ", [&] { ir_kernel_t::parse(hw, ""); });
    throws(status::invalid_arguments, "zero byte", [&] { ir_kernel_t::parse(hw, text + '\0' + "more"); });
}

/// Holds 160 registers of XeHPC at once.
struct greedy_desc_t : kernel_desc_base_t {
    int regs = 128;
    std::string kernel_name() const override { return "greedy"; }
    dsl::kernel::options_t options(const engine_t *engine) const override { return {*engine->device_info(), regs, 16}; }
    compute::range_t local_range() const override { return 16; }
    void init_kernel_iface(dsl::kernel::iface_t &iface) const override {
        iface.register_arg("data", type_t::byte_ptr(), 64);
    }
};

struct greedy_kernel_t : ir_kernel_t {
    greedy_kernel_t(const kernel_desc_base_t &desc, const engine_t *engine) : ir_kernel_t(desc, engine) {
        generate_from_ir([](builder_t &b) {
            std::vector<expr_t> held;
            for (int i = 0; i < 40; i++) held.push_back(load(type_t::f32(64), b.arg("data")[i * 256]));
            for (int i = 0; i < 40; i++) store(b.arg("data")[i * 256], held[39 - i]);
        });
    }
};

static void out_of_registers() {
    const engine_t engine("sim:pvc");
    greedy_desc_t desc;
    ir_generator_t<greedy_kernel_t> generator(desc);
    compute::kernel_t kernel;
    REFUSED(generator.get_kernel(kernel, &engine), status::out_of_registers, "registers");
    CHECK(!kernel && generator.kernel_name() == desc.kernel_name());
    desc.regs = 256;
    CHECK(generator.get_kernel(kernel, &engine) == status::success && kernel);
    const int peak = greedy_kernel_t(desc, &engine).peak_regs();
    CHECK(peak > 160 && peak < 180);
}

int main() {
    ill_typed();
    out_of_place();
    barriers_and_limits();
    launches();
    malformed_text();
    out_of_registers();
}
