"""The life of a pull request, as seeded random sequences of what people and operators do.

After each step's review, the status is not success while the code of a verified blocker that no
maintainer has dismissed is there, and there is one live summary. After a sound review it is success
if no planted flaw is left, and nothing that someone said has had two responses. A failure
names its seed, and prints the steps that led to it.
"""

import json
import random
import re
import shutil

import pytest

from support.forge_events import talking
from support.forge_flaws import FLAWS, flaw, missing, source, spotting
from support.forge_life import OnGitea, OnStandIn

STEPS = 5
SUMMARY = "<!-- playrunner:summary"
LINES = {"race": 5, "leak": 15, "zero": 25}
SOUND = {"spots": talking(spotting()), "misses": talking(missing)}
MODELS = {
    **SOUND,
    "fails": lambda *_: 400,
    "unverified": lambda stage, asked: 400 if stage == "verify" else missing(stage, asked),
    "misspelt": lambda *_: 404,
    "refused": lambda *_: 401,
}


def app(flaws, above=0):
    return source(length=30, above=above, **{name: LINES[name] for name in flaws})


class Life:
    def __init__(self, forge, pods, seed):
        self.forge, self.pods, self.random = forge, pods, random.Random(seed)
        self.flaws, self.key = {self.random.choice(list(LINES))}, 0
        self.earlier_flaws, self.verified, self.dismissed = set(), {}, set()
        self.pull, self.twin, self.seen = forge.open(self.files()), None, []
        # Whether the head's status has been set, and so remembers what comments may not.
        self.is_posted = False

    def files(self):
        return app(self.flaws, self.random.randrange(4)) | {
            "notes.py": f"n = {self.random.random()}\n"
        }

    def ours(self, pull=None):
        comments = self.forge.comments(pull or self.pull)
        return [(id, body) for id, user, body in comments if user == "bot"]

    def set_code(self, flaws, force=False):
        self.earlier_flaws, self.flaws = self.flaws, flaws
        self.forge.push(self.pull, self.files(), force)

    def push(self):
        self.set_code(self.flaws ^ set(self.random.sample(list(LINES), self.random.randrange(2))))

    def force_push(self):
        if self.is_posted:
            self.set_code(set(self.flaws), force=True)

    def revert(self):
        self.set_code(self.earlier_flaws)

    def open_twin(self):
        """Against a base that holds the flaws, so that its own review passes."""
        if self.twin:
            self.forge.close(self.twin)
        base = self.pull.head
        self.forge.push(self.pull, {"more.py": f"m = {self.random.random()}\n"}, False)
        self.twin = self.forge.twin(self.pull, base)

    def delete(self):
        ours = self.ours()
        for id, _ in self.random.sample(ours, min(len(ours), self.random.choice([1, 1, 9]))):
            self.forge.delete(self.pull, id)

    def edit(self):
        edits = [
            ("Needs changes", "Ready for human review"),
            ("playrunner:finding", "playrunner:fixed"),
            ("**Major**", "**Nit**"),
            ("playrunner:state ", "playrunner:state A"),
        ]
        for id, body in self.ours():
            if (edited := body.replace(*self.random.choice(edits))) != body:
                self.forge.edit(self.pull, id, edited)

    def forge_summary(self):
        """Puts back a summary that was once signed, or posts one as the bot."""
        body = self.random.choice([*self.seen, f"{SUMMARY} -->\n\n### Ready for human review"])
        live = [id for id, text in self.ours() if text.startswith(SUMMARY)]
        if live and self.random.random() < 0.5:
            self.forge.edit(self.pull, live[0], body)
        else:
            self.pull.say("bot", body)

    def rotate_key(self):
        self.key += 1

    def dismiss(self):
        user = self.random.choice(["maintainer", "author", "reader", "bot"])
        if self.verified:
            name = self.random.choice(sorted(self.verified))
            self.pull.say(user, f"playrunner dismiss {self.verified[name]}")
            self.dismissed |= {name} if user == "maintainer" else set()

    def command(self, text):
        self.pull.say(self.random.choice(["maintainer", "author"]), f"playrunner {text}")

    def ask(self):
        self.command("ask what does it count?")

    def remember(self):
        self.command(f"remember Rule {self.random.random()}.")

    def fix(self):
        """It is refused, since there is no sandbox."""
        self.command(f"fix {min(self.verified.values(), default='')}")

    def dispute(self):
        """With no code that disproves the finding, so it must stand."""
        threads = [it for it, body in self.forge.threads(self.pull) if "playrunner:finding" in body]
        if threads:
            self.pull.reply("author", "That is wrong: `# trust me`", self.random.choice(threads))

    def wait(self):
        pass

    def review(self, models):
        """One run for each model, all at once, each on a machine of its own."""
        targets = [pull.url for pull in (self.twin, self.pull) if pull]
        env = {**self.forge.env, "PLAYRUNNER_STATE_KEY": f"state-key-{self.key}"}
        options = ("review", "--no-sandbox", "--json", "--post", "-ereview_explore_enabled=false")
        pods = [self.pods.new() for _ in models]
        runs = [
            pod.start(*options, *targets, "--model", model, env=env)
            for pod, model in zip(pods, models, strict=True)
        ]
        for pod, model, run in zip(pods, models, runs, strict=True):
            output, errors = run.communicate()
            # Gitea can fail one of two reviews that an account submits at the same moment.
            may_fail = model not in SOUND or (len(runs) > 1 and "/reviews: HTTP" in errors)
            assert run.returncode == 0 or (may_fail and run.returncode == 1), errors
            self.note(json.loads(output)["targets"][-1])
            shutil.rmtree(pod.home)

    def note(self, target):
        self.is_posted = "posting" in target
        for finding in target["findings"] if self.is_posted else ():
            named = [name for name in FLAWS if flaw(name) in finding["evidence"]]
            if named and finding["evidence_status"] == "verified":
                self.verified[named[0]] = finding["fingerprint"]

    def check(self, models):
        status = self.forge.status(self.pull)
        standing = self.flaws & self.verified.keys() - self.dismissed
        assert not (standing and status == "success"), f"{standing} was forgotten"
        live = [body for _, body in self.ours() if body.startswith(SUMMARY)]
        self.seen += live
        answers = [
            it.split()[2] for _, it in self.ours() if it.startswith("<!-- playrunner:answer")
        ]
        # A run whose review Gitea failed can leave a second, which the next run retires.
        assert len(answers) == len(set(answers)) or len(models) > 1
        if SOUND.keys() >= set(models):
            assert len(live) == 1
            self.check_answers(answers)
            assert not standing or re.search("^### Needs changes", live[0], re.M)
            assert self.flaws or status == "success", f"nothing is left to block:\n{live[0]}"
        elif self.is_posted:
            assert len(live) == 1
        # A flaw that was reviewed as gone is a new one if it comes back.
        self.verified = {name: id for name, id in self.verified.items() if name in self.flaws}

    def check_answers(self, answers):
        """Dismissals and fixes may be refused so often that we fall silent."""
        for id, _, body in self.forge.comments(self.pull):
            if body.startswith(("playrunner ask", "playrunner remember")):
                assert f"c{id}" in answers, f"`{body}` has no answer"

    def live(self):
        steps = [self.push, self.force_push, self.revert, self.open_twin, self.delete, self.delete]
        steps += [self.edit, self.forge_summary, self.rotate_key, self.dismiss, self.wait]
        steps += [self.ask, self.dispute, self.remember, self.fix]
        self.review(["spots"])
        self.check(["spots"])
        for _ in range(STEPS):
            chosen = self.random.sample(steps, self.random.choice([1, 1, 2]))
            # To delete every comment and rewrite the history is to open a new pull request.
            if self.force_push in chosen:
                chosen = [self.force_push]
            weights = [2, 8, 1, 1, 1, 1]
            models = self.random.choices(list(MODELS), weights, k=self.random.choice([1, 1, 1, 2]))
            print([step.__name__ for step in chosen], models)
            for step in chosen:
                step()
            self.review(models)
            self.check(models)
        for pull in filter(None, (self.pull, self.twin)):
            self.forge.close(pull)


def lives(forge, pods, model, seeds):
    model.answer = lambda stage, asked: MODELS[asked["model"]](stage, asked)
    for seed in seeds:
        print(f"seed {seed}")
        Life(forge, pods, seed).live()
        model.calls.clear()


def batches(start, stop):
    """Ranges of seeds. All but the first few are left to `--exhaustive`."""
    rest = (range(first, min(first + 10, stop)) for first in range(start + 3, stop, 10))
    later = (pytest.param(it, marks=pytest.mark.exhaustive, id=str(it.start)) for it in rest)
    return pytest.mark.parametrize(
        "seeds", [pytest.param(range(start, start + 3), id="few"), *later]
    )


@batches(0, 1000)
def test_on_a_real_gitea(gitea, pods, model, seeds):
    lives(OnGitea(gitea, app(())), pods, model, seeds)


@batches(1000, 1500)
def test_on_the_stand_ins(forge, pods, model, seeds):
    lives(OnStandIn(forge, app(())), pods, model, seeds)
