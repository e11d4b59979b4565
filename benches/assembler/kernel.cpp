// The assembler benchmark through C++. With -DPEER the same kernel goes through nGEN.

#ifdef PEER
#include "ngen_elf.hpp"
using namespace ngen;
#else
#include <ngenrs/generator.hpp>
using namespace ngenrs::ngen;
#endif

#include "measure.h"

struct kernel_t : ELFCodeGenerator<HW::Xe2> {
    kernel_t(bool is_mixed, int instructions) {
        newArgument("buffer", ExternalArgumentType::GlobalPtr);
        requireDPAS();
        finalizeInterface();
        setDefaultNoMask();
        setDefaultAutoSWSB();
        prologue();
        const Subregister buffer = getArgument("buffer");
        for (int i = 0; !is_mixed && i < instructions / ARITHMETIC_INSTRUCTIONS; i++)
            arithmetic(i);
        for (int loop = 0; is_mixed && loop < instructions / LOOP_INSTRUCTIONS; loop++) {
            Label top;
            mark(top);
            for (int i = 0; i < STEPS; i++)
                step(i, buffer);
            add<int32_t>(1 | gt | f1[0], r9[0], r9[0], -1);
            jmpi(1 | f1[0], top);
        }
        epilogue();
    }

    void step(int i, const Subregister &buffer) {
        const GRF address(10 + i % 4), loaded(16 + 4 * (i % 4)), sums(64 + 8 * (i % 4));
        add<uint64_t>(1, address, buffer, 256 * i);
        load(1, loaded, D32T(64), A64, address);
        dpas(16, 8, 8, sums.f(), sums.f(), r40.bf(), loaded.bf());
        arithmetic(i);
        store(1, D32T(16), A64, address, r122);
    }

    void arithmetic(int i) {
        const GRF sums(64 + 8 * (i % 4)), x(100 + i % 8), y(110 + i % 8);
        mad<float>(16, x, x, sums, r8[1]);
        mad<float>(16, y, y, x, r8[2]);
        mul<float>(16, x, x, y);
        cmp<float>(16 | lt | f0[0], x, 0.f);
        sel<float>(16 | f0[0], y, x, y);
        mov(16, r120.d(), y.f());
        shl<int32_t>(16, r121, r120, 2);
        and_<uint32_t>(16, r122, r121, r120);
        exp<float>(16, r123, y);
        add<float>(16 | sat, r122, r123, -x);
    }
};

static size_t generate(int is_mixed, int instructions) { return kernel_t(is_mixed, instructions).getBinary().size(); }

int main(int argc, char **argv) { return measure(argc, argv, generate); }
