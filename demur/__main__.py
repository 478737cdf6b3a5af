import sys

from demur.cli.main import main

sys.exit(main())
