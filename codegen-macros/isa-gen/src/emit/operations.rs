//! The PTX instruction constants: `Op`, a description of each, and constant folding.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};

use super::option;
use crate::Isa;
use crate::types::{Kind, Type};

fn param(ty: &Type) -> TokenStream {
    let (storage, words) = (ty.storage(), ty.bits().div_ceil(32) as u8);
    let class = match ty {
        Type::Number(Kind::Float, _) => quote!(Float),
        Type::Number(Kind::FloatPair, _) => quote!(FloatPair),
        Type::Number(Kind::Signed | Kind::AnyInt, _) => quote!(Signed),
        Type::Ptr => quote!(Address),
        _ => quote!(Bits),
    };
    quote!(Param { ty: #storage, class: Class::#class, words: #words })
}

pub fn operations(isa: &Isa) -> TokenStream {
    let ops = &isa.model.ops;
    let variants = ops.iter().map(|op| {
        let (variant, doc) = (&op.variant, format!(" `{}`, from {}", op.plain, isa.sources.line(op.name.place(0))));
        quote!(#[doc = #doc] #variant)
    });
    let infos = ops.iter().map(|op| {
        let (variant, name, sm, version) = (&op.variant, &op.plain, op.sm, op.version);
        let spelling = op.name.text.split(['{', '}']).enumerate().filter_map(|(index, part)| match (index % 2, part) {
            (0, "") => None,
            (0, text) => Some(quote!(Piece::Text(#text))),
            (_, "rnd") => Some(quote!(Piece::Rounding)),
            (_, "ftz") => Some(quote!(Piece::Flush)),
            _ => Some(quote!(Piece::Space)),
        });
        let (params, result) = (op.params.iter().map(param), param(&op.result));
        let traits = op.traits.iter().map(|name| format_ident!("{}", name.to_uppercase()));
        let (identity, absorbing, special) = (option(op.identity), option(op.absorbing), option(op.special.as_ref()));
        quote!(OpInfo {
            op: Op::#variant, name: #name, spelling: &[#(#spelling),*], params: &[#(#params),*], result: #result,
            traits: Traits(0 #(| Traits::#traits.0)*), sm: #sm, version: #version,
            identity: #identity, absorbing: #absorbing, special: #special,
        })
    });
    let folds = ops.iter().filter_map(|op| {
        let (variant, fold) = (&op.variant, op.fold.as_ref()?);
        Some(quote!(Op::#variant => #fold))
    });
    let count = ops.len();
    quote! {
        /// An operation of the IR.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[repr(u16)]
        pub enum Op { #(#variants),* }

        pub static OPS: [OpInfo; #count] = [#(#infos),*];

        /// The result of `op` on constants, before it is cut to its width.
        pub fn fold(op: Op, args: &[u64]) -> Option<u64> {
            Some(match op { #(#folds,)* _ => return None } as u64)
        }
    }
}
