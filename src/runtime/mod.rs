//! Runs kernels: devices (the simulator, or a GPU through OpenCL), their buffers, and a cache that the caller owns.
//!
//! Every handle is cheap to clone and may be shared between threads.
//!
//! ```
//! use ngenrs::DataType::F32;
//! use ngenrs::gemm::{Operand, Order, Problem, Sizes};
//! use ngenrs::runtime::{Arguments, Buffer, Cache, Device};
//!
//! let device = Device::default();
//! let [a, b, c] = [3f32, 5.0, 0.0].map(|value| Buffer::with_bytes(&device, &value.to_ne_bytes()).unwrap());
//! let operand = Operand::new(F32, Order::RowMajor);
//! let problem = Problem::new(operand, operand, operand);
//!
//! let cache = Cache::new(&device, 64)?;
//! cache.gemm(&problem, &Arguments::new(Sizes::dense(&problem, 1, 1, 1), [&a, &b, &c]))?;
//!
//! let mut product = [0; 4];
//! c.read(0, &mut product)?;
//! assert_eq!(f32::from_ne_bytes(product), 15.0);
//! # Ok::<(), ngenrs::Error>(())
//! ```

mod arguments;
mod blob;
mod buffer;
mod cache;
mod debug_memory;
mod device;
mod folder;
mod kernel;
mod loaded;
mod opencl;
mod options;
mod pack;
mod workspace;

pub use arguments::{Arguments, SideArgument};
pub use blob::{BLOB_FORMAT_VERSION, Blob, MAX_BLOB_BYTES, MAX_BLOB_ENTRIES};
pub use buffer::Buffer;
pub use cache::Cache;
pub(crate) use cache::preference_key;
pub use debug_memory::DebugMemory;
pub use device::Device;
pub use kernel::Kernel;
pub use loaded::{KernelArgument, LoadedKernel};
pub use opencl::{Event, ListedDevice, list_devices, try_list_devices};
pub use options::{LaunchOptions, Launched, QueueRef};
pub use pack::{PackArguments, PackKernel};
pub use workspace::WORKSPACE_ALIGNMENT;
