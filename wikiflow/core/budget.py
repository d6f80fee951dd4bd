"""How a run's memory is shared out."""

from dataclasses import dataclass
from pathlib import Path

MB = 1 << 20
MEMORY_PER_WORKER = 256 * MB
MIN_MEMORY = 128 * MB
INTERPRETER_BYTES = 108 * MB  # Python with Polars and NumPy at work, and what their allocators hold back
MIN_WORKER_BYTES = 16 * MB
THREAD_BYTES = 6 * MB  # what a worker holds however small its batches are


@dataclass(frozen=True)
class Budget:
    """The sizes that keep a run within its memory. Results never depend on them."""

    workers: int  # 0 runs everything on the calling thread
    memory: int
    chunk_bytes: int  # of input, for one batch
    run_bytes: int  # to sort one run, as shuffle.sorting_bytes counts them
    batch_bytes: int  # of merged rows, for one batch
    spare_bytes: int  # for a job to hold
    tmp_dir: Path | None = None

    @property
    def crowded_bytes(self) -> int:
        """Past this size, a process gives its freed memory back."""
        return max(self.memory * 7 // 8 - 16 * MB, INTERPRETER_BYTES + 4 * MB)

    @classmethod
    def of(cls, memory: int, workers: int, tmp_dir: Path | None = None) -> Budget:
        """Fewer workers run where the memory is too little for all."""
        available = max(memory - INTERPRETER_BYTES, MIN_WORKER_BYTES)
        spare = available * 45 // 100
        workers = min(workers, max((available - spare) // MIN_WORKER_BYTES, 1))
        share = (available - spare) // max(workers, 1)
        # Larger pieces than these caps only fall out of the processor's caches.
        return cls(
            workers=workers,
            memory=memory,
            chunk_bytes=min((share - THREAD_BYTES) // 12, 4 * MB),
            run_bytes=min(share // 2, 64 * MB),
            batch_bytes=min((share - THREAD_BYTES) // 20, 3 * MB),
            spare_bytes=spare,
            tmp_dir=tmp_dir,
        )
