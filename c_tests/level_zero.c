// A raw zebin and its launch plan, on Intel's Level Zero driver. SYCL callers reach the same calls through interop.
//
// The driver has no hardware and runs nothing, so the simulator runs the same binary with the same arguments.
// Usage: level_zero PRODUCT

#include "small_gemm.h"

#include <level_zero/ze_api.h>

#define ZE(call) CHECK((call) == ZE_RESULT_SUCCESS)

static ze_device_handle_t gpu;
static ze_context_handle_t context;

static ngenrs_target open_gpu(void) {
    ze_driver_handle_t driver;
    uint32_t one = 1;
    ZE(zeInit(ZE_INIT_FLAG_GPU_ONLY));
    ZE(zeDriverGet(&one, &driver));
    ZE(zeDeviceGet(driver, &one, &gpu));
    ZE(zeContextCreate(driver, &(ze_context_desc_t) {.stype = ZE_STRUCTURE_TYPE_CONTEXT_DESC}, &context));

    ze_device_ip_version_ext_t version = {.stype = ZE_STRUCTURE_TYPE_DEVICE_IP_VERSION_EXT};
    ze_device_properties_t device = {.stype = ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES, .pNext = &version};
    ZE(zeDeviceGetProperties(gpu, &device));
    ngenrs_target target = {.struct_size = sizeof target};
    OK(ngenrs_target_from_ip_version(version.ipVersion,
            device.numSlices * device.numSubslicesPerSlice * device.numEUsPerSubslice,
            device.flags & ZE_DEVICE_PROPERTY_FLAG_INTEGRATED, &target));
    return target;
}

static ze_result_t load(const ngenrs_binary *binary, ze_module_handle_t *module) {
    ngenrs_binary_info info = {.struct_size = sizeof info};
    OK(ngenrs_binary_get_info(binary, &info));
    const ze_module_desc_t desc = {.stype = ZE_STRUCTURE_TYPE_MODULE_DESC,
            .format = ZE_MODULE_FORMAT_NATIVE,
            .inputSize = info.size,
            .pInputModule = info.data};
    return zeModuleCreate(context, gpu, &desc, module, NULL);
}

// `memory` has A, B, C and the workspace, as the plan's kinds count them.
static void enqueue(const ngenrs_binary *binary, const ngenrs_launch_plan *plan, void *memory[4]) {
    ngenrs_binary_info info = {.struct_size = sizeof info};
    OK(ngenrs_binary_get_info(binary, &info));
    ze_module_handle_t module;
    ze_kernel_handle_t kernel;
    ZE(load(binary, &module));
    ZE(zeKernelCreate(module, &(ze_kernel_desc_t) {ZE_STRUCTURE_TYPE_KERNEL_DESC, NULL, 0, info.kernel_name}, &kernel));

    ze_kernel_properties_t read = {.stype = ZE_STRUCTURE_TYPE_KERNEL_PROPERTIES};
    ZE(zeKernelGetProperties(kernel, &read));
    CHECK(read.numKernelArgs == plan->argument_count && read.requiredGroupSizeX == plan->local_size[0]);
    for (uint32_t i = 0; i < plan->argument_count; i++) {
        const ngenrs_argument *it = &plan->arguments[i];
        if (it->kind == NGENRS_ARGUMENT_VALUE) ZE(zeKernelSetArgumentValue(kernel, i, it->size, it->value));
        else ZE(zeKernelSetArgumentValue(kernel, i, sizeof(void *), &memory[it->kind - NGENRS_ARGUMENT_A]));
    }
    const size_t *global = plan->global_size, *local = plan->local_size;
    const ze_group_count_t groups = {global[0] / local[0], global[1] / local[1], global[2] / local[2]};
    ZE(zeKernelSetGroupSize(kernel, local[0], local[1], local[2]));

    ze_command_queue_handle_t queue;
    ze_command_list_handle_t list;
    ZE(zeCommandQueueCreate(context, gpu, &(ze_command_queue_desc_t) {.stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC},
            &queue));
    ZE(zeCommandListCreate(context, gpu, &(ze_command_list_desc_t) {.stype = ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC},
            &list));
    ZE(zeCommandListAppendLaunchKernel(list, kernel, &groups, NULL, 0, NULL));
    ZE(zeCommandListClose(list));
    ZE(zeCommandQueueExecuteCommandLists(queue, 1, &list, NULL));
    ZE(zeCommandQueueSynchronize(queue, UINT64_MAX));
    ZE(zeCommandListDestroy(list));
    ZE(zeCommandQueueDestroy(queue));
    ZE(zeKernelDestroy(kernel));
    ZE(zeModuleDestroy(module));
}

