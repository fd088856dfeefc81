rdna2ptx_codegen_macros::isa_semantics!("../base.ron", "fixed_too_far.ron");

fn main() {}
