// Control flow and masks that no compiler writes.

begin exec_from_arithmetic
    s_mul_i32 s10, s8, 0x1111111
    s_and_b32 exec_lo, exec_lo, s10
    v_mov_b32 v1, 1
end

begin mask_as_integer
    v_cmp_gt_u32 s10, s8, v0
    s_add_u32 s10, s10, 1
    v_cndmask_b32 v1, 0, 1, s10
    v_lshl_add_u32 v1, s10, 1, v1
end

begin scalar_leaves_if
    s_mov_b32 s10, 1
    when eq, 3, v0, 1f
    s_add_u32 s10, s8, 2
1:  rejoin
    v_mov_b32 v1, s10
end

begin constant_leaves_if
    s_mov_b32 s10, 1
    when eq, 3, v0, 1f
    s_mov_b32 s10, 7
1:  rejoin
    v_mov_b32 v1, s10
end

begin scalar_leaves_loop
    s_mov_b32 s10, 0
    s_mov_b32 s22, 0
    v_and_b32 v2, 3, v0
1:  s_add_u32 s10, s10, 1
    v_mov_b32 v1, s10
    repeat v2, 1b
    v_lshl_add_u32 v1, s10, 8, v1
end

// Lane n enters on trip n, and must see what the trip before set while it was skipping.
begin counter_in_if_that_continues
    s_mov_b32 s10, 0
    s_mov_b32 s11, 0
    s_mov_b32 s21, exec_lo
1:  s_mov_b32 exec_lo, s21
    s_add_u32 s11, s11, 1
    s_cmp_gt_u32 s11, 4
    s_cbranch_scc1 2f
    s_mov_b32 s12, s10
    s_mov_b32 s10, 0
    when eq, s11, v0, 1b
    s_mul_i32 s10, s11, 10
    v_mov_b32 v1, s12
    s_branch 1b
2:
end

// The second loop starts right where the first ends, and ignores its count only on the first trip.
begin scalar_leaves_loop_for_another
    s_mov_b64 s[10:11], 0
    s_mov_b32 s14, 0
    v_and_b32 v2, 3, v0
1:  s_add_u32 s10, s10, 1
    v_cmpx_le_u32 s10, v2
    s_cbranch_execnz 1b
2:  s_mov_b32 exec_lo, s46
    v_mov_b32 v3, s10
    v_cndmask_b32 v1, v1, v3, s14
    s_mov_b32 s14, -1
    s_add_u32 s11, s11, 1
    s_cmp_lt_u32 s11, s8
    s_cbranch_scc1 2b
end

begin scc_leaves_if
    s_cmp_eq_u32 0, 1
    when eq, 3, v0, 1f
    s_cmp_eq_u32 s8, 5
1:  s_mov_b32 exec_lo, s20
    s_cselect_b32 s10, 7, 1
    v_mov_b32 v1, s10
end

begin scc_is_of_the_wave
    v_cmp_eq_u32 vcc_lo, 3, v0
    s_and_b32 s10, vcc_lo, exec_lo
    s_mov_b32 s10, 0
    s_cselect_b32 s10, 7, 1
    v_mov_b32 v1, s10
end

begin compare_clears_inactive_lanes
    s_mov_b32 vcc_lo, -1
    s_and_b32 exec_lo, exec_lo, 0xf
    v_cmpx_ne_u32 1, v0
    v_cmp_ne_u32 vcc_lo, 2, v0
    s_mov_b32 exec_lo, s46
    v_mov_b32 v1, vcc_lo
end

begin vcc_hi_is_a_register
    s_mov_b32 vcc_hi, s8
    v_cmp_eq_u32 vcc_lo, 1000, v0
    s_cbranch_vccnz 1f
    v_mov_b32 v1, vcc_hi
1:
end

begin irreducible
    s_mov_b32 s10, 0
    v_mov_b32 v1, v0
    v_cmp_eq_u32 vcc_lo, 3, v0
    s_cbranch_vccnz 2f
1:  v_mul_lo_u32 v1, 3, v1
2:  v_add_nc_u32 v1, 1, v1
    s_add_u32 s10, s10, 1
    s_cmp_lt_u32 s10, 3
    s_cbranch_scc1 1b
end

begin data_among_code
    s_getpc_b64 s[10:11]
1:  s_mov_b32 s13, 2f - 1b
    s_load_dword s12, s[10:11], s13
    s_waitcnt lgkmcnt(0)
    v_mov_b32 v1, s12
end
2:  .long 0xfffefdfc, 0xffffffff

