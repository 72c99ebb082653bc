//! A network's life, and its part in the wait loop.

use crate::engine::{Engine, Phase};
use crate::helper::Stamp;
use crate::lock::{Guard, Lock};
use crate::memory::Memory;
use crate::os::{Bell, clock};
use crate::{Config, Error, Provider, Result, Wait, helper};
use farside_sys::threads::without_signals;
use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::thread::JoinHandle;
use std::time::Duration;

/// How much had happened when [`Network::progress`] returned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Activity(u64);

/// One PE's way to the PEs of other nodes.
pub struct Network {
    shared: Arc<Shared>,
    helper: Lock<Option<JoinHandle<()>>>,
    card: Vec<u8>,
    provider: Provider,
    /// The longest payload of one record.
    pub(crate) payload: usize,
    pub(crate) eager_messages: usize,
    pub(crate) rdma_threshold: usize,
}

/// What the program's threads and the progress thread share.
pub(crate) struct Shared {
    engine: Lock<Engine>,
    // These change only under the lock, and are read without it.
    activity: AtomicU64,
    failed: AtomicBool,
    /// When the program last polled, and when it also sent all packs.
    pub polled: Stamp,
    pub flushed: Stamp,
    pub sleepers: AtomicUsize,

    sleepers_bell: Bell,
    pub helper_bell: Bell,
    pub stop: AtomicBool,
    on_activity: Box<dyn Fn() + Send + Sync>,
}

fn count(counter: &AtomicU64) {
    counter.store(counter.load(Relaxed) + 1, Release);
}

impl Shared {
    #[inline(always)]
    pub fn lock(&self) -> Locked<'_> {
        let engine = self.engine.lock();
        Locked {
            engine: ManuallyDrop::new(engine),
            shared: self,
        }
    }

    /// Unlocks, and wakes whoever needs to know what the lock's holder did.
    #[inline(never)]
    fn announce(&self, mut engine: Guard<Engine>) {
        let news = std::mem::take(&mut engine.news);
        if news {
            self.failed.store(!engine.failures.is_empty(), Relaxed);
            count(&self.activity);
        }
        let wake_sleepers = news && self.sleepers.load(Relaxed) > 0;
        if wake_sleepers | engine.helper_parked {
            self.ring_bells(engine, wake_sleepers);
        } else {
            drop(engine);
        }
        if news {
            (self.on_activity)();
        }
    }

    #[cold]
    fn ring_bells(&self, mut engine: Guard<Engine>, wake_sleepers: bool) {
        let wake_helper = engine.helper_parked && engine.needs_ticks();
        engine.helper_parked &= !wake_helper;
        drop(engine);
        if wake_sleepers {
            self.sleepers_bell.ring();
        }
        if wake_helper {
            self.helper_bell.ring();
        }
    }
}

pub(crate) struct Locked<'a> {
    engine: ManuallyDrop<Guard<'a, Engine>>,
    shared: &'a Shared,
}

impl Locked<'_> {
    /// Whether other threads want the engine too.
    #[inline(always)]
    pub fn is_contested(&self) -> bool {
        self.engine.is_contested()
    }
}

impl Deref for Locked<'_> {
    type Target = Engine;

    #[inline(always)]
    fn deref(&self) -> &Engine {
        &self.engine
    }
}

impl DerefMut for Locked<'_> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Engine {
        &mut self.engine
    }
}

impl Drop for Locked<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: The field is not used again.
        let engine = unsafe { ManuallyDrop::take(&mut self.engine) };
        if engine.news | engine.helper_parked {
            self.shared.announce(engine);
        }
    }
}

impl Network {
    /// Loads libfabric and opens an endpoint. No peer is contacted, and no memory is exposed.
    ///
    /// # Safety
    /// The regions stay mapped, as they are described, until the network is closed or dropped.
    /// Peers may then access them at any time.
    pub unsafe fn open(config: Config) -> Result<Self> {
        let Config {
            pe,
            pes,
            secret,
            regions,
            options,
            on_activity,
        } = config;
        if pe >= pes || u32::try_from(pes).is_err() {
            return Err(Error::Invalid(format!(
                "there is no PE {pe} in a job of {pes}"
            )));
        }
        let sensible = Duration::from_micros(10)..Duration::from_secs(1 << 20);
        if !sensible.contains(&options.tick) || !sensible.contains(&options.beat()) {
            return Err(Error::Invalid(
                "the network's tick or silence limit is out of range".into(),
            ));
        }
        // RDMA may tear a word, and a put of one must land whole.
        let rdma_threshold = if options.rdma {
            options.rdma_threshold.max(16)
        } else {
            usize::MAX
        };
        let memory = Memory::new(regions)?;
        let mut engine = without_signals(|| Engine::new(pe, pes, secret, memory, options))?;
        let address = engine.endpoint.address()?;
        Ok(Self {
            helper: Lock::new(None),
            card: engine.terms().card(pe, engine.nonce, &address),
            provider: engine.endpoint.provider.clone(),
            payload: engine.limits.payload(),
            eager_messages: (engine.limits.letter_window / engine.limits.packet.min(32 << 10) / 2)
                .clamp(1, crate::messages::EAGER_MESSAGES),
            rdma_threshold,
            shared: Arc::new(Shared {
                engine: Lock::new(engine),
                activity: AtomicU64::new(0),
                failed: AtomicBool::new(false),
                polled: Stamp::new(),
                flushed: Stamp::new(),
                sleepers: AtomicUsize::new(0),
                sleepers_bell: Bell::new()?,
                helper_bell: Bell::new()?,
                stop: AtomicBool::new(false),
                on_activity,
            }),
        })
    }

