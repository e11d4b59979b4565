// nGEN's instructions. A template argument, as in `add<float>`, is the type of the operands that have none.

#ifndef NGENRS_NGEN_INSTRUCTIONS_HPP
#define NGENRS_NGEN_INSTRUCTIONS_HPP

#include "ngenrs/ngen/emitter.hpp"

// X(method, mnemonic), by the number of sources.
#define NGENRS_UNARY(X) \
    X(bfrev, "bfrev") X(cbit, "cbit") X(fbh, "fbh") X(fbl, "fbl") X(frc, "frc") X(lzd, "lzd") X(mov, "mov") \
    X(movi, "movi") X(not_, "not") X(rndd, "rndd") X(rnde, "rnde") X(rndu, "rndu") X(rndz, "rndz") X(cos, "math.cos") \
    X(exp, "math.exp") X(inv, "math.inv") X(log, "math.log") X(rsqt, "math.rsqt") X(rsqtm, "math.rsqtm") \
    X(sigm, "math.sigm") X(sin, "math.sin") X(sqt, "math.sqt") X(tanh, "math.tanh")
#define NGENRS_BINARY(X) \
    X(add, "add") X(addc, "addc") X(and_, "and") X(asr, "asr") X(avg, "avg") X(bfi1, "bfi1") X(cmpn, "cmpn") \
    X(dp2, "dp2") X(dp3, "dp3") X(dp4, "dp4") X(dph, "dph") X(line, "line") X(mac, "mac") X(mach, "mach") \
    X(macl, "macl") X(max_, "max") X(min_, "min") X(mul, "mul") X(mullh, "mullh") X(or_, "or") X(pln, "pln") \
    X(rol, "rol") X(ror, "ror") X(sad2, "sad2") X(sada2, "sada2") X(sel, "sel") X(shl, "shl") X(shr, "shr") \
    X(smov, "smov") X(srnd, "srnd") X(subb, "subb") X(xor_, "xor") X(fdiv, "math.fdiv") X(idiv, "math.idiv") \
    X(invm, "math.invm") X(iqot, "math.iqot") X(irem, "math.irem") X(pow, "math.pow")
#define NGENRS_TERNARY(X) \
    X(add3, "add3") X(bfe, "bfe") X(bfi2, "bfi2") X(csel, "csel") X(dp4a, "dp4a") X(lrp, "lrp") X(mad, "mad") \
    X(madm, "madm")
#define NGENRS_SYSTOLIC(X) X(dpas, "dpas") X(dpasw, "dpasw")
#define NGENRS_ONE_LABEL(X) X(brd, "brd") X(endif, "endif") X(jmpi, "jmpi") X(join, "join") X(while_, "while")
#define NGENRS_TWO_LABELS(X) \
    X(brc, "brc") X(break_, "break") X(cont, "cont") X(else_, "else") X(goto_, "goto") X(halt, "halt") X(if_, "if")

#define NGENRS_TYPED_INSTRUCTIONS(X) \
    NGENRS_UNARY(X) NGENRS_BINARY(X) NGENRS_TERNARY(X) NGENRS_SYSTOLIC(X) X(cmp, ) X(math, ) X(bfi, ) X(bfn, ) \
    X(bdpas, ) X(dnscl, )
#define NGENRS_UNTYPED_INSTRUCTIONS(X) \
    NGENRS_ONE_LABEL(X) NGENRS_TWO_LABELS(X) X(lfsr, ) X(shfl, ) X(sync, ) X(nop, ) X(illegal, ) X(wait, ) X(call, ) \
    X(calla, ) X(ret, ) X(mark, )

// A method with one, two or three sources.
#define NGENRS_METHOD(name, mnemonic, parameters, ...) \
    template <typename DT = void> \
    void name(const ::ngenrs::ngen::InstructionModifier &mod, const ::ngenrs::ngen::Destination &dst, \
            NGENRS_UNWRAP parameters, NGENRS_CALLER) { \
        this->emit_op(mnemonic, mod, ::ngenrs::ngen::getDataType<DT>(), {dst, __VA_ARGS__}, loc); \
    }
#define NGENRS_UNWRAP(...) __VA_ARGS__
#define NGENRS_SOURCE const ::ngenrs::ngen::Source &
#define NGENRS_METHOD1(name, mnemonic) NGENRS_METHOD(name, mnemonic, (NGENRS_SOURCE src0), src0)
#define NGENRS_METHOD2(name, mnemonic) \
    NGENRS_METHOD(name, mnemonic, (NGENRS_SOURCE src0, NGENRS_SOURCE src1), src0, src1)
