//! The state of a routine that is being written: open scopes, bound axes and known values.

use super::Dialect;
use super::limit::FAR_END;
use super::names::{Identifiers, axis_name};
use super::tile::Strip;
use crate::DType;
use crate::gpu::code::{EntryPoint, Lanes, ParamType};
use crate::kernel::{Axis, AxisSet, Function, NodeId};
use std::collections::HashMap;
use std::rc::Rc;

/// The coordinates that one loop gives to some axes.
#[derive(Clone, Default)]
pub struct Binding {
    pub id: BindingId,
    /// The scope that declares them. Scope 0 is the body of the grid's loop.
    pub depth: usize,
    /// Packs lie along the last.
    pub coordinates: Vec<Coordinate>,
    /// The variable that tells whether the coordinates are in range; none if they always are. With
    /// lanes, it is an array.
    pub live: Option<String>,
    /// None if each thread has one point.
    pub lanes: Option<Lanes>,
    /// Whether all threads of a block have the same coordinates.
    pub uniform: bool,
    /// Whether it is the grid's, whose scope all threads of a team or tile go through together.
    pub of_grid: bool,
}

/// Equal in bindings that give an axis the same coordinate.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub enum BindingId {
    #[default]
    None,
    SharedLoop(usize),
    /// One position of an axis that is written out.
    Literal(usize),
}

#[derive(Clone)]
pub struct Coordinate {
    pub axis: Axis,
    pub text: String,
    /// Whether it differs between lanes; `text` then means lane `l`.
    pub laned: bool,
}

/// Where something that varies along certain axes is computed.
#[derive(Clone, Default)]
pub struct Anchor {
    pub depth: usize,
    /// The binding along whose lanes it varies. There is never more than one.
    pub laned: Option<Rc<Binding>>,
    /// The conditions under which its other coordinates are in range.
    pub live: Vec<String>,
}

impl Anchor {
    pub fn lanes(&self) -> Option<Lanes> {
        self.laned.as_ref().and_then(|binding| binding.lanes)
    }

    /// Adds a binding, along whose lanes it may or may not vary.
    pub fn include(&mut self, binding: &Rc<Binding>, laned: bool) {
        self.depth = self.depth.max(binding.depth);
        let Some(live) = &binding.live else { return };
        let first_lane = if binding.lanes.is_some() { format!("{live}[0]") } else { live.clone() };
        if laned {
            self.live.retain(|other| *other != first_lane);
            self.laned = Some(binding.clone());
        } else if !self.live.contains(&first_lane)
            && self.laned.as_ref().is_none_or(|laned| laned.id != binding.id)
        {
            self.live.push(first_lane);
        }
    }

    /// All conditions for lane `l`.
    pub fn conditions(&self) -> Vec<String> {
        let lane =
            self.laned.iter().flat_map(|binding| &binding.live).map(|live| format!("{live}[l]"));
        lane.chain(self.live.iter().cloned()).collect()
    }
}

/// A variable, which is an array if it has lanes.
#[derive(Clone)]
pub struct Variable {
    pub name: String,
    pub laned: bool,
}

impl Variable {
    /// Its value in lane `l`.
    pub fn text(&self) -> String {
        if self.laned { format!("{}[l]", self.name) } else { self.name.clone() }
    }
}

pub struct SourceWriter<'a> {
    pub routine: &'a EntryPoint,
    pub entry: &'a str,
    pub dialect: &'a dyn Dialect,
    pub names: Identifiers,
    pub params: Vec<String>,
    /// What stands ahead of the function: the definitions of the bodies, and any shared arrays.
    pub bodies: String,
    /// The name of each body, by its inputs and by whether it adds to a sum.
    pub body_names: HashMap<(Function, Vec<NodeId>, bool), String>,
    /// The lines of each open scope. An outer scope can still grow: a scope's text joins its
    /// parent's only when it closes.
    pub scopes: Vec<Vec<String>>,
    /// The binding that binds each axis now.
    pub bindings: Vec<Option<Rc<Binding>>>,
    /// For each [far](Self::is_far) axis, the coordinate at which its latest loop starts.
    pub origins: Vec<Option<String>>,
    pub values: HashMap<(NodeId, Vec<BindingId>), Variable>,
    /// The binding of each resident walk that has been opened.
    pub residents: Vec<Option<Rc<Binding>>>,
    /// In a tiled kind, the binding of the first point of the block's tile.
    pub corner: Rc<Binding>,
    pub strip: Option<Strip>,
    pub shared_bytes: usize,
    /// The name of the `Team`.
    pub team: String,
    /// The name of the block's own bins.
    pub bins: String,
    loops: usize,
}

