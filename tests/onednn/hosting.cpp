// What a program may do with a dnnl::matmul beyond one execution. Run on the adapted oneDNN, it prints each failure.

#include <oneapi/dnnl/dnnl_ocl.hpp>

#include <algorithm>
#include <cstdio>
#include <thread>

namespace {

using namespace dnnl;
using Tag = memory::format_tag;
constexpr auto f32 = memory::data_type::f32;

int failures = 0;
#define EXPECT(claim) ((claim) ? void() : (std::printf("FAILED line %d: %s\n", __LINE__, #claim), void(failures++)))

memory filled(const memory::desc &desc, const engine &gpu, float value) {
    memory made = ocl_interop::make_memory(desc, gpu, ocl_interop::memory_kind::usm);
    float *data = made.map_data<float>();
    std::fill_n(data, desc.get_size() / sizeof(float), value);
    made.unmap_data(data);
    return made;
}

bool is_all(const memory &tensor, float value) {
    float *data = tensor.map_data<float>();
    const size_t count = tensor.get_desc().get_size() / sizeof(float);
    const bool holds = size_t(std::count(data, data + count, value)) == count;
    tensor.unmap_data(data);
    return holds;
}

// Twos times threes.
struct Product {
    memory::dim k;
    std::unordered_map<int, memory> arguments;

    Product(const engine &gpu, memory::dim m, memory::dim n, memory::dim depth) : k(depth) {
        arguments = {{DNNL_ARG_SRC, filled({{m, k}, f32, Tag::ab}, gpu, 2)},
                {DNNL_ARG_WEIGHTS, filled({{k, n}, f32, Tag::ab}, gpu, 3)},
                {DNNL_ARG_DST, filled({{m, n}, f32, Tag::ab}, gpu, -1)}};
    }

    matmul::primitive_desc choose(const engine &gpu, const primitive_attr &attributes = {}) const {
        const auto desc = [&](int argument) { return arguments.at(argument).get_desc(); };
        const matmul::primitive_desc chosen(gpu, desc(DNNL_ARG_SRC), desc(DNNL_ARG_WEIGHTS), desc(DNNL_ARG_DST),
                attributes);
        EXPECT(std::string(chosen.impl_info_str()) == "jit:ngenrs");
        return chosen;
    }

    bool is_computed_by(const matmul &primitive, stream &queue, float scale = 1) const {
        primitive.execute(queue, arguments);
        queue.wait();
        return is_all(arguments.at(DNNL_ARG_DST), 6 * float(k) * scale);
    }
};

// So long a k is shared among work-groups, which count their arrivals in the scratchpad.
void takes_a_dirty_scratchpad_on_an_unordered_stream(const engine &gpu) {
    stream queue(gpu, stream::flags::out_of_order);
    primitive_attr attributes;
    attributes.set_scratchpad_mode(scratchpad_mode::user);
    Product product(gpu, 16, 16, 65536);
    const auto chosen = product.choose(gpu, attributes);
    EXPECT(chosen.scratchpad_desc().get_size() > 0);
    product.arguments[DNNL_ARG_SCRATCHPAD] = filled(chosen.scratchpad_desc(), gpu, 1.5f);
    EXPECT(product.is_computed_by(matmul(chosen), queue));
}

void gives_and_takes_a_cache_blob(const engine &gpu, stream &queue) {
    const Product product(gpu, 20, 30, 40);
    const auto blob = matmul(product.choose(gpu)).get_cache_blob();
    for (int capacity : {0, 1024}) set_primitive_cache_capacity(capacity);
    EXPECT(!blob.empty() && product.is_computed_by(matmul(product.choose(gpu), blob), queue));
}

void takes_other_sizes_at_each_execution_from_several_threads(const engine &gpu) {
    const memory::desc any({DNNL_RUNTIME_DIM_VAL, DNNL_RUNTIME_DIM_VAL}, f32, Tag::ab);
    const matmul primitive(matmul::primitive_desc(gpu, any, any, any));
    bool right[4] = {};
    std::vector<std::thread> threads;
    for (int thread = 0; thread < 4; thread++)
        threads.emplace_back([&, thread] {
            stream queue(gpu);
            right[thread] = true;
            for (int size : {1, 64, 64, 33})
                right[thread] &= Product(gpu, size + thread, 2 * size, 3 * size).is_computed_by(primitive, queue);
        });
    for (auto &thread : threads) thread.join();
    EXPECT(std::count(right, right + 4, true) == 4);
}

void refuses_missing_and_short_scales(const engine &gpu, stream &queue) {
    primitive_attr attributes;
    attributes.set_scales_mask(DNNL_ARG_WEIGHTS, 2);
    Product product(gpu, 8, 32, 16);
    const matmul primitive(product.choose(gpu, attributes));
    const auto is_refused = [&] {
        try {
            primitive.execute(queue, product.arguments);
        } catch (const error &refusal) {
            return refusal.status == dnnl_invalid_arguments && is_all(product.arguments[DNNL_ARG_DST], -1);
        }
        return false;
    };
    EXPECT(is_refused());
    product.arguments[DNNL_ARG_ATTR_SCALES | DNNL_ARG_WEIGHTS] = filled({{31}, f32, Tag::a}, gpu, 0.5f);
    EXPECT(is_refused());
    product.arguments[DNNL_ARG_ATTR_SCALES | DNNL_ARG_WEIGHTS] = filled({{32}, f32, Tag::a}, gpu, 0.5f);
    EXPECT(product.is_computed_by(primitive, queue, 0.5f));
}

void leaves_blocked_layouts_to_the_next_implementation(const engine &gpu) {
    const memory::desc plain({32, 32}, f32, Tag::ab), blocked({32, 32}, f32, Tag::AB16b16a);
    EXPECT(std::string(matmul::primitive_desc(gpu, plain, plain, blocked).impl_info_str()) != "jit:ngenrs");
}

} // namespace

int main() {
    const engine gpu(engine::kind::gpu, 0);
    stream queue(gpu);
    takes_a_dirty_scratchpad_on_an_unordered_stream(gpu);
    gives_and_takes_a_cache_blob(gpu, queue);
    takes_other_sizes_at_each_execution_from_several_threads(gpu);
    refuses_missing_and_short_scales(gpu, queue);
    leaves_blocked_layouts_to_the_next_implementation(gpu);
    return failures > 0;
}
