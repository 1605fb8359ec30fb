//! Lowers values to nodes. A read of a definition is inlined here unless the tensor is stored.

use super::jobs::{BufferUses, Job, JobKind};
use super::pool::{AxisUse, NodePool};
use super::reads::Reads;
use super::recipe::{Coordinates, OVERFLOWED, Recipe, reaches_each_element};
use super::reductions::Nesting;
use super::saving::Saving;
use super::shapes::Shapes;
use super::steps::OpenSteps;
use super::{Request, Slot, recomputed};
use crate::body::{Instruction, Uniform};
use crate::kernel::{
    Access, Affine, AxisSet, BufferId, Function, Input, NodeId, PlainOperand, Position, Sink,
};
use crate::program::{self, Read, Scope, Source, TensorId, Term, Value, ValueId};
use crate::{DType, Number};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use std::iter::successors;
use std::ops::RangeInclusive;

/// Inlining recurses, so a longer chain of definitions is cut by storing one.
const MAX_INLINING_DEPTH: usize = 48;

/// What is known about one tensor.
#[derive(Clone, Copy, Default)]
pub(super) struct Status {
    /// Readers load it.
    pub is_stored: bool,
    /// The tape wants it.
    pub is_saved: bool,
    /// It is a sum that may be computed in several places, each of which must get the same bits.
    pub is_recomputed: bool,
    /// A maximum or a minimum depends on it.
    pub feeds_extreme: bool,
    /// The last reader that computes it.
    pub inlined_by: Option<TensorId>,
    /// That reader computes it as a matrix product, which is too costly to repeat for the tape.
    pub is_fused_product: bool,
    /// The user sees its elements, so they are rounded to its dtype.
    pub is_visible: bool,
    /// The next version of the same tensor, if that could take over its memory.
    pub successor: Option<TensorId>,
    pub buffer: Option<BufferId>,
}

impl Status {
    /// What is known of each tensor before any is lowered.
    pub fn of_each(request: Request<'_>, shapes: &Shapes<'_>, saving: &Saving) -> Vec<Self> {
        let program = request.program;
        let mut all = vec![Self::default(); program.tensors.len()];
        saving.reductions.iter().for_each(|&tensor| all[tensor].is_saved = true);
        let earlier = |&version: &TensorId| program.tensors[version].source.base();
        let versions = program.updates.iter().flat_map(|at| successors(Some(at.1), earlier));
        versions.chain(program.results.iter().copied()).for_each(|at| all[at].is_visible = true);
        program.updates.iter().for_each(|&(target, last)| all[target].successor = Some(last));
        let computations = recomputed::count(request);
        for (tensor, definition) in program.tensors.iter().enumerate().rev() {
            definition.source.base().inspect(|&base| all[base].successor = Some(tensor));
            all[tensor].is_visible |=
                matches!(definition.source, Source::Operand(..) | Source::Seed(_));
            if all[tensor].feeds_extreme || recomputed::is_extreme(definition) {
                let reads = Reads::of_definition(program, tensor).map(|read| read.tensor);
                reads.for_each(|read| all[read].feeds_extreme = true);
            }
            if computations[tensor] > 1 {
                all[tensor].is_recomputed = recomputed::rounds(request, tensor);
                all[tensor].is_stored = recomputed::is_chain_link(request, shapes, tensor);
            }
        }
        all
    }
}

pub(super) struct Lowering<'a> {
    pub request: Request<'a>,
    pub shapes: &'a Shapes<'a>,
    pub pool: NodePool,
    pub tensors: Vec<Status>,
    pub slots: Vec<Slot>,
    /// Of each slot.
    pub uses: Vec<BufferUses>,
    pub jobs: Vec<Job>,
    /// The tensor whose jobs are being lowered.
    pub defining: TensorId,
    /// The least and greatest position of each check so far, with its offset and its axis's size.
    pub checked: FxHashSet<([NodeId; 2], i64, usize)>,
    /// The nodes that were given buffers of their own, and their loads.
    pub spilled: FxHashMap<(NodeId, DType), NodeId>,
    /// The sums whose products have been arranged to be fused, and whether in a fixed order.
    pub arranged: FxHashMap<NodeId, bool>,
    /// As [`Plan::served`](super::Plan::served).
    pub served: Vec<RangeInclusive<i128>>,
    pub job: OpenJob,
}

