// What a kernel says in nGEN's syntax is the instruction that the listing shows.

#include "check.h"

#include <ngenrs/emulated_generator.hpp>
#include <ngenrs/ngenrs.hpp>
#include <ngenrs/send.hpp>

#include <sstream>

using namespace ngenrs;
using namespace ngenrs::ngen;

// Each statement stands beside a part of the line that it must give.
#define SAYS(statement, text) (statement, this->expected.emplace_back(__LINE__, text))

template <gpu_gen_t hw>
struct base_t : emulated_generator_t<hw> {
    explicit base_t(const char *product) : emulated_generator_t<hw>(compute::device_info_t(product), {nullptr, 0}) {}

    void compare() {
        this->epilogue();
        // With single spaces.
        std::string listing, word;
        for (std::istringstream words(this->getListing()); words >> word;)
            listing += word + ' ';
        size_t position = 0;
        for (const auto &[line, text] : expected) {
            const size_t found = listing.find(text, position);
            if (found == listing.npos) fprintf(stderr, "%s\nhas no `%s`\n", this->getListing().c_str(), text);
            check_at(found != listing.npos, text, __FILE__, line);
            position = found + strlen(text);
        }
    }

    std::vector<std::pair<int, const char *>> expected;
};

template <gpu_gen_t hw>
struct arithmetic_t : base_t<hw> {
    NGEN_FORWARD_ELF(hw)

    arithmetic_t() : base_t<hw>("pvc") {
        newArgument("dbg_mem", GlobalPtr);
        newArgument<float>("alpha");
        finalizeInterface();
        SAYS(mov<uint64_t>(1, r64, getArgument("dbg_mem")), "mov (1|M0) r64.0<1>:uq r1.0<0;1,0>:uq");
        SAYS(add(16 | f0[0] | sat, r10.f(), r12.f(0)(8, 8, 1), -r14.f(3)),
                "(f0.0) add (16|M0) (sat)r10.0<1>:f r12.0<8;8,1>:f -r14.3<0;1,0>:f");
        SAYS(mul<float>(16 | ~f1 | M16, r10, abs(r11), getArgument("alpha")),
                "(~f1.0) mul (16|M16) r10.0<1>:f (abs)r11.0<1;1,0>:f r1.2<0;1,0>:f");
        SAYS(cmp(32 | le | f2, r10.d(), -5), "cmp (32|M0) (le)f2.0 null<1>:d r10.0<1;1,0>:d -5:w");
        SAYS(add(16 | f0[1] | nz, r10.ud(), r11.ud(), 0x12345u),
                "(f0.1) add (16|M0) (ne)f0.1 r10.0<1>:ud r11.0<1;1,0>:ud 0x12345:ud");
        SAYS(mov(16 | f3[0] | any, r10.w(1), r12.d()), "(f3.0.any) mov (16|M0) r10.1<2>:w r12.0<1;1,0>:d");
        SAYS(mov(8 | NoMask, r10.uw(), Immediate::uv(0, 1, 2, 3, 4, 5, 6, 15)),
                "(W) mov (8|M0) r10.0<1>:uw 0xf6543210:uv");
        SAYS(mov(8, r10.w(), Immediate::v(0, -1, 2, 3, 4, 5, 7, -8)), "0x875432f0:v");
        SAYS(mov(4, r10.f(), Immediate::vf(0, 1, -2, 0.5f)), "0x20c03000:vf");
        SAYS(mov(1, r10.df(1), 0.25), "mov (1|M0) r10.1<1>:df 0x3fd0000000000000:df");
        SAYS(max_<int32_t>(16, r10, r11, r12[2]), "sel (16|M0) (ge)f0.0 r10.0<1>:d r11.0<1;1,0>:d r12.2<0;1,0>:d");
        SAYS(and_<uint32_t>(16, r10, ~r11, r12.uq(1).ud(1)),
                "and (16|M0) r10.0<1>:ud ~r11.0<1;1,0>:ud r12.3<0;1,0>:ud");
        SAYS(mad<float>(16, acc0, acc0, r11, r12), "mad (16|M0) acc0.0<1>:f acc0.0<1;0>:f r11.0<1;0>:f r12.0<1>:f");
        SAYS(bfn<uint32_t>(16, 0xe8, r10, r11, r12, r13), "bfn.0xe8 (16|M0) r10.0<1>:ud");
        SAYS(math<float>(16, MathFunction::rsqt, r10, r11), "math.rsqt (16|M0) r10.0<1>:f r11.0<1;1,0>:f");
        SAYS(invm<float>(16 | eo | f0[0], r10 | mme0, r11 | nomme, r12 | nomme),
                "math.invm (16|M0) (eo)f0.0 r10.mme0:f r11.nomme");
        SAYS(mov(1, a0[2], uint16_t(640)), "mov (1|M0) a0.2<1>:uw 0x280:uw");
        SAYS(mov(16, r10.ud(), indirect[a0[2] + 64].ud()), "r[a0.2,64]<1;1,0>:ud");
        SAYS(mov(8, r10.ud(), indirect[a0].ud(0)(1, 0)), "r[a0.0,0]<1,0>:ud");
        SAYS(or_(1, cr0[0], cr0[0], 0x30), "or (1|M0) cr0.0<1>:ud cr0.0<0;1,0>:ud 48:w");
        SAYS(mov(1, f1[1], r10.uw(3)), "mov (1|M0) f1.1<1>:uw r10.3<0;1,0>:uw");
        SAYS(dpas(16, 8, 4, r20.f(), r20.f(), r30.bf(), r40.bf()),
                "dpas.8x4 (16|M0) r20.0:f r20.0:f r30.0:bf r40.0:bf");
        setDefaultNoMask();
        SAYS(not_(16, r10.ud(), r11.ud()), "(W) not (16|M0) r10.0<1>:ud r11.0<1;1,0>:ud");
    }
};

