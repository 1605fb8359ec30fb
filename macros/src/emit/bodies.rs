//! Each body as a type, made of those in the runtime's `private/bodies.rs`.

use super::instance::Generics;
use crate::ir::joint::{Constancy, Feed, Joint};
use crate::ir::{Body, Conversion, Implementation, Instruction, Merge, Number, Uniform};

/// The inputs that have names.
const NAMED_INPUTS: usize = 8;

/// An expression for a body's `Option<Loops>`. One that serves only gradients is `None` unless the
/// Rust in `gradient` holds.
pub fn loops(body: &Body, gradient: Option<&str>, generics: &mut Generics<'_>) -> String {
    let wanted = gradient.unwrap_or("true");
    let result = &body[body.len() - 1];
    if let Instruction::Op(op, ..) = result
        && op.row().implementation == Implementation::Library
    {
        return format!(
            "if {wanted}{{library(Op::{op:?},{})}}else{{None}}",
            generics.dtype(result.ty())
        );
    }
    let value = expression(body, generics, input);
    let lane = generics.lane(result.ty());
    if gradient.is_none() && body.iter().all(Instruction::only_converts) {
        return format!("joint::<(Body<{lane},{value}>,()),Converted>(true)");
    } else if gradient.is_none() {
        return format!("loops::<{lane},{value}>()");
    }
    let has_polynomial = body.iter().any(|instruction| {
        matches!(instruction, Instruction::Op(op, ..) if op.row().implementation == Implementation::Polynomial)
    });
    format!("lean::<{lane},{value}>({wanted},{has_polynomial})")
}

/// The same for a joint of these bodies.
pub fn joint(
    joint: &Joint,
    bodies: &[Vec<Instruction>],
    wanted: &str,
    generics: &mut Generics<'_>,
) -> String {
    let copies = |constancy: &Constancy| if *constancy == Constancy::Row { joint.rows } else { 1 };
    let first_track = |place: usize| joint.inputs[..place].iter().map(copies).sum::<usize>();
    let mut results = "()".to_owned();
    for row in (0..joint.rows).rev() {
        let mut members: Vec<String> = Vec::new();
        for (body, feeds) in &joint.members {
            let value =
                expression(&bodies[*body], generics, |place, uniform, generics| {
                    match feeds[place] {
                        Feed::Member(member) => members[member].clone(),
                        Feed::Input(place) => match (joint.inputs[place], first_track(place)) {
                            (Constancy::None, track) => input(track, uniform, generics),
                            (Constancy::Row, track) => {
                                format!("OfRow<{}>", input(track + row, uniform, generics))
                            }
                            (Constancy::Plane, track) => input(track, Uniform::Yes, generics),
                            (Constancy::Is(holds), _) => format!("Int{}", u8::from(holds)),
                        },
                    }
                });
            members.push(value);
        }
        for &result in joint.results.iter().rev() {
            let ty = bodies[joint.members[result].0].last().expect("a body has a result").ty();
            results = format!("(Body<{},{}>,{results})", generics.lane(ty), members[result]);
        }
    }
    let folding = match joint.merge {
        None => "Unfolded",
        Some(Merge::Sum) => "Total",
        Some(Merge::Max) => "Greatest",
        Some(Merge::Min) => "Least",
        Some(Merge::Prod) => unreachable!("no joint multiplies its terms"),
    };
    format!("joint::<{results},{folding}>({wanted})")
}

fn expression(
    body: &Body,
    generics: &mut Generics<'_>,
    input: impl Fn(usize, Uniform, &mut Generics<'_>) -> String,
) -> String {
    let mut types: Vec<String> = Vec::new();
    for instruction in body {
        types.push(match *instruction {
            Instruction::Input(place, uniform, _) => input(place, uniform, generics),
            _ => operation(instruction, body, &types, generics),
        });
    }
    types.pop().expect("a body has a result")
}

fn input(place: usize, uniform: Uniform, generics: &mut Generics<'_>) -> String {
    let kind = match uniform {
        Uniform::No if place < NAMED_INPUTS => return format!("In{place}"),
        Uniform::No => "Varying".to_owned(),
        Uniform::Yes => "Uniform".to_owned(),
        Uniform::IfPlain(operand) => generics.operand_kind(operand),
    };
    if place < NAMED_INPUTS { format!("In{place}<{kind}>") } else { format!("In<{place},{kind}>") }
}

fn operation(
    instruction: &Instruction,
    body: &Body,
    earlier: &[String],
    generics: &mut Generics<'_>,
) -> String {
    match *instruction {
        Instruction::Input(..) => unreachable!("an input is no operation"),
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
