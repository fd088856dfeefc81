rdna2ptx_codegen_macros::isa_semantics!("../base.ron", "operand_twice.ron");

fn main() {}
