//! Turns a loop's counter into coordinates.

use super::names::axis_name;
use super::scope::{Binding, Coordinate, SourceWriter, Variable};
use crate::gpu::code::{Digit, Edge, Lanes, Share, Walk};
use crate::kernel::Axis;

/// The values that a loop gives to an axis.
pub struct Bounds {
    /// None for 0.
    pub start: Option<String>,
    pub end: String,
}

impl Bounds {
    pub fn first(&self) -> &str {
        self.start.as_deref().unwrap_or("0")
    }
}

impl SourceWriter<'_> {
    /// The span of `axis`, of which `share` may take a part.
    pub fn span(&mut self, axis: Axis, share: Option<Share>) -> Bounds {
        let size = self.params[axis].clone();
        let Some(Share { part, len, .. }) = share.filter(|share| share.axis == axis) else {
            return Bounds { start: None, end: size };
        };
        let len = self.params[len].clone();
        let start = self.index("share_start", &format!("{} * {len}", self.coordinate(part).text));
        let end = self.least("share_end", &format!("{start} + {len}"), &size);
        Bounds { start: Some(start), end }
    }

    pub fn spans(&mut self, walk: &Walk) -> Vec<Bounds> {
        walk.digits.iter().map(|digit| self.span(digit.axis, walk.share)).collect()
    }

    /// The coordinates of a thread whose packs are at counts `first`, `first + stride` and so on.
    /// With no stride, `first` is lane `l`'s count. If `checked`, `first` is known to be below the walk's count.
    pub fn walk_binding(
        &mut self,
        walk: &Walk,
        spans: &[Bounds],
        (first, stride): (&str, &str),
        checked: bool,
    ) -> Binding {
        let Lanes { packs, width } = walk.lanes;
        let lanes = (walk.lanes.count() > 1).then_some(walk.lanes);
        let declare = |digit: &Digit| self.declare("Index", &axis_name(digit.axis), lanes);
        let axes: Vec<Variable> = walk.digits.iter().map(declare).collect();
        let needs_live = lanes.is_some() || !checked || walk.share.is_some();
        let live = needs_live.then(|| self.declare("bool", "live", lanes));

        let counter = self.names.fresh("counter");
        let declared = self.dialect.variable("Index", &counter, None);
        let mut steps = vec![match (packs, width) {
            _ if packs == 1 || stride.is_empty() => format!("{declared} = {first};"),
            (_, 1) => format!("{declared} = {first} + l * {stride};"),
            _ => format!("{declared} = {first} + l / {width} * {stride};"),
        }];
        if let Some(live) = &live {
            let counted = match walk.edge {
                Edge::Wraps(points) => {
                    format!("{counter} * {width} + l % {width} < {}", self.params[points])
                }
                _ if checked && packs == 1 => "true".into(),
                _ => format!("{counter} < {}", self.params[walk.count]),
            };
            steps.push(format!("{} = {counted};", live.text()));
        }
        let wraps = matches!(walk.edge, Edge::Wraps(_));
        steps.extend(match wraps {
            true => self.wrapping_digits(walk, &axes, &counter),
            false => self.digits(walk, spans, &axes, &counter, live.as_ref()),
        });
        self.each_lane(lanes, steps);

        let mut binding = Binding { lanes, live: live.map(|live| live.name), ..self.binding() };
        for (at, (digit, axis)) in walk.digits.iter().zip(&axes).enumerate() {
            let laned = axis.laned && (packs > 1 || wraps || at + 1 == axes.len());
            let text = if axis.laned && !laned { format!("{}[0]", axis.name) } else { axis.text() };
            binding.coordinates.push(Coordinate { axis: digit.axis, text, laned });
        }
        binding
    }

    /// Takes the last digit off the variable `number`.
    fn digit(&self, digit: &Digit, number: &str) -> String {
        match digit.base.map(|base| base.map(|param| &self.params[param])) {
            Some([base, multiplier, shift]) => {
                let (peel, number) =
                    (self.dialect.helper("peel", &[]), self.dialect.reference(number));
                format!("{peel}({number}, {base}, {multiplier}, {shift})")
            }
            None => number.into(),
        }
    }

    /// Statements that set lane `l`'s coordinates. A pack's lanes have the same counter, so the
    /// compiler divides once for all of them.
    fn digits(
        &self,
        walk: &Walk,
        spans: &[Bounds],
        axes: &[Variable],
        counter: &str,
        live: Option<&Variable>,
    ) -> Vec<String> {
        let mut steps = Vec::new();
        for (at, (digit, span)) in walk.digits.iter().zip(spans).enumerate().rev() {
            let in_pack = walk.lanes.width > 1 && at + 1 == spans.len();
            let mut text =
                span.start.as_ref().map(|start| format!("{start} + ")).unwrap_or_default();
            text += &self.digit(digit, counter);
            if digit.unit > 1 {
                text += &format!(" * {}", digit.unit);
            }
            if in_pack {
                text += &format!(" + l % {}", walk.lanes.width);
            }
            steps.push(format!("{} = {text};", axes[at].text()));
            let overruns = span.start.is_some() || (in_pack && walk.edge == Edge::Ragged);
            if let Some(live) = live.filter(|_| overruns) {
                steps.push(format!("{} &= {} < {};", live.text(), axes[at].text(), span.end));
            }
        }
        steps
    }

    /// The same for packs that run on from row to row: each lane counts on from the one before.
    fn wrapping_digits(&mut self, walk: &Walk, axes: &[Variable], counter: &str) -> Vec<String> {
        let (width, carry) = (walk.lanes.width, self.names.fresh("carry"));
        let digits = || walk.digits.iter().zip(axes).rev();
        let mut steps =
            vec![format!("if (l % {width} == 0) {{"), format!("    {counter} *= {width};")];
        for (digit, axis) in digits() {
            steps.push(format!("    {} = {};", axis.text(), self.digit(digit, counter)));
        }
        let declared = self.dialect.variable("bool", &carry, None);
        steps.extend(["} else {".into(), format!("    {declared} = true;")]);
        let (advance, changed) =
            (self.dialect.helper("advance", &[]), self.dialect.reference(&carry));
        for (digit, Variable { name, .. }) in digits() {
            steps.push(match digit.base.map(|base| &self.params[base[0]]) {
                Some(base) => {
                    format!("    {name}[l] = {advance}({name}[l - 1], {base}, {changed});")
                }
                None => format!("    {name}[l] = {name}[l - 1] + Index({carry});"),
            });
        }
        steps.push("}".into());
        steps
    }
}
