//! Statements.

use super::*;
use crate::ir::Op;
use syn::BinOp;

impl Parser<'_> {
    pub fn block(&mut self, input: ParseStream) -> Result<Block> {
        let mut statements = Vec::new();
        if input.is_empty() {
            return Err(expected(input, "a formula, such as `out = a * b`"));
        }
        while !input.is_empty() {
            statements.push(match self.statement(input)? {
                Statement::Call(last) if input.is_empty() => {
                    return Ok(Block { statements, last: Some(last) });
                }
                statement => statement,
            });
            if eat::<Token![;]>(input).is_none() {
                finish(input, "an operator or `;`")?;
            }
        }
        Ok(Block { statements, last: None })
    }

    fn statement(&mut self, input: ParseStream) -> Result<Statement> {
        if eat::<Token![let]>(input).is_some() {
            return self.binding(input);
        } else if let Some(mutable) = eat::<Token![mut]>(input) {
            let name = self.name(input, "the name of an output")?;
            return Ok(Statement::Output(self.assignment(name, input)?, Some(mutable.span)));
        }
        let starred = input.peek(Token![*]) && !input.peek(syn::token::Group);
        let left = self.expression(input)?;
        let operator_span = input.span();
        let operator = match input.fork().parse() {
            Ok(BinOp::AddAssign(_)) => Some(Op::Add),
            Ok(BinOp::SubAssign(_)) => Some(Op::Sub),
            Ok(BinOp::MulAssign(_)) => Some(Op::Mul),
            Ok(BinOp::DivAssign(_)) => Some(Op::Div),
            Ok(BinOp::RemAssign(_)) => Some(Op::Rem),
            Ok(BinOp::BitAndAssign(_)) => Some(Op::BitAnd),
            Ok(BinOp::BitOrAssign(_)) => Some(Op::BitOr),
            Ok(BinOp::BitXorAssign(_)) => Some(Op::BitXor),
            Ok(BinOp::ShlAssign(_)) => Some(Op::Shl),
            Ok(BinOp::ShrAssign(_)) => Some(Op::Shr),
            _ if eat::<Token![=]>(input).is_some() => None,
            _ => return Ok(Statement::Call(left)),
        };
        operator.map(|_| input.parse::<BinOp>()).transpose()?;
        let (target, subscripts) = match *left.kind {
            ExprKind::Element(target, subscripts) => (target, Some(subscripts)),
            kind => (Expr { kind: Box::new(kind), ..left }, None),
        };
        let value = self.expression(input)?;
        match (&*target.kind, starred || operator.is_some()) {
            (ExprKind::Name(_) | ExprKind::Rust(_), true) => {
                Ok(Statement::Update(Update { target, subscripts, operator, operator_span, value }))
            }
            (ExprKind::Name(name), false) => {
                Ok(Statement::Output(Assignment { name: name.clone(), subscripts, value }, None))
            }
            (ExprKind::Rust(rust), false) => bail!(
                target.span,
                "a new output needs a plain name; to overwrite `{0}`, write `*{0} = ..`",
                rust.text
            ),
            _ => bail!(target.span, "expected the name of a tensor on the left of the assignment"),
        }
    }

    /// What follows `let`.
    fn binding(&mut self, input: ParseStream) -> Result<Statement> {
        if input.peek(token::Paren) {
            let names = self.parenthesised_list(input, Self::pattern)?;
            input.parse::<Token![=]>()?;
            return Ok(Statement::Unpack(names, self.expression(input)?));
        }
        let name = self.pattern(input)?;
        if !input.peek2(Token![|]) {
            return self.assignment(name, input).map(Statement::Let);
        }
        input.parse::<Token![=]>()?;
        input.parse::<Token![|]>()?;
        let parameters = self.list(input, Self::pattern)?;
        input.parse::<Token![|]>()?;
        let body = self.closure_body(input, &mut parameters.iter())?;
        Ok(Statement::Helper(name, parameters, body))
    }

    /// `x`, `mut x` or `_`.
    fn pattern(&mut self, input: ParseStream) -> Result<Name> {
        eat::<Token![mut]>(input);
        match eat::<Token![_]>(input) {
            Some(underscore) => Ok(self.name_of(underscore.into())),
            None => self.name(input, "a name"),
        }
    }

    /// What follows the name in `name[i, j] = value`.
    fn assignment(&mut self, name: Name, input: ParseStream) -> Result<Assignment> {
        let subscripts = input.peek(token::Bracket).then(|| self.subscripts(input)).transpose()?;
        if input.peek(Token![:]) {
            bail!(input.span(), "`{name}` takes its type from its value: convert that with `as`");
        }
        input.parse::<Token![=]>()?;
        Ok(Assignment { name, subscripts, value: self.expression(input)? })
    }
}
