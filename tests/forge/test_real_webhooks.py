"""A pull request's whole conversation, driven by a real Gitea's webhook deliveries."""

import base64

import yaml

from support import tools
from support.fix_model import BUG, FINDING, PAGES, PROJECT, script
from support.forge_events import Deliveries, talking
from support.stub_model import finding

OFFSET = "return (page - 1) * size"
DOUBT = finding("pages.py", 7, OFFSET, description="Page zero gives a negative offset.")
SETTINGS = "# Ours\nignore: [vendor/]\n"


def test_each_step_gets_one_response(gitea, pods, model, tmp_path):
    tools.apt("bwrap", "bubblewrap")
    tools.apt("/usr/bin/python3", "python3")
    files = {**PROJECT, ".playrunner.yml": SETTINGS}
    repository = gitea.organisation("public").repository("pages", files)
    model.answer = talking(script(findings=(FINDING, DOUBT)))
    seen = set()

    def ours():
        return [c for c in pull.comments() + pull.inline() if c["user"]["login"] == "bot"]

    def responses(user, code=0):
        """Runs a job for each delivery up to `user`'s, and returns our new comments."""
        for event in deliveries.until(user):
            calls = len(model.calls)
            is_ours = event["sender"]["login"] == "bot"
            result = pods.hear(event, "--sandbox", env=gitea.env, code=0 if is_ours else code)
            if is_ours:
                assert result["targets"] == [] and len(model.calls) == calls
        new = [c for c in ours() if c["id"] not in seen]
        seen.update(c["id"] for c in new)
        return [c["body"] for c in new]

    def status():
        return repository.api("GET", f"/commits/{pull.head}/status")["state"]

    with Deliveries(repository) as deliveries:
        pull = repository.pull({"pages.py": PAGES})
        assert len(responses("author")) == 3 and status() == "failure"
        bug, doubt = sorted(pull.inline(), key=lambda comment: comment["position"])
        id = bug["body"].split()[2]

        pull.push({"more.py": "more = 1\n"})
        assert responses("author") == [] and status() == "failure"

        pull.reply("author", f"That is wrong, given `{BUG}`", doubt)
        [answer] = responses("author")
        assert "**Withdrawn.**" in answer and "1 major" in pull.comments()[0]["body"]
        assert pull.inline()[-1]["position"] == doubt["position"]

        pull.say("author", "playrunner ask what does it count?")
        [answer] = responses("author")
        assert "It counts baskets" in answer

        pull.say("maintainer", "playrunner remember Pages are counted from 1: never 0.")
        [answer] = responses("maintainer")
        draft = repository.api("GET", "/pulls/2")
        assert draft["html_url"] in answer and draft["draft"] and draft["base"]["ref"] == "main"
        stored = repository.api("GET", f"/contents/.playrunner.yml?ref={draft['head']['sha']}")
        text = base64.b64decode(stored["content"]).decode()
        rule = {"path": "**", "instructions": "Pages are counted from 1: never 0."}
        assert text.startswith(SETTINGS) and yaml.safe_load(text)["rules"] == [rule]

        working, model.answer = model.answer, lambda *_: 400
        pull.say("maintainer", f"playrunner fix {id}")
        [answer] = responses("maintainer", code=1)
        assert "could not do that" in answer

        model.answer = working
        pull.say("maintainer", f"playrunner fix {id}")
        [answer] = responses("maintainer")
        draft = repository.api("GET", "/pulls/3")
        assert draft["html_url"] in answer and draft["base"]["ref"] == pull.branch

        model.calls.clear()
        pull.say("maintainer", f"playrunner fix {id}")
        [answer] = responses("maintainer")
        assert draft["html_url"] in answer and not model.calls

        pull.say("maintainer", f"playrunner dismiss {id}")
        [answer] = responses("maintainer")
        assert "Dismissed" in answer and status() == "success"

    model.calls.clear()
    organisation = repository.url.rsplit("/", 1)[0]
    [swept] = pods.run("--org", organisation, "--post", "--sandbox", env=gitea.env)["targets"]
    assert swept["posting"]["status"] == "unchanged" and not model.calls
