//! Damaged input to each parser, and to the pipeline behind it: it may be refused, and must do no harm.
//!
//! `cargo test` tries a few seeds. `FUZZ_SEED` picks the first, and `FUZZ_COUNT` or `FUZZ_SECONDS` how many follow.

mod harness;
mod mutate;
mod pipeline;
mod streams;

use std::process::{Command, Stdio};
use std::sync::LazyLock;

use harness::fuzz;
use mutate::{few, pick};
use rdna2ptx::container::{Binary, CodeObject};
use rdna2ptx::device::{Argument, LaunchError, Launcher, Request};
use rdna2ptx::{Options, translate};

/// The RDNA code objects.
static OBJECTS: LazyLock<Vec<Vec<u8>>> = LazyLock::new(|| {
    mutate::files(&["co", "o"]).into_iter().filter(|bytes| CodeObject::parse(bytes).is_ok()).collect()
});

fn find(bytes: &[u8], part: &[u8]) -> Option<usize> {
    bytes.windows(part.len()).position(|window| window == part)
}

#[test]
fn containers() {
    static WRAPPED: LazyLock<Vec<Vec<u8>>> = LazyLock::new(|| mutate::files(&["bundle", "so", "a", "o"]));
    fuzz(3000, "run", |rng| {
        let files = if rng.u8(..4) == 0 { &OBJECTS } else { &WRAPPED };
        let mut bytes = pick(rng, files).clone();
        for _ in 0..few(rng, 8) {
            // Headers follow a signature, and an ELF file's tables end it.
            let (length, signature) = (bytes.len(), *pick(rng, &[&b"\x7fELF"[..], b"CCOB", b"__CLANG", b"`\n", b""]));
            let from = rng.usize(..length) * usize::from(rng.bool());
            let header = (!signature.is_empty()).then(|| find(&bytes[from..], signature)).flatten().map(|at| from + at);
            let anywhere = if rng.bool() { 0..length } else { length.saturating_sub(1500)..length };
            let span = *pick(rng, &[32, 128, 600]);
            mutate::field(rng, &mut bytes, header.map_or(anywhere, |at| at..length.min(at + span)));
        }
        match rng.u8(..16) {
            0 => bytes.truncate(rng.usize(..bytes.len())),
            1 => bytes = zstd::encode_all(&bytes[..], 1).unwrap(),
            2 => {
                bytes = [
                    b"CCOB\x01\0\x01\0",
                    &(bytes.len() as u32).to_le_bytes()[..],
                    &[0; 8],
                    &zstd::encode_all(&bytes[..], 1).unwrap(),
                ]
                .concat()
            }
            _ => {}
        }
        let Ok(binary) = Binary::parse(&bytes) else { return "refused" };
        let objects = binary.targets().into_iter().flat_map(|target| binary.objects(target).unwrap_or_default());
        match objects.filter_map(|object| object.parse().ok()).collect::<Vec<_>>().pop() {
            Some(object) if rng.u8(..16) == 0 => pipeline::translate_and_run(rng, object, 0),
            Some(_) => "read",
            None => "listed",
        }
    });
}

#[test]
fn descriptors() {
    fuzz(300, "run", |rng| {
        let mut bytes = pick(rng, &OBJECTS).clone();
        let kernels = CodeObject::parse(&bytes).unwrap().kernels;
        let (index, first) = (rng.usize(..kernels.len()), kernels[0].descriptor);
        let descriptor = find(&bytes, [first.rsrc1, first.rsrc2].map(u32::to_le_bytes).as_flattened()).unwrap() - 48;
        let note = find(&bytes, b"amdhsa.kernels").unwrap()..find(&bytes, b"amdhsa.version").unwrap();
        for _ in 0..few(rng, 4) {
            let keys = [&b".offset"[..], b".size", b"_size", b"_stack", b"_kind", b".args"];
            let (key, from) = (*pick(rng, &keys), rng.usize(note.clone()));
            let value = find(&bytes[from..note.end], key).map_or(from, |at| from + at + key.len());
            let descriptor = descriptor + 64 * index;
            match rng.u8(..6) {
                0 => mutate::field(rng, &mut bytes, note.clone()),
                1 | 2 => bytes[value + usize::from(rng.u8(..4) == 0)] = rng.u8(..) >> rng.u8(..8),
                3 => mutate::field(rng, &mut bytes, descriptor..descriptor + 24),
                _ => mutate::field(rng, &mut bytes, descriptor + 44..descriptor + 60),
            }
        }
        CodeObject::parse(&bytes).map_or("refused", |object| pipeline::translate_and_run(rng, object, index))
    });
}

#[test]
fn instruction_streams() {
    fuzz(300, "run", streams::target);
}

