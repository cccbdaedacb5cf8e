//! Finding a repository, and running git in it.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use tempfile::TempDir;

use crate::objects::Reader;
use crate::{Error, Logged, ObjectId, Result, Tree};

/// Variables by which a hook's git is told where its repository is.
const LOCATION: [&str; 8] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_QUARANTINE_PATH",
    "GIT_PREFIX",
];

/// The git program, with the environment that it runs in.
#[derive(Clone)]
pub struct Git {
    environment: BTreeMap<OsString, OsString>,
    location: BTreeMap<OsString, OsString>,
}

impl Git {
    pub fn new<K: Into<OsString>, V: Into<OsString>>(
        environment: impl IntoIterator<Item = (K, V)>,
    ) -> Self {
        let pairs = environment
            .into_iter()
            .map(|(name, value)| (name.into(), value.into()));
        let (location, environment) =
            pairs.partition(|(name, _)| LOCATION.iter().any(|known| name == known));
        Self {
            environment,
            location,
        }
    }

    /// `git`, in no particular repository, set so that it starts no hook and asks no question.
    pub fn command(&self) -> Command {
        let mut command = Command::new("git");
        command
            .env_clear()
            .envs(&self.environment)
            .envs([
                ("LC_ALL", "C"),
                ("GIT_TERMINAL_PROMPT", "0"),
                ("GIT_NO_REPLACE_OBJECTS", "1"),
            ])
            .args([
                "-c",
                "core.hooksPath=/dev/null",
                "-c",
                "core.fsmonitor=false",
            ])
            .stdin(Stdio::null());
        command
    }

    /// The repository that holds `path`.
    pub fn open(&self, path: &Path) -> Result<Repository> {
        self.discover(path, &BTreeMap::new())
    }

    /// [`Self::open`], for a process that runs in `cwd`. A hook's variables, and above all its
    /// index, apply if `path` is the hook's repository, and to no other.
    pub fn open_from(&self, cwd: &Path, path: &Path) -> Result<Repository> {
        let named = self.open(path);
        if self.location.is_empty() {
            return named;
        }
        let same = |one: &Path, other: &Path| {
            one.canonicalize()
                .is_ok_and(|one| other.canonicalize().is_ok_and(|other| one == other))
        };
        match (self.discover(cwd, &self.location), named) {
            (hooks, _) if same(cwd, path) => hooks,
            (Ok(hooks), Ok(named)) if same(&hooks.place.git_dir, &named.place.git_dir) => Ok(hooks),
            (_, named) => named,
        }
    }

    pub(crate) fn search_path(&self) -> Option<&OsString> {
        self.environment.get(OsStr::new("PATH"))
    }

    fn discover(&self, path: &Path, location: &BTreeMap<OsString, OsString>) -> Result<Repository> {
        if !path.is_dir() {
            return Err(Error::NotARepository(path.to_owned()));
        }
        let ask = |options: &[&str]| {
            let mut command = self.command();
            command.current_dir(path).envs(location).args(options);
            command.args([
                "rev-parse",
                "--path-format=absolute",
                "--git-dir",
                "--git-path",
                "objects",
            ]);
            command.args([
                "--git-path",
                "index",
                "--show-object-format",
                "--is-shallow-repository",
                "--show-cdup",
            ]);
            command.logged_output().map_err(Error::NoGit)
        };
        let mut git = self.clone();
        let mut output = ask(&[])?;
        if complaint(&output).contains("dubious ownership") {
            // Another user owns the checkout, as is usual in a container. Its configuration is not
            // trusted and could run a program during a fetch, so all transports are disabled.
            output = ask(&["-c", "safe.directory=*"])?;
            git.environment
                .insert("GIT_ALLOW_PROTOCOL".into(), "none".into());
        }
        if complaint(&output).contains("not a git repository") {
            return Err(Error::NotARepository(path.to_owned()));
        }
        let stdout = checked("rev-parse", output)?;
        // `rev-parse` prints back an option that it does not know.
        if stdout.starts_with(b"--path-format") {
            return Err(Error::OldGit);
        }
        let lines: Vec<&Path> = stdout
            .split(|byte| *byte == b'\n')
            .map(|line| Path::new(OsStr::from_bytes(line)))
            .collect();
        let [git_dir, objects, index, format, shallow, rest @ ..] = lines.as_slice() else {
            return Err(Error::unreadable("rev-parse"));
        };
        // Outside a working tree git prints no path to the top, so only the final empty piece is
        // left.
        let work_tree = match rest {
            [up, _] => Some(fs_err::canonicalize(path.join(up))?),
            _ => None,
        };
        let inherited = location.get(OsStr::new("GIT_ALTERNATE_OBJECT_DIRECTORIES"));
        let alternates = inherited
            .iter()
            .flat_map(std::env::split_paths)
            .map(|other| path.join(other));
        Ok(Repository::new(Place {
            git,
            git_dir: git_dir.into(),
            work_tree,
            stores: std::iter::once(objects.into()).chain(alternates).collect(),
            index: index.into(),
            sha256: *format == Path::new("sha256"),
            shallow: *shallow == Path::new("true"),
            _scratch: Vec::new(),
        }))
    }
}

