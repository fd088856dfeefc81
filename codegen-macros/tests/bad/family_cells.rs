rdna2ptx_codegen_macros::isa_semantics!("../base.ron", "family_cells.ron");

fn main() {}
