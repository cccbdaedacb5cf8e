//! An organisation's policy: a `.playrunner.yml` that every repository inherits.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{Severity, TrustedConfig};

const LOCKED: &str = "locked";
/// The settings of [`Manner`].
const OF_MANNER: [&str; 2] = ["advisory", "inline_from"];

/// By name, as they are in a `.playrunner.yml`.
pub(crate) type Values = Map<String, Value>;

/// How a review is posted. It shapes no review, so a change to it costs nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Manner {
    /// The status passes, and says what was found.
    pub advisory: bool,
    /// The least severity that gets a thread.
    pub inline_from: Severity,
}

impl Default for Manner {
    fn default() -> Self {
        Self {
            advisory: false,
            inline_from: Severity::Minor,
        }
    }
}

/// Only what can shape a review is stored, and so is in its key.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Policy {
    shaping: Layer,
    #[serde(skip)]
    manner: Layer,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Layer {
    defaults: Values,
    /// The names of the settings that a repository may not refine.
    locked: Vec<String>,
}

impl Policy {
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut values = TrustedConfig::values(text)?;
        // A file that a failed download left empty must not lift every rule.
        if values.is_empty() {
            return Err("it holds no settings".to_owned());
        }
        let locked = match values.shift_remove(LOCKED).unwrap_or_default() {
            Value::Null => Vec::new(),
            Value::String(one) => vec![one],
            many => Vec::deserialize(many).map_err(|error| format!("`locked`: {error}"))?,
        };
        let mut policy = Self::default();
        for name in locked {
            let unset = Values::from_iter([(name.clone(), Value::Null)]);
            (TrustedConfig::default().take_values(unset))
                .map_err(|problem| format!("`locked`: {problem}"))?;
            policy.layer_of(&name).locked.push(name);
        }
        for (name, value) in values {
            policy.layer_of(&name).defaults.insert(name, value);
        }
        Ok(policy)
    }

    fn layer_of(&mut self, name: &str) -> &mut Layer {
        if OF_MANNER.contains(&name) {
            &mut self.manner
        } else {
            &mut self.shaping
        }
    }

    pub fn locks(&self, name: &str) -> bool {
        let mut locked = self.shaping.locked.iter().chain(&self.manner.locked);
        locked.any(|it| it == name)
    }

    pub fn shapes_nothing(&self) -> bool {
        self.shaping == Layer::default()
    }

    /// Changes with what the policy says of posting. Empty if that is nothing.
    pub fn manner_digest(&self) -> String {
        if self.manner == Layer::default() {
            return String::new();
        }
        playrunner_files::sha256_hex(serde_json::json!(self.manner).to_string())[..16].to_owned()
    }

    /// The policy's settings, refined by a repository's `own`, and the names of those that it set
    /// in vain. Its lists add to the policy's, and its other values replace them.
    pub(crate) fn refined_by(&self, own: Values) -> (Values, Vec<String>) {
        let layers = [&self.shaping, &self.manner];
        let mut all = Values::from_iter(layers.iter().flat_map(|it| it.defaults.clone()));
        let mut overruled = Vec::new();
        for (name, value) in own.into_iter().filter(|(_, value)| !value.is_null()) {
            if self.locks(&name) {
                overruled.extend((all.get(&name) != Some(&value)).then_some(name));
                continue;
            }
            let inherited = all.get(&name).cloned().unwrap_or_default();
            // A list of one may be written as its item.
            let items = |value: &Value| match value {
                Value::Array(items) => Some(items.clone()),
                Value::String(_) if !OF_MANNER.contains(&name.as_str()) => {
                    Some(vec![value.clone()])
                }
                _ => None,
            };
            let joined = items(&inherited).zip(items(&value));
            let value = joined.map_or(value, |(first, second)| [first, second].concat().into());
            all.insert(name, value);
        }
        (all, overruled)
    }

    /// `values` without those that shape no review.
    pub(crate) fn shaping(mut values: Values) -> Values {
        values.retain(|name, _| name != LOCKED && !OF_MANNER.contains(&name.as_str()));
        values
    }
}
