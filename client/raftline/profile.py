"""The client's saved settings: where its cluster is, and how to prove who is calling."""

import json
import os
import re
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path

from raftline.errors import InvalidRequestError


def home() -> Path:
    """The folder that holds the profile and the local cluster."""
    if chosen := os.environ.get("RAFTLINE_HOME"):
        return Path(chosen).expanduser().absolute()
    import platformdirs

    return platformdirs.user_data_path("raftline", appauthor=False)


def is_loopback(address: str) -> bool:
    return re.fullmatch(r"(127(\.\d+){3}|localhost|\[::1\])(:\d+)?", address) is not None


def write_private(path: Path, text: str) -> None:
    """Replaces a file whole, with one that only its owner can read."""
    import tempfile

    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", dir=path.parent, delete=False) as draft:
        draft.write(text)
    os.replace(draft.name, path)


@dataclass
class Profile:
    """The contents of profile.json, with nothing from the environment mixed in."""

    addresses: list[str] = field(default_factory=list)
    token: str = field(default="", repr=False)
    ca: str = field(default="", repr=False)  # PEM. Empty trusts the public authorities.
    resilience_timeout_s: float | None = None
    down: bool = False  # `raftline down` stopped the cluster, so waiting for it is pointless.

    @classmethod
    def load(cls, folder: Path | None = None) -> "Profile":
        """An empty profile if none was saved."""
        path = (folder or home()) / "profile.json"
        try:
            saved = json.loads(path.read_bytes())
            profile = cls(**{key.name: saved[key.name] for key in fields(cls) if key.name in saved})
            profile._check()
        except FileNotFoundError:
            return cls()
        except (ValueError, TypeError) as error:
            raise InvalidRequestError(
                f"{path} is not a valid profile: {error}. Mend it, or remove it and run `raftline login`."
            ) from None
        return profile

    def save(self, folder: Path | None = None) -> None:
        write_private((folder or home()) / "profile.json", json.dumps(asdict(self), indent=2) + "\n")

    def _check(self) -> None:
        if not isinstance(self.addresses, list):
            raise TypeError("addresses must be a list")
        if not all(isinstance(text, str) for text in (*self.addresses, self.token, self.ca)):
            raise TypeError("addresses, token and ca must be text")
