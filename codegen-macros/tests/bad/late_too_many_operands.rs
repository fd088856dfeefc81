rdna2ptx_codegen_macros::isa_semantics!("../base.ron", "late_too_many_operands.ron");

fn main() {}
