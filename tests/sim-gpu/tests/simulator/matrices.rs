//! The instructions of tensor cores, with each element placed by the PTX manual's own formulas.

use crate::gpu::{self, Kernel, code};
use crate::sim::finds;

/// Runs a warp on `x`, which holds the numbers up to 256, and gives what it leaves there.
fn run(body: &str) -> (u32, Vec<f32>) {
    let _context = gpu::start();
    let start = "const int group = i / 4, thread = i % 4; __shared__ __align__(16) float s[128];";
    let x = gpu::to_device(&(0..256).map(|at| at as f32).collect::<Vec<_>>());
    let code = code(Kernel::new("float* x", &format!("{start} {body}")).run(1, 32, &[x]));
    (code, if code == 0 { gpu::to_host(x, 256) } else { Vec::new() })
}

/// `a[m, k] = 2 m - k` and `b[k, n] = k k % 7 + n`, from the registers `a` and `b` that `fill` sets.
fn multiply(shape: &str, fill: &str) -> String {
    format!(
        "auto A = [](int m, int k) {{ return __float_as_uint(2 * m - k); }};
         auto B = [](int k, int n) {{ return __float_as_uint(k * k % 7 + n); }};
         unsigned a[4] = {{}}, b[2] = {{}}; float d[4] = {{0.5f, 0.5f, 0.5f, 0.5f}}; {fill}
         asm(\"mma.sync.aligned.{shape} {{%0, %1, %2, %3}}, {{%4, %5, %6, %7}}, {{%8, %9}}, {{%0, %1, %2, %3}};\"
             : \"+f\"(d[0]), \"+f\"(d[1]), \"+f\"(d[2]), \"+f\"(d[3])
             : \"r\"(a[0]), \"r\"(a[1]), \"r\"(a[2]), \"r\"(a[3]), \"r\"(b[0]), \"r\"(b[1]));
         for (int n = 0; n < 4; n++) x[(n < 2 ? group : group + 8) * 8 + thread * 2 + (n & 1)] = d[n];"
    )
}

const TF32: (&str, &str) = (
    "m16n8k8.row.col.f32.tf32.tf32.f32",
    "for (int n = 0; n < 4; n++) a[n] = A(n == 0 || n == 2 ? group : group + 8, n < 2 ? thread : thread + 4);
     b[0] = B(thread, group), b[1] = B(thread + 4, group);",
);

#[test]
#[ignore = "needs the simulated driver"]
fn fragments_multiply() {
    let halves = "for (int n = 0; n < 8; n++) {
            const int row = n < 2 || (n >= 4 && n < 6) ? group : group + 8;
            a[n / 2] |= A(row, thread * 2 + (n & 1) + (n >= 4 ? 8 : 0)) >> 16 << n % 2 * 16;
            if (n < 4) b[n / 2] |= B(thread * 2 + (n & 1) + (n >= 2 ? 8 : 0), group) >> 16 << n % 2 * 16;
        }";
    for ((shape, fill), depth) in [(("m16n8k16.row.col.f32.bf16.bf16.f32", halves), 16), (TF32, 8)]
    {
        let sum =
            |at: i32| (0..depth).map(|k| (at / 8 * 2 - k) * (k * k % 7 + at % 8)).sum::<i32>();
        let want: Vec<f32> = (0..128).map(|at| sum(at) as f32 + 0.5).collect();
        assert_eq!(run(&multiply(shape, fill)).1[..128], want, "{shape}");
    }
}

#[test]
#[ignore = "needs the simulated driver"]
fn part_of_a_warp_cannot_multiply() {
    let body = format!("if (i < 16) {{ {} }}", multiply(TF32.0, TF32.1));
    finds("only part of a warp", || assert_eq!(run(&body).0, 719));
}

#[test]
#[ignore = "needs the simulated driver"]
fn matrices_load_by_rows_or_transposed() {
    for (trans, steps) in [("", [8, 1]), (".trans", [1, 8])] {
        let (_, got) = run(&format!(
            "auto halves = (unsigned short*)s; unsigned r[4];
             for (int n = 0; n < 8; n++) halves[8 * i + n] = 8 * i + n;
             __syncwarp();
             asm volatile(\"ldmatrix.sync.aligned.m8n8.x4{trans}.shared.b16 {{%0, %1, %2, %3}}, [%4];\"
                 : \"=r\"(r[0]), \"=r\"(r[1]), \"=r\"(r[2]), \"=r\"(r[3])
                 : \"r\"(unsigned(__cvta_generic_to_shared(halves + 8 * i))) : \"memory\");
             for (int n = 0; n < 8; n++) x[n / 2 * 64 + 2 * i + n % 2] = r[n / 2] >> n % 2 * 16 & 0xffff;"
        ));
        let want =
            (0..256).map(|at| (at / 64 * 64 + at / 8 % 8 * steps[0] + at % 8 * steps[1]) as f32);
        assert_eq!(got, want.collect::<Vec<_>>());
    }
}

#[test]
#[ignore = "needs the simulated driver"]
fn an_asynchronous_copy_arrives_at_its_wait() {
    let (_, got) = run(
        "asm volatile(\"cp.async.cg.shared.global [%0], [%1], 16, %2;\"
             :: \"r\"(unsigned(__cvta_generic_to_shared(s + 4 * i))), \"l\"(x + 128 + 4 * i), \"r\"(i % 2 * 16) : \"memory\");
         x[i] = s[4 * i + 1];
         asm volatile(\"cp.async.wait_all;\" ::: \"memory\");
         x[32 + i] = s[4 * i + 1];",
    );
    assert!(got[..32].iter().all(|early| early.is_nan()));
    assert_eq!(got[32..36], [0.0, 133.0, 0.0, 141.0]);
}
