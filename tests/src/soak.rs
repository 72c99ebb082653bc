//! A long job of every kind of call, with kills. It must neither hang, nor err, nor grow.

mod growth;

use crate::usage::{self, Quantity};
use crate::{Job, Running, Signal, command, program, scratch};
use growth::Growth;
use rustix::process::{Pid, kill_process};
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::thread::sleep;
use std::time::{Duration, Instant};

/// The nodes hold PEs 0 and 1, 2 and 3, and 4.
const PES: usize = 5;
const NODES: &str = "3";
/// The other PEs and their nodes are never killed, so that whatever they leak adds up.
const MORTALS: [usize; 3] = [1, 3, 4];
const ALONE_ON_ITS_NODE: usize = 4;

/// The kernel holds each process to the first, and the soak holds the whole job to the second.
const PRIVATE_KIB: u64 = 512 << 10;
const JOB_BYTES: u64 = 1 << 30;
const DESCRIPTORS: u32 = 256;

/// This long without a checkpoint is a hang.
const PATIENCE: Duration = Duration::from_secs(90);
/// Enough for the verdict on growth, however slow the machine.
const FEWEST_ROUNDS: usize = 8;
/// More than one checkpoint's worth, so that the job is whole and safe again before the next kill.
const STEPS_PER_ROUND: u64 = 8;

/// What a PE wrote after its last checkpoint.
#[derive(Clone, Copy, Default)]
struct Description {
    process: u32,
    supervisor: u32,
    step: u64,
    allocated: u64,
}

impl Description {
    fn read(folder: &Path, pe: usize) -> Option<Self> {
        let text = fs::read_to_string(folder.join(pe.to_string())).ok()?;
        let mut words = text.split_whitespace();
        Some(Self {
            process: words.next()?.parse().ok()?,
            supervisor: words.next()?.parse().ok()?,
            step: words.next()?.parse().ok()?,
            allocated: words.next()?.parse().ok()?,
        })
    }
}

struct Soak<'a> {
    job: Running,
    folder: &'a Path,
    dice: DefaultHasher,
    /// The processes of PEs that were killed in the last round.
    dead: Vec<u32>,
    step: u64,
    kills: u64,
    lost_nodes: usize,
    peak_bytes: u64,
}

/// The harness otherwise keeps all settings from a job.
fn on_chosen_network(job: Job) -> Job {
    let choose = |job: Job, name| match std::env::var_os(name) {
        Some(value) => job.env(name, value),
        None => job,
    };
    ["FARSIDE_LIBFABRIC", "FARSIDE_PROVIDER"]
        .into_iter()
        .fold(job, choose)
}

/// Whether the network is one that loses memory with each endpoint and connection.
fn provider_leaks() -> bool {
    let info = on_chosen_network(Job::command(command("farside")).arg("info")).run();
    info.stdout.contains("libfabric 1.17\n") && info.stdout.contains("jobs use net ")
}

/// Soaks for at least `duration`, and gives a report. The `seed` chooses the kills.
///
/// # Panics
/// If the job fails, hangs or grows.
pub fn run(duration: Duration, seed: u64) -> String {
    let folder = scratch();
    let provider_leaks = provider_leaks();
    let job = on_chosen_network(program("soak/mixture.c").job(PES))
        .flags(["--virtual-nodes", NODES])
        // A busy machine must not pass for a lost node.
        .flags(["--node-timeout", "60"])
        .env("FARSIDE_SILENCE_LIMIT", "60")
        // Memory in a thread's cache would count as allocated.
        .env("GLIBC_TUNABLES", "glibc.malloc.tcache_count=0")
        .arg(folder.path())
        // A replacement's view of its neighbours' heaps counts as private memory.
        .env("SHMEM_SYMMETRIC_SIZE", "16M")
        .ulimit(&format!("-d {PRIVATE_KIB}"))
        .ulimit(&format!("-n {DESCRIPTORS}"))
        .timeout((duration + PATIENCE * 4).as_secs());
    let mut soak = Soak {
        job: job.spawn(),
        folder: folder.path(),
        dice: DefaultHasher::new(),
        dead: Vec::new(),
        step: 0,
        kills: 0,
        lost_nodes: 0,
        peak_bytes: 0,
    };
    seed.hash(&mut soak.dice);
    let (start, mut pes) = (Instant::now(), soak.await_progress());
    // A repair starts much afresh, so the last quarter of the time shows what grows without one.
    let [stormy, calm] = [(duration * 3 / 4, true), (duration, false)].map(|(end, has_kills)| {
        let mut growth = Growth::new(provider_leaks);
        while start.elapsed() < end || growth.rounds() < FEWEST_ROUNDS {
            if has_kills {
                soak.strike(&pes, growth.rounds());
            }
            pes = soak.await_progress();
            soak.measure(&pes, &mut growth);
        }
        growth
    });
    fs::write(soak.folder.join("stop"), "").expect("the folder is writable");
    let outcome = soak.job.wait();
    outcome.assert_success();
    outcome.assert(outcome.stdout.matches("passed").count() == PES, "a pass");
    let (rounds, (stormy, grew_stormy)) = (stormy.rounds(), stormy.judge());
    let (calm, grew_calm) = calm.judge();
    let report = format!(
        "{} steps in {:.0} s, with {} kills in {rounds} rounds, {} of them of a node\n\
         The whole job's memory peaked at {} MiB\n\nWith kills\n{stormy}\n\nWithout\n{calm}",
        soak.step,
        start.elapsed().as_secs_f64(),
        soak.kills,
        soak.lost_nodes,
        soak.peak_bytes >> 20,
    );
    let report = match provider_leaks {
        true => {
            report + "\n\nThe PEs were allowed what libfabric's net provider leaks in each repair"
        }
        false => report,
    };
    assert!(!grew_stormy && !grew_calm, "the job grows\n{report}");
    report
}

