// 32 threads make, launch and drop kernels: new ones, ones from blobs, and ones that a small cache keeps evicting.
// Memory must stay flat.
//
// Usage: soak DEVICE KERNELS

#include "small_gemm.h"

#include <malloc.h>
#include <pthread.h>

enum { THREADS = 32, STRATEGIES = 24, PHASES = 10, SLACK_BYTES = 256 << 10 };

static ngenrs_device *device;
static ngenrs_cache *cache;
static ngenrs_gemm_desc *descs[STRATEGIES];
static long rounds_in_a_phase;
static int computes;
static pthread_barrier_t between_phases;

static ngenrs_kernel *reloaded(ngenrs_kernel *original) {
    ngenrs_blob *written, *opened;
    ngenrs_kernel *kernel;
    const uint8_t *data;
    size_t size;
    OK(ngenrs_blob_create(&written));
    OK(ngenrs_blob_add_kernel(written, original));
    OK(ngenrs_blob_bytes(written, &data, &size));
    OK(ngenrs_blob_open(data, size, &opened));
    OK(ngenrs_blob_kernel(opened, 0, device, NULL, NULL, &kernel));
    ngenrs_blob_destroy(written);
    ngenrs_blob_destroy(opened);
    ngenrs_kernel_destroy(original);
    return kernel;
}

static void *work(void *seed) {
    unsigned state = (unsigned)(uintptr_t)seed;
    ngenrs_buffer *abc[3];
    small_buffers(device, abc);
    const small_gemm g = small_inputs();
    ngenrs_gemm_call call = SMALL_CALL;
    call.m = call.n = 1;
    float sum = 0, result;
    for (int i = 0; i < K; i++)
        sum += g.a[i] * g.b[i * N];

    for (int phase = 0; phase < PHASES; phase++) {
        for (long round = 0; round < rounds_in_a_phase; round++) {
            ngenrs_kernel *kernel;
            const int way = rand_r(&state) % 8;
            OK(ngenrs_make_kernel(device, descs[rand_r(&state) % STRATEGIES], way ? cache : NULL, &kernel));
            if (way == 1) kernel = reloaded(kernel);
            call.alpha = (float)(rand_r(&state) % 1000);
            OK(ngenrs_kernel_launch(kernel, &call, abc[0], abc[1], abc[2]));
            ngenrs_kernel_destroy(kernel);
            OK(ngenrs_buffer_read(abc[2], 0, sizeof result, &result));
            CHECK(!computes || result == call.alpha * sum);
        }
        pthread_barrier_wait(&between_phases);
        pthread_barrier_wait(&between_phases);
    }
    destroy_buffers(abc);
    return NULL;
}

static long bytes_in_use(void) {
#ifdef __SANITIZE_ADDRESS__
    size_t __sanitizer_get_current_allocated_bytes(void);
    return (long)__sanitizer_get_current_allocated_bytes();
#else
    const struct mallinfo2 heap = mallinfo2();
    return (long)(heap.uordblks + heap.hblkhd);
#endif
}

static long resident_kilobytes(void) {
    long pages;
    FILE *file = fopen("/proc/self/statm", "r");
    CHECK(file && fscanf(file, "%*d %ld", &pages) == 1 && !fclose(file));
    return 4 * pages;
}

int main(int argc, char **argv) {
    CHECK(argc == 3);
    computes = !strncmp(argv[1], "sim:", 4);
    rounds_in_a_phase = (atol(argv[2]) + THREADS * PHASES - 1) / (THREADS * PHASES);
    OK(ngenrs_device_create(argv[1], &device));
    OK(ngenrs_cache_create(device, STRATEGIES * 3 / 4, &cache));
    const ngenrs_target target = target_of(device);
    for (int i = 0; i < STRATEGIES; i++) {
        char strategy[80];
        snprintf(strategy, sizeof strategy, "direct tile=1x16x8 band=%d prefetch=%d %s", 1 << i % 6, i / 6,
                i % 8 ? "" : "persistent=2 split=2");
        descs[i] = small_desc(&target, strategy);
    }

    pthread_t threads[THREADS];
    CHECK(!pthread_barrier_init(&between_phases, NULL, THREADS + 1));
    for (uintptr_t i = 0; i < THREADS; i++)
        CHECK(!pthread_create(&threads[i], NULL, work, (void *)i));
    long used[PHASES];
    for (int phase = 0; phase < PHASES; phase++) {
        pthread_barrier_wait(&between_phases);
        used[phase] = bytes_in_use();
        printf("%7ld kernels: %ld bytes in use, %ld KB resident\n", (phase + 1) * rounds_in_a_phase * THREADS,
                used[phase], resident_kilobytes());
        pthread_barrier_wait(&between_phases);
    }
    for (int i = 0; i < THREADS; i++)
        CHECK(!pthread_join(threads[i], NULL));
    // The first phases fill the cache and the threads' own buffers. The slack is for which kernels the cache holds.
    CHECK(used[PHASES - 1] <= used[PHASES / 2 - 1] + SLACK_BYTES);

    for (int i = 0; i < STRATEGIES; i++)
        ngenrs_gemm_desc_destroy(descs[i]);
    ngenrs_cache_destroy(cache);
    ngenrs_device_destroy(device);
    return 0;
}
