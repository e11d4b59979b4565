//! The committed C header is the one that cbindgen makes.

use std::{env, fs};

#[test]
fn the_committed_header_is_current() {
    let generated = include_str!(concat!(env!("OUT_DIR"), "/ngenrs.h"));
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/include/ngenrs/ngenrs.h");
    if env::var_os("NGENRS_BLESS").is_some() {
        fs::write(path, generated).unwrap();
    }
    let is_current = fs::read_to_string(path).unwrap() == generated;
    assert!(is_current, "{path} is out of date: run NGENRS_BLESS=1 cargo test --test runtime header");
}
