//! A user's IR kernel for one target, from its launch to its binary: oneDNN's `ir_kernel_t` and `ir_generator_t`.
//!
//! ```
//! use ngenrs::ir::{Address, Parameter};
//! use ngenrs::ir_kernel::{IrGenerator, IrKernel};
//! use ngenrs::runtime::{Buffer, Device, KernelArgument};
//! use ngenrs::{DataType, Result};
//!
//! struct Add(u32);
//!
//! impl IrGenerator for Add {
//!     fn kernel_name(&self) -> &str {
//!         "add"
//!     }
//!
//!     fn build(&self, b: &mut IrKernel) -> Result<()> {
//!         let at = Address::global(b.parameter(Parameter::pointer("data").aligned(64)));
//!         let bytes = b.load_vector(DataType::U8, 64, at);
//!         let sums = b.add(bytes, self.0);
//!         b.store_vector(sums, at);
//!         Ok(())
//!     }
//! }
//!
//! let device = Device::simulator("xe2".parse()?)?;
//! let (buffer, mut bytes) = (Buffer::new(&device, 64)?, [3u8; 64]);
//! buffer.write(0, &bytes)?;
//! Add(4).get_kernel(&device)?.launch([16, 1, 1], [16, 1, 1], &[KernelArgument::Buffer(&buffer)])?;
//! buffer.read(0, &mut bytes)?;
//! assert_eq!(bytes, [7; 64]);
//! # Ok::<(), ngenrs::Error>(())
//! ```

use crate::backend;
use crate::binary::Binary;
use crate::error::{Error, Result, invalid};
use crate::ir::{Builder, MmaLayouts, Multiplier, Place, Requirements, Tile};
use crate::layout::Layout;
use crate::runtime::{Device, LoadedKernel};
use crate::target::Target;
use crate::types::DataType;
use std::ops::{Deref, DerefMut};

/// No target has larger work-groups.
const MAX_WORK_ITEMS: u32 = 2048;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct KernelOptions {
    /// Work-items that a launch counts for each subgroup.
    pub simd: u32,
    /// Per Xe thread, or per Hopper lane.
    pub registers: u32,
    /// The work-group's size in work-items. Subgroups lie along x.
    pub local_range: [u32; 3],
}

impl KernelOptions {
    /// One subgroup of the target's usual size, with 128 registers.
    pub fn new(target: &Target) -> Self {
        Self { simd: target.subgroup_size(), registers: 128, local_range: [target.subgroup_size(), 1, 1] }
    }
}

/// A [`Builder`] that knows its target. Walk order and `force_emulate64` are in [`Builder::options_mut`].
pub struct IrKernel {
    target: Target,
    builder: Builder,
    error: Option<Error>,
}

impl IrKernel {
    pub fn new(target: &Target, name: &str, options: KernelOptions) -> Result<Self> {
        let KernelOptions { simd, registers, local_range: range @ [x, y, z] } = options;
        let widths: &[u32] = if target.xe().is_some() { &[8, 16, 32] } else { &[32] };
        if !widths.contains(&simd) {
            invalid!("the SIMD width is {simd}, but on {} it must be one of {widths:?}", target.arch);
        }
        if !(1..=MAX_WORK_ITEMS).contains(&x.saturating_mul(y).saturating_mul(z)) {
            invalid!("the local range {range:?} has no work-items, or more than {} allows", target.arch);
        }
        if !x.is_multiple_of(simd) {
            invalid!("the local range is {range:?}, but its first size must be a multiple of the SIMD width, {simd}");
        }
        let mut builder = Builder::new(name.to_owned(), Requirements { subgroups: x / simd * y * z, registers });
        let launch = builder.options_mut();
        (launch.simd, launch.outer_subgroups) = (target.xe().map(|_| simd), [y, z]);
        Ok(Self { target: *target, builder, error: None })
    }

    /// From the text form, which `to_string` gives.
    pub fn parse(target: &Target, text: &str) -> Result<Self> {
        Ok(Self { target: *target, builder: Builder::parse(text)?, error: None })
    }

    pub fn target(&self) -> &Target {
        &self.target
    }

    /// The first error so far.
    pub fn status(&self) -> Result<()> {
        self.error.clone().map_or_else(|| self.builder.status(), Err)
    }

    /// Runs `build` unless there has been an error, and keeps its error as the builder keeps its own.
    pub fn step<T>(&mut self, build: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.status()?;
        let built = build(self);
        self.status()?;
        built.inspect_err(|error| self.error = Some(error.clone()))
    }

    /// How the target multiplies matrices of a type.
    pub fn multiplier(&self, dtype: DataType) -> Multiplier {
        (backend::of(&self.target).multiplier)(&self.target, dtype)
    }

    /// The layouts in which an m × n × k product of matrices of a type moves no registers.
    pub fn product_layouts(&self, dtype: DataType, sizes: [u32; 3]) -> Result<MmaLayouts> {
        Ok(backend::mma_layouts(&self.target, dtype, sizes)?.1)
    }

    /// A new tile of this type and layout, loaded in the layout that suits the target's messages and then converted.
    pub fn load_as(&mut self, from: Place, dtype: DataType, layout: Layout) -> Tile {
        let (matrix, wanted) = (self[from.view], self.tile(dtype, layout));
        // The back ends reason only about valid layouts whose sizes are powers of two.
        let is_regular = self.status().is_ok() && layout.elements().is_power_of_two();
        let best =
            if is_regular { (backend::of(&self.target).load_layout)(&self.target, &matrix, layout) } else { layout };
        let loaded = if (matrix.dtype, best) == (dtype, layout) { wanted } else { self.tile(matrix.dtype, best) };
        self.load(loaded, from);
        if loaded != wanted {
            self.convert(wanted, loaded);
        }
        wanted
    }

    /// Verifies, optimizes and lowers what has been built. [`Binary::peak_regs`] tells the registers that it takes; a
    /// kernel that needs too many is [`Error::OutOfRegisters`].
    pub fn generate(&self, listing: Option<&mut String>) -> Result<Binary> {
        self.status()?;
        backend::compile(&self.target, &self.builder, listing)
    }
}

impl Deref for IrKernel {
    type Target = Builder;

    fn deref(&self) -> &Builder {
        &self.builder
    }
}

impl DerefMut for IrKernel {
    fn deref_mut(&mut self) -> &mut Builder {
        &mut self.builder
    }
}

/// A description from which a kernel is generated for any device.
pub trait IrGenerator {
    fn kernel_name(&self) -> &str;

    fn options(&self, target: &Target) -> KernelOptions {
        KernelOptions::new(target)
    }

    /// Declares the parameters and writes the body.
    fn build(&self, kernel: &mut IrKernel) -> Result<()>;

    fn get_binary(&self, target: &Target) -> Result<Binary> {
        let mut kernel = IrKernel::new(target, self.kernel_name(), self.options(target))?;
        kernel.step(|kernel| self.build(kernel))?;
        kernel.generate(None)
    }

    fn get_kernel(&self, device: &Device) -> Result<LoadedKernel> {
        LoadedKernel::new(device, self.get_binary(device.target())?)
    }
}
