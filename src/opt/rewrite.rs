//! The sweep that most passes are made of: each node in turn, after its operands, may be replaced by another value.

use crate::ir::{Builder, Function, Node, Rules, Table, Value};

/// What has taken the place of each replaced value. One that only got new operands stands for itself.
pub struct Aliases {
    table: Table<Value>,
    any: bool,
}

impl Aliases {
    pub fn new(f: &Function) -> Self {
        Self { table: f.table(Value::NONE), any: false }
    }

    #[inline]
    pub fn set(&mut self, old: Value, new: Value) {
        if old != new {
            (self.table[old], self.any) = (new, true);
        }
    }

    #[inline]
    pub fn get(&self, mut value: Value) -> Value {
        while self.table[value] != Value::NONE && self.table[value] != value {
            value = self.table[value];
        }
        value
    }

    #[inline]
    pub fn resolve(&self, values: &mut [Value]) {
        for value in values {
            if self.table[*value] != Value::NONE {
                *value = self.get(*value);
            }
        }
    }

    /// Redirects a node's operands. Gives whether any of them has an entry here.
    #[inline(always)]
    pub fn update(&self, node: &mut Node) -> bool {
        let entries = node.padded().iter().fold(Value::NONE.index(), |bits, &arg| bits & self.table[arg].index());
        let touched = entries != Value::NONE.index();
        if touched {
            self.resolve(node.args_mut());
        }
        touched
    }

    /// Drops the replaced nodes, and redirects every use of them.
    pub fn apply(&self, f: &mut Function) {
        for id in 0..if self.any { f.blocks.len() } else { 0 } {
            let mut body = std::mem::take(&mut f.blocks[id].body);
            body.retain(|&value| {
                self.update(&mut f[value]);
                self.get(value) == value
            });
            f.blocks[id].body = body;
        }
        self.apply_outside_bodies(f);
    }

    fn apply_outside_bodies(&self, f: &mut Function) {
        for id in 0..if self.any { f.blocks.len() } else { 0 } {
            let mut replaced = false;
            for index in 0..f.blocks[id].phis.len() {
                let phi = f.blocks[id].phis[index];
                replaced |= self.table[phi] != Value::NONE;
                self.resolve(f.inputs_mut(phi));
            }
            if replaced {
                f.blocks[id].phis.retain(|&phi| self.get(phi) == phi);
            }
            self.resolve(f.blocks[id].exit.operand_mut().map_or(&mut [], std::slice::from_mut));
        }
        self.resolve(&mut f.frame.arguments);
    }
}

pub trait Visitor {
    /// Before the body of the builder's current block.
    fn enter(&mut self, _f: &mut Builder, _aliases: &mut Aliases) {}

    /// Gives what stands for a node, which is out of its block until [`Builder::keep`] puts it back.
    fn node(&mut self, f: &mut Builder, value: Value, aliases: &mut Aliases) -> Value;

    /// After that body.
    fn leave(&mut self, _f: &mut Builder, _aliases: &Aliases) {}
}

/// `ALL` says whether the nodes that stay as they are get numbered too.
struct Patch<F, const ALL: bool>(F);

impl<F: FnMut(&mut Builder, Value) -> Option<Value>, const ALL: bool> Visitor for Patch<F, ALL> {
    #[inline(always)]
    fn node(&mut self, f: &mut Builder, value: Value, aliases: &mut Aliases) -> Value {
        let before = f[value].padded();
        if !aliases.update(&mut f[value]) {
            return self.0(f, value).unwrap_or_else(|| if ALL { f.keep_settled(value) } else { f.put_back(value) });
        }
        if f[value].padded() != before {
            aliases.table[value] = value;
        }
        self.0(f, value).unwrap_or_else(|| f.keep(value))
    }
}

/// Replaces each node for which `visit` gives a value. Rules and numbering see only what is new, and what reads it.
pub fn patch(f: &mut Builder, rules: Option<Rules>, visit: impl FnMut(&mut Builder, Value) -> Option<Value>) {
    sweep(f, rules, &mut Patch::<_, false>(visit));
}

/// The same, and also finds where a new node equals an old one.
pub fn patch_and_number(
    f: &mut Builder,
    rules: Option<Rules>,
    visit: impl FnMut(&mut Builder, Value) -> Option<Value>,
) {
    sweep(f, rules, &mut Patch::<_, true>(visit));
}

/// Sweeps in the dominator tree's preorder. With `rules` comes value numbering.
pub fn sweep(f: &mut Builder, rules: Option<Rules>, visitor: &mut impl Visitor) {
    let (mut aliases, mut body) = (Aliases::new(f), Vec::new());
    f.set_rules(rules);
    f.number_values(rules.is_some());
    for id in f.dominators().preorder() {
        f.block = id;
        body.clear();
        if !f.blocks[id].body.is_empty() {
            body.append(&mut f.blocks[id].body);
        }
        visitor.enter(f, &mut aliases);
        for &value in &body {
            f.inherit_origin(value);
            let new = visitor.node(f, value, &mut aliases);
            aliases.set(value, new);
        }
        f.set_origin(None);
        visitor.leave(f, &aliases);
    }
    aliases.apply_outside_bodies(f);
    f.set_rules(None);
    f.number_values(false);
}
