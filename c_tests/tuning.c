// Tunes a GEMM, resumes, and has a cache use the file. The arguments are the device and the file.

#include "small_gemm.h"

int main(int argc, char **argv) {
    CHECK(argc == 3);
    const char *file = argv[2];
    remove(file);
    ngenrs_device *device, *other;
    OK(ngenrs_device_create(argv[1], &device));
    OK(ngenrs_device_create("sim:gen9", &other));
    ngenrs_buffer *abc[3];
    small_buffers(device, abc);
    ngenrs_cache *cache;
    OK(ngenrs_cache_create(device, 8, &cache));
    INVALID(ngenrs_cache_load_tuning(cache, file), "does not exist");

    // With beta, every launch changes C, so the trial must put it back each time and at its end.
    ngenrs_gemm_call call = SMALL_CALL;
    call.beta = 2;
    ngenrs_tuning *tuning;
    ngenrs_tuning_result first = {.struct_size = sizeof first}, again = first;
    OK(ngenrs_tuning_open(device, file, &tuning));
    OK(ngenrs_tuning_tune(tuning, &SMALL_PROBLEM, &call, abc[0], abc[1], abc[2], 3, &first));
    CHECK(first.timed == 3 && first.wrong == 0 && first.is_checked);
    CHECK(0 < first.time_ns && first.time_ns <= first.default_time_ns);
    CHECK(small_buffer_is(abc[2], 0, 1));
    ngenrs_tuning_destroy(tuning);

    size_t count;
    OK(ngenrs_tuning_open(device, file, &tuning));
    OK(ngenrs_tuning_tune(tuning, &SMALL_PROBLEM, &call, abc[0], abc[1], abc[2], 0, &again));
    OK(ngenrs_tuning_count(tuning, &count));
    CHECK(again.timed == 0 && again.time_ns == first.time_ns && count == 1);

    ngenrs_gemm_problem problem = SMALL_PROBLEM;
    problem.beta = NGENRS_SCALAR_VARIABLE;
    ngenrs_gemm_desc *desc;
    OK(ngenrs_tuning_find(tuning, &problem, &call, &desc));
    CHECK(desc);
    ngenrs_gemm_desc_destroy(desc);
    OK(ngenrs_tuning_find(tuning, &SMALL_PROBLEM, &SMALL_CALL, &desc));
    CHECK(!desc);

    OK(ngenrs_cache_load_tuning(cache, file));
    OK(sgemm(cache, call, abc[0], abc[1], abc[2]));
    CHECK(small_buffer_is(abc[2], 1, 2));

    call.lda = 1;
    INVALID(ngenrs_tuning_tune(tuning, &SMALL_PROBLEM, &call, abc[0], abc[1], abc[2], 0, NULL), "lda");
    INVALID(ngenrs_tuning_tune(NULL, &SMALL_PROBLEM, &call, abc[0], abc[1], abc[2], 0, NULL), "tuning");
    ngenrs_tuning_destroy(tuning);
    INVALID(ngenrs_tuning_open(other, file, &tuning), "is for another device");

    ngenrs_cache_destroy(cache);
    destroy_buffers(abc);
    ngenrs_device_destroy(other);
    ngenrs_device_destroy(device);
    return remove(file);
}
