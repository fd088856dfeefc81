//! Arranges decoded code in blocks, with calls as jumps.
//!
//! A function is copied for each call, which gives the optimizer straight code. Where that would recurse or grow too
//! large, each function stands once. Its returns then go to a dispatcher: an empty block that switches over the calls.
//! All indirect calls share one dispatcher too, so the edges grow with calls plus targets, and not with their product.

use std::ops::Range;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::code::{Code, INSTRUCTION_LIMIT, Targets};
use super::{Refusal, tails};
use crate::ir::{Block, BlockId, reverse_postorder};
use crate::rdna::tables::Flow;

/// Copying functions may add this many instructions, and double the code.
const COPY_ALLOWANCE: usize = 20_000;
/// Without dispatchers, indirect calls and jumps may have this many edges, and a few for each of them and each target.
const EDGE_ALLOWANCE: usize = 128;
const EDGES_PER_ENDPOINT: usize = 4;
/// The address of the block that traps after a dead end.
const DEAD_END: u64 = u64::MAX - 1;
/// The second block before ordering. It ends the function.
const EXIT: BlockId = 1;

/// How control leaves a block, beyond what its last instruction says.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Transfer {
    #[default]
    Direct,
    /// It passes its target to its one successor, a dispatcher.
    Dispatcher,
    /// It passes its target to the outlined callees, and goes on when they return.
    Call,
    /// It is empty, and returns from the outlined callees.
    Return,
    /// It is empty, and traps unless it has keys.
    Trap,
}

#[derive(Clone, Default)]
pub struct Node {
    /// Its instructions. The last one's `flow` says how it ends. With none, it just goes on.
    pub insts: Range<usize>,
    /// A branch's target comes before its fall-through.
    pub succs: SmallVec<[BlockId; 2]>,
    /// For a jump through a register or a dispatcher, the address of each successor.
    pub keys: Vec<u32>,
    pub transfer: Transfer,
    address: u64,
}

/// Blocks in reverse postorder. The first sets the wave up. A kernel's then goes to the code or to an empty last one.
pub struct Graph {
    pub nodes: Vec<Node>,
}

/// What a graph holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Root {
    /// A kernel, and all that it calls.
    Kernel,
    /// The same, without the targets of its indirect calls.
    Caller,
    /// Those targets, and all that they call. A return to the kernel has the key `return_key`.
    Callees { return_key: u32 },
}

/// One copy of a function.
#[derive(Default)]
struct Context {
    entry: Option<u64>,
    caller: Option<usize>,
    /// The addresses and nodes that it may return to, and the nodes that return.
    sites: Vec<(u64, BlockId)>,
    returns: Vec<BlockId>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Calls {
    /// Each call has a copy of the function.
    Copied,
    /// Each function stands once, and returns to those that call it.
    Shared,
    /// Each instruction stands once, and a return may go to after any call.
    Flat,
}

struct Walk<'a> {
    code: &'a Code,
    root: Root,
    calls: Calls,
    nodes: Vec<Node>,
    contexts: Vec<Context>,
    /// By entry. The targets of indirect calls have one between them, under `None`.
    shared: FxHashMap<Option<u64>, usize>,
    known: FxHashMap<(usize, u64), BlockId>,
    /// By context, targets, and whether it serves returns too.
    dispatchers: FxHashMap<(usize, Targets, bool), BlockId>,
    pending: Vec<(BlockId, usize)>,
    size: usize,
    /// How many more edges indirect calls and jumps may have.
    edge_budget: usize,
}

impl Graph {
    /// The graph in which each call has a copy of its function, unless that recurses or is too large.
    pub fn copy_callees(code: &Code, root: Root) -> Option<Self> {
        Walk::run(code, root, Calls::Copied).map(|nodes| Self::order_nodes(code, nodes))
    }

    /// The graph in which calls share functions.
    pub fn share_callees(code: &Code, root: Root) -> Result<Self, Refusal> {
        let nodes = [Calls::Shared, Calls::Flat].into_iter().find_map(|calls| Walk::run(code, root, calls));
        let nodes = nodes.ok_or_else(|| Refusal::kernel(format!("it has over {INSTRUCTION_LIMIT} instructions")))?;
        Ok(Self::order_nodes(code, nodes))
    }

