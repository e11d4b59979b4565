// The tests' assertions, for C and C++. The first that fails ends the program.

#ifndef NGENRS_TESTS_CHECK_H
#define NGENRS_TESTS_CHECK_H

#include <ngenrs/ngenrs.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static inline void check_at(int holds, const char *claim, const char *file, int line) {
    if (holds) return;
    fprintf(stderr, "%s:%d: failed: %s\n  last error: %s\n", file, line, claim, ngenrs_last_error());
    exit(1);
}

#define CHECK(claim) check_at((claim) ? 1 : 0, #claim, __FILE__, __LINE__)
#define OK(call) CHECK((call) == NGENRS_SUCCESS)
#define LAST_ERROR_HAS(words) CHECK(strstr(ngenrs_last_error(), words))

// The call must give this status, and a message with these words in it.
#define REFUSED(call, status, words) \
    do { \
        CHECK((call) == (status)); \
        LAST_ERROR_HAS(words); \
    } while (0)
#define INVALID(call, words) REFUSED(call, NGENRS_INVALID_ARGUMENT, words)
#define UNSUPPORTED(call, words) REFUSED(call, NGENRS_UNSUPPORTED, words)

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

#endif
