//! What `explain` gives.

use super::{Counts, Listing};
use crate::{Placement, Result};
use std::fmt;
use std::time::Duration;
use tensor_fn_kernels::gpu;
use tensor_fn_kernels::kernel::{Access, Buffer, Locate};

/// What ran inside [`explain`](crate::explain). It prints as a table.
///
/// Its texts and counts are diagnostic, and may change as the optimiser improves.
#[doc = example!(doubling!(), r#"assert!(report.to_string().contains("x[i] * 2.0"));"#)]
#[derive(Clone, Debug)]
pub struct Report {
    pub(super) kernels: Vec<KernelReport>,
    pub(super) counts: Counts,
}

/// One fused kernel that ran.
#[derive(Clone)]
pub struct KernelReport {
    pub(super) listing: Listing,
    pub(super) device: String,
    pub(super) allows_tf32: bool,
    pub(super) time: Duration,
}

impl Report {
    pub(super) fn empty() -> Self {
        Self { kernels: Vec::new(), counts: Counts::default() }
    }

    /// One entry for each fused kernel, in the order in which they ran. A kernel's chunks, the
    /// stages of its reductions and the checks of its positions are not entries of their own.
    #[doc = example!(doubling!(), "assert_eq!(report.kernels().len(), 1);")]
    pub fn kernels(&self) -> &[KernelReport] {
        &self.kernels
    }

    /// The most bytes that a formula held at once beyond its inputs and outputs.
    #[doc = example!(doubling!(), "assert_eq!(report.temporary_bytes(), 0);")]
    pub fn temporary_bytes(&self) -> usize {
        self.counts.temporary_bytes
    }

    /// The number of chunks, over all kernels. A kernel that was not cut is one chunk.
    #[doc = example!(doubling!(), "assert_eq!(report.chunks(), 1);")]
    pub fn chunks(&self) -> usize {
        self.counts.chunks.values().sum()
    }

    /// How many of them ran on this device.
    #[doc = example!(doubling!(), "assert_eq!(report.chunks_on(&Cpu), 1);")]
    pub fn chunks_on(&self, device: &impl Placement) -> usize {
        self.counts.chunks.get(&device.device().to_string()).copied().unwrap_or(0)
    }

    /// The most bytes of device buffers that a formula had allocated at once on one device.
    #[doc = example!(doubling!(),
        "assert_eq!(report.peak_device_bytes(), 0); // it ran on the CPU")]
    pub fn peak_device_bytes(&self) -> usize {
        self.counts.peak_device_bytes
    }

    /// The bytes copied from the host to a GPU.
    #[doc = example!("let (x, report) = explain(|| tensor![1u8, 2].to(&Device::best()));",
        "assert_eq!(report.bytes_uploaded(), if x?.device() == Device::cpu() { 0 } else { 2 });")]
    pub fn bytes_uploaded(&self) -> usize {
        self.counts.traffic.uploaded
    }

    /// The bytes copied from a GPU to the host.
    #[doc = example!("let x = tensor![1u8, 2].to(&Device::best())?;",
        "let bytes = explain(|| x.to_vec()).1.bytes_downloaded();",
        "assert_eq!(bytes, if x.device() == Device::cpu() { 0 } else { 2 });")]
    pub fn bytes_downloaded(&self) -> usize {
        self.counts.traffic.downloaded
    }

    /// The bytes read from files: operands, and temporaries that did not fit a budget.
    #[doc = example!(opened!(), "assert_eq!(explain(|| tensor_fn!(sum(x))).1.bytes_read(), 24);")]
    pub fn bytes_read(&self) -> usize {
        self.counts.traffic.read
    }

    /// The bytes of elements that this rank of a cluster sent to others.
    #[doc = example!(doubling!(), "assert_eq!(report.bytes_sent(), 0);")]
    pub fn bytes_sent(&self) -> usize {
        self.counts.bytes_sent
    }

    /// The number of messages that held them.
    #[doc = example!(doubling!(), "assert_eq!(report.messages_sent(), 0);")]
    pub fn messages_sent(&self) -> usize {
        self.counts.messages_sent
    }

    /// Compiles these kernels for a device, ahead of their first use there. For the CPU they are
    /// compiled already.
    #[doc = example!(doubling!(), "assert!(report.compile(&Device::best()).is_ok());")]
    pub fn compile(&self, device: &impl Placement) -> Result<()> {
        let device = device.device();
        self.kernels
            .iter()
            .map(|entry| &entry.listing)
            .try_for_each(|at| device.backend().prepare(&at.kernel, &at.buffers))
    }
}

