// Enqueues one oneDNN matmul, so that the layer can model it.
// Usage: onednn SRC:WEI:DST WTAG M K N      The types are f32, f16, bf16, s8, u8 or s32, and WTAG is ab or ba.
#include <oneapi/dnnl/dnnl.hpp>

#include <cstdio>
#include <map>
#include <sstream>
#include <string>

using Type = dnnl::memory::data_type;
using Tag = dnnl::memory::format_tag;

int main(int argc, char **argv) try {
    if (argc != 6) return std::fputs("usage: onednn SRC:WEI:DST WTAG M K N\n", stderr), 2;
    const std::map<std::string, Type> types = {{"f32", Type::f32}, {"f16", Type::f16}, {"bf16", Type::bf16},
            {"s8", Type::s8}, {"u8", Type::u8}, {"s32", Type::s32}};
    const std::map<std::string, Tag> tags = {{"ab", Tag::ab}, {"ba", Tag::ba}};
    std::istringstream names(argv[1]);
    const auto next_type = [&] {
        std::string name;
        std::getline(names, name, ':');
        return types.at(name);
    };
    const long m = std::stol(argv[3]), k = std::stol(argv[4]), n = std::stol(argv[5]);
    const dnnl::memory::desc src({m, k}, next_type(), Tag::ab);
    const dnnl::memory::desc wei({k, n}, next_type(), tags.at(argv[2]));
    const dnnl::memory::desc dst({m, n}, next_type(), Tag::ab);

    dnnl::engine engine(dnnl::engine::kind::gpu, 0);
    dnnl::stream stream(engine);
    const std::unordered_map<int, dnnl::memory> args = {
            {DNNL_ARG_SRC, {src, engine}}, {DNNL_ARG_WEIGHTS, {wei, engine}}, {DNNL_ARG_DST, {dst, engine}}};
    dnnl::matmul(dnnl::matmul::primitive_desc(engine, src, wei, dst)).execute(stream, args);
    stream.wait();
} catch (const std::exception &error) {
    return std::fprintf(stderr, "onednn: %s\n", error.what()), 1;
}
