//! Generates rdna2ptx's translation match arms from its ISA tables.

use std::path::PathBuf;

use proc_macro::TokenStream;
use rdna2ptx_isa_gen::Isa;
use syn::punctuated::Punctuated;
use syn::{LitStr, Token};

/// Checks RON tables, and expands to the functions that translate their rows and apply their rewrite rules.
///
/// The arguments are files or directories, relative to the file that calls the macro. Each mistake in them becomes
/// a compile error that starts with the table's file, line and column.
#[proc_macro]
pub fn isa_semantics(input: TokenStream) -> TokenStream {
    let caller = proc_macro::Span::call_site().local_file().unwrap_or_default();
    let paths = syn::parse_macro_input!(input with Punctuated::<LitStr, Token![,]>::parse_terminated);
    let paths: Vec<PathBuf> = paths.into_iter().map(|path| caller.with_file_name(path.value())).collect();
    let code = match Isa::load(&paths) {
        Ok(isa) => {
            // Without these, the compiler would not know to expand the macro again when a table changes.
            let files = isa.files().filter_map(|file| std::path::absolute(file).ok());
            let watched: String = files.map(|file| format!("const _: &[u8] = include_bytes!({file:?});")).collect();
            watched + &isa.semantics()
        }
        Err(report) => report.0.iter().map(|message| format!("compile_error!({message:?});")).collect(),
    };
    // Other macros of this crate's users expect the compiler's own tokens again.
    proc_macro2::fallback::unforce();
    code.parse().expect("the generator writes valid tokens")
}
