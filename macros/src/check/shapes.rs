//! Shapes as far as they are known before run time.
//!
//! In a named function the macro knows them from the signature, and reports mistakes itself.
//! Elsewhere they are in the operands' types, and each question becomes an obligation for Rust.

use super::*;
use std::fmt;

#[derive(Clone, Debug, PartialEq)]
pub enum AxisSize {
    /// Known only at run time.
    Dyn,
    Fixed(u64),
    /// An axis of a signature. Two names are two sizes.
    Named(String),
    /// A constant in a signature, whose value the macro cannot see.
    Const(String),
    Typed(WitnessId),
}

/// The axes in front of those that the macro knows one by one.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum FrontAxes {
    #[default]
    None,
    /// Known only at run time.
    Unknown,
    /// A witness of the shape, and those that it is the broadcast of. So `a * b + a` need not ask
    /// rustc whether `a` broadcasts with `a * b`, which generic code could not prove.
    Typed(WitnessId, Vec<WitnessId>),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Shape {
    pub front: FrontAxes,
    pub axes: Vec<AxisSize>,
}

impl Shape {
    pub fn typed(witness: WitnessId) -> Self {
        Self { front: FrontAxes::Typed(witness, vec![witness]), axes: Vec::new() }
    }

    pub fn is_scalar(&self) -> bool {
        self.front == FrontAxes::None && self.axes.is_empty()
    }

    fn is_typed(&self) -> bool {
        matches!(self.front, FrontAxes::Typed(..))
            || self.axes.iter().any(|axis| matches!(axis, AxisSize::Typed(_)))
    }

    fn axis_from_last(&self, place: usize) -> Option<&AxisSize> {
        self.axes.iter().rev().nth(place)
    }
}

impl AxisSize {
    /// Whether the two are certainly, or by the signature's word, of different sizes.
    pub fn contradicts(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Dyn | Self::Typed(_), _) | (_, Self::Dyn | Self::Typed(_)) => false,
            (Self::Named(_), _) | (_, Self::Named(_)) | (Self::Fixed(_), Self::Fixed(_)) => {
                self != other
            }
            _ => false,
        }
    }
}

impl fmt::Display for AxisSize {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Dyn | Self::Typed(_) => f.write_str("_"),
            Self::Fixed(size) => write!(f, "{size}"),
            Self::Named(name) => f.write_str(name),
            Self::Const(text) => write!(f, "{{{}}}", text.trim_matches(['{', '}'])),
        }
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let front = (self.front != FrontAxes::None).then(|| "..".to_owned());
        let parts: Vec<_> =
            front.into_iter().chain(self.axes.iter().map(AxisSize::to_string)).collect();
        write!(f, "[{}]", parts.join(", "))
    }
}

impl Obligations {
    pub fn shape_witness(&mut self, shape: &Shape) -> WitnessId {
        let mut witness = match shape.front {
            FrontAxes::Typed(witness, _) => witness,
            FrontAxes::None | FrontAxes::Unknown => self.derive("scalar", &[]),
        };
        for axis in &shape.axes {
            let axis = self.axis_witness(axis);
            witness = self.derive("append", &[witness, axis]);
        }
        witness
    }

    fn axis_witness(&mut self, axis: &AxisSize) -> WitnessId {
        match *axis {
            AxisSize::Typed(witness) => witness,
            AxisSize::Fixed(1) => self.derive("one", &[]),
            AxisSize::Fixed(size) => {
                self.add(Witness::Call("constant", Some(size), Vec::new()), Span::call_site())
            }
            AxisSize::Dyn | AxisSize::Named(_) | AxisSize::Const(_) => self.derive("dynamic", &[]),
        }
    }

    /// The more exact of two axes that do not contradict each other, and must have one size.
    pub fn same_axis(&mut self, a: &AxisSize, b: &AxisSize, span: Span) -> AxisSize {
        match (a, b) {
            (AxisSize::Dyn, axis) | (axis, AxisSize::Dyn) => axis.clone(),
            (AxisSize::Typed(_), _) | (_, AxisSize::Typed(_)) if a != b => {
                let arguments = [self.axis_witness(a), self.axis_witness(b)];
                AxisSize::Typed(self.check("same_axis", &arguments, span))
            }
            _ => a.clone(),
        }
    }

