//! The assembler for users' own kernels: its handle, a kernel's interface, labels and the binary.

mod inject;
mod instruction;
mod message;
mod modifier;
mod operand;
mod registers;
mod thread;

use super::boundary::{boundary, c_string, create, destroy, fill, lossy_text, ngenrs_status, output, required, text};
use super::enums::Coded;
use super::kernel::ngenrs_binary;
use super::target::{ngenrs_target, read_target};
use crate::error::{Result, invalid, unsupported};
use crate::target::XeGeneration;
use crate::xe::asm::{self, Arbitration, Generator, GlobalAccess, Parameter};
use crate::xe::isa::Operand;
use modifier::{NGENRS_AUTO_SWSB, NGENRS_NO_MASK, ngenrs_modifier};
use operand::{NGENRS_FILE_LABEL, ngenrs_xe_operand, ngenrs_xe_type, read_type};
use std::ffi::{CString, c_char};
use std::mem::MaybeUninit;

/// Writes one Xe kernel, on one thread at a time. It keeps its first error and gives that from every later call, so
/// it is enough to look at the status of `ngenrs_asm_get_binary`.
pub struct ngenrs_asm {
    generator: Generator,
    /// The modifiers that every instruction has.
    defaults: ngenrs_modifier,
    name: CString,
    listing: CString,
}

#[repr(C)]
pub struct ngenrs_asm_info {
    pub struct_size: usize,
    /// Valid until the name changes.
    pub kernel_name: *const c_char,
    /// So far, without what the scoreboard will add.
    pub code_bytes: usize,
    pub defaults: ngenrs_modifier,
    pub grf_bytes: u32,
    pub simd: u32,
    pub registers: u32,
    pub slm_bytes: u32,
    pub barriers: u32,
}

/// What an argument is.
pub type ngenrs_parameter = u32;
pub const NGENRS_SCALAR: ngenrs_parameter = 0;
/// A buffer with an address and, before XeHPC, a surface.
pub const NGENRS_GLOBAL: ngenrs_parameter = 1;
pub const NGENRS_GLOBAL_STATELESS: ngenrs_parameter = 2;
pub const NGENRS_GLOBAL_SURFACE: ngenrs_parameter = 3;
pub const NGENRS_GLOBAL_BOTH: ngenrs_parameter = 4;
/// An address in shared local memory.
pub const NGENRS_LOCAL: ngenrs_parameter = 5;

impl Coded for Parameter {
    const C_NAME: &'static str = "ngenrs_parameter";
    const VALUES: &'static [(u32, Self)] = &[
        (NGENRS_GLOBAL, Self::GlobalPointer(GlobalAccess::Default)),
        (NGENRS_GLOBAL_STATELESS, Self::GlobalPointer(GlobalAccess::Stateless)),
        (NGENRS_GLOBAL_SURFACE, Self::GlobalPointer(GlobalAccess::Surface)),
        (NGENRS_GLOBAL_BOTH, Self::GlobalPointer(GlobalAccess::All)),
        (NGENRS_LOCAL, Self::LocalPointer),
    ];
}

/// What a kernel can require. Those up to `NGENRS_REQUIRE_THREAD_NUMBER` must come before its interface is final.
pub type ngenrs_requirement = u32;
/// Work-items in a thread. At first, the dwords in a register.
pub const NGENRS_REQUIRE_SIMD: ngenrs_requirement = 1;
/// At first 128.
pub const NGENRS_REQUIRE_REGISTERS: ngenrs_requirement = 2;
pub const NGENRS_REQUIRE_SCRATCH_BYTES: ngenrs_requirement = 3;
/// How many dimensions of them.
pub const NGENRS_REQUIRE_LOCAL_IDS: ngenrs_requirement = 4;
pub const NGENRS_REQUIRE_LOCAL_SIZE: ngenrs_requirement = 5;
pub const NGENRS_REQUIRE_NONUNIFORM_GROUPS: ngenrs_requirement = 6;
pub const NGENRS_REQUIRE_THREAD_NUMBER: ngenrs_requirement = 7;
pub const NGENRS_REQUIRE_SLM_BYTES: ngenrs_requirement = 8;
/// This and the next are also found in the code.
pub const NGENRS_REQUIRE_BARRIERS: ngenrs_requirement = 9;
pub const NGENRS_REQUIRE_DPAS: ngenrs_requirement = 10;
pub const NGENRS_REQUIRE_GLOBAL_ATOMICS: ngenrs_requirement = 11;
/// At first 1.
pub const NGENRS_REQUIRE_STATELESS_WRITES: ngenrs_requirement = 12;
pub const NGENRS_REQUIRE_NO_PREEMPTION: ngenrs_requirement = 13;
/// 0 for the driver's choice, 1 for oldest first, 2 for round robin and 3 for round robin on a stall.
pub const NGENRS_REQUIRE_ARBITRATION: ngenrs_requirement = 14;

