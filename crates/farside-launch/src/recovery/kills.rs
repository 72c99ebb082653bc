//! The argument of `--kill`.

use crate::error::Error;
use std::fmt;
use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kill {
    pub victim: Victim,
    pub moment: Moment,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Moment {
    /// From the end of `shmem_init`.
    After(Duration),
    /// Once the job has committed so many checkpoints.
    Checkpoint(u64),
}

impl Moment {
    fn parse(text: &str) -> Result<Self, &'static str> {
        if let Some(count) = text.strip_prefix("checkpoint:") {
            let count = count.parse().ok().filter(|&count| count > 0);
            return count
                .map(Self::Checkpoint)
                .ok_or("checkpoints count from 1, as in 2@checkpoint:4");
        }
        let is_sensible = |seconds: &f64| (0.0..=1e9).contains(seconds);
        let seconds = text.parse().ok().filter(is_sensible);
        seconds
            .map(|seconds| Self::After(Duration::from_secs_f64(seconds.abs())))
            .ok_or("the time must be from 0 to 1000000000 seconds")
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Victim {
    Pe(u32),
    Node(u32),
}

impl Kill {
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        let shape = "expected PE@SECONDS or node:K@SECONDS, as in 2@0.5";
        let (victim, moment) = text.split_once('@').ok_or(shape)?;
        let victim = match victim.strip_prefix("node:") {
            Some(node) => node.parse().map(Victim::Node),
            None => victim.parse().map(Victim::Pe),
        };
        Ok(Self {
            victim: victim.map_err(|_| shape)?,
            moment: Moment::parse(moment)?,
        })
    }

    /// Refuses a victim that a job of this size lacks.
    pub fn check(&self, pes: u32, nodes: u32) -> Result<(), Error> {
        let (number, count, things) = match self.victim {
            Victim::Pe(pe) => (pe, pes, "PEs"),
            Victim::Node(node) => (node, nodes, "nodes"),
        };
        if number >= count {
            let last = count - 1;
            let text = format!("{self}: the job's {things} are numbered 0 to {last}");
            return Err(Error::new(text));
        }
        Ok(())
    }
}

impl fmt::Display for Kill {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.victim {
            Victim::Pe(pe) => write!(f, "--kill {pe}@")?,
            Victim::Node(node) => write!(f, "--kill node:{node}@")?,
        }
        match self.moment {
            Moment::After(delay) => write!(f, "{}", delay.as_secs_f64()),
            Moment::Checkpoint(count) => write!(f, "checkpoint:{count}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn victims_are_pes_or_nodes() {
        let kill = |text| Kill::parse(text).map(|kill| (kill.victim, kill.moment));
        let after = |millis| Moment::After(Duration::from_millis(millis));
        assert_eq!(kill("2@0.5"), Ok((Victim::Pe(2), after(500))));
        assert_eq!(kill("node:1@0"), Ok((Victim::Node(1), after(0))));
        assert_eq!(
            kill("2@checkpoint:4"),
            Ok((Victim::Pe(2), Moment::Checkpoint(4)))
        );
        for bad in [
            "2",
            "@1",
            "2@",
            "-1@1",
            "1@-1",
            "1@nan",
            "1@inf",
            "node:@1",
            "pe:1@1",
            "1@checkpoint",
            "1@checkpoint:0",
            "1@checkpoint:1.5",
        ] {
            assert!(kill(bad).is_err(), "{bad}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn whatever_parses_is_printed_as_it_parses(text in r"(node:)?[0-9+-]{0,3}@(checkpoint:)?[0-9.e-]{0,4}") {
            if let Ok(kill) = Kill::parse(&text) {
                prop_assert_eq!(Kill::parse(&kill.to_string()["--kill ".len()..]), Ok(kill));
            }
        }
    }
}
