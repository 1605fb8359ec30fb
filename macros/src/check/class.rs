//! Settles dtypes.
//!
//! The parts of an expression that arithmetic connects are one *class*, and have one dtype: that of
//! the tensors among them. In `(2.0 * k) * x < y`, the dtype of `2.0` is known only once `x` is
//! met. So expressions are first built as [`Draft`]s, which have no dtype. Something that ends the
//! class, here the comparison, *closes* it: the dtype is settled, and the drafts become nodes.

use super::edges::Edge;
use super::random::Distribution;
use super::*;
use crate::ir::{Domain, Indices, Type};
use std::collections::BTreeSet;

pub type DraftId = usize;

pub struct Draft {
    pub kind: DraftKind,
    pub span: Span,
    /// The indices that it was written with. It may vary along fewer.
    pub mentions: Indices,
}

#[derive(PartialEq)]
pub enum DraftKind {
    Literal(Number),
    /// An element of an operand, in the operand's own type.
    Operand(Read),
    /// A value that has its type, and the plain integers that it was made from.
    Value(NodeId, Vec<PlainInteger>),
    /// A value of another class, such as a condition or an exponent.
    Foreign(NodeId),
    Apply(Op, Domain, Vec<DraftId>),
    /// A random number, made from these 64 bits.
    Random(Distribution, NodeId),
    /// A position that is brought into its axis. It joins no class.
    Edge(Edge, DraftId),
    /// Values that each have a class of their own.
    Tuple(Vec<DraftId>),
}

/// An integer that is no tensor. Each class that it flows into must be able to hold it.
#[derive(Clone, Copy, PartialEq)]
pub enum PlainInteger {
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
    pub integers: Vec<PlainInteger>,
    /// Whether it holds only literals, and so took a default type.
    pub literal: bool,
}

