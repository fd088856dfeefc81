//! The shape of the RON files. Strings are borrowed from the file, which is how errors find their column.
//!
//! `isa/README.md` documents each field for those who write tables.

use std::collections::BTreeMap;

use ron::error::SpannedError;
use ron::extensions::Extensions;
use serde::Deserialize;

use crate::source::{Error, Errors, Place, Sources, suggest};

/// A file is a list of these.
#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
pub enum Entry<'a> {
    Generation(Generation<'a>),
    Encoding(Encoding<'a>),
    Format(Format<'a>),
    Names(Names<'a>),
    Cases(Cases<'a>),
    Ptx(Ptx<'a>),
    Helpers(Code<'a>),
    Simplify(Code<'a>),
    Finish(Code<'a>),
    Row(Row<'a>),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Generation<'a> {
    pub name: &'a str,
    #[serde(default)]
    pub groups: &'a str,
    #[serde(default)]
    pub features: &'a str,
    pub targets: Vec<&'a str>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Encoding<'a> {
    pub name: &'a str,
    #[serde(default)]
    pub extends: &'a str,
    pub words: Option<&'a str>,
    #[serde(default)]
    pub fields: &'a str,
    #[serde(default)]
    pub fixed: &'a str,
    #[serde(default)]
    pub parameters: &'a str,
    #[serde(default)]
    pub lets: &'a str,
    pub widest: Option<u32>,
    pub paired_with: Option<&'a str>,
    #[serde(default)]
    pub operands: BTreeMap<&'a str, Slot<'a>>,
    #[serde(default)]
    pub modifiers: Vec<(&'a str, &'a str)>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Slot<'a> {
    pub code: Option<&'a str>,
    pub value: Option<&'a str>,
    pub out: Option<Out>,
    pub with: &'a str,
    pub print: Vec<(&'a str, &'a str)>,
    pub modifier: bool,
}

/// How a destination is written.
#[derive(Clone, Copy, Deserialize, PartialEq, Eq)]
pub enum Out {
    Lanes,
    Wave,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Format<'a> {
    pub name: &'a str,
    pub generations: &'a str,
    #[serde(default)]
    pub lanes: bool,
    pub variants: Vec<Variant<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Variant<'a> {
    pub name: &'a str,
    pub suffix: &'a str,
    pub encodings: &'a str,
    pub base: u32,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Names<'a> {
    pub name: &'a str,
    pub names: &'a str,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Cases<'a> {
    pub name: &'a str,
    pub cases: &'a str,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Ptx<'a> {
    pub name: &'a str,
    #[serde(default)]
    pub each: Vec<&'a str>,
    #[serde(default)]
    pub types: &'a str,
    #[serde(default)]
    pub sm: u32,
    #[serde(default)]
    pub version: &'a str,
    #[serde(default)]
    pub op: &'a str,
    #[serde(default)]
    pub is: &'a str,
    pub fold: Option<&'a str>,
    pub identity: Option<i64>,
    pub absorbing: Option<i64>,
    pub special: Option<&'a str>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Code<'a> {
    #[serde(default)]
    pub each: Vec<&'a str>,
    pub code: &'a str,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, bound(deserialize = "'de: 'a"))]
pub struct Row<'a> {
    pub name: &'a str,
    #[serde(default)]
    pub each: Vec<&'a str>,
    #[serde(default)]
    pub enc: &'a str,
    #[serde(default)]
    pub with: &'a str,
    #[serde(default)]
    pub without: &'a str,
    #[serde(default)]
    pub unsuffixed: &'a str,
    #[serde(default)]
    pub needs: &'a str,
    #[serde(default)]
    pub operands: &'a str,
    pub ptx: Option<&'a str>,
    pub sem: Option<&'a str>,
    #[serde(default)]
    pub scc: Effect<&'a str>,
    #[serde(default)]
    pub exec: Effect<&'a str>,
    #[serde(default)]
    pub reads: &'a str,
    #[serde(default)]
    pub writes: &'a str,
    #[serde(default)]
    pub flow: Flow<&'a str>,
    pub refuse: Option<&'a str>,
}

/// What a row does to SCC or EXEC. `T` is the template of the new value.
#[derive(Clone, Debug, Default, Deserialize)]
pub enum Effect<T> {
    #[default]
    Ignores,
    Reads,
    Sets(T),
    Updates(T),
    Masked,
    Unmasked,
    Narrows(T),
}

/// Where execution goes next. `T` is the template of the condition or address.
#[derive(Clone, Debug, Default, Deserialize)]
pub enum Flow<T> {
    #[default]
    Next,
    Jump,
    Branch(T),
    Call,
    JumpTo(T),
    CallTo(T),
    End,
    Trap,
}

impl<T> Effect<T> {
    pub fn map<U, E>(&self, f: impl FnOnce(&T) -> Result<U, E>) -> Result<Effect<U>, E> {
        Ok(match self {
            Self::Ignores => Effect::Ignores,
            Self::Reads => Effect::Reads,
            Self::Masked => Effect::Masked,
            Self::Unmasked => Effect::Unmasked,
            Self::Sets(value) => Effect::Sets(f(value)?),
            Self::Updates(value) => Effect::Updates(f(value)?),
            Self::Narrows(value) => Effect::Narrows(f(value)?),
        })
    }

    pub fn parts(&self) -> (&'static str, Option<&T>) {
        match self {
            Self::Ignores => ("Ignores", None),
            Self::Reads => ("Reads", None),
            Self::Masked => ("Masked", None),
            Self::Unmasked => ("Unmasked", None),
            Self::Sets(value) => ("Sets", Some(value)),
            Self::Updates(value) => ("Updates", Some(value)),
            Self::Narrows(value) => ("Narrows", Some(value)),
        }
    }
}

impl<T> Flow<T> {
    pub fn map<U, E>(&self, f: impl FnOnce(&T) -> Result<U, E>) -> Result<Flow<U>, E> {
        Ok(match self {
            Self::Next => Flow::Next,
            Self::Jump => Flow::Jump,
            Self::Call => Flow::Call,
            Self::End => Flow::End,
            Self::Trap => Flow::Trap,
            Self::Branch(value) => Flow::Branch(f(value)?),
            Self::JumpTo(value) => Flow::JumpTo(f(value)?),
            Self::CallTo(value) => Flow::CallTo(f(value)?),
        })
    }

    pub fn parts(&self) -> (&'static str, Option<&T>) {
        match self {
            Self::Next => ("Next", None),
            Self::Jump => ("Jump", None),
            Self::Call => ("Call", None),
            Self::End => ("End", None),
            Self::Trap => ("Trap", None),
            Self::Branch(value) => ("Branch", Some(value)),
            Self::JumpTo(value) => ("JumpTo", Some(value)),
            Self::CallTo(value) => ("CallTo", Some(value)),
        }
    }
}

fn syntax_error(file: usize, text: &str, error: &SpannedError) -> Error {
    let at = error.span.start;
    let line: usize = text.split_inclusive('\n').take(at.line - 1).map(str::len).sum();
    let column: usize = text[line..].chars().take(at.col - 1).map(char::len_utf8).sum();
    // RON's span starts where the last good token ended.
    let offset = text.len() - text[line + column..].trim_start().len();
    let hint = match &error.code {
        ron::Error::InvalidValueForType { expected, found }
            if expected.contains("borrowed") && found.contains('\\') =>
        {
            let place = Place { file, offset: text[..offset].rfind('\\').unwrap_or(offset) };
            return Error::new(place, "a string cannot have escapes", "write one that holds quotes as r#\"...\"#");
        }
        ron::Error::NoSuchStructField { expected, found, .. }
        | ron::Error::NoSuchEnumVariant { expected, found, .. } => {
            suggest(found, *expected, "isa/README.md describes each")
        }
        _ => "a table is a RON list, `[Row(field: value, ...), ...]`; isa/README.md describes its entries".to_owned(),
    };
    Error::new(Place { file, offset }, format!("syntax error: {}", error.code), hint)
}

/// The entries of every file, in order.
pub fn parse<'a>(sources: &'a Sources, errors: &mut Errors) -> Vec<Entry<'a>> {
    let ron =
        ron::Options::default().with_default_extension(Extensions::IMPLICIT_SOME | Extensions::UNWRAP_VARIANT_NEWTYPES);
    let mut entries = Vec::new();
    for (file, source) in sources.files.iter().enumerate() {
        let parsed =
            ron.from_str::<Vec<Entry<'a>>>(&source.text).map_err(|error| syntax_error(file, &source.text, &error));
        entries.extend(errors.take("", parsed).into_iter().flatten());
    }
    entries
}