impl<'a> SourceWriter<'a> {
    pub fn new(routine: &'a EntryPoint, entry: &'a str, dialect: &'a dyn Dialect) -> Self {
        // The user's own names are given out first, so that they stay as they are.
        let mut names = Identifiers::new(dialect.name_suffix());
        let mut params = vec![String::new(); routine.params.len()];
        let is_read = |owner| {
            routine
                .params
                .iter()
                .any(|at| at.owner == owner && matches!(at.ty, ParamType::Input(_)))
        };
        for users in [true, false] {
            for (name, param) in params.iter_mut().zip(&routine.params) {
                if param.role.is_empty() == users {
                    let axis = param.axis.map(axis_name).unwrap_or_default();
                    let updates = matches!(param.ty, ParamType::Output(_)) && is_read(param.owner);
                    let role = if updates { "new" } else { param.role };
                    *name = names.fresh(&format!("{} {role} {axis}", param.owner));
                }
            }
        }
        Self {
            routine,
            entry,
            dialect,
            team: names.fresh("team"),
            bins: names.fresh("bins"),
            names,
            params,
            bodies: String::new(),
            body_names: HashMap::new(),
            scopes: vec![Vec::new()],
            bindings: vec![None; routine.axis_count],
            origins: vec![None; routine.axis_count],
            values: HashMap::new(),
            residents: vec![None; routine.walks.len()],
            corner: Rc::default(),
            strip: None,
            shared_bytes: 0,
            loops: 0,
        }
    }

    pub fn depth(&self) -> usize {
        self.scopes.len() - 1
    }

    pub fn line(&mut self, line: impl Into<String>) {
        let depth = self.depth();
        self.scopes[depth].push(line.into());
    }

    pub fn open(&mut self) {
        self.scopes.push(Vec::new());
    }

    /// Ends the innermost scope, as the body of a loop. If it holds no other loop it is unrolled,
    /// so that the loads of several rounds are in flight.
    pub fn close_loop(&mut self, head: &str, unroll: usize) {
        let lines = self.scopes.pop().expect("a scope is open");
        let innermost = !lines.iter().any(|line| line.starts_with("for ("));
        self.dialect
            .unroll(if innermost { unroll } else { 1 })
            .into_iter()
            .for_each(|it| self.line(it));
        self.block(head, lines);
    }

    pub fn block(&mut self, head: &str, lines: Vec<String>) {
        self.line(format!("{head} {{"));
        lines.into_iter().for_each(|line| self.line(format!("    {line}")));
        self.line("}");
    }

    /// Runs `statements` for each lane `l`, or once if there are no lanes.
    pub fn each_lane(&mut self, lanes: Option<Lanes>, statements: Vec<String>) {
        match lanes {
            Some(lanes) => self.lanes_by(lanes, 1, statements),
            None => statements.into_iter().for_each(|statement| self.line(statement)),
        }
    }

    /// Runs `statements` for every `width`th lane `l`.
    pub fn lanes_by(&mut self, lanes: Lanes, width: usize, statements: Vec<String>) {
        if let Some(head) = self.dialect.lanes(lanes.count(), width) {
            return self.repeat(&head, statements);
        }
        for lane in (0..lanes.count()).step_by(width) {
            let first = format!("{{ {} = {lane};", self.dialect.constant("Index", "l"));
            if let [only] = &statements[..] {
                self.line(format!("{first} {only} }}"));
            } else {
                self.line(first);
                statements.iter().for_each(|statement| self.line(format!("    {statement}")));
                self.line("}");
            }
        }
    }

    pub fn repeat(&mut self, head: &str, statements: Vec<String>) {
        match &statements[..] {
            [only] => self.line(self.dialect.under(head, only)),
            _ => self.block(head, statements),
        }
    }

    /// Declares a variable, with a value for each lane if there are lanes.
    pub fn declare(&mut self, ty: &str, wish: &str, lanes: Option<Lanes>) -> Variable {
        let name = self.names.fresh(wish);
        self.line(self.dialect.variable(ty, &name, lanes.map(Lanes::count)) + ";");
        Variable { name, laned: lanes.is_some() }
    }

