//! What the type checker must refuse. A comment gives each line's error.
#![allow(unused)]

use farside::{Sym, SymCell, Team, World, op::Xor};

fn not_plain_data(world: &World) {
    world.alloc::<bool>(1).ok(); //~ E0277
}

fn no_reference_to_the_elements(a: &Sym<u8>) {
    let slice: &[u8] = a; //~ E0308
    let element: &u8 = &a[0]; //~ E0308
}

fn lent_without_exclusive_access(world: &World, a: Sym<u8>) {
    world.lend(&a, |_| ()); //~ E0277
}

fn lent_among_some_pes(team: &Team, mut a: Sym<u8>) {
    team.lend(&mut a, |_| ()); //~ E0599
}

fn collectives_on_two_threads(team: &Team) {
    std::thread::scope(|threads| drop(threads.spawn(|| team.barrier()))); //~ E0277
}

fn second_handle(a: &Sym<u8>) {
    Sym::clone(a); //~ E0277
}

fn name_copied_elsewhere(a: &Sym<u8>) {
    SymCell::clone(&a[0]); //~ E0277
}

fn atomic_of_the_wrong_size(a: &Sym<u8>) {
    a[0].fetch_add(1, 0); //~ E0599
}

fn operator_of_the_wrong_type(team: &Team) {
    team.reduce_value(1.0f64, Xor); //~ E0277
}

#[derive(Clone, Copy, farside::Pod, farside::Zeroable)]
#[bytemuck(crate = "farside::bytemuck")]
#[repr(C)]
struct Wide([u64; 2]);

impl farside::Atomic for Wide {} //~ E0277

fn main() {}
