//! Unrolls the small counted loops, as NVIDIA's compiler does and AMD's does not, so that their loads overlap.
//!
//! A loop of four trips at a time goes in front, and runs while at least four are sure to remain. The loop itself then
//! does the rest, if there is any. This comes after all that needs regions, and leaves out loops with a collective.

use super::addresses::take_offset;
use super::facts::Order;
use super::ranges::Ranges;
use crate::ir::{Block, BlockId, Builder, Exit, Function, Node, Op, Table, Traits, Type, Value};

const TRIPS: u64 = 4;
/// The most instructions in a loop that is worth it.
const SMALL: usize = 32;

/// A loop of one block, which tests a counter against a limit.
struct Loop {
    header: BlockId,
    /// The phi, and how far the value that is tested runs ahead of it.
    counter: Value,
    lead: i64,
    step: i64,
    limit: Value,
    /// What keeps it going, unless that is inequality.
    order: Option<Order>,
}

pub fn run(f: &mut Builder, ranges: &Ranges) {
    let loops: Vec<Loop> = (0..f.blocks.len()).filter_map(|header| Loop::find(f, ranges, header)).collect();
    if loops.is_empty() {
        return;
    }
    // For each value of a loop: the phi that stands for it afterwards.
    let (mut after, mut copies, old_count) = (f.table(None), f.table(None), f.blocks.len());
    f.set_rules(Some(super::simplify_and_expand));
    for unrolled in &loops {
        unrolled.unroll(f, &mut after, &mut copies);
    }
    f.set_rules(None);
    each_use(f, |f, value, user| {
        let home = f[value].block();
        let inside = home >= old_count || user == home || f.blocks[home].succs.contains(&user);
        after[value].filter(|_| !inside).unwrap_or(value)
    });
    f.reorder();
}

/// Replaces each use of a node by what `visit` makes of it, given the block where it is used.
fn each_use(f: &mut Function, mut visit: impl FnMut(&Function, Value, BlockId) -> Value) {
    let mut visit = |f: &Function, value: Value, user| if value.is_constant() { value } else { visit(f, value, user) };
    for value in f.values().collect::<Vec<_>>() {
        for index in 0..f.inputs(value).len() {
            let block = f[value].block();
            let user = if f[value].op == Op::Phi { f.blocks[block].preds[index] } else { block };
            f.inputs_mut(value)[index] = visit(f, f.inputs(value)[index], user);
        }
    }
    for id in 0..f.blocks.len() {
        let new = f.blocks[id].exit.operand().map(|test| visit(f, test, id));
        f.blocks[id].exit.operand_mut().into_iter().zip(new).for_each(|(old, new)| *old = new);
    }
}

fn is_free(node: &Node) -> bool {
    matches!(node.op, Op::Vector | Op::Extract | Op::PackB32 | Op::PackB64)
        || matches!(node.op, Op::LowB32 | Op::LowB64 | Op::HighB32 | Op::HighB64)
}

fn can_copy(f: &Function, node: &Node) -> bool {
    if !node.op.is(Traits::ACCESS) {
        return !node.op.is(Traits::IMPURE) && !node.op.is(Traits::COLLECTIVE);
    }
    // Each copy would have a slow path of its own.
    let tested = node.access().tested && f.operands::<0>(node.args()[node.args().len() - 1], Op::Misaligned).is_none();
    !tested && !node.op.is(Traits::PRIMITIVE)
}

impl Loop {
    fn find(f: &Function, ranges: &Ranges, header: BlockId) -> Option<Self> {
        let block = &f.blocks[header];
        let (&[entry, latch], &Exit::Branch(test)) = (&block.preds[..], &block.exit) else { return None };
        let nodes = || block.body.iter().map(|&value| &f[value]);
        let simple = entry < header && block.succs.contains(&latch) && f.blocks[latch].body.is_empty();
        (simple && nodes().all(|node| can_copy(f, node)) && nodes().filter(|node| !is_free(node)).count() <= SMALL)
            .then_some(())?;

        let (test, stays) = (f.node(test)?, block.succs[0] == latch);
        let order = Order::of(test, stays);
        (order.is_some() || test.op == if stays { Op::SetpNeB32 } else { Op::SetpEqB32 }).then_some(())?;
        (0..2).find_map(|side| {
            let (tested, limit) = (test[side], test[1 - side]);
            let (counter, lead) = match f.operands(tested, Op::AddS32) {
                Some([counter, lead]) => (counter, f.signed(lead)?),
                None => (tested, 0),
            };
            f.node(counter).filter(|node| node.op == Op::Phi && node.block() == header)?;
            let [from, step] = f.operands(f.inputs(counter)[1], Op::AddS32)?;
            let step = f.signed(step).filter(|step| step.unsigned_abs().is_power_of_two() && step.abs() < 1 << 16)?;
            let approaches = order.is_none_or(|order| (order.low == tested) == (step > 0));
            let fixed = f.node(limit).is_none_or(|node| node.block() != header);
            let [first, range, end] = [f.inputs(counter)[0], counter, limit].map(|value| ranges.get(f, value));
            let (low, high) = if step > 0 { (first, end) } else { (end, first) };
            // This only guesses, since the counter may wrap.
            let farthest = if low.is_positive(Type::B32) { high.max.saturating_sub(low.min) } else { u64::MAX };
            let is_long = farthest.min(range.max - range.min) >= 2 * TRIPS * step.unsigned_abs();
            (from == counter && approaches && fixed && is_long).then_some(Self {
                header,
                counter,
                lead,
                step,
                limit,
                order,
            })
        })
    }

