// An OpenCL layer that adds a line of JSON to $NGENRS_LAYER_REPORT for each call that loads a binary: the microseconds
// that the driver took, which are no part of generating the kernel, and the bytes of its instructions.
#include <CL/cl_layer.h>
#include <elf.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <fstream>

static cl_icd_dispatch table;
static const cl_icd_dispatch *driver;

static size_t code_bytes(const unsigned char *zebin) {
    const auto *header = reinterpret_cast<const Elf64_Ehdr *>(zebin);
    const auto *sections = reinterpret_cast<const Elf64_Shdr *>(zebin + header->e_shoff);
    size_t bytes = 0;
    for (int index = 0; index < header->e_shnum; index++)
        if (sections[index].sh_flags & SHF_EXECINSTR) bytes += sections[index].sh_size;
    return bytes;
}

// Reports the time of its life, that of writing the report included.
class Stopwatch {
public:
    explicit Stopwatch(size_t bytes = 0) : bytes_(bytes) {}

    ~Stopwatch() {
        static std::ofstream report(std::getenv("NGENRS_LAYER_REPORT"), std::ios::app);
        const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start_;
        report << "{\"driver_us\":" << time.count() << ",\"code_bytes\":" << bytes_ << "}" << std::endl;
    }

private:
    size_t bytes_;
    std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

cl_int clGetLayerInfo(cl_layer_info query, size_t, void *answer, size_t *answer_size) {
    if (answer_size) *answer_size = sizeof(cl_layer_api_version);
    if (query == CL_LAYER_API_VERSION && answer) *static_cast<cl_layer_api_version *>(answer) = CL_LAYER_API_VERSION_100;
    return query == CL_LAYER_API_VERSION ? CL_SUCCESS : CL_INVALID_VALUE;
}

cl_int clInitLayer(cl_uint count, const cl_icd_dispatch *below, cl_uint *our_count, const cl_icd_dispatch **ours) {
    *our_count = std::min<cl_uint>(count, sizeof table / sizeof(void *));
    std::copy_n(reinterpret_cast<const char *>(below), *our_count * sizeof(void *), reinterpret_cast<char *>(&table));
    driver = below;
    table.clCreateProgramWithBinary = [](cl_context context, cl_uint devices, const cl_device_id *list,
                                         const size_t *sizes, const unsigned char **binaries, cl_int *status,
                                         cl_int *error) {
        const Stopwatch stopwatch(code_bytes(*binaries));
        return driver->clCreateProgramWithBinary(context, devices, list, sizes, binaries, status, error);
    };
    table.clBuildProgram = [](auto... arguments) { return Stopwatch(), driver->clBuildProgram(arguments...); };
    table.clCreateKernel = [](auto... arguments) { return Stopwatch(), driver->clCreateKernel(arguments...); };
    *ours = &table;
    return CL_SUCCESS;
}
