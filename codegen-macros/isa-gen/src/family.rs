//! Families: one entry that stands for many.
//!
//! Each string of `each` is a small table, `"op, n: and, 14; or, 16"`. The entry is repeated for every combination
//! of one line from each table, with `$op` or `${op}` replaced by the line's cell. A table that
//! several entries share is a `Cases` entry, and `each` gives its name.

use syn::parse::Parser;

use crate::schema::{Code, Entry};
use crate::source::{Error, Sources, Text, counted, suggest};

/// One combination of cells.
#[derive(Clone)]
pub struct Case<'s> {
    sources: &'s Sources,
    cells: Vec<(String, Text)>,
}

pub fn cases<'s>(sources: &'s Sources, entries: &[Entry<'_>], each: &[&str]) -> Result<Vec<Case<'s>>, Error> {
    let mut cases = vec![Case { sources, cells: Vec::new() }];
    for table in each {
        let table = sources.text(resolve(sources, entries, table)?);
        let (header, body) = table.split_once(":", "column, column: cell, cell; cell, cell")?;
        if body.text.is_empty() {
            return Err(header.error("the family has no cases", "list them after the `:`, with `;` between"));
        }
        let columns = header.split(',');
        let mut product = Vec::new();
        for case in &cases {
            for line in body.split(';') {
                let cells = line.split(',');
                if cells.len() != columns.len() {
                    let message = format!("{} under the header `{header}`", counted(cells.len(), "cell"));
                    return Err(line.error(message, "cells end at `,` and lines at `;`; write `_` for an empty cell"));
                }
                let mut next = case.clone();
                for (column, cell) in columns.iter().zip(cells) {
                    let cell = if cell.text == "_" { Text::default() } else { case.substitute(&cell)? };
                    next.cells.push((column.text.clone(), cell));
                }
                product.push(next);
            }
        }
        cases = product;
    }
    Ok(cases)
}

/// The table that a string of `each` spells out or names.
fn resolve<'a>(sources: &Sources, entries: &[Entry<'a>], table: &'a str) -> Result<&'a str, Error> {
    if table.contains(':') {
        return Ok(table);
    }
    let named = entries.iter().filter_map(|entry| if let Entry::Cases(cases) = entry { Some(cases) } else { None });
    named.clone().find(|cases| cases.name == table).map(|cases| cases.cases).ok_or_else(|| {
        let otherwise = "name a `Cases` entry, or write `column, column: cell, cell; cell, cell`";
        sources.text(table).error(format!("unknown cases `{table}`"), suggest(table, named.map(|c| c.name), otherwise))
    })
}

/// Parses each case of a `Helpers`, `Simplify` or `Finish` entry.
pub fn code<P: Parser + Copy>(
    sources: &Sources,
    entries: &[Entry<'_>],
    code: &Code<'_>,
    parser: P,
) -> Result<Vec<(Text, P::Output)>, Error> {
    let parse = |case: &Case<'_>| {
        let text = case.text(code.code)?;
        text.parse(parser).map(|parsed| (text, parsed))
    };
    cases(sources, entries, &code.each)?.iter().map(parse).collect()
}

impl Case<'_> {
    /// A string of the entry, as it reads in this case.
    pub fn text(&self, borrowed: &str) -> Result<Text, Error> {
        self.substitute(&self.sources.text(borrowed))
    }

    /// The same for a field that may be left out, or be empty in some cases.
    pub fn optional(&self, borrowed: Option<&str>) -> Result<Option<Text>, Error> {
        Ok(borrowed.map(|text| self.text(text)).transpose()?.filter(|text| !text.text.is_empty()))
    }

    fn substitute(&self, text: &Text) -> Result<Text, Error> {
        let mut out = Text::default();
        let mut rest = text.text.as_str();
        while let Some((before, after)) = rest.split_once('$') {
            out.push(text, before);
            let (name, tail) = match after.strip_prefix('{').and_then(|inner| inner.split_once('}')) {
                Some(braced) => braced,
                None => after.split_at(after.find(|c: char| !c.is_ascii_alphanumeric()).unwrap_or(after.len())),
            };
            let (_, cell) = self.cells.iter().find(|(column, _)| column == name).ok_or_else(|| {
                let hint = suggest(name, self.cells.iter().map(|cell| &cell.0), "name it in a header of `each`");
                text.slice(&rest[before.len()..]).error(format!("unknown column `${name}`"), hint)
            })?;
            out.push(cell, &cell.text);
            rest = tail;
        }
        out.push(text, rest);
        Ok(out)
    }
}
