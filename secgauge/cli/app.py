"""The `secgauge` program: how errors become messages and exit statuses."""

import gc
import os
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

from cyclopts import CycloptsError

from secgauge.cli.commands import build_app
from secgauge.escaping import for_terminal
from secgauge.schemas.errors import BadInputError, IncompleteError, SecgaugeError


def run_command(arguments: Sequence[str]) -> int:
    try:
        app = build_app(arguments[0] if arguments else None)
        status = app(list(arguments), exit_on_error=False, print_error=False)
        sys.stdout.flush()
    except CycloptsError as error:
        return _fail(f"{error} See --help.", BadInputError.exit_status)
    except SecgaugeError as error:
        return _fail(str(error), error.exit_status)
    except KeyboardInterrupt:
        return _fail("Interrupted. The same command resumes.", IncompleteError.exit_status)
    except BrokenPipeError:  # The reader, such as `head`, has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        return _fail(f"{place}{error.strerror or error}.", IncompleteError.exit_status)
    except Exception as error:
        from secgauge.schemas.user_code import comes_from_imported_file, described

        if not comes_from_imported_file(error):
            raise
        return _fail(described(error), BadInputError.exit_status)
    return status or 0


def _fail(message: str, status: int) -> int:
    print(f"Error: {for_terminal(message)}", file=sys.stderr)
    return status


def main() -> NoReturn:
    # Prefect's log goes to its server. Here it would bury our own messages.
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    # Imports make a million lasting objects. Searching them for garbage, again and again and once
    # more at exit, took a fifth of a short run.
    gc.set_threshold(100_000, 20, 20)
    status = run_command(sys.argv[1:])
    gc.freeze()
    sys.exit(status)
