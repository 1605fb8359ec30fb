//! From a shader to a pipeline, compiling each once.

use super::{Context, lock};
use crate::{Error, ErrorKind, Result};
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::hash::BuildHasher;
use std::path::Path;
use std::sync::{Arc, Mutex};
use tensor_fn_kernels::gpu::wgsl::Shader;
use wgpu::{BufferBindingType, ErrorFilter};

pub struct Pipeline {
    pub compiled: wgpu::ComputePipeline,
    pub layout: wgpu::BindGroupLayout,
}

/// Other threads wait only for the shader that they need too.
type Slot = Arc<Mutex<Option<Arc<Pipeline>>>>;

#[derive(Default)]
pub struct Pipelines(Mutex<FxHashMap<Shader, Slot>>);

impl Context {
    pub fn pipeline(&self, shader: &Shader) -> Result<Arc<Pipeline>> {
        let mut slots = lock(&self.pipelines.0);
        let known = slots.get(shader).cloned();
        let slot = known.unwrap_or_else(|| slots.entry(shader.clone()).or_default().clone());
        drop(slots);
        let mut slot = lock(&slot);
        if let Some(pipeline) = &*slot {
            return Ok(pipeline.clone());
        }
        save(shader)?;
        let pipeline = self.compile(&shader.code.entry(), &shader.source(), &shader.written)?;
        Ok(slot.insert(pipeline).clone())
    }

    /// The source has arguments in binding 0, and after it a storage buffer for each of `written`.
    pub fn compile(&self, name: &str, source: &str, written: &[bool]) -> Result<Arc<Pipeline>> {
        log::debug!("compiling the shader {name}");
        let mut complaints = String::new();
        let create = || self.create_pipeline(name, source, written, &mut complaints);
        let outcome =
            self.catching(ErrorFilter::Internal, || self.catching(ErrorFilter::Validation, create));
        self.check()?;
        outcome.and_then(|inner| inner).map(Arc::new).map_err(|why| {
            Error::new(
                ErrorKind::Device,
                format!("{} cannot compile the shader {name}: {why}{complaints}", self.name),
            )
        })
    }

    fn create_pipeline(
        &self,
        name: &str,
        source: &str,
        written: &[bool],
        complaints: &mut String,
    ) -> Pipeline {
        let (device, label) = (&self.device, Some(name));
        let text =
            wgpu::ShaderModuleDescriptor { label, source: wgpu::ShaderSource::Wgsl(source.into()) };
        let checks = wgpu::ShaderRuntimeChecks {
            bounds_checks: false,
            force_loop_bounding: false,
            ..Default::default()
        };
        // SAFETY: as on CUDA, a kernel guards each position that may be out of range, and its loops end.
        let module = &unsafe { device.create_shader_module_trusted(text, checks) };
        let messages = pollster::block_on(module.get_compilation_info()).messages;
        complaints.extend(messages.into_iter().map(|it| it.message));

        let storage =
            written.iter().map(|&is_written| BufferBindingType::Storage { read_only: !is_written });
        let entry = |(binding, ty)| wgpu::BindGroupLayoutEntry {
            binding,
            visibility: wgpu::ShaderStages::COMPUTE,
            ty: wgpu::BindingType::Buffer { ty, has_dynamic_offset: false, min_binding_size: None },
            count: None,
        };
        let entries: Vec<_> =
            (0..).zip([BufferBindingType::Uniform].into_iter().chain(storage)).map(entry).collect();
        let layout = device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor {
            label,
            entries: &entries,
        });
        let layouts = wgpu::PipelineLayoutDescriptor {
            label,
            bind_group_layouts: &[Some(&layout)],
            immediate_size: 0,
        };
        let compiled = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label,
            layout: Some(&device.create_pipeline_layout(&layouts)),
            module,
            entry_point: None,
            compilation_options: wgpu::PipelineCompilationOptions {
                constants: &[],
                zero_initialize_workgroup_memory: false,
            },
            cache: None,
        });
        Pipeline { compiled, layout }
    }
}

/// Keeps a copy in the folder that `TENSOR_FN_WGSL_DIR` names, if it is set, in the form that every
/// adapter takes.
fn save(shader: &Shader) -> Result<()> {
    let Some(folder) = std::env::var_os("TENSOR_FN_WGSL_DIR") else { return Ok(()) };
    let (name, source) =
        (shader.code.entry(), Shader { has_f64: false, ..shader.clone() }.source());
    let file =
        Path::new(&folder).join(format!("{name}-{:016x}.wgsl", FxBuildHasher.hash_one(&source)));
    std::fs::create_dir_all(folder).and_then(|()| std::fs::write(&file, source)).map_err(|why| {
        Error::new(
            ErrorKind::Io,
            format!("cannot write {} for TENSOR_FN_WGSL_DIR: {why}", file.display()),
        )
    })
}
