// Threads share one cache and so one kernel, yet each launch keeps its own arguments and each thread its own message.
//
// Usage: threads DEVICE

#include "small_gemm.h"

#include <pthread.h>

enum { THREADS = 4, ROUNDS = 50 };

static ngenrs_device *device;
static ngenrs_cache *cache;

static void *work(void *number) {
    ngenrs_buffer *abc[3];
    small_buffers(device, abc);
    ngenrs_gemm_call call = SMALL_CALL, bad = SMALL_CALL;
    call.alpha = (float)*(int *)number + 2;
    call.beta = 1;
    bad.m = -1 - *(int *)number;
    CHECK(sgemm(cache, bad, abc[0], abc[1], abc[2]) == NGENRS_INVALID_ARGUMENT);

    for (int round = 0; round < ROUNDS; round++)
        OK(sgemm(cache, call, abc[0], abc[1], abc[2]));
    CHECK(small_buffer_is(abc[2], ROUNDS * call.alpha, 1));

    char words[32];
    snprintf(words, sizeof words, "m is %d,", (int)bad.m);
    LAST_ERROR_HAS(words);
    destroy_buffers(abc);
    return NULL;
}

int main(int argc, char **argv) {
    CHECK(argc == 2);
    OK(ngenrs_device_create(argv[1], &device));
    OK(ngenrs_cache_create(device, 4, &cache));

    pthread_t threads[THREADS];
    int numbers[THREADS];
    for (int i = 0; i < THREADS; i++) {
        numbers[i] = i;
        CHECK(!pthread_create(&threads[i], NULL, work, &numbers[i]));
    }
    for (int i = 0; i < THREADS; i++)
        CHECK(!pthread_join(threads[i], NULL));

    size_t kernels;
    OK(ngenrs_cache_kernel_count(cache, &kernels));
    CHECK(kernels == 1);
    ngenrs_cache_destroy(cache);
    ngenrs_device_destroy(device);
    return 0;
}
