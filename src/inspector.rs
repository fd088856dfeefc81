//! Looks at a kernel's IR after each pass: verifies it in builds with debug assertions, and dumps it on request.

use std::fmt::Write;

use crate::ir::Function;

#[derive(Default)]
pub struct Inspector<'a> {
    kernel: &'a str,
    wanted: Option<&'a str>,
    /// What is wrong with the first IR that failed to verify.
    pub broken: Option<String>,
    dump: String,
    /// Those that have run, if a dump is wanted.
    passes: Vec<String>,
}

impl<'a> Inspector<'a> {
    pub fn new(kernel: &'a str, wanted: Option<&'a str>) -> Self {
        Self { kernel, wanted, ..Self::default() }
    }

    pub fn after(&mut self, pass: &str, f: &Function) {
        if cfg!(debug_assertions) && self.broken.is_none() {
            self.broken = f.verify().err().map(|why| format!("after `{pass}`, {why}"));
        }
        let Some(wanted) = self.wanted else { return };
        if wanted == pass || wanted == "all" {
            let _ = writeln!(self.dump, "; {:?} after `{pass}`\n{f}", self.kernel);
        }
        if self.passes.iter().all(|seen| seen != pass) {
            self.passes.push(pass.into());
        }
    }

    /// The dump. If the pass never ran, that says which did.
    pub fn finish(self) -> String {
        match self.wanted {
            Some(wanted) if self.dump.is_empty() => {
                format!("; {:?} had no pass {wanted:?}, but these: {}\n", self.kernel, self.passes.join(", "))
            }
            _ => self.dump,
        }
    }
}
