//! From an image of any size to what the model was trained on, as timm and Pillow compute it.

use tensor_fn::Result;
use tensor_fn::prelude::*;

const SIDE: usize = 224;
/// Of the shorter side, before the middle is cut out.
const RESIZED: usize = 235;
const MEAN: [f32; 3] = [0.485, 0.456, 0.406];
const SPREAD: [f32; 3] = [0.229, 0.224, 0.225];

/// By row, column and colour.
pub type Pixels<T> = Tensor<T, shape![dyn, dyn, 3]>;

/// Scales an image, cuts out its middle, and normalises its colours.
pub fn prepare(image: &Pixels<u8>) -> Result<Pixels<f32>> {
    let [height, width] = [image.shape()[0], image.shape()[1]];
    let [rows, columns] = [height, width].map(|side| side * RESIZED / height.min(width).max(1));
    let resize_columns = |image: &Pixels<u8>| {
        resize_rows(&image.transpose(0, 1).into_shaped()?, columns)?.transpose(0, 1).into_shaped()
    };
    // Each pass rounds, so their order shows. Pillow 13 starts with the rows if it drops far more of them.
    let square = match height.saturating_sub(rows) > 2 * width.saturating_sub(columns) {
        true => resize_columns(&resize_rows(image, rows)?)?,
        false => resize_rows(&resize_columns(image)?, rows)?,
    };
    try_tensor_fn!((square as f32 / 255.0 - MEAN) / SPREAD)
}

/// The middle rows of the image at `rows` rows. Shrinking widens the cubic filter, against aliasing.
fn resize_rows(image: &Pixels<u8>, rows: usize) -> Result<Pixels<u8>> {
    let from = image.shape()[0] as i64;
    let scale = from as f64 / rows as f64;
    let (blur, first) = (scale.max(1.0), ((rows - SIDE) as f64 / 2.0).round_ties_even());
    let taps = (4.0 * blur).ceil() as i64 + 1;
    try_tensor_fn! {
        let cubic = |d| if d < 1.0 { (1.5 * d - 2.5) * d * d + 1.0 } else if d < 2.0 { (2.5 - 0.5 * d) * d * d - 4.0 * d + 2.0 } else { 0.0 };
        let centre[i in 0..{SIDE}] = (i as f64 + first + 0.5) * scale;
        let row[i, k in 0..{taps}] = max(centre[i] - 2.0 * blur + 0.5, 0.0) as i64 + k;
        let distance[i, k] = abs(row[i, k] as f64 + 0.5 - centre[i]) / blur;
        let weight[i, k] = if row[i, k] < from { cubic(distance[i, k]) } else { 0.0 };
        let value[i, j, c] = sum(|k| weight[i, k] * image[edge(row[i, k]), j, c] as f64) / sum(|k| weight[i, k]);
        round(value) as u8
    }
}
