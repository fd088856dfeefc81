//! The tables as checked data: everything but the templates, which stay text here.

pub mod encoding;
pub mod format;
pub mod print;
pub mod ptx;
pub mod row;
pub mod target;

use std::collections::HashMap;

use crate::family::{self, Case};
use crate::schema::Entry;
use crate::source::{Error, Errors, Sources, Text, suggest};

#[derive(Default)]
pub struct Model {
    pub targets: target::Targets,
    pub names: Vec<print::Names>,
    pub encodings: Vec<encoding::Encoding>,
    pub formats: Vec<format::Format>,
    pub ops: Vec<ptx::Op>,
    pub rows: Vec<row::Row>,
}

impl Model {
    /// Checks all that rows refer to. Each kind of entry comes after those it needs, whatever the order of files.
    pub fn new(sources: &Sources, entries: &[Entry<'_>], errors: &mut Errors) -> Self {
        let mut model = Self::default();
        check_names(sources, entries, errors);
        for entry in entries {
            match entry {
                Entry::Generation(raw) => {
                    errors.take(&format!("generation `{}`", raw.name), model.targets.add(sources, raw));
                }
                Entry::Names(raw) => {
                    model.names.extend(errors.take(&format!("names `{}`", raw.name), print::Names::new(sources, raw)));
                }
                Entry::Ptx(raw) => {
                    for (entry, case) in named_cases(sources, entries, "PTX instruction", raw.name, &raw.each, errors) {
                        errors.take(&entry, ptx::Op::new(&case, raw).and_then(|op| model.add_op(sources, op)));
                    }
                }
                _ => {}
            }
        }
        let raw: Vec<_> =
            entries.iter().filter_map(|e| if let Entry::Encoding(e) = e { Some(e) } else { None }).collect();
        for encoding in &raw {
            let checked = encoding::Encoding::new(sources, encoding, &raw, &model);
            model.encodings.extend(errors.take(&format!("encoding `{}`", encoding.name), checked));
        }
        if model.encodings.len() < raw.len() {
            // Every format of a broken encoding would fail too, and bury the cause.
            return model;
        }
        for entry in entries {
            if let Entry::Format(format) = entry {
                let checked = format::Format::new(sources, format, &model);
                model.formats.extend(errors.take(&format!("format `{}`", format.name), checked));
            }
        }
        model
    }

    pub fn add_rows(&mut self, sources: &Sources, entries: &[Entry<'_>], errors: &mut Errors) {
        let mut claims = row::Claims::default();
        for entry in entries {
            let Entry::Row(raw) = entry else { continue };
            for (entry, case) in named_cases(sources, entries, "row", raw.name, &raw.each, errors) {
                let Some(row) = errors.take(&entry, row::Row::new(&case, raw, self)) else { continue };
                errors.take(&entry, claims.add(sources, &row, self));
                self.rows.extend(row.split());
            }
        }
    }

    /// Whether an encoding is reached only as another's `paired_with`.
    pub fn is_second(&self, encoding: usize) -> bool {
        self.encodings.iter().any(|first| first.paired_with == Some(encoding))
    }

    pub fn add_op(&mut self, sources: &Sources, op: ptx::Op) -> Result<(), Error> {
        if let Some(other) = self.ops.iter().find(|other| other.variant == op.variant) {
            return Err(op.name.repeats(sources, &other.name));
        }
        self.ops.push(op);
        Ok(())
    }
}

/// Checks the names by which entries refer to each other.
fn check_names(sources: &Sources, entries: &[Entry<'_>], errors: &mut Errors) {
    let mut seen: HashMap<_, Vec<Text>> = HashMap::new();
    for entry in entries {
        let (kind, name) = match entry {
            Entry::Generation(raw) => ("generation", raw.name),
            Entry::Encoding(raw) => ("encoding", raw.name),
            Entry::Names(raw) => ("names", raw.name),
            Entry::Cases(raw) => ("cases", raw.name),
            _ => continue,
        };
        let (name, earlier) = (sources.text(name), seen.entry(kind).or_default());
        errors.take(&format!("{kind} `{name}`"), name.identifier("an entry").and(name.unique(sources, &*earlier)));
        earlier.push(name);
    }
}

/// The cases of an entry, each with what messages call it.
fn named_cases<'s>(
    sources: &'s Sources,
    entries: &[Entry<'_>],
    kind: &str,
    name: &str,
    each: &[&str],
    errors: &mut Errors,
) -> Vec<(String, Case<'s>)> {
    let family = format!("{kind} `{name}`");
    let cases = errors.take(&family, family::cases(sources, entries, each)).unwrap_or_default();
    let label = |case: &Case<'_>| case.text(name).map_or_else(|_| family.clone(), |name| format!("{kind} `{name}`"));
    cases.into_iter().map(|case| (label(&case), case)).collect()
}

/// The position of `name` among `known`, or an error that calls it a `what`.
fn find<'a>(name: &Text, what: &str, known: impl Iterator<Item = &'a str> + Clone) -> Result<usize, Error> {
    known.clone().position(|known| known == name.text).ok_or_else(|| {
        let mut all: Vec<_> = known.collect();
        all.sort_unstable();
        all.dedup();
        all.retain(|name| !name.is_empty());
        let otherwise = if all.is_empty() {
            "the tables define none".to_owned()
        } else {
            format!("expected one of {}", crate::types::list(&all))
        };
        name.error(format!("unknown {what} `{name}`"), suggest(&name.text, all, &otherwise))
    })
}

/// `v_add_f32` as `VAddF32`.
pub fn camel(name: &str) -> syn::Ident {
    let words = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let name: String = words.map(|word| word[..1].to_uppercase() + &word[1..]).collect();
    quote::format_ident!("{name}")
}
