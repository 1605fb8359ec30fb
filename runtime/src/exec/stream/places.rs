//! Where the buffers of a part are.

use crate::Result;
use crate::backend::Device;
use crate::storage::{Array, DataFile, Location};
use std::path::Path;
use tensor_fn_kernels::chunk::Home;
use tensor_fn_kernels::chunk::divide::View;
use tensor_fn_kernels::kernel::{Buffer, BufferId};

/// Views of buffers that someone else keeps alive, then temporaries of its own.
pub(super) struct Places {
    buffers: Vec<Buffer>,
    locations: Vec<Location>,
    owned: Vec<Array>,
}

impl Places {
    pub fn of(views: &[View], (buffers, locations): (&[Buffer], &[Location])) -> Self {
        let place = |view: &View| (view.of(buffers), locations[view.buffer].clone());
        let (buffers, locations) = views.iter().map(place).unzip();
        Self { buffers, locations, owned: Vec::new() }
    }

    pub fn lists(&self) -> (&[Buffer], &[Location]) {
        (&self.buffers, &self.locations)
    }

    /// Takes on the buffers of `all` that follow its own, and allocates those in use.
    pub fn add(
        &mut self,
        all: &[Buffer],
        homes: &[Home],
        used: impl Iterator<Item = BufferId> + Clone,
        folder: &Path,
    ) -> Result<()> {
        for (id, buffer) in all.iter().enumerate().skip(self.buffers.len()) {
            let (mut buffer, mut location) = (buffer.clone(), Location::Host);
            match used.clone().any(|used| used == id).then_some(homes[id]) {
                None => {}
                Some(Home::File) => {
                    location = Location::File(DataFile::temporary(folder, buffer.bytes())?);
                }
                Some(Home::Host | Home::Device) => {
                    // SAFETY: a temporary is filled before it is read.
                    let array =
                        unsafe { Array::uninit(buffer.dtype, &buffer.shape, &Device::cpu()) }?;
                    buffer.address = array.address();
                    self.owned.push(array);
                }
            }
            self.buffers.push(buffer);
            self.locations.push(location);
        }
        Ok(())
    }
}
