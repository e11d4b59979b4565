// The names that a kernel writes without a prefix: registers, modifiers and parts of messages.
//
// Each list calls X(name, value), once to define the names and once for `NGEN_FORWARD_ELF` to bring them into scope.

#ifndef NGENRS_NGEN_NAMES_HPP
#define NGENRS_NGEN_NAMES_HPP

#include "ngenrs/ngen/messages.hpp"
#include "ngenrs/ngen/modifiers.hpp"

// Ten numbers after the digits `n`, which may be none.
#define NGENRS_TEN(X, name, n) \
    X(name##n##0, n##0) X(name##n##1, n##1) X(name##n##2, n##2) X(name##n##3, n##3) X(name##n##4, n##4) \
    X(name##n##5, n##5) X(name##n##6, n##6) X(name##n##7, n##7) X(name##n##8, n##8) X(name##n##9, n##9)
#define NGENRS_HUNDRED(X, n) \
    NGENRS_TEN(X, r, n##1) NGENRS_TEN(X, r, n##2) NGENRS_TEN(X, r, n##3) NGENRS_TEN(X, r, n##4) NGENRS_TEN(X, r, n##5) \
    NGENRS_TEN(X, r, n##6) NGENRS_TEN(X, r, n##7) NGENRS_TEN(X, r, n##8) NGENRS_TEN(X, r, n##9)

#define NGENRS_GRFS(X) \
    NGENRS_TEN(X, r, ) NGENRS_HUNDRED(X, ) NGENRS_TEN(X, r, 10) NGENRS_HUNDRED(X, 1) NGENRS_TEN(X, r, 20) \
    NGENRS_HUNDRED(X, 2) NGENRS_TEN(X, r, 30) NGENRS_HUNDRED(X, 3) NGENRS_TEN(X, r, 40) NGENRS_HUNDRED(X, 4) \
    NGENRS_TEN(X, r, 50) X(r510, 510) X(r511, 511)
#define NGENRS_ACCUMULATORS(X) NGENRS_TEN(X, acc, )
#define NGENRS_MACRO_ACCUMULATORS(X) \
    X(mme0, 0) X(mme1, 1) X(mme2, 2) X(mme3, 3) X(mme4, 4) X(mme5, 5) X(mme6, 6) X(mme7, 7)
#define NGENRS_FLAGS(X) X(f0, 0) X(f1, 1) X(f2, 2) X(f3, 3)
#define NGENRS_TOKENS(X) NGENRS_TEN(X, sb, ) NGENRS_TEN(X, sb, 1) NGENRS_TEN(X, sb, 2) X(sb30, 30) X(sb31, 31)
#define NGENRS_CHANNEL_OFFSETS(X) X(M0, 0) X(M4, 4) X(M8, 8) X(M12, 12) X(M16, 16) X(M20, 20) X(M24, 24) X(M28, 28)
#define NGENRS_DATA_SIZES(X) X(D8, D8) X(D16, D16) X(D32, D32) X(D64, D64) X(D8U32, D8U32) X(D16U32, D16U32)
#define NGENRS_TRANSPOSED(X) \
    X(D8T, D8) X(D16T, D16) X(D32T, D32) X(D64T, D64) X(D8U32T, D8U32) X(D16U32T, D16U32) X(V1T, V1) X(V2T, V2) \
    X(V3T, V3) X(V4T, V4) X(V8T, V8) X(V16T, V16) X(V32T, V32) X(V64T, V64)
#define NGENRS_VECTOR_SIZES(X) X(V1, 1) X(V2, 2) X(V3, 3) X(V4, 4) X(V8, 8) X(V16, 16) X(V32, 32) X(V64, 64)
#define NGENRS_MODIFIERS(X) \
    X(sat, SATURATE) X(NoMask, NO_MASK) X(W, NO_MASK) X(Atomic, ATOMIC) X(AutoSWSB, AUTO_SWSB) X(EOT, END_OF_THREAD) \
    X(ExBSO, BINDLESS_OFFSET) X(AccWrEn, ACCUMULATOR_WRITE) X(Breakpoint, BREAKPOINT) X(Switch, SWITCH) \
    X(NoPreempt, NO_PREEMPT) X(NoDDClr, NO_DEPENDENCY_CLEAR) X(NoDDChk, NO_DEPENDENCY_CHECK) \
    X(NoSrcDepSet, NO_SOURCE_DEPENDENCY) X(Serialize, SERIALIZE) X(Fwd, FORWARD) \
    X(NoAccSBSet, NO_ACCUMULATOR_DEPENDENCY) X(ze, EQ) X(eq, EQ) X(nz, NE) X(ne, NE) X(gt, GT) X(ge, GE) X(lt, LT) \
    X(le, LE) X(ov, OVERFLOW) X(un, UNORDERED) X(eo, EARLY_OUT)
#define NGENRS_PREDICATE_GROUPS(X) \
    X(anyv, anyv) X(allv, allv) X(any2h, any2h) X(all2h, all2h) X(any4h, any4h) X(all4h, all4h) X(any8h, any8h) \
    X(all8h, all8h) X(any16h, any16h) X(all16h, all16h) X(any32h, any32h) X(all32h, all32h) X(any, any) X(all, all)
#define NGENRS_OTHER_NAMES(X) \
    X(null, NullRegister()) X(indirect, IndirectRegisterFrame()) \
    X(a0, Register(NGENRS_FILE_ADDRESS, 0, DataType::uw)) \
    X(ce0, Register(NGENRS_FILE_CHANNEL_ENABLE, 0, DataType::ud)) \
    X(sp, Register(NGENRS_FILE_STACK_POINTER, 0, DataType::uq)) X(s0, Register(NGENRS_FILE_SCALAR, 0, DataType::ub)) \
    X(sr0, Register(NGENRS_FILE_STATE, 0, DataType::ud)) X(sr1, Register(NGENRS_FILE_STATE, 1, DataType::ud)) \
    X(cr0, Register(NGENRS_FILE_CONTROL, 0, DataType::ud)) \
    X(n0, Register(NGENRS_FILE_NOTIFICATION, 0, DataType::ud)) \
    X(ip, Register(NGENRS_FILE_INSTRUCTION_POINTER, 0, DataType::ud)) \
    X(tdr0, Register(NGENRS_FILE_THREAD_DEPENDENCY, 0, DataType::uw)) \
    X(tm0, Register(NGENRS_FILE_TIMESTAMP, 0, DataType::ud)) X(dbg0, Register(NGENRS_FILE_DEBUG, 0, DataType::ud)) \
    X(fc0, Register(NGENRS_FILE_FLOW_CONTROL, 0, DataType::ud)) X(nomme, SpecialAccumulatorRegister(0, -1)) \
    X(noacc, nomme) X(f0_0, FlagRegister(0, 0)) X(f0_1, FlagRegister(0, 1)) X(f1_0, FlagRegister(1, 0)) \
    X(f1_1, FlagRegister(1, 1)) X(A32, AddressBase::createA32(true)) X(A32NC, AddressBase::createA32(false)) \
    X(A64, AddressBase::createA64(true)) X(A64NC, AddressBase::createA64(false)) X(SLM, AddressBase::createSLM()) \
    X(A64_A32U, AddressBase::createA64A32U()) X(A64_A32S, AddressBase::createA64A32S()) \
    X(transpose, DataSpecLSC::createTranspose()) X(vnni, DataSpecLSC::createVNNI()) \
    X(Overfetch, DataSpecLSC::createOverfetch())

#define NGENRS_NAMES(X) \
    NGENRS_GRFS(X) NGENRS_ACCUMULATORS(X) NGENRS_MACRO_ACCUMULATORS(X) NGENRS_FLAGS(X) NGENRS_TOKENS(X) \
    NGENRS_CHANNEL_OFFSETS(X) NGENRS_DATA_SIZES(X) NGENRS_TRANSPOSED(X) NGENRS_VECTOR_SIZES(X) NGENRS_MODIFIERS(X) \
    NGENRS_PREDICATE_GROUPS(X) NGENRS_OTHER_NAMES(X) NGENRS_CACHE_SETTINGS(X) X(ExecutionOffset, ) X(Surface, ) X(BTI, )

namespace ngenrs::ngen {

struct Names {
    static constexpr InstructionModifier ExecutionOffset(int lane) {
        return InstructionModifier::fromBits(ngenrs_channel_offset(lane));
    }
    static constexpr AddressBase Surface(int index) { return AddressBase::createBTS(index); }
    static constexpr AddressBase BTI(int index) { return Surface(index); }

#define NGENRS_DEFINE(name, value) static constexpr auto name = GRF(value);
    NGENRS_GRFS(NGENRS_DEFINE)
#undef NGENRS_DEFINE
#define NGENRS_DEFINE(name, value) static constexpr auto name = AccumulatorRegister(value);
    NGENRS_ACCUMULATORS(NGENRS_DEFINE)
#undef NGENRS_DEFINE
#define NGENRS_DEFINE(name, value) static constexpr auto name = SpecialAccumulatorRegister(value + 4, value);
    NGENRS_MACRO_ACCUMULATORS(NGENRS_DEFINE)
#undef NGENRS_DEFINE
#define NGENRS_DEFINE(name, value) static constexpr auto name = FlagRegister(value);
    NGENRS_FLAGS(NGENRS_DEFINE)
#undef NGENRS_DEFINE
#define NGENRS_DEFINE(name, value) static constexpr auto name = SBID(value);
    NGENRS_TOKENS(NGENRS_DEFINE)
#undef NGENRS_DEFINE
#define NGENRS_DEFINE(name, value) \
    static constexpr auto name = InstructionModifier::fromBits(ngenrs_channel_offset(value));
    NGENRS_CHANNEL_OFFSETS(NGENRS_DEFINE)
#undef NGENRS_DEFINE
#define NGENRS_DEFINE(name, value) static constexpr auto name = InstructionModifier::fromBits(NGENRS_##value);
    NGENRS_MODIFIERS(NGENRS_DEFINE)
#undef NGENRS_DEFINE
#define NGENRS_DEFINE(name, value) static constexpr auto name = PredCtrl::value;
    NGENRS_PREDICATE_GROUPS(NGENRS_DEFINE)
#undef NGENRS_DEFINE
#define NGENRS_DEFINE(name, value) static constexpr auto name = value;
    NGENRS_OTHER_NAMES(NGENRS_DEFINE)
#undef NGENRS_DEFINE
#define NGENRS_DEFINE(name, value) static constexpr auto name = DataSpecLSC(DataSizeLSC::value);
    NGENRS_DATA_SIZES(NGENRS_DEFINE)
#undef NGENRS_DEFINE
#define NGENRS_DEFINE(name, value) static constexpr auto name = DataSpecLSC()(value);
    NGENRS_VECTOR_SIZES(NGENRS_DEFINE)
#undef NGENRS_DEFINE
#define NGENRS_DEFINE(name, value) static constexpr auto name = value | transpose;
    NGENRS_TRANSPOSED(NGENRS_DEFINE)
#undef NGENRS_DEFINE
#define NGENRS_DEFINE(name, value) static constexpr auto name = CacheSettingsLSC::name;
    NGENRS_CACHE_SETTINGS(NGENRS_DEFINE)
#undef NGENRS_DEFINE
};

} // namespace ngenrs::ngen

#endif
