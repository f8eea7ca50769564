"""The same as `torchident train`."""

import sys

from torchident.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
