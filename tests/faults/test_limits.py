"""Input past a limit is refused or set aside, under a cap on memory and processor time."""

import resource

from support.reviews import commit_defect, reviewed

MIB = 1 << 20


def capped():
    resource.setrlimit(resource.RLIMIT_DATA, (600 * MIB, 600 * MIB))
    resource.setrlimit(resource.RLIMIT_CPU, (120, 120))


def test_a_huge_file_is_a_gap(playrunner, model, repo):
    with open(repo.path / "huge.py", "w") as file:
        file.writelines(["x = 1\n" * MIB] * 20)
    repo.commit({"small.py": "y = 2\n"})
    target = reviewed(playrunner, repo, preexec_fn=capped, code=1)
    assert target["coverage"] == {
        "reviewed": ["small.py"],
        "omitted": [{"path": "huge.py", "reason": "larger than 32 MiB"}],
    }


def test_yaml_that_explodes_is_refused(playrunner, repo, tmp_path):
    bomb = "a0: &a0 [x, x]\n"
    bomb += "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 60))
    commit_defect(repo)
    for text, cause in ((bomb, "aliases expand"), ("a: " + "[" * 100_000, "line 1")):
        (tmp_path / "variables").write_text(text)
        arguments = ["--repo", repo, "-e", f"@{tmp_path}/variables"]
        assert cause in playrunner("review", *arguments, preexec_fn=capped, code=1).stderr


def test_an_endless_file_of_variables_is_refused(playrunner):
    done = playrunner("review", "-e", "@/dev/zero", preexec_fn=capped, code=1)
    assert "larger than 64 MiB" in done.stderr


def test_huge_configuration_is_refused(playrunner, repo):
    repo.commit({".playrunner.yml": "# padding\n" * MIB})
    commit_defect(repo)
    done = playrunner("review", "--repo", repo, preexec_fn=capped, code=1)
    assert "larger than 1 MiB" in done.stderr
