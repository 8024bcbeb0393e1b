//! Finds out by timing whether a short run gains from more than one thread.
//!
//! No cost rule can know: a hand-over takes several times as long between chiplets as within one,
//! and longer still if the worker sleeps between runs or its core is busy. Results are the same
//! either way.

use std::time::Duration;

/// Longer runs gain from threads, and would show the trials in their latency.
const LONGEST_RUN: Duration = Duration::from_micros(600);

/// A window lasts until a worker has had time to wake. The median of its last runs stands for it.
const WINDOW_RUNS: usize = 10;
const WINDOW_TIME: Duration = Duration::from_millis(1);
const SAMPLES: usize = 7;

/// The runs before the next trial, for each run that this one spent on its challenger.
const REST_AFTER_CLOSE_RESULT: usize = 64;
const REST_AFTER_CLEAR_RESULT: usize = 1024;

#[derive(Clone, Copy, Default)]
enum Stage {
    /// Timing the way that has been in use.
    #[default]
    Holder,
    /// Timing the other way.
    Challenger {
        holder: Duration,
    },
    Resting {
        runs: usize,
    },
}

#[derive(Default)]
pub(super) struct SharingTrials {
    is_alone: bool,
    stage: Stage,
    /// These three describe the stage so far.
    runs: usize,
    elapsed: Duration,
    samples: [Duration; SAMPLES],
}

impl SharingTrials {
    /// Whether the next run should stay on the caller's thread.
    pub fn is_alone(&self) -> bool {
        self.is_alone
    }

    pub fn record(&mut self, run: Duration) {
        if self.is_alone && run > 4 * LONGEST_RUN {
            // The work has grown, as that of a loop can.
            return self.enter(Stage::Resting { runs: REST_AFTER_CLEAR_RESULT }, false);
        }
        self.samples[self.runs % SAMPLES] = run;
        (self.runs, self.elapsed) = (self.runs + 1, self.elapsed + run);
        match self.stage {
            Stage::Resting { runs } if self.runs >= runs => {
                self.enter(Stage::Holder, self.is_alone);
            }
            Stage::Holder if let Some(holder) = self.median() => {
                if !self.is_alone && holder > LONGEST_RUN {
                    self.enter(Stage::Holder, false);
                } else {
                    self.enter(Stage::Challenger { holder }, !self.is_alone);
                }
            }
            Stage::Challenger { holder } if let Some(challenger) = self.median() => {
                // A change of holder may be noise, so it is soon put to the test again.
                let is_clear = challenger > holder + holder / 4;
                let rest = if is_clear { REST_AFTER_CLEAR_RESULT } else { REST_AFTER_CLOSE_RESULT };
                let stage = Stage::Resting { runs: self.runs.saturating_mul(rest) };
                self.enter(stage, self.is_alone == (challenger < holder));
            }
            _ => {}
        }
    }

    /// The time of a run, once the window is long enough.
    fn median(&self) -> Option<Duration> {
        (self.runs >= WINDOW_RUNS && self.elapsed >= WINDOW_TIME).then(|| {
            let mut samples = self.samples;
            *samples.select_nth_unstable(SAMPLES / 2).1
        })
    }

    fn enter(&mut self, stage: Stage, is_alone: bool) {
        *self = Self { stage, is_alone, ..Self::default() };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Plays runs that take these microseconds, and counts those that were alone.
    fn runs_alone(trials: &mut SharingTrials, runs: usize, [alone, shared]: [u64; 2]) -> usize {
        let mut count = 0;
        for _ in 0..runs {
            count += usize::from(trials.is_alone());
            trials.record(Duration::from_micros(if trials.is_alone() { alone } else { shared }));
        }
        count
    }

    #[test]
    fn nearly_all_runs_take_the_faster_way() {
        for (times, expected) in [
            ([100, 110], 19_600..20_000),
            ([100, 300], 19_900..20_000),
            ([110, 100], 1..400),
            ([20, 10], 1..100),
        ] {
            let count = runs_alone(&mut SharingTrials::default(), 20_000, times);
            assert!(expected.contains(&count), "{count} alone for {times:?}");
        }
    }

    #[test]
    fn the_choice_follows_a_change_in_the_machine() {
        let trials = &mut SharingTrials::default();
        runs_alone(trials, 100, [100, 110]);
        runs_alone(trials, 700, [100, 60]);
        assert_eq!(runs_alone(trials, 100, [100, 60]), 0);
    }

    #[test]
    fn long_runs_keep_their_threads() {
        assert_eq!(runs_alone(&mut SharingTrials::default(), 1000, [900, 1000]), 0);
        let trials = &mut SharingTrials::default();
        runs_alone(trials, 100, [100, 110]);
        assert_eq!(runs_alone(trials, 1000, [9000, 5000]), 1);
    }
}
