// Calls every function of ngenrs.h with valid arguments, and then with each parameter and each field in turn null or
// out of range. No call may crash, hang, panic, leak or write an output as it fails. It links the mock driver.
//
// Usage: every_function DEVICE [FUNCTION]

#include "mock_opencl.h"
#include "valid_arguments.h"

#include <math.h>
#include <signal.h>
#include <unistd.h>

typedef struct {
    const char *name;
    void (*run)(void);
} trial;

typedef enum { POINTER, TEXT, STRUCT_SIZE, ENUMERATION, SIZE, INTEGER, REAL } kind;

// The trial takes the change with this number, of those that its places offer. 0 is none.
static long wanted_change, changes_seen;
static const char *function;
static char description[256];
static int must_be_refused, succeeded, faults;

#define UNTOUCHED ((void *)scratch)
#define HAS_OUTPUT(value) has_output((value) != UNTOUCHED)
#define PLACE(place, kind, is_refused) offer(#place, &(place), sizeof(place), kind, is_refused)

static void fault(const char *what) {
    fprintf(stderr, "%s: %s\n  last error: %.300s\n", description, what, ngenrs_last_error());
    faults++;
}

static int takes(const char *place, const char *value, int is_refused) {
    if (++changes_seen != wanted_change) return 0;
    snprintf(description, sizeof description, "%s with %s = %s", function, place + 2, value);
    must_be_refused = is_refused;
    return 1;
}

static void offer(const char *place, void *at, size_t bytes, kind of, int is_refused) {
// The machine is little-endian, so a narrower place takes the low bytes.
#define TRY(type, value, refused) \
    if (takes(place, #value, refused)) memcpy(at, &(type) {value}, bytes)
    const uint64_t lowest = (uint64_t)1 << (8 * bytes - 1), highest = lowest - 1;
    static char long_text[1 << 17];
    switch (of) {
        case TEXT:
            TRY(const char *, "", 0);
            TRY(const char *, "\xff\"\n: %s", 0);
            TRY(const char *, memset(long_text, 'a', sizeof long_text - 1), 0);
            // fall through
        case POINTER: TRY(void *, NULL, is_refused); break;
        case STRUCT_SIZE:
            TRY(size_t, 0, 1);
            TRY(size_t, sizeof(size_t), 1);
            TRY(size_t, SIZE_MAX, 1);
            break;
        // A count that is merely larger than its array would be the caller's fault.
        case SIZE:
            TRY(size_t, 0, 0);
            TRY(size_t, SIZE_MAX, 0);
            TRY(size_t, lowest, 0);
            break;
        case REAL:
            if (bytes == sizeof(float)) {
                TRY(float, NAN, 0);
                TRY(float, -INFINITY, 0);
            } else TRY(double, NAN, 0);
            break;
        case ENUMERATION:
        case INTEGER:
            is_refused &= of == ENUMERATION;
            TRY(uint64_t, 0, 0);
            TRY(uint64_t, 3, 0);
            TRY(uint64_t, 1 << 10, 0);
            TRY(uint64_t, highest, is_refused);
            TRY(uint64_t, lowest, is_refused);
            TRY(uint64_t, UINT64_MAX, is_refused);
    }
}

static void announce(void) {
    ngenrs_set_last_error(NULL);
    alarm(20);
}

static void judge(ngenrs_status status) {
    succeeded = status == NGENRS_SUCCESS;
    if (status == NGENRS_INTERNAL_ERROR) fault("it panicked");
    else if (!succeeded && !*ngenrs_last_error()) fault("it failed with no message");
    else if (succeeded && must_be_refused) fault("it was not refused");
}

// A function with no status reports through its builder, if it has one that was not made null.
static void judge_builders(void) {
    const ngenrs_status status = ir ? ngenrs_ir_status(ir) : assembler ? ngenrs_asm_status(assembler) : NGENRS_SUCCESS;
    must_be_refused &= (ir || assembler) && !strstr(description, "NULL");
    judge(status);
}

static int has_output(int has_changed) {
    if (has_changed && !succeeded) fault("it failed, but wrote its output");
    return has_changed;
}

// What a builder took must not make it panic later.
static void finish_builders(void) {
    ngenrs_binary *binary = NULL;
    if (assembler) {
        NGENRS_EPILOGUE(assembler);
        if (ngenrs_asm_get_binary(assembler, &binary) == NGENRS_INTERNAL_ERROR) fault("the assembler then panicked");
    } else if (ir && ngenrs_ir_generate(ir, &binary) == NGENRS_INTERNAL_ERROR) fault("the IR then panicked");
    ngenrs_binary_destroy(binary);
    assembler = NULL, ir = NULL;
}

static void stopped(int signal_number) {
    fprintf(stderr, "%s: %s\n", description, signal_number == SIGALRM ? "it hangs" : "it crashed");
    _exit(1);
}

#include "every_function.inc"

int main(int argc, char **argv) {
    CHECK(argc > 1);
    const int signals[] = {SIGALRM, SIGSEGV, SIGBUS, SIGABRT, SIGILL, SIGFPE};
    for (size_t i = 0; i < COUNT(signals); i++)
        signal(signals[i], stopped);
    cl_platform_id platform;
    gpu = last_gpu(&platform);
    context = clCreateContext(NULL, 1, &gpu, NULL, NULL, NULL);
    queue = new_queue(context, gpu, 1);
    memory = clCreateBuffer(context, CL_MEM_READ_WRITE, 4096, NULL, NULL);
    if (strcmp(argv[1], "opencl")) OK(ngenrs_device_create(argv[1], &device));
    else OK(ngenrs_device_from_opencl(context, gpu, queue, &device));

    size_t calls = 0, never_succeed = 0;
    for (const trial *it = TRIALS; it < TRIALS + COUNT(TRIALS); it++) {
        if (argc > 2 && strcmp(argv[2], it->name)) continue;
        for (wanted_change = 0; wanted_change <= changes_seen; wanted_change++, calls++) {
            snprintf(description, sizeof description, "%s", function = it->name);
            changes_seen = must_be_refused = 0;
            it->run();
            if (!wanted_change && !succeeded) {
                printf("%s has no valid call here: %s\n", function, ngenrs_last_error());
                never_succeed++;
            }
            if (!faults || succeeded) finish_builders();
            assembler = NULL, ir = NULL;
            while (made_count--)
                made[made_count].destroy(made[made_count].handle);
            made_count = 0;
        }
    }
    ngenrs_device_destroy(device);
    CL(clReleaseMemObject(memory) | clReleaseCommandQueue(queue) | clReleaseContext(context));
    printf("%zu calls of %zu functions, of which %zu had no valid call\n", calls, COUNT(TRIALS), never_succeed);
    // A call that always fails early would hide what its later arguments can do.
    CHECK(!faults && !mock_opencl()->references && never_succeed <= COUNT(TRIALS) / 12);
    return 0;
}
