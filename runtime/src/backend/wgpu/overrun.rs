//! Guards against a driver that silently ends a thread's loops after 65,535 rounds in all, as older
//! builds of Mesa's lavapipe do.

use super::Context;
use super::pool::STORAGE;
use super::queue::Command;
use crate::{Error, ErrorKind, Result};

const ROUNDS: u32 = 1 << 17;
const PROBE: &str = "
    @group(0) @binding(0) var<uniform> arguments: vec4<u32>;
    @group(0) @binding(1) var<storage, read_write> rounds: u32;
    @compute @workgroup_size(1) fn count() {
        rounds = 0u;
        while rounds < arguments.x { rounds++; }
    }";

impl Context {
    /// Finds out whether the driver does so, and then has all shaders report it.
    pub fn watch_loops(&mut self) -> Result<()> {
        let (pipeline, word) = (self.compile("count", PROBE, &[true])?, self.buffer(4, STORAGE)?);
        let (bindings, arguments) = (vec![word.clone()], vec![ROUNDS.into(), 0]);
        self.push([Command::Launch { pipeline, bindings, arguments, blocks: 1 }])?;
        if self.take_word(&word)? == ROUNDS {
            self.pool.give_back(word);
        } else {
            self.overrun = Some(word);
            self.limits.bindings -= 1;
        }
        Ok(())
    }

    /// Queues commands. On such a driver it waits for them, and fails if a loop was cut short.
    pub fn run(&self, commands: Vec<Command>) -> Result<()> {
        let Some(word) = &self.overrun else { return self.push(commands) };
        // Another thread must not take this one's report.
        static TURN: std::sync::Mutex<()> = std::sync::Mutex::new(());
        let _turn = super::lock(&TURN);
        self.push(commands)?;
        // The commands are under way, so a failure is no refusal any more.
        if self.take_word(word).map_err(|why| self.fail(why))? == 0 {
            return Ok(());
        }
        let message = format!(
            "{} ends a thread's loops after 65,535 rounds, and this formula needs more, so its \
             targets are unspecified: use a newer driver",
            self.name
        );
        Err(Error::new(ErrorKind::Driver, message))
    }

    /// Reads a buffer's first word, and clears it.
    fn take_word(&self, buffer: &wgpu::Buffer) -> Result<u32> {
        let download = self.fetch(buffer, 0..4)?;
        self.push([Command::Clear(buffer.clone())])?;
        self.receive(download, |bytes| u32::from_le_bytes(std::array::from_fn(|at| bytes[at])))
    }
}
