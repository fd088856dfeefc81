rdna2ptx_codegen_macros::isa_semantics!("../base.ron", "if_of_register.ron");

fn main() {}
