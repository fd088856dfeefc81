//! Drives the `rdna2ptx` binary as a user would, each test in a directory of its own.

mod disasm;
mod formats;
mod hostile;
mod inspect;
mod isa;
mod memory;
mod ordinary;
mod run;
mod shader;
mod translate;
mod typed_buffers;

use std::fs;
use std::path::PathBuf;
use std::process::Command;

/// A directory to run commands in.
struct Shell(tempfile::TempDir);

struct Done {
    out: String,
    err: String,
}

/// A checked-in file, by its path from `tests`.
fn fixture(path: &str) -> Vec<u8> {
    fs::read(format!("{}/tests/{path}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

/// `bytes` with the first `from` replaced by `to`, which is as long.
fn patched(mut bytes: Vec<u8>, from: &[u8], to: &[u8]) -> Vec<u8> {
    let at = bytes.windows(from.len()).position(|window| window == from).unwrap();
    bytes[at..at + from.len()].copy_from_slice(to);
    bytes
}

/// A bundle whose one entry is `object`.
fn bundle_for(target: &str, object: &[u8]) -> Vec<u8> {
    let id = format!("hipv4-amdgcn-amd-amdhsa--{target}");
    let index = [1, 56 + id.len(), object.len(), id.len()].map(|word| (word as u64).to_le_bytes()).concat();
    [b"__CLANG_OFFLOAD_BUNDLE__", &index[..], id.as_bytes(), object].concat()
}

impl Shell {
    /// Starts with copies of these fixtures, under their file names.
    fn with(fixtures: &[&str]) -> Self {
        let shell = Self(tempfile::tempdir().unwrap());
        fixtures.iter().for_each(|path| shell.write(path.rsplit('/').next().unwrap(), fixture(path)));
        shell
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.path(name), bytes).unwrap();
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    fn text(&self, name: &str) -> String {
        String::from_utf8(self.read(name)).unwrap()
    }

    fn list(&self, directory: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(directory)).unwrap();
        let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_rdna2ptx"));
        command.current_dir(self.0.path()).args(line.split_whitespace());
        command
    }

    #[track_caller]
    fn exits(&self, status: i32, line: &str) -> Done {
        let output = self.command(line).output().unwrap();
        let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(output.status.code(), Some(status), "{line}\n{err}");
        Done { out, err }
    }

    /// The command gives one error that says `reason`, prints no result, and changes no file.
    #[track_caller]
    fn refuses(&self, status: i32, line: &str, reason: &str) {
        let files =
            || self.list(".").into_iter().map(|name| (fs::read(self.path(&name)).ok(), name)).collect::<Vec<_>>();
        let before = files();
        let Done { out, err } = self.exits(status, line);
        let errors: Vec<_> = err.lines().filter(|line| line.starts_with("error: ")).collect();
        assert!(matches!(errors[..], [error] if error.contains(reason)), "{line}\nexpected {reason:?} in: {err}");
        assert_eq!(out, "", "{line}");
        assert!(files() == before, "{line} left {:?}", self.list("."));
    }
}

#[test]
fn wrong_usage_exits_with_2() {
    let shell = Shell::with(&["fixtures/counter.co"]);
    for (line, reason) in [
        ("transmogrify", "unrecognized subcommand"),
        ("translate", "required arguments"),
        ("translate counter.co --align 12", "a power of two"),
        ("translate counter.co --block 1,2,3,4", "one to three sizes"),
        ("translate counter.co --jobs 0", "--jobs"),
        ("run counter.co --grid 0 --block 1", "none of them 0"),
        ("run counter.co --grid 1 --block 1 i8:200", "not a value of type i8"),
        ("run counter.co --grid 1 --block 1 5", "expected TYPE:VALUE"),
        ("run counter.co --grid 1 --block 1 --device cuda --schedule 1", "--schedule needs"),
        ("run counter.co --grid 1 --block 1", "--kernel: _Z3addi, _Z4peekPi"),
    ] {
        shell.refuses(2, line, reason);
    }
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let shell = Shell::with(&["fixtures/counter.co"]);
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = shell.command("inspect counter.co").stdout(writer).output().unwrap();
    assert_eq!((output.status.code(), &output.stderr[..]), (Some(0), &b""[..]));
}
