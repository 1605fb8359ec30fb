//! A body as a device function.

use super::{Dialect, Identifiers};
use crate::body::{Conversion, Instruction};
use crate::kernel::Function;
use crate::{DType, Number, Op};

/// A longer expression gets a line of its own.
const LONGEST_EXPRESSION: usize = 60;

/// Whether `function` ends in a multiplication, which can fuse with the addition of a sum.
pub fn ends_in_product(function: Function) -> bool {
    matches!(function.body.last(), Some(Instruction::Op(Op::Mul, ..)))
}

/// The definition of `function`. Each input has a wished name and a type. If it `adds`, it ends in
/// a product, and adds that to its last input with one rounding.
pub fn define(
    dialect: &dyn Dialect,
    name: &str,
    function: Function,
    inputs: &[(&str, DType)],
    adds: bool,
) -> String {
    let Function { body, dtypes, .. } = function;
    let mut names = Identifiers::new(dialect.name_suffix());
    let params: Vec<String> = inputs.iter().map(|input| names.fresh(input.0)).collect();
    let mut uses = vec![0; body.len()];
    body.iter().flat_map(Instruction::arguments).for_each(|&at| uses[at] += 1);

    let mut lines = String::new();
    let mut instructions: Vec<(String, DType)> = Vec::with_capacity(body.len());
    for (at, instruction) in body.iter().enumerate() {
        let (mut text, dtype) = expression(dialect, instruction, dtypes, &params, &instructions);
        let is_inner = !instruction.arguments().is_empty() && at + 1 < body.len();
        if is_inner && (uses[at] > 1 || text.len() > LONGEST_EXPRESSION) {
            let local = names.fresh(&format!("t{at}"));
            lines +=
                &format!("    {} = {text};\n", dialect.constant(&dialect.type_name(dtype), &local));
            text = local;
        }
        instructions.push((text, dtype));
    }
    let (mut result, dtype) = instructions.pop().expect("a body has an instruction");
    if let (true, &[a, b], Some(sum)) = (adds, body[instructions.len()].arguments(), params.last())
    {
        result = format!(
            "{}({}, {}, {sum})",
            dialect.multiply_add(dtype),
            instructions[a].0,
            instructions[b].0
        );
    }
    let params: Vec<_> = params.iter().zip(inputs).map(|(name, at)| (&**name, at.1)).collect();
    format!("{} {{\n{lines}    return {result};\n}}\n", dialect.function(name, &params, dtype))
}

/// An instruction's text and compute type, given those of the instructions before it.
fn expression(
    dialect: &dyn Dialect,
    instruction: &Instruction,
    dtypes: &[DType],
    params: &[String],
    instructions: &[(String, DType)],
) -> (String, DType) {
    let ty = instruction.ty();
    let dtype = dtypes[ty].compute();
    let cast = |at: usize, to: DType| match &instructions[at] {
        (text, from) if *from == to => text.clone(),
        (text, from) => dialect.cast(text, *from, to),
    };
    let text = match *instruction {
        Instruction::Input(at, ..) => params[at].clone(),
        Instruction::Literal(number, _) => dialect.literal(number, dtype),
        Instruction::Op(op, arguments, _) => {
            let of = if op == Op::Select { dtype } else { instructions[arguments[0]].1 };
            let arguments: Vec<&str> =
                arguments.iter().map(|&at| instructions[at].0.as_str()).collect();
            format!("{}({})", dialect.helper(op.name(), &[of]), arguments.join(", "))
        }
        Instruction::Convert(Conversion::Cast, at, _) if dtypes[ty] != dtype => {
            cast(at, dtypes[ty])
        }
        Instruction::Convert(Conversion::ConvertGradient, at, _)
            if !(dtype.is_float() && instructions[at].1.is_float()) =>
        {
            dialect.literal(Number::Int(0), dtype)
        }
        Instruction::Convert(_, at, _) => cast(at, dtype),
    };
    (text, dtype)
}
