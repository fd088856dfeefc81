rdna2ptx_codegen_macros::isa_semantics!("../base.ron", "field_range.ron");

fn main() {}
