//! `ansible-playbook`'s arguments.

/// What an option does, as far as playrunner cares.
#[derive(Clone, Copy, PartialEq)]
enum Effect {
    ExtraVars,
    Inventory,
    Limit,
    Tags,
    SkipTags,
    Check,
    /// Prompts for a password, or names a file or a script that gives one.
    Password,
    /// Says how to reach a host or to report on a task, and not what runs.
    Incidental,
    /// Anything else.
    Other,
}

/// The options that take a value: each effect's letters and long names.
const WITH_VALUE: [(Effect, &str, &str); 8] = [
    (Effect::ExtraVars, "e", "extra-vars extra-var"),
    (Effect::Inventory, "i", "inventory inventory-file"),
    (Effect::Limit, "l", "limit"),
    (Effect::Tags, "t", "tags"),
    (Effect::SkipTags, "", "skip-tags"),
    (
        Effect::Password,
        "",
        "vault-id vault-password-file vault-pass-file become-password-file become-pass-file \
        connection-password-file conn-pass-file",
    ),
    (
        Effect::Incidental,
        "ucfT",
        "user connection forks timeout private-key key-file become-method become-user \
        ssh-common-args ssh-extra-args scp-extra-args sftp-extra-args",
    ),
    (Effect::Other, "M", "module-path start-at-task"),
];
const SWITCHES: [(Effect, &str, &str); 3] = [
    (Effect::Check, "C", "check"),
    (
        Effect::Password,
        "kKJ",
        "ask-pass ask-become-pass ask-vault-pass ask-vault-password",
    ),
    (
        Effect::Incidental,
        "vbD",
        "verbose become diff force-handlers",
    ),
];
/// How the options begin that print something instead of running the playbook.
const LISTINGS: [&str; 4] = ["list-", "syn", "help", "version"];

#[derive(Default)]
pub struct Arguments<'a> {
    pub playbooks: Vec<&'a str>,
    /// The value of each `-e`.
    pub extra_vars: Vec<&'a str>,
    pub inventories: Vec<&'a str>,
    pub limit: Option<&'a str>,
    pub check: bool,
    /// An option that makes Ansible print something instead of running the playbook.
    pub listing: Option<&'a str>,
    tags: Vec<&'a str>,
    skip_tags: Vec<&'a str>,
    needs_password: bool,
    /// An option was unknown, abbreviated or malformed, so the fields may not tell the whole story.
    has_unclear_option: bool,
}

impl<'a> Arguments<'a> {
    /// Reads what it can. Refusing bad arguments is left to Ansible.
    pub fn read(arguments: &'a [String]) -> Self {
        let mut read = Self::default();
        let mut words = arguments.iter().map(String::as_str);
        while let Some(word) = words.next() {
            let option = if word == "--" {
                read.playbooks.extend(&mut words);
                None
            } else if let Some(long) = word.strip_prefix("--") {
                if LISTINGS.iter().any(|start| long.starts_with(start)) {
                    read.listing = Some(word);
                }
                read.long_option(long)
            } else if let Some(letters) = word.strip_prefix('-').filter(|rest| !rest.is_empty()) {
                read.short_options(letters)
            } else {
                read.playbooks.push(word);
                None
            };
            if let Some((effect, attached)) = option {
                let value = attached.or_else(|| words.next());
                let is_missing = value.is_none_or(|word| word.len() > 1 && word.starts_with('-'));
                read.has_unclear_option |= attached.is_none() && is_missing;
                read.apply(effect, value);
            }
        }
        read
    }

    /// Applies a switch. For an option with a value, returns its effect and any attached value.
    fn long_option(&mut self, long: &'a str) -> Option<(Effect, Option<&'a str>)> {
        let (name, attached) = long
            .split_once('=')
            .map_or((long, None), |(name, value)| (name, Some(value)));
        if let Some(effect) = by_name(&SWITCHES, |known| known == name) {
            self.has_unclear_option |= attached.is_some();
            self.apply(effect, None);
            return None;
        }
        let exact = by_name(&WITH_VALUE, |known| known == name);
        self.has_unclear_option |= exact.is_none();
        // Ansible accepts the beginning of a name.
        let effect = exact.or_else(|| by_name(&WITH_VALUE, |known| known.starts_with(name)))?;
        Some((effect, attached))
    }