#[derive(Clone)]
pub(crate) struct Place {
    pub git: Git,
    git_dir: PathBuf,
    work_tree: Option<PathBuf>,
    /// Object directories. New objects go into the first.
    pub stores: Vec<PathBuf>,
    index: PathBuf,
    pub sha256: bool,
    pub shallow: bool,
    _scratch: Vec<Arc<TempDir>>,
}

/// Cheap to clone. Clones share one process for reading objects.
#[derive(Clone)]
pub struct Repository {
    pub(crate) place: Arc<Place>,
    pub(crate) reader: Arc<Mutex<Option<Reader>>>,
}

impl Repository {
    fn new(place: Place) -> Self {
        Self {
            place: Arc::new(place),
            reader: Arc::default(),
        }
    }

    /// [`Git::command`], in this repository and away from its working tree.
    pub fn command(&self) -> Command {
        let Place {
            git,
            git_dir,
            stores,
            index,
            ..
        } = &*self.place;
        let mut command = git.command();
        command
            .current_dir(git_dir)
            .env("GIT_DIR", git_dir)
            .env("GIT_INDEX_FILE", index);
        if let Some((own, others)) = stores.split_first() {
            // Quoted, since a path may hold the colon that separates them.
            let quoted = |path: &PathBuf| {
                format!(
                    "\"{}\"",
                    path.to_string_lossy()
                        .replace('\\', "\\\\")
                        .replace('"', "\\\"")
                )
            };
            let others: Vec<String> = others.iter().map(quoted).collect();
            command
                .env("GIT_OBJECT_DIRECTORY", own)
                .env("GIT_ALTERNATE_OBJECT_DIRECTORIES", others.join(":"));
        }
        command
    }

    /// [`Self::command`], which does not fetch what a partial clone lacks.
    pub(crate) fn offline_command(&self) -> Command {
        let mut command = self.command();
        command.envs([("GIT_NO_LAZY_FETCH", "1"), ("GIT_ALLOW_PROTOCOL", "none")]);
        command
    }

    /// The output of a git command that must succeed.
    pub fn run(&self, arguments: &[&str]) -> Result<Vec<u8>> {
        let output = self
            .command()
            .args(arguments)
            .logged_output()
            .map_err(Error::NoGit)?;
        checked(&arguments.join(" "), output)
    }

    /// The one line that a git command prints, or `None` where it answers no with status 1.
    pub(crate) fn ask(&self, arguments: &[&str]) -> Result<Option<String>> {
        let output = self
            .command()
            .args(arguments)
            .logged_output()
            .map_err(Error::NoGit)?;
        if output.status.code() == Some(1) {
            return Ok(None);
        }
        Ok(Some(
            String::from_utf8_lossy(&checked(&arguments.join(" "), output)?)
                .trim()
                .to_owned(),
        ))
    }

    /// The top of the working tree. A bare repository has none.
    pub fn work_tree(&self) -> Option<&Path> {
        self.place.work_tree.as_deref()
    }

    /// A path that opens this repository again.
    pub fn path(&self) -> &Path {
        self.work_tree().unwrap_or(&self.place.git_dir)
    }

    /// What people call this repository: its directory's name.
    pub fn name(&self) -> String {
        let mut names = self.path().iter().rev().map(OsStr::to_string_lossy);
        let name = names.find(|name| name != ".git").unwrap_or_default();
        name.strip_suffix(".git").unwrap_or(&name).to_owned()
    }

    /// The checked-out branch, unless the head is detached.
    pub fn branch(&self) -> Result<Option<String>> {
        let name = self.ask(&["symbolic-ref", "--quiet", "HEAD"])?;
        Ok(name.map(|name| name.strip_prefix("refs/heads/").unwrap_or(&name).to_owned()))
    }

    /// The best common ancestor, if the two have one.
    pub fn merge_base(&self, one: &ObjectId, other: &ObjectId) -> Result<Option<ObjectId>> {
        match self.ask(&["merge-base", one.as_str(), other.as_str()])? {
            Some(id) => ObjectId::parse(&id)
                .map(Some)
                .ok_or_else(|| Error::unreadable("merge-base")),
            None if self.place.shallow => Err(Error::Shallow(format!(
                "a common ancestor of {} and {}",
                one.short(),
                other.short()
            ))),
            None => Ok(None),
        }
    }

