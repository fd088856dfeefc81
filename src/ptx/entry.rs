//! One kernel as a PTX `.entry`: its parameters, the promises about its launch, its declarations and its code.
//! Its outlined callees, if it has any, come before it as a `.func`.

use std::io::Write;

use super::call::write_callee_header;
use super::instruction::{PARAMETER, Register};
use super::lower::{Annotator, LOCAL, Lowering, SHARED, UNALIGNED};
use crate::Image;
use crate::ir::{Function, Op, Parameter};

/// Before PTX 8.1, parameters may take this many bytes.
const OLD_PARAMETER_LIMIT: u32 = 4352;

pub struct Entry {
    pub text: String,
    /// The oldest PTX version that has all it uses: 63 for 6.3.
    pub version: u32,
    pub uses_image: bool,
    pub uses_lds: bool,
}

/// Fails with the text of an instruction that the target does not have. Builds with debug assertions also
/// check that its operands fit.
pub fn entry(
    f: &Function,
    callees: Option<&Function>,
    name: &str,
    image: Image,
    annotator: Annotator<'_>,
) -> Result<Entry, String> {
    let (callee_name, frame) = (callees.map_or_else(String::new, |_| format!("$callees_{name}")), &f.frame);
    let lower = |f| {
        let mut code = Lowering::run(f, &callee_name, image, annotator);
        code.fault.take().map_or(Ok(code), Err)
    };
    let (code, callee_code) = (lower(f)?, callees.map(lower).transpose()?);
    let mut text =
        Vec::with_capacity((1 + usize::from(code.fork.is_some())) * code.text.all.len() + code.cold.all.len() + 1024);
    if let Some(callee_code) = &callee_code {
        write_callee_header(&mut text, &callee_name, &frame.signature);
        write_body(&mut text, callee_code);
        text.push(b'\n');
    }
    let _ = write!(text, ".visible .entry {name}(");
    for (index, &Parameter { size, align, .. }) in frame.params.iter().enumerate() {
        let separator = if index == 0 { "" } else { "," };
        let _ = match size {
            1 | 2 | 4 | 8 if align == size => write!(text, "{separator}\n\t.param .u{} {PARAMETER}{index}", 8 * size),
            _ => write!(text, "{separator}\n\t.param .align {align} .b8 {PARAMETER}{index}[{}]", size.max(1)),
        };
    }
    let _ = match frame.block {
        Some([x, y, z]) => writeln!(text, "\n)\n.reqntid {x}, {y}, {z}\n{{"),
        None => writeln!(text, "\n)\n.maxntid {}, 1, 1\n{{", frame.max_threads),
    };
    write_body(&mut text, &code);
    let text = String::from_utf8(text).map_err(|error| error.to_string())?;
    let size = frame.params.iter().fold(0, |end: u32, param| end.next_multiple_of(param.align) + param.size);
    let version = code.version.max(callee_code.map_or(0, |code| code.version));
    let version = version.max(if size > OLD_PARAMETER_LIMIT { 81 } else { 0 });
    let uses_image = uses_base(f, Op::Image) || callees.is_some_and(|callees| uses_base(callees, Op::Image));
    Ok(Entry { text, version, uses_image, uses_lds: uses_base(f, Op::LdsBase) })
}

fn uses_base(f: &Function, base: Op) -> bool {
    f.blocks[0].body.iter().any(|&value| f[value].op == base)
}

/// Writes a function from after its opening brace: its declarations and its code.
fn write_body(text: &mut Vec<u8>, code: &Lowering<'_>) {
    let frame = &code.f.frame;
    for (space, name, size, base) in
        [("shared", SHARED, frame.shared, Op::LdsBase), ("local", LOCAL, frame.local, Op::ScratchBase)]
    {
        if size > 0 && uses_base(code.f, base) {
            let _ = writeln!(text, "\t.{space} .align 16 .b8 {name}[{size}];");
        }
    }
    for ((ty, prefix), count) in Register::KINDS.into_iter().zip(code.counts).filter(|kind| kind.1 > 0) {
        let _ = writeln!(text, "\t.reg {ty} {prefix}<{count}>;");
    }
    let (shared, rest) = code.text.all.split_at(code.fork.unwrap_or(0));
    let mut add = |part: &[u8]| text.extend_from_slice(part);
    [b"\n", shared].into_iter().for_each(&mut add);
    if let Some(fork) = code.fork {
        // Each copy has its labels in a scope of its own.
        add(b"{\n");
        code.text.aligned(fork).chain(code.cold.aligned(0)).for_each(&mut add);
        [b"}\n", UNALIGNED.as_bytes(), b":\n{\n"].into_iter().for_each(&mut add);
    }
    [rest, &code.cold.all, if code.fork.is_some() { b"}\n}\n" } else { b"}\n" }].into_iter().for_each(add);
}
