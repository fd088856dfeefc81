//! The generated code. `build.rs` writes the decoder and the operations; the proc-macro expands to the semantics.

mod decoder;
mod operations;
mod semantics;

use std::collections::HashMap;

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, format_ident, quote};

pub use decoder::decoder;
pub use operations::operations;
pub use semantics::semantics;

/// Items that many entries share, each emitted once. The compiler's time follows the amount of code.
#[derive(Default)]
struct Shared {
    names: HashMap<String, Ident>,
    uses: HashMap<String, usize>,
    items: TokenStream,
}

impl Shared {
    /// The name of the item that has this `body`. A new one is called after `hint`, and made by `item`.
    fn name(&mut self, hint: &str, body: &TokenStream, item: impl FnOnce(&Ident) -> TokenStream) -> Ident {
        let name = self.names.entry(body.to_string()).or_insert_with(|| {
            let count = self.uses.entry(hint.to_owned()).and_modify(|count| *count += 1).or_default();
            let name = format_ident!("{hint}_{count}");
            self.items.extend(item(&name));
            name
        });
        name.clone()
    }
}

fn option(value: Option<impl ToTokens>) -> TokenStream {
    value.map_or(quote!(None), |value| quote!(Some(#value)))
}

/// Lays code out for people to read. Code that does not parse is left for the compiler to explain.
pub fn pretty(code: TokenStream) -> String {
    syn::parse2(code.clone()).map_or_else(|_| code.to_string(), |file| prettyplease::unparse(&file))
}
