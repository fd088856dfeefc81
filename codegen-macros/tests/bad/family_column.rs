rdna2ptx_codegen_macros::isa_semantics!("../base.ron", "family_column.ron");

fn main() {}
