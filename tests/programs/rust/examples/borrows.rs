//! What the borrow checker must refuse. A comment gives each line's error.
#![allow(unused)]

use farside::{Lock, Result, Sym, World};

fn put_while_lent(world: &World, mut a: Sym<u8>) {
    world.lend(&mut a, |_| a[0].put(1, 0)); //~ E0502
}

fn name_kept_across_a_loan(world: &World, mut a: Sym<u8>) {
    let part = &a[1..];
    world.lend(&mut a, |_| ()); //~ E0502
    part.fill(0);
}

fn lent_twice(world: &World, mut a: Sym<u8>) {
    world.lend((&mut a, &mut a), |_| ()); //~ E0499
}

fn slice_returned(world: &World, mut a: Sym<u8>) {
    world.lend(&mut a, |slice| slice); //~ lifetime may not live long enough
}

fn slice_smuggled(world: &World, mut a: Sym<u8>) {
    let mut kept = None;
    world.lend(&mut a, |slice| kept = Some(slice)); //~ E0521
}

fn lent_while_a_thread_has_it(world: &World, mut a: Sym<u8>) {
    std::thread::scope(|threads| {
        threads.spawn(|| a[0].get(0));
        world.lend(&mut a, |_| ()); //~ E0502
    });
}

fn name_outlives_its_array(a: Sym<u8>) {
    let element = &a[0];
    drop(a); //~ E0505
    element.load();
}

fn buffer_read_in_flight(world: &World, a: Sym<u8>, mut buffer: [u8; 1]) {
    world.scope(|scope| {
        scope.get(&mut buffer, &a, 0)?;
        Ok(buffer[0]) //~ E0503
    });
}

fn buffer_dropped_in_flight(world: &World, a: Sym<u8>) {
    world.scope(|scope| {
        let buffer = vec![0];
        scope.put(&a, &buffer, 0) //~ E0597
    });
}

fn lent_in_flight(world: &World, mut a: Sym<u8>, b: Sym<u8>) {
    world.scope(|scope| {
        scope.get_into(&a, &b, 0)?;
        world.lend(&mut a, |_| ()) //~ E0502
    });
}

fn scope_escapes(world: &World) {
    world.scope(|scope| Ok(scope)); //~ lifetime may not live long enough
}

fn guard_outlives_its_lock(lock: Lock) {
    let guard = lock.lock();
    drop(lock); //~ E0505
}

struct Dangling;

impl farside::State for Dangling {
    fn parts<'a>(&'a mut self, parts: &mut farside::Parts<'a>) {
        let mut local = 0u8;
        parts.add("local", &mut local); //~ E0597
    }
}

fn main() {}
