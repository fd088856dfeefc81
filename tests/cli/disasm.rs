//! `rdna2ptx disasm`. The expected text is that of `llvm-objdump-22 -d`.

use super::{Shell, fixture, patched};

fn instructions(shell: &Shell, line: &str) -> Vec<String> {
    let out = shell.exits(0, line).out;
    out.lines().filter_map(|line| Some(line.strip_prefix('\t')?.split("//").next()?.trim().to_owned())).collect()
}

#[test]
fn lists_one_kernel_without_its_padding() {
    let listed = instructions(&Shell::with(&["fixtures/counter.co"]), "disasm counter.co --kernel peek");
    let llvm = [
        "s_getpc_b64 s[0:1]",
        "s_add_u32 s0, s0, 0x216c",
        "s_addc_u32 s1, s1, lit(0x0)",
        "v_mov_b32_e32 v0, 0",
        "s_load_dword s2, s[0:1], null",
        "s_load_dwordx2 s[0:1], s[4:5], null",
        "s_waitcnt lgkmcnt(0)",
        "v_mov_b32_e32 v1, s2",
        "global_store_dword v0, v1, s[0:1]",
        "s_endpgm",
    ];
    assert_eq!(listed, llvm);
}

#[test]
fn lists_padding_and_words_that_are_no_instruction() {
    let shell = Shell::with(&[]);
    let two_nops = [0xbf80_0000u32.to_le_bytes(); 2].concat();
    shell.write("zeros.co", patched(fixture("fixtures/unknown.co"), &two_nops, &[0; 8]));
    let llvm = [&["s_endpgm", "..."][..], &["s_nop 0"; 54], &[".long 0xffffffff", "s_endpgm"], &["s_code_end"; 62]];
    assert_eq!(instructions(&shell, "disasm zeros.co")[5..], llvm.concat());
}
