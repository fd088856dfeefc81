rdna2ptx_codegen_macros::isa_semantics!("../base.ron", "family_unknown_cases.ron");

fn main() {}
