//! Calibrates a stack of `u16` images from file to file, within 64 MiB whatever their size.
//!
//! ```text
//! calibrate                           a small stack of its own, in a temporary folder
//! calibrate generate FOLDER FRAMES    writes raw.npy (2 MiB a frame), dark.npy and flat.npy
//! calibrate run FOLDER                writes calibrated.npy
//! ```
//!
//! With the feature `mpi`, `mpirun -n 4 calibrate run FOLDER` shares the work among four ranks.
//! `calibrate.slurm` does that on a cluster.

use std::error::Error;
use std::path::Path;
use tensor_fn::prelude::*;

const BUDGET: usize = 64 << 20;

#[cfg(not(feature = "mpi"))]
fn run(folder: &Path) -> tensor_fn::Result<()> {
    alone(folder)
}

#[cfg(feature = "mpi")]
fn run(folder: &Path) -> tensor_fn::Result<()> {
    let world = tensor_fn::cluster::World::init()?;
    let executor = Executor::new(&Cpu).verbose(world.rank() == 0).across(&world);
    calibrate(folder, executor, |path, shape| world.create_npy(path, shape))
}

/// The disk sets the pace here, so a GPU would not help.
fn alone(folder: &Path) -> tensor_fn::Result<()> {
    calibrate(folder, Executor::new(&Cpu).verbose(true), |path, shape| NpyFile::create(path, shape))
}

fn calibrate(
    folder: &Path,
    executor: Executor,
    create: impl Fn(&Path, &[usize]) -> tensor_fn::Result<NpyFile<f32>>,
) -> tensor_fn::Result<()> {
    let raw = NpyFile::<u16>::open(folder.join("raw.npy"))?;
    let dark = NpyFile::<f32>::open(folder.join("dark.npy"))?;
    let flat = NpyFile::<f32>::open(folder.join("flat.npy"))?;
    let mut out = create(&folder.join("calibrated.npy"), raw.shape())?;
    let executor = executor.memory_budget(BUDGET);
    executor.install(|| try_tensor_fn!(*out = safe_div(raw as f32 - dark, flat)))?;
    out.finish()
}

/// A sensor whose every 97th column is dead.
fn generate(folder: &Path, frames: usize, side: usize) -> tensor_fn::Result<()> {
    let mut raw = NpyFile::<u16>::create(folder.join("raw.npy"), [frames, side, side])?;
    try_tensor_fn!(*raw[t, i, j] = (100 + (7 * t + 3 * i + j) % 4000) as u16)?;
    raw.finish()?;
    Tensor::full([side, side], 100f32).save_npy(folder.join("dark.npy"))?;
    let gain = |pixel: usize| if (pixel % side).is_multiple_of(97) { 0f32 } else { 2.0 };
    Tensor::from_fn([side, side], gain).save_npy(folder.join("flat.npy"))
}

fn small_stack() -> tensor_fn::Result<()> {
    let folder = tempfile::tempdir()?;
    generate(folder.path(), 8, 128)?;
    alone(folder.path())?;
    let out = NpyFile::<f32>::open(folder.path().join("calibrated.npy"))?;
    let corner = try_tensor_fn!({ out.slice((2, 0, ..3)) })?;
    println!("the first pixels of frame 2: {corner}");
    assert_eq!(corner.to_vec(), [0.0, 7.5, 8.0]);
    Ok(())
}

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match &arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["generate", folder, frames] => generate(folder.as_ref(), frames.parse()?, 1024)?,
        ["run", folder] => run(folder.as_ref())?,
        [] => small_stack()?,
        _ => return Err("usage: calibrate [generate FOLDER FRAMES | run FOLDER]".into()),
    }
    Ok(())
}

#[test]
fn dead_pixels_give_zero() -> tensor_fn::Result<()> {
    small_stack()
}
