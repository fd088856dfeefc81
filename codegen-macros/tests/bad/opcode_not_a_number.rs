rdna2ptx_codegen_macros::isa_semantics!("../base.ron", "opcode_not_a_number.ron");

fn main() {}
