rdna2ptx_codegen_macros::isa_semantics!("../base.ron", "ptx_without_version.ron");

fn main() {}
