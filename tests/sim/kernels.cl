// Every kernel takes the same arguments: its results, its inputs, and a number.
#define KERNEL(name) kernel void name(global uint *out, global const uint *in, uint n)

KERNEL(ids) {
    const size_t x = get_global_id(0), y = get_global_id(1), z = get_global_id(2);
    out[get_global_linear_id()] = x | y << 8 | z << 16 | get_local_size(0) << 24;
}

// Divergent loops of integer arithmetic.
KERNEL(collatz) {
    uint value = in[get_global_id(0)] % n + 1, steps = 0;
    for (; value != 1; steps++) value = value % 2 ? 3 * value + 1 : value / 2;
    out[get_global_id(0)] = steps;
}

KERNEL(scan) {
    local uint sums[64];
    const uint id = get_local_id(0);
    sums[id] = in[get_global_id(0)];
    for (uint step = 1; step < 64; step *= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        const uint before = id >= step ? sums[id - step] : 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        sums[id] += before;
    }
    out[get_global_id(0)] = sums[id];
}

KERNEL(divide) {
    const ulong wide = upsample(in[get_global_id(0)], n);
    out[get_global_id(0)] = wide / (in[get_global_id(0) ^ 1] | 1) + wide % 1000003;
}

KERNEL(functions) {
    const float x = in[get_global_id(0)] % n * 0.01f;
    out[get_global_id(0)] = as_uint(tanh(x) + log1p(x) * cos(x) + pow(x, 1.3f) + erf(x) + atan(x) / (x + 1));
}

// Each work-group waits for the one after it, so none ends until all have started. The last waits for `out[n]`.
KERNEL(relay) {
    const uint group = get_group_id(0);
    if (get_local_id(0) == 0) {
        uint value;
        do value = atomic_add(out + min(group + 1, n), 0); while (value == 0);
        atomic_xchg(out + group, value + 1);
    }
}

#ifdef cl_intel_subgroup_2d_block_io
// A 16 x 32 tile of A x B for each sub-group, where A and B are the same n x n matrix of bf16.
__attribute__((intel_reqd_sub_group_size(16))) KERNEL(product) {
    const int row = get_global_id(1) * 16, column = get_global_id(0) / 16 * 32;
    float8 sums[2][2] = {};
    for (int k = 0; k < n; k += 16) {
        short8 a[2];
        int8 b[2];
        intel_sub_group_2d_block_read_16b_16r16x1c((global void *)in, 2 * n, n, 2 * n, (int2)(k, row), (private ushort *)a);
        intel_sub_group_2d_block_read_transform_16b_16r16x2c((global void *)in, 2 * n, n, 2 * n, (int2)(column, k), (private uint *)b);
        for (int i = 0; i < 2; i++)
            for (int j = 0; j < 2; j++) sums[i][j] = intel_sub_group_bf16_bf16_matrix_mad_k16(a[i], b[j], sums[i][j]);
    }
    for (int i = 0; i < 2; i++)
        for (int j = 0; j < 2; j++)
            intel_sub_group_2d_block_write_32b_8r16x1c(out, 4 * n, n, 4 * n, (int2)(column + 16 * j, row + 8 * i), (private uint *)&sums[i][j]);
}
#endif

#ifdef ON_cri
// 8 x 16 x 64 of e2m1. Lines of eight words are the rows of A from 0 and the columns of B from 16; their scales follow.
__attribute__((intel_reqd_sub_group_size(16))) KERNEL(scaled) {
    const uint lane = get_global_id(0);
    short8 a;
    for (int m = 0; m < 8; m++) a[m] = ((global const short *)in)[16 * m + lane];
    const uchar2 rows = as_uchar4(in[256 + lane]).xy % (uchar)4 + (uchar)127;
    const uchar2 columns = as_uchar4(in[272 + lane]).xy % (uchar)4 + (uchar)127;
    const int8 b = as_int8(vload8(16 + lane, in));
    vstore8(as_uint8(intel_sub_group_e2m1_e2m1_scaled_matrix_mad_k64(a, b, (float8)1, rows, columns)), lane, out);
}
#endif
