//! What the library prints at start-up.

use super::Runtime;
use crate::lifecycle::locked;
use crate::{ending, fast_path, link};
use farside_proto::size::Bytes;
use farside_sys::settings;

impl Runtime {
    pub(crate) fn introduce(&self) {
        if self.my_pe() == 0 && !self.process.is_replacement() {
            self.introduce_job();
        }
        if self.settings.debug {
            self.describe_pe();
        }
    }

    fn introduce_job(&self) {
        if self.settings.print_version || self.settings.print_info {
            let info = self.settings.print_info.then(settings::describe);
            let (version, info) = (env!("CARGO_PKG_VERSION"), info.unwrap_or_default());
            print!("Farside {version} (OpenSHMEM 1.6)\n{info}");
        }
        for (name, meant) in settings::misspelled() {
            ending::say(format_args!(
                "warning: {name} is not a setting; did you mean {meant}?"
            ));
        }
    }

    fn describe_pe(&self) {
        let globals = self.space.globals().first();
        ending::say(format_args!(
            "PE {} of {}: process {}, heap of up to {} at {:#x}, globals at {:#x?}, \
             inline operations {}, {}, {}{}",
            self.my_pe(),
            self.n_pes(),
            std::process::id(),
            Bytes(locked(&self.heap).budget.tightest().0.into()),
            self.space.heap().start,
            globals.map_or(0, |segment| segment.start),
            if fast_path::is_open() { "on" } else { "off" },
            match self.waiter.pace.crowded {
                true => "sharing a CPU",
                false => "with a CPU of its own",
            },
            self.vectors,
            link::current()
                .map(|link| link.describe())
                .unwrap_or_default(),
        ));
    }
}
