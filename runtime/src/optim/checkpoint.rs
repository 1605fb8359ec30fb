//! A training run in one safetensors file. `docs/gradients.md` describes the format.

use super::state::{Algorithm, LeafStates};
use crate::io::{AnyTensor, Archive, Fault, Named, Private, save_safetensors_with};
use crate::sequence::Sequence;
use crate::tensor::RawTensor;
use crate::{DType, Error, ErrorKind, Result, Tensor};
use std::collections::HashSet;
use std::path::Path;
use std::str::FromStr;

/// A change that an older release would misread needs the next number.
const VERSION: u64 = 1;
const VERSION_KEY: &str = "tensor_fn_checkpoint";
/// The names of the optimiser's own tensors start so.
const OWN: &str = "optimiser/";
const STEPS: &str = "steps";

fn own_name(part: &str, parameter: &str) -> String {
    format!("{OWN}{part}/{parameter}")
}

pub(super) fn save<A: Algorithm>(
    algorithm: &A,
    states: &LeafStates,
    path: &Path,
    tensors: &Named,
) -> Result<()> {
    let mut own: Vec<(String, Box<dyn AnyTensor>)> = Vec::new();
    for (name, tensor) in tensors {
        if name.starts_with(OWN) {
            let message =
                format!("{name:?} starts with {OWN:?}, which a checkpoint keeps for itself");
            return Err(Fault::format(message).writing(path));
        }
        let state = tensor.raw(Private).leaf().and_then(|leaf| states.of(leaf));
        let moments = algorithm.moments();
        // Any other state is as good as new.
        if let Some(state) = state.filter(|it| it.steps > 0 && it.moments.len() >= moments.len()) {
            own.push((own_name(STEPS, name), Box::new(Tensor::scalar(state.steps))));
            for (part, moment) in moments.iter().zip(&state.moments) {
                let moment: Box<dyn AnyTensor> = match moment.dtype == DType::F64 {
                    true => Box::new(Tensor::<f64>::from_raw(moment.clone())),
                    false => Box::new(Tensor::<f32>::from_raw(moment.clone())),
                };
                own.push((own_name(part, name), moment));
            }
        }
    }
    let own = own.iter().map(|(name, tensor)| (name.as_str(), &**tensor));
    let random = Sequence::take(0);
    let facts = [
        (VERSION_KEY, VERSION.to_string()),
        ("optimiser", A::NAME.to_owned()),
        ("random_key", random.key.to_string()),
        ("random_place", random.start.to_string()),
    ];
    let options = algorithm.numbers().into_iter().map(|(name, value)| (name, value.to_string()));
    let all = Vec::from_iter(tensors.iter().copied().chain(own));
    save_safetensors_with(path, &all, facts.into_iter().chain(options))
}

pub(super) fn load<A: Algorithm>(
    algorithm: &mut A,
    states: &mut LeafStates,
    path: &Path,
    tensors: &mut [(&str, &mut dyn AnyTensor)],
) -> Result<()> {
    let file = Checkpoint { archive: Archive::open(path)?, path };
    file.check_kind(A::NAME)?;
    file.check_names(&Vec::from_iter(tensors.iter().map(|it| it.0)))?;
    let options = A::from_numbers(|name, limit| file.fact(name, |it| (0.0..limit).contains(it)))?;
    let random = Sequence {
        key: file.fact("random_key", |_| true)?,
        start: file.fact("random_place", |_| true)?,
    };
    let read = |(name, tensor): &(&str, &mut dyn AnyTensor)| {
        file.entry(name, tensor.raw(Private), options.moments())
    };
    let entries = tensors.iter().map(read).collect::<Result<Vec<_>>>()?;

    // Nothing can fail from here on.
    for ((_, tensor), Entry { value, steps, moments }) in tensors.iter_mut().zip(entries) {
        let tensor = tensor.raw_mut(Private);
        tensor.array = value.array;
        match tensor.leaf() {
            Some(leaf) => {
                *leaf.gradient() = None;
                states.set(leaf, steps, moments);
            }
            None => tensor.history = None,
        }
    }
    *algorithm = options;
    random.resume();
    Ok(())
}

