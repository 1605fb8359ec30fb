//! The workloads, and the shapes and ranges of their inputs.

use strum::{Display, EnumString, VariantArray};

use crate::constants::BINS;
use crate::draw::{POSITIVE, SIGNED, SMALL, Uniform, WIDE};
use crate::{Array, Dtype};

/// A formula at a size. `docs/performance.md` describes each.
#[derive(Clone, Copy, Debug, Display, EnumString, PartialEq, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Workload {
    Muldiv,
    MuldivCache,
    MuldivTiny,
    Broadcast,
    ImageNorm,
    TransposeAdd,
    BiasGelu,
    SwigluBf16,
    BlackScholes,
    Softmax,
    LayerNorm,
    ColumnSum,
    GaussSum,
    Adam,
    BiasGeluGrad,
    Matmul,
    Stencil,
    Embedding,
    ScatterAdd,
    MatmulBf16,
    MlpBf16,
    ConvBf16,
    AttentionBf16,
    AttentionGradBf16,
}

/// How large the inputs are.
#[derive(Clone, Copy, Debug, EnumString, PartialEq)]
#[strum(serialize_all = "snake_case")]
pub enum Scale {
    /// A few thousand elements, which are checked and not timed.
    Smoke,
    /// Several times a CPU's last cache.
    Cpu,
    /// Several times a GPU's L2 cache.
    Gpu,
}

impl Scale {
    pub fn is_timed(self) -> bool {
        matches!(self, Self::Cpu | Self::Gpu)
    }

    /// The size of an axis that has `size` at the CPU's scale.
    fn axis(self, size: usize) -> usize {
        match self {
            Self::Smoke => size.isqrt().next_multiple_of(8),
            Self::Cpu => size,
            Self::Gpu => 2 * size,
        }
    }
}

impl Workload {
    /// Whether it is a test of tensor cores, which only the GPU benchmark runs.
    pub fn is_for_tensor_cores(self) -> bool {
        matches!(
            self,
            Self::MatmulBf16
                | Self::MlpBf16
                | Self::ConvBf16
                | Self::AttentionBf16
                | Self::AttentionGradBf16
        )
    }

    /// The largest error allowed, as a fraction of an output's largest value.
    pub(crate) fn tolerance(self) -> f32 {
        if self == Self::SwigluBf16 || self.is_for_tensor_cores() { 2e-2 } else { 1e-4 }
    }

    pub(crate) fn inputs(self, scale: Scale) -> Vec<Array> {
        let n = |size| scale.axis(size);
        let (square, rows) = ([n(4096), n(4096)], [n(16384), n(1024)]);
        let mut draw = Uniform::default();
        match self {
            Self::Muldiv => draw.each(&square, [POSITIVE; 3]),
            Self::MuldivCache => draw.each(&[128, 256], [POSITIVE; 3]),
            Self::MuldivTiny => draw.each(&[8, 8], [POSITIVE; 3]),
            Self::Broadcast => vec![
                draw.floats(&[n(256); 3], POSITIVE),
                draw.floats(&[n(256)], POSITIVE),
                draw.floats(&[n(256), 1], POSITIVE),
            ],
            Self::ImageNorm => vec![
                draw.array(Dtype::Uint8, &[n(2160), n(3840), 3], 1.0..255.0),
                draw.floats(&[3], 0.4..0.5),
                draw.floats(&[3], 0.2..0.3),
            ],
            Self::TransposeAdd | Self::ColumnSum => draw.each(&square, [POSITIVE; 2]),
            Self::BiasGelu => vec![draw.floats(&square, WIDE), draw.floats(&[n(4096)], SIGNED)],
            Self::SwigluBf16 => [WIDE; 2].map(|range| draw.halves(&square, range)).into(),
            Self::BlackScholes => {
                draw.each(&[n(2048) * n(2048)], [50.0..150.0, 50.0..150.0, 0.25..2.0])
            }
            Self::Softmax => draw.each(&rows, [WIDE]),
            Self::LayerNorm => vec![
                draw.floats(&rows, -2.0..4.0),
                draw.floats(&[n(1024)], POSITIVE),
                draw.floats(&[n(1024)], SIGNED),
            ],
            Self::GaussSum => vec![
                draw.floats(&[n(8192), 3], SIGNED),
                draw.floats(&[n(8192), 3], SIGNED),
                draw.floats(&[n(8192)], POSITIVE),
            ],
            Self::Adam => draw.each(&[n(4096) * n(2048)], [SIGNED, SIGNED, POSITIVE, SIGNED]),
            Self::BiasGeluGrad => vec![
                draw.floats(&square, WIDE),
                draw.floats(&[n(4096)], SIGNED),
                draw.floats(&square, POSITIVE),
            ],
            Self::Matmul => draw.each(&[n(1024), n(1024)], [SIGNED; 2]),
            Self::Stencil => draw.each(&square, [SIGNED]),
            Self::Embedding => vec![
                draw.floats(&[n(50_000), n(768)], SIGNED),
                draw.positions(n(65_536), n(50_000)),
            ],
            Self::ScatterAdd => vec![
                draw.floats(&[n(4096) * n(4096)], POSITIVE),
                draw.positions(n(4096) * n(4096), BINS),
            ],
            Self::MatmulBf16 => {
                [SIGNED; 2].map(|range| draw.halves(&[n(2048), n(2048)], range)).into()
            }
            Self::MlpBf16 => vec![
                draw.halves(&[n(2048), n(512)], SIGNED),
                draw.halves(&[n(512), n(2048)], SMALL),
                draw.halves(&[n(2048), n(512)], SMALL),
            ],
            Self::ConvBf16 => {
                let (side, channels) = (n(16) + 2, n(128));
                vec![
                    draw.halves(&[n(16) / 2, side, side, channels], SIGNED),
                    draw.halves(&[channels, 3, 3, channels], SMALL),
                ]
            }
            Self::AttentionGradBf16 => [WIDE, SIGNED, SIGNED, SIGNED]
                .map(|range| draw.halves(&[n(16), n(1024), 64], range))
                .into(),
            Self::AttentionBf16 => {
                [WIDE, SIGNED, SIGNED].map(|range| draw.halves(&[n(16), n(1024), 64], range)).into()
            }
        }
    }
}
