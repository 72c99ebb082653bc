//! `oshrun --check` finds every labelled fault, and nothing in correct programs.

#[path = "races/clean.rs"]
mod clean;
#[path = "races/corpus.rs"]
mod corpus;
#[path = "races/label.rs"]
mod label;
#[path = "races/report.rs"]
mod report;
