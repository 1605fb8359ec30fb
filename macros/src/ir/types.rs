//! Dtypes as far as the macro knows them.
//!
//! The macro cannot see an operand's type. It only records how each type follows from others, and
//! Rust works them out. Equal descriptions share one id, so equal expressions become one node.

use super::{DType, Family, Interner, OperandId, TypeId};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    Fixed(DType),
    /// A generic parameter or an alias.
    Named(String),
    /// That of an operand, which may be a plain number.
    Operand(OperandId),
    /// A plain number of that type: it gives way to any tensor that it meets.
    Plain(TypeId),
    /// The type in which all of these meet.
    Class(Vec<TypeId>),
    /// What `sum` makes of that type.
    Sum(TypeId),
    /// What `mean` makes of that type.
    Mean(TypeId),
    /// That type, but `i64` for a plain number, so that `{n} - 1` can be negative.
    Position(TypeId),
    /// That type, but `f32` for a plain number: what a random number beside it is drawn in.
    Drawn(TypeId),
    /// The second type if the first is a plain number's, else the type that the second computes in.
    Rounding(TypeId, TypeId),
}

#[derive(Clone, Copy, Default)]
struct Knowledge {
    dtype: Option<DType>,
    family: Option<Family>,
    /// It is certainly no plain number.
    strong: bool,
}

#[derive(Default)]
pub struct Types {
    types: Interner<Type>,
    knowledge: Vec<Knowledge>,
}

impl Types {
    pub fn len(&self) -> usize {
        self.types.len()
    }

    pub fn get(&self, id: TypeId) -> &Type {
        &self.types[id]
    }

    pub fn intern(&mut self, ty: Type) -> TypeId {
        let knowledge = match ty {
            Type::Fixed(dtype) => {
                Knowledge { dtype: Some(dtype), family: Some(dtype.family()), strong: true }
            }
            Type::Named(_) | Type::Rounding(..) => {
                Knowledge { strong: true, ..Knowledge::default() }
            }
            Type::Operand(_) | Type::Class(_) => Knowledge::default(),
            Type::Plain(of) => Knowledge { strong: false, ..self.knowledge[of] },
            Type::Sum(of) => Knowledge { strong: self.is_strong(of), ..Knowledge::default() },
            Type::Mean(of) => {
                Knowledge { dtype: None, family: Some(Family::Float), strong: self.is_strong(of) }
            }
            Type::Drawn(_) => Knowledge { dtype: None, family: Some(Family::Float), strong: true },
            Type::Position(_) => {
                Knowledge { family: Some(Family::Integer), ..Knowledge::default() }
            }
        };
        let id = self.types.intern(ty);
        if id == self.knowledge.len() {
            self.knowledge.push(knowledge);
        }
        id
    }

    pub fn fixed(&mut self, dtype: DType) -> TypeId {
        self.intern(Type::Fixed(dtype))
    }

    pub fn plain(&mut self, dtype: DType) -> TypeId {
        let of = self.fixed(dtype);
        self.intern(Type::Plain(of))
    }

    pub fn dtype(&self, id: TypeId) -> Option<DType> {
        self.knowledge[id].dtype
    }

    pub fn family(&self, id: TypeId) -> Option<Family> {
        self.knowledge[id].family
    }

    pub fn may_be_float(&self, id: TypeId) -> bool {
        self.family(id).is_none_or(|family| family == Family::Float)
    }

    pub fn is_strong(&self, id: TypeId) -> bool {
        self.knowledge[id].strong
    }

    /// Notes what a check that Rust will make implies.
    pub fn learn_family(&mut self, id: TypeId, family: Family) {
        for id in self.leaves(id).into_iter().chain([id]) {
            self.knowledge[id].family.get_or_insert(family);
        }
    }

    /// Notes that an operand is indexed or updated, as no plain number can be.
    pub fn learn_strong(&mut self, id: TypeId) {
        if matches!(self.get(id), Type::Operand(_)) {
            self.knowledge[id].strong = true;
        }
    }

    pub fn leaves(&self, id: TypeId) -> Vec<TypeId> {
        match self.get(id) {
            Type::Class(leaves) => leaves.clone(),
            _ => vec![id],
        }
    }

    /// The type in which two meet, if Rust finds that they can.
    pub fn join(&mut self, a: TypeId, b: TypeId) -> TypeId {
        let mut leaves = [self.leaves(a), self.leaves(b)].concat();
        leaves.sort_unstable();
        leaves.dedup();
        let strong = leaves.iter().filter(|&&leaf| self.is_strong(leaf));
        let best = strong.min_by_key(|&&leaf| !matches!(self.get(leaf), Type::Fixed(_)));
        let joined = match (best, &leaves[..]) {
            (Some(&leaf), _) | (None, &[leaf]) => leaf,
            _ => self.intern(Type::Class(leaves)),
        };
        if let Some(family) = self.family(a).or(self.family(b)) {
            self.learn_family(joined, family);
        }
        joined
    }

    pub fn summed(&mut self, of: TypeId) -> TypeId {
        match self.dtype(of) {
            _ if self.family(of) == Some(Family::Float) => of,
            Some(dtype) => self.like(of, dtype.summed()),
            None if matches!(self.get(of), Type::Sum(_)) => of,
            None => self.intern(Type::Sum(of)),
        }
    }

    pub fn averaged(&mut self, of: TypeId) -> TypeId {
        match self.dtype(of) {
            _ if self.family(of) == Some(Family::Float) => of,
            Some(_) => self.like(of, DType::F64),
            None => self.intern(Type::Mean(of)),
        }
    }

    pub fn positioned(&mut self, of: TypeId) -> TypeId {
        match self.get(of) {
            _ if self.is_strong(of) => of,
            Type::Plain(_) => self.plain(DType::I64),
            _ => self.intern(Type::Position(of)),
        }
    }

    pub fn drawn(&mut self, of: TypeId) -> TypeId {
        match self.get(of) {
            _ if self.is_strong(of) => of,
            Type::Plain(_) => self.fixed(DType::F32),
            _ => self.intern(Type::Drawn(of)),
        }
    }

    /// `dtype`, and plain if `other` is.
    fn like(&mut self, other: TypeId, dtype: DType) -> TypeId {
        if self.is_strong(other) { self.fixed(dtype) } else { self.plain(dtype) }
    }
}
