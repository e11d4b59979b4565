//! The text of `.ze_info`, which tells the driver how to start a kernel (IGC, `zebin/spec/zeinfo.md`).
//!
//! The driver reads it with a parser of its own for a part of YAML, so it is laid out as IGC lays it out. The kernel's
//! name is the only text of the user's in it.

use std::fmt::{self, Write};

/// How an execution unit chooses between its threads.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub enum Arbitration {
    #[default]
    Default,
    OldestFirst,
    RoundRobin,
    RoundRobinOnStall,
}

/// What a kernel asks of the GPU that runs it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Environment {
    /// Work-items in a thread.
    pub simd: u32,
    pub registers: u32,
    /// Shared local memory, apart from that of local pointers. It starts at address 0.
    pub slm_bytes: u32,
    /// For each thread.
    pub scratch_bytes: u32,
    pub barriers: u32,
    /// The only local size that a launch may have.
    pub work_group: Option<[u32; 3]>,
    /// The dimensions, from fastest to slowest, in which work-items fill threads.
    pub walk_order: Option<[u32; 3]>,
    pub dpas: bool,
    pub global_atomics: bool,
    pub stateless_writes: bool,
    pub preemption: bool,
    /// Asks the driver not to run threads in fused pairs.
    pub forbids_fusion: bool,
    pub arbitration: Arbitration,
}

/// What the driver puts in a place of the data that it gives to every thread.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// The OpenCL argument of this index.
    Value(u32),
    GlobalPointer(u32),
    LocalPointer(u32),
    /// Takes no bytes: the buffer is bound at this index of the binding table.
    Surface {
        index: u32,
        binding: u32,
    },
    /// Three dwords: the work-items in this group.
    LocalSize,
    /// Three dwords: the work-items in a full group.
    EnqueuedLocalSize,
    GroupCount,
    /// The address of the data that is not inline.
    IndirectData,
    Scratch,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Argument {
    pub role: Role,
    pub offset: u32,
    pub bytes: u32,
}

impl Argument {
    /// Of what a local pointer points to: enough for any block message.
    pub const SLM_ALIGNMENT: u32 = 32;
}

pub struct Metadata<'a> {
    pub environment: Environment,
    pub arguments: &'a [Argument],
    /// The first bytes of the arguments, which the hardware puts in a register.
    pub inline_bytes: u32,
    pub local_id_bytes: u32,
    /// Where a thread starts when the hardware has put its local ids in registers.
    pub entry_with_local_ids: u32,
}

impl Metadata<'_> {
    pub(super) fn text(&self, name: &str) -> String {
        let mut text = String::with_capacity(2048);
        self.write(&mut text, name).expect("a String takes any text");
        text
    }

    fn write(&self, text: &mut String, name: &str) -> fmt::Result {
        // The first versions that have every key that is used.
        let version = if self.inline_bytes > 0 { "1.35" } else { "1.14" };
        writeln!(text, "version: '{version}'\nkernels:\n  - name: \"{name}\"\n    execution_env:")?;
        self.write_environment(text)?;
        if !self.arguments.is_empty() {
            text.push_str("    payload_arguments:\n");
        }
        for argument in self.arguments {
            write_argument(text, argument)?;
        }
        if self.local_id_bytes > 0 {
            let kind = if self.environment.simd == 1 { "packed_local_ids" } else { "local_id" };
            text.push_str("    per_thread_payload_arguments:\n");
            write_place(text, kind, 0, self.local_id_bytes)?;
        }
        for (position, (index, binding)) in self.bindings().enumerate() {
            if position == 0 {
                text.push_str("    binding_table_indices:\n");
            }
            writeln!(text, "      - bti_value: {binding}\n        arg_index: {index}")?;
        }
        if self.environment.scratch_bytes > 0 {
            text.push_str("    per_thread_memory_buffers:\n      - type: scratch\n        usage: single_space\n");
            writeln!(text, "        size: {}", self.environment.scratch_bytes)?;
        }
        Ok(())
    }

    fn bindings(&self) -> impl Iterator<Item = (u32, u32)> {
        self.arguments.iter().filter_map(|argument| match argument.role {
            Role::Surface { index, binding } => Some((index, binding)),
            _ => None,
        })
    }

    /// Keys that have their default are left out.
    fn write_environment(&self, text: &mut String) -> fmt::Result {
        let environment = &self.environment;
        let numbers = [
            ("grf_count", environment.registers),
            ("simd_size", environment.simd),
            ("required_sub_group_size", if environment.simd > 1 { environment.simd } else { 0 }),
            ("slm_size", environment.slm_bytes),
            ("barrier_count", environment.barriers),
            ("inline_data_payload_size", self.inline_bytes),
            ("offset_to_skip_per_thread_data_load", self.entry_with_local_ids),
        ];
        for (key, number) in numbers.into_iter().filter(|row| row.1 > 0) {
            writeln!(text, "      {key}: {number}")?;
        }
        let triples = [
            ("required_work_group_size", environment.work_group),
            ("work_group_walk_order_dimensions", environment.walk_order),
        ];
        for (key, triple) in triples {
            if let Some([x, y, z]) = triple {
                writeln!(text, "      {key}: [ {x}, {y}, {z} ]")?;
            }
        }
        let switches = [
            ("has_4gb_buffers", self.bindings().next().is_none()),
            ("has_dpas", environment.dpas),
            ("has_global_atomics", environment.global_atomics),
            ("has_no_stateless_write", !environment.stateless_writes),
            ("disable_mid_thread_preemption", !environment.preemption),
            ("require_disable_eufusion", environment.forbids_fusion),
        ];
        for (key, _) in switches.into_iter().filter(|row| row.1) {
            writeln!(text, "      {key}: true")?;
        }
        let mode = match environment.arbitration {
            Arbitration::Default => return Ok(()),
            Arbitration::OldestFirst => "age_based",
            Arbitration::RoundRobin => "round_robin",
            Arbitration::RoundRobinOnStall => "round_robin_stall",
        };
        writeln!(text, "      thread_scheduling_mode: {mode}")
    }
}

fn write_place(text: &mut String, kind: &str, offset: u32, bytes: u32) -> fmt::Result {
    writeln!(text, "      - arg_type: {kind}\n        offset: {offset}\n        size: {bytes}")
}

fn write_argument(text: &mut String, argument: &Argument) -> fmt::Result {
    let (kind, index, addressing) = match argument.role {
        Role::Value(index) => ("arg_byvalue", Some(index), None),
        Role::GlobalPointer(index) => ("arg_bypointer", Some(index), Some(("stateless", "global"))),
        Role::Surface { index, .. } => ("arg_bypointer", Some(index), Some(("stateful", "global"))),
        Role::LocalPointer(index) => ("arg_bypointer", Some(index), Some(("slm", "local"))),
        Role::GroupCount => ("group_count", None, None),
        Role::LocalSize => ("local_size", None, None),
        Role::EnqueuedLocalSize => ("enqueued_local_size", None, None),
        Role::IndirectData => ("indirect_data_pointer", None, None),
        Role::Scratch => ("scratch_pointer", None, None),
    };
    write_place(text, kind, argument.offset, argument.bytes)?;
    if let Some(index) = index {
        writeln!(text, "        arg_index: {index}")?;
    }
    if let Some((mode, space)) = addressing {
        writeln!(text, "        addrmode: {mode}\n        addrspace: {space}\n        access_type: readwrite")?;
    }
    if let Role::LocalPointer(_) = argument.role {
        writeln!(text, "        slm_alignment: {}", Argument::SLM_ALIGNMENT)?;
    }
    Ok(())
}
