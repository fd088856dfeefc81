//! The translation match arms, the helpers that they call, and the rewrite rules.
//!
//! Each arm calls a function of its own: rustc's time and memory grow much faster than the size of one function.

use std::collections::{BTreeMap, BTreeSet};

use proc_macro2::TokenStream;
use quote::{format_ident, quote};

use super::Shared;
use crate::Isa;
use crate::template::Rule;
use crate::types::Type;

pub fn semantics(isa: &Isa) -> TokenStream {
    let (mut arms, mut functions) = (Vec::new(), Shared::default());
    for (index, (row, semantics)) in isa.model.rows.iter().zip(&isa.compiled.rows).enumerate() {
        let Some(semantics) = semantics else { continue };
        let (index, body) = (index as u16, &semantics.body);
        let name =
            functions.name(&row.name.text, body, |name| quote!(#[inline(never)] fn #name(cx: &mut Wave<'_>) { #body }));
        arms.push(quote!(#index => #name(cx)));
    }
    let functions = functions.items;
    let (mut expansions, mut folds) = (Vec::new(), Vec::new());
    for (op, helper) in &isa.compiled.late {
        let op = &isa.model.ops[*op];
        let (variant, names) = (&op.variant, (0..op.params.len()).map(|index| format_ident!("arg{index}")));
        let args = op.params.iter().enumerate().map(|(index, ty)| match ty {
            Type::Words(_) => quote!(cx.words(args[#index])),
            _ => quote!(args[#index]),
        });
        let bindings = names.clone().zip(args).map(|(name, arg)| quote!(let #name = #arg;));
        let result = if matches!(op.result, Type::Words(_)) { quote!(cx.vector(&result)) } else { quote!(result) };
        expansions.push(quote!(Op::#variant => { #(#bindings)* let result = #helper(cx, #(#names),*); #result }));
        folds.extend((!op.is("per_thread") && !op.is("collective")).then(|| quote!(Op::#variant)));
    }
    let helpers = isa.compiled.helpers.iter().map(|helper| &helper.body);
    let simplify = rules(isa, "simplify_by_rule", &isa.compiled.simplify);
    let finish = rules(isa, "finish", &isa.compiled.finish);
    let finished: BTreeSet<_> = isa.compiled.finish.iter().map(|rule| &isa.model.ops[rule.op].variant).collect();
    let finished = finished.iter();
    let singles = isa.compiled.simplify.iter().chain(&isa.compiled.finish).map(
        |Rule { code, place, pattern, .. }| quote!(Rule { place: #place, pattern: #pattern, apply: |cx, args| { #code None } }),
    );
    quote! {
        /// Runs the template of a row that translates.
        pub(crate) fn translate(cx: &mut Wave<'_>, opcode: Opcode) {
            match opcode.index() { #(#arms,)* _ => {} }
        }

        /// The body of a late helper.
        pub(crate) fn expand(cx: &mut Builder, op: Op, args: &[Value]) -> Option<Value> {
            Some(match op { #(#expansions,)* _ => return None })
        }

        /// Folds a late helper of constants, or applies the first `Simplify` rule that matches.
        pub(crate) fn simplify(cx: &mut Builder, op: Op, args: &[Value]) -> Option<Value> {
            let folds = (false #(| (op == #folds))*) && args.iter().all(|arg| arg.is_constant());
            if folds { expand(cx, op, args) } else { simplify_by_rule(cx, op, args) }
        }

        /// Whether any `Finish` rule starts with this operation.
        #[inline]
        pub(crate) fn finishes(op: Op) -> bool {
            false #(| (op == Op::#finished))*
        }

        #[cfg(all(test, feature = "cpu"))]
        const RULES: &[tests::Rule] = {
            use tests::{Pattern, Rule};
            &[#(#singles),*]
        };

        #simplify
        #finish
        #functions
        #(#helpers)*
    }
}

fn rules(isa: &Isa, name: &str, rules: &[Rule]) -> TokenStream {
    let mut by_op: BTreeMap<usize, TokenStream> = BTreeMap::new();
    for rule in rules {
        by_op.entry(rule.op).or_default().extend(rule.code.clone());
    }
    let (mut arms, mut functions) = (Vec::new(), Vec::new());
    for (op, code) in by_op {
        let op = &isa.model.ops[op];
        let (variant, function) = (&op.variant, format_ident!("{name}_{}", op.callers[0]));
        arms.push(quote!(Op::#variant => #function(cx, args)));
        functions.push(
            quote!(#[inline(never)] fn #function(cx: &mut Builder, args: &[Value]) -> Option<Value> { #code None }),
        );
    }
    let name = format_ident!("{name}");
    quote! {
        pub(crate) fn #name(cx: &mut Builder, op: Op, args: &[Value]) -> Option<Value> {
            match op { #(#arms,)* _ => None }
        }
        #(#functions)*
    }
}
