//! GitHub, GitLab and Gitea: name, read, list and post. Nothing here knows of models or reviews.

mod api;
mod clients;
mod error;
mod event;
mod hosts;
mod kinds;
mod model;
mod names;
pub mod seal;

pub use api::{App, Credential, GitAccess, Pause};
pub use clients::{Forge, Forges};
pub use error::{Error, Result, if_visible};
pub use event::{Cause, Event, Need};
pub use hosts::{Host, Hosts, Site};
pub use kinds::{Habits, Kind};
pub use model::*;
pub use names::{Branch, Organisation, PullId, Repo};