    /// What the other PEs need to reach this one: 41 bytes on IPv4, and at most 281. It is no
    /// secret.
    pub fn card(&self) -> &[u8] {
        &self.card
    }

    pub fn provider(&self) -> &Provider {
        &self.provider
    }

    /// Takes the cards of all PEs in order, this one's included, and starts to serve requests.
    /// Handlers must be registered, and the heap's length set, before a peer relies on them.
    ///
    /// An empty card stands for an absent PE, which is [abandoned](Self::abandon).
    pub fn connect(&self, cards: &[impl AsRef<[u8]>]) -> Result<()> {
        let mut engine = self.lock();
        if engine.phase != Phase::Opened || cards.len() != engine.peers.len() {
            return Err(Error::Invalid(
                "the network connects once, with a card for each PE".into(),
            ));
        }
        for (pe, card) in cards.iter().enumerate() {
            if card.as_ref().is_empty() {
                engine.abandon(pe);
                continue;
            }
            engine
                .admit(pe, card.as_ref())
                .inspect_err(|_| engine.shut())?;
        }
        engine.phase = Phase::Connected;
        drop(engine);
        let shared = self.shared.clone();
        let thread = std::thread::Builder::new().name("farside/net".into());
        let thread = without_signals(|| thread.spawn(move || helper::run(&shared)))
            .map_err(|error| Error::system("starting the progress thread", error))?;
        *self.helper.lock() = Some(thread);
        Ok(())
    }

    /// Says how much of the heap is in use. Accesses past that are refused.
    ///
    /// All PEs make the same calls. Grow before the barrier after which peers may use the new
    /// memory, and shrink after the barrier before which they finished with the old.
    ///
    /// Returns the offset from which the heap's pages may be given back to the system. If
    /// [`pins_memory`](Self::pins_memory), no earlier page may be, and the way to do it is
    /// `madvise`, which unlike `fallocate` the provider's registration cache notices.
    pub fn set_heap_len(&self, len: usize) -> Result<usize> {
        self.lock().set_heap_len(len)
    }

    /// Whether the network card keeps hold of the physical pages that it has accessed.
    pub fn pins_memory(&self) -> bool {
        self.lock().endpoint.traits.pins
    }

    /// Sends all packs, and handles what has arrived. Call it on each turn of the wait loop,
    /// and in every routine that tests for something.
    #[inline]
    pub fn progress(&self) -> Activity {
        let mut engine = self.lock();
        self.shared.flushed.hold();
        engine.hold_packs |= engine.send_all_requests();
        self.shared.flushed.set(self.poll(&mut engine));
        drop(engine);
        Activity(self.shared.activity.load(Acquire))
    }

    /// Polls on behalf of the program, and returns about the time.
    #[inline(always)]
    pub(crate) fn poll(&self, engine: &mut Engine) -> u64 {
        let before = self.shared.polled.get();
        self.shared.polled.hold();
        engine.poll();
        // The program may be waiting for the news, so the last idle poll's time will do.
        let was_idle = std::mem::replace(&mut engine.was_idle, !engine.news);
        let now = if engine.news && was_idle {
            before
        } else {
            clock()
        };
        self.shared.polled.set(now);
        now
    }

    /// Sends all packs, and polls up to `limit` times. The clock is read first, since the program
    /// is waiting for the news.
    #[inline(always)]
    pub(crate) fn await_news(&self, engine: &mut Engine, limit: u32) {
        let stamps = [&self.shared.polled, &self.shared.flushed];
        stamps.iter().for_each(|stamp| stamp.hold());
        engine.hold_packs |= engine.send_all_requests();
        let start = clock();
        engine.poll_until_news(limit);
        // Serving a peer's RDMA over TCP takes long, and brings no news.
        let now = if engine.news { start } else { clock() };
        stamps.iter().for_each(|stamp| stamp.set(now));
    }

    /// Runs `work`, which may spend long in the provider, without the progress thread taking
    /// that for the program's absence. The caller holds the lock.
    pub(crate) fn attending<T>(&self, work: impl FnOnce() -> T) -> T {
        self.shared.polled.hold();
        let result = work();
        self.shared.polled.set(clock());
        result
    }

    /// Sends all packs now.
    pub fn flush(&self) {
        self.lock().send_all_requests();
    }

