//! Joints: several bodies, or a body and its fold, compiled as one loop for the CPU.
//!
//! A joint adds nothing to what a program means. It is an offer, which the CPU takes up where the
//! planner has put its bodies together.

use crate::Merge;
use crate::program::BodyId;

/// The results of one loop. More would not fit the registers.
pub const MOST_RESULTS: usize = 6;

/// Bodies that feed each other in one loop.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Joint {
    /// Each body, with what feeds each of its inputs.
    pub members: Vec<(BodyId, Vec<Feed>)>,
    /// The members whose values the loop gives.
    pub results: Vec<usize>,
    /// If set, the loop folds each result over its terms.
    pub merge: Option<Merge>,
    /// How many rows it takes at once. If several, its one result and each input that is the same
    /// along a row come so many times, and the rows share the other inputs.
    pub rows: usize,
    /// What the loop takes for granted of each input.
    pub inputs: Vec<Constancy>,
}

/// Where a member's input comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Feed {
    /// The loop's input at this place.
    Input(usize),
    /// An earlier member.
    Member(usize),
}

/// How far an input stays the same, so that a loop can keep it in a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Constancy {
    /// It may differ at each element.
    None,
    /// Along a row.
    Row,
    /// Over all rows of a call.
    Plane,
    /// It is a condition that always has this outcome.
    Is(bool),
}
