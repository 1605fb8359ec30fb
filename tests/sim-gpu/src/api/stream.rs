//! Streams, events and host functions.

use std::ffi::c_void;

use super::{Out, call, entry_points};
use crate::driver::{Driver, Handle, context};
use crate::error::Result;

const STREAM_NON_BLOCKING: u32 = 1;
const EVENT_DISABLE_TIMING: u32 = 2;

fn create_stream(driver: &mut Driver, flags: u32) -> Result<Handle> {
    driver.current_device()?;
    Ok(driver.create_stream(context::current(), flags & STREAM_NON_BLOCKING == 0))
}

entry_points! { |driver|
    fn cuStreamCreate(stream: Out<Handle>, flags: u32) {
        stream.set(create_stream(driver, flags)?)
    }

    fn cuStreamCreateWithPriority(stream: Out<Handle>, flags: u32, _priority: i32) {
        stream.set(create_stream(driver, flags)?)
    }

    fn cuCtxGetStreamPriorityRange(least: Out<i32>, greatest: Out<i32>) {
        least.set_if_wanted(0);
        greatest.set_if_wanted(0);
        Ok(())
    }

    fn cuStreamDestroy_v2(stream: Handle) {
        driver.destroy_stream(stream)
    }

    fn cuStreamGetCtx(stream: Handle, context: Out<Handle>) {
        context.set(driver.resolve(stream)?.1)
    }

    fn cuStreamIsCapturing(stream: Handle, status: Out<u32>) {
        driver.resolve(stream)?;
        status.set(0)
    }

    fn cuStreamSynchronize(stream: Handle) {
        driver.synchronize_stream(stream)
    }

    fn cuStreamQuery(stream: Handle) {
        driver.stream_clock(stream).and_then(|clock| driver.poll(&clock))
    }

    fn cuStreamWaitEvent(stream: Handle, event: Handle, _flags: u32) {
        driver.wait_for_event(stream, event)
    }

    fn cuEventCreate(event: Out<Handle>, flags: u32) {
        event.set(driver.create_event(flags & EVENT_DISABLE_TIMING == 0)?)
    }

    fn cuEventDestroy_v2(event: Handle) {
        driver.destroy_event(event)
    }

    fn cuEventRecord(event: Handle, stream: Handle) {
        driver.record(event, stream)
    }

    fn cuEventSynchronize(event: Handle) {
        driver.event_clock(event).map(|clock| driver.wait(&clock))
    }

    fn cuEventQuery(event: Handle) {
        driver.event_clock(event).and_then(|clock| driver.poll(&clock))
    }

    fn cuEventElapsedTime(milliseconds: Out<f32>, start: Handle, end: Handle) {
        milliseconds.set(driver.elapsed_milliseconds(start, end)?)
    }

    fn cuEventElapsedTime_v2(milliseconds: Out<f32>, start: Handle, end: Handle) {
        milliseconds.set(driver.elapsed_milliseconds(start, end)?)
    }
}

/// Calls the function at once, on this thread, after the stream's downloads have arrived.
#[unsafe(no_mangle)]
unsafe extern "C" fn cuLaunchHostFunc(
    stream: Handle,
    function: unsafe extern "C" fn(*mut c_void),
    data: *mut c_void,
) -> u32 {
    let status = call("cuLaunchHostFunc", |driver| {
        driver.stream_clock(stream).map(|clock| driver.host.observe(&clock))
    });
    if status == 0 {
        // SAFETY: the caller gave `data` for this function.
        unsafe { function(data) };
    }
    status
}
