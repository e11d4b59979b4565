// What is illegal in a kernel is an error that names the line, the instruction and the rule.

#include "check.h"

#include <ngenrs/emulated_generator.hpp>
#include <ngenrs/ngenrs.hpp>
#include <ngenrs/send.hpp>

using namespace ngenrs;
using namespace ngenrs::ngen;

static void expect(const error *failure, int line, status_t status, std::initializer_list<const char *> words) {
    const std::string message = failure ? failure->what() : "nothing was thrown";
    bool is_right
            = failure && failure->status() == status && message.find(__FILE__ ":" + std::to_string(line) + ": ") == 0;
    for (const char *word : words)
        is_right &= message.find(word) != message.npos;
    check_at(is_right, message.c_str(), __FILE__, line);
}

// In a kernel of its own, which must then have no binary.
#define FAILS(product, status, statements, ...) \
    { \
        struct kernel_t : CodeGenerator { \
            using CodeGenerator::CodeGenerator; \
            void write() { statements; } \
        } kernel(compute::device_info_t(product).target()); \
        try { \
            kernel.write(); \
            kernel.epilogue(); \
            kernel.getBinary(); \
            expect(nullptr, __LINE__, status, {}); \
        } catch (const error &failure) { expect(&failure, __LINE__, status, {__VA_ARGS__}); } \
        binary_t binary; \
        CHECK(binary.create(ngenrs_asm_get_binary, kernel.handle(SourceLocation::current())) == status && !binary); \
    }
#define ILLEGAL(product, statements, ...) FAILS(product, status::invalid_arguments, statements, __VA_ARGS__)

static void regions() {
    ILLEGAL("pvc", add(16, r10.f(), r12.f(0)(8, 3, 1), r14.f()), "add (16|M0)", "0 or powers of two");
    ILLEGAL("pvc", mov(16, r10.f(0)(4), r20.f()), "mov (16|M0)", "more than two registers");
    ILLEGAL("dg2", mov(8, r10.b(), r12.d()), "mov (8|M0)", "packed bytes");
    ILLEGAL("skl", mov(8, r10.f(), r12.f(0)(-1)), "`mov`", "region");
    ILLEGAL("skl", mov(8, r10.f(), r12.f(0)(65537)), "`mov`", "from 0 to 32");
    ILLEGAL("skl", mov(1, r10.f(8), 0.f), "`mov`", "element 8", "32-byte register");
    ILLEGAL("bmg", mov(16, r128.f(), 0.f), "r128", "past the last register");
    ILLEGAL("bmg", mov(16, GRF(1 << 26).f(), 0.f), "`mov`", "does not exist");
    ILLEGAL("bmg", mov(16, r10.f(), GRF()), "src0 is an invalid operand");
}

static void types() {
    ILLEGAL("bmg", add(16, r10.f(), r11.f(), r12.d()), "add (16|M0)", "mix floats and integers");
    ILLEGAL("bmg", add(16, r10, r11, r12), "`add`", "no type");
    ILLEGAL("tgllp", mov<uint64_t>(1, r10, r11), "mov (1|M0)", "no such type");
    ILLEGAL("tgllp", add3<int32_t>(8, r10, r11, r12, r13), "add3", "no such instruction");
    ILLEGAL("mtl", dpas(8, 8, 8, r10.f(), r10.f(), r20.hf(), r30.hf()), "dpas", "no systolic array");
    ILLEGAL("pvc", dpas(16, 8, 264, r10.f(), r10.f(), r20.hf(), r30.hf()), "`dpas`", "repeat count is 264");
    ILLEGAL("pvc", mad<int32_t>(16, r10, r11, r12, 100000), "mad", "of 16 bits");
    ILLEGAL("pvc", emad(16, null.f(), null.f(), r11.f(), r12.f()), "cannot be emulated");
}

