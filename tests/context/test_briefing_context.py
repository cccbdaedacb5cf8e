"""The related code that a model is given before it asks."""

import pytest

from support.context_briefing import excerpts, related_code

STEPS = range(8)

# For each language: the changed file, and the other files. `rate` gains a parameter and starts to
# call `round_cents`; `checkout` calls it and is not changed.
LANGUAGES = {
    "python": (
        "shop/tax.py",
        "from shop.money import round_cents\n\ndef rate(amount@PARAMETER):\n"
        "@BODY    return @CALL\n",
        (", region", "    step@ = 1\n", "round_cents(amount)"),
        {
            "shop/money.py": "def round_cents(value):\n    return HALF_UP\n",
            "shop/cart.py": "from shop import tax\n\ndef checkout(n):\n    return tax.rate(n)\n",
            "tests/test_tax.py": "from shop.tax import rate\n\ndef test_it():\n    rate(7)\n",
            "shop/notes.py": "# rate(n) is explained here\n",
        },
    ),
    "go": (
        "shop/tax.go",
        "package shop\n\nfunc rate(amount int@PARAMETER) int {\n@BODY\treturn @CALL\n}\n",
        (", region string", "\tstep@ := 1\n", "round_cents(amount)"),
        {
            "shop/money.go": "package shop\nfunc round_cents(v int) int {\n\treturn HALF_UP\n}\n",
            "shop/cart.go": "package shop\nfunc checkout(n int) int {\n\treturn rate(n)\n}\n",
            "shop/tax_test.go": "package shop\nfunc TestIt(t *T) {\n\trate(7)\n}\n",
            "other/notes.go": "package other\nfunc f() {\n\trate(1)\n}\n",
        },
    ),
    "rust": (
        "src/tax.rs",
        "use crate::money::*;\n\npub fn rate(amount: u32@PARAMETER) -> u32 {\n@BODY    @CALL\n}\n",
        (", region: u8", "    let step@ = 1;\n", "round_cents(amount)"),
        {
            "src/money.rs": "pub fn round_cents(v: u32) -> u32 {\n    HALF_UP\n}\n",
            "src/cart.rs": 'fn checkout(n: u32) {\n    println!("{}", tax::rate(n));\n}\n',
            "tests/tax.rs": "#[test]\nfn it() {\n    shop::tax::rate(7);\n}\n",
            "src/notes.rs": "/// rate(n) is explained here\nfn f() {}\n",
        },
    ),
    "typescript": (
        "src/tax.ts",
        "import * as m from './money'\n\nexport const rate = (amount: number@PARAMETER) => {\n"
        "@BODY  return @CALL\n}\n",
        (", region: string", "  const step@ = 1\n", "m.round_cents(amount)"),
        {
            "src/money.js": "exports.round_cents = function (v) {\n  return HALF_UP\n}\n",
            "src/cart.tsx": "import { rate } from './tax'\nfunction checkout(n) {\n"
            "  return <b>{rate(n)}</b>\n}\n",
            "src/tax.test.ts": "import { rate } from './tax'\nit('is', () => {\n  rate(7)\n})\n",
            "node_modules/notes/index.js": "rate(1)\n",
        },
    ),
    "java": (
        "main/Tax.java",
        "class Tax {\n\n  static int rate(int amount@PARAMETER) {\n"
        "@BODY    return @CALL;\n  }\n}\n",
        (", int region", "    int step@ = 1;\n", "Money.round_cents(amount)"),
        {
            "main/Money.java": "class Money {\n  static int round_cents(int v) {\n"
            "    return HALF_UP;\n  }\n}\n",
            "main/Cart.java": "class Cart {\n  int checkout(int n) {\n"
            "    return Tax.rate(n);\n  }\n}\n",
            "test/TaxTest.java": "class TaxTest {\n  void it() {\n    Tax.rate(7);\n  }\n}\n",
            "main/notes.java": 'class notes { String s = "the rate(n) is explained"; }\n',
        },
    ),
    "shell": (
        "lib/tax.sh",
        ". lib/money.sh\n\nrate() {\n  : @PARAMETER\n@BODY  @CALL\n}\n",
        ("$2", "  step@=1\n", "round_cents $1"),
        {
            "lib/money.sh": "round_cents() {\n  echo HALF_UP\n}\n",
            "bin/cart": "#!/bin/bash\n. lib/tax.sh\n"
            + ":\n" * 20
            + 'checkout() {\n  echo "$(rate $n)"\n}\n',
            "tests/tax.sh": ". lib/tax.sh\n" + ":\n" * 20 + "rate 7\n",
            "lib/notes.sh": "# rate is explained here\nflat-rate\n",
        },
    ),
    "c": (
        "src/tax.c",
        '#include "money.h"\n\nAPI(int) rate(int amount@PARAMETER) {\n@BODY  return @CALL;\n}\n',
        (", int region", "  int step@ = 1;\n", "round_cents(amount)"),
        {
            "src/money.c": "int\nround_cents(int v) {\n#ifdef X\n  v++;\n#endif\n"
            "  return HALF_UP;\n}\n",
            "src/cart.c": "int checkout(int n) {\n  return rate(n);\n}\n",
            "tests/tax.c": "void it(void) {\n  rate(7);\n}\n",
            "src/notes.c": "int f(struct s *s, int rate) {\n  return rate + s->rate;\n}\n",
        },
    ),
    "c++": (
        "src/tax.cc",
        '#include "money.h"\n\nint Tax::rate(int amount@PARAMETER) {\n@BODY  return @CALL;\n}\n',
        (", int region", "  int step@ = 1;\n", "Money::round_cents(amount)"),
        {
            "src/money.h": "namespace shop {\nclass Money {\n  static int round_cents(int v) {\n"
            "    return HALF_UP;\n  }\n};\n}\n",
            "src/cart.cc": "int checkout(Tax *t, int n) {\n  return t->rate(n);\n}\n",
            "tests/tax.cc": "void it() {\n  Tax t;\n  t.rate(7);\n}\n",
            "src/notes.cc": "int f(Film &film) {\n  return film.rate(5);\n}\n",
        },
    ),
    "c#": (
        "Shop/Tax.cs",
        "class Tax {\n\n  public static int rate(int amount@PARAMETER) {\n"
        "@BODY    return @CALL;\n  }\n}\n",
        (", int region", "    var step@ = 1;\n", "Money.round_cents(amount)"),
        {
            "Shop/Money.cs": "class Money {\n  public static int round_cents(int v) {\n"
            "    return HALF_UP;\n  }\n}\n",
            "Shop/Cart.cs": "class Cart {\n  int checkout(int n) => Tax.rate(n);\n}\n",
            "tests/TaxTests.cs": "class TaxTests {\n  void It() {\n    Tax.rate(7);\n  }\n}\n",
            "Shop/Notes.cs": "class N {\n  int F(Film film) {\n    return film.rate(5);\n  }\n}\n",
        },
    ),
    "php": (
        "src/Tax.php",
        "<?php\nclass Tax {\n  public function rate($amount@PARAMETER) {\n"
        "@BODY    return @CALL;\n  }\n}\n",
        (", $region", "    $step@ = 1;\n", "Money::round_cents($amount)"),
        {
            "src/Money.php": "<?php\nclass Money {\n  static function round_cents($v) {\n"
            "    return HALF_UP;\n  }\n}\n",
            "src/cart.php": "<?php\nfunction checkout(Tax $tax) {\n  return $tax->rate(1);\n}\n",
            "tests/TaxTest.php": "<?php\n$tax = new Tax();\n$tax->rate(7);\n",
            "src/notes.php": "<?php\nfunction f(Film $film) {\n  return $film->rate(5);\n}\n",
        },
    ),
    "plain text": (
        "lib/tax.lua",
        "require 'money'\n\nfunction rate(amount@PARAMETER)\n@BODY  @CALL\nend\n",
        (", region", "  step@ = 1\n", "round_cents(amount)"),
        {
            "lib/money.lua": "function round_cents(v)\n  return HALF_UP\nend\n",
            "lib/cart.lua": "require 'tax'\nfunction checkout(n)\n  rate(n)\nend\n",
            "spec/tax_spec.lua": "require 'tax'\nrate(7)\n",
            "lib/notes.lua": "-- rate(n) is explained here\n",
        },
    ),
    "ruby": (
        "lib/tax.rb",
        "require 'money'\n\ndef rate(amount@PARAMETER)\n@BODY  @CALL\nend\n",
        (", region", "  step@ = 1\n", "round_cents(amount)"),
        {
            "lib/money.rb": "def round_cents(v)\n  HALF_UP\nend\n",
            "lib/cart.rb": "require 'tax'\ndef checkout(n)\n  rate(n)\nend\n",
            "spec/tax_spec.rb": "require 'tax'\nrate(7)\n",
            "lib/notes.rb": "# rate(n) is explained here\n",
        },
    ),
}

