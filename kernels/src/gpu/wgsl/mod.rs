//! Writes WGSL for a [`Code`], in the language's core, but for an adapter's own `f64` where it has one.
//!
//! Binding 0 holds the arguments, each in 8 bytes, after 8 bytes of zeros. The other bindings are
//! arrays of words. A pointer is the number of an element in a *window*, which is one of those
//! bindings or several pages in a row.

mod dialect;
mod generated;
mod library;
mod windows;

pub use windows::Window;

use super::code::{BLOCK, Contents, EntryPoint, ParamType};
use super::source::{Identifiers, SourceWriter, entry_name, summary};
use super::{Code, Launch, Launches};
use crate::DType;
use crate::kernel::{Buffer, Kernel};
use dialect::{WgslDialect, order_name};
use windows::Slot;

/// All that the WGSL of a launch depends on: the key of a cache of pipelines.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Shader {
    /// What it computes.
    pub code: Code,
    /// For each of the launch's [pointers](Launch::pointers), the bindings that it reaches through.
    /// They count from 0 here, and from 1 in the source.
    pub windows: Vec<Window>,
    /// For each binding, whether it is written.
    pub written: Vec<bool>,
    /// The size of a page: a power of two.
    pub page_bytes: usize,
    /// Whether the last binding is a word that it sets if the driver has ended its loops early.
    pub reports_overrun: bool,
    /// Whether it may use the types `f64` and `u64`, and need not build them from words.
    pub has_f64: bool,
}

impl Shader {
    /// A module whose one entry point takes blocks of 256 threads, on a grid of any size.
    pub fn source(&self) -> String {
        module(&[self])
    }
}

impl Launch {
    /// Whether it needs indices of 64 bits, for which there is no WGSL.
    pub fn is_wide(&self) -> bool {
        matches!(&self.code.0, Contents::EntryPoint(routine) if routine.wide)
    }

    /// A [`Shader`]'s `windows` and `written`, if each buffer has a binding of its own.
    pub fn plain_bindings(&self) -> (Vec<Window>, Vec<bool>) {
        let (mut buffers, mut written, mut windows) = (Vec::new(), Vec::new(), Vec::new());
        for pointer in &self.pointers {
            let binding = place_in(&mut buffers, pointer.buffer);
            written.resize(buffers.len(), false);
            written[binding] |= pointer.is_written;
            windows.push(vec![binding]);
        }
        (windows, written)
    }

    /// The contents of binding 0, given for each pointer the address at which its window starts.
    pub fn wgsl_arguments(
        &self,
        kernel: &Kernel,
        buffers: &[Buffer],
        window_starts: impl Iterator<Item = u64>,
    ) -> Vec<u64> {
        let mut words = self.arguments(kernel, buffers, 0);
        for (pointer, start) in self.pointers.iter().zip(window_starts) {
            let word = &mut words[pointer.argument];
            *word = (word.wrapping_sub(start) as i64 / pointer.size as i64) as u64;
        }
        words.insert(0, 0);
        words.resize(words.len().next_multiple_of(2), 0);
        words
    }
}

impl Launches {
    /// One module with all its launches, as if each buffer had a binding of its own.
    pub fn wgsl_source(&self) -> String {
        let mut shaders = Vec::new();
        for launch in &self.launches {
            let ((windows, written), code) = (launch.plain_bindings(), launch.code.clone());
            place_in(
                &mut shaders,
                Shader {
                    code,
                    windows,
                    written,
                    page_bytes: 0,
                    reports_overrun: false,
                    has_f64: false,
                },
            );
        }
        module(&shaders.iter().collect::<Vec<_>>())
    }
}

/// Where `item` is in `list`, to which it is added if need be.
fn place_in<T: PartialEq>(list: &mut Vec<T>, item: T) -> usize {
    list.iter().position(|known| *known == item).unwrap_or_else(|| {
        list.push(item);
        list.len() - 1
    })
}

