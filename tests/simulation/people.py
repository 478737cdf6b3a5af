"""People on the pull request, who act between any two requests.

They stop short of one thing, which is outside the guarantee: removing the last copy of a record.
"""

from demur import markers
from demur.amount import NOTHING
from demur.records import Digest, Record
from tests.simulation.github import DEMUR, PERSON


class People:
    def __init__(self, world):
        self._world, self._github = world, world.github
        self._chatter = []
        self._monthly = "month" in world.troubles
        if "paging" in world.troubles:
            busy = self._monthly and world.rng.random() < 0.2
            for age in reversed(range(1, world.rng.randint(95, 105) if busy else 5)):
                self._say(pull=9 if age > 4 else 1, at=-10.0 * age)

    def act(self):
        world, rng = self._world, self._world.rng
        if world.strikes("paging", 0.1, "comments by people"):
            self._say(pull=1)
        if self._chatter and world.strikes("paging", 0.15, "comments deleted by their authors"):
            self._github.set(self._chatter.pop(0), None)
        if "forgery" in world.troubles and rng.random() < 0.1:
            self._forge()
        if "deletion" in world.troubles and rng.random() < 0.6:
            for post in self._marked("comments"):
                if self._is_copied(post) and (not self._monthly or self._is_carried(post)):
                    self._change(post, None, "holds deleted")
        if "blanking" in world.troubles and rng.random() < 0.2:
            for post in filter(self._is_copied, self._marked("reviews")):
                self._change(post, "", "reviews blanked")
        may_be_a_carrier = self._monthly and "deletion" in world.troubles
        if "damage" in world.troubles and not may_be_a_carrier and rng.random() < 0.1:
            for post in self._marked(kind := rng.choice(("comments", "reviews")))[-1:]:
                self._change(post, post.body[:60], f"{kind} damaged")

    def _say(self, pull, at=None):
        self._chatter.append(self._github.add("comments", pull, PERSON, "Thanks!", at))

    def _change(self, post, body, what):
        self._github.set(post, body)
        self._world.seen[what] += 1

    def _forge(self):
        """Claim that a real run ended having spent nothing."""
        for post in self._marked("comments")[-1:]:
            real = self._marker(post.body)
            free = {"revision": 999, "held": NOTHING, "calls": (), "ended": real.started}
            forged = markers.encode(real.model_copy(update=free))
            self._github.add("comments", post.pull, PERSON, forged)
            self._world.seen["markers forged"] += 1

    def _marked(self, kind):
        own = (x for x in self._github.posts.values() if x.kind == kind and x.author == DEMUR)
        return [post for post in own if isinstance(self._marker(post.body), Record | Digest)]

    def _marker(self, body):
        return self._github.decode(body or "")

    def _revisions(self, body):
        marker = self._marker(body)
        entries = marker.entries if isinstance(marker, Digest) else {marker.id: marker}
        return {run: entry.revision for run, entry in entries.items()}

    def _is_copied(self, post):
        """A review's rewrite is no copy while an overlapping run may yet rewrite it again."""
        version = -1 if self._world.is_quiet() else 0
        bodies = [x.versions[version][1] for x in self._marked("reviews") if x is not post]
        if post.kind == "reviews":
            bodies += [x.body for x in self._marked("comments")]
        copies = [self._revisions(body) for body in bodies]
        return all(
            any(copy.get(run, 0) >= revision for copy in copies)
            for run, revision in self._revisions(post.body).items()
        )

    def _is_carried(self, post):
        """The month is read from holds, so its copy of a record is in the latest of them."""
        latest = max(self._marked("comments"), key=lambda each: each.versions[-1][0])
        record, month = self._marker(post.body), self._marker(latest.body).month
        if latest is post or not (self._world.is_quiet() and month and record.ended):
            return False
        is_summed = record.entry.ended < month.horizon and record.id not in month.entries
        is_listed = month.entries.get(record.id) == record.entry
        return month.name == f"{record.started:%Y-%m}" and (is_summed or is_listed)
