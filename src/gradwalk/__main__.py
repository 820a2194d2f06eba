"""`python -m gradwalk` is the `gradwalk` command."""

import sys

from ._cli import main

sys.exit(main())
