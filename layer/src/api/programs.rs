//! Programs. The driver does the work, and the layer follows their lives and builds.

use super::{Answer, install_counting, list};
use crate::driver::{create, driver};
use crate::program::{PROGRAMS, Program};
use crate::status::{Result, check, fail, object, status};
use opencl_sys::{cl_icd::cl_icd_dispatch, *};
use std::ffi::{c_char, c_void};
use std::ptr;

pub fn install(table: &mut cl_icd_dispatch) {
    install_counting!(table, PROGRAMS, clRetainProgram, clReleaseProgram);
    table.clCreateProgramWithSource = Some(create_with_source);
    table.clCreateProgramWithBinary = Some(create_with_binary);
    table.clCreateProgramWithIL = Some(create_with_il);
    table.clBuildProgram = Some(build);
    table.clLinkProgram = Some(link);
    table.clGetProgramInfo = Some(info);
}

type Notify = Option<unsafe extern "C" fn(cl_program, *mut c_void)>;

unsafe extern "C" fn create_with_source(
    context: cl_context,
    count: cl_uint,
    strings: *mut *const c_char,
    lengths: *const usize,
    code: *mut cl_int,
) -> cl_program {
    object("clCreateProgramWithSource", code, || {
        Ok(Program::adopt(create!(clCreateProgramWithSource(context, count, strings, lengths))?, None))
    })
}

unsafe extern "C" fn create_with_binary(
    context: cl_context,
    count: cl_uint,
    devices: *const cl_device_id,
    lengths: *const usize,
    binaries: *mut *const u8,
    codes: *mut cl_int,
    code: *mut cl_int,
) -> cl_program {
    object("clCreateProgramWithBinary", code, || {
        Ok(Program::adopt(create!(clCreateProgramWithBinary(context, count, devices, lengths, binaries, codes))?, None))
    })
}

pub unsafe extern "C" fn create_with_il(
    context: cl_context,
    il: *const c_void,
    length: usize,
    code: *mut cl_int,
) -> cl_program {
    object("clCreateProgramWithIL", code, || {
        Ok(Program::adopt(create!(clCreateProgramWithIL(context, il, length))?, None))
    })
}

/// The layer calls back itself, once it knows of the build, because the callback may already use the program.
fn check_notify(notify: Notify, data: *mut c_void) -> Result<()> {
    if notify.is_none() && !data.is_null() {
        fail!(CL_INVALID_VALUE, "there is user data but no callback");
    }
    Ok(())
}

unsafe extern "C" fn build(
    handle: cl_program,
    count: cl_uint,
    devices: *const cl_device_id,
    options: *const c_char,
    notify: Notify,
    data: *mut c_void,
) -> cl_int {
    status("clBuildProgram", || {
        let program = PROGRAMS.get(handle)?;
        check_notify(notify, data)?;
        let code = driver!(clBuildProgram(handle, count, devices, options, None, ptr::null_mut()));
        if matches!(code, CL_SUCCESS | CL_BUILD_PROGRAM_FAILURE) {
            program.rebuilt();
            notify.inspect(|notify| notify(handle, data));
        }
        check(code)
    })
}

unsafe extern "C" fn link(
    context: cl_context,
    count: cl_uint,
    devices: *const cl_device_id,
    options: *const c_char,
    part_count: cl_uint,
    parts: *const cl_program,
    notify: Notify,
    data: *mut c_void,
    code: *mut cl_int,
) -> cl_program {
    // A link that fails still gives a program, for its log.
    let mut linked = ptr::null_mut();
    object("clLinkProgram", code, || {
        check_notify(notify, data)?;
        let mut allows_non_uniform = true;
        for &part in list(parts, part_count, "programs")? {
            allows_non_uniform &= PROGRAMS.get(part)?.allows_non_uniform()?;
        }
        let (no_data, mut code) = (ptr::null_mut(), CL_SUCCESS);
        linked = driver!(clLinkProgram(context, count, devices, options, part_count, parts, None, no_data, &mut code));
        if !linked.is_null() {
            Program::adopt(linked, Some(allows_non_uniform));
            notify.inspect(|notify| notify(linked, data));
        }
        check(code).map(|()| linked)
    });
    linked
}

unsafe extern "C" fn info(
    program: cl_program,
    name: cl_program_info,
    size: usize,
    value: *mut c_void,
    needed: *mut usize,
) -> cl_int {
    status("clGetProgramInfo", || match (name, PROGRAMS.reference_count(program)?) {
        (CL_PROGRAM_REFERENCE_COUNT, count) => Answer { size, value, needed }.with(count),
        _ => check(driver!(clGetProgramInfo(program, name, size, value, needed))),
    })
}
