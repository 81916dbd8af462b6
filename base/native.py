"""Getting on with native libraries: their threads, and their chatter."""

import os
from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import cv2
import torch
from threadpoolctl import threadpool_limits


@contextmanager
def workers() -> Generator[ThreadPoolExecutor]:
    """A thread for each core. Meanwhile every library keeps to one, since the work comes in many small pieces."""
    torch_threads, opencv_threads = torch.get_num_threads(), cv2.getNumThreads()
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    try:
        with threadpool_limits(1), ThreadPoolExecutor(os.cpu_count()) as pool:
            yield pool
    finally:
        torch.set_num_threads(torch_threads)
        cv2.setNumThreads(opencv_threads)


@contextmanager
def hushed() -> Generator[None]:
    """Drop what a library prints from C as it starts. Its errors still arrive as exceptions."""
    saved = os.dup(2)
    try:
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)