/// A family that a class must have, the function in `private/needs.rs` that checks it, and the blame.
type Need = (Family, &'static str, Span);

impl Checker<'_> {
    pub fn draft(&mut self, kind: DraftKind, span: Span) -> DraftId {
        self.drafts.push(Draft { kind, span, mentions: 0 });
        self.drafts.len() - 1
    }

    pub fn value_draft(&mut self, node: NodeId, span: Span) -> DraftId {
        self.draft(DraftKind::Value(node, Vec::new()), span)
    }

    pub fn close_one(&mut self, draft: DraftId, demand: Demand) -> Result<NodeId> {
        Ok(self.close(&[draft], demand)?.nodes[0])
    }

    pub fn close(&mut self, roots: &[DraftId], demand: Demand) -> Result<Class> {
        let members = self.members(roots, |_| true);
        let (mut leaves, mut needs, mut integers) = (Vec::new(), Vec::new(), Vec::new());
        needs.extend(demand.domain.and_then(|(domain, span)| need(domain, span)));
        let (mut arithmetic, mut bitwise, mut draws) = (None, None, false);
        for &id in &members {
            let Draft { kind, span, .. } = &self.drafts[id];
            match kind {
                DraftKind::Literal(Number::Float(_)) => {
                    needs.push((Family::Float, "need_float_literal", *span))
                }
                DraftKind::Literal(Number::Int(value)) => {
                    needs.push((Family::Integer, "need_integer_literal", *span));
                    integers.push((PlainInteger::Literal(*value), *span));
                }
                DraftKind::Operand(read) => {
                    leaves.push((read.ty, *span));
                    integers.push((PlainInteger::Operand(read.tensor), *span));
                }
                DraftKind::Value(node, carried) => {
                    leaves.push((self.graph.ty(*node), *span));
                    integers.extend(carried.iter().map(|&integer| (integer, *span)));
                }
                DraftKind::Foreign(_) => {}
                DraftKind::Apply(_, Domain::Number, _) => arithmetic = arithmetic.or(Some(*span)),
                DraftKind::Apply(_, Domain::Bits, _) => bitwise = bitwise.or(Some(*span)),
                DraftKind::Apply(_, domain, _) => needs.extend(need(*domain, *span)),
                DraftKind::Random(..) => {
                    needs.extend(need(Domain::Float, *span));
                    draws = true;
                }
                DraftKind::Edge(edge, _) => return Err(edge.misplaced(*span)),
                DraftKind::Tuple(_) => bail!(
                    *span,
                    "this is a tuple, where one value is wanted: pick one with `.0`, or take it \
                     apart with `let (a, b) = ..`"
                ),
            }
        }
        let literal = leaves.is_empty() && demand.meets.is_none();
        leaves.splice(..0, demand.meets.map(|ty| (ty, Span::call_site())));
        if literal {
            let dtype =
                if draws { DType::F32 } else { default_dtype(&needs, &integers, demand.position) };
            leaves.push((self.graph.types.plain(dtype), Span::call_site()));
        }
        let mut ty = self.join_all(&leaves);
        // Code that is generic over `Element` may do arithmetic, so rustc cannot
        // be asked to rule out `bool`.
        if let (Some(DType::Bool), Some(span)) = (self.graph.types.dtype(ty), arithmetic) {
            bail!(
                span,
                "`bool` has no arithmetic: use `&&`, `||` and `!`, or convert it with `as`"
            );
        }
        if let Some(span) = bitwise.filter(|_| self.graph.types.may_be_float(ty)) {
            self.require("need_bits", ty, span);
        }
        self.check_needs(ty, &needs);
        if demand.position {
            ty = self.graph.types.positioned(ty);
        } else if needs.iter().any(|need| need.0 == Family::Bool) {
            ty = self.graph.types.fixed(DType::Bool);
        } else if let Some(met) = demand.meets.filter(|&met| self.graph.types.is_strong(met)) {
            ty = met;
        } else if draws {
            ty = self.graph.types.drawn(ty);
        }
        let integers = self.check_integers(ty, &integers)?;
        let mut nodes = self.build(&members, ty);
        if demand.widens {
            self.widen_product(roots[0], &mut nodes, ty);
        }
        let nodes = roots.iter().map(|root| nodes[root]).collect();
        Ok(Class { nodes, ty, integers, literal: literal && !draws })
    }

    /// The drafts of one class, in the order written. It looks into the functions that `enter` takes.
    fn members(&self, roots: &[DraftId], enter: fn(Op) -> bool) -> BTreeSet<DraftId> {
        let (mut members, mut waiting) = (BTreeSet::new(), roots.to_vec());
        while let Some(id) = waiting.pop() {
            if members.insert(id)
                && let DraftKind::Apply(op, _, inputs) = &self.drafts[id].kind
                && enter(*op)
            {
                waiting.extend(inputs);
            }
        }
        members
    }

    fn build(&mut self, members: &BTreeSet<DraftId>, ty: TypeId) -> HashMap<DraftId, NodeId> {
        let mut nodes = HashMap::new();
        for &id in members {
            let node = match &self.drafts[id].kind {
                DraftKind::Literal(number) => self.graph.add(Node::Literal(*number, ty)),
                DraftKind::Operand(read) => self.graph.add(Node::Read(Read { ty, ..read.clone() })),
                DraftKind::Value(node, _) => self.graph.convert(*node, ty),
                DraftKind::Foreign(node) => *node,
                DraftKind::Apply(op, _, inputs) => {
                    self.build_operation(*op, inputs.iter().map(|at| nodes[at]).collect(), ty)
                }
                DraftKind::Random(distribution, bits) => {
                    distribution.sample(&mut self.graph, *bits, ty)
                }
                DraftKind::Edge(..) | DraftKind::Tuple(_) => unreachable!("a class refuses it"),
            };
            nodes.insert(id, node);
        }
        nodes
    }

    fn build_operation(&mut self, op: Op, mut arguments: Vec<NodeId>, ty: TypeId) -> NodeId {
        if matches!(op, Op::Shl | Op::Shr) {
            arguments[1] = self.graph.convert(arguments[1], ty);
        }
        // Conditions have one form, in which later passes look for edges.
        let op = match (op, self.graph.types.dtype(ty)) {
            (Op::BitAnd, Some(DType::Bool)) => Op::And,
            (Op::BitOr, Some(DType::Bool)) => Op::Or,
            (Op::BitNot, Some(DType::Bool)) => Op::Not,
            _ => op,
        };
        self.graph.apply(op, &arguments)
    }

    /// Redoes the product's multiplications in the type of its sum, where integers do not wrap.
    fn widen_product(&mut self, root: DraftId, nodes: &mut HashMap<DraftId, NodeId>, ty: TypeId) {
        let wide = self.graph.types.summed(ty);
        let is_product = |op| matches!(op, Op::Mul | Op::Neg);
        for id in self.members(&[root], is_product) {
            let node = match &self.drafts[id].kind {
                DraftKind::Apply(op, _, inputs) if is_product(*op) => {
                    let factors: Vec<_> = inputs.iter().map(|at| nodes[at]).collect();
                    self.graph.apply(*op, &factors)
                }
                _ => self.graph.convert(nodes[&id], wide),
            };
            nodes.insert(id, node);
        }
    }

    /// The type in which all meet. A leaf that does not fit those before it gets the blame.
    pub fn join_all(&mut self, leaves: &[(TypeId, Span)]) -> TypeId {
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
            // Then the macro can see that the two meet, and rustc need not be asked.
            let evident = (is_plain(ty) || is_plain(leaf))
                && types.family(ty).is_some_and(|family| types.family(leaf) == Some(family));
            ty = types.join(ty, leaf);
            if matches!(types.get(ty), Type::Class(_)) {
                let witness = self.obligations.check("join", &arguments, span);
                self.type_witnesses.entry(ty).or_insert(witness);
            } else if !evident {
                self.obligations.check("join", &arguments, span);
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

    pub fn require(&mut self, check: &'static str, ty: TypeId, span: Span) {
        let witness = self.type_witness(ty);
        self.obligations.check(check, &[witness], span);
    }

    /// Returns the numbers that a later class must hold too.
    fn check_integers(
        &mut self,
        ty: TypeId,
        integers: &[(PlainInteger, Span)],
    ) -> Result<Vec<PlainInteger>> {
        let (Graph { types, tensors, rules, .. }, mut carried) = (&mut self.graph, Vec::new());
        if types.family(ty).is_some_and(|family| family != Family::Integer) {
            return Ok(carried);
        }
        for &(integer, span) in integers {
            let rule = match integer {
                PlainInteger::Literal(0..=127) => continue,
                PlainInteger::Literal(value) => match types.dtype(ty) {
                    Some(dtype) => check_literal(value, dtype, span).map(|()| None)?,
                    None => Some(Rule::LiteralFits(value, ty)),
                },
                PlainInteger::Operand(tensor) if types.is_strong(tensors[tensor].ty) => continue,
                PlainInteger::Operand(tensor) => {
                    (tensors[tensor].ty != ty).then_some(Rule::OperandFits(tensor, ty))
                }
            };
            if let Some(rule) = rule {
                rules.intern(rule);
            }
            if !types.is_strong(ty) && !carried.contains(&integer) {
                carried.push(integer);
            }
        }
        Ok(carried)
    }

    pub fn type_witness(&mut self, ty: TypeId) -> WitnessId {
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
            Type::Drawn(of) => call("drawn", &[of]),
            Type::Rounding(input, of) => call("rounding", &[input, of]),
            Type::Class(_) => unreachable!("a class gets its witness when it is joined"),
        };
        let witness = self.obligations.add(witness, Span::call_site());
        self.type_witnesses.insert(ty, witness);
        witness
    }
}

pub fn check_literal(value: i128, dtype: DType, span: Span) -> Result<()> {
    if !dtype.holds(value) {
        bail!(span, "the literal {value} does not fit `{}`", dtype.name());
    }
    Ok(())
}

/// For a class of literals: Rust's default, or a wider integer for a literal that needs it.
fn default_dtype(needs: &[Need], integers: &[(PlainInteger, Span)], position: bool) -> DType {
    if needs.iter().any(|need| need.1 == "need_float_literal") {
        return DType::F64;
    }
    let holds = |dtype: &DType| {
        !integers.iter().any(|at| matches!(at.0, PlainInteger::Literal(n) if !dtype.holds(n)))
    };
    let candidates = [DType::I32, DType::I64, DType::U64].into_iter();
    candidates.skip(usize::from(position)).find(holds).unwrap_or(DType::I64)
}

fn need(domain: Domain, span: Span) -> Option<Need> {
    match domain {
        Domain::Any | Domain::Number | Domain::Bits => None,
        Domain::Float => Some((Family::Float, "need_float", span)),
        Domain::Integer => Some((Family::Integer, "need_integer", span)),
        Domain::Bool => Some((Family::Bool, "need_bool", span)),
    }
}