template <gpu_gen_t hw>
struct control_t : base_t<hw> {
    NGEN_FORWARD_ELF(hw)

    control_t() : base_t<hw>("bmg") {
        Label otherwise, done, top, out, function;
        SAYS(if_(16 | f0[0], otherwise, done), "(f0.0) if (16|M0) L0 L1");
        SAYS(else_(16, done), "else (16|M0) L1 L1");
        mark(otherwise);
        SAYS(nop(), "L0: nop L1:");
        mark(done);
        SAYS(endif(16), "endif (16|M0) 16");
        mark(top);
        SAYS(break_(16 | f1[0], out, out), "(f1.0) break (16|M0) L3 L3");
        mark(out);
        SAYS(while_(16 | ~f0[1], top), "(~f0.1) while (16|M0) L2");
        SAYS(jmpi(1 | f0[0], top), "(W&f0.0) jmpi L2");
        SAYS(call(1, r20.ud(), function), "call (1|M0) r20.0 L4");
        mark(function);
        SAYS(ret(1, r20.ud()), "ret (1|M0) r20.0");

        setDefaultAutoSWSB(false);
        SAYS(load(16 | sb3 | SWSB<int32_t>(2), r10, D32, A64, r12), "0x04100580 {I@2,$3}");
        SAYS(add<float>(16 | sb3.dst, r11, r10, r10), "r10.0<1;1,0>:f {$3.dst}");
        SAYS(add<float>(16 | SWSB<float>(1), r11, r11, r10), "r10.0<1;1,0>:f {F@1}");
        SAYS(sync.nop(SWSB<AllPipes>(1)), "sync.nop null {A@1}");
        SAYS(sync.allrd(0x18), "sync.allrd 0x18");
    }
};

template <gpu_gen_t hw>
struct messages_t : base_t<hw> {
    NGEN_FORWARD_ELF(hw)

