from raftline.v1 import run_service_pb2 as _run_service_pb2
from raftline_node.v1 import state_pb2 as _state_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class PreviewRequest(_message.Message):
    __slots__ = ("request",)
    REQUEST_FIELD_NUMBER: _ClassVar[int]
    request: _run_service_pb2.PreviewDatasetRequest
    def __init__(self, request: _Optional[_Union[_run_service_pb2.PreviewDatasetRequest, _Mapping]] = ...) -> None: ...

class PreviewResponse(_message.Message):
    __slots__ = ("response",)
    RESPONSE_FIELD_NUMBER: _ClassVar[int]
    response: _run_service_pb2.PreviewDatasetResponse
    def __init__(self, response: _Optional[_Union[_run_service_pb2.PreviewDatasetResponse, _Mapping]] = ...) -> None: ...

class CleanRequest(_message.Message):
    __slots__ = ("cleanups",)
    CLEANUPS_FIELD_NUMBER: _ClassVar[int]
    cleanups: _containers.RepeatedCompositeFieldContainer[_state_pb2.Cleanup]
    def __init__(self, cleanups: _Optional[_Iterable[_Union[_state_pb2.Cleanup, _Mapping]]] = ...) -> None: ...

class CleanResponse(_message.Message):
    __slots__ = ("done",)
    DONE_FIELD_NUMBER: _ClassVar[int]
    done: _containers.RepeatedCompositeFieldContainer[_state_pb2.Cleanup]
    def __init__(self, done: _Optional[_Iterable[_Union[_state_pb2.Cleanup, _Mapping]]] = ...) -> None: ...
