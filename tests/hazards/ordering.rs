//! The kernels of `ordering.hip`, in WGP and CU mode and on gfx12.

use rdna2ptx::container::CodeObject;
use rdna2ptx::device::{Argument, Cpu, Launcher, Request, Stats};
use rdna2ptx::{Launch, Observers, Options, translate};

use crate::harness::launcher;

const BUILDS: [&[u8]; 3] =
    [include_bytes!("ordering.co"), include_bytes!("ordering_cumode.co"), include_bytes!("ordering_gfx1200.co")];

/// Launches a kernel on zeroed buffers of `word_counts`, and returns the last one.
fn run_kernel(
    launcher: &mut Launcher<'static>,
    code: &'static [u8],
    kernel: &str,
    shape: [u32; 2],
    word_counts: &[usize],
) -> (Vec<u32>, Stats) {
    let program = launcher.add_object(CodeObject::parse(code).unwrap());
    let buffers: Vec<_> = word_counts.iter().map(|count| launcher.upload(&vec![0; 4 * count]).unwrap()).collect();
    let args: Vec<_> = buffers.iter().copied().map(Argument::Buffer).collect();
    let [grid, block] = shape.map(|size| [size, 1, 1]);
    let stats = launcher.launch(program, &Request { kernel, grid, block, shared: 0, args: &args }).unwrap();
    let bytes = launcher.download(buffers[buffers.len() - 1], 4 * word_counts[word_counts.len() - 1]).unwrap();
    (bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect(), stats)
}

fn check_result(kernel: &str, shape: [u32; 2], word_counts: &[usize], expected: &[u32]) {
    for (build, code) in BUILDS.into_iter().enumerate() {
        for seed in 1..=8 {
            let mut launcher = launcher(Some(seed));
            launcher.set_observers(Observers::None);
            launcher.set_disjoint(true);
            let (words, _) = run_kernel(&mut launcher, code, kernel, shape, word_counts);
            assert_eq!(words, expected, "build {build}, schedule {seed}");
        }
    }
}

fn translate_kernel(code: &[u8], kernel: &str, observers: Observers) -> String {
    let options = Options { kernel: Some(kernel.into()), observers, align: 4, ..Options::default() };
    translate(&CodeObject::parse(code).unwrap(), &options).unwrap().ptx
}

/// Checks that the PTX of every build contains `parts`, in that order.
fn check_ptx(kernel: &str, observers: Observers, parts: &[&str]) {
    for ptx in BUILDS.map(|code| translate_kernel(code, kernel, observers)) {
        let rest = parts.iter().try_fold(&ptx[..], |rest, part| Some(rest.split_once(part)?.1));
        assert!(rest.is_some(), "expected {parts:?} in\n{ptx}");
    }
}

#[test]
fn lds_queue() {
    check_result("lds_queue", [1, 64], &[256, 32], &[8; 32]);
}

#[test]
fn lds_last_wave() {
    check_result("lds_last_wave", [8, 256], &[8], &[8; 8]);
}

#[test]
fn lds_lock() {
    check_result("lds_lock", [2, 128], &[2], &[16; 2]);
}

#[test]
fn workgroup_global_flag() {
    check_result("workgroup_global_flag", [1, 64], &[32, 32, 32], &[42; 32]);
}

#[test]
fn release_after_atomic() {
    check_result("release_after_atomic", [8, 1], &[8, 8, 8], &[0, 42].repeat(4));
    check_result("workgroup_release_after_atomic", [1, 64], &[32, 32, 64], &[42; 64]);
}

#[test]
fn release_by_other_wave() {
    check_result("release_by_other_wave", [2, 64], &[32, 1, 32], &[42; 32]);
}

#[test]
fn release_after_load() {
    check_ptx(
        "release_after_load",
        Observers::None,
        &["ld.volatile", "fence.acquire.gpu", "ld.", "fence.release.gpu", "st.relaxed.gpu"],
    );
    check_ptx("release_input_to_host", Observers::Host, &[".global", "fence.", "st.relaxed.sys"]);
}

#[test]
fn release_to_host() {
    check_ptx("release_to_host", Observers::Host, &["st.", "fence.release.sys", "atom.relaxed.sys"]);
    check_ptx("release_to_host", Observers::Kernels, &["st.", "fence.release.gpu", "atom.global"]);
}

#[test]
fn ordered_loads() {
    check_ptx("ordered_loads", Observers::None, &["ld.volatile", "fence.sc.gpu", "ld.volatile"]);
}

#[test]
fn a_fence_runs_only_if_something_can_observe_it() {
    for (observers, fence_count) in [(Observers::None, 0), (Observers::Kernels, 6), (Observers::Host, 6)] {
        let mut launcher = Launcher::new(Box::new(Cpu::new()));
        launcher.set_observers(observers);
        let (_, stats) = run_kernel(&mut launcher, BUILDS[0], "stores_around_barrier", [3, 64], &[64, 64]);
        assert_eq!(stats.fences, Some(fence_count), "{observers:?}");
    }
}

#[test]
fn the_launch_metadata_says_how_a_kernel_synchronizes() {
    for (kernel, expected) in
        [("release_to_host", (false, false)), ("ordered_loads", (true, false)), ("release_after_load", (true, true))]
    {
        let launch = Launch::read_all(&translate_kernel(BUILDS[0], kernel, Observers::None)).unwrap().remove(0);
        assert_eq!(launch.synchronization.map(|x| (x.observes, x.waits)), Some(expected), "{kernel}");
    }
}
