//! The choices that turn a problem into a kernel, and their text form.

use crate::error::{Error, Result, invalid};
use crate::ir::Access;
use std::{fmt, str::FromStr};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum MainLoop {
    /// Each subgroup loads its own operands into registers.
    Direct,
    /// The subgroups load a work-group's operands together, and pass them round in shared local memory. Xe only.
    Slm,
    /// One subgroup feeds shared memory, from which the others multiply. Hopper only.
    Tma,
    /// A few rows times integer weights, which each subgroup reads once and unpacks in registers. Hopper only.
    Stream,
    /// As [`Self::Tma`], but fed by asynchronous copies, which need no tensor maps. Hopper only.
    Async,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Strategy {
    pub main_loop: MainLoop,
    /// The m × n part of C that a subgroup computes, and its step along k.
    pub tile: [u32; 3],
    /// Computing subgroups in a work-group, along m and n.
    pub group: [u32; 2],
    /// Subgroups along k in a work-group. Each sums a part of k, and they meet in shared memory.
    pub slices: u32,
    /// k steps whose operands are loaded ahead. With 0, a step loads its own.
    pub stages: u32,
    /// k steps, beyond those, that the work-group prefetches into the cache.
    pub prefetch: u32,
    /// Per Xe thread, or per Hopper lane.
    pub registers: u32,
    /// Work-groups walk C in bands this many tiles thick, so that those which run together share cached operands.
    pub band: u32,
    /// If not 0, at most this many work-groups are launched, and each computes tile after tile.
    pub persistent: u32,
    /// Tiles that do not fill a round of the persistent work-groups are cut into this many pieces of k, which all the
    /// groups share. They meet in the workspace.
    pub split: u32,
    /// For A, B and C.
    pub access: [Access; 3],
}

/// Each has its own part of the workspace.
const MAX_SPLIT_GROUPS: u32 = 4096;

const MAIN_LOOPS: [(MainLoop, &str); 5] = [
    (MainLoop::Direct, "direct"),
    (MainLoop::Slm, "slm"),
    (MainLoop::Tma, "tma"),
    (MainLoop::Stream, "stream"),
    (MainLoop::Async, "async"),
];
const ACCESSES: [(Access, &str); 4] = [
    (Access::Block, "block"),
    (Access::Dword, "dword"),
    (Access::Element, "element"),
    (Access::Unaligned, "unaligned"),
];

impl Strategy {
    /// The plainest around a tile: what the text form gives to the fields that it leaves out.
    pub const fn new(main_loop: MainLoop, tile: [u32; 3]) -> Self {
        Self {
            main_loop,
            tile,
            group: [1, 1],
            slices: 1,
            stages: 0,
            prefetch: 0,
            registers: 128,
            band: 1,
            persistent: 0,
            split: 1,
            access: [Access::Element; 3],
        }
    }

    /// In a work-group, not counting those that only move data.
    pub fn computing_subgroups(&self) -> u32 {
        self.group[0] * self.group[1] * self.slices
    }

    /// The m × n part of C that a work-group computes.
    pub fn group_tile(&self) -> [u32; 2] {
        [self.tile[0] * self.group[0], self.tile[1] * self.group[1]]
    }

    pub(super) fn transposed(self) -> Self {
        let Self { tile: [m, n, k], group: [group_m, group_n], access: [a, b, c], .. } = self;
        Self { tile: [n, m, k], group: [group_n, group_m], access: [b, a, c], ..self }
    }

    /// The limits that hold on every target. They bound the work of generating a kernel.
    pub(super) fn check_limits(&self) -> Result<()> {
        let limits: [(&str, &[u32], _); 7] = [
            ("tile", &self.tile, 1..=256),
            ("group", &[self.group[0], self.group[1], self.slices], 1..=64),
            ("stages", &[self.stages], 0..=16),
            ("prefetch", &[self.prefetch], 0..=16),
            ("band", &[self.band], 1..=64),
            ("persistent", &[self.persistent], 0..=1 << 16),
            ("split", &[self.split], 1..=256),
        ];
        for (name, values, range) in limits {
            if !values.iter().all(|value| range.contains(value)) {
                invalid!("strategy '{self}': {name} must be from {} to {}", range.start(), range.end());
            }
        }
        if self.split > 1 && !(1..=MAX_SPLIT_GROUPS).contains(&self.persistent) {
            invalid!("strategy '{self}': split needs persistent, from 1 to {MAX_SPLIT_GROUPS}");
        }
        Ok(())
    }
}

/// For example `direct tile=32x64x32 group=8x4 stages=1 prefetch=3 registers=256 band=4 access=block/block/block`.
impl fmt::Display for Strategy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { tile: [m, n, k], group: [group_m, group_n], stages, prefetch, registers, band, .. } = self;
        let main_loop = MAIN_LOOPS[self.main_loop as usize].1;
        write!(f, "{main_loop} tile={m}x{n}x{k} group={group_m}x{group_n}")?;
        if self.slices > 1 {
            write!(f, "x{}", self.slices)?;
        }
        write!(f, " stages={stages} prefetch={prefetch} registers={registers} band={band} ")?;
        if self.persistent > 0 {
            write!(f, "persistent={} ", self.persistent)?;
        }
        if self.split > 1 {
            write!(f, "split={} ", self.split)?;
        }
        let [a, b, c] = self.access.map(|access| ACCESSES[access as usize].1);
        write!(f, "access={a}/{b}/{c}")
    }
}

/// Fields may come in any order, and all but `tile` may be left out.
impl FromStr for Strategy {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut words = text.split_whitespace();
        let Some(main_loop) = words.next().and_then(|word| named(&MAIN_LOOPS, word)) else {
            invalid!("strategy '{text}' must start with 'direct', 'slm', 'tma', 'async' or 'stream'");
        };
        let mut strategy = Self::new(main_loop, [0; 3]);
        for word in words {
            if strategy.set(word).is_none() {
                invalid!(
                    "strategy '{text}': '{word}' is not one of tile=MxNxK, group=MxN[xK], stages=N, prefetch=N, \
                     registers=N, band=N, persistent=N, split=N, or access=A/B/C with each block, dword, unaligned or element"
                );
            }
        }
        strategy.check_limits()?;
        Ok(strategy)
    }
}

impl Strategy {
    fn set(&mut self, field: &str) -> Option<()> {
        let (key, value) = field.split_once('=')?;
        let number = |text: &str| text.parse().ok();
        match key {
            "tile" => self.tile = list(value, 'x', number)?,
            "group" => {
                let [m, n, k] =
                    list(value, 'x', number).or_else(|| list(value, 'x', number).map(|[m, n]| [m, n, 1]))?;
                (self.group, self.slices) = ([m, n], k);
            }
            "stages" => self.stages = number(value)?,
            "prefetch" => self.prefetch = number(value)?,
            "registers" => self.registers = number(value)?,
            "band" => self.band = number(value)?,
            "persistent" => self.persistent = number(value)?,
            "split" => self.split = number(value)?,
            "access" => self.access = list(value, '/', |word| named(&ACCESSES, word))?,
            _ => return None,
        }
        Some(())
    }
}

fn named<T: Copy>(table: &[(T, &str)], word: &str) -> Option<T> {
    table.iter().find(|row| row.1 == word).map(|row| row.0)
}

fn list<T, const N: usize>(text: &str, separator: char, parse: impl Fn(&str) -> Option<T>) -> Option<[T; N]> {
    text.split(separator).map(parse).collect::<Option<Vec<T>>>()?.try_into().ok()
}
