"""A file's content: its bytes with any compression undone."""

from wikiflow.formats.compression.content import Content, contents, stored_position

__all__ = ["Content", "contents", "stored_position"]
