//! Programs that come out wrong wherever a difference between the two machines is ignored, or a rewrite is unsound.
//!
//! Each case is a kernel of the code object that its module is named after. `build.sh` rebuilds those.

mod calls;
#[path = "../common/mod.rs"]
mod common;
mod harness;
mod ordering;

use harness::{Case, create_executor_launcher, launcher, word_at};
use rdna2ptx::Options;
use rdna2ptx::device::{Argument, LaunchError, Request};

/// `kernel [settings of Case] => |work-item, workgroup size| result;`
macro_rules! cases {
    ($($($file:ident),+: $cases:tt)*) => {$($(cases!(@ $file $cases);)+)*};
    (@ $file:ident { $($name:ident $([$($key:ident: $value:expr),*])? => $expected:expr;)* }) => {
        mod $file {
            use super::*;
            pub const CODE: &[u8] = include_bytes!(concat!(stringify!($file), ".co"));
            $(#[test]
            fn $name() {
                Case { $($($key: $value,)*)? ..Case::new(CODE, stringify!($name)) }.check($expected);
            })*
        }
    };
}

/// What a work-item gives if nothing sets its result.
const UNSET: u32 = 99;
const SYNC: Option<&str> = Some("bar.warp.sync");
const RELEASE: &str = "fence.release.sys";
const TWO_WAVES: &[u32] = &[64];
const WIDE: &[u32] = &[6, 44, 64, 106];

fn pick(test: bool, then: u32, otherwise: u32) -> u32 {
    if test { then } else { otherwise }
}

/// The work-items in the same wave as `t`.
fn wave(t: u32, size: u32, lanes: u32) -> std::ops::Range<u32> {
    t / lanes * lanes..size.min((t / lanes + 1) * lanes)
}

