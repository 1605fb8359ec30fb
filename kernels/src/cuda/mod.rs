//! CUDA source for kernels.
