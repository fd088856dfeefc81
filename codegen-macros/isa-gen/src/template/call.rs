//! Calls: picking among overloads, checking arguments, and the Rust that makes the call.

use std::cmp::Reverse;

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::spanned::Spanned;
use syn::{Expr, Lit};

use super::body::{Body, Known, Val};
use super::library::{Callee, Signature};
use super::machine::{Needs, PRIMITIVES};
use crate::model::ptx::Op;
use crate::source::{Error, counted, suggest};
use crate::types::{self, Kind, Type, U32, UNIT};

impl<'a> Body<'a> {
    pub fn named_call(
        &mut self,
        name: &str,
        args: Vec<&Expr>,
        expected: Option<&Type>,
        at: Span,
    ) -> Result<Val, Error> {
        if let ("refuse", [Expr::Lit(syn::ExprLit { lit: Lit::Str(reason), .. })]) = (name, args.as_slice()) {
            self.uses.machine = true;
            return Ok(self.bind(&quote!(cx.refuse(#reason)), UNIT));
        }
        let name = match (name, &mut self.ptx) {
            ("ptx", Some((op, called))) => {
                *called = true;
                self.model.ops[*op].callers[0].as_str()
            }
            ("ptx", None) => {
                return Err(self.error(at, "there is no `ptx` to call", "name it in the row: `ptx: \"add.s32\"`"));
            }
            _ => name,
        };
        let only = if let [only] = self.overloads(name, at)? { Some(only) } else { None };
        let mut values = Vec::new();
        for (index, arg) in args.iter().enumerate() {
            let param = only.and_then(|only| only.params.get(index));
            let value = match param {
                Some(Type::Register) => self.register(arg)?,
                Some(ty) if !ty.is_generic() => self.expr(arg, Some(ty))?,
                _ => self.expr(arg, None)?,
            };
            if let Some(param) = param.filter(|param| !param.accepts(&value.ty)) {
                return Err(self.mismatch(param, &value.ty, arg.span()));
            }
            values.push(value);
        }
        // Literals alone do not choose an overload, but the type wanted of the result may.
        let open = only.is_none() && values.iter().all(|value| value.ty == Type::Literal);
        self.call(name, values, expected.filter(|_| open), at)
    }

    fn register(&mut self, arg: &Expr) -> Result<Val, Error> {
        let name = arg.to_token_stream().to_string();
        match self.variables.iter().rposition(|variable| variable.name == name) {
            Some(index) if index < self.operands => Ok(Val::new(quote!(#index), Type::Register)),
            _ => self.typed(arg, &Type::Register),
        }
    }

    fn overloads(&self, name: &str, at: Span) -> Result<&'a [Signature], Error> {
        self.library.functions.get(name).map(Vec::as_slice).ok_or_else(|| {
            if !name.starts_with(char::is_alphabetic) || name == "as" {
                let hint = format!("give a `Ptx` entry `op: \"{name}\"`, or a helper `#[op = \"{name}\"]`");
                return self.error(at, format!("nothing defines the operator `{name}`"), hint);
            }
            let otherwise =
                "templates call the instructions of isa/ptx, the helpers of isa/helpers and wave primitives";
            self.error(
                at,
                format!("unknown function `{name}`"),
                suggest(name, self.library.functions.keys(), otherwise),
            )
        })
    }

    /// Calls the first overload that takes `args` and, if `result` is given, gives that type.
    pub fn call(&mut self, name: &str, mut args: Vec<Val>, result: Option<&Type>, at: Span) -> Result<Val, Error> {
        let overloads = self.overloads(name, at)?;
        let takes_mode =
            |signature: &Signature| matches!(signature.callee, Callee::Op(op) if self.model.ops[op].takes_mode());
        let arity = |s: &&Signature| s.params.len() == args.len() || takes_mode(s) && s.params.len() + 1 == args.len();
        let found = overloads.iter().filter(arity).find_map(|signature| {
            let generic = instantiate(&signature.params, &args)?;
            result.is_none_or(|result| signature.result.accepts(result)).then_some((signature, generic))
        });
        let Some((signature, generic)) = found else {
            // Those nearest to the call come first.
            let mut nearest: Vec<_> = overloads.iter().collect();
            let fitting = |s: &Signature| s.params.iter().zip(&args).filter(|(ty, arg)| ty.accepts(&arg.ty)).count();
            nearest.sort_by_key(|signature| (!arity(signature), Reverse(fitting(signature))));
            let shown = nearest.iter().take(4).map(|s| format!("`{name}({}) -> {}`", types::list(&s.params), s.result));
            let hint =
                format!("there is {}{}", types::list(shown), if overloads.len() > 4 { ", and more" } else { "" });
            let message = if overloads.iter().any(|signature| arity(&signature)) {
                let result = result.map_or(String::new(), |result| format!(" to give `{result}`"));
                format!("`{name}` does not take ({}){result}", types::list(args.iter().map(|arg| &arg.ty)))
            } else {
                format!("`{name}` takes {}, not {}", counted(overloads[0].params.len(), "argument"), args.len())
            };
            return Err(self.error(at, message, hint));
        };
        let mode = args.split_off(signature.params.len()).pop().map(|mode| self.coerce(mode, &U32, at)).transpose()?;
        let resolve = |ty: &Type| {
            generic.clone().filter(|g| ty.is_generic() && g.bits() == ty.bits()).unwrap_or_else(|| ty.concrete())
        };
        let mut codes = Vec::new();
        for (arg, param) in args.into_iter().zip(&signature.params) {
            codes.push(self.settle(arg, Some(&resolve(param)), at)?.code);
        }
        let code = match signature.callee {
            Callee::Op(op) => self.operation(op, codes, mode.map(|mode| mode.code)),
            Callee::Helper(index) => self.helper(index, &codes, at)?,
            Callee::Primitive(index) => self.primitive(index, &codes),
        };
        self.note_uses(at);
        Ok(self.bind(&code, resolve(&signature.result)))
    }

    fn operation(&mut self, index: usize, mut args: Vec<TokenStream>, mode: Option<TokenStream>) -> TokenStream {
        let op = &self.model.ops[index];
        self.uses.ops.insert(index);
        self.uses.effects |= op.has_effect();
        self.uses.machine |= op.has_effect();
        if op.takes_mode() {
            self.uses.mode |= mode.is_none();
            args.push(mode.unwrap_or_else(|| self.bind(&quote!(cx.mode()), U32).code));
        }
        self.node(op, args)
    }

    /// Builds one node of the IR, which holds several words as a vector.
    fn node(&mut self, op: &Op, mut args: Vec<TokenStream>) -> TokenStream {
        for (arg, _) in args.iter_mut().zip(&op.params).filter(|(_, ty)| matches!(ty, Type::Words(_))) {
            *arg = self.bind(&quote!(cx.vector(&#arg)), UNIT).code;
        }
        let variant = &op.variant;
        let code = match args.split_first() {
            Some((pointer, rest)) if op.params.first() == Some(&Type::Ptr) => {
                quote!(cx.access(Op::#variant, #pointer, &[#(#rest),*]))
            }
            _ => quote!(cx.op(Op::#variant, &[#(#args),*])),
        };
        match op.result {
            Type::Words(count) => {
                let (vector, count) = (self.bind(&code, UNIT).code, count as usize);
                quote!(cx.words::<#count>(#vector))
            }
            Type::Tuple(_) => quote!({ #code; }),
            _ => code,
        }
    }

    fn helper(&mut self, index: usize, args: &[TokenStream], at: Span) -> Result<TokenStream, Error> {
        let helper = &self.library.helpers[index];
        let uses = &self.library.semantics(index, self.model, self.text, at)?.uses;
        self.uses.merge(uses);
        let Some(op) = helper.late else {
            let name = &helper.rust;
            return Ok(quote!(#name(cx, #(#args),*)));
        };
        let mode = uses.mode.then(|| self.bind(&quote!(cx.mode()), U32).code);
        Ok(self.node(&self.model.ops[op], args.iter().cloned().chain(mode).collect()))
    }

    fn primitive(&mut self, index: usize, args: &[TokenStream]) -> TokenStream {
        let (name, .., needs) = PRIMITIVES[index];
        self.uses.machine |= !matches!(needs, Needs::Builder | Needs::Mode);
        self.uses.primitives.insert(name);
        self.uses.mode |= needs == Needs::Mode;
        self.uses.effects |= needs == Needs::Effect;
        self.uses.reads.extend((needs == Needs::Exec).then_some("exec"));
        self.uses.writes.extend((needs == Needs::Registers).then_some("registers"));
        let name = format_ident!("{name}");
        quote!(cx.#name(#(#args),*))
    }
}

/// If `params` take `args`: the type that their generic ones stand for, where an argument decides it.
fn instantiate(params: &[Type], args: &[Val]) -> Option<Option<Type>> {
    let mut generic: Option<Type> = None;
    for (param, arg) in params.iter().zip(args) {
        if !param.accepts(&arg.ty) {
            return None;
        }
        if arg.ty == Type::Literal {
            let float = matches!(arg.known, Some(Known::Float(_)));
            if !matches!(param, Type::Number(Kind::Any, _)) && float != matches!(param, Type::Number(Kind::Float, _)) {
                return None;
            }
        } else if param.is_generic() {
            let first = generic.get_or_insert_with(|| arg.ty.clone());
            if first.bits() == arg.ty.bits() && *first != arg.ty {
                return None;
            }
        }
    }
    Some(generic)
}
