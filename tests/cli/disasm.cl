// Kernels that make a compiler use most kinds of instruction and operand.
#pragma OPENCL EXTENSION cl_khr_fp16 : enable

__attribute__((noinline)) uint steps(uint n) {
    uint count = 0;
    for (; n > 1; count++) n = n & 1 ? 3 * n + 1 : n / 2;
    return count;
}

kernel void branches(global uint *data, uint limit) {
    uint x = data[get_global_id(0)];
    for (uint i = 0; i < limit; i++) {
        if (x % 7 == 3) continue;
        if (x > data[i]) break;
        x = x & 4 ? steps(x) : rotate(x, i) ^ ~limit;
    }
    data[get_global_id(0)] = x;
}

kernel void numbers(global float4 *floats, global half *halves, global long *longs, global char *bytes) {
    size_t i = get_global_id(0);
    float4 f = floats[i];
    floats[i] = (float4)(fma(-f.x, fabs(f.y), f.z), sqrt(f.x) / f.w, native_sin(f.y), clamp(rint(f.z), 0.0f, 1.0f));
    halves[i] = halves[i + 1] * (half)f.x + (half)1.5f;
    longs[i] = longs[i] * -3 + (longs[i + 1] >> bytes[i]) + mul_hi((int)i, 0x12345678) + 0x123456789a;
    bytes[i] = add_sat(bytes[i + 1], convert_char_sat(f.w)) + popcount(bytes[i + 2]) + clz((int)f.y);
}

kernel void together(global int *data, local int *shared) {
    int own[8], id = get_local_id(0);
    for (int i = 0; i < 8; i++) own[i] = data[id + 64 * i];
    shared[id] = own[data[0] & 7] + intel_sub_group_shuffle(own[1], own[2] & 7);
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    atomic_max(shared, sub_group_reduce_add(shared[id ^ 1]));
    atomic_cmpxchg(data, shared[0], sub_group_any(id > 3));
    vstore4((int4)(own[3], own[5], id, own[0]), id, data + 1024);
}
