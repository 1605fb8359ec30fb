//! Cuts a kernel into launches, so that few long reductions still fill the machine.

use super::code::{Code, Contents, Effect, LaunchKind, TABLE_WORDS};
use super::describe::describe;
use super::layout::{Distribution, FULL_MACHINE};
use super::{Argument, Language, Launch, Launches};
use crate::body::Instruction;
use crate::kernel::{Buffer, BufferId, Nest, NodeId, NodeKind};
use crate::transform::PART_TABLES;
use crate::{DType, Op};
use std::borrow::Cow;

pub const SCRATCH_ALIGNMENT: usize = 16;

/// A plan in the making.
pub struct Stages<'a> {
    pub language: Language,
    /// Whether `f32` products may round their factors, to run on tensor cores.
    pub allows_tf32: bool,
    /// The kernel's buffers, then those in scratch, whose addresses are offsets.
    pub buffers: Cow<'a, [Buffer]>,
    first_scratch: BufferId,
    pub scratch_used: usize,
    pub scratch_limit: usize,
    pub plan: Launches,
}

impl<'a> Stages<'a> {
    pub fn new(language: Language, buffers: &'a [Buffer], scratch_limit: usize) -> Self {
        Self {
            language,
            allows_tf32: false,
            buffers: buffers.into(),
            first_scratch: buffers.len(),
            scratch_used: 0,
            scratch_limit,
            plan: Launches::default(),
        }
    }

    pub fn finish(self) -> Launches {
        self.plan
    }

    /// Takes a row-major buffer from scratch.
    pub fn allocate(&mut self, name: &'static str, dtype: DType, shape: &[usize]) -> BufferId {
        let buffer = Buffer::contiguous(name, dtype, self.scratch_used as u64, shape);
        self.scratch_used += scratch_bytes(dtype, shape.iter().product());
        self.plan.scratch_bytes = self.plan.scratch_bytes.max(self.scratch_used);
        self.buffers.to_mut().push(buffer);
        self.buffers.len() - 1
    }

    pub fn scratch_left(&self) -> usize {
        self.scratch_limit.saturating_sub(self.scratch_used)
    }

    /// Adds the launches that run `nest`.
    pub fn run(&mut self, mut nest: Nest, effect: Effect) {
        if let Some(kept) = nest.kept_ranks(|place| place.guarded.first().map(|guard| guard.size)) {
            return self.sort(&nest, kept);
        } else if nest.has_serial_rows() {
            return self.run_serial(&nest, effect);
        }
        loop {
            if let Some(parts) = nest.without_rows().filter(|_| row_passes(&nest).is_empty()) {
                return parts.into_iter().for_each(|part| self.run(part, effect));
            }
            let layout = self.distribute(&nest, effect);
            let idle = FULL_MACHINE / layout.threads(&nest.sizes);
            if idle < 4 || layout.passes.is_empty() {
                return self.launch(&nest, &layout, effect);
            }
            // A shorter share would spend more on merging than on its own elements.
            let least_share = match layout.kind {
                LaunchKind::Matrices => 1024,
                kind if kind.tile().is_empty() => 32 * layout.team_size,
                _ => 256,
            };
            match pass_to_store(&nest, 2 * least_share) {
                Some(pass) if self.store_pass(&mut nest, &pass) => {}
                Some(_) => return self.launch(&nest, &layout, effect),
                None => {
                    return self.split(&nest, &layout, effect, |len| idle.min(len / least_share));
                }
            }
        }
    }

    fn distribute(&self, nest: &Nest, effect: Effect) -> Distribution {
        // WGSL's `f64` is long code, which lanes would only repeat.
        let is_map = !nest.reduces() && nest.rows == nest.axes;
        if self.language == Language::Wgsl && is_map && computes_in_f64(nest) {
            return Distribution::serial(nest, &self.buffers);
        }
        let multiplies =
            self.language == Language::Cuda && matches!(effect, Effect::Assign | Effect::Add);
        let layout =
            multiplies.then(|| Distribution::for_matrices(nest, &self.buffers, self.allows_tf32));
        layout.flatten().unwrap_or_else(|| Distribution::choose(nest, &self.buffers, self.language))
    }

    /// A running reduction with few lanes is cut into as many parts as scratch has room for.
    fn run_serial(&mut self, nest: &Nest, effect: Effect) {
        // The tables of the next level are far smaller.
        let room = self.scratch_left() / 2 / (PART_TABLES * SCRATCH_ALIGNMENT);
        let Some(parts) = nest.in_parts(self.buffers.len(), room.min(FULL_MACHINE / 2)) else {
            return self.launch(
                nest,
                &Distribution::choose(nest, &self.buffers, self.language),
                effect,
            );
        };
        (0..PART_TABLES)
            .for_each(|_| _ = self.allocate("partial", parts.table.0, &[parts.table.1]));
        parts.stages.into_iter().for_each(|stage| self.run(stage, effect));
    }

