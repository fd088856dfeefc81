//! The shape of the decoder's tables, and the tables themselves, which `build.rs` generates from `isa/`.

use std::fmt::Write;

use super::RawOperand;
use crate::formula::Formula;

pub use generated::*;

#[allow(unused, clippy::all)]
mod generated {
    use super::*;
    include!(concat!(env!("OUT_DIR"), "/decoder.rs"));
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Target {
    pub name: &'static str,
    pub generation: usize,
    /// A bit for each [`Feature`].
    pub features: u32,
}

/// One generation's way from bits to rows.
pub struct Decoder {
    /// The most specific first.
    pub patterns: &'static [Pattern],
    /// For each value of the leading [`BUCKET_BITS`], the set of patterns that may match.
    pub buckets: &'static [u128],
    /// The patterns that only an encoding's `paired_with` leads to.
    pub seconds: &'static [usize],
}

pub struct Pattern {
    pub mask: u64,
    pub value: u64,
    pub encoding: &'static Encoding,
    /// By opcode number: an index into [`ROWS`] in the high half and one into [`LAYOUTS`] in the low, or all ones.
    pub forms: &'static [u32],
}

impl Pattern {
    /// The entry of `forms` for these bits, if there is one.
    #[inline]
    pub fn form(&self, fields: &Fields) -> Option<u32> {
        let matches = fields.bits as u64 & self.mask == self.value;
        matches.then(|| self.forms.get((self.encoding.opcode)(fields)).copied())?.filter(|&form| form != u32::MAX)
    }
}

/// What an encoding's formulas can see.
#[derive(Clone, Copy, Default)]
#[allow(dead_code, reason = "a table may use any of them")]
pub struct Fields {
    pub bits: u128,
    /// The width in bits of the operand in question, whether it is a float, and whether it is a pair.
    pub width: i64,
    pub float: i64,
    pub packed: i64,
    /// A bit for each of the encoding's operands that the row has.
    pub present: i64,
    pub wave64: i64,
    /// The word that `bits` lacks: a literal, or the fifth of five.
    pub last: i64,
    pub generation: usize,
    pub parameters: u128,
}

impl Fields {
    #[inline]
    fn get(&self, low: u32, width: u32) -> i64 {
        (self.bits >> low) as i64 & ((1 << width) - 1)
    }

    #[inline]
    fn parameter(&self, low: usize) -> i64 {
        (self.parameters >> low) as i64 & ((1 << PARAMETER_BITS) - 1)
    }
}

pub type Print = fn(&Fields, &mut String);

pub struct Encoding {
    pub words: fn(&Fields) -> u32,
    pub opcode: fn(&Fields) -> usize,
    /// A bit for each [`Field`] that it has.
    pub fields: u128,
    pub field: fn(&Fields, Field) -> i64,
    pub modifiers: &'static [Print],
    pub paired_with: Option<&'static Encoding>,
}

/// Where one operand lies in an encoding.
pub struct Slot {
    pub decode: fn(&Fields, &mut RawOperand),
    pub print: Option<Print>,
    /// Whether it is printed among the modifiers, with no comma.
    pub modifier: bool,
    pub immediate: bool,
}

/// A list of operands in an encoding.
pub struct Layout {
    pub encoding: &'static Encoding,
    pub suffix: &'static str,
    pub present: i64,
    pub slots: &'static [&'static Slot],
}

pub struct Row {
    /// By generation.
    pub columns: &'static [Option<Column>],
    /// The features that a target must have.
    pub needs: u32,
    pub operands: &'static [OperandType],
    /// What its `with` tells its encoding.
    pub parameters: u128,
    pub exec: Exec,
    pub flow: Flow,
    /// A bit for each [`State`] that it may write.
    pub writes: u16,
    /// Whether M0 may pick the register that it writes.
    pub indexed: bool,
    /// Whether it reads the program counter, and whether it may give an aperture's address.
    pub reads_pc: bool,
    pub reads_apertures: bool,
    /// Whether it signals a barrier, and says in SCC whether this wave was the first to.
    pub elects: bool,
    /// Whether its template is empty and it sets nothing, as with hints and plain branches.
    pub idle: bool,
    /// The condition of such a branch: one name or call, after `!` if it is inverted.
    pub condition: Option<&'static str>,
    pub refusal: Option<&'static str>,
    pub place: &'static str,
    pub text: &'static str,
}

pub struct Column {
    pub mnemonic: &'static str,
    pub format: &'static str,
    pub number: u32,
}

#[derive(Clone, Copy)]
pub struct OperandType {
    pub kind: Kind,
    pub bits: u16,
    pub out: bool,
    /// Whether it is written lane by lane.
    pub lanes: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Unsigned,
    Signed,
    Float,
    FloatPair,
    IntPair,
    /// One bit for each lane.
    Mask,
}

/// A row's `exec`, as `isa/README.md` describes it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Exec {
    Ignores,
    Reads,
    #[allow(dead_code, reason = "a table may use it")]
    Sets,
    Updates,
    Masked,
    Unmasked,
    Narrows,
}

/// A row's `flow`, as `isa/README.md` describes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    Next,
    Jump,
    Branch,
    Call,
    JumpTo,
    CallTo,
    End,
    Trap,
}

pub fn decimal(out: &mut String, value: i64) {
    out.push_str(itoa::Buffer::new().format(value));
}

pub fn hexadecimal(out: &mut String, value: i64) {
    let _ = write!(out, "{}{:#x}", if value < 0 { "-" } else { "" }, value.unsigned_abs());
}

fn named(out: &mut String, value: i64, names: &[(i64, &str)]) {
    match names.iter().find(|name| name.0 == value) {
        Some((_, name)) => out.push_str(name),
        None => decimal(out, value),
    }
}
