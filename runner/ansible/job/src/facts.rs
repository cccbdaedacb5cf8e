//! The fact cache in both of its forms. AWX reads and writes `<host>`, plain JSON. From 2.19 on,
//! ansible-core uses only `s1_<host>`, which wraps the same facts.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use memchr::memmem;
use playrunner_dialect::secrets::{JobSecrets, MASK};
use playrunner_files::{PUBLIC, write_atomic};
use playrunner_protocol::json;
use serde_json::{Value, json};

use crate::Variables;

const PREFIX: &str = "s1_";
const PAYLOAD: &str = "__payload__";

pub struct FactCache {
    directory: PathBuf,
    /// The wrapped files as the job found them, by host.
    before: BTreeMap<String, SystemTime>,
    /// The hosts whose wrapped file was made here.
    made: Vec<String>,
}

impl FactCache {
    /// Gives each plain file a wrapped twin of the same age, unless it has a newer one.
    pub fn open(directory: PathBuf) -> io::Result<Self> {
        let mut before = wrapped(&directory);
        let mut made = Vec::new();
        for (host, modified) in files(&directory) {
            let path = directory.join(&host);
            if before.get(&host).is_none_or(|twin| *twin < modified)
                && let Some(facts) = read(&path).filter(|facts| facts.get(PAYLOAD).is_none())
            {
                let twin = directory.join(format!("{PREFIX}{host}"));
                write(&twin, &json!({PAYLOAD: plain(facts).to_string()}), modified)?;
                before.insert(host.clone(), modified);
                made.push(host);
            }
        }
        Ok(Self {
            directory,
            before,
            made,
        })
    }

    /// Carries what the job changed or cleared over to the plain files.
    pub fn close(self, environment: &Variables) -> io::Result<()> {
        // An isolated job may have replaced the directory with a link, to make us write outside its
        // isolation.
        if self.directory.is_symlink() {
            return Ok(());
        }
        mask_secrets(&self.directory, environment)?;
        let after = wrapped(&self.directory);
        for (host, modified) in &after {
            let twin = self.directory.join(format!("{PREFIX}{host}"));
            if self.before.get(host) != Some(modified) {
                let facts = read(&twin)
                    .and_then(|file| json::parse(file[PAYLOAD].as_str()?.as_bytes()).ok());
                if let Some(facts) = facts {
                    write(&self.directory.join(host), &plain(facts), *modified)?;
                }
            } else if self.made.contains(host) {
                fs_err::remove_file(twin)?;
            }
        }
        for host in self.before.keys().filter(|host| !after.contains_key(*host)) {
            let _ = std::fs::remove_file(self.directory.join(host));
        }
        Ok(())
    }
}

/// The facts of a local host include the job's own environment.
fn mask_secrets(directory: &Path, environment: &Variables) -> io::Result<()> {
    let secrets = JobSecrets::of(environment);
    let hidden: Vec<(&str, &str)> = environment
        .iter()
        .filter(|(name, value)| secrets.in_variable(name, value))
        .filter_map(|(name, value)| name.to_str().zip(value.to_str()))
        .collect();
    let mask = |mut facts: Value| {
        let variables = facts.get_mut("ansible_env")?;
        let mut changed = false;
        for (name, secret) in &hidden {
            if let Some(value) = variables.get_mut(name)
                && plain(value.clone()) == *secret
            {
                (*value, changed) = (MASK.into(), true);
            }
        }
        changed.then_some(facts)
    };
    let masked = |path: &Path| {
        let bytes = std::fs::read(path).ok()?;
        let is_named = |(name, _): &(&str, _)| memmem::find(&bytes, name.as_bytes()).is_some();
        hidden.iter().any(is_named).then_some(())?;
        let file: Value = json::parse(&bytes).ok()?;
        let Some(payload) = file[PAYLOAD].as_str() else {
            return mask(file);
        };
        let facts = mask(json::parse(payload.as_bytes()).ok()?)?;
        Some(json!({PAYLOAD: facts.to_string()}))
    };
    if hidden.is_empty() {
        return Ok(());
    }
    for (name, modified) in files(directory) {
        let path = directory.join(name);
        masked(&path).map_or(Ok(()), |facts| write(&path, &facts, modified))?;
    }
    Ok(())
}

fn files(directory: &Path) -> Vec<(String, SystemTime)> {
    let entries = std::fs::read_dir(directory).into_iter().flatten().flatten();
    let file = |entry: std::fs::DirEntry| {
        let metadata = entry.metadata().ok().filter(std::fs::Metadata::is_file)?;
        Some((
            entry.file_name().into_string().ok()?,
            metadata.modified().ok()?,
        ))
    };
    entries.filter_map(file).collect()
}

fn wrapped(directory: &Path) -> BTreeMap<String, SystemTime> {
    let host =
        |(name, modified): (String, _)| Some((name.strip_prefix(PREFIX)?.to_owned(), modified));
    files(directory).into_iter().filter_map(host).collect()
}

/// A file that is no JSON object is left for Ansible to complain of.
fn read(path: &Path) -> Option<Value> {
    json::parse(&std::fs::read(path).ok()?)
        .ok()
        .filter(Value::is_object)
}

fn write(path: &Path, facts: &Value, modified: SystemTime) -> io::Result<()> {
    write_atomic(path, facts.to_string(), PUBLIC)?;
    fs_err::File::open(path)?.file().set_modified(modified)
}

/// Without the wrappers in which Ansible notes where a value came from.
fn plain(value: Value) -> Value {
    match value {
        Value::Array(items) => items.into_iter().map(plain).collect(),
        Value::Object(mut fields) => {
            let wrapper = fields.contains_key("__ansible_type");
            let key = ["__ansible_unsafe", "value", "iso8601"]
                .into_iter()
                .take(if wrapper { 3 } else { 1 });
            match key.into_iter().find_map(|key| fields.remove(key)) {
                Some(inner) => plain(inner),
                None => fields
                    .into_iter()
                    .map(|(key, value)| (key, plain(value)))
                    .collect(),
            }
        }
        scalar => scalar,
    }
}
