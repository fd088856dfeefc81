//! Keeps the sums of matrix products in NVIDIA's layout.
//!
//! Each product takes its sums through `to_fragment` and gives them back through `from_fragment`, which undo each other.
//! Where one feeds the other, directly or through phis, both go. What is left of `from_fragment` moves down to its uses,
//! which for a sum is after its loop. The function must still be in lockstep, so that a whole warp runs every block.

use rustc_hash::{FxHashMap, FxHashSet};

use super::flow::loops;
use super::rewrite::Aliases;
use crate::ir::{BlockId, Builder, Function, Node, Op, Type, Value};

type Words = [Value; 4];

/// How many groups of phis are searched for a fragment.
const REACH: usize = 64;

pub fn run(f: &mut Builder) -> bool {
    let entries: Vec<Value> = f.all(Op::ToFragment);
    if entries.is_empty() {
        return false;
    }
    let mut carried = Carried { aliases: Aliases::new(f), phis: FxHashMap::default(), open: Vec::new() };
    for entry in entries {
        let words = words_of(f, f[entry][0]);
        if let Some(fragment) = carried.known(f, words) {
            f.replace(entry, Node::new(Op::Vector, Type::Vector, 0, &fragment));
        }
    }
    carried.close(f);
    carried.aliases.apply(f);
    super::simplify::run(f);
    sink(f);
    true
}

fn words_of(f: &Function, vector: Value) -> Words {
    std::array::from_fn(|index| f[vector][index])
}

/// The fragment that these words were made from.
fn undone(f: &Function, words: Words) -> Option<Words> {
    let [vector] = f.operands(words[0], Op::Extract)?;
    let [fragment] = f.operands(vector, Op::FromFragment)?;
    let in_order =
        (0..).zip(words).all(|(index, word)| f.operands(word, Op::Extract) == Some([vector]) && f[word].attr == index);
    in_order.then(|| words_of(f, fragment))
}

/// What each edge brings, if the words are phis of one block.
fn incoming(f: &Function, words: Words) -> Option<(BlockId, Vec<Words>)> {
    let block = f.node(words[0])?.block();
    let joins = |&word: &Value| f.node(word).is_some_and(|node| node.op == Op::Phi && node.block() == block);
    let edges = 0..f.blocks[block].preds.len();
    words.iter().all(joins).then(|| (block, edges.map(|edge| words.map(|phi| f.inputs(phi)[edge])).collect()))
}

fn leads_to_fragment(f: &Function, words: Words) -> bool {
    let (mut pending, mut seen) = (vec![words], FxHashSet::default());
    while let Some(words) = pending.pop().filter(|_| seen.len() < REACH) {
        if undone(f, words).is_some() {
            return true;
        }
        if seen.insert(words) {
            pending.extend(incoming(f, words).into_iter().flat_map(|found| found.1));
        }
    }
    false
}

/// The groups of phis that now carry a fragment.
struct Carried {
    aliases: Aliases,
    phis: FxHashMap<Words, Words>,
    /// Those whose inputs are yet to be found.
    open: Vec<Words>,
}

impl Carried {
    /// The fragment of `words`, if it needs no shuffle here.
    fn known(&mut self, f: &mut Builder, words: Words) -> Option<Words> {
        if words[0].is_constant() && words == [words[0]; 4] {
            return Some(words);
        }
        undone(f, words).or_else(|| self.phis.get(&words).copied()).or_else(|| {
            let (block, edges) = incoming(f, words).filter(|_| leads_to_fragment(f, words))?;
            let fragment = words.map(|_| f.phi(block, Type::B32, vec![Value::ZERO; edges.len()]));
            self.phis.insert(words, fragment);
            self.open.push(words);
            Some(fragment)
        })
    }

    /// Gives the new phis their inputs, and makes the old ones from them.
    fn close(&mut self, f: &mut Builder) {
        while let Some(words) = self.open.pop() {
            let (Some((block, edges)), fragment) = (incoming(f, words), self.phis[&words]) else { continue };
            for (edge, brought) in edges.into_iter().enumerate() {
                let pred = f.blocks[block].preds[edge];
                let inputs = self.known(f, brought).unwrap_or_else(|| convert(f, pred, Op::ToFragment, brought));
                fragment.into_iter().zip(inputs).for_each(|(phi, input)| f.inputs_mut(phi)[edge] = input);
            }
            let rest = std::mem::take(&mut f.blocks[block].body);
            let again = convert(f, block, Op::FromFragment, fragment);
            f.blocks[block].body.extend(rest);
            words.into_iter().zip(again).for_each(|(old, new)| self.aliases.set(old, new));
        }
    }
}

fn convert(f: &mut Builder, block: BlockId, op: Op, words: Words) -> Words {
    f.block = block;
    let vector = f.vector(&words);
    let converted = f.op(op, &[vector]);
    f.words(converted)
}

/// Moves each `from_fragment` to the nearest block above all its uses, unless that is inside a further loop.
fn sink(f: &mut Builder) {
    let (dominators, loops) = (f.dominators(), loops(f));
    let source =
        |word| f.operands(word, Op::Extract).map(|[vector]| vector).filter(|&vector| f[vector].op == Op::FromFragment);
    let mut homes = f.table(None);
    for (id, block) in f.blocks.iter().enumerate() {
        let edges = block.phis.iter().flat_map(|&phi| f.inputs(phi).iter().copied().zip(block.preds.iter().copied()));
        let uses = block.body.iter().flat_map(|&value| f[value].args()).copied().chain(block.exit.operand());
        for (vector, user) in
            edges.chain(uses.map(|word| (word, id))).filter_map(|(word, user)| Some((source(word)?, user)))
        {
            let mut home: BlockId = homes[vector].unwrap_or(user);
            // A loop that began before the conversion's own block is around that too.
            while !dominators.contains(home, user) || loops[home].is_some_and(|header| header > f[vector].block()) {
                home = dominators.parent(home);
            }
            homes[vector] = Some(home);
        }
    }
    let moves = |value| homes[source(value).unwrap_or(value)].filter(|&home| home != f[value].block());
    let moved: Vec<_> = f.values().filter_map(|value| Some((value, moves(value)?))).collect();
    f.move_to_starts(&moved);
}
