"""The entry point of ``python -m drkit``."""

from drkit.cli import main

raise SystemExit(main())
