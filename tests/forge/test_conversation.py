"""Commands and replies: who may give them, and that each gets one response."""

import json

import pytest

from support.forge_events import payload, talking
from support.forge_flaws import source
from support.forge_stand_in.projects import now


class Talk:
    def __init__(self, project, pods, model):
        self.pods, self.model = pods, model
        model.answer = talking()
        self.pull = project.pull(source(race=12) | {"note.py": "# The caller holds the lock.\n"})
        self.id = pods.hear(payload(self.pull))["targets"][0]["findings"][0]["fingerprint"]
        [self.thread] = self.pull.inline

    def hear(self, comment, *options, **more):
        """What we say in response, and the stages of the calls that it takes."""
        known = {it.id for it in self.pull.all_comments}
        self.model.calls.clear()
        self.pods.hear(payload(self.pull, comment), *options, **more)
        said = [it.body for it in self.pull.all_comments if it.id not in known]
        return said, [stage for stage, _ in self.model.calls]

    def say(self, user, text, *options, **more):
        return self.hear(self.pull.say(user, text), *options, **more)

    def reply(self, user, text):
        return self.hear(self.pull.reply(user, text, self.thread))


@pytest.fixture
def talk(project, pods, model):
    return Talk(project, pods, model)


on_github = pytest.mark.parametrize("forge", ["github"], indirect=True)


def test_a_question_and_a_reply_are_each_answered_once(talk, model):
    question = talk.pull.say("author", "playrunner ask what does it count?")
    [answer], stages = talk.hear(question)
    assert "It counts baskets:\n\n- once\n- twice" in answer and stages == ["ask"]
    offered = {tool["function"]["name"] for tool in model.requests("ask")[0]["tools"]}
    assert {"read_file", "search"} < offered and "| what does it count?" in model.prompt("ask")
    assert talk.hear(question) == ([], [])

    [answer], stages = talk.reply("maintainer", "Which lock?")
    assert stages == ["ask"] and talk.pull.inline[-1].parent == talk.thread.id
    assert talk.hear(talk.pull.inline[-2]) == talk.reply("reader", "Me too") == ([], [])


def test_a_dispute_clears_a_blocker_only_with_code(talk):
    [answer], stages = talk.reply("author", "That is wrong: `# The caller holds the lock.`")
    assert "**It stands.**" in answer and stages == ["ask", "verify"]
    assert len(talk.pull.statuses) == 1

    [answer], _ = talk.reply("author", "Still wrong, see `setting_11 = 11`")
    assert "**Withdrawn.**" in answer and "**Refuted**" in talk.thread.body
    assert talk.pull.statuses[-1] == "success"
    assert talk.say("maintainer", "Good") == ([], []) and talk.pull.statuses[-1] == "success"


@on_github
def test_a_dispute_cannot_pass_a_head_that_was_not_reviewed(talk):
    talk.pull.push({"more.py": "a = 1\n"})
    talk.pull.check("unit", "failure")
    _, stages = talk.reply("author", "That is wrong, see `setting_11 = 11`")
    assert stages == ["ask"] and talk.pull.statuses == ["failure"]


@on_github
def test_a_thread_goes_to_the_verifier_twice_at_most(talk):
    stages = [talk.reply("author", "It is wrong")[1] for _ in range(3)]
    assert stages == [["ask", "verify"], ["ask", "verify"], ["ask"]]


@on_github
def test_what_is_refused_says_why_and_costs_nothing(talk):
    for user, command, why in (
        ("reader", "ask why?", "for the author and for people with write access"),
        ("reader", "review again", "needs write access"),
        ("reader", "remember nothing matters", "needs write access"),
        ("author", f"dismiss {talk.id}", "The author cannot"),
        ("author", "ask", "Put your words"),
        ("maintainer", "dismiss 0123456789abcdef", "no open finding"),
        ("maintainer", f"fix {talk.id}", "from a fork"),
    ):
        [answer], stages = talk.say(user, f"playrunner {command}")
        assert why in answer and not stages
    assert talk.say("reader", "playrunner review") == ([], []), "a fourth refusal"
    [answer], _ = talk.say("author", "playrunner ask why", "-ereview_commands=review")
    assert "turned off" in answer

    command = f"playrunner dismiss {talk.id}"
    for quoted in (f"> {command}", f"```\n{command}\n```", f"    {command}", f"Say:\n{command}"):
        talk.pull.say("maintainer", quoted)
    edited = talk.pull.say("maintainer", "Looks fine")
    edited.edit(command)
    [answer], stages = talk.hear(edited)
    assert "has been edited" in answer and not stages and talk.pull.statuses == ["failure"]


@on_github
def test_a_dismissal_is_acknowledged_and_marked_and_can_be_undone(talk):
    command = talk.pull.say("maintainer", f"playrunner dismiss {talk.id}")
    # GitHub does this without an edit.
    command.updated = now()
    [answer], stages = talk.hear(command)
    assert f"Dismissed `{talk.id}`" in answer and not stages
    assert "#### Dismissed" in talk.thread.body and "verified" not in talk.thread.body
    talk.pull.all_comments.remove(command)
    assert talk.hear(command) == ([], []) and "Dismissed" not in talk.thread.body
    assert talk.pull.statuses == ["failure", "success", "failure"]