struct Checkpoint<'a> {
    archive: Archive,
    path: &'a Path,
}

/// What a checkpoint holds for one name.
struct Entry {
    value: RawTensor,
    steps: u64,
    moments: Vec<RawTensor>,
}

impl Checkpoint<'_> {
    fn refusal(&self, kind: ErrorKind, message: String) -> Error {
        Fault::new(kind, message).reading(self.path)
    }

    fn fact<T: FromStr>(&self, key: &str, is_valid: impl Fn(&T) -> bool) -> Result<T> {
        let text = self.archive.metadata().get(key);
        text.and_then(|text| text.parse().ok()).filter(is_valid).ok_or_else(|| {
            let what = text.map_or("missing".into(), |text| format!("{text:?}"));
            self.refusal(
                ErrorKind::Format,
                format!("the checkpoint is damaged: its `{key}` is {what}"),
            )
        })
    }

    fn check_kind(&self, optimiser: &str) -> Result<()> {
        let refuse = |message| Err(self.refusal(ErrorKind::Format, message));
        if !self.archive.metadata().contains_key(VERSION_KEY) {
            return refuse(
                "it is no optimiser's checkpoint: read its tensors with `io::Archive`".into(),
            );
        }
        let version: u64 = self.fact(VERSION_KEY, |&version| version > 0)?;
        if version > VERSION {
            return refuse(format!(
                "it is a checkpoint of version {version}, and this release reads up to version \
                 {VERSION}: it needs a newer tensor-fn"
            ));
        }
        let held: String = self.fact("optimiser", |_| true)?;
        if held != optimiser {
            return refuse(format!("it is a checkpoint of `{held}`, not of `{optimiser}`"));
        }
        Ok(())
    }

    fn check_names(&self, names: &[&str]) -> Result<()> {
        let mut given = HashSet::new();
        if let Some(name) = names.iter().find(|name| !given.insert(**name)) {
            let message = format!("two of the tensors to load are named {name:?}");
            return Err(self.refusal(ErrorKind::Format, message));
        }
        names.iter().try_for_each(|name| self.archive.info(name).map(drop))?;
        let mut held = self.archive.tensors().iter().map(|info| info.name());
        held.find(|name| !name.starts_with(OWN) && !given.contains(name)).map_or(Ok(()), |name| {
            let message = format!("it also holds {name:?}, which is not among the tensors to load");
            Err(self.refusal(ErrorKind::NotFound, message))
        })
    }

    fn entry(&self, name: &str, target: &RawTensor, moments: &[&str]) -> Result<Entry> {
        let read = |name: &str, dtype| {
            self.tensor(name, dtype, target.shape())?.to_device(&target.device())
        };
        let value = read(name, target.dtype)?;
        let names = Vec::from_iter(moments.iter().map(|part| own_name(part, name)));
        let steps = own_name(STEPS, name);
        if names.iter().chain([&steps]).all(|name| self.archive.info(name).is_err()) {
            return Ok(Entry { value, steps: 0, moments: Vec::new() });
        }
        if target.leaf().is_none() {
            let message =
                format!("{name:?} was trained, but its tensor is no leaf: call `with_grad` first");
            return Err(self.refusal(ErrorKind::Gradient, message));
        }
        let moments = names.iter().map(|name| read(name, target.dtype.compute()));
        let steps = Tensor::<u64>::from_raw(self.tensor(&steps, DType::U64, &[])?).item();
        Ok(Entry { value, steps, moments: moments.collect::<Result<_>>()? })
    }

    fn tensor(&self, name: &str, dtype: DType, shape: &[usize]) -> Result<RawTensor> {
        let info = self.archive.info(name)?;
        if info.shape() != shape {
            let held = info.shape();
            let message =
                format!("its {name:?} has shape {held:?}, but the tensor to load has {shape:?}");
            return Err(self.refusal(ErrorKind::Shape, message));
        }
        if let Some(held) = info.dtype().filter(|&held| held != dtype) {
            let message =
                format!("its {name:?} holds {held}, but the tensor to load holds {dtype}");
            return Err(self.refusal(ErrorKind::DType, message));
        }
        self.archive.load_as(name, dtype)
    }
}
