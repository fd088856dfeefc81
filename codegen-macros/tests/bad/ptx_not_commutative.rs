rdna2ptx_codegen_macros::isa_semantics!("../base.ron", "ptx_not_commutative.ron");

fn main() {}
