//! Files made to do harm, and runs that are cut short: nothing outside the command's own outputs may change.

use rdna2ptx::Launch;

use super::run::npy;
use super::{Shell, bundle_for, fixture, patched};

/// `counter.co`, with every copy of its two kernels' names replaced.
fn renamed(add: &[u8; 7], peek: &[u8; 9]) -> Vec<u8> {
    let mut bytes = fixture("fixtures/counter.co");
    for (from, to) in [(&b"_Z3addi"[..], &add[..]), (b"_Z4peekPi", peek)] {
        while bytes.windows(from.len()).any(|window| window == from) {
            bytes = patched(bytes, from, to);
        }
    }
    bytes
}

#[test]
fn a_name_stays_a_name() {
    let shell = Shell::with(&[]);
    let names: [(&[u8; 7], &[u8; 9]); 4] = [
        (b"a(){}\n.", b"../../out"),
        (b"\x1b[2J\x07\r\x08", b"\xc2\x9b31m\xe2\x80\xaex"),
        // The second is what the first would be mapped to.
        (b"1bc\xc3\xa9\xc3\xa9", b"_1bc__$0_"),
        (b"WARP_SZ", b"%clock_hi"),
    ];
    for (add, peek) in names {
        let object = renamed(add, peek);
        shell.write("one", &object);
        shell.write("two", bundle_for("gfx1030", &object).repeat(2));
        shell.exits(0, "translate two --sm 75 -o out");
        assert_eq!(
            (shell.list(".").join(" "), shell.list("out").join(" ")),
            ("one out two".into(), "000.ptx 001.ptx".into())
        );

        let ptx = shell.text("out/000.ptx");
        let [first, second] = &Launch::read_all(&ptx).unwrap()[..] else { panic!("{ptx}") };
        assert_eq!((first.kernel.as_bytes(), second.kernel.as_bytes()), (&add[..], &peek[..]));
        assert_ne!(first.entry, second.entry);
        let mut run = shell.command("run out/000.ptx --grid 1 --block 1 out:i32:1:/dev/null --kernel");
        assert_eq!(run.arg(&second.kernel).output().unwrap().stdout, b"/dev/null: [1000]\n");

        for line in ["inspect one", "inspect one --json", "disasm one", "translate one", "run one --grid 1 --block 1"] {
            let output = shell.command(line).output().unwrap();
            let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
            assert!(
                !text.contains(|c: char| c.is_control() && !"\n\t".contains(c) || c == '\u{202e}'),
                "{line}: {text:?}"
            );
        }
    }
}

#[test]
fn claims_past_a_limit_are_refused() {
    let shell = Shell::with(&[]);
    let object = fixture("fixtures/counter.co");
    let word = |at: usize| u64::from_le_bytes(*object[at..].first_chunk().unwrap());
    let with = |at: usize, bytes: &[u8]| [&object[..at], bytes, &object[at + bytes.len()..]].concat();
    let last_segment = (64..).step_by(56).take(object[56].into()).filter(|&at| word(at) as u32 == 1).last().unwrap();
    // The first descriptor follows its two sizes with that of its arguments.
    let descriptor = object.windows(16).position(|bytes| bytes == [0, 0, 0, 0, 0, 0, 0, 0, 4, 0, 0, 0, 0, 0, 0, 0]);
    let descriptor = (descriptor.unwrap().next_multiple_of(64)..)
        .step_by(64)
        .find(|&at| word(at) == 0 && word(at + 8) == 4)
        .unwrap();
    let zeros = zstd::encode_all(&vec![0; 1 << 24][..], 1).unwrap();
    for (bytes, reason) in [
        (zeros.repeat(65), "the unpacked file is larger than the limit of 1024 MiB"),
        (with(last_segment + 40, &(1u64 << 36).to_le_bytes()), "image is larger than the limit of 65536 MiB"),
        (with(last_segment + 16, &(1u64 << 29).to_le_bytes()), "segments is larger than the limit of 16 MiB"),
        (with(descriptor, &65_537u32.to_le_bytes()), "65537 bytes of LDS"),
        (with(descriptor + 4, &(1u32 << 20).to_le_bytes()), "1048576 bytes of scratch"),
    ] {
        shell.write("large", bytes);
        shell.refuses(1, "translate large -o out.ptx", reason);
    }
}

#[test]
fn code_past_a_limit_is_refused() {
    let (nop, end, shell) = ([0xbf80_0000u32], 0xbf81_0000, Shell::with(&[]));
    shell.write("code", nop.repeat(1 << 22).into_iter().chain([end]).flat_map(u32::to_le_bytes).collect::<Vec<_>>());
    let line = "translate code --raw --arch gfx1030 --wave 32 --rsrc1 0 --rsrc2 8 --block 1";
    shell.refuses(1, line, "over 4194304 instr");
}

#[test]
fn computed_jumps_share_one_switch() {
    // `s_cbranch_scc1 1` and `s_setpc_b64 s[2:3]`, so that each jump may go to any of the others.
    let (jump, end, shell) = ([0xbf85_0001u32, 0xbe80_2002], 0xbf81_0000, Shell::with(&[]));
    shell.write("code", jump.repeat(1000).into_iter().chain([end]).flat_map(u32::to_le_bytes).collect::<Vec<_>>());
    shell.exits(0, "translate code --raw --arch gfx1030 --wave 32 --rsrc1 0 --rsrc2 8 --block 1 -o out.ptx");
    assert_eq!(shell.text("out.ptx").matches("brx.idx").count(), 1);
}

