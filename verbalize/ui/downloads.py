"""Downloads. Large ones are streamed from disk, because Streamlit's button would hold them in memory."""

import re
import secrets
from collections.abc import Callable
from pathlib import Path
from urllib.parse import quote

import pandas as pd
import streamlit as st
from starlette.background import BackgroundTask
from starlette.requests import Request
from starlette.responses import FileResponse, PlainTextResponse, Response, StreamingResponse
from starlette.routing import Route

from verbalize.common.errors import VerbalizeError, translate_errors
from verbalize.common.paths import create_temporary_directory
from verbalize.data.writers import serialize_table
from verbalize.services.prediction import stream_zip
from verbalize.workspace.import_export import stream_project
from verbalize.workspace.project import Project

_tokens: dict[tuple[Path, str], str] = {}
_downloads: dict[str, tuple[Path, str, Callable[[], Response]]] = {}


def render_file_link(label: str, path: Path, name: str, *, primary: bool = False) -> None:
    """Link to a file, or to a classifier's directory as a zip."""

    def build_response() -> Response:
        if path.is_dir():
            return StreamingResponse(stream_zip(path), media_type="application/zip")
        return FileResponse(path, media_type="application/octet-stream")

    _render_link(label, path, name, build_response, primary=primary)


def render_generated_link(label: str, path: Path, name: str, generate: Callable[[Path], Path]) -> None:
    """Link to the file that `generate` returns, given a temporary directory, for as long as `path` exists."""

    def build_response() -> Response:
        directory = create_temporary_directory()
        # The bound method keeps `directory` alive, which is also removed when it is garbage-collected.
        cleanup = BackgroundTask(directory.__exit__)
        return FileResponse(generate(Path(directory.name)), media_type="application/octet-stream", background=cleanup)

    _render_link(label, path, name, build_response)


def render_export_link(label: str, project: Project, name: str, *, with_jobs: bool) -> None:
    def build_response() -> Response:
        return StreamingResponse(stream_project(project, with_jobs=with_jobs), media_type="application/zip")

    _render_link(label, project.directory, name, build_response)


def render_table_button(label: str, frame: pd.DataFrame, name: str) -> None:
    name = sanitize_file_name(name)
    st.download_button(label, lambda: serialize_table(frame, name), name, on_click="ignore", icon=":material/download:")


def sanitize_file_name(name: str) -> str:
    return re.sub(r"[^\w.-]+", "-", name).strip(".-")[-120:]


def _render_link(
    label: str, path: Path, name: str, build_response: Callable[[], Response], *, primary: bool = False
) -> None:
    name = sanitize_file_name(name)
    token = _tokens.setdefault((path, name), secrets.token_urlsafe(24))
    _downloads[token] = (path, name, build_response)
    st.link_button(label, f"download/{token}", icon=":material/download:", type="primary" if primary else "secondary")


def _handle_download(request: Request) -> Response:
    download = _downloads.get(request.path_params["token"])
    if download is None or not download[0].exists():
        return PlainTextResponse("This link has expired. Reload the page, and download again.", 404)
    _, name, build_response = download
    try:
        with translate_errors():
            response = build_response()
    except VerbalizeError as error:
        return PlainTextResponse(str(error), 500)
    response.headers["Content-Disposition"] = f"attachment; filename*=UTF-8''{quote(name)}"
    response.headers["Cache-Control"] = "no-store"
    return response


ROUTE = Route("/download/{token}", _handle_download)