cases! {
    flow: {
        exec_from_arithmetic => |t, _| pick(0x555_5555 >> (t % 32) & 1 != 0, 1, UNSET);
        mask_as_integer => |t, _| pick(t < 32, 64 + u32::from(t == 5), 2 + u32::from(t == 32));
        scalar_leaves_if => |t, _| pick(t < 32, 7, 1);
        constant_leaves_if => |t, _| pick(t < 32, 7, 1);
        scalar_leaves_loop => |t, _| 4 << 8 | (t % 4 + 1);
        counter_in_if_that_continues => |t, _| pick((1..=4).contains(&t), 10 * t.saturating_sub(1), UNSET);
        scalar_leaves_loop_for_another => |_, _| 4;
        scc_leaves_if => |t, _| pick(t < 32, 7, 1);
        scc_is_of_the_wave => |t, _| pick(t < 32, 7, 1);
        compare_clears_inactive_lanes => |t, _| pick(t < 32, 0b1001, 0b1111);
        vcc_hi_is_a_register => |_, _| 5;
        irreducible => |t, _| pick(t < 32, t, 3 * t) * 9 + 13;
        data_among_code => |_, _| 0xfffe_fdfc;
        long_branch => |_, _| 1;
        call_in_if => |t, _| pick(t < 5, 4 * t + 3, 2 * t + 1);
        call_with_two_targets => |t, _| pick(t < 32, 1, 2);
        jump_table [blocks: &[128], ptx: &["brx.idx"]] => |t, _| [1099 + t, 99 + t, 99, 1][t as usize / 32];
        different_barriers [blocks: TWO_WAVES, ptx: &["barrier.sync"]] => |t, _| t ^ 32;
        barriers_out_of_step [blocks: TWO_WAVES] => |t, _| t ^ 32;
        barrier_in_if [blocks: TWO_WAVES] => |t, _| t ^ 32;
        barrier_after_leaving [blocks: TWO_WAVES] => |t, _| pick(t % 2 == 0, t ^ 33, UNSET);
        deep_block [axis: 2, blocks: &[64]] => |t, _| t;
    }
    lanes: {
        read_inactive_lane => |t, _| pick(t < 2, 12, UNSET);
        read_lane_that_has_ended => |t, _| pick(t < 2, 12, UNSET);
        first_of_no_lanes => |t, _| pick(t > 2, t / 32 * 32 + 1, UNSET);
        mask_loop_over_a_partial_wave => |t, _| t % 4 + 1;
        all_lanes_of_partial_wave => |t, _| 15 + 2 * (t & 16);
        missing_lanes_store => |_, _| 31;
        write_missing_lane => |_, _| 7;
        mask_through_spill => |t, _| pick(t < 5, 2, 1);
        spill_through_loop => |_, _| 20;
        spill_overwritten_by_active_lane => |_, _| 5 << 8 | 7;
        ballot_in_loop => |t, n| wave(t, n, 32).map(|other| (other % 4).min(t % 4) + 1).sum();
        shuffle_in_if => |t, _| pick(t < 4, t + 2, pick(t == 4, 0, UNSET));
        shuffle_in_loop [blocks: &[8, 32, 44]] => |t, _| pick(t % 4 == 0, 1, t % 4);
        waterfall => |t, _| (t % 4 + 1) << 8 | (t % 4);
        dpp_from_invalid_lane => |t, _| match t % 16 {
            0 => UNSET,
            1 => t - 1,
            _ => (t - 2) << 8 | (t - 1),
        };
        clock_is_read_once => |t, _| t % 32;
    }
    memory: {
        unaligned_load [ptx: &["ld.global.v4"]] => |t, _| {
            word_at(t).wrapping_add(word_at(t + 12)).wrapping_add(word_at(t + 125) as i16 as u32)
        };
        unaligned_store => |_, _| 0x0302_0100;
        unaligned_on_later_trips => |_, _| (0..5).map(|trip| word_at(6 * trip)).sum();
        unaligned_lds => |_, _| 0x0302_0100;
        lds_without_barrier [needs: SYNC] => |t, _| t ^ 1;
        global_without_barrier [needs: SYNC] => |t, _| t ^ 1;
        lds_from_if_to_else [needs: SYNC] => |t, _| pick(t % 2 == 0, t + 1, UNSET);
        lds_from_loop [needs: SYNC, blocks: &[8, 32, 44]] => |t, _| 4 - t % 4;
        lds_out_of_range => |t, _| pick(t < 4, t + 1, 0);
        lds_negative_base => |t, _| t;
        all_of_lds_and_vgprs [ptx: &[".maxntid 1024"]] => |t, _| t;
        write2_with_equal_offsets => |t, _| t;
        buffer_out_of_range => |t, _| word_at(4 * t) + pick(t < 4, t, 0);
        wide_buffer_overhangs [ptx: &["ld.global.v4", "st.relaxed.sys.global.v4"]] => |t, _| {
            let word = |index: u32| word_at(16 * t + 4 * index);
            let sum = |words: &[u32]| words.iter().fold(0, |sum: u32, &word| sum.wrapping_add(word));
            match t {
                0 => sum(&[word(0), word(1), word(2), word(3)]),
                1 => sum(&[word(0), word(1), 1, word(2)]),
                _ => sum(&[word(1), word(2)]),
            }
        };
        one_buffer_through_another [needs: SYNC] => |t, _| t ^ 1;
        buffer_bounds_by_stride => |t, _| pick(t < 3, word_at(12 * t + 8), 0);
        buffer_swizzle => |t, _| word_at(t / 8 * 64 + 32 + t % 8 * 4);
        release [groups: 3, blocks: &[6, 32], needs: Some(RELEASE), ptx: &[RELEASE]] => |t, _| t;
        release_after_barrier [groups: 3, needs: Some(RELEASE), ptx: &[RELEASE]] => |t, _| t;
        spin_on_lds [blocks: TWO_WAVES, ptx: &["ld.volatile.shared"]] => |_, _| 7;
        spin_on_plain_load [blocks: TWO_WAVES, ptx: &["ld.volatile.global"]] => |_, _| 7;
        swap_loop_from_scalar_load => |_, n| n;
        scalar_load_races_atomic [blocks: &[128], groups: 2] => |t, _| t % 32;
        scalar_load_races_store [blocks: &[128], groups: 2] => |t, _| t % 32;
    }
    numbers: {
        shift_count_wraps => |t, _| 3u32.wrapping_shl(t + 30);
        bit_field_wraps => |t, _| 0x876_5432 & ((1 << ((t + 30) % 32)) - 1);
        largest_immediate => |_, _| u32::MAX;
        negating_keeps_nan => |_, _| 0xff80_0001;
        product_and_sum_round_twice [ptx: &["mul.rn.f32", "add.rn.f32"]] => |_, _| 2f32.powi(-11).to_bits();
        mixed_precision_of_halves [ptx: &["fma.rn.f16"]] => |_, _| 0x3e01;
        flushed_quotient [ptx: &["div.rn.ftz.f32"]] => |_, _| 0;
        min_of_nan => |_, _| 2f32.to_bits();
        min_of_zeros => |_, _| (-0f32).to_bits();
        median_of_nan => |_, _| 1f32.to_bits();
        conversion_saturates => |_, _| i32::MAX as u32;
        conversion_of_nan => |_, _| 0;
        sine_in_turns [ulps: 2] => |_, _| 1f32.to_bits();
        logarithm_near_one [ulps: 1] => |t, _| (f64::from(f32::from_bits(0x3f80_0001 + t)).log2() as f32).to_bits();
        exponential [ulps: 2] => |t, _| ((f64::from(t) / 32.0).exp2() as f32).to_bits();
        reciprocal_f64 => |_, _| 0;
        estimate_of_an_integer_reciprocal [blocks: &[64], seeds: 8] => |t, _| 129 + t;
        hardest_division => |t, _| f32::from_bits(0x3fff_ffff + (t << 23)).recip().to_bits();
        packed_inline_constant => |_, _| 0x4000_4200;
        half_rounds_toward_zero => |_, _| 0x3c00;
        denormals_flushed => |_, _| 0;
        rounding_at_run_time => |_, _| 0x1100;
        mode_leaves_if => |t, _| pick(t < 32, 0, 2);
        lds_sum_keeps_denormals => |_, _| 2;
        lds_sum_flushes_denormals => |_, _| 0;
    }
    rdna1: {
        scalar_atomic_acts_once => |_, n| 5 * n.div_ceil(32);
        mad_rounds_twice => |_, _| 2f32.powi(-11).to_bits();
    }
    wave64: {
        lane_ids_reach_63 [blocks: WIDE] => |t, _| t % 64;
        ballot_of_both_halves [blocks: WIDE] => |t, n| wave(t, n, 64).filter(|&other| other > 5).count() as u32;
        scalar_set_by_upper_half [blocks: WIDE] => |t, n| wave(t, n, 64).find(|&other| other > 39).unwrap_or(1);
        lds_between_halves [needs: SYNC, blocks: &[64, 128]] => |t, _| t ^ 33;
        all_64_lanes_of_partial_wave [blocks: WIDE] => |_, _| 63;
        shared_vgpr_joins_halves [blocks: &[64, 128]] => |t, _| (t | 32) + pick(t & 32 != 0, 1000, 0);
        shared_vgpr_in_subvector_loop [blocks: WIDE] => |t, _| pick(t & 32 != 0, t + (t ^ 32), t);
    }
    compiled, compiled_o0, compiled_wave64, compiled_gfx1100, compiled_gfx1200: {
        private_array [blocks: &[32, 38], seeds: 1] => |t, _| t * (t % 40);
        flat_pointers [blocks: &[32, 38], seeds: 1] => |t, _| 5000 + t * (t % 3 + 1);
        recursion [blocks: &[32, 38], seeds: 1] => |t, _| [0, 1, 1, 2, 3, 5, 8][t as usize % 7];
        recursion_with_pointers [blocks: &[32, 38], seeds: 1] => |t, _| [t, 2 * t + 2, 3 * t + 8][t as usize % 3];
        divergent_function_pointers [blocks: &[32, 38], seeds: 1] => |t, _| t * pick(t % 2 == 0, 2, t);
        tail_call [blocks: &[32, 38], seeds: 1] => |t, _| (t + 1) * (t + 1);
        indirect_tail_call [blocks: &[32, 38], seeds: 1] => |t, _| (t + 1) * (t + 1);
        constant_table [blocks: &[32, 38], seeds: 1] => |t, _| [2, 3, 5, 7, 11, 13, 17, 19][t as usize % 8];
        release_and_acquire [groups: 3, blocks: &[6, 32], needs: Some("fence."), ptx: &["fence.", "fence."]] => |t, _| t + 5;
        store_then_load [blocks: &[32], seeds: 1, ptx: &["st.", "fence.sc.sys", "ld.volatile"]] => |t, _| t;
        swap_then_load [blocks: &[32], seeds: 1, ptx: &["exch", "fence.sc.sys", "ld.volatile"]] => |t, _| t;
        host_call_not_reached [blocks: &[32, 38], seeds: 1] => |t, _| t + 1;
    }
}

