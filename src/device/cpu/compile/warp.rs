//! Instructions at which threads meet: shuffles, votes, barriers and matrix operations.

use super::Checked;
use super::decode::types::WORDS;
use super::decode::{Decoder, compute};
use super::memory::{REDUCTIONS, state_space};
use super::operands::Fit;
use crate::device::cpu::math::matrix::Mma;
use crate::device::cpu::program::{Access, Action, Barrier, Collective, Exchange, Reduce, Shuffle, Slot, Transfer};
use crate::device::cpu::registers::{Pred, Reg, Typed};
use crate::ptx::syntax::Space;
use crate::ptx::syntax::Type::{self, B32, B64, Bf16, F16, F32, S8, S32, Tf32, U8, U32};

/// An exchange among the whole warp, with no operands yet.
fn whole_warp(d: &mut Decoder, exchange: Exchange) -> Box<Collective> {
    let (members, inputs, outputs) = (d.literal(u32::MAX.into(), B32).reg, Vec::new(), Vec::new());
    Box::new(Collective { exchange, members, inputs, condition: Pred::FALSE, outputs, flag: Pred::SINK })
}

pub fn collective(d: &mut Decoder) -> Checked<Action> {
    use Exchange::{All, Any, Ballot, MatchAll, MatchAny, Uniform};
    d.require("sync")?;
    let name = d.name;
    let (exchange, ty, sources) = match name {
        "shfl" => {
            let modes =
                [("up", Shuffle::Up), ("down", Shuffle::Down), ("bfly", Shuffle::Butterfly), ("idx", Shuffle::Index)];
            (Exchange::Shuffle(d.choice(&modes)?), d.ty(&[&[B32]])?, 3)
        }
        "match" => (d.choice(&[("any", MatchAny), ("all", MatchAll)])?, d.ty(&[&[B32, B64]])?, 1),
        "redux" => {
            let reduce = d.choice(&REDUCTIONS)?;
            let ty = d.ty(&[if matches!(reduce, Reduce::Add | Reduce::Min | Reduce::Max) { WORDS } else { &[B32] }])?;
            (Exchange::Reduce(reduce, ty), ty, 1)
        }
        "vote" if d.flag("ballot") => (Ballot, d.ty(&[&[B32]])?, 0),
        "vote" => (d.choice(&[("all", All), ("any", Any), ("uni", Uniform)])?, d.ty(&[&[Type::Pred]])?, 0),
        _ => (Exchange::Sync, B32, 0),
    };
    let mut collective = whole_warp(d, exchange);
    if ty == Type::Pred {
        collective.flag = d.pred_target()?;
    } else if exchange != Exchange::Sync {
        let (target, flag) = d.target_and_flag(B32)?;
        (collective.outputs, collective.flag) = (vec![target.reg], flag);
    }
    if d.name == "vote" {
        collective.condition = d.pred()?;
    }
    for _ in 0..sources {
        let reg = d.source(ty)?.reg;
        collective.inputs.extend([reg, reg.high()].iter().take(ty.bits() as usize / 32));
    }
    collective.members = d.source(B32)?.reg;
    Ok(Action::Collective(collective))
}

pub fn active_mask(d: &mut Decoder) -> Checked<Action> {
    let ty = d.ty(&[&[B32]])?;
    let target = d.target(ty)?.reg;
    Ok(compute(move |registers, mask| registers.set_row(target, &[mask; 32], mask)))
}

pub fn barrier(d: &mut Decoder) -> Checked<Action> {
    if d.name == "bar" && d.flag("warp") {
        return collective(d);
    }
    d.flag("cta");
    let aligned = d.name == "bar" || d.flag("aligned");
    let (waits, reduces) = d.choice(&[("sync", (true, false)), ("arrive", (false, false)), ("red", (true, true))])?;
    let operators =
        [("popc", (Reduce::Add, U32)), ("and", (Reduce::And, Type::Pred)), ("or", (Reduce::Or, Type::Pred))];
    let mut result = None;
    if reduces {
        let (reduce, ty) = d.choice(&operators)?;
        d.ty(&[&[ty]])?;
        result = Some((reduce, if ty == U32 { Slot::Value(d.target(ty)?) } else { Slot::Pred(d.pred_target()?) }));
    }
    let id = d.source(U32)?.reg;
    let threads = (!waits || d.operands.len() > usize::from(reduces)).then(|| d.source(U32)).transpose()?;
    let reduction = result.map(|(reduce, slot)| d.pred().map(|input| (reduce, input, slot))).transpose()?;
    Ok(Action::Barrier(Box::new(Barrier { id, threads: threads.map(|count| count.reg), aligned, waits, reduction })))
}