    /// Whether the unrolled loop runs, and the counter with which it ends.
    fn plan(&self, f: &mut Builder) -> (Value, Value) {
        let (first, stride) = (f.inputs(self.counter)[0], self.step.unsigned_abs());
        let tested = f.with(Op::AddS32, first, self.lead as u64);
        let ends = if self.step > 0 { [self.limit, tested] } else { [tested, self.limit] };
        let distance = f.op(Op::SubS32, &ends);
        // The trips times the stride, and less than a stride more. Should it wrap, the unrolled loop only does less.
        let extra = self.order.map_or(stride, |order| 2 * stride - u64::from(order.strict));
        let travel = f.with(Op::AddS32, distance, extra);
        let travel = f.with(Op::AndB32, travel, (TRIPS * stride).wrapping_neg());
        let mut runs = f.with(Op::SetpNeB32, travel, 0);
        if let Some(order) = self.order {
            let ops = [[Op::SetpGeU32, Op::SetpGtU32], [Op::SetpGeS32, Op::SetpGtS32]];
            let repeats = f.op(ops[usize::from(order.signed)][usize::from(order.strict)], &ends);
            runs = f.and(runs, repeats);
        }
        (runs, f.op(if self.step > 0 { Op::AddS32 } else { Op::SubS32 }, &[first, travel]))
    }

    fn unroll(&self, f: &mut Builder, after: &mut Table<Option<Value>>, copies: &mut Table<Option<Value>>) {
        let Block { phis, body, preds, succs, exit, uniform, .. } = f.blocks[self.header].clone();
        let (entry, stays) = (preds[0], succs[0] == preds[1]);
        let end = succs[usize::from(stays)];
        if !f.blocks[end].phis.is_empty() {
            return;
        }
        f.block = entry;
        let (runs, last) = self.plan(f);
        if runs == Value::FALSE {
            return;
        }

        let [before, wide, again, done, goes_on, stops, skipped, rest, finished] =
            std::array::from_fn(|index| f.blocks.len() + index);
        let edges: [(&[BlockId], &[BlockId]); 9] = [
            (&[entry], &[wide]),
            (&[before, again], &[again, done]),
            (&[wide], &[wide]),
            (&[wide], &if stays { [goes_on, stops] } else { [stops, goes_on] }),
            (&[done], &[rest]),
            (&[done], &[end]),
            (&[entry], &[rest]),
            (&[goes_on, skipped], &[self.header]),
            (&[self.header], &[end]),
        ];
        let block = |(preds, succs): (&[BlockId], &[BlockId])| Block {
            preds: preds.into(),
            succs: succs.into(),
            exit: Exit::Jump,
            ..Block::default()
        };
        f.blocks.extend(edges.map(block));
        f.blocks[self.header].preds[0] = rest;
        f.blocks[self.header].succs[usize::from(stays)] = finished;
        f.blocks[end].preds = [stops, finished].into();
        f.blocks[entry].succs = [before, skipped].into();

        let firsts: Vec<Value> = phis.iter().map(|&phi| f.inputs(phi)[0]).collect();
        let new_phi = |&first: &Value| {
            let ty = f.ty(first);
            f.phi(wide, ty, [first; 2])
        };
        let wide_phis: Vec<Value> = firsts.iter().map(new_phi).collect();
        let mut carried = wide_phis.clone();
        f.block = wide;
        for _ in 0..TRIPS {
            phis.iter().zip(&carried).for_each(|(&phi, &value)| copies[phi] = Some(value));
            for &value in &body {
                let (mut node, origin) = (f[value], f.origin(value));
                f.set_origin(origin);
                node.args_mut().iter_mut().for_each(|arg| *arg = copies[*arg].unwrap_or(*arg));
                if node.op.is(Traits::ACCESS) {
                    take_offset(f, &mut node);
                }
                copies[value] = Some(f.add(node));
            }
            carried = phis.iter().map(|&phi| f.inputs(phi)[1]).map(|next| copies[next].unwrap_or(next)).collect();
        }
        f.set_origin(None);
        let copy = |value: Value| copies[value].unwrap_or(value);
        let (next, test) = (copy(f.inputs(self.counter)[1]), exit.operand().map_or(Value::FALSE, copy));
        let more = f.op(Op::SetpNeB32, &[next, last]);
        for (id, test, uniform) in [(entry, runs, uniform), (wide, more, false), (done, test, uniform)] {
            (f.blocks[id].exit, f.blocks[id].uniform) = (Exit::Branch(test), uniform);
        }
        for (index, &phi) in phis.iter().enumerate() {
            f.inputs_mut(wide_phis[index])[1] = carried[index];
            let ty = f[phi].ty;
            f.inputs_mut(phi)[0] = f.phi(rest, ty, [carried[index], firsts[index]]);
        }
        for &value in phis.iter().chain(&body) {
            let ty = f[value].ty;
            after[value] = Type::SCALARS.contains(&ty).then(|| f.phi(end, ty, [copy(value), value]));
        }
        phis.iter().chain(&body).for_each(|&value| copies[value] = None);
    }
}
