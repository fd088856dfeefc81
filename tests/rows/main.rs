//! Every row that translates runs on the executor with edge values, on each generation that has it. `build.py` writes
//! the cases, whose expected values are recorded from emulators or model-labelled from the manual, never from the row.

#[path = "../common/mod.rs"]
mod common;

use std::collections::HashSet;
use std::error::Error;
use std::sync::LazyLock;

use common::Hex;
use rdna2ptx::Arch;
use rdna2ptx::container::{CodeObject, RawShader};
use rdna2ptx::device::{Argument, Cpu, DeviceError, LaunchError, Launcher, Request};
use rdna2ptx::rdna::{Opcode, disassemble};
use serde::Deserialize;

/// One program as a bare shader for each generation, and a table of what goes into it and what must come out.
#[derive(Deserialize)]
struct Case {
    shaders: Vec<Shader>,
    block: usize,
    /// Each work-item has a record of `stride` bytes. The rows repeat until they fill a workgroup.
    rows: usize,
    stride: usize,
    given: Vec<Column>,
    /// `None` if the shader must trap.
    expected: Option<Vec<Column>>,
    rule: Rule,
}

/// An offset in the record, and what each row has there.
type Column = (usize, Hex);

#[derive(Deserialize)]
struct Shader {
    target: String,
    mnemonic: String,
    wave: u32,
    rsrc1: u32,
    rsrc2: u32,
    code: Hex,
}

/// When a result counts as the expected one.
#[derive(Deserialize)]
struct Rule {
    #[serde(rename = "as")]
    kind: Kind,
    /// The bits of each word that count, most significant byte first.
    mask: Option<Hex>,
    /// A finite float may be off by `abs + rel * |expected|`.
    abs: Option<f64>,
    rel: Option<f64>,
}

/// Floats compare by their bits too, but any NaN equals any other.
#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Bits,
    Bf16,
    F16,
    F32,
    F64,
}

fn half(bits: u64) -> f64 {
    let (exponent, fraction) = ((bits >> 10 & 31) as i32, (bits & 1023) as f64 / 1024.0);
    let size = match exponent {
        0 => fraction * 2f64.powi(-14),
        31 if fraction == 0.0 => f64::INFINITY,
        31 => f64::NAN,
        _ => (1.0 + fraction) * 2f64.powi(exponent - 15),
    };
    if bits >> 15 == 1 { -size } else { size }
}

impl Rule {
    fn accepts(&self, got: &[u8], expected: &[u8]) -> bool {
        let (size, number): (usize, fn(u64) -> f64) = match self.kind {
            Kind::Bits => (4, |bits| bits as f64),
            Kind::Bf16 => (2, |bits| f32::from_bits((bits as u32) << 16).into()),
            Kind::F16 => (2, half),
            Kind::F32 => (4, |bits| f32::from_bits(bits as u32).into()),
            Kind::F64 => (8, f64::from_bits),
        };
        let element = |bytes: &[u8], at: usize| {
            let byte = |i: usize| bytes[i] & self.mask.as_ref().map_or(255, |mask| mask.0[3 - i % 4]);
            (at..at + size).rev().fold(0, |bits, i| bits << 8 | u64::from(byte(i)))
        };
        let matches = |at| {
            let (got, expected) = (element(got, at), element(expected, at));
            let (x, y) = (number(got), number(expected));
            let near = |(abs, rel): (f64, f64)| y.is_finite() && (x - y).abs() <= abs + rel * y.abs();
            got == expected || x.is_nan() && y.is_nan() || self.abs.zip(self.rel).is_some_and(near)
        };
        got == expected || (0..got.len()).step_by(size).all(matches)
    }
}

static CASES: LazyLock<Vec<Case>> = LazyLock::new(|| common::read_cases(include_bytes!("cases.jsonl.gz")));

fn words(bytes: &[u8]) -> String {
    bytes.as_chunks().0.iter().map(|&word| format!("{:08x}", u32::from_le_bytes(word))).collect::<Vec<_>>().join(" ")
}

