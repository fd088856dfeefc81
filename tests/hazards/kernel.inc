// What every case has in common. It starts with:
//   v0 = the work-item's id, v1 = 99, s8 = 5 (known only at run time), s9 = the workgroup's id,
//   s[4:5] = 4096 writable bytes, of which byte i is i mod 256 up to 2048 and the rest are 0.
// `end` stores v1 for each work-item. s[6:7], s[46:47] and v15 are reserved for that.

.macro begin name, lds=0, denormals=3, vgprs=16, shared=0
    .rodata
    .p2align 6
    .amdhsa_kernel \name
        .amdhsa_next_free_vgpr \vgprs
        .amdhsa_next_free_sgpr 48
        .amdhsa_user_sgpr_kernarg_segment_ptr 1
        .amdhsa_wavefront_size32 2 - WAVE / 32
        .amdhsa_group_segment_fixed_size \lds
        .amdhsa_float_denorm_mode_32 \denormals
        .amdhsa_system_vgpr_workitem_id 2
        .amdhsa_shared_vgpr_count \shared / 8
    .end_amdhsa_kernel
    .text
    .p2align 8
    .globl \name
    .type \name, @function
\name:
    s_load_dwordx4 s[4:7], s[0:1], 0
    s_load_dword s8, s[0:1], 16
    s_mov_b32 s9, s2
    s_mov_b64 s[46:47], exec
    v_add3_u32 v0, v0, v1, v2
    v_lshl_add_u32 v15, s9, 10, v0
    v_lshlrev_b32 v15, 2, v15
    v_mov_b32 v1, 99
    s_waitcnt lgkmcnt(0)
.endm

.macro end
    s_mov_b64 exec, s[46:47]
    s_waitcnt 0
    global_store_dword v15, v1, s[6:7]
    s_endpgm
.endm

// `when COMPARE, A, B, LABEL` narrows EXEC and skips to the label if no lane is left, where `rejoin` restores it.
.macro when compare, a, b, label, saved=s20
    v_cmp_\compare\()_u32 vcc_lo, \a, \b
    s_and_saveexec_b32 \saved, vcc_lo
    s_cbranch_execz \label
.endm

.macro rejoin saved=s20
    s_or_b32 exec_lo, exec_lo, \saved
.endm

// Ends a loop that each lane leaves once its `counter` has gone below 0. s22 starts at 0.
.macro repeat counter, label
    v_add_nc_u32 \counter, -1, \counter
    v_cmp_gt_i32 vcc_lo, 0, \counter
    s_or_b32 s22, vcc_lo, s22
    s_andn2_b32 exec_lo, exec_lo, s22
    s_cbranch_execnz \label
    s_or_b32 exec_lo, exec_lo, s22
.endm

// A constant that the translator cannot fold.
.macro opaque register, value
    v_mov_b32 \register, (\value) ^ 5
    v_xor_b32 \register, s8, \register
.endm

// A descriptor of the buffer, in s[12:15]. `check` is OOB_SELECT.
.macro descriptor stride, records, check, swizzle=0
    s_mov_b32 s12, s4
    s_or_b32 s13, s5, (\stride << 16) | (\swizzle << 31)
    s_mov_b32 s14, \records
    s_mov_b32 s15, (\check << 28) | (1 << 24) | (22 << 12) | 0xfac
.endm
