"""The versions of the programs that the tests install."""

import re

import yaml

from support.tools import PINS, ROOT


def test_every_version_is_exact():
    wanted = [word for source in PINS.values() for words in source.values() for word in words]
    exact = re.compile(r"--no-deps|[^=]+==\d[\w.]*(=.+)?")
    assert wanted and [word for word in wanted if not exact.fullmatch(word)] == []


def test_the_image_ships_the_versions_that_are_tested():
    recipe = yaml.safe_load((ROOT / "execution-environment.yml").read_text())
    parts = [recipe["dependencies"][name] for name in ("ansible_core", "ansible_runner")]
    shipped = {part["package_pip"] for part in [*parts, recipe["options"]["container_init"]]}
    assert {*PINS["pip"]["ansible"]} <= shipped <= {*PINS["pip"]["image"]}
