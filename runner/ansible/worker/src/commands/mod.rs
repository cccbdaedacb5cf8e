//! One module for each of ansible-runner's commands.

pub mod cleanup;
pub mod daemon;
mod images;
pub mod info;
pub mod process;
pub mod run;
pub mod transmit;
pub mod worker;

use std::process::ExitCode;

/// The release of ansible-runner whose interface this is. Scripts and AWX read it.
pub const VERSION: &str = "2.4.3";

fn exit_code(rc: i32) -> ExitCode {
    u8::try_from(rc).map_or(ExitCode::FAILURE, ExitCode::from)
}
