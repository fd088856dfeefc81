//! Takes PTX text and gives a loaded module: its names resolved, and its variables placed and initialized.

use rustc_hash::FxHashMap;

use super::limits::NEWEST_SM;
use super::memory::{CODE_START, Contents, Heap, Owner};
use crate::device::DeviceError;
use crate::ptx::syntax::{self, Outline, Space, SyntaxError};

/// What a name at the top level stands for.
#[derive(Clone, Copy)]
pub enum Item {
    /// A `.global` or `.const` variable, at its address.
    Placed(Space, u64),
    /// An index into the variables. Each entry lays out the shared variables that it uses.
    Shared(usize),
    /// An index into the functions.
    Function(usize),
}

pub struct Module {
    pub text: String,
    pub outline: Outline,
    pub items: FxHashMap<String, Item>,
}

pub fn function_address(index: usize) -> u64 {
    CODE_START + 16 * index as u64
}

impl Module {
    pub fn load(text: &str, heap: &mut Heap) -> Result<Self, DeviceError> {
        let refuse = |line, message| DeviceError::Load(SyntaxError { line, message }.render(text));
        let outline = syntax::outline(text).map_err(|error| refuse(error.line, error.message))?;
        if outline.sm > NEWEST_SM + 1 {
            return Err(DeviceError::Load(format!("sm_{} is newer than the executor", outline.sm)));
        }
        let mut items = FxHashMap::default();
        let mut define = |name: &String, line, item| match items.insert(name.clone(), item) {
            Some(_) => Err(refuse(line, format!("`{name}` is defined twice"))),
            None => Ok(()),
        };
        for (index, function) in outline.functions.iter().enumerate().filter(|(_, f)| f.body.is_some()) {
            define(&function.name, function.line, Item::Function(index))?;
        }
        let mut placed = Vec::new();
        for (index, variable) in outline.variables.iter().enumerate() {
            if variable.space == Space::Shared {
                define(&variable.name, variable.line, Item::Shared(index))?;
            } else if !variable.external {
                let owner = Owner::Module(variable.space);
                let address = heap.allocate(variable.size as usize, variable.align, owner, Contents::Zeros)?;
                define(&variable.name, variable.line, Item::Placed(variable.space, address))?;
                placed.push((variable, address));
            }
        }
        for (variable, address) in placed {
            let bytes = heap.bytes(address, variable.data.len())?;
            bytes.copy_from_slice(&variable.data);
            for relocation in &variable.relocations {
                let target = match items.get(&relocation.symbol) {
                    Some(&Item::Placed(_, address)) => address,
                    Some(&Item::Function(index)) => function_address(index),
                    _ => return Err(refuse(variable.line, format!("`{}` has no address", relocation.symbol))),
                };
                let value = (target.wrapping_add(relocation.addend) >> relocation.shift).to_le_bytes();
                let size = variable.ty.bytes() as usize;
                bytes[relocation.at..][..size].copy_from_slice(&value[..size]);
            }
        }
        Ok(Self { text: text.into(), outline, items })
    }

    pub fn entry(&self, name: &str) -> Option<usize> {
        match self.items.get(name) {
            Some(&Item::Function(index)) if self.outline.functions[index].entry => Some(index),
            _ => None,
        }
    }

    pub fn variable(&self, name: &str) -> Option<u64> {
        match self.items.get(name) {
            Some(&Item::Placed(_, address)) => Some(address),
            _ => None,
        }
    }
}
