rdna2ptx_codegen_macros::isa_semantics!("../base.ron", "template_bracket.ron");

fn main() {}