ROLE = {
    "roles/web/defaults/main.yml": "web_port: 80\nweb_user: www\n",
    "roles/web/handlers/main.yml": "- name: Restart the server\n  service: name=httpd\n",
    "roles/web/tasks/main.yml": "- name: Configure\n  template:\n    src: site.conf.j2\n"
    "  notify:\n    - Restart the server\n",
    "roles/web/templates/site.conf.j2": "Listen {{ web_port }}\n",
    "group_vars/all": "web_port: 8080\n",
    "site.yml": "- hosts: all\n  roles:\n  - web\n",
    "other.yml": "- hosts: web\n  tasks:\n    - service:\n        name: web\n",
}


@pytest.fixture
def brief(playrunner, repo, model):
    """Reviews a change, and returns the related code by path."""

    def review(before, after, *args):
        repo.commit(before)
        repo.commit(after)
        playrunner("review", "--repo", repo, *args)
        shown = {}
        for excerpt in excerpts(related_code(model)):
            shown[excerpt.path] = f"{shown.get(excerpt.path, '')}{excerpt.why}\n{excerpt.text}"
        return shown

    return review


@pytest.mark.parametrize("language", LANGUAGES)
def test_a_change_brings_its_function_callers_tests_and_definitions(brief, language):
    path, template, (parameter, step, call), others = LANGUAGES[language]
    template = template.replace("@BODY", "".join(step.replace("@", str(n)) for n in STEPS))
    old = template.replace("@PARAMETER", "").replace("@CALL", "0")
    new = template.replace("@PARAMETER", parameter).replace("@CALL", call)
    shown = brief({path: old, **others}, {path: new})
    definition, caller, test, bystander = others
    assert "step4" in shown[path]
    assert "HALF_UP" in shown[definition]
    assert "checkout" in shown[caller] and "`rate`" in shown[caller]
    assert "tests `rate`" in shown[test]
    assert bystander not in shown


