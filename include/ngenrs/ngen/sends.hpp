// nGEN's messages: loads, stores, atomics, fences, barriers, and sends with descriptors of the kernel's own.

#ifndef NGENRS_NGEN_SENDS_HPP
#define NGENRS_NGEN_SENDS_HPP

#include "ngenrs/ngen/instructions.hpp"

#define NGENRS_SENDS(X) X(send, "send") X(sendc, "sendc")
#define NGENRS_SPLIT_SENDS(X) X(sends, "sends") X(sendsc, "sendsc")
#define NGENRS_WIDE_SENDS(X) X(sendg, "sendg") X(sendgc, "sendgc") X(sendgx, "sendgx") X(sendgxc, "sendgxc")

#define NGENRS_MESSAGES(X) \
    NGENRS_SENDS(X) NGENRS_SPLIT_SENDS(X) NGENRS_WIDE_SENDS(X) X(load, ) X(store, ) X(atomic, ) X(memfence, ) \
    X(slmfence, ) X(fencewait, ) X(barrierheader, ) X(barriermsg, ) X(nbarriermsg, ) X(barriersignal, ) \
    X(barrierwait, ) X(barrier, ) X(threadend, )

namespace ngenrs::ngen {

class Sends : public Instructions {
    using Mod = const InstructionModifier &;
    using Dst = const Destination &;
    using Src = const Source &;
    using Spec = const DataSpec &;
    using Address = const GRFDisp &;
    using Reg = const RegData &;

    /// With `.ugm` and `.slm`, for which the address base already speaks.
    template <typename Kind>
    struct Ported : Kind {
        explicit Ported(const Emitter *owner) : Kind {owner}, ugm {owner}, slm {owner} {}
        Kind ugm, slm;
    };

    struct Load {
        void operator()(Mod mod, Dst dst, Spec spec, AddressBase base, Address address, NGENRS_CALLER) const {
            emitter->emit_access(NGENRS_LOAD, mod, dst, spec, base, address, null, loc);
        }
        const Emitter *emitter;
    };

    struct Store {
        void operator()(Mod mod, Spec spec, AddressBase base, Address address, Dst data, NGENRS_CALLER) const {
            emitter->emit_access(NGENRS_STORE, mod, null, spec, base, address, data, loc);
        }
        const Emitter *emitter;
    };

    struct Update {
        void operator()(AtomicOp op, Mod mod, Dst dst, Spec spec, AddressBase base, Address address, Dst data = null,
                NGENRS_CALLER) const {
            emitter->emit_access(ngenrs_operation(op), mod, dst, spec, base, address, data, loc);
        }
        void operator()(AtomicOp op, Mod mod, Spec spec, AddressBase base, Address address, Dst data = null,
                NGENRS_CALLER) const {
            (*this)(op, mod, null, spec, base, address, data, loc);
        }
        const Emitter *emitter;
    };

public:
    using Instructions::Instructions;

    Ported<Load> load {this};
    Ported<Store> store {this};
    Ported<Update> atomic {this};

    // Without a shared function, the extended descriptor has it.
#define NGENRS_DEFINE(name, mnemonic) \
    void name(Mod mod, SharedFunction to, Dst dst, Dst src0, Dst src1, Src extended, Src descriptor, NGENRS_CALLER) { \
        untyped(mnemonic, mod, {dst, src0, src1, ngenrs_int(int(to)), extended, descriptor}, loc); \
    } \
    void name(Mod mod, SharedFunction to, Dst dst, Dst src0, Src extended, Src descriptor, NGENRS_CALLER) { \
        name(mod, to, dst, src0, null, extended, descriptor, loc); \
    } \
    void name(Mod mod, Dst dst, Dst src0, Src extended, Src descriptor, NGENRS_CALLER) { \
        untyped(mnemonic, mod, {dst, src0, ngenrs_null(), ngenrs_no_operand(), extended, descriptor}, loc); \
    }
    NGENRS_SENDS(NGENRS_DEFINE)
#undef NGENRS_DEFINE
#define NGENRS_DEFINE(name, mnemonic) \
    void name(Mod mod, Dst dst, Dst src0, Dst src1, Src extended, Src descriptor, NGENRS_CALLER) { \
        untyped(mnemonic, mod, {dst, src0, src1, ngenrs_no_operand(), extended, descriptor}, loc); \
    }
    NGENRS_SPLIT_SENDS(NGENRS_DEFINE)
#undef NGENRS_DEFINE

