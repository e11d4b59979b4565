//! Which of a kernel's parameters are pointers, as its zebin says.
//!
//! The driver cannot be asked, because 22.43 crashes in `clGetKernelArgInfo` on a zebin with no argument names. Nor is
//! the simulator, so that a launch can be dumped even where the simulator refuses its zebin.

use object::{Object, ObjectSection};
use saphyr::{LoadableYamlNode, Yaml};
use std::collections::HashMap;

#[derive(Clone, Copy)]
pub enum Parameter {
    Pointer,
    Local,
    Value,
    /// An image or a sampler.
    Image,
    /// The zebin leaves it out, and the driver takes any value for it.
    Unused,
}

/// By kernel name and index.
pub type Parameters = HashMap<(String, u32), Parameter>;

/// `None` if the binary is not a zebin.
pub fn read(zebin: &[u8]) -> Option<Parameters> {
    let info = object::File::parse(zebin).ok()?.section_by_name(".ze_info")?.data().ok()?;
    let documents = Yaml::load_from_str(str::from_utf8(info).ok()?.trim_end_matches('\0')).ok()?;
    let mut parameters = Parameters::new();
    for kernel in documents.first()?.as_mapping_get("kernels")?.as_sequence()? {
        for entry in kernel.as_mapping_get("payload_arguments").and_then(Yaml::as_sequence).into_iter().flatten() {
            let parameter = match (text(entry, "arg_type")?, text(entry, "addrspace")) {
                ("arg_byvalue", _) => Parameter::Value,
                ("arg_bypointer", Some("local")) => Parameter::Local,
                ("arg_bypointer", Some("image" | "sampler")) => Parameter::Image,
                ("arg_bypointer", _) => Parameter::Pointer,
                _ => continue,
            };
            let index = entry.as_mapping_get("arg_index")?.as_integer()?.try_into().ok()?;
            parameters.insert((text(kernel, "name")?.into(), index), parameter);
        }
    }
    Some(parameters)
}

fn text<'a>(node: &'a Yaml, key: &str) -> Option<&'a str> {
    node.as_mapping_get(key)?.as_str()
}
