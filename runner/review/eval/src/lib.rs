//! Measures review quality on cases with known defects.
//!
//! An [`Evaluation`] reviews each [`Case`], matches what was found with what is known, and adds
//! it up as a [`Report`]. Matching and statistics do no I/O.

mod case;
mod compare;
mod evaluation;
pub mod import;
mod judge;
mod matching;
mod observation;
pub mod report;
mod revisions;
mod statistics;

pub use case::{Case, Defect, Entry, Place, read_cases};
pub use compare::Comparison;
pub use evaluation::{Evaluation, Mode};
pub use report::{CaseResult, Criteria, Report};
pub use revisions::Repositories;
