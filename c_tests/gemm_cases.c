// Seeded GEMMs through ngenrs_gemm, against a reference. Every 56 cases cover each pair of input types in each layout.
//
// Usage: gemm_cases DEVICE COUNT [SEED [LARGEST_SIZE [TYPE_OF_A...]]], where DEVICE may be "best".

#include "check.h"
#include "elements.h"

enum { GUARD_BYTES = 192, POISON = 0xff };

static uint64_t state;

// SplitMix64.
static uint64_t below(uint64_t limit) {
    uint64_t x = state += 0x9e3779b97f4a7c15;
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
    x = (x ^ x >> 27) * 0x94d049bb133111eb;
    return (x ^ x >> 31) % limit;
}
#define PICK(array) (array)[below(COUNT(array))]

typedef struct {
    const element *type;
    int is_row_major;
    int64_t rows, cols, offset, ld;
    // The buffer. What is no element holds POISON, which is a NaN in every float type.
    size_t bytes;
    unsigned char *memory;
    // Dense and row-major.
    double *values;
    ngenrs_buffer *buffer;
} matrix;

typedef struct {
    matrix a, b, c;
    float alpha, beta;
    // Whether the inputs are such that no sum is rounded, in any order.
    int is_exact;
} gemm_case;

static size_t place(const matrix *x, int64_t row, int64_t col) {
    return (size_t)((x->offset + (x->is_row_major ? row * x->ld + col : col * x->ld + row)) * x->type->bytes);
}

static int64_t random_size(int64_t largest) {
    const uint64_t kind = below(16), blocks = (uint64_t)largest / 16 + 1;
    if (kind < 2) return below(3) > 0;
    if (kind < 5) return 2 + (int64_t)below(30);
    if (kind < 10) return 16 * (1 + (int64_t)below(blocks)) + (kind == 9 ? (int64_t)below(3) - 1 : 0);
    return 1 + (int64_t)below((uint64_t)largest);
}

static double random_value(const element *type, int is_exact) {
    if (type->bytes == 1) return type->lowest + (double)below(256);
    if (!type->fraction_bits) return (double)below(1 << 26) - (1 << 25);
    return is_exact ? ((double)below(33) - 16) / 4 : round_to(type, ldexp((double)below(1 << 26), -24) - 2);
}

// Blocks and TMA need aligned rows, so those must be as common as odd ones.
static void lay_out(matrix *x, int is_aligned, size_t guard_bytes) {
    const int64_t length = x->is_row_major ? x->cols : x->rows, line = 64 / x->type->bytes;
    if (is_aligned) {
        x->ld = (length + line - 1) / line * line + line / 4 * (int64_t)below(3);
        x->offset = line * (int64_t)below(4);
    } else {
        x->ld = length + (below(2) ? 0 : (int64_t)below(10));
        x->offset = below(4) ? (int64_t)below(70) : 0;
    }
    const int is_empty = !x->rows || !x->cols;
    x->bytes = (is_empty ? 0 : place(x, x->rows - 1, x->cols - 1) + (size_t)x->type->bytes) + guard_bytes;
}

// A matrix that the kernel must not read stays poisoned.
static void fill(const ngenrs_device *device, matrix *x, int is_read, int is_exact) {
    x->memory = malloc(x->bytes + 1);
    x->values = calloc((size_t)(x->rows * x->cols) + 1, sizeof(double));
    CHECK(x->memory && x->values);
    memset(x->memory, POISON, x->bytes);
    for (int64_t i = 0; is_read && i < x->rows * x->cols; i++) {
        x->values[i] = random_value(x->type, is_exact);
        store(x->type, x->values[i], x->memory + place(x, i / x->cols, i % x->cols));
    }
    OK(ngenrs_buffer_create(device, x->bytes, &x->buffer));
    OK(ngenrs_buffer_write(x->buffer, 0, x->bytes, x->memory));
}

static gemm_case make_case(const ngenrs_device *device, const element *const inputs[2], int layout, int64_t largest) {
    static const element *const outputs[] = {&F32, &F16, &BF16, &S32, &S8, &U8};
    // Powers of two, so that a product is exact whether or not it is fused.
    static const float alphas[] = {1, 1, 1, 1, 1, 0, -1, 0.5f, 2, 0x1p-10f}, betas[] = {0, 0, 0, 0, 1, 1, -0.5f, 2};

    const element *usual = !inputs[0]->fraction_bits ? &S32 : below(2) ? &F32 : inputs[0];
    const element *output = below(3) ? usual : PICK(outputs);
    const int64_t m = random_size(largest), n = random_size(largest), k = random_size(2 * largest);
    gemm_case g = {
            .a = {.type = inputs[0], .is_row_major = layout & 1, .rows = m, .cols = k},
            .b = {.type = inputs[1], .is_row_major = layout >> 1 & 1, .rows = k, .cols = n},
            .c = {.type = output, .is_row_major = layout >> 2, .rows = m, .cols = n},
    };
    g.alpha = PICK(alphas);
    g.beta = PICK(betas);
    g.is_exact = !inputs[0]->fraction_bits || below(2);

    const uint64_t all_aligned = below(2);
    lay_out(&g.a, all_aligned || !below(3), 0);
    lay_out(&g.b, all_aligned || !below(3), 0);
    lay_out(&g.c, below(4) < 1 + 2 * all_aligned, GUARD_BYTES);
    fill(device, &g.a, g.alpha != 0, g.is_exact);
    fill(device, &g.b, g.alpha != 0, g.is_exact);
    fill(device, &g.c, g.beta != 0, g.is_exact);
    return g;
}

