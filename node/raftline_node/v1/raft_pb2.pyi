from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class DeliverRequest(_message.Message):
    __slots__ = ("messages", "sender_address")
    MESSAGES_FIELD_NUMBER: _ClassVar[int]
    SENDER_ADDRESS_FIELD_NUMBER: _ClassVar[int]
    messages: _containers.RepeatedCompositeFieldContainer[RaftMessage]
    sender_address: str
    def __init__(self, messages: _Optional[_Iterable[_Union[RaftMessage, _Mapping]]] = ..., sender_address: _Optional[str] = ...) -> None: ...

class DeliverResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class InstallSnapshotRequest(_message.Message):
    __slots__ = ("checkpoint", "size_bytes", "chunk")
    CHECKPOINT_FIELD_NUMBER: _ClassVar[int]
    SIZE_BYTES_FIELD_NUMBER: _ClassVar[int]
    CHUNK_FIELD_NUMBER: _ClassVar[int]
    checkpoint: RaftCheckpoint
    size_bytes: int
    chunk: bytes
    def __init__(self, checkpoint: _Optional[_Union[RaftCheckpoint, _Mapping]] = ..., size_bytes: _Optional[int] = ..., chunk: _Optional[bytes] = ...) -> None: ...

class InstallSnapshotResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class RaftMessage(_message.Message):
    __slots__ = ("term", "pre_vote", "pre_vote_granted", "vote", "vote_granted", "append", "appended", "take_over", "request", "answer")
    TERM_FIELD_NUMBER: _ClassVar[int]
    PRE_VOTE_FIELD_NUMBER: _ClassVar[int]
    PRE_VOTE_GRANTED_FIELD_NUMBER: _ClassVar[int]
    VOTE_FIELD_NUMBER: _ClassVar[int]
    VOTE_GRANTED_FIELD_NUMBER: _ClassVar[int]
    APPEND_FIELD_NUMBER: _ClassVar[int]
    APPENDED_FIELD_NUMBER: _ClassVar[int]
    TAKE_OVER_FIELD_NUMBER: _ClassVar[int]
    REQUEST_FIELD_NUMBER: _ClassVar[int]
    ANSWER_FIELD_NUMBER: _ClassVar[int]
    term: int
    pre_vote: RaftPosition
    pre_vote_granted: bool
    vote: RaftPosition
    vote_granted: bool
    append: RaftAppend
    appended: RaftAppended
    take_over: bool
    request: RaftRequest
    answer: RaftAnswer
    def __init__(self, term: _Optional[int] = ..., pre_vote: _Optional[_Union[RaftPosition, _Mapping]] = ..., pre_vote_granted: bool = ..., vote: _Optional[_Union[RaftPosition, _Mapping]] = ..., vote_granted: bool = ..., append: _Optional[_Union[RaftAppend, _Mapping]] = ..., appended: _Optional[_Union[RaftAppended, _Mapping]] = ..., take_over: bool = ..., request: _Optional[_Union[RaftRequest, _Mapping]] = ..., answer: _Optional[_Union[RaftAnswer, _Mapping]] = ...) -> None: ...

class RaftPosition(_message.Message):
    __slots__ = ("index", "term")
    INDEX_FIELD_NUMBER: _ClassVar[int]
    TERM_FIELD_NUMBER: _ClassVar[int]
    index: int
    term: int
    def __init__(self, index: _Optional[int] = ..., term: _Optional[int] = ...) -> None: ...

class RaftAppend(_message.Message):
    __slots__ = ("round", "previous_index", "previous_term", "commit_index", "terms", "commands")
    ROUND_FIELD_NUMBER: _ClassVar[int]
    PREVIOUS_INDEX_FIELD_NUMBER: _ClassVar[int]
    PREVIOUS_TERM_FIELD_NUMBER: _ClassVar[int]
    COMMIT_INDEX_FIELD_NUMBER: _ClassVar[int]
    TERMS_FIELD_NUMBER: _ClassVar[int]
    COMMANDS_FIELD_NUMBER: _ClassVar[int]
    round: int
    previous_index: int
    previous_term: int
    commit_index: int
    terms: _containers.RepeatedScalarFieldContainer[int]
    commands: _containers.RepeatedScalarFieldContainer[bytes]
    def __init__(self, round: _Optional[int] = ..., previous_index: _Optional[int] = ..., previous_term: _Optional[int] = ..., commit_index: _Optional[int] = ..., terms: _Optional[_Iterable[int]] = ..., commands: _Optional[_Iterable[bytes]] = ...) -> None: ...

