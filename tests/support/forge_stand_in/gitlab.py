"""A self-managed GitLab."""

import math
import re
import time

from support.forge_stand_in.projects import Pull
from support.forge_stand_in.server import USERS, Forge, Refusal, Reply, found, route

PROJECT = r"/projects/([^/]+)"
MERGE = PROJECT + r"/merge_requests/(\d+)"
FOR_JOB_TOKENS = re.compile(r"/merge_requests(/\d+(/notes)?)?$")
# Stricter than GitLab, which passes over some fenced blocks.
QUICK_ACTION = re.compile(r"^/(merge|approve|close|assign|label)\b", re.I | re.M)


def account(name):
    return {"id": USERS.index(name) + 1, "username": name, "name": name}


class GitLab(Forge):
    api_path, pull_section, page_size = "/api/v4", "-/merge_requests", 20
    head_ref = "refs/merge-requests/{}/head"
    job_token = "token-of-one-ci-job"

    def __init__(self, *args, **options):
        super().__init__(*args, **options)
        self.tokens[self.job_token] = "author"
        self.quick_actions = []
        # How many more reads find `diff_refs` empty, as just after a push.
        self.unprepared = 0

    @property
    def env(self):
        return {"GITLAB_HOST": self.url, "GITLAB_TOKEN": self.token}

    def git_user(self, token):
        return "gitlab-ci-token" if token == self.job_token else "oauth2"

    def rate_limit(self):
        return Refusal(429, "Retry later", {"Retry-After": math.ceil(self.reset - time.time())})

    def authenticate(self, request):
        if token := request.headers.get("job-token"):
            own = request.method == "GET" and "/projects/" in request.path
            if token != self.job_token or not (own and FOR_JOB_TOKENS.search(request.path)):
                raise Refusal(401, "401 Unauthorized")
            return self.user_of(token)
        bearer = request.headers.get("authorization", "").removeprefix("Bearer ")
        token = request.headers.get("private-token", bearer)
        return self.user_of("not a user's" if token == self.job_token else token)

    def page(self, request, entries):
        reply = super().page(request, entries)
        number = int(request.query.get("page", 1))
        following = number + 1 if "Link" in reply.headers else ""
        reply.headers |= {"X-Page": number, "X-Next-Page": following}
        return reply

    def diff_refs(self, pull):
        start = pull.project.git("rev-parse", pull.base).strip()
        return {"base_sha": pull.base_sha, "start_sha": start, "head_sha": pull.head}

    def merge_request(self, pull):
        return {
            "id": pull.project.id + pull.number,
            "iid": pull.number,
            "project_id": pull.project.id,
            "source_project_id": pull.project.id,
            "target_project_id": pull.project.id,
            "title": pull.title,
            "description": pull.body,
            "state": "opened" if pull.state == "open" else "merged",
            "draft": pull.draft,
            "labels": list(pull.labels),
            "author": account(pull.author),
            "sha": pull.head,
            "source_branch": f"change-{pull.number}",
            "target_branch": pull.base,
            "created_at": pull.updated,
            "updated_at": pull.updated,
            "web_url": pull.url,
            "references": {"full": f"{pull.project.path}!{pull.number}"},
        }

    def note(self, comment):
        note = {
            "id": comment.id,
            "body": comment.body,
            "author": account(comment.user),
            "system": False,
            "created_at": comment.created,
            "updated_at": comment.updated or comment.created,
            "resolvable": bool(comment.place),
        }
        if comment.place:
            note["position"] = {"new_path": comment.place[0], "new_line": comment.place[2]}
            note["resolved"] = bool(comment.resolved_by)
            note["resolved_by"] = comment.resolved_by and account(comment.resolved_by)
        return note

    def thread(self, comment):
        fields = {"individual_note": not comment.place, "notes": [self.note(comment)]}
        return {"id": f"{comment.id:040x}", **fields}

    def accept(self, text):
        """Runs the quick actions in a note, and returns it as it is stored."""
        if not 0 < len(text) <= 1_000_000:
            raise Refusal(400, "400 Bad request - Note is empty or too long")
        self.quick_actions += QUICK_ACTION.findall(text.replace("\r", ""))
        return text.replace("\r", "").rstrip()

    def find_note(self, request, path, number, id):
        comments = self.find_pull(request, path, number).all_comments
        return found(next((comment for comment in comments if comment.id == id), None))

    def listing(self, request, projects):
        state = request.query.get("state", "all")
        entries = [self.merge_request(pull) for p in projects for pull in p.pulls.values()]
        return self.page(request, [entry for entry in entries if state in (entry["state"], "all")])

    @route("GET", "/user")
    def user(self, request):
        if not request.user:
            raise Refusal(401, "401 Unauthorized")
        return account(request.user)

    @route("GET", r"/groups/([^/]+)/merge_requests")
    def group_requests(self, request, group):
        projects = found([p for p in self.projects.values() if p.path.startswith(f"{group}/")])
        visible = [p for p in projects if not p.archived and (request.user or not p.private)]
        return self.listing(request, visible)

    @route("GET", PROJECT)
    def one_project(self, request, path):
        project = self.find(request, path)
        return {"id": project.id, "path_with_namespace": path, "default_branch": "main"}

    @route("GET", PROJECT + r"/members/all/(\d+)")
    def member(self, request, path, id):
        self.find(request, path)
        return {"access_level": 20 if USERS[int(id) - 1] == "reader" else 40}

    @route("GET", PROJECT + r"/issues/(\d+)")
    def issue(self, request, path, number):
        title, body = found(self.find(request, path).issues.get(int(number)))
        hidden = int(number) in self.find(request, path).confidential
        return {"iid": int(number), "title": title, "description": body, "confidential": hidden}

    @route("GET", PROJECT + "/merge_requests")
    def project_requests(self, request, path):
        return self.listing(request, [self.find(request, path)])

    @route("POST", PROJECT + "/merge_requests")
    def open_request(self, request, path):
        project, fields = self.find(request, path), request.json
        pull = Pull(project, len(project.pulls) + 1, fields["title"], author=request.user)
        pull.head = project.git("rev-parse", fields["source_branch"]).strip()
        pull.body, pull.draft = self.accept(fields["description"]), pull.title.startswith("Draft:")
        project.pulls[pull.number] = pull
        return Reply(self.merge_request(pull), 201)

    @route("GET", MERGE)
    def one_request(self, request, path, number):
        pull = self.find_pull(request, path, number)
        self.unprepared -= 1
        refs = self.diff_refs(pull) if self.unprepared < 0 else None
        return {**self.merge_request(pull), "diff_refs": refs}

    @route("GET", MERGE + "/(notes|discussions)")
    def notes(self, request, path, number, kind):
        self.user(request)
        comments = self.find_pull(request, path, number).all_comments
        if kind == "notes":
            return self.page(request, list(map(self.note, comments)))
        threads = {first.id: self.thread(first) for first in comments if not first.parent}
        for reply in comments:
            if reply.parent in threads:
                threads[reply.parent]["notes"].append(self.note(reply))
        return self.page(request, list(threads.values()))

    @route("POST", MERGE + r"/discussions/(\w{40})/notes")
    def add_reply(self, request, path, number, id):
        pull = self.find_pull(request, path, number)
        first = self.find_note(request, path, number, int(id, 16))
        reply = pull.reply(request.user, self.accept(request.json["body"]), first)
        return Reply(self.note(reply), 201)

    @route("POST", MERGE + "/notes")
    def add_note(self, request, path, number):
        pull = self.find_pull(request, path, number)
        return Reply(self.note(pull.say(request.user, self.accept(request.json["body"]))), 201)

    @route("PUT", MERGE + r"(?:/discussions/\w{40})?/notes/(\d+)")
    def edit_note(self, request, path, number, id):
        comment = self.find_note(request, path, number, int(id))
        comment.edit(self.accept(request.json["body"]))
        return self.note(comment)

    @route("DELETE", MERGE + r"/notes/(\d+)")
    def delete_note(self, request, path, number, id):
        comment = self.find_note(request, path, number, int(id))
        self.find_pull(request, path, number).all_comments.remove(comment)
        return Reply(b"", 204)

    @route("POST", MERGE + "/discussions")
    def add_thread(self, request, path, number):
        pull, position = self.find_pull(request, path, number), request.json["position"]
        old_path, hunks = pull.diff().get(position["new_path"], (None, []))
        line = position.get("new_line")
        # An added line has no old number, and an unchanged one must give both.
        olds = [hunk[line] for hunk in hunks if line in hunk]
        expected = {"position_type": "text", "old_path": old_path, **self.diff_refs(pull)}
        if olds != [position.get("old_line")] or not expected.items() <= position.items():
            raise Refusal(400, '400 Bad request - Note {:line_code=>["must be a valid line code"]}')
        place = (position["new_path"], line, line)
        comment = pull.say(request.user, self.accept(request.json["body"]), place)
        return Reply(self.thread(comment), 201)

    @route("PUT", MERGE + r"/discussions/(\w{40})")
    def resolve(self, request, path, number, id):
        comment = self.find_note(request, path, number, int(id, 16))
        comment.resolved_by = request.user if request.json["resolved"] else None
        return self.thread(comment)

    def jobs(self, project, sha):
        latest = {status["name"]: status for status in project.statuses if status["sha"] == sha}
        return [{"allow_failure": False, **s, "status": s["state"]} for s in latest.values()]

    @route("GET", MERGE + "/pipelines")
    def pipelines(self, request, path, number):
        pull = self.find_pull(request, path, number)
        if pull.merged_results:
            ref = f"refs/merge-requests/{number}/merge"
            states = {sha: self.jobs(pull.project, sha) for _, sha in pull.merged_results}
            failed = {sha for sha in states if any(j["status"] == "failed" for j in states[sha])}
            return [
                {
                    "id": id,
                    "sha": sha,
                    "ref": ref,
                    "status": "failed" if sha in failed else "success",
                }
                for id, sha in pull.merged_results
            ]
        jobs = self.jobs(pull.project, pull.head)
        failed = any(job["status"] == "failed" and not job["allow_failure"] for job in jobs)
        pipeline = {"id": 1, "sha": pull.head, "ref": "change", "web_url": f"{pull.url}/pipelines"}
        return [{**pipeline, "status": "failed" if failed else "success"}] if jobs else []

    @route("GET", PROJECT + r"/repository/commits/(\w+)")
    def one_commit(self, request, path, sha):
        return {
            "id": sha,
            "parent_ids": self.find(request, path).git("rev-parse", f"{sha}^@").split(),
        }

    @route("GET", PROJECT + r"/repository/commits/(\w+)/statuses")
    def statuses(self, request, path, sha):
        return self.page(request, self.jobs(self.find(request, path), sha))

    @route("POST", PROJECT + r"/statuses/(\w{40})")
    def add_status(self, request, path, sha):
        fields = request.json
        if fields["state"] not in ("pending", "running", "success", "failed", "canceled"):
            raise Refusal(400, "state does not have a valid value")
        if max(len(fields.get(name, "")) for name in ("description", "target_url")) > 255:
            raise Refusal(400, "is too long (maximum is 255 characters)")
        project = self.find(request, path)
        # Pull requests here are on no branch, as a fork's are.
        merged = [it for pull in project.pulls.values() for it in pull.merged_results]
        in_pipeline = (fields.get("pipeline_id"), sha) in merged
        if not (in_pipeline or "ref" in fields or self.jobs(project, sha)):
            raise Refusal(404, "404 References for commit Not Found")
        status = {"sha": sha, **fields}
        project.statuses.append(status)
        return Reply(status, 201)
