//! The review's variables. [`Settings::resolve`] consumes them, so nothing later reads one.

mod credentials;
mod declared;
pub mod fix;
pub mod forge;
pub mod model;
mod reference;
mod resolve;
pub mod review;
mod sandbox;
mod selection;
mod value;
mod variables;

pub use credentials::credentials;
use declared::variables;
pub use declared::{Declared, Var, is_ours};
pub use reference::reference;
pub use resolve::{Caller, Checkup, Purpose, Settings, host_name};
pub use selection::{Local, ReviewType, Selection};
pub use value::FromValue;
pub use variables::Variables;
