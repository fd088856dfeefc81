//! Standard output and standard error. Text from a file cannot steer the terminal, and a closed pipe is no error.

use std::fmt::Display;
use std::io::{self, Write};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::{Result, Stop};

/// Writes a result to standard output.
pub fn print(text: &str) -> Result<()> {
    let mut out = io::stdout().lock();
    out.write_all(text.as_bytes()).and_then(|()| out.flush()).map_err(|error| match error.kind() {
        io::ErrorKind::BrokenPipe => Stop::ClosedPipe,
        _ => Stop::Failed(format!("cannot write to standard output: {error}")),
    })
}

/// Writes one line to standard error.
pub fn note(message: impl Display) {
    // There is nowhere left to report a failure of standard error.
    _ = writeln!(io::stderr(), "{}", escape(&message.to_string()));
}

/// Writes lines that hold no text from a file to standard error.
pub fn dump(lines: &str) {
    _ = io::stderr().write_all(lines.as_bytes());
}

pub fn error(message: impl Display) {
    note(format_args!("error: {message}"));
}

/// Spells out line breaks, escape sequences and invisible characters.
pub fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            ' '..='~' => escaped.push(character),
            _ => escaped.extend(character.escape_debug()),
        }
    }
    escaped
}

/// Writes JSON to standard output. It leaves some control characters as they are, so all but ASCII is spelled out.
pub fn print_json(json: &str) -> Result<()> {
    let mut text = String::with_capacity(json.len() + 1);
    for unit in json.encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte @ ..=b'~') => text.push(byte.into()),
            _ => text += &format!("\\u{unit:04x}"),
        }
    }
    print(&(text + "\n"))
}

/// Counts code objects on standard error, if that is a terminal and there are several.
pub fn progress(objects: usize) -> ProgressBar {
    match ProgressStyle::with_template("{wide_bar} {pos}/{len} code objects, {elapsed}") {
        Ok(style) if objects > 1 => {
            ProgressBar::new(objects as u64).with_style(style).with_finish(ProgressFinish::AndClear)
        }
        _ => ProgressBar::hidden(),
    }
}
