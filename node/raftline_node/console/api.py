"""The Python client, with the few calls that the console needs in another shape."""

from collections.abc import AsyncGenerator, Collection, Mapping
from contextlib import aclosing

from raftline._api.sources import to_params
from raftline._connection.transport import new_request_id
from raftline._record import enum_number
from raftline.async_client import AsyncClient
from raftline.results import Event, Run
from raftline.v1 import run_pb2
from raftline.v1 import run_service_pb2 as pb

_RUNS_PER_PAGE = 50
_EVENTS_PER_CALL = 10_000


class Api(AsyncClient):
    async def page_of_runs(self, workflow: str, state: str, user: str, token: str) -> tuple[list[Run], str]:
        """The runs, and the token of the next page."""
        states = [enum_number(run_pb2.RunState, state, "state of a run")] if state else []
        request = pb.ListRunsRequest(
            workflow=workflow, states=states, user=user, page_size=_RUNS_PER_PAGE, page_token=token
        )
        page = await self._transport.call(request, pb.ListRunsResponse)
        return [Run.from_message(run) for run in page.runs], page.next_page_token

    async def run_deployed(
        self, name: str, params: Mapping[str, str], key: str, sample_rows: int, refresh: bool
    ) -> str:
        """Unlike `run`, it never takes the name for a file, which would be one of the node's."""
        request = pb.SubmitRunRequest(
            request_id=new_request_id(),
            deployed=name,
            params=to_params(params),
            key=key,
            sample_rows=sample_rows,
            refresh=refresh,
        )
        return (await self._transport.call(request, pb.SubmitRunResponse)).run_id

    async def story(self, run: str) -> list[run_pb2.Event]:
        """As messages, since a large run has many thousands and a page shows few."""
        request = pb.ListEventsRequest(run=run, page_size=_EVENTS_PER_CALL)
        events = self._pages(request, pb.ListEventsResponse, "events")
        return [event async for event in events if isinstance(event, run_pb2.Event)]

    async def milestones(self, run: str, kinds: Collection[str]) -> list[Event]:
        return [Event.from_message(event) for event in await self.story(run) if event.kind in kinds]

    async def log_pieces(self, request: pb.ReadLogRequest) -> AsyncGenerator[pb.ReadLogResponse]:
        """The log's own bytes and offsets, where `stream_logs` gives text."""
        async with aclosing(self._transport.stream(request, pb.ReadLogResponse)) as pieces:
            async for piece in pieces:
                request.attempt, request.offset, request.tail_bytes = piece.attempt, piece.next_offset, 0
                yield piece
