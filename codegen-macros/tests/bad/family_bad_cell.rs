rdna2ptx_codegen_macros::isa_semantics!("../base.ron", "family_bad_cell.ron");

fn main() {}
