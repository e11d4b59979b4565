//! Writes the C header into the build folder, where a test compares it with the committed one.

use std::{env, error::Error, path::Path};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=src/capi");
    println!("cargo::rerun-if-changed=cbindgen.toml");
    // Without a soname, programs would record the path at which they found the library.
    if env::var("CARGO_CFG_TARGET_OS")? == "linux" {
        println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libngenrs.so");
    }
    let config = cbindgen::Config::from_file("cbindgen.toml")?;
    let header = cbindgen::Builder::new().with_config(config).with_src("src/capi/mod.rs").generate()?;
    header.write_to_file(Path::new(&env::var("OUT_DIR")?).join("ngenrs.h"));
    Ok(())
}
