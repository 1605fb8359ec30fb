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
            ExprKind::Tuple(items) if !starred && operator.is_none() => {
                let left = items.into_iter().map(new_output).collect::<Result<_>>()?;
                let value = self.expression(input)?;
                return Ok(Statement::Several(Several { left, value, are_outputs: true }));
            }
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
            let left = self.parenthesised_list(input, |parser, input| {
                Ok((parser.bound_name(input)?, parser.any_subscripts(input)?))
            })?;
            input.parse::<Token![=]>()?;
            let value = self.expression(input)?;
            return Ok(Statement::Several(Several { left, value, are_outputs: false }));
        }
        let name = self.bound_name(input)?;
        if !input.peek2(Token![|]) {
            return self.assignment(name, input).map(Statement::Let);
        }
        input.parse::<Token![=]>()?;
        input.parse::<Token![|]>()?;
        let parameters = self.list(input, Self::pattern)?;
        input.parse::<Token![|]>()?;
        let body = self.closure_body(input, &mut parameters.iter().flat_map(Pattern::names))?;
        Ok(Statement::Helper(name, parameters, body))
    }

    /// A name, or a tuple of patterns.
    pub fn pattern(&mut self, input: ParseStream) -> Result<Pattern> {
        if !input.peek(token::Paren) {
            return self.bound_name(input).map(Pattern::Name);
        }
        let span = input.span();
        self.descend(input)?;
        let items = self.parenthesised_list(input, Self::pattern)?;
        self.depth -= 1;
        Ok(Pattern::Tuple(items, span))
    }

    fn any_subscripts(&mut self, input: ParseStream) -> Result<Option<Subscripts>> {
        input.peek(token::Bracket).then(|| self.subscripts(input)).transpose()
    }

    /// `x`, `mut x` or `_`.
    fn bound_name(&mut self, input: ParseStream) -> Result<Name> {
        eat::<Token![mut]>(input);
        match eat::<Token![_]>(input) {
            Some(underscore) => Ok(self.name_of(underscore.into())),
            None => self.name(input, "a name"),
        }
    }

    /// What follows the name in `name[i, j] = value`.
    fn assignment(&mut self, name: Name, input: ParseStream) -> Result<Assignment> {
        let subscripts = self.any_subscripts(input)?;
        if input.peek(Token![:]) {
            bail!(input.span(), "`{name}` takes its type from its value: convert that with `as`");
        }
        input.parse::<Token![=]>()?;
        Ok(Assignment { name, subscripts, value: self.expression(input)? })
    }
}

/// One item on the left of `(a[i], b[i]) = ..`.
fn new_output(item: Expr) -> Result<(Name, Option<Subscripts>)> {
    let (kind, subscripts) = match *item.kind {
        ExprKind::Element(tensor, subscripts) => (*tensor.kind, Some(subscripts)),
        kind => (kind, None),
    };
    match kind {
        ExprKind::Name(name) => Ok((name, subscripts)),
        _ => bail!(item.span, "expected the name of a new output"),
    }
}
