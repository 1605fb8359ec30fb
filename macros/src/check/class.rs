//! Settles dtypes.
//!
//! An expression that arithmetic connects has one dtype, its *class*: that of the tensors in it.
//! Literals and plain numbers convert straight to it. So an expression is first built as untyped
//! [`Term`]s, and becomes nodes when something that ends the class, such as a comparison, closes it.

use super::{Checker, Step, Token, TokenId};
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

/// A check on a class's family.
type Need = (Step, Span);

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
        let members = self.members(roots);
        let (mut leaves, mut needs, mut fits) = (Vec::new(), Vec::new(), Vec::new());
        needs.extend(demand.domain.and_then(|(domain, span)| Some((need(domain)?, span))));
        let mut arithmetic = None;
        for &id in &members {
            let Term { kind, span } = &self.terms[id];
            match kind {
                TermKind::Literal(Number::Float(_)) => needs.push((Step::NeedFloatLiteral, *span)),
                TermKind::Literal(Number::Int(value)) => {
                    needs.push((Step::NeedIntegerLiteral, *span));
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
                TermKind::Apply(_, domain, _) => needs.extend(need(*domain).map(|n| (n, *span))),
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
        } else if needs.iter().any(|need| need.0 == Step::NeedBool) {
            ty = self.graph.types.fixed(DType::Bool);
        } else if let Some(met) = demand.meets.filter(|&met| self.graph.types.is_strong(met)) {
            ty = met;
        }
        let fits = self.check_fits(ty, &fits)?;
        Ok(Class { nodes: self.build(&members, roots, ty), ty, fits, literal })
    }

    /// The terms of one class, in the order written.
    fn members(&self, roots: &[TermId]) -> BTreeSet<TermId> {
        let (mut members, mut waiting) = (BTreeSet::new(), roots.to_vec());
        while let Some(id) = waiting.pop() {
            if let (true, TermKind::Apply(.., inputs)) = (members.insert(id), &self.terms[id].kind)
            {
                waiting.extend(inputs.iter().filter_map(|input| match input {
                    Input::Term(term) => Some(*term),
                    Input::Node(_) => None,
                }));
            }
        }
        members
    }

    fn build(&mut self, members: &BTreeSet<TermId>, roots: &[TermId], ty: TypeId) -> Vec<NodeId> {
        let mut nodes = HashMap::new();
        for &id in members {
            let node = match &self.terms[id].kind {
                TermKind::Literal(number) => self.graph.add(Node::Literal(*number, ty)),
                TermKind::Operand(read) => self.graph.add(Node::Read(Read { ty, ..read.clone() })),
                TermKind::Value(node, _) => self.graph.convert(*node, ty),
                TermKind::Apply(function, _, inputs) => {
                    let node_of = |input: &Input| match *input {
                        Input::Term(term) => nodes[&term],
                        Input::Node(node) => node,
                    };
                    self.graph.apply(*function, &inputs.iter().map(node_of).collect::<Vec<_>>())
                }
            };
            nodes.insert(id, node);
        }
        roots.iter().map(|root| nodes[root]).collect()
    }

    /// Rust's default, or a wider integer for a literal that needs it.
    fn default_type(&mut self, needs: &[Need], fits: &[(Fit, Span)], position: bool) -> TypeId {
        let holds = |dtype: &DType| {
            fits.iter().all(|(fit, _)| !matches!(fit, Fit::Literal(value) if !dtype.holds(*value)))
        };
        let dtype = if needs.iter().any(|need| need.0 == Step::NeedFloatLiteral) {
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
            let arguments = [self.type_token(ty), self.type_token(leaf)];
            let types = &mut self.graph.types;
            let is_plain = |ty| matches!(types.get(ty), Type::Plain(_));
            let evident = (is_plain(ty) || is_plain(leaf))
                && types.family(ty).is_some_and(|family| types.family(leaf) == Some(family));
            ty = types.join(ty, leaf);
            if !evident || matches!(types.get(ty), Type::Class(_)) {
                let token = self.obligations.step(Step::Join, &arguments, span);
                if matches!(types.get(ty), Type::Class(_)) {
                    self.type_tokens.entry(ty).or_insert(token);
                }
            }
        }
        ty
    }

    /// Asks for each family once, at the first token that needs it.
    fn check_needs(&mut self, ty: TypeId, needs: &[Need]) {
        let mut asked = Vec::from_iter(self.graph.types.family(ty));
        for &(step, span) in needs {
            let family = match step {
                Step::NeedFloat | Step::NeedFloatLiteral => Family::Float,
                Step::NeedInteger | Step::NeedIntegerLiteral => Family::Integer,
                Step::NeedBool => Family::Bool,
                _ => continue,
            };
            if !asked.contains(&family) {
                asked.push(family);
                self.require(step, ty, span);
            }
        }
        if let Some(&family) = asked.first() {
            self.graph.types.learn_family(ty, family);
        }
    }

    pub(super) fn require(&mut self, step: Step, ty: TypeId, span: Span) {
        let token = self.type_token(ty);
        self.obligations.step(step, &[token], span);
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

    pub(super) fn type_token(&mut self, ty: TypeId) -> TokenId {
        if let Some(&token) = self.type_tokens.get(&ty) {
            return token;
        }
        let token = match self.graph.types.get(ty).clone() {
            Type::Fixed(dtype) => Token::Fixed(dtype),
            Type::Named(name) => Token::Named(name),
            Type::Operand(operand) => Token::Kind(operand),
            Type::Plain(of) => Token::Step(Step::Plain, vec![self.type_token(of)]),
            Type::Sum(of) => Token::Step(Step::Sum, vec![self.type_token(of)]),
            Type::Mean(of) => Token::Step(Step::Mean, vec![self.type_token(of)]),
            Type::Position(of) => Token::Step(Step::Position, vec![self.type_token(of)]),
            Type::Class(_) => unreachable!("a class gets its token when it is joined"),
        };
        let token = self.obligations.add(token, Span::call_site());
        self.type_tokens.insert(ty, token);
        token
    }
}

fn need(domain: Domain) -> Option<Step> {
    match domain {
        Domain::Any | Domain::Number => None,
        Domain::Float => Some(Step::NeedFloat),
        Domain::Integer => Some(Step::NeedInteger),
        Domain::Bool => Some(Step::NeedBool),
    }
}
