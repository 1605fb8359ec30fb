//! One statement's state: its indices, the shapes that it broadcasts, and its positions.
//!
//! The argument of `sum(x)` or of a named function counts as a statement, and gets a frame too.

use super::access::TensorAxis;
use super::per_element::is_element_wise;
use super::*;
use crate::ir::{Bound, LEADING, LeadingAxes, LeadingId, Merge, Size, SizeId, Term};
use crate::syntax::mentions;

#[derive(Default)]
pub struct Frame {
    pub id: usize,
    /// A number that changes whenever `open` or `taken` does.
    pub region: usize,
    /// Whether it has indices, so that an operand without any must have rank 0.
    pub has_indices: bool,
    /// The indices in force, outermost first.
    pub open: Vec<OpenIndex>,
    /// Whether the branches around the current place are taken.
    pub taken: Option<NodeId>,
    /// The axes that broadcast, and what is known of their broadcast.
    pub leading: Vec<LeadingAxes>,
    pub shape: Shape,
    /// The first `..`.
    pub dots: Option<Span>,
    /// Their scopes lack the leading axes until those are all known.
    pub bounds: Vec<Bound>,
    /// How many times a position has needed a bound, here or in a statement inside.
    pub positions: usize,
    /// Whether a position or a range is being checked, and the Rust variables that those have used.
    pub in_position_or_range: bool,
    pub rust_integers: Vec<Name>,
    /// The place in `open` of the index whose range is being checked.
    pub ranging: Option<usize>,
}

/// What some indices are brought into force for.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    NewTensor,
    Update,
    Reduction,
    EinsteinSum,
}

#[derive(Clone)]
pub struct OpenIndex {
    pub index: Index,
    pub size: SizeId,
    pub axis: AxisSize,
    /// The tensor that `axis` comes from.
    pub origin: String,
    pub name: Name,
    /// Whether nothing declares it: it is summed by Einstein's rule, or an update runs over it.
    pub implied: bool,
    /// The axes that give it a size if no other does: those of `u[wrap(i - 1)]` and `u[i + 1 - 1]`.
    pub fallbacks: Vec<TensorAxis>,
    /// Failing those too, an index whose size it takes: a rank takes that of what is ranked.
    pub like: Option<(Index, SizeId, AxisSize)>,
    /// What its name stands for, which is the index plus any start that it counts from.
    pub value: NodeId,
    pub range: ranges::OpenRange,
}

impl Frame {
    pub fn scope(&self) -> Scope {
        let indices = self.open.iter().map(|open| (open.index, open.size)).collect();
        Scope { leading: None, indices }
    }

    /// The part of the scope that has these indices.
    pub fn scope_of(&self, indices: ir::Indices) -> Scope {
        let mut scope = self.scope();
        scope.indices.retain(|(index, _)| indices & 1 << index != 0);
        scope
    }

    pub fn open_index(&mut self, index: Index) -> Option<&mut OpenIndex> {
        self.open.iter_mut().find(|open| open.index == index)
    }
}

impl<'a> Checker<'a> {
    /// Starts a statement, and returns the one that it interrupts. It sees that one's indices only
    /// with `inherit`.
    pub fn enter(&mut self, has_indices: bool, inherit: bool) -> Frame {
        let taken = self.frame.taken.filter(|&taken| inherit || self.graph.in_steps(taken) == 0);
        let taken = taken.map(|taken| self.anywhere(taken, inherit));
        let open = if inherit { self.frame.open.clone() } else { Vec::new() };
        let (id, region) = (self.usage.fresh(), self.usage.fresh());
        let frame = Frame { id, region, has_indices, open, taken, ..Frame::default() };
        std::mem::replace(&mut self.frame, frame)
    }

    /// Reduces `taken` over what an inner statement cannot see. In `if m[i] { f(x) }`, the
    /// positions inside `f` count if any `m[i]` holds.
    fn anywhere(&mut self, taken: NodeId, keep_indices: bool) -> NodeId {
        let (mut kept, mut over) = (self.frame.scope(), Scope::default());
        if !keep_indices {
            let indices = self.graph.indices(taken);
            (kept, over) = (Scope::default(), self.graph.scope_with(&kept, indices, !0));
        }
        if self.graph.indices(taken) & LEADING != 0 {
            over.leading = self.graph.leading_of_node(taken);
        }
        ir::Reducer { graph: &mut self.graph, name: "taken", outer: &kept, over: &over }
            .reduce(Merge::Max, taken)
    }

