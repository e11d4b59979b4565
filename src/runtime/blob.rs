//! Descriptors and kernels as bytes, for users to store. Every later release must open them (`docs/caches.md`).
//!
//! A blob is [`MAGIC`], three little-endian `u32`s (the format's version, and the sizes of the index and the code), the
//! index as JSON, each entry's code in turn, and the CRC-32 of all that.

use super::{Device, Kernel, LoadedKernel};
use crate::binary::Binary;
use crate::error::{Error, Result, invalid, unsupported};
use crate::gemm::{Desc, Problem, Strategy};
use crate::logging::report;
use crate::target::Target;
use serde::{Deserialize, Serialize};

const MAGIC: &[u8; 8] = b"ngenrs\0\n";
pub const BLOB_FORMAT_VERSION: u32 = 1;
const HEADER_BYTES: usize = MAGIC.len() + 12;
const CHECKSUM_BYTES: usize = 4;
pub const MAX_BLOB_BYTES: usize = 1 << 30;
/// As many as the largest cache holds.
pub const MAX_BLOB_ENTRIES: usize = 1 << 16;

/// The version, and a hash of the generator's source: builds of one version may differ in a kernel's arguments too.
pub(super) const GENERATOR: &str = concat!(env!("CARGO_PKG_VERSION"), "+", env!("NGENRS_SOURCE_HASH"));

/// A list of descriptors and kernels.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Blob {
    entries: Vec<Entry>,
}

