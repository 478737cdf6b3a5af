"""The path of every request: log, hook, faults, token, rate limit, route, conformance."""

import json
import traceback
from collections import defaultdict
from contextlib import suppress

from . import conformance, graph, rest
from .faults import Allowance, primary_limit
from .wire import Refusal, Reply, not_found


class Gateway:
    def __init__(self, gh):
        self.gh = gh
        self._allowances = defaultdict(Allowance)
        # Loaded now, so that no request is timed with it.
        conformance.description()
        graph.schema()

    def answer(self, request):
        gh = self.gh
        with suppress(ValueError):
            request.json = json.loads(request.body)
        request.token = gh.tokens.get(request.headers.get("Authorization", "").partition(" ")[2])
        gh.requests.append(request)
        try:
            if gh.before_request:
                gh.before_request(request)
            with gh.lock:
                reply = self._answer_or_fail(request)
        except Exception:  # in a server thread, the test would never see it
            self._report(request, [traceback.format_exc()])
            reply = Refusal(500, "The tests' GitHub crashed: see its violations").reply
        request.status = reply and reply.status
        return reply

    def _answer_or_fail(self, request):
        fault = next((fault for fault in self.gh.faults if fault.strikes(request)), None)
        if fault and not fault.after_effect:
            return fault.reply
        try:
            reply = self._admit(request)
        except Refusal as refusal:
            reply = refusal.reply
        self.gh.listings += request.lists_comments
        return fault.reply if fault else reply

    def _admit(self, request):
        if request.token is None:
            raise Refusal(401, "Bad credentials")
        if not request.headers.get("User-Agent"):
            raise Refusal(403, "Please make sure your request has a User-Agent header")
        if request.body and request.json is None:
            raise Refusal(400, "Problems parsing JSON")
        is_graphql = (request.method, request.path) == ("POST", "/graphql")
        limit = self.gh.limits.requests_per_hour
        allowance = self._allowances[id(request.token), is_graphql]
        headers = allowance.spend(int(self.gh.clock.now().timestamp()), limit)
        if allowance.used > limit:
            reply = primary_limit(allowance.reset, graphql=is_graphql)
        elif is_graphql:
            body, problems = graph.execute(self.gh, request)
            self._report(request, problems)
            reply = Reply(body)
        else:
            reply = self._rest(request)
        reply.headers |= headers
        return reply

    def _rest(self, request):
        route, arguments = rest.match(request)
        if route is None:
            self._report(request, ["no such operation is served"])
            raise not_found()
        operation = conformance.operation(route.method, route.template)
        self._report(request, operation.undeclared(request))
        try:
            route.authorize(self.gh, request, arguments)
            if problems := operation.request_problems(request):
                self._report(request, problems)
                raise Refusal(422, "Invalid request.\n\n" + "\n".join(problems))
            reply = route.serve(self.gh, request, arguments)
        except Refusal as refusal:
            reply = refusal.reply
        if self.gh.validate:
            self._report(request, operation.reply_problems(reply))
        return reply

    def _report(self, request, problems):
        self.gh.violations += [f"{request.method} {request.path}: {text}" for text in problems]