    /// As `long_option`, for a cluster such as `-vvi`. The rest of the word may be the value.
    fn short_options(&mut self, letters: &'a str) -> Option<(Effect, Option<&'a str>)> {
        for (at, letter) in letters.char_indices() {
            if let Some(effect) = by_letter(&WITH_VALUE, letter) {
                let rest = Some(&letters[at + 1..]).filter(|rest| !rest.is_empty());
                return Some((
                    effect,
                    rest.map(|rest| rest.strip_prefix('=').unwrap_or(rest)),
                ));
            }
            self.apply(by_letter(&SWITCHES, letter).unwrap_or(Effect::Other), None);
        }
        None
    }

    fn apply(&mut self, effect: Effect, value: Option<&'a str>) {
        let items = value.into_iter().flat_map(|list| list.split(','));
        match effect {
            Effect::ExtraVars => self.extra_vars.extend(value),
            Effect::Inventory => self.inventories.extend(value),
            Effect::Limit => self.limit = value,
            Effect::Tags => self.tags.extend(items),
            Effect::SkipTags => self.skip_tags.extend(items),
            Effect::Check => self.check = true,
            Effect::Password => self.needs_password = true,
            Effect::Incidental => {}
            Effect::Other => self.has_unclear_option = true,
        }
    }

    /// The playbook, if there is just one and every option was understood.
    pub fn sole_playbook(&self) -> Option<&'a str> {
        match self.playbooks[..] {
            [playbook] if !self.has_unclear_option => Some(playbook),
            _ => None,
        }
    }

    /// Whether the options may choose what runs on `localhost`, or bring a password.
    pub fn needs_ansible(&self) -> bool {
        !self.tags.is_empty()
            || !self.skip_tags.is_empty()
            || self.needs_password
            || self.doubtful_limit().is_some()
    }

    /// The limit, unless it surely selects `localhost`.
    pub fn doubtful_limit(&self) -> Option<&'a str> {
        self.limit.filter(|limit| {
            let mut terms = limit.split([',', ':']).map(str::trim);
            limit.contains(['!', '&', '@', '~', '[']) || !terms.any(|term| term == "localhost")
        })
    }

    pub fn runs_untagged_tasks(&self) -> bool {
        let covers_them = |tags: &[&str]| {
            tags.iter()
                .any(|tag| matches!(tag.trim(), "all" | "untagged"))
        };
        (self.tags.is_empty() || covers_them(&self.tags)) && !covers_them(&self.skip_tags)
    }
}

fn by_name(table: &[(Effect, &str, &str)], fits: impl Fn(&str) -> bool) -> Option<Effect> {
    let row = table.iter().find(|(.., names)| names.split(' ').any(&fits));
    row.map(|(effect, ..)| *effect)
}

fn by_letter(table: &[(Effect, &str, &str)], letter: char) -> Option<Effect> {
    let row = table
        .iter()
        .find(|(_, letters, _)| letters.contains(letter));
    row.map(|(effect, ..)| *effect)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(line: &str) -> Vec<String> {
        line.split(' ').map(str::to_owned).collect()
    }

    fn runs_without_ansible(line: &str) -> bool {
        let words = words(line);
        let read = Arguments::read(&words);
        read.sole_playbook() == Some("x.yml") && !read.needs_ansible()
    }

    #[test]
    fn values_are_not_taken_for_playbooks() {
        let words = words("-vCi a.yml --become b.yml --inv=x --extra a=1 -be@f -t c.yml -- -d.yml");
        let read = Arguments::read(&words);
        assert_eq!(read.playbooks, ["b.yml", "-d.yml"]);
        assert_eq!(read.inventories, ["a.yml", "x"]);
        assert_eq!(read.extra_vars, ["a=1", "@f"]);
        assert!(read.check);
    }

    #[test]
    fn the_playbook_may_come_first_or_last() {
        assert!(runs_without_ansible(
            "-u root -vvC -i /runner/inventory -e @a -e@b --extra-vars=c=d x.yml"
        ));
        assert!(runs_without_ansible(
            "x.yml --forks 5 -c local -b --limit web,localhost"
        ));
    }

    #[test]
    fn options_that_change_what_runs_are_left_to_ansible() {
        for options in [
            "--syntax-check",
            "--list-tasks",
            "--tags a",
            "--skip-tags all",
            "--ask-vault-pass",
            "--vault-id a@prompt",
            "--step",
            "--start-at-task a",
            "--help",
            "-h",
            "--version",
            "--che",
            "--check=no",
            "-e",
            "-e -v",
            "second.yml",
            "--limit web",
            "--limit localhost,!localhost",
        ] {
            assert!(
                !runs_without_ansible(&format!("x.yml {options}")),
                "{options}"
            );
        }
    }
}