/// Runs a function's body on the generator, which keeps its error.
#[inline]
fn step(assembler: Option<&mut ngenrs_asm>, body: impl FnOnce(&mut Generator) -> Result<()>) -> ngenrs_status {
    boundary(|| required(assembler, "the assembler")?.generator.step(body))
}

/// A function that gives an operand, or no operand if it fails.
fn operand_from(
    assembler: Option<&mut ngenrs_asm>,
    body: impl FnOnce(&mut Generator) -> Result<ngenrs_xe_operand>,
) -> ngenrs_xe_operand {
    let mut operand = ngenrs_xe_operand::default();
    step(assembler, |generator| body(generator).map(|found| operand = found));
    operand
}

fn register_from(
    assembler: Option<&mut ngenrs_asm>,
    body: impl FnOnce(&mut Generator) -> Result<Operand>,
) -> ngenrs_xe_operand {
    operand_from(assembler, |generator| Ok(ngenrs_xe_operand::of(body(generator)?, generator.generation().grf_bytes)))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn ngenrs_asm_create(
    target: *const ngenrs_target,
    assembler: Option<&mut MaybeUninit<*mut ngenrs_asm>>,
) -> ngenrs_status {
    create(assembler, || {
        let mut generator = Generator::new(&unsafe { read_target(target) }?)?;
        generator.set_source(0, String::new, 0);
        let name = c_string(&generator.interface().name);
        Ok(ngenrs_asm { generator, defaults: NGENRS_AUTO_SWSB, name, listing: CString::default() })
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_asm_destroy(assembler: Option<Box<ngenrs_asm>>) {
    destroy(assembler)
}

/// The first error, which also becomes `ngenrs_last_error`.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_asm_status(assembler: Option<&ngenrs_asm>) -> ngenrs_status {
    boundary(|| required(assembler, "the assembler")?.generator.status())
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn ngenrs_asm_get_info(
    assembler: Option<&ngenrs_asm>,
    info: *mut ngenrs_asm_info,
) -> ngenrs_status {
    let describe = || {
        let ngenrs_asm { generator, defaults, name, .. } = required(assembler, "the assembler")?;
        let environment = generator.interface().environment;
        Ok(ngenrs_asm_info {
            struct_size: size_of::<ngenrs_asm_info>(),
            kernel_name: name.as_ptr(),
            code_bytes: generator.code_bytes(),
            defaults: *defaults,
            grf_bytes: generator.generation().grf_bytes,
            simd: environment.simd,
            registers: environment.registers,
            slm_bytes: environment.slm_bytes,
            barriers: environment.barriers,
        })
    };
    unsafe { fill(info, describe) }
}

/// Says where in the source the next calls come from, for errors and debug lines, and returns `assembler`. `file` is
/// null for nowhere, or else text that never changes, such as `__FILE__`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ngenrs_asm_at(assembler: *mut ngenrs_asm, file: *const c_char, line: u32) -> *mut ngenrs_asm {
    // SAFETY: the pointer is null or a handle.
    if let Some(handle) = unsafe { assembler.as_mut() } {
        handle.generator.set_source(file.addr(), || unsafe { lossy_text(file) }, line);
    }
    assembler
}

/// Gives the binary a DWARF line table, in which the kernel is declared at this place. `file` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ngenrs_asm_enable_debug_lines(
    assembler: Option<&mut ngenrs_asm>,
    file: *const c_char,
    line: u32,
) -> ngenrs_status {
    step(assembler, |generator| {
        generator.enable_debug_lines(&unsafe { lossy_text(file) }, line);
        Ok(())
    })
}

/// The name has letters, digits and '_'. At first it is "default_kernel".
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ngenrs_asm_set_name(assembler: Option<&mut ngenrs_asm>, name: *const c_char) -> ngenrs_status {
    boundary(|| {
        let handle = required(assembler, "the assembler")?;
        handle.generator.step(|generator| {
            let name = unsafe { text(name, "the kernel's name") }?;
            generator.require(|interface| interface.name = name.to_owned().into())
        })?;
        handle.name = c_string(&handle.generator.interface().name);
        Ok(())
    })
}

/// Adds the next OpenCL argument. Only a scalar has a `scalar_type`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ngenrs_asm_new_argument(
    assembler: Option<&mut ngenrs_asm>,
    name: *const c_char,
    kind: ngenrs_parameter,
    scalar_type: ngenrs_xe_type,
) -> ngenrs_status {
    step(assembler, |generator| {
        let name = unsafe { text(name, "the argument's name") }?;
        let parameter = match (kind, read_type(scalar_type)?) {
            (NGENRS_SCALAR, Some(ty)) => Parameter::Scalar(ty),
            (NGENRS_SCALAR, None) => invalid!("argument {name:?} is a scalar, but has no type"),
            _ => Parameter::decode(kind, "the argument's kind")?,
        };
        generator.new_argument(name, parameter)
    })
}

/// A requirement that is on or off takes 1 or 0.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_asm_require(
    assembler: Option<&mut ngenrs_asm>,
    requirement: ngenrs_requirement,
    value: i64,
) -> ngenrs_status {
    const MODES: [Arbitration; 4] =
        [Arbitration::Default, Arbitration::OldestFirst, Arbitration::RoundRobin, Arbitration::RoundRobinOnStall];
    step(assembler, |generator| {
        let (mut changed, value) = (generator.interface().clone(), count(value)?);
        let (environment, is_on) = (&mut changed.environment, value != 0);
        match requirement {
            NGENRS_REQUIRE_SIMD => environment.simd = value,
            NGENRS_REQUIRE_REGISTERS => environment.registers = value,
            NGENRS_REQUIRE_SCRATCH_BYTES => environment.scratch_bytes = value,
            NGENRS_REQUIRE_LOCAL_IDS => changed.local_ids = value,
            NGENRS_REQUIRE_LOCAL_SIZE => changed.local_size = is_on,
            NGENRS_REQUIRE_NONUNIFORM_GROUPS => changed.nonuniform_groups = is_on,
            NGENRS_REQUIRE_THREAD_NUMBER => changed.thread_number = is_on,
            NGENRS_REQUIRE_SLM_BYTES => environment.slm_bytes = value,
            NGENRS_REQUIRE_BARRIERS => environment.barriers = value,
            NGENRS_REQUIRE_DPAS => environment.dpas = is_on,
            NGENRS_REQUIRE_GLOBAL_ATOMICS => environment.global_atomics = is_on,
            NGENRS_REQUIRE_STATELESS_WRITES => environment.stateless_writes = is_on,
            NGENRS_REQUIRE_NO_PREEMPTION => environment.preemption = !is_on,
            NGENRS_REQUIRE_ARBITRATION if value < 4 => environment.arbitration = MODES[value as usize],
            _ => invalid!("there is no requirement {requirement} with the value {value}"),
        }
        generator.require(|interface| *interface = changed)
    })
}

