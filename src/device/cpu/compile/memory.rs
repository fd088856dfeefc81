//! Loads, stores, atomics, fences and address conversions.

use std::cmp::Ordering;

use super::Checked;
use super::decode::types::{BITS, FLOATS, HALVES, INTEGERS, LONG_INTEGERS};
use super::decode::{Decoder, compute, dense};
use super::float::Mode;
use super::operands::Fit;
use crate::device::cpu::math::float::{Arithmetic, extreme};
use crate::device::cpu::memory::{space_of, window};
use crate::device::cpu::program::{Access, Action, Order, Reduce, Scope, Transfer, Update};
use crate::device::cpu::registers::{Reg, Typed, ballot};
use crate::ptx::syntax::Type::{self, *};
use crate::ptx::syntax::{Kind, Space};

const SCOPES: [(&str, Scope); 4] =
    [("cta", Scope::Block), ("cluster", Scope::Block), ("gpu", Scope::Device), ("sys", Scope::System)];
/// Whether each acquires and releases.
const RELAXED: (&str, (bool, bool)) = ("relaxed", (false, false));
const ACQUIRE: (&str, (bool, bool)) = ("acquire", (true, false));
const RELEASE: (&str, (bool, bool)) = ("release", (false, true));
const BOTH: (&str, (bool, bool)) = ("acq_rel", (true, true));

pub const REDUCTIONS: [(&str, Reduce); 6] = [
    ("add", Reduce::Add),
    ("min", Reduce::Min),
    ("max", Reduce::Max),
    ("and", Reduce::And),
    ("or", Reduce::Or),
    ("xor", Reduce::Xor),
];

pub fn state_space(d: &mut Decoder) -> Option<Space> {
    d.take(|name| Space::named(name).filter(|&space| space != Space::Reg))
}

fn vector_length(d: &mut Decoder) -> usize {
    d.option(&[("v2", 2), ("v4", 4), ("v8", 8)]).unwrap_or(1)
}

/// Takes the hints that change nothing but speed, and the policy operand that may end the instruction.
fn cache_hints(d: &mut Decoder) -> Checked<()> {
    if d.flag("L2::cache_hint") {
        d.source(B64)?;
    }
    let is_hint = |name: &str| match name.split_once("::") {
        Some(("L1" | "L2", hint)) => {
            let evicts = matches!(hint, "evict_normal" | "evict_unchanged" | "evict_first" | "evict_last");
            evicts || matches!(hint, "no_allocate" | "64B" | "128B" | "256B")
        }
        _ => matches!(name, "ca" | "cg" | "cs" | "lu" | "cv" | "wb" | "wt"),
    };
    d.modifiers.retain(|name| !is_hint(name));
    Ok(())
}

fn targets(d: &mut Decoder, count: usize, ty: Type, fit: Fit) -> Checked<Vec<Typed>> {
    d.elements(count)?.iter().map(|operand| d.target_of(operand, ty, fit)).collect()
}

fn sources(d: &mut Decoder, count: usize, ty: Type, fit: Fit) -> Checked<Vec<Typed>> {
    d.elements(count)?.iter().map(|operand| d.source_of(operand, ty, fit)).collect()
}

pub fn transfer(d: &mut Decoder) -> Checked<Action> {
    let (store, space, count) = (d.name == "st", state_space(d), vector_length(d));
    let ty = d.ty(&[BITS, INTEGERS, FLOATS, &[B8, U8, S8]])?;
    let bytes = ty.bytes() * count as u32;
    if bytes > 32 || (store && space == Some(Space::Const)) {
        return Err("there is no such access".into());
    }
    d.counted = store || space != Some(Space::Param);
    let order = match d.option(&[RELAXED, if store { RELEASE } else { ACQUIRE }]) {
        Some((acquire, release)) => Some(Order { acquire, release, sequential: false, scope: d.choice(&SCOPES)? }),
        None if d.flag("weak") => None,
        None => d.flag("volatile").then_some(Order {
            acquire: false,
            release: false,
            sequential: false,
            scope: Scope::System,
        }),
    };
    let ((base, offset), data, transfer);
    if store {
        (base, offset) = d.address(space, bytes)?;
        (data, transfer) = (sources(d, count, ty, Fit::Wider)?, Transfer::Store);
    } else {
        let read_only = space == Some(Space::Global) && order.is_none() && d.flag("nc");
        (data, transfer) =
            (targets(d, count, ty, Fit::Wider)?, if read_only { Transfer::LoadReadOnly } else { Transfer::Load });
        (base, offset) = d.address(space, bytes)?;
    }
    cache_hints(d)?;
    Ok(Action::Access(Box::new(Access { transfer, space, base, offset, ty, data, order })))
}

