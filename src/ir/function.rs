//! A function: nodes in one flat vector, and blocks that list them.

use std::cell::OnceCell;
use std::ops::{Index, IndexMut};
use std::rc::Rc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::op::OPS;
use super::origins::{Origin, Origins};
use super::{Frame, Node, Op, Table, Traits, Tree, Type, Value, reverse_postorder};

/// A block's position. Blocks are in reverse postorder, so only a loop's edges go back, and block 0 is the entry.
pub type BlockId = usize;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Exit {
    Jump,
    /// To the first successor if the predicate holds, else to the second.
    Branch(Value),
    /// To the successor at the value's position among the keys. Any other value traps.
    Switch(Value, Vec<u32>),
    Return,
    #[default]
    Trap,
}

impl Exit {
    #[inline]
    pub fn operand(&self) -> Option<Value> {
        if let Self::Branch(value) | Self::Switch(value, _) = self { Some(*value) } else { None }
    }

    #[inline]
    pub fn operand_mut(&mut self) -> Option<&mut Value> {
        if let Self::Branch(value) | Self::Switch(value, _) = self { Some(value) } else { None }
    }
}

/// Which of its predecessor's threads enter a block.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Entry {
    /// All, or none.
    #[default]
    Together,
    /// Some. The others wait for them where the block's region ends.
    Narrowed,
    /// Some. The others return.
    Survivors,
}

/// A successor of a branch or switch has no other predecessor.
#[derive(Clone, Default)]
pub struct Block {
    pub phis: Vec<Value>,
    pub body: Vec<Value>,
    pub exit: Exit,
    pub exit_origin: Origin,
    pub preds: SmallVec<[BlockId; 2]>,
    pub succs: SmallVec<[BlockId; 2]>,
    pub entry: Entry,
    /// The first block of the innermost part of the function that only some of a warp's threads run: the taken side of
    /// an `if`, or a loop that they leave one by one. Outside all such parts, 0.
    pub region: BlockId,
    /// Whether the threads that run its exit are known to agree.
    pub uniform: bool,
}

#[derive(Clone, Default)]
pub struct Function {
    nodes: Vec<Node>,
    pub blocks: Vec<Block>,
    pub frame: Frame,
    inputs: Vec<SmallVec<[Value; 4]>>,
    pool: Vec<u64>,
    pooled: FxHashMap<u64, usize>,
    pub(super) origins: Origins,
    /// A bit for each operation that a node was ever made with.
    made: [u64; OPS.len().div_ceil(64)],
    /// Kept until the blocks are reordered.
    dominators: OnceCell<Rc<Tree>>,
}

impl Index<Value> for Function {
    type Output = Node;

    #[inline]
    fn index(&self, value: Value) -> &Node {
        &self.nodes[value.index()]
    }
}

impl IndexMut<Value> for Function {
    #[inline]
    fn index_mut(&mut self, value: Value) -> &mut Node {
        &mut self.nodes[value.index()]
    }
}

impl Function {
    pub fn with_capacity(nodes: usize) -> Self {
        Self { nodes: Vec::with_capacity(nodes), ..Self::default() }
    }

    /// The node that defines a value, unless it is a constant.
    #[inline]
    pub fn node(&self, value: Value) -> Option<&Node> {
        self.nodes.get(value.index())
    }

    /// The operands of `value`, if `op` defines it.
    #[inline(always)]
    pub fn operands<const N: usize>(&self, value: Value, op: Op) -> Option<[Value; N]> {
        self.node(value).filter(|node| node.op == op).and_then(|node| node.padded().first_chunk().copied())
    }

    #[inline]
    pub fn node_count(&self) -> usize {
        self.nodes.len()
    }

    pub fn table<T: Clone>(&self, default: T) -> Table<T> {
        Table::new(self.nodes.len(), default)
    }

