// Lanes that read each other, whether or not they are active or have a work-item.

begin read_inactive_lane
    v_mul_lo_u32 v2, 3, v0
    when gt, 2, v0, 1f
    v_mov_b32 v2, 0
    v_readlane_b32 s10, v2, 4
    v_mov_b32 v1, s10
1:  rejoin
end

begin read_lane_that_has_ended
    global_store_dword v15, v1, s[6:7]
    v_mul_lo_u32 v2, 3, v0
    when gt, 2, v0, 1f
    v_readlane_b32 s10, v2, 4
    v_mov_b32 v1, s10
    global_store_dword v15, v1, s[6:7]
1:  s_endpgm

begin first_of_no_lanes
    v_add_nc_u32 v2, 1, v0
    when lt, 2, v0, 1f
    s_mov_b32 s21, exec_lo
    v_cmpx_eq_u32 1000, v0
    v_readfirstlane_b32 s10, v2
    s_mov_b32 exec_lo, s21
    v_mov_b32 v1, s10
1:  rejoin
end

// The loop ends when every lane has left it, and that includes those of no work-item.
begin mask_loop_over_a_partial_wave
    s_mov_b32 exec_lo, -1
    v_mov_b32 v2, 0
    v_mov_b32 v1, 0
    s_mov_b32 exec_lo, s46
    v_and_b32 v2, 3, v0
    s_mov_b32 exec_lo, -1
    s_mov_b32 s22, 0
1:  v_add_nc_u32 v1, 1, v1
    repeat v2, 1b
end

begin all_lanes_of_partial_wave
    s_mov_b32 exec_lo, -1
    v_mbcnt_lo_u32_b32 v2, -1, 0
    v_add_nc_u32_dpp v1, v2, v2 row_xmask:15 row_mask:0xf bank_mask:0xf
end

begin missing_lanes_store
    s_mov_b32 exec_lo, -1
    v_mbcnt_lo_u32_b32 v2, -1, 0
    v_lshlrev_b32 v3, 2, v2
    global_store_dword v3, v2, s[4:5]
    v_mov_b32 v3, 124
    global_load_dword v1, v3, s[4:5]
end

begin write_missing_lane
    s_add_u32 s10, s8, 26
    v_writelane_b32 v2, 7, s10
    v_readlane_b32 s11, v2, 31
    v_mov_b32 v1, s11
end

begin mask_through_spill
    v_cmp_gt_u32 s10, s8, v0
    v_writelane_b32 v9, s10, 30
    s_mov_b32 s10, 0
    v_readlane_b32 s11, v9, 30
    v_cndmask_b32 v1, 1, 2, s11
end

begin spill_through_loop
    v_writelane_b32 v9, 0, 31
    v_writelane_b32 v9, s8, 0
    s_mov_b32 s22, 0
    v_and_b32 v2, 3, v0
1:  v_readlane_b32 s10, v9, 31
    v_readlane_b32 s11, v9, 0
    s_add_u32 s10, s10, s11
    v_writelane_b32 v9, s10, 31
    repeat v2, 1b
    v_readlane_b32 s10, v9, 31
    v_mov_b32 v1, s10
end

begin spill_overwritten_by_active_lane
    v_writelane_b32 v9, 7, 1
    v_writelane_b32 v9, 7, 2
    s_mov_b32 exec_lo, 2
    v_mov_b32 v9, s8
    s_mov_b32 exec_lo, s46
    v_readlane_b32 s10, v9, 1
    v_readlane_b32 s11, v9, 2
    v_lshl_add_u32 v1, s10, 8, s11
end

begin ballot_in_loop
    v_mov_b32 v1, 0
    s_mov_b32 s22, 0
    v_and_b32 v2, 3, v0
1:  s_bcnt1_i32_b32 s10, exec_lo
    v_add_nc_u32 v1, s10, v1
    repeat v2, 1b
end

begin shuffle_in_if
    v_add_nc_u32 v2, 1, v0
    v_lshlrev_b32 v3, 2, v2
    when gt, s8, v0, 1f
    ds_bpermute_b32 v1, v3, v2
1:  rejoin
end

begin shuffle_in_loop
    v_mov_b32 v1, 0
    s_mov_b32 s22, 0
    v_and_b32 v2, 3, v0
    v_mov_b32 v3, 1
1:  v_add_nc_u32_dpp v1, v3, v1 quad_perm:[3,0,1,2] row_mask:0xf bank_mask:0xf
    repeat v2, 1b
end

begin waterfall
    v_and_b32 v2, 3, v0
    s_mov_b32 s11, 0
1:  v_readfirstlane_b32 s10, v2
    v_cmp_eq_u32 vcc_lo, s10, v2
    s_and_saveexec_b32 s20, vcc_lo
    s_add_u32 s11, s11, 1
    v_lshl_add_u32 v1, s11, 8, s10
    s_xor_b32 exec_lo, exec_lo, s20
    s_cbranch_execnz 1b
end

begin dpp_from_invalid_lane
    v_mov_b32_dpp v1, v0 row_shr:1 row_mask:0xf bank_mask:0xf
    v_mov_b32 v2, 7
    v_mov_b32_dpp v2, v0 row_shr:2 row_mask:0xf bank_mask:0xf bound_ctrl:1
    v_lshl_add_u32 v1, v2, 8, v1
end

// The difference between a lane's copy of the clock and the first lane's.
begin clock_is_read_once
    s_memtime s[10:11]
    s_waitcnt lgkmcnt(0)
    v_add_nc_u32 v2, s10, v0
    v_readfirstlane_b32 s12, v2
    v_subrev_nc_u32 v1, s12, v2
end
