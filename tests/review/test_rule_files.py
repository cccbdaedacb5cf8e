"""The rules that teams have written for other tools."""

import re

PATHS = ".github/instructions/{}.instructions.md"
FILES = {
    ".github/copilot-instructions.md": "READ-copilot",
    PATHS.format("quoted"): '---\r\napplyTo: "docs/**, src/**/*.{py,rs}"\r\n---\r\nREAD-quoted',
    PATHS.format("deep/bare"): "\ufeff---\napplyTo: **/*.py\n---\nREAD-bare",
    PATHS.format("listed"): "---\napplyTo:\n  - '*.go'\n  - '*.py'\n---\nREAD-listed",
    PATHS.format("other"): '---\napplyTo: "**/*.go"\n---\nUNREAD-go',
    PATHS.format("agent"): '---\napplyTo: "**"\nexcludeAgent: "code-review"\n---\nUNREAD-agent',
    ".cursor/BUGBOT.md": "READ-bugbot",
    "src/.cursor/BUGBOT.md": "READ-nested",
    "web/.cursor/BUGBOT.md": "UNREAD-web",
    ".claude/CLAUDE.md": "READ-claude. See @../docs/a.md, not `@../docs/c.md` or @../../outside.md",
    "docs/a.md": "READ-import @b.md\n```\n@c.md\n```",
    "docs/b.md": "READ-second @a.md",
    "docs/c.md": "UNREAD-code",
}


def test_those_that_apply_are_read_from_the_trusted_revision(playrunner, model, repo):
    (repo.path.parent / "outside.md").write_text("UNREAD-outside")
    repo.commit(FILES)
    repo.commit({"src/app.py": "a = 1\n", ".cursor/BUGBOT.md": "UNREAD-own"})
    playrunner.review(cwd=repo.path)
    system = model.requests("review")[0]["messages"][0]["content"]
    expected = re.findall(r"\bREAD-\w+", " ".join(FILES.values()))
    assert sorted(re.findall(r"\w*READ-\w+", str(system))) == sorted(expected)
