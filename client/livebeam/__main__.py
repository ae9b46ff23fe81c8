import sys

from livebeam.cli import main

sys.exit(main())
