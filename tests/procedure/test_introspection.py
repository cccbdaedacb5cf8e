"""`procedure inspect`, `graph`, `lint` and `emit`."""

import json
import subprocess

import pytest

from support import tools


def inspect(project, *options):
    return json.loads(project("procedure", "inspect", "site.yml", "--format=json", *options).stdout)


def test_variables_are_traced_to_file_and_line(project):
    project.composite()
    report = inspect(project, "-e", "work=/w spare=1")
    variables = {variable["name"]: variable for variable in report["variables"]}
    [port] = variables["web_port"]["definitions"]
    assert port == {
        "name": "web_port",
        "source": "role_defaults",
        "file": "roles/web/defaults/main.yml",
        "line": 1,
        "where": "web_port",
        "value_repr": "8080",
    }
    assert variables["web_port"]["uses"][0]["file"] == "roles/web/templates/web.conf.j2"
    condition = variables["broken"]["uses"][-1]
    assert (condition["where"], condition["raw_expression"]) == (
        "play[0].tasks[1].when",
        "{{ broken.rc == 0 }}",
    )
    assert (
        "broken.rc == 0"
        in (project.path / "site.yml").read_text().split("\n")[condition["line"] - 1]
    )
    sources = {name: [d["source"] for d in v["definitions"]] for name, v in variables.items()}
    assert sources["lucky"] == ["set_fact"] and sources["broken"] == ["register"]
    assert sources["work"] == ["extra_vars"] and sources["greeting"] == ["include_vars"]
    assert report["undefined_variables"] == ["effects"]
    assert "spare" in report["unused_variables"] and "web_port" not in report["unused_variables"]
    assert [play["name"] for play in report["plays"]] == ["Prepare", "Wait", "Roll"]
    assert report["unsupported_constructs"] == []
    assert (
        "## Undefined variables\n\n- `effects`"
        in project("procedure", "inspect", "site.yml").stdout
    )


def test_the_topology_knows_rescue_always_and_ignoring(project):
    project.tasks(
        """
        - block:
            - {name: rescued, ping: }
          rescue:
            - {name: mend, ping: }
          always:
            - {name: tidy, ping: }
        - {name: ignored, ping: , ignore_errors: true, notify: restart}
        - {name: last, ping: }
    """,
        handlers=[{"name": "restart", "ping": None}, {"name": "idle", "ping": None}],
    )
    topology = {
        action["action"]: {
            e["failure_kind"]: (e["destination"], e["is_unhandled"]) for e in action["edges"]
        }
        for action in inspect(project)["failure_topology"]
    }
    assert {name: edges["module_error"] for name, edges in topology.items()} == {
        "rescued": ("mend", False),
        "mend": ("tidy", True),
        "tidy": ("escalate", True),
        "ignored": ("last", False),
        "last": ("escalate", True),
        "handler_restart": ("escalate", True),
    }
    assert topology["rescued"]["unreachable"] == ("escalate", True)


def test_what_cannot_be_known_is_said_and_the_rest_still_comes(project):
    project.write("loop.yml", "- include_tasks: loop.yml")
    project.write("other.yml", "- {hosts: all, roles: [absent], vars_files: [locked.yml]}")
    project.write("locked.yml", "$ANSIBLE_VAULT;1.1;AES256\n00")
    path = project.tasks("""
        - include_tasks: "{{ flavour }}.yml"
        - include_tasks: loop.yml
        - {name: still here, debug: msg=hi, notify: nobody}
    """)
    path.write_text(path.read_text() + "- import_playbook: other.yml\n")
    assert "still_here" in [action["action"] for action in inspect(project)["failure_topology"]]
    lint = project("procedure", "lint", "site.yml").stdout
    for line in [
        "site.yml:4: unknown: the task file `{{ flavour }}.yml` is templated",
        "site.yml:4: warning: `flavour` is not defined",
        "site.yml:6: warning: no handler that was read answers to `nobody`",
        "loop.yml:1: unknown: `loop.yml` includes itself",
        "other.yml:1: unknown: the role `absent` is not installed",
        "locked.yml:1: unknown: encrypted",
        "OK site.yml: plays=2",
    ]:
        assert line in lint
    project.tasks("- {ping: , wen: x}")
    rejected = project("procedure", "lint", "site.yml", code=1).stdout
    assert "site.yml:4: error: a task needs exactly one module, and this has ping, wen" in rejected


def test_secrets_are_not_printed(project):
    project.write("group_vars/all/vault.yml", "innocent: hush-1")
    project.tasks(
        """
        - command: login {{ indirect }}
          no_log: true
        - uri: {url: "{{ site }}", url_password: "{{ api_token | default('hush-2') }}"}
          when: db_password != 'hush-3'
        """,
        vars={
            "db_password": "hush-4",
            "plain": "hush-5",
            "indirect": "{{ plain }}",
            "site": "https://me:hush-6@example.com",
            "nested": {"secret": "hush-7", "port": 8443},
        },
    )
    for command in (["inspect"], ["inspect", "--format=json"], ["graph"], ["lint"]):
        assert "hush" not in project("procedure", *command, "site.yml").stdout
    assert "8443" in project("procedure", "inspect", "site.yml").stdout
    refusal = project("procedure", "emit", "site.yml", code=1)
    assert "on line 3" in refusal.stderr and not refusal.stdout
    assert "hush-4" in project("procedure", "emit", "site.yml", "--show-secrets").stdout


