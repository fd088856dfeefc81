rdna2ptx_codegen_macros::isa_semantics!("../base.ron", "fields_overlap.ron");

fn main() {}
