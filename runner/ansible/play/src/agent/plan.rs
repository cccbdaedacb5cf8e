//! Plans the edits of `agent install` and `uninstall`, and keeps what it takes to undo them.

use std::collections::BTreeMap;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use playrunner_files::{PRIVATE, sha256_hex, write_atomic};
use playrunner_process::Environment;
use serde::{Deserialize, Serialize};

use super::settings_file::Syntax;

pub const CALLBACK: &str = "playrunner_agent";
const FORMAT: u32 = 1;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Target {
    ClaudeCode,
    CodexCli,
    GeminiCli,
    Shell,
    Ansible,
}

impl Target {
    pub const ALL: [Self; 5] = [
        Self::ClaudeCode,
        Self::CodexCli,
        Self::GeminiCli,
        Self::Shell,
        Self::Ansible,
    ];

    pub(super) fn file(self, environment: &Environment) -> PathBuf {
        let home = environment.home();
        let folder = |variable, name| {
            environment
                .get(variable)
                .map_or_else(|| home.join(name), PathBuf::from)
        };
        match self {
            Self::ClaudeCode => folder("CLAUDE_CONFIG_DIR", ".claude").join("settings.json"),
            Self::CodexCli => folder("CODEX_HOME", ".codex").join("config.toml"),
            Self::GeminiCli => home.join(".gemini/.env"),
            Self::Shell => {
                let zsh = match environment
                    .get("SHELL")
                    .and_then(|path| path.rsplit('/').next())
                {
                    Some("bash") => false,
                    shell => shell == Some("zsh") || home.join(".zshrc").exists(),
                };
                home.join(if zsh { ".zshrc" } else { ".bashrc" })
            }
            Self::Ansible => home.join(".ansible.cfg"),
        }
    }

    /// Whether this is an agent that has been run here. `Shell` and `Ansible` never are: they also
    /// change what people see, so the user must name them.
    pub(super) fn is_detected(self, environment: &Environment) -> bool {
        self < Self::Shell && self.file(environment).parent().is_some_and(Path::is_dir)
    }

    fn syntax(self) -> Syntax {
        match self {
            Self::ClaudeCode => Syntax::Json,
            Self::CodexCli => Syntax::Toml,
            Self::GeminiCli => Syntax::Script(""),
            Self::Shell => Syntax::Script("export "),
            Self::Ansible => Syntax::Ini,
        }
    }
}

/// How to take one edit back. It holds only the bytes that the edit replaced.
#[derive(Serialize, Deserialize)]
struct Undo {
    path: PathBuf,
    created: bool,
    previous_value: Option<String>,
    /// The file's digest after the edit.
    digest: String,
    replaced: Vec<u8>,
    start: usize,
    /// How many bytes at the end the edit left alone.
    tail: usize,
}

#[derive(Default, Serialize, Deserialize)]
struct Receipt {
    format: u32,
    edits: BTreeMap<Target, Undo>,
    /// The folders that we made.
    folders: Vec<PathBuf>,
}

/// `None` is a file that does not exist.
pub struct Change {
    pub path: PathBuf,
    pub before: Option<String>,
    pub after: Option<String>,
}

/// Every change is worked out before any is made, so that one bad file leaves all as they were.
pub struct Plan {
    receipt_path: PathBuf,
    receipt: Receipt,
    pub changes: Vec<Change>,
}

impl Plan {
    pub fn new(environment: &Environment) -> anyhow::Result<Self> {
        let receipt_path = environment
            .config_home()
            .join("playrunner/agent-install.json");
        let receipt = match read(&receipt_path)? {
            Some(text) => {
                serde_json::from_str(&text).with_context(|| receipt_path.display().to_string())?
            }
            None => Receipt {
                format: FORMAT,
                ..Receipt::default()
            },
        };
        ensure!(
            receipt.format == FORMAT,
            "a newer playrunner wrote {}",
            receipt_path.display()
        );
        Ok(Self {
            receipt_path,
            receipt,
            changes: Vec::new(),
        })
    }

    pub fn installed(&self) -> Vec<Target> {
        self.receipt.edits.keys().copied().collect()
    }

    /// Writes one of our own files, or for `None` removes it.
    pub fn put(&mut self, path: PathBuf, after: Option<String>) -> anyhow::Result<()> {
        let before = read(&path)?;
        self.changes.extend((before != after).then_some(Change {
            path,
            before,
            after,
        }));
        Ok(())
    }

