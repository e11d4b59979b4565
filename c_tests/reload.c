// Opens the library, multiplies, and closes it, 1,000 times. Each round's thread ends only after the close, with a
// message still in its keeping, and the simulator's threads are alive throughout.
//
// Usage: reload LIBRARY

#include <ngenrs/ngenrs.h>

#include <dirent.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum { ROUNDS = 1000, SIZE = 2 };

// check.h would link the library.
#define CHECK(claim) ((claim) ? (void)0 : (fprintf(stderr, "line %d: failed: %s\n", __LINE__, #claim), exit(1)))
#define CALL(name) (__extension__(__typeof__(name) *) dlsym(library, #name))

static void *round_with(void *path) {
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    CHECK(library);
    float a[SIZE * SIZE] = {1, 2, 3, 4}, c[SIZE * SIZE] = {0};
    ngenrs_device *device;
    ngenrs_cache *cache;
    ngenrs_buffer *in, *out;
    CHECK(CALL(ngenrs_device_create)("none", &device) == NGENRS_INVALID_ARGUMENT);
    CHECK(!CALL(ngenrs_device_create)("sim:xe2", &device));
    CHECK(!CALL(ngenrs_cache_create)(device, 2, &cache));
    CHECK(!CALL(ngenrs_buffer_from_host)(device, a, sizeof a, &in));
    CHECK(!CALL(ngenrs_buffer_from_host)(device, c, sizeof c, &out));
    CHECK(!CALL(ngenrs_gemm)(cache, NGENRS_ROW_MAJOR, NGENRS_NO_TRANS, NGENRS_NO_TRANS, SIZE, SIZE, SIZE, 1, in,
            NGENRS_TYPE_F32, 0, SIZE, in, NGENRS_TYPE_F32, 0, SIZE, 0, out, NGENRS_TYPE_F32, 0, SIZE));
    CHECK(c[0] == 7 && c[3] == 22);
    CALL(ngenrs_buffer_destroy)(in);
    CALL(ngenrs_buffer_destroy)(out);
    CALL(ngenrs_cache_destroy)(cache);
    CALL(ngenrs_device_destroy)(device);
    CHECK(!dlclose(library));
    return NULL;
}

static int entries_of(const char *path) {
    int count = 0;
    DIR *folder = opendir(path);
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

int main(int argc, char **argv) {
    CHECK(argc == 2);
    int threads = 0, files = 0;
    for (int round = 0; round < ROUNDS; round++) {
        pthread_t thread;
        CHECK(!pthread_create(&thread, NULL, round_with, argv[1]) && !pthread_join(thread, NULL));
        if (!round) threads = entries_of("/proc/self/task"), files = entries_of("/proc/self/fd");
    }
    // The last round's thread may still be listed.
    CHECK(entries_of("/proc/self/task") <= threads + 1 && entries_of("/proc/self/fd") == files);
    return 0;
}
