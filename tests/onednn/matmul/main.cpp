// A plain dnnl::matmul program, which takes benchdnn's problems and knows nothing of ngenrs.
//
// Usage: matmul MODE [--cold] [--most=N] [--skip-impl=TEXT] [WORD...]      With no words, they are read from standard
// input.
//   list     prints each problem on a line of its own
//   create   makes each primitive
//   run      also executes it once, on memory that is not filled
//   check    also fills the tensors, and compares the result with a reference in double precision
//   --cold   empties oneDNN's caches before each problem
//   --most   leaves out the problems that have more than N multiplications
//   --skip-impl   skips the problems whose implementation has this text in its name, without making it
// Prints, with tabs: created, ran, right, skipped or FAILED; the implementation; the microseconds that creation took;
// the problem; and the cause of a skip or a failure. The totals go to standard error.
#include "reference.hpp"

#include <oneapi/dnnl/dnnl_ocl.hpp>

#include <chrono>
#include <cstdio>
#include <iostream>

namespace {

using MemoryKind = dnnl::ocl_interop::memory_kind;
using Clock = std::chrono::steady_clock;

// A tensor on the device.
struct Placed {
    dnnl::memory allocation, memory;
    size_t offset_bytes = 0;

    Placed(const Argument &argument, const Tensor &tensor, const dnnl::engine &engine, MemoryKind kind) {
        const Element &element = Element::of(tensor.desc.get_data_type());
        if (argument.is_host) {
            uint64_t code = element.encode(element.round(*argument.value));
            dnnl_memory_t scalar = nullptr;
            const auto desc = dnnl::memory::desc::host_scalar(element.type);
            dnnl::error::wrap_c_api(dnnl_memory_create_host_scalar(&scalar, desc.get(), &code), "no host scalar");
            memory.reset(scalar);
        } else if (argument.offset == 0) {
            memory = allocation = dnnl::ocl_interop::make_memory(tensor.desc, engine, kind);
        } else {
            offset_bytes = size_t(argument.offset * element.bits / 8);
            const dnnl::memory::desc bytes({int64_t(offset_bytes + tensor.desc.get_size())}, Type::u8, Dims {1});
            allocation = dnnl::ocl_interop::make_memory(bytes, engine, MemoryKind::usm);
            char *first = static_cast<char *>(allocation.get_data_handle()) + offset_bytes;
            memory = dnnl::ocl_interop::make_memory(tensor.desc, engine, MemoryKind::usm, first);
        }
    }

    template <typename Use>
    void map(Use use) const {
        char *data = allocation ? allocation.map_data<char>() : nullptr;
        if (!data) return;
        use(data + offset_bytes);
        allocation.unmap_data(data);
    }
};

void execute(const Problem &problem, const dnnl::matmul::primitive_desc &chosen, const dnnl::matmul &primitive,
        dnnl::stream &stream, MemoryKind kind, bool checks) {
    Tensors in;
    for (const auto &[index, argument] : problem.arguments) {
        const bool is_open = argument.desc.get_format_kind() == dnnl::memory::format_kind::any;
        in[index] = {is_open ? chosen.query_md(dnnl::query::exec_arg_md, index) : argument.desc, argument.dims, {}};
    }
    if (checks) fill(problem, in);

    std::map<int, Placed> placed;
    std::unordered_map<int, dnnl::memory> arguments;
    for (const auto &entry : in) {
        const Tensor &tensor = entry.second;
        const Placed here(problem.arguments.at(entry.first), tensor, stream.get_engine(), kind);
        if (checks)
            here.map([&](char *data) {
                // The padding of a blocked layout must be zero.
                if (tensor.desc.get_inner_nblks()) std::memset(data, 0, tensor.desc.get_size());
                tensor.write(data);
            });
        arguments[entry.first] = placed.emplace(entry.first, here).first->second.memory;
    }
    primitive.execute(stream, arguments);
    stream.wait();
    if (!checks) return;

    Tensors out = in;
    for (int index : {DNNL_ARG_DST, DNNL_ARG_DST | DNNL_ARG_ATTR_SCALES})
        if (placed.count(index)) placed.at(index).map([&](char *data) { out.at(index).read(data); });
    // On XeLP, oneDNN's own JIT launches once for each 2048 of k, and keeps the partial sums (below 1024) in f16.
    const bool may_round_early = in.at(DNNL_ARG_DST).desc.get_data_type() == Type::f16
            && std::string(chosen.impl_info_str()) == "jit:gemm:any";
    compare(problem, in, out, may_round_early ? double((problem.dims(DNNL_ARG_SRC).back() - 1) / 2048) / 4 : 0);
}

struct Outcome {
    std::string status, implementation = "-", cause = "";
    double microseconds = 0;
};

std::optional<std::string> skipped_implementation;

Outcome attempt(const Request &request, const std::string &mode, dnnl::stream &stream, MemoryKind kind) {
    Outcome outcome {mode == "create" ? "created" : mode == "run" ? "ran" : "right"};
    try {
        const Problem problem(request);
        const dnnl::engine engine = stream.get_engine();
        const auto start = Clock::now();
        const auto chosen = problem.choose(engine);
        if (chosen && skipped_implementation && std::strstr(chosen.impl_info_str(), skipped_implementation->c_str()))
            throw Unsupported("oneDNN takes its implementation '" + *skipped_implementation + "'");
        const auto primitive = chosen ? dnnl::matmul(chosen) : dnnl::matmul();
        outcome.microseconds = std::chrono::duration<double, std::micro>(Clock::now() - start).count();
        if (!chosen) throw Unsupported("oneDNN has no implementation");
        outcome.implementation = chosen.impl_info_str();
        if (mode != "create") execute(problem, chosen, primitive, stream, kind, mode == "check");
    } catch (const Unsupported &error) {
        outcome.status = "skipped", outcome.cause = error.what();
    } catch (const std::exception &error) { outcome.status = "FAILED", outcome.cause = error.what(); }
    return outcome;
}

bool is_within(const Request &request, double most) {
    try {
        return Problem(request).multiplications() <= most;
    } catch (const std::exception &) { return false; }
}

} // namespace

