rdna2ptx_codegen_macros::isa_semantics!("../base.ron", "format_twice.ron");

fn main() {}
