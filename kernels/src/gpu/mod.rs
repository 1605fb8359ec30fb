//! How a GPU runs a kernel, and the source for that. Nothing here needs a driver or a compiler.
//!
//! `stages` cuts a kernel into launches, `layout` deals each launch's points to threads, and
//! `describe` separates what the source depends on, a [`Code`], from the arguments. Those three run
//! at every launch, and know no GPU language. `source` writes a `Code`'s statements, in the
//! dialect of `cuda` or of `wgsl`.

mod batch;
mod code;
mod cuda;
mod describe;
mod layout;
mod matrix;
mod scatter;
mod sort;
mod source;
mod stages;
#[cfg(test)]
mod tests;
mod traffic;
#[cfg(feature = "wgsl")]
pub mod wgsl;

pub use batch::{Batch, BatchLaunch, Member};
pub use code::Code;
pub(crate) use sort::least_scratch_to_sort;

use crate::DType;
use crate::kernel::{Buffer, BufferId, Kernel};
use crate::program::TensorId;
use std::ops::Range;

/// The language that launches are planned for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    /// CUDA C++.
    Cuda,
    /// WGSL with no optional feature: indices and atomics have 32 bits, and there are no pointers.
    Wgsl,
}

/// What runs one kernel: launches, in order, on one stream.
#[derive(Clone, Debug, Default)]
pub struct Launches {
    /// The size of the one block of scratch memory that the launches share; often 0. The block must
    /// be aligned to 16 bytes and need not be initialised.
    pub scratch_bytes: usize,
    /// The launches.
    pub launches: Vec<Launch>,
}

/// One launch, on a grid and blocks of one dimension, with no dynamic shared memory.
#[derive(Clone, Debug)]
pub struct Launch {
    /// What to compile.
    pub code: Code,
    /// The number of blocks.
    pub grid: u32,
    /// The number of threads in a block.
    pub block: u32,
    arguments: Vec<Argument>,
    /// What each address among the arguments leads to. Only a plan for WGSL lists that.
    pub pointers: Vec<Pointer>,
}

/// An argument that is an address.
#[derive(Clone, Debug)]
pub struct Pointer {
    /// Its place among the arguments.
    pub argument: usize,
    /// The buffer that it points into; none for the scratch memory.
    pub buffer: Option<BufferId>,
    /// The size of an element.
    pub size: usize,
    /// The addresses that the launch may touch through it. They can pass the buffer's ends.
    pub reach: Range<i128>,
    /// Whether it changes any.
    pub is_written: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Argument {
    Word(u64),
    /// An address, as its distance from the scratch block's.
    Scratch(u64),
    /// An address, as its distance from a buffer's.
    Buffer(BufferId, u64),
    /// A plain operand, in this dtype.
    Plain(TensorId, DType),
}

impl Launches {
    /// Plans `kernel` for CUDA. Of the buffers' addresses, only the alignment to 16 bytes affects the code.
    ///
    /// The plan takes at most `scratch_limit` bytes of scratch, beyond which it may need 16 bytes
    /// for a scatter, what a sort cannot do without, and a table for arguments that pass CUDA's limit of 4,096 bytes. A low limit
    /// costs time, and may change the order of a float sum.
    pub fn new(kernel: &Kernel, buffers: &[Buffer], scratch_limit: usize) -> Self {
        Self::in_language(Language::Cuda, kernel, buffers, scratch_limit)
    }

    /// The same for any language.
    pub fn in_language(
        language: Language,
        kernel: &Kernel,
        buffers: &[Buffer],
        scratch_limit: usize,
    ) -> Self {
        Self::staged(stages::Stages::new(language, buffers, scratch_limit), kernel, buffers)
    }

    /// The same for CUDA, where `f32` products may be allowed to round their factors to TF32.
    pub fn for_cuda(
        kernel: &Kernel,
        buffers: &[Buffer],
        scratch_limit: usize,
        allows_tf32: bool,
    ) -> Self {
        let mut stages = stages::Stages::new(Language::Cuda, buffers, scratch_limit);
        stages.allows_tf32 = allows_tf32;
        Self::staged(stages, kernel, buffers)
    }

    fn staged(mut stages: stages::Stages, kernel: &Kernel, buffers: &[Buffer]) -> Self {
        let gather = kernel.as_gather(buffers);
        let kernel = gather.as_ref().unwrap_or(kernel);
        if kernel.sinks.iter().any(|sink| sink.scatter.is_some()) {
            stages.scatter(kernel);
        } else {
            stages.run(kernel.nest(buffers), code::Effect::Assign);
        }
        stages.finish()
    }

    /// The source of all its launches, as one self-contained text.
    pub fn source(&self) -> String {
        let mut codes = Vec::new();
        for launch in &self.launches {
            if !codes.contains(&&launch.code) {
                codes.push(&launch.code);
            }
        }
        cuda::source(&codes)
    }
}

impl Launch {
    /// One word for each parameter, given the scratch block's address. A narrower parameter is in
    /// its word's first bytes, so the driver takes a pointer to each word.
    ///
    /// Since the plan was made, the kernel's loose numbers and the buffers' addresses may have
    /// changed, but not their alignments.
    pub fn arguments(&self, kernel: &Kernel, buffers: &[Buffer], scratch: u64) -> Vec<u64> {
        let word = |argument: &Argument| match *argument {
            Argument::Word(word) => word,
            Argument::Scratch(offset) => scratch.wrapping_add(offset),
            Argument::Buffer(buffer, offset) => buffers[buffer].address.wrapping_add(offset),
            Argument::Plain(operand, dtype) => {
                let own = kernel.plain_operands().find(|it| it.0 == operand);
                u64::from_ne_bytes(own.expect("it is the plan's kernel").1.bytes(dtype).0)
            }
        };
        self.arguments.iter().map(word).collect()
    }
}

impl Code {
    /// The name of the `extern "C"` entry point.
    pub fn entry(&self) -> String {
        source::entry_name(self)
    }

    /// The source. It includes no header, and must be compiled as C++17 with `--fmad=false`.
    pub fn source(&self) -> String {
        cuda::source(&[self])
    }
}
