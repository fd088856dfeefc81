//! `rdna2ptx inspect`.

use serde_json::{Value, json};

use super::{Shell, fixture, patched};

fn targets(shell: &Shell, line: &str) -> Value {
    serde_json::from_str::<Value>(&shell.exits(0, line).out).unwrap()["targets"].take()
}

#[test]
fn lists_targets_and_demangled_kernels() {
    let out = Shell::with(&["fixtures/ccob2.bundle"]).exits(0, "inspect ccob2.bundle").out;
    for part in ["gfx90a: 1 code object, not RDNA", "gfx1030: 1 code object, 2 kernels", "peek(int*)", "(buffer)"] {
        assert!(out.contains(part), "no {part:?} in {out}");
    }
}

#[test]
fn json_describes_arguments_and_resources() {
    let shell = Shell::with(&["fixtures/locals.co", "kernels/gfx1030/median.co"]);
    let kernel = &targets(&shell, "inspect locals.co --json")[0]["kernels"][0];
    assert_eq!(kernel["args"][1], json!({ "name": "a", "kind": "lds", "offset": 8, "size": 4 }));
    assert_eq!([&kernel["wave_size"], &kernel["lds"], &kernel["scratch"]], [32, 20, 0]);
    assert!(targets(&shell, "inspect median.co --json")[0]["kernels"][0]["scratch"].as_u64() >= Some(49 * 4));
}

#[test]
fn says_which_kernels_translate() {
    let kernels = &targets(&Shell::with(&["fixtures/unknown.co"]), "inspect unknown.co --json")[0]["kernels"];
    assert_eq!([&kernels[0]["name"], &kernels[1]["name"]], ["good", "bad"]);
    assert_eq!([&kernels[0]["translates"], &kernels[1]["translates"]], [true, false]);
    assert!(kernels[1]["reason"].is_string());
}

#[test]
fn names_cannot_steer_the_terminal() {
    let shell = Shell::with(&[]);
    // The descriptor's name is in the metadata and in two string tables.
    let rename = |bytes, _| patched(bytes, b"good.kd", b"\x1b[H\n.kd");
    shell.write("odd.co", (0..3).fold(fixture("fixtures/unknown.co"), rename));
    let (listed, refused) = (shell.exits(0, "inspect odd.co").out, shell.exits(2, "run odd.co --grid 1 --block 1").err);
    for text in [listed, refused] {
        assert!(text.contains(r"\u{1b}[H\n") && !text.contains('\x1b'), "{text}");
    }
}

#[test]
fn refuses_a_file_without_the_code() {
    let shell = Shell::with(&["fixtures/cdna.co", "fixtures/host.so"]);
    shell.refuses(1, "inspect cdna.co", "holds gfx90a");
    shell.refuses(1, "inspect host.so --arch gfx1100", "no code for gfx1100: the file holds gfx1030, gfx90a");
}