    messages_t() : base_t<hw>("bmg") {
        SAYS(load(1, r10, D32T(16) | L1C_L3C, A64, r12), "send.ugm (1|M0) r10 r12 null:0 0x0 0x0218d580");
        SAYS(load.ugm(16, null, D8U32, A64, r12 + 64), "send.ugm (16|M0) null r12 null:0 0x40000 0x04000980");
        SAYS(store.slm(16, D32 | V2, SLM, r12, r14), "send.slm (16|M0) null r12 r14:2 0x0 0x02001504");
        SAYS(atomic(AtomicOp::cmpwr, 16, r10, D32, A64, r12, r14), "send.ugm (16|M0) r10 r12 r14:2 0x0 0x04100592");
        SAYS(load(1, r20, block_2d(D16 | vnni, 16, 16, 2), A64, r12 + Offset2D(16, 0)),
                "r20 r12 null:0 0x10000 0x03000283");
        SAYS(send(16, SharedFunction::ugm, r10, r12, null, 0, 0x4100580),
                "send.ugm (16|M0) r10 r12 null:0 0x0 0x04100580");
        SAYS(memfence(r30), "(W) send.ugm (1|M0) r30 r0 null:0 0x0 0x0210071f");
        SAYS(barrier(3, r31, BarrierType::Producer, 4, 2), "r31.2<1>:ud 0x2044003:ud");

        const auto block = send_t::make(send_op_t::store, send_address_t::a64, type_t::hword(4));
        SAYS(send_impl_t(block).emit(this, 1, r12, r14), "send.ugm (1|M0) null r12 r14:2 0x0 0x0200d784");
        const auto tile = send_t::make_2d(send_op_t::prefetch_2d, type_t::word(), 32, 8, 1, false, false,
                send_cache_hint_t::load_once);
        SAYS(send_impl_t(tile).emit(this, 1, r12, null), "send.ugm (1|M0) null r12 null:0 0x0 0x02080203");
    }
};

template <gpu_gen_t hw>
struct legacy_t : base_t<hw> {
    NGEN_FORWARD_ELF(hw)

    legacy_t() : base_t<hw>("skl") {
        newArgument("buffer", GlobalPtr);
        SAYS(load(16, r10, surface_dword(ChannelMask::rg), Surface(getArgumentSurface("buffer")), r20),
                "r10 r20 0xc 0x04405c00");
        SAYS(load(8, r10, aligned_block_oword(2), A32NC, r20), "send (8|M0) r10 r20 0xa 0x021842fd");
        SAYS(store(8, scattered_qword(), A64, r20, r10), "sends (8|M0) null r20 r10 0x8c 0x040682ff");
        SAYS(mul(4, r10.q(), r12.d(0)(2), -3), "mul (4|M0) r10.0<1>:q r12.0<2;1,0>:d -3:d");
        SAYS(mov(8 | NoDDClr, r10.ud(), r11.ud()), "{NoDDClr}");
        SAYS(barrier(r30), "null r30 0x3 0x02000004 (W) wait n0.0");
    }
};

template <gpu_gen_t hw>
struct newest_t : base_t<hw> {
    NGEN_FORWARD_ELF(hw)

    newest_t() : base_t<hw>("cri") {
        requireGRF(512);
        SAYS(mov(16, r511.ud(), r300.ud()), "mov (16|M0) r511.0<1>:ud r300.0<1;1,0>:ud");
        SAYS(load(16, r10, D32 | Overfetch | L1C_L2C_L3C, A64_A32U, s0.uq(2) + r12 * 4 + 8), "s0.16 0x100000a91000");
        SAYS(sendg(1, SharedFunction::ugm, r20 - r21, GRFRange(r12, 1), s0.uq(1), 0x281700),
                "r20 r12:1 null:0 s0.8 0x281700");
        SAYS(shfl.idx4(16, r10.ud(), r11.ud(), r12.ud()), "shfl.idx4 (16|M0) r10.0<1>:ud");
        SAYS(lfsr.template b16v2<uint32_t>(16, r10, r11, r12), "lfsr.b16v2 (16|M0) r10.0<1>:ud");
        SAYS(dnscl(16, 1, RoundingType::rne, r10.e2m1(), r11.hf(), r12.hf(), null), "dnscl.hftoe2m1.mode1.rne (16|M0)");
        SAYS(bdpas(16, 8, 8, r20.f(), r20.f(), r30.bf(), r40.bf(), r50.ub(), null), "r40.0:bf r50.0:ub null:ub");
    }
};

template <gpu_gen_t hw>
struct allocation_t : base_t<hw> {
    NGEN_FORWARD_ELF(hw)
    FORWARD_EMULATION(hw)

