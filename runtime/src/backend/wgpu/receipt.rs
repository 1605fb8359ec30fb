//! Notices work that the GPU has dropped. On Metal, wgpu reports a pass that was aborted as done, and
//! its results would be read from whatever their memory held before.

use super::Context;
use super::pipelines::Pipeline;
use super::pool::STORAGE;
use super::queue::Command;
use crate::Result;
use std::sync::Arc;

const COUNT: &str = "
    @group(0) @binding(1) var<storage, read_write> passes: u32;
    @compute @workgroup_size(1) fn count() { passes++; }";

/// A word to which each pass adds 1 as its last act. It comes along with every download.
pub struct Receipt {
    pub word: wgpu::Buffer,
    pipeline: Arc<Pipeline>,
    group: wgpu::BindGroup,
}

impl Receipt {
    pub const BYTES: usize = size_of::<u32>();

    pub fn count(&self, pass: &mut wgpu::ComputePass) {
        pass.set_pipeline(&self.pipeline.compiled);
        pass.set_bind_group(0, &self.group, &[]);
        pass.dispatch_workgroups(1, 1, 1);
    }

    /// Copies the word to a place. An empty pass comes first, so that no older copy has this value.
    pub fn copy_to(&self, buffer: &wgpu::Buffer, offset: usize) -> [Command; 2] {
        let (pipeline, bindings) = (self.pipeline.clone(), vec![self.word.clone()]);
        let (source, target) = ((self.word.clone(), 0), (buffer.clone(), offset));
        [
            Command::Launch { pipeline, bindings, arguments: vec![0; 2], blocks: 0 },
            Command::Copy { source, target, bytes: Self::BYTES },
        ]
    }
}

impl Context {
    pub fn ask_for_receipts(&mut self) -> Result<()> {
        let pipeline = self.compile("count", COUNT, &[true])?;
        // New buffers hold zeros.
        let word = self.create(Receipt::BYTES, STORAGE)?;
        let unused = self.create(16, wgpu::BufferUsages::UNIFORM)?;
        let entries = [(0, &unused), (1, &word)].map(|(binding, buffer)| wgpu::BindGroupEntry {
            binding,
            resource: buffer.as_entire_binding(),
        });
        let settings =
            wgpu::BindGroupDescriptor { label: None, layout: &pipeline.layout, entries: &entries };
        self.receipt =
            Some(Receipt { group: self.device.create_bind_group(&settings), word, pipeline });
        Ok(())
    }
}
