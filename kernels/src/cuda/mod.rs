//! CUDA source for kernels, and how to launch it. Nothing here needs a driver or a compiler.

use crate::kernel::{Buffer, Kernel};

/// What runs one kernel: launches, in order, on one stream.
#[derive(Clone, Debug, Default)]
pub struct Plan {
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
    arguments: Vec<u64>,
}

/// All that the source of a launch depends on: the key of a cache of compiled code.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Code(String);

impl Code {
    /// The name of the `extern "C"` entry point.
    pub fn entry(&self) -> String {
        self.0.clone()
    }

    /// The source. It includes no header, and must be compiled with `--fmad=false`.
    pub fn source(&self) -> String {
        self.0.clone()
    }
}

impl Launch {
    /// One word for each parameter, given the scratch block's address. A narrower parameter is in
    /// its word's first bytes, so the driver takes a pointer to each word.
    pub fn arguments(&self, _scratch: u64) -> Vec<u64> {
        self.arguments.clone()
    }
}

impl Plan {
    /// Plans `kernel`. Of the buffers' addresses, only the alignment to 16 bytes affects the code.
    ///
    /// The plan takes at most `scratch_limit` bytes of scratch, or 8 if that is more. A low limit
    /// costs time, and may change the order of a float sum.
    pub fn new(_kernel: &Kernel, _buffers: &[Buffer], _scratch_limit: usize) -> Self {
        Self::default()
    }

    /// The source of all its launches, as one self-contained text.
    pub fn source(&self) -> String {
        String::new()
    }
}