class RaftAppended(_message.Message):
    __slots__ = ("round", "success", "next_index")
    ROUND_FIELD_NUMBER: _ClassVar[int]
    SUCCESS_FIELD_NUMBER: _ClassVar[int]
    NEXT_INDEX_FIELD_NUMBER: _ClassVar[int]
    round: int
    success: bool
    next_index: int
    def __init__(self, round: _Optional[int] = ..., success: bool = ..., next_index: _Optional[int] = ...) -> None: ...

class RaftRequest(_message.Message):
    __slots__ = ("id", "timeout_s", "propose", "read_index", "change_member", "remove_member")
    ID_FIELD_NUMBER: _ClassVar[int]
    TIMEOUT_S_FIELD_NUMBER: _ClassVar[int]
    PROPOSE_FIELD_NUMBER: _ClassVar[int]
    READ_INDEX_FIELD_NUMBER: _ClassVar[int]
    CHANGE_MEMBER_FIELD_NUMBER: _ClassVar[int]
    REMOVE_MEMBER_FIELD_NUMBER: _ClassVar[int]
    id: int
    timeout_s: float
    propose: bytes
    read_index: bool
    change_member: RaftMember
    remove_member: str
    def __init__(self, id: _Optional[int] = ..., timeout_s: _Optional[float] = ..., propose: _Optional[bytes] = ..., read_index: bool = ..., change_member: _Optional[_Union[RaftMember, _Mapping]] = ..., remove_member: _Optional[str] = ...) -> None: ...

class RaftAnswer(_message.Message):
    __slots__ = ("id", "index", "result", "unavailable", "refused")
    ID_FIELD_NUMBER: _ClassVar[int]
    INDEX_FIELD_NUMBER: _ClassVar[int]
    RESULT_FIELD_NUMBER: _ClassVar[int]
    UNAVAILABLE_FIELD_NUMBER: _ClassVar[int]
    REFUSED_FIELD_NUMBER: _ClassVar[int]
    id: int
    index: int
    result: bytes
    unavailable: str
    refused: str
    def __init__(self, id: _Optional[int] = ..., index: _Optional[int] = ..., result: _Optional[bytes] = ..., unavailable: _Optional[str] = ..., refused: _Optional[str] = ...) -> None: ...

class RaftMember(_message.Message):
    __slots__ = ("id", "address", "voter")
    ID_FIELD_NUMBER: _ClassVar[int]
    ADDRESS_FIELD_NUMBER: _ClassVar[int]
    VOTER_FIELD_NUMBER: _ClassVar[int]
    id: str
    address: str
    voter: bool
    def __init__(self, id: _Optional[str] = ..., address: _Optional[str] = ..., voter: bool = ...) -> None: ...

class RaftMembers(_message.Message):
    __slots__ = ("members",)
    MEMBERS_FIELD_NUMBER: _ClassVar[int]
    members: _containers.RepeatedCompositeFieldContainer[RaftMember]
    def __init__(self, members: _Optional[_Iterable[_Union[RaftMember, _Mapping]]] = ...) -> None: ...

class RaftCheckpoint(_message.Message):
    __slots__ = ("index", "term", "members")
    INDEX_FIELD_NUMBER: _ClassVar[int]
    TERM_FIELD_NUMBER: _ClassVar[int]
    MEMBERS_FIELD_NUMBER: _ClassVar[int]
    index: int
    term: int
    members: _containers.RepeatedCompositeFieldContainer[RaftMember]
    def __init__(self, index: _Optional[int] = ..., term: _Optional[int] = ..., members: _Optional[_Iterable[_Union[RaftMember, _Mapping]]] = ...) -> None: ...

class RaftJournalHead(_message.Message):
    __slots__ = ("member_id", "term", "vote", "base", "last_index", "installing", "sequence")
    MEMBER_ID_FIELD_NUMBER: _ClassVar[int]
    TERM_FIELD_NUMBER: _ClassVar[int]
    VOTE_FIELD_NUMBER: _ClassVar[int]
    BASE_FIELD_NUMBER: _ClassVar[int]
    LAST_INDEX_FIELD_NUMBER: _ClassVar[int]
    INSTALLING_FIELD_NUMBER: _ClassVar[int]
    SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    member_id: str
    term: int
    vote: str
    base: RaftCheckpoint
    last_index: int
    installing: RaftCheckpoint
    sequence: int
    def __init__(self, member_id: _Optional[str] = ..., term: _Optional[int] = ..., vote: _Optional[str] = ..., base: _Optional[_Union[RaftCheckpoint, _Mapping]] = ..., last_index: _Optional[int] = ..., installing: _Optional[_Union[RaftCheckpoint, _Mapping]] = ..., sequence: _Optional[int] = ...) -> None: ...
