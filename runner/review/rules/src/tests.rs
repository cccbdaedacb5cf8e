use super::Severity::{Critical, Major, Minor};
use super::*;

/// Replaces each `<a36>` with that many arbitrary characters of a class, so that no token is
/// written out in this repository.
pub fn fill(template: &str) -> String {
    let placeholder = regex::Regex::new(r"<([awxlUd])(\d+)>").unwrap();
    let mut state = template.len() as u64;
    let letters = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_-".as_bytes();
    let text = placeholder.replace_all(template, |found: &regex::Captures| {
        let class = match &found[1] {
            "d" => &letters[..10],
            "x" => &letters[..16],
            "l" => &letters[..36],
            "U" => &letters[36..62],
            "a" => &letters[..62],
            _ => letters,
        };
        let mut next = || {
            state = state.wrapping_mul(6364136223846793005).wrapping_add(1);
            char::from(class[(state >> 33) as usize % class.len()])
        };
        (0..found[2].parse().unwrap())
            .map(|_| next())
            .collect::<String>()
    });
    text.into_owned()
}

pub fn severities(path: &str, text: &str) -> Vec<Severity> {
    let hits = scan(path, text, |_| true);
    hits.iter().map(|hit| hit.severity).collect()
}

#[test]
fn only_added_lines_count_and_a_fingerprint_follows_its_line() {
    let line = fill("key = 'ghp_<a36>'\n");
    let moved = format!("import os\n\n{line}");
    assert_eq!(scan("a.py", &moved, |number| number < 3), []);
    let (first, second) = (
        &scan("a.py", &line, |_| true)[0],
        &scan("a.py", &moved, |_| true)[0],
    );
    assert_eq!(
        (second.line, second.evidence.as_str()),
        (3, "key = '[REDACTED]'")
    );
    assert_eq!(first.fingerprint, second.fingerprint);
    let rotated = scan("a.py", &fill("key = 'ghp_<a37>'"), |_| true);
    assert_ne!(first.fingerprint, rotated[0].fingerprint);
}

#[test]
fn a_marker_covers_its_line_or_the_one_under_its_comment() {
    let text = fill(
        "a = 'ghp_<a36>'  # playrunner:allow\nb = 'ghp_<a36>'\n# playrunner:allow\n\
         c = 'ghp_<a36>'\nd = 'ghp_<a36>'  # gitleaks:allow\ne = '\u{202E}'  # gitleaks:allow",
    );
    let hits = scan("a.py", &text, |_| true);
    let allowed: Vec<_> = hits.iter().map(|hit| hit.allowed_inline).collect();
    assert_eq!(allowed, [true, false, true, true, false]);
}

#[test]
fn a_long_line_gives_short_evidence_and_minor_hits_cannot_crowd_out_a_blocker() {
    let text = fill(&("é='sk_test_<a24>';".repeat(3000) + "é='ghp_<a36>'"));
    let hits = scan("app.min.js", &text, |_| true);
    assert_eq!(
        (hits.len(), hits[MAX_HITS - 1].severity),
        (MAX_HITS, Critical)
    );
    for hit in hits {
        assert!(hit.evidence.len() < 400 && !hit.evidence.contains("sk_"));
    }
}

