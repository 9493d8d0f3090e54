"""Commands for tokens and signing in."""

import os
from pathlib import Path
from typing import Annotated

import typer

from raftline._connection.target import parse_seconds
from raftline.cli.common import Json, Timeout, command, connect, read_secret
from raftline.cli.output import clean, done, note, print_json, print_list
from raftline.errors import InvalidRequestError
from raftline.profile import Profile


@command("token create", "etl", "dashboard --role viewer --ttl 90d")
def create_token(
    user: Annotated[
        str, typer.Argument(metavar="USER", help="Whose runs, connections and secrets it stands for.")
    ],
    role: Annotated[str, typer.Option(metavar="viewer|operator|admin", help="What it may do.")] = "operator",
    ttl: Annotated[str | None, typer.Option(metavar="DURATION", help="Without it, it never expires.")] = None,
    as_json: Json = False,
    timeout: Timeout = None,
) -> None:
    """Print a new token for a user."""
    ttl_s = 0 if ttl is None else parse_seconds(ttl, "--ttl")
    if ttl is not None and ttl_s < 1:
        raise InvalidRequestError(
            "--ttl must be a second or more. Leave it out for a token that never expires."
        )
    with connect(timeout) as client:
        made = client.create_token(user, role=role, ttl_s=ttl_s)
    message = (
        f"Made token {made.id} for {user}, as {made.role}. It is shown only now; `raftline login` takes it."
    )
    done(message, made.to_json() | {"token": made.secret}, as_json)
    if not as_json:
        print(made.secret)


@command("token list", "")
def list_tokens(as_json: Json = False, timeout: Timeout = None) -> None:
    """List tokens, without their secrets."""
    with connect(timeout) as client:
        tokens = client.tokens()
    print_list(
        tokens,
        as_json,
        ["ID", "USER", "ROLE", "CREATED", "EXPIRES"],
        lambda token: [token.id, token.user, token.role, token.created_at, token.expires_at or "never"],
        "No tokens.",
    )


@command("token revoke", "5d21c7e0")
def revoke_token(
    token_id: Annotated[str, typer.Argument(metavar="ID", help="From `raftline token list`.")],
    as_json: Json = False,
    timeout: Timeout = None,
) -> None:
    """Make a token stop working."""
    with connect(timeout) as client:
        client.revoke_token(token_id)
    done(f"Revoked {token_id}.", {"id": token_id, "revoked": True}, as_json)


@command("login", "etl1.example.com:7470", "etl1.example.com --ca site-ca.pem < token.txt")
def login(
    address: Annotated[
        list[str] | None, typer.Argument(metavar="ADDRESS", help="Any node. Without it, the profile's.")
    ] = None,
    ca: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The CA to trust, if not the token's own.")
    ] = None,
    as_json: Json = False,
    timeout: Timeout = None,
) -> None:
    """Save a cluster's address and your token in the profile.

    The token comes from RAFTLINE_TOKEN, a prompt or standard input. It names the cluster's CA, so nothing
    else is needed.
    """
    if not (token := os.environ.get("RAFTLINE_TOKEN") or read_secret("Token")):
        raise InvalidRequestError("No token was given. An admin makes one with `raftline token create USER`.")
    with connect(timeout, address=",".join(address or ()), token=token, ca=ca) as client:
        client.cluster_status()
        me = client.whoami()
        profile = client.profile()
    profile.resilience_timeout_s = Profile.load().resilience_timeout_s
    profile.save()
    done(f"Signed in as {me.user}, with the role {me.role}.", me, as_json)


@command("whoami", "")
def whoami(as_json: Json = False, timeout: Timeout = None) -> None:
    """Show the user and role of your token."""
    with connect(timeout) as client:
        me = client.whoami()
    if as_json:
        print_json(me)
    else:
        print(clean(f"{me.user} ({me.role})"))


@command("ui", "", "--print")
def ui(
    only_print: Annotated[
        bool, typer.Option("--print", help="Print the sign-in link, and open nothing.")
    ] = False,
    as_json: Json = False,
    timeout: Timeout = None,
) -> None:
    """Open the web console, signed in."""
    import webbrowser

    from raftline.cli.console import sign_in_link

    with connect(timeout) as client:
        link = sign_in_link(client.cluster_status().nodes, client.profile())
    console = link.partition("/login#")[0]
    if as_json:
        print_json({"console": console, "url": link})
    elif not only_print and webbrowser.open(link):
        note(f"Opened {console}.")
    else:
        note("Open this link within five minutes. It signs you in once.")
        print(clean(link))