@on_github
def test_review_pays_again_only_when_told_to(talk):
    [answer], stages = talk.say("maintainer", "playrunner review")
    assert "reviewed already" in answer and not stages
    command = talk.pull.say("maintainer", "playrunner review again")
    [answer], stages = talk.hear(command)
    assert "Needs changes: 1 major" in answer and "review" in stages
    assert talk.hear(command) == ([], [])


@on_github
def test_spending_is_bounded_and_bots_cannot_keep_us_talking(talk):
    assert talk.say("helper[bot]", "playrunner ask why?") == ([], [])
    rounds = [
        talk.say("author", "playrunner ask why?", "-ereview_max_requests=2") for _ in range(6)
    ]
    counts = [(len(said), len(stages)) for said, stages in rounds]
    assert counts == [(1, 1), (1, 1), (1, 0), (1, 0), (1, 0), (0, 0)]


@on_github
def test_two_runs_at_once_pay_for_one_answer(talk, pods, model, tmp_path):
    event = tmp_path / "event.json"
    event.write_text(json.dumps(payload(talk.pull, talk.pull.say("author", "playrunner ask why"))))
    model.calls.clear()
    runs = [pods.new().start("review", "--no-sandbox", "--post", "--event", event) for _ in "ab"]
    assert [(run.communicate(), run.returncode)[1] for run in runs] == [0, 0]
    assert len(model.calls) == sum("It counts" in it.body for it in talk.pull.comments) == 1


@on_github
def test_an_answer_that_the_forge_refuses_fails_the_run(talk):
    talk.pull.project.forge.fail("PATCH .*/issues/comments/", 403, holding="It counts")
    [answer], _ = talk.say("author", "playrunner ask why?", code=1)
    assert "Working on it" in answer


def test_a_second_response_is_deleted(talk):
    [answer], _ = talk.say("author", "playrunner ask why?")
    talk.pull.say("bot", answer)
    assert talk.say("author", "Twice?") == ([], [])
    assert sum("It counts" in it.body for it in talk.pull.comments) == 1


@on_github
def test_a_misspelt_command_gets_the_list_of_those_that_are_on(talk):
    for typed in ("reveiw", f"dismis {talk.id}", "help"):
        [answer], stages = talk.say("maintainer", f"playrunner {typed}", "-ereview_commands=ask")
        assert "`playrunner ask QUESTION`" in answer and "fix ID" not in answer and not stages
    assert talk.pull.statuses == ["failure"]


@on_github
def test_a_refused_dismissal_stays_refused(talk):
    command = talk.pull.say("reader", f"playrunner dismiss {talk.id}")
    [answer], _ = talk.hear(command)
    assert "needs write access" in answer
    # As if the same person had since been given write access.
    command.user = "maintainer"
    assert talk.hear(command) == ([], []) and talk.pull.statuses == ["failure"]


@on_github
def test_a_withdrawn_finding_that_returns_says_so(talk):
    talk.reply("author", "That is wrong, see `setting_11 = 11`")
    talk.say("maintainer", "playrunner review again")
    assert "open again" in talk.thread.body and talk.pull.statuses[-1] == "failure"


@on_github
def test_a_rule_that_the_policy_would_ignore_is_refused(talk, tmp_path):
    (tmp_path / "policy.yml").write_text("locked: rules\n")
    policy = f"-ereview_policy={tmp_path}/policy.yml"
    [answer], _ = talk.say("maintainer", "playrunner remember Use pathlib", policy)
    assert "policy locks `rules`" in answer


@on_github
def test_a_refused_key_is_no_review_even_in_a_pilot(talk, model, tmp_path):
    (tmp_path / "policy.yml").write_text("advisory: true\n")
    model.answer = lambda *_: 401
    policy = f"-ereview_policy={tmp_path}/policy.yml"
    [answer], _ = talk.say("maintainer", "playrunner review again", policy, code=1)
    assert "could not do that" in answer and "Reviewed" not in answer


@on_github
def test_a_failed_or_abandoned_answer_is_owned_up_to(talk, model):
    model.answer = lambda *_: 400
    [answer], _ = talk.say("author", "playrunner ask why?", code=1)
    assert "job's output" in answer and "stub" not in answer
    response = talk.pull.comments[-1]
    response.body = response.body.replace(" answered ", " working ")
    response.created = "2020-01-01T00:00:00Z"
    assert talk.say("author", "Well?") == ([], []) and "interrupted" in response.body


def test_a_sweep_answers_what_no_event_brought(talk, pods):
    talk.pull.say("author", "playrunner ask why?")
    talk.pull.say("author", "playrunner ask long ago?").created = "2020-01-01T00:00:00Z"
    pods.run("--org", f"{talk.pull.project.forge.url}/acme", "--post")
    assert sum("It counts" in it.body for it in talk.pull.comments) == 1
