//! The state of one template being compiled, and its statements: `let`, assignment and `for`.

use std::collections::BTreeMap;

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::spanned::Spanned;
use syn::{Expr, Pat, Stmt};

use super::Uses;
use super::library::{Library, parse_type};
use super::machine::STATE;
use crate::model::{Model, camel};
use crate::source::{Error, Place, Text, suggest};
use crate::types::{Kind, Type, U32, UNIT};

/// How many trips all the loops of one template may make. Each becomes code of its own.
const MAX_TRIPS: i128 = 1024;

/// A number known while the tables are compiled.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Known {
    Int(i128),
    Float(f64),
}

/// A template's value: Rust code that is free to repeat, and its type.
#[derive(Clone)]
pub struct Val {
    pub code: TokenStream,
    pub ty: Type,
    pub known: Option<Known>,
    /// Where a literal is written. Its type, and so whether it fits, is only found out where it is used.
    pub written: Option<Place>,
}

impl Val {
    pub fn new(code: TokenStream, ty: Type) -> Self {
        Self { code, ty, known: None, written: None }
    }

    pub fn literal(known: Known) -> Self {
        Self { known: Some(known), ..Self::new(TokenStream::new(), Type::Literal) }
    }

    pub fn unit() -> Self {
        Self::new(quote!(()), UNIT)
    }

    pub fn truth(value: bool) -> Self {
        let code = if value { quote!(Value::TRUE) } else { quote!(Value::FALSE) };
        Self { known: Some(Known::Int(value.into())), ..Self::new(code, Type::Bool) }
    }
}

pub struct Variable {
    pub name: String,
    pub value: Val,
    pub assignable: bool,
    pub assigned: bool,
    /// Whether its first value was read.
    pub read: bool,
    /// How many run-time `if`s stand around its definition.
    depth: usize,
}

pub struct Body<'a> {
    pub text: &'a Text,
    pub model: &'a Model,
    pub library: &'a Library,
    pub statements: Vec<TokenStream>,
    pub uses: Uses,
    /// Innermost last. A row's operands come first, in order.
    pub variables: Vec<Variable>,
    pub operands: usize,
    /// The operation that `ptx(...)` calls, and whether anything did.
    pub ptx: Option<(usize, bool)>,
    pub depth: usize,
    /// Where the template first reads and first writes each group of state, itself or by a call.
    pub first_reads: BTreeMap<&'static str, Place>,
    pub first_writes: BTreeMap<&'static str, Place>,
    temporaries: usize,
    trips: i128,
}

impl<'a> Body<'a> {
    pub fn new(text: &'a Text, model: &'a Model, library: &'a Library) -> Self {
        Self {
            text,
            model,
            library,
            statements: Vec::new(),
            uses: Uses::default(),
            variables: Vec::new(),
            operands: 0,
            ptx: None,
            depth: 0,
            first_reads: BTreeMap::new(),
            first_writes: BTreeMap::new(),
            temporaries: 0,
            trips: 0,
        }
    }

    /// Blames the token at `at` for any state that the template has only now begun to use.
    pub fn note_uses(&mut self, at: Span) {
        let place = self.text.start(at);
        for (groups, first) in [(&self.uses.reads, &mut self.first_reads), (&self.uses.writes, &mut self.first_writes)]
        {
            for group in groups {
                first.entry(group).or_insert(place);
            }
        }
    }

    pub fn error(&self, at: Span, message: impl Into<String>, hint: impl Into<String>) -> Error {
        self.text.error_at(at, message, hint)
    }

    pub fn define(&mut self, name: &str, value: Val) -> &mut Variable {
        let (name, depth) = (name.to_owned(), self.depth);
        self.variables.push_mut(Variable { name, value, assignable: false, assigned: false, read: false, depth })
    }

    pub fn temporary(&mut self) -> syn::Ident {
        self.temporaries += 1;
        format_ident!("t{}", self.temporaries)
    }

