//! Translates a code object and prints its PTX: `cargo run --example embed`.

use rdna2ptx::container::CodeObject;
use rdna2ptx::{Options, translate};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let object = CodeObject::parse(include_bytes!("collatz.co"))?;
    let module = translate(&object, &Options { sm: 86, ..Options::default() })?;
    print!("{}", module.ptx);
    Ok(())
}
