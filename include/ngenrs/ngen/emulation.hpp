// Arithmetic on any types, and the register allocator that lends it temporaries.

#ifndef NGENRS_NGEN_EMULATION_HPP
#define NGENRS_NGEN_EMULATION_HPP

#include "ngenrs/ngen/register_allocator.hpp"
#include "ngenrs/ngen/sends.hpp"

#define NGENRS_EMULATED(X) X(emov, ) X(eadd, ) X(eadd3, ) X(emul, ) X(emad, ) X(eshl, ) X(eshr, ) X(ecmp, ) X(esel, )
#define NGENRS_QUERIES(X) X(supports_operand, ) X(supports_signature, ) X(supports_exectype, ) X(exec_type, )

namespace ngenrs::ngen {

enum class OperandType { dst, src0, src1, src2 };

class Emulation : public Sends {
    using Mod = const InstructionModifier &;

public:
    using Sends::Sends;

    RegisterAllocator &ra() { return ra_; }

    // One instruction where the target has it, and otherwise several, which use free registers and acc0.
    NGENRS_METHOD1(emov, "emov")
    NGENRS_METHOD2(eadd, "eadd")
    NGENRS_METHOD2(emul, "emul")
    NGENRS_METHOD2(eshl, "eshl")
    NGENRS_METHOD2(eshr, "eshr")
    NGENRS_METHOD2(ecmp, "ecmp")
    NGENRS_METHOD2(esel, "esel")
    NGENRS_METHOD3(eadd3, "eadd3")
    NGENRS_METHOD3(emad, "emad")

    bool supports_operand(Mod mod, const Source &operand, OperandType position) const {
        return ask(ngenrs_asm_supports_operand, mod.raw(), operand, uint32_t(position));
    }
    /// With one, two or three sources.
    template <typename... Sources>
    bool supports_signature(Mod mod, const RegData &dst, const Sources &...sources) const {
        const ngenrs_xe_operand operands[] = {dst.raw(), Source(sources)...};
        return ask(ngenrs_asm_supports_signature, mod.raw(), operands, std::size(operands));
    }
    bool supports_exectype(const RegData &dst, DataType type) const {
        return ask(ngenrs_asm_supports_execution_type, dst.raw(), ngenrs_xe_type(type));
    }
    static DataType exec_type(DataType src0, DataType src1 = {}, DataType src2 = {}) {
        return DataType(ngenrs_execution_type(ngenrs_xe_type(src0), ngenrs_xe_type(src1), ngenrs_xe_type(src2)));
    }

protected:
    RegisterAllocator ra_ {*this};
};

} // namespace ngenrs::ngen

#endif
