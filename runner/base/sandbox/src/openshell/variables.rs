//! The image's `ENV`, which a gateway gives to a sandbox's main process but not to its commands.

use std::collections::BTreeMap;

use playrunner_text::secret::may_hold_secret;

use super::upload::repeat;
use crate::command::Capture;
use crate::driver::Instance;
use crate::{Ending, Error, shell};

/// With the longest command, this fits in what the gateway can quote.
const MAX_BYTES: usize = 64 * 1024;
const KEEP: &str = r#"cat /proc/self/environ >/tmp/variables.part
    mv /tmp/variables.part /tmp/variables
    exec "$@""#;

/// `main`, after it has left its variables for [`missing`]. The first upload removes them.
pub fn kept_by(main: &[String]) -> Vec<String> {
    shell::script(KEEP, &Vec::from_iter(main.iter().map(String::as_str)))
}

/// What commands lack, as `NAME=value`. It is asked once, before any of them could alter it.
pub async fn missing(sandbox: &dyn Instance) -> Result<Vec<String>, Error> {
    let argv = shell::script(include_str!("variables.sh"), &[]);
    let output = repeat(|| async {
        let mut output = Capture::new(MAX_BYTES);
        let code = sandbox.exec(&argv, &mut &[][..], output.streams()).await?;
        Ok(output.finish(Ending::Exited(code)))
    })
    .await?;
    if output.truncated {
        let cause = format!("the image's variables are larger than {MAX_BYTES} bytes");
        return Err(Error::failed(cause));
    }
    Ok(choose(&output.stdout))
}

/// `listed` is the main process's variables, a command's own and the wider `PATH`, set apart by
/// empty entries.
fn choose(listed: &str) -> Vec<String> {
    let mut lists = listed.split("\0\0").map(|list| {
        BTreeMap::from_iter(list.split('\0').filter_map(|entry| entry.split_once('=')))
    });
    let [main, own, path] = std::array::from_fn(|_| lists.next().unwrap_or_default());
    // The main process also has whatever the gateway or a cluster gave its container.
    let is_wanted = |name: &str| {
        name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
            && !own.contains_key(name)
            && !name.starts_with("OPENSHELL_")
            && !may_hold_secret(name)
    };
    (main.into_iter().filter(|(name, _)| is_wanted(name)))
        .chain(path)
        .map(|(name, value)| format!("{name}={value}"))
        .collect()
}
