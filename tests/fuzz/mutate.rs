//! Valid inputs, and ways to damage them.

use std::fs;
use std::ops::Range;
use std::path::Path;

use fastrand::Rng;

/// Larger files would take the time and find nothing more.
const LARGEST: usize = 48 << 10;

/// The checked-in files under `tests` that have one of these extensions.
pub fn files(extensions: &[&str]) -> Vec<Vec<u8>> {
    let (mut pending, mut found) = (vec![Path::new(env!("CARGO_MANIFEST_DIR")).join("tests")], Vec::new());
    while let Some(path) = pending.pop() {
        match fs::read_dir(&path) {
            Ok(entries) => pending.extend(entries.map(|entry| entry.unwrap().path())),
            Err(_) => found.extend(extensions.iter().any(|&e| path.extension() == Some(e.as_ref())).then_some(path)),
        }
    }
    found.sort();
    found.iter().map(|path| fs::read(path).unwrap()).filter(|bytes| bytes.len() <= LARGEST).collect()
}

pub fn pick<'a, T>(rng: &mut Rng, items: &'a [T]) -> &'a T {
    &items[rng.usize(..items.len())]
}

/// Mostly 1, and now and then up to `most`.
pub fn few(rng: &mut Rng, most: usize) -> usize {
    if rng.bool() { 1 } else { rng.usize(1..=most) }
}

/// A number at or beside a power of two, or its negative.
pub fn edge(rng: &mut Rng) -> u64 {
    let widest = *pick(rng, &[8, 33, 64]);
    let near = (1u64 << rng.u32(..widest)).wrapping_add_signed(rng.i64(-1..=1));
    if rng.u8(..4) == 0 { near.wrapping_neg() } else { near }
}

/// Changes one field's worth of bytes in `range`.
pub fn field(rng: &mut Rng, bytes: &mut [u8], range: Range<usize>) {
    let size = 1 << rng.u32(..4);
    let at = rng.usize(range) / size * size;
    let size = size.min(bytes.len() - at);
    let read = |at: usize| bytes[at..].iter().take(size).rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
    let value = match rng.u8(..5) {
        0 => read(at) ^ 1 << rng.usize(..8 * size),
        1 => read(at).wrapping_add_signed(rng.i64(-16..=16)),
        2 => read(rng.usize(..bytes.len()) / size * size),
        3 => edge(rng),
        _ => rng.u64(..),
    };
    bytes[at..at + size].copy_from_slice(&value.to_le_bytes()[..size]);
}

/// Replaces, drops, repeats or inserts a token or a run of them. New ones come from the text itself, or from `spare`.
pub fn text(rng: &mut Rng, text: &str, spare: &[&str]) -> String {
    let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || !byte.is_ascii();
    let words = text.as_bytes().chunk_by(|a, b| is_word(a) && is_word(b) || a == b);
    let mut tokens: Vec<_> = words.map(|word| str::from_utf8(word).unwrap()).chain([""]).collect();
    let number = match rng.u8(..3) {
        0 => edge(rng).to_string(),
        1 => (edge(rng) as i64).to_string(),
        _ => format!("{:#x}", edge(rng)),
    };
    // A number for a number, or a word after the same token, keeps the grammar and so gets further.
    let at = rng.usize(..tokens.len());
    let next = |wanted: &dyn Fn(usize) -> bool, from: usize| (from.max(1)..tokens.len()).find(|&index| wanted(index));
    let numeral = next(&|index| tokens[index].starts_with(|c: char| c.is_ascii_digit()), at).unwrap_or(at);
    let alike = next(&|index| tokens[index - 1] == tokens[at.max(1) - 1], rng.usize(..tokens.len())).unwrap_or(at);
    let run = at..tokens.len().min(at + few(rng, 30));
    match rng.u8(..8) {
        0 | 1 => tokens[numeral] = &number,
        2 | 3 => tokens[at] = tokens[alike],
        4 => tokens[at] = spare[rng.usize(..spare.len())],
        5 => tokens.insert(at, spare[rng.usize(..spare.len())]),
        6 => drop(tokens.drain(run)),
        _ => drop(tokens.splice(at..at, tokens[run].repeat(few(rng, 2000)))),
    }
    tokens.concat()
}
