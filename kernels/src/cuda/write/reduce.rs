//! Reductions: by one thread, by a team, or strip by strip.

use super::names::{axis_name, literal, type_name};
use super::scope::{Frame, FrameId, Site, Value, Writer, when};
use super::walk::Span;
use crate::Reduction;
use crate::cuda::code::{Lanes, Method, NodeKind, Pass, WalkId};
use crate::kernel::{Axis, NodeId};
use std::rc::Rc;

/// The most rounds that a thread adds plainly, before their sum joins a compensated total.
const RUN: usize = 16;
/// How many rounds of an innermost loop are in flight, when a round has no lanes of its own.
const UNROLL: usize = 4;

/// One member of a pass, while it is reduced.
struct Running {
    id: NodeId,
    reduction: Reduction,
    input: NodeId,
    value: Value,
    /// The `tf::Total` of a long float sum.
    total: Option<Value>,
}

/// All members of a pass, which have the same lanes.
pub struct Accumulators {
    members: Vec<Running>,
    lanes: Option<Lanes>,
}

impl Writer<'_> {
    /// Writes all members of `pass`, and remembers their values.
    pub fn pass(&mut self, pass: &Pass, site: &Site) {
        let axes = self.routine.nodes[pass.members[0]].axes;
        let together = axes.iter().all(|axis| self.frame_of(axis).of_grid);
        let method = match &pass.method {
            Method::Team(_) | Method::Strips if !together => &Method::Alone,
            method => method,
        };
        let short = match *method {
            Method::Team(walk) => self.routine.walks[walk].resident,
            Method::Unrolled(_) => true,
            Method::Alone | Method::Strips => false,
        };
        let sums = self.start(pass, site.lanes(), short);
        self.at_depth(self.depth(), |writer| match method {
            Method::Team(walk) => writer.team_loop(*walk, Some(&sums), |writer, frame| {
                writer.accumulate(&sums, Some(frame));
            }),
            Method::Unrolled(sizes) => writer.unrolled(&pass.over, sizes, &sums),
            Method::Alone => writer.nested_loops(pass, &pass.over, false, &sums),
            Method::Strips => writer.nested_loops(pass, &pass.over, true, &sums),
        });

        for Running { id, reduction, value, total, .. } in sums.members {
            let text = value.text();
            let mut result = total.map_or(text.clone(), |total| total.text() + ".value");
            if matches!(method, Method::Team(_)) {
                result = format!("{}.merge({result}, tf::{reduction:?}())", self.team);
            }
            if result != text {
                self.each_lane(sums.lanes, vec![format!("{text} = {result};")]);
            }
            self.remember(id, value);
        }
    }

    fn start(&mut self, pass: &Pass, lanes: Option<Lanes>, short: bool) -> Accumulators {
        let start = |&id: &NodeId| {
            let node = &self.routine.nodes[id];
            let NodeKind::Reduce(reduction, input, _) = node.kind else {
                unreachable!("a pass holds only reductions")
            };
            let start = literal(reduction.start(node.dtype), node.dtype);
            let value = self.define(node.dtype, reduction.name(), lanes, Vec::new(), &start);
            let total =
                (reduction == Reduction::Sum && node.dtype.is_float() && !short).then(|| {
                    self.declare(&format!("tf::Total<{}>", type_name(node.dtype)), "total", lanes)
                });
            Running { id, reduction, input, value, total }
        };
        Accumulators { members: pass.members.iter().map(start).collect(), lanes }
    }

    /// Takes in the present point, or those live in `frame`. If that has lanes, `sums` has none.
    fn accumulate(&mut self, sums: &Accumulators, frame: Option<&Rc<Frame>>) {
        let mut site = Site::default();
        frame.inspect(|frame| site.include(frame, frame.lanes.is_some()));
        for Running { reduction, input, value, .. } in &sums.members {
            let value = value.text();
            // Tiled kinds are bound by arithmetic. In the others, a product is often needed again.
            let fuses = *reduction == Reduction::Sum && !self.routine.kind.tile().is_empty();
            let statement =
                fuses.then(|| self.add_product(*input, &value)).flatten().unwrap_or_else(|| {
                    let input = self.value(*input).text();
                    format!("{value} = tf::{}({value}, {input});", reduction.merge().name())
                });
            self.each_lane(site.lanes().or(sums.lanes), vec![when(&site.conditions(), &statement)]);
        }
    }

    /// Moves each float sum's run into its total.
    fn settle(&mut self, sums: &Accumulators) {
        for Running { value, total, .. } in &sums.members {
            if let Some(total) = total {
                self.each_lane(
                    sums.lanes,
                    vec![format!("{}.take({});", total.text(), value.text())],
                );
            }
        }
    }

    /// A loop from `start` to `end` by `step`, whose sums are settled after every `run` rounds.
    fn counted_loop(
        &mut self,
        wish: &str,
        [start, end, step]: [&str; 3],
        sums: Option<&Accumulators>,
        run: usize,
        body: impl FnOnce(&mut Self, &str),
    ) {
        let head = |counter: &str, start: &str, end: &str, step: &str| {
            format!("for (Index {counter} = {start}; {counter} < {end}; {counter} += {step})")
        };
        let counter = self.names.fresh(wish);
        let sums = sums.filter(|sums| sums.members.iter().any(|member| member.total.is_some()));
        let unroll = UNROLL.min(run);
        self.open();
        let Some(sums) = sums.filter(|_| run > 1) else {
            body(self, &counter);
            sums.inspect(|sums| self.settle(sums));
            return self.close_loop(&head(&counter, start, end, step), unroll);
        };
        let first = self.names.fresh("run");
        let stride = if step == "1" { run.to_string() } else { format!("{run} * {step}") };
        let stop = self.index("run_end", &format!("tf::min({first} + {stride}, {end})"));
        self.open();
        body(self, &counter);
        self.close_loop(&head(&counter, &first, &stop, step), unroll);
        self.settle(sums);
        self.close_loop(&head(&first, start, end, &stride), 1);
    }

    /// A loop that the team shares. `body` is written with its axes bound.
    pub fn team_loop(
        &mut self,
        id: WalkId,
        sums: Option<&Accumulators>,
        body: impl FnOnce(&mut Self, &Rc<Frame>),
    ) {
        let walk = &self.routine.walks[id];
        let (member, size) = (format!("{}.member", self.team), format!("{}.size", self.team));
        if walk.resident {
            let frame = self.residents[id].clone().unwrap_or_else(|| {
                let spans = self.spans(walk);
                Rc::new(self.walk_frame(walk, &spans, (&member, &size), false))
            });
            self.residents[id] = Some(frame.clone());
            self.bind(frame.clone());
            return body(self, &frame);
        }
        let spans = self.spans(walk);
        let count = self.params[walk.count].clone();
        let step = match walk.lanes.packs {
            1 => size.clone(),
            packs => format!("{packs} * {size}"),
        };
        let run = if walk.lanes.count() > 1 { 1 } else { RUN };
        self.counted_loop("next", [&member, &count, &step], sums, run, |writer, next| {
            let frame = writer.walk_frame(walk, &spans, (next, &size), true);
            let frame = writer.bind(frame);
            body(writer, &frame);
        });
    }

    fn unrolled(&mut self, axes: &[Axis], sizes: &[usize], sums: &Accumulators) {
        let Some((&axis, axes)) = axes.split_first() else { return self.accumulate(sums, None) };
        for at in 0..sizes[0] {
            let frame = Frame { id: FrameId::Literal(at), uniform: true, ..Frame::default() };
            self.bind_axis(frame, axis, &format!("Index({at})"));
            self.unrolled(axes, &sizes[1..], sums);
        }
    }

    /// A plain loop for each of `axes`. With `strips`, every thread of the block runs them.
    fn nested_loops(&mut self, pass: &Pass, axes: &[Axis], strips: bool, sums: &Accumulators) {
        let (&axis, inner) = axes.split_first().expect("a reduction binds an axis");
        let span = self.span(axis, pass.share);
        if !inner.is_empty() {
            let bounds = [span.first(), &span.end, "1"];
            self.counted_loop(&axis_name(axis), bounds, None, 1, |writer, counter| {
                let frame = Frame { uniform: strips, ..writer.frame() };
                writer.bind_axis(frame, axis, counter);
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

    fn innermost_loop(&mut self, axis: Axis, span: &Span, in_strip: bool, sums: &Accumulators) {
        let bounds = [span.first(), &span.end, "1"];
        self.counted_loop(&axis_name(axis), bounds, Some(sums), RUN, |writer, counter| {
            let frame = writer.frame();
            if let Some(strip) = writer.strip.as_mut().filter(|_| in_strip) {
                strip.reader = frame.id;
            }
            writer.bind_axis(frame, axis, counter);
            writer.accumulate(sums, None);
        });
    }
}
