//! The thread that runs handlers while the program computes, if it has asked for that.

#![expect(
    clippy::disallowed_methods,
    reason = "an idle service thread is no part of a deadlock"
)]

use super::post::{self, Post};
use crate::error::{Error, Result};
use crate::stall::REVIEW_INTERVAL;
use crate::{ending, remains};
use farside_sys::threads::spawn_helper;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

/// The looks for another message before a sleep, which the sender would have to end.
const LOOKS: u32 = 64;
const NAP: Duration = Duration::from_millis(1);

static HAS_STARTED: AtomicBool = AtomicBool::new(false);

pub(super) fn start() -> Result<()> {
    if HAS_STARTED.swap(true, Relaxed) {
        return Ok(());
    }
    spawn_helper("am", run).map_err(Error::system("start a thread"))
}

fn run() {
    while !ending::has_begun() {
        // SAFETY: the last post is no longer in use. This thread sleeps on a post's bed, and so can't
        // rest for longer.
        unsafe { remains::while_resting(|| ()) };
        match post::current().map(attend) {
            None => std::thread::sleep(NAP * 5),
            Some(Err(error)) if !matches!(*error, Error::Crashed) => {
                ending::fail("the progress thread", &error)
            }
            Some(_) => {}
        }
    }
}

fn attend(post: &Post) -> Result<()> {
    let (alarm, was_known) = post.bed().lie_down();
    if post.serve()? {
        let mut looks = LOOKS;
        while looks != 0 && !ending::has_begun() {
            std::thread::yield_now();
            looks = if post.serve()? { LOOKS } else { looks - 1 };
        }
        return Ok(());
    }
    // Nobody announces room in the network, or that another thread has left work behind.
    let is_sure = was_known && !post.has_work();
    post.bed()
        .sleep(alarm, if is_sure { REVIEW_INTERVAL } else { NAP });
    Ok(())
}