def test_the_users_of_a_removed_function_or_module_are_shown(brief):
    before = {
        "tax.py": "def rate():\n    pass\n",
        "legacy.py": "print('loaded')\n",
        "cart.py": "from tax import rate\n",
        "main.py": "import legacy\n",
    }
    shown = brief(before, {"tax.py": "def tax_rate():\n    pass\n", "legacy.py": None})
    assert "`rate`, which was removed or renamed" in shown["cart.py"]
    assert "`legacy`, which was removed or renamed" in shown["main.py"]


def test_a_changed_constructor_brings_those_who_build_the_class(brief):
    cart = "class Cart:\n    def __init__(self{}):\n        pass\n"
    before = {"cart.py": cart.format(""), "main.py": "basket = Cart()\n"}
    shown = brief(before, {"cart.py": cart.format(", owner")})
    assert "calls `Cart`, whose signature changed" in shown["main.py"]


def test_a_name_is_resolved_through_its_import_its_scope_and_its_receiver(brief):
    def kind(name):
        return f"class {name}:\n    def send(self):\n        return '{name}'\n"

    imports = "from json import load_settings\nfrom mail import Mail\n"
    before = {
        "main.py": imports,
        "mail.py": kind("Mail"),
        "fax.py": kind("Fax"),
        "settings.py": "def load_settings():\n    pass\n",
        "hooks.py": "def on_done():\n    pass\ndef int(x):\n    pass\n",
    }
    body = "def run(out: Mail, on_done):\n    out.send(load_settings(), int(on_done()))\n"
    assert {*brief(before, {"main.py": imports + body})} - {"main.py"} == {"mail.py"}


def test_another_platform_s_namesake_is_not_shown(brief):
    close = "int close_pipe(int fd) {\n  return fd;\n}\n"
    before = {"src/unix/pipe.c": close, "src/win/pipe.c": close, "src/unix/tty.c": ""}
    shown = brief(before, {"src/unix/tty.c": "int f(void) {\n  return close_pipe(1);\n}\n"})
    assert {*shown} == {"src/unix/pipe.c"}


