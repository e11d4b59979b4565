//! Dependencies on instructions that finish out of order, which are waited for by token.

use super::uses::{Summary, Uses};
use crate::xe::isa::ArfSet;
use std::ops::Range;

const TOKENS: usize = 32;
/// Words of 64 bits, a bit for each general register.
const REGISTER_WORDS: usize = 8;
/// The word after them has the architecture registers.
const ARCHITECTURAL: usize = REGISTER_WORDS;
/// Where a token's words for what it writes, and for what it reads, begin.
const WRITES: usize = 0;
const READS: usize = REGISTER_WORDS + 1;
/// The word with its [`Traits`].
const TRAITS: usize = 2 * READS;
const WORDS: usize = TRAITS + 1;

bitflags::bitflags! {
    /// What kind of instruction holds a token.
    #[derive(Clone, Copy)]
    pub(super) struct Traits: u64 {
        const SEND = 1;
        const LOAD = 1 << 1;
        const SLM_LOAD = 1 << 2;
        const FENCE = 1 << 3;
        const AUTOMATIC = 1 << 4;
    }
}

/// Masks of tokens.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct TokenWaits {
    /// Their holders must have finished.
    pub written: u32,
    /// Their holders must have read their sources.
    pub read: u32,
}

/// The tokens that may be outstanding at a point of the program, and what their holders may still touch.
pub(super) struct Pending {
    /// For each word, the tokens that have bits in it.
    holders: [u32; WORDS],
    bits: [[u64; TOKENS]; WORDS],
    /// At least the union of each word's bits, which spares most searches.
    unions: [u64; WORDS],
    /// Covers at least all the registers.
    summary: Summary,
    grf_shift: u32,
}

/// The words of a [`Pending`] that are not empty: index, token and bits.
pub(super) type Snapshot = Vec<(u8, u8, u64)>;

fn members(mut mask: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let member = (mask != 0).then(|| mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        member
    })
}

/// The words and bits of the registers that hold these bytes. What is past the file is the legality check's to report.
#[inline]
fn words(bytes: &Range<u32>, grf_shift: u32, mut visit: impl FnMut(usize, u64)) {
    if bytes.is_empty() {
        return;
    }
    let (first, last) = (bytes.start >> grf_shift, ((bytes.end - 1) >> grf_shift).min(64 * REGISTER_WORDS as u32 - 1));
    let mut bits = u64::MAX << (first % 64);
    for word in first / 64..last / 64 + 1 {
        visit(word as usize, if word == last / 64 { bits & u64::MAX >> (63 - last % 64) } else { bits });
        bits = u64::MAX;
    }
}

impl Pending {
    pub fn new(grf_shift: u32) -> Self {
        Self {
            holders: [0; WORDS],
            bits: [[0; TOKENS]; WORDS],
            unions: [0; WORDS],
            summary: Summary::default(),
            grf_shift,
        }
    }

    pub fn unfinished(&self) -> u32 {
        self.holders[TRAITS]
    }

    #[inline]
    fn holders_of(&mut self, word: usize, bits: u64) -> u32 {
        if self.unions[word] & bits == 0 {
            return 0;
        }
        let (mut found, mut union) = (0, 0);
        for token in members(self.holders[word]) {
            union |= self.bits[word][token];
            found |= u32::from(self.bits[word][token] & bits != 0) << token;
        }
        if union != self.unions[word] {
            self.unions[word] = union;
            self.summarize();
        }
        found
    }

    pub fn with_traits(&mut self, traits: Traits) -> u32 {
        self.holders_of(TRAITS, traits.bits())
    }

    #[inline(always)]
    pub fn find(&mut self, uses: &Uses, waits: &mut TokenWaits) {
        if uses.summary.may_depend_on(self.summary) {
            self.search(uses, waits);
        }
    }

    fn summarize(&mut self) {
        let fold = |first: usize| {
            let general = self.unions[first..][..REGISTER_WORDS].iter().fold(0, |all, union| all | union);
            general | u64::from(self.unions[first + ARCHITECTURAL] != 0)
        };
        self.summary = Summary { writes: fold(WRITES), reads: fold(READS) };
    }

    fn search(&mut self, uses: &Uses, waits: &mut TokenWaits) {
        let shift = self.grf_shift;
        for bytes in &uses.read {
            words(bytes, shift, |word, bits| waits.written |= self.holders_of(WRITES + word, bits));
        }
        words(&uses.written, shift, |word, bits| {
            waits.written |= self.holders_of(WRITES + word, bits);
            waits.read |= self.holders_of(READS + word, bits);
        });
        let (reads, writes) = (u64::from(uses.architectural.reads.bits()), u64::from(uses.architectural.writes.bits()));
        waits.written |= self.holders_of(WRITES + ARCHITECTURAL, reads | writes);
        waits.read |= self.holders_of(READS + ARCHITECTURAL, writes);
    }

    #[inline]
    pub fn waited(&mut self, waits: TokenWaits) {
        if waits.written | waits.read != 0 {
            self.holders.iter_mut().for_each(|holders| *holders &= !waits.written);
            self.holders[READS..TRAITS].iter_mut().for_each(|holders| *holders &= !waits.read);
            self.unions
                .iter_mut()
                .zip(self.holders)
                .for_each(|(union, holders)| *union &= u64::from(holders != 0).wrapping_neg());
            self.summarize();
        }
    }

    #[inline]
    fn add(&mut self, word: usize, token: usize, bits: u64) {
        let kept = if self.holders[word] >> token & 1 != 0 { self.bits[word][token] } else { 0 };
        self.bits[word][token] = kept | bits;
        self.holders[word] |= 1 << token;
        self.unions[word] |= bits;
    }

    /// Adds to what a token stands for.
    pub fn issue(&mut self, token: u8, uses: &Uses, traits: Traits) {
        let (token, shift) = (usize::from(token) % TOKENS, self.grf_shift);
        self.add(TRAITS, token, traits.bits());
        self.summary.add(uses.summary);
        words(&uses.written, shift, |word, bits| self.add(WRITES + word, token, bits));
        for bytes in &uses.read {
            words(bytes, shift, |word, bits| self.add(READS + word, token, bits));
        }
        // A predicate is read as the instruction starts.
        for (first, set) in [(WRITES, uses.architectural.writes), (READS, uses.architectural.reads - ArfSet::FLAGS)] {
            if !set.is_empty() {
                self.add(first + ARCHITECTURAL, token, set.bits().into());
            }
        }
    }

    pub fn save(&self, snapshot: &mut Snapshot) {
        for (word, &holders) in self.holders.iter().enumerate() {
            snapshot.extend(members(holders).map(|token| (word as u8, token as u8, self.bits[word][token])));
        }
    }

    pub fn merge(&mut self, snapshot: &Snapshot) {
        snapshot.iter().for_each(|&(word, token, bits)| self.add(word.into(), token.into(), bits));
        self.summarize();
    }

    /// The tokens that stand for more than they do in one saved state.
    pub fn beyond(&self, snapshot: &Snapshot) -> u32 {
        let mut uncovered = self.holders;
        for &(word, token, bits) in snapshot {
            if self.bits[usize::from(word)][usize::from(token)] & !bits == 0 {
                uncovered[usize::from(word)] &= !(1 << token);
            }
        }
        uncovered.into_iter().fold(0, |all, tokens| all | tokens)
    }
}
