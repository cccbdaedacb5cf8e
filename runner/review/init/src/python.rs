//! Python projects, and Ansible content, whose tools come from the same index.

use playrunner_files::role::is_test;
use toml_edit::{DocumentMut, Item};

use crate::Proposal;
use crate::repository::{Repository, is_word};

const IMAGE: &str = "python:3.13";
/// What projects call the dependencies of their tests, the narrowest first.
const TEST_SETS: [&str; 4] = ["test", "tests", "testing", "dev"];
const COLLECTIONS: &str = "~/.ansible/collections/ansible_collections";

pub fn python(repository: &Repository<'_>, proposal: &mut Proposal) {
    let manifest: DocumentMut = repository
        .text("pyproject.toml")
        .parse()
        .unwrap_or_default();
    let at = |keys: &[&str]| {
        keys.iter()
            .try_fold(manifest.as_item(), |item, key| item.get(key))
    };
    let is_package =
        repository.has("setup.py") || (at(&["build-system"]).or(at(&["tool", "poetry"]))).is_some();
    let mut wanted = requirements(repository);
    if !is_package && at(&["project"]).is_none() && wanted.is_empty() {
        return;
    }
    proposal.found("Python", IMAGE);
    activate(proposal);

    let set_in = |table: Option<&Item>| {
        TEST_SETS
            .into_iter()
            .find(|it| table.is_some_and(|table| table.get(it).is_some()))
    };
    let group = set_in(at(&["dependency-groups"])).map(|name| format!("--group {name}"));
    let extra = set_in(at(&["project", "optional-dependencies"])).or(older_extra(repository));
    if repository.has("uv.lock") {
        let extra = extra.map(|name| format!("--extra {name}"));
        let sets = Vec::from_iter(group.into_iter().chain(extra));
        let groups = if sets.is_empty() {
            ""
        } else {
            " --no-default-groups "
        };
        proposal.set_up("pip install uv");
        proposal.set_up(format!(
            "uv sync --frozen --active --inexact --no-cache{groups}{}",
            sets.join(" ")
        ));
        wanted.clear();
    } else {
        if group.is_some() {
            proposal.set_up("pip install --upgrade pip");
        }
        // Editable, so that the tests import the tree under review and not the one that setup saw.
        if is_package || at(&["project"]).is_some() {
            wanted.insert(
                0,
                extra.map_or("-e .".to_owned(), |name| format!("-e '.[{name}]'")),
            );
        }
        wanted.extend(group.into_iter().chain(tox_dependencies(repository)));
    }
    if repository
        .paths()
        .any(|path| path.ends_with(".py") && is_test(path))
    {
        let programs = [
            "pytest",
            "python -m pytest",
            "python3 -m pytest",
            "python -m unittest",
        ];
        proposal.check(
            "Python tests",
            repository.ci_command(&programs),
            &["python -m pytest -q"],
        );
        wanted.push("pytest".to_owned());
    }
    let ruff_files = ["ruff.toml", ".ruff.toml"];
    if at(&["tool", "ruff"]).is_some()
        || ruff_files.iter().any(|it| repository.has(it))
        || repository.ci_mentions("ruff")
    {
        proposal.check("ruff", None, &["ruff check --no-fix --output-format sarif"]);
        wanted.push("ruff".to_owned());
    }
    install(proposal, wanted);
}

