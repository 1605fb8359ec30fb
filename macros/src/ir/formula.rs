//! Builds nodes from the formulas that the tables and the compiler itself are written with. They go
//! through the parser of users' formulas, so that the language has one grammar.

use super::{Graph, Implementation, Node, NodeId, Number, Op, TypeId};
use crate::syntax::{self, Expr, ExprKind};
use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

/// A parsed formula. It holds no span, so it may outlive one call of the macro.
enum Formula {
    Number(Number),
    Name(String),
    Apply(Op, Vec<Formula>),
}

impl Formula {
    /// Panics on a bad formula, which only this crate's own source can hold. A test parses them all.
    fn parse(text: &'static str) -> Rc<Self> {
        thread_local!(static PARSED: RefCell<HashMap<&'static str, Rc<Formula>>> = RefCell::default());
        PARSED.with_borrow_mut(|parsed| {
            Rc::clone(parsed.entry(text).or_insert_with(|| {
                let tokens = text.parse().expect("a built-in formula has balanced brackets");
                Rc::new(Self::from(&syntax::parse_expression(tokens).expect(text)))
            }))
        })
    }

    fn from(expr: &Expr) -> Self {
        let op = match &*expr.kind {
            ExprKind::Literal(number, _) => return Self::Number(*number),
            ExprKind::Name(name) if name.text == "inf" => {
                return Self::Number(Number::Float(f64::INFINITY));
            }
            ExprKind::Name(name) => return Self::Name(name.text.clone()),
            ExprKind::Operator(op, _) => *op,
            ExprKind::Call(name, _) => Op::named(&name.text).expect(&name.text),
            _ => panic!("a built-in formula is element-wise"),
        };
        Self::Apply(op, expr.kind.children().into_iter().map(Self::from).collect())
    }
}

impl Graph {
    /// Evaluates `text` with these names. Its literals take the type of the first name's node.
    pub fn formula(&mut self, text: &'static str, named: &[(&str, NodeId)]) -> NodeId {
        self.evaluate(&Formula::parse(text), named, self.ty(named[0].1))
    }

    fn evaluate(&mut self, formula: &Formula, named: &[(&str, NodeId)], ty: TypeId) -> NodeId {
        match formula {
            Formula::Number(number) => self.add(Node::Literal(*number, ty)),
            Formula::Name(name) => match named.iter().find(|(known, _)| known == name) {
                Some(&(_, node)) => node,
                None => {
                    let known: Vec<_> = named.iter().map(|at| at.0).collect();
                    panic!("a row of a table in `ir` names `{name}`, but may use only {known:?}")
                }
            },
            Formula::Apply(op, arguments) => {
                let evaluate = |argument| self.evaluate(argument, named, ty);
                let arguments: Vec<_> = arguments.iter().map(evaluate).collect();
                self.apply(*op, &arguments)
            }
        }
    }

    /// Calls a row of the table.
    pub fn apply(&mut self, op: Op, arguments: &[NodeId]) -> NodeId {
        let row = op.row();
        let Implementation::Formula(text) = row.implementation else {
            return self.add(Node::Op(op, arguments.to_vec()));
        };
        let value = self.formula(text, &name_arguments(op, arguments));
        match row.slopes {
            Some(_) => self.add(Node::Defined(op, arguments.to_vec(), value)),
            None => value,
        }
    }
}

pub fn name_arguments(op: Op, arguments: &[NodeId]) -> Vec<(&'static str, NodeId)> {
    op.row().parameters.iter().copied().zip(arguments.iter().copied()).collect()
}
