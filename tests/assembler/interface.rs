//! A kernel that writes out all of its payload, which must be what the launch gave it.

use crate::rig;
use ngenrs::runtime::{Buffer, Device, KernelArgument, LoadedKernel};
use ngenrs::xe::asm::{Bundle, GlobalAccess, Interface, Parameter, R0};
use ngenrs::xe::isa::message::{Operation, Space, Transfer};
use ngenrs::xe::isa::{Inst, Opcode, Operand, Type};
use ngenrs::{Binary, Generator, Result, Target};

const GROUPS: [usize; 3] = [2, 1, 3];
const OWN_SLM_BYTES: u32 = 100;
const LOCAL_BYTES: usize = 40;

#[derive(Debug, Clone, Copy)]
pub struct Probe {
    pub simd: u32,
    pub local: [usize; 3],
    /// Of the sizes 1, 2, 4 and 8 in turn.
    pub scalars: usize,
    pub requires_local: bool,
}

/// Sizes for which the hardware makes the local ids, and sizes for which threads load them.
pub fn probes(target: &Target) -> Vec<Probe> {
    let native = target.xe().unwrap().grf_bytes / 4;
    let probe = |simd, local, scalars, requires_local| Probe { simd, local, scalars, requires_local };
    vec![
        probe(native, [64, 1, 1], 0, true),
        probe(native, [5, 3, 2], 5, false),
        probe(16, [4, 2, 8], 11, false),
        probe(16, [3, 7, 3], 150, true),
        probe(32, [8, 4, 2], 70, false),
        probe(32, [7, 1, 10], 3, false),
        probe(1, [2, 3, 1], 9, false),
    ]
}

fn scalar_type(index: usize) -> Type {
    [Type::UB, Type::UW, Type::UD, Type::UQ][index % 4]
}

fn scalar_bytes(index: usize) -> Vec<u8> {
    (0..scalar_type(index).bytes()).map(|byte| (index as u32 * 7 + byte * 31 + 1) as u8).collect()
}

impl Probe {
    fn items(&self) -> usize {
        self.local.iter().product()
    }

    fn fields(&self) -> usize {
        9 + self.scalars
    }

    pub fn binary(&self, target: &Target, adjust: impl FnOnce(&mut Interface)) -> Result<Binary> {
        let mut g = Generator::new(target)?;
        g.enable_debug_lines(file!(), line!());
        g.require(|it| {
            (it.environment.simd, it.environment.slm_bytes) = (self.simd, OWN_SLM_BYTES);
            it.environment.work_group = self.requires_local.then_some(self.local.map(|size| size as u32));
            (it.local_ids, it.local_size, it.thread_number) = (3, true, true);
            adjust(it);
        })?;
        g.new_argument("first local", Parameter::LocalPointer)?;
        for index in 0..self.scalars {
            g.new_argument(&format!("\"{index}\":\n"), Parameter::Scalar(scalar_type(index)))?;
        }
        g.new_argument("out", Parameter::GlobalPointer(GlobalAccess::Default))?;
        g.new_argument("second local", Parameter::LocalPointer)?;
        g.finalize_interface()?;

        let mut registers = |count, ty| g.allocator().alloc_range(count, Bundle::ANY).map(|first| g.grf(first, ty));
        let (thread, index, data) =
            (registers(1, Type::UD)?.strided(0), registers(1, Type::UD)?, registers(1, Type::UD)?);
        let address = registers(2, Type::UQ)?;
        g.thread_number(thread)?;
        let mut fields = vec![thread, g.argument("first local")?, g.argument("second local")?];
        for dimension in 0..3 {
            fields.extend([g.local_size(dimension)?, g.group_id(dimension)?]);
        }
        for index in 0..self.scalars {
            // The high dword of a qword.
            let scalar = g.argument(&format!("\"{index}\":\n"))?;
            fields.push(if scalar.ty == Type::UQ { scalar.piece(Type::UD, 1) } else { scalar });
        }

        let lanes = self.simd.min(g.generation().grf_bytes / 4);
        for first in (0..self.simd).step_by(lanes as usize) {
            let masked = |inst| Inst { masked: true, channel_offset: first as u8, ..inst };
            let mut id = |dimension| g.local_id(dimension).map(|ids| ids.at(first));
            let digits = [(id(2)?, self.local[2]), (id(1)?, self.local[1]), (id(0)?, self.local[0])];
            let (out, x, z) = (g.argument("out")?, g.group_id(0)?, g.group_id(2)?);
            g.emulate(masked(Inst::new(Opcode::Mad, lanes, index, [x, z, Operand::number(GROUPS[0] as u32)])))?;
            for (digit, size) in digits {
                g.emulate(masked(Inst::new(Opcode::Mad, lanes, index, [digit, index, Operand::number(size as u32)])))?;
            }
            let record_bytes = Operand::number(4 * self.fields() as u32);
            g.emulate(masked(Inst::new(Opcode::Mad, lanes, address, [out, index, record_bytes])))?;
            for &field in &fields {
                g.emulate(masked(Inst::new(Opcode::Mov, lanes, data, [field])))?;
                let store = Transfer::per_lane(target, Operation::Store, Space::A64, 4)?.access;
                g.access(store, masked(Inst::new(Opcode::Nop, lanes, Operand::NULL, [address, data])))?;
                g.emulate(masked(Inst::new(Opcode::Add, lanes, address, [address, Operand::number(4)])))?;
            }
        }
        g.slm_barrier(R0)?;
        g.epilogue(R0)?;
        g.binary()
    }