static ngenrs_status launch(const ngenrs_cache *cache, const gemm_case *g) {
    const matrix *a = &g->a, *b = &g->b, *c = &g->c;
    return ngenrs_gemm(cache, c->is_row_major ? NGENRS_ROW_MAJOR : NGENRS_COL_MAJOR,
            a->is_row_major == c->is_row_major ? NGENRS_NO_TRANS : NGENRS_TRANS,
            b->is_row_major == c->is_row_major ? NGENRS_NO_TRANS : NGENRS_TRANS, c->rows, c->cols, a->cols, g->alpha,
            a->buffer, a->type->code, a->offset, a->ld, b->buffer, b->type->code, b->offset, b->ld, g->beta, c->buffer,
            c->type->code, c->offset, c->ld);
}

// The least and the greatest right value of one element, before it is rounded to C's type.
static void bounds(const gemm_case *g, int64_t row, int64_t col, double *low, double *high) {
    const int64_t n = g->c.cols, k = g->a.cols;
    const double old = g->c.values[row * n + col];
    double sum = 0, magnitude = 0;
    for (int64_t i = 0; i < k; i++) {
        const double term = g->a.values[row * k + i] * g->b.values[i * n + col];
        sum += term;
        magnitude += fabs(term);
    }
    const int is_unscaled = (g->alpha == 0 || g->alpha == 1) && (g->beta == 0 || g->beta == 1);
    if (!g->a.type->fraction_bits && g->c.type == &S32 && is_unscaled) {
        *low = *high = sum + old;
        return;
    }
    const double error = g->is_exact ? 0 : (double)(k + 1) * 0x1p-23 * magnitude * fabs(g->alpha);
    const double value = g->alpha * round_to(&F32, sum) + g->beta * round_to(&F32, old);
    *low = round_to(&F32, value - error);
    *high = round_to(&F32, value + error);
}

static int is_right(gemm_case *g) {
    matrix *c = &g->c;
    OK(ngenrs_buffer_read(c->buffer, 0, c->bytes, c->memory));
    for (int64_t i = 0; i < c->rows * c->cols; i++) {
        const int64_t row = i / c->cols, col = i % c->cols;
        double low, high;
        bounds(g, row, col, &low, &high);
        const double got = load(c->type, c->memory + place(c, row, col));
        if (!(round_to(c->type, low) <= got && got <= round_to(c->type, high))) {
            printf("C[%ld][%ld] is %.10g, not from %.10g to %.10g\n", (long)row, (long)col, got, low, high);
            return 0;
        }
        memset(c->memory + place(c, row, col), POISON, (size_t)c->type->bytes);
    }
    for (size_t i = 0; i < c->bytes; i++) {
        if (c->memory[i] != POISON) {
            printf("byte %zu of C's buffer is outside C, but it was written\n", i);
            return 0;
        }
    }
    return 1;
}

static int run_case(const ngenrs_cache *cache, gemm_case *g, long index) {
    const ngenrs_status status = launch(cache, g);
    if (status != NGENRS_SUCCESS) printf("status %u: %s\n", status, ngenrs_last_error());
    const int passed = status == NGENRS_SUCCESS && is_right(g);
    if (!passed) printf("  in case %ld, with alpha %g and beta %g\n", index, g->alpha, g->beta);
    matrix *const operands[] = {&g->a, &g->b, &g->c};
    for (int i = 0; i < 3; i++) {
        matrix *x = operands[i];
        if (!passed)
            printf("  %c: %s %ld x %ld, %s-major, ld %ld, offset %ld\n", 'A' + i, x->type->name, (long)x->rows,
                    (long)x->cols, x->is_row_major ? "row" : "column", (long)x->ld, (long)x->offset);
        ngenrs_buffer_destroy(x->buffer);
        free(x->memory);
        free(x->values);
    }
    return passed;
}

int main(int argc, char **argv) {
    static const element *const inputs[][2]
            = {{&F16, &F16}, {&BF16, &BF16}, {&F32, &F32}, {&S8, &S8}, {&S8, &U8}, {&U8, &S8}, {&U8, &U8}};
    const long count = argc > 2 ? atol(argv[2]) : 0, seed = argc > 3 ? atol(argv[3]) : 1;
    const long largest = argc > 4 ? atol(argv[4]) : 144;
    if (count < 1 || largest < 1) {
        fprintf(stderr, "usage: gemm_cases DEVICE COUNT [SEED [LARGEST_SIZE [TYPE_OF_A...]]]\n");
        return 2;
    }

    ngenrs_device *device;
    ngenrs_cache *cache;
    ngenrs_device_info info = {.struct_size = sizeof info};
    OK(strcmp(argv[1], "best") ? ngenrs_device_create(argv[1], &device) : ngenrs_device_create_best(&device));
    OK(ngenrs_device_get_info(device, &info));
    OK(ngenrs_cache_create(device, 256, &cache));

    long run = 0, passed = 0;
    for (long index = 0; index < count; index++) {
        const element *const *types = inputs[(size_t)index % COUNT(inputs)];
        int is_wanted = argc <= 5;
        for (int i = 5; i < argc; i++)
            is_wanted |= !strcmp(argv[i], types[0]->name);
        if (!is_wanted) continue;
        state = (uint64_t)seed << 32 | (uint64_t)index;
        gemm_case g = make_case(device, types, (int)(index % 8), largest);
        passed += run_case(cache, &g, index);
        run++;
    }
    printf("%ld of %ld cases passed on %s, with seed %ld\n", passed, run, info.name, seed);
    ngenrs_cache_destroy(cache);
    ngenrs_device_destroy(device);
    return run > 0 && passed == run ? 0 : 1;
}
