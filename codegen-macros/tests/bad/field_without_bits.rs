rdna2ptx_codegen_macros::isa_semantics!("../base.ron", "field_without_bits.ron");

fn main() {}
