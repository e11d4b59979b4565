// The peer's side of the creation benchmark. For each problem on standard input, prints the microseconds until oneDNN
// hands a binary to the driver, and that binary's size.
//
// Built with -DAS_LAYER it is the OpenCL layer that sees the binary arrive.
#include <chrono>
#include <cstddef>

struct Arrival {
    std::chrono::steady_clock::time_point time;
    std::size_t bytes;
    int count;
};

#ifdef AS_LAYER
#include <CL/cl_layer.h>

#include <algorithm>

Arrival arrival;

static cl_icd_dispatch table;
static decltype(table.clCreateProgramWithBinary) driver_create;

cl_int clGetLayerInfo(cl_layer_info query, size_t, void *answer, size_t *answer_size) {
    if (answer_size) *answer_size = sizeof(cl_layer_api_version);
    if (query == CL_LAYER_API_VERSION && answer) *static_cast<cl_layer_api_version *>(answer) = CL_LAYER_API_VERSION_100;
    return query == CL_LAYER_API_VERSION ? CL_SUCCESS : CL_INVALID_VALUE;
}

cl_int clInitLayer(cl_uint count, const cl_icd_dispatch *below, cl_uint *our_count, const cl_icd_dispatch **ours) {
    *our_count = std::min<cl_uint>(count, sizeof table / sizeof(void *));
    std::copy_n(reinterpret_cast<const char *>(below), *our_count * sizeof(void *), reinterpret_cast<char *>(&table));
    driver_create = table.clCreateProgramWithBinary;
    table.clCreateProgramWithBinary = [](cl_context context, cl_uint devices, const cl_device_id *list,
                                         const size_t *sizes, const unsigned char **binaries, cl_int *status,
                                         cl_int *error) {
        arrival = {std::chrono::steady_clock::now(), *sizes, arrival.count + 1};
        return driver_create(context, devices, list, sizes, binaries, status, error);
    };
    *ours = &table;
    return CL_SUCCESS;
}

#else
#include <oneapi/dnnl/dnnl.hpp>

#include <iostream>
#include <map>
#include <string>

extern Arrival arrival;

static dnnl::memory::desc matrix(long rows, long cols, const std::string &type, const std::string &order) {
    using T = dnnl::memory::data_type;
    static const std::map<std::string, T> types{{"f32", T::f32}, {"f16", T::f16}, {"bf16", T::bf16},
                                                {"s32", T::s32}, {"s8", T::s8},   {"u8", T::u8}};
    return {{rows, cols}, types.at(type), order == "ab" ? dnnl::memory::dims{cols, 1} : dnnl::memory::dims{1, rows}};
}

int main() {
    const dnnl::engine gpu(dnnl::engine::kind::gpu, 0);
    std::string a, b, c, a_order, b_order;
    for (long m, k, n; std::cin >> a >> b >> c >> a_order >> b_order >> m >> k >> n;) {
        // With no cache at all oneDNN would generate twice, which would flatter us. So it is emptied and left on.
        for (int capacity : {0, 1024}) dnnl::set_primitive_cache_capacity(capacity);
        const auto src = matrix(m, k, a, a_order), weights = matrix(k, n, b, b_order), dst = matrix(m, n, c, "ab");
        arrival.count = 0;
        const auto start = std::chrono::steady_clock::now();
        const dnnl::matmul::primitive_desc chosen(gpu, src, weights, dst);
        const dnnl::matmul made(chosen);
        if (arrival.count == 0 || std::string(chosen.impl_info_str()) != "jit:gemm:any") {
            std::cerr << "oneDNN did not use its JIT, but " << chosen.impl_info_str() << '\n';
            return 1;
        }
        std::cout << std::chrono::duration<double, std::micro>(arrival.time - start).count() << ' ' << arrival.bytes
                  << std::endl;
    }
}
#endif
