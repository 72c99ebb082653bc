//! How PEs map to the rows of the page's pictures.

/// In a larger job, neighbouring PEs share a row.
const MOST_ROWS: u32 = 1024;

#[derive(Clone, Copy)]
pub struct Rows {
    pub pes: u32,
    /// The PEs of each row but the last.
    pub each: u32,
}

impl Rows {
    pub fn new(pes: u32) -> Self {
        let each = pes.div_ceil(MOST_ROWS).max(1);
        Self { pes, each }
    }

    pub fn count(self) -> usize {
        self.pes.div_ceil(self.each) as usize
    }

    pub fn of(self, pe: u32) -> usize {
        (pe / self.each) as usize
    }

    pub fn size_of(self, row: usize) -> u32 {
        self.each.min(self.pes - row as u32 * self.each)
    }

    pub fn name(self, row: usize) -> String {
        let first = row as u32 * self.each;
        match self.size_of(row) {
            1 => format!("PE {first}"),
            size => format!("PEs {first} to {}", first + size - 1),
        }
    }
}

/// A sum for each pair of rows.
pub struct Matrix {
    rows: Rows,
    /// Row after row. Pages that stay zero take no memory.
    pub cells: Vec<u64>,
}

impl Matrix {
    pub fn new(rows: Rows) -> Self {
        let cells = vec![0; rows.count().pow(2)];
        Self { rows, cells }
    }

    pub fn add(&mut self, row: usize, column: usize, amount: u64) {
        grow(&mut self.cells[row * self.rows.count() + column], amount);
    }

    pub fn total(&self) -> u64 {
        total(self.cells.iter().copied())
    }

    pub fn column_total(&self, column: usize) -> u64 {
        total(
            self.cells[column..]
                .iter()
                .copied()
                .step_by(self.rows.count()),
        )
    }
}

pub fn grow(sum: &mut u64, amount: u64) {
    *sum = sum.saturating_add(amount);
}

pub fn total(amounts: impl IntoIterator<Item = u64>) -> u64 {
    amounts.into_iter().fold(0, u64::saturating_add)
}
