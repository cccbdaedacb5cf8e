//! The options of `ansible-playbook` that a review may be launched with.

use clap::{ArgAction, Parser};

/// Any other option, such as a listing, fails to parse, and so is left to Ansible.
#[derive(Parser)]
#[command(no_binary_name = true, disable_help_flag = true)]
#[command(args_override_self = true)]
pub struct CommandLine {
    pub playbook: String,
    #[arg(short, long, alias = "extra-var")]
    pub extra_vars: Vec<String>,
    #[arg(short, long, alias = "inventory-file")]
    pub inventory: Vec<String>,
    #[arg(short, long)]
    limit: Option<String>,
    #[arg(short = 'C', long)]
    pub check: bool,
    #[arg(short, long, value_delimiter = ',')]
    tags: Vec<String>,
    #[arg(long, value_delimiter = ',')]
    skip_tags: Vec<String>,
    #[arg(long = "vault-id", aliases = [
        "vault-password-file", "vault-pass-file", "become-password-file", "become-pass-file",
        "connection-password-file", "conn-pass-file",
    ])]
    password_sources: Vec<String>,
    #[arg(short = 'k', long = "ask-pass", action = ArgAction::Count, short_aliases = ['K', 'J'],
        aliases = ["ask-become-pass", "ask-vault-pass", "ask-vault-password"])]
    prompts: u8,

    /// These say how to reach a host or run a module on it, and a review does neither.
    #[arg(short = 'u', long = "user", short_aliases = ['c', 'f', 'T'], aliases = [
        "connection", "forks", "timeout", "private-key", "key-file", "become-method",
        "become-user", "ssh-common-args", "ssh-extra-args", "scp-extra-args", "sftp-extra-args",
    ])]
    _connection_options: Vec<String>,
    #[arg(short = 'v', long = "verbose", action = ArgAction::Count, short_aliases = ['b', 'D'],
        aliases = ["become", "diff", "force-handlers"])]
    _switches: u8,
}

impl CommandLine {
    pub fn read(arguments: &[String]) -> Option<Self> {
        Self::try_parse_from(arguments).ok()
    }

    /// Whether the options may choose what runs, or bring a password.
    pub fn needs_ansible(&self) -> bool {
        let lists = [&self.tags, &self.skip_tags, &self.password_sources];
        lists.iter().any(|list| !list.is_empty())
            || self.prompts > 0
            || self.doubtful_limit().is_some()
    }

    /// The limit, unless it surely selects `localhost`.
    pub fn doubtful_limit(&self) -> Option<&str> {
        self.limit.as_deref().filter(|limit| {
            let mut terms = limit.split([',', ':']).map(str::trim);
            limit.contains(['!', '&', '@', '~', '[']) || !terms.any(|term| term == "localhost")
        })
    }

    pub fn runs_untagged_tasks(&self) -> bool {
        let covers_them = |tags: &[String]| {
            tags.iter()
                .any(|tag| matches!(tag.trim(), "all" | "untagged"))
        };
        (self.tags.is_empty() || covers_them(&self.tags)) && !covers_them(&self.skip_tags)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(line: &str) -> Option<CommandLine> {
        CommandLine::read(&shlex::split(line).unwrap()).filter(|line| !line.needs_ansible())
    }

    #[test]
    fn the_playbook_may_come_first_or_last() {
        let awx = read("-u root -vvC -i /runner/inventory -e @a -e@b --extra-vars=c=d x.yml");
        let awx = awx.unwrap();
        assert_eq!((awx.playbook.as_str(), awx.check), ("x.yml", true));
        assert_eq!(awx.extra_vars, ["@a", "@b", "c=d"]);
        assert_eq!(
            read("x.yml --forks 5 -c local -b").unwrap().playbook,
            "x.yml"
        );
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
            "--help",
            "--version",
            "second.yml",
            "--limit web",
            "--limit 'localhost,!localhost'",
        ] {
            assert!(read(&format!("x.yml {options}")).is_none(), "{options}");
        }
        assert!(read("x.yml --limit web,localhost").is_some());
    }
}
