//! `worker --worker-info`: what AWX asks of an execution node.

use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use playrunner_files::{PRIVATE, read_text, write_atomic};
use playrunner_play::Streams;
use playrunner_process::Environment;
use serde_json::json;

pub fn main(environment: &Environment, streams: &Streams) -> Result<ExitCode> {
    // This heeds the control group's quota and the CPU affinity.
    let cpus = std::thread::available_parallelism().map_or(1, usize::from);
    let host = rustix::system::sysinfo();
    let total = host.totalram as u64 * u64::from(host.mem_unit);
    let groups = read_text("/proc/self/cgroup").unwrap_or_default();
    let memory =
        memory_limit(&groups, Path::new("/sys/fs/cgroup")).map_or(total, |limit| limit.min(total));
    let (errors, uuid) = match node_id(&environment.home().join(".ansible_runner_uuid")) {
        Ok(id) if uuid::Uuid::try_parse(&id).is_ok() && id.contains('-') => (json!([]), id),
        Ok(id) => (json!([]), json!(id).to_string()),
        Err(error) => (json!([error.to_string()]), "null".to_owned()),
    };
    let version = super::VERSION;
    streams.print(format!(
        "{{cpu_count: {cpus}, errors: {errors}, mem_in_bytes: {memory}, runner_version: {version}, uuid: {uuid}}}\n\n"
    ))?;
    Ok(ExitCode::SUCCESS)
}

fn node_id(path: &Path) -> std::io::Result<String> {
    let saved = if path.exists() {
        read_text(path)?.trim().to_owned()
    } else {
        String::new()
    };
    if !saved.is_empty() {
        return Ok(saved);
    }
    let id = playrunner_protocol::new_uuid();
    write_atomic(path, &id, PRIVATE)?;
    Ok(id)
}

/// The lowest limit of this process's control groups and of those above them, in either version.
fn memory_limit(groups: &str, mount: &Path) -> Option<u64> {
    let limits = groups.lines().filter_map(|line| {
        let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
        let file = if controllers.is_empty() {
            "memory.max"
        } else {
            "memory.limit_in_bytes"
        };
        let limit = |group: &Path| {
            read_text(mount.join(controllers).join(group).join(file))
                .ok()?
                .trim()
                .parse()
                .ok()
        };
        Path::new(group.trim_start_matches('/'))
            .ancestors()
            .filter_map(limit)
            .min()
    });
    limits.min()
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_lowest_limit_above_the_process_counts() {
        let mount = tempfile::tempdir().unwrap();
        for (file, limit) in [
            ("pod/memory.max", "500\n"),
            ("pod/job/memory.max", "max\n"),
            ("memory/memory.limit_in_bytes", "700\n"),
        ] {
            let path = mount.path().join(file);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, limit).unwrap();
        }
        let limit = |groups| super::memory_limit(groups, mount.path());
        assert_eq!(limit("0::/pod/job\n"), Some(500));
        assert_eq!(limit("5:cpu:/a\n4:memory:/docker/a\n"), Some(700));
        assert_eq!(limit("0::/\n"), None);
    }
}
