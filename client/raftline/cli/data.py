"""Commands for database connections, secrets and the ingest cache."""

import re
import select
import sys
from pathlib import Path
from typing import Annotated

import typer

from raftline.cli.common import Json, Timeout, command, connect, read_secret
from raftline.cli.output import clean_lines, done, print_json, print_list
from raftline.errors import InvalidRequestError
from raftline.wording import count, size

Name = Annotated[str, typer.Argument(metavar="NAME")]
Shared = Annotated[bool, typer.Option("--shared", help="Let every user's runs use it.")]

_NEEDS_NO_PASSWORD = re.compile(
    r"^(jdbc:)?sqlite:|://[^/@]*:[^/@]*@|[?&;](password|pwd)=|:\w+/\S+@", re.IGNORECASE
)
_PIPE_WAIT_S = 1.0


@command(
    "connection add",
    "shop postgresql://etl@db.example.com/shop",
    "dwh mysql://etl@dwh.example.com/sales --password-stdin < password.txt",
    "erp 'jdbc:oracle:thin:@//erp.example.com/ERP?user=etl' --driver ojdbc11.jar",
)
def add_connection(
    name: Name,
    url: Annotated[
        str, typer.Argument(metavar="URL", help="postgresql://, mysql://, sqlite:// or any jdbc: URL.")
    ],
    driver: Annotated[list[Path] | None, typer.Option(metavar="JAR", help="A JDBC driver's jar.")] = None,
    password_stdin: Annotated[
        bool, typer.Option("--password-stdin", help="Wait for the password on standard input.")
    ] = False,
    no_password: Annotated[bool, typer.Option("--no-password", help="Ask for none.")] = False,
    shared: Shared = False,
    as_json: Json = False,
    timeout: Timeout = None,
) -> None:
    """Add a database connection, or replace yours of that name.

    The password comes from a prompt, standard input or the URL. It is stored encrypted, and never shown.
    """
    wanted = not no_password and not _NEEDS_NO_PASSWORD.search(url)
    password = (
        read_secret("Password (empty for none)") if password_stdin or (wanted and _input_is_there()) else ""
    )
    with connect(timeout) as client:
        added = client.add_connection(name, url, password=password, driver=driver or (), shared=shared)
    done(f"Saved {name}. Try it with `raftline connection test {name}`.", added, as_json)


def _input_is_there() -> bool:
    """Schedulers leave a pipe open that nobody writes to, and that must not hang the command."""
    return (
        sys.stdin.isatty()
        or sys.platform == "win32"
        or bool(select.select([sys.stdin], [], [], _PIPE_WAIT_S)[0])
    )


@command("connection list", "")
def list_connections(as_json: Json = False, timeout: Timeout = None) -> None:
    """List connections, without their passwords."""
    with connect(timeout) as client:
        found = client.connections()
    print_list(
        found,
        as_json,
        ["NAME", "OWNER", "SHARED", "URL"],
        lambda each: [each.name, each.owner, each.shared, each.url],
        "No connections yet. Add one with `raftline connection add NAME URL`.",
    )


@command("connection test", "shop")
def test_connection(name: Name, as_json: Json = False, timeout: Timeout = None) -> None:
    """Connect to the database from one of the nodes. Exit 1 if that fails."""
    with connect(timeout) as client:
        result = client.test_connection(name)
    if as_json:
        print_json(result)
    else:
        print(clean_lines(f"{name} {'works' if result.ok else 'failed'}: {result.message}"))
    raise typer.Exit(0 if result.ok else 1)


@command("connection remove", "shop")
def remove_connection(name: Name, as_json: Json = False, timeout: Timeout = None) -> None:
    """Remove a connection."""
    with connect(timeout) as client:
        client.remove_connection(name)
    done(f"Removed {name}.", {"name": name, "removed": True}, as_json)


@command("secret set", "api_key", "api_key --shared < key.txt")
def set_secret(name: Name, shared: Shared = False, as_json: Json = False, timeout: Timeout = None) -> None:
    """Store a secret, read from a prompt or standard input."""
    if not (value := read_secret("Value")):
        raise InvalidRequestError("The secret is empty. Type it at the prompt, or send it on standard input.")
    with connect(timeout) as client:
        client.set_secret(name, value, shared=shared)
    done(f"Saved {name}.", {"name": name, "shared": shared}, as_json)


@command("secret list", "")
def list_secrets(as_json: Json = False, timeout: Timeout = None) -> None:
    """List secrets, without their values."""
    with connect(timeout) as client:
        found = client.secrets()
    print_list(
        found,
        as_json,
        ["NAME", "OWNER", "SHARED", "UPDATED"],
        lambda each: [each.name, each.owner, each.shared, each.updated_at],
        "No secrets yet. Add one with `raftline secret set NAME`.",
    )


@command("secret remove", "api_key")
def remove_secret(name: Name, as_json: Json = False, timeout: Timeout = None) -> None:
    """Remove a secret."""
    with connect(timeout) as client:
        client.remove_secret(name)
    done(f"Removed {name}.", {"name": name, "removed": True}, as_json)


@command("cache list", "")
def list_cache(as_json: Json = False, timeout: Timeout = None) -> None:
    """List your cached ingests."""
    with connect(timeout) as client:
        entries = client.cache()
    print_list(
        entries,
        as_json,
        ["CONNECTION", "ROWS", "SIZE", "READ", "EXPIRES", "SOURCE"],
        lambda each: [
            each.connection,
            count(each.rows),
            size(each.bytes),
            each.created_at,
            each.expires_at,
            each.source,
        ],
        "Your cache is empty.",
    )


@command("cache clear", "", "--connection shop")
def clear_cache(
    connection: Annotated[str, typer.Option(metavar="NAME", help="Only this connection's entries.")] = "",
    as_json: Json = False,
    timeout: Timeout = None,
) -> None:
    """Drop your cached ingests."""
    with connect(timeout) as client:
        cleared = client.clear_cache(connection)
    done(f"Dropped {count(cleared.entries, 'cached ingest')}, {size(cleared.bytes)}.", cleared, as_json)
