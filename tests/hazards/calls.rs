//! The cases of `calls.hip`: indirect calls, calls that never return, and indexed arguments.

use rdna2ptx::Options;
use rdna2ptx::device::{Argument, Launcher, Request};

use super::harness::{Case, create_executor_launcher, launcher};

const GFX1030: &[u8] = include_bytes!("calls.co");
const UNOPTIMIZED: &[u8] = include_bytes!("calls_o0.co");
const WAVE64: &[u8] = include_bytes!("calls_wave64.co");
const STRIPPED: &[u8] = include_bytes!("calls_stripped.co");
const SYNCHRONIZING: &[u8] = include_bytes!("calls_synchronizing.co");
const LEAVES_ONLY: &[u8] = include_bytes!("calls_leaves.co");
const OPTIMIZED_BUILDS: [&[u8]; 3] = [GFX1030, WAVE64, STRIPPED];
const BUILDS: [&[u8]; 5] = [GFX1030, UNOPTIMIZED, WAVE64, STRIPPED, SYNCHRONIZING];

fn create_case(code: &'static [u8], name: &'static str) -> Case {
    Case { blocks: &[38], seeds: 0, ..Case::new(code, name) }
}

fn check_builds(name: &'static str, expected: fn(u32, u32) -> u32) {
    BUILDS.into_iter().for_each(|code| create_case(code, name).check(expected));
}

fn translate_kernel(code: &'static [u8], name: &'static str) -> String {
    Case::new(code, name).translate(Options::default()).ptx
}

fn apply_affine(index: u32, x: u32) -> u32 {
    x.wrapping_mul(2 * index + 3).wrapping_add(index)
}

#[test]
fn call_chain() {
    let expected = |t, _| (0..20).fold(t, |x: u32, _| apply_affine((x >> 3) % 16, x.wrapping_add(5)));
    check_builds("call_chain", expected);
    Case::new(LEAVES_ONLY, "call_chain").check(expected);
}

#[test]
fn outlined_callees_alone_need_no_whole_wave() {
    let module = Case::new(LEAVES_ONLY, "call_chain").translate(Options::default());
    assert!(module.ptx.contains("call.uni"));
    assert_eq!(module.kernels[0].block_multiple, 1);
}

#[test]
fn callees_use_wave_state() {
    check_builds("callees_use_wave_state", |t, size| {
        (0..4).fold(0u32, |sum, _| {
            let x = t.wrapping_add(sum);
            if t % 2 == 0 {
                let sum = sum.wrapping_add(x).wrapping_add(3 * ((x / 8).wrapping_sub(x) % 8));
                sum.wrapping_add(sum).wrapping_add(size)
            } else {
                let sum = sum.wrapping_add((3000.0 / (x % 64 + 1) as f32) as u32);
                sum.wrapping_add(apply_affine(sum % 2, apply_affine(2, sum)))
            }
        })
    });
}

#[test]
fn lanes_communicate_through_callees() {
    let case = Case::new(GFX1030, "lanes_communicate_through_callees");
    Case { blocks: &[32], seeds: 2, ptx: &["call.uni", "bar.warp.sync", "call.uni"], ..case }.check(|t, _| t + 4);
}

#[test]
fn calls_under_a_divergent_branch() {
    for code in [GFX1030, WAVE64] {
        create_case(code, "calls_under_a_divergent_branch")
            .check(|t, _| (0..if t % 3 == 0 { 16 } else { 0 }).fold(t, |x, _| apply_affine(t % 2, x)));
    }
}

#[test]
fn rounding_mode_reaches_callee() {
    create_case(GFX1030, "rounding_mode_reaches_callee").check(|_, _| 33_554_430f32.to_bits());
}

#[test]
fn virtual_calls() {
    check_builds("virtual_calls", |t, _| (5 << (t % 3)) * t * t + t % 3);
}

#[test]
fn atomic_in_callee() {
    create_case(SYNCHRONIZING, "atomic_in_callee").check(|t, _| t + (0..16).sum::<u32>());
}

#[test]
fn each_target_is_emitted_once() {
    // Only `flip_bits` has this constant. Wave64 runs it for each half.
    let count_copies = |ptx: &str| ptx.matches("0x5eed5eed").count();
    for code in [GFX1030, UNOPTIMIZED, WAVE64, STRIPPED] {
        let ptx = translate_kernel(code, "call_chain");
        assert_eq!((ptx.matches("\n.func ").count(), ptx.matches("call.uni").count()), (1, 20));
        assert!((1..=2).contains(&count_copies(&ptx)));
    }
    // A callee with an atomic stays in the kernel, where memory ordering sees it.
    let ptx = translate_kernel(SYNCHRONIZING, "call_chain");
    assert!(!ptx.contains(".func") && (1..=2).contains(&count_copies(&ptx)));
}

#[test]
fn repeated_direct_calls_have_one_target() {
    check_builds("repeated_direct_calls", |t, _| t + 1000);
    for code in OPTIMIZED_BUILDS {
        let ptx = translate_kernel(code, "repeated_direct_calls");
        assert!(!ptx.contains(".func") && !ptx.contains("brx.idx"));
    }
}

