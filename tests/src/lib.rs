//! What the tests share.

pub mod sim;

use tensor_fn::Device;

/// The device that the behaviour tests run on: a GPU if there is a driver, else the CPU.
pub fn device() -> Device {
    Device::best()
}
