//! Which pointer arguments each global access goes through, where the launch promises that their buffers are disjoint.
//!
//! An address stays in a buffer if it is that buffer's pointer plus offsets widened from 32 bits. Anything that could
//! be the distance to another buffer, such as a 64-bit number or a difference of pointers, may lead anywhere.

use super::flow::derived_from;
use crate::ir::{Access, Function, Node, Op, Parameter, Space, Table, Traits, Type, Value};

/// A bit for each pointer argument, and one for the image. Where there are many arguments, they share bits.
pub type Set = u64;
pub const ANYWHERE: Set = Set::MAX;
const IMAGE: Set = 1 << 63;
/// No pointer, but an offset to one.
const OFFSET: Set = 0;

pub struct Buffers {
    sets: Table<Option<Set>>,
    written: Set,
}

fn pointer(f: &Function, node: &Node) -> Option<Set> {
    match (node.op, Parameter::locate(node.attr).0) {
        (Op::Param, index) if f.frame.params[index].is_pointer => Some(1 << (index % 63)),
        (Op::Image, _) => Some(IMAGE),
        _ => None,
    }
}

impl Buffers {
    pub fn new(f: &Function) -> Self {
        if !f.frame.disjoint {
            return Self { sets: Table::new(0, None), written: ANYWHERE };
        }
        let mut this = Self { sets: sets(f), written: 0 };
        let writes = f.values().map(|value| &f[value]).filter(|node| node.op.is(Traits::WRITES));
        this.written = writes.fold(0, |set, node| set | this.of(node));
        this
    }

    /// The buffers that an access may touch.
    pub fn of(&self, access: &Node) -> Set {
        match access.access().space {
            Space::Shared | Space::Local => 0,
            Space::Global => self.sets[access[Access::BASE]].filter(|&set| set != OFFSET).unwrap_or(ANYWHERE),
            Space::Generic => ANYWHERE,
        }
    }

    /// Marks the loads of buffers that nothing writes while the kernel runs, so that ptxas may move them past stores.
    pub fn mark_read_only(&self, f: &mut Function) {
        // Another kernel, or the host, may be signalling to this one.
        let listens = |node: &Node| {
            node.op == Op::AcquireDevice || node.op.is_load() && node.access().strong && self.of(node) != 0
        };
        if !f.frame.disjoint || f.values().any(|value| listens(&f[value])) {
            return;
        }
        for value in f.values().filter(|&value| f[value].op.is_load()).collect::<Vec<_>>() {
            let set = self.of(&f[value]);
            if set != 0 && set != ANYWHERE && set & self.written == 0 {
                f[value].attr = Access { read_only: true, ..f[value].access() }.pack();
            }
        }
    }
}

/// The values that may hold something of a pointer's bits.
fn tainted(f: &Function) -> Table<bool> {
    let carries = |node: &Node| node.ty != Type::Pred && !node.op.is(Traits::ACCESS);
    let direct = derived_from(f, |node| pointer(f, node).is_some(), carries);
    let stores = f.values().map(|value| &f[value]).filter(|node| node.op.is(Traits::WRITES));
    if stores.flat_map(|node| &node.args()[Access::DATA..]).any(|&data| direct[data]) {
        derived_from(f, |node| pointer(f, node).is_some() || node.op.is(Traits::READS), carries)
    } else {
        direct
    }
}

/// The pointer whose 48 bits a buffer descriptor holds, if `pack` takes them out again.
fn descriptor_base(f: &Function, pack: &Node) -> Option<Value> {
    let ([pointer], [high, mask]) = (f.operands(pack[0], Op::LowB64)?, f.operands(pack[1], Op::AndB32)?);
    (f.bits(mask) == Some(0xffff) && f.operands(high, Op::HighB64) == Some([pointer])).then_some(pointer)
}

fn sets(f: &Function) -> Table<Option<Set>> {
    let is_load = |node: &Node| node.op.is(Traits::READS) || node.op == Op::LoadParam;
    let is_wide = |node: &Node| is_load(node) || node.ty == Type::B64 && node.args().is_empty() && node.op != Op::Phi;
    let (tainted, far, mut sets) = (tainted(f), derived_from(f, is_wide, |node| node.ty != Type::Pred), f.table(None));
    let wide: Vec<Value> = f.values().filter(|&value| f[value].ty == Type::B64).collect();
    loop {
        let mut changed = false;
        for &value in &wide {
            let node = &f[value];
            let get = |input: Value| match f.signed(input) {
                Some(constant) => Some(if constant.unsigned_abs() >> 32 == 0 { OFFSET } else { ANYWHERE }),
                None => sets[input],
            };
            let either = |a: Set, b: Set| if (a == OFFSET) == (b == OFFSET) { a | b } else { ANYWHERE };
            let arg = |index: usize| get(node[index]).unwrap_or(ANYWHERE);
            let set = match node.op {
                _ if let Some(set) = pointer(f, node) => set,
                Op::CvtU64U32 | Op::CvtS64S32 | Op::MulWideU32 | Op::MulWideS32
                    if !tainted[node[0]] && !tainted[node[1]] =>
                {
                    OFFSET
                }
                Op::PackB64 if !far[node[0]] && !far[node[1]] => OFFSET,
                Op::PackB64 => descriptor_base(f, node).and_then(get).filter(|&set| set != OFFSET).unwrap_or(ANYWHERE),
                Op::AddS64 if arg(0) == OFFSET => arg(1),
                Op::AddS64 | Op::SubS64 if arg(1) == OFFSET => arg(0),
                Op::MulLoS64 if arg(0) == OFFSET && arg(1) == OFFSET => OFFSET,
                Op::NegS64 if arg(0) == OFFSET => OFFSET,
                Op::ShlB64 | Op::AndB64 | Op::OrB64 if arg(0) == OFFSET && node[1].is_constant() => OFFSET,
                Op::SelpB64 => either(arg(0), arg(1)),
                Op::Phi => f.inputs(value).iter().filter_map(|&input| get(input)).reduce(either).unwrap_or(ANYWHERE),
                _ => ANYWHERE,
            };
            let set = sets[value].map_or(set, |old| either(old, set));
            changed |= sets[value].replace(set) != Some(set) && node.op == Op::Phi;
        }
        if !changed {
            return sets;
        }
    }
}
