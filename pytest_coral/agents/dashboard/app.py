"""The dashboard's routes. They serve what the agents themselves may read, and nothing else."""

from __future__ import annotations

import hashlib
import json
import time
from collections.abc import Awaitable, Callable, Collection
from dataclasses import asdict
from pathlib import Path

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware
from starlette.requests import Request
from starlette.responses import FileResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from pytest_coral.agents.attempts import comparable, is_real, ranked
from pytest_coral.agents.knowledge import read_notes, read_skills
from pytest_coral.agents.run import AgentRun
from pytest_coral.agents.runtimes.registry import find_runtime
from pytest_coral.agents.transcript import read_transcript
from pytest_coral.agents.views import show_status, summarize
from pytest_coral.errors import CoralError
from pytest_coral.reports.attachments import Attachments
from pytest_coral.reports.html import ASSETS as SHARED_ASSETS
from pytest_coral.sdk.coral.text import cut

_ASSETS = Path(__file__).with_name("assets")
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self';"
        " img-src data:; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-cache",
}
_LINES_SHOWN = 200
_MAX_TEXT_LENGTH = 20_000


def make_app(run: AgentRun, hosts: Collection[str]) -> Starlette:
    """A request whose `Host` is not in `hosts` is refused, which stops DNS rebinding."""

    async def check_request(
        request: Request, serve: Callable[[Request], Awaitable[Response]]
    ) -> Response:
        host = request.headers.get("host", "").lower()
        name, _, port = host.rpartition(":")
        if not port.isdigit():
            name = host
        if name not in hosts:
            return PlainTextResponse("The dashboard does not answer to this host name.", 400)
        try:
            response = await serve(request)
            request.app.state.last_request_at = time.monotonic()
        except CoralError as error:
            response = PlainTextResponse(str(error), 500)
        response.headers.update(_HEADERS)
        return response

    def api(path: str, read: Callable[..., object]) -> Route:
        return Route(
            f"/api/{path}", lambda request: _json(request, read(run, **request.path_params))
        )

    routes = [
        Route("/", lambda _: FileResponse(_ASSETS / "index.html")),
        api("run", _summary),
        api("attempts", _attempts),
        api("attempts/{commit}", _attempt),
        api("agents/{name}", _agent),
        api("pages", _pages),
        Mount("/shared", StaticFiles(directory=SHARED_ASSETS)),
        Mount("/assets", StaticFiles(directory=_ASSETS)),
    ]
    app = Starlette(
        routes=routes, middleware=[Middleware(BaseHTTPMiddleware, dispatch=check_request)]
    )
    app.state.last_request_at = None
    return app


def _json(request: Request, data: object) -> Response:
    """The page asks every second, and what has not changed is not sent again."""
    body = json.dumps(data).encode()
    tag = f'"{hashlib.sha256(body).hexdigest()[:32]}"'
    if request.headers.get("if-none-match") == tag:
        return Response(status_code=304, headers={"ETag": tag})
    return Response(body, media_type="application/json", headers={"ETag": tag})


def _summary(run: AgentRun) -> dict[str, object]:
    return summarize(run, run.state(), run.attempts.all())


def _attempts(run: AgentRun) -> list[dict[str, object]]:
    """Best first. Only those whose scores compare have a rank."""
    attempts = run.attempts.all()
    ranks = len(comparable(attempts))
    return [
        {
            "commit": attempt.commit_hash,
            "agent": attempt.agent_id,
            "title": attempt.title,
            "score": attempt.score,
            "status": show_status(attempt),
            "real": is_real(attempt),
            "time": attempt.timestamp,
            "rank": rank if rank <= ranks else None,
        }
        for rank, attempt in enumerate(ranked(attempts, run.state().direction), 1)
    ]


def _attempt(run: AgentRun, commit: str) -> dict[str, object]:
    attempt = next((a for a in run.attempts.all() if a.commit_hash == commit), None)
    if attempt is None:
        raise HTTPException(404, "There is no such attempt.")
    return {
        **attempt.to_dict(),
        "feedback": cut(attempt.feedback, _MAX_TEXT_LENGTH),
        "diff": run.repository.diff(attempt.parent_hash or run.state().seed_commit, commit),
        "files": Attachments().read(run.eval_logs(commit)),
    }


def _agent(run: AgentRun, name: str) -> list[str]:
    agent = next((agent for agent in run.state().agents if agent.id == name), None)
    if agent is None:
        raise HTTPException(404, "There is no such agent.")
    lines = read_transcript(run.log(agent.id), find_runtime(agent.runtime))
    return [cut(line, _MAX_TEXT_LENGTH) for line in lines[-_LINES_SHOWN:]]


def _pages(run: AgentRun) -> list[dict[str, str]]:
    return [
        {**asdict(page), "kind": kind, "text": cut(page.text, _MAX_TEXT_LENGTH)}
        for kind, pages in (("note", read_notes(run)), ("skill", read_skills(run)))
        for page in pages
    ]
