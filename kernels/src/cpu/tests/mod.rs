//! Runs hand-built and random kernels, and compares them with a plain evaluation.

mod accuracy;
mod case;
mod random;
mod reference;
mod routes;
mod sequences;
