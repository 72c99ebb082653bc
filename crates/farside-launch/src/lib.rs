//! Starts and supervises the PEs of a job.
