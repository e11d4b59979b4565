// The handle of one kernel's assembler, and the calls that all instructions go through.

#ifndef NGENRS_NGEN_EMITTER_HPP
#define NGENRS_NGEN_EMITTER_HPP

#include "ngenrs/ngen/names.hpp"

#include <atomic>

namespace ngenrs::ngen {

/// The usual product of a generation.
inline ngenrs_target usual_target(HW hw) {
    return detail::filled<ngenrs_target>(ngenrs_target_from_arch, ngenrs_arch(hw));
}

/// What is not inlined here would be compiled again for each call and each generation.
/// Every failure throws `ngenrs::error`. Members such as `load` point back at it, so it does not move.
class Emitter {
public:
    explicit Emitter(const ngenrs_target &target) : target_(target) { check(ngenrs_asm_create(&target, &handle_)); }
    Emitter(const Emitter &) = delete;
    Emitter &operator=(const Emitter &) = delete;
    ~Emitter() { ngenrs_asm_destroy(handle_); }

    /// The C handle, told that its next call comes from `loc`.
    ngenrs_asm *handle(SourceLocation loc) const { return ngenrs_asm_at(handle_, loc.file, loc.line); }
    const ngenrs_target &asm_target() const { return target_; }
    ngenrs_asm_info asm_info() const { return detail::filled<ngenrs_asm_info>(ngenrs_asm_get_info, handle_); }

    /// What a function gave, unless that failed.
    ngenrs_xe_operand checked(const ngenrs_xe_operand &operand) const {
        if (operand.file == NGENRS_FILE_NONE) check(ngenrs_asm_status(handle_));
        return operand;
    }

    /// What a function writes to its last argument.
    template <typename Function, typename... Args>
    uint32_t ask(Function function, const Args &...args) const {
        uint32_t answer = 0;
        check(function(handle_, args..., &answer));
        return answer;
    }

    [[gnu::noinline]] void emit_op(const char *mnemonic, const InstructionModifier &mod, DataType type,
            std::initializer_list<ngenrs_xe_operand> operands, SourceLocation loc) const {
        check(ngenrs_asm_op(handle(loc), mnemonic, mod.raw(), ngenrs_xe_type(type), operands.begin(), operands.size()));
    }

    [[gnu::noinline]] void emit_access(ngenrs_operation operation, const InstructionModifier &mod,
            const Destination &dst, const DataSpec &spec, AddressBase base, const GRFDisp &address,
            const Destination &data, SourceLocation loc) const {
        // A scalar alone is an address too.
        const bool is_scalar = address.base.raw().file == NGENRS_FILE_SCALAR;
        const RegData &scalar = is_scalar ? address.base : address.scalar;
        const bool is_qword = scalar.raw().file == NGENRS_FILE_SCALAR && scalar.getByteOffset() % 8 == 0;
        const uint32_t options
                = spec.options | (base.is_coherent ? 0 : NGENRS_NONCOHERENT) | (scalar.isValid() ? NGENRS_HAS_BASE : 0);
        const ngenrs_access access {sizeof(ngenrs_access), operation, base.space, base.surface, spec.kind, spec.size,
                spec.count == DataSpec::no_count ? 1 : spec.count, spec.width, spec.height, spec.cache, options,
                {address.offset.x, address.offset.y}, uint32_t(address.scale),
                is_qword ? uint32_t(scalar.getByteOffset() / 8) : UINT32_MAX};
        check(ngenrs_asm_access(handle(loc), mod.raw(), &access, dst, is_scalar ? ngenrs_null() : address.base.raw(),
                data));
    }

    ngenrs_xe_operand label_operand(Label &label) const {
        if (!label.owner_) {
            label.raw_ = checked(ngenrs_asm_new_label(handle_));
            label.owner_ = serial_;
        }
        if (label.owner_ != serial_) throw error(status::invalid_arguments, "the label belongs to another generator");
        return label.raw_;
    }

private:
    static inline std::atomic<uint64_t> emitters_ {0};
    const uint64_t serial_ = ++emitters_;
    ngenrs_target target_;
    ngenrs_asm *handle_ = nullptr;
};

} // namespace ngenrs::ngen

#endif
