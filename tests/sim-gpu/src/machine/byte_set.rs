//! A set of the bytes of an allocation, one bit each.

use std::ops::Range;

#[derive(Default)]
pub struct ByteSet {
    /// Zeroed by the allocator, so that a huge set costs only the pages that are used.
    words: Vec<u64>,
    /// No word outside this range has a bit set.
    used: Range<usize>,
}

impl ByteSet {
    pub fn new(bytes: usize) -> Self {
        let words = bytes.div_ceil(64);
        ByteSet { words: vec![0; words], used: words..0 }
    }

    #[inline]
    pub fn insert(&mut self, bytes: Range<usize>) {
        self.used =
            self.used.start.min(bytes.start / 64)..self.used.end.max(bytes.end.div_ceil(64));
        masks(bytes).for_each(|(word, mask)| self.words[word] |= mask);
    }

    pub fn remove(&mut self, bytes: Range<usize>) {
        masks(bytes).for_each(|(word, mask)| self.words[word] &= !mask);
    }

    #[inline]
    pub fn has_all(&self, bytes: Range<usize>) -> bool {
        masks(bytes).all(|(word, mask)| self.words[word] & mask == mask)
    }

    #[inline]
    pub fn has_any(&self, bytes: Range<usize>) -> bool {
        !self.is_fresh() && masks(bytes).any(|(word, mask)| self.words[word] & mask != 0)
    }

    /// Whether it has never had a member.
    pub fn is_fresh(&self) -> bool {
        self.used.is_empty()
    }

    /// The members within `bytes`, as the fewest ranges, in order.
    pub fn ranges_within(&self, bytes: Range<usize>) -> Vec<Range<usize>> {
        let mut ranges: Vec<Range<usize>> = Vec::new();
        for (word, mask) in
            masks(bytes.start.max(self.used.start * 64)..bytes.end.min(self.used.end * 64))
        {
            let mut bits = self.words[word] & mask;
            while bits != 0 {
                let first = bits.trailing_zeros();
                let end = first + (bits >> first).trailing_ones();
                bits &= u64::MAX.unbounded_shl(end);
                let run = word * 64 + first as usize..word * 64 + end as usize;
                match ranges.last_mut() {
                    Some(last) if last.end == run.start => last.end = run.end,
                    _ => ranges.push(run),
                }
            }
        }
        ranges
    }

    /// How many 32-byte sectors have a member.
    pub fn sectors(&self) -> u64 {
        let halves = |word: u64| u64::from(word as u32 != 0) + u64::from(word >> 32 != 0);
        self.used.clone().map(|index| halves(self.words[index])).sum()
    }
}

/// The words that a range of bytes falls in, each with the bits that it covers.
#[inline]
fn masks(Range { start, end }: Range<usize>) -> impl Iterator<Item = (usize, u64)> {
    (start / 64..end.div_ceil(64)).map(move |word| {
        let below = u64::MAX << start.saturating_sub(word * 64);
        (word, below & u64::MAX >> ((word + 1) * 64).saturating_sub(end))
    })
}
