rdna2ptx_codegen_macros::isa_semantics!("../base.ron", "literal_too_wide.ron");

fn main() {}
