//! The translator's speed: beside `llvm-objdump -d`, on small kernels, as one kernel grows, and on two cores.
//!
//! `tests/outside/run speed` supplies LLVM, GNU time and the arguments, which are `NAME=TARGET=FILE` for each library.

use std::fmt::Write as _;
use std::process::{Command, Stdio};
use std::time::Instant;
use std::{env, fs};

use rdna2ptx::container::{Binary, CodeObject};
use rdna2ptx::{Options, translate};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const RDNA2PTX: &str = env!("CARGO_BIN_EXE_rdna2ptx");
const FILES: &str = env!("CARGO_TARGET_TMPDIR");
/// A library with more code objects is sampled evenly.
const OBJECTS: usize = 16;

/// Ten instructions each, whose results all stay in use however often they are repeated. `#` is the copy's number.
const STRAIGHT: &str = "
    global_load_dword v3, v1, s[0:1]
    s_waitcnt vmcnt(0)
    v_fmac_f32 v4, v3, v2
    v_add_nc_u32 v2, #, v2
    v_cmp_lt_u32 vcc_lo, v2, v3
    v_cndmask_b32 v5, v4, v2, vcc_lo
    s_mul_i32 s2, s2, 3
    v_xor_b32 v2, s2, v5
    v_and_b32 v1, 0xffc, v2
    global_store_dword v1, v4, s[0:1]";
const BRANCHY: &str = "
    v_cmp_lt_u32 vcc_lo, #, v2
    s_and_saveexec_b32 s4, vcc_lo
    s_cbranch_execz skip#
    global_load_dword v3, v1, s[0:1]
    s_waitcnt vmcnt(0)
    v_add_nc_u32 v2, v3, v2
    global_store_dword v1, v2, s[0:1]
skip#:
    s_or_b32 exec_lo, exec_lo, s4
    v_xor_b32 v2, v0, v2
    v_and_b32 v1, 0xffc, v2";

#[derive(Clone, Copy, Default)]
struct Cost {
    cpu: f64,
    wall: f64,
    megabytes: f64,
}

/// Runs a command. Status 1 is how `--keep-going` reports kernels that sample an image.
fn cost(command: &[&str]) -> Result<Cost> {
    let (report, start) = (format!("{FILES}/cost"), Instant::now());
    let mut time = Command::new("time");
    let done = time.args(["-q", "-f", "%U %S %M", "-o", &report]).args(command).stdout(Stdio::null()).output()?;
    let wall = start.elapsed().as_secs_f64();
    if !(done.status.success() || done.status.code() == Some(1) && command.contains(&"--keep-going")) {
        return Err(format!("{}: {}", command.join(" "), String::from_utf8_lossy(&done.stderr)).into());
    }
    let fields: Vec<f64> = fs::read_to_string(report)?.split_whitespace().flat_map(str::parse).collect();
    Ok(Cost { cpu: fields[0] + fields[1], wall, megabytes: fields[2] / 1024.0 })
}

fn instructions(path: &str) -> Result<usize> {
    let listing = String::from_utf8(Command::new("llvm-objdump-22").args(["-d", path]).output()?.stdout)?;
    let padding = |line: &str| line.starts_with("\ts_code_end") || line.starts_with("\ts_nop");
    Ok(listing.lines().filter(|line| line.starts_with('\t') && !padding(line)).count())
}

fn library(name: &str, target: &str, file: &str) -> Result<()> {
    let (bytes, path) = (fs::read(file)?, format!("{FILES}/object.co"));
    let binary = Binary::parse(&bytes)?;
    let objects = binary.objects(target)?;
    let (mut count, mut totals) = (0, [Cost::default(); 4]);
    for object in objects.iter().step_by(objects.len().div_ceil(OBJECTS)) {
        fs::write(&path, object.bytes()?)?;
        count += instructions(&path)?;
        let commands: [&[&str]; 4] = [
            &["llvm-objdump-22", "-d", &path],
            &[RDNA2PTX, "translate", &path, "--keep-going", "--jobs=1"],
            &[RDNA2PTX, "translate", &path, "--keep-going", "--jobs=2"],
            &[RDNA2PTX, "disasm", &path],
        ];
        for (total, command) in totals.iter_mut().zip(commands) {
            let cost = cost(command)?;
            (total.cpu, total.wall) = (total.cpu + cost.cpu, total.wall + cost.wall);
        }
    }
    let [llvm, one, two, disasm] = totals;
    let (ratio, gain, listing) = (one.cpu / llvm.cpu, one.wall / two.wall, disasm.cpu / llvm.cpu);
    println!("| {name}, {target} | {count} | {:.2} s | {ratio:.2} | {gain:.2} | {listing:.2} |", one.cpu);
    Ok(())
}

/// The median time of the library on each kernel of the suite that has about 200 instructions.
fn small_kernels() -> Result<()> {
    let (mut kernels, mut count, mut seconds) = (0, 0, 0.0);
    for entry in fs::read_dir("tests/kernels/gfx1030")? {
        let path = entry?.path();
        let bytes = fs::read(&path)?;
        let size = instructions(&path.to_string_lossy())?;
        if (120..=300).contains(&size) {
            let mut times = Vec::new();
            for _ in 0..51 {
                let start = Instant::now();
                translate(&CodeObject::parse(&bytes)?, &Options::default())?;
                times.push(start.elapsed().as_secs_f64());
            }
            times.sort_by(f64::total_cmp);
            (kernels, count, seconds) = (kernels + 1, count + size, seconds + times[times.len() / 2]);
        }
    }
    println!("\n{kernels} kernels of 120 to 300 instructions: {:.2} ms for each 200", seconds * 2e5 / count as f64);
    Ok(())
}

fn growth(name: &str, body: &str) -> Result<()> {
    let [source, object, code] = ["s", "o", "bin"].map(|kind| format!("{FILES}/growth.{kind}"));
    print!("| {name} |");
    for copies in [500, 5_000, 50_000] {
        let mut text = "v_lshlrev_b32 v1, 2, v0\nv_mov_b32 v2, v0\ns_mov_b32 s2, s0".to_owned();
        (0..copies).try_for_each(|copy| write!(text, "{}", body.replace('#', &copy.to_string())))?;
        fs::write(&source, text + "\ns_endpgm\n")?;
        cost(&["llvm-mc-22", "-triple=amdgcn", "-mcpu=gfx1030", "-filetype=obj", &source, "-o", &object])?;
        cost(&["llvm-objcopy-22", "-O", "binary", "--only-section=.text", &object, &code])?;
        let shader = ["--raw", "--arch=gfx1030", "--wave=32", "--rsrc1=0xf0001", "--rsrc2=4", "--jobs=1"];
        let cost = cost(&[&[RDNA2PTX, "translate", &code], &shader[..]].concat())?;
        print!(" {:.3} s, {:.0} MB |", cost.wall, cost.megabytes);
    }
    println!();
    Ok(())
}

fn main() -> Result<()> {
    println!("| Input | Instructions | One core | Against objdump | Two cores | `disasm` against objdump |");
    println!("|---|---|---|---|---|---|");
    for argument in env::args() {
        if let [name, target, file] = argument.splitn(3, '=').collect::<Vec<_>>()[..] {
            library(name, target, file)?;
        }
    }
    small_kernels()?;
    println!("\n| One kernel | 5,000 instructions | 50,000 | 500,000 |\n|---|---|---|---|");
    growth("Straight", STRAIGHT)?;
    growth("Branchy", BRANCHY)
}