#define NGENRS_METHOD3(name, mnemonic) \
    NGENRS_METHOD(name, mnemonic, (NGENRS_SOURCE src0, NGENRS_SOURCE src1, NGENRS_SOURCE src2), src0, src1, src2)

namespace ngenrs::ngen {

enum class MathFunction { inv, log, exp, sqt, rsqt, sin, cos, fdiv, pow, idiv, iqot, irem, invm, rsqtm, tanh, sigm };
enum class RoundingType { rne, srnd };

class Instructions : public Emitter, public Names {
    using Mod = const InstructionModifier &;
    using Dst = const Destination &;
    using Src = const Source &;

    /// A family of instructions, as in `sync.nop()`.
    struct Family {
        void emit_op(const char *mnemonic, Mod mod, DataType type, std::initializer_list<ngenrs_xe_operand> operands,
                SourceLocation loc) const {
            emitter->emit_op(mnemonic, mod, type, operands, loc);
        }
        const Emitter *emitter;
    };

public:
    using Emitter::Emitter;

    NGENRS_UNARY(NGENRS_METHOD1)
    NGENRS_BINARY(NGENRS_METHOD2)
    NGENRS_TERNARY(NGENRS_METHOD3)
    NGENRS_METHOD2(movi, "movi")
    NGENRS_METHOD2(cmp, "cmp")

    /// Sets only a flag.
    template <typename DT = void>
    void cmp(Mod mod, Dst src0, Src src1, NGENRS_CALLER) {
        emit_op("cmp", mod, getDataType<DT>(), {ngenrs_null(), src0, src1}, loc);
    }
    template <typename DT = void>
    void math(Mod mod, MathFunction function, Dst dst, Src src0, NGENRS_CALLER) {
        emit_op(mnemonic_of(function), mod, getDataType<DT>(), {dst, src0}, loc);
    }
    template <typename DT = void>
    void math(Mod mod, MathFunction function, Dst dst, Src src0, Src src1, NGENRS_CALLER) {
        emit_op(mnemonic_of(function), mod, getDataType<DT>(), {dst, src0, src1}, loc);
    }
    template <typename DT = void>
    void bfi(Mod mod, const RegData &dst, Src width, Src offset, Src bits, Src base, NGENRS_CALLER) {
        bfi1<DT>(mod, dst, width, offset, loc);
        bfi2<DT>(mod, dst, dst, bits, base, loc);
    }
    template <typename DT = void>
    void bfn(Mod mod, int table, Dst dst, Src src0, Src src1, Src src2, NGENRS_CALLER) {
        emit_op("bfn", mod, getDataType<DT>(), {dst, src0, src1, src2, ngenrs_int(table)}, loc);
    }
    template <typename DT = void>
    void dnscl(Mod mod, int mode, RoundingType rounding, Dst dst, Src src0, Src src1, Src src2, NGENRS_CALLER) {
        emit_op("dnscl", mod, getDataType<DT>(), {dst, src0, src1, src2, ngenrs_int(mode), ngenrs_int(int(rounding))},
                loc);
    }

#define NGENRS_DEFINE(name, mnemonic) \
    template <typename DT = void> \
    void name(Mod mod, int depth, int rows, Dst dst, Src src0, Src src1, Src src2, NGENRS_CALLER) { \
        emit_op(mnemonic, mod, getDataType<DT>(), {dst, src0, src1, src2, ngenrs_int(depth), ngenrs_int(rows)}, loc); \
    }
    NGENRS_SYSTOLIC(NGENRS_DEFINE)
#undef NGENRS_DEFINE
    template <typename DT = void>
    void bdpas(Mod mod, int depth, int rows, Dst dst, Src src0, Src src1, Src src2, Src src3, Src src4, NGENRS_CALLER) {
        emit_op("bdpas", mod, getDataType<DT>(),
                {dst, src0, src1, src2, src3, src4, ngenrs_int(depth), ngenrs_int(rows)}, loc);
    }

    void nop(Mod mod = {}, NGENRS_CALLER) { untyped("nop", mod, {}, loc); }
    void illegal(NGENRS_CALLER) { untyped("illegal", {}, {}, loc); }
    void wait(Mod mod, Dst notification, NGENRS_CALLER) { untyped("wait", mod, {notification}, loc); }

