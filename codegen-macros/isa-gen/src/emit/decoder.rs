//! The decoder's tables: targets, encodings, rows, and for each generation the patterns that lead from bits to a row.

use std::collections::{BTreeMap, BTreeSet};

use proc_macro2::TokenStream;
use quote::{format_ident, quote};

use super::{Shared, option, pretty};
use crate::Isa;
use crate::model::encoding::{Encoding, PARAMETER_BITS, Slot};
use crate::model::row::Row;
use crate::model::{Model, camel};
use crate::schema::Out;
use crate::template::{STATE, Semantics};
use crate::types::{self, Kind, Type};

/// Patterns are bucketed by this many leading bits of the first word.
const BUCKET_BITS: u32 = 9;

pub fn decoder(isa: &Isa) -> String {
    let model = &isa.model;
    let fields: BTreeSet<_> = isa
        .compiled
        .rows
        .iter()
        .flatten()
        .chain(&isa.compiled.helpers)
        .flat_map(|template| &template.uses.fields)
        .collect();
    // The lifter reads these itself, for the modifiers that belong to an encoding.
    let modifiers = ["clamp", "omod", "marked", "returns", "resumes"];
    let fields: BTreeSet<_> = fields.into_iter().map(String::as_str).chain(modifiers).collect();
    let field_variants = fields.iter().map(|field| camel(field));
    let mut shared = Shared::default();
    let forms = model.rows.iter().flat_map(|row| &row.columns).flat_map(|column| &column.forms);
    let used: BTreeSet<_> = forms.map(|form| form.encoding).collect();
    let encodings: Vec<_> =
        used.iter().map(|&index| encoding(&mut shared, model, &model.encodings[index], &fields)).collect();
    let rows =
        model.rows.iter().zip(&isa.compiled.rows).map(|(row, semantics)| self::row(isa, row, semantics.as_ref()));
    let names = model.names.iter().map(|table| {
        let names = table.names.iter().map(|(value, name)| quote!((#value, #name)));
        quote!(&[#(#names),*])
    });
    let states = STATE.iter().map(|state| camel(state.0));
    let (targets, patterns, shared) = (targets(model), patterns(&mut shared, model), shared.items);
    let code = pretty(quote! {
        #targets

        /// A field that templates read.
        #[derive(Clone, Copy, Debug)]
        pub enum Field { #(#field_variants),* }

        /// A wave's named state.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum State { #(#states),* }

        static NAMES: &[&[(i64, &str)]] = &[#(#names),*];
        pub const BUCKET_BITS: u32 = #BUCKET_BITS;
        pub const PARAMETER_BITS: usize = #PARAMETER_BITS;
        #(#encodings)*
        #shared
    });
    // Data reads best a line an entry.
    let rows: String = rows.map(|row| format!("    {row},\n")).collect();
    format!("{code}pub static ROWS: &[Row] = &[\n{rows}];\n{patterns}\n")
}

fn targets(model: &Model) -> TokenStream {
    let generations = &model.targets.generations;
    let features = model.targets.features.iter().map(|feature| camel(feature));
    let names = generations.iter().map(|generation| &generation.names[0]);
    let targets = generations.iter().enumerate().flat_map(|(index, generation)| {
        let targets = generation.targets.iter();
        targets.map(move |(name, features)| quote!(Target { name: #name, generation: #index, features: #features }))
    });
    quote! {
        /// Something that only some targets have.
        #[derive(Clone, Copy, Debug)]
        pub enum Feature { #(#features),* }

        pub static GENERATIONS: &[&str] = &[#(#names),*];
        pub static TARGETS: &[Target] = &[#(#targets),*];
    }
}

fn encoding_name(encoding: &Encoding) -> syn::Ident {
    format_ident!("{}", encoding.name.text.to_uppercase())
}

fn printer(shared: &mut Shared, encoding: &Encoding, code: &TokenStream) -> syn::Ident {
    let hint = format!("print_{}", encoding.name.text.to_lowercase());
    shared.name(&hint, code, |name| quote!(fn #name(f: &Fields, out: &mut String) { #code }))
}

fn slot(shared: &mut Shared, encoding: &Encoding, operand: &str) -> syn::Ident {
    let Slot { decode, modifier, immediate, print, .. } = &encoding.slots[operand];
    let print = option(print.as_ref().map(|print| printer(shared, encoding, print)));
    let slot = quote!(Slot { decode: |f, raw| { #decode }, print: #print, modifier: #modifier, immediate: #immediate });
    let hint = format!("{}_{}", encoding_name(encoding), operand.to_uppercase());
    shared.name(&hint, &slot, |name| quote!(static #name: Slot = #slot;))
}

fn encoding(shared: &mut Shared, model: &Model, encoding: &Encoding, fields: &BTreeSet<&str>) -> TokenStream {
    let second = encoding.paired_with.map(|second| encoding_name(&model.encodings[second]));
    let paired_with = option(second.map(|name| quote!(&#name)));
    let held = fields.iter().rev().fold(0u128, |set, field| set << 1 | u128::from(encoding.variable(field).is_some()));
    let fields = fields.iter().filter_map(|&field| {
        let (variant, value) = (camel(field), encoding.variable(field)?);
        Some(quote!(Field::#variant => #value))
    });
    let (constant, words) = (encoding_name(encoding), &encoding.words);
    let modifiers: Vec<_> = encoding.modifiers.iter().map(|code| printer(shared, encoding, code)).collect();
    let opcode = encoding.variable("op").cloned().unwrap_or(quote!(0));
    quote! {
        static #constant: Encoding = Encoding {
            words: |f| #words as u32,
            opcode: |f| #opcode as usize,
            fields: #held,
            field: |f, field| match field { #(#fields,)* _ => 0 },
            modifiers: &[#(#modifiers),*],
            paired_with: #paired_with,
        };
    }
}

fn row(isa: &Isa, row: &Row, semantics: Option<&Semantics>) -> TokenStream {
    let model = &isa.model;
    let operands = row.operands.iter().map(|operand| {
        let kind = match operand.ty {
            Type::Bool => quote!(Mask),
            Type::Number(Kind::Signed, _) => quote!(Signed),
            Type::Number(Kind::Float, _) => quote!(Float),
            Type::Number(Kind::FloatPair, _) => quote!(FloatPair),
            Type::Number(Kind::IntPair, _) => quote!(IntPair),
            _ => quote!(Unsigned),
        };
        let (bits, out, lanes) = (operand.ty.bits() as u16, operand.out.is_some(), operand.out == Some(Out::Lanes));
        quote!(OperandType { kind: Kind::#kind, bits: #bits, out: #out, lanes: #lanes })
    });
    let columns = (0..model.targets.generations.len()).map(|generation| {
        option(row.columns.iter().find(|column| column.generation == generation).map(|column| {
            let (mnemonic, format, number) = (&column.mnemonic, &model.formats[column.format].name, column.number);
            quote!(Column { mnemonic: #mnemonic, format: #format, number: #number })
        }))
    });
    let uses = semantics.map(|semantics| semantics.uses.clone()).unwrap_or_default();
    let mut writes = uses.writes.clone();
    writes.extend(
        [("scc", &row.scc), ("exec", &row.exec)].iter().filter_map(|(group, effect)| effect.parts().1.map(|_| group)),
    );
    let states = STATE
        .iter()
        .enumerate()
        .filter(|(_, state)| writes.contains(state.2))
        .fold(0u16, |set, (bit, _)| set | 1 << bit);
    let indexed = writes.contains("registers");
    let (reads_pc, reads_apertures) = (uses.primitives.contains("next_pc"), uses.primitives.contains("aperture"));
    let elects = uses.primitives.contains("signalled") && writes.contains("scc");
    let idle = row.sem.as_ref().is_some_and(|sem| sem.text.trim().is_empty()) && writes.is_empty();
    let condition = row.flow.parts().1.filter(|_| idle).map(|condition| condition.text.replace(' ', ""));
    let condition = option(condition.filter(|text| {
        text.trim_start_matches('!').trim_end_matches("()").chars().all(|c| c.is_alphanumeric() || c == '_')
    }));
    let (exec, flow) = (format_ident!("{}", row.exec.parts().0), format_ident!("{}", row.flow.parts().0));
    let (needs, refusal) = (row.needs, option(row.refuse.as_ref().map(|reason| &reason.text)));
    let (place, text) = (isa.sources.line(row.name.place(0)), describe(isa, row, &uses.ops));
    let parameters = row.parameters;
    quote!(Row {
        parameters: #parameters,
        columns: &[#(#columns),*], needs: #needs, operands: &[#(#operands),*],
        exec: Exec::#exec, flow: Flow::#flow, writes: #states, indexed: #indexed,
        reads_pc: #reads_pc, reads_apertures: #reads_apertures, elects: #elects, idle: #idle,
        condition: #condition, refusal: #refusal, place: #place, text: #text,
    })
}

/// The row as people read it: lines of `label: text`.
fn describe(isa: &Isa, row: &Row, ops: &BTreeSet<usize>) -> String {
    let effect = |(name, value): (&str, Option<_>)| value.map_or(name.to_owned(), |value| format!("{name} {value}"));
    let ops = ops.iter().map(|&op| &isa.model.ops[op]).filter(|op| !op.is("late")).map(|op| &op.plain);
    let lines = [
        ("operands", types::list(row.operands.iter().map(|operand| format!("{}: {}", operand.name, operand.ty)))),
        ("semantics", row.sem.iter().flat_map(|sem| sem.text.split_whitespace()).collect::<Vec<_>>().join(" ")),
        ("ptx", types::list(&row.ptx)),
        ("scc", effect(row.scc.parts())),
        ("exec", effect(row.exec.parts())),
        ("flow", effect(row.flow.parts())),
        ("reads", types::list(&row.reads)),
        ("writes", types::list(&row.writes)),
        ("may emit", types::list(ops)),
    ];
    lines.iter().filter(|line| !line.1.is_empty()).map(|(label, text)| format!("{label}: {text}\n")).collect()
}

fn patterns(shared: &mut Shared, model: &Model) -> TokenStream {
    let mut layouts: BTreeMap<(usize, &str, Vec<&str>), u16> = BTreeMap::new();
    let mut tables = vec![BTreeMap::<usize, BTreeMap<u32, (u16, u16)>>::new(); model.targets.generations.len()];
    for (index, row) in model.rows.iter().enumerate() {
        for (column, form) in row.columns.iter().flat_map(|column| column.forms.iter().map(move |form| (column, form)))
        {
            let (operands, next) =
                (row.operands.iter().map(|operand| operand.name.text.as_str()).collect(), layouts.len() as u16);
            let layout = *layouts.entry((form.encoding, &form.suffix, operands)).or_insert(next);
            tables[column.generation].entry(form.encoding).or_default().insert(form.number, (index as u16, layout));
        }
    }
    let generations = tables.iter().map(|tables| {
        // The pattern that fixes the most bits wins, as SDWA does over plain VOP2.
        let mut tables: Vec<_> = tables.iter().map(|(&index, table)| (&model.encodings[index], table, index)).collect();
        tables.sort_by_key(|(encoding, ..)| encoding.pattern.0.count_zeros());
        let patterns = tables.iter().map(|(encoding, table, _)| {
            let (name, (mask, value)) = (encoding_name(encoding), encoding.pattern);
            let last = table.keys().last().copied().unwrap_or_default();
            let forms = (0..=last).map(|number| {
                table.get(&number).map_or(u32::MAX, |&(row, layout)| u32::from(row) << 16 | u32::from(layout))
            });
            quote!(Pattern { mask: #mask, value: #value, encoding: &#name, forms: &[#(#forms),*] })
        });
        let buckets = (0..1u64 << BUCKET_BITS).map(|bucket| {
            let (bits, top) = (bucket << (32 - BUCKET_BITS), u64::from(u32::MAX << (32 - BUCKET_BITS)));
            let firsts = tables.iter().enumerate().filter(|(_, (.., index))| !model.is_second(*index));
            let fits = firsts.filter(|(_, (e, ..))| (bits ^ e.pattern.1) & e.pattern.0 & top == 0);
            fits.fold(0u128, |set, (index, _)| set | 1 << index)
        });
        let seconds = tables.iter().enumerate().filter(|(_, (.., index))| model.is_second(*index)).map(|found| found.0);
        quote!(Decoder { patterns: &[#(#patterns),*], buckets: &[#(#buckets),*], seconds: &[#(#seconds),*] })
    });
    let mut layouts: Vec<_> = layouts.into_iter().collect();
    layouts.sort_by_key(|layout| layout.1);
    let layouts = layouts.iter().map(|((encoding, suffix, operands), _)| {
        let encoding = &model.encodings[*encoding];
        let (name, slots) = (encoding_name(encoding), operands.iter().map(|operand| slot(shared, encoding, operand)));
        let present =
            encoding.slots.keys().rev().fold(0i64, |set, slot| set << 1 | i64::from(operands.contains(&&**slot)));
        quote!(Layout { encoding: &#name, suffix: #suffix, present: #present, slots: &[#(&#slots),*] })
    });
    quote! {
        pub static LAYOUTS: &[Layout] = &[#(#layouts),*];
        pub static DECODERS: &[Decoder] = &[#(#generations),*];
    }
}
