//! How operands and modifiers are spelled: lists of `(condition, text)`, with `{formula}` in the text.

use proc_macro2::TokenStream;
use quote::quote;

use super::find;
use crate::formula::{self, Variables};
use crate::schema;
use crate::source::{Error, Sources};

/// Names for the values of a field: `"BYTE_0 BYTE_1 4=WORD_0"`.
pub struct Names {
    pub name: String,
    pub names: Vec<(i64, String)>,
}

impl Names {
    pub fn new(sources: &Sources, raw: &schema::Names<'_>) -> Result<Self, Error> {
        let mut names: Vec<(i64, String)> = Vec::new();
        for entry in sources.text(raw.names).split(' ') {
            names.push(match entry.split_once("=", "") {
                Ok((value, name)) => (formula::constant(&value)?.into(), name.text),
                Err(_) => (names.last().map_or(0, |last| last.0 + 1), entry.text),
            });
        }
        Ok(Self { name: raw.name.to_owned(), names })
    }
}

fn append(text: &str) -> Option<TokenStream> {
    (!text.is_empty()).then(|| quote!(out.push_str(#text);))
}

/// Statements that append to `out` each text whose condition holds, after `separator`.
pub fn compile(
    sources: &Sources,
    pieces: &[(&str, &str)],
    separator: &str,
    variables: &Variables,
    tables: &[Names],
) -> Result<TokenStream, Error> {
    let int = quote!(i64);
    let mut code = TokenStream::new();
    for (condition, text) in pieces {
        let condition = formula::condition(&sources.text(condition), variables)?;
        let text = sources.text(text);
        let (mut parts, mut literal, mut rest) = (Vec::new(), separator.to_owned(), text.text.as_str());
        while let Some((before, after)) = rest.split_once('{') {
            let (hole, tail) = after.split_once('}').ok_or_else(|| text.error("unclosed `{`", "close it with `}`"))?;
            let (value, style) = hole.split_once(':').unwrap_or((hole, "d"));
            let value = formula::compile(&text.slice(value), variables, &int)?;
            literal.push_str(before);
            parts.extend(append(&literal));
            parts.push(match style {
                "d" => quote!(decimal(out, #value);),
                "x" => quote!(hexadecimal(out, #value);),
                _ => {
                    let table = find(&text.slice(style), "name table", tables.iter().map(|t| t.name.as_str()))?;
                    quote!(named(out, #value, NAMES[#table]);)
                }
            });
            (literal, rest) = (String::new(), tail);
        }
        literal.push_str(rest);
        parts.extend(append(&literal));
        code.extend(quote!(if #condition { #(#parts)* }));
    }
    Ok(code)
}
