//! Blobs: descriptors and kernels as bytes that can be stored.

use super::boundary::{boundary, create, destroy, list, ngenrs_status, output, required};
use super::desc::{finalized, ngenrs_gemm_desc};
use super::device::ngenrs_device;
use super::gemm::ngenrs_cache;
use super::kernel::{cache_of, ngenrs_binary, ngenrs_kernel};
use super::target::{ngenrs_target, read_target};
use crate::error::{Result, invalid};
use crate::gemm::Desc;
use crate::runtime::{Blob, Kernel, LoadedKernel};
use once_cell::sync::OnceCell;
use std::{ffi::c_void, mem::MaybeUninit};

/// A list of descriptors and kernels. Every later release opens its bytes.
#[derive(Default)]
pub struct ngenrs_blob {
    blob: Blob,
    bytes: OnceCell<Vec<u8>>,
}

fn change(blob: Option<&mut ngenrs_blob>, edit: impl FnOnce(&mut Blob) -> Result<()>) -> ngenrs_status {
    boundary(|| {
        let handle = required(blob, "blob")?;
        edit(&mut handle.blob)?;
        handle.bytes.take();
        Ok(())
    })
}

/// A blob with no entries.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_blob_create(blob: Option<&mut MaybeUninit<*mut ngenrs_blob>>) -> ngenrs_status {
    create(blob, || Ok(ngenrs_blob::default()))
}

/// Reads what `ngenrs_blob_bytes` gave, and refuses bytes that were cut short or altered. `data` may then be freed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ngenrs_blob_open(
    data: *const c_void,
    size: usize,
    blob: Option<&mut MaybeUninit<*mut ngenrs_blob>>,
) -> ngenrs_status {
    create(blob, || {
        let blob = Blob::from_bytes(unsafe { list(data.cast(), size, "data") }?)?;
        Ok(ngenrs_blob { blob, ..ngenrs_blob::default() })
    })
}

/// The bytes to store, which are valid until the blob changes or is destroyed.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_blob_bytes(
    blob: Option<&ngenrs_blob>,
    data: Option<&mut MaybeUninit<*const u8>>,
    size: Option<&mut MaybeUninit<usize>>,
) -> ngenrs_status {
    output(size, || {
        let (handle, data) = (required(blob, "blob")?, required(data, "data")?);
        let bytes = handle.bytes.get_or_try_init(|| handle.blob.to_bytes())?;
        data.write(bytes.as_ptr());
        Ok(bytes.len())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_blob_count(
    blob: Option<&ngenrs_blob>,
    count: Option<&mut MaybeUninit<usize>>,
) -> ngenrs_status {
    output(count, || Ok(required(blob, "blob")?.blob.len()))
}

/// Appends a kernel's binary, with its descriptor if it is a GEMM.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_blob_add_kernel(
    blob: Option<&mut ngenrs_blob>,
    kernel: Option<&ngenrs_kernel>,
) -> ngenrs_status {
    change(blob, |blob| match required(kernel, "kernel")? {
        ngenrs_kernel { gemm: Some(kernel), .. } => blob.add_kernel(kernel),
        other => blob.add_loaded(&other.loaded),
    })
}

/// As `ngenrs_blob_add_kernel`, with no device.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_blob_add_binary(
    blob: Option<&mut ngenrs_blob>,
    binary: Option<&ngenrs_binary>,
) -> ngenrs_status {
    change(blob, |blob| required(binary, "binary").and_then(|it| blob.add_binary(&it.binary, it.desc.as_deref())))
}

/// Appends every kernel that the cache keeps.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_blob_add_cache(blob: Option<&mut ngenrs_blob>, cache: Option<&ngenrs_cache>) -> ngenrs_status {
    change(blob, |blob| blob.append(required(cache, "cache")?.0.to_blob()?))
}

/// A GEMM's entry, as a finalized desc.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_blob_desc(
    blob: Option<&ngenrs_blob>,
    index: usize,
    desc: Option<&mut MaybeUninit<*mut ngenrs_gemm_desc>>,
) -> ngenrs_status {
    create(desc, || match required(blob, "blob")?.blob.desc(index)? {
        Some(desc) => Ok(desc.into()),
        None => invalid!("entry {index} of the blob is not a GEMM"),
    })
}

/// An entry's binary, unless it is for another product or stepping. A GEMM that another release stored is generated.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ngenrs_blob_binary(
    blob: Option<&ngenrs_blob>,
    index: usize,
    target: *const ngenrs_target,
    binary: Option<&mut MaybeUninit<*mut ngenrs_binary>>,
) -> ngenrs_status {
    create(binary, || {
        let blob = &required(blob, "blob")?.blob;
        let binary = blob.binary(index, &unsafe { read_target(target) }?)?;
        Ok(ngenrs_binary::of_gemm(binary, blob.desc(index)?))
    })
}

/// As `ngenrs_blob_binary`, loaded on a device. `cache` may be null, or else keeps a GEMM.
///
/// `desc` may be null. Otherwise the kernel is that desc's, and is generated if the entry is of another: a later
/// release may select another strategy than the one that was stored.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_blob_kernel(
    blob: Option<&ngenrs_blob>,
    index: usize,
    device: Option<&ngenrs_device>,
    desc: Option<&ngenrs_gemm_desc>,
    cache: Option<&ngenrs_cache>,
    kernel: Option<&mut MaybeUninit<*mut ngenrs_kernel>>,
) -> ngenrs_status {
    create(kernel, || {
        let (blob, device) = (&required(blob, "blob")?.blob, &required(device, "device")?.device);
        let (cache, stored) = (cache_of(device, cache)?, blob.desc(index)?);
        blob.check_target(index, device.target())?;
        let Some(wanted) = desc.map(|_| finalized(desc)).transpose()?.or(stored) else {
            return Ok(LoadedKernel::new(device, blob.binary(index, device.target())?)?.into());
        };
        let make = || if stored == Some(wanted) { blob.kernel(index, device) } else { Kernel::new(device, wanted) };
        cache.map_or_else(make, |cache| cache.kernel_with(wanted, make)).map(Into::into)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_blob_destroy(blob: Option<Box<ngenrs_blob>>) {
    destroy(blob)
}

/// A blob of a finalized desc alone. Equal descs give equal bytes, which can be a cache's key.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_gemm_desc_serialize(
    desc: Option<&ngenrs_gemm_desc>,
    blob: Option<&mut MaybeUninit<*mut ngenrs_blob>>,
) -> ngenrs_status {
    create(blob, || {
        let mut handle = ngenrs_blob::default();
        handle.blob.add_desc(finalized(desc)?).map(|()| handle)
    })
}

/// The finalized desc in the bytes of a serialized desc, or of one GEMM kernel's blob.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ngenrs_gemm_desc_deserialize(
    data: *const c_void,
    size: usize,
    desc: Option<&mut MaybeUninit<*mut ngenrs_gemm_desc>>,
) -> ngenrs_status {
    create(desc, || Ok((&Desc::deserialize(unsafe { list(data.cast(), size, "data") }?)?).into()))
}

/// Loads a blob's GEMM kernels into the cache. If one is for another device, none is loaded.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_cache_load(cache: Option<&ngenrs_cache>, blob: Option<&ngenrs_blob>) -> ngenrs_status {
    boundary(|| required(cache, "cache")?.0.load(&required(blob, "blob")?.blob))
}