fn module(shaders: &[&Shader]) -> String {
    let (mut windows, mut slots, mut most_params) = (Vec::new(), Vec::new(), 0);
    let (mut entries, mut routines) = (Identifiers::new("_"), Vec::new());
    for shader in shaders {
        let mut number = |window: &Window| {
            place_in(&mut windows, window.iter().map(|binding| slots.len() + binding).collect())
        };
        let own: Vec<_> = shader.windows.iter().map(&mut number).collect();
        let last = vec![shader.written.len() - 1];
        let ending =
            shader.reports_overrun.then(|| format!("report_overrun_w{}();", number(&last)));
        let slot = |(at, &is_written)| Slot { number: at + 1, is_written };
        slots.extend(shader.written.iter().enumerate().map(slot));
        let entry = entries.fresh(&entry_name(&shader.code));
        let (text, params) = match &shader.code.0 {
            Contents::EntryPoint(routine) => {
                (write(routine, &entry, &own, ending), routine.params.len())
            }
            &Contents::MergeRuns(dtype, is_falling) => {
                (merge_runs(&entry, dtype, is_falling, &own, ending), 6)
            }
            Contents::FillTable => unreachable!("only CUDA's arguments need a table"),
        };
        routines.push(text);
        most_params = most_params.max(params);
    }
    let (routines, has_f64) = (routines.join("\n"), shaders.iter().all(|shader| shader.has_f64));
    let (helpers, others) = library::needed_by(&routines, has_f64);
    let page_words = shaders.first().map_or(0, |shader| shader.page_bytes / size_of::<u32>());
    let memory = windows::definitions(&others, &windows, &slots, page_words);
    let arguments = format!("var<uniform> arguments: array<vec4<u32>, {}>;", most_params / 2 + 1);
    let extension = if has_f64 { "enable wgpu_f64;\n" } else { "" };
    format!("{extension}{helpers}\n@group(0) @binding(0) {arguments}\n{memory}\n{routines}")
}

/// The two words of an argument.
fn argument(at: usize) -> String {
    format!("arguments[{}].{}", at.div_ceil(2), if at.is_multiple_of(2) { "zw" } else { "xy" })
}

fn entry_point(entry: &str, lines: impl Iterator<Item = String>) -> String {
    let lines: String = lines.map(|line| format!("    {line}\n")).collect();
    format!(
        "@compute @workgroup_size({BLOCK})\nfn {entry}(\n    \
         @builtin(local_invocation_id) threadIdx: vec3<u32>,\n    \
         @builtin(workgroup_id) blockIdx: vec3<u32>,\n    \
         @builtin(num_workgroups) gridDim: vec3<u32>,\n) {{\n    \
         zero = arguments[0].x;\n    thread = threadIdx.x;\n{lines}}}\n"
    )
}

fn write(routine: &EntryPoint, entry: &str, windows: &[usize], ending: Option<String>) -> String {
    let mut windows = windows.iter().copied();
    let window =
        |ty| matches!(ty, ParamType::Input(_) | ParamType::Output(_)).then(|| windows.next())?;
    let windows = routine.params.iter().map(|param| param.ty).map(window).collect();
    let dialect = WgslDialect { routine, windows };
    let mut writer = SourceWriter::new(routine, entry, &dialect);
    let statements = writer.statements();
    let params = routine.params.iter().zip(&writer.params).enumerate().map(
        |(at, (param, name))| match param.ty {
            ParamType::Number(dtype) => {
                format!("let {name} = from_bits_{dtype:?}({});", argument(at))
            }
            _ => format!("let {name} = {}.x;", argument(at)),
        },
    );
    let function = entry_point(entry, params.chain(statements).chain(ending));
    format!("{}// {}\n{function}", writer.bodies, summary(routine.kind))
}

fn merge_runs(
    entry: &str,
    dtype: DType,
    is_falling: bool,
    windows: &[usize],
    ending: Option<String>,
) -> String {
    let names = ["source", "to", "rows", "len", "span", "kept"].into_iter().enumerate();
    let params = names.map(|(at, name)| format!("let {name} = {}.x;", argument(at)));
    let merge =
        format!("merge_runs_{}_{dtype:?}_w{}_w{}", order_name(is_falling), windows[0], windows[1]);
    let lines = [
        "let count = rows * ((len - 1u) / span + 1u) * min(kept, span);".into(),
        "for (var at = blockIdx.x * blockDim.x + thread; at < count; at += gridDim.x * blockDim.x) {".into(),
        format!("    {merge}(at, source, to, len, span, kept);"),
        "}".into(),
    ];
    entry_point(entry, params.chain(lines).chain(ending))
}
