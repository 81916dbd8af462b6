"""`python -m clinch4d.flows` is the `clinch4d` command, for launchers that want a module."""

import sys

from .cli import main

sys.exit(main())
