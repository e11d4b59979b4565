// Draws as many kinds of instruction from Intel's compiler as OpenCL C can. The results mean nothing.
#pragma OPENCL EXTENSION cl_khr_fp16 : enable

#define KERNEL __attribute__((intel_reqd_sub_group_size(SIMD))) kernel void

#define CONVERT(T, a, out) \
    out[i] = (T)(convert_char_sat(a) + convert_uchar(a)) + (T)(convert_short_sat_rte(a) ^ convert_ushort(a)); \
    out[i + 64] = (T)convert_int_sat(a) + (T)convert_ulong(a) + (T)(convert_float(a) * 3) + (T)(convert_half(a) + 1);

#define INTEGERS(T) \
    KERNEL integers_##T(global T *p, global T##4 *v, T s, int n) { \
        size_t i = get_global_id(0); \
        T a = p[i], b = p[i + n], c = p[n]; \
        T r = a * b + c, t = mad_sat(a, b, s) ^ mul_hi(a, b) ^ hadd(a, c) ^ rotate(a, b); \
        r += add_sat(a, b) - sub_sat(b, s) + abs_diff(a, b) + clz(a) + popcount(b) + (T)(c * s); \
        r ^= (a >> b) | (b << 3) | (~a & t) | min(a, b) | (a > c ? t : s) | bitselect(a, b, c); \
        for (int k = 0; k < n && r != b; k++) r += a / (T)(b + k) + c % s; \
        v[i] = v[i].wzyx * (T##4)(r, t, a, s) + v[n].yyxx; \
        CONVERT(T, r, p) \
    }

#define FLOATS(T) \
    KERNEL floats_##T(global T *p, global T##4 *v, T s, int n) { \
        size_t i = get_global_id(0); \
        T a = p[i], b = p[i + n], c = p[n]; \
        T r = fma(a, b, c) + mad(c, s, c) - fabs(a) * s + a / b + sqrt(a) + rsqrt(c); \
        r += floor(a) + ceil(b) + rint(r) + trunc(a) + fmin(a, b) + clamp(r, (T)0, (T)1) + mix(a, b, s); \
        if (r > b) r = exp2(r) + log2(a) + (T)native_sin((float)b) + (T)native_powr((float)a, (float)b); \
        v[i] = select(v[i].wzyx * r, v[n], isless(v[i], v[n])) + dot(v[i], v[n]); \
        CONVERT(T, r, p) \
    }

INTEGERS(char) INTEGERS(uchar) INTEGERS(short) INTEGERS(ushort) INTEGERS(int) INTEGERS(uint) INTEGERS(long)
FLOATS(half) FLOATS(float)
#ifdef cl_khr_fp64
FLOATS(double)
#endif

__attribute__((noinline)) int twice(int x, int n) { return x > n ? 2 * x : x - n; }

KERNEL sharing(global int *p, global float *f, global uchar *bytes, int n) {
    local int shared[256];
    int i = get_local_id(0), table[8];
    for (int k = 0; k < 8; k++) table[k] = p[k * n + i];
    shared[i] = table[p[i] & 7] + table[n & 7] + intel_sub_group_shuffle(p[i], p[i + 1]);
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    atomic_add(p, atomic_cmpxchg(shared + n, i, n) + sub_group_scan_inclusive_add(shared[i ^ 1]));
    f[i] = sub_group_reduce_max(f[i]) + intel_sub_group_shuffle_down(f[i], f[n], 3) + sub_group_broadcast(f[i], n);
    if (sub_group_any(p[i] > n) && !sub_group_all(f[i] > 0)) p[i] = twice(i, n);
    uchar8 packed = vload8(i, bytes);
    vstore8(packed.s76543210 + convert_uchar8_sat(vload8(i, f)), i, bytes);
    vstore_half8(convert_float8(packed), i, (global half *)f);
    intel_sub_group_block_write2((global uint *)p, intel_sub_group_block_read2((global uint *)f));
}
