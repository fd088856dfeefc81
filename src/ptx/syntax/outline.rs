//! Takes a module's text and gives what is declared at its top level.

use super::lexer::{Lexer, Parsed, Token};
use super::{Body, Function, Number, Outline, Relocation, Space, Type, Variable};

pub(crate) fn outline(text: &str) -> Parsed<Outline> {
    let lexer = &mut Lexer::new(text, Body { offset: 0, line: 1 });
    let mut module = header(lexer)?;
    while lexer.token != Token::End {
        let external = lexer.token == Token::Directive("extern");
        if let Token::Directive("extern" | "visible" | "weak" | "common") = lexer.token {
            lexer.advance();
        }
        match lexer.token {
            Token::Directive("entry" | "func") => module.functions.push(function(lexer)?),
            Token::Directive("global" | "const" | "shared") => module.variables.extend(declaration(lexer, external)?),
            Token::Directive("file") => lexer.skip_line(),
            Token::Directive("pragma") => lexer.skip_through(b';')?,
            Token::Directive("section") => {
                lexer.advance();
                lexer.advance();
                lexer.skip_block()?;
            }
            _ => return lexer.unexpected("a function or a variable"),
        }
    }
    Ok(module)
}

fn header(lexer: &mut Lexer<'_>) -> Parsed<Outline> {
    let mut module = Outline::default();
    let directive = |lexer: &mut Lexer<'_>, name| {
        if lexer.eat_token(Token::Directive(name)) { Ok(()) } else { lexer.unexpected(&format!("`.{name}`")) }
    };
    directive(lexer, "version")?;
    let version = match lexer.token {
        Token::Number(text) => {
            text.split_once('.').and_then(|(major, minor)| major.parse().ok().zip(minor.parse().ok()))
        }
        _ => None,
    };
    module.version = version.map_or_else(|| lexer.unexpected("a version"), Ok)?;
    lexer.advance();
    directive(lexer, "target")?;
    let sm = match lexer.token {
        Token::Word(name) => name.strip_prefix("sm_").and_then(|sm| sm.trim_end_matches(['a', 'f']).parse().ok()),
        _ => None,
    };
    module.sm = sm.map_or_else(|| lexer.unexpected("a target such as `sm_90`"), Ok)?;
    lexer.advance();
    while lexer.eat(b',') {
        lexer.word()?;
    }
    directive(lexer, "address_size")?;
    if !lexer.eat_token(Token::Number("64")) {
        return lexer.unexpected("an address size of 64");
    }
    Ok(module)
}

fn function(lexer: &mut Lexer<'_>) -> Parsed<Function> {
    let line = lexer.line;
    let entry = lexer.advance() == Token::Directive("entry");
    let results = if entry { Vec::new() } else { parameters(lexer)? };
    let name = lexer.word()?.into();
    let mut function = Function { line, name, entry, results, params: parameters(lexer)?, ..Function::default() };
    while let Token::Directive(directive) = lexer.token {
        match directive {
            "reqntid" => function.reqntid = Some(extents(lexer)?),
            "maxntid" => function.maxntid = Some(extents(lexer)?),
            // These guide register allocation, and do not change what a program computes.
            "maxnreg" | "minnctapersm" | "maxnctapersm" => drop(extents(lexer)?),
            "noreturn" => drop(lexer.advance()),
            "pragma" => lexer.skip_through(b';')?,
            _ => return lexer.error(format!("`.{directive}` is not supported")),
        }
    }
    if !lexer.eat(b';') {
        function.body = Some(lexer.skip_block()?);
    }
    Ok(function)
}

/// The one to three numbers after a directive.
fn extents(lexer: &mut Lexer<'_>) -> Parsed<[u32; 3]> {
    lexer.advance();
    let mut extents = [lexer.count()?, 1, 1];
    for extent in &mut extents[1..] {
        if lexer.eat(b',') {
            *extent = lexer.count()?;
        }
    }
    Ok(extents)
}

fn parameters(lexer: &mut Lexer<'_>) -> Parsed<Vec<Variable>> {
    if !lexer.eat(b'(') {
        return Ok(Vec::new());
    }
    lexer.list(b')', |lexer| {
        if !matches!(lexer.token, Token::Directive("param" | "reg")) {
            return lexer.unexpected("`.param` or `.reg`");
        }
        let element = element(lexer, false)?;
        declarator(lexer, element)
    })
}

/// One or more variables of a type, through the semicolon.
pub(super) fn declaration(lexer: &mut Lexer<'_>, external: bool) -> Parsed<Vec<Variable>> {
    let element = element(lexer, external)?;
    lexer.list(b';', |lexer| declarator(lexer, element.clone()))
}

