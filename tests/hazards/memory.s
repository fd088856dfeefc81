// Alignment, bounds and ordering.

begin unaligned_load
    global_load_dwordx4 v[2:5], v0, s[4:5]
    global_load_sshort v6, v0, s[4:5] offset:125
    s_waitcnt vmcnt(0)
    v_add3_u32 v1, v2, v5, v6
end

begin unaligned_store
    v_mul_lo_u32 v2, 9, v0
    v_mov_b32 v4, v0
    v_mov_b32 v5, 0x04030201
    global_store_dwordx2 v2, v[4:5], s[4:5]
    global_load_dword v1, v2, s[4:5] offset:3
end

begin unaligned_on_later_trips
    v_mov_b32 v1, 0
    s_mov_b64 s[10:11], s[4:5]
    s_mov_b32 s12, 0
    v_mov_b32 v2, 0
1:  global_load_dword v3, v2, s[10:11]
    s_waitcnt vmcnt(0)
    v_add_nc_u32 v1, v1, v3
    s_add_u32 s10, s10, 6
    s_addc_u32 s11, s11, 0
    s_add_u32 s12, s12, 1
    s_cmp_lt_u32 s12, s8
    s_cbranch_scc1 1b
end

begin unaligned_lds, lds=1024
    v_mul_lo_u32 v2, 9, v0
    v_mov_b32 v4, v0
    v_mov_b32 v5, 0x04030201
    ds_write_b64 v2, v[4:5]
    ds_read_b32 v1, v2 offset:3
end

begin lds_without_barrier, lds=512
    v_lshlrev_b32 v2, 2, v0
    v_xor_b32 v3, 4, v2
    ds_write_b32 v2, v0
    ds_read_b32 v4, v3
    ds_write_b32 v2, v1
    s_waitcnt lgkmcnt(0)
    v_mov_b32 v1, v4
end

begin global_without_barrier
    v_lshlrev_b32 v2, 2, v0
    v_xor_b32 v3, 4, v2
    global_store_dword v2, v0, s[4:5]
    global_load_dword v1, v3, s[4:5]
end

begin lds_from_if_to_else, lds=512
    v_lshrrev_b32 v2, 1, v0
    v_lshlrev_b32 v2, 2, v2
    v_and_b32 v3, 1, v0
    when eq, 1, v3, 1f
    ds_write_b32 v2, v0
1:  s_andn2_b32 exec_lo, s20, exec_lo
    s_cbranch_execz 2f
    ds_read_b32 v1, v2
2:
end

// Each lane's last write is seen by lanes that left the loop before it.
begin lds_from_loop, lds=512
    s_mov_b32 s22, 0
    v_and_b32 v2, 3, v0
    v_lshlrev_b32 v3, 2, v0
    v_mov_b32 v4, 0
1:  v_add_nc_u32 v4, 1, v4
    ds_write_b32 v3, v4
    repeat v2, 1b
    v_xor_b32 v3, 12, v3
    ds_read_b32 v1, v3
end

begin lds_out_of_range, lds=1024
    v_lshlrev_b32 v2, 8, v0
    v_add_nc_u32 v3, 1, v0
    ds_write_b32 v2, v3
    ds_read_b32 v1, v2
end

begin lds_negative_base, lds=512
    v_lshl_add_u32 v2, v0, 2, -16
    ds_write_b32 v2, v0 offset:16
    v_lshlrev_b32 v2, 2, v0
    ds_read_b32 v1, v2
end

begin all_of_lds_and_vgprs, lds=65536, vgprs=256
    v_lshlrev_b32 v255, 2, v0
    v_sub_nc_u32 v255, 65532, v255
    ds_write_b32 v255, v0
    ds_read_b32 v1, v255
end

begin write2_with_equal_offsets, lds=512
    v_lshlrev_b32 v2, 2, v0
    ds_write2_b32 v2, v0, v1 offset0:1 offset1:1
    ds_read_b32 v1, v2 offset:4
end

begin buffer_out_of_range
    descriptor 0, 16, 3
    v_lshlrev_b32 v2, 2, v0
    buffer_load_dword v3, v2, s[12:15], 0 offen
    buffer_store_dword v0, v2, s[12:15], 0 offen
    global_load_dword v4, v2, s[4:5]
    s_waitcnt vmcnt(0)
    v_add_nc_u32 v1, v3, v4
end

begin buffer_bounds_by_stride
    descriptor 12, 3, 0
    buffer_load_dword v2, v0, s[12:15], 0 idxen offset:8
    buffer_load_dword v3, v0, s[12:15], 0 idxen offset:12
    s_waitcnt vmcnt(0)
    v_add_nc_u32 v1, v2, v3
end

// Elements of 4 bytes, interleaved among 8 indices.
begin buffer_swizzle
    descriptor 8, 100, 1, 1
    buffer_load_dword v1, v0, s[12:15], 0 idxen offset:4
end

.macro acquire
    v_mov_b32 v3, 2048