#[test]
fn ptx_text() {
    static TEXTS: LazyLock<Vec<String>> = LazyLock::new(|| {
        let ours = OBJECTS.iter().map(|bytes| CodeObject::parse(bytes).unwrap()).filter_map(|object| {
            let kernel = Some(object.kernels[0].name.clone());
            Some(translate(&object, &Options { kernel, ..Options::default() }).ok()?.ptx)
        });
        let nvcc = mutate::files(&["ptx"]).into_iter().map(|bytes| String::from_utf8(bytes).unwrap());
        ours.step_by(3).chain(nvcc).filter(|text| text.len() < 8000).collect()
    });
    /// The executor's own tests have each form of each instruction.
    static FORMS: LazyLock<Vec<&str>> = LazyLock::new(|| {
        let tests = [
            include_str!("../executor/floats.rs"),
            include_str!("../executor/integers.rs"),
            include_str!("../executor/memory.rs"),
            include_str!("../executor/warps.rs"),
            include_str!("../executor/control.rs"),
        ];
        tests
            .iter()
            .flat_map(|text| text.split(['"', '\n', ';', '=']))
            .map(str::trim)
            .filter(|form| form.contains('%'))
            .collect()
    });
    const WORDS: &str = "{ } [ ] ( ) < > , ; : | ! @ _ - + = \" /* // é \0 v2 v4 b8 b16 b64 b128 f16x2 f64 pred s8 wide hi sat rz \
        local shared const param global align extern func call generic WARP_SZ %laneid 1e999 0f7fffffff";
    fuzz(1000, "run", |rng| {
        let spare: Vec<_> = WORDS.split(' ').collect();
        let mut text = pick(rng, &TEXTS).clone();
        if rng.bool() {
            let form = format!("{};", pick(rng, &FORMS));
            let form = (0..rng.u8(..3)).fold(form, |form, _| mutate::text(rng, &form, &spare));
            let registers = ".reg .b16 %h<8>; .reg .b32 %r<24>, %t; .reg .b64 %d<8>, %out, %mine; .reg .pred %p<4>;";
            let inputs = ["b16 %h", "b32 %r", "b64 %d"]
                .map(|file| (0..4).map(|n| format!("mov.{file}{n}, {};", mutate::edge(rng))).collect::<String>());
            let header = ".version 8.7 .target sm_90 .address_size 64 .entry k(.param .u64 out)";
            text = format!(
                "{header} {{ {registers} ld.param.u64 %out, [out]; mov.b64 %mine, %out; {} {form} }}",
                inputs.concat()
            );
        } else {
            text = (0..few(rng, 4)).fold(text, |text, _| mutate::text(rng, &text, &spare));
        }
        let mut launcher = Launcher::new(Box::new(pipeline::executor(rng)));
        let Ok(program) = launcher.add_ptx(&text) else { return "refused" };
        let Some(kernel) = launcher.kernels(program).first().map(ToString::to_string) else { return "without kernels" };
        let buffer = Argument::Buffer(launcher.upload(&[0; 4096]).unwrap());
        let request =
            Request { kernel: &kernel, grid: [2, 1, 1], block: [rng.u32(1..3) * 32, 1, 1], shared: 512, args: &[] };
        // A launch without arguments is refused with those that it needs.
        let Err(LaunchError::Arguments { expected, .. }) = launcher.launch(program, &request) else {
            return "without arguments";
        };
        let argument = |size: &String| match size.trim_end_matches(" bytes").parse().unwrap() {
            8 => buffer.clone(),
            size => Argument::Value((0..size.min(1 << 16)).map(|at: u32| if at == 0 { 9 } else { 0 }).collect()),
        };
        let args: Vec<_> = expected.iter().map(argument).collect();
        launcher.launch(program, &Request { args: &args, ..request }).map_or("refused or stopped", |_| "run")
    });
}

/// The command itself, with damaged arguments and `.npy` files, under a cap on its memory.
#[cfg(unix)]
#[test]
fn run_arguments() {
    const LINE: &str = "--block=4,2 --shared=0 --schedule=1 --kernel=saxpy i32:3 f32:2.5 in:x.npy out:f32:2,4:z.npy";
    // No path can be made of these that leaves the directory.
    const WORDS: &str = ": , - . = 0x é + e i8 u64 f16 f64 c128 bool bytes lds null in inout out nan inf --raw --arch --scratch \
        ( ) [ ] { } ' \" \\ < > | True None L j V S O M8 --stats --no-opt";
    fuzz(100, "run", |rng| {
        let (folder, spare) = (tempfile::tempdir().unwrap(), WORDS.split(' ').collect::<Vec<_>>());
        let header = "{'descr': '<f4', 'fortran_order': True, 'shape': (2, 2, 2), }\n";
        let mut texts = [LINE, header].map(String::from);
        let damaged = &mut texts[usize::from(rng.bool())];
        (0..few(rng, 3)).for_each(|_| *damaged = mutate::text(rng, damaged, &spare));
        let [line, header] = texts.map(|text| text.chars().take(20_000).collect::<String>());
        let mut file =
            [b"\x93NUMPY\x01\0", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), &[0; 32]].concat();
        if rng.u8(..8) == 0 {
            mutate::field(rng, &mut file, 0..12);
        }
        std::fs::write(folder.path().join("x.npy"), file).unwrap();
        let program = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/kernels/gfx1030/saxpy.co");
        let mut command = Command::new("sh");
        command.args(["-c", "ulimit -v 500000; exec \"$@\"", "sh", env!("CARGO_BIN_EXE_rdna2ptx"), "run", program]);
        command.args(["--jobs=1", "--device=cpu", "--grid=1"]).args(line.split(' '));
        let output = command.current_dir(&folder).stdin(Stdio::null()).output().unwrap();
        match output.status.code() {
            Some(0) => "run",
            Some(1) => "refused",
            Some(2) => "wrong usage",
            _ => panic!("{line}\n{header}\n{}", String::from_utf8_lossy(&output.stderr)),
        }
    });
}