impl Case {
    fn write(&self, columns: &[Column], memory: &mut [u8]) {
        for (at, Hex(values)) in columns {
            for (record, value) in memory.chunks_mut(self.stride).zip(values.chunks(values.len() / self.rows).cycle()) {
                record[*at..][..value.len()].copy_from_slice(value);
            }
        }
    }

    fn run(&self, shader: &Shader, way: Way, mut memory: Vec<u8>) -> Result<Vec<u8>, Box<dyn Error>> {
        let (target, rsrc1, rsrc2) = (shader.target.clone(), shader.rsrc1, shader.rsrc2);
        let raw = RawShader { target, wave_size: shader.wave, rsrc1, rsrc2, rsrc3: 0, guest_bits: Some(32) };
        let mut launcher = Launcher::new(common::open_device(Cpu::new().posing_as(way.sm)));
        launcher.set_optimize(way.optimize);
        let program = launcher.add_object(CodeObject::from_raw(&shader.code.0, &raw)?);
        let pointer = launcher.upload(&memory)?;
        let [grid, block] = [self.rows.div_ceil(self.block), self.block].map(|x| [x as u32, 1, 1]);
        launcher
            .launch(program, &Request { kernel: "main", grid, block, shared: 0, args: &[Argument::Buffer(pointer)] })?;
        launcher.device().read(pointer, &mut memory)?;
        Ok(memory)
    }

    fn failure(&self, shader: &Shader, way: Way) -> Option<String> {
        let mut before = 0xdeadbeef_u32.to_le_bytes().repeat(self.rows.next_multiple_of(self.block) * self.stride / 4);
        self.write(&self.given, &mut before);
        Some(match (self.run(shader, way, before.clone()), &self.expected) {
            (Ok(got), Some(expected)) => {
                let mut after = before.clone();
                self.write(expected, &mut after);
                let records = before.chunks(self.stride).zip(got.chunks(self.stride).zip(after.chunks(self.stride)));
                let (row, (before, (got, expected))) =
                    records.enumerate().find(|(_, (_, (got, expected)))| !self.rule.accepts(got, expected))?;
                let [before, got, expected] = [before, got, expected].map(words);
                format!("record {row}\n  before   {before}\n  got      {got}\n  expected {expected}")
            }
            (Ok(_), None) => "it did not trap".into(),
            (Err(error), None) if is_trap(&*error) => return None,
            (Err(error), _) => error.to_string(),
        })
    }
}

