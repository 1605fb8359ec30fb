//! Named functions under `cfg`: a caller inlines the one that exists.

use tensor_fn::Result;
use tensor_fn::prelude::*;
use tensor_fn_tests::device;

tensor_fn! {
    #[cfg(not(test))]
    fn first_off(x: f32[..]) -> f32[..] { x * 100.0 }
    #[cfg(test)]
    fn first_off(x: f32[..]) -> f32[..] { x * 2.0 }

    #[cfg_attr(test, inline, cfg_attr(true, cfg(false)))]
    fn indirectly_off(x: f32[..]) -> f32[..] { x + 100.0 }
    #[cfg_attr(not(test), cfg(false))]
    fn indirectly_off(x: f32[..]) -> f32[..] { first_off(x) + 1.0 }

    /// One false `cfg` is enough, and then the language's own `abs` is meant.
    #[cfg(test)]
    #[cfg(false)]
    fn abs(x: f32[..]) -> f32[..] { no_such_function(x) }

    #[cfg(test)]
    fn caller(x: f32[N]) -> f32[N] {
        let y[i] = abs(indirectly_off(x[i]));
        y
    }
}

#[test]
fn a_function_inlines_only_those_that_exist() -> Result<()> {
    let x = tensor![1.0f32, -3.0].to(&device())?;
    assert_eq!(first_off(&x).to_vec(), [2.0, -6.0]);
    assert_eq!(indirectly_off(&x).to_vec(), [3.0, -5.0]);
    assert_eq!(caller(&x).to_vec(), [3.0, 5.0]);
    Ok(())
}
