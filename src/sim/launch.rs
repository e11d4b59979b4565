//! What a caller says to start a kernel, and what it gets back.

use super::Buffer;

/// One kernel argument.
#[derive(Debug, Clone)]
pub enum Arg {
    /// A pointer `offset` bytes into a buffer. The kernel may touch the whole buffer.
    Buffer { buffer: Buffer, offset: usize },
    /// A null pointer.
    Null,
    /// The bytes of an argument passed by value.
    Value(Vec<u8>),
    /// A pointer to this many bytes of shared local memory.
    Local(usize),
}

impl From<&Buffer> for Arg {
    fn from(buffer: &Buffer) -> Self {
        Self::Buffer { buffer: buffer.clone(), offset: 0 }
    }
}

/// The rules that stop a kernel. Bounds, alignment and the hardware's limits on 2D blocks are always checked.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Checks {
    /// An instruction uses a register without waiting for an earlier one that is still reading or writing it.
    pub scoreboard: bool,
    /// A value that was never initialized is used.
    pub uninitialized: bool,
    /// Two threads touch the same byte of shared local memory between barriers, and one of them writes it.
    pub slm_races: bool,
    /// The kernel relies on what the hardware tolerates but Intel does not promise, as oneDNN's kernels do:
    /// - A 2D block's surface is narrower than 64 bytes, or its pitch is aligned less than is published.
    /// - A load runs past the end of a surface or of shared local memory, or past a buffer's end into the rest of its
    ///   last page. Without this check, what it gets there is undefined, and stops the kernel only if it is used.
    /// - The two threads of a fused pair go different ways at a `jmpi`. The hardware takes both one way.
    pub strict: bool,
    /// The most instructions that one hardware thread may execute.
    pub step_limit: u64,
}

impl Default for Checks {
    fn default() -> Self {
        Self { scoreboard: true, uninitialized: true, slm_races: true, strict: true, step_limit: 1 << 28 }
    }
}

/// One enqueue of a kernel, in OpenCL's terms.
#[derive(Debug, Clone)]
pub struct Launch {
    /// Work-items in all.
    pub global: [usize; 3],
    /// Work-items in a work-group.
    pub local: [usize; 3],
    /// The first global id.
    pub offset: [usize; 3],
    pub work_dim: u32,
    /// The last work-group of a dimension may be smaller, as in programs built for OpenCL C 2.0.
    pub allows_ragged_groups: bool,
    /// By OpenCL argument index.
    pub args: Vec<Arg>,
    /// Further buffers, which the kernel reaches through pointers that it finds in memory.
    pub reachable: Vec<Buffer>,
    pub checks: Checks,
}

impl Launch {
    /// A three-dimensional launch with no offset and every check on.
    pub fn new(global: [usize; 3], local: [usize; 3], args: Vec<Arg>) -> Self {
        Self {
            global,
            local,
            offset: [0; 3],
            work_dim: 3,
            allows_ragged_groups: false,
            args,
            reachable: Vec::new(),
            checks: Checks::default(),
        }
    }

    /// The work-groups in each dimension.
    pub fn group_counts(&self) -> [usize; 3] {
        std::array::from_fn(|axis| self.global[axis].div_ceil(self.local[axis].max(1)))
    }
}

/// What a launch executed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Stats {
    pub work_groups: u64,
    /// Hardware threads.
    pub threads: u64,
    pub instructions: u64,
    /// Of the instructions, those on the systolic array.
    pub dpas: u64,
    /// Of the instructions, the messages.
    pub sends: u64,
}

impl std::ops::AddAssign for Stats {
    fn add_assign(&mut self, other: Self) {
        self.work_groups += other.work_groups;
        self.threads += other.threads;
        self.instructions += other.instructions;
        self.dpas += other.dpas;
        self.sends += other.sends;
    }
}