/// It has a descriptor, a binary, or both.
#[derive(Debug, Clone, PartialEq)]
struct Entry {
    /// The GPU that it is for.
    device: Target,
    desc: Option<Desc>,
    binary: Option<Binary>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Index<Entries> {
    generator: String,
    entries: Entries,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct StoredEntry {
    device: Target,
    desc: Option<Box<StoredDesc>>,
    /// But for its bytes, of which there are `size`.
    binary: Option<Binary>,
    size: usize,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct StoredDesc {
    target: Target,
    problem: Problem,
    #[serde(with = "crate::stored::as_text")]
    strategy: Strategy,
}

impl Blob {
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn add_desc(&mut self, desc: &Desc) -> Result<()> {
        self.add(Entry { device: *desc.target(), desc: Some(*desc), binary: None })
    }

    /// `desc` is what generated the binary, if it is a GEMM.
    pub fn add_binary(&mut self, binary: &Binary, desc: Option<&Desc>) -> Result<()> {
        self.add(Entry { device: binary.target, desc: desc.copied(), binary: Some(binary.clone()) })
    }

    pub fn add_kernel(&mut self, kernel: &Kernel) -> Result<()> {
        let (device, binary) = (*kernel.device().target(), Some(kernel.binary().clone()));
        self.add(Entry { device, desc: Some(*kernel.desc()), binary })
    }

    pub fn add_loaded(&mut self, kernel: &LoadedKernel) -> Result<()> {
        self.add(Entry { device: *kernel.device().target(), desc: None, binary: Some(kernel.binary().clone()) })
    }

    /// Adds all of `other`'s entries, or none.
    pub fn append(&mut self, other: Self) -> Result<()> {
        check_count(self.len() + other.len())?;
        self.entries.extend(other.entries);
        Ok(())
    }

    fn add(&mut self, entry: Entry) -> Result<()> {
        check_count(self.len() + 1)?;
        self.entries.push(entry);
        Ok(())
    }

    fn entry(&self, index: usize) -> Result<&Entry> {
        let missing = || Error::Invalid(format!("the blob has {} entries, so none has the index {index}", self.len()));
        self.entries.get(index).ok_or_else(missing)
    }

    /// `None` for a kernel that is not a GEMM.
    pub fn desc(&self, index: usize) -> Result<Option<&Desc>> {
        Ok(self.entry(index)?.desc.as_ref())
    }

    /// Refuses an entry that is for another product or stepping. The number of execution units does not matter.
    pub fn check_target(&self, index: usize, target: &Target) -> Result<()> {
        let chip = |it: &Target| (it.arch, it.release, it.stepping, it.has_systolic, it.has_legacy_addressing);
        let name = |it: &Target| {
            let systolic = if it.has_systolic { "" } else { ", no systolic array" };
            let addressing = if it.has_legacy_addressing { ", legacy addressing" } else { "" };
            format!("{} (release {}, stepping {}{systolic}{addressing})", it.arch, it.release, it.stepping)
        };
        let stored = &self.entry(index)?.device;
        if chip(stored) != chip(target) {
            invalid!("the blob is for another device: {}, not {}", name(stored), name(target));
        }
        Ok(())
    }

    /// The entry's binary. A GEMM's is generated, unless this very build of the library stored one.
    pub fn binary(&self, index: usize, target: &Target) -> Result<Binary> {
        self.check_target(index, target)?;
        match self.entry(index)? {
            Entry { binary: Some(binary), .. } => {
                report!(Info, "took {} for {} from a blob", binary.kernel_name, target.arch);
                Ok(binary.clone())
            }
            Entry { desc, .. } => desc.expect("an entry has one or the other").generate(),
        }
    }

    /// A GEMM's entry, loaded.
    pub fn kernel(&self, index: usize, device: &Device) -> Result<Kernel> {
        let Some(desc) = self.desc(index)? else { invalid!("entry {index} of the blob is not a GEMM") };
        Kernel::from_binary(device, desc, self.binary(index, device.target())?)
    }

    /// Equal blobs give equal bytes.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let entries: Vec<_> = self.entries.iter().map(StoredEntry::from).collect();
        let index = serde_json::to_vec(&Index { generator: GENERATOR.into(), entries }).expect("its keys are text");
        let code = self.entries.iter().filter_map(|entry| Some(&entry.binary.as_ref()?.bytes));
        let code_bytes: usize = code.clone().map(Vec::len).sum();
        let total = HEADER_BYTES + index.len() + code_bytes + CHECKSUM_BYTES;
        check_size(total as u64)?;

        let mut bytes = Vec::new();
        bytes.try_reserve_exact(total).map_err(|_| out_of_memory(total))?;
        bytes.extend(MAGIC);
        bytes.extend([BLOB_FORMAT_VERSION, index.len() as u32, code_bytes as u32].map(u32::to_le_bytes).as_flattened());
        bytes.extend(index);
        code.for_each(|code| bytes.extend(code));
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        Ok(bytes)
    }

    /// Refuses bytes that were cut short or altered.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let (index, mut code) = parts(bytes)?;
        let unreadable =
            |error| Error::Invalid(format!("the blob's index cannot be read by ngenrs {GENERATOR}: {error}"));
        // Counted before any is kept, because an entry takes far more memory than its shortest text.
        let outline: Index<Vec<serde::de::IgnoredAny>> = serde_json::from_slice(index).map_err(unreadable)?;
        check_count(outline.entries.len())?;
        let index: Index<Vec<StoredEntry>> = serde_json::from_slice(index).map_err(unreadable)?;

        let is_current = index.generator == GENERATOR;
        let entries = index.entries.into_iter().map(|stored| {
            let Some(own) = code.split_off(..stored.size) else { invalid!("the blob has less code than it lists") };
            stored.restore(own, is_current)
        });
        Ok(Self { entries: entries.collect::<Result<_>>()? })
    }
}

fn check_count(count: usize) -> Result<()> {
    if count > MAX_BLOB_ENTRIES {
        unsupported!("a blob has at most {MAX_BLOB_ENTRIES} entries, not {count}");
    }
    Ok(())
}

pub(super) fn check_size(bytes: u64) -> Result<()> {
    if bytes > MAX_BLOB_BYTES as u64 {
        unsupported!("a blob has at most {MAX_BLOB_BYTES} bytes, not {bytes}");
    }
    Ok(())
}

fn out_of_memory(bytes: usize) -> Error {
    Error::OutOfMemory(format!("{bytes} bytes for a blob could not be allocated"))
}

/// The index and the code of a blob that is whole.
fn parts(bytes: &[u8]) -> Result<(&[u8], &[u8])> {
    check_size(bytes.len() as u64)?;
    if !MAGIC.starts_with(&bytes[..bytes.len().min(MAGIC.len())]) {
        invalid!("these bytes are not an ngenrs blob");
    }
    let Some((header, rest)) = bytes.split_first_chunk::<HEADER_BYTES>() else {
        invalid!("the blob is truncated: it has only {} bytes", bytes.len());
    };
    let words = header[MAGIC.len()..].as_chunks().0;
    let [version, index_bytes, code_bytes] = [0, 1, 2].map(|index| u32::from_le_bytes(words[index]) as usize);
    if version != BLOB_FORMAT_VERSION as usize {
        unsupported!("the blob has format version {version}, but ngenrs {GENERATOR} reads {BLOB_FORMAT_VERSION}");
    }
    let expected = HEADER_BYTES + index_bytes + code_bytes + CHECKSUM_BYTES;
    if bytes.len() != expected {
        let fault = if bytes.len() < expected { "is truncated" } else { "has bytes after its end" };
        invalid!("the blob {fault}: it has {} bytes, but its header says {expected}", bytes.len());
    }
    let (content, checksum) = bytes.split_at(expected - CHECKSUM_BYTES);
    if crc32fast::hash(content).to_le_bytes() != checksum {
        invalid!("the blob was altered: its checksum is wrong");
    }
    Ok(rest[..index_bytes + code_bytes].split_at(index_bytes))
}

impl From<&Entry> for StoredEntry {
    fn from(Entry { device, desc, binary }: &Entry) -> Self {
        let store =
            |desc: &Desc| StoredDesc { target: *desc.target(), problem: *desc.problem(), strategy: *desc.strategy() };
        let outline = |binary: &Binary| Binary {
            bytes: Vec::new(),
            kernel_name: binary.kernel_name.clone(),
            signature: binary.signature.clone(),
            ..*binary
        };
        Self {
            device: *device,
            desc: desc.as_ref().map(store).map(Box::new),
            binary: binary.as_ref().map(outline),
            size: binary.as_ref().map_or(0, |binary| binary.bytes.len()),
        }
    }
}

impl StoredEntry {
    fn restore(self, code: &[u8], is_current: bool) -> Result<Entry> {
        self.device.check()?;
        let desc = self.desc.map(|it| Desc::new(it.target, it.problem, it.strategy)).transpose()?;
        // Another build's GEMM may take other arguments than this one's launches give. A user's kernel takes its own.
        let mut binary = self.binary.filter(|_| is_current || desc.is_none());
        match &mut binary {
            Some(binary) => {
                binary.bytes.try_reserve_exact(code.len()).map_err(|_| out_of_memory(code.len()))?;
                binary.bytes.extend(code);
            }
            None if desc.is_none() => invalid!("an entry of the blob has neither a descriptor nor a binary"),
            None => {}
        }
        Ok(Entry { device: self.device, desc, binary })
    }
}

impl Desc {
    /// A blob of this alone. Within a build of the library, equal descriptors give equal bytes, which can be a key.
    pub fn serialize(&self) -> Vec<u8> {
        let mut blob = Blob::default();
        blob.add_desc(self).and_then(|()| blob.to_bytes()).expect("one descriptor is within the limits")
    }

    /// The inverse of [`Self::serialize`]. It also takes the blob of one GEMM kernel.
    pub fn deserialize(bytes: &[u8]) -> Result<Self> {
        match Blob::from_bytes(bytes)?.entries[..] {
            [Entry { desc: Some(desc), .. }] => Ok(desc),
            [_] => invalid!("the blob has a kernel that is not a GEMM, and so no descriptor"),
            ref entries => invalid!("the blob has {} entries, but a serialized descriptor has one", entries.len()),
        }
    }
}
