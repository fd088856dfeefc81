rdna2ptx_codegen_macros::isa_semantics!("../base.ron", "if_without_else.ron");

fn main() {}
