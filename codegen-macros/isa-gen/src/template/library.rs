//! Everything that a template can call or name: operations, primitives, and the tables' helpers and constants.

use std::cell::{Cell, OnceCell};
use std::collections::HashMap;

use proc_macro2::Span;
use quote::{ToTokens, format_ident, quote};
use syn::parse::Parse;
use syn::spanned::Spanned;
use syn::{FnArg, Item, ReturnType};

use super::Semantics;
use super::body::{Body, Known, Val};
use super::machine::PRIMITIVES;
use crate::family;
use crate::model::Model;
use crate::model::ptx::{self, Op};
use crate::schema::Entry;
use crate::source::{Error, Errors, Sources, Text};
use crate::types::{self, Type, UNIT};

#[derive(Clone, Copy)]
pub enum Callee {
    Op(usize),
    Helper(usize),
    Primitive(usize),
}

pub struct Signature {
    pub callee: Callee,
    pub params: Vec<Type>,
    pub result: Type,
}

pub struct Helper {
    text: Text,
    item: syn::ItemFn,
    params: Vec<(String, Type)>,
    result: Type,
    pub rust: syn::Ident,
    /// The operation that stands for a `#[late]` helper until the optimizer is done.
    pub late: Option<usize>,
    compiling: Cell<bool>,
    compiled: OnceCell<Result<Semantics, Error>>,
}

#[derive(Default)]
pub struct Library {
    pub functions: HashMap<String, Vec<Signature>>,
    pub constants: HashMap<String, (Known, Type)>,
    pub helpers: Vec<Helper>,
}

pub fn parse_type(text: &Text, ty: &syn::Type) -> Result<Type, Error> {
    ptx::parse_type(&text.spanned(ty.span()))
}

