//! Runs a review as a job.

use std::io;
use std::path::Path;

use playrunner_protocol::Sink;
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::ReviewJob;
use super::narrator::{Ending, Narrator};

impl ReviewJob {
    /// Returns `ansible-playbook`'s exit code. The only error is the sink's.
    pub async fn run(
        self,
        _artifacts: Option<&Path>,
        sink: &mut dyn Sink,
        _cancel: CancellationToken,
    ) -> io::Result<i32> {
        let mut narrator = Narrator::open(sink, &self);
        let task = narrator.begin(&self.task_name);
        narrator.end(
            task,
            Ending::Failed,
            "the review is not built yet",
            json!({}),
        );
        narrator.close(json!({})).map(|()| 2)
    }
}
