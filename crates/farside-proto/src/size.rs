//! Sizes in bytes, as people write and read them.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SizeError {
    #[error("expected a number with an optional k, m, g or t, such as 512M or 1.5g")]
    Malformed,
    #[error("the size does not fit in 64 bits")]
    TooLarge,
}

/// Parses a size as OpenSHMEM spells it: a whole or floating-point number, then optionally a
/// binary multiplier, after which anything is ignored. Fractions of a byte round up.
pub fn parse(text: &str) -> Result<u64, SizeError> {
    let text = text.trim();
    let (number, suffix) = text.split_at(
        text.find(|c| !"0123456789.eE+-".contains(c))
            .unwrap_or(text.len()),
    );
    let shift = match suffix
        .trim_start()
        .chars()
        .next()
        .map(|c| c.to_ascii_lowercase())
    {
        None => 0,
        Some('k') => 10,
        Some('m') => 20,
        Some('g') => 30,
        Some('t') => 40,
        Some(_) => return Err(SizeError::Malformed),
    };
    // Whole numbers avoid floating point, which would round those above 2^53.
    if let Ok(whole) = number.parse::<u64>() {
        return whole.checked_mul(1 << shift).ok_or(SizeError::TooLarge);
    }
    let real = number
        .parse::<f64>()
        .ok()
        .filter(|real| real.is_sign_positive());
    let bytes = (real.ok_or(SizeError::Malformed)? * (1u64 << shift) as f64).ceil();
    if bytes >= u64::MAX as f64 {
        return Err(SizeError::TooLarge);
    }
    Ok(bytes as u64)
}

/// Displays a byte count in the largest unit that fits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bytes(pub u128);

impl fmt::Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let units = ["KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
        match (self.0.max(1).ilog2() / 10).min(units.len() as u32) {
            0 => write!(f, "{} bytes", self.0),
            power => {
                let amount = self.0 as f64 / (1u64 << (10 * power)) as f64;
                write!(f, "{amount:.1} {}", units[power as usize - 1])
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    #[test]
    fn standard_spellings() {
        for (text, bytes) in [
            ("0", 0),
            ("4096", 4096),
            ("20m", 20 << 20),
            ("3.1M", 3_250_586),
            (".5m", 1 << 19),
            ("2.k", 2048),
            ("20kk", 20 << 10),
            ("1GiB", 1 << 30),
            (" 2 T\n", 2 << 40),
            ("1e6", 1_000_000),
            ("0.1", 1),
        ] {
            assert_eq!(parse(text), Ok(bytes), "{text}");
        }
    }

    #[test]
    fn mistakes() {
        for text in [
            "", "m", "-1", "-0.5g", "12x", "1..2", "1,5g", "inf", "nan", "0x10", "1e",
        ] {
            assert_eq!(parse(text), Err(SizeError::Malformed), "{text}");
        }
        for text in ["99999999999999999999", "16777216t", "1e400"] {
            assert_eq!(parse(text), Err(SizeError::TooLarge), "{text}");
        }
    }

    #[test]
    fn display() {
        assert_eq!(Bytes(1023).to_string(), "1023 bytes");
        assert_eq!(Bytes(3 << 29).to_string(), "1.5 GiB");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn only_text_with_a_digit_parses(text in "[0-9.eE+kMgT é-]{0,8}|.{0,12}") {
            prop_assert!(parse(&text).is_err() || text.contains(|c: char| c.is_ascii_digit()));
        }

        #[test]
        fn whole_numbers_are_exact(n in 0..u64::MAX >> 10) {
            prop_assert_eq!(parse(&format!("{n}K")), Ok(n << 10));
        }
    }
}
