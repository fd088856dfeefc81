//! Split barriers. The whole barrier happens at the signal, so what a wave does between its signal and its wait comes
//! late. That shows only if it writes there, and another wave waits for that write before its own signal.

use super::Wave;
use super::code::Code;
use crate::ir::{BlockId, Function, Op, Space, Traits, Value};

/// A place in a block's body. `signal` is the address of the signal there, or `None` for a wait.
struct Mark {
    block: BlockId,
    position: usize,
    signal: Option<u64>,
}

pub struct Barriers {
    /// In the order of blocks and positions.
    marks: Vec<Mark>,
    elections: bool,
}

impl Barriers {
    pub fn new(code: &Code) -> Self {
        Self { marks: Vec::new(), elections: code.elections }
    }

    /// The address of a signal after which the wave may write to memory before it waits.
    pub fn overlapped(&self, f: &Function) -> Option<u64> {
        let writes = |&value: &Value| {
            f[value].op == Op::Call || f[value].op.is(Traits::WRITES) && f[value].access().space != Space::Local
        };
        let signals = (1..).zip(&self.marks).filter_map(|(next, at)| Some((at.block, at.position, next, at.signal?)));
        let (mut pending, mut seen) = (signals.collect::<Vec<_>>(), vec![false; f.blocks.len()]);
        while let Some((block, start, next, signal)) = pending.pop() {
            let (body, end) = (&f.blocks[block].body, self.marks.get(next).filter(|mark| mark.block == block));
            if body[start..end.map_or(body.len(), |mark| mark.position)].iter().any(writes) {
                return Some(signal);
            }
            for &succ in f.blocks[block].succs.iter().filter(|_| end.is_none()) {
                if !std::mem::replace(&mut seen[succ], true) {
                    pending.push((succ, 0, self.marks.partition_point(|mark| mark.block < succ), signal));
                }
            }
        }
        None
    }
}

impl Wave<'_> {
    /// Notes that the wave has signalled the barrier, or else that it has waited for it.
    pub fn signalled(&mut self, truth: Value) {
        let (block, signal) = (self.block, (truth == Value::TRUE).then_some(self.inst.address));
        let position = self.blocks[block].body.len();
        self.barriers.marks.push(Mark { block, position, signal });
    }

    /// Whether any of the kernel's signals asks which wave is the first.
    pub fn has_elections(&self) -> Value {
        Value::truth(self.barriers.elections)
    }
}
