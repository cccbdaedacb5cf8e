"""One way to do things to pull requests, on a real Gitea or a stand-in."""

from support.forge_gitea import Pull


class OnStandIn:
    def __init__(self, forge, files):
        self.project, self.env = forge.project("acme/life", files), forge.env

    def open(self, files):
        return self.project.pull(files)

    def twin(self, pull, base):
        return self.project.twin(pull, base)

    def push(self, pull, files, force):
        pull.push(files, force=force)

    def close(self, pull):
        pull.state = "closed"

    def comments(self, pull):
        """Each as its id, its author and its text."""
        return [(c.id, c.user, c.body) for c in pull.all_comments]

    def find(self, pull, id):
        return next(comment for comment in pull.all_comments if comment.id == id)

    def edit(self, pull, id, body):
        self.find(pull, id).edit(body)

    def delete(self, pull, id):
        pull.all_comments.remove(self.find(pull, id))

    def threads(self, pull):
        return [(c, c.body) for c in pull.inline if c.user == "bot" and not c.parent]

    def status(self, pull):
        return (pull.statuses or [None])[-1]


class OnGitea:
    def __init__(self, gitea, files):
        self.repository, self.env = gitea.organisation().repository("life", files), gitea.env
        self.api, self.work = self.repository.api, self.repository.work
        # These only protect branches, and each starts Gitea's large binary on every push.
        [hooks] = gitea.home.glob(f"data/*/{self.repository.path}.git/hooks")
        for name in ("pre-receive", "update"):
            (hooks / name).unlink()

    def open(self, files):
        return self.repository.pull(files)

    def twin(self, pull, base):
        branches = {"head": f"copy-{pull.head}", "base": f"base-{pull.head}"}
        for branch, commit in zip(branches.values(), (pull.head, base), strict=True):
            self.work.git("branch", "-f", branch, commit)
        self.repository.push(*branches.values())
        opened = self.api("POST", "/pulls", {**branches, "title": "Again"}, user="author")
        return Pull(self.repository, opened["number"], branches["head"])

    def push(self, pull, files, force):
        if force:
            self.work.git("checkout", "-qB", pull.branch, "main")
        pull.push(files)

    def close(self, pull):
        self.api("PATCH", f"/pulls/{pull.number}", {"state": "closed"})

    def comments(self, pull):
        return [(c["id"], c["user"]["login"], c["body"]) for c in pull.comments() + pull.inline()]

    def edit(self, _pull, id, body):
        self.api("PATCH", f"/issues/comments/{id}", {"body": body}, user="author")

    def delete(self, _pull, id):
        self.api("DELETE", f"/issues/comments/{id}", user="author")

    def threads(self, pull):
        return [(c, c["body"]) for c in pull.inline() if c["user"]["login"] == "bot"]

    def status(self, pull):
        statuses = self.api("GET", f"/commits/{pull.head}/status")["statuses"] or []
        return next((s["status"] for s in statuses if s["context"] == "playrunner"), None)
