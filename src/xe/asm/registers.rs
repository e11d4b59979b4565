//! The register allocator for kernels that name their own registers.

use super::register_set::RegisterSet;
use crate::error::{Error, Result, invalid};
use crate::target::{Arch, Encoding, XeGeneration};
use crate::xe::isa::{Flag, Operand, Type};

/// Where in the register file's banks a register is, or is wanted. Sources from one bundle cannot be read together.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub struct Bundle {
    pub bank: Option<u8>,
    pub bundle: Option<u8>,
}

impl Bundle {
    pub const ANY: Self = Self { bank: None, bundle: None };
    pub const BANKS: u32 = 2;

    /// The bit of a register's number that picks its bank, the first that picks its bundle, and the bundles in a bank.
    fn layout(generation: &XeGeneration) -> [u32; 3] {
        match generation.arch {
            Arch::Gen9 => [0, 6, 2],
            Arch::Gen11 => [1, 6, 2],
            Arch::XeHp | Arch::XeHpg => [1, 2, 16],
            Arch::XeHpc => [0, 1, 16],
            _ => [0, 1, 8],
        }
    }

    pub fn count(generation: &XeGeneration) -> u32 {
        Self::layout(generation)[2]
    }

    pub fn of(generation: &XeGeneration, register: u32) -> Self {
        let [bank_bit, bundle_bit, bundles] = Self::layout(generation);
        Self { bank: Some((register >> bank_bit & 1) as u8), bundle: Some(((register >> bundle_bit) % bundles) as u8) }
    }

    fn contains(self, generation: &XeGeneration, register: u32) -> bool {
        let place = Self::of(generation, register);
        self.bank.or(place.bank) == place.bank && self.bundle.or(place.bundle) == place.bundle
    }
}

/// Something that can be claimed and released.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Holding {
    Registers {
        first: u32,
        count: u32,
    },
    /// Bytes of the register file. They are held in whole dwords.
    Bytes {
        offset: u32,
        bytes: u32,
    },
    /// A 16-bit flag subregister, or the whole register that it is in.
    Flag {
        flag: Flag,
        is_half: bool,
    },
}

#[derive(Debug, Clone)]
pub struct RegisterAllocator {
    generation: &'static XeGeneration,
    registers: u32,
    /// For each register, a bit for each dword that is held.
    dwords: [u16; RegisterSet::CAPACITY as usize],
    /// The registers of which any part is held, and of which any part ever was.
    pub(super) held: RegisterSet,
    pub(super) ever_held: RegisterSet,
    flags: u8,
}

impl RegisterAllocator {
    pub fn new(generation: &'static XeGeneration, registers: u32) -> Result<Self> {
        let (dwords, none) = ([0; RegisterSet::CAPACITY as usize], RegisterSet::default());
        let mut allocator = Self { generation, registers: 0, dwords, held: none, ever_held: none, flags: 0 };
        allocator.set_registers(registers)?;
        Ok(allocator)
    }

    pub fn registers(&self) -> u32 {
        self.registers
    }

    pub fn set_registers(&mut self, registers: u32) -> Result<()> {
        let XeGeneration { arch, register_counts, .. } = self.generation;
        if !register_counts.contains(&registers) {
            invalid!("a thread cannot have {registers} registers on {arch}, only one of {register_counts:?}");
        }
        if let Some(beyond) = self.held.lowest_run(registers, 1) {
            invalid!("a thread cannot have only {registers} registers while r{beyond} is held");
        }
        self.registers = registers;
        Ok(())
    }

    /// How many registers are held, whole or in part.
    pub fn allocated_registers(&self) -> u32 {
        self.held.count()
    }

    /// Returns the first of `count` registers in a row. It is in the `wanted` bundle if there is room there.
    pub fn alloc_range(&mut self, count: u32, wanted: Bundle) -> Result<u32> {
        if count == 0 {
            invalid!("a range has at least one register");
        }
        let free = RegisterSet::range(0, self.registers).without(&self.held);
        let mut starts = free.runs(0).flat_map(|(start, end)| start..(end + 1).saturating_sub(count));
        let first = starts.find(|&first| wanted.contains(self.generation, first)).or_else(|| free.lowest_run(0, count));
        let Some(first) = first else {
            return Err(Error::OutOfRegisters(format!(
                "out of registers: no {count} in a row are free, with {} of {} held",
                self.allocated_registers(),
                self.registers
            )));
        };
        self.claim(Holding::Registers { first, count })?;
        Ok(first)
    }

