// Waves of 64 lanes.

begin lane_ids_reach_63
    v_mbcnt_lo_u32_b32 v1, -1, 0
    v_mbcnt_hi_u32_b32 v1, -1, v1
end

begin ballot_of_both_halves
    v_cmp_lt_u32 vcc, s8, v0
    s_bcnt1_i32_b64 s10, vcc
    v_mov_b32 v1, s10
end

begin scalar_set_by_upper_half
    s_mov_b32 s10, 1
    v_cmp_lt_u32 vcc, 39, v0
    s_and_saveexec_b64 s[20:21], vcc
    s_cbranch_execz 1f
    v_readfirstlane_b32 s10, v0
1:  s_or_b64 exec, exec, s[20:21]
    v_mov_b32 v1, s10
end

begin lds_between_halves, lds=512
    v_lshlrev_b32 v2, 2, v0
    v_xor_b32 v3, 132, v2
    ds_write_b32 v2, v0
    ds_read_b32 v1, v3
end

begin all_64_lanes_of_partial_wave
    s_mov_b64 exec, -1
    v_mbcnt_lo_u32_b32 v2, -1, 0
    v_mbcnt_hi_u32_b32 v2, -1, v2
    v_readlane_b32 s10, v2, 63
    v_mov_b32 v1, s10
end

// v16 is the first VGPR that the halves share, and v14 is not shared.
begin shared_vgpr_joins_halves, shared=16
    v_mov_b32 v14, 0
    s_mov_b32 exec_lo, 0
    v_mov_b32 v16, v0
    v_mov_b32 v14, 1000
    s_mov_b64 exec, s[46:47]
    v_add_nc_u32 v1, v14, v16
end

// The upper half's pass goes on from the lower half's sum.
begin shared_vgpr_in_subvector_loop, shared=16
    v_mov_b32 v31, 0
    s_mov_b32 s10, 0
    s_subvector_loop_begin s10, 2f
1:  v_add_nc_u32 v31, v31, v0
    v_mov_b32 v1, v31
    s_subvector_loop_end s10, 1b
2:
end
