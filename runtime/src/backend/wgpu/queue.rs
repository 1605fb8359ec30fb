//! Collects commands, and hands them to the driver in batches.

use super::pipelines::Pipeline;
use super::transfer::PIECE;
use super::{Context, lock};
use crate::{ErrorKind, Result};
use std::collections::VecDeque;
use std::num::NonZeroU64;
use std::sync::Arc;

/// A batch goes to the driver once it has so many commands, or so many blocks of threads that the
/// GPU had better start on them.
const FULL_COMMANDS: usize = 64;
const FULL_BLOCKS: usize = 4096;
/// Uploads wait for earlier ones once so many bytes are under way, which the host must hold.
const MOST_STAGED_BYTES: usize = 8 * PIECE;
/// The host gets no further ahead, since batches under way keep their memory alive.
const MOST_SUBMISSIONS: usize = 64;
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

/// What the driver has not been given yet.
#[derive(Default)]
pub struct Batch {
    pub commands: Vec<Command>,
    blocks: usize,
    /// It holds the arguments of one batch after another.
    arguments: Option<wgpu::Buffer>,
    /// The latest submissions, the oldest first.
    submitted: VecDeque<wgpu::SubmissionIndex>,
    /// The bytes uploaded since `uploading`, whose own uploads may still be under way.
    staged_bytes: usize,
    uploading: Option<wgpu::SubmissionIndex>,
    /// How many passes have been told to count themselves in the receipt.
    passes: u32,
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
            if batch.commands.len() >= FULL_COMMANDS || batch.blocks >= FULL_BLOCKS {
                match self.submit(&mut batch) {
                    // The commands stay queued, and whoever waits for them tries again.
                    Err(error) if error.kind() == ErrorKind::Allocation => {}
                    outcome => _ = outcome?,
                }
            }
        }
        Ok(())
    }

    /// Queues an upload of whole words.
    pub fn write(&self, buffer: &wgpu::Buffer, offset: usize, bytes: &[u8]) -> Result<()> {
        let (source, target) = ((self.staged(bytes)?, 0), (buffer.clone(), offset));
        self.push([Command::Copy { source, target, bytes: bytes.len() }])?;
        let mut batch = lock(&self.batch);
        batch.staged_bytes += bytes.len();
        if batch.staged_bytes < MOST_STAGED_BYTES / 2 {
            return Ok(());
        }
        let submission = self.submit(&mut batch)?;
        batch.staged_bytes = 0;
        let earlier = batch.uploading.replace(submission);
        drop(batch);
        earlier.map_or(Ok(()), |earlier| self.wait_for(earlier))
    }

    /// Hands all that is queued to the driver, and gives what to wait for.
    pub fn flush(&self) -> Result<wgpu::SubmissionIndex> {
        self.flush_with([]).map(|(submission, _)| submission)
    }

    /// The same with some last commands. It also gives the passes that the receipt will then show.
    pub fn flush_with(
        &self,
        last: impl IntoIterator<Item = Command>,
    ) -> Result<(wgpu::SubmissionIndex, u32)> {
        let mut batch = lock(&self.batch);
        let earlier = batch.commands.len();
        batch.commands.extend(last);
        let known = batch.submitted.back().filter(|_| batch.commands.is_empty()).cloned();
        let outcome = known.map_or_else(|| self.submit(&mut batch), Ok);
        batch.commands.truncate(earlier);
        Ok((outcome?, batch.passes))
    }

    /// If memory runs out, the batch stays as it is.
    fn submit(&self, batch: &mut Batch) -> Result<wgpu::SubmissionIndex> {
        self.check()?;
        let mut encoder = self.device.create_command_encoder(&Default::default());
        let mut groups =
            self.bind_groups(&batch.commands, &mut batch.arguments, &mut encoder)?.into_iter();
        let commands = std::mem::take(&mut batch.commands);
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
                    if let Some(receipt) = &self.receipt {
                        receipt.count(&mut pass);
                        batch.passes = batch.passes.wrapping_add(1);
                    }
                }
            }
        }
        let submission = self.queue.submit([encoder.finish()]);
        let submission = submission.ok_or_else(|| self.fail("it has refused a batch of work"))?;
        batch.blocks = 0;
        batch.submitted.push_back(submission.clone());
        if batch.submitted.len() > MOST_SUBMISSIONS {
            batch.submitted.pop_front().map_or(Ok(()), |oldest| self.wait_for(oldest))?;
        }
        self.check().map(|()| submission)
    }

    /// Uploads the launches' arguments, and gives each launch's group.
    fn bind_groups(
        &self,
        commands: &[Command],
        uniform: &mut Option<wgpu::Buffer>,
        encoder: &mut wgpu::CommandEncoder,
    ) -> Result<Vec<wgpu::BindGroup>> {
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
            return Ok(Vec::new());
        }
        let usage = wgpu::BufferUsages::UNIFORM | wgpu::BufferUsages::COPY_DST;
        let buffer = match uniform.take().filter(|buffer| buffer.size() >= bytes.len() as u64) {
            Some(buffer) => buffer,
            None => self.create(bytes.len().max(1 << 16).next_power_of_two(), usage)?,
        };
        let buffer = &*uniform.insert(buffer);
        encoder.copy_buffer_to_buffer(&self.staged(&bytes)?, 0, buffer, 0, bytes.len() as u64);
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
        Ok(launches.into_iter().map(group).collect())
    }
}
