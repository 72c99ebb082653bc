//! Vector clocks that know of completion and fences, as well as of what has run.
//!
//! A time is the position of a step in its PE's stream. A lane is one thread's use of one context.

use rustc_hash::FxHashMap;

pub type Time = u64;
pub type ThreadId = u32;
pub type LaneId = u32;

/// A claim about every step of a thread or lane up to some time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Key {
    /// They have returned.
    Ran(ThreadId),
    /// Their operations are complete: all, or those on one PE.
    Complete(LaneId),
    CompleteAt(LaneId, u32),
    /// A fence follows them: towards all PEs, or one.
    Fenced(LaneId),
    FencedAt(LaneId, u32),
    /// Their puts and atomics have arrived at a PE.
    Delivered(LaneId, u32),
    /// Their puts with the signal of this number have arrived.
    Signalled(LaneId, u32),
}

/// What every thread knows. Clocks leave that out, and so stay short.
#[derive(Default)]
pub struct Floor(FxHashMap<Key, Time>);

impl Floor {
    pub fn get(&self, key: Key) -> Time {
        self.0.get(&key).copied().unwrap_or(0)
    }

    /// Rises to what all these clocks have in common.
    pub fn rise<'a>(&mut self, mut clocks: impl Iterator<Item = &'a Clock>) {
        let mut common = clocks.next().cloned().unwrap_or_default();
        for clock in clocks {
            common.0.retain_mut(|(key, time)| {
                *time = clock.get(*key).min(*time);
                *time > 0
            });
        }
        for (key, time) in common.0 {
            let known = self.0.entry(key).or_default();
            *known = time.max(*known);
        }
    }
}

/// Sorted by key.
#[derive(Clone, Debug, Default)]
pub struct Clock(Vec<(Key, Time)>);

impl Clock {
    fn position(&self, key: Key) -> Result<usize, usize> {
        self.0.binary_search_by_key(&key, |entry| entry.0)
    }

    pub fn get(&self, key: Key) -> Time {
        self.position(key).map_or(0, |at| self.0[at].1)
    }

    pub fn raise(&mut self, key: Key, time: Time) {
        match self.position(key) {
            Ok(at) => self.0[at].1 = time.max(self.0[at].1),
            Err(at) if time > 0 => self.0.insert(at, (key, time)),
            Err(_) => {}
        }
    }

    pub fn join(&mut self, other: &Self) {
        let (known, mut at) = (self.0.len(), 0);
        for &(key, time) in &other.0 {
            while at < known && self.0[at].0 < key {
                at += 1;
            }
            match self.0[..known].get_mut(at).filter(|entry| entry.0 == key) {
                Some(entry) => entry.1 = time.max(entry.1),
                None => self.0.push((key, time)),
            }
        }
        if self.0.len() > known {
            self.0.sort_by_key(|entry| entry.0);
        }
    }

    pub fn trim(&mut self, floor: &Floor) {
        self.0.retain(|&(key, time)| time > floor.get(key));
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// What a thread knows at some step.
#[derive(Clone, Copy)]
pub struct Knowledge<'a> {
    pub floor: &'a Floor,
    pub clock: &'a Clock,
    /// The thread and the step's time, which its clock leaves out.
    pub own: Option<(ThreadId, Time)>,
}

impl Knowledge<'_> {
    pub fn get(&self, key: Key) -> Time {
        match self.own {
            Some((thread, time)) if key == Key::Ran(thread) => time,
            _ => self.clock.get(key).max(self.floor.get(key)),
        }
    }

    pub fn has(&self, key: Key, time: Time) -> bool {
        self.get(key) >= time
    }

    /// Up to when a fence orders the lane's operations on `pe` before later ones.
    pub fn fenced(&self, lane: LaneId, pe: u32) -> Time {
        self.get(Key::Fenced(lane))
            .max(self.get(Key::FencedAt(lane, pe)))
    }
}
