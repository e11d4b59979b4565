// From selection to launch through the C API, step by step, and generation with no device.

#include "small_gemm.h"

static void generates_with_no_device(const char *name, ngenrs_arch arch, ngenrs_format format) {
    ngenrs_target target = {.struct_size = sizeof target};
    OK(ngenrs_target_from_name(name, &target));
    CHECK(target.arch == arch);

    ngenrs_gemm_problem problem = SMALL_PROBLEM;
    problem.a.element_type = problem.b.element_type = NGENRS_TYPE_BF16;
    ngenrs_gemm_call call = SMALL_CALL;
    call.m = call.n = call.k = call.lda = call.ldb = call.ldc = 4096;
    ngenrs_gemm_desc *desc = best_desc(&target, &problem, &call);

    ngenrs_binary *binary;
    ngenrs_binary_info info = {.struct_size = sizeof info};
    OK(ngenrs_gemm_generate(desc, &binary));
    ngenrs_gemm_desc_destroy(desc);
    OK(ngenrs_binary_get_info(binary, &info));
    CHECK(info.format == format && !strcmp(info.kernel_name, "gemm_kernel"));
    CHECK(info.instructions > 0 && info.code_bytes > info.instructions && info.size >= info.code_bytes);
    CHECK(!memcmp(info.data, "\177ELF", 4) == (format == NGENRS_FORMAT_ZEBIN));
    ngenrs_binary_destroy(binary);
}

static void describes_its_kernel(const ngenrs_gemm_desc *desc, const ngenrs_gemm_strategy *strategy) {
    ngenrs_gemm_problem problem = {.struct_size = sizeof problem};
    OK(ngenrs_gemm_desc_problem(desc, &problem));
    CHECK(problem.a.alignment == 64 && problem.b.order == NGENRS_ROW_MAJOR && problem.beta == NGENRS_SCALAR_ZERO);
    CHECK(problem.c.compute_type == NGENRS_TYPE_F32);

    ngenrs_gemm_driver_info info = {.struct_size = sizeof info};
    ngenrs_gemm_aux_params aux = {.struct_size = sizeof aux};
    ngenrs_type scalar_type;
    OK(ngenrs_gemm_desc_driver_info(desc, &info));
    OK(ngenrs_gemm_desc_aux_params(desc, &aux));
    OK(ngenrs_gemm_desc_scalar_type(desc, &scalar_type));
    CHECK(!memcmp(info.unroll, strategy->tile, sizeof info.unroll) && info.registers == strategy->registers);
    CHECK(aux.wg_k == info.work_group[2] && scalar_type == NGENRS_TYPE_F32);

    const ngenrs_buffer_extent extents[3] = {{4 * M * K, 64}, {4 * K * N, 64}, {4 * M * N, 64}};
    ngenrs_launch_plan plan = {.struct_size = sizeof plan};
    ngenrs_gemm_call call = SMALL_CALL;
    OK(ngenrs_gemm_desc_plan(desc, &call, extents, &plan));
    CHECK(plan.local_size[0] == info.subgroups * info.subgroup_size && plan.global_size[0] % plan.local_size[0] == 0);
    CHECK(plan.argument_count > 3 && plan.arguments[2].kind == NGENRS_ARGUMENT_C);
    call.n = 0;
    OK(ngenrs_gemm_desc_plan(desc, &call, extents, &plan));
    CHECK(plan.argument_count == 0);
}

// Returns 0 if the kernel does not fit the registers.
static int runs(const ngenrs_device *device, const ngenrs_gemm_desc *desc, ngenrs_buffer *buffers[3], float alpha) {
    ngenrs_kernel *kernel;
    const ngenrs_status status = ngenrs_make_kernel(device, desc, NULL, &kernel);
    if (status == NGENRS_OUT_OF_REGISTERS) return 0;
    OK(status);
    ngenrs_gemm_call call = SMALL_CALL;
    call.alpha = alpha;
    OK(ngenrs_kernel_launch(kernel, &call, buffers[0], buffers[1], buffers[2]));
    CHECK(small_buffer_is(buffers[2], alpha, 0));
    ngenrs_kernel_destroy(kernel);
    return 1;
}

