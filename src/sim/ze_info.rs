//! What `.ze_info` says of a kernel (IGC, `zebin/spec/zeinfo.md`).

use crate::error::{Error, Result, invalid};
use saphyr::{LoadableYamlNode, Yaml};

/// Bounds every size and offset, so that corrupt metadata cannot ask for much memory.
const MAX_NUMBER: i64 = 1 << 24;
/// The driver holds the size of the cross-thread data in 16 bits.
const MAX_PAYLOAD_BYTES: usize = 1 << 16;

/// One entry of a kernel's payload.
#[derive(Debug, Clone)]
pub struct PayloadArgument {
    pub kind: String,
    pub offset: usize,
    pub size: usize,
    pub index: Option<usize>,
    pub address_mode: String,
    pub address_space: String,
    pub source_offset: Option<usize>,
    pub slm_alignment: usize,
    pub binding: Option<usize>,
    /// A value that holds a pointer.
    pub is_pointer: bool,
}

/// A kernel's metadata.
#[derive(Debug, Clone)]
pub struct KernelInfo {
    pub name: String,
    pub grf_count: usize,
    pub simd: usize,
    pub slm_bytes: usize,
    pub barrier_count: usize,
    /// The driver lets its threads run in fused pairs, where the GPU has them.
    pub allows_fusion: bool,
    /// Local arguments are given as offsets in all the shared local memory, not from the end of `slm_bytes`.
    pub(super) driver_offsets_slm: bool,
    /// A function that it calls asks where in the launch it is, and is told through memory.
    pub(super) needs_implicit_arguments: bool,
    pub(super) inline_data_bytes: usize,
    /// Where a thread starts if the hardware has put its local ids in registers.
    pub(super) skip_local_id_load: usize,
    pub(super) required_group_size: Option<[usize; 3]>,
    /// The dimensions from fastest to slowest, in which work-items fill threads.
    pub(super) walk_order: [usize; 3],
    pub(super) arguments: Vec<PayloadArgument>,
    pub(super) local_id_bytes: usize,
    /// Binding table index and argument index.
    pub(super) bindings: Vec<(usize, usize)>,
    /// For each thread, in each of the two slots.
    pub(super) scratch_bytes: [usize; 2],
    /// For each thread.
    pub(super) private_bytes: usize,
}

pub fn parse(text: &[u8]) -> Result<Vec<KernelInfo>> {
    let broken = |cause: &dyn std::fmt::Display| Error::Invalid(format!("the zebin's .ze_info is corrupt: {cause}"));
    let text = std::str::from_utf8(text).map_err(|error| broken(&error))?;
    let documents = Yaml::load_from_str(text.trim_end_matches('\0')).map_err(|error| broken(&error))?;
    let root = Node(documents.first().ok_or_else(|| broken(&"it is empty"))?);
    root.list("kernels").map(kernel).collect::<Result<_>>().map_err(|error| broken(&error))
}