#[test]
fn a_pointer_may_come_from_another_kernel_beside_a_table() {
    for code in BUILDS {
        let (mut launcher, mut result) = (launcher(None), [0; 4]);
        let program = launcher.add_object(Case::new(code, "call_pointers").object());
        let slots = launcher.upload(&[0; 16]).unwrap();
        for kernel in ["store_pointer", "call_and_store_pointer", "call_pointers"] {
            let request = Request { kernel, grid: [1; 3], block: [1; 3], shared: 0, args: &[Argument::Buffer(slots)] };
            launcher.launch(program, &request).unwrap();
        }
        launcher.device().read(slots, &mut result).unwrap();
        assert_eq!(u32::from_le_bytes(result), 321);
    }
}

#[test]
fn a_call_without_return_may_be_skipped() {
    check_builds("call_without_return_not_reached", |t, _| t);
}

#[test]
fn a_return_from_a_call_without_return_traps() {
    for (code, name) in BUILDS.into_iter().flat_map(|code| [(code, "ends_in_call"), (code, "ends_in_nested_call")]) {
        let (case, mut launcher) = (Case::new(code, name), create_executor_launcher());
        let program = launcher.add_object(case.object());
        let error = case.run(&mut launcher, program, 32).unwrap_err();
        assert!(error.to_string().contains("trap"), "{name}: {error}");
    }
}

/// Runs `indexed_arguments` on 64 work-items.
fn run_indexed_arguments(
    mut launcher: Launcher<'static>,
    code: &'static [u8],
    optimize: bool,
    n: u32,
) -> Result<Vec<u32>, Box<dyn std::error::Error>> {
    let mut results = [0; 256];
    launcher.set_optimize(optimize);
    let (program, out) =
        (launcher.add_object(Case::new(code, "indexed_arguments").object()), launcher.upload(&results)?);
    let wide = (0..40u64).flat_map(|index| (index << 40 | index << 16).to_le_bytes());
    let halves = (0..64i16).flat_map(|index| (-index).to_le_bytes());
    let tables = wide.chain((0..64).map(|index| index / 2)).chain(halves).collect();
    let words = (0..64u32).flat_map(|index| (100 * index).to_le_bytes()).collect();
    let args = [Argument::Buffer(out), Argument::Value(tables), n.into(), Argument::Value(words)];
    let request = Request { kernel: "indexed_arguments", grid: [1; 3], block: [64, 1, 1], shared: 0, args: &args };
    launcher.launch(program, &request)?;
    launcher.device().read(out, &mut results)?;
    Ok(results.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect())
}

#[test]
fn indexed_arguments_are_read_from_parameter_space() {
    let sum: u32 = (0..11).map(|index| 200 * index).sum();
    let expected: Vec<u32> = (0..64).map(|t| (5 << 24 | 5) + sum - t + 100 * (t / 2)).collect();
    for (code, optimize) in BUILDS.into_iter().flat_map(|code| [(code, false), (code, true)]) {
        assert_eq!(run_indexed_arguments(launcher(None), code, optimize, 11).unwrap(), expected);
    }
    for code in OPTIMIZED_BUILDS {
        let ptx = translate_kernel(code, "indexed_arguments");
        assert!(!ptx.contains(".local"));
    }
}

#[test]
fn an_index_outside_every_array_argument_traps() {
    let error = run_indexed_arguments(create_executor_launcher(), GFX1030, true, 1000).unwrap_err();
    assert!(error.to_string().contains("trap"), "{error}");
}

#[test]
fn a_table_of_tensors_is_not_copied() {
    for code in OPTIMIZED_BUILDS {
        assert!(!translate_kernel(code, "scale_tensors").contains(".local"));
        let (mut launcher, mut results) = (launcher(None), [0; 16]);
        let program = launcher.add_object(Case::new(code, "scale_tensors").object());
        let input = launcher.upload([1f32, 2.0, 3.0, 4.0].map(f32::to_le_bytes).as_flattened()).unwrap();
        let output = launcher.upload(&results).unwrap();
        // The second workgroup has tensor 109, of 3 elements. The first has tensor 0, which is empty.
        let mut table = vec![0; 3800];
        table[8 * 109..][..8].copy_from_slice(&input.to_le_bytes());
        table[8 * 219..][..8].copy_from_slice(&output.to_le_bytes());
        (table[1760 + 4 * 109], table[2200 + 1]) = (3, 109);
        let args = [Argument::Value(table), 2f32.to_bits().into()];
        let request = Request { kernel: "scale_tensors", grid: [2, 1, 1], block: [64, 1, 1], shared: 0, args: &args };
        launcher.launch(program, &request).unwrap();
        launcher.device().read(output, &mut results).unwrap();
        assert_eq!(results, [2f32, 4.0, 6.0, 0.0].map(f32::to_le_bytes).as_flattened());
    }
}
