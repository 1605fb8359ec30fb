//! Tiles: a block's points, and the operands that it passes through shared memory.

use super::names::axis_name;
use super::scope::{Anchor, Binding, BindingId, Coordinate, SourceWriter, Variable};
use super::walk::Bounds;
use crate::gpu::code::{BLOCK, Lanes, LaunchKind, NodeKind, Place};
use crate::kernel::{Axis, NodeId};

/// The length of a strip of [`LaunchKind::Product`], which gives each thread one pack of it.
const PRODUCT_STRIP: usize = 16;

/// A tile's extent along one axis.
#[derive(Clone)]
struct TileSide {
    axis: Axis,
    start: String,
    /// Where the axis ends, which may be inside the tile.
    end: String,
    len: usize,
}

/// The part of a reduction's axis whose operands are in shared memory.
pub struct Strip {
    side: TileSide,
    /// The scope that fills it.
    depth: usize,
    /// The loop that runs along it.
    pub reader: BindingId,
}

impl SourceWriter<'_> {
    /// The sides of the block's tile.
    fn sides(&self) -> Vec<TileSide> {
        let (lens, corners) = (self.routine.kind.tile(), &self.corner.coordinates);
        let side = |(corner, &len): (&Coordinate, _)| TileSide {
            axis: corner.axis,
            start: corner.text.clone(),
            end: self.params[corner.axis].clone(),
            len,
        };
        corners[corners.len() - lens.len()..].iter().zip(lens).map(side).collect()
    }

    /// Deals the block's tile to its threads.
    pub fn enter_tile(&mut self) -> Binding {
        Binding { of_grid: true, ..self.tile_binding(&self.sides()) }
    }

    /// Deals one or two sides to the block's threads, with packs along the last.
    fn tile_binding(&mut self, sides: &[TileSide]) -> Binding {
        let count = sides.iter().map(|side| side.len).product::<usize>() / BLOCK;
        let width = count.min(4);
        let lanes = Lanes { packs: count / width, width };
        let across = sides[sides.len() - 1].len / width;
        let mut binding = self.binding();
        let (mut steps, mut limits) = (Vec::new(), Vec::new());
        for (at, TileSide { axis, start, end, .. }) in sides.iter().enumerate() {
            let text = self.declare("Index", &axis_name(*axis), Some(lanes)).text();
            steps.push(if sides.len() == 1 {
                format!("{text} = {start} + threadIdx.x * {width} + l;")
            } else if at + 1 == sides.len() {
                format!("{text} = {start} + threadIdx.x % {across} * {width} + l % {width};")
            } else {
                format!(
                    "{text} = {start} + threadIdx.x / {across} * {} + l / {width};",
                    lanes.packs
                )
            });
            limits.push(format!("{text} < {end}"));
            binding.coordinates.push(Coordinate { axis: *axis, text, laned: true });
        }
        let live = self.declare("bool", "live", Some(lanes));
        steps.push(format!("{} = {};", live.text(), limits.join(" && ")));
        self.each_lane(Some(lanes), steps);
        Binding { live: Some(live.name), lanes: Some(lanes), ..binding }
    }

    /// Has the block copy a load into shared memory, whose rows get `padding` more elements against
    /// bank conflicts. Gives the array's name, or none if it does not fit.
    fn stage(
        &mut self,
        id: NodeId,
        place: &Place,
        sides: &[TileSide],
        padding: usize,
    ) -> Option<String> {
        let dtype = self.routine.nodes[id].dtype;
        let mut lens: Vec<usize> = sides.iter().map(|side| side.len).collect();
        lens[sides.len() - 1] += padding;
        let bytes =
            self.shared_bytes + lens.iter().product::<usize>() * self.dialect.shared_size(dtype);
        if bytes > self.dialect.shared_bytes() {
            return None;
        }
        self.shared_bytes = bytes;
        let tile = self.global_name(&format!("{} tile", self.word_for(id)));
        match self.dialect.shared(dtype, &tile, &lens) {
            (declaration, true) => self.bodies += &(declaration + "\n\n"),
            (declaration, false) => self.line(declaration),
        }

        let mut contiguous_last = sides.to_vec();
        contiguous_last.sort_by_key(|side| place.steps.contains(&(side.axis, None)));
        self.at_depth(self.depth(), |writer| {
            let binding = writer.tile_binding(&contiguous_last);
            writer.bind(binding);
            let anchor = writer.anchor(writer.routine.nodes[id].axes);
            let value = writer.load(id, place, &anchor);
            let copy = format!("{} = {};", writer.element(&tile, sides), value.text());
            writer.each_lane(anchor.lanes(), vec![copy]);
        });
        Some(tile)
    }

    /// The element of `tile` at the present coordinates.
    fn element(&self, tile: &str, sides: &[TileSide]) -> String {
        let subscript =
            |side: &TileSide| format!("[{} - {}]", self.coordinate(side.axis).text, side.start);
        sides.iter().map(subscript).fold(tile.into(), |element, subscript| element + &subscript)
    }

    fn unstage(&mut self, id: NodeId, tile: &str, sides: &[TileSide], anchor: &Anchor) -> Variable {
        let (wish, element) = (format!("{} value", self.word_for(id)), self.element(tile, sides));
        self.define(self.routine.nodes[id].dtype, &wish, anchor.lanes(), Vec::new(), &element)
    }

    /// Reads the transposed operands along their own rows, and hands them over in shared memory.
    pub fn turn_transposed(&mut self) {
        let mut sides = self.sides();
        sides.reverse();
        // Direct loads go first, to be in flight while the others are staged.
        let mut transposed = Vec::new();
        for (id, node) in self.routine.nodes.iter().enumerate() {
            match &node.kind {
                NodeKind::Load(place) if place.transposed => transposed.push((id, place)),
                NodeKind::Load(place) if place.guards.is_empty() => drop(self.value(id)),
                _ => {}
            }
        }
        let stage = |(id, place)| Some((id, self.stage(id, place, &sides, 1)?));
        let staged: Vec<_> = transposed.into_iter().filter_map(stage).collect();
        self.line(self.dialect.barrier());
        for (id, tile) in staged {
            let value = self.unstage(id, &tile, &sides, &self.anchor(self.routine.nodes[id].axes));
            self.remember(id, value);
        }
        self.line(self.dialect.barrier());
    }

    /// A loop over the strips of `axis`. `body` writes the loop along one strip.
    pub fn strip_loop(&mut self, axis: Axis, span: &Bounds, body: impl FnOnce(&mut Self, &Bounds)) {
        let len = if self.routine.kind == LaunchKind::Product { PRODUCT_STRIP } else { BLOCK };
        let start = self.names.fresh("strip");
        self.open();
        let end = self.least("strip_end", &format!("{start} + {len}"), &span.end);
        let side = TileSide { axis, start: start.clone(), end: end.clone(), len };
        let outer =
            self.strip.replace(Strip { side, depth: self.depth(), reader: BindingId::None });
        // The operands turn up while this scope is written, and are staged ahead of it.
        self.open();
        body(self, &Bounds { start: Some(start.clone()), end });
        let reading = self.scopes.pop().expect("a scope is open");
        self.line(self.dialect.barrier());
        reading.into_iter().for_each(|line| self.line(line));
        self.line(self.dialect.barrier());
        self.strip = outer;
        self.close_loop(&self.loop_head(&start, [span.first(), &span.end, &len.to_string()]), 1);
    }

    /// Reads a load through the open strip, if several of the block's threads need each element.
    pub fn read_from_strip(&mut self, id: NodeId, anchor: &Anchor) -> Option<Variable> {
        let node = &self.routine.nodes[id];
        let NodeKind::Load(place) = &node.kind else { return None };
        let Strip { side, depth, reader } = self.strip.as_ref()?;
        let looks_up = place.guards.iter().any(|guard| !guard.position.lookups.is_empty());
        if looks_up || !node.axes.contains(side.axis) || self.binding_of(side.axis).id != *reader {
            return None;
        }
        let (depth, mut sides) = (*depth, vec![side.clone()]);
        for axis in node.axes.iter().filter(|&axis| axis != side.axis) {
            let binding = self.binding_of(axis);
            if !binding.uniform {
                sides.push(
                    self.sides().into_iter().find(|side| binding.of_grid && side.axis == axis)?,
                );
            }
        }
        if sides.len() != self.routine.kind.tile().len() {
            return None;
        }
        let padding = if sides.len() > 1 { 4 } else { 0 };
        let tile = self.at_depth(depth, |writer| writer.stage(id, place, &sides, padding))?;
        Some(self.unstage(id, &tile, &sides, anchor))
    }
}
