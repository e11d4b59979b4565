//! Kernel objects and their arguments.

use crate::buffer::Buffer;
use crate::driver::{Context, Opaque, driver, query, query_text};
use crate::handles::Handles;
use crate::memory::{Allocation, Kind, LARGEST_TYPE_BYTES, Span};
use crate::parameters::Parameter;
use crate::program::Program;
use crate::status::{Result, check, fail};
use ngenrs::sim;
use opencl_sys::*;
use parking_lot::Mutex;
use std::sync::{Arc, Weak};
use std::{ffi::c_void, ptr, slice};

pub static KERNELS: Handles<Kernel> = Handles::new("kernel", CL_INVALID_KERNEL);

pub struct Kernel {
    pub handle: Opaque,
    pub context: Context,
    pub program: Arc<Program>,
    pub name: String,
    pub bindings: Mutex<Bindings>,
}

/// What the program has set. As the specification demands, none of it keeps memory alive.
#[derive(Clone, Default)]
pub struct Bindings {
    arguments: Vec<Option<Argument>>,
    /// The kinds of USM that the kernel may reach all of.
    pub indirect_kinds: Vec<Kind>,
    pub indirect_usm: Vec<Opaque>,
    pub indirect_svm: Vec<Opaque>,
}

#[derive(Clone)]
enum Argument {
    Buffer(Weak<Buffer>),
    Pointer(Opaque),
    Plain(sim::Arg),
}

/// The bindings at the time of an enqueue.
pub struct Bound {
    pub args: Vec<sim::Arg>,
    pub reachable: Vec<sim::Buffer>,
    /// Keeps the memory of both allocated.
    pub memory: Vec<Span>,
}

impl Kernel {
    /// Takes over the reference to a kernel that the driver has just made, or cloned from one with these bindings.
    pub fn adopt(handle: cl_kernel, program: Arc<Program>, bindings: Option<Bindings>) -> Result<cl_kernel> {
        let count: cl_uint = query!(clGetKernelInfo(handle, CL_KERNEL_NUM_ARGS))?;
        let unset = || Bindings { arguments: vec![None; count as usize], ..Bindings::default() };
        let kernel = Self {
            handle: Opaque::new(handle),
            context: Context::retain(query!(clGetKernelInfo(handle, CL_KERNEL_CONTEXT))?)?,
            program,
            name: query_text!(clGetKernelInfo(handle, CL_KERNEL_FUNCTION_NAME))?,
            bindings: Mutex::new(bindings.unwrap_or_else(unset)),
        };
        Ok(KERNELS.insert(kernel.handle, Arc::new(kernel)))
    }

    /// # Safety
    /// `value` is null or valid for `size` bytes.
    pub unsafe fn set_argument(&self, index: cl_uint, size: usize, value: *const c_void) -> Result<()> {
        let what = || format!("argument {index} of {}", self.name);
        let argument = match self.parameter(index)? {
            Parameter::Pointer if size != size_of::<cl_mem>() => {
                fail!(CL_INVALID_ARG_SIZE, "{} is a buffer, but the value has {size} bytes", what())
            }
            // SAFETY: the value is the size of a handle.
            Parameter::Pointer if value.is_null() || unsafe { value.cast::<usize>().read_unaligned() } == 0 => {
                Argument::Plain(sim::Arg::Null)
            }
            Parameter::Pointer => {
                // SAFETY: as above.
                let handle = unsafe { value.cast::<cl_mem>().read_unaligned() };
                Argument::Buffer(Arc::downgrade(&Buffer::of(&self.context, handle)?))
            }
            Parameter::Local if !value.is_null() => {
                fail!(CL_INVALID_ARG_VALUE, "{} is local memory, so its value must be null", what())
            }
            // The specification forbids a size of 0, but Intel's driver takes it and oneDNN relies on that.
            Parameter::Local => Argument::Plain(sim::Arg::Local(size)),
            Parameter::Image => fail!(CL_INVALID_OPERATION, "{}: the simulator has no images or samplers", what()),
            Parameter::Unused => return self.bind_unused(index),
            Parameter::Value if value.is_null() => fail!(CL_INVALID_ARG_VALUE, "the value of {} is null", what()),
            // SAFETY: the caller's promise.
            Parameter::Value => {
                Argument::Plain(sim::Arg::Value(unsafe { slice::from_raw_parts(value.cast(), size) }.into()))
            }
        };
        self.bind(index, size, argument)
    }

