from raftline.v1 import common_pb2 as _common_pb2
from raftline.v1 import data_service_pb2 as _data_service_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class CacheStage(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    CACHE_STAGE_UNSPECIFIED: _ClassVar[CacheStage]
    CACHE_STAGE_READY: _ClassVar[CacheStage]
    CACHE_STAGE_DROPPED: _ClassVar[CacheStage]
    CACHE_STAGE_DELETING: _ClassVar[CacheStage]
CACHE_STAGE_UNSPECIFIED: CacheStage
CACHE_STAGE_READY: CacheStage
CACHE_STAGE_DROPPED: CacheStage
CACHE_STAGE_DELETING: CacheStage

class ConnectionRecord(_message.Message):
    __slots__ = ("connection", "sealed_url", "sealed_password", "database", "driver_folder")
    CONNECTION_FIELD_NUMBER: _ClassVar[int]
    SEALED_URL_FIELD_NUMBER: _ClassVar[int]
    SEALED_PASSWORD_FIELD_NUMBER: _ClassVar[int]
    DATABASE_FIELD_NUMBER: _ClassVar[int]
    DRIVER_FOLDER_FIELD_NUMBER: _ClassVar[int]
    connection: _data_service_pb2.Connection
    sealed_url: bytes
    sealed_password: bytes
    database: str
    driver_folder: str
    def __init__(self, connection: _Optional[_Union[_data_service_pb2.Connection, _Mapping]] = ..., sealed_url: _Optional[bytes] = ..., sealed_password: _Optional[bytes] = ..., database: _Optional[str] = ..., driver_folder: _Optional[str] = ...) -> None: ...

class SecretRecord(_message.Message):
    __slots__ = ("secret", "sealed")
    SECRET_FIELD_NUMBER: _ClassVar[int]
    SEALED_FIELD_NUMBER: _ClassVar[int]
    secret: _data_service_pb2.Secret
    sealed: bytes
    def __init__(self, secret: _Optional[_Union[_data_service_pb2.Secret, _Mapping]] = ..., sealed: _Optional[bytes] = ...) -> None: ...

class CacheRecord(_message.Message):
    __slots__ = ("entry", "uri", "stage", "runs", "watermark")
    ENTRY_FIELD_NUMBER: _ClassVar[int]
    URI_FIELD_NUMBER: _ClassVar[int]
    STAGE_FIELD_NUMBER: _ClassVar[int]
    RUNS_FIELD_NUMBER: _ClassVar[int]
    WATERMARK_FIELD_NUMBER: _ClassVar[int]
    entry: _data_service_pb2.CacheEntry
    uri: str
    stage: CacheStage
    runs: _containers.RepeatedScalarFieldContainer[str]
    watermark: _common_pb2.Value
    def __init__(self, entry: _Optional[_Union[_data_service_pb2.CacheEntry, _Mapping]] = ..., uri: _Optional[str] = ..., stage: _Optional[_Union[CacheStage, str]] = ..., runs: _Optional[_Iterable[str]] = ..., watermark: _Optional[_Union[_common_pb2.Value, _Mapping]] = ...) -> None: ...

class UseCache(_message.Message):
    __slots__ = ("run_id", "user", "key", "max_age_ms")
    RUN_ID_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    MAX_AGE_MS_FIELD_NUMBER: _ClassVar[int]
    run_id: str
    user: str
    key: str
    max_age_ms: int
    def __init__(self, run_id: _Optional[str] = ..., user: _Optional[str] = ..., key: _Optional[str] = ..., max_age_ms: _Optional[int] = ...) -> None: ...

class ReserveCache(_message.Message):
    __slots__ = ("record",)
    RECORD_FIELD_NUMBER: _ClassVar[int]
    record: CacheRecord
    def __init__(self, record: _Optional[_Union[CacheRecord, _Mapping]] = ...) -> None: ...

class FillCache(_message.Message):
    __slots__ = ("uri", "rows", "bytes", "watermark")
    URI_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    BYTES_FIELD_NUMBER: _ClassVar[int]
    WATERMARK_FIELD_NUMBER: _ClassVar[int]
    uri: str
    rows: int
    bytes: int
    watermark: _common_pb2.Value
    def __init__(self, uri: _Optional[str] = ..., rows: _Optional[int] = ..., bytes: _Optional[int] = ..., watermark: _Optional[_Union[_common_pb2.Value, _Mapping]] = ...) -> None: ...

class DropCache(_message.Message):
    __slots__ = ("uri",)
    URI_FIELD_NUMBER: _ClassVar[int]
    uri: str
    def __init__(self, uri: _Optional[str] = ...) -> None: ...

class SweepCache(_message.Message):
    __slots__ = ("deleted_uris",)
    DELETED_URIS_FIELD_NUMBER: _ClassVar[int]
    deleted_uris: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, deleted_uris: _Optional[_Iterable[str]] = ...) -> None: ...