#[test]
fn one_test_of_the_arguments_picks_a_copy_for_unaligned_ones() {
    let (case, mut launcher) = (Case::new(memory::CODE, "global_without_barrier"), launcher(None));
    let ptx = case.translate(Options::default()).ptx;
    assert_eq!(ptx.matches("$unaligned;").count(), 1, "{ptx}");
    let (program, mut result) = (launcher.add_ptx(&ptx).unwrap(), [0; 8]);
    for skews in [[0, 0], [1, 0], [0, 2]] {
        let [memory, out] = skews.map(|skew| launcher.upload(&[7; 4100]).unwrap() + skew);
        let args = [Argument::Buffer(memory), Argument::Buffer(out), 5u32.into()];
        let request = Request { kernel: case.name, grid: [1; 3], block: [32, 1, 1], shared: 0, args: &args };
        launcher.launch(program, &request).unwrap();
        launcher.device().read(out, &mut result).unwrap();
        assert_eq!(result, [1, 0].map(u32::to_le_bytes).as_flattened(), "{skews:?}");
    }
}

#[test]
fn translations_share_variables() {
    let (case, mut launcher) = (Case::new(compiled::CODE, "variable"), launcher(None));
    let program = launcher.add_object(case.object());
    assert_eq!(case.run(&mut launcher, program, 2).unwrap(), [[1, 1]]);
    assert_eq!(case.run(&mut launcher, program, 3).unwrap(), [[2, 2, 1]]);
}

