//! One launch of a kernel, in the simulator or on a GPU.

use ngenrs::runtime::Device;
use ngenrs::{Binary, DataType, Result, Target, sim};
use opencl3::command_queue::CommandQueue;
use opencl3::device::{CL_DEVICE_TYPE_GPU, get_all_devices};
use opencl3::memory::{Buffer, CL_MEM_READ_WRITE, ClMem};
use opencl3::{context::Context, kernel::Kernel, program::Program, types::CL_BLOCKING};
use std::ptr;

#[derive(Clone, Copy)]
pub enum Argument {
    Buffer(usize),
    Scalar(DataType, u64),
}

pub struct Launch {
    pub groups: [u32; 3],
    pub arguments: Vec<Argument>,
    pub buffers: Vec<Vec<u8>>,
}

impl Launch {
    /// The global range and the local one.
    fn ranges(&self, local: [u32; 3]) -> [[usize; 3]; 2] {
        [[0, 1, 2].map(|axis| (self.groups[axis] * local[axis]) as usize), local.map(|size| size as usize)]
    }

    /// The bytes of each argument, given those of a buffer's handle.
    fn argument_bytes(&self, handle: impl Fn(usize) -> u64) -> impl Iterator<Item = Vec<u8>> {
        self.arguments.iter().map(move |argument| match *argument {
            Argument::Buffer(index) => handle(index).to_le_bytes().to_vec(),
            Argument::Scalar(dtype, bits) => bits.to_le_bytes()[..dtype.bytes() as usize].to_vec(),
        })
    }

    /// Returns the buffers as the kernel leaves them.
    pub fn simulate(&self, binary: &Binary, local: [u32; 3]) -> Result<Vec<Vec<u8>>> {
        let mut results = self.buffers.clone();
        let buffers = results.iter().map(|bytes| sim::Buffer::new(bytes.len())).collect::<Result<Vec<_>>>()?;
        buffers.iter().zip(&results).try_for_each(|(buffer, bytes)| buffer.write(0, bytes))?;
        let args = self.arguments.iter().zip(self.argument_bytes(|_| 0)).map(|(argument, bytes)| match *argument {
            Argument::Buffer(index) => (&buffers[index]).into(),
            Argument::Scalar(..) => sim::Arg::Value(bytes),
        });
        let [global, local] = self.ranges(local);
        let mut launch = sim::Launch::new(global, local, args.collect());
        launch.checks.step_limit = 1 << 22;
        sim::Program::load(&binary.bytes)?.kernel(&binary.kernel_name)?.run(&launch)?;
        buffers.iter().zip(&mut results).try_for_each(|(buffer, bytes)| buffer.read(0, bytes))?;
        Ok(results)
    }
}

pub struct Gpu {
    pub target: Target,
    context: Context,
    queue: CommandQueue,
}

impl Gpu {
    /// By its place among OpenCL's GPUs.
    pub fn open(index: usize) -> Self {
        let id = get_all_devices(CL_DEVICE_TYPE_GPU).unwrap()[index];
        let context = Context::from_device(&id.into()).unwrap();
        let queue = CommandQueue::create_default(&context, 0).unwrap();
        // SAFETY: the context and the queue are this device's.
        let device = unsafe { Device::from_opencl(context.get(), id, queue.get()) }.unwrap();
        Self { target: *device.target(), context, queue }
    }

    pub fn run(&self, launch: &Launch, binary: &Binary, local: [u32; 3]) -> opencl3::Result<Vec<Vec<u8>>> {
        // PTX is a C string to NVIDIA's driver.
        let bytes = [&binary.bytes[..], if self.target.xe().is_some() { b"" } else { b"\0" }].concat();
        let program = Program::create_and_build_from_binary(&self.context, &[&bytes], "")?;
        let kernel = Kernel::create(&program, &binary.kernel_name)?;
        let ([global, local], mut results) = (launch.ranges(local), launch.buffers.clone());
        // SAFETY: each transfer blocks and is as long as its buffer, and each argument is as large as its parameter.
        unsafe {
            let mut buffers = Vec::new();
            for bytes in &results {
                let mut buffer = Buffer::<u8>::create(&self.context, CL_MEM_READ_WRITE, bytes.len(), ptr::null_mut())?;
                self.queue.enqueue_write_buffer(&mut buffer, CL_BLOCKING, 0, bytes, &[])?;
                buffers.push(buffer);
            }
            for (index, bytes) in (0..).zip(launch.argument_bytes(|index| buffers[index].get() as u64)) {
                cl3::kernel::set_kernel_arg(kernel.get(), index, bytes.len(), bytes.as_ptr().cast())?;
            }
            self.queue.enqueue_nd_range_kernel(kernel.get(), 3, ptr::null(), global.as_ptr(), local.as_ptr(), &[])?;
            for (buffer, bytes) in buffers.iter().zip(&mut results) {
                self.queue.enqueue_read_buffer(buffer, CL_BLOCKING, 0, bytes, &[])?;
            }
        }
        Ok(results)
    }
}
