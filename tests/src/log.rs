//! Keeps what the library logs.

use std::sync::Mutex;

struct Logged(Mutex<String>);

impl log::Log for Logged {
    fn enabled(&self, _: &log::Metadata) -> bool {
        true
    }

    fn log(&self, record: &log::Record) {
        *self.0.lock().unwrap() += &format!("{}\n", record.args());
    }

    fn flush(&self) {}
}

/// Starts to keep the log of this process, and gives a way to read it.
pub fn keep_log() -> impl Fn() -> String {
    static LOGGED: Logged = Logged(Mutex::new(String::new()));
    log::set_logger(&LOGGED).unwrap();
    log::set_max_level(log::LevelFilter::Debug);
    || LOGGED.0.lock().unwrap().clone()
}
