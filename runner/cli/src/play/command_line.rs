//! The little of ansible-playbook's command line that a journal needs to understand.

const SHORT_WITH_VALUE: &str = "ceiflMtTu";
const LONG_WITH_VALUE: &str = "become-method become-pass-file become-password-file become-user \
    conn-pass-file connection connection-password-file extra-vars forks inventory inventory-file \
    key-file limit module-path private-key scp-extra-args sftp-extra-args skip-tags \
    ssh-common-args ssh-extra-args start-at-task tags timeout user vault-id vault-pass-file \
    vault-password-file";

#[derive(Default)]
pub struct CommandLine<'a> {
    pub playbooks: Vec<&'a str>,
    pub extra_variables: Vec<&'a str>,
    pub inventories: Vec<&'a str>,
    pub limit: Option<&'a str>,
    /// An option that makes Ansible print something instead of running the playbook.
    pub listing: Option<&'a str>,
}

impl<'a> CommandLine<'a> {
    pub fn read(arguments: &'a [String]) -> Self {
        let mut line = Self::default();
        let mut words = arguments.iter().map(String::as_str);
        while let Some(word) = words.next() {
            let (letter, attached) = if word == "--" {
                line.playbooks.extend(&mut words);
                break;
            } else if let Some(long) = word.strip_prefix("--") {
                let (name, attached) = long
                    .split_once('=')
                    .map_or((long, None), |(name, value)| (name, Some(value)));
                if ["list-", "syn", "help", "version"]
                    .iter()
                    .any(|start| name.starts_with(start))
                {
                    line.listing = Some(word);
                }
                // Ansible accepts the beginning of a name.
                if name == "become"
                    || !LONG_WITH_VALUE
                        .split(' ')
                        .any(|option| option.starts_with(name))
                {
                    continue;
                }
                let known = [("extra-vars", 'e'), ("inventory-file", 'i'), ("limit", 'l')];
                let option = known.iter().find(|(option, _)| option.starts_with(name));
                (option.map(|(_, letter)| *letter), attached)
            } else if let Some(letters) = word.strip_prefix('-') {
                let Some(at) = letters.find(|letter| SHORT_WITH_VALUE.contains(letter)) else {
                    continue;
                };
                let rest = &letters[at + 1..];
                (
                    letters[at..].chars().next(),
                    (!rest.is_empty()).then(|| rest.strip_prefix('=').unwrap_or(rest)),
                )
            } else {
                line.playbooks.push(word);
                continue;
            };
            let value = attached.or_else(|| words.next());
            match letter {
                Some('e') => line.extra_variables.extend(value),
                Some('i') => line.inventories.extend(value),
                Some('l') => line.limit = value,
                _ => {}
            }
        }
        line
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_not_taken_for_playbooks() {
        let words =
            shlex::split("-vi a.yml --become b.yml --inv=x --extra a=1 -be@f -t c.yml -- -d.yml")
                .unwrap();
        let line = CommandLine::read(&words);
        assert_eq!(line.playbooks, ["b.yml", "-d.yml"]);
        assert_eq!(line.inventories, ["a.yml", "x"]);
        assert_eq!(line.extra_variables, ["a=1", "@f"]);
    }
}