    /// Declares a variable with its value. In each lane, `steps` come before `expression`.
    pub fn define(
        &mut self,
        dtype: DType,
        wish: &str,
        lanes: Option<Lanes>,
        mut steps: Vec<String>,
        expression: &str,
    ) -> Variable {
        let ty = self.dialect.type_name(dtype);
        let value = match lanes {
            Some(_) => self.declare(&ty, wish, lanes),
            None => Variable { name: self.names.fresh(wish), laned: false },
        };
        let target =
            if value.laned { value.text() } else { self.dialect.variable(&ty, &value.name, None) };
        steps.push(format!("{target} = {expression};"));
        self.each_lane(lanes, steps);
        value
    }

    /// Declares a constant of the index type, and gives its name.
    pub fn index(&mut self, wish: &str, expression: &str) -> String {
        let name = self.names.fresh(wish);
        self.line(format!("{} = {expression};", self.dialect.constant("Index", &name)));
        name
    }

    /// The same for the lesser of two values.
    pub fn least(&mut self, wish: &str, a: &str, b: &str) -> String {
        self.index(wish, &format!("{}({a}, {b})", self.dialect.helper("min", &[DType::U32])))
    }

    /// A new name outside the function. The entry's name tells the routines of one text apart.
    pub fn global_name(&mut self, wish: &str) -> String {
        format!("{}_of_{}", self.names.fresh(wish).trim_end_matches('_'), self.entry)
    }

    /// `statement`, under `conditions`.
    pub fn when(&self, conditions: &[String], statement: &str) -> String {
        match conditions {
            [] => statement.into(),
            _ => self.dialect.under(&format!("if ({})", all(conditions)), statement),
        }
    }

    /// The head of a loop whose counter is an `Index`.
    pub fn loop_head(&self, counter: &str, [start, end, step]: [&str; 3]) -> String {
        let declared = self.dialect.variable("Index", counter, None);
        let next = end.strip_suffix(FAR_END).map_or(format!("{counter} += {step}"), |span| {
            let [counter, span] = [counter, span].map(|name| self.dialect.reference(name));
            format!("{}({counter}, {step}, {span})", self.dialect.helper("count_on", &[]))
        });
        format!("for ({declared} = {start}; {counter} < {end}; {next})")
    }

    /// A binding with no coordinates yet, in the innermost scope.
    pub fn binding(&mut self) -> Binding {
        self.loops += 1;
        Binding { id: BindingId::SharedLoop(self.loops), depth: self.depth(), ..Binding::default() }
    }

    pub fn bind(&mut self, binding: impl Into<Rc<Binding>>) -> Rc<Binding> {
        let binding = binding.into();
        for coordinate in &binding.coordinates {
            self.bindings[coordinate.axis] = Some(binding.clone());
        }
        binding
    }

    /// Binds one axis to a coordinate that is in range, and the same in all lanes.
    pub fn bind_axis(&mut self, binding: Binding, axis: Axis, text: &str) {
        let text = self.origins[axis].as_ref().map_or(text.into(), |origin| {
            self.dialect.position(DType::U64, Some(origin), &[(text.into(), DType::U32, None)])
        });
        let coordinates = vec![Coordinate { axis, text, laned: false }];
        self.bind(Binding { coordinates, ..binding });
    }

    pub fn binding_of(&self, axis: Axis) -> &Rc<Binding> {
        self.bindings[axis].as_ref().expect("a node's axes are bound where it is used")
    }

    pub fn coordinate(&self, axis: Axis) -> &Coordinate {
        let coordinates = &self.binding_of(axis).coordinates;
        coordinates.iter().find(|at| at.axis == axis).expect("a binding has its axes")
    }

    pub fn anchor(&self, axes: AxisSet) -> Anchor {
        let mut anchor = Anchor::default();
        axes.iter()
            .for_each(|axis| anchor.include(self.binding_of(axis), self.coordinate(axis).laned));
        anchor
    }

    /// Has `write` add to the scope at `depth`, ahead of the scopes that are open inside it. What
    /// it binds does not last.
    pub fn at_depth<T>(&mut self, depth: usize, write: impl FnOnce(&mut Self) -> T) -> T {
        let inner = self.scopes.split_off(depth + 1);
        let bindings = self.bindings.clone();
        let result = write(self);
        self.bindings = bindings;
        self.scopes.extend(inner);
        result
    }
}

/// `conditions`, all together.
pub fn all(conditions: &[String]) -> String {
    if conditions.is_empty() { "true".into() } else { conditions.join(" && ") }
}
