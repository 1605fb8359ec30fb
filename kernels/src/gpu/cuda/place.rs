//! Positions, loads and stores.

use super::names::type_name;
use super::scope::{Anchor, SourceWriter, Variable, all, when};
use crate::Merge;
use crate::gpu::code::{Arithmetic, Effect, Factor, Lanes, NodeKind, Place, Position, Sink};
use crate::kernel::NodeId;

/// An element, for lane `l`.
struct Located {
    /// The statements that compute its guarded positions.
    steps: Vec<String>,
    pointer: String,
    /// The conditions under which those are in range.
    in_range: Vec<String>,
    /// Their variables.
    positions: Vec<String>,
}

/// A store whose operands have been computed.
pub struct ReadyStore<'a> {
    sink: &'a Sink,
    located: Located,
    value: Variable,
    anchor: Anchor,
}

impl<'a> SourceWriter<'a> {
    fn times(&self, text: String, factor: Factor) -> String {
        match factor {
            Some(factor) => format!("{text} * {}", self.params[factor]),
            None => text,
        }
    }

    /// A position's value in lane `l`. Its type is unsigned, unless it saturates.
    pub fn position(&mut self, position: &Position) -> String {
        let mut terms = Vec::new();
        for &(axis, step) in &position.steps {
            terms.push((self.coordinate(axis).text.clone(), step));
        }
        for &(node, factor) in &position.lookups {
            terms.push((self.value(node).text(), factor));
        }
        let constant = position.constant.map(|constant| self.params[constant].clone());
        if position.arithmetic == Arithmetic::Saturating {
            let mut sum = format!("tf::Exact({})", constant.as_deref().unwrap_or("0"));
            for (text, factor) in terms {
                sum += &format!(".plus({text}, {})", factor.map_or("1", |at| &self.params[at]));
            }
            return sum + ".saturated()";
        }
        let terms = terms.into_iter().map(|(text, factor)| match position.arithmetic {
            Arithmetic::Index => self.times(text, factor),
            _ => self.times(format!("tf::u64({text})"), factor),
        });
        constant.into_iter().chain(terms).collect::<Vec<_>>().join(" + ")
    }

    fn locate(&mut self, place: &Place, data: &str, first: Option<String>) -> Located {
        let (mut steps, mut in_range, mut positions) = (Vec::new(), Vec::new(), Vec::new());
        let mut terms = Vec::from_iter(first);
        for &(axis, step) in &place.steps {
            terms.push(self.times(self.coordinate(axis).text.clone(), step));
        }
        for guard in &place.guards {
            let position = self.position(&guard.position);
            let name = self.names.fresh("position");
            let is_index = guard.position.arithmetic == Arithmetic::Index;
            let ty = if is_index { "Index" } else { "tf::u64" };
            steps.push(format!("const {ty} {name} = {position};"));
            in_range.push(format!("{name} < {}", self.params[guard.size]));
            positions.push(name.clone());
            terms.push(
                self.times(if is_index { name } else { format!("Index({name})") }, guard.stride),
            );
        }
        let pointer = if terms.is_empty() {
            data.into()
        } else {
            format!("tf::at({data}, {})", terms.join(" + "))
        };
        Located { steps, pointer, in_range, positions }
    }

    pub fn load(&mut self, id: NodeId, place: &Place, anchor: &Anchor) -> Variable {
        let data = self.params[place.pointer].clone();
        let Located { mut steps, pointer, in_range, .. } = self.locate(place, &data, None);
        let (dtype, wish) = (self.routine.nodes[id].dtype, format!("{} value", self.word_for(id)));
        let Some((lanes, live)) = self.packs(place, anchor) else {
            let read =
                format!("tf::read({pointer}, {})", all(&[anchor.conditions(), in_range].concat()));
            return self.define(dtype, &wish, anchor.lanes(), steps, &read);
        };
        let value = self.declare(&type_name(dtype), &wish, Some(lanes));
        let (width, wanted) = (lanes.width, all(&[anchor.live.clone(), in_range].concat()));
        let values = &value.name;
        steps.push(format!(
            "tf::read_pack<{width}>({values} + l, {pointer}, {live} + l, {wanted});"
        ));
        self.repeat(&format!("TF_PACKS({}, {width})", lanes.count()), steps);
        value
    }

