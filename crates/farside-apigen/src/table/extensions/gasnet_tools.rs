//! `gasnet_tools.h`, whose functions are all written by hand.

use crate::model::{Extension, Section};

const FUNCTIONS: &str = "ticks_now tick_granularityus tick_overheadus gettimeofday_us nsleep \
    getenv_withdefault getenv_yesno_withdefault getenv_int_withdefault getenv_dbl_withdefault \
    setenv unsetenv verboseenv parse_int format_number gethostname cpu_count getPhysMemSz \
    set_affinity mmap maximize_rlimits reghandler flush_streams killmyprocess fatalerror \
    print_backtrace checksum count0s count0s_copy count0s_uint64_t";

pub fn extension() -> Extension {
    let names = FUNCTIONS.split(' ').map(|name| format!("gasnett_{name}"));
    Extension {
        section: Section {
            name: "gasnet_tools",
            families: Vec::new(),
        },
        symbols: names.collect(),
    }
}
