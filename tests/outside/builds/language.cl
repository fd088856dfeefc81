// What OpenCL C has and HIP has not: `local` arguments, `constant` tables, vector types and their built-in functions.

kernel void group_sums(global const int* in, global int* out, local int* partial) {
    uint id = get_local_id(0), size = get_local_size(0);
    partial[id] = in[get_global_id(0)];
    for (uint step = 1; step < size; step *= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (id % (2 * step) == 0 && id + step < size) partial[id] += partial[id + step];
    }
    if (id == 0) out[get_num_groups(0) - 1 - get_group_id(0)] = partial[0];
}

kernel void histogram(global const uchar* in, global uint* out) {
    local uint bins[16];
    uint id = get_local_id(0);
    if (id < 16) bins[id] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_inc(&bins[in[get_global_id(0)] >> 4]);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (id < 16) atomic_add(&out[id], bins[id]);
}

constant uchar lifts[4] = {3, 50, 110, 200};

kernel void brighten(global const uchar* in, global uchar* out) {
    size_t at = get_global_id(0);
    uchar4 pixel = vload4(at, in + 1);
    int4 stretched = 3 * convert_int4(add_sat(pixel, (uchar4)lifts[at % 4])) - 300;
    vstore4(convert_uchar4_sat(stretched).wzyx, at, out);
}

kernel void sort_rows(global const int8* in, global int8* out) {
    int row[8];
    vstore8(in[get_global_id(0)], 0, row);
    for (int next = 1; next < 8; next++) {
        int value = row[next], at = next;
        for (; at > 0 && row[at - 1] > value; at--) row[at] = row[at - 1];
        row[at] = value;
    }
    out[get_global_id(0)] = vload8(0, row);
}
