//! Checks a function's invariants:
//!
//! - Predecessors are sorted and mirror successors, and every block but the entry has an earlier predecessor.
//! - A block has as many successors as its exit needs, and those of a branch or switch have no other predecessor.
//! - A block is dominated by the first block of its region.
//! - Each node is listed once, in the block that it names, and a phi has an input for each predecessor.
//! - A definition dominates its uses.
//! - Operands have the types that their operation takes.

use super::{Access, BlockId, Class, Exit, Function, Op, Space, Traits, Type, Value};

impl Function {
    pub fn verify(&self) -> Result<(), String> {
        (0..self.blocks.len()).try_for_each(|id| self.verify_edges(id).map_err(|why| format!("block{id}: {why}")))?;
        let dominators = self.find_dominators();
        require(dominators == *self.dominators(), "its edges changed, and its blocks were not reordered")?;
        let mut position = self.table(None);
        for (index, value) in self.values().enumerate() {
            require(position[value].replace(index).is_none(), "a node is listed twice")?;
        }
        let reaches = |value: Value, block: BlockId, before: Option<usize>| match self.node(value) {
            None => true,
            Some(node) if node.block() == block => {
                position[value].is_some_and(|at| before.is_none_or(|user| at < user))
            }
            Some(node) => position[value].is_some() && dominators.contains(node.block(), block),
        };
        for (id, block) in self.blocks.iter().enumerate() {
            for &value in block.phis.iter().chain(&block.body) {
                let check = || {
                    require(self[value].block() == id, "it names another block")?;
                    self.verify_types(value)?;
                    let mut inputs = self.inputs(value).iter().enumerate();
                    require(
                        inputs.all(|(index, &input)| match self[value].op {
                            Op::Phi => reaches(input, block.preds[index], None),
                            _ => reaches(input, id, position[value]),
                        }),
                        "an operand's definition does not dominate it",
                    )
                };
                check().map_err(|why| format!("v{}: {why}", value.index()))?;
            }
            let wanted = if matches!(block.exit, Exit::Branch(_)) { Type::Pred } else { Type::B32 };
            let fits = block.exit.operand().is_none_or(|value| reaches(value, id, None) && self.ty(value) == wanted);
            require(fits, &format!("block{id}: its exit's operand is mistyped or undefined"))?;
            require(dominators.contains(block.region, id), &format!("block{id}: its region does not dominate it"))?;
        }
        Ok(())
    }

    fn verify_edges(&self, id: BlockId) -> Result<(), String> {
        let block = &self.blocks[id];
        require(block.preds.is_sorted_by(|a, b| a < b), "its predecessors are out of order")?;
        require(block.preds.first().map_or(id == 0, |&first| first < id), "no earlier block leads to it")?;
        require(
            block.preds.iter().all(|&pred| self.blocks[pred].succs.contains(&id)),
            "a predecessor does not lead to it",
        )?;
        let succs = match &block.exit {
            Exit::Jump => 1,
            Exit::Branch(_) => 2,
            Exit::Switch(_, keys) => keys.len(),
            Exit::Return | Exit::Trap => 0,
        };
        require(block.succs.len() == succs, "its exit does not fit its successors")?;
        block.succs.iter().try_for_each(|&succ| {
            let preds = &self.blocks[succ].preds;
            require(preds.binary_search(&id).is_ok(), "a successor does not list it")?;
            require(block.exit == Exit::Jump || preds.len() == 1, "a successor of its branch has another predecessor")
        })
    }

    fn verify_types(&self, value: Value) -> Result<(), String> {
        let (node, inputs) = (&self[value], self.inputs(value));
        let mut wanted: Vec<Type> = match node.op {
            Op::Phi => vec![node.ty; self.blocks[node.block()].preds.len()],
            Op::Vector => vec![Type::B32; inputs.len()],
            Op::Extract => vec![Type::Vector],
            Op::Param => Vec::new(),
            op => {
                require(node.ty == op.info().result.ty, "its type is not its operation's")?;
                op.info().params.iter().filter(|param| param.class != Class::Address).map(|param| param.ty).collect()
            }
        };
        if node.op.is(Traits::ACCESS) {
            let Access { space, tested, .. } = node.access();
            let address = if matches!(space, Space::Shared | Space::Local) { Type::B32 } else { Type::B64 };
            wanted.splice(0..0, [address, Type::B32, Type::Pred]);
            wanted.extend(tested.then_some(Type::Pred));
        }
        let has_members = node.op.is(Traits::COLLECTIVE) && inputs.len() > wanted.len();
        wanted.extend((node.op.is(Traits::TAKES_MODE) || has_members).then_some(Type::B32));
        let actual: Vec<_> = inputs.iter().map(|&input| self.ty(input)).collect();
        require(actual == wanted, &format!("{} takes {wanted:?}, not {actual:?}", node.op.info().name))
    }
}

fn require(condition: bool, otherwise: &str) -> Result<(), String> {
    if condition { Ok(()) } else { Err(otherwise.to_owned()) }
}
