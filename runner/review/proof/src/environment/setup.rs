//! Runs a recipe's commands on the trusted tree, and saves what they leave.

use std::collections::BTreeSet;
use std::fs::File;
use std::time::Duration;

use playrunner_git::{Mode, Tree};
use playrunner_sandbox::{Backend, Command, Ending, Error, Output, Plan, Sandbox};
use playrunner_text::{clip, lossless};
use tokio::time::Instant;

use super::Allowance;
use crate::workshop::archive;
use crate::{Project, blocking, word};

/// A script that sets the variables that the setup exported.
pub const EXPORTS: &str = "/tmp/work/exports";
/// Set by the shell, and not by the setup.
const SHELL_VARIABLES: [&str; 4] = ["_", "OLDPWD", "PWD", "SHLVL"];
const SHOWN_LINES: usize = 12;
const STEP_TIMEOUT: Duration = Duration::from_secs(300);
const MAX_INPUT_BYTES: usize = 900_000;

/// Writes the snapshot to `file`. Returns a note for the report, if one is due.
pub async fn run(
    backend: &Backend,
    allowance: &Allowance,
    project: &Project,
    image: Option<&str>,
    file: File,
) -> Result<Option<String>, String> {
    let failed = |error: Error| format!("the repository's setup could not be run: {error}");
    let too_large = || {
        format!(
            "the repository's setup wrote more than {} MiB. Raise sandbox_environment_mib, or have it keep less",
            allowance.max_bytes >> 20
        )
    };
    let tree = archive(&project.trusted).await?;
    let purpose = format!("setup for {}", project.label);
    let plan = Plan {
        image,
        hosts: Some(&allowance.hosts),
        ..Plan::new(&purpose, tree.path())
    };
    let sandbox = backend.start(plan).await.map_err(failed)?;
    let ceiling = disk_use(&sandbox).await.unwrap_or_default() + allowance.max_bytes;
    let command = Command::new(script(&project.recipe.setup, allowance.max_bytes));
    let command = command.timeout(allowance.setup_timeout);
    let (output, refused) = tokio::select! {
        ended = sandbox.run_connected(&command) => ended.map_err(failed)?,
        () = outgrown(&sandbox, ceiling) => return Err(too_large()),
    };
    tracing::debug!(target: "playrunner_proof", "{purpose}: {:?}", output.ending);
    if disk_use(&sandbox).await.is_some_and(|used| used >= ceiling) {
        return Err(too_large());
    }
    let refused = (!refused.is_empty()).then(|| Vec::from_iter(refused).join(", "));
    if !output.succeeded() {
        return Err(explain(&output, refused, allowance, backend));
    }
    keep_exports(&sandbox).await.map_err(failed)?;
    remove_tracked(&sandbox, &project.trusted)
        .await
        .map_err(failed)?;
    if !sandbox
        .save(file, allowance.max_bytes)
        .await
        .map_err(failed)?
    {
        return Err(too_large());
    }
    Ok(refused.map(|hosts| {
        format!("Setup was refused {hosts}, which sandbox_setup_hosts does not list, and succeeded without it.")
    }))
}

fn script(commands: &[String], max_bytes: u64) -> String {
    // `ulimit` stops one endless file at once. Shells count it in 512 bytes, or in 1024.
    let mut script = format!(
        "exec 2>&1\nulimit -f {}\ncat /proc/self/environ >/tmp/before\n\
         trap 'cat /proc/self/environ >/tmp/after' EXIT\nset -e\n",
        max_bytes / 512 + 1
    );
    for command in commands.iter().map(|command| word(command)) {
        script += &format!("printf '$ %s\\n' {command}\neval {command}\n");
    }
    script
}

fn explain(
    output: &Output,
    refused: Option<String>,
    allowance: &Allowance,
    backend: &Backend,
) -> String {
    let ending = match output.ending {
        Ending::Exited(code) => format!("failed with exit code {code}"),
        Ending::TimedOut => format!(
            "was stopped after {:?}, which is sandbox_setup_timeout",
            allowance.setup_timeout
        ),
    };
    let hosts = match refused {
        Some(hosts) => format!(" It was refused {hosts}, which sandbox_setup_hosts does not list."),
        // The gateway does not tell us what its proxy refused.
        None if backend.is_openshell() => match &allowance.hosts[..] {
            [] => " It could reach no host, since sandbox_setup_hosts is empty.".to_owned(),
            hosts => format!(
                " It could reach only sandbox_setup_hosts: {}.",
                Vec::from_iter(hosts.iter().map(ToString::to_string)).join(", ")
            ),
        },
        None => String::new(),
    };
    let text = output.text();
    let lines = Vec::from_iter(text.lines().filter(|line| !line.trim().is_empty()));
    let tail = lines.len().saturating_sub(SHOWN_LINES);
    let command = lines.iter().rposition(|line| line.starts_with("$ "));
    let shown = (command.filter(|at| *at < tail).into_iter()).chain(tail..lines.len());
    let shown = Vec::from_iter(shown.map(|at| clip(lines[at], 300))).join("\n");
    format!("the repository's setup {ending}.{hosts} It ended:\n{shown}")
}

