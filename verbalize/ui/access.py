"""Access control: any local user on loopback, and otherwise signed-in users on an allow-list."""

import json
import os
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

import streamlit as st
from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send
from streamlit.errors import StreamlitSecretNotFoundError

from verbalize.common.errors import VerbalizeError
from verbalize.common.network import is_loopback
from verbalize.common.paths import SHARED_VARIABLE

_FILE_ROUTES = ("/download/", "/media/", "/_stcore/upload_file/")


def get_public_host() -> str | None:
    """Return the host name of the redirect URI, if sign-in is configured."""
    if not (auth := _read_secrets("auth")):
        return None
    if not _get_allowed_emails() or not (host := urlsplit(auth.get("redirect_uri", "")).hostname):
        raise VerbalizeError(
            "Sign-in needs a redirect_uri under [auth], and an allowed list under [verbalize], in secrets.toml."
        )
    return host


def require_sign_in() -> None:
    if not _is_shared():
        return
    os.environ[SHARED_VARIABLE] = "1"  # Jobs inherit it.
    if not _read_secrets("auth"):
        st.error("This server listens beyond its own machine, and has no sign-in set up. See docs/deployment.md.")
    elif not st.user.is_logged_in:
        st.title("Verbalize")
        st.button("Sign in", type="primary", on_click=st.login)
    elif not is_allowed(st.user.to_dict()):
        st.error("This account is not on the list of people who may use this server. Ask whoever runs it.")
        st.button("Sign out", on_click=st.logout)
    else:
        return
    st.stop()


def is_allowed(user: Mapping[str, Any]) -> bool:
    is_verified = str(user.get("email_verified")).lower() == "true"
    return is_verified and str(user.get("email", "")).strip().lower() in _get_allowed_emails()


class FileAccessMiddleware:
    """Uploads and downloads bypass the page script, so they need their own access check."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_file = scope["type"] == "http" and any(route in scope["path"] for route in _FILE_ROUTES)
        if is_file and _is_shared() and not is_allowed(_read_user_cookie(Request(scope))):
            await PlainTextResponse("Sign in first.", 403)(scope, receive, send)
        else:
            await self._app(scope, receive, send)


def _read_user_cookie(request: Request) -> dict[str, Any]:
    # Streamlit has no public way to read its signed cookie outside a script.
    from streamlit.web.server.starlette.starlette_auth_routes import USER_COOKIE_NAME, _get_cookie_value_from_request

    return json.loads(_get_cookie_value_from_request(request, USER_COOKIE_NAME) or "{}")


def _is_shared() -> bool:
    return bool(_read_secrets("auth")) or not is_loopback(st.get_option("server.address"))


def _get_allowed_emails() -> set[str]:
    emails = _read_secrets("verbalize").get("allowed", [])
    return {email.strip().lower() for email in ([emails] if isinstance(emails, str) else emails)} - {""}


def _read_secrets(section: str) -> Mapping[str, Any]:
    try:
        return st.secrets.get(section, {})
    except StreamlitSecretNotFoundError:
        return {}
