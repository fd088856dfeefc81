// Arithmetic on which the two machines differ at the edges.

// `apply OP, A, B, C` gives v1 the result of an instruction on operands that are known only at run time.
.macro apply op, a, b, c
    opaque v2, \a
    .ifb \b
    \op v1, v2
    .else
    opaque v3, \b
    .ifb \c
    \op v1, v2, v3
    .else
    opaque v4, \c
    \op v1, v2, v3, v4
    .endif
    .endif
.endm

begin shift_count_wraps
    v_add_nc_u32 v2, 30, v0
    v_lshlrev_b32 v1, v2, 3
end

begin bit_field_wraps
    v_add_nc_u32 v2, 30, v0
    v_bfe_u32 v1, 0x87654321, 36, v2
end

begin largest_immediate
    s_cmpk_lt_u32 s8, 0xffff
    s_movk_i32 s10, 0xffff
    s_cselect_b32 s10, s10, 0
    v_mov_b32 v1, s10
end

begin negating_keeps_nan
    opaque v2, 0x7f800001
    s_mov_b32 vcc_lo, 0
    v_cndmask_b32_e64 v1, -|v2|, v2, vcc_lo
end

// (1 + 2^-12)^2 - 1 loses its last term unless it is fused.
begin product_and_sum_round_twice
    opaque v2, 0x3f800800
    v_mul_f32 v3, v2, v2
    v_add_f32 v1, -1.0, v3
end

begin min_of_nan
    apply v_min_f32, 0x7fc00000, 0x40000000
end

begin min_of_zeros
    apply v_min_f32, 0, 0x80000000
end

begin median_of_nan
    apply v_med3_f32, 0x3f800000, 0x7fc00000, 0x7fc00000
end

begin conversion_saturates
    apply v_cvt_i32_f32, 0x5f000000
end

begin conversion_of_nan
    opaque v2, 0
    opaque v3, 0x7ff80000
    v_cvt_i32_f64 v1, v[2:3]
end

begin sine_in_turns
    apply v_sin_f32, 0x42c88000
end

begin logarithm_near_one
    v_add_nc_u32 v2, 0x3f800001, v0
    v_log_f32 v1, v2
end

begin exponential
    v_cvt_f32_u32 v2, v0
    v_mul_f32 v2, 0x3d000000, v2
    v_exp_f32 v1, v2
end

// The relative error of 1 / (3 + id), in units of 2^-22.
begin reciprocal_f64
    v_add_nc_u32 v2, 3, v0
    v_cvt_f64_u32 v[2:3], v2
    v_rcp_f64 v[4:5], v[2:3]
    v_fma_f64 v[4:5], v[4:5], v[2:3], -1.0
    v_ldexp_f64 v[4:5], |v[4:5]|, 22
    v_cvt_u32_f64 v1, v[4:5]
end

// The compiler's IEEE division, by a fraction of all ones. Only the better of two reciprocals gives the right last bit.
begin hardest_division
    opaque v2, 0x3fffffff
    v_lshl_add_u32 v2, v0, 23, v2
    v_div_scale_f32 v3, null, v2, v2, 1.0
    v_rcp_f32 v4, v3
    v_fma_f32 v5, -v3, v4, 1.0
    v_fma_f32 v4, v5, v4, v4
    v_div_scale_f32 v5, vcc_lo, 1.0, v2, 1.0
    v_mul_f32 v6, v5, v4
    v_fma_f32 v7, -v3, v6, v5
    v_fma_f32 v6, v7, v4, v6
    v_fma_f32 v3, -v3, v6, v5
    v_div_fmas_f32 v3, v3, v4, v6
    v_div_fixup_f32 v1, v3, v2, 1.0
end

// The compiler's 32-bit division, by the first number past 2^32 / (130 + id). Its estimate must not be too large.
begin estimate_of_an_integer_reciprocal
    v_add_nc_u32 v3, 130, v0
    v_cvt_f64_u32 v[4:5], v3
    v_rcp_f64 v[4:5], v[4:5]
    v_ldexp_f64 v[4:5], v[4:5], 32
    v_cvt_u32_f64 v2, v[4:5]
    v_add_nc_u32 v2, 1, v2
    v_cvt_f32_u32 v3, v2
    v_rcp_iflag_f32 v3, v3
    v_mul_f32 v3, 0x4f7ffffe, v3
    v_cvt_u32_f32 v1, v3
end

begin packed_inline_constant
    opaque v2, 0x40004000
    v_pk_add_f16 v1, v2, 1.0
end

// 1 + 0.75 ULP.
begin half_rounds_toward_zero
    s_round_mode 12
    apply v_add_f16, 0x3c00, 0x1200
    v_and_b32 v1, 0xffff, v1
end

begin denormals_flushed, denormals=0
    apply v_add_f32, 1, 1
end

// MODE is 0, 1, 2 and 3 on successive trips, and each trip gives a digit: the ULPs added by 1 + 0.75 ULP.
begin rounding_at_run_time
    opaque v2, 0x33c00000
    v_mov_b32 v1, 0
    s_sub_u32 s10, s8, 5
1:  s_setreg_b32 hwreg(HW_REG_MODE, 0, 2), s10
    v_add_f32 v3, 1.0, v2
    v_and_b32 v3, 15, v3
    v_lshl_or_b32 v1, v1, 4, v3
    s_add_u32 s10, s10, 1
    s_cmp_lt_u32 s10, 4
    s_cbranch_scc1 1b
end

begin mode_leaves_if
    when eq, 3, v0, 1f
    s_denorm_mode 0
1:  rejoin
    apply v_add_f32, 1, 1
end

.macro add_denormals_in_lds
    v_lshlrev_b32 v2, 2, v0
    v_mov_b32 v3, 1
    ds_write_b32 v2, v3
    ds_add_f32 v2, v3
    ds_read_b32 v1, v2
.endm

begin lds_sum_keeps_denormals, lds=512
    add_denormals_in_lds
end

begin lds_sum_flushes_denormals, lds=512, denormals=0
    add_denormals_in_lds
end

// Mixed precision whose operands are all halves needs no correction for rounding twice. (1 + 2^-10) * 1.5 - 2^-24
// lies just below a tie.
begin mixed_precision_of_halves
    opaque v2, 0x3e003c01
    opaque v3, 1
    v_mov_b32 v1, 0
    v_fma_mixlo_f16 v1, v2, v2, -v3 op_sel:[0,1,0] op_sel_hi:[1,1,1]
end

// The compiler's division with denormals flushed. The quotient would round up to 2^-126 as a denormal, but is flushed.
begin flushed_quotient, denormals=0
    opaque v2, 0x40000000
    opaque v8, 0x00ffffff
    v_div_scale_f32 v3, null, v2, v2, v8
    v_rcp_f32 v4, v3
    v_div_scale_f32 v9, vcc_lo, v8, v2, v8
    s_denorm_mode 15
    v_fma_f32 v5, -v3, v4, 1.0
    v_fma_f32 v4, v5, v4, v4
    v_mul_f32 v6, v9, v4
    v_fma_f32 v7, -v3, v6, v9
    v_fma_f32 v6, v7, v4, v6
    v_fma_f32 v3, -v3, v6, v9
    s_denorm_mode 12
    v_div_fmas_f32 v3, v3, v4, v6
    v_div_fixup_f32 v1, v3, v2, v8
end
