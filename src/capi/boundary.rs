//! What every C function goes through: the panic boundary, statuses and messages, null checks and sized structs.

use crate::error::{Error, Result, invalid, unsupported};
use crate::logging::report;
use std::ffi::{CStr, CString, OsStr, c_char};
use std::os::unix::ffi::OsStrExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::{any::Any, cell::RefCell, fmt::Display, mem::MaybeUninit, path::Path, slice};

/// How a call ended. After a failure, `ngenrs_last_error` names the cause.
pub type ngenrs_status = u32;
pub const NGENRS_SUCCESS: ngenrs_status = 0;
/// The input is wrong.
pub const NGENRS_INVALID_ARGUMENT: ngenrs_status = 1;
/// The input is well formed, but this library or this device cannot do it.
pub const NGENRS_UNSUPPORTED: ngenrs_status = 2;
/// The strategy needs more registers than the target has; try the next entry.
pub const NGENRS_OUT_OF_REGISTERS: ngenrs_status = 3;
pub const NGENRS_OUT_OF_MEMORY: ngenrs_status = 4;
/// The OpenCL driver or the operating system reported a failure.
pub const NGENRS_RUNTIME_ERROR: ngenrs_status = 5;
/// The simulator stopped a kernel that broke a hardware rule.
pub const NGENRS_KERNEL_FAULT: ngenrs_status = 6;
/// A bug in this library.
pub const NGENRS_INTERNAL_ERROR: ngenrs_status = 7;

/// A larger `struct_size` was never set.
const MAX_STRUCT_BYTES: usize = 4096;

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
}

/// The cause of this thread's latest failure, valid until its next one. Never null.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_last_error() -> *const c_char {
    LAST_ERROR.try_with(|message| message.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}

/// Makes `message`, which may be null for none, this thread's latest failure. It is for wrappers that find their own.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ngenrs_set_last_error(message: *const c_char) {
    fail(NGENRS_SUCCESS, &unsafe { lossy_text(message) });
}

/// The library's version, as `MAJOR.MINOR.PATCH`.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

/// Runs a function's body, and turns its error or panic into a status and a message.
pub(super) fn boundary(body: impl FnOnce() -> Result<()>) -> ngenrs_status {
    match catch_unwind(AssertUnwindSafe(body)) {
        Ok(Ok(())) => NGENRS_SUCCESS,
        Ok(Err(error)) => refused(error),
        Err(panic) => panicked(panic),
    }
}

/// This and the next stand apart, or each C function would have a copy.
#[cold]
#[inline(never)]
fn refused(error: Error) -> ngenrs_status {
    report!(Info, "failed: {error}");
    fail(status_of(&error), &error.to_string())
}

#[cold]
#[inline(never)]
fn panicked(panic: Box<dyn Any + Send>) -> ngenrs_status {
    let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
    fail(NGENRS_INTERNAL_ERROR, &format!("internal error: {}", text.unwrap_or("a panic with no message")))
}

fn status_of(error: &Error) -> ngenrs_status {
    match error {
        Error::Invalid(_) => NGENRS_INVALID_ARGUMENT,
        Error::Unsupported(_) => NGENRS_UNSUPPORTED,
        Error::OutOfRegisters(_) => NGENRS_OUT_OF_REGISTERS,
        Error::OutOfMemory(_) => NGENRS_OUT_OF_MEMORY,
        Error::Runtime(_) => NGENRS_RUNTIME_ERROR,
        Error::Fault(_) => NGENRS_KERNEL_FAULT,
    }
}

#[cold]
fn fail(status: ngenrs_status, message: &str) -> ngenrs_status {
    // A thread that is exiting has nowhere to keep the message, and gets the status alone.
    let _ = LAST_ERROR.try_with(|last| last.replace(c_string(message)));
    status
}

pub(super) fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', " ")).unwrap_or_default()
}

pub(super) fn required<T>(pointer: Option<T>, name: &str) -> Result<T> {
    pointer.ok_or_else(|| Error::Invalid(format!("{name} is null")))
}

/// A function that gives one value.
pub(super) fn output<T>(out: Option<&mut MaybeUninit<T>>, body: impl FnOnce() -> Result<T>) -> ngenrs_status {
    boundary(|| {
        required(out, "the output pointer")?.write(body()?);
        Ok(())
    })
}

/// A function that gives a new handle.
pub(super) fn create<T>(out: Option<&mut MaybeUninit<*mut T>>, body: impl FnOnce() -> Result<T>) -> ngenrs_status {
    output(out, || body().map(|value| Box::into_raw(Box::new(value))))
}

pub(super) fn destroy<T>(handle: Option<Box<T>>) {
    boundary(|| {
        drop(handle);
        Ok(())
    });
}

pub(super) unsafe fn text<'a>(pointer: *const c_char, name: &str) -> Result<&'a str> {
    required((!pointer.is_null()).then_some(()), name)?;
    // SAFETY: the caller gave a C string.
    unsafe { CStr::from_ptr(pointer) }.to_str().map_err(|_| Error::Invalid(format!("{name} is not UTF-8 text")))
}

/// A file's name, which may be any bytes.
pub(super) unsafe fn path<'a>(pointer: *const c_char, name: &str) -> Result<&'a Path> {
    required((!pointer.is_null()).then_some(()), name)?;
    // SAFETY: the caller gave a C string.
    Ok(OsStr::from_bytes(unsafe { CStr::from_ptr(pointer) }.to_bytes()).as_ref())
}

