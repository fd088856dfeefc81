//! Takes a name and gives what it stands for in the current nest of `{ }` scopes.

use rustc_hash::FxHashMap;

use super::{Builder, Checked};
use crate::device::cpu::module::Item;
use crate::device::cpu::program::{Pc, Slot, Special};
use crate::device::cpu::registers::{Pred, Reg, Typed, Window};
use crate::ptx::syntax::{Space, Statement, SyntaxError, Type};

/// A variable's address in its space: `offset`, plus the 32 bits in `base`.
#[derive(Clone, Copy)]
pub struct Place {
    pub space: Space,
    pub base: Option<Reg>,
    pub offset: u64,
    pub size: u32,
}

#[derive(Clone, Copy)]
pub enum Symbol {
    Value(Typed),
    Pred(Pred),
    Memory(Place),
    Special(Special, Type),
    Constant(u64),
    /// An index into the module's functions.
    Function(usize),
}

impl Symbol {
    /// A new register, counted in `used`.
    pub fn register(ty: Type, used: &mut Window) -> Self {
        let Window { rows, preds } = *used;
        if ty == Type::Pred {
            used.preds += 1;
            return Self::Pred(Pred::register(preds));
        }
        used.rows += ty.bits().div_ceil(32);
        Self::Value(Typed { reg: Reg(rows), ty })
    }
}

#[derive(Default)]
struct Scope<'a> {
    symbols: FxHashMap<&'a str, Symbol>,
    /// Registers such as `%r<10>`, which get a row when first used.
    ranges: FxHashMap<&'a str, (u32, Type)>,
    labels: FxHashMap<&'a str, u32>,
    tables: FxHashMap<&'a str, &'a [&'a str]>,
}

pub struct Names<'a> {
    /// Every scope, in the order of its opening. The first holds the parameters.
    scopes: Vec<Scope<'a>>,
    opened: usize,
    nest: Vec<usize>,
    /// Where each label is, once it has been passed.
    pub labels: Vec<Pc>,
}

impl<'a> Names<'a> {
    /// The label of the function's end.
    pub const END: u32 = 0;

    /// Collects the labels, since they alone may be used before they are defined.
    pub fn new(statements: &'a [Statement<'a>]) -> Result<Self, SyntaxError> {
        let mut names = Self { scopes: vec![Scope::default()], opened: 0, nest: vec![0], labels: vec![0] };
        for statement in statements {
            match statement {
                Statement::Open => {
                    names.scopes.push(Scope::default());
                    names.open();
                }
                Statement::Close => names.close(),
                &Statement::Label { line, name } => {
                    let label = names.labels.len() as u32;
                    names.labels.push(0);
                    if names.innermost().labels.insert(name, label).is_some() {
                        return Err(SyntaxError { line, message: format!("`{name}` is defined twice") });
                    }
                }
                Statement::BranchTargets { name, labels } => drop(names.innermost().tables.insert(name, labels)),
                Statement::Declare(_) | Statement::Instruction(_) => {}
            }
        }
        names.opened = 0;
        Ok(names)
    }

    fn innermost(&mut self) -> &mut Scope<'a> {
        &mut self.scopes[self.nest.last().copied().unwrap_or(0)]
    }

    fn visible(&self) -> impl Iterator<Item = &Scope<'a>> {
        self.nest.iter().rev().map(|&scope| &self.scopes[scope])
    }

    pub fn open(&mut self) {
        self.opened += 1;
        self.nest.push(self.opened);
    }

    pub fn close(&mut self) {
        self.nest.pop();
    }

    pub fn define(&mut self, name: &'a str, symbol: Symbol) -> Checked<()> {
        self.innermost().symbols.insert(name, symbol).map_or(Ok(()), |_| Err(format!("`{name}` is defined twice")))
    }

    pub fn define_range(&mut self, stem: &'a str, count: u32, ty: Type) -> Checked<()> {
        self.innermost().ranges.insert(stem, (count, ty)).map_or(Ok(()), |_| Err(format!("`{stem}` is defined twice")))
    }

    pub fn bind(&mut self, name: &str, pc: Pc) {
        if let Ok(label) = self.label(name) {
            self.labels[label as usize] = pc;
        }
    }

    pub fn label(&self, name: &str) -> Checked<u32> {
        self.visible().find_map(|scope| scope.labels.get(name).copied()).ok_or_else(|| format!("no label `{name}`"))
    }

    pub fn table(&self, name: &str) -> Checked<Box<[u32]>> {
        let table = self.visible().find_map(|scope| scope.tables.get(name));
        table
            .ok_or_else(|| format!("no `.branchtargets` named `{name}`"))?
            .iter()
            .map(|name| self.label(name))
            .collect()
    }

    fn find(&mut self, name: &'a str, used: &mut Window) -> Option<Symbol> {
        let digits = name.trim_end_matches(|c: char| c.is_ascii_digit()).len();
        for &scope in self.nest.iter().rev() {
            let scope = &mut self.scopes[scope];
            if let Some(&symbol) = scope.symbols.get(name) {
                return Some(symbol);
            }
            // A stem may itself end in digits.
            let ty = (digits..name.len()).find_map(|split| {
                let (&(count, ty), number) = (scope.ranges.get(&name[..split])?, &name[split..]);
                (number.parse::<u32>().ok()? < count && (number == "0" || !number.starts_with('0'))).then_some(ty)
            });
            if let Some(ty) = ty {
                return Some(*scope.symbols.entry(name).or_insert(Symbol::register(ty, used)));
            }
        }
        None
    }
}

