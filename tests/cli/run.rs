//! `rdna2ptx run`. Tests of arguments and files run nvcc's PTX, so that they do not depend on the translator.

use super::Shell;

const SAXPY: &str = "--grid 1 --block 4 i32:3 f32:2 in:x.npy inout:y.npy";

pub fn npy(dtype: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header = format!("{:117}\n", format!("{{'descr': '{dtype}', 'fortran_order': False, 'shape': ({shape}), }}"));
    [b"\x93NUMPY\x01\x00\x76\x00", header.as_bytes(), data].concat()
}

fn floats(values: [f32; 4]) -> Vec<u8> {
    npy("<f4", "2, 2", &values.map(f32::to_le_bytes).concat())
}

fn saxpy() -> Shell {
    let shell = Shell::with(&["kernels/nvcc/saxpy.ptx", "kernels/gfx1030/saxpy.co"]);
    shell.write("x.npy", floats([1.0, 2.0, 3.0, 4.0]));
    shell.write("y.npy", floats([0.5; 4]));
    shell
}

#[test]
fn the_bundled_example_prints_its_result() {
    let shell = Shell::with(&["../examples/collatz.co", "../examples/numbers.npy"]);
    for options in ["", "--no-opt", "--schedule 3"] {
        let line = format!("run collatz.co {options} --grid 1 --block 8 in:numbers.npy out:u32:8:steps.npy");
        assert_eq!(shell.exits(0, &line).out, "steps.npy: [0, 1, 7, 8, 16, 111, 118, 178]\n");
    }
}

#[test]
fn runs_its_own_ptx_as_the_note_allows() {
    let shell = saxpy();
    shell.exits(0, "translate saxpy.co --sm 75 --block 8 -o eight.ptx");
    shell.refuses(1, &format!("run eight.ptx {SAXPY}"), "translated for the block [8, 1, 1]");
    shell.exits(0, "translate saxpy.co --sm 75 -o any.ptx");
    assert_eq!(shell.exits(0, &format!("run any.ptx {SAXPY}")).out, "y.npy: [2.5, 4.5, 6.5, 0.5]\n");
}

#[test]
fn inout_is_written_back_with_its_shape() {
    let shell = saxpy();
    let done = shell.exits(0, &format!("run saxpy.ptx --device cpu {SAXPY}"));
    assert_eq!((&*done.out, &*done.err), ("y.npy: [2.5, 4.5, 6.5, 0.5]\n", "device: the CPU executor\n"));
    assert_eq!(shell.read("y.npy"), floats([2.5, 4.5, 6.5, 0.5]));
    assert_eq!(shell.list("."), ["saxpy.co", "saxpy.ptx", "x.npy", "y.npy"]);
}

#[test]
fn big_endian_files_stay_big_endian() {
    let shell = saxpy();
    let big = |values: [f32; 4]| npy(">f4", "4,", &values.map(f32::to_be_bytes).concat());
    shell.write("y.npy", big([0.5; 4]));
    shell.exits(0, &format!("run saxpy.ptx --device cpu {SAXPY}"));
    assert_eq!(shell.read("y.npy"), big([2.5, 4.5, 6.5, 0.5]));
}

#[test]
fn every_numeric_type_goes_in_and_out() {
    let shell = Shell::with(&["kernels/nvcc/copy4.ptx"]);
    let cases: [(&str, &str, &[u8], &str); 9] = [
        ("bool", "|b1", &[1], "true"),
        ("i8", "|i1", &[0xfe], "-2"),
        ("u16", "<u2", &[1, 2], "513"),
        ("i64", "<i8", &[0xff; 8], "-1"),
        ("u64", "<u8", &[0xff; 8], "18446744073709551615"),
        ("f16", "<f2", &[0, 0x3e], "1.5"),
        ("f64", "<f8", &0.1f64.to_le_bytes(), "0.1"),
        ("c64", "<c8", &[0, 0, 0x80, 0x3f, 0, 0, 0, 0xc0], "(1.0, -2.0)"),
        ("c128", "<c16", &[0; 16], "(0.0, 0.0)"),
    ];
    for (name, dtype, value, shown) in cases {
        let (count, data) = (16 / value.len(), value.repeat(16 / value.len()));
        shell.write("in.npy", npy(dtype, &format!("{count},"), &data));
        let line = format!("run copy4.ptx --device cpu --grid 1 --block 1 in:in.npy out:{name}:{count}:out.npy u64:1");
        let out = shell.exits(0, &line).out;
        assert!(out.starts_with(&format!("out.npy: [{shown}")), "{out}");
        let saved = shell.read("out.npy");
        assert!(saved.ends_with(&data) && String::from_utf8_lossy(&saved).contains(dtype), "{name}");
    }
}

