rdna2ptx_codegen_macros::isa_semantics!("../base.ron", "parameters_too_many.ron");

fn main() {}
