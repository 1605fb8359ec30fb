//! Finds an adapter, and settles the limits that its device works under.

use crate::{Error, ErrorKind, Result};
use wgpu::{DeviceType, Features};

/// Every element of a page then has a 32-bit number, with room for a launch's offsets.
const LARGEST_PAGE: u64 = 1 << 30;
const SMALLEST_PAGE: u64 = 1 << 12;
/// Beyond this, operands are rather copied together than bound one by one.
const MOST_BINDINGS: u32 = 64;

/// The only optional features that shaders use. The integers give a float's bits.
pub const DOUBLES: Features = Features::SHADER_F64.union(Features::SHADER_INT64);

/// What one launch may bind.
#[derive(Clone, Copy)]
pub struct Limits {
    /// The most bytes in one binding: a power of two.
    pub page: usize,
    /// The most storage buffers.
    pub bindings: usize,
    /// The most points of a loop. Desktops reset a GPU whose launch takes seconds.
    pub points: f64,
}

fn unusable(message: String) -> Error {
    Error::new(ErrorKind::Device, message)
}

fn settings() -> wgpu::InstanceDescriptor {
    let defaults = wgpu::InstanceDescriptor {
        backends: wgpu::Backends::PRIMARY,
        flags: wgpu::InstanceFlags::empty(),
        ..wgpu::InstanceDescriptor::new_without_display_handle()
    };
    wgpu::InstanceDescriptor {
        // Some systems would rather swap, or lose the device, than refuse an allocation.
        // `with_env` would reset this.
        memory_budget_thresholds: wgpu::MemoryBudgetThresholds {
            for_resource_creation: Some(98),
            for_device_loss: None,
        },
        ..defaults.with_env()
    }
}

pub fn find(ordinal: usize) -> Result<wgpu::Adapter> {
    let instance = wgpu::Instance::new(settings());
    let mut adapters = pollster::block_on(instance.enumerate_adapters(wgpu::Backends::PRIMARY));
    adapters.sort_by_key(|adapter| match adapter.get_info().device_type {
        DeviceType::DiscreteGpu => 0,
        DeviceType::IntegratedGpu => 1,
        DeviceType::VirtualGpu | DeviceType::Other => 2,
        DeviceType::Cpu => 3,
    });
    let names: Vec<_> = adapters.iter().map(name).collect();
    adapters.into_iter().nth(ordinal).ok_or_else(|| {
        unusable(match &names[..] {
            [] => format!("there is no wgpu:{ordinal}, nor any adapter: install a Vulkan, Metal or DirectX 12 driver"),
            _ => format!(
                "there is no wgpu:{ordinal}; from 0 on, the adapters are {}",
                names.join("; ")
            ),
        })
    })
}

pub fn name(adapter: &wgpu::Adapter) -> String {
    let wgpu::AdapterInfo { name, backend, driver_info, .. } = adapter.get_info();
    format!("{name} on {backend} {driver_info}").trim_end().into()
}

/// What the adapter has, or the little that `TENSOR_FN_WGPU_LIMITS` asks for.
fn wanted(adapter: &wgpu::Adapter) -> Result<(wgpu::Limits, Features)> {
    let wish = std::env::var("TENSOR_FN_WGPU_LIMITS").unwrap_or_default();
    let page = wish.parse().ok().filter(|&bytes| bytes >= SMALLEST_PAGE);
    match (&*wish, page) {
        ("", _) => Ok((adapter.limits(), adapter.features() & DOUBLES)),
        ("default", _) => Ok(Default::default()),
        (_, Some(page)) => {
            let limits =
                wgpu::Limits { max_storage_buffer_binding_size: page, ..Default::default() };
            Ok((limits, Features::empty()))
        }
        _ => Err(unusable(format!(
            "TENSOR_FN_WGPU_LIMITS is `{wish}`: set it to `default`, or to the bytes of a binding, \
             from {SMALLEST_PAGE} on"
        ))),
    }
}

pub fn open(adapter: &wgpu::Adapter) -> Result<(wgpu::Device, wgpu::Queue, Limits)> {
    let ((wanted, required_features), least) = (wanted(adapter)?, wgpu::Limits::default());
    let page = wanted.max_storage_buffer_binding_size.min(wanted.max_buffer_size).min(LARGEST_PAGE);
    // One buffer holds the arguments.
    let buffers = wanted.max_buffers_and_acceleration_structures_per_shader_stage.saturating_sub(1);
    let limits = Limits {
        page: 1 << page.ilog2(),
        bindings: wanted.max_storage_buffers_per_shader_stage.min(buffers).min(MOST_BINDINGS)
            as usize,
        // Under half a second at 0.3 TFLOP/s, or for a discrete GPU at 1.2.
        points: 2f64.powi(if adapter.get_info().device_type == DeviceType::DiscreteGpu {
            38
        } else {
            36
        }),
    };
    // The shaders take these for granted.
    let required_limits = wgpu::Limits {
        max_compute_invocations_per_workgroup: least.max_compute_invocations_per_workgroup,
        max_compute_workgroup_size_x: least.max_compute_workgroup_size_x,
        max_compute_workgroup_storage_size: least.max_compute_workgroup_storage_size,
        max_compute_workgroups_per_dimension: least.max_compute_workgroups_per_dimension,
        ..wanted
    };
    let settings = wgpu::DeviceDescriptor {
        label: Some("tensor-fn"),
        required_features,
        required_limits,
        ..Default::default()
    };
    let (device, queue) = pollster::block_on(adapter.request_device(&settings))
        .map_err(|why| unusable(format!("{} cannot be used: {why}", name(adapter))))?;
    Ok((device, queue, limits))
}

/// The most bytes that an adapter can hold, if it would not refuse more by itself. Metal and software
/// drivers take pages of the host only once they are touched, and then fail for good if there are none.
pub fn capacity(adapter: &wgpu::Adapter) -> usize {
    #[cfg(any(target_os = "linux", target_os = "macos"))]
    if adapter.get_info().device_type == DeviceType::Cpu
        || adapter.get_info().backend == wgpu::Backend::Metal
    {
        // SAFETY: it only reads the system's settings.
        let [pages, size] =
            [libc::_SC_PHYS_PAGES, libc::_SC_PAGESIZE].map(|it| unsafe { libc::sysconf(it) });
        return (pages as usize).saturating_mul(size as usize);
    }
    let _ = adapter;
    isize::MAX as usize
}

#[cfg(test)]
mod tests {
    #[test]
    fn reading_the_environment_keeps_the_memory_budget() {
        assert!(super::settings().memory_budget_thresholds.for_resource_creation.is_some());
    }
}
