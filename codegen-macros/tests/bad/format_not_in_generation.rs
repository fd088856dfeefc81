rdna2ptx_codegen_macros::isa_semantics!("../base.ron", "format_not_in_generation.ron");

fn main() {}
