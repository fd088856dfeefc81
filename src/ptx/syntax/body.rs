//! Takes the place of a function's body and gives its statements, with nested scopes as brackets in one flat list.

use super::lexer::{Lexer, Parsed, Token};
use super::outline::declaration;
use super::{Body, Instruction, Operand, Statement};

pub(crate) fn statements(text: &str, body: Body) -> Parsed<Vec<Statement<'_>>> {
    let lexer = &mut Lexer::new(text, body);
    lexer.expect(b'{')?;
    let mut statements = vec![Statement::Open];
    let mut depth = 1;
    while depth > 0 {
        let line = lexer.line;
        match lexer.token {
            Token::Punct(brace @ (b'{' | b'}')) => {
                lexer.advance();
                depth += if brace == b'{' { 1 } else { -1 };
                statements.push(if brace == b'{' { Statement::Open } else { Statement::Close });
            }
            Token::Punct(b';') => drop(lexer.advance()),
            Token::Directive("loc") => lexer.skip_line(),
            Token::Directive("pragma") => lexer.skip_through(b';')?,
            Token::Directive("reg" | "local" | "shared" | "param") => {
                statements.extend(declaration(lexer, false)?.into_iter().map(|v| Statement::Declare(Box::new(v))));
            }
            Token::Punct(b'@') => {
                lexer.advance();
                let guard = if lexer.eat(b'!') { Operand::Not(lexer.word()?) } else { Operand::Name(lexer.word()?) };
                let opcode = lexer.word()?;
                statements.push(instruction(lexer, line, Some(guard), opcode)?);
            }
            Token::Word(name) => {
                lexer.advance();
                if !lexer.eat(b':') {
                    statements.push(instruction(lexer, line, None, name)?);
                } else if lexer.eat_token(Token::Directive("branchtargets")) {
                    statements.push(Statement::BranchTargets { name, labels: lexer.list(b';', Lexer::word)? });
                } else if let Token::Directive("callprototype" | "calltargets") = lexer.token {
                    // A call's arguments are checked against the function that it reaches.
                    lexer.skip_through(b';')?;
                } else {
                    statements.push(Statement::Label { line, name });
                }
            }
            _ => return lexer.unexpected("an instruction, a label or a declaration"),
        }
    }
    Ok(statements)
}

fn instruction<'a>(
    lexer: &mut Lexer<'a>,
    line: u32,
    guard: Option<Operand<'a>>,
    opcode: &'a str,
) -> Parsed<Statement<'a>> {
    let operands = lexer.list(b';', |lexer| {
        if lexer.eat(b'{') {
            lexer.list(b'}', scalar).map(Operand::Vector)
        } else if lexer.eat(b'(') {
            lexer.list(b')', scalar).map(Operand::List)
        } else if lexer.eat(b'[') {
            let address = match lexer.token {
                Token::Word(_) => Operand::Address(Some(lexer.word()?), lexer.offset()?),
                _ => Operand::Address(None, lexer.integer()?),
            };
            lexer.expect(b']').map(|()| address)
        } else {
            scalar(lexer)
        }
    })?;
    Ok(Statement::Instruction(Instruction { line, guard, opcode, operands }))
}

fn scalar<'a>(lexer: &mut Lexer<'a>) -> Parsed<Operand<'a>> {
    if lexer.eat(b'!') {
        return lexer.word().map(Operand::Not);
    }
    let Token::Word(name) = lexer.token else { return lexer.number().map(Operand::Number) };
    lexer.advance();
    Ok(match lexer.token {
        Token::Punct(b'|') => {
            lexer.advance();
            Operand::Pair(name, lexer.word()?)
        }
        Token::Punct(b'+' | b'-') => Operand::Offset(name, lexer.offset()?),
        _ => Operand::Name(name),
    })
}
