//! Solves the heat equation on a plate with a 5-point stencil, and draws the result.
//!
//! `cargo run --release --example heat -- [FILE.png] [SIZE]`

use std::error::Error;
use std::process::ExitCode;

use tensor_fn::prelude::*;

/// The diffusivity times the time step over the squared cell size. Past 0.25 the steps diverge.
const RATE: f32 = 0.2;

type Plate = Tensor<f32, shape![dyn, dyn]>;
type Image = Tensor<u8, shape![dyn, dyn, 3]>;

fn main() -> ExitCode {
    let Err(error) = run() else { return ExitCode::SUCCESS };
    eprintln!("error: {error}");
    ExitCode::FAILURE
}

fn run() -> Result<(), Box<dyn Error>> {
    let mut arguments = std::env::args().skip(1);
    let path = arguments.next().unwrap_or("heat.png".into());
    let size = match arguments.next().map_or(Ok(128), |size| size.parse::<u16>()) {
        Ok(size @ 3..) => usize::from(size),
        _ => return Err("SIZE must be a whole number from 3 to 65535".into()),
    };

    let mut u = hot_ring_and_edge(size, &Device::best())?;
    let steps = size * size / 150;
    (0..steps).for_each(|_| step(&mut u));

    save_png(&glow(&u), &path).map_err(|error| format!("cannot write {path}: {error}"))?;
    let mean = tensor_fn!(mean(u)).item();
    println!("wrote {path}: {size} x {size} cells after {steps} steps, mean temperature {mean:.4}");
    Ok(())
}

/// The edges keep their temperature. The right side reads the plate as it was before the step.
fn step(u: &mut Plate) {
    let (bottom, right) = (u.shape()[0] - 1, u.shape()[1] - 1);
    tensor_fn! {
        u[i in 1..{bottom}, j in 1..{right}] +=
            RATE * (u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1] - 4.0 * u[i, j]);
    }
}

fn hot_ring_and_edge(size: usize, device: &Device) -> tensor_fn::Result<Plate> {
    let x = Tensor::<f32>::linspace(-1.0, 1.0, size).to(device)?;
    try_tensor_fn! {
        let radius[i, j] = sqrt(x[i].powi(2) + (x[j] - 0.1).powi(2));
        u[i, j] = (j == 0 || abs(radius[i, j] - 0.5) < 0.12) as f32;
    }
}

/// Black, red, yellow, white: each channel lights up after the one before.
fn glow(u: &Plate) -> Image {
    tensor_fn!(image[i, j, c in 0..3] = (255.0 * clamp(3.0 * u[i, j] - c as f32, 0.0, 1.0)) as u8);
    image
}

fn save_png(image: &Image, path: &str) -> Result<(), Box<dyn Error>> {
    let (height, width) = (image.shape()[0].try_into()?, image.shape()[1].try_into()?);
    let mut encoder = png::Encoder::new(std::fs::File::create(path)?, width, height);
    encoder.set_color(png::ColorType::Rgb);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(&image.to_vec())?;
    Ok(writer.finish()?)
}

#[test]
fn a_sine_wave_decays_as_in_theory() -> tensor_fn::Result<()> {
    let angle = std::f32::consts::PI / 16.0;
    let wave = |at: usize| (angle * (at / 17) as f32).sin() * (angle * (at % 17) as f32).sin();
    let mut u = Tensor::from_fn(shape![dyn 17, dyn 17], wave).to(&Device::best())?;
    (0..10).for_each(|_| step(&mut u));
    let decay = (1.0 - 4.0 * RATE * (1.0 - angle.cos())).powi(10);
    for (at, value) in u.to_vec().into_iter().enumerate() {
        assert!((value - decay * wave(at)).abs() < 1e-5, "cell {at} is {value}");
    }
    Ok(())
}
