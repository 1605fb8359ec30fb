//! Loading modules and launching their kernels.

use std::collections::HashMap;
use std::sync::Arc;

use super::stream::Engine;
use super::{Driver, Handle, context};
use crate::counters::Counters;
use crate::decode::decode;
use crate::error::{Code, Result, report};
use crate::machine::kernel::Kernel;
use crate::machine::{self, Footprint, Launch};
use crate::ptx::{self, Operand, Space};

pub const MAX_GRID: [u32; 3] = [i32::MAX as u32, 65_535, 65_535];
pub const MAX_BLOCK: [u32; 3] = [1024, 1024, 64];
pub const MAX_THREADS: u32 = 1024;
/// Unless a function asks for more.
pub const MAX_SHARED_BYTES: usize = 48 << 10;
const MAX_PARAMETER_BYTES: usize = 4096;

/// Warps' instructions in a virtual nanosecond.
const INSTRUCTION_RATE: u64 = 500;

pub struct Module {
    pub context: Handle,
    variables: HashMap<String, u64>,
    functions: HashMap<String, Handle>,
}

pub struct Function {
    pub context: Handle,
    pub kernel: Arc<Kernel>,
    pub max_dynamic_shared_bytes: usize,
}

impl Function {
    pub fn max_threads(&self) -> u32 {
        self.kernel.max_threads.unwrap_or(MAX_THREADS).min(MAX_THREADS)
    }
}

pub struct Dimensions {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub dynamic_shared_bytes: usize,
}

impl Driver {
    /// Loads PTX, or the PTX of a cubin, which must then suit the device as the cubin would have to.
    pub fn load_module(&mut self, text: &str, is_cubin: bool) -> Result<Handle> {
        let (device, context) = (self.current_device()?, context::current());
        if !text.contains(".version") {
            let finding = "the cubin holds no PTX: compile it with -lineinfo";
            return Err(if is_cubin {
                Code::InvalidImage.because(finding)
            } else {
                Code::InvalidImage.into()
            });
        }
        let syntax = ptx::parse(text).map_err(|finding| Code::InvalidPtx.because(finding))?;
        self.check_versions(&syntax, is_cubin)?;
        let variables = self.load_variables(&syntax, device)?;
        let mut functions = HashMap::new();
        for entry in syntax.functions.iter().filter(|function| function.is_entry) {
            let refuse =
                |reason| Code::InvalidPtx.because(format!("kernel `{}`: {reason}", entry.name));
            let kernel = Arc::new(decode(&syntax, entry, &variables).map_err(refuse)?);
            let max_dynamic_shared_bytes = MAX_SHARED_BYTES.checked_sub(kernel.shared_bytes());
            let max_dynamic_shared_bytes = max_dynamic_shared_bytes
                .ok_or_else(|| refuse("too much static shared memory".into()))?;
            let handle = self.new_handle();
            let function = Function { context, kernel, max_dynamic_shared_bytes };
            self.functions.items.insert(handle, function);
            functions.insert(entry.name.into(), handle);
        }
        let handle = self.new_handle();
        self.modules.items.insert(handle, Module { context, variables, functions });
        self.counters.module_loads += 1;
        Ok(handle)
    }

    fn check_versions(&self, module: &ptx::Module, is_cubin: bool) -> Result {
        let (capability, driver) = (self.settings.capability, self.settings.driver_version);
        if module.target > capability || (is_cubin && module.target / 10 != capability / 10) {
            return Err(Code::NoBinaryForGpu.into());
        }
        // CUDA 12 goes with PTX 8, and 13 with 9. A cubin needs only the major version.
        let newest = (
            (driver / 1000).saturating_sub(4),
            if is_cubin { u32::MAX } else { driver % 1000 / 10 },
        );
        match module.version > newest {
            true if is_cubin => Err(Code::InvalidImage.into()),
            true => Err(Code::PtxVersion.into()),
            false => Ok(()),
        }
    }

    fn load_variables(
        &mut self,
        module: &ptx::Module,
        device: usize,
    ) -> Result<HashMap<String, u64>> {
        let mut addresses = HashMap::new();
        let variables = module.variables.iter().filter(|variable| variable.space != Space::Shared);
        for variable in variables {
            let allocation = self.heap.allocate(device, context::current(), variable.bytes);
            allocation.is_variable = true;
            allocation.initialised.insert(0..variable.bytes);
            addresses.insert(variable.name.to_owned(), allocation.address);
            let elements = allocation.data.chunks_mut(variable.element.bytes());
            for (element, value) in elements.zip(&variable.initial) {
                let bits = match *value {
                    Operand::Integer(bits) | Operand::F64(bits) => bits,
                    Operand::F32(bits) => bits.into(),
                    Operand::Name(name, offset) if addresses.contains_key(name) => {
                        addresses[name] + offset
                    }
                    _ => {
                        return Err(
                            Code::InvalidPtx.because(format!("unknown initial value {value:?}"))
                        );
                    }
                };
                element.copy_from_slice(&bits.to_le_bytes()[..element.len()]);
            }
        }
        Ok(addresses)
    }

