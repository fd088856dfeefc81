//! Lowers both ends of a call to the outlined callees. Each input is a `.reg` parameter. PTX allows one result, so the
//! outputs are the words of a `.param` array.

use std::io::Write;

use super::instruction::{Mnemonic, Operand};
use super::lower::{Lowering, bits};
use crate::ir::{CallRegister, Op, Signature, Type, Value};

/// What each input's position follows in its name.
const INPUT: &str = "$input";
const OUTPUTS: &str = "$outputs";

fn declare_outputs(signature: &Signature) -> Option<String> {
    let size = 4 * signature.outputs.len();
    (size > 0).then(|| format!(".param .align 4 .b8 {OUTPUTS}[{size}]"))
}

/// Writes the `.func` through its opening brace.
pub fn write_callee_header(text: &mut Vec<u8>, name: &str, signature: &Signature) {
    let outputs = declare_outputs(signature).map_or_else(String::new, |outputs| format!("({outputs}) "));
    let inputs: Vec<_> = (0..signature.inputs.len()).map(|index| format!("\n\t.reg .b32 {INPUT}{index}")).collect();
    let _ = writeln!(text, ".func {outputs}{name}({}\n)\n{{", inputs.join(","));
}

impl Lowering<'_> {
    pub fn lower_call_node(&mut self, value: Value) {
        let (node, signature) = (&self.f[value], &self.f.frame.signature);
        let find_index = |registers: &[CallRegister]| registers.partition_point(|register| register.0 < node.attr);
        match node.op {
            Op::CallArgument => {
                let argument = self.operand(node[0], bits(Type::B32));
                self.call_arguments.resize(signature.inputs.len(), argument);
                self.call_arguments[find_index(&signature.inputs)] = argument;
            }
            Op::CallResult => self.registers[value] = Some(self.register(node[0]).plus(find_index(&signature.outputs))),
            Op::CalleeInput => {
                let to = self.register(value);
                self.copy(to, Operand::Named(Type::B32, &format!("{INPUT}{}", find_index(&signature.inputs)), 0));
            }
            Op::CalleeOutput => {
                let address = Operand::Variable(OUTPUTS, 4 * find_index(&signature.outputs) as u32);
                let output = Operand::Register(self.register(node[0]));
                self.emit(None, Mnemonic::Constant("st.param", 4), &[address, output]);
            }
            _ => self.lower_call(value, signature),
        }
    }

    /// The register of a `call` is the first of its results.
    fn lower_call(&mut self, call: Value, signature: &Signature) {
        let (arguments, declaration) = (std::mem::take(&mut self.call_arguments), declare_outputs(signature));
        let first_result = self.fresh(Type::B32, signature.outputs.len() as u32);
        self.registers[call] = Some(first_result);
        let [outputs, callee] = [OUTPUTS, self.callee_name].map(|name| Operand::Named(Type::Void, name, 0));
        let operands = [Operand::List(&[outputs]), callee, Operand::List(&arguments)];
        let Some(declaration) = declaration else {
            return self.emit(None, Mnemonic::Control("call", true), &operands[1..]);
        };
        self.text.push(&format!("\t{{\n\t{declaration};\n"));
        self.emit(None, Mnemonic::Control("call", true), &operands);
        for index in 0..signature.outputs.len() {
            let operands = [Operand::Register(first_result.plus(index)), Operand::Variable(OUTPUTS, 4 * index as u32)];
            self.emit(None, Mnemonic::Constant("ld.param", 4), &operands);
        }
        self.text.push("\t}\n");
    }
}