/// A vector of `count` 32-bit registers.
fn fragment(d: &mut Decoder, count: usize, written: bool) -> Checked<Vec<Reg>> {
    let elements = d.elements(count)?.iter();
    let typed =
        elements.map(|e| if written { d.target_of(e, B32, Fit::Exact) } else { d.source_of(e, B32, Fit::Exact) });
    typed.map(|typed| Ok(typed?.reg)).collect()
}

pub fn mma(d: &mut Decoder) -> Checked<Action> {
    ["sync", "aligned", "row", "col"].into_iter().try_for_each(|name| d.require(name))?;
    let shapes = [
        ("m16n8k4", (16, 4)),
        ("m16n8k8", (16, 8)),
        ("m16n8k16", (16, 16)),
        ("m16n8k32", (16, 32)),
        ("m8n8k16", (8, 16)),
    ];
    let (m, k) = d.choice(&shapes)?;
    let result = d.ty(&[&[F16, F32, S32]])?;
    let a = d.ty(&[match (result, m, k) {
        (S32, _, 16..) => &[U8, S8],
        (F16, 16, 8 | 16) => &[F16],
        (F32, 16, 4) => &[Tf32],
        (F32, 16, 8) => &[F16, Bf16, Tf32],
        (F32, 16, 16) => &[F16, Bf16],
        _ => return Err(format!("this shape has no {result} result")),
    }])?;
    let (b, c) = (if result == S32 { d.ty(&[&[U8, S8]])? } else { d.ty(&[&[a]])? }, d.ty(&[&[result]])?);
    let mma = Mma { m, k, d: result, a, b, c, saturate: result == S32 && d.flag("satfinite") };
    let mut collective = whole_warp(d, Exchange::Mma(mma));
    let [outputs, inputs @ ..] = mma.registers();
    collective.outputs = fragment(d, outputs, true)?;
    for count in inputs {
        collective.inputs.extend(fragment(d, count, false)?);
    }
    Ok(Action::Collective(collective))
}

/// Each lane that gives an address loads its row, and then the warp deals the rows out.
pub fn load_matrix(d: &mut Decoder) -> Checked<Action> {
    ["sync", "aligned", "m8n8", "b16"].into_iter().try_for_each(|name| d.require(name))?;
    let (count, transpose) = (d.choice(&[("x1", 1), ("x2", 2), ("x4", 4)])?, d.flag("trans"));
    let space = state_space(d);
    if space.is_some_and(|space| space != Space::Shared) {
        return Err("`ldmatrix` reads shared memory".into());
    }
    let mut collective = whole_warp(d, Exchange::Distribute { transpose });
    collective.outputs = fragment(d, count, true)?;
    let (base, offset) = d.address(space, 16)?;
    let (guard, loads) = (d.guard, Pred::register(d.builder.routine.registers.preds));
    d.builder.routine.registers.preds += 1;
    let givers = u32::MAX >> (32 - 8 * count);
    d.builder.emit_hidden(compute(move |r, mask| r.set_pred(loads, r.pred(guard) & givers, mask)), Pred::TRUE);
    collective.inputs = (0..4).map(|_| d.builder.temporary()).collect();
    let data = collective.inputs.iter().map(|&reg| Typed { reg, ty: B32 }).collect();
    let access = Access { transfer: Transfer::Load, space, base, offset, ty: B32, data, order: None };
    d.builder.emit_hidden(Action::Access(Box::new(access)), loads);
    Ok(Action::Collective(collective))
}