pub fn atomic(d: &mut Decoder) -> Checked<Action> {
    let (returns, count) = (d.name == "atom", vector_length(d));
    let space = d.take(|name| Space::named(name).filter(|space| matches!(space, Space::Global | Space::Shared)));
    let (acquire, release) =
        d.option(&[RELAXED, RELEASE, ACQUIRE, BOTH][..if returns { 4 } else { 2 }]).unwrap_or_default();
    let order = Some(Order { acquire, release, sequential: false, scope: d.option(&SCOPES).unwrap_or(Scope::Device) });
    let compares = returns && d.flag("cas");
    let (ty, update) = update(d, compares, count)?;
    if ty.bytes() * count as u32 > 16 {
        return Err("there is no such access".into());
    }
    let data = if returns { targets(d, count, ty, Fit::Exact)? } else { vec![Typed { reg: Reg::SINK, ty }; count] };
    let (base, offset) = d.address(space, 0)?;
    let operands = sources(d, count, ty, Fit::Exact)?;
    let swap = if compares { d.source(ty)? } else { d.literal(0, ty) };
    let transfer = Transfer::Atomic(update, operands.into_iter().map(|operand| [operand, swap]).collect());
    cache_hints(d)?;
    Ok(Action::Access(Box::new(Access { transfer, space, base, offset, ty, data, order })))
}

fn update(d: &mut Decoder, compares: bool, count: usize) -> Checked<(Type, Update)> {
    if compares {
        return Ok((d.ty(&[BITS])?, Box::new(|old, b, c, _| if old == b { c } else { old })));
    } else if d.name == "atom" && d.flag("exch") {
        return Ok((d.ty(&[&[B32, B64]])?, Box::new(|_, b, _, _| b)));
    } else if d.flag("inc") {
        return Ok((d.ty(&[&[U32]])?, Box::new(|old, b, _, _| if old >= b { 0 } else { old + 1 })));
    } else if d.flag("dec") {
        return Ok((d.ty(&[&[U32]])?, Box::new(|old, b, _, _| if old == 0 || old > b { b } else { old - 1 })));
    }
    let reduce = d.choice(&REDUCTIONS)?;
    let ty = match reduce {
        Reduce::Add => d.ty(&[&[U32, S32, U64], FLOATS, HALVES])?,
        Reduce::Min | Reduce::Max => d.ty(&[LONG_INTEGERS, if count > 1 { HALVES } else { &[] }])?,
        _ => d.ty(&[&[B32, B64]])?,
    };
    if ty.kind() != Kind::Float {
        return Ok((ty, Box::new(move |old, b, _, _| reduce.apply(old, b, ty))));
    }
    if HALVES.contains(&ty) {
        d.require("noftz")?;
    }
    let update = move |old, b, _, space| {
        let mode = Mode { flush: ty == F32 && space == Space::Global, ..Mode::plain(ty) };
        mode.map(ty, [old, b], |[a, b]| match reduce {
            Reduce::Min => extreme(a, b, Ordering::Less, false),
            Reduce::Max => extreme(a, b, Ordering::Greater, false),
            _ => Arithmetic { format: mode.format, round: mode.round }.add(a, b),
        })
    };
    Ok((ty, Box::new(update)))
}

pub fn fence(d: &mut Decoder) -> Checked<Action> {
    if d.name == "membar" {
        return d.choice(&[SCOPES[0], ("gl", Scope::Device), SCOPES[3]]).map(|scope| Action::Fence(Order::both(scope)));
    }
    let sequential = d.flag("sc");
    let (acquire, release) = if sequential { None } else { d.option(&[BOTH, ACQUIRE, RELEASE]) }.unwrap_or(BOTH.1);
    Ok(Action::Fence(Order { acquire, release, sequential, scope: d.choice(&SCOPES)? }))
}

/// Instructions that only advise a cache.
pub fn hint(d: &mut Decoder) -> Checked<Action> {
    if d.name == "createpolicy" {
        d.require("fractional")?;
        let ty = d.ty(&[&[B64]])?;
        d.target(ty)?;
        if !d.operands.is_empty() {
            d.source(F32)?;
        }
    } else {
        let space = state_space(d);
        d.option(&[("L1", ()), ("L2", ())]);
        d.address(space, 0)?;
    }
    cache_hints(d).map(|()| compute(|_, _| {}))
}

/// `cvta` and `isspacep`.
pub fn space(d: &mut Decoder) -> Checked<Action> {
    let space = state_space(d).ok_or("expected a state space")?;
    if d.name == "cvta" {
        d.counted = false;
        let shift = if d.flag("to") { window(space).wrapping_neg() } else { window(space) };
        let ty = d.ty(&[&[U64]])?;
        return Ok(dense(d.io(ty, [ty])?, move |[a]: [u64; 1]| a.wrapping_add(shift)));
    }
    let (target, source) = (d.pred_target()?, d.source(U64)?);
    Ok(compute(move |registers, mask| {
        let addresses = registers.values(source);
        registers.set_pred(target, ballot(|lane| space_of(addresses[lane]) == space), mask);
    }))
}
