//! The variables that a review takes from the inventory.

use playrunner_play::gated_job::asks_for_a_gate;
use playrunner_run::settings::is_ours;
use serde_json::{Map, Value};

const SHARD: &str = "review_shard";

/// Whether a variable of this name changes how, or whether, a review runs without Ansible.
pub fn is_relevant(name: &str) -> bool {
    is_ours(name) || asks_for_a_gate(name)
}

/// The variables of `localhost`, with the shards of every host.
///
/// AWX slices a job by giving each slice some of the hosts, so their shards are the job's share.
pub fn of_localhost(hosts: &Map<String, Value>) -> Value {
    let localhost = hosts.get("localhost").and_then(Value::as_object);
    let mut variables = localhost.cloned().unwrap_or_default();
    let mut shards = Vec::new();
    for given in hosts.values().filter_map(|host| host.get(SHARD)) {
        for shard in given
            .as_array()
            .map_or(std::slice::from_ref(given), Vec::as_slice)
        {
            if !shards.contains(shard) {
                shards.push(shard.clone());
            }
        }
    }
    if !shards.is_empty() {
        variables.insert(SHARD.into(), Value::Array(shards));
    }
    Value::Object(variables)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn shards_come_from_every_host_and_the_rest_from_localhost() {
        let hosts = json!({
            "a": {"review_shard": "1/4", "review_model": "not this"},
            "b": {"review_shard": ["3/4", "1/4"]},
            "localhost": {"review_model": "this"},
        });
        let expected = json!({"review_model": "this", "review_shard": ["1/4", "3/4"]});
        assert_eq!(of_localhost(hosts.as_object().unwrap()), expected);
    }
}
