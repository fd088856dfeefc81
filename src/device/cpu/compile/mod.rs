//! Takes an entry of a loaded module and gives its [`Program`].
//!
//! Names and operand types are checked here, and each instruction's modifiers are settled, so that running it is one
//! call for the whole warp. A modifier or operand that no decoder asks for is an error.

mod compare;
mod control;
mod convert;
mod decode;
mod float;
mod integer;
mod joins;
mod logic;
mod memory;
mod names;
mod operands;
mod warp;

use rustc_hash::FxHashMap;

use super::limits::{LOCAL_BYTES, STATIC_SHARED_BYTES};
use super::memory::{PARAM_START, PARAM_STRIDE, SHARED_START};
use super::module::{Item, Module, function_address};
use super::program::{Action, Op, Pc, Program, Routine};
use super::registers::{Pred, Reg, Row, Window};
use crate::device::DeviceError;
use crate::ptx::syntax::{self, Function, Space, Statement, SyntaxError, Variable};
use names::{Names, Place, Symbol};

/// A failure is a message, to which the caller adds the line.
type Checked<T> = Result<T, String>;

pub fn program(module: &Module, entry: usize, seed: Option<u64>) -> Result<Program, DeviceError> {
    let mut linker = Linker {
        module,
        seed,
        ops: Vec::new(),
        // The first constant is the address of dynamic shared memory, which is known last.
        constants: vec![[0; 32]; 2],
        literals: FxHashMap::default(),
        reached: vec![entry],
        addresses: FxHashMap::default(),
        shared: FxHashMap::default(),
        static_shared: 0,
        dynamic_align: 1,
    };
    let mut routines = Vec::new();
    while let Some(&index) = linker.reached.get(routines.len()) {
        let routine = routine(&mut linker, &module.outline.functions[index]);
        routines.push(routine.map_err(|error| DeviceError::Load(error.render(&module.text)))?);
    }
    let Linker { ops, mut constants, addresses, static_shared, dynamic_align, .. } = linker;
    let dynamic_start = (SHARED_START + static_shared).next_multiple_of(dynamic_align);
    constants[0] = [dynamic_start; 32];
    let dynamic_shared = dynamic_start - SHARED_START;
    Ok(Program { ops, constants: constants.into(), routines, addresses, static_shared, dynamic_shared })
}

/// What the functions of one program have in common.
struct Linker<'a> {
    module: &'a Module,
    seed: Option<u64>,
    ops: Vec<Op>,
    constants: Vec<Row>,
    literals: FxHashMap<u64, Reg>,
    /// The module's functions that the entry can reach, in the order of their routines.
    reached: Vec<usize>,
    addresses: FxHashMap<u64, usize>,
    /// The module's shared variables that have been placed.
    shared: FxHashMap<usize, Place>,
    static_shared: u32,
    dynamic_align: u32,
}

impl Linker<'_> {
    fn literal(&mut self, value: u64) -> Reg {
        *self.literals.entry(value).or_insert_with(|| {
            self.constants.extend([[value as u32; 32], [(value >> 32) as u32; 32]]);
            Reg(Reg::CONSTANT + self.constants.len() as u32 - 2)
        })
    }

    /// Makes a function part of the program, and gives its address.
    fn reach(&mut self, function: usize) -> u64 {
        let address = function_address(function);
        if !self.module.outline.functions[function].entry && !self.addresses.contains_key(&address) {
            self.addresses.insert(address, self.reached.len());
            self.reached.push(function);
        }
        address
    }

    /// Makes every function that a variable points to part of the program.
    fn reach_tables(&mut self) {
        let module = self.module;
        for relocation in module.outline.variables.iter().flat_map(|variable| &variable.relocations) {
            if let Some(&Item::Function(function)) = module.items.get(&relocation.symbol) {
                self.reach(function);
            }
        }
    }

    fn place_shared(&mut self, variable: &Variable) -> Checked<Place> {
        if variable.external {
            self.dynamic_align = self.dynamic_align.max(variable.align);
            return Ok(Place { space: Space::Shared, base: Some(Reg(Reg::CONSTANT)), offset: 0, size: 0 });
        }
        let start = (SHARED_START + self.static_shared).next_multiple_of(variable.align);
        self.static_shared = (start - SHARED_START).saturating_add(variable.size);
        if self.static_shared > STATIC_SHARED_BYTES {
            return Err(format!("`{}` takes static shared memory past 48 KiB", variable.name));
        }
        Ok(Place { space: Space::Shared, base: None, offset: start.into(), size: variable.size })
    }
}

