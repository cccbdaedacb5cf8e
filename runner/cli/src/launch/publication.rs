//! The artifacts that a review job hands to a workflow's later jobs.
//!
//! AWX folds the artifacts of slices and of parent jobs by key, and the last to finish wins. So
//! each job also has a key of its own, and under the shared key no slice speaks for the others.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::CI_RESULT;
use super::ci_result::Conclusion;
use playrunner_process::Environment;
use playrunner_run::settings::Variables;
use playrunner_run::settings::forge::{Shard, shards};

pub struct Publisher {
    job_id: Option<u64>,
    /// Each as its number, from 1, and their count. Empty for a job that has them all.
    shards: BTreeSet<(u64, u64)>,
}

impl Publisher {
    pub fn new(variables: &Variables, environment: &Environment) -> Self {
        let mut shards: BTreeSet<_> = (shards(variables, environment).into_iter())
            .map(|Shard { index, count }| (if index == 0 { count } else { index }, count))
            .collect();
        let has_all = |count| (1..=count).all(|number| shards.contains(&(number, count)));
        if shards.iter().any(|(_, count)| has_all(*count)) {
            shards.clear();
        }
        Self {
            job_id: environment.get("JOB_ID").and_then(|id| id.parse().ok()),
            shards,
        }
    }

    pub fn is_slice(&self) -> bool {
        !self.shards.is_empty()
    }

    pub fn shards(&self) -> Vec<String> {
        let shards = self.shards.iter();
        shards
            .map(|(number, count)| format!("{number}/{count}"))
            .collect()
    }

    /// The job's `artifact_data`, given the result of its own share.
    pub fn artifacts(&self, own: &Value) -> Value {
        let mut artifacts = json!({CI_RESULT: own});
        if self.is_slice() && own["check_conclusion"] != json!(Conclusion::Failure) {
            artifacts[CI_RESULT]["check_conclusion"] = json!(Conclusion::Partial);
        }
        // A shard is in one slice only, so the first tells this slice from the others.
        let shard = self.shards.first();
        let suffix: String = (self.job_id.map(|id| format!("_job_{id}")).into_iter())
            .chain(shard.map(|(number, count)| format!("_shard_{number}_of_{count}")))
            .collect();
        if !suffix.is_empty() {
            artifacts[format!("{CI_RESULT}{suffix}")] = own.clone();
        }
        artifacts
    }
}
