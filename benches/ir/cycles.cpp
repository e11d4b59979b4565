// Launches each example, and then its plain OpenCL C version with several work-group shapes, on one OpenCL GPU.
// Usage: cycles plain.cl check|large. "check" takes small sizes and compares the results.

#include "problems.hpp"

#include <CL/cl.h>

#include <array>
#include <fstream>
#include <map>

using namespace example;
using defines_t = std::map<std::string, int>;
using sizes_t = std::array<size_t, 3>;

static void cl(cl_int status) {
    if (status != CL_SUCCESS) throw std::runtime_error("OpenCL error " + std::to_string(status));
}

class gpu_t {
public:
    gpu_t(const char *path, bool checks) : checks_(checks) {
        if (!std::getline(std::ifstream(path), source_, '\0')) throw std::runtime_error("cannot read the OpenCL C");
        cl_platform_id platform;
        cl(clGetPlatformIDs(1, &platform, nullptr));
        cl(clGetDeviceIDs(platform, CL_DEVICE_TYPE_GPU, 1, &device_, nullptr));
        context_ = clCreateContext(nullptr, 1, &device_, nullptr, nullptr, nullptr);
        queue_ = clCreateCommandQueue(context_, device_, 0, nullptr);
    }

    engine_t engine() const { return engine_t(context_, device_, queue_); }

    template <typename T>
    cl_mem memory(std::vector<T> values) const {
        return clCreateBuffer(context_, CL_MEM_COPY_HOST_PTR, values.size() * sizeof(T), values.data(), nullptr);
    }

    /// Runs an example whose last buffer gets `count` results of type `T`, and keeps them.
    template <typename T, typename Example>
    void ours(const Example &example, std::vector<cl_mem> inputs, size_t count) {
        const engine_t device = engine();
        std::vector<buffer_t> buffers;
        (memory_ = inputs).push_back(memory(std::vector<T>(count)));
        for (cl_mem buffer : memory_) buffers.push_back(buffer_t::from_cl_mem(device, buffer));
        launch(device, generate(example), buffers);
        name_ = std::string("plain_") + example.declare().kernel_name();
        wanted_.clear();
        for (T value : buffers.back().read<T>(count)) wanted_.push_back(widen(value));
    }

    /// Runs the plain version of the latest example.
    template <typename T>
    void plain(const defines_t &defines, sizes_t global, const std::vector<sizes_t> &shapes) {
        std::string options = "-cl-std=CL3.0";
        for (const auto &[name, value] : defines) options += " -D" + name + "=" + std::to_string(value);
        const char *source = source_.c_str();
        cl_program program = clCreateProgramWithSource(context_, 1, &source, nullptr, nullptr);
        cl(clBuildProgram(program, 1, &device_, options.c_str(), nullptr, nullptr));
        cl_kernel kernel = clCreateKernel(program, name_.c_str(), nullptr);
        const buffer_t result = buffer_t::from_cl_mem(engine(), memory_.back());
        for (cl_uint i = 0; i < memory_.size(); i++) cl(clSetKernelArg(kernel, i, sizeof(cl_mem), &memory_[i]));
        for (const sizes_t &local : shapes) {
            if (global[0] % local[0] || global[1] % local[1] || global[2] % local[2]) continue;
            result.write(std::vector<T>(wanted_.size()));
            cl(clEnqueueNDRangeKernel(queue_, kernel, 3, nullptr, global.data(), local.data(), 0, nullptr, nullptr));
            cl(clFinish(queue_));
            if (checks_) compare<T>(result, wanted_, sizeof(T) == 2 ? 0x1p-10 : 1e-5, sizeof(T) == 2 ? 1e-4 : 0);
        }
    }

private:
    bool checks_;
    std::string source_, name_;
    cl_device_id device_;
    cl_context context_;
    cl_command_queue queue_;
    std::vector<cl_mem> memory_;
    std::vector<double> wanted_;
};

/// What pooling and convolution have in common.
template <typename Example>
static void plain_window(gpu_t &gpu, const Example &e, defines_t defines, size_t channels, bool is_half) {
    defines.insert({{"HEIGHT", e.height}, {"WIDTH", e.width}, {"OUT_HEIGHT", e.out(e.height)},
            {"OUT_WIDTH", e.out(e.width)}, {"WINDOW", e.window}, {"STRIDE", e.stride}, {"PADDING", e.padding}});
    const sizes_t global {channels, size_t(e.out(e.width)), size_t(e.images * e.out(e.height))};
    const std::vector<sizes_t> shapes {{64, 1, 1}, {64, 4, 1}, {64, 2, 2}, {32, 4, 2}};
    is_half ? gpu.plain<uint16_t>(defines, global, shapes) : gpu.plain<float>(defines, global, shapes);
}

int main(int argc, char **argv) try {
    const std::string mode = argc == 3 ? argv[2] : "";
    if (mode != "check" && mode != "large") throw std::runtime_error("usage: cycles plain.cl check|large");
    gpu_t gpu(argv[1], mode == "check");
    const auto [r, p, s, c] = problems_t(*gpu.engine().device_info(), mode == "check" ? 16 : 1);

    gpu.ours<uint16_t>(r, {gpu.memory(random_floats(r.rows * r.cols, 100))}, r.rows * r.cols);
    gpu.plain<uint16_t>({{"REORDER", 1}, {"ROWS", r.rows}, {"COLS", r.cols}}, {size_t(r.rows), size_t(r.cols), 1},
            {{16, 16, 1}, {32, 8, 1}, {8, 16, 1}, {4, 16, 1}, {128, 1, 1}});

    const int pooled = p.images * p.out(p.height) * p.out(p.width) * p.channels;
    gpu.ours<float>(p, {gpu.memory(random_floats(p.images * p.height * p.width * p.channels, 10))}, pooled);
    plain_window(gpu, p, {{"POOLING", 1}, {"CHANNELS", p.channels}}, p.channels, false);

    gpu.ours<float>(s, {gpu.memory(random_floats(s.rows * s.cols, 8))}, s.rows * s.cols);
    for (size_t group : {32, 64, 128, 256}) {
        const defines_t defines {{"SOFTMAX", 1}, {"COLS", s.cols}, {"GROUP", group}};
        gpu.plain<float>(defines, {group, size_t(s.rows), 1}, {{group, 1, 1}});
    }

    const std::vector<cl_mem> operands {gpu.memory(random_halves(c.images * c.height * c.width * c.inputs)),
            gpu.memory(random_halves(c.window * c.window * c.inputs * c.outputs)),
            gpu.memory(random_floats(c.outputs, 4))};
    gpu.ours<uint16_t>(c, operands, c.images * c.out(c.height) * c.out(c.width) * c.outputs);
    plain_window(gpu, c, {{"CONVOLUTION", 1}, {"INPUTS", c.inputs}, {"OUTPUTS", c.outputs}}, c.outputs, true);
} catch (const std::exception &failure) {
    std::fprintf(stderr, "%s\n", failure.what());
    return 1;
}
