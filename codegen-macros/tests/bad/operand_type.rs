rdna2ptx_codegen_macros::isa_semantics!("../base.ron", "operand_type.ron");

fn main() {}
