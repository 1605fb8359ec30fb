//! Tokens to syntax.

use super::tokens::Tokens;
use super::{Function, Instruction, Module, Operand, Result, Space, Statement, Type, Variable};

pub fn parse(text: &str) -> Result<Module<'_>> {
    let tokens = &mut Tokens::new(text);
    let mut module = Module::default();
    while !tokens.peek().is_empty() {
        match tokens.take()? {
            ".version" => {
                module.version = version(tokens.take()?).ok_or_else(|| tokens.unexpected())?;
            }
            ".target" => {
                let digits = tokens.take()?.trim_matches(|c: char| !c.is_ascii_digit());
                module.target = digits.parse().map_err(|_| tokens.unexpected())?;
            }
            ".address_size" => tokens.expect("64")?,
            ".visible" | ".extern" | ".weak" | ".common" => {}
            ".section" => tokens.skip_past("}")?,
            ".pragma" => tokens.skip_past(";")?,
            kind @ (".entry" | ".func") => {
                module.functions.extend(function(tokens, kind == ".entry")?);
            }
            space => {
                module.variables.push(variable(tokens, space)?);
                tokens.expect(";")?;
            }
        }
    }
    Ok(module)
}

fn version(text: &str) -> Option<(u32, u32)> {
    let (major, minor) = text.split_once('.')?;
    Some((major.parse().ok()?, minor.parse().ok()?))
}

/// A definition, or `None` for a mere declaration.
fn function<'a>(tokens: &mut Tokens<'a>, is_entry: bool) -> Result<Option<Function<'a>>> {
    let mut function = Function { is_entry, ..Function::default() };
    function.results = parameters(tokens)?;
    function.name = tokens.take()?;
    function.parameters = parameters(tokens)?;
    loop {
        match tokens.take()? {
            ";" => return Ok(None),
            "{" => break,
            ".maxntid" => {
                let mut threads: u32 = tokens.number()?;
                while tokens.accept(",") {
                    threads *= tokens.number::<u32>()?;
                }
                function.max_threads = Some(threads);
            }
            ".minnctapersm" | ".maxnreg" => drop(tokens.take()?),
            ".noreturn" => {}
            _ => return Err(tokens.unexpected()),
        }
    }
    function.body = block(tokens)?;
    Ok(Some(function))
}

fn parameters<'a>(tokens: &mut Tokens<'a>) -> Result<Vec<Variable<'a>>> {
    if !tokens.accept("(") {
        return Ok(Vec::new());
    }
    list(tokens, ")", |tokens| {
        let space = tokens.take()?;
        variable(tokens, space)
    })
}

fn list<'a, T>(
    tokens: &mut Tokens<'a>,
    end: &str,
    item: impl Fn(&mut Tokens<'a>) -> Result<T>,
) -> Result<Vec<T>> {
    let mut items = Vec::new();
    while !tokens.accept(end) {
        if !items.is_empty() {
            tokens.expect(",")?;
        }
        items.push(item(tokens)?);
    }
    Ok(items)
}

fn variable<'a>(tokens: &mut Tokens<'a>, space: &str) -> Result<Variable<'a>> {
    let space = space.strip_prefix('.').and_then(Space::named);
    let space = space.ok_or_else(|| tokens.unexpected())?;
    let align = if tokens.accept(".align") { tokens.number()? } else { 1 };
    let element = tokens.take()?.strip_prefix('.').and_then(Type::named);
    let element = element.ok_or_else(|| tokens.unexpected())?;
    if tokens.accept(".ptr") {
        tokens.accept(".global");
        if tokens.accept(".align") {
            tokens.take()?;
        }
    }
    let name = tokens.take()?;
    let mut bytes = element.bytes();
    while tokens.accept("[") {
        bytes *= if tokens.peek() == "]" { 0 } else { tokens.number()? };
        tokens.expect("]")?;
    }
    let initial = match tokens.accept("=").then(|| operand(tokens)).transpose()? {
        Some(Operand::List(values)) => values,
        value => value.into_iter().collect(),
    };
    Ok(Variable { name, space, element, align: element.bytes().max(align), bytes, initial })
}