    fn order_nodes(code: &Code, mut nodes: Vec<Node>) -> Self {
        tails::merge(code, &mut nodes);
        split_edges(&mut nodes);

        // Compilers keep a loop's blocks together, so following their order does too.
        let order = reverse_postorder(nodes.len(), |node| &nodes[node].succs, |node| nodes[node].address);
        let mut position = vec![0; nodes.len()];
        order.iter().enumerate().for_each(|(new, &old)| position[old] = new);
        let renumber = |&old: &usize| {
            let mut node = std::mem::take(&mut nodes[old]);
            node.succs.iter_mut().for_each(|succ| *succ = position[*succ]);
            node
        };
        Self { nodes: order.iter().map(renumber).collect() }
    }

    /// Empty IR blocks with the graph's edges.
    pub fn blocks(&self) -> Vec<Block> {
        let mut blocks: Vec<_> =
            self.nodes.iter().map(|node| Block { succs: node.succs.clone(), ..Block::default() }).collect();
        for (id, node) in self.nodes.iter().enumerate() {
            node.succs.iter().for_each(|&succ| blocks[succ].preds.push(id));
        }
        blocks
    }
}

/// Gives each edge from a branch to a join a block of its own.
fn split_edges(nodes: &mut Vec<Node>) {
    let mut preds = vec![0; nodes.len()];
    nodes.iter().flat_map(|node| &node.succs).for_each(|&succ| preds[succ] += 1);
    for id in 0..nodes.len() {
        let branches = nodes[id].succs.len() > 1 || !nodes[id].keys.is_empty();
        for index in 0..if branches { nodes[id].succs.len() } else { 0 } {
            let succ = nodes[id].succs[index];
            if preds[succ] > 1 {
                nodes[id].succs[index] = nodes.len();
                nodes.push(Node {
                    succs: [succ].into_iter().collect(),
                    address: nodes[succ].address,
                    ..Node::default()
                });
            }
        }
    }
}

impl<'a> Walk<'a> {
    /// `None` if the blocks would have too many instructions or edges, or if two return sites cannot be told apart.
    fn run(code: &'a Code, root: Root, calls: Calls) -> Option<Vec<Node>> {
        let limit = if calls == Calls::Flat { INSTRUCTION_LIMIT } else { 2 * code.insts.len() + COPY_ALLOWANCE };
        let (nodes, contexts) =
            (vec![Node::default(), Node { address: u64::MAX, ..Node::default() }], vec![Context::default()]);
        let (shared, known, dispatchers, pending) = Default::default();
        let edge_budget = EDGE_ALLOWANCE + EDGES_PER_ENDPOINT * (code.callees.len() + code.cases.len());
        let mut walk =
            Self { code, root, calls, nodes, contexts, shared, known, dispatchers, pending, size: 0, edge_budget };
        if let Root::Callees { return_key } = root {
            walk.shared.insert(None, 0);
            walk.contexts[0].sites.push((return_key.into(), EXIT));
            walk.nodes[EXIT].transfer = Transfer::Return;
            walk.nodes[0].succs = [walk.get_dispatcher(0, Targets::Callees, false)].into_iter().collect();
        } else {
            walk.nodes[0].succs = [EXIT, walk.node(0, code.insts[0].address)].into();
        }
        while let Some((node, context)) = walk.pending.pop() {
            walk.visit(node, context)?;
            if walk.size > limit {
                return None;
            }
        }
        for context in &mut walk.contexts {
            context.sites.sort_unstable();
            context.sites.dedup();
            if context.sites.windows(2).any(|pair| pair[0].0 == pair[1].0) {
                return None;
            }
            for &node in &context.returns {
                // A computed jump's own guess at a return site would stay inside the function.
                let (node, sites) = (&mut walk.nodes[node], &context.sites);
                let is_site = |key: u32| sites.binary_search_by_key(&key.into(), |site| site.0).is_ok();
                let edges = node.keys.iter().copied().zip(node.succs.iter().copied()).filter(|edge| !is_site(edge.0));
                (node.keys, node.succs) = edges.chain(sites.iter().map(|site| (site.0 as u32, site.1))).unzip();
            }
        }
        Some(walk.nodes)
    }

    fn node(&mut self, context: usize, address: u64) -> BlockId {
        *self.known.entry((context, address)).or_insert_with(|| {
            self.pending.push((self.nodes.len(), context));
            self.nodes.push(Node { address, ..Node::default() });
            self.nodes.len() - 1
        })
    }

    /// The block that the instruction at `index` reaches at `address` without a call.
    fn get_successor(&mut self, context: usize, index: usize, address: u64) -> BlockId {
        self.node(context, if self.code.dead_ends.contains(&(index, address)) { DEAD_END } else { address })
    }

