//! Settles dtypes.
//!
//! An expression that arithmetic connects has one dtype, its *class*: that of the tensors in it.
//! Literals and plain numbers convert straight to it. So an expression is first built as untyped
//! [`Term`]s, and becomes nodes when something that ends the class, such as a comparison, closes it.

use super::{Checker, Witness, WitnessId};
use crate::error::{Result, bail};
use crate::ir::{
    DType, Domain, Family, Function, Node, NodeId, Number, Plain, Read, Rule, Source, TensorId,
    Type, TypeId,
};
use proc_macro2::Span;
use std::collections::{BTreeSet, HashMap};

pub type TermId = usize;

pub struct Term {
    pub kind: TermKind,
    pub span: Span,
}

pub enum TermKind {
    Literal(Number),
    /// An element of an operand, in the operand's own type.
    Operand(Read),
    /// A value that has its type, and the plain integers that it was made from.
    Value(NodeId, Vec<Fit>),
    Apply(Function, Domain, Vec<Input>),
}

#[derive(Clone, Copy)]
pub enum Input {
    Term(TermId),
    /// A value of another class, such as a condition.
    Node(NodeId),
}

impl Input {
    fn node(self, built: &HashMap<TermId, NodeId>) -> NodeId {
        match self {
            Self::Term(term) => built[&term],
            Self::Node(node) => node,
        }
    }
}

/// A number that each class it flows into must be able to hold.
#[derive(Clone, Copy, PartialEq)]
pub enum Fit {
    Operand(TensorId),
    Literal(i128),
}

/// What the place that closes a class asks of it.
#[derive(Clone, Copy, Default)]
pub struct Demand {
    /// A type that it must meet, such as a target's.
    pub meets: Option<TypeId>,
    pub domain: Option<(Domain, Span)>,
    /// Whether plain numbers compute as `i64`.
    pub position: bool,
    /// Whether it is the product of an Einstein sum, whose factors multiply in the sum's type.
    pub widens: bool,
}

impl Demand {
    pub fn meeting(ty: Option<TypeId>) -> Self {
        Self { meets: ty, ..Self::default() }
    }

    pub fn domain(domain: Domain, span: Span) -> Self {
        Self { domain: Some((domain, span)), ..Self::default() }
    }

    pub fn position(span: Span) -> Self {
        Self { position: true, ..Self::domain(Domain::Integer, span) }
    }
}

pub struct Class {
    pub nodes: Vec<NodeId>,
    pub ty: TypeId,
    pub fits: Vec<Fit>,
    /// Whether it holds only literals, and so took a default type.
    pub literal: bool,
}

