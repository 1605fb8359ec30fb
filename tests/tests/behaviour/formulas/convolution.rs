//! Convolutions, which are matrix products of windows.

use super::*;

#[test]
fn strides_dilation_and_groups_in_either_channel_order() {
    let ([images, groups, inputs, outputs], side) = ([2, 2, 5, 9], 19);
    for (window, stride, dilation) in
        [(3, 1, 1), (3, 2, 1), (2, 1, 3), (5, 3, 1), (3, 2, 2), (4, 3, 2)]
    {
        let x = noise::<f64>(&[images, groups, inputs, side, side], 1);
        let w = noise::<f64>(&[groups, outputs, inputs, window, window], 2);
        let len = (side + 1 - dilation * (window - 1)) / stride + 1;
        let seed = noise::<f64>(&[images, groups, outputs, len, len], 3);

        let (x_, w_, seed_) = (x.to_vec(), w.to_vec(), seed.to_vec());
        let (mut y_, mut dx, mut dw) =
            (vec![0.0; seed_.len()], vec![0.0; x_.len()], vec![0.0; w_.len()]);
        for (at, y) in y_.iter_mut().enumerate() {
            let (plane, i, j) = (at / len / len, at / len % len, at % len);
            for term in 0..inputs * window * window {
                let (c, p, q) = (term / window / window, term / window % window, term % window);
                let [i, j] =
                    [(i, p), (j, q)].map(|(i, p)| (stride * i + dilation * p).wrapping_sub(1));
                if i < side && j < side {
                    let from = ((plane / outputs * inputs + c) * side + i) * side + j;
                    let weight = plane % (groups * outputs) * inputs * window * window + term;
                    *y += x_[from] * w_[weight];
                    dx[from] += seed_[at] * w_[weight];
                    dw[weight] += seed_[at] * x_[from];
                }
            }
        }

        tensor_fn!(last[n, i, j, g, c] = x[n, g, c, i, j]);
        for x in [last.permute([0, 3, 4, 1, 2]).into_any_shape(), x] {
            let (x, w) = (x.with_grad(), w.clone().with_grad());
            tensor_fn!(y[n, g, o, i in 0..len, j in 0..len] = sum(|c, p, q| {
                let (u, v) = (stride * i + dilation * p - 1, stride * j + dilation * q - 1);
                (if u >= 0 && u < side && v >= 0 && v < side { x[n, g, c, u, v] } else { 0.0 }) * w[g, o, c, p, q]
            }));
            y.backward_with(&seed);
            assert_close(&y.to_vec(), y_.clone(), 1e-12);
            assert_close(&x.grad().unwrap().to_vec(), dx.clone(), 1e-12);
            assert_close(&w.grad().unwrap().to_vec(), dw.clone(), 1e-12);
        }
    }
}

#[test]
fn the_mask_may_be_around_the_whole_term() {
    let formula = |[x, w]: &[Tensor<f64>; 2]| {
        tensor_fn!(y[o, i in 0..40] = relu(sum(|c, p| if i + p >= 2 { x[c, i + p - 2] * w[o, c, p] } else { 0.0 })));
        y.into_any_shape()
    };
    let (x, w) = (noise::<f64>(&[6, 40], 1), noise::<f64>(&[12, 6, 3], 2));
    let (x_, w_) = (x.to_vec(), w.to_vec());
    let term = |o: usize, i: usize, c: usize, p: usize| {
        (i + p).checked_sub(2).map_or(0.0, |at| x_[c * 40 + at] * w_[(o * 6 + c) * 3 + p])
    };
    let want = each([12, 40], |[o, i]| total(18, |at| term(o, i, at / 3, at % 3)).max(0.0));
    assert_close(&formula(&[x, w]).to_vec(), want, 1e-13);
    assert_gradient([&[6, 40], &[12, 6, 3]], formula);
}

#[test]
fn a_window_may_run_backwards_and_hold_any_function() {
    whole_and_chunked(|| {
        for (len, taps, stride) in [(700, 5, 1), (90, 37, 1), (333, 7, 2)] {
            let (x, w) =
                (noise::<f64>(&[24, stride * len + taps], 1), noise::<f64>(&[40, 24, taps], 2));
            let (x_, w_) = (x.to_vec(), w.to_vec());
            let want = |by_tap: f64| {
                each([40, len], |[o, i]| {
                    total(24 * taps, |at| {
                        let (c, p) = (at / taps, at % taps);
                        let from = stride * i + taps - p;
                        let level = 0.01 * from as f64 + by_tap * p as f64;
                        (x_[c * (stride * len + taps) + from] + level).sin()
                            * w_[o * 24 * taps + at]
                    })
                })
            };
            tensor_fn!(y[o, i in 0..len] = sum(|c, p| {
                sin(x[c, {stride} * i + {taps} - p] + 0.01 * ({stride} * i + {taps} - p) as f64) * w[o, c, p]
            }));
            assert_close(&y.to_vec(), want(0.0), 1e-11);
            // Here two taps make different values of one element.
            tensor_fn!(y[o, i in 0..len] = sum(|c, p| {
                sin(x[c, {stride} * i + {taps} - p] + 0.01 * ({stride} * i + {taps} + 99 * p) as f64) * w[o, c, p]
            }));
            assert_close(&y.to_vec(), want(1.0), 1e-11);
        }
    });
}

#[test]
fn an_infinite_weight_reaches_only_the_inputs_that_it_met() {
    let x = noise::<f32>(&[8, 50], 1).with_grad();
    let w = on(Tensor::from_fn([16, 8, 3], |at| if at % 3 == 2 { f32::INFINITY } else { 1.0 }));
    tensor_fn!(y[o, i in 0..48] = sum(|c, p| x[c, i + p] * w[o, c, p]));
    y.backward_with(&y.ones_like());
    let want = each([8, 50], |[_, u]| [16.0, 32.0].get(u).copied().unwrap_or(f64::INFINITY));
    assert_eq!(wide(&x.grad().unwrap()), want);
}
