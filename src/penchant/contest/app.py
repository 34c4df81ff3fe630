"""A contest over HTTP. Only what teams may do is here: the organiser works on the folder."""

from pathlib import PurePath
from tempfile import SpooledTemporaryFile
from typing import Annotated

from fastapi import Depends, FastAPI, Header, Query, Request
from fastapi.responses import FileResponse, HTMLResponse, JSONResponse
from pydantic import BaseModel, Field
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile

from penchant.contest.chart import progress_chart
from penchant.contest.contest import Contest
from penchant.contest.headlines import headline
from penchant.contest.rules import spoken
from penchant.contest.standings import Facts
from penchant.contest.store import MOST_NAME_CHARACTERS, RefusalError
from penchant.contest.submissions import too_large
from penchant.reporting import counted, printable
from penchant.web.application import new_application, refusal
from penchant.web.guard import Access
from penchant.web.pages import Pages
from penchant.web.tokens import presented_token

_NAVIGATION = (("/", "Leaderboard"), ("/rules", "Rules and data"), ("/enter", "Take part"))
_SPOOLED_BYTES = 1 << 20

Text = Annotated[str, Field(max_length=1000)]


class Registration(BaseModel):
    name: Text
    invitation: Text | None = None


class Merger(BaseModel):
    token: Text
    other_token: Text
    name: Text | None = None


async def _token(authorization: Annotated[str | None, Header()] = None) -> str:
    return presented_token(authorization)


async def _file_name(name: Annotated[str, Query(max_length=1000)] = "") -> str:
    """Only for messages."""
    return printable(PurePath(name).name[-100:]) or "the submission"


Token = Annotated[str, Depends(_token)]
FileName = Annotated[str, Depends(_file_name)]


def contest_application(contest: Contest, *, local_only: bool = True) -> FastAPI:
    access = Access(linkable=True, local_only=local_only, uploads=(("/v1/submissions", contest.most_bytes),))
    app = new_application("Penchant contest", "penchant.contest", access)

    @app.exception_handler(RefusalError)
    async def against_the_rules(_request: Request, error: RefusalError) -> JSONResponse:
        return refusal(error.status, str(error))

    _add_api(app, contest)
    _add_pages(app, contest)
    return app


def _add_api(app: FastAPI, contest: Contest) -> None:
    @app.get("/health")
    def health() -> Facts:
        return {"status": "ok"}

    @app.get("/v1/board")
    def board() -> Facts:
        return contest.board()

    @app.post("/v1/teams", status_code=201)
    def register(team: Registration) -> Facts:
        return contest.register(team.name, team.invitation)

    @app.post("/v1/merges")
    def merge(merger: Merger) -> Facts:
        return contest.merge(merger.token, merger.other_token, merger.name)

    @app.get("/v1/turn")
    def turn(token: Token, name: FileName, size: int = 0) -> Facts:
        """Whether the team may submit a file of this size now. Asking first saves a wasted upload."""
        contest.check_turn(token)
        if size > contest.most_bytes:
            raise too_large(name, contest.most_bytes)
        return {"most_bytes": contest.most_bytes}

    @app.post("/v1/submissions", status_code=201)
    async def submit(request: Request, token: Token, name: FileName) -> Facts:
        """The body is the file, or a form that holds it."""
        await run_in_threadpool(contest.check_turn, token)
        if request.headers.get("content-type", "").startswith("multipart/form-data"):
            async with request.form(max_files=1, max_fields=10) as form:
                files = [value.file for value in form.values() if isinstance(value, UploadFile)]
                return await run_in_threadpool(contest.submit, token, files[0] if files else b"", name)
        # Uploads that wait their turn to be scored do so on disk.
        with SpooledTemporaryFile(_SPOOLED_BYTES) as upload:
            async for chunk in request.stream():
                upload.write(chunk)
            upload.seek(0)
            return await run_in_threadpool(contest.submit, token, upload, name)

    @app.get("/files/{name}")
    def download(name: str) -> FileResponse:
        if name not in contest.setup.files or not (contest.public / name).is_file():
            raise RefusalError(f"There is no such file. Choose from: {', '.join(contest.setup.files)}.", 404)
        return FileResponse(contest.public / name, filename=name)


def _add_pages(app: FastAPI, contest: Contest) -> None:
    pages = Pages("penchant.contest", navigation=_NAVIGATION, counted=counted, longest_name=MOST_NAME_CHARACTERS)
    pages.environment.filters["spoken"] = spoken

    def render(template: str, request: Request) -> HTMLResponse:
        """Templates get the public facts, and so cannot show a secret."""
        standings, setup = contest.standings(), contest.setup
        board = standings.facts()
        return pages.render(
            template,
            here=request.url.path,
            address=str(request.base_url).rstrip("/"),
            site=board["title"],
            contest=board,
            headline=headline(board),
            rules=standings.rules,
            data={"files": setup.files, "scale": setup.scale, "layout": setup.layout, "roster": setup.roster},
            chart=progress_chart(standings, board["progress"]) if board["progress"] else None,
            most_bytes=contest.most_bytes,
        )

    @app.get("/", include_in_schema=False)
    def leaderboard(request: Request) -> HTMLResponse:
        return render("board.html", request)

    @app.get("/rules", include_in_schema=False)
    def rules(request: Request) -> HTMLResponse:
        return render("rules.html", request)

    @app.get("/enter", include_in_schema=False)
    def enter(request: Request) -> HTMLResponse:
        return render("enter.html", request)
