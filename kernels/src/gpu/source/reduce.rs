//! Reductions: by one thread, by a team, or strip by strip.

use super::names::axis_name;
use super::scope::{Anchor, Binding, BindingId, SourceWriter, Variable};
use super::walk::Bounds;
use crate::Merge;
use crate::gpu::code::{Component, Lanes, Method, Pass, WalkId};
use crate::kernel::{Axis, NodeId};
use std::rc::Rc;

/// The most rounds that a thread adds plainly, before their sum joins a compensated total.
const RUN: usize = 16;
/// How many rounds of an innermost loop are in flight, when a round has no lanes of its own.
const UNROLL: usize = 4;

/// The state of a pass, while it is reduced.
pub struct RunningState<'a> {
    pass: &'a Pass,
    /// Of each component, over the present run of points.
    runs: Vec<Variable>,
    /// Of each component that has one, its `Total` over the earlier runs.
    totals: Vec<Option<Variable>>,
    lanes: Option<Lanes>,
}

impl RunningState<'_> {
    /// The state of the lane at this subscript.
    pub fn in_lane(&self, lane: &str) -> Self {
        let one = |it: &Variable| Variable { name: format!("{}[{lane}]", it.name), laned: false };
        let totals = self.totals.iter().map(|total| total.as_ref().map(one)).collect();
        Self { pass: self.pass, runs: self.runs.iter().map(one).collect(), totals, lanes: None }
    }

    fn has_totals(&self) -> bool {
        self.totals.iter().any(Option::is_some)
    }

    fn is_rebased(&self) -> bool {
        self.pass.components.iter().any(|component| component.rebase.is_some())
    }

    fn run_texts(&self) -> Vec<String> {
        self.runs.iter().map(Variable::text).collect()
    }
}