static void modifiers() {
    ILLEGAL("pvc", mov<float>(12, r10, r11), "mov (12|M0)", "execution size must be");
    ILLEGAL("pvc", mov<float>(0, r10, r11), "`mov`", "execution size");
    ILLEGAL("pvc", mov<float>(264, r10, r11), "`mov`", "execution size");
    ILLEGAL("pvc", cmp<float>(16 | f0[0] | lt | f1[0], r10, r11), "`cmp`", "two flags");
    ILLEGAL("pvc", cmp<float>(16 | eq | ne | f1[0], r10, r11), "`cmp`", "given twice");
    ILLEGAL("dg2", mov<float>(8 | f2[0], r10, r11), "mov (8|M0)", "no such flag");
    ILLEGAL("pvc", mov<float>(16 | SWSB<float>(8), r10, r11), "`mov`", "distance");
    ILLEGAL("dg2", setDefaultAutoSWSB(false); mov<float>(8 | sb20.dst, r10, r11), "mov (8|M0)", "annotation");
    ILLEGAL("skl", mov<float>(8 | sb2.dst, r10, r11), "mov (8|M0)", "annotation");
    ILLEGAL("pvc", mov<float>(16 | EOT, r10, r11), "`mov`", "only a send");
}

static void messages() {
    ILLEGAL("tgllp", load(8, r10, D32, A64, r12), "Load", "begin with XeHPG");
    ILLEGAL("bmg", load(8, r10, block_oword(2), A64, r12), "Load", "legacy messages end");
    ILLEGAL("bmg", load(16, r10, D32(5), A64, r12), "Load", "a vector has 1, 2, 3");
    ILLEGAL("bmg", load(16, r10, D32(0), A64, r12), "Load", "a vector has 1, 2, 3");
    ILLEGAL("bmg", load(16, r10, D32T(16), A64, r12), "Load", "one lane");
    ILLEGAL("pvc", load(16, r10, D32, A64, r12 + 4), "Load", "offsets");
    ILLEGAL("bmg", load(1, r126, D32T(64), A64, r12), "send.ugm", "past the last register");
    ILLEGAL("bmg", load(16, r10, D32 | vnni, A64, r12), "options");
    ILLEGAL("dg2", atomic(AtomicOp::bfadd, 8, D16U32, A64, r12, r14), "BfloatAdd", "begin with Xe3P");
    ILLEGAL("bmg", send(16, SharedFunction::ugm, r10, r12, null, 0, a0.ud(0)), "`send`", "range of registers");
    ILLEGAL("bmg",
            send_impl_t(send_t::make(send_op_t::load, send_address_t::a64, type_t::byte(3))).emit(this, 16, r10, r12),
            "3 elements of 1 bytes");
    FAILS("dg2", status::unimplemented, barrier(2, r10), "named barriers");
    ILLEGAL("bmg", fencewait(), "no fence");
}

static void blocks() {
    ILLEGAL("dg2", load(1, r10, block_2d(D16, 16, 8), A64, r40), "Block2d", "begin with XeHPC");
    ILLEGAL("pvc", load(1, r10, block_2d(D16, 64, 8), A64, r40), "Block2d", "64 bytes wide");
    ILLEGAL("pvc", load(1, r10, block_2d(D16, 16, 0), A64, r40), "Block2d", "1 to 32 lines");
    ILLEGAL("pvc", load(1, r10, block_2d(D16, -16, 8), A64, r40), "Block2d", "width");
    ILLEGAL("pvc", load(1, r10, block_2d(D32 | vnni, 16, 8), A64, r40), "Block2d", "VNNI packs");
    ILLEGAL("pvc", load(1, r10, block_2d(D16 | vnni | transpose, 16, 8), A64, r40), "both transposed and VNNI");
    ILLEGAL("pvc", store(1, block_2d(D16, 16, 16), A64, r40, r10), "Block2d", "at most 8 lines");
}

