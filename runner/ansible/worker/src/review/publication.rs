//! The artifacts that a review job hands to a workflow's later jobs.
//!
//! AWX merges the artifacts of slices and of earlier jobs by key, and the last to finish wins. So
//! each job also publishes under a key of its own, and a slice never reports success under the
//! shared key.

use std::collections::BTreeSet;

use playrunner_process::Environment;
use playrunner_run::settings::Variables;
use playrunner_run::settings::forge::{Shard, shards};
use serde_json::{Value, json};

use super::CI_RESULT;
use super::ci_result::{CiResult, Conclusion};

pub struct Publisher {
    job_id: Option<u64>,
    /// Each as its number, from 1, and their count. Empty for a job that has them all.
    shards: BTreeSet<(u64, u64)>,
}

/// A shard's number, from 1, and their count.
pub fn numbered(Shard { index, count }: Shard) -> (u64, u64) {
    (if index == 0 { count } else { index }, count)
}

impl Publisher {
    pub fn new(variables: &Variables, environment: &Environment) -> Self {
        let mut shards: BTreeSet<_> = (shards(variables, environment).into_iter())
            .map(numbered)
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

    pub fn shards(&self) -> Vec<String> {
        let shards = self.shards.iter();
        shards
            .map(|(number, count)| format!("{number}/{count}"))
            .collect()
    }

    /// The result for the key that all slices share. One slice's success is not the whole job's.
    pub fn shared(&self, own: &CiResult) -> CiResult {
        let mut shared = own.clone();
        if !self.shards.is_empty() && own.check_conclusion != Conclusion::Failure {
            shared.check_conclusion = Conclusion::Partial;
        }
        shared
    }

    /// The job's `artifact_data`, given its own result.
    pub fn artifacts(&self, own: &CiResult) -> Value {
        let mut artifacts = json!({CI_RESULT: self.shared(own)});
        // No two slices share a shard, so the first shard identifies this slice.
        let shard = self.shards.first();
        let suffix: String = (self.job_id.map(|id| format!("_job_{id}")).into_iter())
            .chain(shard.map(|(number, count)| format!("_shard_{number}_of_{count}")))
            .collect();
        if !suffix.is_empty() {
            artifacts[format!("{CI_RESULT}{suffix}")] = json!(own);
        }
        artifacts
    }
}