fn kernel(node: Node) -> Result<KernelInfo> {
    let Some(environment) = node.0.as_mapping_get("execution_env").map(Node) else {
        invalid!("a kernel has no execution_env")
    };
    let (grf_count, simd) = (environment.required("grf_count")?, environment.required("simd_size")?);
    if !(16..=512).contains(&grf_count) || ![1, 8, 16, 32].contains(&simd) {
        invalid!("no kernel has {grf_count} registers and SIMD width {simd}");
    }
    let walk_order = match environment.triple("work_group_walk_order_dimensions")? {
        None | Some([0, 0 | 1, 0]) => [0, 1, 2],
        Some([1, 0, 0]) => [1, 0, 2],
        Some(order) if (0..3).all(|dimension| order.contains(&dimension)) => order,
        Some(order) => invalid!("{order:?} is no walk order"),
    };
    let mut info = KernelInfo {
        name: node.text("name"),
        grf_count,
        simd,
        slm_bytes: environment.size("slm_size")?,
        allows_fusion: !environment.switch("require_disable_eufusion"),
        needs_implicit_arguments: environment.switch("require_iab"),
        barrier_count: environment.size("barrier_count")?,
        driver_offsets_slm: environment.size("slm_alloc_mode")? == 1,
        inline_data_bytes: environment.size("inline_data_payload_size")?,
        skip_local_id_load: environment.size("offset_to_skip_per_thread_data_load")?,
        required_group_size: environment.triple("required_work_group_size")?.filter(|size| *size != [0; 3]),
        walk_order,
        arguments: node.list("payload_arguments").map(argument).collect::<Result<_>>()?,
        local_id_bytes: node.list("per_thread_payload_arguments").next().map_or(Ok(0), |ids| ids.required("size"))?,
        bindings: Vec::new(),
        scratch_bytes: [0; 2],
        private_bytes: 0,
    };
    if info.inline_data_bytes > 64 || info.local_id_bytes > 3 * 64 {
        invalid!("the inline data or the local ids of {} are larger than a thread's payload", info.name);
    }
    for binding in node.list("binding_table_indices") {
        info.bindings.push((binding.required("bti_value")?, binding.required("arg_index")?));
    }
    for buffer in node.list("per_thread_memory_buffers") {
        let size = buffer.required("size")?;
        match (buffer.text("type").as_str(), buffer.size("slot")?) {
            ("scratch", slot @ (0 | 1)) => info.scratch_bytes[slot] = size,
            ("global", _) => info.private_bytes = if buffer.switch("is_simt_thread") { size * simd } else { size },
            (kind, slot) => invalid!("'{kind}' in slot {slot} is no kind of per-thread memory"),
        }
    }
    Ok(info)
}

fn argument(node: Node) -> Result<PayloadArgument> {
    let argument = PayloadArgument {
        kind: node.text("arg_type"),
        offset: node.size("offset")?,
        size: node.size("size")?,
        index: node.number("arg_index")?,
        address_mode: node.text("addrmode"),
        address_space: node.text("addrspace"),
        source_offset: node.number("source_offset")?,
        slm_alignment: node.size("slm_alignment")?,
        binding: node.number("bti_value")?,
        is_pointer: node.switch("is_ptr"),
    };
    if argument.offset + argument.size > MAX_PAYLOAD_BYTES {
        invalid!("an argument ends past the {MAX_PAYLOAD_BYTES} bytes that a payload can have");
    }
    Ok(argument)
}

#[derive(Clone, Copy)]
struct Node<'a>(&'a Yaml<'a>);

impl<'a> Node<'a> {
    fn list(self, key: &str) -> impl Iterator<Item = Node<'a>> {
        self.0.as_mapping_get(key).and_then(Yaml::as_sequence).into_iter().flatten().map(Node)
    }

    fn text(self, key: &str) -> String {
        self.0.as_mapping_get(key).and_then(Yaml::as_str).unwrap_or_default().into()
    }

    fn switch(self, key: &str) -> bool {
        self.0.as_mapping_get(key).and_then(Yaml::as_bool).unwrap_or(false)
    }

    /// The format writes -1 for a number that is absent.
    fn as_number(self, key: &str) -> Result<Option<usize>> {
        match self.0.as_integer() {
            Some(-1) => Ok(None),
            Some(number @ 0..=MAX_NUMBER) => Ok(Some(number as usize)),
            _ => invalid!("{key} is not a number from 0 to {MAX_NUMBER}"),
        }
    }

    fn number(self, key: &str) -> Result<Option<usize>> {
        self.0.as_mapping_get(key).map_or(Ok(None), |value| Node(value).as_number(key))
    }

    fn size(self, key: &str) -> Result<usize> {
        Ok(self.number(key)?.unwrap_or(0))
    }

    fn required(self, key: &str) -> Result<usize> {
        self.number(key)?.ok_or_else(|| Error::Invalid(format!("{key} is missing")))
    }

    fn triple(self, key: &str) -> Result<Option<[usize; 3]>> {
        match self.list(key).map(|item| item.as_number(key)).collect::<Result<Vec<_>>>()?[..] {
            [] => Ok(None),
            [Some(x), Some(y), Some(z)] => Ok(Some([x, y, z])),
            _ => invalid!("{key} is not three numbers"),
        }
    }
}

impl KernelInfo {
    /// The size of the data that all threads get, as the driver rounds it.
    pub(super) fn cross_thread_bytes(&self) -> usize {
        self.arguments.iter().map(|argument| argument.offset + argument.size).max().unwrap_or(0).next_multiple_of(32)
    }
}