impl SourceWriter<'_> {
    /// Writes all members of `pass`, and remembers their values.
    pub fn pass(&mut self, pass: &Pass, anchor: &Anchor) {
        let axes = self.routine.nodes[pass.members[0].0].axes;
        let together = axes.iter().all(|axis| self.binding_of(axis).of_grid);
        let method = match &pass.method {
            Method::Team(_) | Method::Strips if !together => &Method::Alone,
            method => method,
        };
        let short = match *method {
            Method::Team(walk) => self.routine.walks[walk].resident,
            Method::Unrolled(_) => true,
            Method::Alone | Method::Strips => false,
        };
        let sums = self.start(pass, anchor.lanes(), short);
        self.at_depth(self.depth(), |writer| match method {
            Method::Team(walk) => writer.team_loop(*walk, Some(&sums), |writer, binding| {
                writer.accumulate(&sums, Some(binding));
            }),
            Method::Unrolled(sizes) => writer.unrolled(&pass.over, sizes, &sums),
            Method::Alone => writer.nested_loops(pass, &pass.over, false, &sums),
            Method::Strips => writer.nested_loops(pass, &pass.over, true, &sums),
        });
        for (id, value) in self.finish(&sums, matches!(method, Method::Team(_))) {
            self.remember(id, value);
        }
    }

    /// Gives each member's value, after merging any team's.
    pub fn finish(&mut self, sums: &RunningState, is_of_team: bool) -> Vec<(NodeId, Variable)> {
        let pass = sums.pass;
        for (run, total) in sums.runs.iter().zip(&sums.totals) {
            if let Some(total) = total {
                self.each_lane(
                    sums.lanes,
                    vec![format!("{} = {}.value;", run.text(), total.text())],
                );
            }
        }
        if is_of_team {
            let runs = sums.run_texts();
            let own = self.snapshot(sums, &runs);
            for (at, Component { merge, input, .. }) in pass.components.iter().enumerate() {
                let (part, dtype) =
                    (self.rebased(pass, at, &own, &runs), self.routine.nodes[*input].dtype);
                let merged = self.dialect.team_merge(&self.team, *merge, dtype, &part);
                self.each_lane(sums.lanes, vec![format!("{} = {merged};", runs[at])]);
            }
        }
        pass.members.iter().map(|&(id, at)| (id, sums.runs[at].clone())).collect()
    }

    pub fn start<'a>(
        &mut self,
        pass: &'a Pass,
        lanes: Option<Lanes>,
        short: bool,
    ) -> RunningState<'a> {
        let nodes = &self.routine.nodes;
        let rounds = |of: &Component| of.merge == Merge::Sum && nodes[of.input].dtype.is_float();
        let mut sums = RunningState { pass, runs: Vec::new(), totals: Vec::new(), lanes };
        // A rebased total needs the leads of its own points.
        let all_have_totals = sums.is_rebased() && pass.components.iter().any(rounds);
        for component @ Component { merge, input, .. } in &pass.components {
            let dtype = nodes[*input].dtype;
            let start = self.dialect.literal(merge.start(dtype), dtype);
            sums.runs.push(self.define(dtype, merge.name(), lanes, Vec::new(), &start));
            let has_total = !short && !component.is_chain && (rounds(component) || all_have_totals);
            sums.totals.push(has_total.then(|| {
                let total =
                    self.declare(&self.dialect.generic("Total", Some(dtype)), "total", lanes);
                self.each_lane(lanes, vec![format!("{}.value = {start};", total.text())]);
                total
            }));
        }
        sums
    }

    /// A part's state, with the leads in variables of their own, so that the originals can change.
    fn snapshot(&mut self, sums: &RunningState, part: &[String]) -> Vec<String> {
        let copy = |(component, text): (&Component, &String)| {
            if !sums.is_rebased() || component.rebase.is_some() {
                return text.clone();
            }
            let dtype = self.routine.nodes[component.input].dtype;
            self.define(dtype, "lead", sums.lanes, Vec::new(), text).text()
        };
        sums.pass.components.iter().zip(part).map(copy).collect()
    }

    /// One component of a part's state, measured against the leads of the whole if it has any.
    fn rebased(&mut self, pass: &Pass, at: usize, part: &[String], whole: &[String]) -> String {
        let Some((function, leads)) = &pass.components[at].rebase else { return part[at].clone() };
        let places = [&[at][..], leads, leads].concat();
        let inputs: Vec<_> = places.iter().map(|&at| pass.components[at].input).collect();
        let side = |nth: usize| if nth <= leads.len() { part } else { whole };
        let arguments: Vec<_> =
            places.iter().enumerate().map(|(nth, &at)| side(nth)[at].as_str()).collect();
        format!("{}({})", self.body_name(*function, &inputs, false), arguments.join(", "))
    }

    /// Takes in the present point, or those live in `binding`. If that has lanes, `sums` has none.
    pub fn accumulate(&mut self, sums: &RunningState, binding: Option<&Rc<Binding>>) {
        let mut anchor = Anchor::default();
        binding.inspect(|binding| anchor.include(binding, binding.lanes.is_some()));
        let (pass, runs) = (sums.pass, sums.run_texts());
        let before = self.snapshot(sums, &runs);
        // Tiled kinds are bound by arithmetic. In the others, a product is often needed again.
        let may_fuse =
            !self.routine.kind.tile().is_empty() && !pass.in_fixed_order && !sums.is_rebased();
        let mut point = vec![String::new(); runs.len()];
        for (at, (Component { merge, input, is_chain, rebase }, run)) in
            pass.components.iter().zip(&runs).enumerate()
        {
            if rebase.is_some() {
                let earlier = self.rebased(pass, at, &before, &runs);
                self.each_lane(sums.lanes, vec![format!("{run} = {earlier};")]);
            }
            let fused = (*is_chain || may_fuse && *merge == Merge::Sum)
                .then(|| self.add_product(*input, run));
            let statement = fused.flatten().unwrap_or_else(|| {
                point[at] = self.value(*input).text();
                let term = self.rebased(pass, at, &point, &runs);
                let merge =
                    self.dialect.helper(merge.op().name(), &[self.routine.nodes[*input].dtype]);
                format!("{run} = {merge}({run}, {term});")
            });
            self.each_lane(
                anchor.lanes().or(sums.lanes),
                vec![self.when(&anchor.conditions(), &statement)],
            );
        }
    }

    /// Moves each run into its total, if there are any.
    pub fn settle(&mut self, sums: &RunningState) {
        if !sums.has_totals() {
            return;
        }
        let value = |total: &Option<Variable>| {
            total.as_ref().map_or(String::new(), |it| it.text() + ".value")
        };
        let (runs, totals) = (sums.run_texts(), sums.totals.iter().map(value).collect::<Vec<_>>());
        let (of_run, before) = (self.snapshot(sums, &runs), self.snapshot(sums, &totals));
        for (at, Component { merge, input, rebase, .. }) in sums.pass.components.iter().enumerate()
        {
            let Some(total) = sums.totals[at].as_ref().map(Variable::text) else { continue };
            let (dtype, mut steps) = (self.routine.nodes[*input].dtype, Vec::new());
            if rebase.is_some() {
                let earlier = self.rebased(sums.pass, at, &before, &totals);
                steps.push(self.dialect.update(&total, "set", dtype, &earlier));
            }
            let run = self.rebased(sums.pass, at, &of_run, &totals);
            steps.push(match merge {
                Merge::Sum if dtype.is_float() => self.dialect.update(&total, "add", dtype, &run),
                _ => {
                    let merge = self.dialect.helper(merge.op().name(), &[dtype]);
                    self.dialect.update(
                        &total,
                        "set",
                        dtype,
                        &format!("{merge}({}, {run})", totals[at]),
                    )
                }
            });
            steps.push(format!(
                "{} = {};",
                runs[at],
                self.dialect.literal(merge.start(dtype), dtype)
            ));
            self.each_lane(sums.lanes, steps);
        }
    }

    /// A loop from `start` to `end` by `step`, whose sums are settled after every `run` rounds.
    fn counted_loop(
        &mut self,
        wish: &str,
        [start, end, step]: [&str; 3],
        sums: Option<&RunningState>,
        run: usize,
        body: impl FnOnce(&mut Self, &str),
    ) {
        let counter = self.names.fresh(wish);
        let sums = sums.filter(|sums| sums.has_totals());
        let unroll = UNROLL.min(run);
        self.open();
        let Some(sums) = sums.filter(|_| run > 1) else {
            body(self, &counter);
            sums.inspect(|sums| self.settle(sums));
            if step != "1" {
                self.dialect
                    .early_exit(&format!("{counter} + {step}"), end)
                    .into_iter()
                    .for_each(|it| self.line(it));
            }
            return self.close_loop(&self.loop_head(&counter, [start, end, step]), unroll);
        };
        let first = self.names.fresh("run");
        let stride = if step == "1" { run.to_string() } else { format!("{run} * {step}") };
        let stop = self.least("run_end", &format!("{first} + {stride}"), end);
        self.open();
        body(self, &counter);
        self.close_loop(&self.loop_head(&counter, [&first, &stop, step]), unroll);
        self.settle(sums);
        self.close_loop(&self.loop_head(&first, [start, end, &stride]), 1);
    }

    /// A loop that the team shares. `body` is written with its axes bound.
    pub fn team_loop(
        &mut self,
        id: WalkId,
        sums: Option<&RunningState>,
        body: impl FnOnce(&mut Self, &Rc<Binding>),
    ) {
        let walk = &self.routine.walks[id];
        let (member, size) = (format!("{}.member", self.team), format!("{}.size", self.team));
        if walk.resident {
            let binding = self.residents[id].clone().unwrap_or_else(|| {
                let spans = self.spans(walk);
                Rc::new(self.walk_binding(walk, &spans, (&member, &size), false))
            });
            self.residents[id] = Some(binding.clone());
            self.bind(binding.clone());
            return body(self, &binding);
        }
        let spans = self.spans(walk);
        let (mut first, mut count) = (member, self.params[walk.count].clone());
        if let ([digit], None, Some(_)) = (&walk.digits[..], walk.share, sums)
            && let all = self.span(digit.axis, None)
            && let Bounds { start: Some(start), end } = self.narrowed(digit.axis, all, false)
        {
            first = format!("{start} / {} + {first}", digit.unit);
            count = self.index("last", &format!("({end} + {0} - 1) / {0}", digit.unit));
        }
        let step = match walk.lanes.packs {
            1 => size.clone(),
            packs => format!("{packs} * {size}"),
        };
        let run = if walk.lanes.count() > 1 { 1 } else { RUN };
        self.counted_loop("next", [&first, &count, &step], sums, run, |writer, next| {
            let binding = writer.walk_binding(walk, &spans, (next, &size), true);
            let binding = writer.bind(binding);
            body(writer, &binding);
        });
    }

    fn unrolled(&mut self, axes: &[Axis], sizes: &[usize], sums: &RunningState) {
        let Some((&axis, axes)) = axes.split_first() else { return self.accumulate(sums, None) };
        for at in 0..sizes[0] {
            let binding =
                Binding { id: BindingId::Literal(at), uniform: true, ..Binding::default() };
            self.bind_axis(binding, axis, &format!("Index({at})"));
            self.unrolled(axes, &sizes[1..], sums);
        }
    }

    /// A plain loop for each of `axes`. With `strips`, every thread of the block runs them.
    fn nested_loops(&mut self, pass: &Pass, axes: &[Axis], strips: bool, sums: &RunningState) {
        let (&axis, inner) = axes.split_first().expect("a reduction binds an axis");
        let span = self.span(axis, pass.share);
        let span = self.narrowed(axis, span, strips);
        if !inner.is_empty() {
            let bounds = [span.first(), &span.end, "1"];
            self.counted_loop(&axis_name(axis), bounds, None, 1, |writer, counter| {
                let binding = Binding { uniform: strips, ..writer.binding() };
                writer.bind_axis(binding, axis, counter);
                writer.nested_loops(pass, inner, strips, sums);
            });
        } else if strips {
            self.strip_loop(axis, &span, |writer, span| {
                writer.innermost_loop(axis, span, true, sums)
            });
        } else {
            self.innermost_loop(axis, &span, false, sums);
        }
    }

    fn innermost_loop(&mut self, axis: Axis, span: &Bounds, in_strip: bool, sums: &RunningState) {
        let bounds = [span.first(), &span.end, "1"];
        self.counted_loop(&axis_name(axis), bounds, Some(sums), RUN, |writer, counter| {
            let binding = writer.binding();
            if let Some(strip) = writer.strip.as_mut().filter(|_| in_strip) {
                strip.reader = binding.id;
            }
            writer.bind_axis(binding, axis, counter);
            writer.accumulate(sums, None);
        });
    }
}
