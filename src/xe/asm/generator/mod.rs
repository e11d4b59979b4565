//! The generator for users' own kernels: an interface, then instructions on registers that the user chooses.

use super::package::Finished;
use super::{Assembler, Holding, Interface, Parameter, Payload, RegisterAllocator, Sources};
use crate::binary::Binary;
use crate::error::{Error, Result, invalid, unsupported};
use crate::logging::report;
use crate::target::{Target, XeGeneration};
use crate::xe::isa::{self, INSTRUCTION_BYTES, Label, Opcode, Operand, Type};
use std::collections::HashMap;
use std::panic::Location;

mod fragment;
mod operations;

/// 64 MiB of code, and about 1 GiB to make it.
const MAX_INSTRUCTIONS: usize = 1 << 22;

/// Writes one kernel. Each instruction is checked as it comes, and an error starts with the caller's file and line.
/// After an error every call returns that error, so it is enough to look at the result of [`Self::binary`].
///
/// ```
/// use ngenrs::runtime::{DebugMemory, Device, KernelArgument, LoadedKernel};
/// use ngenrs::xe::asm::{Generator, GlobalAccess, Parameter, R0};
/// use ngenrs::xe::isa::message::{Access, Data, Operation, Space};
/// use ngenrs::xe::isa::{Inst, Opcode::Mov, Operand, Type};
///
/// let device = Device::default();
/// let mut g = Generator::new(device.target())?;
/// g.new_argument("out", Parameter::GlobalPointer(GlobalAccess::Stateless))?;
/// g.finalize_interface()?;
/// let (out, address, data) = (g.argument("out")?, g.grf(32, Type::UQ), g.grf(64, Type::UD));
/// g.emit(Inst::new(Mov, 1, address, [out]))?;
/// g.emit(Inst::new(Mov, 1, data, [Operand::number(42)]))?;
/// let store = Access::new(Operation::Store, Data::ScatteredDwords(1), Space::A64);
/// g.access(store, Inst::new(Mov, 1, Operand::NULL, [address, data]))?;
/// g.epilogue(R0)?;
///
/// let memory = DebugMemory::new(&device)?;
/// LoadedKernel::new(&device, g.binary()?)?.launch([16, 1, 1], [16, 1, 1], &[KernelArgument::Debug(&memory)])?;
/// assert_eq!(memory.to_vec()?[..5], [42, 0, 0, 0, 0xcd]);
/// # Ok::<(), ngenrs::Error>(())
/// ```
pub struct Generator {
    asm: Assembler,
    interface: Interface,
    argument_indices: HashMap<String, usize>,
    /// Set once the interface is final.
    payload: Option<Payload>,
    allocator: RegisterAllocator,
    is_bound: Vec<bool>,
    bound_labels: usize,
    ends_thread: bool,
    /// Where the latest fence answers.
    fence_answer: Option<Operand>,
    sources: Sources,
    /// The place that [`Self::set_source`] gave, which stands in for the Rust caller's.
    given_origin: Option<u32>,
    origin: u32,
    error: Option<Error>,
    /// With the size that the code had before.
    finished: Option<(Finished, usize)>,
}

impl Generator {
    pub fn new(target: &Target) -> Result<Self> {
        target.check()?;
        let Some(generation) = target.xe() else { unsupported!("{} is not an Xe target", target.arch) };
        let interface = Interface::new(generation, "default_kernel");
        Ok(Self {
            asm: Assembler::new(target, generation),
            argument_indices: HashMap::new(),
            payload: None,
            allocator: RegisterAllocator::new(generation, interface.environment.registers)?,
            is_bound: Vec::new(),
            bound_labels: 0,
            ends_thread: false,
            fence_answer: None,
            sources: Sources::default(),
            given_origin: None,
            origin: 0,
            error: None,
            finished: None,
            interface,
        })
    }

    pub fn target(&self) -> &Target {
        &self.asm.target
    }