    /// Gives a pass launches of its own, and has `nest` load its results; false if they do not fit.
    fn store_pass(&mut self, nest: &mut Nest, pass: &[NodeId]) -> bool {
        let axes = nest.nodes[pass[0]].axes;
        let points = axes.points(&nest.sizes);
        let bytes: usize = pass.iter().map(|&id| scratch_bytes(nest.nodes[id].dtype, points)).sum();
        if bytes > self.scratch_left() {
            return false;
        }
        let first_table = self.buffers.len();
        for &id in pass {
            self.allocate(nest.reduce_at(id).merge.name(), nest.nodes[id].dtype, &[points]);
        }
        let order: Vec<_> = axes.iter().collect();
        self.run(nest.store_ahead(pass, &order, first_table), Effect::Assign);
        nest.prune();
        true
    }

    /// Runs `nest` in two stages, with as many of the wanted parts as scratch has room for.
    fn split(
        &mut self,
        nest: &Nest,
        layout: &Distribution,
        effect: Effect,
        parts: impl Fn(usize) -> usize,
    ) {
        let components = layout.passes.iter().flat_map(|pass| nest.state(&pass.0).components);
        let points = nest.axes.points(&nest.sizes);
        let each: usize =
            components.map(|(of, _)| scratch_bytes(nest.nodes[of.input].dtype, points)).sum();
        let room = self.scratch_left() / each;
        let split = (nest.rows == nest.axes)
            .then(|| nest.split(self.buffers.len(), |_, len| parts(len).min(room)));
        let Some(split) = split.flatten() else { return self.launch(nest, layout, effect) };
        for (dtype, len) in split.partials {
            self.allocate("partial", dtype, &[len]);
        }
        let first = split.first.iter().map(|stage| (stage, Effect::Assign));
        for (stage, effect) in first.chain([(&split.second, effect)]) {
            self.launch(stage, &self.distribute(stage, effect), effect);
        }
    }

    pub fn launch(&mut self, nest: &Nest, layout: &Distribution, effect: Effect) {
        debug_assert_eq!(nest.verify(|buffer| self.buffers[buffer].dtype), Ok(()));
        let mut launch =
            describe(self.language, nest, layout, effect, &self.buffers, self.first_scratch);
        if matches!(&launch.code.0, Contents::EntryPoint(routine) if routine.params_in_table) {
            launch.arguments = vec![self.fill_table(&launch.arguments)];
        }
        self.plan.launches.push(launch);
    }

    /// Adds launches that write `words` to scratch, and gives their address.
    fn fill_table(&mut self, words: &[Argument]) -> Argument {
        let table =
            self.allocate("table", DType::U64, &[words.len().next_multiple_of(TABLE_WORDS)]);
        let table = self.buffers[table].address;
        for (at, words) in words.chunks(TABLE_WORDS).enumerate() {
            let mut arguments = vec![Argument::Scratch(table + (8 * at * TABLE_WORDS) as u64)];
            arguments.extend(words);
            arguments.resize(1 + TABLE_WORDS, Argument::Word(0));
            let code = Code(Contents::FillTable);
            self.plan.launches.push(Launch {
                code,
                grid: 1,
                block: 1,
                arguments,
                pointers: Vec::new(),
            });
        }
        Argument::Scratch(table)
    }
}

fn computes_in_f64(nest: &Nest) -> bool {
    nest.nodes.iter().filter(|node| !node.axes.is_empty()).any(|node| {
        let NodeKind::Apply(function, _) = &node.kind else { return false };
        function.body.iter().any(|instruction| {
            matches!(instruction, Instruction::Op(op, _, ty)
                if function.dtypes[*ty] == DType::F64 || matches!(op, Op::Erfc | Op::Lgamma))
        })
    })
}

fn scratch_bytes(dtype: DType, len: usize) -> usize {
    (len * dtype.size()).next_multiple_of(SCRATCH_ALIGNMENT)
}

/// The passes that have one result for each row, or fewer.
fn row_passes(nest: &Nest) -> Vec<Vec<NodeId>> {
    let mut passes = nest.passes();
    passes.retain(|pass| nest.rows.covers(nest.nodes[pass[0]].axes));
    passes
}

/// The earliest pass that keeps long rows from being shared out: every part of a row would have to
/// repeat it.
fn pass_to_store(nest: &Nest, long: usize) -> Option<Vec<NodeId>> {
    let mut passes = row_passes(nest);
    if (nest.axes - nest.rows).points(&nest.sizes) < long {
        passes.retain(|pass| nest.reduce_at(pass[0]).over.points(&nest.sizes) >= long);
        let splits = |pass: &Vec<NodeId>| nest.nodes[pass[0]].axes == nest.axes;
        if matches!(&passes[..], [only] if splits(only)) {
            return None;
        }
    }
    passes.into_iter().min_by_key(|pass| pass.last().copied())
}
