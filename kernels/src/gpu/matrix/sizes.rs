//! Chooses the largest tiles that shared memory and the registers have room for.

use super::{Matrices, Side, Source, Sweep, THREADS, UNIT};
use crate::kernel::Nest;

/// What a block may declare.
const SHARED_BYTES: usize = 48 << 10;
/// Of a thread's 255, those for tiles. The rest go to addresses and to the formula.
const REGISTERS: usize = 168;
/// The rows and columns of a block, from the best. Each warp reads all of a right factor's tile, so
/// it needs two bands of rows to keep the tensor cores busy.
const TILES: [[usize; 2]; 4] = [[128, 128], [64, 128], [64, 64], [64, 32]];
/// With fewer blocks than this, lower ones fill the machine better.
const MANY_BLOCKS: usize = 128;
const SWEEP_LENGTHS: [usize; 3] = [64, 32, UNIT];

impl Side {
    fn fit(&mut self, nest: &Nest, most: usize) {
        self.len = self.axes.points(&nest.sizes).min(most).next_multiple_of(UNIT);
    }

    fn tiles(&self, sizes: &[usize]) -> usize {
        self.axes.points(sizes).div_ceil(self.len)
    }
}

impl Matrices {
    /// Gives each side its length; none if even the smallest are too large.
    pub(super) fn choose_lengths(&mut self, nest: &Nest, batches: usize) -> Option<()> {
        let is_flat =
            self.row_passes.is_empty() && self.products.iter().all(|it| it.inner.is_empty());
        let fits = |&[rows, columns]: &[usize; 2]| {
            self.rows.len = rows;
            self.columns.iter_mut().for_each(|side| side.fit(nest, columns));
            let is_tall = rows > TILES[1][0];
            let has_work = self.rows.axes.points(&nest.sizes) >= rows
                && self.blocks(&nest.sizes, batches) >= MANY_BLOCKS;
            let sides = [Some(self.rows), self.columns];
            let held: usize = self.products.iter().map(|it| it.results(nest, sides)).sum();
            (!is_tall || is_flat && has_work)
                && self.row_passes.iter_mut().all(|it| it.fit(nest, sides, REGISTERS))
                && self
                    .products
                    .iter_mut()
                    .all(|it| it.fit(nest, sides, REGISTERS.saturating_sub(held)))
        };
        TILES.iter().any(fits).then_some(())
    }

    /// The number of blocks that have work.
    pub fn blocks(&self, sizes: &[usize], batches: usize) -> usize {
        let across = self.columns.filter(|_| !self.takes_all_columns);
        batches.saturating_mul(self.rows.tiles(sizes) * across.map_or(1, |side| side.tiles(sizes)))
    }

    pub fn shared_bytes(&self) -> usize {
        let sweeps = self.row_passes.iter().chain(&self.products);
        sweeps.map(|it| it.shared_bytes([Some(self.rows), self.columns])).max().unwrap_or(0)
    }
}

/// A thread's registers for a tile of elements of this size.
fn registers(sides: [Option<Side>; 2], size: usize) -> usize {
    sides.iter().flatten().map(|side| side.len).product::<usize>() * size / 4 / THREADS
}

impl Sweep {
    /// Gives its sides their lengths, if it can make do with so many registers beside its results.
    fn fit(&mut self, nest: &Nest, sides: [Option<Side>; 2], room: usize) -> bool {
        let choices = [true, false].into_iter().flat_map(|it| SWEEP_LENGTHS.map(|len| (it, len)));
        choices.into_iter().any(|(is_resident, len)| {
            self.side.fit(nest, len);
            self.inner.iter_mut().for_each(|inner| inner.fit_inside(nest, is_resident));
            self.shared_bytes(sides) <= SHARED_BYTES && self.registers(nest, sides) <= room
        })
    }

    fn fit_inside(&mut self, nest: &Nest, may_reside: bool) {
        self.is_resident = may_reside && self.inner.is_empty();
        self.side.fit(nest, if self.is_resident { SHARED_BYTES } else { UNIT });
        self.inner.iter_mut().for_each(|inner| inner.fit_inside(nest, false));
    }

    /// Two of each tile, so that one fills while the other is read, and those of an inner sweep.
    fn shared_bytes(&self, sides: [Option<Side>; 2]) -> usize {
        let own = self.staged(sides).into_iter().map(|it| 2 * it.0.tile_bytes(it.1, it.2));
        let inner = self.inner.iter().filter(|inner| !inner.is_resident);
        let inner = inner.map(|inner| inner.shared_bytes([sides[0], Some(self.side)]));
        own.sum::<usize>() + inner.max().unwrap_or(0)
    }

    fn results(&self, nest: &Nest, sides: [Option<Side>; 2]) -> usize {
        self.products.iter().map(|it| registers(sides, nest.nodes[it.node].dtype.size())).sum()
    }

    /// About how many registers it needs beside its results.
    fn registers(&self, nest: &Nest, sides: [Option<Side>; 2]) -> usize {
        let across = [sides[0], Some(self.side)];
        let lefts: usize =
            self.products.iter().map(|it| registers(across, it.element.size())).sum();
        let loads = self.staged(sides).into_iter().map(|(product, factor, sides)| {
            match factor.staging.as_ref().map(|it| &it.source) {
                // Each element of a computed factor also has an address.
                Some(Source::Computed(loads)) if !self.is_resident => {
                    (loads.len() + 1) * registers(sides.map(Some), product.element.compute().size())
                }
                _ => 0,
            }
        });
        let inner =
            self.inner.iter().map(|it| it.results(nest, across) + it.registers(nest, across));
        lefts + loads.sum::<usize>() + inner.sum::<usize>()
    }
}
