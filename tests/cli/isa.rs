//! `rdna2ptx isa`. Which target has which opcode, and under what number, is as `llvm-mc-22` assembles it.

use serde_json::{Value, json};

use super::Shell;

#[test]
fn shows_a_row_under_any_suffix() {
    let out = Shell::with(&[]).exits(0, "isa v_add_f32_e64").out;
    for part in ["isa/vector/", "gfx10_1: Vop2 0x3 as v_add_f32", "gfx10_3: Vop2 0x3", "ptx: add.f32", "exec: Masked"] {
        assert!(out.contains(part), "no {part:?} in {out}");
    }
}

#[test]
fn lists_what_each_target_has() {
    let shell = Shell::with(&[]);
    for (arch, expected) in
        [("gfx1010", [true, false, false]), ("gfx1012", [true, true, false]), ("gfx1030", [false, true, true])]
    {
        let rows: Vec<Value> = serde_json::from_str(&shell.exits(0, &format!("isa --arch {arch} --json")).out).unwrap();
        let has = |name| rows.contains(&json!({ "mnemonic": name, "translates": true, "reason": null }));
        assert_eq!(["v_mad_f32", "v_dot2_f32_f16", "global_atomic_csub"].map(has), expected, "{arch}");
    }
}

#[test]
fn refuses_unknown_opcodes_and_targets() {
    let shell = Shell::with(&[]);
    shell.refuses(1, "isa v_mad_f32 --arch gfx1030", "gfx1030 has no opcode \"v_mad_f32\"");
    shell.refuses(1, "isa --arch gfx90a", "gfx90a");
}
