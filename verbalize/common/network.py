"""Checks on the address and the port that a server listens on."""

import ipaddress

from verbalize.common.errors import VerbalizeError


def is_loopback(address: str | None) -> bool:
    try:
        return address == "localhost" or ipaddress.ip_address(address or "").is_loopback
    except ValueError:
        return False


def check_port(port: int | None) -> None:
    if port is not None and not 0 < port < 2**16:
        raise VerbalizeError(f"--port is {port}. Give a number from 1 to 65535.")
