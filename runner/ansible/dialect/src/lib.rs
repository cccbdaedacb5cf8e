//! What Ansible makes of its input: `ansible-playbook`'s arguments, `-e`, ansible.cfg and the
//! inventory. Each has its one reader here, and so has the masking of secrets in what Ansible
//! prints. Nothing here knows of reviews, gates or job events.

mod arguments;
pub mod config;
mod extra_vars;
pub mod inventory;
mod launch;
pub mod secrets;
mod template;

pub use arguments::Arguments;
pub use config::Config;
pub use extra_vars::ExtraVars;
pub use launch::{ARTIFACTS_VARIABLE, Launch, read_yaml, real_program, searchable_text};
pub use template::{has_jinja, is_literal};
