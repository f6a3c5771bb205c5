"""Guarantee 5: whatever is derived from restricted text is restricted too.

The model and the tools plant a new marker in every field but a final answer, and repeat each marker
that they are shown. A marker that first appears in a restricted step must then reach no reader.
"""

import json
import re
from itertools import count, cycle
from uuid import uuid4

import pytest
from acp import RequestError

from editor import Editor
from harness import HARD
from ponder import ReasoningEngine, Result, Task, stage, strategy
from ponder.records.job import ALONE
from ponder.store.tenancy import analysts
from ponder.store.tenancy.analysts import Analyst
from ponder.testing import Failure, ToolCalls
from ponder.testing.model import REPLIES
from ponder_service.cli.commands.analyst import login_url
from receiver import Receiver

MARKER = re.compile(r"marker\d+x")
# A job of each mode is made to fail in this kind of stage.
FAILS_IN = {
    "deliberate": "answer",
    "quick": "answer",
    "react": "react.2",
    "tot": "tree_answer",
    "reflexion": "evaluate",
    "multi-agent": "synthesizer",
    "program": "program",
    "vote": "sample",
    "plain": "plain",
    "cascade": "cascade-fallback",
    **{mode: mode for mode in ALONE},
}
USES_TOOLS = ("deliberate", "quick", "react", "reflexion", "multi-agent")
OPTIONS = {
    "deliberate": {"passes": 2, "assess_with_model": True},
    "complexity": {"assess_with_model": True},
    "tot": {"depth": 2},
    "reflexion": {"max_attempts": 2},
    "program": {"max_repairs": 1},
    "cascade": {"panel": ["scripted", "second"]},
}


class Gossip:
    """The scripted model and the tool `find`."""

    def __init__(self, model, shop):
        self.model, self.shop, self.numbers = model, shop, count()

    def prepare(self, fails_in=None):
        self.fails_in = fails_in
        self.model.reset()
        for kind in REPLIES:
            self.model.script(kind, *[self.reply] * 40)
        self.shop.script("find", *[lambda arguments: self.say(str(arguments))] * 20)

    def say(self, heard):
        return " ".join([*dict.fromkeys(MARKER.findall(heard)), f"marker{next(self.numbers)}x"])

    def reply(self, request):
        def say():
            return self.say(json.dumps(request.body))

        fails = self.fails_in and self.fails_in in (request.kind, request.stage)
        if request.kind == "program":
            works = request.stage != "program.1" and not fails
            return {
                "code": f"note = {say()!r}\n" + ("ans = 42" if works else "raise KeyError(note)")
            }
        if fails:
            return Failure(400, f"This was refused: {say()}")
        order = [{"name": "order", "value": say()}]
        uses = {"tool": "find", "parameters": order} if "find" in request.prompt else {}
        fields = {
            "thought": lambda: {each: [say()] for each in ("assumptions", "uncertainties")},
            "planner": lambda: {
                "goal": say(),
                "steps": [
                    {"id": "1", "description": say(), **uses},
                    {"id": "2", "description": say()},
                ],
            },
            "critic": lambda: {"verdict": "revise", "issues": [say()]},
            "plan_step": lambda: {"result": say()},
            "propose": lambda: {"thoughts": [say(), say()]},
            "evaluate": lambda: {"passed": False, "feedback": say()},
            "reflect": lambda: {"reflection": say()},
            "panel_critic": lambda: {"issues": [say()]},
            "cascade-vote": lambda: {"answer": say()},
            "verifier": lambda: {"sound": [1]},
        }
        if request.kind == "react":
            return self._turn(request, say)
        reasoning = {} if request.kind in ("answer", "plain") else {"reasoning": say()}
        return REPLIES[request.kind] | reasoning | fields.get(request.kind, dict)()

    def _turn(self, request, say):
        """An agent of a panel does not give the job's answer, so its own has markers too."""
        if request.body["messages"][-1]["role"] != "tool" and "tools" in request.body:
            return ToolCalls(("find", {"order": say()}), content=say())
        answer = say() if "You are agent" in request.prompt else "A scripted answer."
        return f"Thought: {say()}\nFinal Answer: {answer}"


@pytest.fixture
def gossip(site, model, shop):
    second = f'[models.second]\nmodel = "openai/second"\napi_base = "{model.url}"\n'
    site.configure(second + shop.table("find", 'safety = "read"'))
    return Gossip(model, shop)


def restrict(site, table, name, visibility):
    rules = site.runtime.config.visibility
    rules.steps.clear()
    rules.tools.clear()
    getattr(rules, table)[name] = visibility


def secrets_of(site, job_id):
    first = {}
    for step in site.steps(job_id):
        for marker in MARKER.findall(step.model_dump_json()):
            first.setdefault(marker, step)
    return {marker for marker, step in first.items() if step.visibility != "full"}


def as_analyst(site):
    login = f"analyst-{uuid4().hex}"
    password = analysts.add(site.database, Analyst(login, "default", "viewer"))
    url = login_url(site.database.url, login, password)
    views = site.sql("SELECT viewname FROM pg_views WHERE schemaname = 'analytics'")
    return {view: str(site.sql(f"SELECT * FROM analytics.{view}", url=url)) for (view,) in views}


