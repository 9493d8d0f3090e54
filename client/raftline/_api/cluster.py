"""Operating the cluster, and access to it."""

import asyncio
import os
import time
from collections.abc import Callable
from pathlib import Path

from raftline._api.base import Calls
from raftline._connection.transport import new_request_id
from raftline._record import enum_number
from raftline.errors import UnavailableError
from raftline.results import ClusterStatus, Event, JoinToken, NewToken, Node, NodeChecks, Setting, Token
from raftline.v1 import cluster_service_pb2 as api

_CHECK_LIMIT_S = 90.0
_MEMBERSHIP_LIMIT_S = 30.0
_RESTART_LIMIT_S = 120.0
_BACKUP_SILENCE_S = 300.0  # The node copies its database before it sends the first piece.
_BACKUP_LIMIT_S = 6 * 3600.0


class ClusterCalls(Calls):
    async def cluster_status(self) -> ClusterStatus:
        return ClusterStatus.from_message(await self._transport.hear())

    async def cluster_events(self, *, within_s: float | None = None) -> list[Event]:
        """Who did what, and what befell the nodes, oldest first. With `within_s`, only the latest."""
        since_ms = 0 if within_s is None else round(max(0.0, time.time() - within_s) * 1000)
        request = api.ListClusterEventsRequest(since_ms=since_ms)
        pages = self._pages(request, api.ListClusterEventsResponse, "events")
        return [Event.from_message(message) async for message in pages]

    async def settings(self) -> list[Setting]:
        response = await self._transport.call(api.ListSettingsRequest(), api.ListSettingsResponse)
        return [Setting.from_message(setting) for setting in response.settings]

    async def set_setting(self, key: str, value: str | float | bool | None) -> None:
        """Sets a replicated setting. None goes back to the default."""
        text = None if value is None else str(value).lower() if isinstance(value, bool) else str(value)
        request = api.SetSettingRequest(request_id=new_request_id(), key=key, value=text)
        await self._transport.call(request, api.SetSettingResponse)
        if "resilience" in key:
            await self._transport.hear()

    async def disable(self, *, abort: bool = False) -> None:
        """Refuses new runs and starts nothing new. With `abort`, aborts all runs too."""
        request = api.SetDisabledRequest(request_id=new_request_id(), disabled=True, abort=abort)
        await self._transport.call(request, api.SetDisabledResponse)

    async def enable(self) -> None:
        await self._transport.call(
            api.SetDisabledRequest(request_id=new_request_id()), api.SetDisabledResponse
        )

    async def drain(self, node: str, *, draining: bool = True) -> None:
        """A draining node finishes its tasks and gets no new ones."""
        request = api.DrainNodeRequest(request_id=new_request_id(), node=node, draining=draining)
        await self._transport.call(request, api.DrainNodeResponse)

    async def create_join_token(self, *, role: str = "gateway", ttl_s: float = 3600) -> JoinToken:
        request = api.CreateJoinTokenRequest(
            request_id=new_request_id(),
            role=enum_number(api.NodeRole, role, "role of a node"),
            ttl_ms=round(ttl_s * 1000),
        )
        return JoinToken.from_message(await self._transport.call(request, api.CreateJoinTokenResponse))

    async def promote(self, node: str) -> None:
        """Makes a worker a gateway."""
        request = api.PromoteNodeRequest(request_id=new_request_id(), node=node)
        await self._transport.slow_call(request, api.PromoteNodeResponse, _MEMBERSHIP_LIMIT_S)

    async def remove_node(self, node: str) -> bool:
        """Takes a node out for good. True if it is out; one that has tasks leaves when they end."""
        request = api.RemoveNodeRequest(request_id=new_request_id(), node=node)
        return not (
            await self._transport.slow_call(request, api.RemoveNodeResponse, _MEMBERSHIP_LIMIT_S)
        ).pending

    async def restart_node(self, node: str) -> Node:
        """Restarts a node's service process, and returns once it is back. Its tasks go on."""
        request = api.RestartNodeRequest(request_id=new_request_id(), node=node)
        old_pid = (
            await self._transport.slow_call(request, api.RestartNodeResponse, _MEMBERSHIP_LIMIT_S)
        ).old_pid
        deadline_s = time.monotonic() + _RESTART_LIMIT_S
        while time.monotonic() < deadline_s:
            for seen in (await self.cluster_status()).nodes:
                if seen.name == node and seen.state == "alive" and seen.pid != old_pid:
                    return seen
            await asyncio.sleep(0.2)
        message = f"{node} was not back {_RESTART_LIMIT_S:g} s after its restart. Read its log."
        raise UnavailableError(message, "UNREACHABLE")

    async def restart_cluster(self, before_each: Callable[[str], None] | None = None) -> list[Node]:
        """Restarts the live nodes one at a time, the leader last so that leadership moves only once."""
        cluster = await self.cluster_status()
        alive = [node.name for node in cluster.nodes if node.state == "alive"]
        restarted = []
        for name in sorted(alive, key=lambda name: name == cluster.leader):
            if before_each:
                before_each(name)
            restarted.append(await self.restart_node(name))
        return restarted

    async def backup(self, path: str | os.PathLike[str]) -> int:
        """Writes a copy of the whole state to a file that only its owner can read. Returns its size."""
        import tempfile

        async def download(address: str) -> int:
            # Each node's copy differs, so a broken download starts over, and appears only when whole.
            with tempfile.TemporaryDirectory(prefix=".raftline-", dir=Path(path).parent) as drafts:
                draft = Path(drafts, "backup")
                draft.touch(0o600)
                pieces = self._transport.read(
                    address, api.BackupRequest(), api.BackupResponse, _BACKUP_SILENCE_S
                )
                with draft.open("wb") as file:
                    async for piece in pieces:
                        file.write(piece.data)
                    file.flush()
                    await asyncio.to_thread(os.fsync, file)
                return draft.replace(path).stat().st_size

        return await self._transport.slowly(download, _BACKUP_LIMIT_S)

    async def doctor(self) -> NodeChecks:
        """Checks Java, storage, YARN and peers from one of the nodes."""
        response = await self._transport.slow_call(
            api.CheckNodeRequest(), api.CheckNodeResponse, _CHECK_LIMIT_S
        )
        return NodeChecks.from_message(response)

    async def whoami(self) -> Token:
        return Token.from_message((await self._transport.call(api.WhoAmIRequest(), api.WhoAmIResponse)).token)

    async def create_token(self, user: str, *, role: str = "operator", ttl_s: float = 0) -> NewToken:
        """The result's `secret` is what the user sends. A `ttl_s` of 0 never expires."""
        request = api.CreateTokenRequest(
            request_id=new_request_id(),
            user=user,
            role=enum_number(api.Role, role, "role"),
            ttl_ms=round(ttl_s * 1000),
        )
        response = await self._transport.call(request, api.CreateTokenResponse)
        return NewToken(**vars(Token.from_message(response.token)), secret=response.secret)

    async def tokens(self) -> list[Token]:
        pages = self._pages(api.ListTokensRequest(), api.ListTokensResponse, "tokens")
        return [Token.from_message(message) async for message in pages]

    async def revoke_token(self, token_id: str) -> None:
        request = api.RevokeTokenRequest(request_id=new_request_id(), id=token_id)
        await self._transport.call(request, api.RevokeTokenResponse)
