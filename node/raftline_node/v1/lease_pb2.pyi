from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Optional as _Optional

DESCRIPTOR: _descriptor.FileDescriptor

class RenewLeaseRequest(_message.Message):
    __slots__ = ("node", "incarnation", "held_lease_ms")
    NODE_FIELD_NUMBER: _ClassVar[int]
    INCARNATION_FIELD_NUMBER: _ClassVar[int]
    HELD_LEASE_MS_FIELD_NUMBER: _ClassVar[int]
    node: str
    incarnation: str
    held_lease_ms: int
    def __init__(self, node: _Optional[str] = ..., incarnation: _Optional[str] = ..., held_lease_ms: _Optional[int] = ...) -> None: ...

class RenewLeaseResponse(_message.Message):
    __slots__ = ("epoch", "lease_ms", "index")
    EPOCH_FIELD_NUMBER: _ClassVar[int]
    LEASE_MS_FIELD_NUMBER: _ClassVar[int]
    INDEX_FIELD_NUMBER: _ClassVar[int]
    epoch: int
    lease_ms: int
    index: int
    def __init__(self, epoch: _Optional[int] = ..., lease_ms: _Optional[int] = ..., index: _Optional[int] = ...) -> None: ...
