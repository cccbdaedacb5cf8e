//! Pairs findings with known defects, one to one.

use crate::Defect;
use crate::observation::Observation;

/// For each observation, the defects within `tolerance` lines of it, the nearest first.
pub(crate) fn candidates(
    observations: &[Observation],
    defects: &[Defect],
    tolerance: usize,
) -> Vec<Vec<usize>> {
    let near = |observation: &Observation| {
        let distance = |defect: &Defect| {
            let known = defect.places();
            known
                .flat_map(|known| {
                    observation
                        .places
                        .iter()
                        .filter_map(|place| place.distance(known))
                })
                .min()
        };
        let distances = defects
            .iter()
            .enumerate()
            .filter_map(|(index, defect)| Some((distance(defect)?, index)));
        let mut near: Vec<_> = distances
            .filter(|(distance, _)| *distance <= tolerance)
            .collect();
        near.sort_unstable();
        near.into_iter().map(|(_, index)| index).collect()
    };
    observations.iter().map(near).collect()
}

/// For each of `defects` defects, which of `findings` is paired with it.
///
/// There are as many pairs as can be, so the order of findings never changes the count.
pub(crate) fn pair(
    findings: &[usize],
    candidates: &[Vec<usize>],
    defects: usize,
) -> Vec<Option<usize>> {
    let mut finders = vec![None; defects];
    for &finding in findings {
        claim(finding, candidates, &mut finders, &mut vec![false; defects]);
    }
    finders
}

/// Finds `finding` a defect, moving other findings to other defects if it must (Kuhn's method).
fn claim(
    finding: usize,
    candidates: &[Vec<usize>],
    finders: &mut [Option<usize>],
    tried: &mut [bool],
) -> bool {
    let free = candidates[finding]
        .iter()
        .copied()
        .find(|defect| finders[*defect].is_none());
    let freed = || {
        candidates[finding].iter().copied().find(|&defect| {
            !std::mem::replace(&mut tried[defect], true)
                && finders[defect].is_some_and(|holder| claim(holder, candidates, finders, tried))
        })
    };
    let Some(defect) = free.or_else(freed) else {
        return false;
    };
    finders[defect] = Some(finding);
    true
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// The most pairs, by trying everything.
    fn most(candidates: &[Vec<usize>], taken: u8) -> usize {
        let Some((first, rest)) = candidates.split_first() else {
            return 0;
        };
        let free = first.iter().filter(|defect| taken >> **defect & 1 == 0);
        free.map(|defect| 1 + most(rest, taken | 1 << defect))
            .fold(most(rest, taken), usize::max)
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(0), ..ProptestConfig::default() })]

        #[test]
        fn pairs_are_one_to_one_and_as_many_as_can_be(candidates in vec(vec(0..5usize, 0..4), 0..7)) {
            let findings: Vec<_> = (0..candidates.len()).collect();
            let finders = pair(&findings, &candidates, 5);
            let mut paired = std::collections::BTreeSet::new();
            for (defect, finding) in finders.iter().enumerate().filter_map(|(defect, finding)| Some((defect, (*finding)?))) {
                prop_assert!(candidates[finding].contains(&defect) && paired.insert(finding));
            }
            prop_assert_eq!(paired.len(), most(&candidates, 0));
        }
    }
}