impl Soak<'_> {
    fn roll(&mut self, limit: u64) -> u64 {
        limit.hash(&mut self.dice);
        self.dice.finish() % limit
    }

    fn fail(&self, problem: &str) -> ! {
        let stderr = self.job.stderr();
        let lines: Vec<_> = stderr.lines().collect();
        let last = lines[lines.len().saturating_sub(30)..].join("\n");
        let (step, kills) = (self.step, self.kills);
        panic!("{problem}, after step {step} and {kills} kills. Its last words:\n{last}");
    }

    /// Waits until the dead have been replaced, and every PE has made new checkpoints since.
    fn await_progress(&mut self) -> Vec<Description> {
        let (start, mut goal) = (Instant::now(), None);
        loop {
            let read = |pe| Description::read(self.folder, pe);
            let pes: Option<Vec<_>> = (0..PES).map(read).collect();
            let is_whole =
                |pes: &Vec<Description>| pes.iter().all(|pe| !self.dead.contains(&pe.process));
            if let Some(pes) = pes.filter(is_whole) {
                self.step = pes.iter().map(|pe| pe.step).min().unwrap_or(0);
                if self.step >= *goal.get_or_insert(self.step + STEPS_PER_ROUND) {
                    return pes;
                }
            }
            if self.job.has_exited() {
                self.fail("the job ended");
            } else if start.elapsed() > PATIENCE {
                self.fail("the job hangs");
            }
            sleep(Duration::from_millis(10));
        }
    }

    fn kill(&self, process: u32) {
        let pid = Pid::from_raw(process as i32).expect("it is not 0");
        if kill_process(pid, Signal::KILL).is_err() {
            self.fail("a process ended by itself");
        }
    }

    /// Kills a node, or some PEs. Later victims die at once, or during the repair.
    fn strike(&mut self, pes: &[Description], round: usize) {
        sleep(Duration::from_micros(self.roll(100_000)));
        if round % 6 == 1 {
            self.kill(pes[ALONE_ON_ITS_NODE].supervisor);
            self.dead = vec![pes[ALONE_ON_ITS_NODE].process];
            self.lost_nodes += 1;
        } else {
            let mut victims = MORTALS.map(|pe| pes[pe].process).to_vec();
            victims.rotate_left(self.roll(3) as usize);
            victims.truncate([1, 1, 2, 3][self.roll(4) as usize]);
            let spread = [1, 5000, 500_000][self.roll(3) as usize];
            for &victim in &victims {
                self.kill(victim);
                sleep(Duration::from_micros(self.roll(spread)));
            }
            self.dead = victims;
        }
        self.kills += self.dead.len() as u64;
    }

    fn measure(&mut self, pes: &[Description], growth: &mut Growth) {
        growth.begin_round(self.kills);
        let mut elders = vec![("launcher".to_owned(), self.job.pid())];
        for (number, pe) in (0..).zip(pes).filter(|(pe, _)| !MORTALS.contains(pe)) {
            let name = format!("PE {number}");
            growth.note(&name, Quantity::Allocated, pe.allocated);
            elders.push((format!("{name}'s supervisor"), pe.supervisor));
            elders.push((name, pe.process));
        }
        for (name, process) in elders {
            for (quantity, value) in usage::of(process) {
                growth.note(&name, quantity, value);
            }
        }
        let family = usage::family(self.job.pid());
        let bytes = usage::memory_of_all(&family);
        growth.note("job", Quantity::Processes, family.len() as u64);
        self.peak_bytes = self.peak_bytes.max(bytes);
        if bytes > JOB_BYTES {
            self.fail(&format!("the job takes {} MiB", bytes >> 20));
        }
    }
}
