//! A workload's inputs and expected outputs, and the files in which all contenders share them.
//!
//! The case `NAME` is `NAME.json`, which lists dtypes and shapes, beside raw native-endian `f32`
//! files `NAME.input0`, `NAME.input1`, .., `NAME.output0`, ...

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::{Result, Scale, Workload, reference};

/// The type in which a contender holds an input, by NumPy's name.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Dtype {
    Float64,
    Float32,
    Bfloat16,
    Uint8,
    Int8,
    Int32,
    Uint32,
    Int64,
    /// With a first axis of two: the real and the imaginary part.
    Complex128,
}

/// A row-major input. Its values convert to `dtype` exactly.
#[derive(Deserialize, Serialize)]
pub struct Array {
    pub dtype: Dtype,
    pub shape: Vec<usize>,
    #[serde(skip)]
    pub data: Vec<f32>,
}

/// What a contender is given, and what it must answer.
pub struct Case {
    pub name: String,
    pub inputs: Vec<Array>,
    /// Computed in `f64` and rounded once.
    pub expected: Vec<Vec<f32>>,
    /// The largest error allowed, as a fraction of an output's largest value.
    pub tolerance: f32,
}

#[derive(Deserialize, Serialize)]
struct Manifest<Inputs> {
    inputs: Inputs,
    /// The length of each.
    outputs: Vec<usize>,
    tolerance: f32,
}

impl Case {
    /// Draws the inputs and computes the reference.
    pub fn generate(workload: Workload, scale: Scale) -> Self {
        let inputs = workload.inputs(scale);
        let expected = reference::outputs(workload, &inputs);
        Self::new(workload.to_string(), inputs, expected, workload.tolerance())
    }

    pub(crate) fn new(
        name: String,
        inputs: Vec<Array>,
        expected: Vec<Vec<f64>>,
        tolerance: f32,
    ) -> Self {
        let round = |output: Vec<f64>| output.iter().map(|&value| value as f32).collect();
        Self { name, inputs, expected: expected.into_iter().map(round).collect(), tolerance }
    }

    /// Writes the case's files into `folder`.
    pub fn save(&self, folder: &Path) -> Result {
        let path = |suffix: &str| folder.join(format!("{}.{suffix}", self.name));
        for (k, input) in self.inputs.iter().enumerate() {
            fs::write(path(&format!("input{k}")), bytemuck::cast_slice(&input.data))?;
        }
        for (k, output) in self.expected.iter().enumerate() {
            fs::write(path(&format!("output{k}")), bytemuck::cast_slice(output))?;
        }
        let outputs = self.expected.iter().map(Vec::len).collect();
        let manifest = Manifest { inputs: &self.inputs, outputs, tolerance: self.tolerance };
        Ok(fs::write(path("json"), serde_json::to_string(&manifest)?)?)
    }

    /// Reads what [`Case::save`] wrote.
    pub fn load(folder: &Path, name: &str) -> Result<Self> {
        let open = |suffix: &str| {
            let path = folder.join(format!("{name}.{suffix}"));
            File::open(&path).map_err(|error| format!("cannot open {}: {error}", path.display()))
        };
        let floats = |suffix: String, len: usize| -> Result<Vec<f32>> {
            let mut data = vec![0.0; len];
            open(&suffix)?.read_exact(bytemuck::cast_slice_mut(&mut data))?;
            Ok(data)
        };
        let Manifest::<Vec<Array>> { mut inputs, outputs, tolerance } =
            serde_json::from_reader(open("json")?)?;
        for (k, input) in inputs.iter_mut().enumerate() {
            input.data = floats(format!("input{k}"), input.shape.iter().product())?;
        }
        let expected =
            outputs.iter().enumerate().map(|(k, &len)| floats(format!("output{k}"), len));
        Ok(Self {
            name: name.into(),
            inputs,
            expected: expected.collect::<Result<_>>()?,
            tolerance,
        })
    }

    /// The worst output's largest error, as a fraction of its largest expected value. It is
    /// infinite if an element is missing or not finite.
    pub(crate) fn error(&self, outputs: &[Vec<f32>]) -> f32 {
        let error = |(got, want): (&Vec<f32>, &Vec<f32>)| {
            if got.len() != want.len() || !got.iter().all(|value| value.is_finite()) {
                return f32::INFINITY;
            }
            largest(got.iter().zip(want).map(|(got, want)| got - want))
                / largest(want.iter().copied())
        };
        if outputs.len() != self.expected.len() {
            return f32::INFINITY;
        }
        largest(outputs.iter().zip(&self.expected).map(error))
    }
}

/// The largest magnitude. Comparing bits vectorises, and lets NaN win.
fn largest(values: impl Iterator<Item = f32>) -> f32 {
    f32::from_bits(values.map(|value| value.abs().to_bits()).fold(0, u32::max))
}