def by_routes(http, job_id):
    paths = [f"/v1/jobs/{job_id}{end}" for end in ("", "/steps", "/events", "/evidence")]
    paths += [f"/v1/responses/resp_{job_id.hex}_0{end}" for end in ("", "?stream=true")]
    return {path: http.get(path).raise_for_status().text for path in paths}


def leaks(secrets, read):
    return [place for place, text in read.items() if secrets & set(MARKER.findall(text))]


@pytest.mark.parametrize("mode", FAILS_IN)
def test_no_marker_of_a_restricted_step_reaches_a_viewer(site, gossip, mode):
    receiver, viewer = site.enter_context(Receiver(site, role="viewer")), site.http(role="viewer")
    fields = {"options": OPTIONS.get(mode, {}) | {"memory": "write"}}
    fields |= {"tools": ["find"]} if mode in USES_TOOLS else {}
    plan = site.run(mode="planner") if mode == "critic" else None

    def run(fails_in=None):
        gossip.prepare(fails_in)
        if plan:
            return site.finish(site.client().agent(mode, parent_id=plan.id, **fields).id)
        return site.run(HARD, mode=mode, **fields)

    steps = [*site.steps(run().id), *site.steps(run(FAILS_IN[mode]).id)]
    kinds = {("steps", step.type) for step in steps}
    kinds |= {("tools", step.data["tool"]) for step in steps if step.data.get("tool")}
    secrets, endings, visibilities = set(), set(), cycle(["summary", "hidden", "summary"])
    for table, name in sorted(kinds):
        for fails_in in (None, FAILS_IN[mode]):
            restrict(site, table, name, next(visibilities))
            job = run(fails_in)
            endings.add(job.status)
            secrets |= secrets_of(site, job.id)
            assert leaks(secrets, by_routes(viewer, job.id)) == [], (name, job.status)

    lists = {path: viewer.get(f"/v1/{path}?limit=500").text for path in ("jobs", "memories")}
    assert leaks(secrets, lists | {"webhooks": str(receiver.verified())} | as_analyst(site)) == []
    assert secrets
    assert "completed" in endings


@pytest.mark.timeout(360)
def test_no_marker_of_a_restricted_step_reaches_an_editor(site, gossip):
    site.start_worker()
    rules = cycle([("steps", "thinking", "summary"), ("tools", "find", "hidden")])
    with Editor(PONDER_URL=site.api_url, PONDER_API_KEY=site.key(role="submitter")) as editor:
        # An editor sets no options, which a cascade needs.
        for mode, fails_in in [
            each for each in FAILS_IN.items() if each[0] not in (*ALONE, "cascade")
        ]:
            for failing in (None, fails_in):
                restrict(
                    site, *(next(rules) if mode in USES_TOOLS else ("steps", "thinking", "hidden"))
                )
                gossip.prepare(failing)
                editor.open(mode=mode, verbosity="detailed")
                try:
                    ending = editor.prompt(HARD).model_dump_json()
                except RequestError as error:
                    ending = f"{error} {error.data}"
                [(job_id,)] = site.sql(
                    "SELECT id FROM ponder.jobs ORDER BY created_at DESC LIMIT 1"
                )
                read = {"updates": json.dumps(editor.updates), "ending": ending}
                assert editor.updates
                assert leaks(secrets_of(site, job_id), read) == [], mode
            next(rules)


def test_a_viewer_cannot_read_a_hidden_tools_arguments_in_an_openai_reply(site, model):
    site.configure('[visibility.tools]\nmine = "hidden"')
    model.script("react", ToolCalls(("mine", {"order": "marker1x"})))
    job = site.run(mode="react", tools=[{"name": "mine"}])
    path = f"/v1/responses/resp_{job.id.hex}_0"
    assert "marker1x" in site.http(role="submitter").get(path).text
    assert "marker1x" not in site.http(role="viewer").get(path).raise_for_status().text


class Scored(Result):
    score: int
    remark: str
    detail: dict


@stage("confide")
def confide(engine: ReasoningEngine) -> str:
    engine.add_step("remark", "marker1x")
    return "marker1x"


@strategy("scored", shows=["score", "detail.unit"])
async def scored(task: Task) -> Scored:
    text = await confide()
    detail = {"unit": "points", "why": text, text: 1}
    return Scored(answer="Seven.", confidence=None, score=7, remark=text, detail=detail)


def test_a_field_of_a_result_is_hidden_until_its_strategy_declares_it(site):
    site.configure('[visibility.steps]\nremark = "hidden"')
    job = site.run(mode="scored")
    assert job.result.remark == "marker1x"
    seen = site.client(role="viewer").get(job.id).result
    assert (seen.score, seen.remark, seen.detail) == (7, "[hidden]", {"unit": "points"})
    assert leaks({"marker1x"}, by_routes(site.http(role="viewer"), job.id) | as_analyst(site)) == []
