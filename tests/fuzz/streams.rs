//! Instruction streams: the rows' own test shaders and compiled kernels, with instructions changed, mixed and rewired.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::io::{BufRead, BufReader};
use std::sync::LazyLock;

use fastrand::Rng;
use flate2::read::GzDecoder;
use rdna2ptx::Arch;
use rdna2ptx::container::{CodeObject, RawShader};
use rdna2ptx::rdna::disassemble;
use serde::Deserialize;

use crate::mutate::{few, pick};
use crate::{OBJECTS, pipeline};

#[derive(Deserialize)]
struct Shader {
    target: String,
    wave: u32,
    rsrc1: u32,
    rsrc2: u32,
    code: String,
}

#[derive(Deserialize)]
struct Case {
    shaders: Vec<Shader>,
}

/// By target. Between them they have every opcode, on registers that the others load and store too.
static SHADERS: LazyLock<BTreeMap<String, Vec<Shader>>> = LazyLock::new(|| {
    let mut shaders = BTreeMap::<_, Vec<_>>::new();
    for line in BufReader::new(GzDecoder::new(&include_bytes!("../rows/cases.jsonl.gz")[..])).lines() {
        for shader in serde_json::from_str::<Case>(&line.unwrap()).unwrap().shaders {
            shaders.entry(shader.target.clone()).or_default().push(shader);
        }
    }
    shaders
});

/// The bytes and text of each instruction.
fn split(arch: Arch, code: &[u8]) -> Vec<(Vec<u8>, String)> {
    let mut lines = Vec::new();
    let Ok(()) = disassemble(arch, 32, code, 0, |line| {
        lines.push((line.address as usize, line.text.to_owned()));
        Ok::<_, Infallible>(())
    });
    let ends = lines.iter().skip(1).map(|line| line.0).chain([code.len()]);
    lines.iter().zip(ends).map(|((start, text), end)| (code[*start..end].to_vec(), text.clone())).collect()
}

impl Shader {
    fn instructions(&self) -> Vec<(Vec<u8>, String)> {
        let byte = |at| u8::from_str_radix(&self.code[at..at + 2], 16).unwrap();
        split(Arch::from_name(&self.target).unwrap(), &(0..self.code.len()).step_by(2).map(byte).collect::<Vec<_>>())
    }
}

/// Flips a few bits. Most results that are no instruction are tried again, since they end a case at once.
fn flip(rng: &mut Rng, arch: Arch, instruction: &[u8]) -> Vec<u8> {
    loop {
        let mut changed = instruction.to_vec();
        for _ in 0..few(rng, 8) {
            changed[rng.usize(..instruction.len())] ^= 1 << rng.u8(..8);
        }
        if matches!(&split(arch, &changed)[..], [(_, text)] if !text.starts_with('.')) || rng.u8(..50) == 0 {
            return changed;
        }
    }
}

fn bare(rng: &mut Rng) -> &'static str {
    let shaders = SHADERS.values().nth(rng.usize(..SHADERS.len())).unwrap();
    let Shader { target, wave, rsrc1, rsrc2, .. } = pick(rng, shaders);
    let (arch, mut stream) = (Arch::from_name(target).unwrap(), pick(rng, shaders).instructions());
    for _ in 0..few(rng, 24) {
        // The middle of a shader is what sets it apart.
        let (other, at) = (pick(rng, shaders).instructions(), rng.usize(..stream.len()));
        let rare = other.iter().filter(|(_, text)| stream.iter().all(|(_, own)| own != text)).collect::<Vec<_>>();
        let new = rng.choice(rare).unwrap_or(&stream[at]).clone();
        match rng.u8(..8) {
            0 => stream[at].0 = flip(rng, arch, &stream[at].0),
            1 => stream.insert(at, (branch(rng, arch), String::new())),
            2..5 => stream.insert(at, (flip(rng, arch, &new.0), String::new())),
            _ => stream.insert(at, new),
        }
    }
    let mut code: Vec<u8> = stream.into_iter().flat_map(|(bytes, _)| bytes).collect();
    if rng.u8(..16) == 0 {
        code.splice(0..0, (0..rng.usize(..16)).map(|_| rng.u8(..)).collect::<Vec<_>>());
    }
    let [rsrc1, rsrc2, rsrc3] = [*rsrc1, *rsrc2, 0].map(|word| word ^ u32::from(rng.u8(..4) == 0) << rng.u8(..32));
    let wave_size = if rng.u8(..4) == 0 { 96 - wave } else { *wave };
    let shader = RawShader { target: target.clone(), wave_size, rsrc1, rsrc2, rsrc3, guest_bits: Some(13) };
    pipeline::translate_and_run(rng, CodeObject::from_raw(&code, &shader).unwrap(), 0)
}

/// Any kind of branch, to a place nearby.
fn branch(rng: &mut Rng, arch: Arch) -> Vec<u8> {
    const SOPP: u32 = 0xbf80_0000;
    loop {
        let word = (SOPP | rng.u32(..64) << 16 | u32::from(rng.i16(-10..10) as u16)).to_le_bytes();
        if split(arch, &word)[0].1.contains("branch") {
            return word.into();
        }
    }
}

/// Changes a compiled kernel in place, which keeps its loops and masks for the optimizer to misread.
fn compiled(rng: &mut Rng) -> &'static str {
    let mut object = CodeObject::parse(pick(rng, &OBJECTS).as_slice()).unwrap();
    let (arch, kernel) = (Arch::from_name(&object.target).unwrap(), rng.usize(..object.kernels.len()));
    let address = object.kernels[kernel].address;
    let segment = object.segments.iter_mut().rfind(|segment| segment.address <= address).unwrap();
    let code = &mut segment.bytes.to_mut()[(address - segment.address) as usize..];
    let mut stream = split(arch, code);
    stream.truncate(stream.iter().position(|(_, text)| text == "s_endpgm").map_or(stream.len(), |last| last + 1));
    for _ in 0..few(rng, 6) {
        let [at, other] = [(); 2].map(|()| rng.usize(..stream.len()));
        match rng.u8(..4) {
            0 if stream[at].0.len() == 4 => stream[at].0 = branch(rng, arch),
            1 if stream[at].0.len() == stream[other].0.len() => stream[at] = stream[other].clone(),
            _ => stream[at].0 = flip(rng, arch, &stream[at].0),
        }
    }
    let changed: Vec<u8> = stream.into_iter().flat_map(|(bytes, _)| bytes).collect();
    code[..changed.len()].copy_from_slice(&changed);
    pipeline::translate_and_run(rng, object, kernel)
}

pub fn target(rng: &mut Rng) -> &'static str {
    if rng.u8(..3) == 0 { compiled(rng) } else { bare(rng) }
}
