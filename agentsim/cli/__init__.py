"""The command line. Commands hold no logic, and import what they need only when they run."""

import gc
import io
import logging
import signal
import sys

from agentsim.cli.commands import app
from agentsim.cli.options import with_ray_address
from agentsim.errors import AgentsimError, RunStopped
from agentsim.util.text import printable


def main() -> None:
    gc.set_threshold(50_000)  # by default, the collector spends a tenth of a run on young objects
    notices = logging.getLogger("agentsim")
    notices.addHandler(_Notices())
    notices.propagate = False
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for terminals that lack some letters
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        app(with_ray_address(sys.argv[1:]), prog_name="agentsim", obj=sys.argv[2:])
    except AgentsimError as error:
        stopped = isinstance(error, RunStopped)
        print(printable(f"{'Stopped' if stopped else 'Error'}: {error}"), file=sys.stderr)
        sys.exit(1 if stopped else 2)
    except OSError as error:
        print(printable(f"Error: {error}"), file=sys.stderr)
        sys.exit(2)
    finally:
        gc.freeze()  # or exiting would walk every object once more


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Looked up each time, since the progress bar swaps the stream to keep lines above it.
        print(printable(record.getMessage()), file=sys.stderr)
