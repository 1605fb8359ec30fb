//! Statements that define tensors, and the results of a formula.

use super::*;
use crate::syntax::{Assignment, Several, Statement};

/// What a block, a call or a last expression gives.
pub struct Values {
    /// Each with the span to blame for it.
    pub items: Vec<(Variable, Span)>,
    /// Whether they are written as a tuple, even of one.
    pub tuple: bool,
}

/// Takes a value apart.
type Parts<'f, 'a> = dyn Fn(&Checker<'a>, DraftId) -> Result<Vec<(DraftId, Option<TypeId>)>> + 'f;

impl<'a> Checker<'a> {
    /// Gives the last expression, whose items meet `dtypes`, or else the new outputs.
    pub fn block(
        &mut self,
        block: &'a Block,
        mut names: Names<'a>,
        dtypes: &[TypeId],
    ) -> Result<Values> {
        let mut outputs = Vec::new();
        for statement in &block.statements {
            names = self.statement(statement, &mut outputs, names)?;
        }
        match (&block.last, &outputs[..]) {
            (Some(last), []) => self.values(last, &names, dtypes),
            (Some(last), [(name, _), ..]) => bail!(
                last.span,
                "new outputs and a last expression do not mix: write `let {name} = ..`, or name \
                 this value too"
            ),
            (None, _) => {
                let items = outputs.iter().map(|at| (self.slots[at.1].clone(), at.0.span()));
                Ok(Values { items: items.collect(), tuple: false })
            }
        }
    }

    /// Gives the names in force after the statement.
    fn statement(
        &mut self,
        statement: &'a Statement,
        outputs: &mut Vec<(&'a Name, SlotId)>,
        mut names: Names<'a>,
    ) -> Result<Names<'a>> {
        let (span, limit) = (statement.span(), limits::STATEMENTS);
        self.usage.statements += 1;
        if self.usage.statements > limit {
            bail!(span, "a formula has at most {limit} statements: split this one up");
        }
        match statement {
            Statement::Output(assignment, _) => {
                let first = self.graph.tensors.len();
                let variable = self.assigned(assignment, &names)?;
                names = self.bind_output(&assignment.name, (variable, first), outputs, names)?;
            }
            Statement::Let(assignment) => {
                let variable = self.assigned(assignment, &names)?;
                names = self.bind(&assignment.name, variable, names)?;
            }
            Statement::Several(several) => {
                let first = self.graph.tensors.len();
                for ((name, _), variable) in several.left.iter().zip(self.several(several, &names)?)
                {
                    names = match several.are_outputs {
                        true => self.bind_output(name, (variable, first), outputs, names)?,
                        false => self.bind(name, variable, names)?,
                    };
                }
            }
            Statement::Helper(name, parameters, body) => {
                names = names.with(name, self.helper(parameters, body, &names));
            }
            Statement::Update(update) => self.update(update, &names)?,
            Statement::Call(value) => match self.as_call(value, &names) {
                Some(call) => drop(self.inline(call, &names)?),
                None => {
                    bail!(span, "this value is not used: name it with `y = ..`, or remove the `;`")
                }
            },
        }
        Ok(names)
    }

    /// `first` is the first tensor of the statement that has defined the variable.
    fn bind_output(
        &mut self,
        name: &'a Name,
        (variable, first): (Variable, TensorId),
        outputs: &mut Vec<(&'a Name, SlotId)>,
        names: Names<'a>,
    ) -> Result<Names<'a>> {
        let (span, hint) = (name.span(), format!("to overwrite it, write `*{name} = ..`"));
        if outputs.iter().any(|(earlier, _)| earlier.is(name)) {
            bail!(span, "`{name}` is an output already: {hint}");
        } else if self.calls.len() < 2 && self.operands.iter().any(|at| at.is_named(name)) {
            bail!(
                span,
                "`{name}` is an operand of this formula, so a new output cannot take its name: {hint}"
            );
        }
        outputs.push((name, self.slots.len()));
        let is_new_map = variable.tensor >= first
            && matches!(self.graph.tensors[variable.tensor].source, Source::Map(..));
        let is_kept = is_new_map && self.calls.is_empty();
        self.bind(name, Variable { rounds: true, is_kept, untyped: None, ..variable }, names)
    }

    /// The values of a statement with a tuple on its left.
    fn several(
        &mut self,
        Several { left, value, .. }: &'a Several,
        names: &Names<'a>,
    ) -> Result<Vec<Variable>> {
        let subscripts: Vec<_> = left.iter().filter_map(|item| item.1.as_ref()).collect();
        if subscripts.is_empty() {
            let Values { items, .. } = self.values(value, names, &[])?;
            if items.len() != left.len() {
                bail!(value.span, "this has {} values for {} names", items.len(), left.len());
            }
            return Ok(items.into_iter().map(|item| item.0).collect());
        }
        let first = new_indices(subscripts[0])?;
        for (name, own) in left {
            let indices = own.as_ref().map(new_indices).transpose()?.unwrap_or_default();
            let is_alike = own
                .as_ref()
                .is_some_and(|own| own.leading.is_some() == subscripts[0].leading.is_some())
                && indices.len() == first.len()
                && indices.iter().zip(&first).all(|(a, b)| a.0.is(b.0));
            if !is_alike {
                bail!(
                    name.span(),
                    "the values of a tuple are computed together, so `{name}` needs the indices of the others"
                );
            }
        }
        let variables = self.define_each(&subscripts, value, names, &|this, draft| {
            Ok(this
                .exactly(draft, left.len(), value.span)?
                .into_iter()
                .map(|it| (it, None))
                .collect())
        })?;
        for ((name, _), variable) in left.iter().zip(&variables) {
            self.graph.tensors[variable.tensor].name.clone_from(&name.text);
        }
        Ok(variables)
    }

    fn bind(&mut self, name: &'a Name, value: Variable, names: Names<'a>) -> Result<Names<'a>> {
        let value = Variable { name: name.text.clone(), writable: true, ..value };
        let value = self.numbered_alias(value, name.span())?;
        Ok(names.with(name, Binding::Variable(self.add_slot(value))))
    }

    fn assigned(&mut self, assignment: &'a Assignment, names: &Names<'a>) -> Result<Variable> {
        let (Assignment { name, subscripts, value }, first) =
            (assignment, self.graph.tensors.len());
        let variable = match (subscripts, self.as_call(value, names)) {
            (Some(_), _) => self.define(subscripts.as_ref(), value, names, None)?,
            (None, Some(call)) if call.function.tuple => {
                bail!(value.span, "this gives a tuple: write `let (a, b) = ..`")
            }
            (None, Some(call)) => self.inline(call, names)?.items.remove(0).0,
            (None, None) => self.tensor_of(value, names, None)?,
        };
        self.name_tensors(first, variable.tensor, name);
        Ok(variable)
    }

    /// Names a statement's tensors, from the `first` on, for messages and `explain`. Its reductions
    /// are `top` in `let top = max(x)`, and `top_max` in `let top = max(x) + 1.0`.
    fn name_tensors(&mut self, first: TensorId, result: TensorId, name: &Name) {
        let value = self.graph.tensors[result].source.values().pop();
        let read = value.and_then(|value| match self.graph.node(value) {
            Node::Read(read) => Some(read.tensor),
            _ => None,
        });
        for (id, tensor) in self.graph.tensors.iter_mut().enumerate().skip(first) {
            let is_unnamed = ReductionRow::named(&tensor.name).is_some();
            tensor.name = match tensor.source {
                Source::Operand(..) => continue,
                _ if id == result => name.text.clone(),
                Source::Reduce(..) if is_unnamed && read == Some(id) => name.text.clone(),
                Source::Reduce(..) if is_unnamed => format!("{name}_{}", tensor.name),
                _ => continue,
            };
        }
    }

    /// An expression as a whole tensor, which `meets` a type if one is given.
    pub fn tensor_of(
        &mut self,
        expr: &'a Expr,
        names: &Names<'a>,
        meets: Option<TypeId>,
    ) -> Result<Variable> {
        let is_size = matches!(&*expr.kind, ExprKind::Name(name)
            if names.tensor(name).is_none() && matches!(names.value(name), Some(Binding::Axis(_))));
        let is_field = matches!(&*expr.kind, ExprKind::Rust(rust) if self.fields_of_tuple(rust, names).is_some());
        let slot = if is_size || is_field { None } else { self.slot(expr, names)? };
        let variable = match (slot, self.as_call(expr, names)) {
            (Some(slot), _) => self.slots[slot].clone(),
            (None, Some(call)) => self.inline_as_value(call, names)?,
            (None, None) => return self.define(None, expr, names, meets),
        };
        match meets {
            Some(ty) => self.meeting(variable, ty, expr.span),
            None => Ok(variable),
        }
    }

    /// The variable, converted if it is a plain number and `ty` is not.
    pub fn meeting(&mut self, variable: Variable, ty: TypeId, span: Span) -> Result<Variable> {
        let types = &self.graph.types;
        if types.is_strong(ty) && !types.is_strong(variable.ty) {
            return self.copy(&variable, Some(ty), span);
        }
        self.join_all(&[(ty, span), (variable.ty, span)]);
        Ok(variable)
    }

    /// A new map with the variable's elements.
    pub fn copy(
        &mut self,
        variable: &Variable,
        meets: Option<TypeId>,
        span: Span,
    ) -> Result<Variable> {
        let (scope, draft) = match self.graph.tensors[variable.tensor].source.clone() {
            Source::Map(scope, value) if !self.variables.holds(variable.tensor) => {
                let own = self.draft(DraftKind::Value(value, variable.integers.clone()), span);
                (scope, variable.untyped.unwrap_or(own))
            }
            _ => {
                let outer = self.enter(false, false);
                let draft = self.whole(variable, span)?;
                let leading = self.broadcast_leading();
                self.leave(outer, leading);
                (Scope { leading, indices: Vec::new() }, draft)
            }
        };
        let class = self.close(&[draft], Demand::meeting(meets))?;
        let tensor = self.graph.define(&variable.name, Source::Map(scope, class.nodes[0]));
        Ok(Variable {
            tensor,
            ty: class.ty,
            integers: class.integers,
            untyped: None,
            ..variable.clone()
        })
    }

    /// Defines a map, over the indices on the left of its statement if it has any.
    fn define(
        &mut self,
        subscripts: Option<&'a Subscripts>,
        value: &'a Expr,
        names: &Names<'a>,
        meets: Option<TypeId>,
    ) -> Result<Variable> {
        let parts = &|_: &Self, draft| Ok(vec![(draft, meets)]);
        Ok(self.define_each(subscripts.as_slice(), value, names, parts)?.remove(0))
    }

    /// Defines a map for each of the `parts` of a value, which each come with a type to meet.
    fn define_each(
        &mut self,
        left: &[&'a Subscripts],
        value: &'a Expr,
        names: &Names<'a>,
        parts: &Parts<'_, 'a>,
    ) -> Result<Vec<Variable>> {
        let subscripts = left.first().copied();
        let outer = self.enter(subscripts.is_some() || self.has_indices(value, names), false);
        let indices = subscripts.map_or(Ok(Vec::new()), new_indices)?;
        let names = &names.positional(false);
        let inner = self.open_indices(&indices, Purpose::NewTensor, names)?;
        for (nth, subscripts) in left.iter().enumerate() {
            for (place, range) in subscripts.positions.iter().enumerate() {
                let Some(range) = &range.range else { continue };
                let own = self.graph.sizes[self.frame.open[place].size].range.clone();
                if nth > 0 && Some(self.ends(place, range, names)?.into()) != own {
                    bail!(
                        range.start.span,
                        "the values of a tuple have the ranges of the first: give this one there"
                    );
                } else if own.is_some_and(|(start, _)| !start.is_empty()) {
                    bail!(
                        range.start.span,
                        "a new tensor's range starts at 0; only an update's picks a part"
                    );
                }
            }
        }
        let draft = self.right_side(value, &inner)?;
        let mut classes = Vec::new();
        for (draft, meets) in parts(self, draft)? {
            let class = self.close(&[draft], Demand::meeting(meets))?;
            let foreign = self.graph.indices(class.nodes[0])
                & !Graph::scope_indices(&self.frame.scope())
                & !ir::LEADING;
            if foreign | self.graph.in_steps(class.nodes[0]) != 0 {
                bail!(
                    value.span,
                    "a whole tensor is wanted here, but this reads one element of a state or a tuple"
                );
            }
            classes.push((draft, class));
        }
        self.check_dots(subscripts)?;
        let (mut scope, mut axes) = self.close_indices(0)?;
        scope.leading = self.broadcast_leading();
        let mut shape = self.leave(outer, scope.leading).shape;
        shape.axes.append(&mut axes);
        let variables = classes.into_iter().map(|(draft, class)| {
            let tensor = self.graph.define("result", Source::Map(scope.clone(), class.nodes[0]));
            let (integers, untyped) = (class.integers, class.literal.then_some(draft));
            Variable {
                integers,
                untyped,
                ..Variable::new("result", tensor, class.ty, shape.clone())
            }
        });
        Ok(variables.collect())
    }

    /// Fails if the right side has leading axes and the left has no room for them.
    pub fn check_dots(&self, left: Option<&Subscripts>) -> Result<()> {
        match (left, self.frame.dots) {
            (Some(left), Some(dots)) if left.leading.is_none() => {
                bail!(dots, "the left side needs `..` too, to hold these leading axes")
            }
            _ => Ok(()),
        }
    }

    /// The values of an expression that may be a tuple. They meet `dtypes`, as far as those go.
    fn values(&mut self, expr: &'a Expr, names: &Names<'a>, dtypes: &[TypeId]) -> Result<Values> {
        let (items, tuple) = match (&*expr.kind, self.as_call(expr, names)) {
            (_, Some(call)) => return self.inline(call, names),
            (ExprKind::Tuple(items), _) => (&items[..], true),
            _ if self.is_tuple(expr, names) => {
                let items = self.define_each(&[], expr, names, &|this, draft| {
                    let items = this.items(draft).unwrap_or(vec![draft]).into_iter().enumerate();
                    Ok(items.map(|(at, item)| (item, dtypes.get(at).copied())).collect())
                })?;
                return Ok(Values {
                    items: items.into_iter().map(|it| (it, expr.span)).collect(),
                    tuple: true,
                });
            }
            _ => (std::slice::from_ref(expr), false),
        };
        let items = items.iter().enumerate().map(|(at, item)| {
            Ok((self.tensor_of(item, names, dtypes.get(at).copied())?, item.span))
        });
        Ok(Values { items: items.collect::<Result<_>>()?, tuple })
    }

    pub fn add_result(&mut self, variable: &Variable, is_output: bool) -> Result<()> {
        // Its readers can then load what is stored anyway.
        if variable.is_kept && is_output {
            self.graph.results.push(variable.tensor);
            return Ok(());
        }
        // The store rounds, so the value need not.
        let unrounded = Variable { rounds: false, untyped: None, ..variable.clone() };
        let result = self.copy(&unrounded, None, Span::call_site())?;
        self.graph.results.push(result.tensor);
        Ok(())
    }
}

/// The indices in the brackets of a new tensor.
fn new_indices(subscripts: &Subscripts) -> Result<Vec<(&Name, Option<&Range>)>> {
    let indices = subscripts.positions.iter().map(|subscript| match &*subscript.position.kind {
        ExprKind::Name(name) => Ok((name, subscript.range.as_ref())),
        _ => bail!(
            subscript.position.span,
            "a new tensor takes only plain indices; to write to positions of an existing one, use \
             `*y[..] =` or `y[..] +=`"
        ),
    });
    indices.collect()
}
