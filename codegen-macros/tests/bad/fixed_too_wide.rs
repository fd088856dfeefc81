rdna2ptx_codegen_macros::isa_semantics!("../base.ron", "fixed_too_wide.ron");

fn main() {}