    /// The block that switches over `targets` in `context`, and over the context's return sites if `returns`.
    fn get_dispatcher(&mut self, context: usize, targets: Targets, returns: bool) -> BlockId {
        if let Some(&dispatcher) = self.dispatchers.get(&(context, targets, returns)) {
            return dispatcher;
        }
        let addresses = self.code.get_addresses(targets);
        let succs = addresses.iter().map(|&address| self.node(context, address)).collect();
        let (keys, dispatcher) = (addresses.iter().map(|&address| address as u32).collect(), self.nodes.len());
        self.nodes.push(Node { succs, keys, transfer: Transfer::Trap, ..Node::default() });
        self.contexts[context].returns.extend(returns.then_some(dispatcher));
        self.dispatchers.insert((context, targets, returns), dispatcher);
        dispatcher
    }

    fn visit(&mut self, node: BlockId, context: usize) -> Option<()> {
        let code = self.code;
        let Some(first) = code.find(self.nodes[node].address) else {
            self.nodes[node].transfer = Transfer::Trap;
            return Some(());
        };
        let last = code.find_block_end(first);
        self.nodes[node].insts = first..last + 1;
        self.size += last + 1 - first;

        let inst = &code.insts[last];
        let addresses: &[u64] = match inst.flow() {
            Flow::Next => &[inst.end()],
            Flow::Jump => &[inst.target()],
            Flow::Branch => &[inst.target(), inst.end()],
            Flow::End | Flow::Trap => &[],
            Flow::Call => {
                let callee = self.enter_callee(context, Some(inst.target()), last)?;
                self.nodes[node].succs = [self.node(callee, inst.target())].into_iter().collect();
                return Some(());
            }
            Flow::JumpTo | Flow::CallTo => return self.visit_indirect(node, context, last),
        };
        self.nodes[node].succs = addresses.iter().map(|&address| self.get_successor(context, last, address)).collect();
        Some(())
    }

    /// Adds the edges of the jump or call through a register at `index`.
    fn visit_indirect(&mut self, node: BlockId, context: usize, index: usize) -> Option<()> {
        let (code, inst) = (self.code, &self.code.insts[index]);
        let (targets, is_call) = (code.classify_targets(index), inst.flow() == Flow::CallTo);
        let (addresses, is_known) = (code.get_addresses(targets), targets == Targets::Known(index));
        let returns = !is_call && !is_known;
        let is_outlined = is_call && !is_known && self.root == Root::Caller;
        if is_outlined || self.calls != Calls::Copied && !is_known && (returns || !addresses.is_empty()) {
            let (transfer, succ) = if is_outlined {
                (Transfer::Call, self.get_successor(context, index, inst.end()))
            } else {
                let context = if is_call { self.enter_callee(context, None, index)? } else { context };
                (Transfer::Dispatcher, self.get_dispatcher(context, targets, returns))
            };
            (self.nodes[node].transfer, self.nodes[node].succs) = (transfer, [succ].into_iter().collect());
            return Some(());
        }
        if addresses.len() > 1 {
            self.edge_budget = (self.edge_budget + EDGES_PER_ENDPOINT).checked_sub(addresses.len())?;
        }
        self.contexts[context].returns.extend(returns.then_some(node));
        for &address in addresses {
            let context = if is_call { self.enter_callee(context, Some(address), index)? } else { context };
            let succ = self.node(context, address);
            self.nodes[node].succs.push(succ);
            self.nodes[node].keys.push(address as u32);
        }
        Some(())
    }

    /// The context in which `entry` runs when the instruction at `index` calls it. `None` is any indirect target.
    fn enter_callee(&mut self, caller: usize, entry: Option<u64>, index: usize) -> Option<usize> {
        let fresh = self.contexts.len();
        let callee = match self.calls {
            Calls::Copied => fresh,
            Calls::Shared => {
                let key = entry.filter(|entry| self.code.callees.binary_search(entry).is_err());
                *self.shared.entry(key).or_insert(fresh)
            }
            Calls::Flat => 0,
        };
        if self.calls == Calls::Copied
            && std::iter::successors(Some(caller), |&c| self.contexts[c].caller)
                .any(|c| self.contexts[c].entry == entry)
        {
            return None;
        }
        if callee == fresh {
            self.contexts.push(Context { entry, caller: Some(caller), ..Context::default() });
        }
        let site = self.code.insts[index].end();
        let back = self.get_successor(caller, index, site);
        self.contexts[callee].sites.push((site, back));
        Some(callee)
    }
}