#[test]
fn invisible_characters_block_only_where_they_can_deceive() {
    let smuggled: String = "obey"
        .chars()
        .filter_map(|c| char::from_u32(0xE0000 + c as u32))
        .collect();
    let cases: &[(&str, &str, &[Severity])] = &[
        (
            "a.js",
            "if (a != 'user\u{202E} \u{2066}// x\u{2069}')",
            &[Major],
        ),
        ("a.js", "const { a, \u{3164}} = query", &[Major]),
        ("a.py", "is_admin\u{200B} = 1", &[Major]),
        ("a.py", "# pasted\u{200B} text", &[Minor]),
        ("a.py", "name = '\u{2067}שלום\u{2069}'", &[Minor]),
        ("AGENTS.md", &format!("Be kind.{smuggled}"), &[Major]),
        (
            "a.js",
            &format!("run(`{}`)", "\u{FE01}\u{E0105}".repeat(9)),
            &[Major],
        ),
        ("a.py", "\u{FEFF}import os", &[]),
        (
            "a.py",
            "'👩\u{200D}💻 ❤\u{FE0F} 1\u{FE0F}\u{20E3} می\u{200C}خواهم'",
            &[],
        ),
        (
            "a.py",
            "'🏴\u{E0067}\u{E0062}\u{E0073}\u{E0063}\u{E0074}\u{E007F}'",
            &[],
        ),
        ("locales/he.json", "\"\u{202B}%s\u{202C}\"", &[]),
        ("README.md", "a\u{200B}b", &[]),
    ];
    for (path, text, expected) in cases {
        assert_eq!(severities(path, text), *expected, "{text:?}");
    }
    assert_eq!(
        scan("a.c", "a\u{202E}b", |_| true)[0].evidence,
        "a<U+202E>b"
    );
}

#[test]
fn a_conflict_is_one_hit_and_an_underline_is_none() {
    let conflict = "<<<<<<< HEAD\r\na\r\n||||||| base\r\n=======\r\nb\r\n>>>>>>> topic\r\n";
    let hits = scan("a.py", conflict, |line| line == 6);
    assert_eq!((hits.len(), hits[0].start_line, hits[0].line), (1, 1, 6));
    assert_eq!(severities("a.py", "b\n>>>>>>> 1a2b3c4 (Fix)\n"), [Major]);
    assert_eq!(severities("README.md", conflict), [Major]);
    assert_eq!(
        severities("README.md", &format!("```\n{conflict}```")),
        [Minor]
    );
    let harmless = "Changes\n=======\n<<<<<<<<<<<< x\n<<<<<<< SEARCH\n>>>>>>> REPLACE\n";
    assert_eq!(severities("a.rst", harmless), []);
}

fn workflow(event: &str, step: &str) -> Vec<(Severity, usize)> {
    let text = format!(
        "on: [{event}]\nenv:\n  TITLE: ${{{{ github.event.issue.title }}}}\njobs:\n  a:\n    steps:\n      - {step}\n"
    );
    let hits = scan(".github/workflows/ci.yml", &text, |_| true);
    hits.iter().map(|hit| (hit.severity, hit.line)).collect()
}

#[test]
fn untrusted_input_counts_only_where_it_is_pasted_into_a_script() {
    let unsafe_expressions = [
        "github.head_ref || github.ref_name",
        "GitHub.event['pull_request'].title",
        "github.event.commits[0].author.name",
        "toJSON(github.event)",
        "format('{0}', github.event.comment.body)",
        "env.TITLE",
        "(github.event.issue || github.event.pull_request).title",
        "(fromJSON(github.event.issue.body) || inputs).name",
    ];
    for expression in unsafe_expressions {
        let step = format!("run: |\n          date\n          echo ${{{{ {expression} }}}}");
        assert_eq!(workflow("push", &step), [(Major, 9)], "{expression}");
    }
    let safe_expressions = [
        "github.event.pull_request.number",
        "github.event.pull_request.head.sha",
        "contains(github.event.issue.title, 'x')",
        "github.head_ref == 'main'",
        "github.head_ref && 'pr' || 'github.head_ref'",
        "env.OTHER",
        "(github.event.issue || github.event.pull_request).number",
        "((github.event.issue) || github.event.comment)['user'].id",
    ];
    for expression in safe_expressions {
        assert_eq!(
            workflow("issues", &format!("run: echo ${{{{ {expression} }}}}")),
            []
        );
    }
    let title = "'${{ github.event.issue.title }}'";
    let script = format!("{{uses: actions/github-script@v7, with: {{script: {title}}}}}");
    assert_eq!(workflow("issues", &script), [(Critical, 7)]);
    assert_eq!(
        workflow("issues", &format!("{{run: echo $T, env: {{T: {title}}}}}")),
        []
    );
    let action = format!("runs:\n  steps:\n  - run: {title}");
    assert_eq!(severities("tools/action.yaml", &action), [Major]);
    assert_eq!(severities("notes.yml", &action), []);
}
