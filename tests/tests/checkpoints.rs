//! Checkpoints: in memory, through crashes, and on disk.

mod checkpoints {
    mod crashes;
    mod disk;
    mod memory;
    mod support;
}