fn count(value: i64) -> Result<u32> {
    u32::try_from(value).or_else(|_| invalid!("{value} is required, which is no count of anything in a kernel"))
}

/// The only local size that a launch may have.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_asm_require_work_group(
    assembler: Option<&mut ngenrs_asm>,
    x: i64,
    y: i64,
    z: i64,
) -> ngenrs_status {
    step(assembler, |generator| {
        let size = [count(x)?, count(y)?, count(z)?];
        generator.require(|interface| interface.environment.work_group = Some(size))
    })
}

/// The dimensions, from fastest to slowest, in which work-items fill threads.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_asm_require_walk_order(
    assembler: Option<&mut ngenrs_asm>,
    first: u32,
    second: u32,
    third: u32,
) -> ngenrs_status {
    step(assembler, |generator| generator.require(|it| it.environment.walk_order = Some([first, second, third])))
}

/// Places the arguments and emits the prologue. The first instruction, or the first use of an argument, does so too.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_asm_finalize_interface(assembler: Option<&mut ngenrs_asm>) -> ngenrs_status {
    step(assembler, Generator::finalize_interface)
}

/// Whether every later instruction has `NGENRS_NO_MASK`, or `NGENRS_AUTO_SWSB`.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_asm_set_default(
    assembler: Option<&mut ngenrs_asm>,
    modifier: ngenrs_modifier,
    is_on: u32,
) -> ngenrs_status {
    boundary(|| {
        let handle = required(assembler, "the assembler")?;
        handle.generator.step(|_| match modifier & !(NGENRS_NO_MASK | NGENRS_AUTO_SWSB) {
            0 => Ok(()),
            _ => invalid!("only NGENRS_NO_MASK and NGENRS_AUTO_SWSB can be default modifiers"),
        })?;
        handle.defaults = if is_on != 0 { handle.defaults | modifier } else { handle.defaults & !modifier };
        Ok(())
    })
}

