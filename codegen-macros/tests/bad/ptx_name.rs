rdna2ptx_codegen_macros::isa_semantics!("../base.ron", "ptx_name.ron");

fn main() {}
