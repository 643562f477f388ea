import sys

from verbalize.cli.main import main

sys.exit(main())