    /// A scalar. It shares a register with others if one in the `wanted` bundle has room.
    pub fn alloc_sub(&mut self, ty: Type, wanted: Bundle) -> Result<Operand> {
        let (grf_bytes, bytes) = (self.generation.grf_bytes, ty.bytes().max(4));
        let shared = |this: &Self, wanted: Bundle| {
            let held = this.held.runs(0).flat_map(|(start, end)| start..end);
            let roomy = held.filter(|&register| u32::from(this.dwords[register as usize]).count_ones() * 4 < grf_bytes);
            roomy
                .filter(|&register| wanted.contains(this.generation, register))
                .flat_map(|register| (register * grf_bytes..(register + 1) * grf_bytes).step_by(bytes as usize))
                .find(|&offset| this.is_free(Holding::Bytes { offset, bytes }))
        };
        let offset = match shared(self, wanted) {
            Some(offset) => offset,
            None => match self.alloc_range(1, wanted) {
                Ok(register) => {
                    self.dwords[register as usize] = 0;
                    register * grf_bytes
                }
                Err(error) => shared(self, Bundle::ANY).ok_or(error)?,
            },
        };
        self.claim(Holding::Bytes { offset, bytes })?;
        Ok(Operand::grf(ty, offset).strided(0))
    }

    pub fn alloc_flag(&mut self, is_half: bool) -> Result<Flag> {
        let mut flags = (0..self.flag_count()).step_by(if is_half { 1 } else { 2 }).map(Flag);
        let Some(flag) = flags.find(|&flag| self.is_free(Holding::Flag { flag, is_half })) else {
            return Err(Error::OutOfRegisters(format!(
                "out of flag registers: {} has {}",
                self.generation.arch,
                self.flag_count() / 2
            )));
        };
        self.claim(Holding::Flag { flag, is_half })?;
        Ok(flag)
    }

    /// What is held already stays so.
    pub fn claim(&mut self, holding: Holding) -> Result<()> {
        self.assign(holding, true)
    }

    /// What is free already stays so.
    pub fn release(&mut self, holding: Holding) -> Result<()> {
        self.assign(holding, false)
    }

    /// Whether all of it exists and is free.
    pub fn is_free(&self, holding: Holding) -> bool {
        self.parts(holding).is_ok_and(|(flags, mut dwords)| {
            self.flags & flags == 0 && dwords.all(|(register, dwords)| self.dwords[register as usize] & dwords == 0)
        })
    }

    fn flag_count(&self) -> u8 {
        if self.generation.encoding >= Encoding::XeHpc { 8 } else { 4 }
    }

    /// Its flag subregisters, and its dwords in each register.
    fn parts(&self, holding: Holding) -> Result<(u8, impl Iterator<Item = (u32, u16)> + use<>)> {
        let per_register = u64::from(self.generation.grf_bytes / 4);
        let (flags, start, end) = match holding {
            Holding::Registers { first, count } => {
                (0, u64::from(first) * per_register, (u64::from(first) + u64::from(count)) * per_register)
            }
            Holding::Bytes { offset, bytes } => {
                (0, u64::from(offset / 4), (u64::from(offset) + u64::from(bytes)).div_ceil(4))
            }
            Holding::Flag { flag, .. } if flag.0 >= self.flag_count() => {
                invalid!("{} has no flag register f{}", self.generation.arch, flag.0 / 2)
            }
            Holding::Flag { flag, is_half } => (if is_half { 1 << flag.0 } else { 3 << (flag.0 & !1) }, 0, 0),
        };
        if end > u64::from(self.registers) * per_register {
            invalid!("r{} is past the last of the thread's {} registers", (end - 1) / per_register, self.registers);
        }
        let dwords = (start / per_register..end.div_ceil(per_register)).map(move |register| {
            let below = |dword: u64| (1u32 << dword.saturating_sub(register * per_register).min(per_register)) - 1;
            (register as u32, (below(end) & !below(start)) as u16)
        });
        Ok((flags, dwords))
    }

    fn assign(&mut self, holding: Holding, is_held: bool) -> Result<()> {
        let (flags, parts) = self.parts(holding)?;
        self.flags = if is_held { self.flags | flags } else { self.flags & !flags };
        for (register, dwords) in parts {
            let held = &mut self.dwords[register as usize];
            *held = if is_held { *held | dwords } else { *held & !dwords };
            self.held.assign(register, register + 1, *held != 0);
            if *held != 0 {
                self.ever_held.assign(register, register + 1, true);
            }
        }
        Ok(())
    }
}
