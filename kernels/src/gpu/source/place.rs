//! Positions, loads and stores.

use super::Pack;
use super::scope::{Anchor, SourceWriter, Variable, all};
use crate::DType;
use crate::gpu::code::{
    Arithmetic, Effect, Factor, Lanes, NodeKind, ParamType, Place, Position, Sink,
};
use crate::kernel::NodeId;

/// An element, for lane `l`.
pub struct Located {
    /// The statements that compute its guarded positions.
    pub steps: Vec<String>,
    pub pointer: String,
    /// The conditions under which those are in range.
    pub in_range: Vec<String>,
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
            let dtype = if self.is_far(axis) { DType::I64 } else { DType::U32 };
            terms.push((self.coordinate(axis).text.clone(), dtype, step));
        }
        for &(node, factor) in &position.lookups {
            terms.push((self.value(node).text(), self.routine.nodes[node].dtype, factor));
        }
        let param = |at: usize| self.params[at].as_str();
        let start = position.constant.map(param);
        let dtype = match position.arithmetic {
            Arithmetic::Bits64 => DType::U64,
            Arithmetic::Saturating => DType::I64,
            Arithmetic::Index => {
                let terms = terms.into_iter().map(|(text, _, factor)| self.times(text, factor));
                return start
                    .map(String::from)
                    .into_iter()
                    .chain(terms)
                    .collect::<Vec<_>>()
                    .join(" + ");
            }
        };
        let terms: Vec<_> = terms.into_iter().map(|it| (it.0, it.1, it.2.map(param))).collect();
        self.dialect.position(dtype, start, &terms)
    }

    pub fn locate(&mut self, place: &Place, data: &str, first: Option<String>) -> Located {
        let (mut steps, mut in_range, mut positions) = (Vec::new(), Vec::new(), Vec::new());
        let mut terms = Vec::from_iter(first);
        for &(axis, step) in &place.steps {
            terms.push(self.times(self.coordinate(axis).text.clone(), step));
        }
        for guard in &place.guards {
            let position = self.position(&guard.position);
            let name = self.names.fresh("position");
            let size = &self.params[guard.size];
            let (ty, [test, index]) = match guard.position.arithmetic {
                Arithmetic::Index => ("Index".into(), [format!("{name} < {size}"), name.clone()]),
                _ => (self.dialect.type_name(DType::U64), self.dialect.in_range(&name, size)),
            };
            steps.push(format!("{} = {position};", self.dialect.constant(&ty, &name)));
            in_range.push(test);
            positions.push(index.clone());
            terms.push(self.times(index, guard.stride));
        }
        let pointer =
            if terms.is_empty() { data.into() } else { self.dialect.at(data, &terms.join(" + ")) };
        Located { steps, pointer, in_range, positions }
    }

    pub fn load(&mut self, id: NodeId, place: &Place, anchor: &Anchor) -> Variable {
        let data = self.params[place.pointer].clone();
        let Located { mut steps, pointer, in_range, .. } = self.locate(place, &data, None);
        let (dtype, wish) = (self.routine.nodes[id].dtype, format!("{} value", self.word_for(id)));
        let Some((lanes, width, live)) = self.packs(place, anchor) else {
            let read =
                self.dialect.read(place, &pointer, &all(&[anchor.conditions(), in_range].concat()));
            return self.define(dtype, &wish, anchor.lanes(), steps, &read);
        };
        let (value, count) =
            (Variable { name: self.names.fresh(&wish), laned: true }, lanes.count());
        let packed = match self.routine.params[place.pointer].ty {
            ParamType::Input(stored) => self.dialect.packed_lanes(stored, &value.name, count),
            _ => None,
        };
        let array =
            || self.dialect.variable(&self.dialect.type_name(dtype), &value.name, Some(count));
        self.line(packed.unwrap_or_else(array) + ";");
        let wanted = &all(&[anchor.live.clone(), in_range].concat());
        let values = &value.name;
        let pack = Pack { place, width, pointer: &pointer, values, live: &live, wanted };
        steps.extend(self.dialect.read_pack(pack));
        self.lanes_by(lanes, width, steps);
        value
    }

    /// Computes all that a sink needs, at an anchor that includes its axes.
    pub fn prepare(&mut self, sink: &'a Sink, anchor: Anchor) -> ReadyStore<'a> {
        let (data, first) = match self.routine.bins {
            Some((_, first)) => (self.bins.clone(), Some(self.params[first].clone())),
            None => (self.params[sink.place.pointer].clone(), None),
        };
        let mut located = self.locate(&sink.place, &data, first);
        let effect = self.routine.effect;
        let total = match &self.routine.nodes[sink.value].kind {
            NodeKind::Load(place) if matches!(effect, Effect::Fold | Effect::Drain) => {
                let total = self.locate(place, &self.params[place.pointer].clone(), None);
                self.dialect.total(place, &total.pointer, effect).map(|text| (text, total))
            }
            _ => None,
        };
        let value = match total {
            Some((name, total)) => {
                located.steps.extend(total.steps);
                located.in_range.extend(total.in_range);
                Variable { name, laned: false }
            }
            None => self.value(sink.value),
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
        let (effect, dtype) = (self.routine.effect, self.routine.nodes[sink.value].dtype);
        let Some((lanes, width, live)) =
            self.packs(&sink.place, &anchor).filter(|_| effect == Effect::Assign)
        else {
            let mut arguments = value.text();
            if let Effect::Insert { .. } = effect {
                in_range.pop();
                let room = &self.params[sink.place.guards[1].size];
                arguments += &format!(", {}, {room}", positions.join(", "));
            }
            let function = self.dialect.store(&sink.place, effect, sink.scatter, dtype);
            let statement = format!("{function}({pointer}, {arguments});");
            steps.push(self.when(&[anchor.conditions(), in_range].concat(), &statement));
            return self.each_lane(anchor.lanes(), steps);
        };
        if !value.laned {
            value = self.define(dtype, "copies", Some(lanes), Vec::new(), &value.name);
        }
        let wanted = &all(&[anchor.live.clone(), in_range].concat());
        let values = &value.name;
        let pack =
            Pack { place: &sink.place, width, pointer: &pointer, values, live: &live, wanted };
        steps.extend(self.dialect.write_pack(pack));
        self.lanes_by(lanes, width, steps);
    }

    /// The anchor's lanes, how many make one access at `place`, and their `live`; if several do.
    fn packs(&self, place: &Place, anchor: &Anchor) -> Option<(Lanes, usize, String)> {
        let binding = anchor.laned.as_ref()?;
        let lanes = binding.lanes.filter(|lanes| lanes.width > 1)?;
        let along = binding.coordinates.last()?.axis;
        // An inner loop may shadow that axis, and leave only the binding's others to the lanes.
        let packs = place.packs_along == Some(along) && self.binding_of(along).id == binding.id;
        let width = self.dialect.pack_width(place, lanes.width);
        (packs && width > 1).then_some((lanes, width, binding.live.clone()?))
    }
}
