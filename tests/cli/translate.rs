//! `rdna2ptx translate`.

use rdna2ptx::Launch;

use super::{Shell, bundle_for, fixture, patched};

fn kernels(ptx: &str) -> Vec<String> {
    Launch::read_all(ptx).unwrap().into_iter().map(|launch| launch.kernel).collect()
}

#[test]
fn takes_the_best_target_and_names_it() {
    let shell = Shell::with(&["fixtures/plain.bundle"]);
    let done = shell.exits(0, "translate plain.bundle");
    assert_eq!(done.err, "target: gfx1030\n");
    assert_eq!(kernels(&done.out), ["_Z3addi", "_Z4peekPi"]);
    shell.exits(0, "translate plain.bundle --arch gfx1030 --jobs 1 -o out.ptx");
    assert_eq!(shell.text("out.ptx"), done.out);
    assert_eq!(shell.list("."), ["out.ptx", "plain.bundle"]);
}

#[test]
fn options_reach_the_ptx() {
    let shell = Shell::with(&["fixtures/counter.co"]);
    let ptx = shell.exits(0, "translate counter.co --kernel peek --sm 75 --block 8,4 --align 16 --shared 64").out;
    assert!(ptx.contains(".target sm_75"), "{ptx}");
    let [launch] = &Launch::read_all(&ptx).unwrap()[..] else { panic!("not one entry: {ptx}") };
    assert_eq!((launch.kernel.as_str(), launch.block, launch.align), ("_Z4peekPi", Some([8, 4, 1]), 16));
    assert_eq!(launch.dynamic_lds, Some(64));
    assert_ne!(shell.exits(0, "translate counter.co --no-opt").out, shell.exits(0, "translate counter.co").out);
}

#[test]
fn several_code_objects_fill_a_directory() {
    let shell = Shell::with(&["fixtures/host.so"]);
    shell.exits(0, "translate host.so -o out");
    assert_eq!([kernels(&shell.text("out/000.ptx")), kernels(&shell.text("out/001.ptx"))], [["first"], ["second"]]);
    shell.write("out/mine", "kept");
    shell.exits(0, "translate host.so -o out");
    assert_eq!(shell.list("out"), ["000.ptx", "001.ptx", "mine"]);
    assert_eq!(kernels(&shell.exits(0, "translate host.so --kernel second").out), ["second"]);
}

#[test]
fn refuses_what_the_file_cannot_give() {
    let shell = Shell::with(&["fixtures/host.so"]);
    shell.refuses(2, "translate host.so", "holds 2 code objects");
    shell.refuses(1, "translate host.so -o host.so", "not a directory");
    shell.refuses(1, "translate host.so -o no/such/directory", "no/such/directory: ");
    shell.refuses(1, "translate host.so --kernel third", "no kernel \"third\"; the file has first, second");
    shell.refuses(1, "translate host.so --arch gfx90a -o out", "no RDNA code");
}

#[test]
fn an_unknown_instruction_is_named_and_nothing_is_written() {
    let shell = Shell::with(&["fixtures/unknown.co"]);
    shell.write("old.ptx", "as it was");
    shell.refuses(1, "translate unknown.co -o old.ptx", "bad");
    shell.refuses(1, "translate unknown.co", "ffffffff");
    shell.write(
        "two",
        [bundle_for("gfx1030", &fixture("fixtures/counter.co")), bundle_for("gfx1030", &shell.read("unknown.co"))]
            .concat(),
    );
    shell.refuses(1, "translate two -o out", "code object 1: ");
}

#[test]
fn what_would_hang_or_go_wrong_is_refused_by_name() {
    let shell = Shell::with(&["fixtures/refused.co", "fixtures/constructed.co"]);
    shell.refuses(1, "translate refused.co --kernel awaited", "s_barrier_signal -1");
    shell.exits(0, "translate refused.co --kernel overlapped");
    shell.refuses(1, "translate refused.co --kernel trap_register", "s_mov_b32 ttmp9, 0");
    shell.refuses(1, "translate constructed.co --kernel constructed", "cannot run the device constructor");
}

#[test]
fn keep_going_writes_the_rest_and_still_fails() {
    let shell = Shell::with(&["fixtures/unknown.co"]);
    assert!(shell.exits(1, "translate unknown.co --keep-going -o out.ptx").err.contains("bad"));
    assert_eq!(kernels(&shell.text("out.ptx")), ["good"]);
    let broken = patched(shell.read("unknown.co"), b"ELF", b"ORC");
    shell.write("two", [bundle_for("gfx1030", &broken), bundle_for("gfx1030", &shell.read("unknown.co"))].concat());
    let err = shell.exits(1, "translate two --keep-going -o out").err;
    assert!(err.contains("code object 0: ") && err.contains("code object 1: "), "{err}");
    assert_eq!(shell.list("out"), ["001.ptx"]);
}

#[test]
fn a_constant_of_eight_bit_floats_goes_through_a_register() {
    // `v_cvt_f32_fp8 v1, 0x38`, `global_store_b32 v0, v1, s[0:1]` and `s_endpgm`.
    let shell = Shell::with(&[]);
    shell.write("code", [0x7e02_d8b8u32, 0xee06_8000, 0x0080_0000, 0, 0xbfb0_0000].map(u32::to_le_bytes).concat());
    let line = "run code --raw --arch gfx1200 --wave 32 --rsrc1 0 --rsrc2 4 --grid 1 --block 1 out:f32:1:z.npy";
    assert_eq!(shell.exits(0, line).out, "z.npy: [1.0]\n");
}

#[test]
fn annotations_name_the_instruction_and_change_nothing_else() {
    let shell = Shell::with(&["kernels/gfx1030/saxpy.co"]);
    let listing = shell.exits(0, "disasm saxpy.co").out;
    for options in ["", "--no-opt"] {
        let [plain, annotated] =
            ["", "--annotate"].map(|flag| shell.exits(0, &format!("translate saxpy.co {options} {flag}")).out);
        let lines: Vec<_> = annotated.lines().map(|line| line.split_once(" // 0x").unwrap_or((line, ""))).collect();
        assert!(lines.iter().map(|line| line.0.trim_end()).eq(plain.lines()), "{annotated}");
        for (address, text) in lines.iter().filter_map(|line| line.1.split_once(": ")) {
            let listed =
                |line: &str| line.starts_with(&format!("\t{text} ")) && line.ends_with(&address.to_uppercase());
            assert!(listing.lines().any(listed), "{address}: {text}");
        }
        for (ptx, rdna) in [("fma.", "v_fmac_f32"), ("st.relaxed.sys.global", "global_store_dword")] {
            let mut made = lines.iter().filter(|line| line.0.contains(ptx)).peekable();
            assert!(made.peek().is_some() && made.all(|line| line.1.contains(rdna)), "{ptx} in {annotated}");
        }
    }
}

#[test]
fn the_ir_is_dumped_after_the_pass_that_is_named() {
    let shell = Shell::with(&["kernels/gfx1030/saxpy.co"]);
    let dump = |pass: &str| shell.exits(0, &format!("translate saxpy.co --arch gfx1030 --dump-after {pass}"));
    let (lifted, all) = (dump("lift"), dump("all").err);
    assert_eq!(lifted.out, shell.exits(0, "translate saxpy.co").out);
    assert!(
        lifted.err.starts_with("; \"saxpy\" after `lift`\nblock0:") && !lifted.err.contains("`masks`"),
        "{}",
        lifted.err
    );
    assert!(all.starts_with(&lifted.err) && all.contains("after `masks`"), "{all}");
    assert!(dump("fuse").err.contains("no pass \"fuse\", but these: lift, "));
}