    pub fn generation(&self) -> &'static XeGeneration {
        self.asm.generation
    }

    pub fn interface(&self) -> &Interface {
        &self.interface
    }

    /// It holds the payload's registers once the interface is final. Temporaries are taken from what it has free.
    pub fn allocator(&mut self) -> &mut RegisterAllocator {
        &mut self.allocator
    }

    /// The first error.
    pub fn status(&self) -> Result<()> {
        self.error.clone().map_or(Ok(()), Err)
    }

    /// The code so far, without what the scoreboard will add.
    pub fn code_bytes(&self) -> usize {
        let unfinished = || self.asm.code.len().saturating_sub(self.bound_labels) * INSTRUCTION_BYTES;
        self.finished.as_ref().map_or_else(unfinished, |finished| finished.1)
    }

    /// The general register of this number.
    pub fn grf(&self, number: u32, ty: Type) -> Operand {
        Operand::grf(ty, number.min(u16::MAX.into()) * self.generation().grf_bytes)
    }

    /// Gives the binary a DWARF line table, in which the kernel is declared at this place.
    pub fn enable_debug_lines(&mut self, file: &str, line: u32) {
        self.sources.declaration = Some(self.sources.origin_by_name(file, line));
    }

    /// From now on, calls come from this line of the file whose name is at `address`.
    pub(crate) fn set_source(&mut self, address: usize, name: impl FnOnce() -> String, line: u32) {
        self.given_origin = Some(self.sources.origin(address, name, line));
    }

    /// Runs `body` unless there has been an error, and keeps its error.
    #[track_caller]
    #[inline]
    pub(crate) fn step<T>(&mut self, body: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if let Some(error) = &self.error {
            return Err(error.clone());
        }
        let caller = Location::caller();
        let of_caller = || self.sources.origin(caller.file().as_ptr().addr(), || caller.file().into(), caller.line());
        self.origin = self.given_origin.unwrap_or_else(of_caller);
        body(self).map_err(|error| self.keep(error))
    }

    #[cold]
    fn keep(&mut self, error: Error) -> Error {
        self.error.get_or_insert_with(|| self.sources.locate(self.origin, error)).clone()
    }

    /// Changes the name or the requirements. Once the interface is final, only those that move nothing may change.
    #[track_caller]
    pub fn require(&mut self, change: impl FnOnce(&mut Interface)) -> Result<()> {
        self.step(|g| {
            let mut changed = g.interface.clone();
            change(&mut changed);
            if g.payload.is_some() {
                changed.check_same_payload(&g.interface)?;
            }
            // Requirements come one by one, and the size of a group depends on others.
            let mut checked = changed.clone();
            checked.environment.work_group = checked.environment.work_group.filter(|_| g.payload.is_some());
            checked.check(&g.asm.target, g.asm.generation)?;
            g.allocator.set_registers(changed.environment.registers)?;
            g.interface = changed;
            Ok(())
        })
    }

    /// The next OpenCL argument. Its name is any text, and is not written to the binary.
    #[track_caller]
    pub fn new_argument(&mut self, name: &str, parameter: Parameter) -> Result<()> {
        self.step(|g| {
            if g.payload.is_some() {
                invalid!("argument {name:?} comes after the interface was finalized");
            }
            if matches!(parameter, Parameter::Scalar(ty) if ty.is_vector() || ty.bits() < 8) {
                invalid!("argument {name:?} is a {parameter:?}, which no kernel can take");
            }
            if g.argument_indices.insert(name.into(), g.interface.parameters.len()).is_some() {
                invalid!("there are two arguments named {name:?}");
            }
            g.interface.parameters.push(parameter);
            Ok(())
        })
    }

    /// Places the arguments and emits the prologue. The first instruction does this too.
    #[track_caller]
    pub fn finalize_interface(&mut self) -> Result<()> {
        self.step(|g| g.payload().map(drop))
    }

    #[inline]
    fn payload(&mut self) -> Result<&Payload> {
        if self.payload.is_none() {
            self.begin_code()?;
        }
        Ok(self.payload.as_ref().expect("it has just been set"))
    }

    #[cold]
    fn begin_code(&mut self) -> Result<()> {
        self.interface.check(&self.asm.target, self.asm.generation)?;
        let payload = self.interface.place(self.asm.generation)?;
        self.asm.prologue(&self.interface, &payload)?;
        if let Some(entry) = self.asm.entry_with_local_ids {
            self.is_bound.resize(entry.0 as usize, false);
            self.is_bound.push(true);
            self.bound_labels += 1;
        }
        self.end_sequence(0)?;
        self.allocator.claim(Holding::Registers { first: 0, count: payload.registers() })?;
        self.payload = Some(payload);
        Ok(())
    }

    /// The argument's register and its surface, where it has them. This is no error for an unknown name.
    pub fn find_argument(&self, name: &str) -> (Option<Operand>, Option<u32>) {
        let place = self.payload.as_ref().zip(self.argument_indices.get(name));
        place.map_or((None, None), |(payload, &index)| (payload.argument(index), payload.surface(index)))
    }

    #[track_caller]
    fn part_of_argument<T>(&mut self, name: &str, what: &str, part: fn(&Payload, usize) -> Option<T>) -> Result<T> {
        self.step(|g| {
            let Some(&index) = g.argument_indices.get(name) else { invalid!("there is no argument named {name:?}") };
            part(g.payload()?, index).ok_or_else(|| Error::Invalid(format!("argument {name:?} has no {what}")))
        })
    }

    #[track_caller]
    pub fn argument(&mut self, name: &str) -> Result<Operand> {
        self.part_of_argument(name, "address, only a surface", Payload::argument)
    }

    /// A buffer's index in the binding table.
    #[track_caller]
    pub fn surface(&mut self, name: &str) -> Result<u32> {
        self.part_of_argument(name, "surface", Payload::surface)
    }

    #[track_caller]
    fn builtin(
        &mut self,
        what: &str,
        dimension: u32,
        find: impl FnOnce(&Payload) -> Option<Operand>,
    ) -> Result<Operand> {
        self.step(|g| match find(g.payload()?) {
            Some(operand) => Ok(operand),
            None if dimension > 2 => invalid!("there is no {what} of dimension {dimension}: they are 0, 1 and 2"),
            None => invalid!("the {what} of dimension {dimension} is read, but the interface does not require it"),
        })
    }

    /// One word for each work-item.
    #[track_caller]
    pub fn local_id(&mut self, dimension: u32) -> Result<Operand> {
        let is_required = dimension < self.interface.local_ids;
        self.builtin("local id", dimension, |payload| payload.local_id(dimension).filter(|_| is_required))
    }

    #[track_caller]
    pub fn local_size(&mut self, dimension: u32) -> Result<Operand> {
        let is_required = self.interface.local_size;
        self.builtin("local size", dimension, |payload| payload.local_size(dimension).filter(|_| is_required))
    }

    #[track_caller]
    pub fn group_id(&mut self, dimension: u32) -> Result<Operand> {
        self.builtin("group id", dimension, |_| Payload::group_id(dimension))
    }

    /// Runs `body`, and then marks and checks the instructions that it pushed.
    #[track_caller]
    #[inline]
    fn sequence(&mut self, body: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        self.step(|g| {
            let start = g.begin_sequence()?;
            body(g)?;
            g.end_sequence(start)
        })
    }

    /// Where the next instruction goes.
    #[inline]
    fn begin_sequence(&mut self) -> Result<usize> {
        self.payload()?;
        if self.finished.is_some() {
            invalid!("the kernel's binary has been made, so nothing more can be emitted");
        }
        if self.asm.code.len() >= MAX_INSTRUCTIONS {
            unsupported!("a kernel can have at most {MAX_INSTRUCTIONS} instructions and labels");
        }
        Ok(self.asm.code.len())
    }

    #[inline]
    fn end_sequence(&mut self, start: usize) -> Result<()> {
        for inst in &mut self.asm.code[start..] {
            inst.origin = self.origin;
            self.ends_thread |= matches!(&inst.opcode, Opcode::Send(message) if message.ends_thread);
            isa::check_inst(&self.asm.target, self.interface.environment.registers, inst)?;
        }
        Ok(())
    }

    pub fn label(&mut self) -> Label {
        let label = self.asm.label();
        self.is_bound.resize(self.is_bound.len().max(label.0 as usize + 1), false);
        label
    }

    fn check_label(&self, label: Label) -> Result<()> {
        if label.0 as usize >= self.is_bound.len() {
            invalid!("label {} is not one of this generator's", label.0);
        }
        Ok(())
    }

    /// Binds a label to the next instruction.
    #[track_caller]
    pub fn mark(&mut self, label: Label) -> Result<()> {
        self.sequence(|g| {
            g.check_label(label)?;
            if std::mem::replace(&mut g.is_bound[label.0 as usize], true) {
                invalid!("label L{} is bound twice", label.0);
            }
            g.bound_labels += 1;
            g.asm.bind(label);
            Ok(())
        })
    }

    /// Adds the scoreboard and encodes. After this, nothing more can be emitted.
    #[track_caller]
    pub fn binary(&mut self) -> Result<Binary> {
        self.with_finished(|g, finished, payload| finished.binary(&g.interface, payload, &g.sources))
    }

    /// The kernel of [`Self::binary`], in the syntax of Intel's assembler.
    #[track_caller]
    pub fn listing(&mut self) -> Result<String> {
        self.with_finished(|_, finished, _| Ok(finished.listing()))
    }

    #[track_caller]
    fn with_finished<T>(&mut self, body: fn(&Self, &Finished, &Payload) -> Result<T>) -> Result<T> {
        self.step(|g| {
            if g.finished.is_none() {
                g.payload()?;
                g.check_complete()?;
            }
            // What fails from here on has the place of its instruction.
            g.origin = 0;
            let payload = g.payload.as_ref().expect("it is final");
            if g.finished.is_none() {
                let (bytes, empty) = (g.code_bytes(), Assembler::new(&g.asm.target, g.asm.generation));
                let asm = std::mem::replace(&mut g.asm, empty);
                let mut finished = asm.into_finished(&g.interface, payload, &g.sources, true)?;
                // Any register may be the user's.
                finished.peak_regs = g.interface.environment.registers;
                g.finished = Some((finished, bytes));
            }
            body(g, &g.finished.as_ref().expect("it has just been set").0, payload)
        })
    }

    fn check_complete(&mut self) -> Result<()> {
        let is_unbound = |label: &Label| self.is_bound.get(label.0 as usize) == Some(&false);
        if self.is_bound.contains(&false) {
            for inst in &self.asm.code {
                if let Some(label) = inst.opcode.labels().into_iter().flatten().find(is_unbound) {
                    self.origin = inst.origin;
                    invalid!("`{}` goes to label L{}, which is never bound", inst.text(&self.asm.target), label.0);
                }
            }
        }
        if !self.ends_thread {
            invalid!("kernel {} never ends its thread: emit the epilogue", self.interface.name);
        }
        Ok(())
    }
}

/// Whether this much code fits in the target's instruction cache. If not, the kernel is slow, and a warning is logged.
pub fn check_kernel_size(kernel_name: &str, kernel_bytes: usize, icache_bytes: usize) -> bool {
    if kernel_bytes > icache_bytes {
        report!(Warn, "kernel {kernel_name} has {kernel_bytes} bytes, but the instruction cache holds {icache_bytes}");
    }
    kernel_bytes <= icache_bytes
}
