use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::{Credential, Host};

fn hosts(configured: &[(Kind, &str)]) -> Hosts {
    let host = |&(kind, address): &(Kind, &str)| Host {
        site: Arc::new(Site::new(kind, address).unwrap()),
        credential: Credential::Token("token".into()),
        headers: Vec::new(),
    };
    Hosts(configured.iter().map(host).collect())
}

#[test]
fn every_form_of_a_pull_request_is_read() {
    let hosts = hosts(&[(Kind::GITEA, "http://tea.test:3000")]);
    let forms: &[(&str, &[&str])] = &[
        (
            "https://github.com/org/repo/pull/7",
            &[
                "org/repo/7",
                "org/repo/pull/7",
                "org/repo#7",
                " <https://github.com/org/repo/pull/7>\r",
                "github.com/org/repo/pull/7",
                "http://www.github.com/org/repo/pull/7/files?w=1#diff-1",
                "https://github.com/org/repo/pull/7.diff",
                "https://github.com/org/repo/pull/7 (the parser)",
                "github:org/repo/7",
            ],
        ),
        (
            "https://github.com/org/pull/pull/7",
            &["org/pull/7", "https://github.com/org/pull/pull/7"],
        ),
        (
            "https://gitlab.com/a/b/c/-/merge_requests/7",
            &[
                "a/b/c!7",
                "gitlab:a/b/c/7",
                "gitlab.com/a/b/c/-/merge_requests/7/diffs",
            ],
        ),
        (
            "https://lab.test:8443/a/b/-/merge_requests/7",
            &[
                "gitlab:lab.test:8443:a/b/7",
                "https://lab.test:8443/a/b/-/merge_requests/7",
            ],
        ),
        (
            "http://tea.test:3000/org/repo/pulls/7",
            &[
                "gitea:org/repo/7",
                "gitea:org/repo#7",
                "gitea:tea.test:3000:org/repo/7",
                "http://tea.test:3000/org/repo/pull/7",
            ],
        ),
        (
            "https://other.test/org/repo/pulls/7",
            &[
                "https://other.test/org/repo/pull/7",
                "gitea:other.test:org/repo/7",
            ],
        ),
    ];
    for (url, texts) in forms {
        for text in *texts {
            assert_eq!(hosts.pull(text).unwrap().pull_url(), *url, "{text}");
        }
    }
}

#[test]
fn a_path_prefix_is_no_part_of_the_project() {
    let url = "https://host.test/a/b/c/-/merge_requests/1";
    let project = |base| hosts(&[(Kind::GITLAB, base)]).pull(url).unwrap().repo.path;
    assert_eq!(project("host.test"), "a/b/c");
    assert_eq!(project("https://host.test/a"), "b/c");
}

#[test]
fn only_the_configured_host_is_configured() {
    let hosts = hosts(&[(Kind::GITLAB, "lab.test/lab"), (Kind::GITHUB, "hub.test")]);
    let configured = |text| {
        hosts
            .configured(&hosts.pull(text).unwrap().repo.site)
            .is_some()
    };
    assert!(configured("org/repo#1"));
    assert!(configured("https://LAB.test/lab/a/b/-/merge_requests/1"));
    for text in [
        "https://github.com/org/repo/pull/1",
        "https://lab.test.evil.test/lab/a/b/-/merge_requests/1",
        "https://lab.test@evil.test/lab/a/b/-/merge_requests/1",
        "https://lab.test:444/lab/a/b/-/merge_requests/1",
        "https://lab.test/lab2/a/b/-/merge_requests/1",
        "gitlab:evil.test:a/b/1",
    ] {
        assert!(!configured(text), "{text}");
    }
    let downgraded = hosts.pull("http://hub.test/org/repo/pull/1").unwrap();
    assert_eq!(downgraded.pull_url(), "https://hub.test/org/repo/pull/1");
}

