"""The numbers in the workloads' formulas. `harness/src/constants.rs` has the same."""

import math

RATE, SIGMA = 0.02, 0.3
DRIFT = RATE + SIGMA**2 / 2
RSQRT2 = math.sqrt(0.5)

NORM_EPS = 1e-5

LR, BETA1, BETA2, ADAM_EPS, STEP = 1e-3, 0.9, 0.999, 1e-8, 10
CORRECTION1, CORRECTION2 = 1 - BETA1**STEP, 1 - BETA2**STEP

# The tanh-form GELU is z / (1 + exp(-z * (GELU1 + GELU3 * z * z))), and exp is faster than tanh.
GELU1 = 2 * math.sqrt(2 / math.pi)
GELU3 = 0.044715 * GELU1

BINS = 1000

STEPS = 10
SOFTENING = 0.01
BUCKETS = 256

MOST_STEPS = 100
NEIGHBOURS = 10
TOP = 50
DROPPED = 0.1
HEAD = 64
SOFT_CAP = 30.0