pub fn ansible(repository: &Repository<'_>, proposal: &mut Proposal) {
    let galaxy = repository.yaml("galaxy.yml");
    let name = |key: &str| galaxy[key].as_str().filter(|it| is_word(it));
    let collection = name("namespace").zip(name("name"));
    let signs = [
        "ansible.cfg",
        "tasks/main.yml",
        ".ansible-lint",
        ".config/ansible-lint.yml",
    ];
    if collection.is_none() && !signs.iter().any(|it| repository.has(it)) {
        return;
    }
    proposal.found("Ansible", IMAGE);
    activate(proposal);
    let mut wanted = vec!["ansible-core ansible-lint".to_owned()];
    let has_units = repository
        .paths()
        .any(|it| it.starts_with("tests/unit/") && it.ends_with(".py"));
    if let Some((namespace, name)) = collection.filter(|_| has_units) {
        wanted.push("pytest pytest-mock pytest-xdist mock".to_owned());
        let files = [
            "requirements.txt",
            "meta/ee-requirements.txt",
            "tests/unit/requirements.txt",
        ]
        .into_iter();
        wanted.extend(
            files
                .filter(|it| repository.has(it))
                .map(|it| format!("-r {it}")),
        );
        // Ansible finds a collection only under its two names, and ansible-test follows no link.
        let place = format!("{COLLECTIONS}/{namespace}/{name}");
        let there = format!("d={place}; mkdir -p $d && cp -R . $d && cd $d");
        let units = format!("{there} && ansible-test units --local");
        let pytest =
            format!("{there} && PYTHONPATH=~/.ansible/collections python -m pytest -q tests/unit");
        proposal.check("Unit tests", None, &[&units, &pytest]);
    }
    install(proposal, wanted);
    let needed = galaxy["dependencies"].as_object().into_iter().flatten();
    let needed = Vec::from_iter(
        needed
            .map(|(name, _)| name.as_str())
            .filter(|it| is_word(it)),
    );
    if !needed.is_empty() {
        proposal.set_up(format!(
            "ansible-galaxy collection install {}",
            needed.join(" ")
        ));
    }
    for file in [
        "requirements.yml",
        "collections/requirements.yml",
        "tests/unit/requirements.yml",
    ] {
        if repository.has(file) {
            proposal.set_up(format!("ansible-galaxy install -r {file}"));
        }
    }
    proposal.check(
        "ansible-lint",
        None,
        &["ansible-lint --offline --format sarif"],
    );
}

fn activate(proposal: &mut Proposal) {
    proposal.set_up("python3 -m venv ~/.venv");
    proposal.set_up(". ~/.venv/bin/activate");
}

fn install(proposal: &mut Proposal, mut wanted: Vec<String>) {
    let mut seen = std::collections::BTreeSet::new();
    wanted.retain(|it| seen.insert(it.clone()));
    if !wanted.is_empty() {
        proposal.set_up(format!("pip install {}", wanted.join(" ")));
    }
}

/// The arguments for the project's requirements, and for its tests'.
fn requirements(repository: &Repository<'_>) -> Vec<String> {
    let for_tests = TEST_SETS.iter().flat_map(|set| {
        [
            format!("requirements-{set}.txt"),
            format!("requirements_{set}.txt"),
            format!("{set}-requirements.txt"),
            format!("{set}_requirements.txt"),
            format!("requirements/{set}.txt"),
            format!("{set}/requirements.txt"),
        ]
    });
    let exists = |path: &String| repository.has(path);
    let own = Some("requirements.txt".to_owned()).filter(exists);
    let files = own.into_iter().chain(for_tests.filter(exists).take(1));
    files.map(|path| format!("-r {path}")).collect()
}

/// A guess, since setup.py is a program. pip only warns of an extra that does not exist.
fn older_extra(repository: &Repository<'_>) -> Option<&'static str> {
    let text = repository.text("setup.py") + &repository.text("setup.cfg");
    let (_, extras) = text.split_once("extras_require")?;
    let forms = |set| {
        [
            format!("\"{set}\":"),
            format!("'{set}':"),
            format!("\n{set} ="),
        ]
    };
    TEST_SETS
        .into_iter()
        .find(|set| forms(*set).iter().any(|it| extras.contains(it)))
}

/// The packages that every one of tox's environments gets.
fn tox_dependencies(repository: &Repository<'_>) -> Vec<String> {
    let text = repository.text("tox.ini");
    let section = text
        .lines()
        .skip_while(|line| line.trim() != "[testenv]")
        .skip(1);
    let section = section.take_while(|line| !line.starts_with('['));
    let mut lines = section.skip_while(|line| !line.starts_with("deps"));
    let first = lines.next().and_then(|line| Some(line.split_once('=')?.1));
    let lines = first
        .into_iter()
        .chain(lines.take_while(|it| it.starts_with([' ', '\t'])));
    let names = lines.filter_map(|line| line.split(['<', '>', '=', '~', '!']).next());
    names
        .map(str::trim)
        .filter(|it| is_word(it))
        .map(str::to_owned)
        .collect()
}
