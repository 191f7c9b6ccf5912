"""The HTTP service of a deployment. It takes rows and labels as JSON, and nothing else."""

import ipaddress
import json
import logging
import secrets
import signal
import socket
from collections.abc import Callable
from contextlib import suppress
from typing import Annotated, Any

import uvicorn
from fastapi import Body, FastAPI, Request, Security
from fastapi.exceptions import RequestValidationError
from fastapi.responses import Response
from fastapi.security import HTTPBearer
from pydantic import BaseModel, ConfigDict, Field
from starlette.datastructures import URL, Headers
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from otl_bench import __version__
from otl_bench.deployment.api import Deployment
from otl_bench.deployment.inputs import TableInput
from otl_bench.deployment.labels import Items
from otl_bench.deployment.monitoring import compute_metrics
from otl_bench.errors import ConflictError, InputError, StorageError

type Label = bool | int | float | str

_OPEN_PATHS = ("/health", "/docs", "/openapi.json")  # they need no token, and show no data
_EXAMPLE_VALUES = {"numeric": 1.5, "categorical": "a category", "datetime": "2026-01-31", "text": "some words"}
_EXAMPLE_VALUES["image"] = "the content of an image file, in base64"
_SIZE_MESSAGE = "body: the limit is {:,} bytes; send fewer rows at a time"
_IDS = Field(description="A text or an integer for each row, which no other row ever has.")
_ROW_FORMS = "An object by column name, with null for a blank; for a matrix, a list of numbers or an object by index."

_logger = logging.getLogger("otl_bench")


class PredictRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")
    ids: Annotated[list[Any], _IDS]
    rows: Annotated[list[Any], Field(description=_ROW_FORMS)]


class LabelsRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")
    ids: Annotated[list[Any], _IDS]
    labels: Annotated[list[Any], Field(description="A text or a number for each id; null if it is not known yet.")]
    rows: Annotated[list[Any] | None, Field(description="Read only for the ids that were never predicted.")] = None


class Prediction(BaseModel):
    id: Label
    prediction: Label
    probabilities: dict[str, float | None] | None = Field(None, description="By class; null if the learner has none.")
    interval: list[float | None] | None = Field(None, description="A regressor's bounds; null where there is none.")


class PredictResponse(BaseModel):
    predictions: list[Prediction]


class LabelsResponse(BaseModel):
    learned: int
    repeated: int
    blank: int


class MetricsResponse(BaseModel):
    predicted: int
    labeled: int
    pending: int
    classes: list[Label]
    metrics: dict[str, float | None] = Field(description="Of the labelled predictions; rates are in per cent.")


class ErrorResponse(BaseModel):
    detail: str


def create_app(deployment: Deployment, token: str | None, max_request_bytes: int) -> FastAPI:
    app = FastAPI(
        title="otl-bench",
        version=__version__,
        redoc_url=None,
        responses={"4XX": {"model": ErrorResponse}, 503: {"model": ErrorResponse}},
    )
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=max_request_bytes)
    app.add_middleware(_AccessControl, token=token, max_request_bytes=max_request_bytes)
    protected: Any = {"dependencies": [Security(HTTPBearer(auto_error=False))] if token else []}  # for the page
    model_input, examples = deployment.definition.input, None
    if isinstance(model_input, TableInput) and not token:
        examples = [
            {"ids": ["row-1"], "rows": [{item.name: _EXAMPLE_VALUES[item.type] for item in model_input.columns}]}
        ]

    @app.post("/predict", response_model=PredictResponse, response_model_exclude_unset=True, **protected)
    def predict_rows(request: Annotated[PredictRequest, Body(examples=examples)]) -> Any:
        """Predict and record rows. An id that was predicted before gets its stored prediction."""
        classes, labels, outputs, _ = deployment._predict(request.rows, Items("ids", request.ids))
        rows = [None] * len(labels) if outputs is None else outputs.tolist()
        names = list(map(str, classes))
        fields = [
            {"probabilities": row and dict(zip(names, row, strict=True))} if classes else {"interval": row}
            for row in rows
        ]
        items = zip(request.ids, labels, fields, strict=True)
        return {"predictions": [{"id": key, "prediction": label, **field} for key, label, field in items]}

    @app.post("/labels", response_model=LabelsResponse, **protected)
    def learn_labels(request: LabelsRequest) -> Any:
        """Learn labels by id. Sending one again changes nothing."""
        return deployment._update(Items("ids", request.ids), Items("labels", request.labels), request.rows)._asdict()

    @app.get("/metrics", response_model=MetricsResponse, **protected)
    def get_metrics() -> Any:
        """Count the rows, and score the predictions as they were given."""
        return compute_metrics(deployment.directory, deployment.definition)

    @app.get("/health")
    async def get_health() -> dict[str, str]:
        return {"status": "ok"}

    for error_type, status in (InputError, 422), (ConflictError, 409), (StorageError, 503):
        app.add_exception_handler(error_type, _create_handler(status, str))
    app.add_exception_handler(RequestValidationError, _create_handler(422, _describe_validation_error))
    app.add_exception_handler(413, _create_handler(413, lambda _: _SIZE_MESSAGE.format(max_request_bytes)))
    return app


