//! Compiles proto/ in pure Rust, so that no system `protoc` is needed.

#[allow(
    clippy::disallowed_macros,
    reason = "this is how a build script talks to Cargo"
)]
fn main() -> Result<(), Box<dyn std::error::Error>> {
    let root = "../../../proto";
    println!("cargo::rerun-if-changed={root}");
    let descriptors = protox::compile(["openshell/v0_0.proto", "openshell/v0_1.proto"], [root])?;
    tonic_prost_build::configure()
        .bytes(".")
        .include_file("wire.rs")
        .compile_fds(descriptors)?;
    Ok(())
}