    /// Computes all that a sink needs, at an anchor that includes its axes.
    pub fn prepare(&mut self, sink: &'a Sink, anchor: Anchor) -> ReadyStore<'a> {
        let (data, first) = match self.routine.bins {
            Some((_, first)) => (self.bins.clone(), Some(self.params[first].clone())),
            None => (self.params[sink.place.pointer].clone(), None),
        };
        let mut located = self.locate(&sink.place, &data, first);
        let value = match &self.routine.nodes[sink.value].kind {
            NodeKind::Load(place) if self.routine.effect == Effect::Drain => {
                let total = self.locate(place, &self.params[place.pointer].clone(), None);
                located.steps.extend(total.steps);
                located.in_range.extend(total.in_range);
                Variable { name: format!("tf::take({})", total.pointer), laned: false }
            }
            _ => self.value(sink.value),
        };
        ReadyStore { sink, located, value, anchor }
    }

    pub fn store(&mut self, store: ReadyStore) {
        let ReadyStore {
            sink,
            located: Located { mut steps, pointer, mut in_range, positions },
            mut value,
            anchor,
        } = store;
        let effect = self.routine.effect;
        let Some((lanes, live)) =
            self.packs(&sink.place, &anchor).filter(|_| effect == Effect::Assign)
        else {
            let mut arguments = value.text();
            let function = match (effect, sink.scatter) {
                (Effect::Insert { is_falling }, _) => {
                    in_range.pop();
                    arguments += &format!(
                        ", {}, {}",
                        positions.join(", "),
                        self.params[sink.place.guards[1].size]
                    );
                    if is_falling { "insert<true>" } else { "insert<false>" }
                }
                (Effect::Assign, _) => "write",
                (Effect::Add | Effect::AddInBins, Some(Merge::Max)) => "scatter_rank<true>",
                (Effect::Add | Effect::AddInBins, Some(Merge::Min)) => "scatter_rank<false>",
                (Effect::Add | Effect::AddInBins, _) => "scatter",
                (Effect::Fold | Effect::Drain, Some(Merge::Max)) => "fold_rank<true>",
                (Effect::Fold | Effect::Drain, Some(Merge::Min)) => "fold_rank<false>",
                (Effect::Fold | Effect::Drain, _) => "fold",
            };
            let statement = format!("tf::{function}({pointer}, {arguments});");
            steps.push(when(&[anchor.conditions(), in_range].concat(), &statement));
            return self.each_lane(anchor.lanes(), steps);
        };
        if !value.laned {
            let dtype = self.routine.nodes[sink.value].dtype;
            value = self.define(dtype, "copies", Some(lanes), Vec::new(), &value.name);
        }
        let (width, wanted) = (lanes.width, all(&[anchor.live.clone(), in_range].concat()));
        let values = &value.name;
        steps.push(format!(
            "tf::write_pack<{width}>({pointer}, {values} + l, {live} + l, {wanted});"
        ));
        self.repeat(&format!("TF_PACKS({}, {width})", lanes.count()), steps);
    }

    /// The anchor's lanes and their `live`, if each pack of them is one access at `place`.
    fn packs(&self, place: &Place, anchor: &Anchor) -> Option<(Lanes, String)> {
        let binding = anchor.laned.as_ref()?;
        let lanes = binding.lanes.filter(|lanes| lanes.width > 1)?;
        let along = binding.coordinates.last()?.axis;
        // An inner loop may shadow that axis, and leave only the binding's others to the lanes.
        let packs = place.packs_along == Some(along) && self.binding_of(along).id == binding.id;
        packs.then_some((lanes, binding.live.clone()?))
    }
}
