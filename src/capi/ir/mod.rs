//! The kernel IR: its builder, a kernel's interface and launch, the text form and the binary.

mod codes;
mod flow;
mod functions;
mod memory;
mod tiles;
mod values;

use super::boundary::{
    NGENRS_INTERNAL_ERROR, boundary, c_string, create, destroy, fill, list, ngenrs_status, output, required, sized,
    text,
};
use super::enums::ngenrs_type;
use super::kernel::ngenrs_binary;
use super::target::{ngenrs_target, read_target};
use crate::error::{Error, Result, invalid};
use crate::ir::{Builtin, Parameter, Value, WalkBlock, WalkOrder};
use crate::ir_kernel::{IrKernel, KernelOptions};
use codes::{read_type, type_code};
use std::ffi::{CString, c_char};
use std::mem::MaybeUninit;

/// Builds one kernel, on one thread at a time. It keeps its first error and gives that from every later call, so it is
/// enough to look at the status of `ngenrs_ir_generate`.
pub struct ngenrs_ir {
    kernel: IrKernel,
    name: CString,
    text: CString,
    peak_regs: u32,
}

/// A scalar, or a vector of a power of two of elements up to 64. Like all of a builder's handles it needs no
/// destruction, and only that builder takes it. Zero stands for none.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ngenrs_ir_value {
    pub bits: u64,
}

/// What a call that fails gives for a handle. It is no builder's, and cannot be taken for none.
const FAILED: u64 = 1;

impl ngenrs_ir_value {
    fn get(self) -> Value {
        Value::from_bits(self.bits)
    }

    fn optional(self) -> Option<Value> {
        (self.bits != 0).then(|| self.get())
    }
}

#[repr(C)]
pub struct ngenrs_ir_options {
    pub struct_size: usize,
    /// Work-items that a launch counts for each subgroup: 8, 16 or 32 on Xe, and 32 on Hopper.
    pub simd: u32,
    /// Per Xe thread, or per Hopper lane.
    pub registers: u32,
    /// The work-group's size in work-items. The first is a multiple of `simd`.
    pub local_range: [u32; 3],
    /// If not 0, Xe code has no 64-bit integer instruction even where there are some.
    pub force_emulate64: u32,
}

#[repr(C)]
pub struct ngenrs_ir_info {
    pub struct_size: usize,
    pub kernel_name: *const c_char,
    /// The work-groups that the walk order covers, along x, y and z.
    pub groups: [u64; 3],
    pub local_range: [u32; 3],
    pub simd: u32,
    pub registers: u32,
    pub arguments: u32,
    pub shared_bytes: u32,
    pub operations: u32,
    /// The most Xe registers that the latest binary holds at once. 0 for PTX.
    pub peak_regs: u32,
}

#[repr(C)]
pub struct ngenrs_ir_argument_info {
    pub struct_size: usize,
    /// Valid until the builder next gives a text.
    pub name: *const c_char,
    pub element_type: ngenrs_type,
    pub is_pointer: u32,
    pub alignment: u32,
}

/// One digit of a group id along `axis`, which is also one digit of the index along a problem's `dimension`.
#[repr(C)]
pub struct ngenrs_ir_walk_block {
    pub dimension: u32,
    pub size: u32,
    pub axis: u32,
}

/// A function that gives a value, or `failed`.
fn giving<T>(ir: Option<&mut ngenrs_ir>, mut failed: T, body: impl FnOnce(&mut IrKernel) -> Result<T>) -> T {
    step(ir, |b| {
        let result = body(b)?;
        b.status().map(|()| failed = result)
    });
    failed
}

/// Runs a function's body on the kernel, which keeps its error.
fn step(mut ir: Option<&mut ngenrs_ir>, body: impl FnOnce(&mut IrKernel) -> Result<()>) -> ngenrs_status {
    let status = boundary(|| required(ir.as_deref_mut(), "the builder")?.kernel.step(body));
    if let (NGENRS_INTERNAL_ERROR, Some(ir)) = (status, ir) {
        // The kernel lacks an operation, so it must never be generated.
        ir.kernel.step(|_| Err::<(), _>(Error::Runtime("building the kernel met an internal error".into()))).ok();
    }
    status
}

fn statement(ir: Option<&mut ngenrs_ir>, body: impl FnOnce(&mut IrKernel)) -> ngenrs_status {
    step(ir, |b| {
        body(b);
        Ok(())
    })
}

