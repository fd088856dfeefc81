//! Memory instructions that compilers seldom emit. The expected values follow the pseudocode of AMD's manuals.

use super::shader::{Code, check, descriptor, prepare};

const NONE: u32 = u32::MAX;

fn plain() -> [u32; 4] {
    descriptor(32, 20, [4, 5, 6, 7])
}

#[test]
fn an_unbound_descriptor_accesses_nothing() {
    let code = [
        ("buffer_load_dword v4, v0, s[0:3], 0 idxen", 0x80000400e0302000),
        ("buffer_store_dword v7, v0, s[0:3], 0 idxen", 0x80000700e0702000),
        ("global_load_dword v5, v1, s[6:7]", 0x05060001dc308000),
    ];
    check(&code, plain(), |_| 7, |_| [7, NONE, NONE, NONE]);
    check(&code, descriptor(32, 0, [4, 5, 6, 7]), |_| 7, |_| [0, 7, NONE, NONE]);
}

#[test]
fn the_lds_bit_loads_to_lds_and_to_no_register() {
    let code = [
        ("s_mov_b32 m0, 64", 0xbefc03c0),
        ("buffer_load_dword v0, s[0:3], 0 idxen offset:4 lds", 0x80000000e0312004),
        ("s_movk_i32 m0, 0x100", 0xb07c0100),
        ("global_load_ubyte v1, s[6:7] offset:8 lds", 0x00060001dc20a008),
        ("s_waitcnt vmcnt(0)", 0xbf8c3f70),
        ("v_lshlrev_b32 v2, 2, v0", 0x34040082),
        ("ds_read_b32 v4, v2 offset:68", 0x04000002d8d80044),
        ("ds_read_b32 v5, v2 offset:264", 0x05000002d8d80108),
        ("v_mov_b32 v6, v0", 0x7e0c0300),
    ];
    check(&code, plain(), |i| 0x1100 + i, |lane| [0x1101 + 4 * lane, 4 * lane + 2, lane, NONE]);
}

#[test]
fn append_and_consume_count_the_active_lanes_once() {
    let code = [
        ("v_mov_b32 v2, 12", 0x7e04028c),
        ("v_mov_b32 v3, 50", 0x7e0602b2),
        ("ds_write_b32 v2, v3", 0x00000302d8340000),
        ("s_mov_b32 m0, 8", 0xbefc0388),
        ("s_mov_b32 exec_lo, 0xf0", 0x000000f0befe03ff),
        ("ds_append v4 offset:4", 0x04000000d8f80004),
        ("s_mov_b32 exec_lo, 7", 0xbefe0387),
        ("ds_consume v5 offset:4", 0x05000000d8f40004),
        ("s_mov_b32 exec_lo, -1", 0xbefe03c1),
        ("ds_read_b32 v6, v2", 0x06000002d8d80000),
    ];
    check(
        &code,
        plain(),
        |_| 0,
        |lane| [if lane / 4 == 1 { 50 } else { NONE }, if lane < 3 { 54 } else { NONE }, 51, NONE],
    );
}

#[test]
fn condxchg32_writes_the_words_whose_top_bit_is_set() {
    let code = [
        ("ds_write_b64 v1, v[0:1]", 0x00000001d9340000),
        ("v_mov_b32 v2, 5", 0x7e040285),
        ("v_mov_b32 v3, 0x80000006", 0x800000067e0602ff),
        ("ds_condxchg32_rtn_b64 v[4:5], v1, v[2:3] offset:4", 0x04000201d9f80004),
        ("ds_read_b64 v[6:7], v1", 0x06000001d9d80000),
    ];
    check(&code, plain(), |_| 0, |lane| [lane, 16 * lane, lane, 6]);
}

#[test]
fn src2_takes_its_data_from_lds() {
    let code = [
        ("global_load_dwordx4 v[4:7], v1, s[6:7]", 0x04060001dc388000),
        ("s_waitcnt vmcnt(0)", 0xbf8c3f70),
        ("ds_write_b128 v1, v[4:7]", 0x00000401db7c0000),
        ("ds_add_src2_u32 v1 offset:3", 0x00000001da000003),
        ("v_add_nc_u32 v2, 8, v1", 0x4a040288),
        ("ds_rsub_src2_u32 v2 offset:32766", 0x00000002da087ffe),
        ("v_add_nc_u32 v2, 0xfffc000c, v1", 0xfffc000c4a0402ff),
        ("ds_write_src2_b32 v2 offset:32768", 0x00000002da348000),
        ("ds_read_b128 v[4:7], v1", 0x04000001dbfc0000),
    ];
    check(&code, plain(), |i| i, |lane| [8 * lane + 3, 4 * lane + 1, 4 * lane + 1, 4 * lane + 1]);
}

#[test]
fn a_scalar_atomic_acts_once() {
    let code = [
        ("s_mov_b32 s5, 6", 0xbe850386),
        ("s_atomic_xor s5, s[6:7], 0 glc", 0xfa000000f6290143),
        ("s_waitcnt lgkmcnt(0)", 0xbf8cc07f),
        ("v_mov_b32 v4, s5", 0x7e080205),
        ("v_mov_b32 v2, 0", 0x7e040280),
        ("global_load_dword v5, v2, s[6:7] glc dlc", 0x05060002dc319000),
    ];
    check(&code, plain(), |_| 12, |_| [12, 10, NONE, NONE]);
}

#[test]
fn what_has_no_exact_meaning_is_refused() {
    let known: Code = &[
        ("buffer_load_dword v[4:5], v0, s[0:3], 0 idxen tfe", 0x80800400e0302000),
        ("ds_read_b32 v4, v1 gds", 0x04000001d8da0000),
        ("image_load v4, v0, s[0:7] dmask:0x1 dim:SQ_RSRC_IMG_1D", 0x00000400f0000100),
    ];
    let undefined = [
        ("buffer_load_dwordx2 with lds", 0x80000400e0352000),
        ("v_mov_b32_dpp with the control 0x130", 0xff0130007e0802fa),
        ("v_mov_b32_sdwa with src0_sel 7", 0x000706007e0802f9),
        ("v_pk_fmac_f16_dpp v4, v0, -v1 quad_perm:[0,1,2,3]", 0xff40e400780802fa),
    ];
    let reasons =
        ["`tfe`", "global data share", "texture unit", "0xe0352000", "0x7e0802fa", "0x7e0802f9", "packed operand"];
    for (&instruction, reason) in known.iter().chain(&undefined).zip(reasons) {
        let (shell, line) = prepare(&[&[instruction]], plain(), 1, &[]);
        shell.refuses(1, &line, reason);
    }
}
