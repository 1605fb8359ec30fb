//! Hands a division's parts to devices as they ask, so that a faster one takes more.

use std::time::Duration;

pub(super) struct Dealer {
    next: usize,
    parts: usize,
    /// The parts a second of each device, by its last part; 0 before that and once it has stopped.
    speeds: Vec<f64>,
}

impl Dealer {
    /// Each device begins with the part of its own number.
    pub fn new(parts: usize, devices: usize) -> Self {
        Self { next: devices.min(parts), parts, speeds: vec![0.0; devices] }
    }

    /// The next part for a device whose last one took this long. A slow one gets none if the
    /// faster ones would end sooner without it.
    pub fn deal(&mut self, device: usize, time: Duration) -> Option<usize> {
        let own = 1.0 / time.as_secs_f64().max(1e-9);
        self.speeds[device] = 0.0;
        let faster: Vec<f64> = self.speeds.iter().copied().filter(|&speed| speed > own).collect();
        // Each of those is busy with a part too.
        let left = self.parts - self.next + faster.len();
        if self.next == self.parts || left as f64 * own < faster.iter().sum() {
            return None;
        }
        self.speeds[device] = own;
        self.next += 1;
        Some(self.next - 1)
    }

    /// Deals no more, since a part has failed.
    pub fn stop(&mut self) {
        self.next = self.parts;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many parts each device runs, if one takes it so many seconds; and when the last ends.
    fn play(parts: usize, seconds: &[u64]) -> (Vec<usize>, u64) {
        let (mut dealer, mut taken) = (Dealer::new(parts, seconds.len()), vec![1; seconds.len()]);
        let (mut ends, mut last): (Vec<_>, _) = (seconds.iter().copied().zip(0..).collect(), 0);
        while let Some(&(now, device)) = ends.iter().min() {
            ends.retain(|end| end.1 != device);
            last = now;
            if dealer.deal(device, Duration::from_secs(seconds[device])).is_some() {
                taken[device] += 1;
                ends.push((now + seconds[device], device));
            }
        }
        (taken, last)
    }

    #[test]
    fn devices_take_parts_in_proportion_to_their_speed() {
        assert_eq!(play(64, &[1, 1]), (vec![32, 32], 32));
        assert_eq!(play(70, &[1, 2, 4]), (vec![40, 20, 10], 40));
    }

    #[test]
    fn a_slow_device_does_not_hold_up_the_end() {
        assert_eq!(play(64, &[1, 50]), (vec![63, 1], 63));
    }
}
