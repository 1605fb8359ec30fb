use std::cell::{Cell, RefCell};
use std::sync::{Arc, Mutex};
use tensor_fn::prelude::*;

#[test]
fn operands_may_be_behind_references_and_smart_pointers() {
    let x = tensor![1.0f32, 2.0];
    let (twice, boxed, shared) = (&&x, Box::new(x.clone()), Arc::new(x.clone()));
    let (slice, list, number) = (&[1.0f32, 2.0][..], vec![1.0f32, 2.0], &2.0f32);
    let sum = tensor_fn!(twice + boxed + shared + slice + list + *number + number);
    assert_eq!(sum.to_vec(), [9.0, 14.0]);

    let locked = Mutex::new(x.clone());
    let mut guard = locked.lock().unwrap();
    tensor_fn!(guard += x);
    let cell = RefCell::new(x.clone());
    tensor_fn!({ cell.borrow_mut() } *= guard);
    assert_eq!(cell.borrow().to_vec(), [2.0, 8.0]);
}

#[test]
fn fields_and_constants_are_operands() {
    struct Model {
        weight: Tensor<f32, shape![2]>,
        rates: (f32, (f32, f32)),
    }
    impl Model {
        const STEP: [f32; 2] = [1.0, 2.0];
        fn step(&mut self) {
            tensor_fn!(self.weight -= self.rates.0 * self.rates.1.1 * Self::STEP);
            tensor_fn!(*self.weight = min(self.weight, f32::INFINITY) / std::f32::consts::PI);
        }
    }
    let mut model = Model { weight: tensor![4.0f32, 4.0], rates: (0.5, (9.0, 2.0)) };
    model.step();
    assert_eq!(model.weight.to_vec(), [3.0, 2.0].map(|x| x / std::f32::consts::PI));
}

#[test]
fn braces_are_evaluated_once_in_order_and_move_nothing() {
    let calls = Cell::new(0.0f32);
    let next = || calls.replace(calls.get() + 1.0);
    let layers = [tensor![[1.0f32, 2.0]]];
    let y = tensor_fn! {
        let shifted = |v| v * 10.0 + { next() };
        shifted(shifted({ layers[0] })) * 10.0 + { next() } + { layers[0].t().t() } * 0.0
    };
    assert_eq!((y.to_vec(), calls.get()), (vec![1001.0, 2001.0], 2.0));
}

#[test]
fn braces_may_use_a_target_or_return_early() -> tensor_fn::Result<()> {
    let mut y = tensor![2.0f32, 4.0];
    tensor_fn!(y /= { y.len() as f32 } * { Tensor::from_vec([1], vec![1.0f32])? });
    assert_eq!(y.to_vec(), [1.0, 2.0]);
    let mut list = vec![2.0f32, 8.0];
    tensor_fn!(list /= { list[0] });
    assert_eq!(list, [1.0, 4.0]);
    Ok(())
}

#[test]
fn a_macros_own_names_do_not_capture_those_passed_to_it() {
    macro_rules! scaled {
        ($value:ident, $more:expr) => {{
            let x = 10.0;
            tensor_fn!(let t = x * 2.0; $value * x + t * $more)
        }};
    }
    let (x, t) = (tensor![1.0f32, 2.0], tensor![3.0f32, 4.0]);
    assert_eq!(scaled!(x, t + 1.0).to_vec(), [90.0, 120.0]);
}

#[test]
fn a_macro_may_pass_any_fragment() {
    macro_rules! define {
        ($(#[$doc:meta])* $visibility:vis $name:ident, $type:ty, $factor:literal, $function:ident) => {
            tensor_fn! {
                $(#[$doc])*
                $visibility fn $name(x: $type[..], y: i32[..]) -> $type[..] {
                    $function(x) * $factor + y as $type
                }
            }
        };
    }
    define!(/** Negated. */ pub(crate) negated, f64, -1.0, abs);
    define!(root, f32, 2.0, sqrt);
    assert_eq!(negated(&[-3.0], &[1]).to_vec(), [-2.0]);
    assert_eq!(root(&[9.0], &[1]).to_vec(), [7.0]);
}

#[test]
fn the_users_names_do_not_disturb_an_expansion() {
    struct Add;
    type Instance = f64;
    const PROGRAM: f64 = 3.0;
    enum Shadowing {
        Ok,
        None,
    }
    use Shadowing::{None, Ok};
    let _ = (Add, None, Ok);
    let (instance, launch, r#type) = (tensor![1i32], 2.0, 4.0);
    let y = try_tensor_fn!(sin(instance as Instance * 0.0) + launch * PROGRAM + r#type).unwrap();
    assert_eq!(y.to_vec(), [10.0]);
}
