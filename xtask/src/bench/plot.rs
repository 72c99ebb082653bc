//! Times against sizes, on logarithmic axes, as a small SVG file.

use std::fmt::{self, Display, Formatter};

const COLUMNS: usize = 3;
const CELL: (f64, f64) = (300.0, 250.0);
/// The corner of a panel's frame within its cell, and the frame's size.
const CORNER: (f64, f64) = (52.0, 28.0);
const FRAME: (f64, f64) = (228.0, 195.0);
/// These differ for colour-blind readers too.
const COLOURS: [&str; 3] = ["#0072b2", "#e69f00", "#009e73"];

pub struct Plot<'a> {
    pub title: String,
    /// Of each panel's lines. The first is drawn bold, and on top.
    pub names: Vec<&'a str>,
    pub panels: Vec<Panel<'a>>,
}

pub struct Panel<'a> {
    pub title: &'a str,
    /// Bytes and nanoseconds.
    pub lines: Vec<Vec<(u64, f64)>>,
}

/// The least and the greatest, of which the second is the greater even if there is one value.
fn extent(values: impl Iterator<Item = f64> + Clone) -> (i32, i32) {
    let least = values.clone().reduce(f64::min).unwrap_or(0.0).floor() as i32;
    let most = values.reduce(f64::max).unwrap_or(0.0).ceil() as i32;
    (least, most.max(least + 1))
}

/// `base` to the `power`, in the unit that makes it smallest. Each unit is `step` powers.
fn label(base: u64, power: i32, step: i32, units: &[&str]) -> String {
    let unit = (power / step).clamp(0, units.len() as i32 - 1);
    let number = (base as f64).powi(power - unit * step);
    format!("{number} {}", units[unit as usize])
}

fn stroke(index: usize) -> String {
    let width = if index == 0 { 2.5 } else { 1.5 };
    let colour = COLOURS[index % COLOURS.len()];
    format!(r#"fill="none" stroke="{colour}" stroke-width="{width}""#)
}

impl Display for Plot<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        // The legend takes the cell after the last panel.
        let cells = self.panels.len() + 1;
        let width = CELL.0 * cells.min(COLUMNS) as f64;
        let height = CELL.1 * cells.div_ceil(COLUMNS) as f64;
        writeln!(
            f,
            r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="11">"#
        )?;
        writeln!(f, "<title>{}</title>", self.title)?;
        writeln!(f, r#"<rect width="100%" height="100%" fill="white"/>"#)?;
        for cell in 0..cells {
            let x = CELL.0 * (cell % COLUMNS) as f64 + CORNER.0;
            let y = CELL.1 * (cell / COLUMNS) as f64 + CORNER.1;
            writeln!(f, r#"<g transform="translate({x} {y})">"#)?;
            match self.panels.get(cell) {
                Some(panel) => panel.fmt(f)?,
                None => self.legend(f)?,
            }
            writeln!(f, "</g>")?;
        }
        writeln!(f, "</svg>")
    }
}

impl Plot<'_> {
    fn legend(&self, f: &mut Formatter) -> fmt::Result {
        writeln!(f, r#"<text y="40">{}</text>"#, self.title)?;
        writeln!(f, r#"<text y="56">Lower is better</text>"#)?;
        for (index, name) in self.names.iter().enumerate() {
            let y = 84 + 20 * index;
            writeln!(f, r#"<path d="M0 {y}h30" {}/>"#, stroke(index))?;
            writeln!(f, r#"<text x="38" y="{}">{name}</text>"#, y + 4)?;
        }
        Ok(())
    }
}

impl Display for Panel<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let logarithms = |&(bytes, time): &(u64, f64)| ((bytes as f64).log2(), time.log10());
        let points = self.lines.iter().flatten().map(logarithms);
        let sizes = extent(points.clone().map(|point| point.0));
        let times = extent(points.map(|point| point.1));
        let share = |(least, most): (i32, i32), value: f64| {
            (value - f64::from(least)) / f64::from(most - least)
        };
        let x = |size| (FRAME.0 * share(sizes, size)).round();
        let y = |time| (FRAME.1 * (1.0 - share(times, time))).round();

        let (title, (width, height)) = (self.title, FRAME);
        writeln!(f, r#"<text y="-8" font-size="14">{title}</text>"#)?;
        for power in (sizes.0..=sizes.1).filter(|power| power % 5 == 0) {
            let (x, below) = (x(power.into()), height + 15.0);
            let text = label(2, power, 10, &["B", "KiB", "MiB", "GiB"]);
            write!(f, r##"<path d="M{x} 0v{height}" stroke="#ddd"/>"##)?;
            writeln!(
                f,
                r#"<text x="{x}" y="{below}" text-anchor="middle">{text}</text>"#
            )?;
        }
        for power in times.0..=times.1 {
            let y = y(power.into());
            let text = label(10, power, 3, &["ns", "µs", "ms", "s"]);
            write!(f, r##"<path d="M0 {y}h{width}" stroke="#ddd"/>"##)?;
            writeln!(
                f,
                r#"<text x="-5" y="{}" text-anchor="end">{text}</text>"#,
                y + 4.0
            )?;
        }
        for (index, line) in self.lines.iter().enumerate().rev() {
            let place = |(size, time)| format!("{},{}", x(size), y(time));
            let points = Vec::from_iter(line.iter().map(logarithms).map(place)).join(" ");
            writeln!(f, r#"<polyline points="{points}" {}/>"#, stroke(index))?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn points_and_labels_lie_on_logarithmic_axes() {
        let lines = vec![vec![(32, 10.0), (1 << 10, 1e3), (1 << 15, 1e4)], Vec::new()];
        let svg = Panel {
            title: "put",
            lines,
        }
        .to_string();
        assert!(svg.contains(r#"points="0,195 114,65 228,0""#), "{svg}");
        for label in [">32 B<", ">1 KiB<", ">32 KiB<", ">10 ns<", ">10 µs<"] {
            assert!(svg.contains(label), "{label} is not in {svg}");
        }
    }
}