    // Every payload is a range, the destination too.
#define NGENRS_DEFINE(name, mnemonic) \
    void name(Mod mod, SharedFunction to, Dst dst, Dst src0, Dst src1, const Subregister &ind0, \
            const Subregister &ind1, uint64_t descriptor, NGENRS_CALLER) { \
        untyped(mnemonic, mod, {dst, src0, src1, ngenrs_int(int(to)), ind0.raw(), ind1.raw(), Source(descriptor)}, \
                loc); \
    } \
    void name(Mod mod, SharedFunction to, Dst dst, Dst src0, const GRFRange &src1, const Subregister &ind0, \
            uint64_t descriptor, NGENRS_CALLER) { \
        name(mod, to, dst, src0, src1, ind0, {}, descriptor, loc); \
    } \
    void name(Mod mod, SharedFunction to, Dst dst, Dst src0, const GRFRange &src1, uint64_t descriptor, \
            NGENRS_CALLER) { \
        name(mod, to, dst, src0, src1, {}, {}, descriptor, loc); \
    } \
    void name(Mod mod, SharedFunction to, Dst dst, Dst src0, const Subregister &ind0, uint64_t descriptor, \
            NGENRS_CALLER) { \
        name(mod, to, dst, src0, null, ind0, {}, descriptor, loc); \
    } \
    void name(Mod mod, SharedFunction to, Dst dst, Dst src0, uint64_t descriptor, NGENRS_CALLER) { \
        name(mod, to, dst, src0, null, {}, {}, descriptor, loc); \
    }
    NGENRS_WIDE_SENDS(NGENRS_DEFINE)
#undef NGENRS_DEFINE

    // From here on, a temporary that is left out is a free register, and `r0_info` is r0.

    void memfence(Mod mod, FenceScopeLSC scope, FlushTypeLSC flush, Reg dst = {}, Reg r0_info = {}, NGENRS_CALLER) {
        check(ngenrs_asm_memory_fence(handle(loc), mod.raw(), scope, ngenrs_flush(flush), dst.raw(), r0_info.raw()));
    }
    void memfence(FenceScopeLSC scope, FlushTypeLSC flush, Reg dst = {}, Reg r0_info = {}, NGENRS_CALLER) {
        memfence(no_modifier, scope, flush, dst, r0_info, loc);
    }
    void memfence(Mod mod = {}, Reg dst = {}, Reg r0_info = {}, NGENRS_CALLER) {
        memfence(mod, GPU, FlushTypeLSC::None, dst, r0_info, loc);
    }
    void memfence(const GRF &dst, Reg r0_info = {}, NGENRS_CALLER) { memfence(no_modifier, dst, r0_info, loc); }
    void slmfence(Mod mod = {}, Reg dst = {}, Reg r0_info = {}, NGENRS_CALLER) {
        check(ngenrs_asm_slm_fence(handle(loc), mod.raw(), dst.raw(), r0_info.raw()));
    }
    void slmfence(const GRF &dst, Reg r0_info = {}, NGENRS_CALLER) { slmfence(no_modifier, dst, r0_info, loc); }
    void fencewait(NGENRS_CALLER) { check(ngenrs_asm_fence_wait(handle(loc))); }

