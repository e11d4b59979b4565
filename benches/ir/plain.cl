// The examples in plain OpenCL C: a work-item for each result. As in the examples, sizes are known when compiling.

#ifdef REORDER
kernel void plain_reorder(global const float *restrict src, global half *restrict dst) {
    const int row = get_global_id(0), col = get_global_id(1);
    vstore_half(src[row * COLS + col], col * ROWS + row, dst);
}
#endif

#ifdef POOLING
kernel void plain_pooling(global const float *restrict src, global float *restrict dst) {
    const int channel = get_global_id(0), x = get_global_id(1), line = get_global_id(2);
    const int image = line / OUT_HEIGHT, y = line % OUT_HEIGHT;
    float largest = -INFINITY;
    for (int dy = 0; dy < WINDOW; dy++) {
        for (int dx = 0; dx < WINDOW; dx++) {
            const int in_y = clamp(y * STRIDE - PADDING + dy, 0, HEIGHT - 1);
            const int in_x = clamp(x * STRIDE - PADDING + dx, 0, WIDTH - 1);
            largest = fmax(largest, src[((image * HEIGHT + in_y) * WIDTH + in_x) * CHANNELS + channel]);
        }
    }
    dst[(line * OUT_WIDTH + x) * CHANNELS + channel] = largest;
}
#endif

#ifdef SOFTMAX
// A work-group of GROUP work-items keeps a row in registers.
kernel __attribute__((reqd_work_group_size(GROUP, 1, 1)))
void plain_softmax(global const float *restrict src, global float *restrict dst) {
    const int first = get_global_id(1) * COLS + get_local_id(0);
    float x[COLS / GROUP], largest = -INFINITY, sum = 0;
    for (int i = 0; i < COLS / GROUP; i++) largest = fmax(largest, x[i] = src[first + i * GROUP]);
    largest = work_group_reduce_max(largest);
    for (int i = 0; i < COLS / GROUP; i++) sum += x[i] = native_exp(x[i] - largest);
    const float scale = native_recip(work_group_reduce_add(sum));
    for (int i = 0; i < COLS / GROUP; i++) dst[first + i * GROUP] = x[i] * scale;
}
#endif

#ifdef CONVOLUTION
kernel void plain_convolution(global const half *restrict src, global const half *restrict weights,
        global const float *restrict bias, global half *restrict dst) {
    const int output = get_global_id(0), x = get_global_id(1), line = get_global_id(2);
    const int image = line / OUT_HEIGHT, top = line % OUT_HEIGHT * STRIDE - PADDING, left = x * STRIDE - PADDING;
    float sum = bias[output];
    for (int dy = max(-top, 0); dy < min(HEIGHT - top, WINDOW); dy++) {
        for (int dx = max(-left, 0); dx < min(WIDTH - left, WINDOW); dx++) {
            const int pixel = (image * HEIGHT + top + dy) * WIDTH + left + dx, tap = dy * WINDOW + dx;
            for (int input = 0; input < INPUTS; input++) {
                sum = fma(vload_half(pixel * INPUTS + input, src),
                        vload_half((tap * INPUTS + input) * OUTPUTS + output, weights), sum);
            }
        }
    }
    vstore_half(fmax(sum, 0), (line * OUT_WIDTH + x) * OUTPUTS + output, dst);
}
#endif
