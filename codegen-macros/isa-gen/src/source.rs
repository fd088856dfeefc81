//! Table files, pieces of text that remember where in them they came from, and errors that point there.

use std::fmt::{self, Write};
use std::path::{Path, PathBuf};
use std::{fs, io};

use proc_macro2::{LexError, Span, TokenStream};
use syn::parse::Parser;

pub struct File {
    path: PathBuf,
    name: String,
    pub text: String,
}

pub struct Sources {
    pub files: Vec<File>,
}

/// A byte of a table file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub file: usize,
    pub offset: usize,
}

impl Sources {
    pub fn read(paths: &[PathBuf]) -> Result<Self, Report> {
        let mut sources = Self { files: Vec::new() };
        if paths.is_empty() {
            return Err(Report(vec!["no tables are named\n  hint: give `.ron` files, or directories of them".into()]));
        }
        for path in paths {
            let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
            let before = sources.files.len();
            sources.visit(path, &name)?;
            if sources.files.len() == before {
                return Err(Report(vec![format!("{name}: no table here\n  hint: a table's name ends in `.ron`")]));
            }
        }
        Ok(sources)
    }

    fn visit(&mut self, path: &Path, name: &str) -> Result<(), Report> {
        let unreadable = |error: io::Error| Report(vec![format!("{name}: {error}")]);
        if path.is_dir() {
            let names = fs::read_dir(path).and_then(|entries| entries.map(|entry| Ok(entry?.file_name())).collect());
            let mut names: Vec<_> = names.map_err(unreadable)?;
            names.sort();
            for entry in names {
                self.visit(&path.join(&entry), &format!("{name}/{}", entry.to_string_lossy()))?;
            }
        } else if path.extension().is_some_and(|extension| extension == "ron") {
            let text = fs::read_to_string(path).map_err(unreadable)?;
            let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
            self.files.push(File { path: path.to_owned(), name: name.to_owned(), text });
        }
        Ok(())
    }

    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.files.iter().map(|file| file.path.as_path())
    }

    /// Locates a string that was deserialized as a borrow of one of the files.
    pub fn text(&self, borrowed: &str) -> Text {
        let address = borrowed.as_ptr() as usize;
        let place = self.files.iter().enumerate().find_map(|(file, File { text, .. })| {
            let offset = address.checked_sub(text.as_ptr() as usize).filter(|&offset| offset <= text.len())?;
            Some(Place { file, offset })
        });
        Text { text: borrowed.to_owned(), runs: vec![(0, place.unwrap_or_default())] }
    }

    /// `isa/scalar/logic.ron:12`
    pub fn line(&self, place: Place) -> String {
        let file = &self.files[place.file];
        format!("{}:{}", file.name, file.text[..place.offset].matches('\n').count() + 1)
    }

    fn render(&self, error: &Error) -> String {
        let text = &self.files[error.place.file].text;
        let start = text[..error.place.offset].rfind('\n').map_or(0, |at| at + 1);
        let column = text[start..error.place.offset].chars().count() + 1;
        let mut out = format!("{}:{column}: {}", self.line(error.place), error.message);
        if !error.entry.is_empty() {
            let _ = write!(out, "\n  in {}", error.entry);
        }
        if let Some(other) = &error.other {
            let _ = write!(out, "\n  see {other}");
        }
        let _ = write!(out, "\n  hint: {}", error.hint);
        out
    }
}

/// A string from a table, possibly with a family's cells substituted.
#[derive(Clone, Debug, Default)]
pub struct Text {
    pub text: String,
    /// Where each run of the text starts, in it and in a file.
    runs: Vec<(usize, Place)>,
}

impl Text {
    pub fn place(&self, offset: usize) -> Place {
        let run = self.runs.iter().rev().find(|run| run.0 <= offset);
        run.map_or_else(Place::default, |&(start, place)| Place { offset: place.offset + offset - start, ..place })
    }

    /// Where a token of this text's parse starts.
    pub fn start(&self, span: Span) -> Place {
        self.place(span.byte_range().start)
    }

    /// Appends `part`, a slice of `from`'s text.
    pub fn push(&mut self, from: &Text, part: &str) {
        let start = part.as_ptr() as usize - from.text.as_ptr() as usize;
        self.runs.push((self.text.len(), from.place(start)));
        for &(at, place) in from.runs.iter().filter(|run| start < run.0 && run.0 < start + part.len()) {
            self.runs.push((self.text.len() + at - start, place));
        }
        self.text.push_str(part);
    }

    /// `part`, a slice of this text, trimmed.
    pub fn slice(&self, part: &str) -> Text {
        let mut slice = Text::default();
        slice.push(self, part.trim());
        slice
    }

    /// The part that some tokens of this text's parse came from.
    pub fn spanned(&self, span: Span) -> Text {
        self.slice(&self.text[span.byte_range()])
    }

    /// The non-empty pieces between the `separator`s that stand outside brackets.
    pub fn split(&self, separator: char) -> Vec<Text> {
        let mut depth = 0;
        let pieces = self.text.split(|c: char| {
            depth += i32::from("([{".contains(c)) - i32::from(")]}".contains(c));
            depth == 0 && (c == separator || separator == ' ' && c.is_whitespace())
        });
        pieces.filter(|piece| !piece.trim().is_empty()).map(|piece| self.slice(piece)).collect()
    }

