//! The files that a run as a whole leaves. The targets' reports are stored already, so a file that
//! cannot be written here earns only a warning.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use playrunner_engine::{Report, Store};
use playrunner_files::{PRIVATE, sha256_hex, write_atomic};
use playrunner_process::Environment;
use playrunner_report::{Detail, Format, Run};

const SWEEPS: &str = "sweeps";

/// A sweep that changed nothing is given the page of the one that it repeats.
pub(crate) fn sweep_page(run: &mut Run, base: &Path) {
    let directory = base.join(SWEEPS);
    let outcome = |it: &Report| {
        let standing = Vec::from_iter(it.summary.standing().map(|it| &it.fingerprint));
        format!(
            "{} {} {} {standing:?}\n",
            it.identity.url, it.summary.head_id, it.summary.verdict
        )
    };
    let digest = sha256_hex(String::from_iter(run.reports.iter().map(outcome)));
    let ending = format!("-{}.html", &digest[..8]);
    let same =
        pages(&directory).filter(|it| run.is_idle() && it.to_string_lossy().ends_with(&ending));
    run.page_path = same.max_by_key(|path| modified(path));
    if run.page_path.is_some() {
        return;
    }
    let date = run.started_at.strftime("%Y-%m-%d");
    let path = directory.join(format!("{date}-{}{ending}", run.run_id));
    let page = Format::HTML.render(run, Detail::Usual);
    match fs_err::create_dir_all(directory).and_then(|()| write_atomic(&path, page, PRIVATE)) {
        Ok(()) => run.page_path = Some(path),
        Err(error) => run
            .notices
            .push(format!("the sweep's page was not written: {error}")),
    }
}

fn pages(directory: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = directory.read_dir().into_iter().flatten().flatten();
    (entries.map(|entry| entry.path()))
        .filter(|path| path.extension().is_some_and(|it| it == "html"))
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().ok()?.modified().ok()
}

/// Deletes the reviews and sweeps' pages that are older than the retention, except this run's.
pub(crate) fn forget_old(run: &mut Run, store: &Store, retention: Duration) {
    let Some(cutoff) = SystemTime::now().checked_sub(retention) else {
        return;
    };
    let mut old = pages(&store.base.join(SWEEPS)).filter(|it| {
        Some(it) != run.page_path.as_ref() && modified(it).is_some_and(|at| at < cutoff)
    });
    let forgotten = (store.forget_before(cutoff, &run.reports))
        .and_then(|()| old.try_for_each(fs_err::remove_file));
    if let Err(error) = forgotten {
        run.notices
            .push(format!("old reviews were not all deleted: {error}"));
    }
}

/// last_run.json, in plaibook's place, and a line in the ledger.
pub(crate) fn last_run(run: &mut Run, environment: &Environment, ledger: Option<&Path>) {
    // Its readers take the file for the latest review.
    if run.dry_run {
        return;
    }
    let directory = environment.home().join(".cache/ansible-plaibook");
    let latest = directory.join("last_run.json");
    let write = || -> io::Result<()> {
        let content = serde_json::to_vec_pretty(&run.last_run())?;
        fs_err::create_dir_all(&directory)?;
        if !run.is_idle() {
            let own = directory.join(format!("last_run.{}.json", run.run_id));
            write_atomic(own, &content, PRIVATE)?;
        }
        write_atomic(&latest, &content, PRIVATE)?;
        if let Some(ledger) = ledger {
            ledger.parent().map_or(Ok(()), fs_err::create_dir_all)?;
            let mut file = fs_err::OpenOptions::new()
                .create(true)
                .append(true)
                .open(ledger)?;
            file.write_all(format!("{}\n", run.ledger_entry()).as_bytes())?;
        }
        Ok(())
    };
    match write() {
        Ok(()) => run.last_run_path = Some(latest),
        Err(error) => run.notices.push(format!(
            "last_run.json was not written: {error}. Set HOME to a directory that can be written"
        )),
    }
}
