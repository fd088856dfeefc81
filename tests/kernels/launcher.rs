//! The launcher's own duties: checking a launch, following the notes in PTX, and sharing a code object's variables.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rdna2ptx::container::CodeObject;
use rdna2ptx::device::{Argument, Cpu, LaunchError, Launcher, Request, Stream};
use rdna2ptx::{Launch, Observers, Options, translate};

/// Stores its block's width and its dynamic shared memory.
const REPORTER: &str = ".visible .entry report(.param .u64 out) {
    .reg .b32 %r<2>;
    .reg .b64 %rd<2>;
    ld.param.u64 %rd0, [out];
    cvta.to.global.u64 %rd1, %rd0;
    mov.u32 %r0, %ntid.x;
    mov.u32 %r1, %dynamic_smem_size;
    st.global.u32 [%rd1], %r0;
    st.global.u32 [%rd1+4], %r1;
    ret;
}";

fn read<const N: usize>(launcher: &mut Launcher<'_>, pointer: u64) -> [u32; N] {
    let mut bytes = [[0; 4]; N];
    launcher.device().read(pointer, bytes.as_flattened_mut()).unwrap();
    bytes.map(u32::from_le_bytes)
}

/// Launches the reporter under a note, with a block of 40, 100 bytes of LDS and a pointer aligned to 4.
fn report(edit: impl FnOnce(&mut Launch)) -> Result<[u32; 2], String> {
    let mut launch = Launch::default();
    (launch.kernel, launch.entry) = ("a.b".into(), "report".into());
    edit(&mut launch);
    let mut launcher = Launcher::new(Box::new(Cpu::new()));
    let ptx = format!(".version 7.0\n.target sm_75\n.address_size 64\n{}\n{REPORTER}\n", launch.note());
    let program = launcher.add_ptx(&ptx).unwrap();
    let out = launcher.upload(&[0; 12]).unwrap() + 4;
    let request =
        Request { kernel: "a.b", grid: [1; 3], block: [40, 1, 1], shared: 100, args: &[Argument::Buffer(out)] };
    launcher.launch(program, &request).map_err(|error| error.to_string())?;
    Ok(read(&mut launcher, out))
}

#[test]
fn a_note_shapes_the_cuda_launch() {
    assert_eq!(report(|_| ()), Ok([40, 100]));
    assert_eq!(report(|note| (note.cuda_block, note.extra_shared) = (Some([64, 1, 1]), 28)), Ok([64, 128]));
    assert_eq!(report(|note| (note.dynamic_lds, note.extra_shared) = (Some(100), 28)), Ok([40, 28]));
    assert_eq!(report(|note| (note.block, note.align) = (Some([40, 1, 1]), 4)), Ok([40, 100]));
}

/// With `y` one element after `x`, a wave reads all of `x` before it writes any of `y`.
#[test]
fn buffers_that_overlap_are_not_promised_apart() {
    let code = include_bytes!("gfx1030/saxpy.co");
    let object = || CodeObject::parse(code).unwrap();
    let promised = translate(&object(), &Options { disjoint: true, ..Options::default() }).unwrap().ptx;
    assert!(promised.contains("ld.global.nc"));
    for seed in 1..5 {
        let mut launcher = Launcher::new(Box::new(Cpu::with_schedule(seed)));
        let x = launcher.upload([1f32.to_le_bytes(); 33].as_flattened()).unwrap();
        let args = &[32u32.into(), 2f32.into(), Argument::Buffer(x), Argument::Buffer(x + 4)];
        let request = Request { kernel: "saxpy", grid: [1; 3], block: [32, 1, 1], shared: 0, args };
        let (program, unfit) = (launcher.add_object(object()), launcher.add_ptx(&promised).unwrap());
        launcher.launch(program, &request).unwrap();
        assert_eq!(read(&mut launcher, x + 4), [3f32.to_bits(); 32]);
        assert!(launcher.launch(unfit, &request).unwrap_err().to_string().contains("not promised"));
    }
}

#[test]
fn a_launch_that_contradicts_the_note_is_refused() {
    for (result, reason) in [
        (report(|note| note.block = Some([20, 2, 1])), "the block [20, 2, 1], not [40, 1, 1]"),
        (report(|note| note.block_multiple = 32), "a multiple of 32"),
        (report(|note| note.align = 16), "aligned to 16 bytes, not 4"),
        (report(|note| note.dynamic_lds = Some(0)), "0 bytes of dynamic LDS, not 100"),
        (report(|note| note.image_base = Some("base".into())), "in the code object"),
    ] {
        assert!(result.as_ref().is_err_and(|error| error.contains(reason)), "{result:?}");
    }
}

