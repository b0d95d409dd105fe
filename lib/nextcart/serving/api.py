"""The HTTP routes."""

from datetime import datetime
from importlib.metadata import version
from typing import Annotated, Any, NotRequired

from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field, StrictFloat, StrictInt
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from typing_extensions import TypedDict

from nextcart.errors import InputError
from nextcart.model.reasons import Reason
from nextcart.names import Action
from nextcart.serving.batching import Batcher
from nextcart.serving.monitoring import CONTENT_TYPE, Monitor, Timed
from nextcart.serving.watching import Watcher

MAX_BODY_BYTES = 1 << 20
MAX_EVENTS = 5000
Id = StrictInt | Annotated[str, Field(max_length=1000)]
NO_TELEMETRY: Any = dict.fromkeys(("tracing", "metrics", "logs", "auto_configure"), False)
REFUSALS: dict[int | str, dict[str, Any]] = {
    400: {"description": "The body is not text."},
    413: {"description": f"The body has over {MAX_BODY_BYTES:,} bytes."},
}


class Event(TypedDict):
    aid: Id
    ts: Annotated[StrictInt | StrictFloat | datetime, Field(description="Milliseconds or seconds since 1970, or ISO.")]
    type: NotRequired[Annotated[str | StrictInt, Field(examples=[action.plural for action in Action])]]


class Session(BaseModel):
    events: list[Event] = Field(max_length=MAX_EVENTS)


class Answer(TypedDict):
    clicks: list[int | str]
    carts: list[int | str]
    orders: list[int | str]
    combined: list[int | str] | None
    purchase_probability: float | None
    model: str


class Nearest(TypedDict):
    similar: list[int | str]
    model: str


class Health(TypedDict):
    status: str
    version: str
    model: str
    """The same as `version`."""


def create_app(watcher: Watcher) -> FastAPI:
    # FastAPI's pages for trying the routes would load scripts from the internet.
    app = FastAPI(title="nextcart", version=version("nextcart"), docs_url=None, redoc_url=None, telemetry=NO_TELEMETRY)
    batcher, monitor = Batcher(), Monitor(watcher)
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=MAX_BODY_BYTES)
    app.add_middleware(Timed, monitor=monitor)
    for kind in (RequestValidationError, InputError):
        app.add_exception_handler(kind, _refusal)

    @app.post("/recommend", response_model=Answer, responses=REFUSALS)
    async def recommend(session: Session) -> Response:
        """A session's lists, and its probability of going on to an order."""
        model = watcher.model
        return JSONResponse(
            vars(await batcher.answer(model, model.events.read(session.events))) | {"model": model.version}
        )

    @app.post("/explain", responses=REFUSALS)
    def explain(session: Session) -> dict[str, list[Reason]]:
        """The same lists, with the sources and events behind each item."""
        return watcher.model.explain(session.events)

    @app.get("/similar/{item:path}", responses={404: {"description": "The model does not know the item."}})
    async def similar(item: str) -> Nearest:
        """An item's nearest items."""
        model = watcher.model
        try:
            return {"similar": [*model.similar(item)], "model": model.version}
        except InputError as error:
            raise HTTPException(404, str(error)) from error

    @app.get("/health")
    async def health() -> Health:
        """The status is `stale` while a newer model or file of rules cannot be opened."""
        in_use = watcher.model.version
        return {"status": "stale" if watcher.problem else "ok", "version": in_use, "model": in_use}

    @app.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
    async def metrics() -> Response:
        """For Prometheus."""
        return Response(monitor.exposition(), media_type=CONTENT_TYPE)

    return app


def _refusal(_: Request, error: Exception) -> Response:
    """Each problem with its field, and without the value: that may be large, or not fit for JSON."""
    found = error.errors() if isinstance(error, RequestValidationError) else [{"loc": ["body"], "msg": str(error)}]
    problems = [
        {"loc": each["loc"], "msg": each["msg"], "type": each.get("type", "value_error")} for each in found[:20]
    ]
    return JSONResponse({"detail": problems}, 422)
