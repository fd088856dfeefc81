rdna2ptx_codegen_macros::isa_semantics!("../base.ron", "literal_suffix.ron");

fn main() {}
