//! Each body as a scalar Rust function, generic over the types that the macro cannot see.

use super::commas;
use super::instance::Generics;
use crate::fuse::{Body, BodyId, Step, Uniform};
use crate::ir::{Conversion, Implementation, Interner, Number, TypeId};
use std::fmt::Write;

/// An expression for a body's `Option<Loops>`. Any item that it needs is added to `items`.
pub fn loops(id: BodyId, body: &Body, generics: &mut Generics<'_>, items: &mut String) -> String {
    match body[..] {
        [Step::Input(_, uniform, from), Step::Convert(conversion, _, to)] => {
            let (from, to, stride) =
                (generics.lane(from), generics.element(to), generics.stride(uniform));
            format!("{conversion:?}Step::<{from},{to},{stride}>::LOOPS")
        }
        [.., Step::Op(op, _, ty)] if op.row().implementation == Implementation::Library => {
            format!("library(Op::{op:?},{})", generics.dtype(ty))
        }
        _ => {
            let mut writer = Writer { generics, parameters: Interner::default() };
            let (item, arguments) = writer.item(id, body);
            items.push_str(&item);
            format!("Some(Loops::of::<Body<{id},({arguments})>>())")
        }
    }
}

/// A type parameter of a body's impl.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Parameter {
    Lane(TypeId),
    Stored(TypeId),
    Stride(Uniform),
}

struct Writer<'a, 'b> {
    generics: &'a mut Generics<'b>,
    parameters: Interner<Parameter>,
}

impl Writer<'_, '_> {
    /// The impl, and the arguments for its parameters.
    fn item(&mut self, id: BodyId, body: &Body) -> (String, String) {
        let mut code = String::new();
        for (place, step) in body.iter().enumerate() {
            let value = self.step(step, body);
            let _ = match place + 1 == body.len() {
                true => write!(code, "{value}"),
                false => write!(code, "let __v{place}={value};"),
            };
        }
        let out = self.lane(body[body.len() - 1].ty());
        let (mut bounds, mut names, mut arguments) = (String::new(), String::new(), String::new());
        for (place, parameter) in self.parameters.iter().enumerate() {
            let (bound, argument) = match *parameter {
                Parameter::Lane(ty) => ("Lane", self.generics.lane(ty)),
                Parameter::Stored(ty) => ("Stored", self.generics.element(ty)),
                Parameter::Stride(uniform) => ("Kind", self.generics.stride(uniform)),
            };
            let _ = write!(bounds, "P{place}:{bound},");
            let _ = write!(names, "P{place},");
            let _ = write!(arguments, "{argument},");
        }
        let item = format!(
            "impl<{bounds}>ScalarBody for Body<{id},({names})>{{type Out={out};#[inline(always)]\
             fn at<const FMA:bool>(__point:Point<'_>)->{out}{{{code}}}}}"
        );
        (item, arguments)
    }

    fn parameter(&mut self, parameter: Parameter) -> String {
        format!("P{}", self.parameters.intern(parameter))
    }

    fn lane(&mut self, ty: TypeId) -> String {
        match self.generics.known(ty) {
            Some(_) => self.generics.lane(ty),
            None => self.parameter(Parameter::Lane(ty)),
        }
    }

    /// The start of a call to one of `Lane`'s functions, whose names other traits have too.
    fn path(&mut self, ty: TypeId) -> String {
        format!("<{} as Lane>", self.lane(ty))
    }

    fn step(&mut self, step: &Step, body: &Body) -> String {
        match *step {
            Step::Input(place, uniform, ty) => {
                let lane = self.lane(ty);
                match uniform {
                    Uniform::No => format!("Point::input::<{lane}>(__point,{place})"),
                    Uniform::Yes => format!("Point::uniform::<{lane}>(__point,{place})"),
                    Uniform::IfPlain(_) => {
                        let kind = self.parameter(Parameter::Stride(uniform));
                        format!("<{kind} as Kind>::input::<{lane}>(__point,{place})")
                    }
                }
            }
            Step::Literal(number, ty) => match number {
                Number::Float(value) => format!("{}::from_f64({value:?})", self.path(ty)),
                Number::Int(value) if value > i64::MAX.into() => {
                    format!("{}::from_u64({value})", self.path(ty))
                }
                Number::Int(value) => format!("{}::from_i64({value})", self.path(ty)),
            },
            Step::Op(op, ref arguments, ty) => {
                let path =
                    self.path(if op.row().gives_bool { body[arguments[0]].ty() } else { ty });
                let fma = if op.row().implementation == Implementation::Polynomial {
                    "::<FMA>"
                } else {
                    ""
                };
                let arguments = commas(arguments.iter().map(|argument| format!("__v{argument}")));
                format!("{path}::{}{fma}({arguments})", op.name())
            }
            Step::Convert(conversion, from, ty) => {
                let (source, lane) = (self.lane(body[from].ty()), self.lane(ty));
                match conversion {
                    Conversion::Convert => format!("convert::<{source},{lane}>(__v{from})"),
                    Conversion::ConvertGradient => {
                        format!("convert_gradient::<{source},{lane}>(__v{from})")
                    }
                    Conversion::Cast => {
                        let stored = match self.generics.known(ty) {
                            Some(dtype) => dtype.name(),
                            None => self.parameter(Parameter::Stored(ty)),
                        };
                        format!("cast::<{source},{stored},{lane}>(__v{from})")
                    }
                }
            }
        }
    }
}
