//! What people have asked for and not yet been told, and whether each may have it.
//!
//! It is worked out from the comments alone. Our response marks a request as answered.

use std::collections::{BTreeSet, HashMap};

use jiff::{SignedDuration, Timestamp};
use playrunner_engine::{Engine, Reviewer};
use playrunner_forge::{Comment, Forge, Pull, Result, Thread, User};

use super::command::{Command, Verb};
use crate::Settings;
use crate::history::History;
use crate::marker::{self, OfAnswer, Standing};

/// An answer to an older comment would surprise whoever wrote it.
const MAX_AGE: SignedDuration = SignedDuration::from_hours(7 * 24);
/// Past these we fall silent, so that nobody can keep us talking.
const MAX_REFUSALS_EACH: usize = 3;
const MAX_UNPAID_RESPONSES: usize = 50;
const MAX_RULE_CHARACTERS: usize = 1000;

#[derive(Clone)]
pub struct Request {
    /// Names the comment in our response's marker.
    pub key: String,
    pub comment: Comment,
    /// The same comment, if it is on a line.
    pub thread: Option<Thread>,
    pub want: Want,
    pub is_writers: bool,
}

#[derive(Clone, PartialEq)]
pub enum Want {
    /// Only these words, which cost nothing.
    Words(Standing, String),
    Review {
        forced: bool,
    },
    Answer(String),
    Task(Task),
}

/// What needs a branch to be pushed.
#[derive(Clone, PartialEq)]
pub enum Task {
    /// The findings with these fingerprints.
    Fix(Vec<String>),
    Remember(String),
}

pub fn key_of(comment: &Comment, thread: Option<&Thread>) -> String {
    // GitHub numbers the two kinds apart.
    format!("{}{}", if thread.is_some() { "t" } else { "c" }, comment.id)
}

pub struct Judge<'a> {
    pub forge: &'a dyn Forge,
    pub pull: &'a Pull,
    pub history: &'a History,
    pub dismissed: &'a BTreeSet<String>,
    pub settings: &'a Settings,
    pub reviewer: &'a Reviewer,
}

