rdna2ptx_codegen_macros::isa_semantics!("../base.ron", "destination_unwritten.ron");

fn main() {}
