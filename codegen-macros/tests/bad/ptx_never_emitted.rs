rdna2ptx_codegen_macros::isa_semantics!("../base.ron", "ptx_never_emitted.ron");

fn main() {}
