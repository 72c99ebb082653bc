//! Splitting a team along the axes of a grid.

use crate::error::Result;
use crate::handles::Handle;
use crate::runtime::Runtime;
use crate::team::Team;
use farside_proto::members::Members;

/// As many teams as one round of a split builds.
const AXES_A_ROUND: usize = 4;

/// The lines through `number` in a grid that `roll` fills, first axis first. PEs past a full grid
/// are in none, and the lines of one that is not full are short.
fn lines(roll: &Members, number: u32, ranges: &[i32]) -> Vec<Option<Members>> {
    let (size, number) = (i64::from(roll.size()), i64::from(number));
    let widen = |cells: i64, &range: &i32| (cells * i64::from(range)).min(size);
    let cells = ranges.iter().fold(1, widen);
    let mut step = 1;
    let line = |range: &i32| {
        let first = number - number / step % i64::from(*range) * step;
        let len = ((cells - first + step - 1) / step).min((*range).into());
        let line = roll.select(first, step, len).filter(|_| number < cells);
        step = widen(step, range);
        line
    };
    ranges.iter().map(line).collect()
}

impl Runtime {
    /// Collective over `parent`. Gives this PE's team along each axis of a grid, whose label is
    /// `label` of the axis, or `None` unless there are ranges and all are positive.
    pub fn split_axial(
        &self,
        parent: &Team,
        ranges: &[i32],
        label: impl Fn(usize) -> u32,
    ) -> Result<Option<Vec<Handle>>> {
        if ranges.is_empty() || ranges.iter().any(|&range| range < 1) {
            return Ok(None);
        }
        let lines = lines(parent.roll(), parent.my_pe(), ranges).into_iter();
        let mut wanted = lines.enumerate().map(|(axis, line)| (line, label(axis)));
        let mut teams = Vec::new();
        while teams.len() < ranges.len() {
            let round = std::array::from_fn(|_| wanted.next().unwrap_or_default());
            teams.extend(self.split::<AXES_A_ROUND>(parent, round)?);
        }
        teams.truncate(ranges.len());
        Ok(Some(teams))
    }
}
