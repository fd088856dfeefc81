//! Encodings: named bit fields, the values that identify the encoding, and how operands are made of the fields.

use std::collections::{BTreeMap, BTreeSet};

use proc_macro2::TokenStream;
use quote::{format_ident, quote};

use super::print::{self, Names};
use super::{Model, find};
use crate::formula::{self, Variables};
use crate::schema::{self, Out};
use crate::source::{Error, Sources, Text};

/// What the `with` of an operand may set: the fields of the decoder's `RawOperand`.
const ATTRIBUTES: [&str; 17] = [
    "words",
    "shown",
    "neg",
    "abs",
    "high",
    "neg2",
    "high2",
    "select",
    "sext",
    "unused",
    "widen",
    "lanes",
    "valid",
    "signs_shown",
    "literal",
    "half_shown",
    "repeats",
];

/// A row's values for all `parameters` share 128 bits, of which each name has this many.
pub const PARAMETER_BITS: usize = 4;

pub struct Encoding {
    pub name: Text,
    /// Its length in words, before any literal.
    pub words: TokenStream,
    /// The bits that identify it, and their values.
    pub pattern: (u64, u64),
    /// The width of its `op` field.
    pub opcode_bits: u32,
    /// The widest operand that it carries, in bits.
    pub widest: u32,
    /// The encoding of a second operation in the same words.
    pub paired_with: Option<usize>,
    /// The names to which a row's `with` gives values, each with its first bit.
    pub parameters: BTreeMap<String, usize>,
    pub variables: Variables,
    pub slots: BTreeMap<String, Slot>,
    /// Those of each encoding that it extends, and then its own.
    pub modifiers: Vec<TokenStream>,
}

/// Where one operand lies.
pub struct Slot {
    pub out: Option<Out>,
    pub modifier: bool,
    pub immediate: bool,
    /// Statements that fill a `RawOperand` called `raw`.
    pub decode: TokenStream,
    pub print: Option<TokenStream>,
}

/// Bit ranges, most significant first, as (lowest bit, width).
struct Field(Text, Vec<(u32, u32)>);

impl Field {
    fn parse(text: &Text) -> Result<Self, Error> {
        let mut words = text.split(' ').into_iter();
        let name = words.next().unwrap_or_default();
        name.identifier("a field")?;
        let range = |range: Text| {
            let (high, low) = range.split_once(":", "").unwrap_or((range.clone(), range.clone()));
            let (high, low) = (formula::constant(&high)?, formula::constant(&low)?);
            if low > high || high > 127 || high - low > 31 {
                return Err(range.error(format!("bad bit range `{range}`"), "write `high:low`, at most 32 bits"));
            }
            Ok((low, high - low + 1))
        };
        let field = Self(name, words.map(range).collect::<Result<_, _>>()?);
        if !(1..=32).contains(&field.width()) {
            let message = format!("field `{}` has {} bits", field.0, field.width());
            return Err(text.error(message, "write `name high:low`, at most 32 bits in all"));
        }
        Ok(field)
    }

    fn width(&self) -> u32 {
        self.1.iter().map(|range| range.1).sum()
    }

    /// The instruction's bits when this field holds `value`.
    fn spread(&self, mut value: u128) -> u128 {
        self.1.iter().rev().fold(0, |bits, &(low, width)| {
            let part = value & ((1 << width) - 1);
            value >>= width;
            bits | part << low
        })
    }

