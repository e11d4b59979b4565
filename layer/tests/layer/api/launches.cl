// Kernels that report how they were launched.

// Eight values for each dimension of each work-item.
kernel void geometry(global uint8 *out) {
    for (uint d = 0; d < 3; d++)
        out[3 * get_global_linear_id() + d] = (uint8)(get_global_id(d), get_local_id(d), get_group_id(d),
            get_local_size(d), get_enqueued_local_size(d), get_num_groups(d), get_global_size(d), get_work_dim());
}

typedef struct {
    char tag;
    long wide;
    short list[5];
} Record;

kernel void arguments(global long *out, char byte, Record record, float4 vector, global int *unused,
        constant int *table, global int *absent, ushort word) {
    const long all[] = {byte, record.tag, record.wide, record.list[word], vector.x, vector.w, table[word], absent == 0};
    vstore8(vload8(0, all), 0, out);
}

// Fills three kinds of local memory, which must not overlap, and reads them backwards.
kernel void locals(global uint *out, local uchar *bytes, local uint4 *vectors) {
    local uint fixed[40];
    const uint id = get_local_id(0), other = get_local_size(0) - 1 - id;
    fixed[id] = id << 8;
    bytes[id] = id;
    vectors[id] = (uint4)(id << 16);
    barrier(CLK_LOCAL_MEM_FENCE);
    out[get_global_id(0)] = fixed[other] | bytes[other] | vectors[other].w;
}
