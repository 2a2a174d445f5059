#!/usr/bin/env python
import sys
from importlib.util import find_spec

if __name__ == "__main__":
    if not find_spec("django"):
        sys.exit("Django is not installed for this Python. Run scripts/start once, and then: . .venv/bin/activate")
    from chatproject.cli import main

    main()
