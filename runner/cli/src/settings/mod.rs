//! Flags, variables and the environment, merged and validated once into typed values.

mod credentials;
mod environment;
pub mod fix;
pub mod forge;
pub mod model;
pub mod review;
pub mod sandbox;
mod value;
mod variables;

pub use credentials::credentials;
pub use environment::Environment;
pub use value::FromValue;
pub(crate) use variables::variables;
pub use variables::{Declared, Var, Variables, is_ours, reference};

/// Every variable, under its heading in the reference.
const AREAS: [(&str, &[Declared]); 5] = [
    ("Review", review::DECLARED),
    ("Models", model::DECLARED),
    ("Pull requests", forge::DECLARED),
    ("Sandbox", sandbox::DECLARED),
    ("Fixing", fix::DECLARED),
];
