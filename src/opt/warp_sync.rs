//! Keeps the lanes of a wave in program order in memory.
//!
//! On AMD, every lane's access is done before any lane's next one. A warp's threads run independently, so a
//! `bar.warp.sync` goes between two accesses by which `sharing` finds that lanes may communicate.
//! Threads that are about to skip a region, or to return, first sync with those that go on.

use super::flow::{backward, forward};
use super::memory_order::is_fence;
use super::sharing::{Kinds, Knowledge, Peers, Sharing};
use crate::ir::{BlockId, Builder, Entry, Function, Op};

#[derive(Clone, Copy)]
enum Event {
    Barrier,
    Access(Kinds),
    /// Every thread that goes on from a fence has run it, so nothing after it in its region needs a sync for its sake.
    Fence(Kinds),
}

struct Order {
    sharing: Sharing,
    /// The barriers and the accesses that count, each with its place in its block, and where each block's begin.
    events: Vec<(usize, Event)>,
    starts: Vec<usize>,
    /// What the threads that enter each block without the others may do before they meet again.
    apart: Vec<Kinds>,
    /// What threads did in the regions that end on entering each block.
    rejoined: Vec<Kinds>,
}

pub fn run(f: &mut Builder, knowledge: Option<&Knowledge<'_>>) {
    let order = Order::new(f, Sharing::new(f, knowledge, Peers::Lanes));
    let unsynced = forward(f, |block, set| order.walk(f, block, set, |_| {}));
    for (block, set) in unsynced.into_iter().enumerate() {
        let mut places = Vec::new();
        order.walk(f, block, set, |index| places.push(index));
        if places.is_empty() {
            continue;
        }
        f.block = block;
        let (body, mut start) = (std::mem::take(&mut f.blocks[block].body), 0);
        for place in places {
            f.blocks[block].body.extend(&body[std::mem::replace(&mut start, place)..place]);
            f.op(Op::BarWarpSync, &[]);
        }
        f.blocks[block].body.extend(&body[start..]);
    }
}

impl Order {
    fn new(f: &Function, sharing: Sharing) -> Self {
        let count = f.blocks.len();
        let (mut events, mut starts, mut within) = (Vec::new(), vec![0], vec![0; count]);
        for (block, kinds) in f.blocks.iter().zip(&mut within) {
            for (index, &value) in block.body.iter().enumerate() {
                if matches!(f[value].op, Op::BarSync | Op::BarrierSync) {
                    events.push((index, Event::Barrier));
                } else if sharing.kinds(value) != 0 {
                    let create_event = if is_fence(f[value].op) { Event::Fence } else { Event::Access };
                    events.push((index, create_event(sharing.kinds(value))));
                    *kinds |= sharing.kinds(value);
                }
            }
            starts.push(events.len());
        }
        let until_barrier = |block: BlockId, later| {
            let events = events[starts[block]..starts[block + 1]].iter().rev();
            events.fold(
                later,
                |set, event| if let Event::Access(kinds) | Event::Fence(kinds) = event.1 { set | kinds } else { 0 },
            )
        };
        let later = backward(f, until_barrier);
        let regions = f.regions(&f.dominators());
        (1..count).rev().for_each(|block| within[regions.parent(block)] |= within[block]);

        let apart = (0..count).map(|id| match f.blocks[id].entry {
            Entry::Together => 0,
            Entry::Narrowed => within[f.blocks[id].region],
            Entry::Survivors => until_barrier(id, later[id]),
        });
        let rejoined = (0..count).map(|id| {
            let regions_of = |&pred: &BlockId| {
                std::iter::successors(Some(f.blocks[pred].region), |&region| Some(regions.parent(region)))
            };
            let left = f.blocks[id]
                .preds
                .iter()
                .flat_map(|pred| regions_of(pred).take_while(|&region| !regions.contains(region, id)));
            left.fold(0, |set, region| set | within[region])
        });
        let (apart, rejoined) = (apart.collect(), rejoined.collect());
        Self { sharing, events, starts, apart, rejoined }
    }

    /// Takes the accesses since the last sync through a block, calling `sync` with each place in its body that needs one.
    fn walk(&self, f: &Function, id: BlockId, mut unsynced: Kinds, mut sync: impl FnMut(usize)) -> Kinds {
        let block = &f.blocks[id];
        unsynced |= self.rejoined[id];
        let ahead = block.succs.iter().fold(0, |set, &succ| set | self.apart[succ]);
        for &(index, event) in &self.events[self.starts[id]..self.starts[id + 1]] {
            unsynced = match event {
                Event::Barrier => 0,
                Event::Access(kinds) if self.sharing.conflict(unsynced, kinds) => {
                    sync(index);
                    kinds
                }
                Event::Access(kinds) => unsynced | kinds,
                Event::Fence(kinds) if self.sharing.conflict(unsynced, kinds) => {
                    sync(index);
                    0
                }
                Event::Fence(_) => unsynced,
            };
        }
        if self.sharing.conflict(unsynced, ahead) {
            sync(block.body.len());
            unsynced = 0;
        }
        unsynced
    }
}
