//! Counts and positions past 2^32: `cargo test --release --test huge -- --ignored`.

use tensor_fn::prelude::*;

const LEN: usize = (1 << 32) + 5;

#[test]
#[ignore = "needs 9 GB of memory"]
fn every_element_past_2_to_the_32_is_reached() {
    let mut x = Tensor::full([LEN], 200u8);
    let cast = tensor_fn!(x as i8);
    assert_eq!((tensor_fn!(sum(cast)).item(), cast.at([-1])), (-56 * LEN as i64, -56));
    drop(cast);

    let (last, place) = (LEN - 1, u32::MAX);
    tensor_fn!(*x = 0; *x[{ place }] = 1);
    assert_eq!(tensor_fn!(argmax(x)).item(), i64::from(place));
    let ids = tensor![last as u64];
    tensor_fn!(x[ids[i]] += 7);
    assert_eq!(tensor_fn!(sum(|i| x[ids[i]])).item(), 7);
    assert_eq!(tensor_fn!(argmax(x)).item(), last as i64);
}
