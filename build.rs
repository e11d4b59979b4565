//! Links the shared library, hashes the generator's source for blobs, and writes the C header into the build folder,
//! where a test compares it with the committed one.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::{env, error::Error, fs, io, path::Path};

/// What cannot change a kernel's bytes or arguments.
const NOT_THE_GENERATOR: [&str; 4] = ["src/capi", "src/cli", "src/runtime", "src/sim"];

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=src");
    println!("cargo::rerun-if-changed=cbindgen.toml");
    if env::var("CARGO_CFG_TARGET_OS")? == "linux" {
        // Without a soname, programs would record the path at which they found the library. CMake's has a version.
        println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libngenrs.so");
        // The simulator's threads outlive every handle, so `dlclose` must leave their code in place.
        println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    }
    println!("cargo::rustc-env=NGENRS_SOURCE_HASH={:016x}", hash_of(Path::new("src"), &NOT_THE_GENERATOR)?);
    #[cfg(feature = "header")]
    write_header()?;
    Ok(())
}

fn hash_of(path: &Path, skipped: &[&str]) -> io::Result<u64> {
    let mut hasher = DefaultHasher::new();
    if path.is_dir() {
        let mut children = fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
        children.retain(|child| !skipped.iter().any(|skipped| child == Path::new(skipped)));
        children.retain(|child| child.is_dir() || child.extension().is_some_and(|extension| extension == "rs"));
        children.sort();
        for child in children {
            hash_of(&child, skipped)?.hash(&mut hasher);
        }
    } else {
        fs::read(path)?.hash(&mut hasher);
    }
    Ok(hasher.finish())
}

/// Unless its sources are those of the last time, because cbindgen takes a second.
#[cfg(feature = "header")]
fn write_header() -> Result<(), Box<dyn Error>> {
    let folder = std::path::PathBuf::from(env::var("OUT_DIR")?);
    let sources = format!("{} {}", hash_of(Path::new("src/capi"), &[])?, hash_of(Path::new("cbindgen.toml"), &[])?);
    if fs::read_to_string(folder.join("sources")).ok().as_ref() != Some(&sources) {
        let config = cbindgen::Config::from_file("cbindgen.toml")?;
        let header = cbindgen::Builder::new().with_config(config).with_src("src/capi/mod.rs").generate()?;
        header.write_to_file(folder.join("ngenrs.h"));
        fs::write(folder.join("sources"), sources)?;
    }
    Ok(())
}
