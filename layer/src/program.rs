//! Programs: the driver builds them, and the simulator loads the zebin when one of its kernels is first enqueued.

use crate::driver::{Opaque, driver, query_all, query_text};
use crate::handles::Handles;
use crate::parameters::{self, Parameter, Parameters};
use crate::status::{Result, check, fail};
use ngenrs::sim;
use opencl_sys::*;
use parking_lot::Mutex;
use std::{ptr, sync::Arc};

pub static PROGRAMS: Handles<Program> = Handles::new("program", CL_INVALID_PROGRAM);

pub struct Program {
    pub handle: Opaque,
    /// For a linked program, whether all its parts allow non-uniform work-groups.
    parts_allow_non_uniform: Option<bool>,
    built: Mutex<Built>,
}

/// Each part is made when it is first needed.
#[derive(Default)]
struct Built {
    zebin: Option<Arc<[u8]>>,
    parameters: Option<Parameters>,
    loaded: Option<sim::Program>,
}

impl Program {
    /// Takes over the reference to a program that the driver has just made.
    pub fn adopt(handle: cl_program, parts_allow_non_uniform: Option<bool>) -> cl_program {
        let program = Self { handle: Opaque::new(handle), parts_allow_non_uniform, built: Mutex::default() };
        PROGRAMS.insert(program.handle, Arc::new(program))
    }

    /// Forgets the last build.
    pub fn rebuilt(&self) {
        *self.built.lock() = Built::default();
    }

    /// Whether the local size need not divide the global size: from OpenCL C 2.0 on, unless an option forbids it.
    pub fn allows_non_uniform(&self) -> Result<bool> {
        if let Some(allowed) = self.parts_allow_non_uniform {
            return Ok(allowed);
        }
        let devices: Vec<cl_device_id> = query_all!(clGetProgramInfo(self.handle.get(), CL_PROGRAM_DEVICES))?;
        let options = query_text!(clGetProgramBuildInfo(self.handle.get(), devices[0], CL_PROGRAM_BUILD_OPTIONS))?;
        let is_recent = |option: &str| option.starts_with("-cl-std=CL") && !option.starts_with("-cl-std=CL1");
        Ok(options.split_whitespace().any(is_recent) && !options.contains("-cl-uniform-work-group-size"))
    }

    pub fn zebin(&self) -> Result<Arc<[u8]>> {
        let mut built = self.built.lock();
        if built.zebin.is_none() {
            built.zebin = Some(self.fetch_binary()?.into());
        }
        Ok(built.zebin.clone().expect("it was just set"))
    }

    pub fn parameter(&self, kernel: &str, index: cl_uint) -> Result<Parameter> {
        let zebin = self.zebin()?;
        let known = &mut self.built.lock().parameters;
        *known = known.take().or_else(|| parameters::read(&zebin));
        let Some(known) = known else { fail!(CL_INVALID_OPERATION, "the binary of {kernel} is not a zebin") };
        Ok(*known.get(&(kernel.into(), index)).unwrap_or(&Parameter::Unused))
    }

    pub fn loaded(&self) -> Result<sim::Program> {
        let zebin = self.zebin()?;
        match &mut self.built.lock().loaded {
            Some(program) => Ok(program.clone()),
            empty => Ok(empty.insert(sim::Program::load(&zebin)?).clone()),
        }
    }

    /// The devices of a context are one GPU and its parts, so the first binary serves for all.
    fn fetch_binary(&self) -> Result<Vec<u8>> {
        let program = self.handle.get();
        let sizes: Vec<usize> = query_all!(clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES))?;
        let mut binaries: Vec<_> = sizes.iter().map(|&size| vec![0u8; size]).collect();
        let mut pointers: Vec<_> = binaries.iter_mut().map(|binary| binary.as_mut_ptr()).collect();
        let (size, value) = (size_of_val(&pointers[..]), pointers.as_mut_ptr().cast());
        // SAFETY: each pointer has the room that the driver asked for.
        check(unsafe { driver!(clGetProgramInfo(program, CL_PROGRAM_BINARIES, size, value, ptr::null_mut())) })?;
        binaries.into_iter().find(|binary| !binary.is_empty()).ok_or(CL_INVALID_PROGRAM_EXECUTABLE.into())
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        PROGRAMS.forget(self.handle);
        // SAFETY: this is the reference that `adopt` took over.
        unsafe { driver!(clReleaseProgram(self.handle.get())) };
    }
}