    fn read(&self) -> TokenStream {
        let parts = self.1.iter().map(|&(low, width)| (quote!(f.get(#low, #width)), width));
        parts.reduce(|(high, _), (low, width)| (quote!((#high << #width | #low)), 0)).unwrap_or_default().0
    }
}

/// An encoding after those that it extends, each of which comes once.
fn lineage<'r, 'a>(
    sources: &Sources,
    raw: &'r schema::Encoding<'a>,
    all: &[&'r schema::Encoding<'a>],
) -> Result<Vec<&'r schema::Encoding<'a>>, Error> {
    // Only earlier entries can be extended, which rules out cycles.
    let earlier = &all[..all.iter().position(|other| other.name == raw.name).unwrap_or_default()];
    let mut parts = Vec::new();
    for base in sources.text(raw.extends).split(' ') {
        let base = earlier[find(&base, "earlier encoding", earlier.iter().map(|encoding| encoding.name))?];
        for part in lineage(sources, base, all)? {
            if parts.iter().all(|known: &&schema::Encoding<'_>| known.name != part.name) {
                parts.push(part);
            }
        }
    }
    parts.push(raw);
    Ok(parts)
}

impl Encoding {
    pub fn new<'a>(
        sources: &Sources,
        raw: &schema::Encoding<'a>,
        all: &[&schema::Encoding<'a>],
        model: &Model,
    ) -> Result<Self, Error> {
        let names = &model.names;
        let parts = lineage(sources, raw, all)?;
        let list = |get: fn(&schema::Encoding<'a>) -> &'a str| -> Vec<Text> {
            parts.iter().flat_map(|part| sources.text(get(part)).split(',')).collect()
        };
        let mut fields: Vec<Field> = Vec::new();
        for text in list(|part| part.fields) {
            let field = Field::parse(&text)?;
            // A field of the same name moves; it does not collide.
            fields.retain(|other| other.0.text != field.0.text);
            fields.push(field);
        }
        for (index, field) in fields.iter().enumerate() {
            let overlaps = |other: &&Field| other.spread(u128::MAX) & field.spread(u128::MAX) != 0;
            if let Some(other) = fields[..index].iter().find(overlaps) {
                let message = format!("fields `{}` and `{}` overlap", other.0, field.0);
                return Err(field.0.error(message, "a bit belongs to one field; derive other views in `lets`"));
            }
        }

        let (mut mask, mut value) = (0, 0);
        let mut settled = Vec::new();
        // An encoding's own value for a field replaces that of one it extends.
        for text in list(|part| part.fixed).iter().rev() {
            let (name, number) = text.split_once("=", "field = value")?;
            if settled.contains(&name.text) {
                continue;
            }
            settled.push(name.text.clone());
            let field = &fields[find(&name, "field", fields.iter().map(|field| field.0.text.as_str()))?];
            let fixed = u128::from(formula::constant(&number)?);
            if fixed >> field.width() != 0 {
                let message = format!("{number} does not fit the {} bits of `{name}`", field.width());
                return Err(number.error(message, "check the field's range"));
            }
            if field.spread(u128::MAX) >> 64 != 0 {
                return Err(name.error(format!("`{name}` lies past bit 63"), "only two words identify an encoding"));
            }
            mask |= field.spread(u128::MAX);
            value |= field.spread(fixed);
        }

        let int = quote!(i64);
        let context = ["width", "float", "packed", "wave64", "last"].map(|name| (name, format_ident!("{name}")));
        let mut variables: Variables = context.iter().map(|(name, id)| ((*name).to_owned(), quote!(f.#id))).collect();
        variables
            .extend(model.targets.sets().into_iter().map(|(name, set)| (name, quote!((#set >> f.generation & 1)))));
        let raw_slots: BTreeMap<_, _> = parts.iter().flat_map(|part| &part.operands).collect();
        let slot_names = raw_slots.keys().enumerate();
        variables.extend(slot_names.map(|(bit, name)| (format!("has_{name}"), quote!((f.present >> #bit & 1)))));
        let every: BTreeSet<_> = all.iter().flat_map(|other| other.parameters.split_whitespace()).collect();
        let mut parameters = BTreeMap::new();
        for name in parts.iter().flat_map(|part| sources.text(part.parameters).split(' ')) {
            let first = PARAMETER_BITS * every.range(..name.text.as_str()).count();
            if first >= u128::BITS as usize {
                return Err(name.error("too many parameters", "all encodings together have at most 32 names"));
            }
            variables.push((name.text.clone(), quote!(f.parameter(#first))));
            parameters.insert(name.text, first);
        }
        variables.extend(fields.iter().map(|field| (field.0.text.clone(), field.read())));
        for text in list(|part| part.lets) {
            let (name, formula) = text.split_once("=", "name = formula")?;
            name.identifier("a formula")?;
            variables.push((name.text, formula::compile(&formula, &variables, &int)?));
        }

        let mut slots = BTreeMap::new();
        for (name, slot) in raw_slots {
            slots.insert((*name).to_owned(), Slot::new(sources, name, slot, &variables, names)?);
        }
        let modifiers = parts.iter().filter(|part| !part.modifiers.is_empty());
        let modifiers = modifiers.map(|part| print::compile(sources, &part.modifiers, " ", &variables, names));
        let words = parts.iter().rev().find_map(|part| part.words).map(|words| sources.text(words));
        let known = || all.iter().map(|encoding| encoding.name);
        Ok(Self {
            name: sources.text(raw.name),
            paired_with: raw.paired_with.map(|name| find(&sources.text(name), "encoding", known())).transpose()?,
            words: words.map_or(Ok(quote!(1)), |words| formula::compile(&words, &variables, &int))?,
            pattern: (mask as u64, value as u64),
            opcode_bits: fields.iter().find(|field| field.0.text == "op").map_or(0, Field::width),
            widest: parts.iter().rev().find_map(|part| part.widest).unwrap_or(u32::MAX),
            modifiers: modifiers.collect::<Result<_, _>>()?,
            parameters,
            variables,
            slots,
        })
    }

    pub fn variable(&self, name: &str) -> Option<&TokenStream> {
        self.variables.iter().rev().find(|variable| variable.0 == name).map(|variable| &variable.1)
    }
}

impl Slot {
    fn new(
        sources: &Sources,
        name: &str,
        raw: &schema::Slot<'_>,
        variables: &Variables,
        names: &[Names],
    ) -> Result<Self, Error> {
        sources.text(name).identifier("an operand")?;
        let compile = |text: &Text| formula::compile(text, variables, &quote!(i64));
        let (Some(main), None) = (raw.code.or(raw.value), raw.code.and(raw.value)) else {
            let hint = "`code` numbers a register or constant, and `value` is an immediate";
            return Err(sources.text(name).error(format!("operand `{name}` needs either `code` or `value`"), hint));
        };
        let main = compile(&sources.text(main))?;
        let mut decode = quote!(raw.code = #main;);
        for text in sources.text(raw.with).split(',') {
            let (attribute, formula) = text.split_once("=", "attribute = formula")?;
            let attribute = format_ident!("{}", ATTRIBUTES[find(&attribute, "attribute", ATTRIBUTES.into_iter())?]);
            let formula = compile(&formula)?;
            decode.extend(quote!(raw.#attribute = #formula as u8;));
        }
        let separator = if raw.modifier { " " } else { "" };
        let print = (!raw.print.is_empty()).then(|| print::compile(sources, &raw.print, separator, variables, names));
        Ok(Self {
            out: raw.out,
            modifier: raw.modifier,
            immediate: raw.value.is_some(),
            decode,
            print: print.transpose()?,
        })
    }
}