    void mark(Label &label, NGENRS_CALLER) { check(ngenrs_asm_mark(handle(loc), label_operand(label))); }
#define NGENRS_DEFINE(name, mnemonic) \
    void name(Mod mod, Label &jip, NGENRS_CALLER) { untyped(mnemonic, mod, {label_operand(jip)}, loc); }
    NGENRS_ONE_LABEL(NGENRS_DEFINE)
    NGENRS_TWO_LABELS(NGENRS_DEFINE)
#undef NGENRS_DEFINE
#define NGENRS_DEFINE(name, mnemonic) \
    void name(Mod mod, Label &jip, Label &uip, bool branch_control = false, NGENRS_CALLER) { \
        const auto control = InstructionModifier::fromBits(branch_control ? NGENRS_BRANCH_CONTROL : 0); \
        untyped(mnemonic, mod | control, {label_operand(jip), label_operand(uip)}, loc); \
    }
    NGENRS_TWO_LABELS(NGENRS_DEFINE)
#undef NGENRS_DEFINE
    void endif(Mod mod, NGENRS_CALLER) { untyped("endif", mod, {}, loc); }
    void join(Mod mod, NGENRS_CALLER) { untyped("join", mod, {}, loc); }
    void jmpi(Mod mod, Dst offset, NGENRS_CALLER) { untyped("jmpi", mod, {offset}, loc); }
    void brc(Mod mod, Dst offsets, NGENRS_CALLER) { untyped("brc", mod, {offsets}, loc); }
    void brd(Mod mod, Dst offset, NGENRS_CALLER) { untyped("brd", mod, {offset}, loc); }
    void ret(Mod mod, Dst saved, NGENRS_CALLER) { untyped("ret", mod, {saved}, loc); }
    void call(Mod mod, Dst saved, Label &jip, NGENRS_CALLER) { untyped("call", mod, {saved, label_operand(jip)}, loc); }
    void call(Mod mod, Dst saved, Dst offset, NGENRS_CALLER) { untyped("call", mod, {saved, offset}, loc); }
    void calla(Mod mod, Dst saved, Src address, NGENRS_CALLER) { untyped("calla", mod, {saved, address}, loc); }

    struct Lfsr : Family {
        NGENRS_METHOD2(b32, "lfsr.b32")
        NGENRS_METHOD2(b16v2, "lfsr.b16v2")
        NGENRS_METHOD2(b8v4, "lfsr.b8v4")
    } lfsr {{this}};

    struct Shuffle : Family {
        NGENRS_METHOD2(idx4, "shfl.idx4")
    } shfl {{this}};

    // A bare number is a mask of tokens or a barrier, and not an execution size.
    struct Sync : Family {
#define NGENRS_DEFINE(name) \
    void name(Mod mod = {}, NGENRS_CALLER) const { emit_op("sync." #name, mod, DataType::ud, {}, loc); } \
    void name(Mod mod, Src src0, NGENRS_CALLER) const { emit_op("sync." #name, mod, DataType::ud, {src0}, loc); } \
    void name(const RegData &src0, NGENRS_CALLER) const { name(InstructionModifier(), src0, loc); } \
    void name(uint32_t src0, NGENRS_CALLER) const { name(InstructionModifier(), src0, loc); }
        NGENRS_DEFINE(allrd)
        NGENRS_DEFINE(allwr)
        NGENRS_DEFINE(bar)
#undef NGENRS_DEFINE
        void nop(Mod mod = {}, NGENRS_CALLER) const { emit_op("sync.nop", mod, DataType::ud, {}, loc); }
        void flush(Mod mod = {}, NGENRS_CALLER) const { emit_op("sync.flush", mod, DataType::ud, {}, loc); }
        void host(Mod mod = {}, NGENRS_CALLER) const { emit_op("sync.host", mod, DataType::ud, {}, loc); }
    } sync {{this}};

protected:
    void untyped(const char *mnemonic, Mod mod, std::initializer_list<ngenrs_xe_operand> operands, SourceLocation loc) {
        emit_op(mnemonic, mod, DataType::invalid, operands, loc);
    }

private:
    static const char *mnemonic_of(MathFunction function) {
        static constexpr const char *names[] = {"math.inv", "math.log", "math.exp", "math.sqt", "math.rsqt", "math.sin",
                "math.cos", "math.fdiv", "math.pow", "math.idiv", "math.iqot", "math.irem", "math.invm", "math.rsqtm",
                "math.tanh", "math.sigm"};
        return size_t(function) < std::size(names) ? names[size_t(function)] : "math";
    }
};

} // namespace ngenrs::ngen

#endif
