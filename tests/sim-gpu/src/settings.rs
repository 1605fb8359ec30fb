//! The machine that is simulated, as the environment describes it.

pub struct Settings {
    pub devices: usize,
    /// Bytes of memory on each device.
    pub memory: usize,
    /// The compute capability as in `sm_80`.
    pub capability: u32,
    /// As `cuDriverGetVersion` gives it: 12090 for CUDA 12.9.
    pub driver_version: u32,
    /// Whether stream-ordered allocation is supported.
    pub pools: bool,
    /// Whether a program may create pools of its own.
    pub new_pools: bool,
    /// Whether the devices can reach each other's memory.
    pub peers: bool,
    pub seed: u64,
}

impl Settings {
    pub fn from_environment() -> Self {
        Settings {
            devices: number("SIM_GPU_DEVICES", 1),
            memory: number("SIM_GPU_MEMORY", 8 << 30),
            capability: number("SIM_GPU_CAPABILITY", 80),
            driver_version: number("SIM_GPU_DRIVER_VERSION", 13050),
            pools: number("SIM_GPU_POOLS", 1) != 0,
            new_pools: number("SIM_GPU_NEW_POOLS", 1) != 0,
            peers: number("SIM_GPU_PEERS", 1) != 0,
            seed: number("SIM_GPU_SEED", 0),
        }
    }

    /// The most shared memory that a block can ask for.
    pub fn shared_bytes_on_request(&self) -> usize {
        1024 * match self.capability {
            ..80 => 64,
            80 | 87 => 163,
            90..120 => 227,
            _ => 99,
        }
    }
}

fn number<T: std::str::FromStr>(name: &str, default: T) -> T {
    let Ok(text) = std::env::var(name) else { return default };
    text.parse().unwrap_or_else(|_| panic!("{name} is `{text}`; set it to a whole number"))
}