impl<'l> Builder<'l, '_> {
    pub fn symbol(&mut self, name: &'l str) -> Checked<Symbol> {
        if let Some(symbol) = self.names.find(name, &mut self.routine.registers).or_else(|| predefined(name)) {
            return Ok(symbol);
        }
        let module = self.linker.module;
        Ok(match *module.items.get(name).ok_or_else(|| format!("`{name}` is not defined"))? {
            Item::Placed(space, offset) => Symbol::Memory(Place { space, base: None, offset, size: 0 }),
            Item::Function(index) => Symbol::Function(index),
            Item::Shared(index) => {
                if !self.linker.shared.contains_key(&index) {
                    let place = self.linker.place_shared(&module.outline.variables[index])?;
                    self.linker.shared.insert(index, place);
                }
                Symbol::Memory(self.linker.shared[&index])
            }
        })
    }

    /// A name as an argument or result of a call.
    pub fn slot(&mut self, name: &'l str) -> Checked<Slot> {
        match self.symbol(name)? {
            Symbol::Value(value) => Ok(Slot::Value(value)),
            Symbol::Pred(pred) => Ok(Slot::Pred(pred)),
            Symbol::Memory(Place { space: Space::Param, base: Some(_), offset, size }) => {
                Ok(Slot::Bytes { offset: offset as u32, size })
            }
            _ => Err(format!("`{name}` is neither a register nor a `.param` variable")),
        }
    }
}

fn predefined(name: &str) -> Option<Symbol> {
    let (stem, axis) = name.split_once('.').unwrap_or((name, ""));
    let special = match (stem, ["x", "y", "z"].iter().position(|&known| known == axis)) {
        ("%tid", Some(axis)) => Special::Thread(axis),
        ("%ntid", Some(axis)) => Special::BlockSize(axis),
        ("%ctaid", Some(axis)) => Special::Block(axis),
        ("%nctaid", Some(axis)) => Special::GridSize(axis),
        _ => match name {
            "WARP_SZ" => return Some(Symbol::Constant(32)),
            "%clock64" | "%globaltimer" => return Some(Symbol::Special(Special::Clock(0), Type::U64)),
            "%clock" | "%globaltimer_lo" => Special::Clock(0),
            "%clock_hi" | "%globaltimer_hi" => Special::Clock(32),
            "%laneid" => Special::Lane(|lane| lane),
            "%lanemask_eq" => Special::Lane(|lane| 1 << lane),
            "%lanemask_ge" => Special::Lane(|lane| !0 << lane),
            "%lanemask_gt" => Special::Lane(|lane| !1 << lane),
            "%lanemask_le" => Special::Lane(|lane| !(!1 << lane)),
            "%lanemask_lt" => Special::Lane(|lane| !(!0 << lane)),
            "%warpid" => Special::Warp,
            "%nwarpid" => Special::Lane(|_| 64),
            "%smid" => Special::Multiprocessor,
            "%nsmid" => Special::Lane(|_| crate::device::cpu::limits::MULTIPROCESSORS),
            "%dynamic_smem_size" => Special::DynamicShared,
            "%total_smem_size" => Special::TotalShared,
            _ => return None,
        },
    };
    Some(Symbol::Special(special, Type::U32))
}
