rdna2ptx_codegen_macros::isa_semantics!("../base.ron", "no_overload.ron");

fn main() {}
