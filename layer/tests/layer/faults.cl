// Kernels that break one rule each, on the line that names it. They run as one work-group of 64 items on 64 values.

kernel void past_the_end(global uint *data) {
    data[get_global_id(0) + 1] = 1; // out of bounds
}

kernel void before_the_start(global uint *data) {
    volatile global uint *item = data + get_global_id(0);
    *item = item[-1]; // out of bounds
}

kernel void past_local_memory(global uint *data) {
    volatile local uint shared[64];
    shared[get_local_id(0) + data[0] + 10000] = 1; // out of bounds
}

kernel void no_barrier(global uint *data) {
    volatile local uint shared[64];
    const uint id = get_local_id(0);
    shared[id] = id; data[id] = shared[63 - id]; // race
}

kernel void half_at_the_barrier(global uint *data) {
    if (get_local_id(0) < 32) {
        data[get_local_id(0)] = 1;
        barrier(CLK_GLOBAL_MEM_FENCE); // barrier
    }
}

kernel void endless(volatile global uint *data) {
    while (data[get_global_id(0)] == 0) {} // step limit
}

kernel void sound(global uint *data) {
    data[get_global_id(0)] = 5;
}
