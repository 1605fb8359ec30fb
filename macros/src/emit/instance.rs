//! The items of one formula: its program, and the function that gives its bodies their types.

use super::{Numbering, bodies, commas, lex, program, slice};
use crate::check::{Checked, Witness, WitnessId};
use crate::fuse::Fused;
use crate::ir::{DType, OperandId, TypeId, codec};
use proc_macro2::{Span, TokenStream};

/// The type parameters of the function: one for each witness that it takes.
pub struct Generics<'a> {
    checked: &'a Checked,
    witnesses: Numbering,
    kinds: Vec<WitnessId>,
}

impl Generics<'_> {
    pub fn known(&self, ty: TypeId) -> Option<DType> {
        self.checked.graph.types.dtype(ty)
    }

    fn kind(&mut self, ty: TypeId) -> String {
        format!("K{}", self.witnesses.of(self.checked.type_witnesses[&ty]))
    }

    pub fn operand_kind(&mut self, operand: OperandId) -> String {
        format!("K{}", self.witnesses.of(self.kinds[operand]))
    }

    pub fn element(&mut self, ty: TypeId) -> String {
        self.known(ty).map_or_else(|| format!("{}::Element", self.kind(ty)), |it| it.to_string())
    }

    pub fn lane(&mut self, ty: TypeId) -> String {
        match self.known(ty) {
            Some(dtype) => dtype.compute().to_string(),
            None => format!("{}::Lane", self.kind(ty)),
        }
    }

    pub fn dtype(&mut self, ty: TypeId) -> String {
        match self.known(ty) {
            Some(dtype) => format!("DType::{dtype:?}"),
            None => format!("{}::DTYPE", self.kind(ty)),
        }
    }
}

/// Items that define `PROGRAM` and `instance`, and the witnesses that `instance` takes.
pub fn items(checked: &mut Checked, fused: &Fused) -> (TokenStream, Vec<WitnessId>) {
    let operands = 0..checked.operands.len();
    let kinds = operands
        .map(|id| checked.obligations.add(Witness::OfOperand("kind", id), Span::call_site()))
        .collect();
    let mut generics = Generics { checked, witnesses: Numbering::default(), kinds };

    let (program, types) = program::program(&checked.graph, fused);
    debug_assert_eq!(program.verify(), Ok(()));
    let program = codec::encode(&program);
    let dtypes = slice(types.ids().iter().map(|&ty| generics.dtype(ty)));
    let wanted = |id, generics: &mut Generics<'_>| {
        fused.only_for.get(&id).map_or("true".to_owned(), |operands| {
            let has_gradient =
                |&operand| format!("{}::HAS_GRADIENT", generics.operand_kind(operand));
            operands.iter().map(has_gradient).collect::<Vec<_>>().join("|")
        })
    };
    let loops = slice(fused.bodies.iter().enumerate().map(|(id, body)| {
        let wanted = fused.only_for.contains_key(&id).then(|| wanted(id, &mut generics));
        bodies::loops(body, wanted.as_deref(), &mut generics)
    }));
    let joints = slice(fused.joints.iter().map(|joint| {
        let last = joint.members[joint.members.len() - 1].0;
        bodies::joint(joint, &fused.bodies, &wanted(last, &mut generics), &mut generics)
    }));

    let witnesses = generics.witnesses.ids().to_vec();
    let parameters = commas((0..witnesses.len()).map(|id| format!("K{id}:Kind")));
    let arguments: String = (0..witnesses.len()).map(|id| format!("Is<K{id}>,")).collect();
    let text = format!(
        "static PROGRAM:Text=Text::new({program:?});\
         #[inline(always)]fn instance<{parameters}>(_:({arguments}))->&'static Instance\
         {{const{{&Instance{{dtypes:{dtypes},loops:{loops},joints:{joints}}}}}}}"
    );
    (lex(&text), witnesses)
}
