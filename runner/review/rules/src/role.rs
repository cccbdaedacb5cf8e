//! What a file is for, which decides how much a hit in it weighs.

pub use playrunner_files::role::{Role, is_build_text};