    allocation_t() : base_t<hw>("dg2") {
        newArgument("buffer", GlobalPtr);
        requireLocalID(1);
        auto range = ra().allocRange(4, Bundle(1, Bundle::any));
        CHECK(range.getBase() > getArgument("buffer").getBase() && Bundle::locate(hw, range[0]).bank_id == 1);
        CHECK(!ra().isFree(getLocalID(0)) && !ra().isFree(range[3]) && range[4].isInvalid());
        CHECK(getArgumentIfExists("other").isInvalid() && getArgumentSurfaceIfExists("buffer") == 0);

        const int before = ra().countAllocedRegisters();
        const GRF first = range[0];
        ra().safeRelease(range);
        CHECK(range.isInvalid() && ra().isFree(first) && ra().countAllocedRegisters() == before - 4);
        CHECK(ra().tryAllocRange(128).isInvalid() && ra().template allocSub<int64_t>().getType() == DataType::q);
        CHECK(ra().allocFlag(false).getBytes() == 4 && ra().allocFlag().index() == 2);

        CHECK(supports_signature(8, r10.f(), r11.f(), 1.f) && !supports_signature(8, r10.q(), r12.q(), r14.q()));
        CHECK(supports_operand(16, r10.f(), OperandType::src0) && !supports_operand(32, r10.f(), OperandType::dst));
        CHECK(exec_type(DataType::ub, DataType::ud) == DataType::d
                && exec_type(DataType::f, DataType::d) == DataType::invalid);
        CHECK(supports_exectype(r10.w(0)(2), DataType::d) && !supports_exectype(r10.w(), DataType::d));
        SAYS(eadd<int64_t>(8, r100, r102, r104), "addc (8|M0)");
    }
};

static void cache_settings_are_those_of_each_generation() {
    using L = CacheSettingsLSC;
    const auto setting = [](const char *product, send_op_t op, send_cache_hint_t hint = {}) {
        return get_cache_settings(send_t::make(op, send_address_t::a64, type_t::dword(), hint),
                compute::device_info_t(product));
    };
    CHECK(setting("dg2", send_op_t::store) == L::L1WB_L3WB && setting("mtl", send_op_t::store) == L::Default);
    CHECK(setting("pvc", send_op_t::store) == L::L1UC_L3WB && setting("pvc", send_op_t::prefetch) == L::L1C_L3C);
    CHECK(setting("cri", send_op_t::store) == L::L1UC_L2UC_L3WB && setting("cri", send_op_t::load) == L::L1C_L2C_L3C);
    CHECK(setting("bmg", send_op_t::load) == L::Default);
    CHECK(setting("bmg", send_op_t::load, send_cache_hint_t::load_once) == L::L1C_L3C);
    CHECK(setting("pvc", send_op_t::load, send_cache_hint_t::hw_default) == L::Default);
}

template <gpu_gen_t hw>
struct long_kernel_t : generator_t<hw> {
    explicit long_kernel_t(int instructions) : generator_t<hw>({nullptr, 0}) {
        for (int i = 0; i < instructions; i++)
            this->nop();
    }
};

static void a_generator_is_for_its_device_and_is_held_against_its_cache() {
    std::string warning;
    ngenrs_set_log_callback([](const char *message, void *to) { *static_cast<std::string *>(to) = message; }, &warning);
    const compute::device_info_t mtl("mtl");
    CHECK(mtl.icache_size() == 96 << 10);
    CHECK(!(make_generator<long_kernel_t, gpu_xe_hpg>(mtl, 6144)->asm_target().has_systolic) && warning.empty());
    make_generator<long_kernel_t, gpu_xe_hpg>(mtl, 6145);
    CHECK(warning == "kernel default_kernel has 98320 bytes, but the instruction cache holds 98304");
    CHECK(long_kernel_t<gpu_xe_hpg>(0).asm_target().has_systolic);
    ngenrs_set_log_callback(nullptr, nullptr);
}

int main() try {
    arithmetic_t<gpu_xe_hpc>().compare();
    control_t<gpu_xe2>().compare();
    messages_t<gpu_xe2>().compare();
    legacy_t<gpu_gen9>().compare();
    newest_t<HW::XE3P_35_11>().compare();
    allocation_t<gpu_xe_hpg>().compare();
    cache_settings_are_those_of_each_generation();
    a_generator_is_for_its_device_and_is_held_against_its_cache();
} catch (const error &failure) {
    fprintf(stderr, "%s\n", failure.what());
    return 1;
}
