//! A set of registers, or of other small numbers, and the search for runs in it.

const WORDS: usize = 8;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct RegisterSet([u64; WORDS]);

impl RegisterSet {
    pub const CAPACITY: u32 = 64 * WORDS as u32;

    pub fn range(start: u32, end: u32) -> Self {
        let mut set = Self::default();
        set.assign(start, end, true);
        set
    }

    /// Adds or removes the numbers from `start` up to `end`.
    #[inline]
    pub fn assign(&mut self, mut start: u32, end: u32, is_member: bool) {
        let end = end.min(Self::CAPACITY);
        while start < end {
            let count = (end - start).min(64 - start % 64);
            let (word, bits) = (&mut self.0[start as usize / 64], u64::MAX >> (64 - count) << (start % 64));
            *word = if is_member { *word | bits } else { *word & !bits };
            start += count;
        }
    }

    #[inline]
    pub fn contains(&self, number: u32) -> bool {
        self.0.get(number as usize / 64).is_some_and(|word| word >> (number % 64) & 1 != 0)
    }

    pub fn without(mut self, other: &Self) -> Self {
        self.0.iter_mut().zip(other.0).for_each(|(word, other)| *word &= !other);
        self
    }

    pub fn count(&self) -> u32 {
        self.0.iter().map(|word| word.count_ones()).sum()
    }

    /// The first number from `from` on that is a member, or that is not. It is the capacity if there is none.
    fn next(&self, mut from: u32, is_member: bool) -> u32 {
        while let Some(&word) = self.0.get(from as usize / 64) {
            let ahead = if is_member { word } else { !word } >> (from % 64);
            if ahead != 0 {
                return from + ahead.trailing_zeros();
            }
            from = (from | 63) + 1;
        }
        Self::CAPACITY
    }

    /// Where each run of members from `from` on starts and ends.
    pub fn runs(&self, mut from: u32) -> impl Iterator<Item = (u32, u32)> {
        std::iter::from_fn(move || {
            let start = self.next(from, true);
            from = self.next(start, false);
            (start < from).then_some((start, from))
        })
    }

    /// The first of the lowest `length` members in a row, from `from` on.
    pub fn lowest_run(&self, from: u32, length: u32) -> Option<u32> {
        self.runs(from).find(|&(start, end)| end - start >= length).map(|(start, _)| start)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_are_found_across_words() {
        let mut free = RegisterSet::range(3, 512);
        free.assign(10, 50, false);
        assert_eq!(
            [1, 7, 8, 462, 463].map(|length| free.lowest_run(0, length)),
            [Some(3), Some(3), Some(50), Some(50), None]
        );
        assert_eq!((free.lowest_run(5, 7), free.count()), (Some(50), 469));
    }
}
