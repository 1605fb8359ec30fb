//! Each body as a type, made of those in the runtime's `private/bodies.rs`.

use super::instance::Generics;
use crate::ir::{Body, Conversion, Implementation, Instruction, Number, Uniform};

/// The inputs that have names.
const NAMED_INPUTS: usize = 8;

/// An expression for a body's `Option<Loops>`, which is `None` unless the Rust in `wanted` holds.
pub fn loops(body: &Body, wanted: &str, generics: &mut Generics<'_>) -> String {
    let result = &body[body.len() - 1];
    if let Instruction::Op(op, ..) = result
        && op.row().implementation == Implementation::Library
    {
        return format!(
            "if {wanted}{{library(Op::{op:?},{})}}else{{None}}",
            generics.dtype(result.ty())
        );
    }
    let mut types: Vec<String> = Vec::new();
    for instruction in body {
        types.push(type_of(instruction, body, &types, generics));
    }
    format!("loops::<{},{}>({wanted})", generics.lane(result.ty()), types[types.len() - 1])
}

fn type_of(
    instruction: &Instruction,
    body: &Body,
    earlier: &[String],
    generics: &mut Generics<'_>,
) -> String {
    match *instruction {
        Instruction::Input(place, uniform, _) => {
            let kind = match uniform {
                Uniform::No if place < NAMED_INPUTS => return format!("In{place}"),
                Uniform::No => "Varying".to_owned(),
                Uniform::Yes => "Uniform".to_owned(),
                Uniform::IfPlain(operand) => generics.operand_kind(operand),
            };
            if place < NAMED_INPUTS {
                format!("In{place}<{kind}>")
            } else {
                format!("In<{place},{kind}>")
            }
        }
        Instruction::Literal(Number::Int(value @ (0 | 1)), _) => format!("Int{value}"),
        Instruction::Literal(Number::Int(value), _) => format!("Int<{value}>"),
        Instruction::Literal(Number::Float(value), _) => format!("Float<{:#x}>", value.to_bits()),
        Instruction::Op(op, ref arguments, _) => {
            let mut text = format!("{op:?}<");
            if op.row().gives_bool {
                text.extend([&generics.lane(body[arguments[0]].ty()), ","]);
            }
            text.extend(arguments.iter().flat_map(|&argument| [&earlier[argument], ","]));
            text + ">"
        }
        Instruction::Convert(conversion, from, ty) => {
            let (lane, value) = (generics.lane(body[from].ty()), &earlier[from]);
            match conversion {
                Conversion::Cast => format!("Cast<{lane},{},{value}>", generics.element(ty)),
                _ => format!("{conversion:?}<{lane},{value}>"),
            }
        }
    }
}
