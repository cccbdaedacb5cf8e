//! Rust, Go, Node.js, and C or C++.

use crate::Proposal;
use crate::repository::Repository;

pub fn rust(repository: &Repository<'_>, proposal: &mut Proposal) {
    if !repository.has("Cargo.toml") {
        return;
    }
    proposal.found("Rust", "rust:1");
    // An image's own CARGO_HOME is read-only, and the rest keeps the cached build small.
    proposal.set_up("export CARGO_HOME=~/.cargo CARGO_INCREMENTAL=0 CARGO_PROFILE_DEV_DEBUG=0");
    proposal.set_up("cargo fetch");
    // Only a head start. A branch that does not compile must still be able to review its repair.
    proposal.set_up("cargo test --workspace --no-run || true");
    proposal.set_up("export CARGO_NET_OFFLINE=true");
    let of_ci = repository.ci_command(&["cargo test"]);
    proposal.check("Rust tests", of_ci, &["cargo test --workspace"]);
    if let Some(clippy) = repository.ci_command(&["cargo clippy"]) {
        proposal.check("clippy", Some(clippy), &[]);
    }
}

pub fn go(repository: &Repository<'_>, proposal: &mut Proposal) {
    if !repository.has("go.mod") {
        return;
    }
    proposal.found("Go", "golang:1");
    proposal.set_up("export GOPATH=~/go");
    proposal.set_up("go mod download");
    proposal.check(
        "Go tests",
        repository.ci_command(&["go test"]),
        &["go test ./..."],
    );
}

pub fn node(repository: &Repository<'_>, proposal: &mut Proposal) {
    if !repository.yaml("package.json")["scripts"]["test"].is_string() {
        return;
    }
    proposal.found("Node.js", "node:24");
    proposal.set_up(match repository.has("package-lock.json") {
        true => "npm ci",
        false => "npm install",
    });
    proposal.check("Node.js tests", None, &["npm test"]);
}

/// Its libraries must be in the image, since a setup is not root.
pub fn c(repository: &Repository<'_>, proposal: &mut Proposal) {
    let is_source = |path: &str| {
        [".c", ".cc", ".cpp", ".cxx"]
            .iter()
            .any(|it| path.ends_with(it))
    };
    if !repository.paths().any(is_source) {
        return;
    }
    let makefile = repository.text("Makefile") + &repository.text("GNUmakefile");
    let has_target = |name: &&str| {
        let mut rules = makefile.lines().filter_map(|line| line.split_once(':'));
        rules.any(|(targets, rest)| targets.trim_end() == *name && !rest.starts_with('='))
    };
    let target = ["check", "test", "tests"].into_iter().find(has_target);
    let mut commands = Vec::from_iter(target.map(|target| format!("make && make {target}")));
    for (file, command) in [
        (
            "CMakeLists.txt",
            "cmake -S . -B build && cmake --build build && cd build && ctest --output-on-failure",
        ),
        (
            "meson.build",
            "meson setup build && meson test -C build --print-errorlogs",
        ),
        (
            "configure.ac",
            "autoreconf -fi && ./configure && make && make check",
        ),
        ("configure", "./configure && make && make check"),
        ("Makefile", "make"),
    ] {
        // Beside another manifest, a Makefile is seldom about the C.
        if repository.has(file) && (file != "Makefile" || proposal.kinds.is_empty()) {
            commands.push(command.to_owned());
        }
    }
    if !commands.is_empty() {
        proposal.found("C or C++", "gcc:15");
        let commands = Vec::from_iter(commands.iter().map(String::as_str));
        proposal.check("Build and tests", None, &commands);
    }
}