#[test]
fn stats_are_one_json_object() {
    let out = saxpy().exits(0, &format!("run saxpy.ptx --device cpu --stats {SAXPY}")).out;
    let stats: serde_json::Value = serde_json::from_str(&out).unwrap();
    assert!(stats["issued"].as_u64().is_some_and(|issued| (5..20).contains(&issued)), "{stats}");
}

#[test]
fn wrong_arguments_are_refused_with_the_expected_list() {
    let shell = saxpy();
    for args in ["", "i64:3 f32:2 in:x.npy inout:y.npy", "i32:3 f32:2 u64:1 inout:y.npy", "i32:3 f32:2 null null null"]
    {
        let line = format!("run saxpy.co --grid 1 --block 4 {args}");
        shell.refuses(1, &line, "expected (4-byte value, 4-byte value, buffer, buffer)");
    }
    shell.refuses(1, "run saxpy.ptx --device cpu --grid 1 --block 4 i32:3", "(4 bytes, 4 bytes, 8 bytes, 8 bytes)");
}

#[test]
fn a_failed_run_writes_nothing() {
    let shell = saxpy();
    shell.write("short.npy", npy("<f4", "4,", &[0; 15]));
    shell.write("text.npy", npy("<U1", "1,", &[0; 4]));
    for (status, args, reason) in [
        (1, "i32:5 f32:2 in:x.npy inout:y.npy", "the kernel failed"),
        (1, "i32:3 f32:2 in:saxpy.co inout:y.npy", "saxpy.co: not a .npy file"),
        (1, "i32:3 f32:2 in:short.npy inout:y.npy", "do not match its shape"),
        (1, "i32:3 f32:2 in:text.npy inout:y.npy", "not numeric"),
        (1, "i32:3 f32:2 out:f32:4:new.npy out:f32:4:nowhere/z.npy", "nowhere/z.npy: "),
        (1, "i32:3 f32:2 in:x.npy out:f64:0xffffffffffffffff:z.npy", "not enough memory"),
        (2, "i32:3 f32:2 inout:y.npy inout:y.npy", "two buffers"),
    ] {
        shell.refuses(status, &format!("run saxpy.ptx --device cpu --grid 1 --block 8 {args}"), reason);
    }
}

#[test]
fn a_fault_names_the_rdna_instruction() {
    let shell = saxpy();
    for options in ["", "--no-opt"] {
        let line = format!("run saxpy.co --device cpu {options} --grid 1 --block 8 i32:5 f32:2 in:x.npy inout:y.npy");
        shell.refuses(1, &line, ": global_load_dword v2, v[2:3], off`");
    }
}

#[cfg(unix)]
#[test]
fn links_and_permissions_survive_a_write() {
    use std::fs;
    use std::os::unix::fs::{PermissionsExt, symlink};

    let shell = saxpy();
    fs::rename(shell.path("y.npy"), shell.path("real.npy")).unwrap();
    fs::set_permissions(shell.path("real.npy"), PermissionsExt::from_mode(0o640)).unwrap();
    symlink("real.npy", shell.path("y.npy")).unwrap();
    shell.exits(0, &format!("run saxpy.ptx --device cpu {SAXPY}"));
    assert!(shell.path("y.npy").is_symlink());
    assert_eq!(shell.read("real.npy"), floats([2.5, 4.5, 6.5, 0.5]));
    assert_eq!(shell.path("real.npy").metadata().unwrap().permissions().mode() & 0o777, 0o640);
}