fn block<'a>(tokens: &mut Tokens<'a>) -> Result<Vec<Statement<'a>>> {
    let mut statements = Vec::new();
    loop {
        match tokens.take()? {
            "}" => return Ok(statements),
            "{" => statements.push(Statement::Block(block(tokens)?)),
            ";" => {}
            ".pragma" => tokens.skip_past(";")?,
            ".reg" => {
                tokens.take()?;
                statements.extend(list(tokens, ";", register)?);
            }
            "@" => {
                let guard = Some(operand(tokens)?);
                let opcode = tokens.take()?;
                let operands = list(tokens, ";", operand)?;
                statements.push(Statement::Instruction(Instruction { guard, opcode, operands }));
            }
            space if space.starts_with('.') => {
                statements.push(Statement::Variable(variable(tokens, space)?));
            }
            name if tokens.accept(":") => statements.push(if tokens.accept(".branchtargets") {
                Statement::Targets(name, list(tokens, ";", operand)?)
            } else {
                Statement::Label(name)
            }),
            opcode => {
                let operands = list(tokens, ";", operand)?;
                statements.push(Statement::Instruction(Instruction {
                    guard: None,
                    opcode,
                    operands,
                }));
            }
        }
    }
}

fn register<'a>(tokens: &mut Tokens<'a>) -> Result<Statement<'a>> {
    let name = tokens.take()?;
    if !tokens.accept("<") {
        return Ok(Statement::Register(name));
    }
    let count = tokens.number()?;
    tokens.expect(">")?;
    Ok(Statement::Registers(name, count))
}

fn operand<'a>(tokens: &mut Tokens<'a>) -> Result<Operand<'a>> {
    let first = match tokens.take()? {
        "{" => Operand::List(list(tokens, "}", operand)?),
        "(" => Operand::List(list(tokens, ")", operand)?),
        "!" => Operand::Not(tokens.take()?),
        "[" => {
            let address = operand(tokens)?;
            tokens.expect("]")?;
            address
        }
        "-" => match operand(tokens)? {
            Operand::Integer(value) => Operand::Integer(value.wrapping_neg()),
            Operand::F64(bits) => Operand::F64(bits ^ 1 << 63),
            _ => return Err(tokens.unexpected()),
        },
        "generic" if tokens.accept("(") => {
            let name = tokens.take()?;
            tokens.expect(")")?;
            Operand::Name(name, offset(tokens)?)
        }
        word if word.starts_with(|c: char| c.is_ascii_digit()) => {
            literal(word).ok_or_else(|| tokens.unexpected())?
        }
        name => Operand::Name(name, offset(tokens)?),
    };
    if tokens.accept("|") {
        return Ok(Operand::Pair(Box::new([first, operand(tokens)?])));
    }
    Ok(first)
}

fn offset(tokens: &mut Tokens) -> Result<u64> {
    match tokens.accept("+").then(|| operand(tokens)).transpose()? {
        None => Ok(0),
        Some(Operand::Integer(offset)) => Ok(offset),
        Some(_) => Err(tokens.unexpected()),
    }
}

fn literal(word: &str) -> Option<Operand<'static>> {
    let word = word.trim_end_matches('U');
    Some(match word.split_at_checked(2) {
        Some(("0f" | "0F", hex)) => Operand::F32(u32::from_str_radix(hex, 16).ok()?),
        Some(("0d" | "0D", hex)) => Operand::F64(u64::from_str_radix(hex, 16).ok()?),
        Some(("0x" | "0X", hex)) => Operand::Integer(u64::from_str_radix(hex, 16).ok()?),
        _ if word.contains('.') => Operand::F64(word.parse::<f64>().ok()?.to_bits()),
        _ if word.starts_with('0') => Operand::Integer(u64::from_str_radix(word, 8).ok()?),
        _ => Operand::Integer(word.parse().ok()?),
    })
}