static void labels() {
    ILLEGAL("pvc", Label nowhere; jmpi(1, nowhere), "jmpi", "never bound");
    ILLEGAL("skl", Label bound; Label unbound; mark(bound); if_(8 | f0[0], bound, unbound), "if (8|M0)", "never bound");
    ILLEGAL("pvc", Label twice; mark(twice); mark(twice), "bound twice");

    Label shared;
    ELFCodeGenerator<HW::Xe2>().mark(shared);
    try {
        ELFCodeGenerator<HW::Xe2>().jmpi(1, shared);
        CHECK(!"a label of another generator was taken");
    } catch (const error &failure) { CHECK(strstr(failure.what(), "another generator")); }
}

static void registers() {
    FAILS("pvc", status::out_of_registers, for (;;) ra().alloc(), "128 of 128 held");
    FAILS("skl", status::out_of_registers, for (;;) ra().allocFlag(), "out of flag registers");
    FAILS("dg2", status::out_of_registers, ra().claim(r0 - r127); emul<int64_t>(8, r10, r12, r14), "needs a temporary");
    ILLEGAL("pvc", ra().allocRange(0), "0 registers");
    ILLEGAL("pvc", ra().claim(r200), "r200 is past the last");
}

static void interfaces() {
    for (const char *name : {"a\"b", "a: b", "a\nb", "", "a b", "\xc3\xa9"}) {
        static const char *current;
        current = name;
        ILLEGAL("bmg", externalName(current), "letters, digits and '_'");
    }
    ILLEGAL("bmg", requireSIMD(8), "SIMD width is 8");
    ILLEGAL("tgllp", requireGRF(256), "256 registers");
    ILLEGAL("dg2", requireSLM(65537), "65537 bytes of SLM");
    ILLEGAL("dg2", requireSLM(size_t(1) << 32), "4294967296");
    ILLEGAL("dg2", requireBarriers(2), "2 barriers");
    FAILS("mtl", status::unimplemented, requireDPAS(), "no systolic array");
    ILLEGAL("bmg", requireWorkgroup(1024); requireGRF(256); finalizeInterface(), "from 1 to 512 work-items");
    ILLEGAL("bmg", requireWalkOrder(0, 0), "walk order");
    ILLEGAL("bmg", finalizeInterface(); requireLocalID(1), "before the interface is finalized");
    ILLEGAL("bmg", nop(); newArgument("late", GlobalPtr), "after the interface was finalized");
    ILLEGAL("bmg", newArgument("a\n", GlobalPtr); newArgument("a\n", LocalPtr), "two arguments named \"a\\n\"");
    ILLEGAL("bmg", for (int i = 0; i < 257; i++) newArgument(std::to_string(i), GlobalPtr); prologue(), "2048 bytes");
    ILLEGAL("bmg", getArgument("missing"), "no argument named \"missing\"");
    ILLEGAL("bmg", newArgument("a", GlobalPtr); getArgumentSurface("a"), "has no surface");
    ILLEGAL("bmg", requireLocalID(1); getLocalID(1), "does not require it");
    ILLEGAL("bmg", getGroupID(3), "dimension 3");
    ILLEGAL("bmg", threadNumber(r10.ud(0)), "does not require it");
}

template <gpu_gen_t hw>
struct sample_t : generator_t<hw> {
    explicit sample_t(bool ends) : generator_t<hw>({nullptr, 0}) {
        this->newArgument("buffer", ExternalArgumentType::GlobalPtr);
        this->newArgument("count", DataType::d);
        this->requireWorkgroup(32);
        if (ends) this->epilogue();
    }
};