static void every_entry_runs(const char *name) {
    ngenrs_device *device;
    ngenrs_buffer *buffers[3];
    ngenrs_gemm_entries *entries;
    ngenrs_gemm_desc *desc;
    size_t count;
    OK(ngenrs_device_create(name, &device));
    const ngenrs_target target = target_of(device);
    small_buffers(device, buffers);
    OK(ngenrs_gemm_select(&target, &SMALL_PROBLEM, &SMALL_CALL, 1, &entries));
    OK(ngenrs_gemm_entries_count(entries, &count));
    OK(ngenrs_gemm_desc_create(&target, &SMALL_PROBLEM, &desc));
    CHECK(count > 1);

    const ngenrs_gemm_entry *entry;
    float previous_cycles = 0;
    for (size_t index = 0; index < count; index++) {
        ngenrs_gemm_strategy ranked = {.struct_size = sizeof ranked}, taken = ranked;
        OK(ngenrs_gemm_entries_get(entries, index, &entry));
        OK(ngenrs_gemm_entry_strategy(entry, &ranked));
        const int is_last = index + 1 == count;
        CHECK(is_last || ranked.modelled_cycles >= previous_cycles);
        previous_cycles = ranked.modelled_cycles;

        // An entry's text stands for the entry.
        OK(index % 2 ? ngenrs_gemm_desc_set_strategy(desc, ranked.text) : ngenrs_gemm_desc_set_entry(desc, entry));
        OK(ngenrs_gemm_desc_finalize(desc));
        OK(ngenrs_gemm_desc_strategy(desc, &taken));
        CHECK(!strcmp(taken.text, ranked.text));
        describes_its_kernel(desc, &ranked);
        CHECK(runs(device, desc, buffers, (float)index + 1) || !is_last);
    }
    INVALID(ngenrs_gemm_entries_get(entries, count, &entry), "index is");

    ngenrs_gemm_desc_destroy(desc);
    ngenrs_gemm_entries_destroy(entries);
    destroy_buffers(buffers);
    ngenrs_device_destroy(device);
}

static void works_in_host_memory_after_the_device_handle_is_gone(void) {
    ngenrs_device *device;
    ngenrs_cache *cache;
    ngenrs_buffer *buffers[3], *empty;
    small_gemm g = small_inputs();
    OK(ngenrs_device_create("sim:lnl", &device));
    OK(ngenrs_cache_create(device, 4, &cache));
    OK(ngenrs_buffer_from_host(device, g.a, sizeof g.a, &buffers[0]));
    OK(ngenrs_buffer_from_host(device, g.b, sizeof g.b, &buffers[1]));
    OK(ngenrs_buffer_from_host(device, g.c, sizeof g.c, &buffers[2]));
    OK(ngenrs_buffer_from_host(device, NULL, 0, &empty));
    ngenrs_device_destroy(device);

    ngenrs_gemm_call call = SMALL_CALL;
    call.k = 0;
    call.beta = 2;
    OK(sgemm(cache, call, empty, empty, buffers[2]));
    CHECK(small_result_is(g.c, 0, 2));
    call.k = K;
    call.beta = 3;
    OK(sgemm(cache, call, buffers[0], buffers[1], buffers[2]));
    CHECK(small_result_is(g.c, 1, 6));

    ngenrs_buffer_destroy(empty);
    destroy_buffers(buffers);
    ngenrs_cache_destroy(cache);
}

static void a_target_survives_the_boundary(const char *name, ngenrs_arch arch, uint32_t release) {
    ngenrs_target given = {.struct_size = sizeof given}, kept = given;
    ngenrs_gemm_desc *desc;
    OK(ngenrs_target_from_name(name, &given));
    OK(ngenrs_gemm_desc_create(&given, &SMALL_PROBLEM, &desc));
    OK(ngenrs_gemm_desc_target(desc, &kept));
    CHECK(kept.arch == arch && kept.release == release && !memcmp(&given, &kept, sizeof kept));
    ngenrs_gemm_desc_destroy(desc);
}

int main(void) {
    a_target_survives_the_boundary("lnl", NGENRS_ARCH_XE2, 4);
    a_target_survives_the_boundary("cri", NGENRS_ARCH_XE3P_35_11, 11);
    CHECK(!strcmp(ngenrs_version(), PACKAGE_VERSION));
    generates_with_no_device("pvc", NGENRS_ARCH_XE_HPC, NGENRS_FORMAT_ZEBIN);
    generates_with_no_device("xe2", NGENRS_ARCH_XE2, NGENRS_FORMAT_ZEBIN);
    generates_with_no_device("h100", NGENRS_ARCH_HOPPER, NGENRS_FORMAT_PTX);
    every_entry_runs("sim:xehpc");
    every_entry_runs("sim:xe2");
    works_in_host_memory_after_the_device_handle_is_gone();
    return 0;
}
