//! Takes PTX text and gives the entries that it defines, against which a launch's parameters are checked.

use super::{DeviceError, Dispatch};
use crate::ptx::syntax::{self, Function};

/// An entry and the size of each of its parameters, in bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Signature {
    pub entry: String,
    pub params: Vec<u32>,
}

impl Signature {
    pub(super) fn of(function: &Function) -> Self {
        Self { entry: function.name.clone(), params: function.params.iter().map(|param| param.size).collect() }
    }

    /// Refuses a launch whose parameters differ in number or size.
    pub(super) fn check(&self, dispatch: &Dispatch<'_>) -> Result<(), DeviceError> {
        let given = dispatch.params.iter().map(Vec::len);
        if given.clone().eq(self.params.iter().map(|&size| size as usize)) {
            return Ok(());
        }
        let (Self { entry, params }, given) = (self, given.collect::<Vec<_>>());
        Err(DeviceError::Invalid(format!("`{entry}` takes parameters of {params:?} bytes, but was given {given:?}")))
    }
}

/// The entries of a module, in the order of the text.
pub(crate) fn signatures(ptx: &str) -> Result<Vec<Signature>, DeviceError> {
    let outline = syntax::outline(ptx).map_err(|error| DeviceError::Load(error.render(ptx)))?;
    Ok(outline.functions.iter().filter(|f| f.entry && f.body.is_some()).map(Signature::of).collect())
}

/// The error for a name that a module does not define.
pub(super) fn missing(what: &str, name: &str) -> DeviceError {
    DeviceError::Invalid(format!("the module has no {what} `{name}`"))
}

/// The error for a module of another device.
pub(super) fn unknown_module() -> DeviceError {
    DeviceError::Invalid("this device did not load that module".into())
}