    #[inline]
    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        Value::inline(ty, bits).unwrap_or_else(|| self.large_constant(ty, bits & ty.mask()))
    }

    fn large_constant(&mut self, ty: Type, bits: u64) -> Value {
        let index = self.pooled.entry(bits).or_insert_with(|| {
            self.pool.push(bits);
            self.pool.len() - 1
        });
        Value::pooled(ty, *index)
    }

    #[inline]
    pub fn word(&mut self, bits: u32) -> Value {
        self.constant(Type::B32, bits.into())
    }

    /// A constant's bits.
    #[inline]
    pub fn bits(&self, value: Value) -> Option<u64> {
        value.is_constant().then(|| value.constant_bits(&self.pool))
    }

    #[inline]
    pub fn signed(&self, value: Value) -> Option<i64> {
        self.bits(value).map(|bits| value.constant_type().sign_extend(bits))
    }

    #[inline]
    pub fn ty(&self, value: Value) -> Type {
        self.node(value).map_or_else(|| value.constant_type(), |node| node.ty)
    }

    /// Adds a node to the end of a block.
    #[inline(always)]
    pub fn append(&mut self, block: BlockId, mut node: Node) -> Value {
        let value = Value::node(self.nodes.len());
        self.note(node.op);
        node.block = block as u32;
        self.nodes.push(node);
        self.blocks[block].body.push(value);
        value
    }

    /// Gives a value another definition in the same place.
    pub fn replace(&mut self, value: Value, mut node: Node) {
        self.note(node.op);
        node.block = self[value].block;
        self[value] = node;
    }

    #[inline(always)]
    fn note(&mut self, op: Op) {
        self.made[op as usize / 64] |= 1 << (op as usize % 64);
    }

    /// Adds a phi. The caller sees to it that it ends up with an input for each predecessor.
    pub fn phi(&mut self, block: BlockId, ty: Type, inputs: impl IntoIterator<Item = Value>) -> Value {
        self.phi_of(block, ty, inputs.into_iter().collect())
    }

    #[inline]
    pub fn phi_of(&mut self, block: BlockId, ty: Type, inputs: SmallVec<[Value; 4]>) -> Value {
        let value = Value::node(self.nodes.len());
        self.nodes.push_mut(Node::new(Op::Phi, ty, self.inputs.len() as u32, &[])).block = block as u32;
        self.inputs.push(inputs);
        self.blocks[block].phis.push(value);
        value
    }

    /// Moves each node to the start of another block. Those that go to one block keep their order.
    pub fn move_to_starts(&mut self, moves: &[(Value, BlockId)]) {
        let mut starts = vec![Vec::new(); self.blocks.len()];
        for &(value, block) in moves {
            self.nodes[value.index()].block = block as u32;
            starts[block].push(value);
        }
        for (id, (block, start)) in self.blocks.iter_mut().zip(starts).enumerate() {
            block.body.retain(|value| self.nodes[value.index()].block() == id);
            block.body.splice(0..0, start);
        }
    }

    /// A node's operands, or a phi's inputs.
    #[inline]
    pub fn inputs(&self, value: Value) -> &[Value] {
        let node = &self[value];
        if node.op == Op::Phi { &self.inputs[node.attr as usize] } else { node.args() }
    }

    #[inline]
    pub fn inputs_mut(&mut self, value: Value) -> &mut [Value] {
        let node = &mut self.nodes[value.index()];
        if node.op == Op::Phi { &mut self.inputs[node.attr as usize] } else { node.args_mut() }
    }

    /// The position of `pred` among the predecessors of `block`, which are kept in order.
    #[inline]
    pub fn edge(&self, pred: BlockId, block: BlockId) -> usize {
        self.blocks[block].preds.partition_point(|&other| other < pred)
    }

    /// Whether an edge comes back to this block.
    #[inline]
    pub fn is_header(&self, block: BlockId) -> bool {
        self.blocks[block].preds.last().is_some_and(|&last| last >= block)
    }

    /// How many phis and nodes the blocks list.
    pub fn size(&self) -> usize {
        self.blocks.iter().map(|block| block.phis.len() + block.body.len()).sum()
    }

    /// Every phi and node, block by block.
    #[inline]
    pub fn values(&self) -> Values<'_> {
        Values { blocks: self.blocks.iter(), current: [].iter(), next: &[] }
    }

    pub fn phis(&self) -> impl Iterator<Item = Value> {
        self.blocks.iter().flat_map(|block| &block.phis).copied()
    }

    /// Whether some node may have this operation. It is no more than a quick way to know that none has.
    pub fn may_contain(&self, op: Op) -> bool {
        self.made[op as usize / 64] >> (op as usize % 64) & 1 != 0
    }

    /// The nodes of an operation, in order.
    pub fn all(&self, op: Op) -> Vec<Value> {
        if self.may_contain(op) { self.matching(|node| node.op == op) } else { Vec::new() }
    }

    /// The nodes whose operation has any of `traits`, in order.
    pub fn with_traits(&self, traits: Traits) -> Vec<Value> {
        self.matching(|node| node.op.is(traits))
    }

    /// The nodes that pass a test, in order. Phis are left out.
    #[inline]
    pub fn matching(&self, test: impl Fn(&Node) -> bool) -> Vec<Value> {
        let mut found = Vec::new();
        for block in &self.blocks {
            found.extend(block.body.iter().filter(|&&value| test(&self[value])));
        }
        found
    }

    pub fn dominators(&self) -> Rc<Tree> {
        self.dominators.get_or_init(|| Rc::new(self.find_dominators())).clone()
    }

    pub(super) fn find_dominators(&self) -> Tree {
        Tree::dominators(self.blocks.len(), |block| &self.blocks[block].preds)
    }

    /// How regions nest. A block that starts none is a child of its own region.
    pub fn regions(&self, dominators: &Tree) -> Tree {
        let parent = |(id, block): (BlockId, &Block)| {
            if block.region == id { self.blocks[dominators.parent(id)].region } else { block.region }
        };
        Tree::new(self.blocks.iter().enumerate().map(parent).collect())
    }

    /// Restores the order of blocks, predecessors and phi inputs after successors were removed or redirected.
    pub fn reorder(&mut self) {
        self.dominators.take();
        let order = reverse_postorder(self.blocks.len(), |block| &self.blocks[block].succs, |block| block);
        let mut position = vec![BlockId::MAX; self.blocks.len()];
        for (new, &old) in order.iter().enumerate() {
            position[old] = new;
        }
        let mut edges = vec![SmallVec::<[(BlockId, usize); 2]>::new(); order.len()];
        for (new, &old) in order.iter().enumerate() {
            let stays = |&(_, &pred): &(usize, &BlockId)| {
                position[pred] != BlockId::MAX && self.blocks[pred].succs.contains(&old)
            };
            edges[new] = self.blocks[old]
                .preds
                .iter()
                .enumerate()
                .filter(stays)
                .map(|(at, &pred)| (position[pred], at))
                .collect();
            edges[new].sort_unstable();
        }
        let mut old_blocks = std::mem::replace(&mut self.blocks, Vec::with_capacity(order.len()));
        for (new, (&old, edges)) in order.iter().zip(edges).enumerate() {
            let mut block = std::mem::take(&mut old_blocks[old]);
            block.preds = edges.iter().map(|edge| edge.0).collect();
            block.succs.iter_mut().for_each(|succ| *succ = position[*succ]);
            block.region = position[block.region];
            let moved = |inputs: &[Value]| !edges.iter().map(|edge| edge.1).eq(0..inputs.len());
            let first_inputs = block.phis.first().map(|&phi| self.inputs(phi));
            for &phi in if first_inputs.is_some_and(moved) { &block.phis[..] } else { &[] } {
                let inputs = &mut self.inputs[self.nodes[phi.index()].attr as usize];
                *inputs = edges.iter().map(|edge| inputs[edge.1]).collect();
            }
            block.phis.iter().chain(&block.body).for_each(|value| self.nodes[value.index()].block = new as u32);
            self.blocks.push(block);
        }
    }
}

/// See [`Function::values`]. Adapters would spend more on each step than most passes do.
pub struct Values<'a> {
    blocks: std::slice::Iter<'a, Block>,
    current: std::slice::Iter<'a, Value>,
    next: &'a [Value],
}

impl Iterator for Values<'_> {
    type Item = Value;

    #[inline(always)]
    fn next(&mut self) -> Option<Value> {
        loop {
            if let Some(&value) = self.current.next() {
                return Some(value);
            }
            (self.current, self.next) = match self.next {
                [] => self.blocks.next().map(|block| (block.phis.iter(), &block.body[..]))?,
                body => (body.iter(), &[][..]),
            };
        }
    }
}
