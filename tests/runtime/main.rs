//! The runtime through its Rust API, and the C header. `c_tests/` covers the rest, through C and C++.

mod header;
