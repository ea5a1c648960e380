"""`python -m gpuguard`, and the `gpuguard` that pip installs: both become the real command."""

import os
import signal
import sys
from pathlib import Path


def command_path() -> Path:
    """The command that came with this package: in a wheel, an installed tree or a build folder."""
    package = Path(__file__).absolute().parent
    for path in (package / "bin", package.parents[1] / "bin", package.parents[1]):
        if (path / "gpuguard").is_file():
            return path / "gpuguard"
    raise FileNotFoundError(f"the gpuguard command is missing from {package}")


def main() -> None:
    # Python ignores these, and the program under `gpuguard run` would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    command = str(command_path())
    os.execv(command, [command, *sys.argv[1:]])


if __name__ == "__main__":
    main()
