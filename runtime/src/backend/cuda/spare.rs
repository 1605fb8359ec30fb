//! Keeps the memory of dropped tensors for the next ones of their size, so that a repeated call
//! asks the driver for none.

use super::context::Context;
use super::order::{Lane, Uses};
use super::{driver, lock};
use crate::Result;
use rustc_hash::FxHashMap;
use std::collections::{BTreeMap, VecDeque};

/// Beyond the most bytes that were ever in use, at most as many again are held, and this much more.
const SLACK: usize = 1 << 20;
/// Nor is that excess more than the card's memory over this.
const LEAST_CARD_RATIO: usize = 8;
const MOST_BLOCKS: usize = 1 << 14;

/// An allocation, and the work that is queued on it.
#[derive(Default)]
pub struct Block {
    pub address: u64,
    pub len: usize,
    pub uses: Uses,
}

/// The requests that a block serves.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Purpose {
    /// Another stream would have to wait for its last use.
    pub home: Lane,
    pub len: usize,
    /// If set, it holds these bytes, and saves uploading them.
    pub contents: Option<Box<[u8]>>,
}

#[derive(Default)]
pub struct SpareBlocks {
    /// By the turn at which each was dropped.
    blocks: BTreeMap<u64, (Purpose, Block)>,
    turns: FxHashMap<Purpose, VecDeque<u64>>,
    last_turn: u64,
    bytes: usize,
    bytes_in_use: usize,
    peak_in_use: usize,
    card_bytes: usize,
}

impl SpareBlocks {
    pub fn new(card_bytes: usize) -> Self {
        Self { card_bytes, ..Self::default() }
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn note_allocated(&mut self, len: usize) {
        self.bytes_in_use += len;
        self.peak_in_use = self.peak_in_use.max(self.bytes_in_use);
    }

    pub fn note_freed(&mut self, len: usize) {
        self.bytes_in_use -= len;
    }

    pub fn keep(&mut self, purpose: Purpose, block: Block) {
        self.note_freed(block.len);
        (self.bytes, self.last_turn) = (self.bytes + block.len, self.last_turn + 1);
        self.turns.entry(purpose.clone()).or_default().push_back(self.last_turn);
        self.blocks.insert(self.last_turn, (purpose, block));
    }

    /// The block that was dropped last, which is the likeliest to be in the GPU's cache.
    pub fn take(&mut self, purpose: &Purpose) -> Option<Block> {
        let block = self.remove(purpose, VecDeque::pop_back)?;
        self.note_allocated(block.len);
        Some(block)
    }

    /// The oldest block, if too much would be held once `coming` more bytes are in use.
    pub fn take_excess(&mut self, coming: usize) -> Option<Block> {
        let in_use = self.bytes_in_use.saturating_add(coming);
        let peak = self.peak_in_use.max(in_use);
        let room =
            peak - in_use + peak.saturating_add(SLACK).min(self.card_bytes / LEAST_CARD_RATIO);
        (self.bytes > room || self.blocks.len() > MOST_BLOCKS).then(|| self.take_oldest())?
    }

    fn take_oldest(&mut self) -> Option<Block> {
        let purpose = self.blocks.first_key_value()?.1.0.clone();
        self.remove(&purpose, VecDeque::pop_front)
    }

    fn remove(
        &mut self,
        purpose: &Purpose,
        pick: fn(&mut VecDeque<u64>) -> Option<u64>,
    ) -> Option<Block> {
        let turns = self.turns.get_mut(purpose)?;
        let (_, block) = self.blocks.remove(&pick(turns)?)?;
        if turns.is_empty() {
            self.turns.remove(purpose);
        }
        self.bytes -= block.len;
        Some(block)
    }
}

impl Context {
    /// Hands a block back to the pool or the driver, after its last use.
    pub fn free(&self, home: Lane, block: Block) -> Result<()> {
        let mut streams = self.enter()?;
        block.uses.marks().into_iter().try_for_each(|mark| streams.follow(home, mark))?;
        // SAFETY: the block is ours, and the stream now follows its every use.
        unsafe { driver::free(self.pool, streams.stream(home), block.address) }
    }

    pub fn free_spare_blocks(&self, home: Lane) -> Result<()> {
        let mut spare = lock(&self.spare);
        spare.peak_in_use = spare.bytes_in_use;
        let blocks: Vec<_> = std::iter::from_fn(|| spare.take_oldest()).collect();
        drop(spare);
        blocks.into_iter().try_for_each(|block| self.free(home, block))
    }
}