1:  global_load_dword v4, v3, s[4:5] glc dlc
    s_waitcnt vmcnt(0)
    v_cmp_eq_u32 vcc_lo, 0, v4
    s_cbranch_vccnz 1b
    buffer_gl0_inv
    buffer_gl1_inv
    global_load_dword v1, v2, s[4:5]
.endm

// Workgroup 0 hands its ids to the others, which have already read the old contents.
.macro handover barrier
    v_lshlrev_b32 v2, 2, v0
    s_cmp_eq_u32 s9, 0
    s_cbranch_scc1 2f
    global_load_dword v5, v2, s[4:5]
    s_waitcnt vmcnt(0)
    global_store_dword v15, v5, s[6:7]
    acquire
    s_branch 3f
2:  v_mov_b32 v1, v0
    global_store_dword v2, v0, s[4:5]
    s_waitcnt_vscnt null, 0
    .if \barrier
    s_barrier
    buffer_gl0_inv
    s_waitcnt_vscnt null, 0
    .endif
    when eq, 0, v0, 3f
    v_mov_b32 v3, 2048
    global_store_dword v3, v3, s[4:5]
3:
.endm

begin release
    handover 0
end

begin release_after_barrier
    handover 1
end

// The first wave waits, with an unmarked load, for the second.
.macro wait_for_second_wave load, store
    v_readfirstlane_b32 s10, v0
    s_cmp_eq_u32 s10, 0
    s_cbranch_scc1 1f
    s_sleep 1
    v_mov_b32 v1, 7
    \store
    s_branch 2f
1:  \load
    s_waitcnt 0
    v_cmp_eq_u32 vcc_lo, 0, v1
    s_cbranch_vccnz 1b
2:
.endm

begin spin_on_lds, lds=512
    v_mov_b32 v2, 0
    ds_write_b32 v2, v2
    s_waitcnt lgkmcnt(0)
    s_barrier
    wait_for_second_wave "ds_read_b32 v1, v2", "ds_write_b32 v2, v1"
end

begin spin_on_plain_load
    v_mov_b32 v2, 2048
    wait_for_second_wave "global_load_dword v1, v2, s[4:5]", "global_store_dword v2, v1, s[4:5]"
end

// All work-items add 1 with compare-and-swap loops that start from a scalar load.
begin swap_loop_from_scalar_load
    v_mov_b32 v4, 2048
    s_load_dword s10, s[4:5], 2048
    s_waitcnt lgkmcnt(0)
    v_mov_b32 v3, s10
    s_mov_b32 s22, 0
1:  v_add_nc_u32 v2, 1, v3
    global_atomic_cmpswap v5, v4, v[2:3], s[4:5] glc
    s_waitcnt vmcnt(0)
    v_cmp_eq_u32 vcc_lo, v5, v3
    v_mov_b32 v3, v5
    s_or_b32 s22, vcc_lo, s22
    s_andn2_b32 exec_lo, exec_lo, s22
    s_cbranch_execnz 1b
    s_mov_b32 exec_lo, s22
    s_barrier
    global_load_dword v1, v4, s[4:5] glc dlc
end

// Whatever a racing scalar load gives, every lane has the same.
.macro race write:vararg
    v_mov_b32 v4, 2048
    v_add_nc_u32 v3, 1, v0
    \write
    s_load_dword s10, s[4:5], 2048
    s_waitcnt lgkmcnt(0)
    v_lshl_add_u32 v2, s10, 8, v0
    v_readfirstlane_b32 s11, v2
    v_subrev_nc_u32 v1, s11, v2
.endm

begin scalar_load_races_atomic
    race global_atomic_add v4, v3, s[4:5]
end

begin scalar_load_races_store
    race global_store_dword v4, v3, s[4:5]
end

// The buffer ends inside the second lane's access.
begin wide_buffer_overhangs
    descriptor 0, 24, 3
    s_and_b32 s13, s5, 0xffff
    s_add_u32 s10, s8, 11
    v_mul_lo_u32 v6, s10, v0
    buffer_load_dwordx4 v[2:5], v6, s[12:15], 0 offen
    s_waitcnt vmcnt(0)
    v_add3_u32 v1, v2, v3, v5
    v_add_nc_u32 v1, v1, v4
    v_mov_b32 v3, v0
    v_mov_b32 v4, v0
    buffer_store_dwordx4 v[2:5], v6, s[12:15], 0 offen
    global_load_dwordx2 v[2:3], v6, s[4:5] offset:4
    s_waitcnt vmcnt(0)
    v_add3_u32 v1, v1, v2, v3
end

// One argument's buffer is written through the other, by the distance between them.
begin one_buffer_through_another
    s_sub_u32 s10, s4, s6
    v_lshl_add_u32 v2, v0, 2, s10
    v_ashrrev_i32 v3, 31, v2
    v_add_co_u32 v2, vcc_lo, s6, v2
    v_add_co_ci_u32 v3, vcc_lo, s7, v3, vcc_lo
    global_store_dword v[2:3], v0, off
    v_xor_b32 v4, 1, v0
    v_lshlrev_b32 v4, 2, v4
    global_load_dword v1, v4, s[4:5]
end
