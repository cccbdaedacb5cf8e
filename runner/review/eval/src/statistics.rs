//! Precision, recall and F1, and how far each can be trusted.

use serde::{Deserialize, Serialize};

/// The normal quantile of a two-sided 95% interval.
const Z: f64 = 1.959_963_984_540_054;
const RESAMPLES: usize = 2000;
/// With fewer cases, resampling them says nothing.
const FEWEST_TO_RESAMPLE: usize = 10;

pub type Interval = [f64; 2];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    pub true_positives: usize,
    pub false_positives: usize,
    pub false_negatives: usize,
}

impl std::iter::Sum for Counts {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |sum, more| Self {
            true_positives: sum.true_positives + more.true_positives,
            false_positives: sum.false_positives + more.false_positives,
            false_negatives: sum.false_negatives + more.false_negatives,
        })
    }
}

/// One value for each measure. It is absent where there was nothing to measure.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Measures<T> {
    pub precision: Option<T>,
    pub recall: Option<T>,
    pub f1: Option<T>,
}

impl<T: Copy> Measures<T> {
    pub const NAMES: [&str; 3] = ["Precision", "Recall", "F1"];

    pub fn values(&self) -> [Option<T>; 3] {
        [self.precision, self.recall, self.f1]
    }

    fn from_fn(value: impl Fn(usize) -> Option<T>) -> Self {
        Self {
            precision: value(0),
            recall: value(1),
            f1: value(2),
        }
    }
}

impl Counts {
    pub fn findings(self) -> usize {
        self.true_positives + self.false_positives
    }

    pub fn defects(self) -> usize {
        self.true_positives + self.false_negatives
    }

    pub fn measures(self) -> Measures<f64> {
        Measures {
            precision: ratio(self.true_positives, self.findings()),
            recall: ratio(self.true_positives, self.defects()),
            f1: ratio(2 * self.true_positives, self.findings() + self.defects()),
        }
    }

    pub fn intervals(self) -> Measures<Interval> {
        // F1 is no proportion, but it rises with one: the matched share J, as 2J / (1 + J).
        let matched = wilson(self.true_positives, self.findings() + self.false_negatives);
        Measures {
            precision: wilson(self.true_positives, self.findings()),
            recall: wilson(self.true_positives, self.defects()),
            f1: matched.map(|ends| ends.map(|share| 2.0 * share / (1.0 + share))),
        }
    }
}

pub fn ratio(part: usize, whole: usize) -> Option<f64> {
    (whole > 0).then(|| part as f64 / whole as f64)
}

/// Wilson's score interval, which stays honest for few trials and at 0 or 100%.
pub fn wilson(successes: usize, trials: usize) -> Option<Interval> {
    let (share, trials) = (ratio(successes, trials)?, trials as f64);
    let centre = share + Z * Z / (2.0 * trials);
    let spread = Z * (share * (1.0 - share) / trials + Z * Z / (4.0 * trials * trials)).sqrt();
    let scale = 1.0 + Z * Z / trials;
    Some([
        ((centre - spread) / scale).clamp(0.0, share),
        ((centre + spread) / scale).clamp(share, 1.0),
    ])
}

/// The second run's measures less the first's, given each case's counts in both.
pub fn difference(cases: &[[Counts; 2]]) -> Measures<f64> {
    let [first, second] = [0, 1].map(|run| {
        cases
            .iter()
            .map(|case| case[run])
            .sum::<Counts>()
            .measures()
            .values()
    });
    Measures::from_fn(|measure| Some(second[measure]? - first[measure]?))
}

/// 95% intervals of [`difference`], by resampling whole cases. The seed is fixed.
pub fn difference_intervals(cases: &[[Counts; 2]]) -> Measures<Interval> {
    let mut random = fastrand::Rng::with_seed(0);
    let resample = |_| {
        let drawn: Vec<_> = cases
            .iter()
            .map(|_| cases[random.usize(..cases.len())])
            .collect();
        difference(&drawn).values()
    };
    let samples: Vec<_> = (0..RESAMPLES).map(resample).collect();
    Measures::from_fn(|measure| {
        let mut values: Vec<f64> = samples
            .iter()
            .filter_map(|sample| sample[measure])
            .collect();
        values.sort_by(f64::total_cmp);
        let tail = values.len() / 40;
        let ends = [*values.get(tail)?, values[values.len() - 1 - tail]];
        (cases.len() >= FEWEST_TO_RESAMPLE).then_some(ends)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wilson_intervals_are_the_roots_of_the_score_test() {
        for (successes, trials, expected) in [
            (81, 263, [0.2553, 0.3662]),
            (15, 148, [0.0624, 0.1605]),
            (0, 20, [0.0, 0.1611]),
            (1, 29, [0.0061, 0.1718]),
        ] {
            assert_eq!(
                wilson(successes, trials)
                    .unwrap()
                    .map(|end| (end * 1e4).round() / 1e4),
                expected
            );
        }
        assert_eq!(wilson(0, 0), None);
    }

    #[test]
    fn resampling_gives_the_binomial_s_interval() {
        // The second run finds 30 more of 100 defects. Binomial(100, 0.3) has its tails at 21 and 39.
        let case = |found| Counts {
            true_positives: found,
            false_positives: 0,
            false_negatives: 1 - found,
        };
        let cases: Vec<_> = (0..100)
            .map(|index| [case(0), case(usize::from(index < 30))])
            .collect();
        assert_eq!(difference(&cases).recall, Some(0.3));
        let [low, high] = difference_intervals(&cases).recall.unwrap();
        assert!(
            (low - 0.21).abs() < 0.015 && (high - 0.39).abs() < 0.015,
            "{low} {high}"
        );
        assert_eq!(difference_intervals(&cases[..9]).recall, None);
        assert_eq!(difference_intervals(&[]).f1, None);
    }
}
