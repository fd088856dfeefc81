//! Gives each collective its member mask: the threads that run its block together.
//!
//! Outside all regions that is the whole warp, since a thread that has returned is not waited for. Inside one, it is a
//! ballot of the branch that narrowed the warp, taken anew on each trip of a loop.

use crate::ir::{Builder, Entry, Exit, Op, Type, Value};

pub fn run(f: &mut Builder) {
    let collectives: Vec<Value> = f.matching(|node| node.op.takes_members());
    let everyone = f.word(u32::MAX);
    if collectives.iter().all(|&value| f.blocks[f[value].block()].region == 0) {
        return collectives.into_iter().for_each(|value| f[value].push(everyone));
    }
    let dominators = f.dominators();
    let (mut members, mut headers) = (vec![everyone; f.blocks.len()], Vec::new());
    for id in 1..f.blocks.len() {
        let (region, fork) = (f.blocks[id].region, dominators.parent(id));
        members[id] = match f.blocks[fork].exit {
            Exit::Branch(test) if f.blocks[id].entry == Entry::Narrowed => {
                f.block = fork;
                let enters = if f.blocks[fork].succs[0] == id { test } else { f.not(test) };
                f.op(Op::VoteSyncBallotB32, &[enters, members[fork]])
            }
            _ if region == id => {
                let inputs = vec![everyone; f.blocks[id].preds.len()];
                *headers.push_mut(f.phi(id, Type::B32, inputs))
            }
            _ => {
                // After a loop, the nearest dominator in the same region is the one before it.
                let mut above = fork;
                while f.blocks[above].region != region && above > 0 {
                    above = dominators.parent(f.blocks[above].region);
                }
                members[above]
            }
        };
    }
    for phi in headers {
        let header = f[phi].block();
        for (edge, mut pred) in f.blocks[header].preds.clone().into_iter().enumerate() {
            // An `if` may end at the header, on either kind of edge.
            let region = if pred < header { f.blocks[dominators.parent(header)].region } else { header };
            while f.blocks[pred].region != region && pred > 0 {
                pred = dominators.parent(f.blocks[pred].region);
            }
            f.inputs_mut(phi)[edge] = members[pred];
        }
    }
    for value in collectives {
        let mask = members[f[value].block()];
        f[value].push(mask);
    }
}