/// A family that a class must have, the function in `private/needs.rs` that checks it, and the blame.
type Need = (Family, &'static str, Span);

impl Checker<'_> {
    pub(super) fn term(&mut self, kind: TermKind, span: Span) -> TermId {
        self.terms.push(Term { kind, span });
        self.terms.len() - 1
    }

    pub(super) fn value_term(&mut self, node: NodeId, span: Span) -> TermId {
        self.term(TermKind::Value(node, Vec::new()), span)
    }

    pub(super) fn close_one(&mut self, term: TermId, demand: Demand) -> Result<NodeId> {
        Ok(self.close(&[term], demand)?.nodes[0])
    }

    pub(super) fn close(&mut self, roots: &[TermId], demand: Demand) -> Result<Class> {
        let members = self.members(roots, |_| true);
        let (mut leaves, mut needs, mut fits) = (Vec::new(), Vec::new(), Vec::new());
        needs.extend(demand.domain.and_then(|(domain, span)| need(domain, span)));
        let mut arithmetic = None;
        for &id in &members {
            let Term { kind, span } = &self.terms[id];
            match kind {
                TermKind::Literal(Number::Float(_)) => {
                    needs.push((Family::Float, "need_float_literal", *span))
                }
                TermKind::Literal(Number::Int(value)) => {
                    needs.push((Family::Integer, "need_integer_literal", *span));
                    fits.push((Fit::Literal(*value), *span));
                }
                TermKind::Operand(read) => {
                    leaves.push((read.ty, *span));
                    fits.push((Fit::Operand(read.tensor), *span));
                }
                TermKind::Value(node, carried) => {
                    leaves.push((self.graph.ty(*node), *span));
                    fits.extend(carried.iter().map(|&fit| (fit, *span)));
                }
                TermKind::Apply(_, Domain::Number, _) => arithmetic = arithmetic.or(Some(*span)),
                TermKind::Apply(_, domain, _) => needs.extend(need(*domain, *span)),
            }
        }
        let literal = leaves.is_empty() && demand.meets.is_none();
        leaves.splice(..0, demand.meets.map(|ty| (ty, Span::call_site())));
        if literal {
            leaves.push((self.default_type(&needs, &fits, demand.position), Span::call_site()));
        }
        let mut ty = self.join_all(&leaves);
        // Code that is generic over `Element` may do arithmetic, so Rust cannot be asked to rule out `bool`.
        if let (Some(DType::Bool), Some(span)) = (self.graph.types.dtype(ty), arithmetic) {
            bail!(
                span,
                "`bool` has no arithmetic: use `&&`, `||` and `!`, or convert it with `as`"
            );
        }
        self.check_needs(ty, &needs);
        if demand.position {
            ty = self.graph.types.positioned(ty);
        } else if needs.iter().any(|need| need.0 == Family::Bool) {
            ty = self.graph.types.fixed(DType::Bool);
        } else if let Some(met) = demand.meets.filter(|&met| self.graph.types.is_strong(met)) {
            ty = met;
        }
        let fits = self.check_fits(ty, &fits)?;
        let mut nodes = self.build(&members, ty);
        if demand.widens {
            self.widen_product(roots[0], &mut nodes, ty);
        }
        Ok(Class { nodes: roots.iter().map(|root| nodes[root]).collect(), ty, fits, literal })
    }

    /// The terms of one class, in the order written. It looks into the functions that `enter` takes.
    fn members(&self, roots: &[TermId], enter: fn(Function) -> bool) -> BTreeSet<TermId> {
        let (mut members, mut waiting) = (BTreeSet::new(), roots.to_vec());
        while let Some(id) = waiting.pop() {
            if members.insert(id)
                && let TermKind::Apply(function, _, inputs) = &self.terms[id].kind
                && enter(*function)
            {
                waiting.extend(inputs.iter().filter_map(|input| match input {
                    Input::Term(term) => Some(*term),
                    Input::Node(_) => None,
                }));
            }
        }
        members
    }

    fn build(&mut self, members: &BTreeSet<TermId>, ty: TypeId) -> HashMap<TermId, NodeId> {
        let mut nodes = HashMap::new();
        for &id in members {
            let node = match &self.terms[id].kind {
                TermKind::Literal(number) => self.graph.add(Node::Literal(*number, ty)),
                TermKind::Operand(read) => self.graph.add(Node::Read(Read { ty, ..read.clone() })),
                TermKind::Value(node, _) => self.graph.convert(*node, ty),
                TermKind::Apply(function, _, inputs) => {
                    let arguments: Vec<_> = inputs.iter().map(|at| at.node(&nodes)).collect();
                    self.graph.apply(*function, &arguments)
                }
            };
            nodes.insert(id, node);
        }
        nodes
    }

    /// Redoes the product's multiplications in the type of its sum, where integers do not wrap.
    fn widen_product(&mut self, root: TermId, nodes: &mut HashMap<TermId, NodeId>, ty: TypeId) {
        let wide = self.graph.types.summed(ty);
        let is_product = |function| matches!(function, Function::Mul | Function::Neg);
        for id in self.members(&[root], is_product) {
            let node = match &self.terms[id].kind {
                TermKind::Apply(function, _, inputs) if is_product(*function) => {
                    let factors: Vec<_> = inputs.iter().map(|at| at.node(nodes)).collect();
                    self.graph.apply(*function, &factors)
                }
                _ => self.graph.convert(nodes[&id], wide),
            };
            nodes.insert(id, node);
        }
    }

    /// Rust's default, or a wider integer for a literal that needs it.
    fn default_type(&mut self, needs: &[Need], fits: &[(Fit, Span)], position: bool) -> TypeId {
        let holds = |dtype: &DType| {
            fits.iter().all(|(fit, _)| !matches!(fit, Fit::Literal(value) if !dtype.holds(*value)))
        };
        let dtype = if needs.iter().any(|need| need.1 == "need_float_literal") {
            DType::F64
        } else {
            let candidates = [DType::I32, DType::I64, DType::U64].into_iter();
            candidates.skip(usize::from(position)).find(holds).unwrap_or(DType::I64)
        };
        self.graph.types.plain(dtype)
    }

    /// The type in which all meet. A leaf that does not fit those before it gets the blame.
    pub(super) fn join_all(&mut self, leaves: &[(TypeId, Span)]) -> TypeId {
        let mut ty = leaves[0].0;
        let mut met = self.graph.types.leaves(ty);
        for &(leaf, span) in &leaves[1..] {
            let mut new = self.graph.types.leaves(leaf);
            new.retain(|leaf| !met.contains(leaf));
            if new.is_empty() {
                continue;
            }
            met.append(&mut new);
            let arguments = [self.type_witness(ty), self.type_witness(leaf)];
            let types = &mut self.graph.types;
            let is_plain = |ty| matches!(types.get(ty), Type::Plain(_));
            let evident = (is_plain(ty) || is_plain(leaf))
                && types.family(ty).is_some_and(|family| types.family(leaf) == Some(family));
            ty = types.join(ty, leaf);
            if !evident || matches!(types.get(ty), Type::Class(_)) {
                let witness = self.obligations.check("join", &arguments, span);
                if matches!(types.get(ty), Type::Class(_)) {
                    self.type_witnesses.entry(ty).or_insert(witness);
                }
            }
        }
        ty
    }

    /// Asks for each family once, at the first place that needs it.
    fn check_needs(&mut self, ty: TypeId, needs: &[Need]) {
        let mut asked = Vec::from_iter(self.graph.types.family(ty));
        for &(family, check, span) in needs {
            if !asked.contains(&family) {
                asked.push(family);
                self.require(check, ty, span);
            }
        }
        if let Some(&family) = asked.first() {
            self.graph.types.learn_family(ty, family);
        }
    }

    pub(super) fn require(&mut self, check: &'static str, ty: TypeId, span: Span) {
        let witness = self.type_witness(ty);
        self.obligations.check(check, &[witness], span);
    }

    /// Returns the numbers that a later class must hold too.
    fn check_fits(&mut self, ty: TypeId, fits: &[(Fit, Span)]) -> Result<Vec<Fit>> {
        let types = &self.graph.types;
        let mut carried = Vec::new();
        if types.family(ty).is_some_and(|family| family != Family::Integer) {
            return Ok(carried);
        }
        for &(fit, span) in fits {
            let rule = match fit {
                Fit::Literal(0..=127) => continue,
                Fit::Literal(value) => match types.dtype(ty) {
                    Some(dtype) if dtype.holds(value) => None,
                    Some(dtype) => {
                        bail!(span, "the literal {value} does not fit `{}`", dtype.name())
                    }
                    None => Some(Rule::LiteralFits(value, ty)),
                },
                Fit::Operand(tensor) => {
                    let operand = &self.graph.tensors[tensor];
                    if matches!(operand.source, Source::Operand(_, Plain::Never))
                        || types.is_strong(operand.ty)
                    {
                        continue;
                    }
                    (operand.ty != ty).then_some(Rule::OperandFits(tensor, ty))
                }
            };
            if let Some(rule) = rule {
                self.graph.rules.intern(rule);
            }
            if !types.is_strong(ty) && !carried.contains(&fit) {
                carried.push(fit);
            }
        }
        Ok(carried)
    }

    pub(super) fn type_witness(&mut self, ty: TypeId) -> WitnessId {
        if let Some(&witness) = self.type_witnesses.get(&ty) {
            return witness;
        }
        let description = self.graph.types.get(ty).clone();
        let mut call = |function, of: &[TypeId]| {
            Witness::Call(function, None, of.iter().map(|&of| self.type_witness(of)).collect())
        };
        let witness = match description {
            Type::Fixed(dtype) => Witness::Fixed(dtype),
            Type::Named(name) => Witness::Named(name),
            Type::Operand(operand) => Witness::OfOperand("kind", operand),
            Type::Plain(of) => call("plain", &[of]),
            Type::Sum(of) => call("sum", &[of]),
            Type::Mean(of) => call("mean", &[of]),
            Type::Position(of) => call("position", &[of]),
            Type::Rounding(input, of) => call("rounding", &[input, of]),
            Type::Class(_) => unreachable!("a class gets its witness when it is joined"),
        };
        let witness = self.obligations.add(witness, Span::call_site());
        self.type_witnesses.insert(ty, witness);
        witness
    }
}

fn need(domain: Domain, span: Span) -> Option<Need> {
    match domain {
        Domain::Any | Domain::Number => None,
        Domain::Float => Some((Family::Float, "need_float", span)),
        Domain::Integer => Some((Family::Integer, "need_integer", span)),
        Domain::Bool => Some((Family::Bool, "need_bool", span)),
    }
}