impl Library {
    pub fn new(sources: &Sources, entries: &[Entry<'_>], model: &mut Model, errors: &mut Errors) -> Self {
        let mut library = Self::default();
        for (index, op) in model.ops.iter().enumerate() {
            for name in &op.callers {
                library.declare(name, Callee::Op(index), op.params.clone(), op.result.clone());
            }
        }
        for (index, (name, params, result, _)) in PRIMITIVES.iter().enumerate() {
            let params = params.split(',').filter_map(Type::parse).collect();
            library.declare(name, Callee::Primitive(index), params, Type::parse(result).unwrap_or(UNIT));
        }
        for entry in entries {
            let Entry::Helpers(code) = entry else { continue };
            for (text, file) in
                errors.take("", family::code(sources, entries, code, syn::File::parse)).into_iter().flatten()
            {
                for item in file.items {
                    match item {
                        Item::Fn(item) => errors.take(&label(&item), library.add_helper(sources, &text, item, model)),
                        Item::Const(item) => errors
                            .take(&format!("constant `{}`", item.ident), library.add_constant(&text, &item, model)),
                        other => {
                            let hint = "helpers are functions and constants";
                            errors.take("", Err(text.error_at(other.span(), "expected `fn` or `const`", hint)))
                        }
                    };
                }
            }
        }
        library
    }

    fn declare(&mut self, name: &str, callee: Callee, params: Vec<Type>, result: Type) {
        self.functions.entry(name.to_owned()).or_default().push(Signature { callee, params, result });
    }

    fn add_constant(&mut self, text: &Text, item: &syn::ItemConst, model: &Model) -> Result<(), Error> {
        let (name, ty) = (item.ident.to_string(), parse_type(text, &item.ty)?);
        let known = Body::new(text, model, self).typed(&item.expr, &ty)?.known.filter(|_| ty != Type::Bool);
        let known = known.ok_or_else(|| text.error_at(item.expr.span(), "expected a number", "make it a `fn`"))?;
        // The cases of a family may each repeat a constant.
        if self.constants.insert(name.clone(), (known, ty.clone())).is_some_and(|other| other != (known, ty)) {
            let message = format!("`{name}` already has another value");
            return Err(text.error_at(item.ident.span(), message, "all tables share their constants; rename it"));
        }
        Ok(())
    }

    fn add_helper(
        &mut self,
        sources: &Sources,
        text: &Text,
        item: syn::ItemFn,
        model: &mut Model,
    ) -> Result<(), Error> {
        let spelled = text.spanned(item.sig.ident.span());
        spelled.identifier("a helper")?;
        let name = spelled.text.clone();
        let param = |arg: &FnArg| match arg {
            FnArg::Typed(arg) => {
                let name = text.spanned(arg.pat.span());
                if name.text != "_" {
                    name.identifier("a parameter")?;
                }
                Ok((name.text, parse_type(text, &arg.ty)?))
            }
            FnArg::Receiver(arg) => Err(text.error_at(arg.span(), "a helper has no `self`", "name the parameter")),
        };
        let params = item.sig.inputs.iter().map(param).collect::<Result<Vec<_>, _>>()?;
        let types: Vec<_> = params.iter().map(|param| param.1.clone()).collect();
        let result = if let ReturnType::Type(_, ty) = &item.sig.output { parse_type(text, ty)? } else { UNIT };
        let rivals = self.functions.get(&name).map_or(&[][..], Vec::as_slice);
        if rivals.iter().any(|rival| rival.params == types) {
            let message = format!("`{name}({})` is defined twice", types::list(&types));
            return Err(text.error_at(item.sig.ident.span(), message, "overloads must differ in their parameters"));
        }
        // The translator calls a `pub` helper by name. Any other must not meet a name of the generated code.
        let rust = match (&item.vis, rivals.len()) {
            (syn::Visibility::Inherited, _) => format_ident!("helper{}_{name}", self.helpers.len()),
            (_, 0) => format_ident!("{name}"),
            (_, overload) => format_ident!("{name}_{overload}"),
        };

        let (mut callers, mut late, mut commutative) = (vec![name], false, false);
        for attribute in &item.attrs {
            let written = attribute.meta.to_token_stream().to_string();
            match (written.as_str(), written.strip_prefix("op = ")) {
                ("late", _) => late = true,
                ("commutative", _) => commutative = true,
                (_, Some(caller)) => callers.push(caller.trim_matches('"').to_owned()),
                _ => {
                    let hint = "helpers take #[late], #[commutative] and #[op = \"name\"]";
                    return Err(text.error_at(attribute.span(), format!("unknown attribute `{written}`"), hint));
                }
            }
        }
        if late {
            if let Some(ty) = types.iter().chain([&result]).find(|ty| !ty.is_value()) {
                let hint = "it is one operation of the IR, so it takes and gives numbers, bools, and up to four words";
                return Err(spelled.error(format!("a late helper cannot take or give a `{ty}`"), hint));
            }
            let mut op = Op::bare(spelled, types.clone(), result.clone());
            op.traits.extend(["late"].into_iter().chain(commutative.then_some("commutative")));
            model.add_op(sources, op)?;
        }
        for caller in callers {
            self.declare(&caller, Callee::Helper(self.helpers.len()), types.clone(), result.clone());
        }
        let (late, compiling, compiled) = (late.then(|| model.ops.len() - 1), Cell::new(false), OnceCell::new());
        self.helpers.push(Helper { text: text.clone(), item, params, result, rust, late, compiling, compiled });
        Ok(())
    }

    /// A helper, compiled on first use. `from` and `at` locate the call, which is where a cycle is reported.
    pub fn semantics(&self, index: usize, model: &Model, from: &Text, at: Span) -> Result<&Semantics, Error> {
        let helper = &self.helpers[index];
        if helper.compiled.get().is_none() && helper.compiling.replace(true) {
            let message = format!("`{}` calls itself", helper.item.sig.ident);
            return Err(from.error_at(at, message, "helpers are expanded in place; use a `for` loop"));
        }
        let compile = || helper.compile(model, self).map_err(|error| error.within(&label(&helper.item)));
        helper.compiled.get_or_init(compile).as_ref().map_err(Error::clone)
    }

    /// Compiles every helper, and gives each late one's operation the traits of its body.
    pub fn compile(&self, model: &mut Model, errors: &mut Errors) -> (Vec<Semantics>, Vec<(usize, syn::Ident)>) {
        let (mut functions, mut late) = (Vec::new(), Vec::new());
        for (index, helper) in self.helpers.iter().enumerate() {
            let entry = label(&helper.item);
            let semantics = self.semantics(index, model, &helper.text, helper.item.sig.ident.span());
            let Some(semantics @ Semantics { uses, .. }) = errors.take(&entry, semantics) else { continue };
            functions.push(semantics.clone());
            if let Some(op) = helper.late {
                let inherited = |name: &&str| uses.ops.iter().any(|&op| model.ops[op].is(name));
                let traits: Vec<_> = ["per_thread", "collective"].into_iter().filter(inherited).collect();
                model.ops[op].traits.extend(traits.into_iter().chain(uses.mode.then_some("moded")));
                errors.take(&entry, model.ops[op].check_shape());
                late.push((op, helper.rust.clone()));
            }
        }
        (functions, late)
    }
}

impl Helper {
    fn compile(&self, model: &Model, library: &Library) -> Result<Semantics, Error> {
        let mut body = Body::new(&self.text, model, library);
        let mut params = Vec::new();
        for (index, (name, ty)) in self.params.iter().enumerate() {
            let (variable, rust) = (format_ident!("p{index}_{name}"), ty.rust());
            params.push(quote!(#variable: #rust));
            body.define(name, Val::new(variable.to_token_stream(), ty.clone()));
        }
        let value = body.block(&self.item.block.stmts, Some(&self.result))?;
        let last = self.item.block.stmts.last().map_or(self.item.block.span(), Spanned::span);
        let value = body.coerce(value, &self.result, last)?.code;
        if self.late.is_some() && body.uses.machine {
            let hint = "pass it what it needs of the wave as arguments";
            return Err(self.text.error_at(self.item.sig.ident.span(), "a late helper must be pure", hint));
        }
        let (name, result, statements) = (&self.rust, self.result.rust(), &body.statements);
        let context = if body.uses.machine { quote!(Wave<'_>) } else { quote!(Builder) };
        let visibility = matches!(self.item.vis, syn::Visibility::Public(_)).then(|| quote!(pub(crate)));
        let code = quote!(#visibility fn #name(cx: &mut #context, #(#params),*) -> #result { #(#statements)* #value });
        Ok(Semantics { body: code, uses: body.uses })
    }
}

/// What messages call a helper.
fn label(item: &syn::ItemFn) -> String {
    format!("helper `{}`", item.sig.ident)
}