def bind_socket(host: str, port: int, token: str | None) -> socket.socket:
    """Raise InputError for an address other than loopback, unless there is a token."""
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        if not (token or _is_loopback(str(address[0]))):
            raise InputError(f"--host: {host} is not a loopback address, so it needs a token; set OTL_BENCH_TOKEN")
        listener = socket.create_server(address, family=family)
    except OSError as error:
        raise InputError(f"cannot listen on {host}, port {port}: {error.strerror}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # connections inherit it
    return listener


def run_server(app: FastAPI, listener: socket.socket) -> None:
    """Serve until SIGINT or SIGTERM."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # uvicorn raises it again, and the caller must close
    with suppress(KeyboardInterrupt):
        uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])


class _AccessControl:
    """Runs before a body is read. Without a token, it refuses web pages that point a name of theirs at loopback."""

    def __init__(self, app: ASGIApp, token: str | None, max_request_bytes: int) -> None:
        self.app = app
        self.token = token
        self.max_request_bytes = max_request_bytes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._find_refusal(scope) if scope["type"] == "http" else None
        await (refusal or self.app)(scope, receive, send)

    def _find_refusal(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        scheme, _, credentials = headers.get("authorization", "").partition(" ")
        if not self.token:
            if not _is_loopback(URL(scope=scope).hostname or ""):
                return _create_error_response(403, "Host: without a token, it must be a loopback address")
        elif scope["path"] not in _OPEN_PATHS and not (
            scheme.lower() == "bearer" and secrets.compare_digest(credentials.encode("latin-1"), self.token.encode())
        ):
            return _create_error_response(401, "Authorization: expected `Bearer` and the service's token")
        if int(headers.get("content-length", 0)) > self.max_request_bytes:
            return _create_error_response(413, _SIZE_MESSAGE.format(self.max_request_bytes))
        return None


def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    return False


def _create_error_response(status: int, message: str) -> Response:
    headers = {"WWW-Authenticate": "Bearer"} if status == 401 else None
    return Response(json.dumps({"detail": message}), status, headers, "application/json")


def _create_handler(status: int, describe: Callable[[Any], str]) -> Callable[[Request, Exception], Any]:
    async def handle_error(_: Request, error: Exception) -> Response:
        if status >= 500:
            _logger.error("%s", error)
        return _create_error_response(status, describe(error))

    return handle_error


def _describe_validation_error(error: RequestValidationError) -> str:
    details = error.errors()[0]
    if details["type"] == "json_invalid":
        return f"body, character {details['loc'][1]}: not valid JSON"
    if len(details["loc"]) == 1:
        return "body: expected a JSON object, with the header Content-Type: application/json"
    return f"{'.'.join(map(str, details['loc'][1:]))}: {details['msg'].lower()}"
