from raftline_node.v1 import commands_pb2 as _commands_pb2
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class ScheduleTick(_message.Message):
    __slots__ = ("name", "deployed_ms", "version", "tick_ms", "submit", "warning")
    NAME_FIELD_NUMBER: _ClassVar[int]
    DEPLOYED_MS_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    TICK_MS_FIELD_NUMBER: _ClassVar[int]
    SUBMIT_FIELD_NUMBER: _ClassVar[int]
    WARNING_FIELD_NUMBER: _ClassVar[int]
    name: str
    deployed_ms: int
    version: int
    tick_ms: int
    submit: _commands_pb2.Submit
    warning: str
    def __init__(self, name: _Optional[str] = ..., deployed_ms: _Optional[int] = ..., version: _Optional[int] = ..., tick_ms: _Optional[int] = ..., submit: _Optional[_Union[_commands_pb2.Submit, _Mapping]] = ..., warning: _Optional[str] = ...) -> None: ...
