// nGEN's generator of whole kernels: their interface, their start and end, and their binary.

#ifndef NGENRS_NGEN_CODE_GENERATOR_HPP
#define NGENRS_NGEN_CODE_GENERATOR_HPP

#include "ngenrs/ngen/emulation.hpp"

#define NGENRS_INTERFACE(X) \
    X(externalName, ) X(getExternalName, ) X(finalizeInterface, ) X(getArgument, ) \
    X(getArgumentIfExists, ) X(getArgumentSurface, ) X(getArgumentSurfaceIfExists, ) X(getLocalID, ) \
    X(getSIMD1LocalID, ) X(getLocalSize, ) X(getGroupID, ) X(threadNumber, ) X(getSIMD, ) X(getGRFCount, ) \
    X(getSLMSize, ) X(getBarrierCount, ) X(getHardware, ) X(getStepping, ) X(requireSIMD, ) X(requireGRF, ) \
    X(requireSLM, ) X(requireScratch, ) X(requireBarrier, ) X(requireBarriers, ) X(requireLocalID, ) \
    X(requireLocalSize, ) X(requireThreadNumber, ) X(requireNonuniformWGs, ) X(requireDPAS, ) \
    X(requireGlobalAtomics, ) X(requireStatelessWrites, ) X(requireNoPreemption, ) X(requireArbitrationMode, ) \
    X(requireWorkgroup, ) X(requireWalkOrder, ) X(setDefaultNoMask, ) X(getDefaultNoMask, ) X(setDefaultAutoSWSB, ) \
    X(getDefaultAutoSWSB, ) X(prologue, ) X(epilogue, ) X(getRootStreamLength, ) X(getBinary, ) X(getListing, ) \
    X(GlobalPtr, ) X(LocalPtr, )

// In a class template that derives from a generator, brings all of its names into scope. A method that takes a type
// also gets an overload that cannot be called, which tells the compiler that `mov<float>` is no comparison.
#define NGENRS_USING(name, unused) using ::ngenrs::ngen::CodeGenerator::name;
#define NGENRS_USING_TEMPLATE(name, unused) \
    NGENRS_USING(name, unused) \
    template <typename> \
    void name(::ngenrs::ngen::Uncallable &);
#define NGEN_FORWARD_ELF(hw) \
    NGENRS_NAMES(NGENRS_USING) NGENRS_UNTYPED_INSTRUCTIONS(NGENRS_USING) NGENRS_MESSAGES(NGENRS_USING) \
    NGENRS_INTERFACE(NGENRS_USING) NGENRS_TYPED_INSTRUCTIONS(NGENRS_USING_TEMPLATE) NGENRS_USING_TEMPLATE(newArgument, )
#define NGEN_FORWARD_OPENCL(hw) NGEN_FORWARD_ELF(hw)

namespace ngenrs::ngen {

struct Uncallable;

enum class ExternalArgumentType { Scalar, GlobalPtr, LocalPtr };
enum class ThreadArbitrationMode { Default, OldestFirst, RoundRobin, RoundRobinOnStall };

enum class GlobalAccessType : ngenrs_parameter {
    Default = NGENRS_GLOBAL,
    Stateless = NGENRS_GLOBAL_STATELESS,
    Surface = NGENRS_GLOBAL_SURFACE,
    All = NGENRS_GLOBAL_BOTH,
};

/// What does not depend on the generation, so that it is compiled once.
class CodeGenerator : public Emulation {
    /// A literal costs no `std::string`. C would end a name at a zero byte.
    struct Name {
        Name(const char *name) : text(name) {}
        Name(const std::string &name) : text(name.c_str()) {
            if (name.find('\0') != name.npos) throw error(status::invalid_arguments, "a name has a zero byte in it");
        }
        const char *text;
    };

public:
    using Emulation::Emulation;

    static constexpr auto GlobalPtr = ExternalArgumentType::GlobalPtr, LocalPtr = ExternalArgumentType::LocalPtr;
    static constexpr int noSurface = 0x80;

    void externalName(Name name, NGENRS_CALLER) { check(ngenrs_asm_set_name(handle(loc), name.text)); }
    std::string getExternalName() const { return asm_info().kernel_name; }