    /// Runs `code` once, here.
    pub fn bind(&mut self, code: &TokenStream, ty: Type) -> Val {
        let name = self.temporary();
        self.statements.push(quote!(let #name = #code;));
        Val::new(name.to_token_stream(), ty)
    }

    /// Checks that `value` has type `ty`, giving a literal that type.
    pub fn coerce(&mut self, value: Val, ty: &Type, at: Span) -> Result<Val, Error> {
        let bits = match (&value.ty, value.known, ty) {
            _ if value.ty == *ty => return Ok(value),
            (Type::Literal, Some(Known::Float(x)), Type::Number(Kind::Float, 64)) => x.to_bits(),
            (Type::Literal, Some(Known::Float(x)), Type::Number(Kind::Float, 32)) => (x as f32).to_bits().into(),
            (Type::Literal, Some(Known::Float(x)), Type::Number(Kind::Float, 16)) => {
                half::f16::from_f64(x).to_bits().into()
            }
            (Type::Literal, Some(Known::Int(x)), &Type::Number(kind, bits)) if kind != Kind::Float => {
                if !(-(1 << (bits - 1))..1 << bits).contains(&x) {
                    let place = value.written.unwrap_or_else(|| self.text.start(at));
                    return Err(Error::new(place, format!("{x:#x} does not fit in `{ty}`"), "widen the other operand"));
                }
                x as u64 & (u64::MAX >> (64 - bits))
            }
            _ => return Err(self.mismatch(ty, &value.ty, at)),
        };
        let storage = ty.storage();
        Ok(Val { known: value.known, ..self.bind(&quote!(cx.constant(#storage, #bits)), ty.clone()) })
    }

    pub fn mismatch(&self, expected: &Type, found: &Type, at: Span) -> Error {
        let hint = match (expected, found) {
            (Type::Bool, _) => "compare it: `x != 0`, or write `true` or `false`".to_owned(),
            (Type::Register, _) => "name one of the row's operands".to_owned(),
            (Type::Number(Kind::Float, _), Type::Literal) => "a float is written `1.0`".to_owned(),
            (Type::Number(..), Type::Bool) => "`x as u32` gives 1 or 0".to_owned(),
            (Type::Number(..), Type::Number(..)) => {
                format!("`x as {0}` converts a value, and `x.{0}()` keeps its bits", expected.concrete())
            }
            _ if *found == UNIT => "an assignment has no value, nor has a block that ends in `;`".to_owned(),
            _ => "nothing is converted unless the template says so".to_owned(),
        };
        self.error(at, format!("expected `{expected}`, found `{found}`"), hint)
    }

    /// Gives a literal the type that is expected of it, or else `u32` or `f32`.
    pub fn settle(&mut self, value: Val, expected: Option<&Type>, at: Span) -> Result<Val, Error> {
        match (&value.ty, value.known) {
            (Type::Literal, Some(Known::Float(_))) => {
                self.coerce(value, expected.unwrap_or(&Type::Number(Kind::Float, 32)), at)
            }
            (Type::Literal, _) => self.coerce(value, expected.unwrap_or(&U32), at),
            _ => Ok(value),
        }
    }

    pub fn typed(&mut self, expr: &Expr, ty: &Type) -> Result<Val, Error> {
        let value = self.expr(expr, Some(ty))?;
        self.coerce(value, ty, expr.span())
    }

    /// An integer that must be known now.
    pub fn count(&mut self, expr: &Expr) -> Result<i128, Error> {
        match self.expr(expr, None)?.known {
            Some(Known::Int(count)) => Ok(count),
            _ => Err(self.error(expr.span(), "expected a constant", "use literals and loop variables here")),
        }
    }

    pub fn name(&mut self, name: &str, at: Span) -> Result<Val, Error> {
        if let Some(variable) = self.variables.iter_mut().rev().find(|variable| variable.name == name) {
            variable.read |= !variable.assigned;
            return Ok(variable.value.clone());
        }
        if let Some((_, ty, group)) = STATE.iter().find(|state| state.0 == name) {
            self.uses.machine = true;
            self.uses.reads.insert(group);
            self.note_uses(at);
            let state = camel(name);
            return Ok(self.bind(&quote!(cx.state(State::#state)), Type::parse(ty).unwrap_or(U32)));
        }
        if let Some((known, ty)) = self.library.constants.get(name) {
            return self.coerce(Val::literal(*known), ty, at);
        }
        let variables = self.variables.iter().map(|variable| variable.name.as_str());
        let known = variables.chain(STATE.iter().map(|s| s.0)).chain(self.library.constants.keys().map(String::as_str));
        let otherwise = if self.operands > 0 {
            "list it in `operands`, or define it with `let`"
        } else {
            "define it with `let` or `const`"
        };
        let hint = suggest(name, known, otherwise);
        Err(self.error(at, format!("unknown name `{name}`"), hint))
    }

    /// Compiles statements in a scope of their own. The last gives the value.
    pub fn block(&mut self, statements: &[Stmt], expected: Option<&Type>) -> Result<Val, Error> {
        let outer = self.variables.len();
        let value = self.statements(statements, expected);
        self.variables.truncate(outer);
        value
    }

    pub fn statements(&mut self, statements: &[Stmt], expected: Option<&Type>) -> Result<Val, Error> {
        let mut last = Val::unit();
        for (index, statement) in statements.iter().enumerate() {
            match statement {
                Stmt::Local(syn::Local { pat, init: Some(init @ syn::LocalInit { diverge: None, .. }), .. }) => {
                    let (pat, value) = match pat {
                        Pat::Type(typed) => (&*typed.pat, self.typed(&init.expr, &parse_type(self.text, &typed.ty)?)?),
                        _ => (pat, self.expr(&init.expr, None)?),
                    };
                    self.pattern(pat, value)?;
                }
                Stmt::Expr(expr, None) if index + 1 == statements.len() => last = self.expr(expr, expected)?,
                Stmt::Expr(expr, _) => drop(self.expr(expr, None)?),
                _ => return Err(self.unsupported(statement.span())),
            }
        }
        Ok(last)
    }

    fn pattern(&mut self, pat: &Pat, value: Val) -> Result<(), Error> {
        match (pat, value.ty.clone()) {
            (Pat::Wild(_), _) => {}
            (Pat::Ident(name), _) if name.mutability.is_some() => {
                let value = self.settle(value, None, pat.span())?;
                self.define(&name.ident.to_string(), value).assignable = true;
            }
            (Pat::Ident(name), _) => drop(self.define(&name.ident.to_string(), value)),
            (Pat::Tuple(tuple), Type::Tuple(types)) if tuple.elems.len() == types.len() => {
                for (index, (pat, ty)) in tuple.elems.iter().zip(types).enumerate() {
                    let (code, index) = (&value.code, syn::Index::from(index));
                    self.pattern(pat, Val::new(quote!(#code.#index), ty))?;
                }
            }
            (_, ty) => {
                return Err(self.error(pat.span(), format!("this does not bind a `{ty}`"), "bind a name or a tuple"));
            }
        }
        Ok(())
    }

    pub fn assign(&mut self, target: &Expr, value: &Expr) -> Result<Val, Error> {
        let (place, index) = match target {
            Expr::Index(indexed) => (&*indexed.expr, Some(&*indexed.index)),
            _ => (target, None),
        };
        let (name, at) = (place.to_token_stream().to_string(), place.span());
        let found = self.variables.iter().rposition(|variable| variable.name == name);
        if found.map_or(0, |found| self.variables[found].depth) < self.depth {
            let hint = format!("write `{name} = if ... {{ ... }} else {{ ... }}`");
            return Err(self.error(at, format!("`{name}` is assigned inside an `if`"), hint));
        }
        let Some(found) = found else {
            index.map(|index| self.element(place, index)).transpose()?;
            return self.assign_state(&name, value, at);
        };
        if !self.variables[found].assignable {
            let hint = "only destination operands and `let mut` variables can be assigned";
            return Err(self.error(at, format!("`{name}` cannot be assigned"), hint));
        }
        let ty = self.variables[found].value.ty.clone();
        let new = if let Some(index) = index {
            let (words, index) = self.element(place, index)?;
            let word = self.typed(value, &U32)?.code;
            self.bind(&quote!({ let mut words = #words; words[#index] = #word; words }), ty)
        } else {
            self.typed(value, &ty)?
        };
        let variable = &mut self.variables[found];
        (variable.value, variable.assigned) = (Val { known: None, ..new }, true);
        Ok(Val::unit())
    }

    fn assign_state(&mut self, name: &str, value: &Expr, at: Span) -> Result<Val, Error> {
        let Some((.., group)) = STATE.iter().find(|state| state.0 == name && !["scc", "exec"].contains(&state.2))
        else {
            self.name(name, at)?;
            let hint = if self.library.constants.contains_key(name) {
                "it is a constant"
            } else {
                "SCC and EXEC get their new values from the row's `scc` and `exec`, as in `scc: Sets(\"d != 0\")`"
            };
            return Err(self.error(at, format!("`{name}` cannot be assigned"), hint));
        };
        let (state, value) = (camel(name), self.typed(value, &U32)?.code);
        self.uses.machine = true;
        self.uses.writes.insert(group);
        self.note_uses(at);
        self.statements.push(quote!({ let value = #value; cx.set_state(State::#state, value) }));
        Ok(Val::unit())
    }

    /// Checks `array[index]`, and gives the array's code and the index.
    pub fn element(&mut self, array: &Expr, index: &Expr) -> Result<(TokenStream, usize), Error> {
        let (words, at) = (self.expr(array, None)?, self.count(index)?);
        match words.ty {
            Type::Words(count) if (0..count.into()).contains(&at) => Ok((words.code, at as usize)),
            ty => Err(self.error(index.span(), format!("a `{ty}` has no word {at}"), "index a `[u32; N]` below N")),
        }
    }

    pub fn unroll(&mut self, each: &syn::ExprForLoop) -> Result<Val, Error> {
        let Expr::Range(syn::ExprRange {
            start: Some(start),
            end: Some(end),
            limits: syn::RangeLimits::HalfOpen(_),
            ..
        }) = &*each.expr
        else {
            return Err(self.error(each.expr.span(), "expected a range", "write `for i in 0..4`"));
        };
        let range = self.count(start)?..self.count(end)?;
        self.trips = self.trips.saturating_add(range.end.saturating_sub(range.start).max(0));
        if self.trips > MAX_TRIPS {
            let message = format!("the template's loops make over {MAX_TRIPS} trips");
            return Err(self.error(each.expr.span(), message, "loops are unrolled, so each trip is code of its own"));
        }
        for index in range {
            let outer = self.variables.len();
            self.pattern(&each.pat, Val::literal(Known::Int(index)))?;
            self.statements(&each.body.stmts, None)?;
            self.variables.truncate(outer);
        }
        Ok(Val::unit())
    }

    pub fn unsupported(&self, at: Span) -> Error {
        let hint = "templates have `let`, assignment, `if`, `for` over a constant range, operators, `as` and calls";
        self.error(at, "this cannot stand in a template", hint)
    }
}