    pub fn launch(&self, kernel: &LoadedKernel, out: KernelArgument) -> Result<()> {
        let scalars: Vec<_> = (0..self.scalars).map(scalar_bytes).collect();
        let mut arguments = vec![KernelArgument::Local(LOCAL_BYTES)];
        arguments.extend(scalars.iter().map(|bytes| KernelArgument::Value(bytes)));
        arguments.extend([out, KernelArgument::Local(8)]);
        kernel.launch([0, 1, 2].map(|axis| GROUPS[axis] * self.local[axis]), self.local, &arguments).map(drop)
    }

    fn expected(&self) -> Vec<u32> {
        // Local memory follows the kernel's own, each part at a multiple of 32 bytes.
        let first_local = OWN_SLM_BYTES.next_multiple_of(32);
        let second_local = first_local + LOCAL_BYTES.next_multiple_of(32) as u32;
        let record = |number: usize| {
            let (group, item) = (number / self.items(), number % self.items());
            let ids = [group % GROUPS[0], 0, group / GROUPS[0]];
            let mut fields = vec![item as u32 / self.simd, first_local, second_local];
            fields.extend((0..3).flat_map(|axis| [self.local[axis] as u32, ids[axis] as u32]));
            let last_dword =
                |bytes: Vec<u8>| bytes.iter().rev().take(4).fold(0, |sum, &byte| sum << 8 | u32::from(byte));
            fields.extend((0..self.scalars).map(scalar_bytes).map(last_dword));
            fields
        };
        (0..GROUPS.iter().product::<usize>() * self.items()).flat_map(record).collect()
    }
}

#[test]
fn every_thread_finds_its_arguments_ids_and_sizes() {
    for target in rig::targets() {
        for probe in probes(&target) {
            let context = |error| format!("{probe:?} on {target:?}: {error}");
            let binary = probe.binary(&target, |_| {}).map_err(context).unwrap();
            let (device, expected) = (Device::simulator(target).unwrap(), probe.expected());
            let out = Buffer::new(&device, 4 * expected.len()).unwrap();
            let kernel = LoadedKernel::new(&device, binary).unwrap();
            probe.launch(&kernel, KernelArgument::Buffer(&out)).unwrap_or_else(|error| panic!("{}", context(error)));
            let mut bytes = vec![0; out.len()];
            out.read(0, &mut bytes).unwrap();
            let found: Vec<_> = bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect();
            for (number, records) in found.chunks(probe.fields()).zip(expected.chunks(probe.fields())).enumerate() {
                assert_eq!(records.0, records.1, "work-item {number} of {probe:?} on {target:?}");
            }
        }
    }
}
