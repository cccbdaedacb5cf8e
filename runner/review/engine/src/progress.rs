//! What a review tells its caller while it runs. It never prints.

use crate::Report;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Stage {
    Fetch,
    Briefing,
    Lenses,
    Merge,
    Explore,
    Verify,
    Persist,
    // A fix's, which is followed by a review of its patch.
    Context,
    Plan,
    Patch,
    Validate,
    Post,
}

impl Stage {
    /// The stage of a review in which a call was made.
    pub fn of_call(call: &playrunner_llm::Call) -> Option<Self> {
        match call.stage.as_str() {
            "security" | "review" => Some(Self::Lenses),
            "explore" => Some(Self::Explore),
            "verify" => Some(Self::Verify),
            _ => None,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Fetch => "fetch",
            Self::Briefing => "briefing",
            Self::Lenses => "lenses",
            Self::Merge => "merge",
            Self::Explore => "explore",
            Self::Verify => "verify",
            Self::Persist => "persist",
            Self::Context => "context",
            Self::Plan => "plan",
            Self::Patch => "patch",
            Self::Validate => "validate",
            Self::Post => "post",
        }
    }
}

pub enum Progress<'a> {
    Started(Stage),
    /// With one line on what came of it.
    Finished(Stage, String),
    Note(String),
    /// The target is over, posting included.
    Done(&'a Report),
}

pub trait Observer: Send + Sync {
    /// `target` is a target's label, or empty for the run as a whole.
    fn notify(&self, target: &str, progress: Progress<'_>);
}

impl<F: Fn(&str, Progress<'_>) + Send + Sync> Observer for F {
    fn notify(&self, target: &str, progress: Progress<'_>) {
        self(target, progress);
    }
}