/// The job being lowered.
#[derive(Default)]
pub(super) struct OpenJob {
    pub axes: AxisSet,
    /// Set by the first reduction that is inlined along only some of `axes`.
    pub rows: Option<AxisSet>,
    /// Saved reductions that this job computes anyway, and could store on its way.
    pub by_products: Vec<(TensorId, Sink)>,
    /// The version that this job overwrites, and the one place at which it can read that as it
    /// does so. With no place, any read will do.
    pub harmless: Option<(TensorId, Option<Vec<Position>>)>,
    /// The recurrences whose steps are being lowered.
    pub steps: Vec<OpenSteps>,
    inlined: FxHashMap<(TensorId, Vec<Position>, Nesting), NodeId>,
    depth: usize,
}

impl OpenJob {
    /// The first other element of a tensor that it computes, at as many points as this one.
    pub fn inlined_elsewhere(&self, tensor: TensorId, positions: &[Position]) -> Option<NodeId> {
        let axes = |place: &[Position]| {
            place.iter().fold(AxisSet::EMPTY, |all, at| all | at.affine.axes())
        };
        let others = self.inlined.iter().filter(|((id, place, _), _)| {
            *id == tensor && place != positions && axes(place) == axes(positions)
        });
        others.map(|(_, &node)| node).min()
    }
}

