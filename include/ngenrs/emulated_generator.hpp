// oneDNN's `emulated_generator_t`: a generator with an allocator, and with arithmetic on any types.

#ifndef NGENRS_EMULATED_GENERATOR_HPP
#define NGENRS_EMULATED_GENERATOR_HPP

#include "ngenrs/generator.hpp"

// In a class template that derives from `emulated_generator_t`, brings its names into scope.
#define FORWARD_EMULATION(hw) \
    ::ngenrs::ngen::RegisterAllocator &ra() { return this->ra_; } \
    NGENRS_EMULATED(NGENRS_USING_TEMPLATE) NGENRS_QUERIES(NGENRS_USING)

namespace ngenrs {
inline namespace jit {

/// Its members are those of `ngen::Emulation`.
template <gpu_gen_t hw>
class emulated_generator_t : public generator_t<hw> {
public:
    emulated_generator_t(const compute::device_info_t &device_info, const debug_config_t &debug_config)
        : generator_t<hw>(device_info, debug_config) {}
};

} // namespace jit
} // namespace ngenrs

#endif
