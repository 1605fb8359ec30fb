//! Brings a tile of a factor into shared memory, or into a thread's registers.

use super::{Block, Held, Window};
use crate::gpu::code::{Lanes, NodeKind};
use crate::gpu::cuda::dialect::type_name;
use crate::gpu::matrix::{COPY_BYTES, Factor, Product, Source, Staging, THREADS};
use crate::gpu::source::{Anchor, SourceWriter, Variable, all};

/// A factor's two tiles in shared memory.
pub struct Staged<'a> {
    pub product: &'a Product,
    pub factor: &'a Factor,
    /// Along its own side and along the sum, for the tile that is being filled.
    pub windows: [Window; 2],
    /// Where in shared memory they lie.
    pub start: String,
}

impl Staged<'_> {
    fn staging(&self) -> &Staging {
        self.factor.staging.as_ref().expect("it is staged")
    }

    /// The tile of this step.
    pub fn tile(&self, step: &str) -> String {
        let [own, depth] = self.windows.each_ref().map(|it| it.side.len);
        let (ty, is_turned) = (type_name(self.product.element), self.staging().is_turned);
        format!("tf::Tile<{ty}, {own}, {depth}, {is_turned}>({}, {step})", self.start)
    }

    /// The windows across memory and along it.
    fn in_memory(&self) -> [&Window; 2] {
        let [own, depth] = &self.windows;
        if self.staging().is_turned { [depth, own] } else { [own, depth] }
    }

    /// How many packs a thread moves, and the elements of one.
    fn packs(&self) -> [usize; 2] {
        let width = COPY_BYTES / self.product.element.size();
        let [outer, inner] = self.in_memory().map(|it| it.side.len);
        [(outer * inner / width).div_ceil(THREADS), width]
    }
}

/// One pack of a tile, as a thread is about to fill it.
struct Slot {
    anchor: Anchor,
    pointer: String,
    /// A tile's packs may not be a multiple of the threads.
    exists: Vec<String>,
}

impl<'a> SourceWriter<'a> {
    /// Has `write` write what a thread does for each of its packs; with a lane for each element, or else
    /// for just the first.
    fn each_pack(
        &mut self,
        (staged, step): (&Staged, &str),
        has_lanes: bool,
        write: impl FnOnce(&mut Self, Slot),
    ) {
        let ([outer, inner], [count, width]) = (staged.in_memory(), staged.packs());
        let across = inner.side.len / width;
        self.unrolled_loop(count, |writer| {
            let pack = format!("(threadIdx.x + r * {THREADS})");
            let (row, column) =
                (format!("{pack} / {across}"), format!("{pack} % {across} * {width}"));
            let mut anchor = Anchor::default();
            anchor.include(&writer.bind_side(outer, &row, Lanes::ONE), false);
            let binding = match has_lanes {
                true => {
                    writer.bind_side(inner, &format!("{column} + l"), Lanes { packs: 1, width })
                }
                false => writer.bind_side(inner, &column, Lanes::ONE),
            };
            anchor.include(&binding, has_lanes);
            let is_even = (outer.side.len * across).is_multiple_of(THREADS);
            let exists = Vec::from_iter((!is_even).then(|| format!("{row} < {}", outer.side.len)));
            let pointer = format!("{}.stored({row}, {column})", staged.tile(step));
            write(writer, Slot { anchor, pointer, exists });
        });
    }

    /// Starts to fill a tile. A computed factor's loads are given, for [`finish_tile`](Self::finish_tile).
    pub(super) fn start_tile(&mut self, staged: &Staged, step: &str) -> Held {
        let (load, masks) = match &staged.staging().source {
            Source::Copied(load, masks) => (*load, masks),
            Source::Computed(loads) => {
                let held: Held = loads.iter().map(|&id| self.hold(id, staged.packs())).collect();
                self.each_pack((staged, step), true, |writer, slot| {
                    let copy = |(id, array): &(_, Variable)| {
                        format!("{}[r][l] = {};", array.name, writer.value(*id).text())
                    };
                    let copies = held.iter().map(copy).collect();
                    writer.each_lane(slot.anchor.lanes(), copies);
                });
                return held;
            }
        };
        let NodeKind::Load(place) = &self.routine.nodes[load].kind else {
            unreachable!("only a load is copied")
        };
        self.each_pack((staged, step), false, |writer, slot| {
            let masks: Vec<_> = masks.iter().map(|&mask| writer.value(mask).text()).collect();
            let from = writer.locate(place, &writer.params[place.pointer].clone(), None);
            from.steps.into_iter().for_each(|step| writer.line(step));
            let live = all(&[slot.anchor.conditions(), masks, from.in_range].concat());
            let copy = format!("tf::start_copy({}, {}, {live});", slot.pointer, from.pointer);
            writer.line(writer.when(&slot.exists, &copy));
        });
        Vec::new()
    }

    /// Computes a tile from its loads, unless it is copied.
    pub(super) fn finish_tile(&mut self, staged: &Staged, step: &str, loads: &Held) {
        if let Source::Computed(_) = staged.staging().source {
            self.each_pack((staged, step), true, |writer, slot| {
                writer.recall(loads);
                let values = writer.factor(staged.factor, &slot.anchor);
                let put = format!("tf::put({}, {});", slot.pointer, values.name);
                writer.line(writer.when(&slot.exists, &put));
            });
        }
    }

    /// Declares a thread's part of a left factor, and gives its name.
    pub(super) fn declare_left(&mut self, block: &Block, product: &Product, len: usize) -> String {
        let (name, ty) = (self.names.fresh("left"), type_name(product.element));
        self.line(format!("tf::Left<{ty}, {}, {len}> {name};", block.plan.rows_of_thread()));
        name
    }

    /// The same, computed by the thread itself.
    pub(super) fn compute_left(
        &mut self,
        block: &Block<'a>,
        product: &Product,
        (depth, held): (&Window, &Held),
    ) -> String {
        let left = self.declare_left(block, product, depth.side.len);
        self.each_row(block, Some(depth), held, |writer, anchor| {
            let values = writer.factor(&product.factors[0], &anchor);
            writer.line(format!("{left}.set(r, {});", values.name));
        });
        left
    }

    /// A factor's lanes, with zeros beyond the ends of its sides.
    fn factor(&mut self, factor: &Factor, anchor: &Anchor) -> Variable {
        let mut value = self.value(factor.node).text();
        if !factor.conditions.is_empty() {
            let holds: Vec<_> = factor.conditions.iter().map(|&id| self.value(id).text()).collect();
            // Adding 0 makes its own zeros positive.
            value = format!("({} ? {value} + 0.0f : -0.0f)", all(&holds));
        }
        let value = format!("{} ? {value} : 0.0f", all(&anchor.conditions()));
        let dtype = self.routine.nodes[factor.node].dtype;
        self.define(dtype, "factor", anchor.lanes(), Vec::new(), &value)
    }
}
