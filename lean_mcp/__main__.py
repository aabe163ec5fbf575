"""`python -m lean_mcp` is the `lean-mcp` command."""

import sys

from lean_mcp.cli.main import main

sys.exit(main())