    pub fn is_ancestor(&self, ancestor: &ObjectId, descendant: &ObjectId) -> Result<bool> {
        Ok(self.merge_base(ancestor, descendant)?.as_ref() == Some(ancestor))
    }

    /// Whether `commit` has a whole history of at most `count` commits.
    pub fn history_is_within(&self, commit: &ObjectId, count: usize) -> Result<bool> {
        let beyond = || {
            self.run(&[
                "rev-list",
                "--max-count=1",
                &format!("--skip={count}"),
                commit.as_str(),
                "--",
            ])
        };
        Ok(!self.place.shallow && beyond()?.is_empty())
    }

    /// At most `limit` commits that `tip` has and `base` lacks, along first parents, newest first.
    pub fn commits(&self, base: &ObjectId, tip: &ObjectId, limit: usize) -> Result<Vec<ObjectId>> {
        let (limit, range) = (format!("--max-count={limit}"), format!("{base}..{tip}"));
        let list = self.run(&["rev-list", "--first-parent", &limit, &range, "--"])?;
        Ok(String::from_utf8_lossy(&list)
            .lines()
            .filter_map(ObjectId::parse)
            .collect())
    }

    /// The messages of at most `limit` commits that `tip` has and `base` lacks, newest first.
    pub fn messages(&self, base: &ObjectId, tip: &ObjectId, limit: usize) -> Result<Vec<String>> {
        let list = self.run(&[
            "rev-list",
            "--no-merges",
            &format!("--max-count={limit}"),
            &format!("{base}..{tip}"),
            "--",
        ])?;
        String::from_utf8_lossy(&list)
            .lines()
            .map(|id| Ok(self.commit(id)?.message))
            .collect()
    }

    /// The tree of a commit, or a tree by its own id.
    pub fn tree(&self, id: &ObjectId) -> Tree {
        Tree::new(self.clone(), id.clone())
    }

    /// The tree with no files, which git always knows.
    pub fn empty_tree(&self) -> Tree {
        self.tree(&ObjectId::empty_tree(self.place.sha256))
    }

    /// A view of this repository whose new objects and index go into a temporary directory.
    /// Its index starts empty.
    pub fn overlay(&self) -> Result<Self> {
        let scratch = tempfile::tempdir()?;
        let mut place = Place::clone(&self.place);
        let objects = scratch.path().join("objects");
        fs_err::create_dir(&objects)?;
        place.stores.insert(0, objects);
        place.index = scratch.path().join("index");
        place._scratch.push(Arc::new(scratch));
        Ok(Self::new(place))
    }

    /// What is staged, as a tree. Nothing is written into the repository.
    pub fn staged(&self) -> Result<Tree> {
        self.with_own_index()?.index_tree()
    }

    /// An [overlay](Self::overlay) whose index is a copy of this one's.
    pub(crate) fn with_own_index(&self) -> Result<Self> {
        let overlay = self.overlay()?;
        if self.place.index.exists() {
            fs_err::copy(&self.place.index, &overlay.place.index)?;
            // By this, git knows which files may have changed within the tick that it was written.
            let written = fs_err::metadata(&self.place.index)?.modified()?;
            std::fs::File::open(&overlay.place.index)?.set_modified(written)?;
        } else if self.work_tree().is_none() {
            return Err(Error::NoIndex);
        }
        Ok(overlay)
    }

    /// Only for an overlay, since it writes objects.
    pub(crate) fn index_tree(&self) -> Result<Tree> {
        if self.place.index.exists() {
            // Git rereads files as new as the index, running their filters. A zero mtime prevents
            // that.
            std::fs::File::open(&self.place.index)?.set_modified(SystemTime::UNIX_EPOCH)?;
        }
        let written = self
            .run(&["-c", "core.splitIndex=false", "write-tree", "--missing-ok"])
            .map_err(|error| match error {
                Error::Failed { message, .. } if message.contains("unmerged") => Error::Unmerged,
                other => other,
            })?;
        let id = ObjectId::parse(String::from_utf8_lossy(&written).trim())
            .ok_or_else(|| Error::unreadable("write-tree"))?;
        Ok(self.tree(&id))
    }
}

fn complaint(output: &Output) -> String {
    let text = if output.status.success() {
        &[][..]
    } else {
        &output.stderr
    };
    String::from_utf8_lossy(text).trim().to_owned()
}

pub(crate) fn checked(command: &str, output: Output) -> Result<Vec<u8>> {
    if output.status.success() {
        Ok(output.stdout)
    } else {
        Err(Error::Failed {
            command: command.to_owned(),
            message: complaint(&output),
        })
    }
}
