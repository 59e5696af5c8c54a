"""The `h2` library's state machine, with the proxy's limits, and with the changes that a proxy needs."""

from typing import Any

import hpack
from h2.config import H2Configuration
from h2.connection import AllowedStreamIDs, ConnectionInputs, H2Connection, H2ConnectionStateMachine
from h2.events import Event
from h2.settings import SettingCodes, Settings
from h2.stream import H2Stream

from ucap.proxy.messages import MAX_HEAD_BYTES

MAX_STREAMS = 100
STREAM_WINDOW_BYTES = 1024 * 1024  # The most of one body that waits in memory.
# More than all the streams' windows together, so that unread bodies never hold up another stream.
CONNECTION_WINDOW_BYTES = 4 * MAX_STREAMS * STREAM_WINDOW_BYTES
HEADER_TABLE_BYTES = 4096
# Each request has its own, so in the table they would only push out the headers that repeat.
_UNINDEXED_HEADERS = {b":path", b"signature", b"signature-input", b"crawler-request-id"}


class Http2State(H2Connection):
    MAX_CLOSED_STREAMS = 4096  # How many are remembered, in case frames for them are still on their way.

    def __init__(self, *, is_client: bool) -> None:
        # `http2_messages` checks headers instead, so that a bad message costs only its own stream.
        super().__init__(
            H2Configuration(
                client_side=is_client,
                validate_inbound_headers=False,
                normalize_inbound_headers=False,
                validate_outbound_headers=False,
            )
        )
        self.state_machine = _GracefulStateMachine()
        self.encoder = _Encoder()
        self.decoder.max_header_list_size = MAX_HEAD_BYTES
        self.local_settings = Settings(
            is_client,
            {
                SettingCodes.ENABLE_PUSH: 0,  # A pushed response would have had no check and no record.
                SettingCodes.MAX_CONCURRENT_STREAMS: MAX_STREAMS,
                SettingCodes.INITIAL_WINDOW_SIZE: STREAM_WINDOW_BYTES,
                SettingCodes.MAX_HEADER_LIST_SIZE: MAX_HEAD_BYTES,
            },
        )
        self.initiate_connection()
        self.increment_flow_control_window(CONNECTION_WINDOW_BYTES)

    def clear_outbound_data_buffer(self) -> None:
        """Keep what is queued. `h2` calls this on GOAWAY, when the open streams still need it."""

    def _begin_new_stream(self, stream_id: int, allowed_ids: AllowedStreamIDs) -> H2Stream:
        stream = super()._begin_new_stream(stream_id, allowed_ids)
        if self.config.client_side:
            # `Http2Stream` checks a response's length. `h2` would end every stream, even for a valid 304.
            stream._initialize_content_length = lambda headers: None  # type: ignore[method-assign]
        return stream


class _GracefulStateMachine(H2ConnectionStateMachine):
    """Lets open streams finish after the peer's GOAWAY, as RFC 9113 does. `h2` would refuse their frames."""

    def process_input(self, input_: ConnectionInputs) -> list[Event]:
        return [] if input_ is ConnectionInputs.RECV_GOAWAY else super().process_input(input_)


class _Encoder(hpack.Encoder):
    """Keeps a small table whatever the peer allows, and skips Huffman coding, which is slow in Python."""

    def encode(self, headers: Any, huffman: bool = False) -> bytes:
        if self.header_table_size > HEADER_TABLE_BYTES:
            self.table_size_changes = [size for size in self.table_size_changes if size < HEADER_TABLE_BYTES]
            self.header_table_size = HEADER_TABLE_BYTES
        marked: Any = ((*header, True) if header[0] in _UNINDEXED_HEADERS else header for header in headers)
        return super().encode(marked, huffman)
