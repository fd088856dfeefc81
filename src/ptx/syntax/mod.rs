//! Reads PTX text.
//!
//! [`outline`] takes a module and gives its variables and function headers, stepping over the bodies so that a large
//! module loads quickly. `statements` parses one body. Neither knows what any instruction means.

// The CUDA device needs only the headers.
#![cfg_attr(not(feature = "cpu"), allow(dead_code, unused_imports))]

mod ast;
mod body;
mod lexer;
mod outline;

pub(crate) use ast::*;
pub(crate) use body::statements;
pub(crate) use outline::outline;

/// What is wrong with the text, and where.
#[derive(Clone, Debug)]
pub(crate) struct SyntaxError {
    pub line: u32,
    pub message: String,
}

impl SyntaxError {
    /// The message, after the line's number and text.
    pub fn render(&self, text: &str) -> String {
        format!("{}: {}", quote_line(text, self.line), self.message)
    }
}

/// Names a line for a message: ``line 7 `ret;` ``.
pub(crate) fn quote_line(text: &str, line: u32) -> String {
    let source = text.lines().nth(line.saturating_sub(1) as usize).unwrap_or_default();
    let source: String = source.split_whitespace().collect::<Vec<_>>().join(" ").chars().take(320).collect();
    format!("line {line} `{source}`")
}
