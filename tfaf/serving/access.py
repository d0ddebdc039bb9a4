"""Decides which web pages may use the server, and under which names it answers."""

import dataclasses
import ipaddress
import re
from collections.abc import Iterable
from typing import Self

from tfaf.errors import UserError

ANY = "*"
_NAME = r"[\w.-]+|\[[0-9a-f:.]+\]"
_HOST = re.compile(rf"({_NAME})(?::[0-9]+)?", re.ASCII)
_ORIGIN = re.compile(rf"[a-z][a-z0-9+.-]*://{_HOST.pattern}|null", re.ASCII)
_USUAL_PORT = re.compile(r"^(http://.*):80$|^(https://.*):443$")  # Browsers leave it out.


@dataclasses.dataclass(frozen=True)
class Access:
    """Holds the origins and the host names that are allowed beside the server's own."""

    origins: frozenset[str] = frozenset()
    hosts: frozenset[str] = frozenset()

    @classmethod
    def parse(cls, origins: Iterable[str], hosts: Iterable[str]) -> Self:
        """Reads the values of `--allow_origin` and `--allow_host`."""
        return cls(frozenset(map(_origin, origins)), frozenset(map(_host_name, hosts)))

    def on(self, address: str, given_as: str) -> Self:
        """Allows the name that the server listens under, or any name if others can reach it."""
        own = given_as.lower() if _is_loopback(address) else ANY
        return dataclasses.replace(self, hosts=self.hosts | {own})

    def refusal(self, host: str | None, origin: str | None) -> str | None:
        """Says why a request with these headers is refused, if it is.

        A page can point its own name at this machine, and its origin then matches the host. So the
        host is checked as well.
        """
        if host and not self._knows(host.lower()):
            return f"this server does not answer as {host}; start it with --allow_host={host}"
        is_own = origin is None or origin.lower().partition("://")[2] == (host or "?").lower()
        if not (is_own or self.cross_origin_headers(origin)):
            return f"{origin} may not use this server; start it with --allow_origin={origin}"
        return None

    def cross_origin_headers(self, origin: str | None) -> dict[str, str]:
        """Returns the headers that let an allowed page read an answer, and none for any other."""
        if not (origin and self.origins & {ANY, origin.lower()}):
            return {}
        return {
            "Access-Control-Allow-Origin": ANY if ANY in self.origins else origin,
            "Access-Control-Allow-Headers": "Authorization, Content-Type",
            "Access-Control-Allow-Methods": "GET, POST",
        }

    def _knows(self, host: str) -> bool:
        name = found[1] if (found := _HOST.fullmatch(host)) else ""
        is_local = f".{name}".endswith(".localhost") or _is_loopback(name.strip("[]"))
        return is_local or bool(self.hosts & {ANY, name})


def _is_loopback(address: str) -> bool:
    try:
        parsed = ipaddress.ip_address(address)
    except ValueError:
        return False
    return (getattr(parsed, "ipv4_mapped", None) or parsed).is_loopback


def _origin(given: str) -> str:
    origin = _USUAL_PORT.sub(r"\1\2", given.lower().removesuffix("/"))
    if origin != ANY and not _ORIGIN.fullmatch(origin):
        raise UserError(
            f"--allow_origin cannot be {given}; give a scheme and a host without a path, "
            "such as https://example.org or http://localhost:3000, or else *"
        )
    return origin


def _host_name(given: str) -> str:
    if given == ANY:
        return ANY
    if not (found := _HOST.fullmatch(given.lower())):
        raise UserError(f"--allow_host cannot be {given}; give a name such as example.org, or *")
    return found[1]
