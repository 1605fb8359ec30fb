//! Scientific kernels, model layers and whole algorithms, which only the CPU's benchmark runs.

mod algorithms;
mod layers;
mod products;
mod reference;

use strum::{Display, EnumString, VariantArray};

use crate::draw::{POSITIVE, SIGNED, Uniform};
use crate::{Array, Case, Dtype};

/// A computation at a size, in the order of their families. `docs/performance.md` describes each.
#[derive(Clone, Copy, Debug, Display, EnumString, PartialEq, PartialOrd, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Problem {
    Blur,
    Periodic,
    Jacobi,
    Heat,
    Fdtd,
    Hdiff,
    FloydWarshall,
    Gemver,
    Atax,
    Spmv,
    Histogram,
    Nbody,
    Depthwise,
    BatchNormGrad,
    CumsumRows,
    CumsumColumns,
    Tridiagonal,
    Mandelbrot,
    Csr,
    RecurrenceGrad,
    Nearest,
    SortRows,
    TopK,
    Dropout,
    FourBit,
    Attention,
    AttentionShort,
    AttentionLong,
    AttentionGrad,
    AttentionGradShort,
    AttentionGradLong,
    AttentionCapped,
    AttentionToken,
    Conv,
    ConvGrad,
    ConvStrided,
    ConvDilated,
    ConvGrouped,
    LinearGelu,
    LinearBf16,
    LinearI8,
    Matvec,
    MatvecBf16,
    Block,
    MlpGrad,
    MaxPool,
    CrossEntropyGrad,
    EmbeddingGrad,
    Trmm,
    TwoProducts,
    Syr2k,
    Covariance,
    ProductSmall,
    ProductLarge,
    ProductF64,
    ProductNt,
    ProductTn,
    ProductNarrow,
    ProductFew,
    ProductRow,
    ProductShallow,
    ProductDeep,
    ProductBatch,
}

/// The module that holds a problem, in the harness and in each contender.
#[derive(Clone, Copy, PartialEq)]
pub enum Family {
    Loops,
    Algorithms,
    Layers,
    Products,
}

impl Problem {
    pub fn family(self) -> Family {
        match self {
            _ if self < Self::CumsumRows => Family::Loops,
            _ if self < Self::Attention => Family::Algorithms,
            _ if self < Self::Trmm => Family::Layers,
            _ => Family::Products,
        }
    }

    /// Draws the inputs and computes the reference.
    pub fn case(self) -> Case {
        let inputs = self.inputs();
        let expected = reference::outputs(self, &inputs);
        Case::new(
            self.to_string(),
            inputs,
            expected,
            match self {
                Self::Dropout => 1e-3,
                Self::LinearBf16 | Self::MatvecBf16 => 2e-2,
                _ => 1e-4,
            },
        )
    }

    fn inputs(self) -> Vec<Array> {
        let mut draw = Uniform::default();
        let mut doubles = |shapes: &[&[usize]]| -> Vec<Array> {
            shapes.iter().map(|shape| draw.doubles(shape, SIGNED)).collect()
        };
        match self {
            Self::Blur => vec![draw.array(Dtype::Uint8, &[2160, 3840], 0.0..256.0)],
            Self::Periodic => draw.each(&[2000, 2000], [SIGNED]),
            Self::Jacobi => doubles(&[&[1000, 1000][..]; 2]),
            Self::Heat => doubles(&[&[70, 70, 70][..]; 2]),
            Self::Fdtd => doubles(&[&[600, 800][..]; 3]),
            Self::Hdiff => doubles(&[&[132, 132, 80], &[128, 128, 80]]),
            Self::FloydWarshall => vec![draw.array(Dtype::Int32, &[700, 700], 1.0..1000.0)],
            Self::Gemver => doubles(&[[&[2000, 2000][..]].as_slice(), &[&[2000][..]; 6]].concat()),
            Self::Atax => doubles(&[&[3000, 4000], &[4000]]),
            Self::Spmv => {
                let (side, entries) = (100_000, 4_000_000);
                let mut rows = draw.positions(entries, side);
                rows.data.sort_by(f32::total_cmp);
                let columns = draw.positions(entries, side);
                vec![rows, columns, draw.doubles(&[entries], SIGNED), draw.doubles(&[side], SIGNED)]
            }
            Self::Histogram => draw.each(&[1 << 24], [0.0..1.0]),
            Self::Nbody => vec![draw.doubles(&[3000, 3], SIGNED), draw.doubles(&[3000], POSITIVE)],
            Self::Depthwise => {
                vec![draw.floats(&[16, 128, 56, 56], SIGNED), draw.floats(&[128, 3, 3], SIGNED)]
            }
            Self::BatchNormGrad => vec![
                draw.floats(&[32, 64, 56, 56], -2.0..4.0),
                draw.floats(&[64], POSITIVE),
                draw.floats(&[64], SIGNED),
                draw.floats(&[32, 64, 56, 56], SIGNED),
            ],
            Self::CumsumRows | Self::CumsumColumns => draw.each(&[4096, 4096], [SIGNED]),
            Self::Tridiagonal => [SIGNED, 3.0..4.0, SIGNED, SIGNED]
                .map(|range| draw.doubles(&[4096, 512], range))
                .into(),
            Self::Mandelbrot => [-2.0..0.5, -1.25..1.25]
                .map(|range| {
                    let mut along = draw.doubles(&[1000], range);
                    along.data.sort_by(f32::total_cmp);
                    along
                })
                .into(),
            Self::Csr => {
                let (side, entries) = (100_000, 4_000_000);
                let mut starts = draw.positions(side + 1, entries);
                starts.data.sort_by(f32::total_cmp);
                (starts.data[0], starts.data[side]) = (0.0, entries as f32);
                let columns = draw.positions(entries, side);
                vec![
                    starts,
                    columns,
                    draw.doubles(&[entries], SIGNED),
                    draw.doubles(&[side], SIGNED),
                ]
            }
            Self::RecurrenceGrad => draw.each(&[2048, 2048], [0.5..1.0, SIGNED, SIGNED]),
            Self::Nearest => vec![draw.floats(&[4096, 3], SIGNED), draw.floats(&[8192, 3], SIGNED)],
            Self::SortRows => draw.each(&[4096, 1024], [SIGNED]),
            Self::TopK => draw.each(&[64, 50_000], [SIGNED]),
            Self::Dropout => draw.each(&[4096, 4096], [POSITIVE]),
            Self::FourBit => vec![
                draw.array(Dtype::Uint8, &[4096, 4096], 0.0..256.0),
                draw.floats(&[4096], POSITIVE),
                draw.floats(&[2, 4096], SIGNED),
            ],
            _ if self.family() == Family::Layers => layers::inputs(self, &mut draw),
            _ => products::inputs(self, &mut draw),
        }
    }
}
