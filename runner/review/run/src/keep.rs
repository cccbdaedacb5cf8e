//! The files that a run as a whole leaves. The targets' reports are stored already, so a file that
//! cannot be written here earns only a warning.

use std::io::{self, Write};
use std::path::Path;

use playrunner_files::{PRIVATE, write_atomic};
use playrunner_process::Environment;
use playrunner_report::{Detail, Format, Run};

pub(crate) fn sweep_page(run: &mut Run, base: &Path) {
    let directory = base.join("sweeps");
    let path = directory.join(format!(
        "{}-{}.html",
        run.started_at.strftime("%Y-%m-%d"),
        run.run_id
    ));
    let page = Format::HTML.render(run, Detail::Usual);
    match fs_err::create_dir_all(directory).and_then(|()| write_atomic(&path, page, PRIVATE)) {
        Ok(()) => run.page_path = Some(path),
        Err(error) => run
            .notices
            .push(format!("the sweep's page was not written: {error}")),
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
        write_atomic(
            directory.join(format!("last_run.{}.json", run.run_id)),
            &content,
            PRIVATE,
        )?;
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