int main(int argc, char **argv) try {
    const std::string mode = argc > 1 ? argv[1] : "";
    if (mode != "list" && mode != "create" && mode != "run" && mode != "check")
        throw std::runtime_error("usage: matmul list|create|run|check [--cold] [--most=N] [WORD...]");
    Script script;
    bool is_cold = false, has_words = false;
    std::optional<double> most;
    for (const std::string &word : Fields(argv + 2, argv + argc)) {
        if (word == "--cold") is_cold = true;
        else if (word.rfind("--skip-impl=", 0) == 0) skipped_implementation = word.substr(12);
        else if (word.rfind("--most=", 0) == 0) most = std::stod(word.substr(7));
        else script.take(word), has_words = true;
    }
    if (!has_words) script.read(std::cin);
    auto &requests = script.requests;
    const auto is_left_out = [&](const Request &request) { return most && !is_within(request, *most); };
    requests.erase(std::remove_if(requests.begin(), requests.end(), is_left_out), requests.end());
    if (requests.empty()) throw std::runtime_error("there is no problem to take");
    if (mode == "list") {
        for (const Request &request : requests) std::puts(request.line().c_str());
        return 0;
    }

    const dnnl::engine engine(dnnl::engine::kind::gpu, 0);
    dnnl::stream stream(engine);
    std::map<std::string, int> counts;
    double seconds = 0;
    bool has_failed = false;
    for (size_t index = 0; index < requests.size(); index++) {
        // Emptied but left on: with no cache, oneDNN generates each kernel twice.
        if (is_cold)
            for (int capacity : {0, 1024}) dnnl::set_primitive_cache_capacity(capacity);
        // Tells the reader of the layer's report whose launches follow.
        if (const char *report = std::getenv("NGENRS_LAYER_REPORT"))
            std::ofstream(report, std::ios::app) << "{\"problem\":" << index << "}\n";
        const Outcome outcome
                = attempt(requests[index], mode, stream, index % 3 ? MemoryKind::usm : MemoryKind::buffer);
        std::printf("%s\t%s\t%.0f\t%s\t%s\n", outcome.status.c_str(), outcome.implementation.c_str(),
                outcome.microseconds, requests[index].line().c_str(), outcome.cause.c_str());
        if (mode != "create") std::fflush(stdout);
        counts[outcome.status + " " + outcome.implementation]++;
        seconds += outcome.microseconds / 1e6;
        has_failed |= outcome.status == "FAILED";
    }
    for (const auto &[name, count] : counts) std::fprintf(stderr, "%7d %s\n", count, name.c_str());
    std::fprintf(stderr, "%7.2f seconds in creation\n", seconds);
    return has_failed;
} catch (const std::exception &error) {
    std::fprintf(stderr, "matmul: %s\n", error.what());
    return 2;
}
