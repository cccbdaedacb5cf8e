"""Seeded lives of a gated workflow. However its jobs are launched, `Deploy` runs only on approval,
and a job is green only if it deployed."""

import random

import pytest
from gated_workflow import GATING, LAUNCHERS, MISSPELLINGS, PLACES, Workflow

from support.procedure_project import HELD

SAMPLE, WHOLE = 8, 1000
MOVES = ["approve", "approve", "relaunch", "relaunch", "deny", "no decision", "start again"]


def seeds():
    rest = [pytest.param(seed, marks=pytest.mark.exhaustive) for seed in range(SAMPLE, WHOLE)]
    return [*range(SAMPLE), *rest]


@pytest.mark.parametrize("seed", seeds())
def test_the_gated_task_never_runs_without_approval(project, seed):
    chance = random.Random(seed)

    def usually(usual, others):
        return usual if chance.random() < 0.75 else chance.choice(others)

    asked = (
        usually("extra", PLACES),
        usually("playrunner_gate", MISSPELLINGS),
        usually("Deploy", ["dep*", "Depoly"]),
    )
    is_sound = asked[:2] == ("extra", "playrunner_gate") and asked[2] != "Depoly"
    workflow = Workflow(project, *asked, hosts="ab")
    slices = chance.choice([["ab"], ["a", "b"]])
    # The state of every journal, and the one that the workflow's artifacts name for each slice.
    states, artifacts, named = [], {}, {}
    launch = ({}, {}, None)
    for move in ["start again", *chance.choices(MOVES, k=4 if is_sound else 1)]:
        if move == "start again":
            artifacts, named = {}, {}
        if move != "relaunch":
            launch = (dict(artifacts), dict(named), move if move in ("approve", "deny") else None)
        given, journals, decision = launch
        for hosts in chance.sample(slices, len(slices)):
            launcher = usually(chance.choice(GATING), LAUNCHERS)
            before = workflow.done("Deploy")
            ended = workflow.job(launcher, hosts, playrunner_decision=decision, **given)
            story = f"{asked}: {move} on {hosts} by {launcher}\n{ended.output}"

            own = journals.get(hosts)
            is_held = own is not None and states[own] == "held"
            loads = is_sound and launcher in GATING
            approved = loads and is_held and decision == "approve"
            assert workflow.done("Deploy") == sorted([*before, *hosts * approved]), story
            assert (ended.code == 0) == approved, story
            if not loads or decision:
                assert ended.code != HELD, story
                if loads and is_held:
                    states[own] = "over"
            elif is_held or not journals:
                assert ended.code == HELD, story
            if ended.code == HELD:
                assert "playrunner_pending" in ended.artifacts, story
                if not is_held:
                    own = len(states)
                    states.append("held")
                named[hosts] = own
            # As AWX does, in the order in which the slices finish.
            artifacts.update(ended.artifacts)