impl Judge<'_> {
    /// Those that are due a response, the oldest first.
    pub async fn requests(&self) -> Result<Vec<Request>> {
        let answers = Vec::from_iter(self.history.answers().map(|(_, _, marker)| marker));
        let standing_of = |key: &str| {
            let answer = answers.iter().find(|it| it.request == key);
            answer.map(|it: &OfAnswer| it.standing)
        };
        let mut paid = answers.iter().filter(|it| it.standing.is_paid()).count();
        let mut unpaid = answers.len() - paid;
        let mut refusals: HashMap<&User, usize> = HashMap::new();
        let mut writers: HashMap<&User, bool> = HashMap::new();
        let mut requests = Vec::new();
        for (comment, thread) in self.history.in_order() {
            let (user, key) = (&comment.author, key_of(comment, thread));
            let refused = refusals.entry(user).or_default();
            if let Some(standing) = standing_of(&key) {
                *refused += usize::from(standing == Standing::Refused);
                continue;
            }
            let command = Command::read(&comment.body);
            if !self.is_heard(comment) || !(command.is_some() || self.is_reply(thread)) {
                continue;
            }
            if !writers.contains_key(user) {
                writers.insert(user, self.forge.can_push(&self.pull.id.repo, user).await?);
            }
            let is_writers = writers[user];
            let want = match self.want(comment, command, is_writers) {
                // Others may talk in a thread without being told off.
                Err(_)
                    if command.is_none() && !(comment.edited && self.may_ask(user, is_writers)) =>
                {
                    continue;
                }
                Ok(Want::Words(standing, text)) => Want::Words(standing, text),
                Ok(_) if paid >= self.settings.max_requests => {
                    let text = format!(
                        "This pull request has had the {} that it may have.",
                        playrunner_text::count(self.settings.max_requests, "paid request")
                    );
                    Want::Words(Standing::Refused, text)
                }
                Ok(want) => want,
                Err(why) => Want::Words(Standing::Refused, why),
            };
            if let Want::Words(standing, _) = want {
                *refused += usize::from(standing == Standing::Refused);
                let is_tiresome = standing == Standing::Refused && *refused > MAX_REFUSALS_EACH;
                if is_tiresome || unpaid >= MAX_UNPAID_RESPONSES {
                    continue;
                }
                unpaid += 1;
            } else {
                paid += 1;
            }
            requests.push(Request {
                key,
                comment: comment.clone(),
                thread: thread.cloned(),
                want,
                is_writers,
            });
        }
        Ok(requests)
    }

    fn is_heard(&self, comment: &Comment) -> bool {
        let (user, now) = (&comment.author, Timestamp::now());
        let is_recent = (comment.created).is_some_and(|at| now.duration_since(at) < MAX_AGE);
        let is_a_program =
            user.is_bot() || self.history.is_me(user) || marker::is_marked(&comment.body);
        is_recent && !is_a_program && !user.login.is_empty()
    }

    /// Whether it follows a finding of ours, in a thread that is still open.
    fn is_reply(&self, thread: Option<&Thread>) -> bool {
        thread.is_some_and(|reply| {
            (self.history.findings_before(reply)).any(|(first, _)| first.resolved_by.is_none())
        })
    }

    fn may_ask(&self, user: &User, is_writer: bool) -> bool {
        is_writer || user.is(&self.pull.author)
    }

    /// The error is the reason for a refusal. A reply has no `command`.
    fn want(
        &self,
        comment: &Comment,
        command: Option<Command>,
        is_writer: bool,
    ) -> Result<Want, String> {
        let verb = command.map_or(Verb::Ask, |it| it.verb);
        let name = format!("`playrunner {}`", verb.name());
        let require = |holds: bool, why: &str| holds.then_some(()).ok_or_else(|| why.to_owned());
        require(verb != Verb::Help, &self.help())?;
        require(self.obeys(verb), &format!("{name} is turned off here."))?;
        require(
            !comment.edited,
            "That comment has been edited, and others can edit a comment. Please write a new one.",
        )?;
        let user = &comment.author;
        match verb {
            Verb::Ask => require(
                self.may_ask(user, is_writer),
                &format!("{name} is for the author and for people with write access."),
            ),
            Verb::Dismiss if user.is(&self.pull.author) => Err(
                "The author cannot dismiss a finding. Ask a maintainer, or reply in its thread with why it is wrong."
                    .to_owned(),
            ),
            _ => require(is_writer, &format!("{name} needs write access, and I cannot see that you have it. If you have it through a team, ask for my account to be added to that team.")),
        }?;
        let has_model = matches!(self.reviewer.engine, Engine::Model(_));
        require(
            has_model || !matches!(verb, Verb::Ask | Verb::Fix),
            &format!("{name} needs a model, and only the built-in rules run here."),
        )?;
        let Some(command) = command else {
            return Ok(Want::Answer(comment.body.clone()));
        };
        let text = command.text.to_owned();
        require(
            !text.is_empty() || !matches!(verb, Verb::Ask | Verb::Remember),
            &format!("Put your words after {name}."),
        )?;
        Ok(match verb {
            Verb::Review => Want::Review {
                forced: command.is_forced(),
            },
            Verb::Ask => Want::Answer(text),
            Verb::Help => return Err(self.help()),
            Verb::Remember => {
                require(
                    !self.reviewer.options.policy.locks("rules"),
                    "The organisation's policy locks `rules`, so a rule in this repository would be ignored.",
                )?;
                require(
                    text.chars().count() <= MAX_RULE_CHARACTERS,
                    &format!("A rule may have {MAX_RULE_CHARACTERS} characters at most."),
                )?;
                Want::Task(Task::Remember(text))
            }
            Verb::Dismiss => {
                let named = self.findings(command)?.join("`, `");
                let text = format!("Dismissed `{named}`. To undo that, delete your comment.");
                Want::Words(Standing::Acknowledged, text)
            }
            Verb::Fix => {
                let named = self.findings(command)?;
                require(
                    !named.iter().any(|it| self.dismissed.contains(it)),
                    "A finding that has been dismissed is not fixed.",
                )?;
                require(
                    self.pull.head_branch.is_some(),
                    "Code from a fork is never pushed to this repository.",
                )?;
                require(
                    self.reviewer.sandbox.is_some(),
                    "A fix must be proven in a sandbox, and there is none here.",
                )?;
                Want::Task(Task::Fix(named))
            }
        })
    }

    fn obeys(&self, verb: Verb) -> bool {
        verb == Verb::Dismiss || self.settings.verbs.contains(&verb)
    }

    fn help(&self) -> String {
        let uses = [
            (Verb::Ask, " QUESTION", "answers from the code"),
            (Verb::Review, "", "reviews the latest commit"),
            (Verb::Dismiss, " ID", "dismisses a finding"),
            (Verb::Fix, " ID", "proposes a tested fix"),
            (Verb::Remember, " RULE", "proposes a rule for later reviews"),
        ];
        let lines = (uses.iter().filter(|it| self.obeys(it.0)))
            .map(|(verb, takes, does)| format!("\n- `playrunner {}{takes}` {does}.", verb.name()));
        format!("These are my commands:\n{}", String::from_iter(lines))
    }

    /// The findings that the command names, if the pull request has any of them.
    fn findings(&self, command: Command) -> Result<Vec<String>, String> {
        let states = self.history.state.iter().chain(&self.history.other_states);
        let is_known = |id: &&str| {
            states.clone().any(|state| state.holds(id))
                || self.history.thread(id).is_some_and(|(_, it)| !it.fixed)
        };
        let known = BTreeSet::from_iter(command.fingerprints().filter(is_known));
        if known.is_empty() {
            return Err(format!(
                "That names no open finding. Write `playrunner {} ID`, with the id that is shown beside one.",
                command.verb.name()
            ));
        }
        Ok(known.into_iter().map(str::to_owned).collect())
    }
}
