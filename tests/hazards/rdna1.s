// Instructions that only gfx1010 has.

begin scalar_atomic_acts_once
    s_atomic_add s8, s[4:5], 2048
    s_waitcnt lgkmcnt(0)
    s_barrier
    v_mov_b32 v2, 2048
    global_load_dword v1, v2, s[4:5] glc dlc
end

begin mad_rounds_twice, denormals=0
    opaque v2, 0x3f800800
    v_mad_f32 v1, v2, v2, -1.0
end
