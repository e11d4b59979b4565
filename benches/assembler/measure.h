// What the C and C++ sides of the assembler benchmark share with main.rs: the kernel's shape, and how it is timed.

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

// A step has 10 instructions of arithmetic. The kernel "arithmetic" is a straight line of them. In "mixed" each step
// also has an address, a load, a DPAS and a store, and every seven are a loop with a count and a jump.
enum { ARITHMETIC_INSTRUCTIONS = 10, STEPS = 7, LOOP_INSTRUCTIONS = 14 * STEPS + 2 };

static double seconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

// For the kernel named first and each size after it, prints the best rate of the runs in half a second, in millions a
// second.
static int measure(int argc, char **argv, size_t (*generate)(int is_mixed, int instructions)) {
    for (int i = 2; i < argc; i++) {
        const int instructions = atoi(argv[i]);
        double best = 1e9;
        for (const double start = seconds_now(); seconds_now() - start < 0.5;) {
            const double before = seconds_now();
            if (generate(!strcmp(argv[1], "mixed"), instructions) < 16 * (size_t)instructions) return 1;
            const double taken = seconds_now() - before;
            if (taken < best) best = taken;
        }
        printf("%10.2f", instructions / best / 1e6);
    }
    puts("");
    return 0;
}
