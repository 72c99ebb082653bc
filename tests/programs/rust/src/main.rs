#![forbid(unsafe_code)]

fn main() -> farside::Result<()> {
    let world = farside::init()?;
    let total = world.alloc_var(0)?;
    total.atomic_add(world.my_pe() + 1, 0)?;
    world.barrier()?;
    if world.my_pe() == 0 {
        println!("sum {}", total.load());
    }
    Ok(())
}
