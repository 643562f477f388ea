"""Launching the Streamlit app, from a checkout or from an installed package."""

import logging
from pathlib import Path

from streamlit.web import cli

from verbalize.common.errors import VerbalizeError
from verbalize.common.network import check_port, is_loopback
from verbalize.ui.access import get_public_host

_PACKAGE_DIRECTORY = Path(__file__).parents[1]


def launch_app(*, port: int | None, address: str | None, open_browser: bool) -> None:
    check_port(port)
    directory = _PACKAGE_DIRECTORY / "_app" if (_PACKAGE_DIRECTORY / "_app").is_dir() else _PACKAGE_DIRECTORY.parent
    options = {"server.port": port, "server.address": address, "server.headless": None if open_browser else "true"}
    if host := get_public_host():
        options |= {"server.allowedHosts": host, "browser.serverAddress": host}
    elif address and not is_loopback(address):
        raise VerbalizeError(
            f"Serving on {address} accepts remote connections, so it needs sign-in. "
            "Configure it in .streamlit/secrets.toml as docs/deployment.md shows, or omit --address."
        )
    flags = [f"--{name}={value}" for name, value in options.items() if value is not None]
    # Loading the secrets has loaded the config too, so Streamlit would log the flags as a config change.
    logging.getLogger("streamlit.config").addFilter(lambda record: "restart streamlit" not in record.getMessage())
    # Only `streamlit run` reads the config file in the app's directory.
    cli.main(["run", str(directory / "app.py"), *flags], prog_name="verbalize")
