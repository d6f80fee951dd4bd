"""What a runner tells whoever is watching."""


class Progress:
    """Ignores everything; the command line's subclass draws a bar. Any thread may call it."""

    def begin(self, phase: str, total_bytes: int) -> None:
        """A new phase, of 0 bytes if its size is unknown."""

    def advance(self, done_bytes: int) -> None:
        """This many more of the phase's bytes are done."""

    def note(self, message: str) -> None:
        """A line for the user, such as a job's tracking URL."""