static void simulate(const ngenrs_target *target, const ngenrs_binary *binary, const ngenrs_launch_plan *plan,
        void *memory[4], const ngenrs_buffer_extent extents[4]) {
    ngenrs_device *simulator;
    ngenrs_kernel *kernel;
    ngenrs_buffer *buffers[4];
    OK(ngenrs_device_create_simulator(target, &simulator));
    OK(ngenrs_kernel_from_binary(simulator, binary, &kernel));
    for (int i = 0; i < 4; i++)
        OK(ngenrs_buffer_from_host(simulator, memory[i], extents[i].bytes, &buffers[i]));
    ngenrs_arg args[NGENRS_MAX_ARGUMENTS];
    for (size_t i = 0; i < plan->argument_count; i++) {
        const ngenrs_argument *it = &plan->arguments[i];
        if (it->kind == NGENRS_ARGUMENT_VALUE) args[i] = (ngenrs_arg) {NGENRS_ARG_VALUE, it->value, it->size};
        else args[i] = (ngenrs_arg) {NGENRS_ARG_BUFFER, buffers[it->kind - NGENRS_ARGUMENT_A], 0};
    }
    OK(ngenrs_kernel_enqueue(kernel, plan->global_size, plan->local_size, args, plan->argument_count));
    destroy_buffers(buffers);
    ngenrs_buffer_destroy(buffers[3]);
    ngenrs_kernel_destroy(kernel);
    ngenrs_device_destroy(simulator);
}

static void multiply(const ngenrs_target *target, ngenrs_gemm_desc *desc) {
    const small_gemm g = small_inputs();
    const ngenrs_gemm_driver_info info = driver_info_of(desc);
    const ngenrs_buffer_extent extents[4]
            = {{sizeof g.a, 128}, {sizeof g.b, 128}, {sizeof g.c, 128}, {info.workspace_bytes, 128}};
    const ze_host_mem_alloc_desc_t host = {.stype = ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC};
    void *memory[4];
    for (int i = 0; i < 4; i++)
        ZE(zeMemAllocHost(context, &host, extents[i].bytes + 1, extents[i].alignment, &memory[i]));
    memcpy(memory[0], g.a, sizeof g.a);
    memcpy(memory[1], g.b, sizeof g.b);
    memset(memory[3], 0, info.workspace_zero_bytes);

    ngenrs_binary *binary;
    ngenrs_launch_plan plan = {.struct_size = sizeof plan};
    OK(ngenrs_gemm_generate(desc, &binary));
    OK(ngenrs_gemm_desc_plan(desc, &SMALL_CALL, extents, &plan));
    enqueue(binary, &plan, memory);
    simulate(target, binary, &plan, memory, extents);
    CHECK(small_result_is(memory[2], 1, 0));

    for (int i = 0; i < 4; i++)
        ZE(zeMemFree(context, memory[i]));
    ngenrs_binary_destroy(binary);
    ngenrs_gemm_desc_destroy(desc);
}

int main(int argc, char **argv) {
    CHECK(argc == 2);
    const ngenrs_target target = open_gpu();
    ngenrs_target named = {.struct_size = sizeof named};
    OK(ngenrs_target_from_name(argv[1], &named));
    CHECK(target.arch == named.arch && target.eu_count == 64);
    CHECK(target.has_systolic == named.has_systolic && target.is_integrated == named.is_integrated);

    multiply(&target, best_desc(&target, &SMALL_PROBLEM, &SMALL_CALL));
    multiply(&target, small_desc(&target, SPLIT_STRATEGY));

    // The driver does read the binary: it refuses another generation's.
    OK(ngenrs_target_from_name(target.arch == NGENRS_ARCH_XE_HPC ? "dg2" : "pvc", &named));
    ngenrs_gemm_desc *desc = best_desc(&named, &SMALL_PROBLEM, &SMALL_CALL);
    ngenrs_binary *foreign;
    ze_module_handle_t module;
    OK(ngenrs_gemm_generate(desc, &foreign));
    CHECK(load(foreign, &module) != ZE_RESULT_SUCCESS);
    ngenrs_binary_destroy(foreign);
    ngenrs_gemm_desc_destroy(desc);
    ZE(zeContextDestroy(context));
    return 0;
}
