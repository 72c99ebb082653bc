//! Times the transport between two processes on loopback, each bound to one core.
//!
//!     cargo run --release -p farside-net --example pair [NAME...]
//!
//! Prints nanoseconds for each operation: the median of five batches of at least 20 ms.

#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../tests/transport/pe.rs"]
mod pe;

use farside_net::{Atomic, Result, Strided, Width::Eight};
use pe::{Mapping, Pe, heap, loopback};
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};
use std::process::{Command, Stdio};
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::time::Instant;

const TABLE: usize = 16 << 20;
const FLAG: usize = TABLE;
const LOCK: usize = TABLE + 64;
const CHILD: &str = "FARSIDE_PAIR_CHILD";
const ONE_SIDED: [&str; 8] = [
    "put8",
    "put8_quiet",
    "get8",
    "put_4k",
    "put_8m",
    "get_8m",
    "iput_1k",
    "fetch_add",
];
const TWO_SIDED: [&str; 7] = [
    "ping_pong",
    "put_then_flag",
    "histogram",
    "gather",
    "barrier",
    "exchange_512k",
    "lock",
];

/// What PE 0 does to PE 1.
fn one_sided(pe: &Pe, name: &str, private: &Mapping, count: u64) -> Result<()> {
    let net = &pe.net;
    let slot = |i: u64| heap(i as usize % 512 * 8);
    let source = |len| pe.heap.bytes(2 * TABLE, len);
    let shape = Strided {
        len: 8,
        count: 1024,
        local_stride: 16,
        remote_stride: 32,
    };
    if name == "put8" {
        return (0..count).try_for_each(|i| pe.put(1, slot(i), &i.to_le_bytes()));
    }
    for i in 0..count {
        // SAFETY: The buffers outlive the network.
        unsafe {
            match name {
                "put8_quiet" => pe.put(1, slot(i), &i.to_le_bytes())?,
                "get8" => _ = pe.get_word(1, slot(i))?,
                "put_4k" => net.put(1, heap(0), source(4 << 10), pe)?,
                "put_8m" => net.put(1, heap(0), source(8 << 20), pe)?,
                "get_8m" => net.get(1, heap(0), private.bytes(0, 8 << 20), pe)?,
                "iput_1k" => net.put_strided(1, heap(0), source(0).cast(), shape, pe)?,
                _ => assert_eq!(
                    net.fetch_atomic(1, heap(FLAG), Eight, Atomic::Add(1), pe)?,
                    i
                ),
            }
        }
        net.quiet(pe)?;
    }
    Ok(())
}

/// Random words of a table on both PEs, half of them local.
fn scattered(
    pe: &Pe,
    count: u64,
    mut visit: impl FnMut(usize, usize, usize) -> Result<()>,
) -> Result<()> {
    let mut x = pe.me as u64 + 1;
    (0..count as usize).try_for_each(|i| {
        x = x
            .wrapping_mul(6364136223846793005)
            .wrapping_add(1442695040888963407);
        visit(
            i * 8 % TABLE,
            (x >> 63) as usize,
            (x >> 20) as usize * 8 % TABLE,
        )
    })
}

fn two_sided(pe: &Pe, name: &str, private: &Mapping, count: u64) -> Result<()> {
    let (net, other) = (&pe.net, 1 - pe.me);
    match name {
        "ping_pong" | "put_then_flag" => {
            let with_data = name == "put_then_flag";
            for (i, sender) in (1..=count).flat_map(|i| [(i, 0), (i, 1)]) {
                if sender != pe.me {
                    pe.until(|| pe.word(FLAG).load(Acquire) == i);
                    assert!(!with_data || pe.word(0).load(Relaxed) == i);
                    continue;
                }
                if with_data {
                    pe.put(other, heap(0), &i.to_le_bytes())?;
                    net.fence(pe)?;
                }
                net.atomic(other, heap(FLAG), Eight, Atomic::Swap(i), pe)?;
            }
        }
        "histogram" => scattered(pe, count, |_, owner, offset| {
            if owner == pe.me {
                pe.word(offset).fetch_add(1, Relaxed);
                return Ok(());
            }
            net.atomic(owner, heap(offset), Eight, Atomic::Add(1), pe)
        })?,
        // SAFETY: The buffer outlives the network.
        "gather" => scattered(pe, count, |place, owner, offset| unsafe {
            let target = private.bytes(place, 8);
            if owner == pe.me {
                target.cast::<u64>().write(pe.word(offset).load(Relaxed));
                return Ok(());
            }
            net.get_nbi(owner, heap(offset), target, pe)
        })?,
        "barrier" => (0..count).for_each(|_| pe.barrier()),
        // SAFETY: The buffers outlive the network.
        "exchange_512k" => (0..count).try_for_each(|i| unsafe {
            let sending = net.start_send(other, 0, i, pe.heap.bytes(0, 512 << 10), pe)?;
            net.receive_into(other, 0, i, private.bytes(0, 512 << 10), pe)?;
            sending.finish(pe)
        })?,
        _ => (0..count).try_for_each(|_| locked_increment(pe))?,
    }
    Ok(())
}

