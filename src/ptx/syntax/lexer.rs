//! Takes PTX text and gives tokens, one ahead, with the small steps that both parsers share.

use super::{Body, Number, SyntaxError};

pub(super) type Parsed<T> = Result<T, SyntaxError>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Token<'a> {
    /// A name or an opcode, with any dots inside it.
    Word(&'a str),
    /// `.name`, without the dot.
    Directive(&'a str),
    Number(&'a str),
    String,
    Punct(u8),
    End,
}

pub(super) struct Lexer<'a> {
    text: &'a str,
    /// The end of the current token.
    at: usize,
    pub token: Token<'a>,
    pub line: u32,
}

fn in_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$')
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a str, start: Body) -> Self {
        let mut lexer = Self { text, at: start.offset, token: Token::End, line: start.line };
        lexer.advance();
        lexer
    }

    fn byte(&self, ahead: usize) -> u8 {
        self.text.as_bytes().get(self.at + ahead).copied().unwrap_or(0)
    }

    /// Moves past the next `end`, or to the end of the text.
    fn skip_past(&mut self, end: &str) {
        let rest = &self.text[self.at..];
        let length = rest.find(end).map_or(rest.len(), |at| at + end.len());
        self.line += rest[..length].bytes().filter(|&byte| byte == b'\n').count() as u32;
        self.at += length;
    }

    fn skip_blanks(&mut self) {
        loop {
            match self.byte(0) {
                b' ' | b'\t' | b'\r' => self.at += 1,
                b'\n' => (self.at, self.line) = (self.at + 1, self.line + 1),
                b'/' if self.byte(1) == b'/' => self.skip_past("\n"),
                b'/' if self.byte(1) == b'*' => {
                    self.at += 2;
                    self.skip_past("*/");
                }
                _ => return,
            }
        }
    }

    /// Takes the rest of a name that began at `start`.
    fn name_from(&mut self, start: usize, dots: bool) -> &'a str {
        loop {
            match self.byte(0) {
                b':' if self.byte(1) == b':' => self.at += 2,
                byte if in_name(byte) || (dots && byte == b'.') => self.at += 1,
                _ => return &self.text[start..self.at],
            }
        }
    }

    /// Gives the current token and reads the next.
    pub fn advance(&mut self) -> Token<'a> {
        let previous = self.token;
        self.skip_blanks();
        let (start, first) = (self.at, self.byte(0));
        let Some(character) = self.text[start..].chars().next() else {
            self.token = Token::End;
            return previous;
        };
        self.at += character.len_utf8();
        self.token = match first {
            b'0'..=b'9' => {
                let digits = self.name_from(start, true);
                let decimal = digits.strip_suffix(['e', 'E']).is_some_and(|rest| rest.parse::<f64>().is_ok());
                if decimal && matches!(self.byte(0), b'+' | b'-') {
                    self.at += 1;
                }
                Token::Number(self.name_from(start, true))
            }
            b'.' => Token::Directive(self.name_from(start + 1, false)),
            b'"' => {
                self.skip_past("\"");
                Token::String
            }
            _ if first == b'%' || in_name(first) => Token::Word(self.name_from(start, true)),
            _ => Token::Punct(first),
        };
        previous
    }

    /// Steps over the block whose brace is the current token, without making tokens of it.
    pub fn skip_block(&mut self) -> Parsed<Body> {
        if self.token != Token::Punct(b'{') {
            return self.unexpected("`{`");
        }
        let body = Body { offset: self.at - 1, line: self.line };
        let mut depth = 1;
        while depth > 0 {
            let rest = &self.text.as_bytes()[self.at..];
            let Some(next) = rest.iter().position(|byte| matches!(byte, b'{' | b'}' | b'\n' | b'/' | b'"')) else {
                return Err(SyntaxError { line: body.line, message: "this brace is never closed".into() });
            };
            self.at += next + 1;
            match (rest[next], self.byte(0)) {
                (b'{', _) => depth += 1,
                (b'}', _) => depth -= 1,
                (b'\n', _) => self.line += 1,
                (b'"', _) => self.skip_past("\""),
                (_, b'/' | b'*') => {
                    self.at -= 1;
                    self.skip_blanks();
                }
                _ => {}
            }
        }
        self.advance();
        Ok(body)
    }

    /// Steps over a directive that ends with its line.
    pub fn skip_line(&mut self) {
        let line = self.line;
        while self.line == line && self.token != Token::End {
            self.advance();
        }
    }

    /// Steps over everything up to and including `end`.
    pub fn skip_through(&mut self, end: u8) -> Parsed<()> {
        while self.token != Token::Punct(end) && self.token != Token::End {
            self.advance();
        }
        self.expect(end)
    }

    pub fn error<T>(&self, message: impl Into<String>) -> Parsed<T> {
        Err(SyntaxError { line: self.line, message: message.into() })
    }

    pub fn unexpected<T>(&self, wanted: &str) -> Parsed<T> {
        let found = match self.token {
            Token::Word(text) | Token::Number(text) => format!("`{text}`"),
            Token::Directive(text) => format!("`.{text}`"),
            Token::Punct(byte) => format!("`{}`", byte.escape_ascii()),
            Token::String => "a string".into(),
            Token::End => "the end of the text".into(),
        };
        self.error(format!("expected {wanted}, found {found}"))
    }

    pub fn eat_token(&mut self, token: Token<'_>) -> bool {
        let found = self.token == token;
        if found {
            self.advance();
        }
        found
    }

    pub fn eat(&mut self, punct: u8) -> bool {
        self.eat_token(Token::Punct(punct))
    }

    pub fn expect(&mut self, punct: u8) -> Parsed<()> {
        if self.eat(punct) { Ok(()) } else { self.unexpected(&format!("`{}`", char::from(punct))) }
    }

    pub fn word(&mut self) -> Parsed<&'a str> {
        let Token::Word(word) = self.token else { return self.unexpected("a name") };
        self.advance();
        Ok(word)
    }

    /// Items separated by commas, up to and including `close`.
    pub fn list<T>(&mut self, close: u8, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(close) {
            if !items.is_empty() && !self.eat(b',') {
                return self.unexpected(&format!("`,` or `{}`", char::from(close)));
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// A literal, with its sign.
    pub fn number(&mut self) -> Parsed<Number> {
        let negative = self.eat(b'-');
        let Token::Number(text) = self.token else { return self.unexpected("a number") };
        let Some(number) = literal(text) else { return self.error(format!("`{text}` is not a valid number")) };
        self.advance();
        Ok(match number {
            _ if !negative => number,
            Number::Int(value) => Number::Int(value.wrapping_neg()),
            Number::F32(bits) => Number::F32(bits ^ 1 << 31),
            Number::F64(bits) => Number::F64(bits ^ 1 << 63),
        })
    }

    pub fn integer(&mut self) -> Parsed<u64> {
        match self.number()? {
            Number::Int(value) => Ok(value),
            _ => self.error("expected an integer"),
        }
    }

    pub fn count(&mut self) -> Parsed<u32> {
        u32::try_from(self.integer()?).or_else(|_| self.error("the number is out of range"))
    }

    /// The `+4`, `+-4` or `-4` after a name, or 0.
    pub fn offset(&mut self) -> Parsed<u64> {
        if self.eat(b'+') || self.token == Token::Punct(b'-') { self.integer() } else { Ok(0) }
    }
}

fn literal(text: &str) -> Option<Number> {
    let integer = |digits: &str, radix| u64::from_str_radix(digits.trim_end_matches('U'), radix).ok().map(Number::Int);
    match text.as_bytes() {
        [b'0', b'x' | b'X', ..] => integer(&text[2..], 16),
        [b'0', b'b' | b'B', ..] => integer(&text[2..], 2),
        [b'0', b'f' | b'F', ..] if text.len() == 10 => u32::from_str_radix(&text[2..], 16).ok().map(Number::F32),
        [b'0', b'd' | b'D', ..] if text.len() == 18 => u64::from_str_radix(&text[2..], 16).ok().map(Number::F64),
        _ if text.contains(['.', 'e', 'E']) => text.parse().ok().map(|value: f64| Number::F64(value.to_bits())),
        [b'0', ..] => integer(text, 8),
        _ => integer(text, 10),
    }
}
