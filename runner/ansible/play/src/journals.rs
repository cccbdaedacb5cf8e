//! Where journals and their key are kept, and who acts on them.

use std::path::PathBuf;

use playrunner_procedure::journal::{Error, Key};
use playrunner_process::Environment;

pub const KEY_VARIABLE: &str = "PLAYRUNNER_JOURNAL_KEY";

fn key_file(environment: &Environment) -> PathBuf {
    environment.config_home().join("playrunner/journal.key")
}

/// The key for a journal that exists.
pub fn key(environment: &Environment) -> Result<Key, Error> {
    environment
        .get(KEY_VARIABLE)
        .map_or_else(|| Key::read(&key_file(environment)), Key::from_secret)
}

/// The key for a new journal.
pub fn key_or_new(environment: &Environment) -> Result<Key, Error> {
    environment.get(KEY_VARIABLE).map_or_else(
        || Key::read_or_make(&key_file(environment)),
        Key::from_secret,
    )
}

/// The folder for journals when the user names none.
pub fn home(environment: &Environment) -> PathBuf {
    let state = environment
        .get("XDG_STATE_HOME")
        .map_or_else(|| environment.home().join(".local/state"), PathBuf::from);
    state.join("playrunner/journals")
}

/// A name that sorts by time.
pub fn new_name() -> String {
    format!(
        "{}-{:04x}",
        jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S"),
        fastrand::u16(..)
    )
}

/// The name for the journal: the one given, or else that of the user who runs this process.
pub fn actor(given: Option<String>, environment: &Environment) -> String {
    let user = || environment.first(&["USER", "LOGNAME"]).map(str::to_owned);
    given
        .filter(|name| !name.trim().is_empty())
        .or_else(user)
        .unwrap_or_else(|| {
            let uid = uzers::get_current_uid();
            let account = uzers::get_user_by_uid(uid);
            account.map_or(format!("uid {uid}"), |account| {
                account.name().to_string_lossy().into_owned()
            })
        })
}