    pub fn set_pointer(&self, index: cl_uint, pointer: *const c_void) -> Result<()> {
        match self.parameter(index)? {
            Parameter::Pointer => {}
            Parameter::Unused => return self.bind_unused(index),
            _ => fail!(CL_INVALID_ARG_VALUE, "argument {index} of {} is not a global or constant pointer", self.name),
        }
        let argument = if pointer.is_null() {
            Argument::Plain(sim::Arg::Null)
        } else {
            Argument::Pointer(Opaque::new(pointer.cast_mut()))
        };
        self.bind(index, size_of::<cl_mem>(), argument)
    }

    pub fn bound(&self) -> Result<Bound> {
        let bindings = self.bindings.lock().clone();
        let (mut args, mut memory) = (Vec::new(), Vec::new());
        for (index, argument) in bindings.arguments.into_iter().enumerate() {
            let (span, offset) = match argument {
                None => fail!(CL_INVALID_KERNEL_ARGS, "argument {index} of {} has not been set", self.name),
                Some(Argument::Plain(arg)) => {
                    args.push(arg);
                    continue;
                }
                Some(Argument::Buffer(buffer)) => match buffer.upgrade() {
                    Some(buffer) => (buffer.span(0, buffer.len())?, 0),
                    None => fail!(CL_INVALID_KERNEL_ARGS, "argument {index} of {} has been released", self.name),
                },
                Some(Argument::Pointer(pointer)) => match Allocation::containing(pointer.get()) {
                    Some(allocation) => (allocation.clone().span(), allocation.offset_of(pointer.get())),
                    // SAFETY: it is empty. Any pointer may be passed, but the kernel stops if it follows this one.
                    None => (unsafe { Span::new(pointer.get(), 0, None) }, 0),
                },
            };
            args.push(sim::Arg::Buffer { buffer: span.bytes.clone(), offset });
            memory.push(span);
        }
        let listed = bindings.indirect_usm.iter().chain(&bindings.indirect_svm);
        let mut indirect: Vec<_> = listed.filter_map(|pointer| Allocation::containing(pointer.get())).collect();
        if !bindings.indirect_kinds.is_empty() {
            indirect.extend(Allocation::all_of(&self.context, &bindings.indirect_kinds));
        }
        let reachable = indirect.iter().map(|allocation| allocation.bytes.clone()).collect();
        memory.extend(indirect.into_iter().map(Allocation::span));
        Ok(Bound { args, reachable, memory })
    }

    fn parameter(&self, index: cl_uint) -> Result<Parameter> {
        let (name, count) = (&self.name, self.bindings.lock().arguments.len());
        if index as usize >= count {
            fail!(CL_INVALID_ARG_INDEX, "{name} has {count} arguments, so none is {index}");
        }
        self.program.parameter(name, index)
    }

    fn bind_unused(&self, index: cl_uint) -> Result<()> {
        self.bind(index, LARGEST_TYPE_BYTES, Argument::Plain(sim::Arg::Value(vec![0; LARGEST_TYPE_BYTES])))
    }

    /// The driver gets the argument too, with null for memory: it checks sizes, and its answers depend on them.
    fn bind(&self, index: cl_uint, size: usize, argument: Argument) -> Result<()> {
        let value = match &argument {
            Argument::Plain(sim::Arg::Value(bytes)) => bytes.as_ptr().cast(),
            _ => ptr::null(),
        };
        // SAFETY: the value is null or has `size` bytes.
        check(unsafe { driver!(clSetKernelArg(self.handle.get(), index, size, value)) })?;
        self.bindings.lock().arguments[index as usize] = Some(argument);
        Ok(())
    }
}

impl Drop for Kernel {
    fn drop(&mut self) {
        KERNELS.forget(self.handle);
        // SAFETY: this is the reference that `adopt` took over.
        unsafe { driver!(clReleaseKernel(self.handle.get())) };
    }
}
