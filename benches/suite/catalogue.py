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

SCIENCE = {
    "blur": "the mean of each 3 × 3 window of a 2160 × 3840 `u8` image, with clamped edges",
    "periodic": "a diffusion step on 2000 × 2000, with `%` at the edges",
    "jacobi": "10 Jacobi steps between two `f64` grids of 1000 × 1000",
    "heat": "10 steps of the heat equation between two `f64` grids of 70 × 70 × 70",
    "fdtd": "10 steps of three `f64` fields of 600 × 800, in place",
    "hdiff": "horizontal diffusion with limited fluxes, on 128 × 128 × 80 in `f64`",
    "floyd_warshall": "all shortest paths among 700 nodes, in `i32`",
    "gemver": "a rank-2 update of 2000 × 2000 in `f64`, and two products with vectors",
    "atax": "`Aᵀ(Ax)` for 3000 × 4000 in `f64`",
    "spmv": "4M `f64` entries, with their rows and columns, by a vector of 100,000",
    "histogram": "16M values into 256 buckets",
    "nbody": "the accelerations of 3,000 bodies, in `f64`",
    "trmm": "an upper triangle by a matrix, 1000 × 1000 in `f64`",
    "two_products": "`A Bᵀ + C Dᵀ`, 1000 × 1000 in `f64`",
    "syr2k": "`A Bᵀ + B Aᵀ`, 1000 × 1000 in `f64`",
    "covariance": "of 600 columns over 4,000 rows, in `f64`",
}
PRODUCTS = {
    "product_small": "100 × 100 × 100",
    "product_large": "1536 × 1536 × 1536",
    "product_f64": "1000 × 1000 × 1000 in `f64`",
    "product_nt": "1536 cubed, with the right factor transposed",
    "product_tn": "the same with the left one transposed",
    "product_narrow": "4096 × 4096 by 64 columns",
    "product_few": "8 rows by 4096 × 4096",
    "product_row": "one row by 4096 × 4096",
    "product_shallow": "4096 × 4096 results of 16 terms",
    "product_deep": "64 × 64 results of 4,096 terms",
    "product_batch": "4,096 products of 16 × 16 × 16",
}
LAYERS = {
    "attention": "causal attention, 8 heads of 64 over 2,048 tokens",
    "attention_short": "the same with 96 heads over 128 tokens",
    "attention_long": "the same with one head over 8,192 tokens",
    "attention_grad": "`attention` with its three gradients",
    "attention_grad_short": "the same for `attention_short`",
    "attention_grad_long": "the same for `attention_long`",
    "attention_capped": "8 heads over 1,024 tokens, with a soft cap on the scores",
    "attention_token": "one token over a cache of 512, in 12 heads",
    "conv": "a padded 3 × 3 convolution of 8 × 64 × 56 × 56, to 64 channels",
    "conv_grad": "the same with both gradients",
    "conv_strided": "the same image with channels last, with stride 2, to 128 channels",
    "conv_dilated": "8 × 28 × 28 × 128 with channels last, dilated by 2, to 128 channels",
    "conv_grouped": "8 × 256 × 28 × 28 in 8 groups, to 256 channels",
    "linear_gelu": "128 × 768 by 3072 × 768, with a bias and a GELU",
    "linear_bf16": "the same in `bf16`",
    "linear_i8": "the same product alone, of `i8`s into `i32`s",
    "matvec": "4096 × 4096 by a vector",
    "matvec_bf16": "the same in `bf16`",
    "block": "a GPT-2 block with no biases, on 256 tokens",
    "mlp_grad": "layers of 784, 1,024 and 256 on 256 rows, with the weights' gradients",
    "max_pool": "2 × 2 over 16 × 64 × 112 × 112",
    "cross_entropy_grad": "the gradient of the loss of 512 rows of 16,384 classes",
    "embedding_grad": "8,192 rows of 768 from a table of 16,384, with its gradient",
    "depthwise": "a padded depthwise 3 × 3 convolution of 16 × 128 × 56 × 56",
    "batch_norm_grad": "batch norm of 32 × 64 × 56 × 56, with its three gradients",
}
ALGORITHMS = {
    "cumsum_rows": "running sums along the rows of 4096 × 4096",
    "cumsum_columns": "the same down its columns",
    "tridiagonal": "4,096 tridiagonal systems of 512 unknowns, in `f64`",
    "mandelbrot": "the escape times of 1000 × 1000 points, up to 100 steps, in `f64`",
    "csr": "a CSR matrix of 4M `f64` entries by a vector of 100,000",
    "recurrence_grad": "`h = a * h + b` over 2,048 steps of 2,048 lanes, with both gradients",
    "nearest": "the distances from 4,096 points to their 10 nearest of 8,192, in 3-d",
    "sort_rows": "a sort of each of 4,096 rows of 1,024",
    "top_k": "the 50 greatest of each of 64 rows of 50,000",
    "dropout": "dropout of 4096 × 4096; only its mean and its share of zeros are checked",
    "four_bit": "a matrix of 4096 × 8192 weights of 4 bits by a vector",
}
# These have only Python peers, and only the default allocator.
PROBLEMS = SCIENCE | PRODUCTS | LAYERS | ALGORITHMS
CASES = WORKLOADS | PROBLEMS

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
