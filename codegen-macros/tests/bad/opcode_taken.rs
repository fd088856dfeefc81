rdna2ptx_codegen_macros::isa_semantics!("../base.ron", "opcode_taken.ron");

fn main() {}
