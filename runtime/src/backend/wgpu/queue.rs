//! Collects commands, and hands them to the driver in batches.

use super::pipelines::Pipeline;
use super::transfer::PIECE;
use super::{Context, lock};
use crate::Result;
use std::num::NonZeroU64;
use std::sync::Arc;

/// A batch goes to the driver once it has so many commands, or so many blocks of threads that the
/// GPU had better start on them.
const FULL_COMMANDS: usize = 64;
const FULL_BLOCKS: usize = 4096;
/// Uploads wait for earlier ones once so many bytes are under way, which the host must hold.
const MOST_STAGED_BYTES: usize = 8 * PIECE;
/// Where a launch's arguments may start, on every adapter.
const ARGUMENT_ALIGNMENT: usize = 256;

/// A buffer, and an offset in it.
type Place = (wgpu::Buffer, usize);

pub enum Command {
    Launch {
        pipeline: Arc<Pipeline>,
        bindings: Vec<wgpu::Buffer>,
        arguments: Vec<u64>,
        blocks: u32,
    },
    Copy {
        source: Place,
        target: Place,
        bytes: usize,
    },
    Clear(wgpu::Buffer),
}

impl Command {
    fn uses(&self, buffer: &wgpu::Buffer) -> bool {
        match self {
            Self::Launch { bindings, .. } => bindings.contains(buffer),
            Self::Copy { source, target, .. } => source.0 == *buffer || target.0 == *buffer,
            Self::Clear(target) => target == buffer,
        }
    }
}

/// What the driver has not been given yet.
#[derive(Default)]
pub struct Batch {
    commands: Vec<Command>,
    blocks: usize,
    /// It holds the arguments of one batch after another.
    arguments: Option<wgpu::Buffer>,
    /// The last submission, unless there is more to submit.
    submitted: Option<wgpu::SubmissionIndex>,
    /// The bytes uploaded since `uploading`, whose own uploads may still be under way.
    staged_bytes: usize,
    uploading: Option<wgpu::SubmissionIndex>,
}

impl Context {
    /// Queues commands, in order.
    pub fn push(&self, commands: impl IntoIterator<Item = Command>) -> Result<()> {
        self.check()?;
        let mut batch = lock(&self.batch);
        for command in commands {
            if let Command::Launch { blocks, .. } = command {
                batch.blocks += blocks as usize;
            }
            batch.commands.push(command);
            batch.submitted = None;
            if batch.commands.len() >= FULL_COMMANDS || batch.blocks >= FULL_BLOCKS {
                self.submit(&mut batch)?;
            }
        }
        Ok(())
    }

    /// Queues an upload of whole words.
    pub fn write(&self, buffer: &wgpu::Buffer, offset: usize, bytes: &[u8]) -> Result<()> {
        let mut batch = lock(&self.batch);
        // wgpu runs an upload ahead of the next submission's commands.
        if batch.commands.iter().any(|command| command.uses(buffer)) {
            self.submit(&mut batch)?;
        }
        self.queue.write_buffer(buffer, offset as u64, bytes);
        (batch.submitted, batch.staged_bytes) = (None, batch.staged_bytes + bytes.len());
        if batch.staged_bytes < MOST_STAGED_BYTES / 2 {
            return self.check();
        }
        let submission = self.submit(&mut batch)?;
        batch.staged_bytes = 0;
        let earlier = batch.uploading.replace(submission);
        drop(batch);
        earlier.map_or(Ok(()), |earlier| self.wait_for(earlier))
    }

    /// Hands all that is queued to the driver, and gives what to wait for.
    pub fn flush(&self) -> Result<wgpu::SubmissionIndex> {
        let mut batch = lock(&self.batch);
        batch.submitted.clone().map_or_else(|| self.submit(&mut batch), Ok)
    }

    fn submit(&self, batch: &mut Batch) -> Result<wgpu::SubmissionIndex> {
        self.check()?;
        let commands = std::mem::take(&mut batch.commands);
        let mut groups = self.bind_groups(&commands, &mut batch.arguments).into_iter();
        let mut encoder = self.device.create_command_encoder(&Default::default());
        let is_launch = |command: &Command| matches!(command, Command::Launch { .. });
        for run in commands.chunk_by(|a, b| is_launch(a) && is_launch(b)) {
            match &run[0] {
                Command::Copy { source, target, bytes } => {
                    let [from, to, bytes] = [source.1, target.1, *bytes].map(|it| it as u64);
                    encoder.copy_buffer_to_buffer(&source.0, from, &target.0, to, bytes);
                }
                Command::Clear(buffer) => encoder.clear_buffer(buffer, 0, None),
                Command::Launch { .. } => {
                    let mut pass = encoder.begin_compute_pass(&Default::default());
                    for (command, group) in run.iter().zip(&mut groups) {
                        let Command::Launch { pipeline, blocks, .. } = command else { continue };
                        pass.set_pipeline(&pipeline.compiled);
                        pass.set_bind_group(0, &group, &[]);
                        pass.dispatch_workgroups(*blocks, 1, 1);
                    }
                }
            }
        }
        let submission = self.queue.submit([encoder.finish()]);
        let submission = submission.ok_or_else(|| self.fail("it has refused a batch of work"))?;
        (batch.blocks, batch.submitted) = (0, Some(submission.clone()));
        self.check().map(|()| submission)
    }

    /// Uploads the launches' arguments, and gives each launch's group.
    fn bind_groups(
        &self,
        commands: &[Command],
        uniform: &mut Option<wgpu::Buffer>,
    ) -> Vec<wgpu::BindGroup> {
        let (mut bytes, mut launches) = (Vec::new(), Vec::new());
        for command in commands {
            if let Command::Launch { pipeline, bindings, arguments, .. } = command {
                launches.push((
                    pipeline,
                    bindings,
                    bytes.len() as u64,
                    size_of_val(&arguments[..]) as u64,
                ));
                arguments.iter().for_each(|word| bytes.extend_from_slice(&word.to_le_bytes()));
                bytes.resize(bytes.len().next_multiple_of(ARGUMENT_ALIGNMENT), 0);
            }
        }
        if launches.is_empty() {
            return Vec::new();
        }
        uniform.take_if(|buffer| buffer.size() < bytes.len() as u64);
        let buffer = &*uniform.get_or_insert_with(|| {
            let size = bytes.len().max(1 << 16).next_power_of_two() as u64;
            let usage = wgpu::BufferUsages::UNIFORM | wgpu::BufferUsages::COPY_DST;
            self.device.create_buffer(&wgpu::BufferDescriptor {
                label: None,
                size,
                usage,
                mapped_at_creation: false,
            })
        });
        self.queue.write_buffer(buffer, 0, &bytes);
        let group =
            |(pipeline, bindings, offset, size): (&Arc<Pipeline>, &Vec<wgpu::Buffer>, _, _)| {
                let arguments = wgpu::BufferBinding { buffer, offset, size: NonZeroU64::new(size) };
                let resources = [wgpu::BindingResource::Buffer(arguments)].into_iter();
                let resources =
                    resources.chain(bindings.iter().map(wgpu::Buffer::as_entire_binding));
                let entries: Vec<_> = (0..)
                    .zip(resources)
                    .map(|(binding, resource)| wgpu::BindGroupEntry { binding, resource })
                    .collect();
                let layout = &pipeline.layout;
                self.device.create_bind_group(&wgpu::BindGroupDescriptor {
                    label: None,
                    layout,
                    entries: &entries,
                })
            };
        launches.into_iter().map(group).collect()
    }
}