/// The directives before a name, as a nameless variable of one element.
fn element(lexer: &mut Lexer<'_>, external: bool) -> Parsed<Variable> {
    let line = lexer.line;
    let (mut space, mut ty, mut align, mut lanes, mut pointee) = (None, None, None, 1, false);
    while let Token::Directive(directive) = lexer.token {
        lexer.advance();
        match (directive, Space::named(directive), Type::named(directive)) {
            ("align", ..) => match lexer.count()? {
                bytes if !bytes.is_power_of_two() || bytes > 1 << 20 => return lexer.error("bad alignment"),
                _ if pointee => {}
                bytes => align = Some(bytes),
            },
            // What follows `.ptr` describes the memory pointed to.
            ("ptr", ..) => pointee = true,
            ("v2", ..) if space != Some(Space::Reg) => lanes = 2,
            ("v4", ..) if space != Some(Space::Reg) => lanes = 4,
            ("attribute", ..) => lexer.skip_through(b')')?,
            (_, Some(_), _) if pointee => {}
            (_, Some(named), _) if space.is_none() => space = Some(named),
            (_, _, Some(named)) if ty.is_none() => ty = Some(named),
            _ => return lexer.error(format!("`.{directive}` is not supported in a declaration")),
        }
    }
    let (Some(space), Some(ty)) = (space, ty) else { return lexer.unexpected("a state space and a type") };
    let size = ty.bytes() * lanes;
    let (name, data, relocations) = Default::default();
    Ok(Variable { line, name, space, ty, align: align.unwrap_or(size), size, range: None, external, data, relocations })
}

fn declarator(lexer: &mut Lexer<'_>, mut variable: Variable) -> Parsed<Variable> {
    variable.name = lexer.word()?.into();
    if variable.space == Space::Reg {
        if lexer.eat(b'<') {
            variable.range = Some(lexer.count()?);
            lexer.expect(b'>')?;
        }
        return Ok(variable);
    }
    let mut extents = Vec::new();
    while lexer.eat(b'[') {
        extents.push(if lexer.token == Token::Punct(b']') { 0 } else { lexer.count()? });
        lexer.expect(b']')?;
    }
    if variable.size > variable.ty.bytes() {
        extents.push(variable.size / variable.ty.bytes());
    }
    if extents.iter().skip(1).any(|&extent| extent == 0) {
        return lexer.error("only an array's first length may be left out");
    }
    // The size of the whole, of one row, and so on down to one element.
    let mut sizes = vec![variable.ty.bytes()];
    for extent in extents.into_iter().rev() {
        match sizes[0].checked_mul(extent) {
            Some(size) if sizes.len() < 16 => sizes.insert(0, size),
            _ => return lexer.error("the array is too large"),
        }
    }
    variable.size = sizes[0];
    if lexer.eat(b'=') {
        if !matches!(variable.space, Space::Global | Space::Const) {
            return lexer.error("only `.global` and `.const` variables have initializers");
        }
        initializer(lexer, &mut variable, &sizes, 0)?;
        variable.size = variable.size.max(variable.data.len() as u32);
    }
    Ok(variable)
}

/// Fills the `sizes[0]` bytes at `at`.
fn initializer(lexer: &mut Lexer<'_>, variable: &mut Variable, sizes: &[u32], at: usize) -> Parsed<()> {
    if let [whole, part, ..] = *sizes {
        lexer.expect(b'{')?;
        let mut filled = 0;
        let parts = lexer.list(b'}', |lexer| {
            if filled + part as usize > if whole == 0 { u32::MAX } else { whole } as usize {
                return lexer.error("the initializer is longer than the array");
            }
            filled += part as usize;
            initializer(lexer, variable, &sizes[1..], at + filled - part as usize)
        });
        return parts.map(drop);
    }
    let mut bits = 0;
    if let Token::Word(_) = lexer.token {
        if variable.ty.bits() != 64 {
            return lexer.error("an address needs a 64-bit element");
        }
        variable.relocations.push(relocation(lexer, at, 0)?);
    } else {
        match lexer.number()? {
            Number::Int(mask) if lexer.eat(b'(') => {
                variable.relocations.push(relocation(lexer, at, mask.trailing_zeros().min(56))?);
                lexer.expect(b')')?;
            }
            number => bits = number.bits_as(variable.ty).or_else(|message| lexer.error(message))?,
        }
    }
    variable.data.resize(at, 0);
    variable.data.extend(&bits.to_le_bytes()[..variable.ty.bytes() as usize]);
    Ok(())
}

fn relocation(lexer: &mut Lexer<'_>, at: usize, shift: u32) -> Parsed<Relocation> {
    let mut symbol = lexer.word()?;
    if symbol == "generic" && lexer.eat(b'(') {
        symbol = lexer.word()?;
        lexer.expect(b')')?;
    }
    Ok(Relocation { at, symbol: symbol.into(), addend: lexer.offset()?, shift })
}