fn value(ir: Option<&mut ngenrs_ir>, body: impl FnOnce(&mut IrKernel) -> Result<Value>) -> ngenrs_ir_value {
    ngenrs_ir_value { bits: giving(ir, FAILED, |b| body(b).map(Value::to_bits)) }
}

fn small(number: u32, name: &str) -> Result<u8> {
    number.try_into().map_err(|_| Error::Invalid(format!("{name} is {number}, which is out of range")))
}

impl ngenrs_ir {
    fn new(kernel: IrKernel) -> Self {
        Self { name: c_string(&kernel.name), kernel, text: CString::default(), peak_regs: 0 }
    }

    fn keep(&mut self, text: &str) -> *const c_char {
        self.text = c_string(text);
        self.text.as_ptr()
    }
}

/// One subgroup of the target's usual size, with 128 registers.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ngenrs_ir_default_options(
    target: *const ngenrs_target,
    options: *mut ngenrs_ir_options,
) -> ngenrs_status {
    unsafe {
        fill(options, || {
            let KernelOptions { simd, registers, local_range } = KernelOptions::new(&read_target(target)?);
            let struct_size = size_of::<ngenrs_ir_options>();
            Ok(ngenrs_ir_options { struct_size, simd, registers, local_range, force_emulate64: 0 })
        })
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn ngenrs_ir_create(
    target: *const ngenrs_target,
    name: *const c_char,
    options: *const ngenrs_ir_options,
    ir: Option<&mut MaybeUninit<*mut ngenrs_ir>>,
) -> ngenrs_status {
    create(ir, || {
        let (target, name, options) =
            unsafe { (read_target(target)?, text(name, "name")?, sized(options, "options")?) };
        let &ngenrs_ir_options { simd, registers, local_range, force_emulate64, .. } = options;
        let mut kernel = IrKernel::new(&target, name, KernelOptions { simd, registers, local_range })?;
        kernel.options_mut().force_emulate64 = force_emulate64 != 0;
        Ok(ngenrs_ir::new(kernel))
    })
}

/// A builder that holds the kernel of a text, such as `ngenrs_ir_print` gives. An error names its line.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ngenrs_ir_parse(
    target: *const ngenrs_target,
    kernel_text: *const c_char,
    ir: Option<&mut MaybeUninit<*mut ngenrs_ir>>,
) -> ngenrs_status {
    create(ir, || unsafe { IrKernel::parse(&read_target(target)?, text(kernel_text, "the text")?) }.map(ngenrs_ir::new))
}

#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_ir_destroy(ir: Option<Box<ngenrs_ir>>) {
    destroy(ir)
}

/// The first error, which also becomes `ngenrs_last_error`.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_ir_status(ir: Option<&ngenrs_ir>) -> ngenrs_status {
    boundary(|| required(ir, "the builder")?.kernel.status())
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn ngenrs_ir_get_info(ir: Option<&ngenrs_ir>, info: *mut ngenrs_ir_info) -> ngenrs_status {
    let describe = |ngenrs_ir { kernel, name, peak_regs, .. }: &ngenrs_ir| ngenrs_ir_info {
        struct_size: size_of::<ngenrs_ir_info>(),
        kernel_name: name.as_ptr(),
        groups: kernel.options.walk_order.groups(),
        local_range: kernel.local_range(kernel.target()),
        simd: kernel.simd(kernel.target()),
        registers: kernel.requirements.registers,
        arguments: kernel.parameters.len() as u32,
        shared_bytes: kernel.shared_bytes,
        operations: kernel.ops.len() as u32,
        peak_regs: *peak_regs,
    };
    unsafe { fill(info, || required(ir, "the builder").map(describe)) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn ngenrs_ir_get_argument_info(
    ir: Option<&mut ngenrs_ir>,
    index: u32,
    info: *mut ngenrs_ir_argument_info,
) -> ngenrs_status {
    let describe = || {
        let ir = required(ir, "the builder")?;
        let Some(Parameter { name, dtype, is_pointer, alignment }) = ir.kernel.parameters.get(index as usize).cloned()
        else {
            invalid!("the index is {index}, but the kernel has {} arguments", ir.kernel.parameters.len());
        };
        Ok(ngenrs_ir_argument_info {
            struct_size: size_of::<ngenrs_ir_argument_info>(),
            name: ir.keep(&name),
            element_type: type_code(dtype),
            is_pointer: is_pointer.into(),
            alignment,
        })
    };
    unsafe { fill(info, describe) }
}

/// The order in which work-groups walk over a problem's dimensions: digits, the fastest first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ngenrs_ir_set_walk_order(
    ir: Option<&mut ngenrs_ir>,
    blocks: *const ngenrs_ir_walk_block,
    count: usize,
) -> ngenrs_status {
    step(ir, |b| {
        let read = |&ngenrs_ir_walk_block { dimension, size, axis }| {
            Ok(WalkBlock { dimension: small(dimension, "a dimension")?, size, axis: small(axis, "an axis")? })
        };
        let blocks = unsafe { list(blocks, count, "blocks") }?.iter().map(read).collect::<Result<_>>()?;
        b.options_mut().walk_order = WalkOrder(blocks);
        Ok(())
    })
}

/// The next argument: a buffer, as a `u64` address that the caller promises to be a multiple of `alignment`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ngenrs_ir_pointer_argument(
    ir: Option<&mut ngenrs_ir>,
    name: *const c_char,
    alignment: u32,
) -> ngenrs_ir_value {
    value(ir, |b| Ok(b.parameter(Parameter::pointer(unsafe { text(name, "name") }?.to_owned()).aligned(alignment))))
}