#[test]
fn malformed_names_are_refused() {
    for text in [
        "",
        "repo#1",
        "org/repo",
        "org/repo#0",
        "org/repo#x",
        "a/b/c#1",
        "../x/1",
        "a/b?c/1",
        "org/repo#99999999999999999999",
        "https://github.com/org/repo/pull/7abc",
        "https://github.com/org/repo/issues/7",
    ] {
        let error = hosts(&[]).pull(text).unwrap_err().to_string();
        assert!(error.contains("is not a pull request"), "{text}: {error}");
    }
    assert!(
        hosts(&[])
            .pull("gitea:a/b/1")
            .unwrap_err()
            .to_string()
            .contains("GITEA_HOST")
    );
}

#[test]
fn branches_issues_and_organisations_are_read() {
    let hosts = hosts(&[(Kind::GITEA, "tea.test/git")]);
    for (text, repo) in [
        ("org/repo@fix/ü", "https://github.com/org/repo"),
        (
            "https://github.com/org/repo/tree/fix/%C3%BC",
            "https://github.com/org/repo",
        ),
        (
            "https://lab.test/a/b/c/-/tree/fix/ü?ref_type=heads",
            "https://lab.test/a/b/c",
        ),
        (
            "https://tea.test/git/org/repo/src/branch/fix/ü",
            "https://tea.test/git/org/repo",
        ),
    ] {
        let branch = hosts.branch(text).unwrap();
        assert_eq!(
            (branch.repo.url().as_str(), branch.name.as_str()),
            (repo, "fix/ü")
        );
    }
    assert_eq!(
        hosts
            .issue("https://gitlab.com/a/b/-/issues/3")
            .unwrap()
            .to_string(),
        "a/b#3"
    );
    for (text, kind, path) in [
        ("acme", Kind::GITHUB, "acme"),
        (
            "https://github.com/orgs/acme/repositories",
            Kind::GITHUB,
            "acme",
        ),
        (
            "https://gitlab.com/groups/acme/web/-/merge_requests",
            Kind::GITLAB,
            "acme/web",
        ),
        ("https://tea.test/git/acme/", Kind::GITEA, "acme"),
        ("gitlab:lab.test:acme/web", Kind::GITLAB, "acme/web"),
    ] {
        let found = hosts.organisation(text).unwrap();
        assert_eq!((found.site.kind, found.path()), (kind, path));
    }
    assert!(hosts.organisation("https://github.com/org/repo").is_err());
    assert!(hosts.organisation("https://unknown.test/org").is_err());
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(0), ..ProptestConfig::default() })]

    #[test]
    fn every_form_names_the_same_pull_request(
        owner in "[a-z][a-z0-9_.-]{0,6}|pulls?|tree",
        name in "[a-zA-Z0-9][a-z0-9_-]{0,6}|pulls?|merge_requests",
        number in 1..u64::MAX,
        kind in prop::sample::select(&Kind::ALL[..]),
        tail in "(/|/files|#note_1|\\?w=1| and more|\r)?",
    ) {
        let hosts = hosts(&[(kind, "http://git.test:3000/forge")]);
        let pull = hosts.pull(&format!("{}:{owner}/{name}/{number}", kind.name)).unwrap();
        prop_assert_eq!((pull.repo.path(), pull.number), (&*format!("{owner}/{name}"), number));
        prop_assert_eq!(&hosts.pull(&(pull.pull_url() + &tail)).unwrap(), &pull);
        let short = match kind.name {
            "github" => format!("{owner}/{name}#{number}"),
            "gitlab" => format!("{owner}/{name}!{number}"),
            _ => format!("gitea:{owner}/{name}#{number}"),
        };
        prop_assert_eq!(hosts.pull(&short).unwrap(), pull);
    }

    #[test]
    fn no_name_panics_or_leaves_its_directory(text in "(https://|gitlab:|gitea:h:)?([a-zé.@#!:%/]|/pull/|/-/tree/|\\.\\./|1){0,12}") {
        let hosts = hosts(&[]);
        let _ = hosts.organisation(&text);
        let repos = [hosts.pull(&text).map(|pull| pull.repo), hosts.branch(&text).map(|branch| branch.repo)];
        for repo in repos.into_iter().flatten() {
            prop_assert!(repo.path().split('/').all(|name| !matches!(name, "" | "..")));
        }
    }
}
