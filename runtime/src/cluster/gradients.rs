//! Data-parallel training: the mean of the ranks' gradients.

use super::World;
use super::collectives::BLOCK_BYTES;
use crate::io::Private;
use crate::optim::{Parameter, no_leaf};
use crate::storage::{Array, Layout};
use crate::tensor::RawTensor;
use crate::{DType, Device, Float, Result, Tensor, try_tensor_fn};
use std::sync::Arc;

impl World {
    /// Replaces each parameter's gradient by its mean over the ranks, each of which has run
    /// `backward` on a batch of its own. All ranks get the same bits, so equal parameters stay equal.
    ///
    /// Small gradients are sent together. A rank that has no gradient for a parameter counts as 0,
    /// and if none has one, it stays so.
    ///
    /// ```no_run
    /// # use tensor_fn::{cluster::World, optim::Sgd, prelude::*};
    /// let world = World::init()?;
    /// let (mut w, batch) = (tensor![0.0f32].with_grad(), Tensor::<f32>::rand([32]));
    /// tensor_fn!(mean((w - batch).powi(2))).backward();
    /// world.average_gradients(&mut [&mut w])?;
    /// Sgd::new(0.1).step(&mut [&mut w]);
    /// # tensor_fn::Result::Ok(())
    /// ```
    ///
    /// # Errors
    /// On all ranks, if a parameter is no leaf, or their lists differ in a dtype or a shape. No
    /// gradient is changed then.
    pub fn average_gradients(&self, parameters: &mut [&mut dyn Parameter]) -> Result<()> {
        let parameters: Vec<&RawTensor> = parameters.iter().map(|it| it.raw(Private)).collect();
        let means = self.peers.together(|| {
            let mut wanted = self.with_any_gradient(&parameters)?;
            let mut means = Vec::with_capacity(wanted.len());
            wanted.sort_by_key(|parameter| parameter.dtype.compute().size());
            let mut rest = &wanted[..];
            while !rest.is_empty() {
                let bucket = rest.split_off(..bucket_len(rest)).expect("it is no longer than all");
                means.extend(bucket.iter().copied().zip(match bucket[0].dtype == DType::F64 {
                    true => self.mean_gradients::<f64>(bucket)?,
                    false => self.mean_gradients::<f32>(bucket)?,
                }));
            }
            Ok(means)
        })?;
        for (parameter, mean) in means {
            *parameter.leaf().expect("it has been checked").gradient() = Some(mean);
        }
        Ok(())
    }

    /// The parameters for which some rank has a gradient, with tied ones once.
    fn with_any_gradient<'a>(&self, parameters: &[&'a RawTensor]) -> Result<Vec<&'a RawTensor>> {
        let mut lines = vec![format!("`average_gradients` of {} parameters", parameters.len())];
        let (mut seen, mut has_gradient) = (std::collections::HashSet::new(), Vec::new());
        for (at, parameter) in parameters.iter().enumerate() {
            let leaf = parameter.leaf().ok_or_else(|| no_leaf(at))?;
            let is_first = seen.insert(Arc::as_ptr(leaf));
            has_gradient.push(u8::from(is_first && leaf.gradient().is_some()));
            let (dtype, shape) = (parameter.dtype, parameter.shape());
            let tie = if is_first { "" } else { ", tied to an earlier one" };
            lines.push(format!("parameter {at} of {dtype} with shape {shape:?}{tie}"));
        }
        self.peers.meet(&lines)?;
        let ranks = self.peers.gather(&has_gradient)?;
        let wanted = (0..parameters.len()).filter(|&at| ranks.iter().any(|rank| rank[at] == 1));
        Ok(wanted.map(|at| parameters[at]).collect())
    }

    /// `C` is what these parameters compute in. A mean of halves stays in it until it is used.
    fn mean_gradients<C: Float>(&self, bucket: &[&RawTensor]) -> Result<Vec<Array>> {
        let len = bucket.iter().map(|parameter| parameter.len()).sum();
        let own = Array::zeros(C::DTYPE, &[len], &Device::cpu())?;
        let mut offset = 0;
        let layout = |parameter: &&RawTensor| {
            offset += parameter.len() as isize;
            Layout {
                offset: offset - parameter.len() as isize,
                ..Layout::contiguous(parameter.shape())
            }
        };
        let layouts: Vec<_> = bucket.iter().map(layout).collect();
        for (parameter, layout) in bucket.iter().zip(&layouts) {
            let Some(gradient) = parameter.leaf().and_then(|leaf| leaf.gradient().clone()) else {
                continue;
            };
            let gradient = gradient.into_dtype(C::DTYPE)?;
            // SAFETY: no one else has `own`.
            unsafe { own.with_layout(layout.clone()).as_view().copy_from(&gradient.as_view()) }?;
        }
        let all = self.merge(&own, |rows: Tensor<C>| {
            try_tensor_fn!(y[i] = mean(|rank| rows[rank, i])).map(|y| y.raw.array)
        })?;
        let means = bucket.iter().zip(layouts);
        means.map(|(parameter, it)| all.with_layout(it).to_device(&parameter.device())).collect()
    }
}

/// How many of the first parameters go together: those of one type that fit a block, or else one.
fn bucket_len(parameters: &[&RawTensor]) -> usize {
    let (dtype, mut bytes) = (parameters[0].dtype.compute(), 0);
    let fits = |parameter: &&&RawTensor| {
        bytes += parameter.len() * dtype.size();
        parameter.dtype.compute() == dtype && bytes <= BLOCK_BYTES
    };
    parameters.iter().take_while(fits).count().max(1)
}
