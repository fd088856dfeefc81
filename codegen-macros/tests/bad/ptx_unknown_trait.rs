rdna2ptx_codegen_macros::isa_semantics!("../base.ron", "ptx_unknown_trait.ron");

fn main() {}
