//! Branches and calls. A branch holds a label's number until [`super::joins`] resolves it.

use super::Checked;
use super::decode::{Decoder, compute};
use super::names::{Names, Symbol};
use super::operands::Fit;
use crate::device::cpu::program::{Action, Call, NOWHERE, Slot};
use crate::ptx::syntax::{Operand, Type, Variable};

pub fn jump(d: &mut Decoder) -> Checked<Action> {
    d.uniform = matches!(d.name, "bra" | "brx" | "ret") && d.flag("uni");
    Ok(match d.name {
        "bra" => {
            let label = d.name_operand()?;
            Action::Branch { target: d.builder.names.label(label)?, join: NOWHERE }
        }
        "brx" => {
            d.require("idx")?;
            let (index, table) = (d.source(Type::U32)?.reg, d.name_operand()?);
            Action::Switch { index, targets: d.builder.names.table(table)?, join: NOWHERE }
        }
        "ret" if !d.builder.entry => Action::Branch { target: Names::END, join: NOWHERE },
        "ret" | "exit" => Action::Exit,
        "nanosleep" => {
            // The manual allows any sleep from none to twice what is asked.
            let ty = d.ty(&[&[Type::U32]])?;
            d.source(ty).map(|_| compute(|_, _| {}))?
        }
        _ => Action::Trap,
    })
}

pub fn call(d: &mut Decoder) -> Checked<Action> {
    d.uniform = d.flag("uni");
    let results = list(d);
    let name = d.name_operand()?;
    let arguments = list(d);
    let module = d.builder.linker.module;
    if name == "__assertfail" && !module.items.contains_key(name) {
        return Ok(Action::Trap);
    }
    let (target, params) = match d.builder.symbol(name)? {
        Symbol::Function(index) if !module.outline.functions[index].entry => {
            let address = d.builder.linker.reach(index);
            (d.literal(address, Type::U64).reg, &module.outline.functions[index].params[..])
        }
        Symbol::Value(pointer) if pointer.ty.bits() == 64 => {
            d.name_operand()?;
            d.builder.linker.reach_tables();
            (pointer.reg, &[][..])
        }
        _ => return Err(format!("`{name}` cannot be called")),
    };
    if results.iter().any(|result| !matches!(result, Operand::Name(_))) {
        return Err("a result must be a register or a `.param` variable".into());
    }
    let (arguments, results) = (slots(d, arguments, params)?, slots(d, results, &[])?);
    Ok(Action::Call(Box::new(Call { target, arguments, results })))
}

/// Takes the next operand if it is in parentheses.
fn list<'l>(d: &mut Decoder<'_, 'l, '_>) -> &'l [Operand<'l>] {
    let [Operand::List(list), rest @ ..] = d.operands else { return &[] };
    d.operands = rest;
    list
}

/// `params` give their types to literals.
fn slots<'l>(d: &mut Decoder<'_, 'l, '_>, operands: &'l [Operand<'l>], params: &[Variable]) -> Checked<Vec<Slot>> {
    let slot = |(index, operand): (usize, &'l Operand<'l>)| match (operand, params.get(index)) {
        (Operand::Name(name), _) => d.builder.slot(name),
        (_, Some(param)) => d.source_of(operand, param.ty, Fit::Exact).map(Slot::Value),
        _ => Err("expected a register or a `.param` variable".into()),
    };
    operands.iter().enumerate().map(slot).collect()
}