    void newArgument(Name name, DataType type, ExternalArgumentType kind = ExternalArgumentType::Scalar,
            GlobalAccessType access = GlobalAccessType::Default, NGENRS_CALLER) {
        const auto parameter = kind == GlobalPtr ? ngenrs_parameter(access)
                : kind == LocalPtr               ? NGENRS_LOCAL
                                                 : NGENRS_SCALAR;
        check(ngenrs_asm_new_argument(handle(loc), name.text, parameter, ngenrs_xe_type(type)));
    }
    void newArgument(Name name, ExternalArgumentType kind, GlobalAccessType access = GlobalAccessType::Default,
            NGENRS_CALLER) {
        newArgument(name, DataType::invalid, kind, access, loc);
    }
    template <typename T>
    void newArgument(Name name, NGENRS_CALLER) {
        newArgument(name, getDataType<T>(), ExternalArgumentType::Scalar, GlobalAccessType::Default, loc);
    }

    void requireSIMD(int simd, NGENRS_CALLER) { require(NGENRS_REQUIRE_SIMD, simd, loc); }
    void requireGRF(int count, NGENRS_CALLER) { require(NGENRS_REQUIRE_REGISTERS, count, loc); }
    void requireSLM(size_t bytes, NGENRS_CALLER) { require(NGENRS_REQUIRE_SLM_BYTES, int64_t(bytes), loc); }
    void requireScratch(size_t bytes = 1, NGENRS_CALLER) { require(NGENRS_REQUIRE_SCRATCH_BYTES, int64_t(bytes), loc); }
    void requireBarrier(NGENRS_CALLER) { requireBarriers(1, loc); }
    void requireBarriers(int count, NGENRS_CALLER) { require(NGENRS_REQUIRE_BARRIERS, count, loc); }
    void requireLocalID(int dimensions, NGENRS_CALLER) { require(NGENRS_REQUIRE_LOCAL_IDS, dimensions, loc); }
    void requireLocalSize(NGENRS_CALLER) { require(NGENRS_REQUIRE_LOCAL_SIZE, 1, loc); }
    void requireThreadNumber(NGENRS_CALLER) { require(NGENRS_REQUIRE_THREAD_NUMBER, 1, loc); }
    void requireNonuniformWGs(NGENRS_CALLER) { require(NGENRS_REQUIRE_NONUNIFORM_GROUPS, 1, loc); }
    void requireDPAS(NGENRS_CALLER) { require(NGENRS_REQUIRE_DPAS, 1, loc); }
    void requireGlobalAtomics(NGENRS_CALLER) { require(NGENRS_REQUIRE_GLOBAL_ATOMICS, 1, loc); }
    void requireStatelessWrites(bool on = true, NGENRS_CALLER) { require(NGENRS_REQUIRE_STATELESS_WRITES, on, loc); }
    void requireNoPreemption(NGENRS_CALLER) { require(NGENRS_REQUIRE_NO_PREEMPTION, 1, loc); }
    void requireArbitrationMode(ThreadArbitrationMode mode, NGENRS_CALLER) {
        require(NGENRS_REQUIRE_ARBITRATION, int(mode), loc);
    }
    void requireWorkgroup(size_t x, size_t y = 1, size_t z = 1, NGENRS_CALLER) {
        check(ngenrs_asm_require_work_group(handle(loc), int64_t(x), int64_t(y), int64_t(z)));
    }
    void requireWalkOrder(int first, int second, int third = 2, NGENRS_CALLER) {
        check(ngenrs_asm_require_walk_order(handle(loc), uint32_t(first), uint32_t(second), uint32_t(third)));
    }

    /// Either of these places the arguments and emits the prologue.
    void finalizeInterface(NGENRS_CALLER) { check(ngenrs_asm_finalize_interface(handle(loc))); }
    void prologue(NGENRS_CALLER) { finalizeInterface(loc); }
    void epilogue(const RegData &r0_info = {}, NGENRS_CALLER) {
        check(ngenrs_asm_epilogue(handle(loc), r0_info.raw()));
    }

