rdna2ptx_codegen_macros::isa_semantics!("../base.ron", "exec_masked_scalar.ron");

fn main() {}
