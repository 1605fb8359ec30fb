"""The workloads and the contenders."""

WORKLOADS = {
    "muldiv": "`a * b / c`, each 4096 × 4096",
    "muldiv_cache": "the same on 128 × 256, which stays in the cache",
    "muldiv_tiny": "the same on 8 × 8: the cost of a call",
    "broadcast": "the same on 256 × 256 × 256, 256 and 256 × 1",
    "image_norm": "`(x / 255 - mean) / std` on a 2160 × 3840 × 3 `u8` image",
    "transpose_add": "`a[i, j] + b[j, i]`, 4096 × 4096",
    "bias_gelu": "`gelu_tanh(x + bias)`, 4096 × 4096",
    "swiglu_bf16": "`silu(a) * b` in `bf16`, 4096 × 4096",
    "black_scholes": "the prices of 4M call options",
    "softmax": "16,384 rows of 1,024",
    "layer_norm": "16,384 rows of 1,024",
    "column_sum": "`a[i, j] * b[i, j]` summed over `i`, 4096 × 4096",
    "gauss_sum": "a weighted Gaussian kernel sum over 8,192 × 8,192 pairs of 3-d points",
    "adam": "one step on 8M parameters, in place",
    "bias_gelu_grad": "`sum(gelu_tanh(x + bias) * w)` with its gradients for `x` and `bias`",
    "matmul": "1024 × 1024 × 1024",
    "stencil": "the 5-point Laplacian on 4096 × 4096, with zeros beyond the edges",
    "embedding": "65,536 rows of 768 from a table of 50,000",
    "scatter_add": "16M values into 1,000 bins",
    "minilm": "all-MiniLM-L6-v2 on 32 sentences of 128 tokens",
}

# One measures only overhead, and the other is a whole model with one peer.
OUTSIDE_THE_MEAN = ("muldiv_tiny", "minilm")

OURS = "ours"
ROOFLINE = "roofline"
PYTHON_PEERS = {
    "numpy": "NumPy",
    "numexpr": "numexpr",
    "numba": "numba",
    "torch_eager": "PyTorch",
    "torch_compile": "torch.compile",
    "jax": "JAX",
}
RUST_PEERS = {"ndarray": "ndarray", "ndarray_zip": "ndarray Zip", "candle": "candle"}
PEERS = PYTHON_PEERS | RUST_PEERS
CONTENDERS = {OURS: "tensor-fn", ROOFLINE: "roofline"} | PEERS

THREADS = 2
MULDIV_BYTES = 4 * 4096 * 4096 * 4
