//! Compiles a row, and holds its templates to what the row declares.

use std::collections::BTreeMap;

use quote::{ToTokens, format_ident, quote};
use syn::parse::Parse;
use syn::spanned::Spanned;
use syn::{Block, Expr};

use super::Semantics;
use super::body::{Body, Val};
use super::library::Library;
use crate::model::Model;
use crate::model::row::{Operand, Row};
use crate::schema::{Effect, Flow, Out};
use crate::source::{Error, Errors, Place, Text, suggest};
use crate::types::{Type, U32, U64, UNIT};

/// `None` for a row that only decodes, or that has a mistake.
pub fn compile(row: &Row, model: &Model, library: &Library, errors: &mut Errors) -> Option<Semantics> {
    let entry = format!("row `{}`", row.name);
    errors.take(&entry, check_target(row));
    let sem = errors.take(&entry, template(row))??;
    let mut body = Body::new(sem, model, library);
    let has_effects = errors.take(&entry, run(row, sem, &mut body))?;
    // With the templates compiled, each of these is a mistake of its own.
    let checks = [
        check_effect(row, &body, "scc", &row.scc),
        check_effect(row, &body, "exec", &row.exec),
        check_masking(row, &body, has_effects),
        check_state("reads", &row.reads, &body.first_reads),
        check_state("writes", &row.writes, &body.first_writes),
        check_ptx(row, &body),
    ];
    let destinations = row.operands.iter().zip(&body.variables).map(|(operand, variable)| {
        if !variable.assignable || variable.assigned || body.uses.writes.contains("registers") {
            return Ok(());
        }
        let name = &operand.name;
        Err(name.error(format!("destination `{name}` is never written"), format!("assign it in `sem`: `{name} = ...`")))
    });
    for check in checks.into_iter().chain(destinations) {
        errors.take(&entry, check);
    }
    Some(with_operands(row, body))
}

fn template(row: &Row) -> Result<Option<&Text>, Error> {
    if row.sem.is_some() == row.refuse.is_some() {
        let hint = "`sem` says what it does (`\"\"` for nothing), and `refuse` why it cannot be translated";
        return Err(row.name.error("the row needs either `sem` or `refuse`", hint));
    }
    Ok(row.sem.as_ref())
}

fn local(operand: &Operand) -> syn::Ident {
    format_ident!("o_{}", operand.name.text)
}

/// Compiles all of a row's templates, and tells whether `sem` has effects.
fn run<'a>(row: &'a Row, sem: &Text, body: &mut Body<'a>) -> Result<bool, Error> {
    body.ptx = row.ptx.as_ref().map(|name| Ok((instruction(name, body.model)?, false))).transpose()?;
    body.operands = row.operands.len();
    for operand in &row.operands {
        let value = Val::new(local(operand).to_token_stream(), operand.ty.clone());
        body.define(&operand.name.text, value).assignable = operand.out.is_some();
    }
    let statements = sem.parse(Block::parse_within)?;
    let ty = body.statements(&statements, None)?.ty;
    if let Some(last) = statements.last().filter(|_| ty != UNIT) {
        return Err(sem.error_at(last.span(), format!("this `{ty}` goes nowhere"), "assign it: `d = ...`"));
    }
    let has_effects = body.uses.effects;
    effects(row, body)?;
    Ok(has_effects)
}

