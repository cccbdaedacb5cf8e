//! A sandbox behind an OpenShell gateway, over gRPC.

mod api;
mod channel;
mod credentials;
mod kubernetes;
mod policy;
mod sandbox;
mod settings;
mod tls;
mod upload;
mod variables;

/// The messages of proto/, as prost generates them.
#[allow(dead_code)]
mod generated {
    include!(concat!(env!("OUT_DIR"), "/wire.rs"));
}
use generated::openshell as wire;

pub use policy::Policy;
pub(crate) use sandbox::connect;
pub use settings::{Certificates, Cluster, Settings, Token, parse_gateway};
