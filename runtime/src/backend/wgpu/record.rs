//! Turns kernels into commands. Nothing is queued until all have their pipelines and their memory,
//! so that a refusal leaves every target as it was.

use super::Wgpu;
use super::adapter::Limits;
use super::bind::{Bundles, Region};
use super::memory::{Pages, WgpuMemory};
use super::queue::Command;
use crate::Result;
use std::sync::Arc;
use tensor_fn_kernels::gpu::wgsl::Shader;
use tensor_fn_kernels::gpu::{Language, Launch, Launches, Pointer};
use tensor_fn_kernels::kernel::{Buffer, Kernel};

/// WebGPU's default limit. Each block of a smaller grid takes more rounds.
const MOST_BLOCKS: u32 = 65_535;

/// The allocation of each buffer that kernels use.
pub type Memories = [Option<Arc<Pages>>];

pub struct Recording<'a> {
    pub gpu: &'a Wgpu,
    pub commands: Vec<Command>,
    /// The scratch memory that kernels are to make do with.
    scratch: Option<&'a WgpuMemory>,
    /// Memory that one launch after another uses: first the scratch, and then each bundle.
    shared: Vec<Option<Arc<Pages>>>,
    /// All that it has allocated. The pool must not hand that out before the commands are queued.
    held: Vec<Arc<Pages>>,
}

impl<'a> Recording<'a> {
    pub fn new(gpu: &'a Wgpu, scratch: Option<&'a WgpuMemory>) -> Self {
        Self { gpu, commands: Vec::new(), scratch, shared: Vec::new(), held: Vec::new() }
    }

    /// Queues the commands, and gives the bytes that they take for themselves.
    pub fn queue(self) -> Result<usize> {
        self.gpu.context.run(self.commands)?;
        Ok(self.held.iter().map(|pages| pages.len).sum())
    }

    pub fn allocate(&mut self, bytes: usize) -> Result<Arc<Pages>> {
        let pages = Pages::allocate(self.gpu, bytes)?;
        self.held.push(pages.clone());
        Ok(pages)
    }

    fn shared(&mut self, at: usize, bytes: usize) -> Result<Arc<Pages>> {
        self.shared.resize(self.shared.len().max(at + 1), None);
        let known = self.shared[at].take().filter(|pages| pages.len >= bytes);
        let pages = known.map_or_else(|| self.allocate(bytes), Ok)?;
        Ok(self.shared[at].insert(pages).clone())
    }

    /// Adds a kernel as one chunk; false, with some commands left over, if no shader can take that.
    pub fn whole(
        &mut self,
        kernel: &Kernel,
        buffers: &[Buffer],
        memories: &Memories,
    ) -> Result<bool> {
        let most_scratch = self.scratch.map_or(usize::MAX, |given| given.range.len());
        let plan = self.gpu.plan(kernel, buffers, most_scratch);
        if plan.launches.iter().any(Launch::is_wide) {
            return Ok(false);
        }
        let scratch = match self.scratch {
            _ if plan.scratch_bytes == 0 => None,
            Some(given) if plan.scratch_bytes <= most_scratch => {
                Some((given.pages.clone(), given.range.start))
            }
            _ => Some((self.shared(0, plan.scratch_bytes)?, 0)),
        };
        let home = |pointer: &Pointer| match pointer.buffer {
            Some(buffer) => (memories[buffer].as_ref().expect("a buffer in use has memory"), 0),
            None => scratch.as_ref().map(|it| (&it.0, it.1)).expect("the plan has scratch"),
        };
        for launch in &plan.launches {
            if !self.launch(
                launch,
                kernel,
                buffers,
                &launch.pointers.iter().map(home).collect::<Vec<_>>(),
            )? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Each pointer has an allocation, and the address there from which its own count.
    fn launch(
        &mut self,
        launch: &Launch,
        kernel: &Kernel,
        buffers: &[Buffer],
        homes: &[(&Arc<Pages>, usize)],
    ) -> Result<bool> {
        let context = &self.gpu.context;
        let regions = launch.pointers.iter().zip(homes).map(|(pointer, &(pages, origin))| {
            let [start, end] = [pointer.reach.start, pointer.reach.end]
                .map(|it| it.saturating_add(origin as i128));
            Region::new(pages, &(start..end), pointer.is_written)
        });
        let (regions, limits): (Vec<_>, _) = (regions.collect(), context.limits);
        let Some(Bundles { members, sizes }) = Bundles::choose(&regions, limits) else {
            return Ok(false);
        };
        let bundles = sizes.iter().zip(1..).map(|(&bytes, at)| self.shared(at, bytes));
        let bundles = bundles.collect::<Result<Vec<_>>>()?;

        let (mut bindings, mut written) = (Vec::<wgpu::Buffer>::new(), Vec::new());
        let (mut windows, mut starts) = (Vec::new(), Vec::new());
        for (region, &(_, origin)) in regions.iter().zip(homes) {
            let (buffers, start) = match members.iter().find(|member| member.0.meets(region)) {
                Some((whole, bundle, offset)) => {
                    (&bundles[*bundle].buffers[..], whole.bytes.start.wrapping_sub(*offset))
                }
                None => region.window(limits.page),
            };
            let bind = |buffer: &wgpu::Buffer| {
                let at =
                    bindings.iter().position(|known| known == buffer).unwrap_or(bindings.len());
                if at == bindings.len() {
                    bindings.push(buffer.clone());
                    written.push(false);
                }
                written[at] |= region.is_written;
                at
            };
            windows.push(buffers.iter().map(bind).collect());
            starts.push(start.wrapping_sub(origin) as isize as u64);
        }
        let pipeline = context.pipeline(&self.gpu.shader(launch, windows, written))?;
        bindings.extend(context.overrun.clone());

        for (Region { pages, bytes, .. }, bundle, offset) in &members {
            self.commands.extend(bundles[*bundle].copies(*offset, pages, bytes.clone()));
        }
        let (arguments, blocks) = (
            launch.wgsl_arguments(kernel, buffers, starts.into_iter()),
            launch.grid.min(MOST_BLOCKS),
        );
        self.commands.push(Command::Launch { pipeline, bindings, arguments, blocks });
        for (Region { pages, bytes, .. }, bundle, offset) in
            members.iter().filter(|it| it.0.is_written)
        {
            self.commands.extend(pages.copies(
                bytes.start,
                &bundles[*bundle],
                *offset..offset + bytes.len(),
            ));
        }
        Ok(true)
    }
}

impl Wgpu {
    /// Scratch leaves most of a launch's bindings to the operands.
    pub(super) fn plan(
        &self,
        kernel: &Kernel,
        buffers: &[Buffer],
        most_scratch: usize,
    ) -> Launches {
        let Limits { page, bindings, .. } = self.context.limits;
        let room = page.saturating_mul(bindings.div_ceil(4));
        Launches::in_language(Language::Wgsl, kernel, buffers, most_scratch.min(room))
    }

    pub(super) fn shader(
        &self,
        launch: &Launch,
        windows: Vec<Vec<usize>>,
        mut written: Vec<bool>,
    ) -> Shader {
        let reports_overrun = self.context.overrun.is_some();
        written.extend(reports_overrun.then_some(true));
        Shader {
            code: launch.code.clone(),
            windows,
            written,
            page_bytes: self.context.limits.page,
            reports_overrun,
            has_f64: self.context.has_f64,
        }
    }
}