/// Puts the reads of the operands before the template's code, and their writes after it.
fn with_operands(row: &Row, body: Body<'_>) -> Semantics {
    let (mut reads, mut writes) = (Vec::new(), Vec::new());
    for (index, (operand, variable)) in row.operands.iter().zip(&body.variables).enumerate() {
        let (name, value) = (local(operand), &variable.value.code);
        let (read, write) = match operand.ty {
            Type::Words(count) => {
                let count = count as usize;
                (quote!(read_words::<#count>), quote!(cx.write_words(#index, &#value);))
            }
            _ => (quote!(read), quote!(cx.write(#index, #value);)),
        };
        reads.extend(variable.read.then(|| quote!(let #name = cx.#read(#index);)));
        writes.extend(variable.assigned.then_some(write));
    }
    let statements = &body.statements;
    Semantics { body: quote!(#(#reads)* #(#statements)* #(#writes)*), uses: body.uses }
}

fn instruction(name: &Text, model: &Model) -> Result<usize, Error> {
    let real = || model.ops.iter().filter(|op| !op.is("late"));
    real().position(|op| op.plain == name.text).ok_or_else(|| {
        let hint = suggest(&name.text, real().map(|op| &op.plain), "add it to isa/ptx");
        name.error(format!("unknown PTX instruction `{name}`"), hint)
    })
}

/// Compiles the templates inside `exec`, `scc` and `flow`, which see the locals and results of `sem`.
fn effects<'a>(row: &'a Row, body: &mut Body<'a>) -> Result<(), Error> {
    let parts = [
        (
            row.exec.parts().1,
            "set_exec",
            if matches!(row.exec, Effect::Narrows(_)) { vec![Type::Bool] } else { vec![U32, U64] },
        ),
        (row.scc.parts().1, "set_scc", vec![Type::Bool]),
        (row.flow.parts().1, "set_flow", vec![if matches!(row.flow, Flow::Branch(_)) { Type::Bool } else { U64 }]),
    ];
    for (text, method, types) in parts {
        let Some(text) = text else { continue };
        body.text = text;
        let expr = text.parse(Expr::parse)?;
        let value = body.expr(&expr, Some(&types[0]))?;
        let value = if types.contains(&value.ty) { value } else { body.coerce(value, &types[0], expr.span())? };
        let (method, value) = (format_ident!("{method}"), value.code);
        body.statements.push(quote!(cx.#method(#value);));
    }
    Ok(())
}

/// The lifter finds a direct jump's destination in the last operand.
fn check_target(row: &Row) -> Result<(), Error> {
    let direct = matches!(row.flow, Flow::Jump | Flow::Branch(_) | Flow::Call);
    if direct && row.operands.last().is_none_or(|operand| operand.name.text != "target") {
        let message = format!("`flow: {}` has nowhere to go", row.flow.parts().0);
        return Err(row.name.error(message, "end `operands` with `target: i32`"));
    }
    Ok(())
}

fn check_ptx(row: &Row, body: &Body<'_>) -> Result<(), Error> {
    let (Some(name), Some((_, false))) = (&row.ptx, body.ptx) else { return Ok(()) };
    Err(name.error(format!("`{name}` is never emitted"), "call it as `ptx(...)`, or drop the row's `ptx`"))
}

fn is_lanewise(effect: &Effect<Text>) -> bool {
    matches!(effect, Effect::Masked | Effect::Unmasked | Effect::Narrows(_))
}

/// `group` is `scc` or `exec`.
fn check_effect(row: &Row, body: &Body<'_>, group: &str, effect: &Effect<Text>) -> Result<(), Error> {
    let (declared, register) = (format!("`{group}: {}`", effect.parts().0), group.to_uppercase());
    if is_lanewise(effect) && (group == "scc" || !row.lanes) {
        return Err(row.name.error(format!("{declared} does not apply here"), "it describes EXEC in a vector format"));
    }
    match (effect, body.first_reads.get(group)) {
        (Effect::Ignores | Effect::Sets(_) | Effect::Unmasked, Some(&place)) => {
            let hint = match effect {
                Effect::Sets(_) => format!("declare `{group}: Updates(...)`"),
                _ if group == "exec" && row.lanes => {
                    "declare `exec: Masked`, or `Reads` for a scalar result".to_owned()
                }
                _ => format!("declare `{group}: Reads`"),
            };
            Err(Error::new(place, format!("this reads {register}, but the row says {declared}"), hint))
        }
        (Effect::Reads | Effect::Updates(_), None) => {
            let hint = format!("drop `{group}`, or declare `Sets(...)` if it is only set");
            Err(row.name.error(format!("the row says {declared}, but never reads {register}"), hint))
        }
        _ => Ok(()),
    }
}

fn check_masking(row: &Row, body: &Body<'_>, has_effects: bool) -> Result<(), Error> {
    let accesses = has_effects && body.uses.ops.iter().any(|&op| body.model.ops[op].params.contains(&Type::Ptr));
    let destination = row.operands.iter().find(|operand| operand.out == Some(Out::Lanes));
    let (at, what) = match destination {
        _ if is_lanewise(&row.exec) => return Ok(()),
        Some(Operand { name, .. }) => (name, format!("`{name}` is written")),
        None if row.lanes && accesses => (&row.name, "memory is accessed".to_owned()),
        None => return Ok(()),
    };
    let message = format!("{what} lane by lane, but the row says `exec: {}`", row.exec.parts().0);
    Err(at.error(message, "declare `exec: Masked`, or `Unmasked` if inactive lanes act too"))
}

/// Compares a row's `reads` or `writes`, which `verb` names, with what its templates use.
fn check_state(verb: &str, declared: &[Text], used: &BTreeMap<&str, Place>) -> Result<(), Error> {
    let mut used = used.iter().filter(|(group, _)| !["scc", "exec"].contains(group));
    if let Some(extra) = declared.iter().find(|name| used.clone().all(|(group, _)| name.text != *group)) {
        let message = match extra.text.as_str() {
            "scc" | "exec" => format!("`{extra}` has a field of its own in the row"),
            _ => format!("the template never {verb} `{extra}`"),
        };
        return Err(extra.error(message, format!("drop it from `{verb}`")));
    }
    let missing = used.find(|(group, _)| declared.iter().all(|name| name.text != **group));
    missing.map_or(Ok(()), |(group, &place)| {
        let message = format!("this {verb} `{group}`, which the row does not declare");
        Err(Error::new(place, message, format!("add `{verb}: \"{group}\"`")))
    })
}
