"""Prefect flows, resume and the command line. No maths."""

import os

# Prefect and the model hub's client read these as they are imported; without them they report usage to their makers.
os.environ.update(
    DO_NOT_TRACK="1",
    PREFECT_SERVER_ANALYTICS_ENABLED="false",
    PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY="false",
    HF_HUB_DISABLE_TELEMETRY="1",
)
