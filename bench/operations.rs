//! The Rust twin of `shmem_bench.c`, for two PEs: the same loops under the same names.
//!
//! Prints "NAME NANOSECONDS" per operation: the median of five batches of at least 20 ms.

#![forbid(unsafe_code)]

use farside::{Cmp, Lock, Result, Strides, Sym, SymVar, World, op::Sum};
use std::hint::black_box;
use std::time::{Duration, Instant};

const WORDS: usize = 1 << 21;
const SLOTS: usize = 512;
const BATCH: Duration = Duration::from_millis(20);

struct Bench {
    world: World,
    me: usize,
    other: usize,
    src: Sym<usize>,
    dst: Sym<usize>,
    flag: SymVar<usize>,
    lock: Lock,
    local: Vec<usize>,
}

fn pattern(pe: usize, index: usize) -> usize {
    pe * WORDS + index + 1
}

impl Bench {
    /// PE 0 drives its neighbour, which waits in the closing barrier.
    #[inline(always)]
    fn one_sided(&self, n: usize, step: impl FnMut(usize) -> Result<()>) -> Result<()> {
        (0..if self.me == 0 { n } else { 0 }).try_for_each(step)
    }

    fn broadcast(&self, n: usize, words: usize) -> Result<()> {
        // An active set's broadcast leaves the root's destination alone, as this does in place.
        let array = &self.dst[..words];
        (0..n).try_for_each(|i| {
            array[0].store(pattern(self.me, i));
            self.world.broadcast(array, array, 0)?;
            assert!(array[0].load() == pattern(0, i));
            self.world.sync()
        })
    }

    fn reduce(&self, n: usize, words: usize) -> Result<()> {
        (0..n).rev().try_for_each(|i| {
            let dest = &self.dst[(i & 1) * (WORDS / 2)..][..words];
            self.src[0].store(pattern(self.me, i));
            self.world.reduce(dest, &self.src[..words], Sum)?;
            assert!(dest[0].load() == pattern(0, i) + pattern(1, i));
            Ok(())
        })
    }
}

type Row = (&'static str, fn(&Bench, usize) -> Result<()>);

const ROWS: &[Row] = &[
    ("put8", |b, n| {
        let (to, pe) = (&b.dst[..SLOTS], b.other);
        b.one_sided(n, |i| to[i % SLOTS].put(i + 1, pe))
    }),
    ("put8_quiet", |b, n| {
        let (to, pe) = (&b.dst[..SLOTS], b.other);
        b.one_sided(n, |i| {
            to[i % SLOTS].put(i + 1, pe).and_then(|()| b.world.quiet())
        })
    }),
    ("get8", |b, n| {
        let (from, pe, mut sum) = (&b.src[..SLOTS], b.other, 0);
        b.one_sided(n, |i| from[i % SLOTS].get(pe).map(|value| sum += value))?;
        black_box(sum);
        Ok(())
    }),
    ("put_4k", |b, n| {
        let source = black_box(&b.local[..512]);
        b.one_sided(n, |_| {
            b.dst[..source.len()]
                .put(source, b.other)
                .and_then(|()| b.world.quiet())
        })
    }),
    ("iput_1k", |b, n| {
        let shape = Strides::elements(1024, 4, 2);
        b.one_sided(n, |_| {
            b.dst
                .put_strided(&b.local, shape, b.other)
                .and_then(|()| b.world.quiet())
        })
    }),
    ("fetch_add", |b, n| {
        b.one_sided(n, |i| {
            b.flag.fetch_add(1, b.other).map(|old| assert!(old == i))
        })
    }),
    ("compare_swap", |b, n| {
        b.one_sided(n, |i| {
            b.flag
                .compare_swap(i, i + 1, b.other)
                .map(|old| assert!(old == i))
        })
    }),
    ("ping_pong", |b, n| {
        for i in 1..=n {
            if b.me == 0 {
                b.flag.atomic_set(i, 1)?;
            }
            b.flag.wait_until(Cmp::Eq, i)?;
            if b.me == 1 {
                b.flag.atomic_set(i, 0)?;
            }
        }
        Ok(())
    }),
    ("histogram", |b, n| {
        let mut x = b.me + 1;
        (0..n).try_for_each(|_| {
            x = x
                .wrapping_mul(6364136223846793005)
                .wrapping_add(1442695040888963407);
            b.dst[(x >> 20) % WORDS].atomic_add(1, x >> 63)
        })
    }),
    ("barrier", |b, n| (0..n).try_for_each(|_| b.world.barrier())),
    ("broadcast_8", |b, n| b.broadcast(n, 1)),
    ("broadcast_1m", |b, n| b.broadcast(n, 1 << 17)),
    ("reduce_8", |b, n| b.reduce(n, 1)),
    ("reduce_8:value", |b, n| {
        (0..n).try_for_each(|i| {
            b.world
                .reduce_value(i, Sum)
                .map(|sum| assert!(sum == 2 * i))
        })
    }),
    ("reduce_1m", |b, n| b.reduce(n, 1 << 17)),
    ("alltoall_1m", |b, n| {
        let dest = |i: usize| &b.dst[(i & 1) * (WORDS / 2)..][..1 << 17];
        (0..n).try_for_each(|i| b.world.alltoall(dest(i), &b.src[..1 << 17]))
    }),
    ("lock", |b, n| {
        (0..n).try_for_each(|_| {
            let _guard = b.lock.lock()?;
            b.flag.put(b.flag.get(0)? + 1, 0)
        })
    }),
    ("malloc_free", |b, n| {
        (0..n).try_for_each(|_| b.world.alloc::<u8>(4096).map(drop))
    }),
];

fn main() -> Result<()> {
    let world = farside::init()?;
    assert_eq!(world.n_pes(), 2, "run this on two PEs");
    let me = world.my_pe();
    let local = Vec::from_iter((0..WORDS).map(|index| pattern(me, index)));
    let bench = Bench {
        me,
        other: 1 - me,
        src: world.alloc_from(&local)?,
        dst: world.alloc_from(&local)?,
        flag: world.alloc_var(0)?,
        lock: world.alloc_lock()?,
        local,
        world,
    };
    let is_wanted = |(name, _): &&Row| std::env::args().any(|wanted| wanted == *name);
    for (name, run) in ROWS.iter().filter(is_wanted) {
        let batch = |n| {
            bench.flag.store(0);
            bench.world.barrier()?;
            let start = Instant::now();
            run(&bench, n)?;
            bench.world.barrier()?;
            bench
                .world
                .broadcast_value(start.elapsed().as_secs_f64(), 0)
        };
        let mut n = 1;
        while batch(n)? < BATCH.as_secs_f64() {
            n *= 2;
        }
        let mut seconds = (0..5).map(|_| batch(n)).collect::<Result<Vec<_>>>()?;
        seconds.sort_by(f64::total_cmp);
        if me == 0 {
            println!("{name} {:.3}", seconds[2] * 1e9 / n as f64);
        }
    }
    Ok(())
}