    pub fn install(&mut self, target: Target, environment: &Environment) -> anyhow::Result<()> {
        let path = self
            .receipt
            .edits
            .get(&target)
            .map_or_else(|| target.file(environment), |undo| undo.path.clone());
        let before = read(&path)?;
        let old = before.as_deref().unwrap_or_default();
        let (previous_value, new) = edit(target, &path, old, Some(CALLBACK))?;
        if previous_value.as_deref() == Some(CALLBACK) {
            return Ok(());
        }
        let start = old
            .bytes()
            .zip(new.bytes())
            .take_while(|(a, b)| a == b)
            .count();
        let ends = old
            .bytes()
            .skip(start)
            .rev()
            .zip(new.bytes().skip(start).rev());
        let tail = ends.take_while(|(a, b)| a == b).count();
        let replaced = old.as_bytes()[start..old.len() - tail].to_vec();
        let (created, digest) = (before.is_none(), sha256_hex(&new));
        self.receipt.edits.insert(
            target,
            Undo {
                path: path.clone(),
                created,
                previous_value,
                digest,
                replaced,
                start,
                tail,
            },
        );
        self.put(path, Some(new))
    }

    /// Restores the file byte for byte. If it has changed since, only our setting is taken out.
    pub fn uninstall(&mut self, target: Target) -> anyhow::Result<()> {
        let Some(undo) = self.receipt.edits.remove(&target) else {
            return Ok(());
        };
        let Some(text) = read(&undo.path)? else {
            return Ok(());
        };
        let bytes = text.as_bytes();
        let ends = bytes
            .get(..undo.start)
            .zip(bytes.get(bytes.len().saturating_sub(undo.tail)..));
        let after = match ends.filter(|_| sha256_hex(bytes) == undo.digest) {
            Some(_) if undo.created => None,
            Some((head, tail)) => Some(String::from_utf8([head, &undo.replaced, tail].concat())?),
            None => match edit(target, &undo.path, &text, undo.previous_value.as_deref())? {
                (Some(value), restored) if value == CALLBACK => Some(restored),
                _ => return Ok(()),
            },
        };
        self.put(undo.path, after)
    }

    /// With `installed`, the receipt is written first, so that a failure midway can still be undone.
    pub fn apply(mut self, installed: bool) -> anyhow::Result<()> {
        if installed {
            let written = self
                .changes
                .iter()
                .filter(|change| change.after.is_some())
                .map(|change| &change.path);
            for folder in written
                .chain([&self.receipt_path])
                .filter_map(|path| path.parent())
            {
                self.receipt.folders.extend(
                    folder
                        .ancestors()
                        .take_while(|folder| !folder.exists())
                        .map(Path::to_owned),
                );
                fs_err::create_dir_all(folder)?;
            }
        }
        let save = || {
            write_atomic(
                &self.receipt_path,
                serde_json::to_vec(&self.receipt)?,
                PRIVATE,
            )
        };
        let adds = self
            .receipt
            .edits
            .values()
            .any(|undo| self.changes.iter().any(|change| change.path == undo.path));
        if adds {
            save()?;
        }
        for Change { path, after, .. } in &self.changes {
            let Some(text) = after else {
                fs_err::remove_file(path)?;
                continue;
            };
            // Dotfiles are often links into a repository, and must stay links.
            let real = path
                .canonicalize()
                .or_else(|_| Ok::<_, io::Error>(path.with_file_name("").join(path.read_link()?)));
            let real = real.unwrap_or_else(|_| path.clone());
            let permissions = real.metadata().map(|about| about.permissions());
            write_atomic(
                &real,
                text,
                permissions.as_ref().map_or(PRIVATE, PermissionsExt::mode),
            )?;
            if let Ok(permissions) = permissions {
                fs_err::set_permissions(&real, permissions)?;
            }
        }
        if installed {
            return Ok(save()?);
        }
        let _ = std::fs::remove_file(&self.receipt_path);
        self.receipt.folders.sort();
        // A folder that is not empty now has the user's files in it, and stays.
        self.receipt
            .folders
            .iter()
            .rev()
            .for_each(|folder| drop(std::fs::remove_dir(folder)));
        Ok(())
    }
}

fn read(path: &Path) -> anyhow::Result<Option<String>> {
    match fs_err::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        bytes => String::from_utf8(bytes?)
            .ok()
            .with_context(|| format!("{} is not UTF-8, so it is left alone", path.display()))
            .map(Some),
    }
}

/// The setting's present value, and the text with `value`. A byte-order mark and CRLF are kept.
fn edit(
    target: Target,
    path: &Path,
    text: &str,
    value: Option<&str>,
) -> anyhow::Result<(Option<String>, String)> {
    let body = text.trim_start_matches('\u{feff}');
    let mark = &text[..text.len() - body.len()];
    let crlf = body.contains('\n') && body.matches("\r\n").count() == body.matches('\n').count();
    let ending = if crlf { "\r\n" } else { "\n" };
    let body = body.replace(ending, "\n");
    let syntax = target.syntax();
    let edited = syntax
        .get(&body)
        .and_then(|present| Ok((present, syntax.set(&body, value)?)));
    let (present, body) =
        edited.with_context(|| format!("{}, which is left alone", path.display()))?;
    Ok((present, format!("{mark}{}", body.replace('\n', ending))))
}
