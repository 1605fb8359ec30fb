//! Writes a program in the macro's syntax.
//!
//! It expects the plain operands `scale` and `count`, and the program's sizes in `n`.

use crate::syntax::{Access, DType, End, Expr, Index, Position, Program, Role, State, Steps};
use std::fmt::{Display, Formatter, Result};

fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

/// One value, or a tuple of several.
fn tuple(items: &[impl Display]) -> String {
    if items.len() == 1 { list(items) } else { format!("({})", list(items)) }
}

impl Index {
    /// With its range, if it has one.
    fn declaration(&self) -> String {
        let size = format!("{{ n[{}] }}", self.size);
        let end = |end| match end {
            End::First => "0".into(),
            End::Last => String::new(),
            End::Shifted(name, 0) => format!("i{name:02}"),
            End::Shifted(name, 1) => format!("i{name:02} + 1"),
            End::Shifted(name, shift @ ..0) => format!("max(i{name:02} - {}, 0)", -shift),
            End::Shifted(name, shift) => format!("min(i{name:02} + {shift}, {size})"),
            End::Lookup(tensor, name) => format!("x{tensor}[i{name:02}]"),
        };
        match self.range {
            Some([start, stop]) => format!("{self} in {}..{}", end(start), end(stop)),
            None if self.is_interior => format!("{self} in 1..{size} - 1"),
            None => self.to_string(),
        }
    }
}

impl Display for Program {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        for statement in &self.statements {
            let mut left = statement.left.to_string();
            for index in statement.indices.iter().rev() {
                left = left.replacen(&index.to_string(), &index.declaration(), 1);
            }
            match (self.tensors[statement.left.tensor].role, statement.operator) {
                (Role::Temporary, _) => write!(f, "let {left} =")?,
                (Role::Output, _) => write!(f, "{left} =")?,
                (_, operator @ ('>' | '<')) => {
                    let name = if operator == '>' { "max" } else { "min" };
                    writeln!(f, "*{left} = {name}({left}, {});", statement.value)?;
                    continue;
                }
                (_, '=') => write!(f, "*{left} =")?,
                (_, operator) => write!(f, "{left} {operator}=")?,
            }
            writeln!(f, " {};", statement.value)?;
        }
        Ok(())
    }
}

impl Display for DType {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

impl Display for Index {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        write!(f, "i{:02}", self.name)
    }
}

impl Display for State {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        write!(f, "s{}", self.name)
    }
}

impl Display for Access {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        write!(f, "x{}", self.tensor)?;
        let Some(positions) = &self.positions else { return Ok(()) };
        let leading = self.has_leading.then(|| "..".to_string());
        write!(
            f,
            "[{}]",
            list(leading.into_iter().chain(positions.iter().map(Position::to_string)))
        )
    }
}

impl Display for Position {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match self {
            Self::Zero => write!(f, "0"),
            Self::Shifted(index, 0) => write!(f, "{index}"),
            Self::Shifted(index, shift @ ..0) => write!(f, "{index} - {}", -shift),
            Self::Shifted(index, shift) => write!(f, "{index} + {shift}"),
            Self::Reversed(index) => write!(f, "{{ n[{}] }} - 1 - {index}", index.size),
            Self::Strided(factor, first, second) => write!(f, "{factor} * {first} + {second}"),
            Self::Lookup(access) => write!(f, "{access}"),
            Self::Edge(name, position, _) => write!(f, "{name}({position})"),
        }
    }
}

impl Display for Expr {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match self {
            Self::Read(access) => write!(f, "{access}"),
            Self::Literal(value, dtype) if dtype.is_float() => {
                write!(f, "{:?}", *value as f64 / 4.0)
            }
            Self::Literal(value, _) => write!(f, "{value}"),
            Self::Plain(dtype) => f.write_str(if dtype.is_float() { "scale" } else { "count" }),
            Self::Index(index) => write!(f, "{index}"),
            Self::Call("neg", arguments, _) => write!(f, "(-{})", arguments[0]),
            Self::Call("!", arguments, _) => write!(f, "(!{})", arguments[0]),
            Self::Derivative(text, _) => f.write_str(text),
            Self::Call(name, arguments, _) if name.starts_with(char::is_alphabetic) => {
                write!(f, "{name}({})", list(arguments))
            }
            Self::Call(operator, sides, _) => write!(f, "({} {operator} {})", sides[0], sides[1]),
            Self::If(parts) => {
                write!(f, "(if {} {{ {} }} else {{ {} }})", parts[0], parts[1], parts[2])
            }
            Self::InRange(at, size) => write!(f, "({at} >= 0 && {at} < {{ n[{size}] }})"),
            Self::Cast(value, dtype) => write!(f, "({value} as {dtype})"),
            Self::Reduce(name, indices, value, _) if indices.is_empty() => {
                write!(f, "{name}({value})")
            }
            Self::Reduce(name, indices, value, _) if name.ends_with("softmax") => {
                write!(f, "{name}(|{}| {value})", list(indices))
            }
            Self::Reduce(name, indices, value, _) => {
                write!(f, "{name}(|{}| {value})", list(indices.iter().map(Index::declaration)))
            }
            Self::State(state) => write!(f, "{state}"),
            Self::Steps(steps) => {
                let Steps { name, index, states, start, step } = &**steps;
                let index =
                    if name.ends_with("scan") { index.to_string() } else { index.declaration() };
                let first = if states.len() > 1 { ".0" } else { "" };
                let (start, states, step) = (tuple(start), tuple(states), tuple(step));
                write!(f, "{name}({start}, |{states}, {index}| {step}){first}")
            }
            Self::Rank(name, rank, index, value) => {
                write!(f, "{name}({rank}, |{}| {value})", index.declaration())
            }
        }
    }
}
