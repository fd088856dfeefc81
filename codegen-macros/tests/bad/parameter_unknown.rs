rdna2ptx_codegen_macros::isa_semantics!("../base.ron", "parameter_unknown.ron");

fn main() {}
