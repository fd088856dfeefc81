rdna2ptx_codegen_macros::isa_semantics!("../base.ron", "ron_unknown_field.ron");

fn main() {}
