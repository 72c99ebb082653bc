//! Synchronization among the threads of a PE.

pub(super) fn start() {}
