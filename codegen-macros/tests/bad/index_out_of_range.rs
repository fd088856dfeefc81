rdna2ptx_codegen_macros::isa_semantics!("../base.ron", "index_out_of_range.ron");

fn main() {}
