//! Writes a kernel of [`Matrices`]: its grid's loop, its tiles of registers, and its sinks.
//!
//! Only the products and the merges within a row are written here. All else is the ordinary source of
//! a node, in a loop `r` over a thread's rows, with a lane for each of its columns.

mod stage;
mod sweep;

use super::dialect::type_name;
use crate::gpu::code::{EntryPoint, Lanes, Sink, Walk};
use crate::gpu::matrix::{Matrices, Side};
use crate::gpu::source::{Anchor, Binding, SourceWriter, Variable};
use crate::kernel::NodeId;
use std::rc::Rc;

/// A tile of a side.
#[derive(Clone)]
struct Window {
    side: Side,
    start: String,
}

/// Nodes whose values are in arrays, in which `r` is the first subscript.
type Held = Vec<(NodeId, Variable)>;

/// What all parts of a kernel share.
struct Block<'a> {
    plan: &'a Matrices,
    rows: Window,
    /// The row passes' results.
    of_rows: Held,
    /// The name of its shared memory.
    shared: String,
}

impl<'a> SourceWriter<'a> {
    /// The lines of the function's body.
    pub(super) fn matrix_statements(&mut self, plan: &'a Matrices) -> Vec<String> {
        let EntryPoint { grid, sinks, .. } = self.routine;
        let [shared, first, tile] = ["shared", "first", "tile"].map(|wish| self.names.fresh(wish));
        self.team = "tf::Quad()".into();
        let mut count = self.params[grid.count].clone();
        self.line(format!("Index {tile} = {first};"));
        let mut window = |writer: &mut Self, side: Side, wish| {
            let tiles = format!("(({} + {}) / {})", writer.count(side), side.len - 1, side.len);
            count += &format!(" * {tiles}");
            let start = writer.index(wish, &format!("{tile} % {tiles} * {}", side.len));
            writer.line(format!("{tile} /= {tiles};"));
            Window { side, start }
        };
        let columns = plan.columns.filter(|_| !plan.takes_all_columns);
        let columns = columns.map(|side| window(self, side, "first_column"));
        let rows = window(self, plan.rows, "first_row");
        if !grid.digits.is_empty() {
            let spans = self.spans(grid);
            let batch = self.walk_binding(grid, &spans, (&tile, ""), true);
            self.bind(batch);
        }

        let mut block = Block { plan, rows, of_rows: Vec::new(), shared: shared.clone() };
        for sweep in &plan.row_passes {
            let results = self.row_pass(&block, sweep);
            block.of_rows.extend(results);
        }
        let varies = |sink: &&Sink| plan.columns.is_some_and(|it| sink.axes.covers(it.axes));
        let (of_points, of_rows): (Vec<_>, Vec<_>) = sinks.iter().partition(varies);
        match plan.columns.filter(|_| plan.takes_all_columns) {
            Some(side) => {
                let start = self.names.fresh("first_column");
                let head = self.loop_head(&start, ["0", &self.count(side), &side.len.to_string()]);
                self.open();
                self.store_points(&block, &Window { side, start }, &of_points);
                self.close_loop(&head, 1);
            }
            None => columns.iter().for_each(|it| self.store_points(&block, it, &of_points)),
        }
        if !of_rows.is_empty() {
            self.each_row(&block, None, &[], |writer, mut anchor| {
                anchor.live.push("threadIdx.x % 4 == 0".into());
                writer.store_all(&of_rows, &anchor, Some("__syncwarp();"));
            });
        }

        let round = std::mem::take(&mut self.scopes[0]);
        self.line(format!("__shared__ __align__(16) tf::u8 {shared}[{}];", plan.shared_bytes()));
        self.line("#pragma unroll 1");
        self.block(&self.loop_head(&first, ["blockIdx.x", &count, "gridDim.x"]), round);
        std::mem::take(&mut self.scopes[0])
    }

    fn store_points(&mut self, block: &Block<'a>, columns: &Window, sinks: &[&'a Sink]) {
        let sweeps = block.plan.products.iter();
        let held: Held = sweeps.flat_map(|it| self.products(block, it, columns, 0)).collect();
        self.each_row(block, Some(columns), &held, |writer, anchor| {
            writer.store_all(sinks, &anchor, None);
        });
    }

    /// All values are computed before any is stored, as a sink may be an operand.
    fn store_all(&mut self, sinks: &[&'a Sink], anchor: &Anchor, barrier: Option<&str>) {
        let stores: Vec<_> = sinks.iter().map(|sink| self.prepare(sink, anchor.clone())).collect();
        barrier.into_iter().for_each(|barrier| self.line(barrier));
        stores.into_iter().for_each(|store| self.store(store));
    }

    /// The number of points along a side.
    fn count(&self, side: Side) -> String {
        self.params[self.routine.walks[side.walk].count].clone()
    }

    /// Binds a window's axes to the point that lies `offset` on; with lanes, for each lane `l`.
    fn bind_side(&mut self, window: &Window, offset: &str, lanes: Lanes) -> Rc<Binding> {
        let walk = Walk {
            lanes: Lanes { packs: lanes.count(), width: 1 },
            ..self.routine.walks[window.side.walk].clone()
        };
        let (spans, counter) = (self.spans(&walk), format!("{} + {offset}", window.start));
        let mut binding = self.walk_binding(&walk, &spans, (&counter, ""), false);
        binding.lanes =
            binding.lanes.map(|single| if window.side.has_packs { lanes } else { single });
        self.bind(binding)
    }

    /// Has `write` write the body of an unrolled loop `r`. What it binds does not last.
    fn unrolled_loop(&mut self, count: usize, write: impl FnOnce(&mut Self)) {
        self.at_depth(self.depth(), |writer| {
            writer.open();
            write(writer);
            let lines = writer.scopes.pop().expect("a scope is open");
            writer.block(&format!("TF_EACH(r, {count})"), lines);
        });
    }

    /// Has `write` write what a thread does for each of its rows, at the anchor of all its points there.
    fn each_row(
        &mut self,
        block: &Block<'a>,
        columns: Option<&Window>,
        held: &[(NodeId, Variable)],
        write: impl FnOnce(&mut Self, Anchor),
    ) {
        self.at_depth(self.depth(), |writer| {
            let mut anchor = Anchor::default();
            if let Some(columns) = columns {
                let lanes = Lanes { packs: columns.side.len / 8, width: 2 };
                anchor.include(&writer.bind_side(columns, "tf::column(l)", lanes), true);
            }
            let count = block.plan.rows_of_thread();
            writer.unrolled_loop(count, |writer| {
                let offset = format!("tf::row<{count}>(r)");
                anchor.include(&writer.bind_side(&block.rows, &offset, Lanes::ONE), false);
                writer.recall(block.of_rows.iter().chain(held));
                write(writer, anchor);
            });
        });
    }

    fn recall<'b>(&mut self, held: impl IntoIterator<Item = &'b (NodeId, Variable)>) {
        for (id, Variable { name, laned }) in held {
            self.remember(*id, Variable { name: format!("{name}[r]"), laned: *laned });
        }
    }

    /// Declares an array for a node, with lanes in each of some rows.
    fn hold(&mut self, id: NodeId, [rows, lanes]: [usize; 2]) -> (NodeId, Variable) {
        let name = self.names.fresh(&format!("{} tile", self.word_for(id)));
        self.line(format!("{} {name}[{rows}][{lanes}];", type_name(self.routine.nodes[id].dtype)));
        (id, Variable { name, laned: true })
    }
}
