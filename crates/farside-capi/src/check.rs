//! What the race checker needs from the C side.

use farside_core::{ListStandIns, offer_stand_ins};

#[unsafe(no_mangle)]
pub unsafe extern "C" fn farside_offer_stand_ins(list: ListStandIns) {
    // SAFETY: `c/check` gives each stand-in its routine's signature.
    unsafe { offer_stand_ins(list) }
}