/// Text that is only shown. Null is empty.
pub(super) unsafe fn lossy_text(pointer: *const c_char) -> String {
    // SAFETY: the caller gave a C string.
    if pointer.is_null() { String::new() } else { unsafe { CStr::from_ptr(pointer) }.to_string_lossy().into() }
}

/// `count` items, whose pointer may be null if there are none.
#[inline]
pub(super) unsafe fn list<'a, T>(pointer: *const T, count: usize, name: &str) -> Result<&'a [T]> {
    if count > isize::MAX as usize / size_of::<T>() {
        invalid!("{name} has {count} items, which do not fit in memory");
    }
    match (count, pointer.is_null()) {
        (0, _) => Ok(&[]),
        (_, true) => invalid!("{name} is null"),
        // SAFETY: the caller gave that many.
        _ => Ok(unsafe { slice::from_raw_parts(pointer, count) }),
    }
}

/// Checks the `struct_size` with which a `T` starts, and returns it.
unsafe fn struct_size<T>(pointer: *const T, least: usize, name: impl Display) -> Result<usize> {
    // SAFETY: every version of every struct has this field first.
    let Some(&size) = (unsafe { pointer.cast::<usize>().as_ref() }) else { invalid!("{name} is null") };
    if !(least..=MAX_STRUCT_BYTES).contains(&size) {
        invalid!("the struct_size of {name} is {size}; set it to the struct's sizeof, which is {}", size_of::<T>());
    }
    Ok(size)
}

/// As [`struct_size`], for an input. One from a later header is taken if the fields that this library lacks are zero.
unsafe fn input_size<T>(pointer: *const T, least: usize, name: impl Display) -> Result<usize> {
    // SAFETY: the struct has as many bytes as it says.
    unsafe {
        let size = struct_size(pointer, least, &name)?;
        if (size_of::<T>()..size).any(|at| *pointer.cast::<u8>().add(at) != 0) {
            unsupported!("{name} sets fields that ngenrs {} does not know", env!("CARGO_PKG_VERSION"));
        }
        Ok(size)
    }
}

/// The caller's struct, of a type that has never grown.
pub(super) unsafe fn sized<'a, T>(pointer: *const T, name: impl Display) -> Result<&'a T> {
    // SAFETY: it has at least a `T`'s bytes.
    unsafe { input_size(pointer, size_of::<T>(), name).map(|_| &*pointer) }
}

/// A function that fills a struct. Its `struct_size` becomes that of the part which this library knows.
pub(super) unsafe fn fill<T>(out: *mut T, body: impl FnOnce() -> Result<T>) -> ngenrs_status {
    // SAFETY: as in `sized`.
    boundary(|| unsafe {
        struct_size(out, size_of::<T>(), "the output struct")?;
        out.write(body()?);
        Ok(())
    })
}

/// A struct that has gained fields at its end. In each of those, zero means what the struct meant without it.
pub(super) trait Grown: Sized {
    /// Its size in the first header that had it.
    const FIRST_BYTES: usize;
}

/// A copy of the caller's struct, with zeros in the fields that the caller's header lacks.
#[inline]
pub(super) unsafe fn grown<T: Grown>(pointer: *const T, name: &str) -> Result<T> {
    // SAFETY: no more bytes are read than the struct has, and the rest are numbers and pointers, which may be zero.
    unsafe {
        let size = input_size(pointer, T::FIRST_BYTES, name)?;
        if size >= size_of::<T>() {
            return Ok(pointer.read());
        }
        let mut whole = MaybeUninit::<T>::zeroed();
        pointer.cast::<u8>().copy_to_nonoverlapping(whole.as_mut_ptr().cast(), size);
        Ok(whole.assume_init())
    }
}

/// As [`fill`], but a struct from an earlier header gets only the fields that it has. `body` is told their bytes.
pub(super) unsafe fn fill_grown<T: Grown>(out: *mut T, body: impl FnOnce(usize) -> Result<T>) -> ngenrs_status {
    // SAFETY: no more bytes are written than the struct has.
    boundary(|| unsafe {
        let size = struct_size(out, T::FIRST_BYTES, "the output struct")?.min(size_of::<T>());
        let value = body(size)?;
        out.cast::<u8>().copy_from_nonoverlapping((&raw const value).cast(), size);
        out.cast::<usize>().write(size);
        Ok(())
    })
}

/// The elements of an array of structs, each of which is as long as it says.
pub(super) unsafe fn structs<'a, T: 'a>(
    mut next: *const T,
    count: usize,
    most: usize,
    name: &'a str,
) -> Result<impl Iterator<Item = Result<&'a T>>> {
    if count > most {
        invalid!("{name} has {count} elements, but nothing takes more than {most}");
    }
    Ok((0..count).map(move |index| {
        // SAFETY: `sized` has read the size with which the struct starts.
        let (element, size) = unsafe { (sized(next, format_args!("{name}[{index}]"))?, *next.cast::<usize>()) };
        next = next.wrapping_byte_add(size.next_multiple_of(align_of::<T>()));
        Ok(element)
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_a_status_and_leaves_the_output_alone() {
        let mut out = MaybeUninit::new(7);
        let row = 3;
        assert_eq!(output(Some(&mut out), || panic!("lost row {row}")), NGENRS_INTERNAL_ERROR);
        // SAFETY: the message is a C string, and `out` was initialized above.
        let (message, out) = unsafe { (CStr::from_ptr(ngenrs_last_error()), out.assume_init()) };
        assert_eq!((message, out), (c"internal error: lost row 3", 7));
    }
}
