rdna2ptx_codegen_macros::isa_semantics!("../base.ron", "not_a_table.rs");

fn main() {}
