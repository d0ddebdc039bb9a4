import sys

from tfaf.cli.main import main

sys.exit(main())