#[test]
fn a_host_call_fails_the_launch() {
    for code in [compiled::CODE, compiled_o0::CODE, compiled_gfx1100::CODE, compiled_gfx1200::CODE] {
        for optimize in [false, true] {
            let (case, mut launcher) = (Case::new(code, "host_call_not_reached"), create_executor_launcher());
            launcher.set_optimize(optimize);
            let program = launcher.add_object(case.object());
            let error = case.run(&mut launcher, program, 41).unwrap_err();
            // Only the optimizer sees that the pointer is null, and not once it has been through the stack.
            let seen = optimize && code != compiled_o0::CODE;
            assert!(error.to_string().contains(if seen { "trap" } else { "0x18" }), "{error}");
        }
    }
}

#[test]
fn a_group_id_without_z_is_y_alone() {
    let (mut launcher, mut result) = (launcher(None), [0; 4]);
    let program = launcher.add_object(Case::new(compiled_gfx1200::CODE, "row_of_grid").object());
    let sum = launcher.upload(&result).unwrap();
    let args = [Argument::Buffer(sum)];
    let request = Request { kernel: "row_of_grid", grid: [1, 4, 2], block: [1; 3], shared: 0, args: &args };
    launcher.launch(program, &request).unwrap();
    launcher.device().read(sum, &mut result).unwrap();
    assert_eq!(u32::from_le_bytes(result), 2 * (1 + 2 + 3));
}

