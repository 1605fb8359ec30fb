//! Calls that take a closure, and the indices and ranges that it binds.

use super::*;
use crate::ir::Number;

const STEPPERS: [&str; 4] = ["scan", "rscan", "fold", "rfold"];
const RANKERS: [&str; 4] = ["nth", "nth_back", "argnth", "argnth_back"];

impl Parser<'_> {
    /// `sum(|i| ..)`
    pub fn reduction(&mut self, name: &Name, inside: ParseStream) -> Result<Expr> {
        if STEPPERS.iter().chain(&RANKERS).any(|known| name.text == *known) {
            return self.closure_call(name, Vec::new(), inside);
        }
        let binders = self.binders(inside)?;
        let body =
            self.last_argument(inside, binders.iter().map(|binder| &binder.name).collect())?;
        self.node(ExprKind::Reduce(name.clone(), binders, body), name.span())
    }

    /// A call whose closure follows other arguments.
    pub fn closure_call(
        &mut self,
        name: &Name,
        before: Vec<Expr>,
        inside: ParseStream,
    ) -> Result<Expr> {
        let (text, span) = (name.text.as_str(), name.span());
        let kind = match <[Expr; 1]>::try_from(before) {
            Ok([start]) if STEPPERS.contains(&text) => self.steps(name, start, inside)?,
            Ok([rank]) if RANKERS.contains(&text) => {
                let binders = self.binders(inside)?;
                let body =
                    self.last_argument(inside, binders.iter().map(|at| &at.name).collect())?;
                ExprKind::Rank(name.clone(), rank, binders, body)
            }
            _ if STEPPERS.contains(&text) => return Err(malformed_steps(name, span)),
            _ if RANKERS.contains(&text) => {
                bail!(span, "`{name}` takes a rank and a closure, as in `{name}(0, |j| x[j])`")
            }
            _ => bail!(
                span,
                "`{name}` takes no closure after other arguments; `{}` and `{}` do",
                STEPPERS.join("`, `"),
                RANKERS.join("`, `")
            ),
        };
        self.node(kind, span)
    }

    fn steps(&mut self, name: &Name, start: Expr, inside: ParseStream) -> Result<ExprKind> {
        let bar = inside.parse::<Token![|]>()?;
        let state = self.pattern(inside)?;
        if eat::<Token![,]>(inside).is_none() {
            return Err(malformed_steps(name, inside.span()));
        }
        let index = self.binder(inside, bar.span)?;
        if eat::<Token![|]>(inside).is_none() {
            return Err(malformed_steps(name, inside.span()));
        }
        let step = self.last_argument(inside, [state.names(), vec![&index.name]].concat())?;
        Ok(ExprKind::Steps(Box::new(Steps { function: name.clone(), start, state, index, step })))
    }

    fn last_argument(&mut self, inside: ParseStream, parameters: Vec<&Name>) -> Result<Expr> {
        let body = self.closure_body(inside, &mut parameters.into_iter())?;
        eat::<Token![,]>(inside);
        finish(inside, "an operator or `)`").map(|()| body)
    }

    /// `|i, k in 0..3|`
    fn binders(&mut self, input: ParseStream) -> Result<Vec<Binder>> {
        let bar = input.parse::<Token![|]>()?;
        let binders = self.list(input, |parser, input| parser.binder(input, bar.span))?;
        if binders.is_empty() {
            return Err(expected(input, "the name of an index"));
        }
        input.parse::<Token![|]>().map(|_| binders)
    }

    fn binder(&mut self, input: ParseStream, bar: Span) -> Result<Binder> {
        let name = match eat::<Token![_]>(input) {
            Some(underscore) => self.name_of(underscore.into()),
            None => self.name(input, "the name of an index")?,
        };
        name.around.get_or_init(|| self.context(bar));
        Ok(Binder { name, range: self.range(input, true)? })
    }

    /// What follows `|a, b|`. Braces that use a parameter cannot be Rust's, so they are a block.
    pub fn closure_body(
        &mut self,
        input: ParseStream,
        mut parameters: &mut dyn Iterator<Item = &Name>,
    ) -> Result<Expr> {
        let is_block = input.cursor().group(Delimiter::Brace).is_some_and(|(inside, ..)| {
            (&mut parameters).any(|name| tokens::mentions(&inside.token_stream(), &name.text))
        });
        if is_block { self.value_block(&braces(input)?) } else { self.expression(input) }
    }

    /// `in 0..n`, if it is there.
    pub fn range(&mut self, input: ParseStream, ends_at_bar: bool) -> Result<Option<Range>> {
        let Some(keyword) = eat::<Token![in]>(input) else { return Ok(None) };
        let start = match input.peek(Token![..]) {
            true => self.node(ExprKind::Literal(Number::Int(0), None), input.span())?,
            false => self.expression(input)?,
        };
        let inclusive = eat::<Token![..=]>(input).is_some();
        if !inclusive {
            input.parse::<Token![..]>()?;
        }
        let is_open =
            !inclusive && (input.is_empty() || input.peek(Token![|]) || input.peek(Token![,]));
        let end = (!is_open).then(|| self.operators(input, ends_at_bar)).transpose()?;
        let range = Range { start, end, inclusive };
        range.ends().for_each(|end| self.stands_in(end, keyword.span));
        Ok(Some(range))
    }
}

fn malformed_steps(name: &Name, span: Span) -> Error {
    let message = format!(
        "`{name}` takes a start, and a closure of the state and one index, as in \
         `{name}(0.0, |s, t| s + x[t])`; several values go in a tuple"
    );
    Error::new(span, message)
}