    /// The axes that the statement's operands broadcast to.
    pub fn broadcast_leading(&mut self) -> Option<LeadingId> {
        let leading = self.graph.leading(self.frame.leading.clone())?;
        if self.graph.leadings[leading].len() > 1 {
            self.graph.rules.intern(Rule::Broadcast(leading));
        }
        Some(leading)
    }

    /// Ends a statement that runs over these leading axes, and goes back to `outer`.
    pub fn leave(&mut self, outer: Frame, leading: Option<LeadingId>) -> Frame {
        let mut frame = std::mem::replace(&mut self.frame, outer);
        self.frame.positions += frame.positions;
        for mut bound in frame.bounds.drain(..) {
            bound.scope.leading = leading;
            self.graph.bounds.push(bound);
        }
        for (own, inner) in self.frame.open.iter_mut().zip(&frame.open) {
            if own.size == inner.size {
                own.clone_from(inner);
            }
        }
        frame
    }

    /// Narrows the branch to where `condition` holds, and gives the `taken` and `region` before.
    pub fn begin_branch(&mut self, condition: NodeId, holds: bool) -> (Option<NodeId>, usize) {
        let before = (self.frame.taken, self.frame.region);
        let own = if holds { condition } else { self.graph.apply(Op::Not, &[condition]) };
        let taken = before.0.map_or(own, |outer| self.graph.apply(Op::And, &[outer, own]));
        (self.frame.taken, self.frame.region) = (Some(taken), self.usage.fresh());
        before
    }

