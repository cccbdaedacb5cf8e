//! The plugin behind `accelerate`. Every run carries it, because an extra variable that only
//! Ansible can read may turn it on. Until then it does nothing.

/// Turns it on, in Ansible's environment.
pub const VARIABLE: &str = "PLAYRUNNER_ACCELERATE";
/// The name that the plugin's keeper of SSH channels gives its process.
pub(crate) const KEEPER: &str = "playrunner-warm";

macro_rules! library {
    ($name:literal) => {
        (
            concat!(".playrunner/playrunner_warm/", $name),
            include_str!(concat!("../accelerate/playrunner_warm/", $name)),
        )
    };
}

/// Each file's path in a folder of callbacks, and its text. The callback comes last, so that
/// another run that shares the folder never finds it without its library.
pub(crate) const FILES: [(&str, &str); 15] = [
    library!("__init__.py"),
    library!("batch.py"),
    library!("channel.py"),
    library!("commands.py"),
    library!("imports.py"),
    library!("internals.py"),
    library!("keeper.py"),
    library!("task.py"),
    library!("host/__init__.py"),
    library!("host/changes.py"),
    library!("host/payloads.py"),
    library!("host/relay.py"),
    library!("host/server.py"),
    library!("host/wire.py"),
    (
        "playrunner_accelerate.py",
        include_str!("../accelerate/playrunner_accelerate.py"),
    ),
];
