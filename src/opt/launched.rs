//! The lanes that a partial wave leaves empty have no thread. Either they would do nothing, which is the question that
//! `regions` asks with the whole kernel as the trip, or the launch must supply whole warps.

use super::rewrite::Aliases;
use super::without::{Question, Without};
use crate::ir::{Builder, Function, Op, Traits, Value};

pub fn find(f: &Function) -> Option<Value> {
    f.blocks[0].body.iter().copied().find(|&value| f[value].op == Op::Launched)
}

/// Makes `launched` true, if lanes with no thread would do nothing. Gives whether it did.
pub fn drop_idle(f: &mut Builder) -> bool {
    let Some(test) = find(f) else { return false };
    let question = Question { branch: None, first: 0, join: None, test };
    let idle = Without::new(f, usize::MAX).is_idle(f, &f.dominators(), question);
    if idle {
        make_true(f, test);
    }
    idle
}

/// Whether some operation reads lanes whatever EXEC says.
pub fn uses_every_lane(f: &Function) -> bool {
    f.values().any(|value| match f[value].op {
        Op::ShflSyncIdxB32 => f[value][2] == Value::TRUE,
        op => op.is(Traits::COLLECTIVE) && op.is(Traits::PER_THREAD),
    })
}

/// Makes `launched` true, by asking that of a block that is not fixed.
pub fn require(f: &mut Builder) -> bool {
    let Some(test) = find(f) else { return false };
    f.block = 0;
    f.require_whole_warps();
    make_true(f, test);
    true
}

fn make_true(f: &mut Builder, launched: Value) {
    let mut aliases = Aliases::new(f);
    aliases.set(launched, Value::TRUE);
    aliases.apply(f);
}