/// The next argument: a scalar. Of an integer, the caller promises that it is a multiple of `alignment`; else pass 1.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ngenrs_ir_scalar_argument(
    ir: Option<&mut ngenrs_ir>,
    name: *const c_char,
    element_type: ngenrs_type,
    alignment: u32,
) -> ngenrs_ir_value {
    value(ir, |b| {
        let name = unsafe { text(name, "name") }?.to_owned();
        Ok(b.parameter(Parameter::scalar(name, read_type(element_type)?).aligned(alignment)))
    })
}

/// This and the next three are `s32` scalars.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_ir_group_id(ir: Option<&mut ngenrs_ir>, axis: u32) -> ngenrs_ir_value {
    value(ir, |b| Ok(b.builtin(Builtin::GroupId(small(axis, "the axis")?))))
}

#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_ir_group_count(ir: Option<&mut ngenrs_ir>, axis: u32) -> ngenrs_ir_value {
    value(ir, |b| Ok(b.builtin(Builtin::GroupCount(small(axis, "the axis")?))))
}

/// The work-group's index along a dimension of the walk order.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_ir_grid_index(ir: Option<&mut ngenrs_ir>, dimension: u32) -> ngenrs_ir_value {
    value(ir, |b| Ok(b.builtin(Builtin::GridIndex(small(dimension, "the dimension")?))))
}

/// Within the work-group, counted along x first.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_ir_subgroup_id(ir: Option<&mut ngenrs_ir>) -> ngenrs_ir_value {
    value(ir, |b| Ok(b.builtin(Builtin::SubgroupId)))
}

/// Verifies, optimizes and lowers what has been built. This needs no device.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_ir_generate(
    ir: Option<&mut ngenrs_ir>,
    binary: Option<&mut MaybeUninit<*mut ngenrs_binary>>,
) -> ngenrs_status {
    create(binary, || {
        let ir = required(ir, "the builder")?;
        ir.kernel.generate(None).inspect(|binary| ir.peak_regs = binary.peak_regs).map(ngenrs_binary::new)
    })
}

/// The kernel's text form, valid until the builder next gives a text.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_ir_print(
    ir: Option<&mut ngenrs_ir>,
    text: Option<&mut MaybeUninit<*const c_char>>,
) -> ngenrs_status {
    output(text, || {
        let ir = required(ir, "the builder")?;
        ir.kernel.status()?;
        let printed = ir.kernel.to_string();
        Ok(ir.keep(&printed))
    })
}

/// The Xe assembly or the PTX that the kernel generates, valid until the builder next gives a text.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_ir_listing(
    ir: Option<&mut ngenrs_ir>,
    text: Option<&mut MaybeUninit<*const c_char>>,
) -> ngenrs_status {
    output(text, || {
        let (ir, mut listing) = (required(ir, "the builder")?, String::new());
        ir.kernel.generate(Some(&mut listing))?;
        Ok(ir.keep(&listing))
    })
}