/// The bytes in the places that a command can write to, but for the relay's copy.
async fn disk_use(sandbox: &Sandbox) -> Option<u64> {
    let command = Command::new("du -sk /tmp /var/tmp /dev/shm; du -sk /tmp/relay");
    let output = sandbox.run(&command).await.ok()?.stdout;
    let size = |place: &str| {
        let sizes = output.lines().filter_map(|line| line.split_once('\t'));
        let mut sizes = sizes.filter(|(_, path)| *path == place);
        sizes
            .next_back()
            .and_then(|(kib, _)| kib.parse::<u64>().ok())
    };
    let others = ["/var/tmp", "/dev/shm"].into_iter().filter_map(size);
    let total = others.fold(size("/tmp")?, u64::saturating_add);
    Some((total.saturating_sub(size("/tmp/relay").unwrap_or_default())).saturating_mul(1024))
}

/// Ends when the sandbox holds `ceiling` bytes. Only a container has a disk that fills by itself.
async fn outgrown(sandbox: &Sandbox, ceiling: u64) {
    let mut pause = Duration::from_secs(1);
    loop {
        tokio::time::sleep(pause).await;
        let started = Instant::now();
        if disk_use(sandbox).await.is_some_and(|used| used >= ceiling) {
            return;
        }
        pause = (started.elapsed() * 5).clamp(Duration::from_secs(1), Duration::from_secs(5));
    }
}

/// So that a virtual environment that the setup activated is active for the checks too.
async fn keep_exports(sandbox: &Sandbox) -> Result<(), Error> {
    let read = async |path: &str| {
        let command = Command::new(format!("cat {path}")).output_limit(MAX_INPUT_BYTES / 4);
        Ok::<_, Error>(sandbox.run(&command).await?.stdout)
    };
    let (before, after) = tokio::try_join!(read("/tmp/before"), read("/tmp/after"))?;
    step(
        sandbox,
        &format!("cat >{EXPORTS}"),
        exports(&before, &after).into(),
    )
    .await
}

fn exports(before: &str, after: &str) -> String {
    let before = BTreeSet::from_iter(before.split('\0'));
    let changed = after.split('\0').filter(|entry| !before.contains(entry));
    let is_kept = |name: &str| {
        name.starts_with(|c: char| !c.is_ascii_digit())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
            && !SHELL_VARIABLES.contains(&name)
    };
    (changed.filter_map(|entry| entry.split_once('=')))
        .filter(|(name, _)| is_kept(name))
        .map(|(name, value)| format!("export {name}={}\n", word(value)))
        .collect()
}

/// Leaves only what the setup added, so that a file that a change deletes is really gone.
async fn remove_tracked(sandbox: &Sandbox, tree: &Tree) -> Result<(), Error> {
    let tree = tree.clone();
    let paths = blocking(move || {
        let files = tree
            .entries()?
            .iter()
            .filter(|it| it.mode != Mode::Submodule);
        Ok::<_, playrunner_git::Error>(Vec::from_iter(files.map(|it| it.path.clone())))
    });
    let files = paths.await.map_err(std::io::Error::other)?;
    let parents =
        (files.iter()).flat_map(|path| path.match_indices('/').map(|(end, _)| &path[..end]));
    let deepest_first = Vec::from_iter(BTreeSet::from_iter(parents).into_iter().rev());
    let files = Vec::from_iter(files.iter().map(String::as_str));
    for (script, paths) in [
        ("xargs -0 rm -rf --", files),
        ("xargs -0 rmdir -- 2>/dev/null; :", deepest_first),
    ] {
        let mut paths = paths.into_iter().peekable();
        while paths.peek().is_some() {
            let mut list = Vec::new();
            while let Some(path) = paths.next_if(|_| list.len() < MAX_INPUT_BYTES) {
                list.extend([b"./", &*lossless::to_bytes(path), b"\0"].concat());
            }
            step(sandbox, script, list).await?;
        }
    }
    step(sandbox, "rm -rf .git ~/.cache/pip", Vec::new()).await
}

async fn step(sandbox: &Sandbox, script: &str, input: Vec<u8>) -> Result<(), Error> {
    let command = Command::new(script).stdin(input).timeout(STEP_TIMEOUT);
    let output = sandbox.run(&command.output_limit(1024)).await?;
    match output.succeeded() {
        true => Ok(()),
        false => Err(std::io::Error::other(format!("`{script}` failed: {}", output.text())).into()),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_what_the_setup_changed_is_exported_and_stays_text() {
        let before = "PATH=/bin\0https_proxy=here\0PWD=/a\0";
        let after = "PATH=/v:/bin\0https_proxy=here\0PWD=/b\0A=it's\n$x\0f%%=() {}\0";
        let expected = "export PATH='/v:/bin'\nexport A='it'\\''s\n$x'\n";
        assert_eq!(super::exports(before, after), expected);
    }
}