impl Lowering<'_> {
    /// Starts a job that loops over these axes.
    pub fn open_job(&mut self, axes: AxisSet) -> Nesting {
        self.job = OpenJob { axes, ..OpenJob::default() };
        Nesting::top(axes)
    }

    /// A position along a new axis, which joins `taken`. A single point needs no axis.
    pub fn new_loop(&mut self, len: usize, taken: &mut AxisSet) -> Position {
        if len == 1 {
            return Position::at(0);
        }
        let axis = self.pool.axis(len, *taken, AxisUse::default());
        *taken |= AxisSet::of(axis);
        Affine::axis(axis).into()
    }

    pub fn recipe(&self, tensor: TensorId) -> Option<Recipe> {
        Recipe::of(self.request.program, self.shapes, tensor)
    }

    pub fn dtype(&self, tensor: TensorId) -> DType {
        self.request.instance.dtypes[self.request.program.tensors[tensor].ty]
    }

    pub fn value_dtype(&self, value: ValueId) -> DType {
        let Request { program, instance, .. } = self.request;
        match program.values[value] {
            Value::Literal(_, ty) | Value::Read(Read { ty, .. }) => instance.dtypes[ty],
            Value::Index(_) | Value::Len(_) | Value::Ordinal(_) => DType::I64,
            Value::Apply(body, _) => {
                instance.dtypes[program.bodies[body].last().expect("a body has a result").ty()]
            }
        }
    }

    pub fn value(
        &mut self,
        coordinates: &mut Coordinates,
        nesting: Nesting,
        root: ValueId,
    ) -> NodeId {
        // A stack of our own, since a formula may be a chain of thousands of bodies.
        let mut pending = vec![root];
        while let Some(&value) = pending.last() {
            if !coordinates.nodes.contains_key(&value) {
                if let Value::Apply(_, inputs) = &self.request.program.values[value] {
                    pending.extend(
                        inputs.iter().rev().filter(|&at| !coordinates.nodes.contains_key(at)),
                    );
                    if pending.last() != Some(&value) {
                        continue;
                    }
                }
                let is_root = self.without_copies(root) == value;
                let node = self.node(
                    coordinates,
                    if is_root { nesting } else { nesting.in_body() },
                    value,
                );
                coordinates.nodes.insert(value, node);
            }
            pending.pop();
        }
        coordinates.nodes[&root]
    }

    /// The value, less any bodies around it that these dtypes turn into plain copies.
    fn without_copies(&self, mut value: ValueId) -> ValueId {
        while let Value::Apply(body, ref inputs) = self.request.program.values[value]
            && let Some(input) = self.function(body).and_then(|function| function.as_copy())
        {
            value = inputs[input];
        }
        value
    }

    pub fn function(&self, body: usize) -> Option<Function> {
        Function::of(self.request.program, self.request.instance, body)
    }

    fn node(&mut self, coordinates: &mut Coordinates, nesting: Nesting, value: ValueId) -> NodeId {
        let Request { program, instance, .. } = self.request;
        match program.values[value] {
            Value::Literal(number, ty) => self.pool.number(number, None, instance.dtypes[ty]),
            Value::Read(Read { tensor, ref place, ty, .. }) => match self.shapes.number(tensor) {
                Some(number) => {
                    let (name, is_loose) =
                        (&program.tensors[tensor].name, self.request.is_loose(tensor));
                    let operand = PlainOperand { id: tensor, name, is_loose };
                    self.pool.number(number, Some(operand), instance.dtypes[ty])
                }
                None => {
                    let positions = self.place(coordinates, nesting, tensor, place);
                    self.read(tensor, positions, nesting)
                }
            },
            Value::Index(index) => self.pool.position(coordinates.index(index).clone()),
            Value::Len(ref scope) => {
                self.pool.number(Number::Int(self.shapes.points(scope) as i128), None, DType::I64)
            }
            Value::Ordinal(ref scope) => {
                let ordinal = self.ordinal(coordinates, scope).unwrap_or(Position::at(OVERFLOWED));
                self.pool.position(self.without_overflow(ordinal))
            }
            Value::Apply(body, ref inputs) => match self.function(body) {
                Some(function) => self.apply(coordinates, function, inputs),
                // These types leave the body out because no gradient flows through it.
                None => self.pool.number(Number::Int(0), None, self.value_dtype(value)),
            },
        }
    }

    fn apply(
        &mut self,
        coordinates: &Coordinates,
        function: Function,
        inputs: &[ValueId],
    ) -> NodeId {
        if let Some(input) = function.as_copy() {
            return coordinates.nodes[&inputs[input]];
        }
        let mut inputs: SmallVec<[Input; 4]> = inputs
            .iter()
            .map(|input| Input { node: coordinates.nodes[input], uniform: false })
            .collect();
        for instruction in function.body {
            if let Instruction::Input(place, uniform, _) = *instruction {
                inputs[place].uniform = match uniform {
                    Uniform::IfPlain(operand) => self.shapes.number(operand).is_some(),
                    _ => uniform == Uniform::Yes,
                };
            }
        }
        self.pool.apply(function, inputs)
    }

    fn ordinal(&self, coordinates: &Coordinates, scope: &Scope) -> Option<Position> {
        let loops = self.shapes.loops(scope);
        let leading =
            &coordinates.leading[coordinates.leading.len() - self.shapes.leading(scope).len()..];
        loops.iter().enumerate().try_fold(Position::at(0), |ordinal, (at, axis)| {
            let position =
                axis.index.map_or_else(|| &leading[at], |index| coordinates.index(index));
            // A leading axis of one point may be stretched.
            if axis.len == 1 {
                return Some(ordinal);
            }
            let offset = position.clone().plus(-1, &Position::at(axis.start))?;
            offset.plus(i64::try_from(axis.len).ok()?, &ordinal)
        })
    }

    /// A position for each axis of `tensor`.
    pub fn place(
        &mut self,
        coordinates: &mut Coordinates,
        nesting: Nesting,
        tensor: TensorId,
        place: &[program::Position],
    ) -> Vec<Position> {
        let named = place.iter().map(|terms| self.position(coordinates, nesting, terms)).collect();
        coordinates.place(self.shapes, tensor, place, named)
    }

    pub fn position(
        &mut self,
        coordinates: &mut Coordinates,
        nesting: Nesting,
        terms: &[Term],
    ) -> Position {
        let mut data = Position::at(0);
        for &Term { factor, value, .. } in terms {
            if let Some(value) = value.filter(|&value| self.shapes.constant(value).is_none()) {
                data.lookups.push((self.value(coordinates, nesting.in_body(), value), factor));
            }
        }
        self.without_overflow(coordinates.sum_of(self.shapes, terms, data))
    }

    fn without_overflow(&self, position: Position) -> Position {
        let (least, greatest) = position.affine.range(&self.pool.sizes);
        let fits = i64::try_from(least).is_ok() && i64::try_from(greatest).is_ok();
        if fits { position } else { Position::at(OVERFLOWED) }
    }

    /// One element of a tensor.
    pub fn read(&mut self, tensor: TensorId, positions: Vec<Position>, nesting: Nesting) -> NodeId {
        let program = self.request.program;
        let is_absent_seed = matches!(program.tensors[tensor].source, Source::Seed(_))
            && !self.tensors[tensor].is_stored;
        if is_absent_seed || self.shapes.len(tensor) == 0 {
            return self.pool.number(Number::Int(0), None, self.dtype(tensor));
        }
        if self.tensors[tensor].is_stored {
            return self.load(tensor, positions);
        }
        if matches!(program.tensors[tensor].source, Source::Carried(_)) {
            return self.carried(tensor, positions);
        }
        let key = (tensor, positions, nesting);
        if let Some(&node) = self.job.inlined.get(&key) {
            return node;
        }
        let is_fleeting = self.shapes.is_fleeting(tensor);
        let recipe =
            self.recipe(tensor).filter(|_| is_fleeting || self.job.depth < MAX_INLINING_DEPTH);
        self.job.depth += 1;
        let node = recipe.and_then(|recipe| match is_fleeting {
            true => Some(self.element(tensor, &recipe, &key.1, nesting)),
            false => self.inline(tensor, &recipe, &key.1, nesting),
        });
        let node = node.or_else(|| {
            let pick = self.pick(tensor).filter(|_| self.job.depth <= MAX_INLINING_DEPTH)?;
            reaches_each_element(&key.1, &self.shapes.tensor(tensor), &self.pool.sizes)
                .then_some(())?;
            self.tensors[tensor].inlined_by = Some(self.defining);
            Some(self.picked(&pick, &key.1, nesting))
        });
        self.job.depth -= 1;
        if let Some(node) = node {
            self.pool.names.entry(node).or_insert(&program.tensors[tensor].name);
        }
        let node = node.unwrap_or_else(|| {
            self.tensors[tensor].is_stored = true;
            self.load(tensor, key.1.clone())
        });
        self.job.inlined.insert(key, node);
        node
    }

    pub fn load(&mut self, tensor: TensorId, positions: Vec<Position>) -> NodeId {
        let buffer = self.buffer(tensor);
        let is_in_the_way = self.is_in_the_way(tensor, &positions);
        let load = self.pool.load(Access { buffer, positions }, self.dtype(tensor));
        if is_in_the_way { self.spill(load, "staged", JobKind::Alone) } else { load }
    }

    /// The tensor's buffer. What the user sees is kept in its dtype, the rest unrounded.
    pub fn buffer(&mut self, tensor: TensorId) -> BufferId {
        if let Some(buffer) = self.tensors[tensor].buffer {
            return buffer;
        }
        let is_visible = self.tensors[tensor].is_visible;
        let dtype = if is_visible { self.dtype(tensor) } else { self.dtype(tensor).compute() };
        let unpadded = self.shapes.unpadded(tensor).filter(|_| !is_visible);
        let shape = unpadded.unwrap_or_else(|| self.shapes.tensor(tensor));
        let name = &self.request.program.tensors[tensor].name;
        let buffer = self.add_slot(Slot { name, dtype, shape, given: None }, tensor);
        *self.tensors[tensor].buffer.insert(buffer)
    }

    /// A new buffer, whose contents need no tensor after `newest`.
    pub fn add_slot(&mut self, slot: Slot, newest: TensorId) -> BufferId {
        self.slots.push(slot);
        self.uses.push(BufferUses { newest, ..BufferUses::default() });
        self.slots.len() - 1
    }
}
