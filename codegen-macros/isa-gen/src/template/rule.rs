//! Rewrite rules, written as match arms: `add_s32(add_s32(x, A), B) => x + (A + B),`.
//!
//! A capital name matches a constant, a name used twice must match the same value, and a commutative operation matches
//! either way round. A guard must come out as constant `true` for the rule to apply.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::parse::ParseStream;
use syn::spanned::Spanned;
use syn::{Arm, Pat};

use super::body::{Body, Val};
use super::library::Library;
use crate::family;
use crate::model::Model;
use crate::schema;
use crate::source::{Error, Errors, Sources, counted, suggest};
use crate::types::{Type, U32};

pub struct Rule {
    /// The operation at the top of the pattern.
    pub op: usize,
    /// Statements that return the replacement if the rule matches `args`.
    pub code: TokenStream,
    /// Its file and line, and its pattern as data, from which a test builds what the rule matches.
    pub place: String,
    pub pattern: TokenStream,
}

pub fn compile(
    sources: &Sources,
    entries: &[schema::Entry<'_>],
    code: &schema::Code<'_>,
    model: &Model,
    library: &Library,
    errors: &mut Errors,
) -> Vec<Rule> {
    let mut rules = Vec::new();
    for (text, arms) in errors.take("", family::code(sources, entries, code, arms)).into_iter().flatten() {
        for arm in &arms {
            let matcher = Matcher { body: Body::new(&text, model, library), tests: Vec::new() };
            rules.extend(
                errors.take("a rewrite rule", matcher.rule(arm, sources.line(text.start(arm.fat_arrow_token.span())))),
            );
        }
    }
    rules
}

fn arms(input: ParseStream<'_>) -> syn::Result<Vec<Arm>> {
    std::iter::from_fn(|| (!input.is_empty()).then(|| input.parse())).collect()
}

struct Matcher<'a> {
    body: Body<'a>,
    /// The heads of nested `if`s and `for`s, outermost first.
    tests: Vec<TokenStream>,
}