    void barrierheader(Reg header, Reg r0_info = {}, NGENRS_CALLER) {
        meet({}, NGENRS_BARRIER_HEADER, counted(0), header, r0_info, loc);
    }
    void barrierheader(Reg header, uint32_t threads, Reg r0_info = {}, NGENRS_CALLER) {
        meet({}, NGENRS_BARRIER_HEADER, counted(threads), header, r0_info, loc);
    }
    void barriermsg(Mod mod, Reg header, NGENRS_CALLER) {
        meet(mod, NGENRS_BARRIER_SIGNAL, counted(0), header, {}, loc);
    }
    void barriermsg(Reg header, NGENRS_CALLER) { barriermsg(no_modifier, header, loc); }
    void nbarriermsg(Mod mod, Reg header, NGENRS_CALLER) {
        meet(mod, NGENRS_BARRIER_SIGNAL, named(0), header, {}, loc);
    }
    void nbarriermsg(Reg header, NGENRS_CALLER) { nbarriermsg(no_modifier, header, loc); }
    void barrierwait(NGENRS_CALLER) { meet({}, NGENRS_BARRIER_WAIT, counted(0), {}, {}, loc); }

    // A number before the temporary names a barrier, and one after it counts threads. None of them has a fence.
#define NGENRS_DEFINE(name, steps) \
    void name(Mod mod = {}, const GRF &temp = {}, Reg r0_info = {}, NGENRS_CALLER) { \
        meet(mod, steps, counted(0), temp, r0_info, loc); \
    } \
    void name(const GRF &temp, Reg r0_info = {}, NGENRS_CALLER) { meet({}, steps, counted(0), temp, r0_info, loc); } \
    void name(Mod mod, const GRF &temp, uint32_t threads, Reg r0_info = {}, NGENRS_CALLER) { \
        meet(mod, steps, counted(threads), temp, r0_info, loc); \
    } \
    void name(const GRF &temp, uint32_t threads, Reg r0_info = {}, NGENRS_CALLER) { \
        meet({}, steps, counted(threads), temp, r0_info, loc); \
    } \
    void name(Mod mod, uint32_t id, const GRF &temp, Reg r0_info = {}, NGENRS_CALLER) { \
        meet(mod, steps, named(id), temp, r0_info, loc); \
    } \
    void name(uint32_t id, const GRF &temp, Reg r0_info = {}, NGENRS_CALLER) { \
        meet({}, steps, named(id), temp, r0_info, loc); \
    } \
    void name(Mod mod, uint32_t id, const GRF &temp, BarrierType role, uint32_t producers, uint32_t consumers, \
            NGENRS_CALLER) { \
        meet(mod, steps, named(id, role, producers, consumers), temp, {}, loc); \
    } \
    void name(uint32_t id, const GRF &temp, BarrierType role, uint32_t producers, uint32_t consumers, NGENRS_CALLER) { \
        meet({}, steps, named(id, role, producers, consumers), temp, {}, loc); \
    }
    NGENRS_DEFINE(barriersignal, NGENRS_BARRIER_HEADER | NGENRS_BARRIER_SIGNAL)
    NGENRS_DEFINE(barrier, NGENRS_BARRIER_HEADER | NGENRS_BARRIER_SIGNAL | NGENRS_BARRIER_WAIT)
#undef NGENRS_DEFINE

    void threadend(Mod mod, Reg header, NGENRS_CALLER) {
        check(ngenrs_asm_end_thread(handle(loc), mod.raw(), header.raw()));
    }
    void threadend(Reg header, NGENRS_CALLER) { threadend(no_modifier, header, loc); }

private:
    static constexpr InstructionModifier no_modifier {};

    static ngenrs_barrier counted(uint32_t threads) { return {sizeof(ngenrs_barrier), 0, 0, 0, threads, threads}; }
    static ngenrs_barrier named(uint32_t id, BarrierType role = {}, uint32_t producers = 0, uint32_t consumers = 0) {
        return {sizeof(ngenrs_barrier), 1, id, ngenrs_barrier_role(role), producers, consumers};
    }
    [[gnu::noinline]] void meet(Mod mod, ngenrs_barrier_steps steps, const ngenrs_barrier &which, Reg header,
            Reg r0_info, SourceLocation loc) {
        check(ngenrs_asm_barrier(handle(loc), mod.raw(), steps, &which, header.raw(), r0_info.raw()));
    }
};

} // namespace ngenrs::ngen

#endif
