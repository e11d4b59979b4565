#include "matmul.hpp"

#include "xpu/ocl/memory_storage_base.hpp"

#include <cstring>

namespace dnnl::impl::gpu::intel::matmul {
namespace {

// How oneDNN aligns what it allocates.
constexpr uint32_t usual_alignment = 64;
// A, B, C, and more sides than any problem has.
constexpr size_t most_tensors = 64;

// A kernel's key in oneDNN's kernel cache, which calls `create_generator` when it has none.
struct kernel_key_t {
    ngenrs::gen_nocopy_desc_t desc;

    serialization_stream_t serialize() const { return serialization_stream_t::from_data(desc.serialize()); }

    status_t create_generator(const intel::engine_t &engine, compute::kernel_t &kernel) const {
        const ngenrs::gen_kernel_t generator(desc);
        ngenrs::binary_t binary;
        if (generator.get_binary(binary) != ngenrs::status::success) return status::unimplemented;
        const xpu::binary_t bytes(binary.data(), binary.data() + binary.size());
        return engine.create_kernel_from_binary(kernel, bytes, generator.kernel_name(), {});
    }
};

ngenrs::compute::device_info_t target_of(const compute::device_info_t &info) {
    auto target = ngenrs::sized<ngenrs_target>();
    switch (info.gpu_arch()) {
#define SAME(name) \
    case compute::gpu_arch_t::name: target.arch = ngenrs_arch(ngenrs::compute::gpu_arch_t::name); break;
        SAME(unknown) SAME(xe_lp) SAME(xe_hp) SAME(xe_hpg) SAME(xe_hpc) SAME(xe2) SAME(xe3) SAME(xe3p_35_10)
        SAME(xe3p_35_11) SAME(xe3p_35_unknown)
    }
    // Drivers since 2023 give the IP version in these fields.
    const uint32_t version = info.ip_version();
    target.release = version >> 22 ? version >> 14 & 0xff : 0;
    target.stepping = version >> 22 ? int(version & 0x3f) : info.stepping_id();
    target.eu_count = info.eu_count();
    target.has_systolic = info.mayiuse_systolic();
    target.is_integrated = info.is_integrated();
    return ngenrs::compute::device_info_t(target);
}

// Ranked entries, or an exception that says why there are none.
auto select(ngenrs_t::prepared_t &made, impl::engine_t *engine) {
    const auto &info = *utils::downcast<intel::engine_t *>(engine)->device_info();
    made.desc.set_efficient_64b(info.is_efficient_64bit());
    auto entries = made.desc.select_kernel(target_of(info), made.gemm.mode, made.gemm.problem, made.gemm.call);
    if (entries.empty()) ngenrs::throw_last_error(NGENRS_UNSUPPORTED);
    return entries;
}

// The best kernel that fits the registers and needs no more workspace than this.
std::shared_ptr<const ngenrs_t::prepared_t> prepare(
        translated_t gemm, impl::engine_t *engine, const ngenrs_buffer_extent *buffers, size_t most_workspace) {
    const auto made = std::make_shared<ngenrs_t::prepared_t>();
    made->gemm = std::move(gemm);
    ngenrs::check(ngenrs::simplify(made->gemm.problem, made->gemm.call, made->gemm.sides, buffers));
    for (const auto *entry : select(*made, engine)) {
        made->desc.set_entry(entry);
        ngenrs::check(made->desc.finalize());
        if (made->desc.driver_info()->workspaceBytes > most_workspace) continue;
        auto key = std::make_shared<trivial_key_container_t<kernel_key_t>>(kernel_key_t {made->desc},
                engine->engine_id());
        std::vector<compute::kernel_t> kernels(1);
        cache_state_t state;
        const status_t result
                = get_cached_kernels<compute::kernel_t>(std::move(key), engine, kernels, {nullptr}, state);
        if (result == status::unimplemented) continue;
        if (result != status::success) throw ngenrs::error(ngenrs::status::runtime_error, "the kernel did not load");
        made->kernel = kernels[0];
        return made;
    }
    ngenrs::throw_last_error(NGENRS_UNSUPPORTED);
}

const memory_t *memory_of(const exec_ctx_t &ctx, int argument) {
    const auto found = ctx.args().find(argument);
    return found == ctx.args().end() ? nullptr : found->second.mem();
}

ngenrs_buffer_extent extent_of(const memory_t *memory) {
    if (!memory || memory->memory_storage()->is_host_scalar() || memory->memory_storage()->is_null())
        return {0, usual_alignment};
    const auto *storage = utils::downcast<const xpu::ocl::memory_storage_base_t *>(memory->memory_storage());
    const bool is_pointer = storage->memory_kind() == xpu::ocl::memory_kind::usm;
    const auto bits = uint32_t(is_pointer ? uintptr_t(storage->data_handle()) : 0) | usual_alignment;
    return {memory_desc_wrapper(memory->md()).size(0, true, true), bits & (0 - bits)};
}

double host_value(const memory_t *memory) {
    if (!memory || !memory->memory_storage()->is_host_scalar())
        throw ngenrs::error(ngenrs::status::invalid_arguments, "a host scalar is missing");
    const auto *storage = utils::downcast<const host_scalar_memory_storage_t *>(memory->memory_storage());
    const auto read = [&](auto value) {
        if (storage->get_scalar_value(&value, sizeof value) != status::success)
            throw ngenrs::error(ngenrs::status::invalid_arguments, "a host scalar has no value");
        return value;
    };
    switch (int(storage->data_type())) {
    case data_type::f64: return read(double());
    case data_type::f32: return read(float());
    case data_type::f16: return float(read(float16_t()));
    case data_type::bf16: return float(read(bfloat16_t()));
    case data_type::f8_e5m2: return float(read(float8_e5m2_t()));
    case data_type::f8_e4m3: return float(read(float8_e4m3_t()));
    case data_type::e8m0: return float(read(float8_e8m0_t()));
    case data_type::s32: return read(int32_t());
    case data_type::s8: return read(int8_t());
    case data_type::u8: return read(uint8_t());
    case data_type::u4: return read(uint8_t()) & 15;
    case data_type::s4: return ((read(uint8_t()) & 15) ^ 8) - 8;
    }
    throw ngenrs::error(ngenrs::status::invalid_arguments, "a host scalar has a type that ngenrs lacks");
}

template <typename T>
T value_of(const ngenrs_argument &argument) {
    T value;
    std::memcpy(&value, argument.value, sizeof value);
    return value;
}

} // namespace

status_t ngenrs_t::pd_t::init(impl::engine_t *engine) try {
    using skip = primitive_attr_t::skip_mask_t;
    const auto known = skip::scales_data_type | skip::scales_groups | skip::zero_points_data_type
            | skip::zero_points_groups | skip::precomputed_reductions | skip::post_ops | skip::sum_dt
            | skip::accumulation_mode | skip::fpmath_mode | skip::rounding_mode;
    const std::vector<int> operands {DNNL_ARG_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_DST};
    VDISPATCH_MATMUL(is_dense_format_kind(), VERBOSE_UNSUPPORTED_SPARSE_CFG);
    VDISPATCH_MATMUL(attr()->has_default_values(known) && !with_reduce(), VERBOSE_UNSUPPORTED_ATTR);
    VDISPATCH_MATMUL(attr()->scales_.has_default_values(operands), VERBOSE_UNSUPPORTED_SCALES_CFG);
    VDISPATCH_MATMUL(attr()->precomputed_reductions_.has_default_values(DNNL_ARG_DST), VERBOSE_UNSUPPORTED_PR_CFG);

    // Quantized weights are fastest with k contiguous, where that starts each column on a byte.
    const auto bits = [](const memory_desc_t &md) { return types::data_type_bits(md.data_type); };
    const bool may_turn = weights_md_.format_kind == format_kind::any && !has_runtime_dims_or_strides();
    if (may_turn && (bits(weights_md_) == 8 || (bits(weights_md_) == 4 && K() % 2 == 0))) {
        CHECK(memory_desc_init_by_strides(weights_md_, nullptr));
        weights_md_.format_desc.blocking.strides[ndims() - 2] = 1;
        weights_md_.format_desc.blocking.strides[ndims() - 1] = std::max<dim_t>(K(), 1);
    }
    VDISPATCH_MATMUL(set_default_formats(), VERBOSE_UNSUPPORTED_TAG);
    VDISPATCH_MATMUL(attr_.set_default_formats(dst_md(0)) == status::success, VERBOSE_UNSUPPORTED_POSTOP);

    translated_t gemm = translate(*this, [&](int argument) -> auto & { return *arg_md(argument); });
    arguments = gemm.arguments;
    if (has_runtime_dims_or_strides()) {
        // An execution selects for its own sizes, so all that matters here is that none will be refused.
        for (const auto &[md, ld] :
                {std::pair(&src_md_, gemm.call.lda), {&weights_md_, gemm.call.ldb}, {&dst_md_, gemm.call.ldc}})
            VDISPATCH_MATMUL(bits(*md) >= 8 || !is_runtime_value(ld), "%s", "4-bit lines may start inside a byte");
        prepared_t any {std::move(gemm), {}, {}};
        select(any, engine);
        return status::success;
    }
    prepared = prepare(std::move(gemm), engine, nullptr, SIZE_MAX);
    workspace_bytes = prepared->desc.driver_info()->workspaceBytes;
    scratchpad_registry().registrar().book(memory_tracking::names::key_gemm_accumulator, workspace_bytes, 1,
            usual_alignment);
    return status::success;
} catch (const ngenrs::error &refusal) {
    VDISPATCH_MATMUL(false, "%s", refusal.what());
}

// The descriptor has made the kernel, to learn which one fits. So a cache blob is written, but never needs reading.
status_t ngenrs_t::init(impl::engine_t *) {
    return pd()->prepared ? register_kernels({pd()->prepared->kernel}) : status::success;
}

std::shared_ptr<const ngenrs_t::prepared_t> ngenrs_t::prepared_for(
        const exec_ctx_t &ctx, const ngenrs_buffer_extent *buffers) const {
    const auto md_of = [&](int argument) -> auto & { return *ctx.memory_mdw(argument, pd()->arg_md(argument)).md_; };
    std::vector<dim_t> key;
    for (size_t index = 0; index < pd()->arguments.size(); index++) {
        key.push_back(buffers[index].alignment);
        const memory_t *memory = memory_of(ctx, pd()->arguments[index]);
        if (!memory) continue;
        const memory_desc_t &md = *memory->md();
        key.push_back(md.offset0);
        key.insert(key.end(), md.dims, md.dims + md.ndims);
        key.insert(key.end(), md.format_desc.blocking.strides, md.format_desc.blocking.strides + md.ndims);
    }
    const std::lock_guard lock(mutex_);
    if (!latest_ || key != latest_key_) {
        latest_ = prepare(translate(*pd(), md_of), ctx.stream()->engine(), buffers, pd()->workspace_bytes);
        latest_key_ = std::move(key);
    }
    return latest_;
}

status_t ngenrs_t::launch(const exec_ctx_t &ctx) const {
    const std::vector<int> &arguments = pd()->arguments;
    const memory_t *memories[most_tensors];
    ngenrs_buffer_extent buffers[most_tensors];
    bool is_as_prepared = bool(pd()->prepared);
    for (size_t index = 0; index < arguments.size(); index++) {
        memories[index] = memory_of(ctx, arguments[index]);
        buffers[index] = extent_of(memories[index]);
        is_as_prepared &= buffers[index].alignment == usual_alignment;
    }
    const auto made = is_as_prepared ? pd()->prepared : prepared_for(ctx, buffers);

    ngenrs_side_argument sides[most_tensors];
    ngenrs_gemm_call call = made->gemm.call;
    call.sides = sides;
    for (size_t index = 0; index < call.side_count; index++) {
        sides[index] = made->gemm.sides[index];
        if (made->gemm.problem.side(sides[index].side).is_host) sides[index].value = host_value(memories[3 + index]);
    }
    ngenrs_launch_plan plan;
    ngenrs::check(made->desc.plan(call, buffers, plan));
    if (plan.argument_count == 0) return status::success;

    const auto workspace
            = ctx.get_scratchpad_grantor().get_memory_storage(memory_tracking::names::key_gemm_accumulator);
    // Other primitives may have used the scratchpad since.
    if (const size_t bytes = made->desc.driver_info()->workspaceZeroBytes) {
        auto *stream = utils::downcast<intel::stream_t *>(ctx.stream());
        CHECK(stream->fill(*workspace, 0, bytes, stream->ctx().get_deps(), stream->ctx().get_deps()));
    }
    compute::kernel_arg_list_t list;
    const auto pass = [&](size_t index) {
        list.append(memories[index] ? *memories[index]->memory_storage() : memory_storage_t::empty_storage());
    };
    for (size_t index = 0; index < plan.argument_count; index++) {
        const ngenrs_argument &argument = plan.arguments[index];
        switch (argument.kind) {
        case NGENRS_ARGUMENT_VALUE:
            if (argument.size == 8) list.append(value_of<uint64_t>(argument));
            else list.append(value_of<uint32_t>(argument));
            break;
        case NGENRS_ARGUMENT_WORKSPACE: list.append(*workspace); break;
        case NGENRS_ARGUMENT_SIDE: pass(3 + value_of<uint32_t>(argument)); break;
        default: pass(argument.kind - NGENRS_ARGUMENT_A);
        }
    }
    const auto range = [](const size_t *sizes) { return compute::range_t(sizes[0], sizes[1], sizes[2]); };
    return parallel_for(ctx, compute::nd_range_t(range(plan.global_size), range(plan.local_size)), made->kernel, list);
}

status_t ngenrs_t::execute(const exec_ctx_t &ctx) const try {
    return launch(ctx);
} catch (const ngenrs::error &failure) {
    VERROR(primitive, matmul, "ngenrs: %s", failure.what());
    return failure.status() == ngenrs::status::invalid_arguments ? status::invalid_arguments : status::runtime_error;
}

} // namespace dnnl::impl::gpu::intel::matmul