def test_names_stay_text_in_graphs(project):
    project.tasks("""
        - {name: 'say "hi" \\ <b>|', ping: , when: 'a == "x"'}
        - {name: end, ping: }
    """)
    dot = project("procedure", "graph", "site.yml", "--format=dot").stdout
    drawn = subprocess.run(
        [tools.apt("dot", "graphviz"), "-Tsvg"],
        input=dot,
        text=True,
        capture_output=True,
        check=True,
    )
    assert "say &quot;hi&quot; \\ &lt;b&gt;|" in drawn.stdout
    mermaid = project("procedure", "graph", "site.yml").stdout
    assert 'say_hi_b["say #34;hi#34; #92; #60;b#62;#124;"]' in mermaid
    assert 'say_hi_b -.->|"skipped unless a == #34;x#34;"| task_end' in mermaid
    assert (
        "task_end: end\n    -> escalate [failed]\n    -> done\n"
        in project("procedure", "graph", "site.yml", "--format=text").stdout
    )


AWKWARD = """\
- hosts: all
  vars:
    base: &base {a: yes, b: "yes", c: 0644, d: "0644", e: ~, f: "", g: 1:30, h: "1:30", 80: y}
    merged: {<<: *base, a: off}
    dates: [é, 2024-01-02, "2024-01-02", .inf, ".inf", 1e3, 1.5e+3, 123456789012345678901234567890]
    texts: ["a: b", "a #b", " a", "- a", "tab\\t", "\\u2028é", "=", "<<", "{{ x }}", [], {}, [[1]]]
    blocks: ["one\\ntwo\\n", "one\\n\\n  two", " one\\ntwo", "one\\ntwo\\n\\n"]
    raw: !unsafe "{{ not a template }}"
    raws: !unsafe {k: ["{{ a }}"]}
    locked: !vault |
      $ANSIBLE_VAULT;1.1;AES256
      3132
      3334
  tasks: []
"""
# Describes what Ansible's own loader makes of a file: types, trust and all.
DESCRIBE = """
import sys
from ansible.parsing.dataloader import DataLoader
from ansible.template import is_trusted_as_template

def describe(value):
    if isinstance(value, dict):
        return [(describe(k), describe(v)) for k, v in value.items()]
    if isinstance(value, list):
        return [describe(item) for item in value]
    return repr(getattr(value, "_ciphertext", value)), is_trusted_as_template(value)

for path in sys.argv[1:]:
    print(describe(DataLoader().load_from_file(path, trusted_as_template=True)))
"""


def test_emitted_yaml_means_the_same_to_ansible(project):
    project.write("site.yml", AWKWARD)
    emitted = project("procedure", "emit", "site.yml").stdout
    project.write("emitted.yml", emitted)
    assert project("procedure", "emit", "emitted.yml").stdout == emitted
    loaded = project("-c", DESCRIBE, "site.yml", "emitted.yml", program=project.bin / "python")
    original, again = loaded.stdout.splitlines()
    assert again == original and "&base" not in emitted


def test_a_playbook_saved_on_windows_reads_the_same(project):
    project.composite()
    expected, path = inspect(project), project.path / "site.yml"
    text = path.read_text().replace("\n", "\r\n")
    for encoding in ("utf-8-sig", "utf-16"):
        path.write_bytes(text.encode(encoding))
        assert inspect(project) == expected


BOMB = "- a0: &a0 [x, x, x, x]\n" + "".join(
    f"  a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}, *a{n}]\n" for n in range(30)
)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "a list of plays"),
        ("hosts: all", "a list of plays"),
        ("- hosts: [all\n- b", "line "),
        ("- " * 500 + "x", "nested more than 128"),
        (BOMB, "aliases expand"),
        ("#" * (65 << 20), "larger than 64 MiB"),
    ],
    ids=["empty", "mapping", "syntax", "deep", "aliases", "large"],
)
def test_bad_yaml_is_refused(project, text, cause):
    project.write("site.yml", "").write_text(text)
    assert cause in project("procedure", "inspect", "site.yml", code=1).stderr
    (project.path / "site.yml").unlink()


def test_includes_that_multiply_are_refused(project):
    for level in range(12):
        project.write(f"{level}.yml", f"- import_tasks: {level + 1}.yml\n" * 10)
    project.write("12.yml", "- ping:\n" * 100)
    project.tasks("- import_tasks: 0.yml")
    assert "more than 100000 tasks" in project("procedure", "lint", "site.yml", code=1).stderr


def test_endless_chains_are_reported_as_unknown(project):
    for level in range(32):
        inner = f"{{import_tasks: {level + 1}.yml}}"
        project.write(f"{level}.yml", "[" + "{block: [" * 60 + inner + "]}" * 60 + "]")
    chains = ["{{ a" + "+a" * n + " }}" for n in (2000, 50000)]
    chains += ["{% if a %}" + "{% elif a %}" * n + "{% endif %}" for n in (1000, 20000)]
    project.tasks("- import_tasks: 0.yml\n" + "".join(f"- raw: '{c}'\n" for c in chains))
    lint = project("procedure", "lint", "site.yml").stdout
    assert "over 128 deep" in lint and lint.count("a template that cannot be parsed") == 2
