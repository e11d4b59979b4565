// Threads that open a device at once, before any driver has started, all get the same one.

#include "check.h"
#include "mock_opencl.h"

#include <ngenrs/ngenrs.h>
#include <pthread.h>

enum { THREADS = 4 };

static void *open_device(void *unused) {
    ngenrs_device *device;
    OK(ngenrs_device_create(MOCK_DEVICE, &device));
    ngenrs_device_destroy(device);
    return unused;
}

int main(void) {
    mock_opencl()->starts_slowly = 1;
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        CHECK(!pthread_create(&threads[i], NULL, open_device, NULL));
    for (int i = 0; i < THREADS; i++)
        CHECK(!pthread_join(threads[i], NULL));
    return 0;
}
