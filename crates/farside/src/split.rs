//! Splitting a team by grid or by color, and making one without its parent.

use crate::boundary::Call;
use crate::context::narrow;
use crate::error::Result;
use crate::group::core_color;
use crate::team::Team;
use farside_core::{Handle, INVALID};

fn joined(handle: Handle) -> Option<Team> {
    (handle != INVALID).then(|| Team::from_handle(handle))
}

/// # More ways to make teams
impl Team {
    /// **Collective.** Lays the members out in a grid, with the first axis changing fastest, and
    /// gives this PE's line along each axis. Members past a full grid get `None`.
    ///
    /// ```
    /// # let world = farside::init()?;
    /// if let Some(axes) = world.split_axial(&[2, 3, 2])? {
    ///     assert_eq!(axes[1].my_pe(), world.my_pe() / 2 % 3);
    /// }
    /// # farside::Result::Ok(())
    /// ```
    #[track_caller]
    pub fn split_axial(&self, ranges: &[usize]) -> Result<Option<Vec<Team>>> {
        self.split_grid(Call::to("split_axial"), ranges)
    }

    /// **Collective.** Like [`split_axial`](Self::split_axial), with as many planes of `width` by
    /// `height` as the members fill.
    #[track_caller]
    pub fn split_3d(&self, width: usize, height: usize) -> Result<[Team; 3]> {
        let axes = self.split_grid(Call::to("split_3d"), &[width, height, usize::MAX])?;
        let axes = axes.and_then(|axes| axes.try_into().ok());
        Ok(axes.expect("the grid has three axes, and room for every member"))
    }

    fn split_grid(&self, call: Call, ranges: &[usize]) -> Result<Option<Vec<Team>>> {
        let ranges = Vec::from_iter(ranges.iter().copied().map(narrow));
        match self.collective(call, |runtime, team| {
            runtime.split_axial(team, &ranges, |_| 0)
        })? {
            Some(axes) => Ok(axes.into_iter().map(joined).collect()),
            None => call.invalid("a grid needs at least one axis, and no range of 0"),
        }
    }

    /// **Collective.** Gives the members of each color a team, and none for `None`. It is ordered
    /// by `key`, and then as this team is.
    #[track_caller]
    pub fn split_by_color(&self, color: Option<usize>, key: i32) -> Result<Option<Team>> {
        let call = Call::to("split_by_color");
        let color = core_color(call, color)?;
        self.collective(call, |runtime, team| {
            runtime.split_color(team, color, key, 0)
        })
        .map(joined)
    }

    /// Like [`split_strided`](Self::split_strided), but **collective** over the new team alone. Any
    /// other member that calls gets `None` at once.
    #[track_caller]
    pub fn create_strided(&self, start: usize, stride: isize, size: usize) -> Result<Option<Team>> {
        let call = Call::to("create_strided");
        let triplet = [
            narrow(start),
            stride.try_into().unwrap_or(i32::MAX),
            narrow(size),
        ];
        match self.collective(call, |runtime, team| runtime.create_strided(team, triplet))? {
            Some(handle) => Ok(joined(handle)),
            None => call.invalid(format!(
                "{size} PEs from {start} at a stride of {stride} do not fit a team of {}",
                self.n_pes()
            )),
        }
    }
}