/// The driver does not tell a trap from other faults.
fn is_trap(error: &(dyn Error + 'static)) -> bool {
    let is_fault = matches!(error.downcast_ref(), Some(LaunchError::Device(DeviceError::Fault(_))));
    is_fault && (common::uses_gpu() || error.to_string().contains("trap"))
}

const UNUSED: &str = "a case that lacks";

impl Shader {
    fn arch(&self) -> Arch {
        Arch::from_name(&self.target).unwrap_or_else(|| panic!("{} is no target", self.target))
    }

    /// The first instruction that has its mnemonic.
    fn line(&self) -> String {
        let is_own = |text: &str| {
            let rest = text.split(' ').next().and_then(|word| word.strip_prefix(&self.mnemonic));
            matches!(rest, Some("" | "_e32" | "_e64" | "_dpp" | "_e64_dpp" | "_sdwa"))
        };
        let found = disassemble(self.arch(), self.wave, &self.code.0, 0, |line| {
            if line.text.split(" :: ").any(is_own) { Err(line.text.to_owned()) } else { Ok(()) }
        });
        found.err().unwrap_or_else(|| format!("{UNUSED} {}", self.mnemonic))
    }
}

#[derive(Clone, Copy)]
struct Way {
    optimize: bool,
    sm: u32,
}

fn shaders() -> impl Iterator<Item = (&'static Case, &'static Shader)> {
    CASES.iter().flat_map(|case| case.shaders.iter().map(move |shader| (case, shader)))
}

/// Runs the shaders whose `mnemonic target` contains `$ROW`, or all. Templates differ on the oldest NVIDIA target, so
/// every other shader is translated for it, and the other ones when `optimize` is the opposite. A matrix product takes
/// both. A GPU gets code for its own target.
fn check(test_name: &str, optimize: bool) {
    let only = std::env::var("ROW").unwrap_or_default();
    let runs: Vec<_> = (shaders().enumerate())
        .filter(|(_, (_, shader))| format!("{} {}", shader.mnemonic, shader.target).contains(&only))
        .flat_map(|(index, (case, shader))| {
            let sms = if (index % 2 == 0) == optimize { [75, 120] } else { [120, 75] };
            let count = if shader.mnemonic.contains("mma") && !common::uses_gpu() { 2 } else { 1 };
            sms.into_iter().take(count).map(move |sm| (case, shader, Way { optimize, sm }))
        })
        .collect();
    assert!(!runs.is_empty(), "no case is for {only}");
    let run_case = |index: usize| runs[index].0.failure(runs[index].1, runs[index].2).map_or(Ok(()), Err);
    let describe = |(index, reason): (usize, String)| {
        let (_, shader, way) = runs[index];
        let device = if common::uses_gpu() { "the GPU".into() } else { format!("sm_{}", way.sm) };
        format!("{} on {}, wave{}, for {device}: {reason}", shader.line(), shader.target, shader.wave)
    };
    let failures: Vec<_> = common::run_cases(test_name, runs.len(), run_case).into_iter().map(describe).collect();
    assert!(failures.is_empty(), "{} of {} runs fail:\n{}", failures.len(), runs.len(), failures.join("\n"));
}

#[test]
fn rows_give_the_expected_values_when_optimized() {
    check("rows_give_the_expected_values_when_optimized", true);
}

#[test]
fn rows_give_the_expected_values_in_lockstep() {
    check("rows_give_the_expected_values_in_lockstep", false);
}

#[test]
fn a_rule_accepts_only_what_it_says() {
    for (rule, got, expected, accepted) in [
        (r#"{"as": "bits"}"#, 0x7fc00001u32, 0x7fc00000u32, false),
        (r#"{"as": "bits", "mask": "0000ffff"}"#, 0x10001, 1, true),
        (r#"{"as": "bits", "mask": "0000ffff"}"#, 0x101, 1, false),
        (r#"{"as": "f32"}"#, 0xffc00001, 0x7fc00000, true),
        (r#"{"as": "f32"}"#, 0x80000000, 0, false),
        (r#"{"as": "f16"}"#, 0x3c007e00, 0x3c017e00, false),
        (r#"{"as": "f16", "abs": 0, "rel": 0.001}"#, 0x3c01, 0x3c00, true),
        (r#"{"as": "f16", "abs": 0, "rel": 0.001}"#, 0x3c02, 0x3c00, false),
        (r#"{"as": "f16", "abs": 0, "rel": 0.001}"#, 0x7bff, 0x7c00, false),
    ] {
        let parsed: Rule = serde_json::from_str(rule).unwrap();
        assert_eq!(parsed.accepts(&got.to_le_bytes(), &expected.to_le_bytes()), accepted, "{rule} {got:#x}");
    }
}

#[test]
fn every_row_that_translates_has_a_case_on_each_generation() {
    let unused: Vec<_> = shaders().map(|(_, shader)| shader.line()).filter(|x| x.starts_with(UNUSED)).collect();
    assert!(unused.is_empty(), "{unused:#?}");
    let tested: HashSet<_> = shaders().map(|(_, shader)| (shader.arch().generation(), &shader.mnemonic[..])).collect();
    let untested: Vec<_> = Opcode::all()
        .filter(|opcode| opcode.refusal().is_none())
        .flat_map(|opcode| opcode.encodings().map(move |encoded| (encoded, opcode.place())))
        .filter(|(encoded, _)| !tested.contains(&(encoded.generation, encoded.mnemonic)))
        .map(|(encoded, place)| format!("{} on {} ({place})", encoded.mnemonic, encoded.generation))
        .collect();
    assert!(untested.is_empty(), "add cases to tests/rows/ and run its build.py for {untested:#?}");
}
