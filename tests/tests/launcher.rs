//! `oshrun`, with shell commands and with OpenSHMEM programs as its PEs.

mod launcher {
    mod cleanup;
    mod command_line;
    mod ending;
    mod output;
    mod programs;
    mod signals;
    mod support;
    mod terminal;
}
