// Descriptors and kernels as bytes that can be stored, and the object that gathers a primitive's kernels into them.

#ifndef NGENRS_BLOB_HPP
#define NGENRS_BLOB_HPP

#include "ngenrs/runtime.hpp"

namespace ngenrs {

/// A list of descriptors and kernels. It is false until it is opened or added to. Copies share one list.
class cache_blob_t : public detail::handle_t<ngenrs_blob, ngenrs_blob_destroy> {
public:
    cache_blob_t() = default;
    /// Throws if the bytes were cut short or altered.
    cache_blob_t(const void *data, size_t size) { check(create(ngenrs_blob_open, data, size)); }
    explicit cache_blob_t(const std::vector<uint8_t> &bytes) : cache_blob_t(bytes.data(), bytes.size()) {}

    static cache_blob_t empty() {
        cache_blob_t blob;
        check(blob.create(ngenrs_blob_create));
        return blob;
    }

    void add(const compute::kernel_t &kernel) { check(ngenrs_blob_add_kernel(list(), kernel.get())); }
    void add(const binary_t &binary) { check(ngenrs_blob_add_binary(list(), binary.get())); }
    /// Every kernel that the cache keeps.
    void add(const cache_t &cache) { check(ngenrs_blob_add_cache(list(), cache.get())); }

    size_t count() const {
        size_t entries = 0;
        if (*this) check(ngenrs_blob_count(get(), &entries));
        return entries;
    }

    /// What to store.
    std::vector<uint8_t> bytes() const {
        const uint8_t *data = nullptr;
        size_t size = 0;
        check(ngenrs_blob_bytes(get(), &data, &size));
        return {data, data + size};
    }

    /// As `ngenrs_blob_kernel`.
    status_t get_kernel(compute::kernel_t &kernel, size_t index, const engine_t *engine,
            const ngenrs_gemm_desc *desc = nullptr, const cache_t *cache = nullptr) const {
        return kernel.create(ngenrs_blob_kernel, get(), index, engine ? engine->get() : nullptr, desc,
                cache ? cache->get() : nullptr);
    }
    status_t get_binary(binary_t &binary, size_t index, const compute::device_info_t &info) const {
        return binary.create(ngenrs_blob_binary, get(), index, &info.target());
    }
    /// Loads the GEMM kernels. If one is for another device, none is loaded.
    status_t load_into(const cache_t &cache) const { return status_t(ngenrs_cache_load(cache.get(), get())); }

private:
    ngenrs_blob *list() {
        if (!*this) *this = empty();
        return get();
    }
};

/// Keeps the kernels that `make_kernel` registers, in order. Given the blob that such a primitive gave earlier,
/// `make_kernel` takes them from it in that order, and runs no generator.
class gpu_primitive_t {
public:
    /// The cache, which may be null, must outlive the primitive.
    explicit gpu_primitive_t(cache_blob_t blob = {}, const cache_t *cache = nullptr)
        : blob_(std::move(blob)), cache_(cache) {}

    const cache_blob_t &cache_blob() const { return blob_; }
    const cache_t *cache() const { return cache_; }
    const std::vector<compute::kernel_t> &kernels() const { return kernels_; }
    void register_kernel(const compute::kernel_t &kernel) { kernels_.push_back(kernel); }

    cache_blob_t get_cache_blob() const {
        auto blob = cache_blob_t::empty();
        for (const auto &kernel : kernels_)
            blob.add(kernel);
        return blob;
    }

private:
    cache_blob_t blob_;
    const cache_t *cache_;
    std::vector<compute::kernel_t> kernels_;
};

/// The first argument of `make_kernel`: a primitive, a cache, or null.
class kernel_owner_t {
public:
    kernel_owner_t(std::nullptr_t) {}
    kernel_owner_t(const cache_t *cache) : cache_(cache) {}
    kernel_owner_t(gpu_primitive_t *primitive)
        : primitive_(primitive), cache_(primitive ? primitive->cache() : nullptr) {}

    /// The blob's next kernel, or else what `generate(kernel, cache)` makes. `desc` is null unless it is a GEMM.
    /// A kernel that is not registered is in no blob and no cache.
    template <typename Generate>
    compute::kernel_t make(
            bool register_kernel, const engine_t *engine, const ngenrs_gemm_desc *desc, Generate &&generate) const {
        compute::kernel_t kernel;
        gpu_primitive_t *primitive = register_kernel ? primitive_ : nullptr;
        if (primitive && primitive->cache_blob())
            primitive->cache_blob().get_kernel(kernel, primitive->kernels().size(), engine, desc, cache_);
        else
            generate(kernel, register_kernel ? cache_ : nullptr);
        if (primitive && kernel) primitive->register_kernel(kernel);
        return kernel;
    }

private:
    gpu_primitive_t *primitive_ = nullptr;
    const cache_t *cache_ = nullptr;
};

} // namespace ngenrs

#endif
