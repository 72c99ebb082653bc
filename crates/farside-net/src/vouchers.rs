//! Long data that an active message announces, and that its receiver fetches when and where it likes.

use crate::memory::copy;
use crate::request::Urgency;
use crate::{Error, Network, Result, Sending, Wait};
use farside_proto::wire::{Key, Request};

/// The offer's token and key.
const VOUCHER_LEN: usize = 4 + Key::LEN;

impl Network {
    /// Sends an active message at once, whose payload is `head` and then a voucher for `bytes`.
    /// The result is finished once `pe` has [redeemed](Self::redeem) that, or has been abandoned.
    ///
    /// # Safety
    /// `bytes` stays readable and unchanged until the result is finished or dropped.
    pub unsafe fn send_voucher(
        &self,
        pe: usize,
        handler: u8,
        head: &[u8],
        bytes: *const [u8],
        wait: &dyn Wait,
    ) -> Result<Sending<'_>> {
        let mut engine = self.lock();
        engine.check(pe)?;
        // SAFETY: Passed on from the caller.
        let (token, key) = unsafe { self.make_offer(&mut engine, pe, bytes) };
        drop(engine);
        let payload = [head, &token.to_le_bytes(), &Key::encode(key)].concat();
        let sent = self.send_active_now(pe, handler, &[&payload], wait);
        sent.inspect_err(|_| _ = self.lock().offers.remove(&token))?;
        Ok(Sending::of_offer(self, pe, token))
    }

    /// Fetches all the bytes that `pe` has sent this voucher for. The wait is not interrupted.
    ///
    /// # Safety
    /// `target` is writable, and as long as the bytes. See also [errors](crate#errors).
    pub unsafe fn redeem(
        &self,
        pe: usize,
        voucher: &[u8],
        target: *mut [u8],
        wait: &dyn Wait,
    ) -> Result<()> {
        let Ok([a, b, c, d, key @ ..]) = <[u8; VOUCHER_LEN]>::try_from(voucher) else {
            return Err(Error::Invalid("that is no voucher".into()));
        };
        let token = u32::from_le_bytes([a, b, c, d]);
        // SAFETY: Passed on from the caller.
        unsafe { self.fetch_offer(pe, token, Key::decode(key), target, wait) }
    }

    /// Like [`send_active`](Self::send_active) and a flush, for a payload in `parts` that have at
    /// most [`max_active_len`](Self::max_active_len) bytes in all.
    #[inline]
    pub fn send_active_now(
        &self,
        pe: usize,
        handler: u8,
        parts: &[&[u8]],
        wait: &dyn Wait,
    ) -> Result<()> {
        let (len, room) = (parts.iter().map(|part| part.len()).sum(), self.payload);
        if len > room {
            return Err(Error::TooLong { len, room });
        }
        let request = Request::Active {
            handler,
            len: len as u16,
        };
        let fill = |_: &mut _, mut to: *mut u8| {
            for part in parts {
                // SAFETY: The pack has room for all the parts.
                unsafe { copy(to, part.as_ptr(), part.len()) };
                to = to.wrapping_add(part.len());
            }
        };
        self.request(pe, request, Urgency::Now, wait, |_| Ok(()), fill)
    }
}
