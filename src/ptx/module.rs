//! A PTX module: its header, the variables that its entries share, and names that PTX can spell.

use std::fmt::Write;

use rustc_hash::FxHashSet;

use super::Entry;
use crate::container::CodeObject;
use crate::{Image, Launch, Options};

/// Our own symbols start with `$`, which no entry's name is left to start with.
pub const DYNAMIC_SHARED: &str = "$dynamic_lds";
pub const IMAGE: &str = "$image";
/// The driver looks this one up by name.
pub const IMAGE_BASE: &str = "__rdna2ptx_image_base";

/// The NVIDIA targets, each with the PTX version that introduced it.
pub const TARGETS: [(u32, u32); 12] = [
    (75, 63),
    (80, 70),
    (86, 71),
    (87, 74),
    (88, 90),
    (89, 78),
    (90, 78),
    (100, 86),
    (103, 88),
    (110, 90),
    (120, 87),
    (121, 88),
];

/// The entry name of each kernel of a code object.
pub struct Names<'a>(FxHashSet<&'a str>);

impl<'a> Names<'a> {
    pub fn new(object: &'a CodeObject<'_>) -> Self {
        Self(object.kernels.iter().map(|kernel| kernel.name.as_str()).collect())
    }

    /// The kernel's own name if PTX can spell it. Otherwise its plain characters, then `$` and its position.
    pub fn entry(&self, name: &str, position: usize) -> String {
        let plain = |c: char| c.is_ascii_alphanumeric() || c == '_';
        let starts_well =
            name.starts_with(|c: char| c.is_ascii_alphabetic()) || name.starts_with('_') && name.len() > 1;
        if starts_well && name.chars().all(|c| plain(c) || c == '$') && !["WARP_SZ", IMAGE_BASE].contains(&name) {
            return name.to_owned();
        }
        let mut entry = format!("_{}${position}", name.replace(|c| !plain(c), "_"));
        while self.0.contains(entry.as_str()) {
            entry.push('_');
        }
        entry
    }
}

/// `with_code` says whether the embedded image must hold the code's own bytes.
pub fn module(object: &CodeObject<'_>, options: &Options, entries: &[(Launch, Entry)], with_code: bool) -> String {
    let oldest = TARGETS.iter().find(|target| target.0 == options.sm).map_or(0, |target| target.1);
    let version = entries.iter().fold(oldest, |version, (_, entry)| version.max(entry.version));
    let mut text = String::with_capacity(entries.iter().map(|(_, entry)| entry.text.len() + 512).sum());
    let _ = writeln!(text, "// Translated from {} by rdna2ptx {}.", object.target, env!("CARGO_PKG_VERSION"));
    let _ = writeln!(text, ".version {}.{}\n.target sm_{}\n.address_size 64", version / 10, version % 10, options.sm);
    if entries.iter().any(|(_, entry)| entry.uses_lds) {
        let _ = writeln!(text, "\n.extern .shared .align 16 .b8 {DYNAMIC_SHARED}[];");
    }
    if entries.iter().any(|(_, entry)| entry.uses_image) {
        match options.image {
            Image::External => _ = writeln!(text, "\n.visible .const .align 8 .u64 {IMAGE_BASE} = 0;"),
            Image::Embedded => embed(&mut text, object, with_code),
        }
    }
    for (launch, entry) in entries {
        text.extend(["\n", &launch.note(), "\n", &entry.text]);
    }
    text
}

/// The image as an array of 64-bit words, so that its pointers can be initializers too.
fn embed(text: &mut String, object: &CodeObject<'_>, with_code: bool) {
    let kept =
        || object.segments.iter().filter(|segment| !segment.bytes.is_empty() && (with_code || !segment.executable));
    let filled = kept().map(|segment| segment.address as usize + segment.bytes.len()).max().unwrap_or(0);
    let mut bytes =
        vec![0; filled.max(object.relocations.last().map_or(0, |last| last.address as usize + 8)).next_multiple_of(8)];
    kept().for_each(|segment| bytes[segment.address as usize..][..segment.bytes.len()].copy_from_slice(&segment.bytes));

    let _ = write!(text, "\n.global .align 4096 .u64 {IMAGE}[{}] = {{", object.image_size().div_ceil(8));
    let mut relocations = object.relocations.iter().peekable();
    for (index, word) in bytes.as_chunks().0.iter().enumerate() {
        text.push_str(if index == 0 {
            "\n\t"
        } else if index % 8 == 0 {
            ",\n\t"
        } else {
            ", "
        });
        match relocations.next_if(|relocation| relocation.address == 8 * index as u64) {
            Some(relocation) => _ = write!(text, "generic({IMAGE})+{}", relocation.target),
            None => text.push_str(itoa::Buffer::new().format(u64::from_le_bytes(*word))),
        }
    }
    text.push_str("\n};\n");
}
