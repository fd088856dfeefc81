//! Files and names as users really have them give the same results as clean ones.

use std::fs::File;

use super::run::npy;
use super::{Shell, patched};

#[test]
fn unlinked_and_stripped_objects_run() {
    let shell = Shell::with(&["fixtures/unlinked.o", "fixtures/stripped.co"]);
    for file in ["unlinked.o", "stripped.co"] {
        shell.exits(0, &format!("translate {file} --sm 75 -o standalone.ptx"));
        for program in [file, "standalone.ptx"] {
            let done = shell.exits(0, &format!("run {program} --grid 1 --block 4 out:i32:4:z.npy"));
            assert_eq!(done.out, "z.npy: [104, 198, 329, 402]\n", "{file}");
        }
    }
}

#[test]
fn a_target_may_have_feature_suffixes() {
    let shell = Shell::with(&["fixtures/plain.bundle"]);
    for command in ["translate plain.bundle", "inspect plain.bundle", "isa"] {
        let [plain, suffixed] =
            ["", ":xnack-"].map(|suffix| shell.exits(0, &format!("{command} --arch gfx1010{suffix}")));
        assert_eq!(plain.out, suffixed.out);
    }
}

#[test]
fn a_dash_is_the_standard_stream() {
    let shell = Shell::with(&["fixtures/ccob3.bundle"]);
    let output = shell.command("translate - -o -").stdin(File::open(shell.path("ccob3.bundle")).unwrap()).output();
    assert_eq!(output.unwrap().stdout, shell.exits(0, "translate ccob3.bundle").out.as_bytes());
    assert_eq!(shell.list("."), ["ccob3.bundle"]);
}

#[test]
fn paths_may_hold_spaces_colons_and_any_letter() {
    let shell = Shell::with(&["../examples/collatz.co", "../examples/numbers.npy"]);
    shell.write("ядро ü.co", shell.read("collatz.co"));
    shell.write("数 a:b.npy", shell.read("numbers.npy"));
    let paths = ["ядро ü.co", "in:数 a:b.npy", "out:u32:2:résultat: 1.npy"];
    let output = shell.command("run --grid 1 --block 2").args(paths).output().unwrap();
    assert_eq!(String::from_utf8(output.stdout).unwrap(), "résultat: 1.npy: [0, 1]\n");
    assert!(shell.read("résultat: 1.npy").ends_with(&[0, 0, 0, 0, 1, 0, 0, 0]));
}

#[test]
fn ptx_may_come_from_an_editor_on_windows() {
    let shell = Shell::with(&["../examples/collatz.co", "../examples/numbers.npy"]);
    let ptx = shell.exits(0, "translate collatz.co --sm 75 --block 2").out;
    shell.write("saved.ptx", format!("\u{feff}{}", ptx.replace('\n', "\r\n")));
    let launch = "run saved.ptx in:numbers.npy out:u32:2:z.npy --grid 1";
    assert_eq!(shell.exits(0, &format!("{launch} --block 2")).out, "z.npy: [0, 1]\n");
    shell.refuses(1, &format!("{launch} --block 1"), "translated for the block");
    shell.refuses(1, "translate saved.ptx", "this is PTX");
}

#[test]
fn arrays_of_any_version_and_order_mean_their_values() {
    let shell = Shell::with(&["kernels/nvcc/saxpy.ptx"]);
    let file = |version: u8, fortran: bool, values: &dyn Fn(u8) -> f32| {
        // NumPy's `arange(12).reshape(2, 3, 2).flatten("F")`.
        let order = if fortran { [0, 6, 2, 8, 4, 10, 1, 7, 3, 9, 5, 11] } else { std::array::from_fn(|at| at as u8) };
        let mut file = npy(">f4", "2, 3, 2", order.map(|at| values(at).to_be_bytes()).as_flattened());
        file[6] = version;
        if version > 1 {
            file.splice(10..10, [0, 0]);
        }
        if fortran { patched(file, b"False", b"True ") } else { file }
    };
    for (version, fortran) in [(1, true), (2, false), (3, true)] {
        shell.write("x.npy", file(1, false, &|at| at.into()));
        shell.write("y.npy", file(version, fortran, &|at| 100.0 * f32::from(at)));
        let done = shell.exits(0, "run saxpy.ptx --device cpu --grid 1 --block 12 i32:12 f32:1 in:x.npy inout:y.npy");
        assert!(done.out.starts_with("y.npy: [0.0, 101.0, 202.0, 303.0"), "{}", done.out);
        assert_eq!(shell.read("y.npy"), file(version, fortran, &|at| 101.0 * f32::from(at)));
    }
}

#[test]
fn a_misspelt_kernel_gets_the_nearest_name() {
    let shell = Shell::with(&["fixtures/counter.co"]);
    for (wrong, right) in [("peke", "peek"), ("Add", "add"), ("_Z4peekPf", "_Z4peekPi"), ("peek(int)", "peek(int*)")] {
        shell.refuses(1, &format!("translate counter.co --kernel {wrong}"), &format!("did you mean {right:?}?"));
    }
    shell.refuses(1, "translate counter.co --kernel transpose", "\"transpose\"; the file has _Z3addi, _Z4peekPi");
    let spaced = shell.command("translate counter.co --kernel").arg("peek(int *)").output().unwrap();
    assert_eq!(spaced.stdout, shell.exits(0, "translate counter.co --kernel _Z4peekPi").out.as_bytes());
}

#[test]
fn a_block_that_is_too_large_names_the_limit() {
    let line = "run counter.co --kernel peek --grid 1 --block 64,32 out:i32:1:z.npy";
    Shell::with(&["fixtures/counter.co"]).refuses(1, line, "allows 1024 work-items in a block");
}

#[test]
fn run_constructs_device_variables() {
    let shell = Shell::with(&["fixtures/constructed.co"]);
    let done = shell.exits(0, "run constructed.co --grid 1 --block 1 out:i32:1:z.npy");
    assert_eq!(done.out, "z.npy: [40]\n");
}

#[test]
fn run_accepts_a_grid_past_the_cuda_limits() {
    let shell = Shell::with(&["fixtures/shapes.co"]);
    shell.exits(0, "run shapes.co --kernel describe --grid 1,70000 --block 1 out:u32:70000:z.npy");
    assert!(shell.read("z.npy").ends_with(&[1, 0, 0, 0].repeat(70_000)));
}

#[test]
fn bfloat16_arrays_have_the_dtype_of_two_raw_bytes() {
    let shell = Shell::with(&["kernels/nvcc/copy4.ptx"]);
    // The upper halves of 1.0f32 and -2.5f32.
    let values = [0x80, 0x3f, 0x20, 0xc0].repeat(4);
    for dtype in ["|V2", "<V2"] {
        shell.write("x.npy", npy(dtype, "8,", &values));
        let done = shell.exits(0, "run copy4.ptx --grid 1 --block 1 in:x.npy out:bf16:8:z.npy u64:1");
        assert_eq!(done.out, "z.npy: [1.0, -2.5, 1.0, -2.5, 1.0, -2.5, 1.0, -2.5]\n");
        let saved = shell.read("z.npy");
        assert!(saved.ends_with(&values) && String::from_utf8_lossy(&saved).contains("'|V2'"));
    }
}
