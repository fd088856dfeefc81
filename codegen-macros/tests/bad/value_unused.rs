rdna2ptx_codegen_macros::isa_semantics!("../base.ron", "value_unused.ron");

fn main() {}
