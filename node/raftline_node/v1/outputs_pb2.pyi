from raftline.v1 import run_service_pb2 as _run_service_pb2
from raftline_node.v1 import state_pb2 as _state_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Cleanups(_message.Message):
    __slots__ = ("cleanups",)
    CLEANUPS_FIELD_NUMBER: _ClassVar[int]
    cleanups: _containers.RepeatedCompositeFieldContainer[_state_pb2.Cleanup]
    def __init__(self, cleanups: _Optional[_Iterable[_Union[_state_pb2.Cleanup, _Mapping]]] = ...) -> None: ...
