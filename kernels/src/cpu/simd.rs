//! Which vector instructions this processor has.

use std::sync::LazyLock;

/// A set of vector instructions. Each includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    /// What the program was compiled for: SSE2 on x86-64, NEON on AArch64.
    Baseline,
    /// AVX2, FMA and F16C.
    Avx2,
    /// AVX-512 F, BW, DQ and VL.
    Avx512,
}

/// Whether [`Level::Baseline`] has a fused multiply-add instruction.
pub const BASELINE_HAS_FMA: bool = cfg!(any(target_arch = "aarch64", target_feature = "fma"));

/// The environment variable that caps the level.
const CAP: &str = "TENSOR_FN_SIMD";

impl Level {
    /// Every level, lowest first.
    pub const ALL: [Self; 3] = [Self::Baseline, Self::Avx2, Self::Avx512];

    /// The level that loops run at: the processor's, unless `TENSOR_FN_SIMD` names a lower one.
    #[inline]
    pub fn current() -> Self {
        static CURRENT: LazyLock<Level> = LazyLock::new(|| Level::detect().min(Level::cap()));
        *CURRENT
    }

    /// The levels that can run here, lowest first.
    pub fn available() -> impl Iterator<Item = Self> {
        Self::ALL.into_iter().filter(|&level| level <= Self::current())
    }

    /// Its name in `TENSOR_FN_SIMD`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Baseline => "baseline",
            Self::Avx2 => "avx2",
            Self::Avx512 => "avx512",
        }
    }

    fn cap() -> Self {
        let Some(name) = std::env::var_os(CAP).filter(|name| !name.is_empty()) else {
            return Self::Avx512;
        };
        let named = Self::ALL.into_iter().find(|level| name.eq_ignore_ascii_case(level.name()));
        named.unwrap_or_else(|| panic!("{CAP} is {name:?}: set it to baseline, avx2 or avx512"))
    }

    fn detect() -> Self {
        #[cfg(target_arch = "x86_64")]
        {
            use std::arch::is_x86_feature_detected as has;
            if has!("avx2") && has!("fma") && has!("f16c") {
                let wide =
                    has!("avx512f") && has!("avx512bw") && has!("avx512dq") && has!("avx512vl");
                return if wide { Self::Avx512 } else { Self::Avx2 };
            }
        }
        Self::Baseline
    }
}

/// Compiles a function for a [`Level`]. Off x86-64 it is an ordinary function.
macro_rules! at_level {
    (Baseline, $function:item) => {
        $function
    };
    (Avx2, $function:item) => {
        #[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,fma,f16c"))]
        $function
    };
    (Avx512, $function:item) => {
        #[cfg_attr(
            target_arch = "x86_64",
            target_feature(enable = "avx2,fma,f16c,avx512f,avx512bw,avx512dq,avx512vl")
        )]
        $function
    };
    (Avx512Bf16, $function:item) => {
        at_level!(
            Avx512,
            #[target_feature(enable = "avx512bf16")]
            $function
        );
    };
    (Avx512Vnni, $function:item) => {
        at_level!(
            Avx512,
            #[target_feature(enable = "avx512vnni")]
            $function
        );
    };
}
pub(crate) use at_level;

/// Compiles a closure, which must be `#[inline(always)]`, for each level, and runs it at the current.
#[inline(always)]
pub(super) fn at_best_level<R>(work: impl FnOnce() -> R) -> R {
    at_level!(
        Avx2,
        unsafe fn avx2<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
    );
    at_level!(
        Avx512,
        unsafe fn avx512<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
    );
    match Level::current() {
        // SAFETY: the processor has the level.
        Level::Avx512 if cfg!(target_arch = "x86_64") => unsafe { avx512(work) },
        // SAFETY: as above.
        Level::Avx2 if cfg!(target_arch = "x86_64") => unsafe { avx2(work) },
        _ => work(),
    }
}