#[test]
fn a_launch_beyond_a_limit_is_refused() {
    let mut launcher = Launcher::new(Box::new(Cpu::new()));
    let program = launcher.add_object(CodeObject::parse(include_bytes!("gfx1030/reduce_shared.co")).unwrap());
    let args = [Argument::Buffer(0), Argument::Buffer(0), 0u32.into()];
    let fine = Request { kernel: "reduce_shared", grid: [1; 3], block: [256, 1, 1], shared: 0, args: &args };
    for (request, reason) in [
        (Request { block: [129, 2, 1], ..fine }, "allows 256 work-items"),
        (Request { block: [0, 1, 1], ..fine }, "no work"),
        (Request { grid: [1 << 24, 1, 1], ..fine }, "32-bit sizes"),
        (Request { shared: 65_536 - 1023, ..fine }, "65537 bytes of LDS"),
    ] {
        let error = launcher.launch(program, &request).unwrap_err();
        assert!(matches!(error, LaunchError::Unfit { .. }) && error.to_string().contains(reason), "{error}");
    }
}

#[test]
fn translations_of_one_code_object_share_its_variables() {
    let mut launcher = Launcher::new(Box::new(Cpu::new()));
    let program = launcher.add_object(CodeObject::parse(include_bytes!("../fixtures/counter.co")).unwrap());
    let out = launcher.upload(&[0; 4]).unwrap();
    let add = Request { kernel: "_Z3addi", grid: [1; 3], block: [1; 3], shared: 0, args: &[5i32.into()] };
    for threads in [3, 40, 3] {
        launcher.launch(program, &Request { block: [threads, 1, 1], ..add }).unwrap();
    }
    launcher.launch(program, &Request { kernel: "_Z4peekPi", args: &[Argument::Buffer(out)], ..add }).unwrap();
    assert_eq!(read(&mut launcher, out), [1000 + 5 * 46]);
}

#[test]
fn local_pointers_get_their_own_lds() {
    let mut launcher = Launcher::new(Box::new(Cpu::new()));
    let program = launcher.add_object(CodeObject::parse(include_bytes!("../fixtures/locals.co")).unwrap());
    let out = launcher.upload(&[0; 20]).unwrap();
    let args = [Argument::Buffer(out), Argument::Lds(20), Argument::Lds(20)];
    let request = Request { kernel: "locals", grid: [1; 3], block: [5, 1, 1], shared: 0, args: &args };
    launcher.launch(program, &request).unwrap();
    assert_eq!(read(&mut launcher, out), [444, 333, 222, 111, 0]);
    let error = launcher.launch(program, &Request { block: [4, 1, 1], ..request }).unwrap_err();
    assert!(error.to_string().contains("requires the block [5, 1, 1]"), "{error}");
}

const SHAPES: [&[u8]; 3] = [
    include_bytes!("../fixtures/shapes.co"),
    include_bytes!("../fixtures/shapes_v4_wave64.co"),
    include_bytes!("../fixtures/shapes_gfx12.co"),
];

fn download_words(launcher: &mut Launcher<'_>, pointer: u64, count: u32) -> Vec<u32> {
    let bytes = launcher.download(pointer, 4 * count as usize).unwrap();
    bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect()
}

/// Launches `describe` over `items`, and checks that each work-item ran once, in a workgroup of the right size.
fn check_workgroup_sizes(launcher: &mut Launcher<'_>, code: &'static [u8], items: [u32; 3], block: [u32; 3]) {
    let program = launcher.add_object(CodeObject::parse(code).unwrap());
    let count: u32 = items.iter().product();
    let out = launcher.upload(&vec![0; 4 * count as usize]).unwrap();
    let grid = [0, 1, 2].map(|axis| items[axis].div_ceil(block[axis]));
    let request = Request { kernel: "describe", grid, block, shared: 0, args: &[Argument::Buffer(out)] };
    let remainder = [0, 1, 2].map(|axis| items[axis] % block[axis]);
    launcher.enqueue_partial(program, &request, remainder, &Stream::DEFAULT, |_| Ok(Observers::None), |_| ()).unwrap();
    let get_expected_size = |index: u32| {
        let ids = [index % items[0], index / items[0] % items[1], index / items[0] / items[1]];
        (0..3).map(|axis| block[axis].min(items[axis] - ids[axis] / block[axis] * block[axis])).product::<u32>()
    };
    let expected: Vec<_> = (0..count).map(get_expected_size).collect();
    assert!(download_words(launcher, out, count) == expected, "{items:?} work-items in blocks of {block:?}");
}

