//! Vertex numbers and weights.

use super::MOST_VERTICES;
use super::lines::quote;
use anyhow::{Context, Result, bail, ensure};

/// No path of such edges overflows.
const HEAVIEST: f64 = 1e300;

/// A number in digits, which leaves out `nan` and `inf`.
pub fn number(field: &str) -> Option<f64> {
    let has_digits = field.bytes().any(|byte| byte.is_ascii_digit());
    let typeset = || field.replace('\u{2212}', "-").parse().ok();
    field.parse().ok().or_else(typeset).filter(|_| has_digits)
}

/// A count, which NumPy may have saved as `3.000e+00`.
pub fn whole(what: &str, field: &str) -> Result<f64> {
    let value = number(field).filter(|value| value.floor() == *value);
    let value =
        value.with_context(|| format!("the {what} {} is not a whole number", quote(field)))?;
    ensure!(value >= 0.0, "the {what} {} is negative", quote(field));
    Ok(value)
}

pub fn vertex(field: &str) -> Result<u32> {
    let value = whole("vertex", field)?;
    ensure!(
        value < MOST_VERTICES as f64,
        "the vertex {} is too large: a graph may have {MOST_VERTICES} vertices, numbered from 0",
        quote(field)
    );
    Ok(value as u32)
}

pub fn weight(field: &str) -> Result<f64> {
    if let Some((before, after)) = field.split_once(',')
        && (1..=3).contains(&before.len())
        && !before.starts_with('0')
        && after.len() == 3
    {
        bail!(
            "the comma in the weight {} may mark decimals or thousands: use a point, or nothing",
            quote(field)
        );
    }
    let value = number(field).or_else(|| number(&field.replacen(',', ".", 1)));
    let value =
        value.with_context(|| format!("the weight {} is not a finite number", quote(field)))?;
    ensure!(value >= 0.0, "the weight {} is negative", quote(field));
    ensure!(
        value <= HEAVIEST,
        "the weight {} is above {HEAVIEST:e}",
        quote(field)
    );
    // Not -0, which would be printed.
    Ok(value.abs())
}
