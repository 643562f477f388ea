"""`verbalize serve-api`: a classifier over HTTP."""

import asyncio
import os
import secrets
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Annotated

import uvicorn
from fastapi import Depends, FastAPI, HTTPException, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from fastapi_offline import FastAPIOffline
from pydantic import BaseModel, Field
from starlette.datastructures import Headers
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from verbalize.common import limits
from verbalize.common.errors import VerbalizeError
from verbalize.common.network import check_port, is_loopback
from verbalize.data.labels import format_labels
from verbalize.services import prediction
from verbalize.services.request_batching import RequestBatcher

TOKEN_VARIABLE = "VERBALIZE_API_TOKEN"

type Text = Annotated[str, Field(max_length=limits.MAX_CELL_CHARACTERS)]


class PredictRequest(BaseModel, extra="forbid"):
    texts: list[Text | dict[str, Text]] = Field(
        max_length=limits.MAX_REQUEST_TEXTS,
        description="Strings, or rows with the columns that the classifier was trained on.",
        examples=[["The night bus will run again from May."]],
    )


class PredictResponse(BaseModel):
    predicted: list[str | None] = Field(description="The class of each text. Null for an empty text.")
    confidence: list[float | None]
    not_sure: list[bool] = Field(description="Whether the confidence is under the classifier's threshold.")
    shortened: list[bool] = Field(description="Whether the text was too long to be read to its end.")


@dataclass
class _BodyLimitMiddleware:
    """Names the limit, which Starlette's middleware does not. A chunked body declares no length, so it is counted."""

    app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        byte_count = 0

        def check_size(size: int) -> None:
            if size > limits.MAX_REQUEST_BYTES:
                raise HTTPException(413, f"The body is over the limit of {limits.MAX_REQUEST_BYTES:,} bytes.")

        async def receive_within_limit() -> Message:
            nonlocal byte_count
            check_size(int(Headers(scope=scope).get("content-length", 0)))
            message = await receive()
            check_size(byte_count := byte_count + len(message.get("body", b"")))
            return message

        await self.app(scope, receive_within_limit if scope["type"] == "http" else receive, send)


def serve_classifier(classifier_path: str, address: str, port: int) -> None:
    check_port(port)
    token = os.environ.get(TOKEN_VARIABLE) or None
    if token is None and not is_loopback(address):
        raise VerbalizeError(
            f"Serving on {address} accepts remote connections. Set {TOKEN_VARIABLE} to a secret first."
        )
    app = create_app(prediction.load_predictor(classifier_path), address, token)
    try:
        listener = socket.create_server((address, port), family=socket.AF_INET6 if ":" in address else socket.AF_INET)
    except OSError as error:
        raise VerbalizeError(f"Port {port} of {address} cannot be opened: {error.strerror}. Use another.") from error
    print(f"Serving on port {port} of {address}. /docs describes the API.", flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])


def create_app(predictor: prediction.Predictor, address: str, token: str | None) -> FastAPI:
    batcher, classes = RequestBatcher(predictor), predictor.manifest.classes

    @asynccontextmanager
    async def run_batcher(app: FastAPI) -> AsyncIterator[None]:
        task = asyncio.create_task(batcher.process_queue())
        yield
        task.cancel()

    async def require_token(credentials: Annotated[HTTPAuthorizationCredentials, Depends(HTTPBearer())]) -> None:
        if not secrets.compare_digest(credentials.credentials.encode(), (token or "").encode()):
            raise HTTPException(401, f"The bearer token is not the value of {TOKEN_VARIABLE}.")

    app = FastAPIOffline(
        redoc_url=None,
        title="Verbalize classifier",
        lifespan=run_batcher,
        swagger_ui_parameters={"validatorUrl": None},
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.add_middleware(_BodyLimitMiddleware)
    app.add_exception_handler(RequestValidationError, _describe_invalid_request)
    if token is None:  # Otherwise a web page could reach the loopback server by DNS rebinding.
        app.add_middleware(TrustedHostMiddleware, allowed_hosts=["localhost", "127.0.0.1", "[::1]", address])

    @app.get("/health")
    async def get_health() -> dict[str, str]:
        return {"status": "ok"}

    @app.post("/predict", dependencies=[Depends(require_token)] if token else [])
    async def predict_texts(request: PredictRequest) -> PredictResponse:
        try:
            predictions = await batcher.predict_batch(prediction.convert_texts(predictor.manifest, request.texts))
        except VerbalizeError as error:
            raise HTTPException(422, f"texts: {error}") from error
        labels = format_labels(predictions.labels, classes, None).tolist()
        confidences = predictions.confidence.tolist()
        return PredictResponse(
            predicted=labels,
            confidence=[None if label is None else value for label, value in zip(labels, confidences, strict=True)],
            not_sure=predictions.is_abstained.tolist(),
            shortened=predictions.is_truncated.tolist(),
        )

    return app


def _describe_invalid_request(request: Request, error: Exception) -> JSONResponse:
    """Name each field. FastAPI's own handler also echoes the input, which may be large or not valid UTF-8."""
    assert isinstance(error, RequestValidationError)
    detail = "; ".join(f"{'.'.join(map(str, cause['loc']))}: {cause['msg']}" for cause in error.errors()[:5])
    return JSONResponse({"detail": detail[:1000].encode(errors="replace").decode()}, 422)
