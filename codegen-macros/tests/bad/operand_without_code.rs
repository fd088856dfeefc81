rdna2ptx_codegen_macros::isa_semantics!("../base.ron", "operand_without_code.ron");

fn main() {}