    /// Splits off the last `n` axes of the tensor called `name`. Without `leading`, that is all.
    pub fn split(
        &mut self,
        shape: &Shape,
        (n, leading): (usize, bool),
        name: &str,
        span: Span,
    ) -> Result<(Shape, Vec<AxisSize>)> {
        let mut rest = shape.clone();
        let mut axes = rest.axes.split_off(shape.axes.len().saturating_sub(n));
        let missing = n - axes.len();
        if (missing > 0 && shape.front == FrontAxes::None) || (!leading && !rest.axes.is_empty()) {
            let least = if shape.front == FrontAxes::None { "" } else { "at least " };
            let (has, given) = (count(shape.axes.len(), "axis", "axes"), count(n, "axis", "axes"));
            bail!(span, "`{name}` has {least}{has}, but is used here with {given}");
        }
        let mut taken = vec![AxisSize::Dyn; missing];
        if let FrontAxes::Typed(mut witness, _) = shape.front
            && (missing > 0 || !leading)
        {
            // Generic code gives no rank to check, so it counts as `AnyShape` here. With `..` its
            // own shape is split all the same, so that the result can have that shape again.
            let visible = self.add(Witness::Call("__visible", None, vec![witness]), span);
            let rank = if leading { "rank_at_least" } else { "rank" };
            let ranked = Witness::Call(rank, Some(missing as u64), vec![visible]);
            let ranked = self.add_check(ranked, span);
            witness = if leading { witness } else { ranked };
            for axis in taken.iter_mut().rev() {
                *axis = AxisSize::Typed(self.derive("last", &[witness]));
                witness = self.derive("init", &[witness]);
            }
            rest = Shape::typed(witness);
        }
        taken.append(&mut axes);
        Ok((if leading { rest } else { Shape::default() }, taken))
    }

    /// NumPy's rule. `b` belongs to the tensor called `name`.
    pub fn broadcast(&mut self, a: &Shape, b: &Shape, name: &str, span: Span) -> Result<Shape> {
        if a.is_scalar() || a == b {
            return Ok(b.clone());
        }
        if b.is_scalar() {
            return Ok(a.clone());
        }
        if a.is_typed() || b.is_typed() {
            return Ok(self.broadcast_typed(a, b, span));
        }
        let mut axes = Vec::new();
        for place in (0..a.axes.len().max(b.axes.len())).rev() {
            let axis_of = |shape: &Shape| match (shape.axis_from_last(place), &shape.front) {
                (Some(axis), _) => axis.clone(),
                (None, FrontAxes::None) => AxisSize::Fixed(1),
                (None, _) => AxisSize::Dyn,
            };
            axes.push(match (axis_of(a), axis_of(b)) {
                (AxisSize::Fixed(1), axis) | (axis, AxisSize::Fixed(1)) => axis,
                (x, y) if x.contradicts(&y) => bail!(
                    span,
                    "cannot broadcast {a} with `{name}` {b}: aligned from the right, `{x}` meets `{y}`"
                ),
                (x, y) => self.same_axis(&x, &y, span),
            });
        }
        let front = if a.front == FrontAxes::None { &b.front } else { &a.front };
        Ok(Shape { front: front.clone(), axes })
    }

    fn broadcast_typed(&mut self, a: &Shape, b: &Shape, span: Span) -> Shape {
        let [(left, mut parts), (right, mut more)] = [a, b].map(|shape| match &shape.front {
            FrontAxes::Typed(witness, parts) if shape.axes.is_empty() => (*witness, parts.clone()),
            _ => (self.shape_witness(shape), vec![self.shape_witness(shape)]),
        });
        if parts.iter().all(|part| more.contains(part)) {
            return b.clone();
        }
        more.retain(|part| !parts.contains(part));
        if more.is_empty() {
            return a.clone();
        }
        parts.append(&mut more);
        let witness = self.check("broadcast", &[left, right], span);
        Shape { front: FrontAxes::Typed(witness, parts), axes: Vec::new() }
    }

    /// Checks that `value` broadcasts to exactly the shape of the target called `name`.
    pub fn accepts(&mut self, target: &Shape, value: &Shape, name: &str, span: Span) -> Result<()> {
        if value.is_scalar() || target == value {
            return Ok(());
        }
        if target.is_typed() || value.is_typed() {
            let arguments = [self.shape_witness(target), self.shape_witness(value)];
            self.check("accepts", &arguments, span);
            return Ok(());
        }
        let too_many = target.front == FrontAxes::None && value.axes.len() > target.axes.len();
        let mut pairs = target.axes.iter().rev().zip(value.axes.iter().rev());
        if too_many
            || pairs.any(|(own, given)| *given != AxisSize::Fixed(1) && own.contradicts(given))
        {
            bail!(span, "`{name}` has shape {target}, and cannot take a value of shape {value}");
        }
        Ok(())
    }
}