begin long_branch
    s_getpc_b64 s[10:11]
1:  s_add_u32 s10, s10, 2f - 1b
    s_addc_u32 s11, s11, 0
    s_setpc_b64 s[10:11]
    .long 0xffffffff
2:  v_mov_b32 v1, 1
end

begin call_in_if
    v_mov_b32 v1, v0
    when gt, s8, v0, 1f
    s_call_b64 s[30:31], 2f
1:  rejoin
    s_call_b64 s[30:31], 2f
end
2:  v_lshl_add_u32 v1, v1, 1, 1
    s_setpc_b64 s[30:31]

// The call follows the making of one address, but is also reached with another.
begin call_with_two_targets
    s_getpc_b64 s[10:11]
1:  s_add_u32 s10, s10, gives_one - 1b
    s_addc_u32 s11, s11, 0
    v_cmp_eq_u32 vcc_lo, 3, v0
    s_cbranch_vccnz 3f
    s_getpc_b64 s[10:11]
2:  s_add_u32 s10, s10, gives_two - 2b
    s_addc_u32 s11, s11, 0
3:  s_swappc_b64 s[30:31], s[10:11]
end
    .type gives_one, @function
gives_one:
    v_mov_b32 v1, 1
    s_setpc_b64 s[30:31]
    .size gives_one, . - gives_one
    .type gives_two, @function
gives_two:
    v_mov_b32 v1, 2
    s_setpc_b64 s[30:31]
    .size gives_two, . - gives_two

// Each wave picks an entry by its first work-item. The second case falls into the third.
begin jump_table
    v_readfirstlane_b32 s12, v0
    s_lshr_b32 s12, s12, 5
    s_add_u32 s12, s12, s8
    s_and_b32 s12, s12, 3
    s_lshl_b32 s12, s12, 2
    s_getpc_b64 s[10:11]
1:  s_add_u32 s10, s10, 2f - 1b
    s_addc_u32 s11, s11, 0
    s_load_dword s12, s[10:11], s12
    s_waitcnt lgkmcnt(0)
    s_add_u32 s10, s10, s12
    s_addc_u32 s11, s11, 0
    s_setpc_b64 s[10:11]
2:  .long 3f - 2b, 4f - 2b, 5f - 2b, 6f - 2b
3:  v_mov_b32 v1, 1
    s_branch 6f
4:  v_add_nc_u32 v1, 1000, v1
5:  v_add_nc_u32 v1, v0, v1
6:
end

begin different_barriers, lds=512
    v_lshlrev_b32 v2, 2, v0
    v_xor_b32 v3, 128, v2
    v_readfirstlane_b32 s10, v0
    s_cmp_eq_u32 s10, 0
    s_cbranch_scc1 1f
    ds_write_b32 v2, v0
    s_waitcnt lgkmcnt(0)
    s_barrier
    ds_read_b32 v1, v3
    s_branch 2f
1:  ds_write_b32 v2, v0
    s_waitcnt lgkmcnt(0)
    s_barrier
    ds_read_b32 v1, v3
2:
end

// The first wave is one barrier ahead when both come to the one that they share.
begin barriers_out_of_step, lds=512
    v_lshlrev_b32 v2, 2, v0
    v_xor_b32 v3, 128, v2
    ds_write_b32 v2, v0
    v_readfirstlane_b32 s10, v0
    s_cmp_eq_u32 s10, 0
    s_cbranch_scc0 1f
    s_barrier
1:  s_barrier
    ds_read_b32 v1, v3
end

begin barrier_in_if, lds=512
    v_lshlrev_b32 v2, 2, v0
    ds_write_b32 v2, v0
    v_and_b32 v3, 1, v0
    when eq, 0, v3, 1f
    s_waitcnt lgkmcnt(0)
    s_barrier
1:  rejoin
    v_xor_b32 v2, 128, v2
    ds_read_b32 v1, v2
end

// Only the even lanes go on, but the barrier also orders what the odd ones wrote.
begin barrier_after_leaving, lds=512
    v_lshlrev_b32 v2, 2, v0
    global_store_dword v15, v1, s[6:7]
    ds_write_b32 v2, v0
    v_and_b32 v3, 1, v0
    when eq, 0, v3, 1f
    s_waitcnt lgkmcnt(0)
    s_barrier
    v_xor_b32 v2, 132, v2
    ds_read_b32 v1, v2
    s_waitcnt lgkmcnt(0)
    global_store_dword v15, v1, s[6:7]
1:  s_endpgm

begin deep_block
    v_mov_b32 v1, v0
end