    /// Brings indices into force. A range may use the `len` of any index before it, or without a range.
    pub fn open_indices(
        &mut self,
        indices: &[(&'a Name, Option<&'a Range>)],
        purpose: Purpose,
        names: &Names<'a>,
    ) -> Result<Names<'a>> {
        let (first, mut names) = (self.frame.open.len(), names.clone());
        for (place, &(name, range)) in indices.iter().enumerate() {
            if indices[..place].iter().any(|(earlier, _)| earlier.is(name) && name.text != "_") {
                bail!(name.span(), "the index `{name}` is introduced twice");
            }
            let shadowed = |open: &&OpenIndex| open.name.text == name.text;
            let shadows = self.frame.open.iter().filter(shadowed).count();
            let index = self.index_named(&name.text, shadows, name.span())?;
            self.graph.sizes.push(Size { name: name.text.clone(), ..Size::default() });
            self.frame.open.push(OpenIndex {
                index,
                size: self.graph.sizes.len() - 1,
                axis: AxisSize::Dyn,
                origin: String::new(),
                name: name.clone(),
                implied: matches!(purpose, Purpose::Update | Purpose::EinsteinSum)
                    && range.is_none(),
                fallbacks: Vec::new(),
                like: None,
                value: self.graph.add(Node::Index(index)),
                range: Default::default(),
            });
            if range.is_none() {
                names = names.with(name, Binding::Index(index));
            }
        }
        for (place, &(name, range)) in indices.iter().enumerate() {
            let Some(range) = range else { continue };
            self.give_range(first + place, range, purpose, &names)?;
            names = names.with(name, Binding::Index(self.frame.open[first + place].index));
        }
        // A range may use an index to its right that has none, and a scope lists that one first.
        if purpose != Purpose::NewTensor && self.frame.open[first..].iter().any(|it| it.range.moves)
        {
            self.frame.open[first..]
                .sort_by_key(|open| self.graph.sizes[open.size].range.is_some());
        }
        self.frame.region = self.usage.fresh();
        Ok(names)
    }

    /// The number of an index. Equal names get equal numbers, so equal expressions are one node.
    pub fn index_named(&mut self, name: &str, shadows: usize, span: Span) -> Result<Index> {
        use limits::{INDEX_NAMES, RANK};
        let index = self.index_names.intern((name.to_owned(), shadows));
        if index >= INDEX_NAMES || (!name.is_empty() && self.frame.open.len() >= RANK) {
            bail!(span, "too many indices: the limit is {RANK} at once and {INDEX_NAMES} names");
        }
        Ok(index)
    }

    /// Ends the indices from the `first` on, each of which must have found its size.
    pub fn close_indices(&mut self, first: usize) -> Result<(Scope, Vec<AxisSize>)> {
        let (mut scope, mut axes) = (Scope::default(), Vec::new());
        for at in (first..self.frame.open.len()).rev() {
            self.close_range(at)?;
        }
        for at in first..self.frame.open.len() {
            self.check_size(at)?;
        }
        for open in self.frame.open.split_off(first) {
            if let AxisSize::Fixed(len) = open.axis {
                self.graph.sizes[open.size].fixed = Some(len);
            }
            self.graph.rules.intern(Rule::Size(open.size));
            scope.indices.push((open.index, open.size));
            axes.push(open.axis);
        }
        self.frame.region = self.usage.fresh();
        Ok((scope, axes))
    }

    /// Makes sure that an open index has a size, and was not meant to be a Rust variable.
    fn check_size(&mut self, at: usize) -> Result<()> {
        let OpenIndex { index, size, name, implied, fallbacks, like, .. } =
            self.frame.open[at].clone();
        if implied && self.frame.rust_integers.iter().any(|variable| variable.is(&name)) {
            bail!(
                name.span(),
                "`{name}` is an index here, but a Rust variable elsewhere in this statement: write \
                 `{{{name}}}` for the variable inside square brackets, or rename the index"
            );
        }
        if self.graph.sizes[size].range.is_some() || !self.graph.sizes[size].axes.is_empty() {
            return Ok(());
        } else if !fallbacks.is_empty() {
            return fallbacks.iter().try_for_each(|axis| self.give_size(index, axis));
        } else if let Some((other, its_size, axis)) = like {
            let len =
                Term { factor: 1, value: Some(self.graph.hull_len(other, its_size)), index: None };
            (self.graph.sizes[size].range, self.frame.open[at].axis) =
                (Some((Vec::new(), vec![len])), axis);
            return Ok(());
        }
        let hint = match self.operands.iter().any(|at| mentions(&at.tokens, &name.text)) {
            _ if implied => format!(". If `{name}` is a Rust value, write `{{{name}}}`"),
            true => format!(". Braces that stand as a value hold Rust, which cannot see `{name}`"),
            false => String::new(),
        };
        bail!(
            name.span(),
            "the index `{name}` has no size: let it stand alone in some tensor's brackets, or give \
             it a range, as in `{name} in 0..{{n}}`{hint}"
        )
    }

    /// Whether it is a call whose arguments are statements of their own.
    pub fn takes_whole_tensors(&self, expr: &'a Expr, names: &Names<'a>) -> bool {
        let ExprKind::Call(name, arguments) = &*expr.kind else { return false };
        let is_reduction = arguments.len() == 1 && ReductionRow::named(&name.text).is_some();
        let is_derivative = name.text == "grad" || name.text == "jvp";
        match self.as_call(expr, names) {
            Some(call) => !is_element_wise(call.function),
            None => (is_reduction || is_derivative) && names.helper(name).is_none(),
        }
    }

    /// Whether an expression has indices, outside the parts that are statements of their own.
    pub fn has_indices(&self, expr: &'a Expr, names: &Names<'a>) -> bool {
        let mut parts = expr.descendants(|part| !self.takes_whole_tensors(part, names));
        parts.any(|part| match &*part.kind {
            ExprKind::Element(..)
            | ExprKind::Reduce(..)
            | ExprKind::Rank(..)
            | ExprKind::Steps(_) => true,
            ExprKind::Name(name) => match names.value(name) {
                Some(Binding::Deferred(argument)) => argument.has_indices,
                binding => matches!(binding, Some(Binding::Index(_) | Binding::Element(_))),
            },
            ExprKind::Call(name, _) => names.helper(name).is_some_and(|helper| helper.has_indices),
            _ => false,
        })
    }
}
