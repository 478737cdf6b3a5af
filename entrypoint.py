"""The container's entry point."""

import os
import sys

from demur.action.main import main

if __name__ == "__main__":
    sys.exit(main(os.environ))
