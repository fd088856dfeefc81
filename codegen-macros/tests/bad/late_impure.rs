rdna2ptx_codegen_macros::isa_semantics!("../base.ron", "late_impure.ron");

fn main() {}
