"""The JSON that REST replies and webhook payloads share."""

import zlib
from urllib.parse import quote

from ..settings import stamp

FOUNDED = "2020-01-01T00:00:00Z"
USER_LINKS = (
    "events followers following gists organizations received_events repos starred subscriptions"
)
REPOSITORY_LINKS = (
    "archive assignees blobs branches collaborators comments commits compare contents contributors "
    "deployments downloads events forks git_commits git_refs git_tags hooks issue_comment "
    "issue_events issues keys labels languages merges milestones notifications pulls releases "
    "stargazers statuses subscribers subscription tags teams trees"
)
REPOSITORY_COUNTS = (
    "forks forks_count network_count open_issues open_issues_count size stargazers_count "
    "subscribers_count watchers watchers_count"
)
REPOSITORY_FLAGS = (
    "archived disabled has_discussions has_downloads has_issues has_pages has_projects has_wiki "
    "private"
)


def links(**targets):
    return {name: {"href": url} for name, url in targets.items()}


def association(gh, login):
    return "NONE" if gh.role(login) in ("read", "none") else "COLLABORATOR"


class Shapes:
    def __init__(self, gh, api):
        self.gh, self.api, self.repo = gh, api, f"{api}/repos/{gh.name}"

    def user(self, login):
        user, url = self.gh.user(login), f"{self.api}/users/{quote(login)}"
        return {f"{name}_url": f"{url}/{name}" for name in USER_LINKS.split()} | {
            "login": login,
            "id": user.id,
            "node_id": user.node_id,
            "type": user.kind,
            "url": url,
            "html_url": f"{self.gh.url}/{quote(login)}",
            "avatar_url": f"{self.gh.url}/avatars/{user.id}",
            "gravatar_id": "",
            "site_admin": False,
        }

    def app(self, login):
        user, slug = self.gh.user(login), login.removesuffix("[bot]")
        if not user.is_bot:
            return None
        number = 15368 if slug == "github-actions" else user.id + 1
        return {
            "id": number,
            "node_id": f"A_kwDO{number}",
            "slug": slug,
            "name": slug,
            "owner": self.user("github"),
            "description": None,
            "permissions": {},
            "events": [],
            **dict.fromkeys(["external_url", "html_url"], f"{self.gh.url}/apps/{slug}"),
            **dict.fromkeys(["created_at", "updated_at"], FOUNDED),
        }

    def repository(self, fork_owner=None):
        owner, name = self.gh.name.split("/")
        full_name = f"{fork_owner or owner}/{name}"
        url, html = f"{self.api}/repos/{quote(full_name)}", f"{self.gh.url}/{quote(full_name)}"
        number = self.gh.id + (self.gh.user(fork_owner).id if fork_owner else 0)
        return {
            "id": number,
            "node_id": f"R_kgDO{number}",
            "name": name,
            "full_name": full_name,
            "owner": self.user(fork_owner or owner),
            "fork": bool(fork_owner),
            "default_branch": self.gh.default_branch,
            "url": url,
            **{f"{link}_url": f"{url}/{link}" for link in REPOSITORY_LINKS.split()},
            **dict.fromkeys(["html_url", "svn_url"], html),
            **dict.fromkeys(["clone_url", "git_url", "ssh_url"], f"{html}.git"),
            **dict.fromkeys(["created_at", "updated_at", "pushed_at"], FOUNDED),
            **dict.fromkeys(["description", "homepage", "language", "license", "mirror_url"]),
            **dict.fromkeys(REPOSITORY_COUNTS.split(), 0),
            **dict.fromkeys(REPOSITORY_FLAGS.split(), False),
        }

    def label(self, name):
        number = zlib.crc32(name.encode())
        return {
            "id": number,
            "node_id": f"LA_kwDO{number}",
            "url": f"{self.repo}/labels/{quote(name, safe='')}",
            "name": name,
            "description": "",
            "color": "ededed",
            "default": False,
            "archived_at": None,
            "archived_by": None,
        }

    def _authored(self, item):
        return {
            "id": item.id,
            "node_id": item.node_id,
            "html_url": item.url,
            "body": item.body,
            "user": self.user(item.author),
            "author_association": association(self.gh, item.author),
        }

    def _dated(self, item):
        dates = {"created_at": stamp(item.created_at), "updated_at": stamp(item.updated_at)}
        return self._authored(item) | dates

    def _topic(self, pull):
        return self._dated(pull) | {
            "number": pull.number,
            "title": pull.title,
            "state": pull.state,
            "draft": pull.draft,
            "labels": [self.label(name) for name in pull.labels],
            "closed_at": stamp(pull.closed_at),
            "comments_url": f"{self.repo}/issues/{pull.number}/comments",
            "locked": False,
            "assignee": None,
            "assignees": [],
            "milestone": None,
        }

    def _pull_links(self, pull):
        return {
            "url": f"{self.repo}/pulls/{pull.number}",
            "html_url": pull.url,
            "diff_url": f"{pull.url}.diff",
            "patch_url": f"{pull.url}.patch",
            "merged_at": stamp(pull.merged_at),
        }

    def issue(self, pull):
        url = f"{self.repo}/issues/{pull.number}"
        return self._topic(pull) | {
            "url": url,
            "repository_url": self.repo,
            "events_url": f"{url}/events",
            "labels_url": f"{url}/labels{{/name}}",
            "comments": len(pull.comments),
            "pull_request": self._pull_links(pull),
        }

    def _branch(self, ref, sha, fork_owner=None):
        repository = self.repository(fork_owner)
        owner = repository["owner"]
        label = f"{owner['login']}:{ref}"
        return {"label": label, "ref": ref, "sha": sha, "repo": repository, "user": owner}

    def pull(self, pull):
        url, issue = f"{self.repo}/pulls/{pull.number}", f"{self.repo}/issues/{pull.number}"
        related = {
            "issue": issue,
            "comments": f"{issue}/comments",
            "commits": f"{url}/commits",
            "review_comments": f"{url}/comments",
            "review_comment": f"{self.repo}/pulls/comments{{/number}}",
            "statuses": f"{self.repo}/statuses/{pull.head_sha}",
        }
        return {
            **self._topic(pull),
            **self._pull_links(pull),
            **{f"{name}_url": target for name, target in related.items()},
            "_links": links(self=url, html=pull.url, **related),
            "base": self._branch(pull.base_ref, pull.base_sha),
            "head": self._branch(pull.head_ref, pull.head_sha, pull.author if pull.fork else None),
            "merge_commit_sha": pull.merge_sha,
            "auto_merge": None,
            "requested_reviewers": [],
            "requested_teams": [],
        }

    def full_pull(self, pull):
        diff = pull.diff()
        return self.pull(pull) | {
            "additions": diff.additions,
            "deletions": diff.deletions,
            "changed_files": len(diff.files),
            "commits": len(pull.commits),
            "comments": len(pull.comments),
            "review_comments": len(pull.inline_comments),
            "merged": pull.merged_at is not None,
            "merged_by": pull.merged_at and self.user("maintainer"),
            "mergeable": None,
            "mergeable_state": "unknown",
            "maintainer_can_modify": False,
        }

    def file(self, file, ref):
        limits, path = self.gh.limits, quote(file.path, safe="")
        too_large = file.is_too_large(limits)
        counted = limits.counts_without_patch or not too_large
        additions, deletions = (file.additions, file.deletions) if counted else (0, 0)
        return {
            "sha": file.sha,
            "filename": file.path,
            "status": file.status,
            "additions": additions,
            "deletions": deletions,
            "changes": additions + deletions,
            "blob_url": f"{self.gh.html_url}/blob/{ref}/{path}",
            "raw_url": f"{self.gh.html_url}/raw/{ref}/{path}",
            "contents_url": f"{self.repo}/contents/{path}?ref={ref}",
            **({"patch": file.patch} if file.patch and not too_large else {}),
            **({"previous_filename": file.previous_path} if file.previous_path else {}),
        }

    def commit(self, sha):
        commit, url = self.gh.store.commit(sha), f"{self.repo}/commits/{sha}"
        people = {
            role: {"name": name, "email": email, "date": stamp(moment)}
            for role, (name, email, moment) in commit.people.items()
        }
        return {
            "sha": sha,
            "node_id": f"C_kwDO{sha}",
            "url": url,
            "html_url": f"{self.gh.html_url}/commit/{sha}",
            "comments_url": f"{url}/comments",
            "author": None,
            "committer": None,
            "parents": [
                {"sha": one, "url": f"{self.repo}/commits/{one}"} for one in commit.parents
            ],
            "commit": {
                **people,
                "url": f"{self.repo}/git/commits/{sha}",
                "message": commit.message,
                "tree": {"sha": commit.tree, "url": f"{self.repo}/git/trees/{commit.tree}"},
                "comment_count": 0,
            },
        }

    def comment(self, comment):
        return self._dated(comment) | {
            "url": f"{self.repo}/issues/comments/{comment.id}",
            "issue_url": f"{self.repo}/issues/{comment.pull.number}",
            "performed_via_github_app": self.app(comment.author),
        }

    def review(self, review):
        pull_url = f"{self.repo}/pulls/{review.pull.number}"
        return self._authored(review) | {
            "state": review.state,
            "commit_id": review.commit_id,
            "pull_request_url": pull_url,
            "_links": links(html=review.url, pull_request=pull_url),
            **({"submitted_at": stamp(review.submitted_at)} if review.submitted_at else {}),
        }

    def inline_comment(self, comment):
        thread, url = comment.thread, f"{self.repo}/pulls/comments/{comment.id}"
        pull_url = f"{self.repo}/pulls/{comment.pull.number}"
        return self._dated(comment) | {
            "url": url,
            "pull_request_url": pull_url,
            "pull_request_review_id": comment.review.id,
            "_links": links(self=url, html=comment.url, pull_request=pull_url),
            "path": thread.path,
            "diff_hunk": thread.diff_hunk,
            "subject_type": "line" if thread.original_line else "file",
            "commit_id": thread.commit_id if thread.is_outdated else comment.pull.head_sha,
            "original_commit_id": thread.commit_id,
            "position": thread.position,
            "original_position": thread.original_position,
            "side": thread.side,
            "line": thread.line,
            "original_line": thread.original_line,
            "start_side": thread.start_side,
            "start_line": thread.start_line,
            "original_start_line": thread.original_start_line,
            **({"in_reply_to_id": comment.reply_to.id} if comment.reply_to else {}),
        }
