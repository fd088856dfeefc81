rdna2ptx_codegen_macros::isa_semantics!("../base.ron", "division_by_zero.ron");

fn main() {}
