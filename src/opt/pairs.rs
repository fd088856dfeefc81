//! Joins two phis that are used as the halves of one 64-bit value, so that it stays whole around a loop.

use super::rewrite::Aliases;
use crate::ir::{Builder, Op, Type, Value};

pub fn run(f: &mut Builder) -> bool {
    let mut pending: Vec<[Value; 2]> = f.all(Op::PackB64).into_iter().map(|pack| [f[pack][0], f[pack][1]]).collect();
    let (mut aliases, mut halves) = (Aliases::new(f), vec![Vec::new(); f.blocks.len()]);
    while let Some([low, high]) = pending.pop() {
        let home = |half: Value| {
            f.node(half).filter(|node| node.op == Op::Phi && aliases.get(half) == half).map(|node| node.block())
        };
        let Some(block) = home(low).filter(|&block| home(high) == Some(block) && low != high) else { continue };
        let mut inputs = Vec::new();
        for edge in 0..f.blocks[block].preds.len() {
            let pair = [low, high].map(|phi| f.inputs(phi)[edge]);
            // A block that only passes control on is not printed, so it stays empty.
            let pred = f.blocks[block].preds[edge];
            let passes = pred > block && f.blocks[pred].body.is_empty() && f.blocks[pred].preds.len() == 1;
            f.block = if passes && f.blocks[pred].phis.is_empty() { f.blocks[pred].preds[0] } else { pred };
            inputs.push(f.op(Op::PackB64, &pair));
            pending.push(pair);
        }
        let whole = f.phi(block, Type::B64, inputs);
        f.block = block;
        for (phi, op) in [(low, Op::LowB64), (high, Op::HighB64)] {
            aliases.set(phi, f.op(op, &[whole]));
            halves[block].extend(f.blocks[block].body.pop());
        }
    }
    let found = halves.iter().any(|halves| !halves.is_empty());
    if found {
        f.blocks.iter_mut().zip(halves).for_each(|(block, halves)| _ = block.body.splice(0..0, halves));
        aliases.apply(f);
    }
    found
}