static void launches() {
    const engine_t engine, other;
    CHECK(!make_kernel<sample_t>(nullptr, &engine, false));
    LAST_ERROR_HAS("never ends its thread");
    CHECK(!make_kernel<sample_t>(nullptr, nullptr, true));
    LAST_ERROR_HAS("engine is null");

    const auto kernel = make_kernel<sample_t>(nullptr, &engine, true);
    const buffer_t buffer(engine, 64), foreign(other, 64);
    int32_t count = 0;
    const size_t sizes[] = {32, 1, 1}, ragged[] = {40, 1, 1}, none[] = {0, 1, 1};
    const auto launch = [&](ngenrs_arg first, ngenrs_arg second, const size_t *global, const size_t *local) {
        const ngenrs_arg args[] = {first, second};
        return ngenrs_kernel_enqueue(kernel.get(), global, local, args, 2);
    };
    const ngenrs_arg memory = {NGENRS_ARG_BUFFER, buffer.get(), 0}, scalar = {NGENRS_ARG_VALUE, &count, 4};
    OK(launch(memory, scalar, sizes, sizes));
    OK(launch({NGENRS_ARG_BUFFER, nullptr, 0}, scalar, none, sizes));
    INVALID(launch(scalar, scalar, sizes, sizes), "argument 0 of kernel default_kernel is a buffer, but a scalar");
    INVALID(launch(memory, {NGENRS_ARG_VALUE, &count, 2}, sizes, sizes), "a scalar of 4 bytes, but a scalar of 2");
    INVALID(launch(memory, {NGENRS_ARG_VALUE, nullptr, 4}, sizes, sizes), "is null");
    INVALID(launch({NGENRS_ARG_BUFFER, foreign.get(), 0}, scalar, sizes, sizes), "another device");
    INVALID(launch({NGENRS_ARG_DEBUG_MEMORY, &count, 0}, scalar, sizes, sizes), "debug memory");
    INVALID(launch({}, scalar, sizes, sizes), "argument 0 has the kind 0");
    INVALID(launch(memory, scalar, ragged, sizes), "not a multiple");
    INVALID(launch(memory, scalar, ragged, ragged), "requires [32, 1, 1]");
    INVALID(launch(memory, scalar, sizes, nullptr), "local is null");
    INVALID(ngenrs_kernel_enqueue(kernel.get(), sizes, sizes, &memory, 1), "takes 2 arguments, but 1");
    const gemm_call_t call(1, 1, 1, 1, 1, 1);
    INVALID(ngenrs_kernel_launch(kernel.get(), &call, buffer.get(), buffer.get(), buffer.get()),
            "ngenrs_kernel_enqueue");
}

// What only C can get wrong.
static void raw_calls() {
    const ngenrs_xe_operand operands[]
            = {ngenrs_grf(10, NGENRS_UD), ngenrs_immediate(NGENRS_UW, 65536), ngenrs_grf(11, 77), ngenrs_null()};
    const auto op = [](const char *mnemonic, const ngenrs_xe_operand *list, size_t count) {
        const Emitter emitter(usual_target(HW::Xe2));
        return ngenrs_asm_op(emitter.handle(SourceLocation(nullptr, 0)), mnemonic, 16, 0, list, count);
    };
    INVALID(op("move", operands, 2), "no instruction \"move\"");
    INVALID(op(nullptr, operands, 2), "mnemonic is null");
    INVALID(op("add", operands, 2), "`add`: it takes 3 operands, but 2");
    INVALID(op("mov", nullptr, 2), "operands is null");
    INVALID(op("mov", operands, 2), "0x10000, which is no immediate of type UW");
    INVALID(op("mov", operands + 2, 2), "77 is not a known ngenrs_xe_type");
    INVALID(ngenrs_asm_op(ngenrs_asm_at(nullptr, __FILE__, 1), "nop", 0, 0, nullptr, 0), "assembler is null");
    CHECK(ngenrs_asm_argument(nullptr, "a").file == NGENRS_FILE_NONE);

    ngenrs_asm *assembler = nullptr;
    UNSUPPORTED(ngenrs_asm_create(&compute::device_info_t("h100").target(), &assembler), "not an Xe target");
    const double elements[8] = {0, 1, 0.3, 16};
    ngenrs_xe_operand immediate;
    INVALID(ngenrs_vector_immediate(NGENRS_VF, elements, &immediate), "element 2");
}

int main() {
    regions();
    types();
    modifiers();
    messages();
    blocks();
    labels();
    registers();
    interfaces();
    launches();
    raw_calls();
}