    Subregister getArgument(Name name, NGENRS_CALLER) const {
        return Subregister(checked(ngenrs_asm_argument(handle(loc), name.text)));
    }
    Subregister getArgumentIfExists(Name name, NGENRS_CALLER) const {
        return ngenrs_asm_has_argument(handle(loc), name.text) & 1 ? getArgument(name, loc) : Subregister();
    }
    int getArgumentSurface(Name name, NGENRS_CALLER) const {
        uint32_t index = 0;
        check(ngenrs_asm_surface(handle(loc), name.text, &index));
        return int(index);
    }
    int getArgumentSurfaceIfExists(Name name, NGENRS_CALLER) const {
        return ngenrs_asm_has_argument(handle(loc), name.text) & 2 ? getArgumentSurface(name, loc) : noSurface;
    }
    GRF getLocalID(int dimension, NGENRS_CALLER) const {
        return GRF(checked(ngenrs_asm_local_id(handle(loc), uint32_t(dimension))));
    }
    Subregister getSIMD1LocalID(int dimension, NGENRS_CALLER) const { return getLocalID(dimension, loc)[0]; }
    Subregister getLocalSize(int dimension, NGENRS_CALLER) const {
        return Subregister(checked(ngenrs_asm_local_size(handle(loc), uint32_t(dimension))));
    }
    Subregister getGroupID(int dimension, NGENRS_CALLER) const {
        return Subregister(checked(ngenrs_asm_group_id(handle(loc), uint32_t(dimension))));
    }
    /// Puts the thread's number within its group in `dst`.
    void threadNumber(const Subregister &dst, NGENRS_CALLER) {
        check(ngenrs_asm_thread_number(handle(loc), dst.raw()));
    }

    HW getHardware() const { return HW(asm_target().arch); }
    int getStepping() const { return asm_target().stepping; }
    int getSIMD() const { return int(asm_info().simd); }
    int getGRFCount() const { return int(asm_info().registers); }
    size_t getSLMSize() const { return asm_info().slm_bytes; }
    int getBarrierCount() const { return int(asm_info().barriers); }
    /// Without what the scoreboard will add.
    size_t getRootStreamLength() const { return asm_info().code_bytes; }

    void setDefaultNoMask(bool on = true, NGENRS_CALLER) {
        check(ngenrs_asm_set_default(handle(loc), NGENRS_NO_MASK, on));
    }
    bool getDefaultNoMask() const { return asm_info().defaults & NGENRS_NO_MASK; }
    /// It is on at first.
    void setDefaultAutoSWSB(bool on = true, NGENRS_CALLER) {
        check(ngenrs_asm_set_default(handle(loc), NGENRS_AUTO_SWSB, on));
    }
    bool getDefaultAutoSWSB() const { return asm_info().defaults & NGENRS_AUTO_SWSB; }

    binary_t getBinary() const {
        binary_t binary;
        check(binary.create(ngenrs_asm_get_binary, handle(nowhere)));
        return binary;
    }
    /// In the syntax of Intel's assembler.
    std::string getListing() const {
        const char *listing = nullptr;
        check(ngenrs_asm_listing(handle(nowhere), &listing));
        return listing;
    }

protected:
    static constexpr SourceLocation nowhere {nullptr, 0};

private:
    [[gnu::noinline]] void require(ngenrs_requirement requirement, int64_t value, SourceLocation loc) {
        check(ngenrs_asm_require(handle(loc), requirement, value));
    }
};

/// While `make_generator` runs a kernel's constructor: the device that the kernel is for.
inline thread_local const ngenrs_target *current_target = nullptr;

template <HW hw>
class ELFCodeGenerator : public CodeGenerator {
public:
    static constexpr HW hardware = hw;

    /// For the device that `make_generator` was given, or else for the generation's usual product.
    ELFCodeGenerator()
        : ELFCodeGenerator(current_target && HW(current_target->arch) == hw ? *current_target : usual_target(hw)) {}
    explicit ELFCodeGenerator(const ngenrs_target &target) : CodeGenerator(target) {
        if (HW(target.arch) != hw)
            throw error(status::invalid_arguments, "the device is not of the generator's generation");
    }
};

template <HW hw>
using OpenCLCodeGenerator = ELFCodeGenerator<hw>;

} // namespace ngenrs::ngen

#endif
