//! Running a few instructions as a bare shader, on guest memory.

use super::Shell;
use super::run::npy;

/// Each instruction's text, and the one or two words that `llvm-mc-22` makes of it.
pub type Code<'a> = &'a [(&'a str, u64)];

/// Where results go: four words for each lane of each workgroup.
pub const RESULTS: usize = 512;

const PROLOGUE: Code = &[
    ("s_mov_b64 s[6:7], 0", 0xbe860480),
    ("v_lshlrev_b32 v1, 4, v0", 0x34020084),
    ("v_mov_b32 v4, -1", 0x7e0802c1),
    ("v_mov_b32 v5, -1", 0x7e0a02c1),
    ("v_mov_b32 v6, -1", 0x7e0c02c1),
    ("v_mov_b32 v7, -1", 0x7e0e02c1),
];
pub const SAVE: Code = &[
    ("s_mov_b32 exec_lo, -1", 0xbefe03c1),
    ("s_waitcnt vmcnt(0) lgkmcnt(0)", 0xbf8c0070),
    ("v_lshl_add_u32 v1, s4, 9, v1", 0x04051204d7460001),
    ("global_store_dwordx4 v1, v[4:7], s[6:7] offset:512", 0x00060401dc788200),
];
const END: Code = &[("s_endpgm", 0xbf810000)];

/// A buffer descriptor for the 16-byte records at address 0, of which `records` are in range.
pub fn descriptor(records: u32, format: u32, dst_sel: [u32; 4]) -> [u32; 4] {
    [0, 16 << 16, records, dst_sel.iter().rev().fold(0, |bits, sel| bits << 3 | sel) | format << 12 | 1 << 24 | 1 << 28]
}

pub fn words(bytes: &[u8]) -> Vec<u32> {
    bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect()
}

/// The code starts with the descriptor in s[0:3], the workgroup in s4, 0 in s[6:7], the lane in v0, 16 times that in v1,
/// and all ones in v[4:7]. It has 1 KiB of LDS.
pub fn prepare(code: &[Code], descriptor: [u32; 4], groups: usize, input: &[u8]) -> (Shell, String) {
    let shell = Shell::with(&[]);
    let encoded = [PROLOGUE, &code.concat(), END].concat().into_iter().flat_map(|(text, bits)| {
        // Only these start a second word of zeros.
        let long = bits >> 32 != 0 || ["ds_", "buffer_", "tbuffer_"].iter().any(|format| text.starts_with(format));
        bits.to_le_bytes().into_iter().take(if long { 8 } else { 4 })
    });
    shell.write("code.bin", encoded.collect::<Vec<_>>());
    let mut memory = input.to_vec();
    memory.resize(RESULTS + 512 * groups, 0xa5);
    shell.write("memory.npy", npy("|u1", &format!("{},", memory.len()), &memory));
    let setup =
        "--raw --arch gfx1010 --wave 32 --rsrc1 0xf0001 --rsrc2 0x10088 --block 32 --guest-bits 32 --device cpu";
    let sgprs = descriptor.map(|word| format!("u32:{word}")).join(" ");
    (shell, format!("run code.bin {setup} --grid {groups} inout:memory.npy {sgprs}"))
}

/// The results, which must be the same with and without optimization.
pub fn run(code: &[Code], descriptor: [u32; 4], groups: usize, input: &[u8]) -> Vec<u8> {
    let [fast, plain] = ["", "--no-opt"].map(|option| {
        let (shell, line) = prepare(code, descriptor, groups, input);
        shell.exits(0, &format!("{line} {option}"));
        let file = shell.read("memory.npy");
        file[file.len() - 512 * groups..].to_vec()
    });
    assert!(fast == plain, "the optimizer changes the result");
    fast
}

/// Checks v[4:7] in each lane, after `code` has run on memory in which word i is `word(i)`.
#[track_caller]
pub fn check(code: Code, descriptor: [u32; 4], word: impl Fn(u32) -> u32, expected: impl Fn(u32) -> [u32; 4]) {
    let input: Vec<_> = (0..128).flat_map(|i| word(i).to_le_bytes()).collect();
    for (lane, got) in (0..).zip(words(&run(&[code, SAVE], descriptor, 1, &input)).chunks(4)) {
        assert_eq!(format!("{got:x?}"), format!("{:x?}", expected(lane)), "lane {lane}");
    }
}