fn locked_increment(pe: &Pe) -> Result<()> {
    if pe.me == 1 {
        pe.net.acquire(0, heap(LOCK), pe)?;
        pe.put(
            0,
            heap(FLAG),
            &(pe.get_word(0, heap(FLAG))? + 1).to_le_bytes(),
        )?;
        return pe.net.release(0, heap(LOCK), pe);
    }
    let ticket = pe.word(LOCK).fetch_add(1 << 32, Acquire) >> 32;
    pe.until(|| pe.word(LOCK).load(Acquire) as u32 == ticket as u32);
    pe.word(FLAG).fetch_add(1, Relaxed);
    pe.word(LOCK)
        .fetch_add(1, std::sync::atomic::Ordering::Release);
    Ok(())
}

/// Returns PE 0's time on both PEs.
fn batch(pe: &Pe, name: &str, private: &Mapping, count: u64) -> Result<u64> {
    pe.word(FLAG).store(0, Relaxed);
    pe.barrier();
    let start = Instant::now();
    if TWO_SIDED.contains(&name) {
        two_sided(pe, name, private, count)?;
    } else if pe.me == 0 {
        one_sided(pe, name, private, count)?;
    }
    pe.barrier();
    let time = LOCK + 8;
    pe.word(time)
        .store(start.elapsed().as_nanos() as u64, Relaxed);
    pe.barrier();
    let nanos = if pe.me == 0 {
        pe.word(time).load(Relaxed)
    } else {
        pe.get_word(0, heap(time))?
    };
    pe.barrier();
    Ok(nanos)
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let wanted: Vec<_> = std::env::args().skip(1).collect();
    let all = || ONE_SIDED.into_iter().chain(TWO_SIDED);
    if let Some(unknown) = wanted
        .iter()
        .find(|name| !all().any(|known| known == *name))
    {
        return Err(format!("there is no benchmark named {unknown}").into());
    }
    let me = usize::from(std::env::var_os(CHILD).is_some());
    let mut command = Command::new(std::env::current_exe()?);
    command
        .args(&wanted)
        .env(CHILD, "1")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped());
    let mut child = (me == 0).then(|| command.spawn()).transpose()?;

    let (allowed, mut own) = (sched_getaffinity(None)?, CpuSet::new());
    let core = (0..CpuSet::MAX_CPU)
        .filter(|&core| allowed.is_set(core))
        .nth(me);
    own.set(core.ok_or("two cores are needed")?);
    sched_setaffinity(None, &own)?;

    let private = Mapping::new(TABLE);
    let mut pe = Pe::open(me, 2, &loopback());
    pe.spins = 10_000;
    for bytes in [pe.heap.bytes(0, 3 * TABLE), private.bytes(0, TABLE)] {
        // SAFETY: No peer is connected yet.
        unsafe { (*bytes).fill(0) };
    }
    match &mut child {
        Some(child) => pe.connect_through(
            child.stdout.as_mut().unwrap(),
            child.stdin.as_mut().unwrap(),
        ),
        None => pe.connect_through(std::io::stdin(), std::io::stdout()),
    }
    for name in all().filter(|name| wanted.is_empty() || wanted.iter().any(|w| w == name)) {
        let mut count = 4;
        batch(&pe, name, &private, count)?;
        while batch(&pe, name, &private, count)? < 20_000_000 {
            count *= 2;
        }
        let mut times = (0..5)
            .map(|_| batch(&pe, name, &private, count))
            .collect::<Result<Vec<_>>>()?;
        times.sort_unstable();
        if me == 0 {
            println!("{name} {:.1}", times[2] as f64 / count as f64);
        }
    }
    pe.net.close(&pe)?;
    child.map(|mut child| child.wait()).transpose()?;
    Ok(())
}