#[test]
fn a_block_may_be_deeper_than_nvidia_allows() {
    let (case, mut launcher) = (Case { axis: 2, ..Case::new(flow::CODE, "deep_block") }, launcher(None));
    let program = launcher.add_object(case.object());
    assert_eq!(case.run(&mut launcher, program, 70).unwrap(), [Vec::from_iter(0..70)]);
}

#[test]
fn a_grid_taller_than_amd_allows_is_refused() {
    let mut launcher = launcher(None);
    let program = launcher.add_object(Case::new(flow::CODE, "deep_block").object());
    let args = [Argument::Buffer(0), Argument::Buffer(0), 5u32.into()];
    let request = Request { kernel: "deep_block", grid: [1, 1 << 31, 1], block: [1, 2, 1], shared: 0, args: &args };
    let error = launcher.launch(program, &request).unwrap_err();
    assert!(matches!(&error, LaunchError::Unfit { reason, .. } if reason.contains("grid")), "{error}");
}

#[test]
fn large_arguments_raise_the_ptx_version() {
    let (case, mut launcher) = (Case::new(compiled::CODE, "large_arguments"), launcher(None));
    let ptx = case.translate(Options::default()).ptx;
    assert!(ptx.contains(".version 8.1"));
    let (program, mut result) = (launcher.add_ptx(&ptx).unwrap(), [0; 8]);
    let out = launcher.upload(&result).unwrap();
    let args = [Argument::Value((0..2000).flat_map(u32::to_le_bytes).collect()), Argument::Buffer(out)];
    let request = Request { kernel: case.name, grid: [1; 3], block: [2, 1, 1], shared: 0, args: &args };
    launcher.launch(program, &request).unwrap();
    launcher.device().read(out, &mut result).unwrap();
    assert_eq!(result, [1999, 1998].map(u32::to_le_bytes).as_flattened());
}

#[test]
fn sm_75_gets_no_newer_minimum() {
    for name in ["min_of_nan", "median_of_nan"] {
        let ptx = Case::new(numbers::CODE, name).translate(Options { sm: 75, ..Options::default() }).ptx;
        assert!(ptx.contains("min.f32") && !ptx.contains(".NaN"), "{ptx}");
    }
}

#[test]
fn the_version_is_the_lowest_that_will_do() {
    let object = rdna2ptx::container::CodeObject::parse(include_bytes!("../kernels/gfx1030/mandelbrot.co")).unwrap();
    let ptx = rdna2ptx::translate(&object, &Options { sm: 75, ..Options::default() }).unwrap().ptx;
    assert!(ptx.contains("neg.f32") && ptx.contains(".version 6.3"), "{ptx}");
}

#[test]
fn reading_only_active_lanes_needs_no_whole_wave() {
    for name in ["shuffle_in_if", "dpp_from_invalid_lane"] {
        assert_eq!(Case::new(lanes::CODE, name).translate(Options::default()).kernels[0].block_multiple, 1, "{name}");
    }
}

#[test]
fn a_function_without_a_symbol_may_come_from_another_kernel() {
    let (mut launcher, mut result) = (launcher(None), [0; 4]);
    let program = launcher.add_object(Case::new(include_bytes!("../fixtures/handed.co"), "call").object());
    let out = launcher.upload(&result).unwrap();
    for (kernel, args) in [("give", &[][..]), ("call", &[Argument::Buffer(out)])] {
        launcher.launch(program, &Request { kernel, grid: [1; 3], block: [1; 3], shared: 0, args }).unwrap();
    }
    launcher.device().read(out, &mut result).unwrap();
    assert_eq!(u32::from_le_bytes(result), 49);
}
