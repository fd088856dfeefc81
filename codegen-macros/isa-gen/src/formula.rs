//! Formulas: plain integer expressions over an instruction's fields, or over the constant operands of a PTX
//! instruction. They run in the translator itself, unlike templates, which become PTX. Zero is false.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote};
use syn::parse::Parse;
use syn::spanned::Spanned;
use syn::{BinOp, Expr, Lit, Stmt, UnOp};

use crate::source::{Error, Text, suggest};
use crate::types::list;

/// The names that a formula may use, each with the Rust that gives its value.
pub type Variables = Vec<(String, TokenStream)>;

/// The methods of the runtime's `Formula` trait, with their arities.
const METHODS: [(&str, usize); 8] =
    [("bit", 1), ("bits", 2), ("signed", 1), ("min", 1), ("max", 1), ("ones", 0), ("length", 0), ("reversed", 1)];

/// Compiles to a Rust expression of type `int`.
pub fn compile(text: &Text, variables: &Variables, int: &TokenStream) -> Result<TokenStream, Error> {
    Compiler { text, variables, int }.expr(&text.parse(Expr::parse)?)
}

/// Compiles to a Rust `bool` that says whether it is not zero.
pub fn condition(text: &Text, variables: &Variables) -> Result<TokenStream, Error> {
    Compiler { text, variables, int: &quote!(i64) }.test(&text.parse(Expr::parse)?)
}

/// The value of a sum of products of literals, such as an opcode number in a family.
pub fn constant(text: &Text) -> Result<u32, Error> {
    fn eval(expr: &Expr) -> Option<u32> {
        match expr {
            Expr::Lit(syn::ExprLit { lit: Lit::Int(int), .. }) => int.base10_parse().ok(),
            Expr::Paren(inner) => eval(&inner.expr),
            Expr::Binary(binary) => match binary.op {
                BinOp::Add(_) => eval(&binary.left)?.checked_add(eval(&binary.right)?),
                BinOp::Sub(_) => eval(&binary.left)?.checked_sub(eval(&binary.right)?),
                BinOp::Mul(_) => eval(&binary.left)?.checked_mul(eval(&binary.right)?),
                _ => None,
            },
            _ => None,
        }
    }
    eval(&text.parse(Expr::parse)?)
        .ok_or_else(|| text.error(format!("`{text}` is not a number"), "use literals with `+`, `-` and `*`"))
}

fn is_test(expr: &Expr) -> bool {
    use BinOp::{And, Eq, Ge, Gt, Le, Lt, Ne, Or};
    match expr {
        Expr::Unary(unary) => matches!(unary.op, UnOp::Not(_)),
        Expr::Binary(binary) => matches!(binary.op, And(_) | Or(_) | Eq(_) | Ne(_) | Lt(_) | Le(_) | Gt(_) | Ge(_)),
        _ => false,
    }
}

struct Compiler<'a> {
    text: &'a Text,
    variables: &'a Variables,
    int: &'a TokenStream,
}

impl Compiler<'_> {
    fn expr(&self, expr: &Expr) -> Result<TokenStream, Error> {
        let int = self.int;
        Ok(match expr {
            Expr::Lit(syn::ExprLit { lit: Lit::Int(value), .. }) => {
                let value: u64 = value.base10_parse().map_err(|_| self.unsupported(expr))?;
                syn::LitInt::new(&format!("{value}{int}"), Span::call_site()).to_token_stream()
            }
            Expr::Lit(syn::ExprLit { lit: Lit::Bool(value), .. }) => quote!((#value as #int)),
            Expr::Paren(inner) => self.expr(&inner.expr)?,
            Expr::Path(path) => {
                let name = path.to_token_stream().to_string();
                let found = self.variables.iter().rev().find(|variable| variable.0 == name).ok_or_else(|| {
                    let known = self.variables.iter().map(|variable| &variable.0);
                    let hint = suggest(&name, known.clone(), &format!("this formula sees {}", list(known)));
                    self.text.error_at(expr.span(), format!("unknown name `{name}`"), hint)
                })?;
                found.1.clone()
            }
            _ if is_test(expr) => {
                let test = self.test(expr)?;
                quote!((#test as #int))
            }
            Expr::Unary(syn::ExprUnary { op: UnOp::Neg(_), expr, .. }) => {
                let value = self.expr(expr)?;
                quote!((-#value))
            }
            Expr::Binary(binary) => {
                let (left, op, right) = (self.expr(&binary.left)?, binary.op, self.expr(&binary.right)?);
                match op {
                    BinOp::Mul(_) => quote!(#left.wrapping_mul(#right)),
                    _ if op.to_token_stream().to_string().ends_with('=') => return Err(self.unsupported(&op)),
                    _ => quote!((#left #op #right)),
                }
            }
            Expr::If(choice) => {
                let (_, otherwise) = choice.else_branch.as_ref().ok_or_else(|| self.unsupported(expr))?;
                let (test, then) = (self.test(&choice.cond)?, self.block(&choice.then_branch)?);
                let otherwise = self.expr(otherwise)?;
                quote!((if #test { #then } else { #otherwise }))
            }
            Expr::Block(block) => self.block(&block.block)?,
            Expr::MethodCall(call) if METHODS.iter().any(|m| call.method == m.0 && call.args.len() == m.1) => {
                let (receiver, method) = (self.expr(&call.receiver)?, &call.method);
                let args = call.args.iter().map(|arg| self.expr(arg)).collect::<Result<Vec<_>, _>>()?;
                quote!(#receiver.#method(#(#args),*))
            }
            Expr::MethodCall(call) => return Err(self.unsupported(&call.method)),
            _ => return Err(self.unsupported(expr)),
        })
    }

    /// Whether `expr` is not zero, as a Rust `bool`.
    fn test(&self, expr: &Expr) -> Result<TokenStream, Error> {
        Ok(match expr {
            Expr::Paren(inner) => self.test(&inner.expr)?,
            Expr::Unary(unary) if is_test(expr) => {
                let test = self.test(&unary.expr)?;
                quote!((!#test))
            }
            Expr::Binary(syn::ExprBinary { left, op, right, .. }) if is_test(expr) => {
                let side = if matches!(op, BinOp::And(_) | BinOp::Or(_)) { Self::test } else { Self::expr };
                let (left, right) = (side(self, left)?, side(self, right)?);
                quote!((#left #op #right))
            }
            _ => {
                let value = self.expr(expr)?;
                quote!((#value != 0))
            }
        })
    }

    fn block(&self, block: &syn::Block) -> Result<TokenStream, Error> {
        match block.stmts.as_slice() {
            [Stmt::Expr(expr, None)] => self.expr(expr),
            _ => Err(self.unsupported(block)),
        }
    }

    fn unsupported(&self, at: &impl Spanned) -> Error {
        let methods = list(METHODS.iter().map(|method| method.0));
        let hint = format!("a formula has integers, operators, `if` with `else`, and the methods {methods}");
        self.text.error_at(at.span(), "this cannot stand in a formula", hint)
    }
}