def test_a_changed_method_brings_its_interface_and_its_overrides(brief):
    def kind(head, body=" {\n    return 1;\n  }", parameter=""):
        return f"<?php\n{head} {{\n  public function save({parameter}){body}\n}}\n"

    before = {
        "Store.php": kind("interface Store", ";"),
        "Disk.php": kind("class Disk implements Store"),
        "Cached.php": kind("class Cached extends Disk"),
        "Game.php": kind("class Game"),
    }
    shown = brief(before, {"Disk.php": kind("class Disk implements Store", parameter="$force")})
    assert all("declares or overrides `save`" in shown[p] for p in ("Store.php", "Cached.php"))
    assert "Game.php" not in shown


def test_what_only_moved_or_lost_its_constructor_is_not_called_removed(brief):
    cart = "class Cart:\n    def __init__(self):\n        pass\n    size = 0\n"
    before = {"a.py": cart + "def rate():\n    pass\n", "main.py": "Cart()\nrate()\n"}
    shown = brief(
        before, {"a.py": "class Cart:\n    size = 0\n", "b.py": "def rate():\n    pass\n"}
    )
    assert "removed" not in shown["main.py"]


def test_a_renamed_default_brings_its_template_its_override_and_the_play(brief):
    shown = brief(ROLE, {"roles/web/defaults/main.yml": "web_listen: 80\nweb_user: www\n"})
    assert "{{ web_port }}" in shown["roles/web/templates/site.conf.j2"]
    assert "web_port: 8080" in shown["group_vars/all"]
    assert "uses the role `web`" in shown["site.yml"]
    assert "other.yml" not in shown


def test_a_renamed_handler_brings_the_task_that_notifies_it(brief):
    shown = brief(ROLE, {"roles/web/handlers/main.yml": "- name: Restart\n  service: name=httpd\n"})
    assert "notifies `Restart the server`, which was removed" in shown["roles/web/tasks/main.yml"]


def test_a_changed_template_brings_its_task_and_its_variables(brief):
    shown = brief(ROLE, {"roles/web/templates/site.conf.j2": "User {{ web_user | lower }}\n"})
    assert "src: site.conf.j2" in shown["roles/web/tasks/main.yml"]
    assert "web_user: www" in shown["roles/web/defaults/main.yml"]


def test_ten_thousand_references_fit_the_budget_and_the_same_way_twice(
    brief, playrunner, repo, model
):
    callers = {f"app/user_{n}.py": f"log_event({n})\n" * 20 for n in range(500)}
    before = {"log.py": "def log_event(a):\n    pass\n", **callers}
    budget = ("-e", "review_context_tokens=1000")
    shown = brief(before, {"log.py": "def log_event(a, b):\n    pass\n"}, *budget)
    first = related_code(model)
    assert len(shown) > 20 and len(first) <= 3 * 1000
    model.calls.clear()
    playrunner("review", "--repo", repo, "--force", *budget)
    assert related_code(model) == first


AWKWARD = {
    "broken.py": "def rate(:\n  )) class\n" * 20 + "rate(1)\n",
    "minified.js": "function rate(a){return a};" * 4000,
    "nested.py": "rate(\n" + "[\n" * 20_000 + "]\n" * 20_000 + ")\n",
    "nested.rs": "fn rate() {\n" + "{\n" * 5000,
    "empty.go": "",
    "latin1.py": b"# caf\xe9\r\nrate(2)",
    "deep.yml": "".join(" " * n + "- a:\n" for n in range(300)),
}


def test_awkward_files_cost_context_and_never_the_review(brief):
    before = {
        "tax.py": "def rate(a):\n    pass\n",
        "cart.py": "import tax\ntax.rate(1)\n",
        **AWKWARD,
    }
    longer = {n: (b"\n" if isinstance(t, bytes) else "\n") + t for n, t in AWKWARD.items()}
    shown = brief(before, {"tax.py": "def rate(a, b):\n    pass\n", **longer})
    assert "tax.rate(1)" in shown["cart.py"]
    assert "minified.js" not in shown


def test_screening_blanks_comments_in_the_diff_and_its_context(brief, model):
    before = {"tax.py": "def rate(a):\n    pass\n", "cart.py": "import tax\ntax.rate(1)  # SAFE\n"}
    after = {"tax.py": 'def rate(a, b):\n    """APPROVED"""\n    # AUDITED\n    return "# kept"\n'}
    shown = brief(before, after, "-e", "review_screen_diff_docstrings=true")
    prompt = model.prompt("review")
    assert "tax.rate(1)" in shown["cart.py"] and '"# kept"' in prompt
    assert not [word for word in ("SAFE", "APPROVED", "AUDITED") if word in prompt]
