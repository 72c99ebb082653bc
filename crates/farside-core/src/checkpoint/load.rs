//! Finding the newest checkpoint on disk that verifies. Each PE reads its own part.

use super::{Newest, REGIONS, Session, Share};
use crate::error::{Error, Result};
use crate::lifecycle::locked;
use farside_proto::checkpoint::Id;
use farside_proto::checkpoint::format::Label;
use farside_sys::checkpoints::disk::{Fault, Folder, Part};
use std::path::Path;

impl Session<'_> {
    /// Collective. Reads the newest whole checkpoint into a slot, if there is one.
    pub(super) fn load(&mut self) -> Result<Option<Newest>> {
        self.first_whole(|session, number, part| {
            let id = Id::new(session.runtime.era(), number);
            let claimed = session.claim(session.me(), id, part.contents.bytes());
            let ((slot, bytes), _) = session.agree(claimed, |_| 0)?;
            let read = part.read(|offset, piece| {
                // SAFETY: the slot is as long as the part, and nobody else writes it.
                unsafe { (&mut *bytes)[offset..][..piece.len()].copy_from_slice(piece) }
            });
            if session.judge(number, read)?.is_none() {
                return Ok(None);
            }
            let Label { run, phase, .. } = part.contents.manifest.label;
            if run != session.kept.desk.run() {
                return Ok(Some(Newest::Inherited {
                    slot,
                    number,
                    phase,
                }));
            }
            session.kept.store.seal(slot, id);
            Ok(Some(Newest::Held(id)))
        })
    }

    /// Collective. A run that starts afresh must not push out the checkpoints of another program.
    pub(super) fn check_directory(&mut self) -> Result<()> {
        self.first_whole(|session, number, part| {
            let fit = locked(&REGIONS).plan_resume(session.runtime, &part.contents);
            let fit = fit.map_err(|misfit| session.refusal(number, &misfit));
            session.agree(fit, |_| 0).map(|_| Some(()))
        })
        .map(drop)
    }

    /// Collective. Offers `take` each checkpoint whose parts all open, until it takes one.
    fn first_whole<T>(
        &mut self,

        mut take: impl FnMut(&mut Self, u64, Part) -> Result<Option<T>>,
    ) -> Result<Option<T>> {
        let Some(directory) = self.kept.directory.clone() else {
            return Ok(None);
        };

        let mut number = u64::MAX;
        loop {
            let listed = match self.runtime.world().rank() {
                0 => newest_below(&directory, number),
                _ => Ok(0),
            };
            number = self.agree(listed, |&number| number)?.1[0];
            if number == 0 {
                return Ok(None);
            }
            let folder = Folder::new(&directory, number);
            let Some(label) = self.judge(number, folder.label())? else {
                continue;
            };
            let pes = self.runtime.n_pes();
            if label.run != self.kept.desk.run() && label.pes != pes {
                let misfit = format!("it is from {} PEs, and this job has {pes}", label.pes);
                return Error::argument(self.refusal(number, &misfit));
            }
            let Some(part) = self.judge(number, self.own_part(&folder, label))? else {
                continue;
            };
            if let Some(taken) = take(self, number, part)? {
                return Ok(Some(taken));
            }
        }
    }

    fn own_part(&self, folder: &Folder, label: Label) -> std::result::Result<Part, Fault> {
        let mut number = self.runtime.my_pe();
        loop {
            let part = folder.part(number, label)?;
            if label.run != self.kept.desk.run() || part.contents.manifest.identity == self.me() {
                return Ok(part);
            }
            // A shrink since then has lowered this PE's number.
            number += 1;
        }
    }

    /// Collective. Gives nothing, and says why, if any member has found damage.
    fn judge<T>(&self, number: u64, found: std::result::Result<T, Fault>) -> Result<Option<T>> {
        let fault = found.as_ref().err();
        let complaint = |is_damage| match fault.filter(|it| it.is_damage() == is_damage) {
            Some(fault) => Err(fault.to_string()),
            None => Ok(0),
        };
        if let Err(cause) = self.compare(complaint(false))? {
            return Error::argument(self.refusal(number, &cause));
        }
        if let Err(cause) = self.compare(complaint(true))? {
            let path = self.path_of(number);
            self.warn(&format!("skipping {path}, which is damaged: {cause}"));
            return Ok(None);
        }
        Ok(found.ok())
    }

    pub(super) fn path_of(&self, number: u64) -> String {
        let directory = self.kept.directory.as_deref().unwrap_or(Path::new(""));
        Folder::new(directory, number).path.display().to_string()
    }

    pub(super) fn refusal(&self, number: u64, cause: &str) -> String {
        let path = self.path_of(number);
        format!("{path} does not fit this run, and is left as it is: {cause}")
    }
}

/// Zero if there is none.
fn newest_below(directory: &Path, limit: u64) -> Share<u64> {
    let all = Folder::all(directory)
        .map_err(|error| format!("{} can't be read: {error}", directory.display()))?;
    let mut numbers = all.iter().map(|folder| folder.number);
    Ok(numbers.find(|&number| number < limit).unwrap_or(0))
}
