class KeyIndex:
    """Numbers keys from 0 as they are added. Many threads may `find` at once, while none adds."""

    def __init__(self, expected_keys: int, /) -> None: ...
    def __len__(self) -> int: ...
    def add(self, rows: bytes, /) -> bytes:
        """The number of each row's key, as int32."""

    def find(self, rows: bytes, /) -> bytes:
        """The number of each row's key, as int32; -1 for a key that was never added."""