impl Matcher<'_> {
    fn rule(mut self, arm: &Arm, place: String) -> Result<Rule, Error> {
        let (pat, guard) =
            if let Pat::Guard(guard) = &arm.pat { (&*guard.pat, Some(&guard.guard)) } else { (&arm.pat, None) };
        let Pat::TupleStruct(root) = pat else {
            return Err(self.body.error(pat.span(), "a rule starts with an operation", "write `add_s32(x, 0) => x`"));
        };
        let (op, pattern) = self.operation(root, None)?;
        if let Some(guard) = guard {
            let test = self.body.typed(guard, &Type::Bool)?.code;
            self.require(&quote!(#test == Value::TRUE));
        }
        let wanted = self.body.model.ops[op].result.concrete();
        let value = self.body.expr(&arm.body, Some(&wanted))?;
        let value = if value.ty.is_scalar() && value.ty.bits() == wanted.bits() {
            value
        } else {
            self.body.coerce(value, &wanted, arm.body.span())?
        };
        if self.body.uses.machine {
            return Err(self.body.error(arm.body.span(), "a rule must be pure", "rules know the IR, not the wave"));
        }
        let (statements, value) = (&self.body.statements, value.code);
        let inner = quote!(#(#statements)* return Some(#value););
        let code = self.tests.iter().rev().fold(inner, |inner, test| quote!(#test { #inner }));
        Ok(Rule { op, code, place, pattern })
    }

    /// Goes on only if `condition` holds, after the statements compiled so far.
    fn require(&mut self, condition: &TokenStream) {
        let statements = std::mem::take(&mut self.body.statements);
        self.tests.push(quote!(#(#statements)* if #condition));
    }

    /// Matches the definition of `value`, or the root's `args` if there is none.
    fn operation(
        &mut self,
        pat: &syn::PatTupleStruct,
        value: Option<&TokenStream>,
    ) -> Result<(usize, TokenStream), Error> {
        let (name, ops) = (pat.path.to_token_stream().to_string(), &self.body.model.ops);
        let index = ops.iter().position(|op| op.callers[0] == name).ok_or_else(|| {
            let hint = suggest(&name, ops.iter().map(|op| &op.callers[0]), "name a PTX instruction or a late helper");
            self.body.error(pat.path.span(), format!("unknown operation `{name}`"), hint)
        })?;
        let op = &ops[index];
        if op.has_effect() || !op.params.iter().chain([&op.result]).all(Type::is_scalar) {
            let hint = "rules match pure operations on numbers and bools";
            return Err(self.body.error(pat.path.span(), format!("a rule cannot match `{name}`"), hint));
        }
        let types: Vec<_> = op.params.iter().map(Type::concrete).chain(op.takes_mode().then_some(U32)).collect();
        if !(op.params.len()..=types.len()).contains(&pat.elems.len()) {
            let message = format!("`{name}` takes {}, not {}", counted(op.params.len(), "operand"), pat.elems.len());
            return Err(self.body.error(pat.span(), message, "match what does not matter with `_`"));
        }
        let names: Vec<_> = types.iter().map(|_| self.body.temporary()).collect();
        let variant = &op.variant;
        self.tests.push(match value {
            Some(value) => quote!(if let Some([#(#names),*]) = cx.operands(#value, Op::#variant)),
            None => quote!(if let &[#(#names),*] = args),
        });
        // The builder keeps a constant on the right.
        if op.is("commutative") && pat.elems.get(1).is_some_and(|pat| !matches_only_constants(pat)) {
            let (a, b) = (&names[0], &names[1]);
            self.tests.push(quote!(for (#a, #b) in [(#a, #b), (#b, #a)]));
        }
        let mut operands = Vec::new();
        for ((pat, name), ty) in pat.elems.iter().zip(&names).zip(types) {
            operands.push(self.pattern(pat, &name.to_token_stream(), ty)?);
        }
        Ok((index, quote!(Pattern::Operation(Op::#variant, &[#(#operands),*]))))
    }

    fn pattern(&mut self, pat: &Pat, value: &TokenStream, ty: Type) -> Result<TokenStream, Error> {
        let equal = match pat {
            Pat::Wild(_) => return Ok(quote!(Pattern::Any)),
            Pat::TupleStruct(inner) => {
                let (op, pattern) = self.operation(inner, Some(value))?;
                let result = &self.body.model.ops[op].result;
                if result.bits() != ty.bits() {
                    return Err(self.body.error(
                        pat.span(),
                        format!("expected `{ty}`, found `{result}`"),
                        "it can never match",
                    ));
                }
                return Ok(pattern);
            }
            Pat::Lit(literal) => {
                let literal = self.body.literal(&literal.lit)?;
                self.body.coerce(literal, &ty, pat.span())?
            }
            Pat::Ident(binding) => match self.body.name(&binding.ident.to_string(), pat.span()) {
                Ok(earlier) => earlier,
                Err(_) => {
                    let (name, mut shape) = (binding.ident.to_string(), quote!(Pattern::Any));
                    if matches_only_constants(pat) {
                        shape = quote!(Pattern::Constant);
                        self.require(&quote!(#value.is_constant()));
                    }
                    self.body.define(&name, Val::new(value.clone(), ty.clone()));
                    if let Some((_, inner)) = &binding.subpat {
                        shape = self.pattern(inner, value, ty)?;
                    }
                    return Ok(quote!(Pattern::Named(#name, &#shape)));
                }
            },
            _ => {
                return Err(self.body.error(
                    pat.span(),
                    "this cannot stand in a pattern",
                    "use operations, names, literals and `_`",
                ));
            }
        };
        let (equal, statements, name) = (equal.code, &self.body.statements, pat.to_token_stream().to_string());
        let shape = if self.body.variables.iter().any(|variable| variable.name == name) {
            quote!(Pattern::Again(#name))
        } else {
            quote!(Pattern::Exactly(|cx| { #(#statements)* #equal }))
        };
        self.require(&quote!(#value == #equal));
        Ok(shape)
    }
}

fn matches_only_constants(pat: &Pat) -> bool {
    match pat {
        Pat::Ident(binding) => binding.ident.to_string().starts_with(char::is_uppercase),
        _ => matches!(pat, Pat::Lit(_)),
    }
}
