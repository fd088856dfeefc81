//! Turns a function's nodes and exits into instructions.

use super::instruction::{Guard, Instruction, Label, Mnemonic, Operand, PARAMETER, Register, takes_immediate};
use super::layout::{Layout, copies};
use super::module::{DYNAMIC_SHARED, IMAGE, IMAGE_BASE};
use super::text::Text;
use crate::Image;
use crate::ir::{BlockId, Class, Exit, Function, Op, Origin, Param, Parameter, Table, Traits, Type, Value};
use crate::opt::modifiers;

pub const SHARED: &str = "$lds";
pub const UNALIGNED: &str = "$unaligned";
pub const LOCAL: &str = "$scratch";

/// A switch is a jump table if it would have at most this many entries for each case.
const TABLE_SLACK: u32 = 64;
/// Without a table, a switch compares with each of at most this many keys.
const LINEAR_SEARCH_LIMIT: usize = 8;

/// Where a comment starts, if the instruction leaves room.
const COMMENT_COLUMN: usize = 56;

/// Gives the comment for the lines that came from an address.
pub type Annotator<'a> = Option<&'a dyn Fn(u64) -> String>;

pub fn bits(ty: Type) -> Param {
    Param { ty, class: Class::Bits, words: 1 }
}

pub fn word<'a>(value: u32) -> Operand<'a> {
    Operand::Immediate(bits(Type::B32), value.into())
}

pub struct Lowering<'a> {
    pub f: &'a Function,
    /// The name of the outlined callees, and the arguments so far of the next call.
    pub callee_name: &'a str,
    pub call_arguments: Vec<Operand<'a>>,
    image: Image,
    annotator: Annotator<'a>,
    origin: Origin,
    pub text: Text,
    /// Slow paths, which go after everything else.
    pub cold: Text,
    /// Where the code forks into a copy for aligned arguments and one for any, if it does.
    pub fork: Option<usize>,
    /// The last block so far that has a collective.
    collective: Option<BlockId>,
    pub registers: Table<Option<Register>>,
    /// Where a loop header's phis are put on the way in, so that their old values last until then.
    incoming: Table<Option<Register>>,
    pub counts: [u32; 4],
    labels: usize,
    /// The head of the open compare-and-swap loop.
    pub update: Label,
    pub version: u32,
    /// The first instruction that the target cannot take.
    pub fault: Option<String>,
}

impl<'a> Lowering<'a> {
    pub fn run(f: &'a Function, callee_name: &'a str, image: Image, annotator: Annotator<'a>) -> Self {
        let all = Vec::with_capacity(48 * f.size());
        let (registers, incoming, labels) = (f.table(None), f.table(None), f.blocks.len());
        let mut this = Self {
            f,
            callee_name,
            call_arguments: Vec::new(),
            image,
            annotator,
            origin: None,
            text: Text { all, unaligned: Vec::new() },
            cold: Text::default(),
            fork: None,
            collective: None,
            registers,
            incoming,
            counts: [0; 4],
            labels,
            update: Label(0),
            version: 0,
            fault: None,
        };
        let layout = Layout::new(f);
        for (position, &id) in layout.order.iter().enumerate() {
            this.origin = None;
            if id > 0 {
                this.place(Label(id));
            }
            for &phi in f.blocks[id].phis.iter().filter(|_| f.is_header(id)) {
                let (to, from) = (this.register(phi), this.destination(phi));
                this.copy(to, Operand::Register(from));
            }
            f.blocks[id].body.iter().for_each(|&value| this.node(value));
            this.origin = f.blocks[id].exit_origin;
            this.exit(id, &layout.targets, layout.order.get(position + 1).copied());
        }
        this
    }