#[test]
fn scratch_that_leaves_no_room_is_refused() {
    let shell = Shell::with(&[]);
    shell.write("code", 0xbf81_0000u32.to_le_bytes());
    let line = "translate code --raw --arch gfx1030 --wave 32 --rsrc1 0 --rsrc2 9 --scratch";
    shell.exits(0, &format!("{line} 524272"));
    shell.refuses(1, &format!("{line} 524288"), "NVIDIA has 524288");
}

#[test]
fn an_array_header_cannot_exhaust_the_parser() {
    let shell = Shell::with(&["kernels/nvcc/copy4.ptx"]);
    for (bytes, reason) in [
        (npy("<f4", &"(".repeat(50), &[]), "not numeric"),
        (npy("<f4", "4294967296, 4294967296, 2", &[]), "too large"),
        (npy("<f4", "0xffffffffffffffff, 2", &[]), "plain numbers"),
        (b"\x93NUMPY\x02\0\xff\xff\xff\xff{".to_vec(), "truncated"),
    ] {
        shell.write("x.npy", bytes);
        shell.refuses(1, "run copy4.ptx --device cpu --grid 1 --block 1 in:x.npy null u64:0", reason);
    }
}

#[test]
fn two_spellings_of_one_output_are_refused() {
    let line = "run copy4.ptx --device cpu --grid 1 --block 1 out:f32:4:z.npy out:f32:4:./z.npy u64:1";
    Shell::with(&["kernels/nvcc/copy4.ptx"]).refuses(2, line, "two buffers");
}

#[cfg(target_os = "linux")]
#[test]
fn a_cap_on_memory_ends_in_a_message() {
    let shell = Shell::with(&["kernels/nvcc/copy4.ptx"]);
    shell.write("code", 0xbf80_0000u32.to_le_bytes().repeat(5 << 20));
    let cases = [
        ("translate code --raw --arch gfx1030 --wave 32 --rsrc1 0 --rsrc2 8", "over 4194304 instructions"),
        // There is room for the array and the buffer, but not for the file.
        ("run copy4.ptx --device cpu --grid 1 --block 1 out:f32:20000000:a.npy null u64:0", "a.npy: "),
    ];
    for (line, reason) in cases {
        let mut command = std::process::Command::new("sh");
        command.args(["-c", "ulimit -v 230000; exec \"$@\"", "sh", env!("CARGO_BIN_EXE_rdna2ptx"), "--jobs=1"]);
        let output = command.args(line.split(' ')).env("MALLOC_ARENA_MAX", "1").current_dir(shell.path(".")).output();
        let (status, err) = output.map(|output| (output.status, output.stderr)).unwrap();
        let err = String::from_utf8_lossy(&err);
        assert!(status.code() == Some(1) && err.contains(reason), "{line}: {status}\n{err}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_changes_no_file() {
    let shell = Shell::with(&["kernels/nvcc/copy4.ptx"]);
    shell.write("old.npy", "as it was");
    let line = "run copy4.ptx --device cpu --grid 1 --block 1 out:f32:4:old.npy out:f32:4:/dev/full u64:1";
    shell.refuses(1, line, "No space left");
}

/// Starts a run with the signals as `env`'s options leave them, and stops it with the files staged.
#[cfg(unix)]
fn interrupt(signals: &[&str], sent: &str) {
    use std::process::Command;

    let shell = Shell::with(&["kernels/nvcc/copy4.ptx"]);
    shell.write("old.npy", "as it was");
    // Nobody reads the pipe, so the command waits there with the other file staged.
    assert!(Command::new("mkfifo").arg(shell.path("pipe")).status().unwrap().success());
    let line = "run copy4.ptx --device cpu --grid 1 --block 1 out:f32:4:old.npy out:f32:4:pipe u64:1";
    // The tests themselves may run with signals ignored, as a shell's background job does.
    let mut command = Command::new("env");
    command.arg("--default-signal").args(signals).arg(env!("CARGO_BIN_EXE_rdna2ptx")).args(line.split(' '));
    let mut child = command.current_dir(shell.path(".")).stderr(std::process::Stdio::null()).spawn().unwrap();
    while shell.list(".").len() == 3 {
        assert_eq!(child.try_wait().unwrap(), None);
        std::thread::yield_now();
    }
    if cfg!(target_os = "linux") && !signals.is_empty() {
        let status = std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
        let ignored = status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:\t")?, 16).ok());
        assert_eq!(ignored.unwrap() & 3, 3, "SIGHUP and SIGINT are no longer ignored");
    }
    assert!(Command::new("sh").args(["-c", &format!("kill -{sent} {}", child.id())]).status().unwrap().success());
    assert_eq!(child.wait().unwrap().code(), Some(130));
    assert_eq!(
        (shell.list(".").join(" "), shell.text("old.npy")),
        ("copy4.ptx old.npy pipe".into(), "as it was".into())
    );
}

#[cfg(unix)]
#[test]
fn an_interrupt_leaves_no_trace() {
    interrupt(&[], "INT");
}

#[cfg(unix)]
#[test]
fn ignoring_some_signals_leaves_the_others_caught() {
    interrupt(&["--ignore-signal=HUP,INT"], "TERM");
}