    pub fn unload_module(&mut self, handle: Handle) -> Result {
        let module = self.modules.remove(handle)?;
        for function in module.functions.into_values() {
            self.functions.remove(function)?;
        }
        module.variables.into_values().for_each(|address| self.release(address));
        Ok(())
    }

    pub fn function(&mut self, module: Handle, name: &str) -> Result<Handle> {
        Ok(*self.modules.get(module)?.functions.get(name).ok_or(Code::NotFound)?)
    }

    /// The address and the size of a module's variable.
    pub fn variable(&mut self, module: Handle, name: &str) -> Result<(u64, usize)> {
        let address = *self.modules.get(module)?.variables.get(name).ok_or(Code::NotFound)?;
        Ok((address, self.heap.find(address, 0).map_or(0, |variable| variable.data.len())))
    }

    /// As on a GPU, a fault in the kernel is returned by later calls, not by this one.
    pub fn launch(
        &mut self,
        handle: Handle,
        dimensions: Dimensions,
        parameters: Vec<u8>,
        stream: Handle,
    ) -> Result {
        let (device, (_, context)) = (self.current_device()?, self.resolve(stream)?);
        let function = self.functions.get(handle)?;
        if function.context != context {
            return Err(Code::InvalidHandle
                .because("the function and the stream are of different contexts"));
        }
        let kernel = Arc::clone(&function.kernel);
        let what = format!("kernel `{}`", kernel.name);
        check_limits(function, &dimensions)
            .map_err(|reason| Code::InvalidValue.because(format!("{what}: {reason}")))?;
        let operation = self.enqueue(stream, &what)?;

        let Dimensions { grid, block, dynamic_shared_bytes } = dimensions;
        let launch = Launch { kernel: &kernel, device, grid, block, dynamic_shared_bytes };
        let before = self.counters;
        let outcome = machine::run(
            &launch,
            parameters,
            &mut self.heap,
            &mut self.counters,
            &mut self.shuffler,
        );
        let footprints = outcome.or_else(|error| -> Result<_> {
            report(&error.finding.unwrap_or_default());
            self.context(context)?.fault = Some(error.code).filter(|&code| code != Code::Success);
            Ok(Vec::new())
        })?;
        for Footprint { address, read, written } in footprints {
            let allocation = self.heap.find(address, 0).expect("the kernel has just used it");
            allocation.used(&operation, &self.host.clock, false, read);
            allocation.used(&operation, &self.host.clock, true, written);
        }
        self.counters.launches += 1;
        self.kernel_streams.insert(operation.stamp.stream);
        self.counters.kernel_streams = self.kernel_streams.len() as u64;
        self.occupy(&operation, Engine::Compute, duration(&before, &self.counters)).map(drop)
    }
}

fn check_limits(function: &Function, dimensions: &Dimensions) -> std::result::Result<(), String> {
    let Dimensions { grid, block, dynamic_shared_bytes } = *dimensions;
    for (what, sizes, limits) in [("grid", grid, MAX_GRID), ("block", block, MAX_BLOCK)] {
        if sizes.iter().zip(limits).any(|(size, limit)| !(1..=limit).contains(size)) {
            return Err(format!("the {what} is {sizes:?}; its sizes go from 1 to {limits:?}"));
        }
    }
    let amounts = [
        (
            "threads a block",
            block.iter().product::<u32>() as usize,
            function.max_threads() as usize,
        ),
        ("bytes of parameters", function.kernel.parameter_bytes(), MAX_PARAMETER_BYTES),
        ("bytes of dynamic shared memory", dynamic_shared_bytes, function.max_dynamic_shared_bytes),
    ];
    match amounts.into_iter().find(|(_, amount, limit)| amount > limit) {
        Some((what, amount, limit)) => Err(format!("{amount} {what}; the limit is {limit}")),
        None => Ok(()),
    }
}

/// A kernel takes as long as its memory traffic or its instructions, whichever is slower.
fn duration(before: &Counters, after: &Counters) -> u64 {
    let bytes = |counters: &Counters| {
        counters.loads.footprint + counters.stores.footprint + counters.atomics.footprint
    };
    let arithmetic = (after.instructions - before.instructions) / INSTRUCTION_RATE;
    Engine::Compute.nanos_for(bytes(after) - bytes(before)).max(arithmetic)
}