    pub fn emit(&mut self, guard: Guard, mnemonic: Mnemonic, operands: &[Operand<'_>]) {
        let (instruction, start) = (Instruction { guard, mnemonic, operands }, self.text.all.len());
        instruction.print(&mut self.text);
        if let Some((annotator, address)) = self.annotator.zip(self.origin) {
            self.text.all.pop();
            let gap = COMMENT_COLUMN.saturating_sub(self.text.all.len() - start);
            self.text.push(&format!("{:gap$} // {}\n", "", annotator(address)));
        }
        let Some(info) = instruction.op().map(Op::info) else { return };
        self.version = self.version.max(info.version);
        if info.sm > self.f.frame.sm || info.version == 0 || cfg!(debug_assertions) && !instruction.is_well_typed() {
            self.fault.get_or_insert_with(|| String::from_utf8_lossy(&self.text.all[start..]).trim().to_owned());
        }
    }

    pub fn plain(&mut self, op: Op, operands: &[Operand<'_>]) {
        self.emit(None, Mnemonic::Plain(op), operands);
    }

    pub fn jump(&mut self, guard: Guard, uniform: bool, label: Label) {
        self.emit(guard, Mnemonic::Control("bra", uniform), &[Operand::Label(label)]);
    }

    pub fn label(&mut self) -> Label {
        self.labels += 1;
        Label(self.labels - 1)
    }

    pub fn place(&mut self, label: Label) {
        label.print(&mut self.text);
        self.text.push(":\n");
    }

    /// Emits code that, if `for_arguments`, the copy for aligned arguments does without.
    pub fn unless_aligned(&mut self, for_arguments: bool, emit: impl FnOnce(&mut Self)) {
        let start = self.text.all.len();
        emit(self);
        self.text.unaligned.extend(for_arguments.then_some(start..self.text.all.len()));
    }

    /// The first of `count` new registers.
    pub fn fresh(&mut self, ty: Type, count: u32) -> Register {
        self.counts[ty as usize] += count;
        Register { ty, index: self.counts[ty as usize] - count }
    }

    /// A register that holds a value. That of a wide load is the first of its words.
    #[inline]
    pub fn register(&mut self, value: Value) -> Register {
        self.registers[value].unwrap_or_else(|| self.allocate(value))
    }

    #[inline(never)]
    fn allocate(&mut self, value: Value) -> Register {
        let ty = self.f.ty(value);
        let register = if ty == Type::Vector {
            self.fresh(Type::B32, self.f[value].op.info().result.words.into())
        } else {
            self.fresh(ty, 1)
        };
        match self.f.bits(value) {
            Some(constant) => self.copy(register, Operand::Immediate(bits(ty), constant)),
            None => self.registers[value] = Some(register),
        }
        register
    }

    #[inline]
    pub fn operand(&mut self, value: Value, param: Param) -> Operand<'a> {
        match self.f.bits(value) {
            Some(constant) if takes_immediate(param) && param.ty != Type::Pred => Operand::Immediate(param, constant),
            _ => Operand::Register(self.register(value)),
        }
    }

    pub fn guard(&mut self, test: Value, truth: bool) -> Guard {
        (test != Value::truth(truth)).then(|| (self.register(test), truth))
    }

    pub fn copy(&mut self, to: Register, from: Operand<'_>) {
        self.plain([Op::MovPred, Op::MovB16, Op::MovB32, Op::MovB64][to.ty as usize], &[Operand::Register(to), from]);
    }

    /// The register that an edge sets for a phi.
    fn destination(&mut self, phi: Value) -> Register {
        if !self.f.is_header(self.f[phi].block()) {
            return self.register(phi);
        }
        let register = self.incoming[phi].unwrap_or_else(|| self.fresh(self.f[phi].ty, 1));
        *self.incoming[phi].insert(register)
    }

    fn node(&mut self, value: Value) {
        let (f, node) = (self.f, &self.f[value]);
        let info = node.op.info();
        self.origin = f.origin(value);
        match node.op {
            Op::Vector | Op::WordsUpTo => {}
            Op::Extract => self.registers[value] = Some(self.register(node[0]).plus(node.attr as usize)),
            Op::TrapIf => {
                let guard = self.guard(node[0], true);
                self.emit(guard, Mnemonic::Control("trap", false), &[]);
            }
            Op::AlignedUnless => {
                let guard = self.guard(node[0], true);
                self.emit(guard, Mnemonic::Control("bra", true), &[Operand::Named(Type::Void, UNALIGNED, 0)]);
                self.fork = Some(self.text.all.len());
            }
            Op::WordStart => {
                let [to, from] = [value, node[0]].map(|value| self.register(value));
                self.copy(to, Operand::Register(from));
                let [to, mask] = [Operand::Register(to), Operand::Immediate(bits(Type::B64), !3)];
                self.unless_aligned(true, |this| this.plain(Op::AndB64, &[to, to, mask]));
            }
            Op::Misaligned => self.unless_aligned(true, |this| {
                let (low, mask) = (Operand::Register(this.fresh(Type::B64, 1)), f.bits(node[1]).unwrap_or(0));
                let [test, pointer] = [value, node[0]].map(|value| Operand::Register(this.register(value)));
                this.plain(Op::AndB64, &[low, pointer, Operand::Immediate(bits(Type::B64), mask)]);
                this.plain(Op::SetpNeB64, &[test, low, Operand::Immediate(bits(Type::B64), 0)]);
            }),
            Op::PackB32 | Op::PackB64 => {
                let halves = [0, 1].map(|index| Some(self.register(node[index])));
                let whole = self.register(value);
                self.copy(whole, Operand::Vector(&halves));
            }
            Op::LowB32 | Op::LowB64 | Op::HighB32 | Op::HighB64 => {
                let (whole, half) = (self.register(node[0]), Some(self.register(value)));
                let halves = if matches!(node.op, Op::LowB32 | Op::LowB64) { [half, None] } else { [None, half] };
                self.plain(
                    if whole.ty == Type::B32 { Op::MovB32 } else { Op::MovB64 },
                    &[Operand::Vector(&halves), Operand::Register(whole)],
                );
            }
            Op::Param => {
                let ((index, offset), to) = (Parameter::locate(node.attr), Operand::Register(self.register(value)));
                let place = Operand::Parameter(index, offset);
                self.emit(None, Mnemonic::Constant("ld.param", f.frame.params[index].piece()), &[to, place]);
            }
            Op::LoadParam => self.lower_indexed_param(value),
            Op::CallArgument | Op::Call | Op::CallResult | Op::CalleeInput | Op::CalleeOutput => {
                self.lower_call_node(value)
            }
            Op::Image | Op::LdsBase | Op::ScratchBase => self.base(value),
            op if op.is(Traits::ACCESS) => self.access(value),
            op if op.is(Traits::ALIGNED) => {
                let first = self.register(value);
                let mut words = vec![(0..info.result.words.into()).map(|index| Some(first.plus(index))).collect()];
                for &vector in node.args() {
                    words.push(f[vector].args().iter().map(|&word| Some(self.register(word))).collect::<Vec<_>>());
                }
                self.plain(op, &words.iter().map(|words| Operand::Vector(words)).collect::<Vec<_>>());
            }
            _ if info.special.is_some() => {
                let to = self.register(value);
                self.copy(to, Operand::Named(node.ty, info.special.unwrap_or_default(), 0));
            }
            op => {
                if op.is(Traits::COLLECTIVE) {
                    self.collective = self.collective.max(Some(node.block()));
                }
                // The result comes first, but is given its register last.
                let (mut operands, mut count) = ([word(0); 7], 1 + info.params.len());
                for (index, &param) in info.params.iter().enumerate() {
                    let is_limit = index == 2 && matches!(op, Op::ShflSyncIdxB32 | Op::ShflSyncBflyB32);
                    operands[1 + index] = if is_limit { word(31) } else { self.operand(node[index], param) };
                }
                if node.ty != Type::Void {
                    operands[0] = Operand::Register(self.register(value));
                }
                let last = node[info.params.len()];
                if op.takes_members() {
                    operands[count] = self.operand(last, bits(Type::B32));
                    count += 1;
                }
                // A barrier ends with its number, which is 0.
                count += usize::from(matches!(op, Op::BarSync | Op::BarrierSync));
                let float = f.bits(last).filter(|_| op.is(Traits::TAKES_MODE)).and_then(|mode| modifiers(op, mode));
                self.emit(
                    None,
                    float.map_or(Mnemonic::Plain(op), |(rounding, ftz)| Mnemonic::Float(op, rounding, ftz)),
                    &operands[usize::from(node.ty == Type::Void)..count],
                );
            }
        }
    }

    fn lower_indexed_param(&mut self, value: Value) {
        let node = self.f[value];
        let ((index, size), address) = (Parameter::locate(node.attr), self.fresh(Type::B32, 1));
        let (to, offset, guard) =
            (self.register(value), self.operand(node[0], bits(Type::B32)), self.guard(node[1], true));
        self.copy(address, Operand::Named(Type::B32, &format!("{PARAMETER}{index}"), 0));
        self.plain(Op::AddS32, &[Operand::Register(address), Operand::Register(address), offset]);
        if guard.is_some() {
            self.copy(to, word(0));
        }
        self.emit(guard, Mnemonic::Constant("ld.param", size), &[Operand::Register(to), Operand::Address(address, 0)]);
    }

    fn base(&mut self, value: Value) {
        let (to, frame) = (self.register(value), &self.f.frame);
        match self.f[value].op {
            Op::Image if self.image == Image::External => {
                self.emit(
                    None,
                    Mnemonic::Constant("ld.const", 8),
                    &[Operand::Register(to), Operand::Variable(IMAGE_BASE, 0)],
                );
                let unset = self.fresh(Type::Pred, 1);
                self.plain(
                    Op::SetpEqB64,
                    &[Operand::Register(unset), Operand::Register(to), Operand::Immediate(bits(Type::B64), 0)],
                );
                self.emit(Some((unset, true)), Mnemonic::Control("trap", false), &[]);
            }
            Op::Image => self.copy(to, Operand::Named(Type::B64, IMAGE, 0)),
            Op::LdsBase if frame.shared == 0 => self.copy(to, Operand::Named(Type::B32, DYNAMIC_SHARED, 0)),
            Op::LdsBase => {
                self.copy(to, Operand::Named(Type::B32, SHARED, 0));
                if self.f.blocks[0].body.iter().any(|&value| self.f[value].op == Op::DynamicShared) {
                    self.check_lds_is_one_range(to);
                }
            }
            _ if frame.local > 0 => self.copy(to, Operand::Named(Type::B32, LOCAL, 0)),
            _ => self.copy(to, word(0)),
        }
    }

    /// ptxas puts dynamic shared memory right after the static, but PTX does not promise it.
    fn check_lds_is_one_range(&mut self, start: Register) {
        let (dynamic, end, apart) = (self.fresh(Type::B32, 1), self.fresh(Type::B32, 1), self.fresh(Type::Pred, 1));
        self.copy(dynamic, Operand::Named(Type::B32, DYNAMIC_SHARED, 0));
        self.plain(Op::AddS32, &[Operand::Register(end), Operand::Register(start), word(self.f.frame.shared)]);
        self.plain(Op::SetpNeB32, &[apart, end, dynamic].map(Operand::Register));
        self.emit(Some((apart, true)), Mnemonic::Control("trap", false), &[]);
    }

    fn copy_for_phis(&mut self, block: BlockId) {
        for (phi, input) in copies(self.f, block) {
            let from = match self.f.bits(input) {
                Some(constant) => Operand::Immediate(bits(self.f[phi].ty), constant),
                None => Operand::Register(self.register(input)),
            };
            let to = self.destination(phi);
            self.copy(to, from);
        }
    }

    fn exit(&mut self, id: BlockId, targets: &[BlockId], next: Option<BlockId>) {
        let (f, block) = (self.f, &self.f.blocks[id]);
        let target = |index: usize| targets[block.succs[index]];
        let last = match &block.exit {
            Exit::Return => return self.emit(None, Mnemonic::Control("ret", block.uniform), &[]),
            Exit::Trap => return self.emit(None, Mnemonic::Control("trap", false), &[]),
            Exit::Switch(value, keys) => {
                let mut cases: Vec<_> = (0..keys.len()).map(|index| (keys[index], Label(target(index)))).collect();
                cases.sort_unstable_by_key(|case| case.0);
                let value = Operand::Register(self.register(*value));
                return self.switch(value, &cases);
            }
            Exit::Jump => {
                self.copy_for_phis(id);
                target(0)
            }
            Exit::Branch(test) => {
                block.succs.iter().filter(|&&succ| targets[succ] != succ).for_each(|&succ| self.copy_for_phis(succ));
                // Branch to the side that does not come next, or else to the one that goes back.
                let mut taken = usize::from(Some(target(0)) == next || Some(target(1)) != next && target(1) <= id);
                let returns =
                    |side| f.blocks[target(side)].exit == Exit::Return && f.blocks[target(side)].body.is_empty();
                // If threads leave a loop by returning, ptxas knows that the rest are together, and syncs cost nothing.
                let loops = target(taken) <= id && self.collective >= Some(target(taken));
                if returns(1 - taken) && !returns(taken) && !block.uniform && loops {
                    taken = 1 - taken;
                }
                let guard = self.guard(*test, taken == 0);
                if returns(taken) {
                    self.emit(guard, Mnemonic::Control("ret", block.uniform), &[]);
                } else {
                    self.jump(guard, block.uniform, Label(target(taken)));
                }
                target(1 - taken)
            }
        };
        if Some(last) != next {
            self.jump(None, true, Label(last));
        }
    }

    /// `cases` are sorted by key. Where those are too sparse for a jump table, a binary search narrows them down.
    fn switch(&mut self, value: Operand<'_>, cases: &[(u32, Label)]) {
        let test = self.fresh(Type::Pred, 1);
        let [least, most] = [cases.first(), cases.last()].map(|case| case.map_or(0, |case| case.0));
        let entries = (most - least) / 4 + 1;
        let is_sparse =
            entries / TABLE_SLACK > cases.len() as u32 || cases.iter().any(|case| (case.0 - least) % 4 != 0);
        if is_sparse && cases.len() > LINEAR_SEARCH_LIMIT {
            let ((lower, upper), upper_label) = (cases.split_at(cases.len() / 2), self.label());
            self.plain(Op::SetpGeU32, &[Operand::Register(test), value, word(upper[0].0)]);
            self.jump(Some((test, true)), false, upper_label);
            self.switch(value, lower);
            self.place(upper_label);
            return self.switch(value, upper);
        }
        if cases.len() < 4 || is_sparse {
            for &(key, label) in cases {
                self.plain(Op::SetpEqB32, &[Operand::Register(test), value, word(key)]);
                self.jump(Some((test, true)), false, label);
            }
            return self.emit(None, Mnemonic::Control("trap", false), &[]);
        }
        // Rotating takes the word's index, and sends an unaligned address out of range.
        let (index, table, stray) = (Operand::Register(self.fresh(Type::B32, 1)), self.label(), self.label());
        self.plain(Op::SubS32, &[index, value, word(least)]);
        self.plain(Op::ShfRWrapB32, &[index, index, index, word(2)]);
        self.plain(Op::SetpGeU32, &[Operand::Register(test), index, word(entries)]);
        self.jump(Some((test, true)), false, stray);
        let mut targets = vec![Operand::Label(stray); entries as usize];
        cases.iter().for_each(|&(key, label)| targets[(key - least) as usize / 4] = Operand::Label(label));
        self.place(table);
        self.emit(None, Mnemonic::Control(".branchtargets", false), &targets);
        self.emit(None, Mnemonic::Control("brx.idx", false), &[index, Operand::Label(table)]);
        self.place(stray);
        self.emit(None, Mnemonic::Control("trap", false), &[]);
    }
}
