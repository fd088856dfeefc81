//! Which instruction of the source each node came from, kept only when someone will ask.

use super::{Function, Value};

/// The address of an instruction, or `None` for what no one instruction asked for.
pub type Origin = Option<u64>;

/// Nodes are only ever added, so each run of them has one entry: its first node and their origin. Empty if not kept.
#[derive(Clone, Default)]
pub struct Origins(Vec<(usize, Origin)>);

impl Function {
    pub fn keep_origins(&mut self) {
        self.origins.0.push((self.node_count(), None));
    }

    /// Gives the nodes that are added from here on the origin of `value`.
    #[inline]
    pub fn inherit_origin(&mut self, value: Value) {
        if !self.origins.0.is_empty() {
            self.set_origin(self.origin(value));
        }
    }

    /// Gives an origin to the nodes that are added from here on.
    #[inline]
    pub fn set_origin(&mut self, origin: Origin) {
        let next = self.node_count();
        if !self.origins.0.is_empty() {
            self.origins.0.pop_if(|run| run.0 == next);
            self.origins.0.push((next, origin));
        }
    }

    #[inline]
    pub fn origin(&self, value: Value) -> Origin {
        let runs = &self.origins.0;
        runs[..runs.partition_point(|run| run.0 <= value.index())].last()?.1
    }
}
