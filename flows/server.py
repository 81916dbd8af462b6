"""The Prefect server that flows need: the lab's own, or one that lasts as long as the command."""

import os
import secrets
import tempfile
from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogWorker
from prefect.server.api.server import SubprocessASGIServer
from prefect.settings import temporary_settings


@contextmanager
def prefect_server() -> Generator[None]:
    """Use PREFECT_API_URL if it is set. Otherwise serve on loopback, behind a password that only this process has."""
    if os.environ.get("PREFECT_API_URL"):
        yield
        return
    # Without this, a lab's proxy is asked for our own server, and sees its password.
    if (direct := os.environ.get("no_proxy") or os.environ.get("NO_PROXY")) != "*":
        os.environ["no_proxy"] = ",".join(filter(None, (direct, "127.0.0.1")))
    password = f"clinch4d:{secrets.token_hex()}"
    with tempfile.TemporaryDirectory(prefix="clinch4d-") as home:
        settings: dict[Any, object] = {
            "home": Path(home),
            "api.auth_string": password,
            "server.api.auth_string": password,
            "server.api.cors_allowed_origins": "",
            "server.database.connection_url": f"sqlite+aiosqlite:///{home}/prefect.db",
            "server.memo_store_path": Path(home, "memo.toml"),
            "server.ephemeral.startup_timeout_seconds": 180,
            "server.logging_level": "CRITICAL",
        }
        server = SubprocessASGIServer()
        with temporary_settings(settings), server, temporary_settings({"api.url": server.api_url}):
            try:
                yield
            finally:
                # What is still queued when the server stops is lost with a traceback.
                APILogWorker.drain_all()
                EventsWorker.drain_all()
