//! Orders and trees over graphs whose nodes are numbered from a root at 0.

/// The nodes that the root reaches, each before its successors unless a cycle prevents it. Where there is a choice, a
/// successor of lower `rank` comes first.
pub fn reverse_postorder<'a, R: Ord>(
    count: usize,
    succs: impl Fn(usize) -> &'a [usize],
    rank: impl Fn(usize) -> R,
) -> Vec<usize> {
    let (mut order, mut seen) = (Vec::with_capacity(count), vec![false; count]);
    let mut stack = vec![(0, false)];
    while let Some((node, finished)) = stack.pop() {
        if finished {
            order.push(node);
        } else if !std::mem::replace(&mut seen[node], true) {
            stack.push((node, true));
            let first = stack.len();
            stack.extend(succs(node).iter().filter(|&&succ| !seen[succ]).map(|&succ| (succ, false)));
            stack[first..].sort_by_key(|entry| rank(entry.0));
        }
    }
    order.reverse();
    order
}

/// A tree in which a parent's number is lower than its children's.
#[derive(Default, PartialEq, Eq)]
pub struct Tree {
    parents: Vec<usize>,
    /// Each node's position in preorder, and the size of its subtree.
    spans: Vec<(u32, u32)>,
}

impl Tree {
    pub fn new(parents: Vec<usize>) -> Self {
        let mut spans = vec![(0, 1); parents.len()];
        for node in (1..parents.len()).rev() {
            spans[parents[node]].1 += spans[node].1;
        }
        let mut next = vec![1; parents.len()];
        for node in 1..parents.len() {
            spans[node].0 = next[parents[node]];
            next[parents[node]] += spans[node].1;
            next[node] = spans[node].0 + 1;
        }
        Self { parents, spans }
    }

    /// The dominator tree of a graph in reverse postorder, by Cooper, Harvey and Kennedy's iteration.
    pub fn dominators<'a>(count: usize, preds: impl Fn(usize) -> &'a [usize]) -> Self {
        const UNKNOWN: usize = usize::MAX;
        let mut parents = vec![UNKNOWN; count];
        parents[0] = 0;
        loop {
            let (mut changed, mut climbed_for) = (false, vec![0; count]);
            for node in 1..count {
                let known = preds(node).iter().copied().filter(|&pred| parents[pred] != UNKNOWN);
                let parent = known.reduce(|a, b| common(&parents, &mut climbed_for, node, [a, b])).unwrap_or(0);
                changed |= std::mem::replace(&mut parents[node], parent) != parent;
            }
            // An edge back to a dominator changes nothing, and compilers make no other.
            let tree = Self::new(parents);
            if !changed
                || (1..count).all(|node| preds(node).iter().all(|&pred| pred < node || tree.contains(node, pred)))
            {
                return tree;
            }
            parents = tree.parents;
        }
    }

    #[inline]
    pub fn parent(&self, node: usize) -> usize {
        self.parents[node]
    }

    /// Whether `node` is `ancestor` or lies below it.
    #[inline]
    pub fn contains(&self, ancestor: usize, node: usize) -> bool {
        let (first, size) = self.spans[ancestor];
        self.spans[node].0.wrapping_sub(first) < size
    }

    /// Parents before children, and siblings by number.
    pub fn preorder(&self) -> Vec<usize> {
        let mut order = vec![0; self.spans.len()];
        for (node, span) in self.spans.iter().enumerate() {
            order[span.0 as usize] = node;
        }
        order
    }
}

/// The nearest common ancestor of `found` and one more predecessor of `join`. All that was climbed for the earlier ones
/// lies below `found`, so a ladder of early exits is climbed once.
fn common(parents: &[usize], climbed_for: &mut [usize], join: usize, [mut found, mut pred]: [usize; 2]) -> usize {
    while found != pred && climbed_for[pred] != join {
        let lower = if found > pred { &mut found } else { &mut pred };
        climbed_for[*lower] = join;
        *lower = parents[*lower];
    }
    found
}