impl KernelReport {
    /// The optimised formula, in index notation.
    #[doc = example!(doubling!(),
        r#"assert_eq!(report.kernels()[0].formula(), "result[i] = x[i] * 2.0");"#)]
    pub fn formula(&self) -> String {
        self.listing.kernel.formula(&self.listing.buffers, &self.listing.names)
    }

    /// Self-contained CUDA source for these dtypes and layouts, also if the kernel ran on the CPU.
    #[doc = example!(doubling!(),
        r#"assert!(report.kernels()[0].cuda_source().contains("__global__"));"#)]
    pub fn cuda_source(&self) -> String {
        let Listing { kernel, buffers, .. } = &self.listing;
        gpu::Launches::for_cuda(kernel, buffers, usize::MAX, self.allows_tf32).source()
    }

    /// The same in WGSL: one module, with an entry point for each launch and a binding for each buffer.
    #[doc = example!(doubling!(), r#"assert!(report.kernels()[0].wgsl_source().contains("@compute"));"#)]
    #[cfg(feature = "wgpu")]
    pub fn wgsl_source(&self) -> String {
        let Listing { kernel, buffers, .. } = &self.listing;
        gpu::Launches::in_language(gpu::Language::Wgsl, kernel, buffers, usize::MAX).wgsl_source()
    }

    /// The bytes that it must read and write, counting each element once.
    #[doc = example!(doubling!(), "assert_eq!(report.kernels()[0].bytes(), 800);")]
    pub fn bytes(&self) -> usize {
        let stores = self.listing.kernel.sinks.iter().map(|sink| &sink.place);
        self.bytes_of(self.listing.kernel.loads()) + self.bytes_of(stores)
    }

    /// How long it took. A kernel's first run on a GPU includes compiling it.
    #[doc = example!("let start = std::time::Instant::now();", doubling!(),
        "assert!(report.kernels()[0].time() <= start.elapsed());")]
    pub fn time(&self) -> Duration {
        self.time
    }

    fn bytes_of<'a>(&self, places: impl Iterator<Item = &'a Access>) -> usize {
        let mut touched = vec![0usize; self.listing.buffers.len()];
        for place in places {
            let own = place.positions.iter().map(|position| position.affine.axes());
            let lookups = place.positions().flat_map(|position| position.inputs());
            let axes = own.chain(lookups.map(|node| self.listing.kernel.nodes[node].axes));
            let points =
                axes.reduce(|a, b| a | b).unwrap_or_default().points(&self.listing.kernel.sizes);
            touched[place.buffer] = touched[place.buffer].saturating_add(points);
        }
        let bytes = |(buffer, touched): (&Buffer, usize)| {
            let stored = buffer.shape.iter().zip(&buffer.strides).filter(|axis| *axis.1 != 0);
            let len = stored.fold(1, |len: usize, axis| len.saturating_mul(*axis.0));
            touched.min(len).saturating_mul(buffer.dtype.size())
        };
        self.listing.buffers.iter().zip(touched).map(bytes).sum()
    }
}

impl fmt::Debug for KernelReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("KernelReport")
            .field("formula", &self.formula())
            .field("device", &self.device)
            .field("time", &self.time)
            .finish_non_exhaustive()
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut row = |number: &str, device: &str, bytes: &str, time: &str, formula: &str| {
            writeln!(f, "{number:>6}  {device:<7} {bytes:>12} {time:>10}  {formula}")
        };
        row("kernel", "device", "bytes", "time", "formula")?;
        for (number, entry) in self.kernels.iter().enumerate() {
            let (bytes, time) = (entry.bytes().to_string(), format!("{:.1?}", entry.time));
            let formula = entry.formula();
            let mut lines = formula.lines();
            row(&number.to_string(), &entry.device, &bytes, &time, lines.next().unwrap_or(""))?;
            lines.try_for_each(|line| row("", "", "", "", line))?;
        }
        write!(f, "temporaries: {} bytes, chunks: {}", self.temporary_bytes(), self.chunks())?;
        let transfers = [
            ("device peak", self.peak_device_bytes()),
            ("uploaded", self.bytes_uploaded()),
            ("downloaded", self.bytes_downloaded()),
            ("read", self.bytes_read()),
            ("sent", self.bytes_sent()),
        ];
        let mut made = transfers.into_iter().filter(|transfer| transfer.1 > 0);
        made.try_for_each(|(what, bytes)| write!(f, ", {what}: {bytes} bytes"))
    }
}
