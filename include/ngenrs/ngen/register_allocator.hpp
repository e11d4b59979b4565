// nGEN's register allocator.

#ifndef NGENRS_NGEN_REGISTER_ALLOCATOR_HPP
#define NGENRS_NGEN_REGISTER_ALLOCATOR_HPP

#include "ngenrs/ngen/emitter.hpp"

namespace ngenrs::ngen {

/// Where in the register file an allocation starts. Sources in one bundle take longer to read.
struct Bundle {
    static constexpr int any = NGENRS_ANY_BUNDLE;

    constexpr Bundle() = default;
    constexpr Bundle(int bank, int bundle) : bank_id(bank), bundle_id(bundle) {}
    static Bundle locate(HW hw, const RegData &reg) {
        const ngenrs_target target = usual_target(hw);
        int32_t place[2];
        check(ngenrs_target_bundle(&target, uint32_t(reg.getBase()), &place));
        return {place[0], place[1]};
    }
    static bool conflicts(HW hw, const RegData &a, const RegData &b) {
        return !a.isARF() && !b.isARF() && locate(hw, a) == locate(hw, b);
    }
    static bool sameBank(HW hw, const RegData &a, const RegData &b) {
        return !a.isARF() && !b.isARF() && locate(hw, a).bank_id == locate(hw, b).bank_id;
    }
    friend constexpr bool operator==(const Bundle &a, const Bundle &b) {
        return a.bank_id == b.bank_id && a.bundle_id == b.bundle_id;
    }

    int bank_id = any, bundle_id = any;
};

/// A generator's allocator, which holds the payload from the start and lends what is free to emulation.
class RegisterAllocator {
public:
    /// All that are made from one generator share its registers.
    explicit RegisterAllocator(const Emitter &generator) : generator_(&generator) {}

// Each has a form that gives an invalid register in place of an error, and nGEN spells each in two ways.
#define NGENRS_DEFINE(range, sub, flag, may_fail) \
    GRFRange range(int count, Bundle bundle = {}, NGENRS_CALLER) { \
        return {RegData(take(NGENRS_FILE_GRF, DataType::invalid, count, bundle, may_fail, loc)), count}; \
    } \
    Subregister sub(DataType type, Bundle bundle = {}, NGENRS_CALLER) { \
        return Subregister(take(NGENRS_FILE_GRF, type, 0, bundle, may_fail, loc)); \
    } \
    template <typename T> \
    Subregister sub(Bundle bundle = {}, NGENRS_CALLER) { \
        return sub(getDataType<T>(), bundle, loc); \
    } \
    FlagRegister flag(bool is_half = true, NGENRS_CALLER) { \
        return FlagRegister(take(NGENRS_FILE_FLAG, is_half ? DataType::uw : DataType::ud, 0, {}, may_fail, loc)); \
    }
    NGENRS_DEFINE(allocRange, allocSub, allocFlag, false)
    NGENRS_DEFINE(alloc_range, alloc_sub, alloc_flag, false)
    NGENRS_DEFINE(tryAllocRange, tryAllocSub, tryAllocFlag, true)
    NGENRS_DEFINE(try_alloc_range, try_alloc_sub, try_alloc_flag, true)
#undef NGENRS_DEFINE
    GRF alloc(Bundle bundle = {}, NGENRS_CALLER) { return allocRange(1, bundle, loc); }
    GRF tryAlloc(Bundle bundle = {}, NGENRS_CALLER) { return tryAllocRange(1, bundle, loc); }
    GRF try_alloc(Bundle bundle = {}, NGENRS_CALLER) { return tryAlloc(bundle, loc); }

    void claim(const Destination &reg, NGENRS_CALLER) { check(ngenrs_asm_claim(generator_->handle(loc), reg)); }
    void release(const Destination &reg, NGENRS_CALLER) { check(ngenrs_asm_release(generator_->handle(loc), reg)); }
    template <typename T>
    void safeRelease(T &reg, NGENRS_CALLER) {
        release(reg, loc);
        reg.invalidate();
    }

    bool isFree(const Destination &reg) const { return generator_->ask(ngenrs_asm_is_free, reg); }
    int countAllocedRegisters() const { return int(generator_->ask(ngenrs_asm_allocated_registers)); }
    int getRegisterCount() const { return int(generator_->asm_info().registers); }
    /// The same as the generator's `requireGRF`.
    void setRegisterCount(int count, NGENRS_CALLER) {
        check(ngenrs_asm_require(generator_->handle(loc), NGENRS_REQUIRE_REGISTERS, count));
    }
    HW hardware() const { return HW(generator_->asm_target().arch); }

private:
    [[gnu::noinline]] ngenrs_xe_operand take(ngenrs_file file, DataType type, int count, Bundle bundle,
            bool may_fail, SourceLocation loc) {
        const ngenrs_allocation request {file, ngenrs_xe_type(type), may_fail, count, bundle.bank_id, bundle.bundle_id};
        return generator_->checked(ngenrs_asm_alloc(generator_->handle(loc), request));
    }

    const Emitter *generator_;
};

} // namespace ngenrs::ngen

#endif