/// The state of one function while it is compiled.
struct Builder<'l, 'a> {
    linker: &'l mut Linker<'a>,
    entry: bool,
    routine: Routine,
    names: Names<'l>,
    line: u32,
}

fn routine<'a>(linker: &mut Linker<'a>, function: &'a Function) -> Result<Routine, SyntaxError> {
    let statements = function.body.map_or(Ok(Vec::new()), |body| syntax::statements(&linker.module.text, body))?;
    let registers = Window { rows: Reg::RESERVED, preds: Pred::RESERVED };
    let routine = Routine { start: linker.ops.len() as Pc, registers, local_align: 16, ..Routine::default() };
    let names = Names::new(&statements)?;
    let mut builder = Builder { linker, entry: function.entry, routine, names, line: function.line };
    builder.function(function, &statements).map_err(|message| SyntaxError { line: builder.line, message })?;
    Ok(builder.routine)
}

impl<'l> Builder<'l, '_> {
    fn function(&mut self, function: &'l Function, statements: &'l [Statement<'l>]) -> Checked<()> {
        for (index, param) in function.params.iter().enumerate() {
            if self.entry {
                let offset = PARAM_START + index as u64 * PARAM_STRIDE;
                let place = Place { space: Space::Param, base: None, offset, size: param.size };
                self.names.define(&param.name, Symbol::Memory(place))?;
            } else {
                self.declare(param)?;
                let slot = self.slot(&param.name)?;
                self.routine.params.push(slot);
            }
        }
        for result in &function.results {
            self.declare(result)?;
            let slot = self.slot(&result.name)?;
            self.routine.results.push(slot);
        }
        for statement in statements {
            match statement {
                Statement::Open => self.names.open(),
                Statement::Close => self.names.close(),
                Statement::Declare(variable) => self.declare(variable)?,
                Statement::Label { name, .. } => self.names.bind(name, self.linker.ops.len() as Pc),
                Statement::BranchTargets { .. } => {}
                Statement::Instruction(instruction) => {
                    self.line = instruction.line;
                    decode::instruction(self, instruction)?;
                }
            }
        }
        self.names.labels[Names::END as usize] = self.linker.ops.len() as Pc;
        self.emit_hidden(if self.entry { Action::Exit } else { Action::Leave }, Pred::TRUE);
        joins::resolve(&mut self.linker.ops, self.routine.start, &self.names.labels, self.entry);
        Ok(())
    }

    fn declare(&mut self, variable: &'l Variable) -> Checked<()> {
        self.line = variable.line;
        let symbol = match (variable.space, variable.range) {
            (Space::Reg, Some(count)) => return self.names.define_range(&variable.name, count, variable.ty),
            (Space::Reg, None) => Symbol::register(variable.ty, &mut self.routine.registers),
            (Space::Shared, _) => Symbol::Memory(self.linker.place_shared(variable)?),
            (space, _) => {
                let offset = self.routine.local_bytes.next_multiple_of(variable.align);
                self.routine.local_bytes = offset.saturating_add(variable.size);
                self.routine.local_align = self.routine.local_align.max(variable.align);
                if self.routine.local_bytes > LOCAL_BYTES {
                    return Err("a thread has only 512 KiB of local memory".into());
                }
                Symbol::Memory(Place { space, base: Some(Reg::FRAME), offset: offset.into(), size: variable.size })
            }
        };
        self.names.define(&variable.name, symbol)
    }

    /// Adds a step that is no instruction of the text.
    fn emit_hidden(&mut self, action: Action, guard: Pred) {
        self.linker.ops.push(Op { action, guard, line: self.line, counted: false, uniform: false, named: None });
    }

    /// Two fresh rows.
    fn temporary(&mut self) -> Reg {
        self.routine.registers.rows += 2;
        Reg(self.routine.registers.rows - 2)
    }
}
