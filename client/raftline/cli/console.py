"""Gets a link that signs a browser in to the console. It holds a one-use ticket, never the token."""

import http.client
import json
import ssl
from contextlib import closing
from urllib.parse import urlsplit

from raftline.errors import ConflictError, NotAllowedError, UnavailableError
from raftline.profile import Profile, is_loopback
from raftline.results import Node

_WAKE_LIMIT_S = 20.0


def sign_in_link(nodes: list[Node], profile: Profile) -> str:
    # Another machine's loopback console is not ours: the token would go to whatever has that port here.
    here = all(map(is_loopback, profile.addresses))
    consoles = [node.console.rstrip("/") for node in nodes if node.state == "alive" and node.console]
    consoles = [console for console in consoles if here or not is_loopback(urlsplit(console).netloc)]
    if not consoles:
        raise ConflictError(
            "No node serves the console to this machine. Set `console` in a node's node.toml, or forward the "
            "port that `raftline cluster status` shows with ssh -L, and paste your token into the page.",
            "CONFLICT",
        )
    troubles = []
    for console in consoles:
        try:
            return f"{console}/login#ticket={_ticket(console, profile)}"
        except (OSError, ValueError, http.client.HTTPException) as error:
            troubles.append(f"{console}: {error}")
    raise UnavailableError(f"No console answered ({'; '.join(troubles)}).", "UNREACHABLE")


def _ticket(console: str, profile: Profile) -> str:
    url = urlsplit(console)
    connection = http.client.HTTPConnection(url.netloc, timeout=_WAKE_LIMIT_S)
    if url.scheme == "https":
        trusted = ssl.create_default_context()
        if profile.ca:
            trusted.load_verify_locations(cadata=profile.ca)
        connection = http.client.HTTPSConnection(url.netloc, timeout=_WAKE_LIMIT_S, context=trusted)
    with closing(connection):
        connection.request(
            "POST", f"{url.path}/login/ticket", headers={"Authorization": f"Bearer {profile.token}"}
        )
        response = connection.getresponse()
        answer = json.load(response)
    if response.status == http.HTTPStatus.UNAUTHORIZED:
        raise NotAllowedError(answer["error"], "UNAUTHENTICATED")
    if response.status != http.HTTPStatus.OK:
        raise ValueError(answer.get("error", response.reason))
    return str(answer["ticket"])