#[test]
fn the_last_workgroup_may_be_partial() {
    for (code, optimize) in SHAPES.into_iter().flat_map(|code| [(code, true), (code, false)]) {
        let mut launcher = Launcher::new(Box::new(Cpu::with_schedule(1)));
        launcher.set_optimize(optimize);
        for (items, block) in [([100, 1, 1], [64, 1, 1]), ([257, 1, 1], [256, 1, 1]), ([19, 7, 75], [2, 4, 70])] {
            check_workgroup_sizes(&mut launcher, code, items, block);
        }
    }
}

#[test]
fn a_grid_may_exceed_the_cuda_limits() {
    let mut launcher = Launcher::new(Box::new(Cpu::new()));
    check_workgroup_sizes(&mut launcher, SHAPES[0], [1, 131_073, 2], [1, 2, 1]);
    check_workgroup_sizes(&mut launcher, SHAPES[2], [1, 1, 65_536], [1; 3]);

    // gfx12 has no more bits for the id, and saved PTX has no parameter for an offset.
    let object = CodeObject::parse(SHAPES[2]).unwrap();
    let saved = launcher.add_ptx(&translate(&object, &Options::default()).unwrap().ptx).unwrap();
    let request = Request {
        kernel: "describe",
        grid: [1, 65_537, 1],
        block: [32, 1, 1],
        shared: 0,
        args: &[Argument::Buffer(0)],
    };
    for (program, reason) in [(launcher.add_object(object), "allows 65536 workgroups"), (saved, "NVIDIA's limit")] {
        let error = launcher.launch(program, &request).unwrap_err().to_string();
        assert!(error.contains(reason), "{error}");
    }
}

#[test]
fn a_kernel_has_a_bounded_number_of_translations() {
    let (object, translation_count) = (CodeObject::parse(SHAPES[0]).unwrap(), AtomicUsize::new(0));
    let options = Options { kernel: Some("pass_through_lane".into()), ..Options::default() };
    assert_eq!(translate(&object, &options).unwrap().kernels[0].block_multiple, 32, "it must need whole waves");
    let mut launcher = Launcher::new(Box::new(Cpu::new()));
    let program = launcher.add_object_with(object, |code, options| {
        translation_count.fetch_add(1, Relaxed);
        translate(code, options).map(|module| module.ptx)
    });
    let buffer = launcher.upload(&[0; 4200]).unwrap();
    for (size, out) in (1..=1024).flat_map(|size| [0, 4, 8].map(|offset| (size, buffer + offset))) {
        launcher.device().write(buffer, &[0; 4200]).unwrap();
        let args = &[Argument::Buffer(out), 31u32.into()];
        let request = Request { kernel: "pass_through_lane", grid: [1; 3], block: [size, 1, 1], shared: size, args };
        launcher.launch(program, &request).unwrap();
        assert!(download_words(&mut launcher, out, size + 1).into_iter().eq((31..31 + size).chain([0])), "{size}");
    }
    assert_eq!(translation_count.load(Relaxed), 17);
}

#[test]
fn constructors_run_once_before_variables_are_used() {
    let mut launcher = Launcher::new(Box::new(Cpu::new()));
    let program = launcher.add_object(CodeObject::parse(include_bytes!("../fixtures/constructed.co")).unwrap());
    let doubled = launcher.variable(program, "doubled").unwrap().start;
    assert_eq!(read(&mut launcher, doubled), [40]);
    launcher.device().write(doubled, &7u32.to_le_bytes()).unwrap();
    let out = launcher.upload(&[0; 4]).unwrap();
    let request =
        Request { kernel: "constructed", grid: [1; 3], block: [1; 3], shared: 0, args: &[Argument::Buffer(out)] };
    launcher.launch(program, &request).unwrap();
    assert_eq!(read(&mut launcher, out), [7]);
}