    pub fn split_once(&self, separator: &str, shape: &str) -> Result<(Text, Text), Error> {
        let (left, right) = (self.text.split_once(separator)).ok_or_else(|| {
            self.error(format!("expected `{separator}` in `{self}`"), format!("write it as `{shape}`"))
        })?;
        Ok((self.slice(left), self.slice(right)))
    }

    /// Checks a name that becomes part of one in the generated code.
    pub fn identifier(&self, what: &str) -> Result<(), Error> {
        let stray = |&(at, c): &(usize, char)| !(c.is_ascii_alphabetic() || at > 0 && (c.is_ascii_digit() || c == '_'));
        let Some((at, _)) = self.text.char_indices().find(stray).or(self.text.is_empty().then_some((0, ' '))) else {
            return Ok(());
        };
        let hint = "a name is a letter, then letters, digits and `_`";
        Err(Error::new(self.place(at), format!("`{self}` cannot name {what}"), hint))
    }

    /// Checks that this name is none of the `earlier` ones. Generated code changes their case, so that does not count.
    pub fn unique<'t>(&self, sources: &Sources, earlier: impl IntoIterator<Item = &'t Text>) -> Result<(), Error> {
        let other = earlier.into_iter().find(|other| other.text.eq_ignore_ascii_case(&self.text));
        other.map_or(Ok(()), |other| Err(self.repeats(sources, other)))
    }

    pub fn repeats(&self, sources: &Sources, other: &Text) -> Error {
        let error = self.error(format!("`{self}` is defined twice"), "rename or remove one of them");
        error.against(sources, "the other", other.place(0))
    }

    pub fn error(&self, message: impl Into<String>, hint: impl Into<String>) -> Error {
        Error::new(self.place(0), message, hint)
    }

    /// An error at a token of this text's parse.
    pub fn error_at(&self, span: Span, message: impl Into<String>, hint: impl Into<String>) -> Error {
        Error::new(self.start(span), message, hint)
    }

    /// Parses the text as Rust syntax.
    pub fn parse<P: Parser>(&self, parser: P) -> Result<P::Output, Error> {
        let tokens: TokenStream = self.text.parse().map_err(|error: LexError| {
            self.error_at(error.span(), "syntax error: a stray bracket, quote or symbol", "check that brackets pair up")
        })?;
        parser.parse2(tokens).map_err(|error| {
            let range = error.span().byte_range();
            let offset = if range.end == 0 { self.text.len() } else { range.start };
            // The parser's list of every token that may start an expression or a pattern helps nobody.
            let message = error.to_string();
            let message = if message.contains("expected one of") { "this is not expected here" } else { &message };
            Error::new(self.place(offset), format!("syntax error: {message}"), "templates and formulas use Rust syntax")
        })
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

#[derive(Clone, Debug)]
pub struct Error {
    place: Place,
    message: String,
    hint: String,
    entry: String,
    other: Option<Box<str>>,
}

impl Error {
    pub fn new(place: Place, message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { place, message: message.into(), hint: hint.into(), entry: String::new(), other: None }
    }

    /// Names the table entry that has the mistake, unless one further in is named already.
    pub fn within(self, entry: &str) -> Self {
        if self.entry.is_empty() { Self { entry: entry.to_owned(), ..self } } else { self }
    }

    /// Names the other party of a conflict.
    pub fn against(self, sources: &Sources, other: &str, place: Place) -> Self {
        Self { other: Some(format!("{other} at {}", sources.line(place)).into()), ..self }
    }
}

/// A hint for a name that is not among `known`.
pub fn suggest<S: AsRef<str>>(name: &str, known: impl IntoIterator<Item = S>, otherwise: &str) -> String {
    let scored = known.into_iter().map(|known| (strsim::damerau_levenshtein(name, known.as_ref()), known));
    match scored.min_by(|a, b| (a.0, a.1.as_ref()).cmp(&(b.0, b.1.as_ref()))) {
        Some((distance, nearest)) if distance <= name.len() / 3 => format!("did you mean `{}`?", nearest.as_ref()),
        _ => otherwise.to_owned(),
    }
}

/// `1 operand`, `2 operands`
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Collects errors, so that one build shows them all.
#[derive(Default)]
pub struct Errors(Vec<Error>);

impl Errors {
    /// Keeps the error of `result`, if any, as one of the table entry called `entry`.
    pub fn take<T>(&mut self, entry: &str, result: Result<T, Error>) -> Option<T> {
        result.map_err(|error| self.0.push(error.within(entry))).ok()
    }

    pub fn check(&mut self, sources: &Sources) -> Result<(), Report> {
        self.0.sort_by_key(|error| error.place);
        // Each case of a family repeats the family's mistake, and each caller a helper's.
        self.0.dedup_by(|next, kept| next.place == kept.place && (next.entry != kept.entry || next.hint == kept.hint));
        if self.0.is_empty() { Ok(()) } else { Err(Report(self.0.iter().map(|e| sources.render(e)).collect())) }
    }
}

/// Everything wrong with a set of tables: one message each, starting `file:line:column`.
#[derive(Debug)]
pub struct Report(pub Vec<String>);

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|message| writeln!(f, "error: {message}\n"))
    }
}

impl std::error::Error for Report {}