    /// Sleeps until there may be something new, for at most `limit`. It returns at once if
    /// anything has happened since `seen`, and may return early for no reason. Returns whether the
    /// provider has work, which is the only sign of serving a peer's RDMA over TCP.
    pub fn sleep(&self, seen: Activity, mut limit: Duration) -> bool {
        let shared = &*self.shared;
        let mut engine = self.lock();
        if engine.send_all_requests() || Activity(shared.activity.load(Relaxed)) != seen {
            return false;
        }
        let mut fd = None;
        if engine.is_running() {
            if !engine.endpoint.may_sleep() {
                return true;
            }
            fd = engine.endpoint.wait_fd();
            if engine.needs_polling() {
                limit = limit.min(engine.options.tick / 4);
            }
        }
        // While another thread sleeps, the ringing may be meant for that one.
        if shared.sleepers.fetch_add(1, Relaxed) == 0 {
            shared.sleepers_bell.silence();
        }
        drop(engine);
        let waking = shared.sleepers_bell.sleep(fd, limit);
        let mut engine = self.lock();
        // Serving a peer's RDMA over TCP completes nothing here, but deserves a spinning loop.
        if waking.readable {
            count(&shared.activity);
        }
        shared.sleepers.fetch_sub(1, Relaxed);
        shared.polled.set(clock());
        if std::mem::take(&mut engine.helper_parked) {
            drop(engine);
            shared.helper_bell.ring();
        }
        waking.readable
    }

    /// Ends the [`sleep`](Self::sleep) of this PE's threads.
    pub fn wake(&self) {
        let _engine = self.lock();
        count(&self.shared.activity);
        if self.shared.sleepers.load(Relaxed) > 0 {
            self.shared.sleepers_bell.ring();
        }
    }

    /// Gives up on a PE that has been declared dead. Any thread may call it, at any time.
    ///
    /// Its packets are dropped from now on. Calls that name it fail with [`Cause::Abandoned`],
    /// those that wait for it included. Fences, quiets, [`close`](Self::close) and
    /// [`failure`](Self::failure) leave it out.
    pub fn abandon(&self, pe: usize) {
        self.lock().abandon(pe);
        // The provider's descriptor may have changed.
        self.shared.helper_bell.ring();
    }

    /// Takes in a new incarnation of an abandoned PE, which has [connected](Self::connect) or will.
    /// Nothing that the old one sent or was sent reaches either side. What the new one sent too
    /// early arrives after all.
    ///
    /// Calls that name the PE must not span both its abandonment and this call, unless they are
    /// waiting. Those fail with [`Cause::Abandoned`].
    pub fn readmit(&self, pe: usize, card: &[u8]) -> Result<()> {
        self.lock().readmit(pe, card)
    }

    /// The first failure of the endpoint, or of a peer that is not abandoned. It costs one load
    /// while there is none.
    #[inline]
    pub fn failure(&self) -> Option<Error> {
        if !self.shared.failed.load(Relaxed) {
            return None;
        }
        self.first_failure()
    }

    #[cold]
    fn first_failure(&self) -> Option<Error> {
        self.lock().failures.first().cloned()
    }

    /// Completes all operations, parts from every peer in contact, and frees the endpoint and
    /// the progress thread. All PEs call it, after a barrier. It frees them even if it fails.
    ///
    /// Dropping the network instead is abrupt: peers that still need it will report a failure.
    pub fn close(&self, wait: &dyn Wait) -> Result<()> {
        let parted = self.quiet(wait).and_then(|()| self.part(wait));
        self.shut();
        parted
    }

    fn part(&self, wait: &dyn Wait) -> Result<()> {
        let mut engine = self.lock();
        engine.check_endpoint()?;
        engine.start_closing();
        while let Some(pe) = engine.lingering_peer() {
            engine.check_endpoint()?;
            drop(engine);
            wait.wait(pe, &mut || {
                let engine = self.lock();
                !engine.is_running() || engine.lingering_peer() != Some(pe)
            })?;
            engine = self.lock();
        }
        engine.failures.first().cloned().map_or(Ok(()), Err)
    }

    /// Frees the endpoint, the buffers and the progress thread at once, with no goodbye. On return
    /// no peer can reach this PE's memory. Calls on other threads, and later ones, fail.
    pub fn shut(&self) {
        self.shared.stop.store(true, Release);
        self.shared.helper_bell.ring();
        let helper = self.helper.lock().take();
        if let Some(helper) = helper
            && helper.thread().id() != std::thread::current().id()
        {
            // A panic on that thread has been reported already.
            let _ = helper.join();
        }
        self.lock().shut();
        // After a crash the network itself is kept, for the threads that are still in it.
        self.shared.sleepers_bell.close();
        self.shared.helper_bell.close();
    }

    #[inline(always)]
    pub(crate) fn lock(&self) -> Locked<'_> {
        self.shared.lock()
    }
}

impl Drop for Network {
    fn drop(&mut self) {
        self.shut();
    }
}
