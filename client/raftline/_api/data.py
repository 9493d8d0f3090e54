"""Database connections, secrets and the ingest cache."""

import asyncio
from collections.abc import Sequence
from pathlib import Path

from raftline._api.base import Calls
from raftline._api.sources import pack_files
from raftline._connection.transport import new_request_id
from raftline.results import CacheCleared, CacheEntry, Connection, ConnectionTest, Secret
from raftline.v1 import data_service_pb2 as api

_TEST_LIMIT_S = 150.0


class DataCalls(Calls):
    async def add_connection(
        self,
        name: str,
        url: str,
        *,
        password: str = "",
        driver: str | Path | Sequence[str | Path] = (),
        shared: bool = False,
    ) -> Connection:
        """Adds a connection, or replaces the caller's of that name. `driver` is a JDBC driver's jars."""
        jars = [Path(jar) for jar in ([driver] if isinstance(driver, str | Path) else driver)]
        digest = await self._sources.upload_archive(await asyncio.to_thread(pack_files, jars)) if jars else ""
        request = api.PutConnectionRequest(
            request_id=new_request_id(),
            name=name,
            url=url,
            password=password,
            driver_folder=digest,
            shared=shared,
        )
        return Connection.from_message(
            (await self._transport.call(request, api.PutConnectionResponse)).connection
        )

    async def connections(self) -> list[Connection]:
        pages = self._pages(api.ListConnectionsRequest(), api.ListConnectionsResponse, "connections")
        return [Connection.from_message(message) async for message in pages]

    async def test_connection(self, name: str) -> ConnectionTest:
        """Connects from one of the nodes."""
        request = api.TestConnectionRequest(name=name)
        response = await self._transport.slow_call(request, api.TestConnectionResponse, _TEST_LIMIT_S)
        return ConnectionTest.from_message(response)

    async def remove_connection(self, name: str) -> None:
        request = api.RemoveConnectionRequest(request_id=new_request_id(), name=name)
        await self._transport.call(request, api.RemoveConnectionResponse)

    async def set_secret(self, name: str, value: str, *, shared: bool = False) -> None:
        request = api.PutSecretRequest(request_id=new_request_id(), name=name, value=value, shared=shared)
        await self._transport.call(request, api.PutSecretResponse)

    async def secrets(self) -> list[Secret]:
        """Their names, never their values."""
        pages = self._pages(api.ListSecretsRequest(), api.ListSecretsResponse, "secrets")
        return [Secret.from_message(message) async for message in pages]

    async def remove_secret(self, name: str) -> None:
        request = api.RemoveSecretRequest(request_id=new_request_id(), name=name)
        await self._transport.call(request, api.RemoveSecretResponse)

    async def cache(self) -> list[CacheEntry]:
        pages = self._pages(api.ListCacheRequest(), api.ListCacheResponse, "entries")
        return [CacheEntry.from_message(message) async for message in pages]

    async def clear_cache(self, connection: str = "") -> CacheCleared:
        request = api.ClearCacheRequest(request_id=new_request_id(), connection=connection)
        return CacheCleared.from_message(await self._transport.call(request, api.ClearCacheResponse))