/// The scalar that holds an argument. This and the functions after it give no operand if they fail.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ngenrs_asm_argument(
    assembler: Option<&mut ngenrs_asm>,
    name: *const c_char,
) -> ngenrs_xe_operand {
    register_from(assembler, |generator| generator.argument(unsafe { text(name, "the argument's name") }?))
}

/// A word for each work-item.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_asm_local_id(assembler: Option<&mut ngenrs_asm>, dimension: u32) -> ngenrs_xe_operand {
    register_from(assembler, |generator| generator.local_id(dimension))
}

#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_asm_local_size(assembler: Option<&mut ngenrs_asm>, dimension: u32) -> ngenrs_xe_operand {
    register_from(assembler, |generator| generator.local_size(dimension))
}

#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_asm_group_id(assembler: Option<&mut ngenrs_asm>, dimension: u32) -> ngenrs_xe_operand {
    register_from(assembler, |generator| generator.group_id(dimension))
}

#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_asm_new_label(assembler: Option<&mut ngenrs_asm>) -> ngenrs_xe_operand {
    operand_from(assembler, |g| {
        Ok(ngenrs_xe_operand { file: NGENRS_FILE_LABEL, number: g.label().0 as i32, ..Default::default() })
    })
}

/// Binds a label to the next instruction.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_asm_mark(assembler: Option<&mut ngenrs_asm>, label: ngenrs_xe_operand) -> ngenrs_status {
    step(assembler, |generator| match label.label() {
        Some(label) => generator.mark(label),
        None => invalid!("only a label can be marked"),
    })
}

/// A buffer's index in the binding table.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ngenrs_asm_surface(
    assembler: Option<&mut ngenrs_asm>,
    name: *const c_char,
    index: Option<&mut MaybeUninit<u32>>,
) -> ngenrs_status {
    output(index, || {
        required(assembler, "the assembler")?
            .generator
            .step(|g| g.surface(unsafe { text(name, "the argument's name") }?))
    })
}

/// Bit 0 is set if there is such an argument in a register, and bit 1 if it has a surface.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ngenrs_asm_has_argument(assembler: Option<&mut ngenrs_asm>, name: *const c_char) -> u32 {
    let mut parts = 0;
    step(assembler, |generator| {
        generator.finalize_interface()?;
        let (register, surface) = generator.find_argument(unsafe { text(name, "the argument's name") }?);
        parts = u32::from(register.is_some()) | u32::from(surface.is_some()) << 1;
        Ok(())
    });
    parts
}

/// Adds the scoreboard and encodes. After this, nothing more can be emitted.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_asm_get_binary(
    assembler: Option<&mut ngenrs_asm>,
    binary: Option<&mut MaybeUninit<*mut ngenrs_binary>>,
) -> ngenrs_status {
    create(binary, || required(assembler, "the assembler")?.generator.binary().map(ngenrs_binary::new))
}

/// The same as text, in the syntax of Intel's assembler. It is valid until the next call of this function.
#[unsafe(no_mangle)]
pub extern "C" fn ngenrs_asm_listing(
    assembler: Option<&mut ngenrs_asm>,
    listing: Option<&mut MaybeUninit<*const c_char>>,
) -> ngenrs_status {
    output(listing, || {
        let handle = required(assembler, "the assembler")?;
        handle.listing = c_string(&handle.generator.listing()?);
        Ok(handle.listing.as_ptr())
    })
}

/// The bytes of an Xe target's instruction cache.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ngenrs_target_icache_bytes(
    target: *const ngenrs_target,
    bytes: Option<&mut MaybeUninit<usize>>,
) -> ngenrs_status {
    output(bytes, || Ok(unsafe { read_generation(target) }?.icache_bytes as usize))
}

unsafe fn read_generation(target: *const ngenrs_target) -> Result<&'static XeGeneration> {
    let target = unsafe { read_target(target) }?;
    target.xe().map_or_else(|| unsupported!("{} is not an Xe target", target.arch), Ok)
}

/// 1 if a kernel fits in the instruction cache. If not it is slow, and a warning is logged. `kernel_name` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ngenrs_check_kernel_size(
    kernel_name: *const c_char,
    kernel_bytes: usize,
    icache_bytes: usize,
) -> u32 {
    asm::check_kernel_size(&unsafe { lossy_text(kernel_name) }, kernel_bytes, icache_bytes).into()
}
